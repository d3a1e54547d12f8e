// Hands the files out to the workers, and their frames back in order. It reads nothing itself.
#pragma once

#include <condition_variable>
#include <deque>
#include <list>
#include <mutex>

#include "gst/elements/sources/filesrc/settings.hpp"

namespace cudatensor::gst {

class Schedule {
 public:
  struct Limits {
    size_t bytes;     ///< Of the frames that wait.
    size_t frames;    ///< The same, by number.
    size_t pictures;  ///< For one worker at once, if they are small.
    size_t samples;   ///< From each video. 0: not known, and videos then keep no order.
    size_t joiners;   ///< Workers that are opening a file which another has begun.
  };

  /// A run of a file's frames that one worker decodes.
  struct Piece {
    size_t first = 0;  ///< Among the file's samples, as is the end.
    size_t end = 0;
    std::deque<VideoFrame> frames;
    bool is_done = false;
  };

  /// One that has been begun, and whose frames have not all been taken.
  struct File {
    int source;
    SharedText path;
    bool is_video;  ///< By its name.

    // Set by divide().
    std::shared_ptr<const Samples> samples;
    bool is_on_gpu = false;

    // The schedule's own.
    std::list<Piece> pieces{1};
    std::deque<size_t> cuts;  // Between the pieces that no worker has yet.
    size_t joiners = 0;
    double share_done = 0;
    std::string failure;
  };

  struct Task {
    std::shared_ptr<File> file;
    Piece* piece;  ///< Null: open the file, and then call join().
  };

  /// A file that has nothing more to give.
  struct End {
    int source;
    SharedText path;
    std::string failure;  ///< Empty if it was good.
  };

  Schedule(std::shared_ptr<const std::vector<std::string>> paths, Shard shard, Limits limits)
      : paths_(std::move(paths)), shard_(shard), limits_(limits), next_(shard.first) {}

  // The workers.

  /// Some pictures, one video, or a video to help with. Waits, and gives none once it has stopped.
  std::vector<Task> next_tasks();

  /// Cuts a video at its key frames, so that others can help. The task keeps the first piece.
  void divide(const Task& task, std::shared_ptr<const Samples> samples, bool is_on_gpu);

  /// Null if no more is left.
  Piece* next_piece(File& file);

  /// A helper has opened the file, or has failed to, after which no other tries.
  void join(File& file, bool has_opened);

  /// Waits for room. `share_done` is how much of the file that makes. Throws Flushing at a stop.
  void give(const Task& task, VideoFrame frame, double share_done);

  /// After a `failure` other than damage, the file's other pieces are not begun.
  void finish(const Task& task, const std::string& failure = "");

  /// take() throws it.
  void abort(std::exception_ptr failure);

  // The element.

  /// Adds frames until there are `count`, or no more will come. It returns early, with false, when
  /// a file has failed. Throws Flushing while it is interrupted.
  bool take(size_t count, std::vector<VideoFrame>& frames, std::vector<End>& ends);

  /// From 0 to 1.
  double progress();

  void set_interrupted(bool is_interrupted);
  void stop();

 private:
  std::vector<Task> begin_files();
  std::shared_ptr<File> file_to_help_with() const;
  bool has_room() const { return bytes_ < limits_.bytes && frames_ < limits_.frames; }
  size_t frames_expected(bool is_video) const {
    return is_video ? std::max<size_t>(limits_.samples, 1) : 1;
  }
  bool drain(File& file, size_t count, std::vector<VideoFrame>& frames);

  const std::shared_ptr<const std::vector<std::string>> paths_;
  const Shard shard_;
  const Limits limits_;

  std::mutex mutex_;
  std::condition_variable for_workers_;
  std::condition_variable for_element_;
  std::list<std::shared_ptr<File>> open_;
  size_t next_;
  size_t files_done_ = 0;
  size_t expected_ = 0;  // Of the open files' frames.
  size_t frames_ = 0;    // That wait, as for the bytes.
  size_t bytes_ = 0;
  size_t frame_bytes_ = 1920 * 1080 * 3 / 2;  // Of the latest.
  size_t joiners_ = 0;
  std::exception_ptr failure_;
  bool is_interrupted_ = false;
  bool is_stopped_ = false;
};

}  // namespace cudatensor::gst
