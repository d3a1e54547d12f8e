#include <numeric>

#include "tensor/device_vector.hpp"
#include "tests/support/backend.hpp"
#include "tests/support/property.hpp"

namespace cudatensor::test {
namespace {

using namespace std::chrono_literals;
using testing::Each;
using testing::ElementsAre;

class Vector : public BackendTest {};
TEST_ON_BOTH_BACKENDS(Vector);

TEST_P(Vector, BehavesLikeTheStandardOne) {
  check_property([&] {
    DeviceVector<int32_t> ours(stream(), draw_from({MemorySpace::device, MemorySpace::pinned}));
    std::vector<int32_t> model;
    for (int step = draw(0, 12); step > 0; --step) {
      const int count = draw(0, 40);
      const Growth growth = draw_from({Growth::doubling, Growth::exact});
      std::vector<int32_t> items(count);
      std::iota(items.begin(), items.end(), 100 * step);
      switch (draw(0, 6)) {
        case 0: ours.append(items, growth); break;
        case 1: ours.append(to_device(items, {count}).data(), count, growth); break;
        case 2:
          items = model;
          ours.append(ours.data(), ours.size(), growth);
          break;
        case 3:
          ours.resize(count, growth);
          model.resize(count);
          continue;
        case 4: ours.reserve(count); continue;
        case 5: ours.shrink_to_fit(); continue;
        default:
          ours.clear();
          model.clear();
          continue;
      }
      model.insert(model.end(), items.begin(), items.end());
    }
    RC_ASSERT(ours.to_host() == model);
    RC_ASSERT(ours.capacity() >= ours.size());
  });
}

TEST_P(Vector, GrowsAsAsked) {
  DeviceVector<float> vector(stream());
  std::vector<int64_t> capacities;
  const auto note = [&] { capacities.push_back(vector.capacity()); };
  vector.append({1, 2, 3});
  note();
  vector.append({4});
  note();
  vector.append({5, 6, 7}, Growth::exact);
  note();
  vector.reserve(20);
  note();
  vector.shrink_to_fit();
  note();
  vector.clear();
  note();
  vector.shrink_to_fit();
  note();
  EXPECT_THAT(capacities, ElementsAre(3, 6, 7, 20, 7, 7, 0));
}

TEST_P(Vector, ASlowReaderOutlastsGrowthAndClearing) {
  for (const bool grows : {true, false}) {
    DeviceVector<uint8_t> vector(stream());
    vector.append(std::vector<uint8_t>(1000, 7));
    DeviceTensor<uint8_t, 1> seen({1000}, stream());
    const Stream reader(device());
    reader.wait(stream().record());
    delay(reader, 30ms);
    copy(vector.view(), seen.view(), reader);
    vector.keep_until(reader.record());

    grows ? vector.reserve(5000) : vector.clear();
    vector.resize(vector.size() + 1000);
    zero_bytes(Allocation(1000, stream()).data(), 1000, stream());
    reader.synchronize();
    EXPECT_THAT(to_host(seen), Each(7));
  }
}

TEST_P(Vector, AFailedGrowthLosesNothing) {
  DeviceVector<int32_t> vector(stream());
  vector.append({1, 2});
  EXPECT_THAT([&] { vector.resize(int64_t{1} << 48); }, FailsWith("1125899906842624"));
  EXPECT_THAT([&] { vector.resize(-1); }, FailsWith("cannot be -1"));
  EXPECT_THAT(vector.to_host(), ElementsAre(1, 2));
}

}  // namespace
}  // namespace cudatensor::test
