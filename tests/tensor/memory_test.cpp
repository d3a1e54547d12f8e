#include <future>
#include <numeric>

#include "tensor/pool.hpp"
#include "tests/support/backend.hpp"
#include "tests/support/property.hpp"

namespace cudatensor::test {
namespace {

using namespace std::chrono_literals;
using testing::Each;

class Memory : public BackendTest {};
TEST_ON_BOTH_BACKENDS(Memory);

static_assert(!std::is_copy_constructible_v<DeviceTensor<float, 2>>);
static_assert(std::is_nothrow_move_constructible_v<DeviceTensor<float, 2>>);

TEST_P(Memory, MovingATensorLeavesAnEmptyOne) {
  auto first = to_device<int32_t>({1, 2, 3}, {3});
  const auto second = std::move(first);
  EXPECT_EQ(first.count(), 0);  // NOLINT(bugprone-use-after-move,clang-analyzer-cplusplus.Move)
  EXPECT_THAT(to_host(second), testing::ElementsAre(1, 2, 3));
}

TEST_P(Memory, CopiesAnyStridedView) {
  check_property([&] {
    const int64_t sizes[] = {draw(1, 4), draw(1, 5), draw(1, 9)};
    std::vector<int16_t> items(sizes[0] * sizes[1] * sizes[2]);
    std::iota(items.begin(), items.end(), 0);
    const auto tensor = to_device(items, sizes);

    const int axis = draw(0, 2);
    const int begin = draw(0, static_cast<int>(sizes[axis]));
    const int step = draw(1, 3);
    const int other = draw(0, 2);
    const auto cut = [&](auto view) {
      return view.slice(axis, begin, sizes[axis], step).swap_axes(axis, other);
    };

    const auto part = cut(Tensor<int16_t, 3>(items.data(), tensor.sizes()));
    std::vector<int16_t> expected;
    for (int i = 0; i < part.size(0); ++i) {
      for (int j = 0; j < part.size(1); ++j) {
        for (int k = 0; k < part.size(2); ++k) expected.push_back(part[i][j][k]);
      }
    }
    RC_ASSERT(cudatensor::to_host(cut(tensor.view()), stream()) == expected);
  });
}

TEST_P(Memory, CopyRefusesAnotherShape) {
  DeviceTensor<float, 2> a({2, 3}, stream());
  DeviceTensor<float, 2> b({3, 2}, stream());
  EXPECT_THAT([&] { copy(a.view(), b.view(), stream()); }, FailsWith("float32[2,3]"));
}

TEST_P(Memory, UploadsArgumentsThatAreThenDropped) {
  delay(stream(), 20ms);
  std::vector<int32_t> table(50'000, 7);
  const Allocation uploaded = upload_arguments(table.data(), 200'000, stream());
  std::fill(table.begin(), table.end(), 0);
  const Tensor<int32_t, 1> view(static_cast<int32_t*>(uploaded.data()), {50'000});
  EXPECT_THAT(cudatensor::to_host(view, stream()), Each(7));
}

TEST_P(Memory, PoolRecycles) {
  Pool pool(device());
  for (int i = 0; i < 100; ++i) {
    const DeviceTensor<float, 4> images = pool.acquire<float>({2, 3, 8, 8}, stream());
    const Allocation other = pool.acquire(64, stream());
  }
  EXPECT_EQ(pool.usage().allocations, 2);
  EXPECT_EQ(pool.usage().leases, 0);
}

TEST_P(Memory, PoolWaitsAtItsBound) {
  Pool pool(device(), 3000);
  std::vector<Allocation> held(3);
  for (Allocation& lease : held) lease = pool.acquire(1000, stream());
  EXPECT_FALSE(pool.try_acquire(1000, stream(), 1ms));

  auto waiter = std::async(std::launch::async, [&] { return pool.acquire(1000, stream()); });
  const void* returned = held.back().data();
  held.pop_back();
  EXPECT_EQ(waiter.get().data(), returned);
  EXPECT_EQ(pool.usage().bytes, 3000);
}

TEST_P(Memory, PoolAlwaysAllowsTwoLeases) {
  Pool pool(device(), 1);
  const Allocation first = pool.try_acquire(1000, stream(), 0ms);
  const Allocation second = pool.try_acquire(1000, stream(), 0ms);
  EXPECT_TRUE(first && second);
  EXPECT_FALSE(pool.try_acquire(1000, stream(), 0ms));
}

TEST_P(Memory, PoolDropsSizesThatItHasOutgrown) {
  Pool pool(device());
  for (size_t bytes = 1000; bytes <= 50'000; bytes += 1000) pool.acquire(bytes, stream());
  EXPECT_EQ(pool.usage().bytes, 50'000);
}

TEST_P(Memory, ALeaseOutlivesItsPool) {
  auto tensor = Pool(device()).acquire<uint8_t>({100}, stream());
  zero_bytes(tensor.data(), 100, stream());
  EXPECT_THAT(to_host(tensor), Each(0));
}

TEST_P(Memory, RecycledMemoryWaitsForASlowReader) {
  const auto sevens = to_device(std::vector<uint8_t>(1000, 7), {1000});
  DeviceTensor<uint8_t, 1> seen({1000}, stream());
  const Stream reader(device());
  Pool pool(device());
  {
    auto lease = pool.acquire<uint8_t>({1000}, stream());
    copy(sevens.view(), lease.view(), stream());
    reader.wait(stream().record());
    delay(reader, 30ms);
    copy(lease.view(), seen.view(), reader);
    lease.keep_until(reader.record());
  }
  zero_bytes(pool.acquire(1000, stream()).data(), 1000, stream());
  reader.synchronize();
  EXPECT_EQ(pool.usage().allocations, 1);
  EXPECT_THAT(to_host(seen), Each(7));
}

TEST_P(Memory, RecycledMemoryWaitsForItsLastStream) {
  const auto sevens = to_device(std::vector<uint8_t>(1000, 7), {1000});
  const Stream slow(device());
  Pool pool(device());
  {
    const Allocation lease = pool.acquire(1000, slow);
    delay(slow, 30ms);
    zero_bytes(lease.data(), 1000, slow);
  }
  auto next = pool.acquire<uint8_t>({1000}, stream());
  copy(sevens.view(), next.view(), stream());
  slow.synchronize();
  EXPECT_THAT(to_host(next), Each(7));
}

TEST_P(Memory, ScratchIsKeptBetweenCalls) {
  const void* first = stream().scratch(4096).data();
  const Allocation again = stream().scratch(1024);
  EXPECT_EQ(again.data(), first);
  EXPECT_NE(stream().scratch(1024).data(), first);
}

TEST_P(Memory, AFailedAllocationLeavesThePoolUsable) {
  Pool pool(device());
  EXPECT_THAT([&] { pool.acquire(size_t{1} << 50, stream()); }, FailsWith("1125899906842624"));
  EXPECT_EQ(pool.usage().bytes, 0);
  EXPECT_TRUE(pool.acquire(16, stream()));
}

TEST(HostMemory, ASizeThatWrapsWhenRoundedUpIsRefused) {
  EXPECT_THAT([] { Allocation(SIZE_MAX, Stream(Device::cpu())); }, FailsWith("out of host memory"));
}

TEST(Device, AMissingGpuIsAnError) { EXPECT_THROW(Device::cuda(999), CudaError); }

}  // namespace
}  // namespace cudatensor::test
