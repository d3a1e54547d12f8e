#include <atomic>
#include <thread>

#include "tests/gst/urisrc/fixture.hpp"

namespace cudatensor::test {
namespace {

using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

// A stall is far off unless a test asks for one, so that a busy machine causes none.
std::string quick(const std::string& uri, const std::string& more = "") {
  return concat("uri=\"", uri,
                "\" latency=20 reconnect-interval=50000000 stall-timeout=50000000000 ", more);
}

const std::string kSoonStalled = " stall-timeout=700000000";

/// Counts the connections that a viewer makes from now on.
class Tries {
 public:
  explicit Tries(Viewer& viewer) {
    const auto count =
        +[](GstElement*, GstElement*, std::shared_ptr<std::atomic<int>>* tries) { ++**tries; };
    g_signal_connect_data(
        viewer->element("source"), "source-setup", G_CALLBACK(count), new std::shared_ptr(count_),
        [](gpointer tries, GClosure*) { delete static_cast<decltype(count_)*>(tries); },
        GConnectFlags{});
  }
  int count() const { return *count_; }

 private:
  std::shared_ptr<std::atomic<int>> count_ = std::make_shared<std::atomic<int>>();
};

// The parameter is the transport: RTSP over tcp or udp, or http.
class AnyCamera : public testing::TestWithParam<std::string> {
 protected:
  std::string properties(const std::string& credentials = "") const {
    return quick(camera_.uri(credentials), GetParam() == "udp" ? "protocols=udp" : "protocols=tcp");
  }

  Camera camera_{GetParam() == "http" ? "http" : "rtsp"};
};
CUDATENSOR_TEST_ON(AnyCamera, "tcp", "udp", "http");

TEST_P(AnyCamera, IsLiveAndRetriedWhileDownAtTheStart) {
  Viewer viewer(properties());
  const Tries tries(viewer);
  EXPECT_EQ(gst_element_set_state(viewer->get(), GST_STATE_PAUSED), GST_STATE_CHANGE_NO_PREROLL);
  viewer->play();
  viewer.wait_until([&] { return tries.count() > 3; });

  const Ref query(gst_query_new_latency());
  ASSERT_TRUE(gst_pad_query(viewer->pad("source", "src").get(), query.get()));
  gboolean is_live = FALSE;
  GstClockTime latency = 0;
  gst_query_parse_latency(query.get(), &is_live, &latency, nullptr);
  EXPECT_TRUE(is_live);
  EXPECT_EQ(latency, GetParam() == "http" ? 0 : 20 * GST_MSECOND);

  camera_.start();
  viewer.wait_for_event("connected");
  viewer.wait_for_more_frames();
  EXPECT_THAT(viewer.events(), ElementsAre("disconnected", "connected"));
  EXPECT_THAT(viewer.events("name"), Each(camera_.uri()));
  EXPECT_THAT(viewer.events("reason"), ElementsAre(Not(IsEmpty()), IsEmpty()));
}

TEST_P(AnyCamera, ReturnsAfterAKillAtAnotherSizeAndOnTime) {
  camera_.start();
  Viewer viewer(properties() + (GetParam() == "udp" ? " stall-timeout=3000000000" : ""));
  viewer->play();
  viewer.wait_for_more_frames(10);
  camera_.kill();
  viewer.wait_for_event("disconnected");
  const GstClockTime restart = gst_element_get_current_running_time(viewer->get());
  camera_.start({.width = 128});
  viewer.wait_for_event("connected");
  viewer.wait_for_more_frames();

  const auto frames = viewer.frames();
  const auto first = std::ranges::find_if(frames, [](const auto& frame) {
    return frame.caps.find("width=(int)128") != std::string::npos;
  });
  ASSERT_LT(first + 1, frames.end());
  EXPECT_TRUE(first->is_discont);
  EXPECT_FALSE(first[1].is_discont);
  EXPECT_GT(first->running_time, restart);
  EXPECT_LT(first->running_time, gst_element_get_current_running_time(viewer->get()));
}

TEST_P(AnyCamera, ReturnsAfterAFreeze) {
  camera_.start();
  Viewer viewer(properties() + kSoonStalled);
  viewer->play();
  viewer.wait_for_event("connected");
  camera_.freeze();
  viewer.wait_for_event("disconnected");
  EXPECT_EQ(viewer.events("reason").back(), "no frame came for 0.7 s");
  camera_.thaw();
  viewer.wait_for_event("connected");
  viewer.wait_for_more_frames();
}

TEST_P(AnyCamera, ReturnsAfterAGoodbye) {
  camera_.start({.frames = 10});
  Viewer viewer(properties());
  viewer->play();
  viewer.wait_until([&] { return viewer.events().size() >= 3; });
  auto events = viewer.events();
  events.resize(3);
  EXPECT_THAT(events, ElementsAre("connected", "disconnected", "connected"));
  EXPECT_EQ(viewer.events("reason")[1], "the stream ended");
}

TEST_P(AnyCamera, TakesAPasswordEscapedOrNot) {
  camera_.start({.user = "admin", .password = "p@ss/w#rd"});
  for (const char* credentials : {"admin:p%40ss%2Fw%23rd@", "admin:p@ss/w#rd@"}) {
    Viewer viewer(properties(credentials));
    viewer->play();
    viewer.wait_for_event("connected");
    EXPECT_THAT(viewer.events("name"), ElementsAre(camera_.uri("admin@")));
  }
}

TEST_P(AnyCamera, AWrongPasswordIsReportedOnceAndRetried) {
  Viewer viewer(properties("admin:hunter2@"));
  viewer->play();
  viewer.wait_for_event("disconnected");
  camera_.start({.user = "admin", .password = "another"});
  EXPECT_THAT(viewer->wait_for(GST_MESSAGE_WARNING), HasSubstr("password is wrong"));
  EXPECT_THAT(viewer.events("reason"),
              ElementsAre(Not(HasSubstr("password")), HasSubstr("password is wrong")));
  const Tries tries(viewer);
  viewer.wait_until([&] { return tries.count() > 2; });
  EXPECT_EQ(viewer->messages(GST_MESSAGE_WARNING).size(), 1);

  camera_.kill();
  camera_.start({.user = "admin", .password = "hunter2"});
  viewer.wait_for_event("connected");
}

TEST_P(AnyCamera, APauseLetsGoOfItWithoutAnEvent) {
  camera_.start();
  Viewer viewer(properties());
  const Tries tries(viewer);
  viewer->play();
  viewer.wait_for_more_frames();
  gst_element_set_state(viewer->get(), GST_STATE_PAUSED);
  viewer->play();
  viewer.wait_until([&] { return tries.count() == 2; });
  viewer.wait_for_more_frames();
  EXPECT_THAT(viewer.events(), ElementsAre("connected"));
}

TEST_P(AnyCamera, EndsWhenTheApplicationSaysSoUpOrDown) {
  for (const std::string state : {"disconnected", "connected"}) {
    if (state == "connected") camera_.start();
    Viewer viewer(properties());
    viewer->play();
    viewer.wait_for_event(state);
    EXPECT_TRUE(gst_element_send_event(viewer->get(), gst_event_new_eos()));
    viewer->wait_for_end();
  }
}

/// Collects the debug log of the categories named, at every level.
class Log {
 public:
  explicit Log(const char* thresholds) {
    gst_debug_remove_log_function(gst_debug_log_default);
    gst_debug_add_log_function(collect, nullptr, nullptr);
    gst_debug_set_threshold_from_string(thresholds, TRUE);
  }
  ~Log() {
    gst_debug_set_threshold_from_string("0", TRUE);
    gst_debug_remove_log_function(collect);
    gst_debug_add_log_function(gst_debug_log_default, nullptr, nullptr);
    const std::lock_guard lock(mutex_);
    text_.clear();
  }

  std::string text() const {
    const std::lock_guard lock(mutex_);
    return text_;
  }

 private:
  static void collect(GstDebugCategory*, GstDebugLevel, const gchar*, const gchar*, gint, GObject*,
                      GstDebugMessage* message, gpointer) {
    const char* line = gst_debug_message_get(message);
    const std::lock_guard lock(mutex_);
    if (line != nullptr) text_.append(line) += '\n';
  }

  // Static, as another thread may still be in a log function that has been removed.
  static inline std::mutex mutex_;
  static inline std::string text_;
};

TEST_P(AnyCamera, NoPasswordIsShown) {
  Viewer viewer(quick(camera_.uri("admin:hunter2@") + "?user=admin&Password=swordfish&channel=1"));
  Log log("cudaurisrc:9,rtspsrc:5,souphttpsrc:5");
  viewer->play();
  viewer.wait_for_event("disconnected");
  camera_.start({.user = "admin", .password = "hunter2"});
  viewer.wait_for_event("connected");

  const Ref<GstPad> pad = viewer->pad("source", "src");
  const Ref query(gst_query_new_uri());
  ASSERT_TRUE(gst_pad_query(pad.get(), query.get()));
  gchar* uri = nullptr;
  gst_query_parse_uri(query.get(), &uri);
  std::string shown = gst::take_string(uri);
  EXPECT_EQ(shown, camera_.uri("admin@") + "?user=admin&Password=&channel=1");

  const auto show_event = [](GstPad*, GstEvent** event, gpointer text) -> gboolean {
    *static_cast<std::string*>(text) +=
        gst::take_string(gst_info_strdup_printf("%" GST_PTR_FORMAT, *event));
    return TRUE;
  };
  gst_pad_sticky_events_foreach(pad.get(), show_event, &shown);
  for (const GstMessageType type :
       {GST_MESSAGE_ELEMENT, GST_MESSAGE_WARNING, GST_MESSAGE_PROGRESS}) {
    for (const Ref<GstMessage>& message : viewer->messages(type))
      shown += gst::take_string(gst_info_strdup_printf("%" GST_PTR_FORMAT, message.get()));
  }
  EXPECT_THAT(shown, HasSubstr("disconnected"));
  EXPECT_THAT(shown, Not(HasSubstr("swordfish")));
  EXPECT_THAT(shown + log.text(), Not(HasSubstr("hunter2")));
}

TEST(HttpCamera, ItsErrorsAreCensoredInEventsAndTheLog) {
  Camera camera("http");
  camera.start();
  std::string uri = camera.uri() + "?pwd=swordfish";
  uri.insert(uri.rfind('/'), "/missing");
  Viewer viewer(quick(uri));
  Log log("cudaurisrc:9");
  viewer->play();
  viewer.wait_for_event("disconnected");
  for (const std::string& text : {viewer.events("reason")[0], log.text()}) {
    EXPECT_THAT(text, HasSubstr("404"));
    EXPECT_THAT(text, HasSubstr("/missing/video?pwd="));
    EXPECT_THAT(text, Not(HasSubstr("swordfish")));
  }
}

TEST(HttpCamera, ADecoderThatIsSlowToStartIsNoStall) {
  Camera camera("http");
  camera.start();
  Viewer viewer(quick(camera.uri(), kSoonStalled));
  // It asks for a context as it starts.
  const auto hold_up = [](GstPad*, GstPadProbeInfo* info, gpointer) {
    if (GST_QUERY_TYPE(GST_PAD_PROBE_INFO_QUERY(info)) != GST_QUERY_CONTEXT)
      return GST_PAD_PROBE_OK;
    std::this_thread::sleep_for(1s);
    return GST_PAD_PROBE_REMOVE;
  };
  gst_pad_add_probe(viewer->pad("source", "src").get(), GST_PAD_PROBE_TYPE_QUERY_DOWNSTREAM,
                    hold_up, nullptr, nullptr);
  viewer->play();
  viewer.wait_for_event("connected");
  EXPECT_GT(gst_element_get_current_running_time(viewer->get()), GST_SECOND);
  EXPECT_THAT(viewer.events(), ElementsAre("connected"));
}

TEST(RtspCamera, M4AWrongPathGivesTheServersAnswer) {
  Camera camera;
  camera.start();
  Viewer viewer(concat("uri=", camera.uri().insert(camera.uri().rfind('/'), "/missing")));
  viewer->play();
  viewer.wait_for_event("disconnected");
  EXPECT_THAT(viewer.events("reason")[0], HasSubstr("404"));
}

TEST(RtspCamera, ReturnsInAnotherCodecAndWithAudio) {
  SKIP_WITHOUT_ELEMENT("openh264enc");
  Camera camera;
  Viewer viewer(quick(camera.uri(), "protocols=tcp"), "cudaresize width=8 height=8 ! fakesink");
  viewer->play();
  int width = 160;
  for (const char* codec : {"h264", "vp8", "jpeg"}) {
    camera.start({.codec = codec, .width = width += 32, .has_audio = true});
    viewer.wait_for_event("connected");
    viewer.wait_for_more_frames();
    EXPECT_THAT(viewer.frames().back().caps, HasSubstr(concat("width=(int)", width)));
    camera.kill();
    viewer.wait_for_event("disconnected");
  }
  EXPECT_THAT(viewer->messages(GST_MESSAGE_WARNING), IsEmpty());
}

TEST(RtspCamera, AKeyFrameIsAwaitedPastTheStallTimeout) {
  Camera camera;
  camera.start({.codec = "vp8", .key_interval = 50, .lacks_first_key_frame = true});
  Viewer viewer(quick(camera.uri(), "protocols=tcp stall-timeout=1500000000"));
  viewer->play();
  viewer.wait_for_event("connected");
  EXPECT_GT(gst_element_get_current_running_time(viewer->get()), 2 * GST_SECOND);
}

TEST(RtspCamera, ABlockedConsumerIsNoStall) {
  Camera camera;
  camera.start();
  Viewer viewer(quick(camera.uri(), "protocols=tcp" + kSoonStalled),
                "appsink name=out sync=false max-buffers=1");
  viewer->play();
  viewer.wait_for_more_frames(2);
  viewer.wait_for_event("connected");
  const auto before = viewer.events();
  std::this_thread::sleep_for(1500ms);
  EXPECT_EQ(viewer.events(), before);
}

using RtspRecording = ClipTest;
CUDATENSOR_TEST_ON(RtspRecording, "cpu");

// Such a jitter buffer never passes the end of the stream on.
TEST_P(RtspRecording, ReturnsThoughItsJitterBufferLags) {
  Camera camera;
  camera.start({.recording = small_clip("recording.mkv", 6)});
  Viewer viewer(quick(camera.uri(), "protocols=tcp" + kSoonStalled));
  static constexpr auto hold_up = [](GstPad*, GstPadProbeInfo*, gpointer) {
    std::this_thread::sleep_for(250ms);
    return GST_PAD_PROBE_OK;
  };
  static constexpr auto slow_down = +[](GstBin*, GstBin*, GstElement* added, gpointer) {
    if (!g_str_has_prefix(GST_OBJECT_NAME(added), "rtpjitterbuffer")) return;
    gst_pad_add_probe(Ref(gst_element_get_static_pad(added, "src")).get(),
                      GST_PAD_PROBE_TYPE_BUFFER, hold_up, nullptr, nullptr);
  };
  const auto set_up = +[](GstElement*, GstElement* source, gpointer) {
    g_signal_connect(source, "deep-element-added", G_CALLBACK(slow_down), nullptr);
  };
  g_signal_connect(viewer->element("source"), "source-setup", G_CALLBACK(set_up), nullptr);
  viewer->play();
  viewer.wait_until([&] { return viewer.events().size() >= 3; });
  auto events = viewer.events();
  events.resize(3);
  EXPECT_THAT(events, ElementsAre("connected", "disconnected", "connected"));
}

TEST(RtspCamera, SettingsReachTheSourceBeforeTheSignal) {
  const Camera camera;
  std::atomic<guint> latency = 0;
  std::atomic<guint> protocols = 0;
  std::pair seen(&latency, &protocols);
  Viewer viewer(quick(camera.uri(), "latency=123 protocols=tcp"));
  const auto inspect = +[](GstElement*, GstElement* source, decltype(seen)* into) {
    guint values[2] = {};
    g_object_get(source, "latency", &values[0], "protocols", &values[1], nullptr);
    *into->first = values[0];
    *into->second = values[1];
  };
  g_signal_connect(viewer->element("source"), "source-setup", G_CALLBACK(inspect), &seen);
  viewer->play();
  viewer.wait_for_event("disconnected");
  EXPECT_EQ(latency, 123);
  EXPECT_EQ(protocols, 4) << "GST_RTSP_LOWER_TRANS_TCP";
}

}  // namespace
}  // namespace cudatensor::test
