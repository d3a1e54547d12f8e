// Highway compiles the loops over a row for each instruction set.
#include <hwy/contrib/sort/vqsort.h>
#include <omp.h>

#include <algorithm>

#include "kernels/sort/plan.hpp"
#include "kernels/sort/softmax.hpp"
#include "tensor/allocation.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/sort/cpu.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace cudatensor::sorting::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

constexpr int64_t kMinItemsPerThread = 16'384;
constexpr uint32_t kMinColumns = 32;
constexpr size_t kMinVectorSort = 40;  // Below this, VQSort's fixed cost outweighs its speed.

int thread_count(const Layout& layout) {
  const int64_t worth = int64_t{layout.rows} * layout.length / kMinItemsPerThread;
  return std::clamp<int64_t>(worth, 1, std::min<int64_t>(layout.rows, omp_get_max_threads()));
}

template <class T>
void sort_numbers(T* numbers, size_t count) {
  if (count < kMinVectorSort) return std::sort(numbers, numbers + count);
  using Lane = std::conditional_t<sizeof(T) <= 8, T, hwy::uint128_t>;
  thread_local const hwy::Sorter sorter;
  sorter(reinterpret_cast<Lane*>(numbers), count, hwy::SortAscending());
}

constexpr size_t kStretch = 64;

// A bit for each of kStretch keys, set if it does not exceed the bound.
template <class Key>
HWY_INLINE uint64_t marks_up_to(Key bound, const Key* keys) {
  const hn::CappedTag<Key, kStretch> tag;
  uint64_t above = 0;
  for (size_t i = 0; i < kStretch; i += hn::Lanes(tag)) {
    uint64_t bits = 0;
    hn::StoreMaskBits(tag, hn::Gt(hn::LoadU(tag, keys + i), hn::Set(tag, bound)),
                      reinterpret_cast<uint8_t*>(&bits));
    above |= bits << i;
  }
  return ~above;
}

// One thread's room for a row.
template <class Bits>
class RowSorter {
  using Key = std::conditional_t<sizeof(Bits) == 1, uint16_t, Bits>;  // VQSort takes no bytes.

 public:
  static size_t bytes_for(const Layout& layout) {
    return round_up(layout.length * (sizeof(Entry<Bits>) + 2 * sizeof(Key)), kAlignment);
  }

  RowSorter(const Layout& layout, void* memory)
      : length_(layout.length),
        k_(layout.k),
        columns_(std::max(2 * k_, kMinColumns)),
        entries_(static_cast<Entry<Bits>*>(memory)),
        keys_(reinterpret_cast<Key*>(entries_ + length_)),
        minima_(keys_ + length_) {}

  void sort(const Row<Bits> row) const {
    encode(row);
    sort_numbers(entries_, length_ / 2 >= columns_ ? gather_up_to(bound()) : gather_all());
    for (size_t place = 0; place < k_; ++place) row.write(place, entries_[place]);
  }

 private:
  void encode(const Row<Bits> row) const {
    Key* HWY_RESTRICT keys = keys_;
    if (row.input_step == 1) {
      for (size_t i = 0; i < length_; ++i) keys[i] = row.codec.encode(row.input[i]);
    } else {
      for (size_t i = 0; i < length_; ++i) keys[i] = row.codec.encode(row.item(i));
    }
  }

  // A key that at least k keys do not exceed, and seldom many more: with the row folded into
  // columns, the kth least of their minima.
  Key bound() const {
    Key* HWY_RESTRICT minima = minima_;
    std::copy_n(keys_, columns_, minima);
    for (size_t first = columns_; first < length_; first += columns_) {
      const size_t count = std::min<size_t>(columns_, length_ - first);
      for (size_t i = 0; i < count; ++i) minima[i] = std::min(minima[i], keys_[first + i]);
    }
    sort_numbers(minima_, columns_);
    return minima_[k_ - 1];
  }

  // Of the keys that equal the bound, only the first k can be wanted.
  size_t gather_up_to(Key bound) const {
    size_t count = 0;
    size_t ties = 0;
    const auto take = [&](size_t i) {
      if (keys_[i] < bound || ++ties <= k_) entries_[count++] = make_entry<Bits>(keys_[i], i);
    };
    size_t first = 0;
    for (; first + kStretch <= length_; first += kStretch) {
      for (uint64_t near = marks_up_to(bound, keys_ + first); near != 0; near &= near - 1)
        take(first + hwy::Num0BitsBelowLS1Bit_Nonzero64(near));
    }
    for (size_t i = first; i < length_; ++i) {
      if (keys_[i] <= bound) take(i);
    }
    return count;
  }

  size_t gather_all() const {
    for (size_t i = 0; i < length_; ++i) entries_[i] = make_entry<Bits>(keys_[i], i);
    return length_;
  }

  uint32_t length_;  // Narrower than an entry, so that a store to one cannot change it.
  uint32_t k_;
  uint32_t columns_;
  Entry<Bits>* entries_;
  Key* keys_;
  Key* minima_;
};

template <class Bits>
void sort_rows(const Job<Bits>& job, const Stream& stream) {
  const int threads = thread_count(job);
  const size_t bytes = RowSorter<Bits>::bytes_for(job);
  const Allocation scratch = stream.scratch(threads * bytes);
  auto* const memory = static_cast<std::byte*>(scratch.data());
#pragma omp parallel num_threads(threads) if (threads > 1)
  {
    const RowSorter<Bits> sorter(job, memory + omp_get_thread_num() * bytes);
#pragma omp for
    for (uint32_t row = 0; row < job.rows; ++row) sorter.sort(job.row(row));
  }
}

template <class T>
void write_softmax(const Plan& plan) {
  const Layout& layout = plan.layout;
  const int threads = thread_count(layout);
#pragma omp parallel for num_threads(threads) if (threads > 1)
  for (uint32_t number = 0; number < layout.rows; ++number) {
    const SoftmaxRow<T> row(plan, layout.locate(number));
    const ExpSum whole = row.sum(0, layout.length, 1);
    for (uint32_t place = 0; place < layout.k; ++place) row.write(place, whole);
  }
}

}  // namespace

void run_sort(const Plan& plan, const Stream& stream) {
  visit_width(plan.dtype, [&](auto bits) { sort_rows(make_job<decltype(bits)>(plan), stream); });
  if (plan.options.softmax) {
    visit_dtype(plan.dtype, [&](auto item) { write_softmax<decltype(item)>(plan); });
  }
}

}  // namespace cudatensor::sorting::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace cudatensor::sorting {

HWY_EXPORT(run_sort);

void run_on_cpu(const Plan& plan, const Stream& stream) {
  HWY_DYNAMIC_DISPATCH(run_sort)(plan, stream);
}

}  // namespace cudatensor::sorting
#endif
