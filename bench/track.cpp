#include <iostream>

#include "bench/harness.hpp"
#include "kernels/track/tracker.hpp"

namespace cudatensor::bench {
namespace {

// One run is a whole sequence at 30 frames a second. Standard input has a line for each detection:
// its frame from 1, left, top, right, bottom and score.
void our_tracking(Trial& trial) {
  std::vector<std::vector<Sighting>> frames;
  size_t sightings = 0;
  Sighting own{};
  for (size_t frame = 0;
       std::cin >> frame >> own.left >> own.top >> own.right >> own.bottom >> own.score;
       ++sightings) {
    frames.resize(std::max(frames.size(), frame));
    frames.at(frame - 1).push_back(own);
  }
  size_t tracked = 0;
  trial.measure(
      [&] {
        Tracker tracker;
        int64_t tracks = 0;
        double seconds = 0;
        for (const std::vector<Sighting>& frame : frames) {
          for (const int64_t track :
               tracker.update(frame, seconds += 1.0 / 30, {}, [&] { return ++tracks; }))
            tracked += track >= 0 ? 1 : 0;
        }
      },
      [&] { return 2 * tracked > sightings; });
}

const Family kTrack("track", {{"ours", our_tracking}});

}  // namespace
}  // namespace cudatensor::bench
