#include "gst/elements/base/operand.hpp"

#include "kernels/resize/unpack.hpp"

namespace cudatensor::gst {
namespace {

// With no storage yet.
SharedTensor image_for(const VideoFrame& frame) {
  const PixelFormat& format = frame.format->pixels;
  const Size size = frame.visible.size();
  Slot slot = frame.slot;
  slot.content = Rect::of(size);
  slot.to_frame = {1, 0, 0, 0, 1, 0};
  ImageInfo info;
  if (format.model != ColorModel::yuv)
    info.color = format.model == ColorModel::rgb ? Color::rgb : Color::gray;
  for (int c = 0; c < format.component_count(); ++c)
    info.high[c] = (1 << format.components[c].depth) - 1;
  return {.type = {unpacked_dtype(format), {1, format.component_count(), size.height, size.width}},
          .slots = make_table({slot}),
          .image = info};
}

AnyTensor planes_of(const SharedTensor& image) {
  return image.view().reshape(image.type.shape.axes(1, 4));
}

}  // namespace

SharedTensor operand(const Input& input, const std::string& name, Job& job) {
  if (auto found = input.find(name)) return std::move(*found);
  const VideoFrame& frame = input.frames().front();
  SharedTensor image = image_for(frame);
  image.storage = job.allocate_temporary(image.type.bytes());
  unpack(job.read(frame), frame.visible, planes_of(image), job.stream());
  return image;
}

SharedTensor host_operand(const Input& input, const std::string& name) {
  if (auto found = input.find(name)) return std::move(*found);
  const VideoFrame& frame = input.frames().front();
  SharedTensor image = image_for(frame);
  image.storage =
      std::make_shared<Storage>(Allocation(image.type.bytes(), host_stream()), Place::pageable);
  unpack(MappedFrame(frame, GST_MAP_READ).picture(), frame.visible, planes_of(image),
         host_stream());
  return image;
}

}  // namespace cudatensor::gst
