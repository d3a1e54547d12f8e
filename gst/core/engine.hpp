// How an element does work on its device. In the steady state none of this allocates device or
// pinned memory, or waits for the GPU except as back-pressure.
#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "gst/core/completion.hpp"
#include "gst/core/shared_tensor.hpp"
#include "gst/core/video_frame.hpp"

namespace cudatensor::gst {

/// Thrown out of a wait when the pad starts to flush. It is not an error.
struct Flushing : std::exception {};

/// An element's stream and pools, from its start to its stop. Several threads may run jobs on it.
class Engine {
 public:
  Engine(const Device& device, size_t max_memory);

  const Stream& stream() const { return stream_; }
  size_t max_memory() const { return max_memory_; }
  Pool& outputs() { return outputs_; }

  /// Null on the CPU.
  GstAllocator* pinned_allocator() const { return pinned_allocator_.get(); }

  /// Whether a job reads the frame where it is.
  bool can_read_in_place(const VideoFrame& frame) const;

  /// Maps a frame in upstream's CUDA memory for the jobs that will read it. Each source's own
  /// thread can so take that work from the one thread that has the whole batch.
  void map_ahead(VideoFrame& frame) const;

  /// Waits until all jobs have ended on the device.
  void drain();

  /// Repeats `attempt`, which may wait as long as it is told, until downstream has freed enough of
  /// max-memory for it. A flush on `pad` ends that, and its element gets the warning if it lasts.
  void wait_for(GstPad* pad, const std::function<bool(std::chrono::milliseconds)>& attempt);

 private:
  friend class Job;

  std::shared_ptr<Storage> make_storage(Allocation memory) const;
  std::optional<Stream> stream_of(GstBuffer* cuda_buffer);

  const Stream stream_;
  const size_t max_memory_;
  Pool outputs_;
  Pool temporaries_;
  Pool staging_;
  std::shared_ptr<Downloads> downloads_;
  Ref<GstAllocator> pinned_allocator_;
  std::atomic<bool> has_warned_ = false;

  std::mutex mutex_;
  std::vector<Device> known_devices_;
  std::optional<Completion> completion_;
};

/// One buffer's work. Whatever it reads is ordered before that work, moved to the device if it is
/// not there, and kept until the work ends. Call finish() before passing on what it wrote.
class Job {
 public:
  /// `pad` is for Engine::wait_for().
  Job(Engine& engine, GstPad* pad) : engine_(engine), pad_(pad) {}
  Job(const Job&) = delete;
  Job& operator=(const Job&) = delete;
  ~Job();

  const Stream& stream() const { return engine_.stream(); }

  AnyConstTensor read(const SharedTensor& tensor);
  Picture read(const VideoFrame& frame);

  /// The frame, with its meta, in output memory.
  VideoFrame copy(const VideoFrame& frame);

  /// All of the frame as uint8 RGB of [H,W,3], in temporary memory.
  SharedTensor upright(const VideoFrame& frame, const Orientation& orientation);

  /// Uninitialised, from the bounded pool; waits at the bound.
  std::shared_ptr<Storage> allocate_output(size_t bytes);

  /// Uninitialised, from a pool with no bound, for what is not held long.
  std::shared_ptr<Storage> allocate_temporary(size_t bytes);

  /// A buffer of a bounded pool; waits at the bound.
  Ref<GstBuffer> acquire(GstBufferPool* pool);

  /// `frame` is in our own storage or in upstream's CUDA memory, on this device.
  MutablePicture write(const VideoFrame& frame);

  void finish();

  /// An engine whose jobs all end so needs no thread of its own.
  void finish_and_wait();

 private:
  void finish(bool waits);
  std::shared_ptr<MappedFrame> map_for_reading(const VideoFrame& frame);
  void wait_for_producer(const VideoFrame& frame);
  void begin_read(const std::shared_ptr<Storage>& storage);
  /// `context` is that of memory on a GPU, and else null.
  void fetch(const void* from, Place place, CUctx_st* context, void* to, size_t bytes);
  VideoFrame copy(const VideoFrame& frame, std::shared_ptr<Storage> (Job::*allocate)(size_t));

  Engine& engine_;
  GstPad* pad_;
  std::vector<std::shared_ptr<Storage>> read_;
  std::vector<std::shared_ptr<Storage>> written_;
  std::vector<Stream> consumers_;  // Of upstream's memory that the job writes.
  Completion::Held held_;
  bool has_fetched_ = false;
  bool finished_ = false;
};

}  // namespace cudatensor::gst
