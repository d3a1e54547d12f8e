#include <gst/video/video.h>

#include <nlohmann/json.hpp>

#include "gst/core/caps.hpp"
#include "gst/core/upstream_cuda.hpp"
#include "tests/gst/urisrc/fixture.hpp"

namespace cudatensor::test {
namespace {

using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

class UriFile : public ClipTest {
 protected:
  /// Thirty frames in three seconds, after an audio track.
  std::string clip(const std::string& encoder = "jpegenc") const {
    return record("a clip.mkv",
                  concat("matroskamux name=mux audiotestsrc num-buffers=100 ! mux. videotestsrc "
                         "num-buffers=30 ! "
                         "video/x-raw,format=I420,width=320,height=240,framerate=10/1 ! ",
                         encoder, " ! mux. mux."));
  }

  static std::string error_reading(const std::string& uri) {
    Viewer viewer(concat("uri=\"", uri, '"'));
    std::string error = viewer->play().wait_for(GST_MESSAGE_ERROR);
    EXPECT_THAT(viewer.events(), IsEmpty());
    return error;
  }
};
CUDATENSOR_TEST_ON(UriFile, "cpu");

TEST_P(UriFile, PlaysToItsEndByPathOrUriAndAgain) {
  const std::string path = clip();
  const std::string uri = gst::take_string(gst_filename_to_uri(path.c_str(), nullptr));
  for (const std::string& given : {path, uri}) {
    Viewer viewer(
        concat("uri=\"", given, '"'),
        "cudabatch ! cudaresize width=8 ! cudatensorsink location=" + temporary("out.jsonl"));
    for (int run = 0; run < 2; ++run) {
      viewer->play().wait_for_end();
      EXPECT_THAT(viewer.events(), IsEmpty());
      viewer->stop();
      const auto lines = read_json_lines(temporary("out.jsonl"));
      ASSERT_EQ(lines.size(), 30);
      EXPECT_EQ(lines.back()["name"], uri);
      EXPECT_EQ(lines.back()["pts"], 2900 * GST_MSECOND);
    }
  }
}

TEST_P(UriFile, PrerollsAndSeeksEvenAfterItsEnd) {
  Pipeline pipeline(concat("cudaurisrc uri=\"", clip(), "\" ! appsink name=out sync=false"), "");
  ASSERT_EQ(gst_element_set_state(pipeline.get(), GST_STATE_PAUSED), GST_STATE_CHANGE_ASYNC);
  ASSERT_EQ(gst_element_get_state(pipeline.get(), nullptr, nullptr, 60 * GST_SECOND),
            GST_STATE_CHANGE_SUCCESS);
  gint64 duration = 0;
  EXPECT_TRUE(gst_element_query_duration(pipeline.get(), GST_FORMAT_TIME, &duration));
  EXPECT_EQ(duration, 3 * GST_SECOND);
  for (const int second : {2, 1}) {
    ASSERT_TRUE(gst_element_seek_simple(pipeline.get(), GST_FORMAT_TIME,
                                        GstSeekFlags(GST_SEEK_FLAG_FLUSH | GST_SEEK_FLAG_ACCURATE),
                                        second * GST_SECOND));
    gst_element_get_state(pipeline.get(), nullptr, nullptr, 60 * GST_SECOND);
    const std::vector<Buffer> frames = pipeline.play().pull_all();
    ASSERT_EQ(frames.size(), 30 - 10 * second);
    EXPECT_EQ(GST_BUFFER_PTS(frames[0].get()), second * GST_SECOND);
  }
}

TEST_P(UriFile, APictureIsTurnedByItsExif) {
  const std::string path =
      record("turned.jpg",
             "videotestsrc num-buffers=1 ! video/x-raw,width=64,height=32 ! jpegenc ! "
             "taginject tags=image-orientation=rotate-90 ! jifmux");
  Pipeline pipeline(concat("cudaurisrc uri=", path, " ! cudaresize ! appsink name=out"), "cpu");
  EXPECT_EQ(pipeline.play().pull_all().size(), 1);
  EXPECT_THAT(pipeline.caps(), HasSubstr("< 1, 3, 64, 32 >"));
}

TEST_P(UriFile, WhatCannotBePlayedIsAnError) {
  EXPECT_THAT(error_reading(temporary("absent.mp4")), HasSubstr("absent.mp4: Resource not found"));
  EXPECT_THAT(error_reading(""), HasSubstr("uri is not set"));
  EXPECT_THAT(error_reading(record("sound.mkv", "audiotestsrc num-buffers=5 ! matroskamux")),
              HasSubstr("no video"));
  const std::string header = read_file(clip()).substr(0, 200);
  for (const std::string& bytes :
       {std::string(), std::string(5000, '\1'),
        std::string("Just a few words of text, and no more.\n"), header}) {
    write_file(temporary("bad.mp4"), bytes);
    EXPECT_THAT(error_reading(temporary("bad.mp4")), HasSubstr("bad.mp4: "));
  }
}

TEST_P(UriFile, AMissingDecoderIsNamed) {
  std::string bytes = read_file(record("a.avi", "videotestsrc num-buffers=1 ! jpegenc ! avimux"));
  for (size_t at = 0; (at = bytes.find("MJPG")) != std::string::npos;) bytes.replace(at, 4, "QQQQ");
  bytes.replace(bytes.find("JFIF") - 6, 2, "??");
  write_file(temporary("a.avi"), bytes);
  EXPECT_THAT(error_reading(temporary("a.avi")),
              HasSubstr("no decoder for its video, which is QQQQ"));
}

TEST_P(UriFile, AnUnknownSchemeIsAnErrorWithoutThePassword) {
  const std::string error =
      error_reading("nonesuch://admin:hunter2@127.0.0.1/video?token=swordfish");
  EXPECT_THAT(error, HasSubstr("cannot read nonesuch://admin@127.0.0.1/video?token="));
  EXPECT_THAT(error, Not(testing::ContainsRegex("hunter2|swordfish")));
}

TEST_P(UriFile, AFileThatIsSlowToStartIsNoStall) {
  Viewer file(concat("stall-timeout=50000000 uri=\"", clip(), '"'));
  // As when another source is loading a plugin, which one thread does at a time.
  const auto hold_up = +[](GstElement*, GstElement* source) {
    const auto sleep = [](GstPad*, GstPadProbeInfo*, gpointer) {
      std::this_thread::sleep_for(300ms);
      return GST_PAD_PROBE_REMOVE;
    };
    gst_pad_add_probe(Ref(gst_element_get_static_pad(source, "src")).get(),
                      GST_PAD_PROBE_TYPE_BUFFER, sleep, nullptr, nullptr);
  };
  g_signal_connect(file->element("source"), "source-setup", G_CALLBACK(hold_up), nullptr);
  file->play().wait_for_end();
  EXPECT_EQ(file.frames().size(), 30);
}

class UriOnGpu : public UriFile {};
TEST_ON_CUDA(UriOnGpu);

TEST_P(UriOnGpu, TheCpuTakesOverAFileThatIsTooWideForNvdec) {
  SKIP_WITHOUT_ELEMENT("nvvp8dec");
  Viewer file(
      "uri=" +
      record(
          "a.mkv",
          "videotestsrc num-buffers=3 ! video/x-raw,width=4112,height=32 ! vp8enc ! matroskamux"));
  file->play().wait_for_end();
  EXPECT_EQ(file.frames().size(), 3);
  EXPECT_THAT(file->wait_for(GST_MESSAGE_WARNING), HasSubstr("on the CPU: NVDEC does not take"));
}

TEST_P(UriOnGpu, TheCpuTakesOverACameraThatIsTooWideForNvdec) {
  SKIP_WITHOUT_ELEMENT("nvvp8dec");
  Camera camera;
  camera.start({.codec = "vp8", .width = 4112, .height = 256});
  Viewer live("protocols=tcp uri=" + camera.uri());
  live->play();
  live.wait_for_event("connected");
  EXPECT_THAT(live->wait_for(GST_MESSAGE_WARNING), HasSubstr("on the CPU: NVDEC does not take"));
  EXPECT_THAT(live.events(), testing::ElementsAre("connected"));
}

TEST_P(UriOnGpu, H264ReachesTheBatchInCudaMemoryAndItsContext) {
  SKIP_WITHOUT_ELEMENT("nvh264dec");
  SKIP_WITHOUT_ELEMENT("openh264enc");
  Camera camera;
  camera.start({.codec = "h264", .width = 320});
  for (const std::string& uri : {clip("openh264enc ! h264parse"), camera.uri()}) {
    SCOPED_TRACE(uri);
    Viewer viewer(concat("protocols=tcp uri=\"", uri, '"'),
                  "cudabatch ! appsink name=out sync=false", "cuda");
    const Buffer batch = viewer->play().pull();
    EXPECT_THAT(viewer.frames().at(0).caps, HasSubstr(gst::kCudaFeature));
    const auto origin = gst::cuda_origin(gst::frames_of(batch.get())[0].buffer.get());
    ASSERT_TRUE(origin);
    EXPECT_EQ(origin->context, device().info().context);
    EXPECT_EQ(viewer->messages(GST_MESSAGE_HAVE_CONTEXT).size(), 1) << "the decoder made its own";
    EXPECT_THAT(viewer->messages(GST_MESSAGE_WARNING), IsEmpty());
  }
}

}  // namespace
}  // namespace cudatensor::test
