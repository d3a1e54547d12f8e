#include "gst/elements/output/record/archive.hpp"

#include <turbojpeg.h>
#include <unistd.h>

#include "gst/core/text.hpp"

namespace cudatensor::gst {
namespace {

void write_jpeg(const SharedTensor& picture, OutputFile& file) {
  constexpr int kQuality = 92;
  const std::unique_ptr<void, int (*)(tjhandle)> turbo(tjInitCompress(), tjDestroy);
  const auto height = static_cast<int>(picture.type.shape[0]);
  const auto width = static_cast<int>(picture.type.shape[1]);
  unsigned long size = tjBufSize(width, height, TJSAMP_420);
  std::string bytes(size, '\0');
  auto* to = reinterpret_cast<uint8_t*>(bytes.data());
  if (tjCompress2(turbo.get(), static_cast<const uint8_t*>(picture.host_view().data()), width, 0,
                  height, TJPF_RGB, &to, &size, TJSAMP_420, kQuality,
                  TJFLAG_NOREALLOC | TJFLAG_ACCURATEDCT) != 0)
    throw Error(tjGetErrorStr2(turbo.get()));
  file.append(std::string_view(bytes).substr(0, size));
}

size_t bytes_of(const Archive::Entry& entry) {
  return entry.picture ? entry.picture->type.bytes() : 0;
}

}  // namespace

Archive::~Archive() {
  drain();
  {
    const std::lock_guard lock(mutex_);
    is_stopped_ = true;
  }
  changed_.notify_all();
  thread_.join();
}

bool Archive::has_room(size_t bytes) {
  constexpr size_t kMostEntries = 4096;
  const std::lock_guard lock(mutex_);
  return entries_.size() < kMostEntries && (bytes_ == 0 || bytes_ + bytes <= most_bytes_);
}

void Archive::add(std::shared_ptr<Entry> entry) {
  const std::lock_guard lock(mutex_);
  bytes_ += bytes_of(*entries_.emplace_back(std::move(entry)));
  has_news_ = true;
  changed_.notify_all();
}

bool Archive::extend(Entry& entry, int64_t until) {
  const std::lock_guard lock(mutex_);
  entry.until = std::max(entry.until, until);
  return !entry.is_done;
}

void Archive::close(Entry& entry) {
  const std::lock_guard lock(mutex_);
  entry.is_closed = has_news_ = true;
  changed_.notify_all();
}

void Archive::drain() {
  std::unique_lock lock(mutex_);
  is_draining_ = has_news_ = true;
  changed_.notify_all();
  changed_.wait(lock, [&] { return entries_.empty(); });
  is_draining_ = false;
}

void Archive::run() {
  constexpr std::chrono::milliseconds kFragment(250);
  std::unique_lock lock(mutex_);
  while (!is_stopped_) {
    has_news_ = false;
    for (auto place = entries_.begin(); place != entries_.end();) {
      Entry& entry = **place;
      const size_t bytes = bytes_of(entry);
      lock.unlock();
      const bool is_done = advance(entry);
      if (is_done) report(entry);
      lock.lock();
      entry.is_done |= is_done;
      bytes_ -= is_done ? bytes : 0;
      place = is_done ? entries_.erase(place) : std::next(place);
    }
    changed_.notify_all();
    const auto is_due = [&] { return has_news_ || is_stopped_; };
    if (entries_.empty()) changed_.wait(lock, is_due);
    changed_.wait_for(lock, kFragment, is_due);
  }
}

// Returns whether it is done.
bool Archive::advance(Entry& entry) try {
  if (!entry.file) entry.file = files_.create(entry.about.path);
  if (!entry.picture) return advance_clip(entry);
  write_jpeg(*entry.picture, *entry.file);
  return true;
} catch (const std::exception& error) {
  entry.about.reason = error.what();
  return true;
}

bool Archive::advance_clip(Entry& entry) {
  // For an event that is still on its way. Frames may never tell, as behind a gate that drops them.
  constexpr int64_t kGrace = 2 * GST_SECOND;
  if (!entry.clip) entry.clip.emplace(std::move(entry.reel), *entry.file);
  Reel& reel = entry.clip->reel();
  std::unique_lock lock(mutex_);
  const int64_t until = entry.until;
  const bool is_last_turn = is_draining_;
  lock.unlock();
  const bool is_there = entry.clip->write_until(until);
  const std::optional<int64_t> present = reel.present();
  const bool has_all = is_there || reel.has_ended();
  const bool is_over = present && (reel.has_ended() || *present > until + kGrace);
  lock.lock();
  entry.is_done =
      until == entry.until && (is_last_turn || (has_all && (entry.is_closed || is_over)));
  if (!entry.is_done) return false;
  lock.unlock();
  entry.clip->finish();
  return true;
}

// A clip that has failed is kept as far as it plays.
void Archive::report(Entry& entry) {
  SourceEvent event = entry.about;
  entry.clip.reset();
  entry.reel.reset();
  entry.picture.reset();
  if (entry.file) event.path = entry.file->name();
  if (!event.reason.empty() && entry.file && lseek(entry.file->descriptor(), 0, SEEK_END) == 0)
    unlink(event.path.c_str());
  entry.file.reset();
  post_outcome(element_, std::move(event));
}

void post_outcome(GstElement* element, SourceEvent event) {
  event.event = event.reason.empty() ? "recorded" : "failed";
  if (!event.reason.empty()) {
    GST_ELEMENT_WARNING(
        element, RESOURCE, WRITE,
        ("%s", printable(concat("cannot record ", event.path, ": ", event.reason)).c_str()),
        (nullptr));
  }
  post_event(element, event);
}

}  // namespace cudatensor::gst
