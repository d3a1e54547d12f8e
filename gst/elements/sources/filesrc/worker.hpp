#pragma once

#include <thread>

#include "gst/elements/sources/filesrc/schedule.hpp"
#include "gst/media/file_bytes.hpp"
#include "gst/media/jpeg_hardware.hpp"

namespace cudatensor::gst {

/// What an element's workers share. All of it outlasts them.
struct Workshop {
  const FileSourceSettings& settings;
  Schedule& schedule;
  DecoderShelf& shelf;
  Engine& engine;
  GstPad* pad;
  int decoder_threads;
};

/// A thread that does the schedule's tasks until that stops. Its frames lie on the engine's device.
class Worker {
 public:
  explicit Worker(const Workshop& shop);

  /// Cuts the reading of a file short.
  void interrupt() { stop_.request_stop(); }

 private:
  using Task = Schedule::Task;

  void run();
  void read_jpegs(std::vector<Task>& tasks);
  void read(Task& task);
  void read(Task& task, bool may_use_gpu, bool& has_begun);
  void help_with(const Task& offer);
  void give_samples(Task& task, Sampler& sampler);
  std::unique_ptr<Reader> open(FileBytes& bytes, const Task& task, bool& is_on_gpu);
  void give(const Task& task, Decoded frame, Slot slot, double share_done);

  template <class Work>
  void guard(const Task& task, const Work& work);

  const Workshop shop_;
  std::stop_source stop_;
  std::optional<std::shared_ptr<JpegHardware>> hardware_;  // From its first JPEG on.
  Ref<GstCaps> caps_;
  std::shared_ptr<const VideoFormat> format_;
  std::jthread thread_;
};

}  // namespace cudatensor::gst
