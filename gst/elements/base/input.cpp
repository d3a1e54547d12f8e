#include "gst/elements/base/input.hpp"

#include "gst/core/caps.hpp"
#include "gst/core/meta.hpp"
#include "gst/core/text.hpp"
#include "kernels/resize/unpack.hpp"

namespace cudatensor::gst {
namespace {

std::string uri_without_password(GstPad* pad) {
  const Ref query(gst_query_new_uri());
  gchar* answer = nullptr;
  if (gst_pad_peer_query(pad, query.get())) gst_query_parse_uri(query.get(), &answer);
  return without_password(take_string(answer));
}

}  // namespace

std::span<const VideoFrame> Input::frames() const {
  if (frame_) return {&*frame_, 1};
  return is_batch() ? frames_of(buffer()) : std::span<const VideoFrame>();
}

SharedTensor Input::tensor(const std::string& name, Job& job) const {
  if (auto named = find_named(buffer(), name.empty() ? "image" : name))
    return with_slots(std::move(*named));
  const bool means_payload = name.empty() || name == "payload";
  if (tensor_ && (means_payload || name == tensor_->name)) return with_slots(*tensor_);
  if (frame_ && means_payload) return unpack_frame(job);

  const std::string payload = tensor_ && !tensor_->name.empty() ? tensor_->name : "payload";
  throw InvalidArgument(concat(
      means_payload ? "a frame batch needs an attached tensor, as from cudaresize output=attach"
                    : concat("the buffer has no tensor named \"", name, '"'),
      "; it has ", list_of_tensors(buffer(), is_batch() ? "" : payload)));
}

SharedTensor Input::with_slots(SharedTensor tensor) const {
  if (tensor.slots || tensor.first_slot) return tensor;
  tensor.type.shape = in_rows(tensor.type.shape);
  Slot first = arrival_;
  first.frame = tensor_ ? rows_before_ : arrival_.frame * tensor.type.shape[0];
  tensor.first_slot = std::make_shared<const Slot>(std::move(first));
  return tensor;
}

SharedTensor Input::unpack_frame(Job& job) const {
  const PixelFormat& format = frame_->format->pixels;
  const Size size = frame_->visible.size();
  Slot slot = frame_->slot;
  slot.content = Rect::of(size);
  slot.to_frame = {1, 0, 0, 0, 1, 0};
  ImageInfo info;
  if (format.model != ColorModel::yuv)
    info.color = format.model == ColorModel::rgb ? Color::rgb : Color::gray;
  for (int c = 0; c < format.component_count(); ++c)
    info.high[c] = (1 << format.components[c].depth) - 1;

  const Shape planes{format.component_count(), size.height, size.width};
  const TensorType type{unpacked_dtype(format), {1, planes[0], planes[1], planes[2]}};
  SharedTensor image{.type = type,
                     .storage = job.allocate_temporary(type.bytes()),
                     .slots = std::make_shared<const std::vector<Slot>>(1, slot),
                     .image = info};
  unpack(job.read(*frame_), frame_->visible, image.view().reshape(planes), job.stream());
  return image;
}

Ref<GstBuffer> Input::pass_on() && {
  frame_.reset();
  tensor_.reset();
  return with_writable_meta(std::move(buffer_));
}

void InputStream::follow(GstEvent* event) {
  switch (GST_EVENT_TYPE(event)) {
    case GST_EVENT_STREAM_START:
      orientation_ = {};
      name_.reset();
      break;
    case GST_EVENT_CAPS: {
      GstCaps* caps = nullptr;
      gst_event_parse_caps(event, &caps);
      set_caps(caps);
      break;
    }
    case GST_EVENT_SEGMENT: gst_event_copy_segment(event, &segment_); break;
    case GST_EVENT_TAG: {
      GstTagList* tags = nullptr;
      gst_event_parse_tag(event, &tags);
      GstVideoOrientationMethod method{};
      if (gst_video_orientation_from_tag(tags, &method))
        orientation_ = orientation_of(method).value_or(Orientation{});
      break;
    }
    case GST_EVENT_FLUSH_STOP: was_flushed_ = true; break;
    default: break;
  }
}

void InputStream::set_caps(GstCaps* caps) {
  // GStreamer offers refused caps again before each later event and buffer.
  if (refused_caps_ && gst_caps_is_strictly_equal(caps, refused_caps_.get())) throw Flushing();
  refused_caps_ = Ref<GstCaps>::share(caps);
  kind_ = {};
  const GstStructure* fields = gst_caps_get_structure(caps, 0);
  if (gst_structure_has_name(fields, kTensorMedia)) {
    kind_ = parse_tensor_caps(caps);
  } else if (gst_structure_has_name(fields, kBatchMedia)) {
    kind_ = Batch{parse_batch_caps(caps)};
  } else {
    kind_ = std::make_shared<const VideoFormat>(caps);
  }
  refused_caps_ = {};
}

void InputStream::set_name(const std::string& name) {
  if (name == given_name_) return;
  given_name_ = name;
  name_.reset();
}

GstClockTime InputStream::running_time(GstClockTime time) const {
  if (segment_.format != GST_FORMAT_TIME) return GST_CLOCK_TIME_NONE;
  return gst_segment_to_running_time(&segment_, GST_FORMAT_TIME, time);
}

Slot InputStream::arrive(GstBuffer* buffer) {
  if (!name_) {
    const std::string name = given_name_.empty() ? uri_without_password(pad_) : given_name_;
    name_ = name.empty() ? nullptr : std::make_shared<const std::string>(name);
  }
  const bool after_gap = std::exchange(was_flushed_, false) || GST_BUFFER_IS_DISCONT(buffer);
  Slot slot{.source = source_,
            .name = *name_,
            .frame = buffers_,
            .discont = after_gap && buffers_ > 0,
            .time = g_get_real_time()};
  if (GST_BUFFER_PTS_IS_VALID(buffer)) slot.pts = static_cast<int64_t>(GST_BUFFER_PTS(buffer));
  const GstClockTime running = running_time(GST_BUFFER_PTS(buffer));
  if (GST_CLOCK_TIME_IS_VALID(running)) slot.running_time = static_cast<int64_t>(running);
  ++buffers_;
  return slot;
}

Input InputStream::receive(Ref<GstBuffer> buffer) {
  Input input;
  input.buffer_ = std::move(buffer);
  input.arrival_ = arrive(input.buffer());
  if (const auto* video = std::get_if<Video>(&kind_)) {
    input.frame_.emplace(input.buffer_, *video, orientation_, input.arrival_);
  } else if (const auto* batch = std::get_if<Batch>(&kind_)) {
    input.batch_size_ = batch->size;
  } else if (const auto* type = std::get_if<TensorType>(&kind_)) {
    input.tensor_ = payload_of(input.buffer(), *type);
    input.rows_before_ = rows_;
    rows_ += in_rows(type->shape)[0];
  } else {
    throw InvalidArgument("a buffer came without usable caps; upstream must set them first");
  }
  return input;
}

}  // namespace cudatensor::gst
