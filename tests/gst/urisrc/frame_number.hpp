// A mock camera's frames are flat, and their level counts them in steps that survive compression.
#pragma once

#include <cstdint>

namespace cudatensor::test {

inline constexpr int kFrameNumbers = 41;

inline uint8_t level_of_frame(uint64_t number) { return 20 + 5 * (number % kFrameNumbers); }
inline int frame_of_level(uint8_t level) { return (level - 18) / 5; }

}  // namespace cudatensor::test
