#pragma once

#include <memory>
#include <string>
#include <vector>

#include "kernels/linalg/gallery.hpp"
#include "tensor/npy_reader.hpp"

namespace cudatensor::gst {

/// Consecutive rows of a file, on a device. It never changes, so threads can share it.
struct GalleryPart {
  int64_t begin;
  Gallery rows;
  size_t digest;  ///< Of the rows as the file had them.

  int64_t end() const { return begin + rows.size(); }
};

/// One state of a file: its parts in order, from row 0.
using GalleryParts = std::vector<std::shared_ptr<const GalleryPart>>;

inline int64_t rows_in(const GalleryParts& parts) {
  return parts.empty() ? 0 : parts.back()->end();
}

/// A .npy file as rows of one width. It is read in pieces, so little of it is in memory twice.
/// Whatever is wrong with it throws FileError.
class GalleryFile {
 public:
  /// Reads only the header.
  explicit GalleryFile(const std::string& path);

  int64_t width() const { return width_; }
  DType dtype() const { return reader_.header().dtype; }

  /// The first of `parts`, as far as the file still has their rows.
  GalleryParts unchanged(GalleryParts parts);

  /// All rows: those of `parts`, which the file starts with, and the rest.
  GalleryParts complete(GalleryParts parts, const Stream& stream);

 private:
  bool is_one_row() const { return reader_.header().shape.rank() == 1; }
  int64_t size() const { return is_one_row() ? 1 : reader_.header().shape[0]; }

  template <class Use>
  size_t scan(int64_t begin, int64_t end, const Use& use);
  GalleryPart load(int64_t begin, const Stream& stream);

  std::string path_;
  NpyReader reader_;
  int64_t width_;
};

}  // namespace cudatensor::gst
