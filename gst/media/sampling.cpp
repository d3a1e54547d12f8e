#include "gst/media/sampling.hpp"

#include <algorithm>
#include <cmath>

#include "gst/core/text.hpp"

namespace cudatensor::gst {
namespace {

// Times such as 1/30 s are rounded, and a frame that starts at one must count as on screen.
constexpr int64_t kRounding = 1000;

}  // namespace

Sampler::Sampler(std::unique_ptr<Reader> all, std::shared_ptr<const Samples> samples)
    : all_(std::move(all)), samples_(std::move(samples)), end_(samples_->chosen.size()) {
  all_->want_only(*samples_);
  facts_ = all_->facts();
}

std::optional<Decoded> Sampler::next() {
  for (; next_ < end_; ++next_) {
    const size_t place = samples_->chosen[next_];
    const int64_t time = time_of(place);
    if (!is_at_) {
      all_->seek(time, false);
    } else if (is_at_ != place) {
      all_->skip_to(time, time_of(samples_->key_of(next_)));
    }
    std::optional<Decoded> frame = all_->next();
    // A neighbour must not pass for a frame that cannot be decoded.
    const bool is_there = frame && frame->time == time;
    facts_.is_damaged |= all_->facts().is_damaged || !is_there;
    is_at_ = is_there ? std::optional(place + 1) : std::nullopt;
    if (!is_there) continue;
    frame->sampled = {static_cast<int64_t>(place), time - time_of(0)};
    ++next_;
    return frame;
  }
  return std::nullopt;
}

void Sampler::seek(int64_t time, bool to_key_frame) {
  const std::vector<size_t>& chosen = samples_->chosen;
  next_ = std::ranges::upper_bound(chosen, time, {}, [&](size_t own) { return time_of(own); }) -
          chosen.begin();
  if (next_ > 0 && (to_key_frame || time < time_of(chosen[next_ - 1] + 1))) --next_;
  is_at_.reset();
}

int64_t Sampler::time_of(size_t frame) const {
  const FrameIndex& all = samples_->index;
  return frame < all.frames.size() ? all.frames[frame].time : all.end;
}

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

std::shared_ptr<const Samples> Sampling::choose(FrameIndex index) const {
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
  return std::make_shared<const Samples>(Samples{std::move(index), std::move(chosen)});
}

std::unique_ptr<Reader> sampled(std::unique_ptr<Reader> reader, const Sampling& sampling) {
  if (!sampling.is_on() || reader->facts().is_picture) return reader;
  auto samples = sampling.choose(reader->index());
  return std::make_unique<Sampler>(std::move(reader), std::move(samples));
}

}  // namespace cudatensor::gst
