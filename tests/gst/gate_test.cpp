#include <cmath>

#include "tests/gst/pipeline.hpp"

namespace cudatensor::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

class Gate : public ElementTest {
 protected:
  /// One row each, 100 ms apart.
  void push_values(const Pipeline& pipeline, const std::vector<float>& values) {
    for (const float value : values) {
      pipeline.push(tensor_caps("float32", "1,1"), at(time_, buffer_of(std::vector{value})));
      time_ += 100;
    }
  }

  /// Each as "event source value".
  static std::vector<std::string> events_of(Pipeline& pipeline) {
    std::vector<std::string> events;
    for (const auto& message : pipeline.messages(GST_MESSAGE_ELEMENT)) {
      if (!gst_message_has_name(message.get(), "cudatensor-event")) continue;
      const GstStructure* fields = gst_message_get_structure(message.get());
      int source = -1;
      double value = NAN;
      gst_structure_get(fields, "source", G_TYPE_INT, &source, "value", G_TYPE_DOUBLE, &value,
                        nullptr);
      events.push_back(concat(gst_structure_get_string(fields, "event"), ' ', source, ' ', value));
    }
    return events;
  }

  static std::vector<std::string> events_at_end(Pipeline& pipeline) {
    pipeline.end();
    pipeline.pull_all();
    return events_of(pipeline);
  }

  std::vector<std::string> events_for(const std::string& properties,
                                      const std::vector<float>& values) {
    const auto pipeline = start("cudatensorgate " + properties);
    push_values(*pipeline, values);
    return events_at_end(*pipeline);
  }

  /// Pushes a tensor with one item for each slot.
  static void push_slots(const Pipeline& pipeline, const std::vector<gst::Slot>& slots,
                         const std::vector<float>& values) {
    const auto bytes = std::make_shared<std::vector<float>>(values);
    const gst::SharedTensor tensor{
        .type = {DType::float32, {std::ssize(values), 1}},
        .storage = std::make_shared<gst::Storage>(bytes->data(), 4 * values.size(), bytes),
        .slots = std::make_shared<const std::vector<gst::Slot>>(slots)};
    pipeline.push(tensor_caps("float32", concat(values.size(), ",1")),
                  gst::make_tensor_buffer(tensor));
  }

 private:
  int time_ = 0;
};
TEST_ON_BOTH_BACKENDS(Gate);

TEST_P(Gate, TheRangeIncludesItsEnds) {
  EXPECT_THAT(events_for("min=2 max=4", {1, 2, 3, 5, 4, 1}),
              ElementsAre("opened 0 2", "closed 0 5", "opened 0 4", "closed 0 1"));
}

TEST_P(Gate, HoldAndReleaseCountFromTheFirstFrameOfARun) {
  EXPECT_THAT(events_for("min=10 hold=200000000 release=300000000",
                         {10, 11, 0, 12, 13, 14, 15, 1, 2, 3, 16, 4, 5, 6, 7, 8}),
              ElementsAre("opened 0 14", "closed 0 7"));
}

TEST_P(Gate, NanChangesNothing) {
  EXPECT_THAT(events_for("min=10 hold=200000000", {NAN, 10, NAN, NAN, 11, NAN, NAN}),
              ElementsAre("opened 0 11"));
}

TEST_P(Gate, ReadsTheIndexedItemOfEachSourcesResult) {
  Pipeline pipeline(
      "cudabatch name=batch ! cudaresize width=2 height=2 dtype=uint8 ! cudatensorstats "
      "! cudatensorgate tensor=stats.max index=1 min=100 hold=100000000 ! appsink name=out "
      "sync=false appsrc name=a format=time ! batch.sink_0 appsrc name=b format=time ! "
      "batch.sink_7",
      GetParam());
  pipeline.play();
  const std::string caps = video_caps("RGB", 4, 4);
  for (int i = 0; i < 3; ++i) {
    pipeline.push(caps, at(100 * i, flat_frame(caps, {200, 0, 200})), "a");
    pipeline.push(caps, at(100 * i, flat_frame(caps, {0, 200 + i, 0})), "b");
  }
  pipeline.end("a");
  pipeline.end("b");
  EXPECT_EQ(pipeline.pull_all().size(), 3);
  EXPECT_THAT(events_of(pipeline), ElementsAre("opened 7 201"));
}

TEST_P(Gate, DropTurnsClosedBuffersIntoGaps) {
  std::vector<GstClockTime> gaps;
  const auto pipeline = start("cudatensorgate min=1 release=100000000 drop=true");
  const auto note_gap = [](GstPad*, GstPadProbeInfo* info, gpointer times) {
    if (GST_EVENT_TYPE(info->data) == GST_EVENT_GAP) {
      auto& time = static_cast<std::vector<GstClockTime>*>(times)->emplace_back();
      gst_event_parse_gap(GST_EVENT(info->data), &time, nullptr);
    }
    return GST_PAD_PROBE_OK;
  };
  gst_pad_add_probe(pipeline->pad("out", "sink").get(), GST_PAD_PROBE_TYPE_EVENT_DOWNSTREAM,
                    note_gap, &gaps, nullptr);
  push_values(*pipeline, {0, 1, -1, -2, 2});
  pipeline->end();
  std::vector<float> passed;
  for (const Buffer& buffer : pipeline->pull_all()) passed.push_back(items_of<float>(buffer)[0]);
  pipeline->stop();
  EXPECT_THAT(passed, ElementsAre(1, -1, 2));
  EXPECT_THAT(gaps, ElementsAre(0, 300 * GST_MSECOND));
}

TEST_P(Gate, OneMatchingRegionSpeaksForItsFrame) {
  const auto pipeline = start("cudatensorgate min=5");
  const auto region = [](int64_t frame) {
    return gst::Slot{.frame = frame, .region = gst::Region{}};
  };
  push_slots(*pipeline, {region(0), region(0), region(0)}, {0, 7, 1});
  push_slots(*pipeline, {region(0), region(1), region(1)}, {2, 3, 8});
  push_slots(*pipeline, {region(2), region(2)}, {4, NAN, 9});
  EXPECT_THAT(events_at_end(*pipeline), ElementsAre("opened 0 7", "closed 0 4"));
}

TEST_P(Gate, ASourceThatStartsAgainStartsClosed) {
  const auto pipeline = start("cudatensorgate min=1");
  push_slots(*pipeline, {{.source = 3}, {.source = 4}}, {1, 2});
  push_slots(*pipeline, {{.source = 3}, {.source = 4, .frame = 1}}, {3, 4});
  EXPECT_THAT(events_at_end(*pipeline), ElementsAre("opened 3 1", "opened 4 2", "opened 3 3"));
}

TEST_P(Gate, ASourceThatLeavesIsForgotten) {
  const auto pipeline = start("cudatensorgate min=1");
  push_slots(*pipeline, {{.source = 3}, {.source = 4}}, {1, 2});
  pipeline->pull();
  gst_pad_push_event(pipeline->pad("in", "src").get(),
                     gst_event_new_custom(GST_EVENT_CUSTOM_DOWNSTREAM,
                                          gst_structure_new("cudatensor-source-left", "source",
                                                            G_TYPE_INT, 3, nullptr)));
  push_slots(*pipeline, {{.source = 3, .frame = 5}, {.source = 4, .frame = 5}}, {3, 4});
  EXPECT_THAT(events_at_end(*pipeline), ElementsAre("opened 3 1", "opened 4 2", "opened 3 3"));
}

TEST_P(Gate, AFlushStartsTheTimerAgain) {
  const auto pipeline = start("cudatensorgate min=1 hold=200000000");
  push_values(*pipeline, {1, 2});
  pipeline->pull();
  pipeline->pull();
  gst_element_send_event(pipeline->element("in"), gst_event_new_flush_start());
  gst_element_send_event(pipeline->element("in"), gst_event_new_flush_stop(TRUE));
  push_values(*pipeline, {3, 4, 5, 6});
  EXPECT_THAT(events_at_end(*pipeline), ElementsAre("opened 0 5"));
}

TEST_P(Gate, ARestartCloses) {
  const auto pipeline = start("cudatensorgate min=1");
  for (int64_t run = 1; run <= 2; ++run) {
    push_slots(*pipeline, {{.frame = run}}, {1});
    EXPECT_THAT(events_at_end(*pipeline), ElementsAre("opened 0 1"));
    pipeline->stop();
    pipeline->play();
  }
}

TEST_P(Gate, TheRangeCanChangeWhilePlaying) {
  const auto pipeline = start("cudatensorgate name=gate min=5");
  push_values(*pipeline, {3});
  pipeline->pull();
  pipeline->set("gate", "min", "2");
  push_values(*pipeline, {4});
  EXPECT_THAT(events_at_end(*pipeline), ElementsAre("opened 0 4"));
}

TEST_P(Gate, WarnsThatHoldNeedsTimestamps) {
  const auto pipeline = start("cudatensorgate hold=1000000");
  push_slots(*pipeline, {{}, {.frame = 1}}, {1, 1});
  EXPECT_THAT(events_at_end(*pipeline), IsEmpty());
  EXPECT_THAT(pipeline->wait_for(GST_MESSAGE_WARNING), HasSubstr("without a running time"));
}

TEST_P(Gate, NamesWhatIsWrong) {
  const auto error_for = [&](const std::string& properties) {
    return error_of("cudatensorgate " + properties, tensor_caps("uint8", "1,2"),
                    buffer_of<uint8_t>({1, 2}));
  };
  EXPECT_THAT(error_for("index=-1"), HasSubstr("index is -1"));
  EXPECT_THAT(error_for("index=2"), HasSubstr("index is 2"));
  EXPECT_THAT(error_for("min=2 max=1"), HasSubstr("min is 2 and max is 1"));
  EXPECT_THAT(error_for("tensor=stats.mean"), HasSubstr("no tensor named \"stats.mean\""));
}

}  // namespace
}  // namespace cudatensor::test
