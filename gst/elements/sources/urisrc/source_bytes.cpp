#include "gst/elements/sources/urisrc/source_bytes.hpp"

#include <fcntl.h>
#include <unistd.h>

namespace cudatensor::gst {

SourceBytes::SourceBytes(GstElement* source, Watch& watch)
    : watch_(watch), pad_(take_floating(gst_pad_new("bytes", GST_PAD_SINK))) {
  gst_pad_set_element_private(pad_.get(), this);
  gst_pad_set_chain_function(pad_.get(), [](GstPad* pad, GstObject*, GstBuffer* buffer) noexcept {
    return static_cast<SourceBytes*>(gst_pad_get_element_private(pad))->receive(Ref(buffer));
  });
  gst_pad_set_event_function(pad_.get(), [](GstPad* pad, GstObject*, GstEvent* event) -> gboolean {
    auto& self = *static_cast<SourceBytes*>(gst_pad_get_element_private(pad));
    const std::lock_guard lock(self.mutex_);
    self.has_ended_ |= GST_EVENT_TYPE(Ref(event).get()) == GST_EVENT_EOS;
    self.changed_.notify_all();
    return TRUE;
  });
  gst_pad_link_full(Ref(gst_element_get_static_pad(source, "src")).get(), pad_.get(),
                    GST_PAD_LINK_CHECK_NOTHING);
}

SourceBytes::~SourceBytes() { gst_pad_set_active(pad_.get(), FALSE); }

bool SourceBytes::start(GstElement* bin) {
  if (gst_element_set_state(bin, GST_STATE_READY) == GST_STATE_CHANGE_FAILURE) return false;
  const Ref scheduling(gst_query_new_scheduling());
  const bool can_pull = gst_pad_peer_query(pad_.get(), scheduling.get()) &&
                        gst_query_has_scheduling_mode(scheduling.get(), GST_PAD_MODE_PULL);
  if (!gst_pad_activate_mode(pad_.get(), can_pull ? GST_PAD_MODE_PULL : GST_PAD_MODE_PUSH, TRUE) ||
      gst_element_set_state(bin, GST_STATE_PLAYING) == GST_STATE_CHANGE_FAILURE)
    return false;
  if (can_pull) find_size();
  return true;
}

void SourceBytes::find_size() {
  if (gint64 size = 0; gst_pad_peer_query_duration(pad_.get(), GST_FORMAT_BYTES, &size) &&
                       (size > 0 || GST_PAD_MODE(pad_.get()) == GST_PAD_MODE_PULL))
    size_ = size;
}

void SourceBytes::interrupt() {
  const std::lock_guard lock(mutex_);
  is_interrupted_ = true;
  changed_.notify_all();
}

size_t SourceBytes::read(int64_t offset, std::span<uint8_t> to) {
  return GST_PAD_MODE(pad_.get()) == GST_PAD_MODE_PULL ? pull(offset, to) : take_pushed(offset, to);
}

size_t SourceBytes::pull(int64_t offset, std::span<uint8_t> to) {
  constexpr size_t kMostAtOnce = size_t{1} << 20;
  size_t count = 0;
  while (count < to.size()) {
    GstBuffer* pulled = nullptr;
    const GstFlowReturn flow = gst_pad_pull_range(
        pad_.get(), offset + count, std::min(to.size() - count, kMostAtOnce), &pulled);
    if (flow == GST_FLOW_EOS) break;
    if (flow != GST_FLOW_OK) throw Flushing();
    const size_t got = gst_buffer_extract(Ref(pulled).get(), 0, &to[count], to.size() - count);
    if (got == 0) break;
    count += got;
    watch_.note_data();
  }
  return count;
}

size_t SourceBytes::take_pushed(int64_t offset, std::span<uint8_t> to) {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [&] { return is_interrupted_ || has_ended_ || received_ > 0; });
  if (download_) return read_download(offset, to, lock);
  require(offset >= dropped_, "it is a pipe, which cannot be read twice");
  wanted_ = offset + std::ssize(to);
  changed_.notify_all();
  const auto waiting = [&] { return dropped_ + std::ssize(pushed_) - offset; };
  changed_.wait(lock, [&] { return is_interrupted_ || has_ended_ || waiting() > 0; });
  if (is_interrupted_) throw Flushing();
  const int64_t count = std::clamp<int64_t>(waiting(), 0, std::ssize(to));
  if (count > 0) std::copy_n(pushed_.begin() + (offset - dropped_), count, to.begin());
  constexpr int64_t kKept = 1 << 17;
  const int64_t past = std::clamp<int64_t>(offset - dropped_ - kKept, 0, std::ssize(pushed_));
  pushed_.erase(pushed_.begin(), pushed_.begin() + past);
  dropped_ += past;
  return count;
}

size_t SourceBytes::read_download(int64_t offset, std::span<uint8_t> to,
                                  std::unique_lock<std::mutex>& lock) {
  const int64_t end = std::min(size_.load(), offset + std::ssize(to));
  changed_.wait(lock, [&] { return is_interrupted_ || has_ended_ || received_ >= end; });
  if (is_interrupted_) throw Flushing();
  const ssize_t count = pread(download_->descriptor(), to.data(), to.size(), offset);
  if (count < 0)
    throw FileError(concat("cannot read ", download_->name(), ": ", g_strerror(errno)));
  return count;
}

GstFlowReturn SourceBytes::receive(const Ref<GstBuffer>& buffer) try {
  watch_.note_data();
  std::string bytes(gst_buffer_get_size(buffer.get()), '\0');
  gst_buffer_extract(buffer.get(), 0, bytes.data(), bytes.size());
  if (received_ == 0) find_size();
  std::unique_lock lock(mutex_);
  if (size_ > 0 && !download_) {
    std::string path = take_string(g_build_filename(g_get_tmp_dir(), "cudatensor-XXXXXX", nullptr));
    download_.emplace(path, g_mkstemp_full(path.data(), O_RDWR | O_CLOEXEC, 0600));
    unlink(path.c_str());
  }
  if (download_) download_->append(bytes);
  received_ += std::ssize(bytes);
  changed_.notify_all();
  if (download_) return is_interrupted_ ? GST_FLOW_FLUSHING : GST_FLOW_OK;
  pushed_.insert(pushed_.end(), bytes.begin(), bytes.end());
  changed_.notify_all();
  changed_.wait(lock, [&] { return is_interrupted_ || dropped_ + std::ssize(pushed_) < wanted_; });
  return is_interrupted_ ? GST_FLOW_FLUSHING : GST_FLOW_OK;
} catch (const FileError& error) {
  watch_.fail({error.what()});
  return GST_FLOW_FLUSHING;
}

}  // namespace cudatensor::gst
