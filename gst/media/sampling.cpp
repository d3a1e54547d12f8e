#include "gst/media/sampling.hpp"

#include <algorithm>
#include <cmath>

#include "gst/core/text.hpp"

namespace cudatensor::gst {
namespace {

// Times such as 1/30 s are rounded, and a frame that starts at one must count as on screen.
constexpr int64_t kRounding = 1000;

class Sampler final : public Reader {
 public:
  Sampler(std::unique_ptr<Reader> all, const Sampling& sampling)
      : all_(std::move(all)), index_(all_->index()), chosen_(sampling.choose(index_)) {
    facts_ = all_->facts();
  }

  std::optional<Decoded> next() override {
    for (; next_ < chosen_.size(); ++next_) {
      size_t key = chosen_[next_];
      const int64_t time = time_of(key);
      while (key > 0 && !index_.frames[key].is_key) --key;
      if (!is_at_) {
        all_->seek(time, false);
      } else if (is_at_ != chosen_[next_]) {
        all_->skip_to(time, time_of(key));
      }
      std::optional<Decoded> frame = all_->next();
      // A neighbour must not pass for a frame that cannot be decoded.
      const bool is_there = frame && frame->time == time;
      facts_.is_damaged |= all_->facts().is_damaged || !is_there;
      is_at_ = is_there ? std::optional(chosen_[next_] + 1) : std::nullopt;
      if (!is_there) continue;
      frame->sampled = {static_cast<int64_t>(chosen_[next_++]), time - time_of(0)};
      return frame;
    }
    return std::nullopt;
  }

  void seek(int64_t time, bool to_key_frame) override {
    next_ = std::ranges::upper_bound(chosen_, time, {}, [&](size_t own) { return time_of(own); }) -
            chosen_.begin();
    if (next_ > 0 && (to_key_frame || time < time_of(chosen_[next_ - 1] + 1))) --next_;
    is_at_.reset();
  }

  FrameIndex index() override { return index_; }

 private:
  int64_t time_of(size_t frame) const {
    return frame < index_.frames.size() ? index_.frames[frame].time : index_.end;
  }

  const std::unique_ptr<Reader> all_;
  const FrameIndex index_;
  const std::vector<size_t> chosen_;
  size_t next_ = 0;
  std::optional<size_t> is_at_ = 0;  // The frame that `all_` gives next, if that is known.
};

}  // namespace

int Sampling::rules() const {
  return static_cast<int>(
      std::ranges::count(std::array{count > 0, fps > 0, !times.empty(), keyframes}, true));
}

void Sampling::check() const {
  require(rules() <= 1,
          "count, fps, times and keyframes each choose the frames; set only one of them");
  require(stop_seconds == 0 || stop_seconds > start_seconds, "stop-seconds is ", stop_seconds,
          ", which is not after start-seconds, ", start_seconds);
  for (const double time : parse_numbers("times", times)) {
    require(time >= start_seconds && (stop_seconds == 0 || time < stop_seconds), "times has ", time,
            ", which is not from start-seconds up to stop-seconds");
  }
}

std::vector<size_t> Sampling::choose(const FrameIndex& index) const {
  const auto& frames = index.frames;
  const auto seconds_of = [&](int64_t time) {
    return static_cast<double>(time - frames[0].time - kRounding) / 1e9;
  };
  const auto frames_until = [&](double seconds) -> size_t {
    return std::ranges::upper_bound(frames, seconds, {},
                                    [&](const auto& own) { return seconds_of(own.time); }) -
           frames.begin();
  };
  const double length = seconds_of(index.end);
  const auto on_screen_at = [&](const char* property, double seconds) {
    require(seconds < length, property, " has ", seconds, ", and the video ends at ",
            std::round(length * 1e3) / 1e3, " s");
    return frames_until(seconds) - 1;
  };
  const double stop = stop_seconds > 0 ? std::min(stop_seconds - 2e-9 * kRounding, length) : length;
  const size_t first = on_screen_at("start-seconds", start_seconds);
  const size_t end = std::max(frames_until(stop), first + 1);

  std::vector<size_t> chosen;
  for (const double time : parse_numbers("times", times))
    chosen.push_back(on_screen_at("times", time));
  const size_t total = end - first;
  const size_t wanted = std::min<size_t>(count, total);
  for (size_t i = 0; i < wanted; ++i) chosen.push_back(first + i * total / wanted);
  for (size_t i = first; i < end && times.empty() && count == 0; ++i) {
    // The first of the rate's times that is not before this frame.
    const auto is_due = [&] {
      const double turns =
          std::ceil(std::max(seconds_of(frames[i].time) - start_seconds, 0.0) * fps);
      return start_seconds + turns / fps < (i + 1 < end ? seconds_of(frames[i + 1].time) : stop);
    };
    if (keyframes ? frames[i].is_key : fps == 0 || is_due()) chosen.push_back(i);
  }
  std::ranges::sort(chosen);
  chosen.erase(std::unique(chosen.begin(), chosen.end()), chosen.end());
  return chosen;
}

std::unique_ptr<Reader> sampled(std::unique_ptr<Reader> reader, const Sampling& sampling) {
  if (!sampling.is_on() || reader->facts().is_picture) return reader;
  return std::make_unique<Sampler>(std::move(reader), sampling);
}

}  // namespace cudatensor::gst
