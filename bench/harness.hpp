// What a family of benchmark rows needs. The rows themselves are listed in rows.py.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "tensor/copy.hpp"
#include "tensor/device_tensor.hpp"

namespace benchmark {
class State;
}

namespace cudatensor::bench {

using Parameters = std::map<std::string, int64_t>;

/// One contender's turn at one row. On a GPU, its context is current while it lasts.
class Trial {
 public:
  Trial(benchmark::State& state, const Parameters& parameters, Stream stream)
      : state_(state), parameters_(parameters), stream_(std::move(stream)) {}

  const Stream& stream() const { return stream_; }
  int64_t parameter(const std::string& name) const;
  int64_t parameter(const std::string& name, int64_t fallback) const;

  template <class T, int N>
  DeviceTensor<T, N> to_device(const std::vector<T>& items, const int64_t (&sizes)[N]) const {
    Extents<N> extents{};
    std::copy_n(sizes, N, extents.values);
    DeviceTensor<T, N> tensor(extents, stream_);
    copy(Tensor<const T, N>(items.data(), extents), tensor.view(), stream_);
    stream_.synchronize();
    return tensor;
  }

  /// The bytes that any implementation must read and write, which give the row's floor.
  void set_floor_bytes(int64_t bytes);

  /// For a peer that is not installed.
  void report_absent();

  /// Runs `work`, which queues on stream(), once. Times it only if `is_right` then agrees.
  void measure(const std::function<void()>& work, const std::function<bool()>& is_right);

 private:
  benchmark::State& state_;
  const Parameters& parameters_;
  Stream stream_;
};

/// `name` is "ours" or a peer's. Of a peer's variants, as in "CUB: radix sort", the table shows the
/// best. A contender that does not suit a row returns without measuring. On the CPU only ours runs.
struct Contender {
  std::string name;
  void (*run)(Trial&);
};

/// Define one at namespace scope for each family. Another of the same name adds contenders.
struct Family {
  Family(const std::string& name, const std::vector<Contender>& contenders);
};

/// Standard normal numbers, the same at every call.
std::vector<float> random_floats(int64_t count);

}  // namespace cudatensor::bench
