// Follows one camera's objects from frame to frame, by their boxes alone. It runs on the host.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <vector>

namespace cudatensor {

/// An object in one frame.
struct Sighting {
  float left, top, right, bottom;
  float score = 1;
  int class_id = 0;
};

struct TrackOptions {
  double lost_seconds = 1;   ///< A track ends when it has not been seen for longer.
  float start_score = 0.5F;  ///< A weaker sighting can continue a track, but starts none.
};

/// Frames' times are rounded, so a gap of just `lost_seconds` must not fall either way.
inline bool has_been_lost(double seen_at, double now, double lost_seconds) {
  return now - seen_at > lost_seconds + 1e-6;
}

/// ByteTrack's two passes, over buffered overlaps as in C-BIoU, with motion in seconds.
class Tracker {
 public:
  /// Returns each sighting's track, or -1. A track is confirmed by two to eight sightings running,
  /// the fewer the stronger they are, or in the first frame by one. It then gets its number from
  /// `next_number`. If `seconds` goes back, all tracks end.
  std::vector<int64_t> update(const std::vector<Sighting>& sightings, double seconds,
                              const TrackOptions& options,
                              const std::function<int64_t()>& next_number);

  /// Those that have not ended.
  size_t size() const { return tracks_.size(); }

 private:
  /// A Kalman filter of one coordinate and its speed. Its unit of time is 1/30 s.
  struct Axis {
    float value, speed;
    float value_variance, covariance, speed_variance;

    void predict(float ticks, float value_noise, float speed_noise);
    void correct(float seen, float noise);
  };

  struct Track {
    std::array<Axis, 4> axes;  // The centre's x and y, the width and the height.
    double seen_at;
    int class_id;
    float evidence = 0;
    int64_t number = -1;

    Track(const Sighting& first, double seconds);
    Sighting box() const;
    void predict(float ticks);
    void correct(const Sighting& sighting, double seconds);
  };

  struct Round;

  std::vector<Track> tracks_;
  double now_ = 0;
  bool has_begun_ = false;
};

}  // namespace cudatensor
