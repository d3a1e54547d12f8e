#include "tests/gst/urisrc/fixture.hpp"

#include <netinet/in.h>
#include <sys/wait.h>

#include <atomic>
#include <csignal>
#include <thread>

namespace cudatensor::test {
namespace {

std::string server_program() {
  std::string on_path = gst::take_string(g_find_program_in_path("mock_camera"));
  if (!on_path.empty()) return on_path;
  return std::filesystem::read_symlink("/proc/self/exe").replace_filename("mock_camera");
}

std::string pipeline_of(const Footage& footage, bool is_rtsp) {
  if (!footage.recording.empty())
    return concat("filesrc location=", footage.recording,
                  " ! matroskademux ! rtpjpegpay name=pay0");
  std::string text =
      concat("videotestsrc name=picture is-live=true pattern=black num-buffers=", footage.frames,
             " ! video/x-raw,format=I420,framerate=20/1,width=", footage.width,
             ",height=", footage.height > 0 ? footage.height : footage.width * 3 / 4, " ! ");
  text += footage.codec == "h264" ? concat("openh264enc gop-size=", footage.key_interval)
          : footage.codec == "vp8"
              ? concat("vp8enc deadline=1 keyframe-max-dist=", footage.key_interval)
          : footage.codec == "png" ? "videoconvert ! pngenc"
                                   : "jpegenc";
  if (footage.lacks_first_key_frame) text += " ! identity drop-buffer-flags=discont";
  if (!is_rtsp) return text;
  // Audio comes first, where a client that takes the first stream would trip over it.
  text += concat(" ! rtp", footage.codec, "pay name=pay", footage.has_audio ? 1 : 0);
  if (footage.has_audio) text += " audiotestsrc is-live=true ! rtpL16pay name=pay0 pt=97";
  return text;
}

}  // namespace

Camera::Camera(std::string scheme)
    : scheme_(std::move(scheme)), socket_(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)) {
  // Bound but not listening, it refuses connections and lets the server bind the port too.
  const int yes = 1;
  sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  socklen_t size = sizeof address;
  auto* generic = reinterpret_cast<sockaddr*>(&address);
  require(bind(socket_, generic, size) == 0 && getsockname(socket_, generic, &size) == 0 &&
              setsockopt(socket_, SOL_SOCKET, SO_REUSEADDR, &yes, sizeof yes) == 0,
          "cannot reserve a port");
  port_ = ntohs(address.sin_port);
}

Camera::~Camera() {
  kill();
  close(socket_);
}

std::string Camera::uri(const std::string& credentials) const {
  return concat(scheme_, "://", credentials, "127.0.0.1:", port_, "/video");
}

void Camera::start(const Footage& footage) {
  std::vector<std::string> words{server_program(), scheme_, std::to_string(port_),
                                 pipeline_of(footage, scheme_ == "rtsp")};
  if (!footage.user.empty()) words.insert(words.end(), {footage.user, footage.password});
  std::vector<char*> arguments(words.size() + 1);
  std::ranges::transform(words, arguments.begin(), [](std::string& word) { return word.data(); });
  int output = -1;
  require(g_spawn_async_with_pipes(nullptr, arguments.data(), nullptr, G_SPAWN_DO_NOT_REAP_CHILD,
                                   nullptr, nullptr, &process_, nullptr, &output, nullptr, nullptr),
          "cannot run ", words[0]);
  char first = 0;
  const bool listens = read(output, &first, 1) == 1;
  close(output);
  require(listens, "the camera did not start");
}

void Camera::kill() {
  if (process_ == 0) return;
  ::kill(process_, SIGKILL);
  waitpid(std::exchange(process_, 0), nullptr, 0);
}

void Camera::freeze() const {
  require(process_ != 0, "the camera is not running");
  ::kill(process_, SIGSTOP);
  waitpid(process_, nullptr, WUNTRACED);
}

void Camera::thaw() const {
  require(process_ != 0, "the camera is not running");
  ::kill(process_, SIGCONT);
}

Viewer::Viewer(const std::string& properties, const std::string& rest, const std::string& backend)
    : pipeline_(concat("cudaurisrc name=source ", properties, " ! ", rest), backend) {
  tolerate_upstream_critical();
  const auto record = [](GstPad* pad, GstPadProbeInfo* info, gpointer data) {
    const GstBuffer* buffer = GST_PAD_PROBE_INFO_BUFFER(info);
    const Ref caps(gst_pad_get_current_caps(pad));
    const Ref event(gst_pad_get_sticky_event(pad, GST_EVENT_SEGMENT, 0));
    // A pad that is being stopped forgets both, even while a frame is on its way.
    if (!caps || !event) return GST_PAD_PROBE_OK;
    GstSegment segment;
    gst_event_copy_segment(event.get(), &segment);
    auto& viewer = *static_cast<Viewer*>(data);
    const std::lock_guard lock(viewer.mutex_);
    viewer.frames_.push_back(
        {gst::to_string(caps.get()), GST_BUFFER_IS_DISCONT(buffer),
         gst_segment_to_running_time(&segment, GST_FORMAT_TIME, GST_BUFFER_PTS(buffer))});
    return GST_PAD_PROBE_OK;
  };
  gst_pad_add_probe(pipeline_.pad("source", "src").get(), GST_PAD_PROBE_TYPE_BUFFER, record, this,
                    nullptr);
}

std::vector<Viewer::Frame> Viewer::frames() {
  const std::lock_guard lock(mutex_);
  return frames_;
}

void Viewer::wait_for_more_frames(size_t count) {
  const size_t wanted = frames().size() + count;
  wait_until([&] {
    const std::lock_guard lock(mutex_);
    return frames_.size() >= wanted;
  });
}

std::vector<std::string> Viewer::events(const char* field, const char* element) {
  std::vector<std::string> values;
  for (const Ref<GstMessage>& message : pipeline_.messages(GST_MESSAGE_ELEMENT)) {
    if (!gst_message_has_name(message.get(), "cudatensor-event")) continue;
    const GstStructure* fields = gst_message_get_structure(message.get());
    if (g_strcmp0(gst_structure_get_string(fields, "element"), element) != 0) continue;
    const char* value = gst_structure_get_string(fields, field);
    values.emplace_back(value != nullptr ? value : "");
  }
  return values;
}

void Viewer::wait_for_event(const std::string& event) {
  wait_until([&] {
    const std::vector<std::string> seen = events();
    return !seen.empty() && seen.back() == event;
  });
}

void Viewer::wait_until(const std::function<bool()>& is_done) {
  const Clock::time_point deadline = Clock::now() + 60s;
  for (;; std::this_thread::sleep_for(2ms)) {
    if (!pipeline_.messages(GST_MESSAGE_ERROR).empty())
      throw Error(pipeline_.wait_for(GST_MESSAGE_ERROR));
    require(pipeline_.messages(GST_MESSAGE_EOS).empty(), "the stream ended");
    if (is_done()) return;
    require(Clock::now() < deadline, "the pipeline is stuck after ",
            testing::PrintToString(events("reason")));
  }
}

std::string ClipTest::record(const std::string& name, const std::string& description) const {
  std::string path = temporary(name);
  Pipeline(concat(description, " ! filesink location=\"", path, '"'), "").play().wait_for_end();
  return path;
}

std::string ClipTest::small_clip(const std::string& name, int frames) const {
  return record(name, concat("videotestsrc num-buffers=", frames,
                             " ! video/x-raw,format=I420,width=32,height=32,framerate=10/1"
                             " ! jpegenc ! matroskamux"));
}

int tolerate_upstream_critical() {
  static std::atomic<int> count = 0;
  const auto is_fatal = [](const gchar*, GLogLevelFlags, const gchar* text, gpointer) -> gboolean {
    if (!g_str_has_prefix(text, "gst_event_set_seqnum: assertion")) return TRUE;
    ++count;
    return FALSE;
  };
  static std::once_flag once;
  std::call_once(once, [&] { g_test_log_set_fatal_handler(is_fatal, nullptr); });
  return count;
}

int rounds(const char* variable, int usual) {
  const char* given = std::getenv(variable);
  return given != nullptr ? std::stoi(given) : usual;
}

}  // namespace cudatensor::test
