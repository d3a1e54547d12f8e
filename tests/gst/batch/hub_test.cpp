#include "gst/elements/batch/batch/hub.hpp"

#include <gst/check/gsttestclock.h>

#include <future>

#include "gst/elements/batch/batch/stall_watch.hpp"
#include "tests/gst/batch/entries.hpp"

namespace cudatensor::test {
namespace {

class Hub : public testing::Test {
 protected:
  using Source = gst::BatchHub::Source;

  Hub() {
    hub.start(0);
    hub.set_running(true);
    for (Source* source : {a.get(), b.get()}) hub.set_flushing(*source, false);
  }

  // On a thread of its own, which ends at the first frame that is refused.
  std::future<GstFlowReturn> send(Source& source, int frames) {
    return std::async(std::launch::async, [this, &source, frames] {
      for (int time = 0; time < frames; ++time) {
        hub.note_arrival(source);
        const GstFlowReturn flow = hub.enqueue(source, entry_of(source.id, time));
        if (flow != GST_FLOW_OK) return flow;
      }
      hub.end_stream(source);
      return GST_FLOW_OK;
    });
  }

  gst::BatchHub hub;
  const std::shared_ptr<Source> a = hub.add("sink_%u");
  const std::shared_ptr<Source> b = hub.add("sink_5");
};

TEST_F(Hub, FilesTakeTurnsAndLoseNothing) {
  EXPECT_EQ(hub.add("sink_5"), nullptr);
  auto first = send(*a, 50);
  auto second = send(*b, 50);
  for (int time = 0; time < 50; ++time) {
    const auto step = hub.next();
    EXPECT_EQ(describe(step->next), concat("0@", time, " 5@", time));
    EXPECT_EQ(step->segment.has_value(), time == 0);
  }
  EXPECT_EQ(first.get(), GST_FLOW_OK);
  EXPECT_EQ(second.get(), GST_FLOW_OK);
  EXPECT_EQ(hub.counts().at(5).received, 50);
}

TEST_F(Hub, ASourceThatWaitsHearsOfAFlushOrARefusal) {
  auto flushed = send(*a, 50);
  auto refused = send(*b, 50);
  EXPECT_FALSE(hub.begin_flush(*a, 1)) << "one file of two does not flush downstream";
  EXPECT_EQ(flushed.get(), GST_FLOW_FLUSHING);
  hub.refuse(GST_FLOW_NOT_LINKED);
  EXPECT_EQ(refused.get(), GST_FLOW_NOT_LINKED);
  EXPECT_FALSE(hub.next());
}

TEST_F(Hub, ASeekIsOneFlushFromItsFirstSourceToItsLast) {
  ASSERT_TRUE(hub.begin_seek(7, true, {a.get(), b.get()}));
  EXPECT_FALSE(hub.begin_seek(7, true, {a.get(), b.get()}));
  EXPECT_TRUE(hub.begin_flush(*a, 7));
  hub.end_flush(*a);
  EXPECT_FALSE(hub.take_ended_flush());
  EXPECT_FALSE(hub.begin_flush(*b, 7));
  hub.end_flush(*b);
  EXPECT_EQ(hub.take_ended_flush(), 7U);
  EXPECT_FALSE(hub.take_ended_flush());
}

TEST(StallWatch, ReportsEachSilentCameraOnceAndNoFile) {
  const Ref clock(gst_test_clock_new());
  const auto set_time = [&](GstClockTime time) {
    gst_test_clock_set_time(GST_TEST_CLOCK(clock.get()), time);
  };
  gst::StallWatch watch;
  for (const int source : {0, 1, 2, 3}) watch.add(source);
  watch.start();
  watch.set_timeout(100);
  watch.set_clock({clock});
  watch.set_live(0, false);
  watch.set_live(1, true);
  watch.set_ended(3, true);
  set_time(50);
  EXPECT_FALSE(watch.note_frame(1, gst::share_text("door")));

  set_time(150);
  EXPECT_TRUE(watch.wait()->sources.contains(2))
      << "it has not said what it is, and is among cameras";
  EXPECT_EQ(*watch.wait()->sources.at(1), "door");
  EXPECT_TRUE(watch.note_frame(1, nullptr));
  EXPECT_FALSE(watch.note_frame(1, nullptr));

  auto waiting = std::async(std::launch::async, [&] { return watch.wait(); });
  watch.stop();
  EXPECT_FALSE(waiting.get());
}

}  // namespace
}  // namespace cudatensor::test
