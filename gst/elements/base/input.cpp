#include "gst/elements/base/input.hpp"

#include "gst/core/caps.hpp"
#include "gst/core/engine.hpp"
#include "gst/core/identity.hpp"
#include "gst/core/meta.hpp"
#include "gst/core/warnings.hpp"

namespace cudatensor::gst {

std::span<const VideoFrame> Input::frames() const {
  if (frame_) return {&*frame_, 1};
  return is_batch() ? frames_of(buffer()) : std::span<const VideoFrame>();
}

SlotTable Input::frame_slots() const {
  if (frame_) return make_table({frame_->slot});
  if (is_batch()) frames_of(buffer());  // It throws if the buffer is not what its caps say.
  return is_plain_bytes() ? nullptr : gst::frame_slots(buffer());
}

std::optional<SharedTensor> Input::find(const std::string& name) const {
  if (auto named = find_named(buffer(), name.empty() ? "image" : name))
    return with_slots(std::move(*named));
  const bool means_payload = name.empty() || name == "payload";
  if (tensor_ && (means_payload || name == tensor_->name)) return with_slots(*tensor_);
  if (frame_ && means_payload) return std::nullopt;

  const std::string payload = tensor_ && !tensor_->name.empty() ? tensor_->name : "payload";
  throw InvalidArgument(concat(
      means_payload ? "a frame batch needs an attached tensor, as from cudaresize output=attach"
                    : concat("the buffer has no tensor named \"", name, '"'),
      "; it has ", list_of_tensors(buffer(), is_batch() ? "" : payload)));
}

SharedTensor Input::with_slots(SharedTensor tensor) const {
  if (tensor.slots) return tensor;
  tensor.type.shape = in_rows(tensor.type.shape);
  assign_slots(tensor, buffer());
  if (tensor.is_of_no_source()) warn_of_no_source(GST_PAD_PARENT(pad_), tensor.name);
  if (tensor.slots || tensor.first_slot) return tensor;
  // Nothing else says where the rows are from, so they are numbered.
  Slot first = frame_ ? frame_->slot : first_row_;
  first.size.reset();
  if (frame_) first.frame *= tensor.type.shape[0];
  tensor.first_slot = std::make_shared<const Slot>(std::move(first));
  return tensor;
}

std::optional<Objects> Input::objects() const {
  if (!has_objects(buffer())) return std::nullopt;
  std::optional<Objects> objects = read_objects(
      buffer(), is_plain_bytes() ? with_slots(*tensor_).listed_slots() : frame_slots());
  for (const std::vector<Object>& list : objects->lists) {
    warn_of_unit_boxes(GST_PAD_PARENT(pad_), list, [](const Object& object) {
      return std::pair(object.box.right, object.box.bottom);
    });
  }
  return objects;
}

Orientation Input::turn_of(const Objects& objects, size_t frame) const {
  return gst::turn_of(objects.frames[frame],
                      frame < frames().size() ? frames()[frame].orientation : Orientation{});
}

bool Input::continues() const {
  const Cut* cut = find_cut(buffer());
  return cut != nullptr && cut->continues;
}

Ref<GstBuffer> Input::pass_on() && {
  const int64_t rows = is_plain_bytes() ? in_rows(tensor_->type.shape)[0] : frame_ ? 1 : 0;
  Slot first = std::move(frame_ ? frame_->slot : first_row_);
  // They hold the buffer, which could then not be written.
  frame_.reset();
  tensor_.reset();
  Ref<GstBuffer> buffer = with_writable_meta(std::move(buffer_));
  if (rows > 0) stamp(buffer.get(), std::move(first), rows);
  return buffer;
}

void InputStream::follow(GstEvent* event) {
  arrivals_.follow(event);
  switch (GST_EVENT_TYPE(event)) {
    case GST_EVENT_STREAM_START: orientation_ = {}; break;
    case GST_EVENT_CAPS: {
      GstCaps* caps = nullptr;
      gst_event_parse_caps(event, &caps);
      set_caps(caps);
      break;
    }
    case GST_EVENT_TAG: {
      GstTagList* tags = nullptr;
      gst_event_parse_tag(event, &tags);
      GstVideoOrientationMethod method{};
      if (gst_video_orientation_from_tag(tags, &method))
        orientation_ = orientation_of(method).value_or(Orientation{});
      break;
    }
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

Input InputStream::receive(Ref<GstBuffer> buffer) {
  Input input;
  input.pad_ = pad_;
  input.buffer_ = std::move(buffer);
  if (const auto* video = std::get_if<Video>(&kind_)) {
    input.frame_.emplace(input.buffer_, *video, orientation_, arrivals_.identify(input.buffer()));
  } else if (const auto* batch = std::get_if<Batch>(&kind_)) {
    input.batch_size_ = batch->size;
  } else if (const auto* type = std::get_if<TensorType>(&kind_)) {
    input.tensor_ = payload_of(input.buffer(), *type);
    if (input.is_plain_bytes())
      input.first_row_ = arrivals_.identify(input.buffer(), in_rows(type->shape)[0]);
  } else {
    throw InvalidArgument("a buffer came without usable caps; upstream must set them first");
  }
  return input;
}

}  // namespace cudatensor::gst
