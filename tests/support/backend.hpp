// What every suite needs to run one test on both backends.
#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <chrono>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "tensor/copy.hpp"
#include "tensor/device_tensor.hpp"

namespace cudatensor::test {

/// Runs on the backend that its parameter names. With no usable GPU a "cuda" test is skipped, or
/// fails under CUDATENSOR_REQUIRE_GPU=1.
class BackendTest : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override;

  const Stream& stream() const { return *stream_; }
  const Device& device() const { return stream_->device(); }

  template <class T, int N>
  DeviceTensor<T, N> to_device(const std::vector<T>& items, const int64_t (&sizes)[N]) const {
    Extents<N> extents{};
    std::copy_n(sizes, N, extents.values);
    DeviceTensor<T, N> tensor(extents, stream());
    require(tensor.count() == static_cast<int64_t>(items.size()), "the sizes miss the items");
    copy(Tensor<const T, N>(items.data(), extents), tensor.view(), stream());
    stream().synchronize();
    return tensor;
  }

  template <class T, int N>
  std::vector<T> to_host(const DeviceTensor<T, N>& tensor) const {
    return cudatensor::to_host(tensor.view(), stream());
  }

 private:
  std::optional<Stream> stream_;
};

#define CUDATENSOR_TEST_ON(Suite, ...)                            \
  INSTANTIATE_TEST_SUITE_P(, Suite, testing::Values(__VA_ARGS__), \
                           [](const auto& test) { return test.param; })
#define TEST_ON_BOTH_BACKENDS(Suite) CUDATENSOR_TEST_ON(Suite, "cpu", "cuda")
#define TEST_ON_CUDA(Suite) CUDATENSOR_TEST_ON(Suite, "cuda")

/// Matches a callable that throws our Error with `text` in its message.
inline auto FailsWith(const std::string& text) {
  return testing::ThrowsMessage<Error>(testing::HasSubstr(text));
}

/// A file of the test data, which is kept outside the project: in CUDATENSOR_TEST_DATA, or else in
/// a folder `shared` beside the checkout.
std::filesystem::path test_data(const std::string& name);

#define SKIP_WITHOUT(path) \
  if (!std::filesystem::exists(path)) GTEST_SKIP() << (path) << " is absent"

/// Keeps a CUDA stream busy, so that a missing wait shows. Only under `if constexpr (kWithCuda)`.
void delay_on_gpu(const Stream& stream, std::chrono::microseconds time);

inline void delay(const Stream& stream, std::chrono::microseconds time) {
  if constexpr (kWithCuda) {
    if (stream.is_cuda()) delay_on_gpu(stream, time);
  }
}

}  // namespace cudatensor::test
