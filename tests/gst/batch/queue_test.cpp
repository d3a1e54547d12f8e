#include <random>

#include "gst/elements/batch/batch/thinner.hpp"
#include "tests/gst/batch/entries.hpp"

namespace cudatensor::test {
namespace {

using gst::BatchQueue;

class Queue : public testing::Test {
 protected:
  void begin(int sources, const BatchQueue::Rules& rules, bool is_live = false) {
    queue.rules = rules;
    queue.is_live = is_live;
    for (int id = 0; id < sources; ++id) queue.add_source(id);
  }

  void push(int source, std::initializer_list<int> times) {
    for (const int time : times) queue.push(source, entry_of(source, time));
  }

  std::string pop(GstClockTime now = 0) { return describe(queue.pop(now)); }

  BatchQueue queue;
};

TEST_F(Queue, FilesLeaveByTimeAndThenBySource) {
  begin(2, {.batch_size = 3});
  push(1, {0, 10, 30});
  EXPECT_EQ(pop(), "wait");
  push(0, {10, 20});
  EXPECT_EQ(pop(), "1@0 0@10 1@10");
  EXPECT_EQ(pop(), "wait") << "source 0 may still bring an earlier frame than 1@30";
  queue.end_source(0);
  queue.end_source(1);
  EXPECT_EQ(pop(), "0@20 1@30");
  for (const char* next : {"0 left", "1 left", "end"}) EXPECT_EQ(pop(), next);
}

TEST_F(Queue, AFileIsNotAwaitedBetweenSegments) {
  begin(2, {.batch_size = 1});
  push(0, {5});
  EXPECT_FALSE(queue.set_resting(1, true));
  EXPECT_EQ(pop(), "0@5");
  queue.set_resting(0, true);
  for (const char* next : {"segment done", "wait"}) EXPECT_EQ(pop(), next);
  for (const int id : {0, 1}) EXPECT_TRUE(queue.set_resting(id, false));
  push(0, {15});
  EXPECT_EQ(pop(), "wait");
}

TEST_F(Queue, AGapLetsTheOtherFilesGoOn) {
  begin(2, {.batch_size = 1});
  push(0, {5});
  queue.push(1, {.time = 100});
  EXPECT_EQ(pop(), "0@5");
}

TEST_F(Queue, AFileWaitsAtItsMaximumAndIsNeededWhenItRunsLow) {
  begin(1, {.batch_size = 1, .max_queue = 4});
  push(0, {0, 1, 2, 3});
  EXPECT_FALSE(queue.has_room(0, false));
  for (const auto need : {BatchQueue::Need::none, BatchQueue::Need::soon, BatchQueue::Need::now}) {
    pop();
    EXPECT_EQ(queue.need_of(0), need);
  }
}

TEST_F(Queue, AFastFileQueuesWhatItsRateCallsForAndItsMemoryAllows) {
  begin(3, {.batch_size = 1, .fast_queue = 6});
  const auto length_with = [&](int source, size_t affordable) {
    int length = 0;
    for (; queue.has_room(source, false); ++length) {
      BatchQueue::Entry entry = entry_of(source, length);
      entry.affordable = affordable;
      queue.push(source, std::move(entry));
    }
    return length;
  };
  EXPECT_EQ(length_with(0, 100), 6);
  EXPECT_EQ(length_with(1, 4), 4);
  EXPECT_EQ(length_with(2, 0), 2);
}

TEST_F(Queue, ALiveBatchLeavesWhenItIsFullOrItsTimeIsUp) {
  begin(3, {.batch_size = 2, .timeout = 33}, true);
  EXPECT_EQ(pop(), "wait");
  push(1, {100});
  EXPECT_EQ(pop(132), "wait until 133");
  EXPECT_EQ(pop(133), "1@100");
  push(2, {140});
  push(0, {141});
  EXPECT_EQ(pop(141), "2@140 0@141");
}

TEST_F(Queue, ACameraLosesItsOldestFramesAndMarksTheGap) {
  begin(1, {.batch_size = 4, .max_queue = 2}, true);
  queue.downstream_is_busy = true;
  int dropped = 0;
  for (const int time : {0, 1, 2, 3, 4}) {
    dropped += queue.make_room(0);
    push(0, {time});
  }
  EXPECT_EQ(dropped, 3);
  EXPECT_EQ(pop(100), "0@3! 0@4");
}

TEST_F(Queue, OneCameraCanFillABatchWhileDownstreamIsIdle) {
  begin(1, {.batch_size = 4, .max_queue = 2, .timeout = 100}, true);
  for (const int time : {0, 1, 2, 3}) {
    EXPECT_EQ(queue.make_room(0), 0);
    push(0, {time});
  }
  EXPECT_EQ(pop(3), "0@0 0@1 0@2 0@3");
}

TEST_F(Queue, UnderOverloadTheLeastRecentlyServedGoesFirst) {
  begin(3, {.batch_size = 2}, true);
  push(0, {0, 1});
  push(1, {2, 3});
  push(2, {8, 9});
  for (const char* next : {"0@0 1@2", "0@1 2@8", "1@3 2@9"}) EXPECT_EQ(pop(10), next);
}

TEST_F(Queue, ARemovedSourcesFramesLeaveBeforeItsIdIsUsedAgain) {
  begin(1, {.batch_size = 1});
  push(0, {7});
  queue.remove_source(0);
  queue.add_source(0);
  push(0, {0});
  EXPECT_EQ(pop(), "0@7");
  EXPECT_EQ(pop(), "0 left");
  const auto batch = std::get<BatchQueue::Batch>(queue.pop(0));
  EXPECT_EQ(batch.time, 7) << "the batches' time never goes back";
}

TEST_F(Queue, AFlushDropsOnlyThatSourcesFrames) {
  begin(2, {.batch_size = 2});
  push(0, {0});
  push(1, {1, 9});
  queue.end_source(0);
  queue.flush_source(0);
  EXPECT_EQ(pop(), "wait");
  push(0, {5});
  EXPECT_EQ(pop(), "1@1 0@5");
}

TEST_F(Queue, NoFrameOfAFileIsLostOrOutOfOrderHoweverTheyArrive) {
  std::mt19937 random(1);
  constexpr int kSources = 5;
  constexpr int kFrames = 200;
  begin(kSources, {.batch_size = 7});
  std::vector<int> sent(kSources);
  std::vector<std::pair<int64_t, int>> left;
  for (BatchQueue::Next next; !std::holds_alternative<BatchQueue::End>(next);) {
    const int id = static_cast<int>(random() % kSources);
    if (sent[id] < kFrames) push(id, {sent[id]++ * (id + 1)});
    if (sent[id] == kFrames) queue.end_source(id);
    next = queue.pop(0);
    if (const auto* batch = std::get_if<BatchQueue::Batch>(&next)) {
      for (const auto& frame : batch->frames)
        left.emplace_back(frame.slot.frame, frame.slot.source);
    }
  }
  EXPECT_EQ(left.size(), kSources * kFrames);
  EXPECT_TRUE(std::ranges::is_sorted(left));
}

TEST(Thinner, KeepsTheRateAndStartsAgainAfterAJump) {
  gst::Thinner thinner;
  std::vector<int> passed;
  for (const int milliseconds : {0, 33, 67, 100, 133, 167, 200, 9000, 9033, 0}) {
    if (thinner.passes(milliseconds * GST_MSECOND, 10)) passed.push_back(milliseconds);
  }
  EXPECT_THAT(passed, testing::ElementsAre(0, 100, 200, 9000, 0));
}

}  // namespace
}  // namespace cudatensor::test
