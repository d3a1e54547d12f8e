#include "gst/elements/resize/outlet.hpp"

#include "gst/core/caps.hpp"
#include "gst/core/memory.hpp"
#include "gst/core/upstream_cuda.hpp"
#include "tensor/copy.hpp"

namespace cudatensor::gst {
namespace {

Ref<GstEvent> without_orientation(Ref<GstEvent> event) {
  GstTagList* tags = nullptr;
  gst_event_parse_tag(event.get(), &tags);
  if (gst_tag_list_get_tag_size(tags, GST_TAG_IMAGE_ORIENTATION) == 0) return event;
  GstTagList* upright = gst_tag_list_copy(tags);
  gst_tag_list_add(upright, GST_TAG_MERGE_REPLACE, GST_TAG_IMAGE_ORIENTATION, "rotate-0", nullptr);
  return Ref(gst_event_new_tag(upright));
}

}  // namespace

void ResizeOutlet::set_format(const OutputFormat& format, GstContext* cuda_context,
                              size_t max_memory) {
  GstCaps* const caps = format.caps.get();
  const std::optional<OutputFormat> before = std::exchange(format_, format);
  if (!before || before->kind != format.kind || !gst_caps_is_equal(before->caps.get(), caps)) {
    cuda_pool_.reset();
    if (format.video && is_in_cuda_memory(caps))
      cuda_pool_ = make_cuda_pool(cuda_context, caps, max_memory);
  }
  const Ref current(gst_pad_get_current_caps(source_));
  const bool is_sent = current && gst_caps_is_equal(current.get(), caps);
  if (!is_sent && !gst_pad_push_event(source_, gst_event_new_caps(caps))) {
    // A flush swallowed the caps, so the next buffer must bring them again.
    format_.reset();
    throw Flushing();
  }
  if (!before) forward_held_events();
}

bool ResizeOutlet::forward(Ref<GstEvent> event) {
  const GstEventType type = GST_EVENT_TYPE(event.get());
  if (!format_) {
    if (type == GST_EVENT_EOS || type == GST_EVENT_SEGMENT_DONE) {
      forward_held_events();
    } else if (type == GST_EVENT_GAP ||
               (GST_EVENT_IS_STICKY(event.get()) && type != GST_EVENT_STREAM_START)) {
      return true;
    }
  }
  return push(std::move(event));
}

void ResizeOutlet::forward_held_events() {
  const auto forward_one = [](GstPad*, GstEvent** event, gpointer self) noexcept -> gboolean {
    const GstEventType type = GST_EVENT_TYPE(*event);
    if (type != GST_EVENT_STREAM_START && type != GST_EVENT_CAPS && type != GST_EVENT_EOS)
      static_cast<const ResizeOutlet*>(self)->push(Ref<GstEvent>::share(*event));
    return TRUE;
  };
  gst_pad_sticky_events_foreach(sink_, forward_one, this);
}

bool ResizeOutlet::push(Ref<GstEvent> event) const {
  const bool is_upright = format_ && format_->kind != Output::attach;
  if (is_upright && GST_EVENT_TYPE(event.get()) == GST_EVENT_TAG)
    event = without_orientation(std::move(event));
  return gst_pad_push_event(source_, event.release());
}

Ref<GstBuffer> ResizeOutlet::allocate_video(Job& job) const {
  if (cuda_pool_) return job.acquire(cuda_pool_.get());
  const GstVideoInfo& info = format_->video->info;
  const auto storage = job.allocate_output(info.size);
  // Rows are padded to four bytes, and the padding must not show what the memory held before.
  if (info.width % 8 != 0 || info.height % 2 != 0)
    zero_bytes(storage->data(), info.size, job.stream());
  return make_buffer(storage);
}

}  // namespace cudatensor::gst
