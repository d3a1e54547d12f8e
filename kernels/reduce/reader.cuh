// How a team of threads reads a region of a plane at the speed of memory. Internal.
#pragma once

#include <cstdint>
#include <type_traits>

#include "kernels/reduce/pack.cuh"
#include "kernels/reduce/plan.hpp"
#include "kernels/reduce/summary.hpp"

namespace cudatensor::reduce {

/// The one of two that lies further towards the end.
template <End kEnd, class V>
__device__ V further(V a, V b) {
#if __CUDA_ARCH__ >= 800
  if constexpr (std::is_same_v<V, float>) {
    if constexpr (kEnd == End::least) asm("min.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
    if constexpr (kEnd == End::greatest) asm("max.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
    return a;
  }
#endif
  if constexpr (std::is_integral_v<V>) return kEnd == End::least ? min(a, b) : max(a, b);
  return is_beyond<kEnd>(a, b) ? a : b;
}

/// What one thread has seen of one channel.
template <class T>
class Run {
 public:
  __device__ bool empty() const { return count_ == 0; }

  /// Call with the first item, before adding its pack.
  __device__ void start(Value<T> item, int64_t index) {
    origin_ = item;
    min_ = {item, index};
    max_ = {item, index};
  }

  /// Packs of several pixels must come first, and in order of index.
  template <int kPixels, int kChannels>
  __device__ void add(const Pack<T, kPixels, kChannels>& pack, int channel, int64_t index) {
    Value<T> least = min_.value;
    Value<T> greatest = max_.value;
#pragma unroll
    for (int pixel = 0; pixel < kPixels; ++pixel) {
      const Value<T> item = pack(pixel, channel);
      tally_ += Tally<T>::of(item, origin_);
      least = further<End::least>(least, item);
      greatest = further<End::greatest>(greatest, item);
    }
    count_ += kPixels;
    if constexpr (kPixels == 1) {
      min_.merge({pack(0, channel), index});
      max_.merge({pack(0, channel), index});
    } else {
      min_ = {least, (least == min_.value) | is_nan(min_.value) ? min_.stretch : index};
      max_ = {greatest, (greatest == max_.value) | is_nan(max_.value) ? max_.stretch : index};
    }
  }

  __device__ Summary<T> summary() const {
    return {Moments<T>::of(tally_, count_, origin_), min_, max_};
  }

 private:
  Tally<T> tally_;
  int count_ = 0;
  Value<T> origin_ = 0;
  Extreme<End::least, Value<T>> min_ = decltype(min_)::none();
  Extreme<End::greatest, Value<T>> max_ = decltype(max_)::none();
};

/// Reads one thread's share of a region of one channel, or of kChannels interleaved ones, with
/// kDepth packs under way at a time. The middle of each row is read as aligned vectors and the rest
/// pixel by pixel, in two sweeps, so that warps do not diverge.
template <class T, int kChannels, int kDepth>
class Reader {
 public:
  __device__ Reader(const Planes& planes, uint32_t plane, const Region& region, uint32_t thread,
                    uint32_t threads)
      : planes_(planes),
        region_(region),
        corner_(planes.start<T>(plane) + region.y * planes.row_stride +
                region.x * planes.column_stride),
        thread_(thread),
        threads_(threads) {}

  __device__ void read(Run<T> (&runs)[kChannels]) const {
    const bool rows_align_alike = region_.height == 1 || planes_.row_stride % kVector == 0;
    const int longest_lead = rows_align_alike ? lead_of(corner_) : kVector - 1;
    const bool has_vectors = planes_.column_stride == kChannels && region_.width > longest_lead;
    const uint32_t packs =
        has_vectors ? static_cast<uint64_t>(region_.width - longest_lead) / kVector : 0;
    const int64_t packed = int64_t{packs} * kVector;
    sweep<kVector>(runs, packs, kChannels,
                   [&](int lead, uint32_t i) { return lead + int64_t{i} * kVector; });
    sweep<1>(runs, region_.width - packed, planes_.column_stride,
             [&](int lead, int64_t i) { return i < lead ? i : i + packed; });
  }

 private:
  static constexpr int kVector = kVectorBytes / sizeof(T);

  /// The pixels of a row before the first that starts a vector.
  __device__ static int lead_of(const T* row) {
    constexpr uint32_t kInverse = kChannels == kRgb ? 11 : 1;
    static_assert(kChannels * kInverse % kVector == 1);
    return -static_cast<uint32_t>(reinterpret_cast<uintptr_t>(row) / sizeof(T)) * kInverse %
           kVector;
  }

  /// Reads `per_row` packs of each row; pack i is at `column_of(lead, i)`.
  template <int kPixels, class Count, class ColumnOf>
  __device__ void sweep(Run<T> (&runs)[kChannels], Count per_row, int64_t column_stride,
                        ColumnOf column_of) const {
    if (per_row == 0) return;
    // The threads stand `across` a row, in as many rows as still gives each kDepth packs.
    uint32_t across = threads_;
    uint32_t down = 1;
    uint32_t top = 0;
    if (region_.height > 1) {
      across = std::min<Count>(divide_up<Count>(per_row, kDepth), threads_);
      down = threads_ / across;
      top = thread_ / across;
      if (top >= down) return;
    }
    for (int64_t y = top; y < region_.height; y += down) {
      const T* row = corner_ + y * planes_.row_stride;
      const int64_t row_index = (region_.y + y) * planes_.width + region_.x;
      const int lead = lead_of(row);
      for (Count first = thread_ - top * across; first < per_row; first += kDepth * across) {
        Pack<T, kPixels, kChannels> packs[kDepth];
#pragma unroll
        for (int k = 0; k < kDepth; ++k) {
          const Count i = first + k * across;
          if (k == 0 || i < per_row) packs[k].load(row + column_of(lead, i) * column_stride);
        }
#pragma unroll
        for (int k = 0; k < kDepth; ++k) {
          const Count i = first + k * across;
          if (k > 0 && i >= per_row) break;
          const int64_t index = row_index + column_of(lead, i);
#pragma unroll
          for (int c = 0; c < kChannels; ++c) {
            if (k == 0 && runs[c].empty()) runs[c].start(packs[k](0, c), index);
            runs[c].add(packs[k], c, index);
          }
        }
      }
    }
  }

  const Planes& planes_;
  Region region_;
  const T* corner_;
  uint32_t thread_;
  uint32_t threads_;
};

}  // namespace cudatensor::reduce
