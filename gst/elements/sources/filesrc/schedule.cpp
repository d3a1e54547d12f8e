#include "gst/elements/sources/filesrc/schedule.hpp"

#include "gst/core/file_names.hpp"

namespace cudatensor::gst {

std::vector<Schedule::Task> Schedule::next_tasks() {
  std::unique_lock lock(mutex_);
  for (; !is_stopped_; for_workers_.wait(lock)) {
    if (std::vector<Task> tasks = begin_files(); !tasks.empty()) return tasks;
    if (const std::shared_ptr<File> file = file_to_help_with()) {
      ++joiners_;
      ++file->joiners;
      return {{file, nullptr}};
    }
  }
  return {};
}

// Only as many as there is room for, if their frames are like the latest. Otherwise each worker
// would wait with a later file, and leave the first to one alone.
std::vector<Schedule::Task> Schedule::begin_files() {
  if (next_ >= paths_->size()) return {};
  const size_t room = std::min(limits_.frames, limits_.bytes / frame_bytes_);
  const bool is_video = is_video_name((*paths_)[next_]);
  // Large pictures keep the decoders busy in smaller batches, and start sooner so.
  constexpr size_t kLarge = 1 << 20;
  const size_t most = frame_bytes_ < kLarge ? limits_.pictures : (limits_.pictures + 1) / 2;
  const size_t count = is_video ? 1 : std::clamp<size_t>(room / 16, 1, most);
  if (!open_.empty() && (!has_room() || expected_ + count * frames_expected(is_video) > room))
    return {};
  std::vector<Task> tasks;
  for (; tasks.size() < count && next_ < paths_->size(); next_ += shard_.step) {
    const std::string& path = (*paths_)[next_];
    if (is_video_name(path) != is_video) break;
    const auto& file = open_.emplace_back(std::make_shared<File>(
        File{static_cast<int>(next_), std::make_shared<const std::string>(path), is_video}));
    tasks.push_back({file, &file->pieces.front()});
    expected_ += frames_expected(is_video);
  }
  return tasks;
}

std::shared_ptr<Schedule::File> Schedule::file_to_help_with() const {
  if (!has_room() || joiners_ >= limits_.joiners) return nullptr;
  const auto found = std::ranges::find_if(
      open_, [](const auto& file) { return file->cuts.size() > file->joiners + 1; });
  return found != open_.end() ? *found : nullptr;
}

void Schedule::divide(const Task& task, std::shared_ptr<const Samples> samples, bool is_on_gpu) {
  std::deque<size_t> cuts;
  const std::vector<size_t>& chosen = samples->chosen;
  const std::span frames(samples->index.frames);
  for (size_t i = 1; i < chosen.size() && samples->index.is_of_packets; ++i) {
    if (std::ranges::any_of(frames.subspan(chosen[i - 1] + 1, chosen[i] - chosen[i - 1]),
                            &FrameIndex::Entry::is_key))
      cuts.push_back(i);
  }
  cuts.push_back(chosen.size());
  const std::lock_guard lock(mutex_);
  task.piece->end = cuts.front();
  task.file->cuts = std::move(cuts);
  task.file->samples = std::move(samples);
  task.file->is_on_gpu = is_on_gpu;
  for_workers_.notify_all();
}

Schedule::Piece* Schedule::next_piece(File& file) {
  const std::lock_guard lock(mutex_);
  if (file.cuts.size() < 2) return nullptr;
  Piece& piece = file.pieces.emplace_back(Piece{file.cuts[0], file.cuts[1]});
  file.cuts.pop_front();
  return &piece;
}

void Schedule::join(File& file, bool has_opened) {
  const std::lock_guard lock(mutex_);
  --joiners_;
  file.joiners = has_opened ? file.joiners - 1 : SIZE_MAX / 2;
  for_workers_.notify_all();
}

void Schedule::give(const Task& task, VideoFrame frame, double share_done) {
  std::unique_lock lock(mutex_);
  // The element may be waiting for just this frame.
  const auto is_due = [&] {
    return task.piece == &task.file->pieces.front() && task.piece->frames.size() < 2;
  };
  for_workers_.wait(lock, [&] { return is_stopped_ || has_room() || is_due(); });
  if (is_stopped_) throw Flushing();
  frame_bytes_ = frame.format->info.size;
  bytes_ += frame_bytes_;
  ++frames_;
  task.file->share_done = std::max(task.file->share_done, std::min(share_done, 1.0));
  task.piece->frames.push_back(std::move(frame));
  for_element_.notify_one();
}

void Schedule::finish(const Task& task, const std::string& failure) {
  const std::lock_guard lock(mutex_);
  task.piece->is_done = true;
  if (task.file->failure.empty()) task.file->failure = failure;
  if (!failure.empty() && failure != kDamaged) task.file->cuts.clear();
  for_element_.notify_one();
}

void Schedule::abort(std::exception_ptr failure) {
  const std::lock_guard lock(mutex_);
  if (!failure_) failure_ = std::move(failure);
  for_element_.notify_one();
}

bool Schedule::take(size_t count, std::vector<VideoFrame>& frames, std::vector<End>& ends) {
  std::unique_lock lock(mutex_);
  for (;; for_element_.wait(lock)) {
    if (failure_) std::rethrow_exception(failure_);
    if (is_interrupted_) throw Flushing();
    bool has_changed = false;
    bool has_failed = false;
    for (auto place = open_.begin(); place != open_.end() && !has_failed;) {
      File& file = **place;
      has_changed |= drain(file, count, frames);
      if (!file.pieces.empty() || file.cuts.size() > 1) {
        if (!file.is_video || limits_.samples > 0) break;
        ++place;
        continue;
      }
      has_changed = true;
      has_failed = !file.failure.empty();
      ends.push_back({file.source, file.path, file.failure});
      expected_ -= frames_expected(file.is_video);
      ++files_done_;
      place = open_.erase(place);
    }
    if (has_changed) for_workers_.notify_all();
    if (has_failed) return false;
    if (frames.size() == count || (open_.empty() && next_ >= paths_->size())) return true;
  }
}

// Returns whether it has taken a frame or a piece.
bool Schedule::drain(File& file, size_t count, std::vector<VideoFrame>& frames) {
  bool has_taken = false;
  for (; !file.pieces.empty(); has_taken = true) {
    Piece& piece = file.pieces.front();
    if (piece.frames.empty() ? !piece.is_done : frames.size() == count) break;
    if (piece.frames.empty()) {
      file.pieces.pop_front();
      continue;
    }
    bytes_ -= frames.emplace_back(std::move(piece.frames.front())).format->info.size;
    --frames_;
    piece.frames.pop_front();
  }
  return has_taken;
}

double Schedule::progress() {
  const std::lock_guard lock(mutex_);
  auto done = static_cast<double>(files_done_);
  for (const auto& file : open_) done += file->share_done;
  const size_t total = (paths_->size() + shard_.step - 1 - shard_.first) / shard_.step;
  return total > 0 ? done / static_cast<double>(total) : 1;
}

void Schedule::set_interrupted(bool is_interrupted) {
  const std::lock_guard lock(mutex_);
  is_interrupted_ = is_interrupted;
  for_element_.notify_one();
}

void Schedule::stop() {
  const std::lock_guard lock(mutex_);
  is_stopped_ = true;
  for_workers_.notify_all();
}

}  // namespace cudatensor::gst
