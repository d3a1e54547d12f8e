// Memory spaces, borrowed memory, and copies among them.
#include "tensor/vec.hpp"
#include "tests/support/backend.hpp"
#include "tests/support/scattered.hpp"

namespace cudatensor::test {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;

constexpr MemorySpace kSpaces[] = {MemorySpace::device, MemorySpace::pinned, MemorySpace::host,
                                   MemorySpace::unified};

class Spaces : public BackendTest {};
TEST_ON_BOTH_BACKENDS(Spaces);

TEST_P(Spaces, ACopyFindsItsDirectionBetweenAnyTwo) {
  const auto matrix = to_device<int32_t>({1, 2, 3, 4, 5, 6}, {2, 3});
  for (const MemorySpace from_space : kSpaces) {
    for (const MemorySpace to_space : kSpaces) {
      DeviceTensor<int32_t, 2> from({2, 3}, stream(), from_space);
      DeviceTensor<int32_t, 2> to({3, 2}, stream(), to_space);
      copy(matrix.view(), from.view(), stream());
      copy(from.view().swap_axes(0, 1), to.view(), stream());
      EXPECT_THAT(to_host(to), ElementsAre(1, 4, 2, 5, 3, 6));
    }
  }
}

TEST_P(Spaces, TheHostReadsAllButDeviceMemoryInPlace) {
  const auto items = to_device<int32_t>({4, 5}, {2});
  for (const MemorySpace space : {MemorySpace::pinned, MemorySpace::host, MemorySpace::unified}) {
    DeviceTensor<int32_t, 1> tensor({2}, stream(), space);
    copy(items.view(), tensor.view(), stream());
    stream().synchronize();
    EXPECT_EQ(tensor.view()[1], 5);
  }
}

TEST_P(Spaces, CopiesBetweenAnyStridesOnTheDeviceAndTheHost) {
  check_property([&] {
    Shape shape;
    for (int axis = draw(1, 4); axis > 0; --axis) shape.push_back(draw_size(6));
    const DType dtype = draw_dtype();
    Scattered source(dtype, shape, stream());
    Scattered on_device(dtype, shape, stream());
    const Scattered on_host(dtype, shape, Stream(Device::cpu()));
    copy(draw_flag() ? source.view() : source.host_view(), on_device.view(), stream());
    copy(on_device.view(), on_host.view(), stream());
    RC_ASSERT(on_device.items() == source.items());
    RC_ASSERT(on_host.items() == source.items());
  });
}

TEST_P(Spaces, CopiesBackwardsAndRepeats) {
  const auto items = to_device<int16_t>({1, 2, 3}, {3});
  const Tensor<const int16_t, 2> view(items.data() + 2, {2, 3}, {0, -1});
  EXPECT_THAT(cudatensor::to_host(view, stream()), ElementsAre(3, 2, 1, 3, 2, 1));
}

TEST_P(Spaces, CopiesPixels) {
  using Rgb = Vec<uint8_t, 3>;
  const auto picture = to_device<Rgb>({{1, 2, 3}, {4, 5, 6}, {7, 8, 9}}, {3});
  EXPECT_THAT(cudatensor::to_host(picture.view().slice(0, 0, 3, 2), stream()),
              ElementsAre(Rgb{1, 2, 3}, Rgb{7, 8, 9}));
}

TEST_P(Spaces, BorrowedMemoryIsNotFreed) {
  auto owner = to_device<int32_t>({1, 2, 3, 4}, {4});
  {
    auto borrowed = DeviceTensor<int32_t, 2>::borrow(owner.data() + 2, {1, 2}, stream());
    EXPECT_THAT(to_host(borrowed), ElementsAre(3, 4));
    zero_bytes(borrowed.data(), sizeof(int32_t), stream());
  }
  EXPECT_THAT(to_host(owner), ElementsAre(1, 2, 0, 4));
}

TEST_P(Spaces, AnOwnerIsHeldUntilTheWorkHasEnded) {
  auto memory = to_device<int32_t>({1}, {1});
  Event written;
  std::optional<bool> was_written;
  {
    const std::shared_ptr<void> owner(&memory, [&](void*) { was_written = written.is_done(); });
    const auto borrowed = DeviceTensor<int32_t, 1>::borrow(memory.data(), {1}, stream(), owner);
    delay(stream(), 20ms);
    written = stream().record();
  }
  EXPECT_EQ(was_written, true);
}

TEST_P(Spaces, AMarkOrdersAnotherStreamAsARecordDoes) {
  auto memory = to_device<int32_t>({1}, {1});
  const Event before = stream().record();
  delay(stream(), 20ms);
  zero_bytes(memory.data(), sizeof(int32_t), stream());
  const Event marked = stream().mark();
  const Stream reader(device());
  reader.wait(marked);
  EXPECT_THAT(cudatensor::to_host(memory.view(), reader), ElementsAre(0));
  EXPECT_TRUE(marked.is_done());
  EXPECT_TRUE(marked.covers(before));

  // Once it has been asked about, it stands for no later work.
  const Event later = stream().mark();
  EXPECT_EQ(marked.covers(later), !stream().is_cuda());
  EXPECT_TRUE(later.covers(stream().record()));
}

}  // namespace
}  // namespace cudatensor::test
