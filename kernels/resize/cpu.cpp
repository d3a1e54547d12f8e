#include "kernels/resize/cpu.hpp"

#include <omp.h>

#include "kernels/resize/sampling.hpp"
#include "tensor/allocation.hpp"

namespace cudatensor::resizing {

TapTable::TapTable(const AxisMap& axis, const Filter& filter, int first_pixel, int pixels, int step)
    : pitch(pixels + kMaxLanes) {
  std::vector<Window> windows;
  for (int i = 0; i < pixels && !has_pairs(filter); ++i) {
    taps = std::max(taps, windows.emplace_back(window_at(axis, filter, first_pixel + i)).count);
  }
  if (has_pairs(filter)) taps = filter.method == Method::nearest ? 1 : 2;
  where.resize(static_cast<size_t>(taps) * pitch);
  weights.resize(where.size());

  for (int i = 0; i < pixels; ++i) {
    const auto set = [&](int tap, int sample, float weight) {
      where[tap * pitch + i] = sample * step;
      weights[tap * pitch + i] = weight;
    };
    if (has_pairs(filter)) {
      const Pair pair = pair_at(axis, filter.method, first_pixel + i);
      set(0, pair.samples[0], 1 - pair.weight);
      if (taps == 2) set(1, pair.samples[1], pair.weight);
      continue;
    }
    const Window& window = windows[i];
    for (int tap = 0; tap < taps; ++tap) {
      set(tap, clamp_to(axis, window.first + std::min(tap, window.count - 1)),
          tap < window.count ? window.weight(filter, tap) * window.norm : 0);
    }
  }
  // As at a ratio of 1 or 3, where every pixel lies on a sample.
  const auto is_zero = [](float weight) { return weight == 0; };
  if (taps > 1 && std::all_of(weights.begin() + pitch, weights.end(), is_zero)) taps = 1;
  for (int tap = 0; tap < taps && pixels > 0; ++tap) {
    std::fill_n(&where[tap * pitch + pixels], kMaxLanes, where[tap * pitch + pixels - 1]);
  }
}

FrameTables::FrameTables(const FramePlan& plan, const Filter& filter) {
  const Rect& content = plan.content;
  const Rect own =
      plan.transpose ? Rect{content.y, content.x, content.height, content.width} : content;
  for (int g = 0; g < 2; ++g) {
    across.emplace_back(plan.grids[g].x, filter, own.x, own.width, plan.sources.components[g].step);
    down.emplace_back(plan.grids[g].y, filter, own.y, own.height, 1);
  }
}

void run_on_cpu(const Plan& plan, const Stream& stream) {
  const Target& target = plan.target;
  std::vector<FrameTables> tables;
  int line_floats = 0;
  int64_t work = int64_t{target.size.width} * target.size.height * target.slots;
  for (const FramePlan& frame : plan.frames) {
    const TapTable& down = tables.emplace_back(frame, plan.filter).down[0];
    for (const Source& source : frame.sources.components) {
      line_floats = std::max(line_floats, source.row_bytes);
    }
    work += int64_t{frame.sources.components[0].row_bytes} * down.pitch * down.taps / kMaxLanes;
  }

  // Below about this many pixels' worth of work, waking threads costs more than it saves.
  constexpr int64_t kWorkPerThread = 32'768;
  const int bands = divide_up(target.size.height, Band::kRows);
  const int tasks = bands * target.slots;
  const int threads = static_cast<int>(
      std::clamp<int64_t>(work / kWorkPerThread, 1, std::min(tasks, omp_get_max_threads())));

  const int pitch = round_up(target.size.width, kMaxLanes) + kMaxLanes;
  const size_t band_floats = size_t{3} * Band::kRows * pitch;
  const size_t thread_floats =
      band_floats + round_up(line_floats, kMaxLanes) + kMostShuffles * kMaxLanes;
  const Allocation scratch = stream.scratch(threads * thread_floats * sizeof(float));

#pragma omp parallel for schedule(dynamic) num_threads(threads)
  for (int task = 0; task < tasks; ++task) {
    float* own = static_cast<float*>(scratch.data()) + omp_get_thread_num() * thread_floats;
    const int slot = task / bands;
    const int top = task % bands * Band::kRows;
    const Band band{slot, top, std::min(Band::kRows, target.size.height - top), pitch, own};
    const bool has_frame = static_cast<size_t>(slot) < plan.frames.size();
    if (has_frame) filter_band(plan.frames[slot], tables[slot], band, own + band_floats);
    store_band(has_frame ? &plan.frames[slot] : nullptr, target, band);
  }
}

}  // namespace cudatensor::resizing
