#include "gst/media/reader.hpp"

#include "gst/media/picture_reader.hpp"
#include "gst/media/video_reader.hpp"

namespace cudatensor::gst {

std::unique_ptr<Reader> Reader::open(Bytes& bytes, const Request& request) {
  std::vector<uint8_t> head(size_t{64} << 10);
  head.resize(bytes.read(0, head));
  require(!head.empty(), "it is empty");
  const PictureKind* kind = picture_kind_of(head, bytes);
  if (kind != nullptr && !(request.animates && is_video_of_pictures(head, request.path)))
    return open_picture(*kind, bytes, request.animates);
  return open_video(bytes, head, request);
}

}  // namespace cudatensor::gst
