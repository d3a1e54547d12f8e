// Sources are added, end, fail and are removed, and each does so alone.
#include <future>

#include "tests/gst/urisrc/batcher.hpp"
#include "tests/gst/urisrc/usage.hpp"

namespace cudatensor::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::UnorderedElementsAre;

auto is_refused_with(const std::string& text) {
  return testing::ThrowsMessage<gstcudatensor::Error>(HasSubstr(text));
}

class Sources : public ClipTest {};
TEST_ON_BOTH_BACKENDS(Sources);

TEST_P(Sources, RemovalFromAnotherThreadIsSilent) {
  Camera camera;
  camera.start();
  const std::string clip = small_clip("clip.mkv", 300);
  Batcher batcher("batch-size=2 keep-open=true", GetParam(),
                  "identity sleep-time=1000 ! fakesink sync=false");
  const int kept = batcher.add(clip);
  batcher->play();
  const auto come_and_go = [&](const std::string& uri) {
    for (int round = 0; round < 40; ++round) {
      const int id = batcher.add(uri);
      std::this_thread::sleep_for(round % 8 * 1ms);
      batcher.remove(id);
    }
  };
  auto cameras = std::async(std::launch::async, come_and_go, camera.uri());
  come_and_go(clip);
  cameras.get();
  batcher.wait_for_ended(kept);
  EXPECT_EQ(batcher.frames_of(kept), 300);
  EXPECT_THAT(batcher->own_errors(), IsEmpty());
  EXPECT_THAT(batcher->messages(GST_MESSAGE_WARNING), IsEmpty());
  EXPECT_THAT(batcher.events("disconnected"), IsEmpty());
  EXPECT_THAT(batcher.events("ended"), ElementsAre(kept));
  EXPECT_EQ(GST_BIN_NUMCHILDREN(batcher->get()), 4);
}

TEST_P(Sources, ABadOneCostsOnlyItselfAndIsNamed) {
  const std::string clip = small_clip("clip.mkv", 30);
  const std::string wide =
      record("wide.png",
             "videotestsrc num-buffers=1 ! video/x-raw,format=RGB,width=17000,height=2 ! pngenc");
  const std::pair<std::string, std::string> cases[] = {
      {"rtps://127.0.0.1/video", "rtps://127.0.0.1/video"},
      {"", "source 1: uri is not set"},
      {temporary("absent.mp4"), "absent.mp4"},
      {wide, "wide.png"}};
  for (const auto& [uri, named] : cases) {
    for (const bool is_playing : {false, true}) {
      SCOPED_TRACE(concat(named, is_playing ? ", added while playing" : ""));
      Batcher batcher("keep-open=true", GetParam());
      const int good = batcher.add(clip);
      if (is_playing) batcher->play();
      const int bad = batcher.add(uri);
      if (!is_playing) batcher->play();
      batcher.wait_for_ended(bad);
      batcher.wait_for_ended(good);
      EXPECT_EQ(batcher.frames_of(good), 30);
      EXPECT_THAT(batcher.failures(), ElementsAre(testing::FieldsAre(bad, HasSubstr(named))));
      EXPECT_NO_THROW(batcher.remove(bad));
      batcher.end();
      batcher.wait_for_end();
    }
  }
}

TEST_P(Sources, ABadOneInTheDescriptionCostsOnlyItself) {
  Batcher batcher("", GetParam(),
                  concat("fakesink sync=false cudaurisrc uri=rtps://127.0.0.1/video ! b.sink_0 ",
                         "cudaurisrc uri=", small_clip("clip.mkv", 30), " ! b.sink_1"));
  batcher->play();
  batcher.wait_for_end();
  EXPECT_EQ(batcher.frames_of(1), 30);
  EXPECT_THAT(batcher.failures(), ElementsAre(testing::FieldsAre(0, HasSubstr("rtps://"))));
}

TEST_P(Sources, AnEndedOneIsAnnouncedAndFreed) {
  const std::string clip = small_clip("clip.mkv", 5);
  Batcher batcher("keep-open=true free-ended=true", GetParam());
  batcher->play();
  const auto link_by_hand = [&](int id) {
    GstElement* source = gst_element_factory_make_full("cudaurisrc", "uri", clip.c_str(), nullptr);
    gst_bin_add(GST_BIN(batcher->get()), source);
    gst_element_link_pads(source, "src", batcher.batch(), concat("sink_", id).c_str());
    gst_element_sync_state_with_parent(source);
    return id;
  };
  batcher.wait_for_ended(batcher.add(clip));
  const Usage before = Usage::settled();
  for (const int id : {batcher.add(clip), batcher.add(temporary("absent.mp4")), link_by_hand(3)})
    batcher.wait_for_ended(id);
  const Usage after = Usage::settled();
  EXPECT_LE(after.threads, before.threads);
  EXPECT_LE(after.descriptors, before.descriptors);
  EXPECT_THAT(batcher.events("ended"), UnorderedElementsAre(0, 1, 2, 3));
  for (const int id : {0, 1, 2, 3}) {
    EXPECT_EQ(batcher.frames_of(id), id == 2 ? 0 : 5);
    EXPECT_NO_THROW(batcher.remove(id));
    EXPECT_THAT([&] { batcher.remove(id); }, is_refused_with(concat("there is no source ", id)));
  }
}

TEST_P(Sources, OnlyKeepOpenTakesOneAfterTheLastHasEnded) {
  const std::string clip = small_clip("clip.mkv", 5);
  for (const bool keeps_open : {false, true}) {
    Batcher batcher(concat("keep-open=", keeps_open ? "true" : "false"), GetParam());
    const int first = batcher.add(clip);
    batcher->play();
    batcher.wait_for_ended(first);
    if (keeps_open) {
      const int second = batcher.add(clip);
      batcher.wait_for_ended(second);
      EXPECT_EQ(batcher.frames_of(second), 5);
      EXPECT_THAT(batcher->messages(GST_MESSAGE_EOS), IsEmpty());
      batcher.end();
    }
    batcher.wait_for_end();
    EXPECT_THAT([&] { batcher.add(clip); }, is_refused_with("the stream has ended"));
  }
}

TEST_P(Sources, AFreedOnePlaysAgainInTheNextRun) {
  Batcher batcher("", GetParam());
  const int id = batcher.add(small_clip("clip.mkv", 5));
  for (const int frames : {5, 10, 15}) {
    batcher->play();
    batcher.wait_for_end();
    EXPECT_EQ(batcher.frames_of(id), frames);
    batcher->stop();
  }
}

TEST_P(Sources, SegmentSeeksLoopThemWithEveryFrame) {
  constexpr int kLoops = 10;
  Batcher batcher("", GetParam());
  const int longer = batcher.add(small_clip("longer.mkv", 30));
  const int shorter = batcher.add(small_clip("shorter.mkv", 10));
  GstElement* pipeline = batcher->get();
  gst_element_set_state(pipeline, GST_STATE_PAUSED);
  ASSERT_EQ(gst_element_get_state(pipeline, nullptr, nullptr, 30 * GST_SECOND),
            GST_STATE_CHANGE_SUCCESS);
  const auto seek = [&](int flags) {
    return gst_element_seek_simple(pipeline, GST_FORMAT_TIME, GstSeekFlags(flags), 0);
  };
  const int longer_before = batcher.frames_of(longer);
  const int shorter_before = batcher.frames_of(shorter);
  ASSERT_TRUE(seek(GST_SEEK_FLAG_SEGMENT | GST_SEEK_FLAG_FLUSH));
  batcher->play();
  const auto segments_done = [&] {
    return std::ssize(batcher->messages(GST_MESSAGE_SEGMENT_DONE));
  };
  for (int loop = 1; loop < kLoops; ++loop) {
    wait_for(concat("the end of loop ", loop), [&] { return segments_done() >= loop; });
    ASSERT_TRUE(seek(loop + 1 < kLoops ? GST_SEEK_FLAG_SEGMENT : GST_SEEK_FLAG_NONE));
  }
  batcher.wait_for_end();
  EXPECT_EQ(batcher.frames_of(longer) - longer_before, 30 * kLoops);
  EXPECT_EQ(batcher.frames_of(shorter) - shorter_before, 10 * kLoops);
  EXPECT_EQ(segments_done(), kLoops - 1);
  EXPECT_THAT(batcher.events("ended"), UnorderedElementsAre(longer, shorter));
}

TEST_P(Sources, NoMessageHoldsThePasswordOfAMistypedUri) {
  Batcher batcher("keep-open=true", GetParam());
  batcher->play();
  const std::vector<std::string> starts{"rtsp:/", "rtsp:", "rtsp//", "rtps://", "//", ""};
  for (const std::string& start : starts)
    batcher.wait_for_ended(batcher.add(start + "admin:hunter2@127.0.0.1/video"));
  EXPECT_THAT(batcher.failures(), testing::SizeIs(starts.size()));
  for (const Batcher::Failure& failure : batcher.failures())
    EXPECT_THAT(failure.text, HasSubstr("@127.0.0.1/video"));
  for (const GstMessageType type : {GST_MESSAGE_ERROR, GST_MESSAGE_WARNING, GST_MESSAGE_ELEMENT}) {
    for (const Ref<GstMessage>& message : batcher->messages(type)) {
      EXPECT_THAT(
          gst::take_string(gst_structure_to_string(gst_message_get_structure(message.get()))),
          testing::Not(HasSubstr("hunter2")));
    }
  }
  for (const Batcher::Failure& failure : batcher.failures())
    EXPECT_THAT(failure.text, testing::Not(HasSubstr("hunter2")));
}

}  // namespace
}  // namespace cudatensor::test
