#include "kernels/track/tracker.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "kernels/track/assignment.hpp"

namespace cudatensor {
namespace {

constexpr double kTicksInASecond = 30;
// Standard deviations, as shares of the box's size. Those of the motion are for one tick.
constexpr float kPlaceNoise = 1.0F / 80;
constexpr float kSpeedNoise = 1.0F / 250;
constexpr float kFirstSpeed = 1.0F / 8;
constexpr float kCenterNoise = 0.1F;
constexpr float kSideNoise = 0.15F;  // Whatever hides part of an object shrinks its box.

struct Pass {
  float buffer;  // Each box grows by this share of its size, on each side.
  float least_likeness;
};
constexpr Pass kNear{0.2F, 0.2F};
constexpr Pass kWeak{0, 0.4F};
constexpr Pass kFar{0.5F, 0.3F};

// After this long unseen, a track's claim on a sighting counts half.
constexpr double kHalfClaimSeconds = 0.5;
// A class may flicker, so another one only counts against a pair.
constexpr float kOtherClass = 0.8F;
// A detector may give one object twice, in two classes.
constexpr float kSameObject = 0.8F;

// A sighting's strength runs from 0 at the start score to 1. Sure ones are paired first.
constexpr float kSure = 0.4F;
// A track is confirmed when its sightings' evidence adds up to 1. False ones are mostly weak, so
// that takes eight of strength 0, or two of strength 0.6, and never longer than these ticks.
constexpr float kLeastEvidence = 0.125F;
constexpr float kEvidenceOfStrength = 0.625F;
constexpr float kTicksToConfirm = 9;

float square(float value) { return value * value; }

std::array<float, 4> measures_of(const Sighting& box) {
  return {(box.left + box.right) / 2, (box.top + box.bottom) / 2, box.right - box.left,
          box.bottom - box.top};
}

bool has_area(const Sighting& box) {
  return box.right > box.left && box.bottom > box.top &&
         std::isfinite(square(box.right - box.left) + square(box.bottom - box.top));
}

Sighting buffered(Sighting box, float buffer) {
  const float x = buffer * (box.right - box.left);
  const float y = buffer * (box.bottom - box.top);
  return {box.left - x, box.top - y, box.right + x, box.bottom + y, box.score, box.class_id};
}

float overlap(const Sighting& a, const Sighting& b) {
  const float width = std::min(a.right, b.right) - std::max(a.left, b.left);
  const float height = std::min(a.bottom, b.bottom) - std::max(a.top, b.top);
  if (!(width > 0 && height > 0)) return 0;
  const auto area = [](const Sighting& box) {
    return (box.right - box.left) * (box.bottom - box.top);
  };
  return width * height / (area(a) + area(b) - width * height);
}

// Of two objects that overlap, the nearer one is larger. Heights vary less than widths.
float likeness(const Sighting& a, const Sighting& b) {
  const float shared = overlap(a, b);
  if (shared == 0) return 0;
  const auto ratio = [](float one, float other) {
    return std::min(one, other) / std::max(one, other);
  };
  return shared * ratio(a.bottom - a.top, b.bottom - b.top) *
         std::sqrt(ratio(a.right - a.left, b.right - b.left));
}

}  // namespace

void Tracker::Axis::predict(float ticks, float value_noise, float speed_noise) {
  value += speed * ticks;
  value_variance += ticks * (2 * covariance + ticks * speed_variance + square(value_noise));
  covariance += ticks * speed_variance;
  speed_variance += ticks * square(speed_noise);
}

void Tracker::Axis::correct(float seen, float noise) {
  const float total = value_variance + square(noise);
  const float value_gain = value_variance / total;
  const float speed_gain = covariance / total;
  speed += speed_gain * (seen - value);
  value += value_gain * (seen - value);
  speed_variance -= speed_gain * covariance;
  covariance *= 1 - value_gain;
  value_variance *= 1 - value_gain;
}

Tracker::Track::Track(const Sighting& first, double seconds)
    : seen_at(seconds), class_id(first.class_id) {
  const std::array<float, 4> measures = measures_of(first);
  for (int i = 0; i < 4; ++i) {
    const float scale = measures[2 + i % 2];
    axes[i] = {measures[i], 0, square(kCenterNoise * scale), 0,
               i < 2 ? square(kFirstSpeed * scale) : 0};
  }
}

Sighting Tracker::Track::box() const {
  const auto& [x, y, width, height] = axes;
  return {x.value - width.value / 2,
          y.value - height.value / 2,
          x.value + width.value / 2,
          y.value + height.value / 2,
          1,
          class_id};
}

// The sides have no speed: a box that shrank as it was hidden would go on shrinking.
void Tracker::Track::predict(float ticks) {
  for (int i = 0; i < 4; ++i) {
    const float scale = axes[2 + i % 2].value;
    axes[i].predict(ticks, kPlaceNoise * scale, i < 2 ? kSpeedNoise * scale : 0);
  }
}

void Tracker::Track::correct(const Sighting& sighting, double seconds) {
  const std::array<float, 4> measures = measures_of(sighting);
  for (int i = 0; i < 4; ++i)
    axes[i].correct(measures[i], (i < 2 ? kCenterNoise : kSideNoise) * measures[2 + i % 2]);
  seen_at = seconds;
  class_id = sighting.class_id;
}

/// The pairing of one frame's sightings with the tracks, in several passes.
struct Tracker::Round {
  const std::vector<Track>& tracks;
  const std::vector<Sighting>& sightings;
  double now;
  std::vector<int> track_of = std::vector<int>(sightings.size(), -1);
  std::vector<char> is_paired = std::vector<char>(tracks.size());

  template <class TakesTrack, class TakesSighting>
  void pair(const Pass& pass, const TakesTrack& takes_track, const TakesSighting& takes_sighting) {
    rows_.clear();
    columns_.clear();
    boxes_.clear();
    gains_.clear();
    for (size_t i = 0; i < sightings.size(); ++i) {
      if (track_of[i] < 0 && has_area(sightings[i]) && takes_sighting(sightings[i]))
        rows_.push_back(i);
    }
    for (size_t i = 0; i < tracks.size() && !rows_.empty(); ++i) {
      if (is_paired[i] != 0 || !takes_track(tracks[i])) continue;
      columns_.push_back(i);
      boxes_.push_back(buffered(tracks[i].box(), pass.buffer));
    }
    if (columns_.empty()) return;
    for (const size_t row : rows_) {
      const Sighting seen = buffered(sightings[row], pass.buffer);
      for (size_t i = 0; i < boxes_.size(); ++i) {
        const double unseen = now - tracks[columns_[i]].seen_at;
        const double claim = (boxes_[i].class_id == seen.class_id ? 1 : kOtherClass) /
                             (1 + unseen / kHalfClaimSeconds);
        gains_.push_back((likeness(boxes_[i], seen) - pass.least_likeness) *
                         static_cast<float>(claim));
      }
    }
    const Extents<2> sizes{static_cast<int64_t>(rows_.size()),
                           static_cast<int64_t>(columns_.size())};
    const std::vector<int> pairs = best_pairs({gains_.data(), sizes});
    for (size_t i = 0; i < pairs.size(); ++i) {
      if (pairs[i] < 0) continue;
      track_of[rows_[i]] = static_cast<int>(columns_[pairs[i]]);
      is_paired[columns_[pairs[i]]] = 1;
    }
  }

  bool repeats_a_paired_one(const Sighting& own) const {
    for (size_t i = 0; i < sightings.size(); ++i) {
      if (track_of[i] >= 0 && sightings[i].class_id != own.class_id &&
          overlap(sightings[i], own) > kSameObject)
        return true;
    }
    return false;
  }

  std::vector<size_t> rows_{}, columns_{};
  std::vector<Sighting> boxes_{};
  std::vector<float> gains_{};
};

std::vector<int64_t> Tracker::update(const std::vector<Sighting>& sightings, double seconds,
                                     const TrackOptions& options,
                                     const std::function<int64_t()>& next_number) {
  const bool is_first = !std::exchange(has_begun_, true) || seconds < now_;
  const double before = std::exchange(now_, seconds);
  const auto ticks = static_cast<float>((seconds - before) * kTicksInASecond);
  const auto was_just_seen = [&](const Track& track) { return track.seen_at == before; };
  const auto has_ended = [&](const Track& track) {
    return is_first || has_been_lost(track.seen_at, seconds, options.lost_seconds) ||
           (track.number < 0 && !was_just_seen(track));
  };
  tracks_.erase(std::remove_if(tracks_.begin(), tracks_.end(), has_ended), tracks_.end());
  for (Track& track : tracks_) track.predict(ticks);

  const auto is_strong = [&](const Sighting& own) { return own.score >= options.start_score; };
  const auto strength = [&](const Sighting& own) {
    return (own.score - options.start_score) / std::max(1 - options.start_score, 1e-3F);
  };
  const auto is_confirmed = [](const Track& track) { return track.number >= 0; };
  const auto any = [](const auto&) { return true; };
  // The longer between two frames, the farther an object may be from where it was expected.
  const Pass far{kFar.buffer * std::sqrt(std::clamp(ticks / 3, 1.0F, 4.0F)), kFar.least_likeness};
  Round round{tracks_, sightings, seconds};
  round.pair(kNear, is_confirmed, [&](const Sighting& own) { return strength(own) >= kSure; });
  round.pair(
      kWeak, [&](const Track& own) { return is_confirmed(own) && was_just_seen(own); }, any);
  round.pair(far, any, is_strong);

  std::vector<int64_t> numbers(sightings.size(), -1);
  for (size_t i = 0; i < sightings.size(); ++i) {
    const bool is_new = round.track_of[i] < 0;
    if (is_new) {
      const Sighting& own = sightings[i];
      if (!is_strong(own) || !has_area(own) || round.repeats_a_paired_one(own)) continue;
      round.track_of[i] = static_cast<int>(tracks_.size());
      tracks_.emplace_back(own, seconds);
    }
    Track& track = tracks_[round.track_of[i]];
    if (!is_new) track.correct(sightings[i], seconds);
    if (track.number < 0) {
      const float own = kLeastEvidence + kEvidenceOfStrength * strength(sightings[i]);
      track.evidence += std::max(own, is_new ? 0 : ticks / kTicksToConfirm);
      if (is_first || (!is_new && track.evidence >= 1)) track.number = next_number();
    }
    numbers[i] = track.number;
  }
  return numbers;
}

}  // namespace cudatensor
