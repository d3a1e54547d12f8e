// How the frames' plans reach a kernel.
#pragma once

#include <algorithm>
#include <cstring>

#include "kernels/resize/plan.hpp"

namespace cudatensor::resizing {

/// One frame's plan travels with the launch, and is read where it lands. That is the shortest wait.
struct LoneFrame {
  static constexpr int frame_count = 1;

  FramePlan plan;

  template <int Threads>
  __device__ const FramePlan& fetch(int /*frame*/) const {
    return plan;
  }
};

/// Most batches have few kinds of frame, which differ only in where their planes are. Those travel
/// with the launch, and that saves a copy before it.
struct Batch {
  static constexpr int kMaxKinds = 4;
  static constexpr int kMaxFrames = 64;

  int frame_count;
  const FramePlan* uploaded;  ///< Null if the plans are carried.
  uint8_t kind_of[kMaxFrames];
  FramePlan kinds[kMaxKinds];
  const uint8_t* planes[kMaxFrames][3];

  /// False if the plans do not fit, and must be uploaded.
  bool carry(const std::vector<FramePlan>& plans) {
    if (plans.size() > kMaxFrames) return false;
    int kind_count = 0;
    for (size_t frame = 0; frame < plans.size(); ++frame) {
      const FramePlan& plan = plans[frame];
      int kind = 0;
      while (kind < kind_count && !are_alike(kinds[kind], plan)) ++kind;
      if (kind == kMaxKinds) return false;
      if (kind == kind_count) kinds[kind_count++] = plan;
      kind_of[frame] = kind;
      for (int c = 0; c < 3; ++c) planes[frame][c] = plan.sources.components[c].plane;
    }
    return true;
  }

  /// A block copies one frame's plan into shared memory, a word to a thread. Past the last
  /// frame, the result is not to be read.
  template <int Threads>
  __device__ const FramePlan& fetch(int frame) const {
    constexpr int kWords = sizeof(FramePlan) / sizeof(uint64_t);
    constexpr int kSourceWords = sizeof(Source) / sizeof(uint64_t);
    static_assert(kWords <= Threads && offsetof(FramePlan, sources.components[0].plane) == 0);
    __shared__ __align__(16) uint8_t plan[sizeof(FramePlan)];
    const unsigned word = threadIdx.x;
    if (word < kWords && frame < frame_count) {
      const bool is_plane = word == 0 || word == kSourceWords || word == 2 * kSourceWords;
      const void* from =
          uploaded != nullptr ? &reinterpret_cast<const uint64_t*>(uploaded + frame)[word]
          : is_plane          ? static_cast<const void*>(&planes[frame][word / kSourceWords])
                              : &reinterpret_cast<const uint64_t*>(kinds + kind_of[frame])[word];
      reinterpret_cast<uint64_t*>(plan)[word] = *static_cast<const uint64_t*>(from);
    }
    __syncthreads();
    return reinterpret_cast<const FramePlan&>(plan);
  }

 private:
  template <class T>
  static bool same_bits(const T& a, const T& b) {
    return std::memcmp(&a, &b, sizeof(T)) == 0;
  }

  static bool are_alike(const FramePlan& a, const FramePlan& b) {
    for (int c = 0; c < 3; ++c) {
      Source moved = a.sources.components[c];
      moved.plane = b.sources.components[c].plane;
      if (!same_bits(moved, b.sources.components[c])) return false;
    }
    return a.sources.word_bytes == b.sources.word_bytes &&
           a.sources.big_endian == b.sources.big_endian && same_bits(a.grids, b.grids) &&
           same_bits(a.to_rgb, b.to_rgb) && a.content == b.content && a.transpose == b.transpose &&
           a.has_triplets == b.has_triplets && a.is_left_out == b.is_left_out &&
           same_bits(a.tones, b.tones);
  }
};

}  // namespace cudatensor::resizing
