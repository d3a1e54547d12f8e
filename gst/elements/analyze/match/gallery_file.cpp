#include "gst/elements/analyze/match/gallery_file.hpp"

#include <algorithm>
#include <string_view>
#include <utility>

namespace cudatensor::gst {
namespace {

constexpr int64_t kItemsInAPiece = int64_t{1} << 18;
// With much larger pieces, what the heap keeps of them shows in the peak.
constexpr int64_t kMostPieces = 256;
constexpr int64_t kItemsInASmallPart = int64_t{1} << 20;

[[noreturn]] void refuse_gallery(const std::string& path, const char* cause) {
  throw FileError(concat(path, " is not a usable gallery: ", cause));
}

// Each part costs a search some calls, so a small one is made again with the rows that follow it.
bool is_small(const GalleryPart& part) {
  return part.rows.size() < std::max(kItemsInASmallPart / part.rows.width(), part.begin / 8);
}

}  // namespace

GalleryFile::GalleryFile(const std::string& path) : path_(path), reader_(path) {
  const Shape& shape = reader_.header().shape;
  if (shape.rank() == 0) refuse_gallery(path, "it holds one number, and no rows");
  width_ = shape.axes(is_one_row() ? 0 : 1, shape.rank()).count();
  if (width_ == 0) refuse_gallery(path, "its rows cannot have 0 items");
}

// Calls `use` with each piece and the index of its first row, and returns the digest of them all.
template <class Use>
size_t GalleryFile::scan(int64_t begin, int64_t end, const Use& use) {
  const int64_t step = 1 + std::max(kItemsInAPiece / width_, (end - begin) / kMostPieces);
  auto digest = static_cast<size_t>(dtype());
  for (int64_t first = begin; first < end; first += step) {
    const int64_t count = std::min(step, end - first);
    HostTensor piece = is_one_row() ? reader_.read_all() : reader_.read_rows(first, first + count);
    if (!piece.view.is_contiguous()) piece = dense_on_host(piece.view, Stream(Device::cpu()));
    const std::string_view bytes(static_cast<const char*>(piece.view.data()), piece.memory.size());
    digest = 31 * digest + std::hash<std::string_view>()(bytes);
    use(piece.view.reshape({count, width_}), first);
  }
  return digest;
}

GalleryParts GalleryFile::unchanged(GalleryParts parts) {
  const auto is_there = [this](const auto& part) {
    return part->rows.width() == width_ && part->end() <= size() &&
           part->digest == scan(part->begin, part->end(), [](const AnyTensor&, int64_t) {});
  };
  parts.erase(std::ranges::find_if_not(parts, is_there), parts.end());
  return parts;
}

GalleryParts GalleryFile::complete(GalleryParts parts, const Stream& stream) {
  if (rows_in(parts) == size()) return parts;
  if (!parts.empty() && is_small(*parts.back())) parts.pop_back();
  parts.push_back(std::make_shared<const GalleryPart>(load(rows_in(parts), stream)));
  return parts;
}

GalleryPart GalleryFile::load(int64_t begin, const Stream& stream) try {
  Gallery rows(width_, dtype(), stream);
  rows.reserve(size() - begin);
  const size_t digest = scan(
      begin, size(), [&](const AnyTensor& piece, int64_t first) { rows.append(piece, first); });
  return {begin, std::move(rows), digest};
} catch (const InvalidArgument& error) {
  refuse_gallery(path_, error.what());
}

}  // namespace cudatensor::gst
