#pragma once

#include <condition_variable>
#include <list>
#include <thread>

#include "gst/core/shared_tensor.hpp"
#include "gst/elements/base/events.hpp"
#include "gst/elements/output/record/clip_file.hpp"
#include "gst/elements/output/record/file_pattern.hpp"

namespace cudatensor::gst {

/// Writes cudarecord's files on a thread of its own, and posts what becomes of each. Only drain()
/// and the destructor wait for the disk.
class Archive {
 public:
  /// One file. `about` has the wanted path.
  struct Entry {
    SourceEvent about;
    std::optional<SharedTensor> picture;  ///< RGB of [H,W,3].
    std::unique_ptr<Reel> reel;
    int64_t until = 0;  ///< In the footage's time.

    // The archive's own.
    bool is_closed = false;
    bool is_done = false;
    std::unique_ptr<OutputFile> file;
    std::optional<ClipFile> clip;
  };

  Archive(GstElement* element, size_t most_bytes) : element_(element), most_bytes_(most_bytes) {}
  Archive(const Archive&) = delete;
  Archive& operator=(const Archive&) = delete;
  ~Archive();

  /// Whether a file that takes so much memory can still be added.
  bool has_room(size_t bytes);

  void add(std::shared_ptr<Entry> entry);

  /// Makes a clip last until then at least. False if it is done.
  bool extend(Entry& entry, int64_t until);

  /// No event will extend the clip.
  void close(Entry& entry);

  /// Ends each clip with what its source has, and waits until all is written.
  void drain();

 private:
  void run();
  bool advance(Entry& entry);
  bool advance_clip(Entry& entry);
  void report(Entry& entry);

  GstElement* const element_;
  const size_t most_bytes_;
  NewFiles files_;

  std::mutex mutex_;
  std::condition_variable changed_;
  std::list<std::shared_ptr<Entry>> entries_;
  size_t bytes_ = 0;
  bool has_news_ = false;
  bool is_draining_ = false;
  bool is_stopped_ = false;
  std::thread thread_{[this] { run(); }};
};

/// The event `recorded`, or if it has a reason a warning and `failed`.
void post_outcome(GstElement* element, SourceEvent event);

}  // namespace cudatensor::gst
