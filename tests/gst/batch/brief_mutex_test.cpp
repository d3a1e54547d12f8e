#include "gst/elements/batch/batch/brief_mutex.hpp"

#include <gtest/gtest.h>

#include <array>
#include <future>
#include <thread>

namespace cudatensor::test {
namespace {

TEST(BriefMutex, LetsOneThreadInAtATimeHoweverLongItStays) {
  constexpr int kRounds = 2000;
  gst::BriefMutex mutex;
  int count = 0;
  const auto count_up = [&] {
    for (int round = 0; round < kRounds; ++round) {
      const std::lock_guard lock(mutex);
      const int before = count;
      if (round % 100 == 0) std::this_thread::sleep_for(std::chrono::milliseconds(1));
      count = before + 1;
    }
  };
  std::array<std::future<void>, 4> threads;
  for (auto& thread : threads) thread = std::async(std::launch::async, count_up);
  for (auto& thread : threads) thread.get();
  EXPECT_EQ(count, kRounds * threads.size());
}

}  // namespace
}  // namespace cudatensor::test
