// The host's side of a job, which needs no GPU: an event of none has always ended.
#include "gst/core/completion.hpp"

#include <gtest/gtest.h>

#include <array>
#include <atomic>
#include <future>
#include <numeric>

#include "gst/core/uncached_copy.hpp"

namespace cudatensor::test {
namespace {

using namespace std::chrono_literals;

gst::Completion::Held calling(const std::function<void()>& on_release) {
  return {std::shared_ptr<void>(nullptr, [on_release](void*) { on_release(); })};
}

TEST(Completion, HoldsOnlyAFewJobsOfManyThreadsAndNoneAfterADrain) {
  constexpr int kThreads = 4;
  gst::Completion completion;
  std::atomic<size_t> held = 0;
  const auto add_jobs = [&] {
    for (int job = 0; job < 5000; ++job) {
      ASSERT_LE(++held, gst::Completion::kMaxPending + kThreads);
      completion.release_after({}, calling([&] { --held; }));
    }
  };
  std::array<std::future<void>, kThreads> threads;
  for (auto& thread : threads) thread = std::async(std::launch::async, add_jobs);
  for (auto& thread : threads) thread.get();
  completion.drain();
  EXPECT_EQ(held, 0);
}

TEST(Completion, TheLastJobOfARushIsReleasedWithoutAnother) {
  gst::Completion completion;
  for (int round = 0; round < 50; ++round) {
    for (int job = 0; job < 200 + round; ++job) {
      completion.may_share_event(round % 2 == 0);
      completion.release_after({}, {});
    }
    const auto last = std::make_shared<std::promise<void>>();
    completion.release_after({}, calling([last] { last->set_value(); }));
    ASSERT_EQ(last->get_future().wait_for(20s), std::future_status::ready);
  }
}

TEST(Completion, OnlyARushOfLightJobsSharesEvents) {
  constexpr size_t kRush = gst::Completion::kRush;
  gst::Completion completion;
  gst::Completion::Clock::time_point now;
  const auto events_of = [&](size_t jobs, bool are_light, std::chrono::microseconds apart) {
    size_t events = 0;
    for (size_t job = 0; job < jobs; ++job) {
      events += completion.may_share_event(are_light, now += apart) ? 0 : 1;
      completion.release_after({}, {});
    }
    return events;
  };
  EXPECT_EQ(events_of(4 * kRush, true, gst::Completion::kClosely), 4 * kRush);
  EXPECT_EQ(events_of(4 * kRush, false, 1us), 4 * kRush);
  EXPECT_EQ(events_of(kRush, true, 1us), kRush);
  EXPECT_EQ(events_of(4 * kRush, true, 1us), 8);
  EXPECT_EQ(events_of(1, true, 1ms), 1);
  EXPECT_EQ(events_of(kRush - 1, true, 1us), kRush - 1);
}

TEST(UncachedCopy, CopiesAnyLengthFromAnyAddressAndNoMore) {
  std::array<uint8_t, 100> from{};
  std::iota(from.begin(), from.end(), 1);
  for (size_t bytes = 0; bytes <= 70; ++bytes) {
    alignas(16) std::array<uint8_t, 100> to{};
    std::array<uint8_t, 100> expected{};
    const uint8_t* start = &from[bytes % 17];
    std::copy_n(start, bytes, expected.begin());
    gst::copy_uncached(reinterpret_cast<const std::byte*>(start),
                       reinterpret_cast<std::byte*>(to.data()), bytes);
    EXPECT_EQ(to, expected) << bytes;
  }
}

}  // namespace
}  // namespace cudatensor::test
