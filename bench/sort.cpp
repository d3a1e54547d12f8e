#include "bench/sort.hpp"

#include "bench/top_k_raft.hpp"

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

void raft_select_k(Trial& trial) {
  if constexpr (CUDATENSOR_WITH_RAFT != 0) {
    SortProblem p(trial, trial.parameter("k"), Order::descending);
    trial.measure(raft_top_k(p.input.data(), p.rows, p.length, p.k, p.values.data(),
                             p.indices.data(), trial.stream().handle()),
                  [&] { return p.is_solved(Ties::any_order); });
  } else {
    trial.report_absent();
  }
}

const Family kSort("sort", {{"ours", our_sort}});
const Family kTopK("top_k", {{"ours", our_top_k}, {"RAFT", raft_select_k}});

}  // namespace
}  // namespace cudatensor::bench
