// A frame keeps its source, name, number and time through every element.
#include "tests/gst/objects/fixture.hpp"

namespace cudatensor::test {
namespace {

using testing::HasSubstr;
using testing::IsEmpty;
using testing::SizeIs;

class Identity : public FrameTest {
 protected:
  std::vector<Buffer> levels(std::initializer_list<int> values) const {
    std::vector<Buffer> frames;
    for (const int value : values) frames.push_back(flat_frame(small, {value}));
    return frames;
  }

  /// Two frames of the source 3, "door", and of the source 5, "yard", in batches of up to three.
  std::vector<Json> two_cameras(const std::string& elements, const Probe& probe = {}) {
    pipeline = std::make_unique<Pipeline>(
        concat("cudabatch name=b batch-size=3 sink_3::source-name=door sink_5::source-name=yard ! ",
               elements, " ! cudatensorsink location=", temporary("out"),
               " appsrc name=in format=time ! b.sink_3 appsrc name=other format=time ! b.sink_5"),
        GetParam());
    if (probe) on_buffer(*pipeline, "model", probe);
    pipeline->play();
    for (const char* source : {"in", "other"}) {
      for (const int time : {0, 100}) pipeline->push(small, at(time, ramp()), source);
      pipeline->end(source);
    }
    pipeline->wait_for_end();
    return read_json_lines(temporary("out"));
  }

  const std::string bright = "cudatensorstats ! cudatensorgate tensor=stats.max min=50 drop=true";
};
TEST_ON_BOTH_BACKENDS(Identity);

TEST_P(Identity, SurvivesUnbatchingAndWhatFollows) {
  for (const char* between : {"identity", "videoconvert ! video/x-raw,format=RGB", "tee ! queue",
                              "cudaresize output=video width=4 height=4 ! videoscale"}) {
    const auto lines =
        two_cameras(concat("cudaunbatch name=u u.src_5 ! ", between, " ! cudaresize"));
    EXPECT_THAT(column(lines, "/source"), Is("[5, 5]")) << between;
    EXPECT_THAT(column(lines, "/name"), Is(R"(["yard", "yard"])")) << between;
    EXPECT_THAT(column(lines, "/position"), Is("[0, 100000000]")) << between;
  }
}

TEST_P(Identity, ItsTimeIsThatOfItsFirstArrival) {
  pipeline = start("cudatensorstats ! identity sleep-time=2000 ! cudaresize output=attach");
  pipeline->push(small, ramp());
  const Buffer out = pipeline->pull();
  EXPECT_EQ(attached(out, "image").slot(0).time, attached(out, "stats.max").slot(0).time);
}

TEST_P(Identity, FramesKeepTheirNumbersBehindAGate) {
  for (const char* next : {"cudaresize output=tensor", "cudabatch ! cudaresize", "videoconvert"}) {
    const auto lines =
        lines_of(concat(bright, " ! ", next), levels({0, 0, 99, 99, 0, 99}), {}, "tensors=payload");
    EXPECT_THAT(column(lines, "/frame"), Is("[2, 3, 5]")) << next;
    EXPECT_THAT(column(lines, "/discont"), Is("[false, false, true]")) << next;
  }
}

TEST_P(Identity, SoDoTheRowsOfPlainBytes) {
  pipeline = start("cudatensorgate min=1 drop=true ! cudatensorstats");
  for (const float value : {0, 0, 1, 0, 1})
    pipeline->push(tensor_caps("float32", "2,1"), buffer_of<float>({value, value}));
  for (const int first : {4, 8}) {
    const Buffer out = pipeline->pull();
    EXPECT_EQ(attached(out, "stats.max").slot(1).frame, first + 1);
  }
}

TEST_P(Identity, ABatchGivesSourceAndNameByItsOwnPads) {
  const auto lines = two_cameras(
      "cudaunbatch name=u u.src_5 ! cudatensorstats ! again.sink_9 cudabatch name=again "
      "sink_9::source-name=ninth ! cudaunbatch name=v v.src_9");
  EXPECT_THAT(column(lines, "/source"), Is("[9, 9]"));
  EXPECT_THAT(column(lines, "/name"), Is(R"(["ninth", "ninth"])"));
  EXPECT_THAT(column(lines, "/stats.max"), Is("[[77], [77]]"));
}

TEST_P(Identity, ARepeatedFrameDoesNotStartItsSourceAgain) {
  const auto events = lines_of(
      "cudatensorstats ! imagefreeze num-buffers=4 ! video/x-raw,framerate=10/1 ! cudatensorstats "
      "! cudatensorgate tensor=stats.max hold=200000000",
      levels({9}), {}, "events=only");
  EXPECT_THAT(column(events, "/pts"), Is("[200000000]"));
}

TEST_P(Identity, AnEventAboutAFrameHasItsNumberAndPts) {
  const auto events = lines_of(bright, levels({0, 99, 99, 0}), {}, "events=only");
  EXPECT_THAT(column(events, "/frame"), Is("[1, 3]"));
  EXPECT_THAT(column(events, "/pts"), Is("[100000000, 300000000]"));
}

TEST_P(Identity, OnlyAFileHasPositionsAndTheyStartAtZero) {
  for (const bool is_live : {false, true}) {
    Pipeline source(
        concat("videotestsrc num-buffers=2 timestamp-offset=50000000 is-live=", is_live,
               " ! video/x-raw,framerate=25/1 ! cudaresize ! appsink name=out sync=false"),
        GetParam());
    const std::vector<Buffer> images = source.play().pull_all();
    const api::Slot slot = api::Tensor::find(images.at(1).get()).slots().at(0);
    EXPECT_EQ(slot.position, is_live ? GST_CLOCK_TIME_NONE : 40 * GST_MSECOND);
    EXPECT_TRUE(is_live || slot.pts == 90 * GST_MSECOND);
  }
}

TEST_P(Identity, APositionFollowsASeek) {
  Pipeline source(
      "videotestsrc ! video/x-raw,framerate=25/1 ! cudaresize ! appsink name=out "
      "sync=false max-buffers=1",
      GetParam());
  source.play().pull();
  ASSERT_TRUE(
      gst_element_seek_simple(source.get(), GST_FORMAT_TIME, GST_SEEK_FLAG_FLUSH, 8 * GST_SECOND));
  EXPECT_EQ(api::Tensor::find(source.pull().get()).slots().at(0).position, 8 * GST_SECOND);
}

TEST_P(Identity, ATensorNamedPositionKeepsItsName) {
  const auto lines = lines_of("cudaresize name=model", levels({0}), [](GstBuffer* buffer) {
    api::attach(buffer, "position", api::Tensor::wrap(std::vector{4, 2}, {1, 2}));
  });
  EXPECT_THAT(column(lines, "/position"), Is("[[4, 2]]"));
}

TEST_P(Identity, RowsForSomeSlotsNameThem) {
  const auto lines = two_cameras("cudaresize name=model", [](GstBuffer* batch) {
    const api::Tensor image = api::Tensor::find(batch);
    if (image.slots().size() < 3) return;
    api::attach(batch, "x",
                api::Tensor::wrap(std::vector{7, 8}, {2, 1}, image.select_slots({1, 0})));
    EXPECT_THAT([&] { image.select_slots({0, 1, 0}); }, IsInvalid("next to one another"));
    EXPECT_THAT([&] { image.select_slots({3}); }, IsInvalid("no slot 3 among 3"));
  });
  EXPECT_THAT(column(lines, "/source"), Is("[5, 3, 5]"));
  EXPECT_THAT(column(lines, "/x"), Is("[[7], [8], null]"));
  EXPECT_THAT(pipeline->messages(GST_MESSAGE_WARNING), IsEmpty());
}

TEST_P(Identity, RowsThatMatchNothingBelongToNoSource) {
  for (const bool has_input : {true, false}) {
    const auto attach_two = [&](GstBuffer* batch) {
      const api::Tensor input = has_input ? api::Tensor::find(batch) : api::Tensor();
      api::attach(batch, "x", api::Tensor::wrap(std::vector{7, 8}, {2, 1}, input));
    };
    const auto lines =
        two_cameras("cudaresize name=model output=attach ! cudaargsort tensor=x", attach_two);
    EXPECT_THAT(column(lines, "/source"), Is("[null, null, null, null]"));
    EXPECT_THAT(pipeline->messages(GST_MESSAGE_WARNING), SizeIs(1));
    EXPECT_THAT(pipeline->wait_for(GST_MESSAGE_WARNING), HasSubstr("\"x\" match neither"));
  }
}

TEST_P(Identity, ATensorWithARowForEachFrameGetsThoseFrames) {
  const auto lines = two_cameras("identity name=model", [](GstBuffer* batch) {
    api::attach(batch, "x", api::Tensor::wrap(std::vector{7, 8, 9}, {3, 1}));
  });
  EXPECT_THAT(column(lines, "/source"), Is("[3, 5, 3, 5]"));
}

}  // namespace
}  // namespace cudatensor::test
