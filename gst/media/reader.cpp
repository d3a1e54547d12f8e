#include "gst/media/reader.hpp"

#include "gst/media/picture_reader.hpp"
#include "gst/media/video_reader.hpp"

namespace cudatensor::gst {

std::unique_ptr<Reader> Reader::open(Bytes& bytes, const Request& request) {
  std::vector<uint8_t> head(size_t{64} << 10);
  // A pipe is not waited on for more than this.
  constexpr size_t kEnough = 2048;
  size_t size = 0;
  for (size_t got = 1; got > 0 && size < kEnough; size += got)
    got = bytes.read(static_cast<int64_t>(size), std::span(head).subspan(size));
  head.resize(size);
  require(!head.empty(), "it is empty");
  const PictureKind* kind = picture_kind_of(head, bytes);
  if (kind != nullptr && !is_video_of_pictures(head, request))
    return open_picture(*kind, bytes, request.animates);
  return open_video(bytes, head, request);
}

}  // namespace cudatensor::gst
