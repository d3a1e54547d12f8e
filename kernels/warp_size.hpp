#pragma once

#include <cstdint>

namespace cudatensor {

inline constexpr uint32_t kWarpSize = 32;

}  // namespace cudatensor
