#pragma once

#include "gst/media/reader.hpp"

namespace cudatensor::gst {

/// Which of a video's frames to give. Seconds count from its first frame, and 0 is off.
struct Sampling {
  double start_seconds = 0;
  double stop_seconds = 0;
  int count = 0;
  double fps = 0;
  std::string times;
  bool keyframes = false;

  template <class Table>
  static void describe(Table& table) {
    table.add("start-seconds", &Sampling::start_seconds,
              "Of a file: start with the frame that is on screen then");
    table.range(0);
    table.add("stop-seconds", &Sampling::stop_seconds,
              "Of a file: give no frame from then on (0: its end)");
    table.range(0);
    table.add("count", &Sampling::count,
              "Of a file: give this many frames, evenly spread (0: all)");
    table.range(0);
    table.add("fps", &Sampling::fps,
              "Of a file: give the frames that are on screen at this rate (0: all)");
    table.range(0, 1e6);
    table.add(
        "times", &Sampling::times,
        "Of a file: give the frames that are on screen at these seconds, with commas between them");
    table.add("keyframes", &Sampling::keyframes, "Of a file: give only its key frames");
  }

  bool is_on() const { return start_seconds > 0 || stop_seconds > 0 || rules() > 0; }

  /// Throws, naming the properties, if they contradict each other.
  void check() const;

  /// Throws if a time is past the end.
  std::shared_ptr<const Samples> choose(FrameIndex index) const;

 private:
  int rules() const;
};

/// Gives only the samples of a reader that has given no frame yet, and decodes only what they need.
class Sampler final : public Reader {
 public:
  Sampler(std::unique_ptr<Reader> all, std::shared_ptr<const Samples> samples);

  std::optional<Decoded> next() override;
  void seek(int64_t time, bool to_key_frame) override;
  FrameIndex index() override { return samples_->index; }

  /// Goes on with only these samples, which lie after all that it has given.
  void select(size_t first, size_t end) { std::tie(next_, end_) = std::pair(first, end); }

 private:
  int64_t time_of(size_t frame) const;

  const std::unique_ptr<Reader> all_;
  const std::shared_ptr<const Samples> samples_;
  size_t next_ = 0;
  size_t end_;
  std::optional<size_t> is_at_ = 0;  // The frame that `all_` gives next, if that is known.
};

/// A picture is given as it is.
std::unique_ptr<Reader> sampled(std::unique_ptr<Reader> reader, const Sampling& sampling);

}  // namespace cudatensor::gst
