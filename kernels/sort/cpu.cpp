#include <hwy/contrib/sort/vqsort.h>
#include <omp.h>

#include <algorithm>

#include "kernels/sort/plan.hpp"
#include "kernels/sort/softmax.hpp"
#include "tensor/allocation.hpp"

namespace cudatensor::sorting {
namespace {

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
    if (row.input_step == 1) {
      std::transform(row.input, row.input + length_, keys_,
                     [codec = row.codec](Bits item) { return codec.encode(item); });
    } else {
      for (size_t i = 0; i < length_; ++i) keys_[i] = row.codec.encode(row.item(i));
    }
  }

  // A key that at least k keys do not exceed, and seldom many more: with the row folded into
  // columns, the kth least of their minima.
  Key bound() const {
    std::copy_n(keys_, columns_, minima_);
    for (size_t first = columns_; first < length_; first += columns_) {
      std::transform(keys_ + first, keys_ + std::min<size_t>(first + columns_, length_), minima_,
                     minima_, [](Key a, Key b) { return std::min(a, b); });
    }
    sort_numbers(minima_, columns_);
    return minima_[k_ - 1];
  }

  // Of the keys that equal the bound, only the first k can be wanted.
  size_t gather_up_to(Key bound) const {
    size_t count = 0;
    size_t ties = 0;
    const auto is_near = [bound](Key key) { return key <= bound; };
    const Key* const end = keys_ + length_;
    for (const Key* key = keys_; (key = std::find_if(key, end, is_near)) != end; ++key) {
      if (*key < bound || ++ties <= k_) entries_[count++] = make_entry<Bits>(*key, key - keys_);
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

void run_on_cpu(const Plan& plan, const Stream& stream) {
  visit_width(plan.dtype, [&](auto bits) { sort_rows(make_job<decltype(bits)>(plan), stream); });
  if (plan.options.softmax) {
    visit_dtype(plan.dtype, [&](auto item) { write_softmax<decltype(item)>(plan); });
  }
}

}  // namespace cudatensor::sorting
