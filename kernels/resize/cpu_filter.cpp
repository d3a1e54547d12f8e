// Two passes for each row: down, over whole words of a plane whatever components they hold, and
// then across. Both add weighted differences to the first tap, so that a flat area stays exactly
// flat.
#include "kernels/resize/cpu.hpp"
#include "kernels/resize/sampling.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/resize/cpu_filter.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace cudatensor::resizing::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
using Floats = hn::CappedTag<float, kMaxLanes>;

// From `begin` up to, and without, `end`.
struct Range {
  int begin;
  int end;
};

template <class Word, class D>
HWY_INLINE hn::Vec<D> load_samples(D floats, const Word* words, const Source& source,
                                   bool big_endian) {
  const hn::RebindToSigned<D> ints;
  hn::Vec<decltype(ints)> bits;
  if constexpr (sizeof(Word) == 4) {
    bits = hn::LoadU(ints, reinterpret_cast<const int32_t*>(words));
  } else {
    bits = hn::PromoteTo(ints, hn::LoadU(hn::Rebind<Word, D>(), words));
  }
  if constexpr (sizeof(Word) > 1) {
    if (big_endian) bits = hn::Or(hn::ShiftRight<8>(bits), hn::ShiftLeft<8>(bits));
    bits = hn::And(hn::ShiftRightSame(bits, source.shift), hn::Set(ints, source.mask));
  }
  return hn::ConvertTo(floats, bits);
}

// `words` must be at least a vector long: its last vector overlaps the one before.
template <class Word, class D>
void filter_down(D floats, const Source source, bool big_endian, const TapTable& down, int row,
                 Range words, float* HWY_RESTRICT line) {
  const int lanes = static_cast<int>(hn::Lanes(floats));
  const auto row_of = [&](int tap) {
    const int64_t y = down.where[tap * down.pitch + row];
    return reinterpret_cast<const Word*>(source.plane + y * source.stride);
  };
  const Word* first = row_of(0);
  const Word* last = row_of(down.taps - 1);
  const auto last_weight = hn::Set(floats, down.weights[(down.taps - 1) * down.pitch + row]);
  const int middle_taps = down.taps - 2;

  for (int next = words.begin; next < words.end; next += lanes) {
    const int x = std::min(next, words.end - lanes);
    const auto base = load_samples(floats, first + x, source, big_endian);
    auto sum = hn::MulAdd(last_weight,
                          hn::Sub(load_samples(floats, last + x, source, big_endian), base), base);
    for (int tap = 1; tap <= middle_taps; ++tap) {
      const auto samples = load_samples(floats, row_of(tap) + x, source, big_endian);
      sum = hn::MulAdd(hn::Set(floats, down.weights[tap * down.pitch + row]),
                       hn::Sub(samples, base), sum);
    }
    hn::StoreU(sum, floats, line + x);
  }
}

// Writes whole vectors. Lanes past the columns' end may read a part of `line` that is not filled.
void filter_across(const float* line, const TapTable& across, Range columns,
                   float* HWY_RESTRICT out) {
  const Floats floats;
  const hn::RebindToSigned<Floats> ints;
  const int taps = across.taps;
  const int pitch = across.pitch;
  for (int i = columns.begin; i < columns.end; i += static_cast<int>(hn::Lanes(floats))) {
    const int32_t* where = &across.where[i];
    const float* weights = &across.weights[i];
    const auto base = hn::GatherIndex(floats, line, hn::LoadU(ints, where));
    auto sum = base;
    for (int tap = 1; tap < taps; ++tap) {
      const auto samples = hn::GatherIndex(floats, line, hn::LoadU(ints, where + tap * pitch));
      sum = hn::MulAdd(hn::LoadU(floats, weights + tap * pitch), hn::Sub(samples, base), sum);
    }
    hn::StoreU(sum, floats, out + i - columns.begin);
  }
}

// The words of a row that components `first` to `end` need for `columns`.
Range words_for(const FramePlan& plan, const FrameTables& tables, int first, int end,
                Range columns) {
  Range words{INT32_MAX, 0};
  for (int c = first; c < end; ++c) {
    const TapTable& across = tables.across[grid_of(c)];
    const int32_t* low = across.where.data();
    const int32_t* high = low + (across.taps - 1) * across.pitch;
    const int offset = plan.sources.components[c].offset;
    words.begin =
        std::min({words.begin, offset + low[columns.begin], offset + low[columns.end - 1]});
    words.end =
        std::max({words.end, offset + high[columns.begin] + 1, offset + high[columns.end - 1] + 1});
  }
  return words;
}

template <class Word>
void filter_planes(const FramePlan& plan, const FrameTables& tables, const Band& band,
                   float* line) {
  const Rect& content = plan.content;
  const Range in_band{std::max(band.top - content.y, 0),
                      std::min(band.top + band.rows - content.y, content.height)};
  if (in_band.begin >= in_band.end) return;
  const Range whole_width{0, content.width};
  const Range columns = plan.transpose ? in_band : whole_width;
  const Range rows = plan.transpose ? whole_width : in_band;

  for (int first = 0, end = 0; first < 3; first = end) {
    end = end_of_pass(plan, first);
    const Source& source = plan.sources.components[first];
    const TapTable& down = tables.down[grid_of(first)];
    const Range words = words_for(plan, tables, first, end, columns);
    for (int row = rows.begin; row < rows.end; ++row) {
      if (words.end - words.begin >= kMaxLanes) {
        filter_down<Word>(Floats(), source, plan.sources.big_endian, down, row, words, line);
      } else {
        filter_down<Word>(hn::CappedTag<float, 1>(), source, plan.sources.big_endian, down, row,
                          words, line);
      }
      for (int c = first; c < end; ++c) {
        float turned[Band::kRows + kMaxLanes];
        filter_across(line + plan.sources.components[c].offset, tables.across[grid_of(c)], columns,
                      plan.transpose ? turned : band.row(c, content.y + row) + content.x);
        for (int i = columns.begin; plan.transpose && i < columns.end; ++i) {
          band.row(c, content.y + i)[content.x + row] = turned[i - columns.begin];
        }
      }
    }
  }
}

}  // namespace

void filter_band(const FramePlan& plan, const FrameTables& tables, const Band& band, float* line) {
  visit_word_type(plan.sources,
                  [&](auto word) { filter_planes<decltype(word)>(plan, tables, band, line); });
}

}  // namespace cudatensor::resizing::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace cudatensor::resizing {

HWY_EXPORT(filter_band);

void filter_band(const FramePlan& plan, const FrameTables& tables, const Band& band, float* line) {
  HWY_DYNAMIC_DISPATCH(filter_band)(plan, tables, band, line);
}

}  // namespace cudatensor::resizing
#endif
