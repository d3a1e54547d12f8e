#include "gst/elements/sources/urisrc/file_player.hpp"

#include <shared_mutex>

#include "gst/core/caps.hpp"
#include "gst/core/identity.hpp"
#include "gst/elements/sources/urisrc/connection.hpp"
#include "gst/media/decoder.hpp"
#include "gst/media/footage.hpp"

namespace cudatensor::gst {
namespace {

// A seek or a query may be on its way to the pad when the player goes, so the pad owns this.
struct Door {
  std::shared_mutex mutex;
  FilePlayer* player;
};

template <class Use>
gboolean with_player(gpointer data, const Use& use) {
  auto& door = *static_cast<Door*>(data);
  const std::shared_lock lock(door.mutex);
  return door.player != nullptr && use(*door.player);
}

}  // namespace

FilePlayer::FilePlayer(const Element& owner, const Address& address, Bytes& bytes, Watch& watch,
                       GstPad* inlet, Decoding decoding, Sampling sampling)
    : owner_(owner),
      address_(address),
      bytes_(bytes),
      watch_(watch),
      decoding_(decoding),
      sampling_(std::move(sampling)),
      pad_(take_floating(gst_pad_new("file", GST_PAD_SRC))) {
  gst_segment_init(&segment_, GST_FORMAT_TIME);
  const auto handle = [](GstPad* pad, GstObject*, GstEvent* event) {
    return with_player(pad->eventdata, [owned = Ref(event)](FilePlayer& self) {
      return GST_EVENT_TYPE(owned.get()) != GST_EVENT_SEEK || self.seek(owned.get());
    });
  };
  gst_pad_set_event_function_full(pad_.get(), handle, new Door{{}, this},
                                  [](gpointer door) { delete static_cast<Door*>(door); });
  gst_pad_set_query_function(pad_.get(), [](GstPad* pad, GstObject*, GstQuery* query) {
    return with_player(pad->eventdata, [&](const FilePlayer& self) { return self.answer(query); });
  });
  gst_pad_set_active(pad_.get(), TRUE);
  gst_pad_link_full(pad_.get(), inlet, GST_PAD_LINK_CHECK_NOTHING);
  start_task();
}

FilePlayer::~FilePlayer() {
  auto& door = *static_cast<Door*>(pad_->eventdata);
  {
    const std::lock_guard lock(door.mutex);
    door.player = nullptr;
  }
  gst_pad_stop_task(pad_.get());
  gst_pad_set_active(pad_.get(), FALSE);
}

void FilePlayer::start_task() {
  gst_pad_start_task(
      pad_.get(), [](gpointer self) noexcept { static_cast<FilePlayer*>(self)->step(); }, this,
      nullptr);
}

void FilePlayer::step() try {
  if (!reader_) open();
  if (!playhead_) {
    if (segment_.rate < 0 && !GST_CLOCK_TIME_IS_VALID(segment_.stop))
      segment_.stop =
          std::max({reader_->index().end, static_cast<int64_t>(segment_.start), int64_t{1}});
    playhead_.emplace(*reader_, segment_, seek_);
    stream_.begin(segment_, reader_->facts().pts_offset, seqnum_);
  }
  std::optional<Decoded> frame = playhead_->next();
  if (!frame) return finish(GST_FLOW_EOS);
  if (const auto& place = frame->sampled) {
    stamp(frame->buffer.get(), {.name = share_text(address_.name),
                                .frame = place->frame,
                                .position = place->position,
                                .time = g_get_real_time()});
  }
  set_origin(frame->buffer.get(), {.footage = footage_, .footage_time = frame->time});
  position_ = frame->time;
  segment_.position = frame->time + (segment_.rate > 0 ? frame->duration.value_or(0) : 0);
  if (const GstFlowReturn flow = stream_.push(*std::move(frame)); flow != GST_FLOW_OK) finish(flow);
} catch (const Flushing&) {
  gst_pad_pause_task(pad_.get());
} catch (const std::exception& error) {
  const bool is_of_gpu = dynamic_cast<const GpuRefusal*>(&error) != nullptr ||
                         dynamic_cast<const CudaError*>(&error) != nullptr;
  const bool can_start_again = !watch_.has_frames() && bytes_.size();
  gst_pad_pause_task(pad_.get());
  watch_.fail(
      {error.what(), GST_STREAM_ERROR, GST_STREAM_ERROR_DECODE, is_of_gpu && can_start_again});
}

void FilePlayer::open() {
  reader_ =
      Reader::open(bytes_, {.path = address_.is_http() ? address_.uri : address_.path(),
                            .find_gpu = [this](const char* decoder) { return find_gpu(decoder); }});
  watch_.lift_timeout();
  footage_ = footage_of_file(address_.path(), reader_->facts().origin);
  reader_ = sampled(std::move(reader_), sampling_);
  duration_ = reader_->facts().duration.value_or(-1);
  if (duration_ >= 0)
    gst_element_post_message(owner_.element(),
                             gst_message_new_duration_changed(GST_OBJECT(owner_.element())));
}

std::optional<GpuDecoding> FilePlayer::find_gpu(const char* decoder) {
  if (decoding_ != Decoding::prefer_gpu || !is_usable(decoder)) return std::nullopt;
  GST_CAT_INFO_OBJECT(owner_.category(), owner_.element(), "decoding with NVDEC");
  watch_.lift_timeout();
  compute_.start({.backend = Backend::cuda});
  return GpuDecoding{compute_.engine(), compute_.cuda_context(), pad_.get(),
                     memory_for(pad_.get())};
}

void FilePlayer::finish(GstFlowReturn flow) {
  // First, because the application may seek as soon as it hears of the end.
  gst_pad_pause_task(pad_.get());
  if (flow == GST_FLOW_FLUSHING) return;
  if (flow == GST_FLOW_NOT_NEGOTIATED || flow == GST_FLOW_NOT_LINKED) {
    return watch_.fail(
        {flow == GST_FLOW_NOT_LINKED
             ? "nothing is linked to it"
             : concat("downstream does not take ", to_string(stream_.caps()), " (not-negotiated)"),
         GST_STREAM_ERROR, GST_STREAM_ERROR_FAILED});
  }
  if (reader_->facts().is_damaged && !std::exchange(has_warned_, true))
    post(owner_.element(), GST_MESSAGE_WARNING, address_.name,
         {kDamaged, GST_STREAM_ERROR, GST_STREAM_ERROR_DECODE});
  if (flow != GST_FLOW_EOS || (segment_.flags & GST_SEGMENT_FLAG_SEGMENT) == 0)
    return stream_.end(gst_event_new_eos());
  const guint64 end = segment_.rate < 0                        ? segment_.start
                      : GST_CLOCK_TIME_IS_VALID(segment_.stop) ? segment_.stop
                                                               : segment_.position;
  stream_.end(gst_event_new_segment_done(GST_FORMAT_TIME, static_cast<gint64>(end)));
}

bool FilePlayer::seek(GstEvent* event) {
  gdouble rate = 1;
  GstFormat format{};
  GstSeekFlags flags{};
  GstSeekType start_type{};
  GstSeekType stop_type{};
  gint64 start = 0;
  gint64 stop = 0;
  gst_event_parse_seek(event, &rate, &format, &flags, &start_type, &start, &stop_type, &stop);
  if (format != GST_FORMAT_TIME || !bytes_.size() ||
      (flags & GST_SEEK_FLAG_INSTANT_RATE_CHANGE) != 0)
    return false;
  // Each sink sends its own copy.
  const guint32 seqnum = gst_event_get_seqnum(event);
  if (last_seek_.exchange(seqnum) == seqnum) return true;
  const auto flush = [&](GstEvent* own) {
    const Ref owned(own);
    gst_event_set_seqnum(own, seqnum);
    if ((flags & GST_SEEK_FLAG_FLUSH) != 0) gst_pad_push_event(pad_.get(), Ref(owned).release());
  };
  flush(gst_event_new_flush_start());
  gst_pad_pause_task(pad_.get());

  GST_PAD_STREAM_LOCK(pad_.get());
  flush(gst_event_new_flush_stop(TRUE));
  // It would also clip the times to the duration, which may be only a guess.
  const bool counts_from_end = start_type == GST_SEEK_TYPE_END || stop_type == GST_SEEK_TYPE_END;
  segment_.duration = counts_from_end ? duration_.load() : -1;
  const bool is_valid = gst_segment_do_seek(&segment_, rate, format, flags, start_type, start,
                                            stop_type, stop, nullptr);
  // One that only sets the rate or the stop goes on from where it is.
  if (rate > 0) segment_.start = segment_.time = segment_.position;
  segment_.offset = 0;
  seek_ = flags;
  seqnum_ = seqnum;
  playhead_.reset();
  if ((flags & GST_SEEK_FLAG_SEGMENT) != 0) {
    GstMessage* message = gst_message_new_segment_start(GST_OBJECT(owner_.element()), format,
                                                        static_cast<gint64>(segment_.position));
    gst_message_set_seqnum(message, seqnum);
    gst_element_post_message(owner_.element(), message);
  }
  start_task();
  GST_PAD_STREAM_UNLOCK(pad_.get());
  return is_valid;
}

bool FilePlayer::answer(GstQuery* query) const {
  GstFormat format{};
  switch (GST_QUERY_TYPE(query)) {
    case GST_QUERY_DURATION:
      gst_query_parse_duration(query, &format, nullptr);
      gst_query_set_duration(query, format, duration_);
      return format == GST_FORMAT_TIME && duration_ >= 0;
    case GST_QUERY_POSITION:
      gst_query_parse_position(query, &format, nullptr);
      gst_query_set_position(query, format, position_);
      return format == GST_FORMAT_TIME;
    case GST_QUERY_SEEKING:
      gst_query_parse_seeking(query, &format, nullptr, nullptr, nullptr);
      gst_query_set_seeking(query, format, format == GST_FORMAT_TIME && bytes_.size(), 0,
                            duration_);
      return true;
    default: return false;
  }
}

}  // namespace cudatensor::gst
