#include "bench/sort.hpp"

namespace cudatensor::bench {
namespace {

void measure_ours(Trial& trial, int64_t k, Order order) {
  SortProblem p(trial, k, order);
  trial.set_floor_bytes(p.rows * (p.length * size_of(DType::float32) +
                                  k * (size_of(DType::float32) + size_of(DType::int32))));
  trial.measure(
      [&] { argsort(p.input.view(), p.values.view(), p.indices.view(), {order}, trial.stream()); },
      [&] { return p.is_solved(); });
}

void our_sort(Trial& trial) { measure_ours(trial, trial.parameter("length"), Order::ascending); }
void our_top_k(Trial& trial) { measure_ours(trial, trial.parameter("k"), Order::descending); }

const Family kSort("sort", {{"ours", our_sort}});
const Family kTopK("top_k", {{"ours", our_top_k}});

}  // namespace
}  // namespace cudatensor::bench
