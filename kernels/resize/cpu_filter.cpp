// Two passes for each row: down, over whole words of a plane whatever components they hold, and
// then across. Both add weighted differences to the first tap, so that a flat area stays exactly
// flat.
#include "kernels/resize/cpu.hpp"
#include "kernels/resize/sampling.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/resize/cpu_filter.cpp"
#include <hwy/cache_control.h>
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

template <class Word>
const Word* row_of(const Source& source, const TapTable& down, int row, int tap) {
  const int64_t y = down.where[tap * down.pitch + row];
  return reinterpret_cast<const Word*>(source.plane + y * source.stride);
}

// `words` must be at least a vector long: its last vector overlaps the one before. With kTaps of 0,
// there may be any number of taps.
template <int kTaps, class Word, class D>
HWY_NOINLINE void filter_down(D floats, const Source source, bool big_endian, const TapTable& down,
                              int row, Range words, float* HWY_RESTRICT line) {
  const int lanes = static_cast<int>(hn::Lanes(floats));
  const int taps = kTaps > 0 ? kTaps : down.taps;
  const Word* first = row_of<Word>(source, down, row, 0);
  const Word* last = row_of<Word>(source, down, row, taps - 1);
  const auto last_weight = hn::Set(floats, down.weights[(taps - 1) * down.pitch + row]);
  // A core's own prefetcher does not follow the jumps between rows.
  const Word* next_first = row_of<Word>(source, down, row + 1, 0);
  const Word* next_last = row_of<Word>(source, down, row + 1, taps - 1);

  for (int next = words.begin; next < words.end; next += lanes) {
    const int x = std::min(next, words.end - lanes);
    const auto base = load_samples(floats, first + x, source, big_endian);
    auto sum = base;
    hwy::Prefetch(next_first + x);
    if constexpr (kTaps != 1) {
      const auto samples = load_samples(floats, last + x, source, big_endian);
      sum = hn::MulAdd(last_weight, hn::Sub(samples, base), base);
      hwy::Prefetch(next_last + x);
    }
    for (int tap = 1; tap < taps - 1; ++tap) {
      const Word* middle = row_of<Word>(source, down, row, tap);
      const auto samples = load_samples(floats, middle + x, source, big_endian);
      sum = hn::MulAdd(hn::Set(floats, down.weights[tap * down.pitch + row]),
                       hn::Sub(samples, base), sum);
    }
    hn::StoreU(sum, floats, line + x);
  }
}

template <class Word>
void fill_line(const Source& source, bool big_endian, const TapTable& down, int row, Range words,
               float* line) {
  if (words.end - words.begin < kMaxLanes) {
    return filter_down<0, Word>(hn::CappedTag<float, 1>(), source, big_endian, down, row, words,
                                line);
  }
  switch (down.taps) {
    case 1: return filter_down<1, Word>(Floats(), source, big_endian, down, row, words, line);
    case 2: return filter_down<2, Word>(Floats(), source, big_endian, down, row, words, line);
    default: return filter_down<0, Word>(Floats(), source, big_endian, down, row, words, line);
  }
}

// The samples at a vector of places that rise or fall, and lie within kShuffles vectors.
template <int kShuffles>
HWY_INLINE hn::Vec<Floats> pick(const float* line, const int32_t* where) {
  const Floats floats;
  const hn::RebindToSigned<Floats> ints;
  if constexpr (kShuffles > kMostShuffles) {
    return hn::GatherIndex(floats, line, hn::LoadU(ints, where));
  } else {
    const int lanes = static_cast<int>(hn::Lanes(floats));
    const int first = std::min(where[0], where[lanes - 1]);
    const auto places = hn::Sub(hn::LoadU(ints, where), hn::Set(ints, first));
    const auto in_vector = hn::IndicesFromVec(floats, hn::And(places, hn::Set(ints, lanes - 1)));
    auto samples = hn::TableLookupLanes(hn::LoadU(floats, line + first), in_vector);
    for (int next = lanes; next < kShuffles * lanes; next += lanes) {
      const auto later = hn::TableLookupLanes(hn::LoadU(floats, line + first + next), in_vector);
      const auto is_later = hn::RebindMask(floats, hn::Gt(places, hn::Set(ints, next - 1)));
      samples = hn::IfThenElse(is_later, later, samples);
    }
    return samples;
  }
}

// The most vectors of a line over which one tap of a vector of `columns` spreads.
int shuffles_for(const TapTable& across, Range columns) {
  const int lanes = static_cast<int>(hn::Lanes(Floats()));
  int widest = 0;
  for (int tap = 0; tap < across.taps; ++tap) {
    const int32_t* where = across.where.data() + tap * across.pitch;
    for (int i = columns.begin; i < columns.end; i += lanes)
      widest = std::max(widest, std::abs(where[i + lanes - 1] - where[i]));
  }
  return widest / lanes + 1;
}

// Writes whole vectors, and may read a part of `line` that is not filled.
template <int kShuffles = 1>
void filter_across(const float* line, const TapTable& across, Range columns, int shuffles,
                   float* HWY_RESTRICT out) {
  if constexpr (kShuffles <= kMostShuffles) {
    if (shuffles > kShuffles)
      return filter_across<kShuffles + 1>(line, across, columns, shuffles, out);
  }
  const Floats floats;
  const int taps = across.taps;
  const int pitch = across.pitch;
  const int32_t* const where = across.where.data();
  const float* const weights = across.weights.data();
  for (int i = columns.begin; i < columns.end; i += static_cast<int>(hn::Lanes(floats))) {
    const auto base = pick<kShuffles>(line, where + i);
    auto sum = base;
    for (int at = i + pitch; at < taps * pitch; at += pitch) {
      const auto samples = pick<kShuffles>(line, where + at);
      sum = hn::MulAdd(hn::LoadU(floats, weights + at), hn::Sub(samples, base), sum);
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
  const int shuffles[] = {shuffles_for(tables.across[0], columns),
                          shuffles_for(tables.across[1], columns)};

  for (int first = 0, end = 0; first < 3; first = end) {
    end = end_of_pass(plan, first);
    const Source& source = plan.sources.components[first];
    const TapTable& down = tables.down[grid_of(first)];
    const Range words = words_for(plan, tables, first, end, columns);
    for (int row = rows.begin; row < rows.end; ++row) {
      fill_line<Word>(source, plan.sources.big_endian, down, row, words, line);
      for (int c = first; c < end; ++c) {
        float turned[Band::kRows + kMaxLanes];
        filter_across(line + plan.sources.components[c].offset, tables.across[grid_of(c)], columns,
                      shuffles[grid_of(c)],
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
