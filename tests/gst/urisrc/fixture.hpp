#pragma once

#include <sys/types.h>

#include "tests/gst/pipeline.hpp"

namespace cudatensor::test {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

/// What a camera sends, at 20 frames a second.
struct Footage {
  std::string codec = "jpeg";  ///< Or png; or h264 or vp8, with a key every `key_interval` frames.
  int width = 64;
  int height = 0;  ///< 0: three quarters of the width.
  int key_interval = 5;
  int frames = -1;
  bool lacks_first_key_frame = false;
  bool has_audio = false;
  std::string recording;  ///< A small_clip() that an RTSP server sends in place of all that.
  std::string user;
  std::string password;
};

/// A server in a child process. It keeps its port while it is down, as it is at first.
class Camera {
 public:
  /// `scheme` is rtsp or http.
  explicit Camera(std::string scheme = "rtsp");
  Camera(const Camera&) = delete;
  Camera& operator=(const Camera&) = delete;
  ~Camera();

  /// `credentials` ends with its @.
  std::string uri(const std::string& credentials = "") const;

  /// Returns once it listens.
  void start(const Footage& footage = {});
  void kill();
  void freeze() const;
  void thaw() const;

 private:
  std::string scheme_;
  int socket_;
  int port_ = 0;
  pid_t process_ = 0;
};

/// A pipeline, and a record of the frames that leave its `cudaurisrc name=source`.
class Viewer {
 public:
  struct Frame {
    std::string caps;
    bool is_discont;
    GstClockTime running_time;
  };

  /// `rest` follows the source in the description.
  explicit Viewer(const std::string& properties, const std::string& rest = "fakesink",
                  const std::string& backend = "cpu");

  Pipeline* operator->() { return &pipeline_; }

  std::vector<Frame> frames();
  void wait_for_more_frames(size_t count = 3);

  /// A field of each of the source's `connected` and `disconnected` events.
  std::vector<std::string> events(const char* field = "event", const char* element = "source");
  void wait_for_event(const std::string& event);

  /// Throws on a bus error or EOS, or after a long time.
  void wait_until(const std::function<bool()>& is_done);

 private:
  std::mutex mutex_;
  std::vector<Frame> frames_;
  Pipeline pipeline_;  // Last, so that it stops first.
};

inline constexpr int64_t kClipFrameTime = 100 * GST_MSECOND;

/// Makes the files that it plays. Each of these gives the path.
class ClipTest : public ElementTest {
 protected:
  std::string record(const std::string& name, const std::string& description) const;

  /// Motion JPEG in Matroska, with a frame every kClipFrameTime.
  std::string small_clip(const std::string& name, int frames) const;
};

/// Every critical ends the program, but for one that rtspsrc 1.22.0 gives when it is stopped.
/// Returns how many of those there have been.
int tolerate_upstream_critical();

/// The environment variable's value, or else `usual`.
int rounds(const char* variable, int usual);

}  // namespace cudatensor::test
