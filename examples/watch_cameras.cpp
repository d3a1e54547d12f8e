// Watches the cameras in a list file, and prints an alarm when one is black, frozen, blurred,
// moving or lost. Edit the list while it runs to add and remove cameras. See docs/cameras.md.
#include <algorithm>
#include <atomic>
#include <chrono>
#include <csignal>
#include <iostream>
#include <map>

#include "gst/core/ref.hpp"
#include "gst/core/text.hpp"
#include "tensor/error.hpp"
#include "tensor/output_file.hpp"

namespace {

using namespace std::chrono_literals;
using cudatensor::concat;
using cudatensor::Error;
using cudatensor::OutputFile;
using cudatensor::gst::printable;
using cudatensor::gst::Ref;
using cudatensor::gst::take_floating;

// Each gate is named after its alarm. Levels are from 0 to 255, and times in nanoseconds.
constexpr const char* kGates = R"(
    cudatensorgate name=black tensor=stats.mean max=5 hold=2000000000 release=1000000000
  ! cudatensorgate name=frozen tensor=stats.difference max=0.01 hold=5000000000
  ! cudatensorgate name=blurred tensor=stats.sharpness max=30 hold=3000000000 release=1000000000
  ! cudatensorgate name=moving tensor=stats.changed min=0.01 hold=200000000 release=2000000000)";

constexpr auto kListInterval = 500ms;

std::atomic<bool> is_interrupted = false;

Ref<GstElement> make_pipeline(const std::string& backend) {
  const std::string on = " backend=" + backend;
  const std::string description = concat(
      "cudabatch name=batch batch-size=16", on,
      " ! cudaresize width=320 height=320 keep-ratio=true upscale=false antialias=true color=gray"
      " dtype=uint8",
      on, " ! cudatensorstats sharpness=true motion=true", on, " ! ", kGates,
      " ! fakesink async=false");
  g_autoptr(GError) error = nullptr;
  GstElement* pipeline =
      gst_parse_launch_full(description.c_str(), nullptr, GST_PARSE_FLAG_FATAL_ERRORS, &error);
  if (pipeline == nullptr) throw Error(error->message);
  return take_floating(pipeline);
}

/// A source that is linked to the batcher for as long as this exists.
class Camera {
 public:
  Camera(GstElement* batch, const std::string& uri)
      : batch_(batch), pad_(gst_element_request_pad_simple(batch, "sink_%u")) {
    if (!pad_) throw Error("cudabatch takes no more cameras");
    source_ = Ref<GstElement>::share(
        gst_element_factory_make_full("cudaurisrc", "uri", uri.c_str(), nullptr));
    gst_bin_add(pipeline(), source_.get());
    gst_pad_link(Ref(gst_element_get_static_pad(source_.get(), "src")).get(), pad_.get());
  }
  Camera(const Camera&) = delete;
  Camera& operator=(const Camera&) = delete;

  // The pad goes first, which wakes a source that is waiting in it.
  ~Camera() {
    gst_element_release_request_pad(batch_, pad_.get());
    gst_element_set_state(source_.get(), GST_STATE_NULL);
    gst_bin_remove(pipeline(), source_.get());
  }

  void start() { gst_element_sync_state_with_parent(source_.get()); }

  bool sent(GstMessage* message) const {
    return gst_object_has_as_ancestor(message->src, GST_OBJECT(source_.get()));
  }

 private:
  GstBin* pipeline() const { return GST_BIN(GST_ELEMENT_PARENT(batch_)); }

  GstElement* batch_;
  Ref<GstPad> pad_;
  Ref<GstElement> source_;
};

std::string text_of(GstMessage* complaint) {
  g_autoptr(GError) error = nullptr;
  const bool is_error = GST_MESSAGE_TYPE(complaint) == GST_MESSAGE_ERROR;
  (is_error ? gst_message_parse_error : gst_message_parse_warning)(complaint, &error, nullptr);
  return error->message;
}

void print_event(const GstStructure* fields) {
  const auto text = [&](const char* field) -> std::string {
    const char* value = gst_structure_get_string(fields, field);
    return value != nullptr ? value : "";
  };
  const auto print = [&](const std::string& what, const auto&... detail) {
    const std::string line = concat(text("time"), "  ", what, "  ", text("name"), detail...);
    OutputFile("-", OutputFile::Mode::append).append(printable(line) + '\n');
  };
  double value = 0;
  gst_structure_get_double(fields, "value", &value);
  const std::string event = text("event");
  if (event == "opened") print("ALARM " + text("element"), "  ", value);
  if (event == "closed") print("clear " + text("element"), "  ", value);
  if (event == "disconnected") print("ALARM lost", "  ", text("reason"));
  if (event == "connected") print("connected");
}

class Watcher {
 public:
  explicit Watcher(const std::string& backend)
      : pipeline_(make_pipeline(backend)),
        batch_(gst_bin_get_by_name(GST_BIN(pipeline_.get()), "batch")),
        bus_(gst_element_get_bus(pipeline_.get())) {
    gst_element_set_state(pipeline_.get(), GST_STATE_PLAYING);
  }
  Watcher(const Watcher&) = delete;
  Watcher& operator=(const Watcher&) = delete;

  ~Watcher() {
    cameras_.clear();
    gst_element_set_state(pipeline_.get(), GST_STATE_NULL);
  }

  void watch_only(const std::vector<std::string>& uris) {
    std::erase_if(cameras_, [&](const auto& item) {
      return std::find(uris.begin(), uris.end(), item.first) == uris.end();
    });
    // All are linked before any starts, or a short file could end the stream on its own.
    std::vector<Camera*> added;
    for (const std::string& uri : uris) {
      if (cameras_.contains(uri)) continue;
      added.push_back((cameras_[uri] = std::make_unique<Camera>(batch_.get(), uri)).get());
    }
    for (Camera* camera : added) camera->start();
    if (!added.empty()) gst_bin_recalculate_latency(GST_BIN(pipeline_.get()));
  }

  /// Prints what happens for that long. Returns false once every source has ended, as files do.
  bool report_for(std::chrono::nanoseconds time) {
    const GstClockTime end = gst_util_get_timestamp() + time.count();
    for (GstClockTime now = 0; (now = gst_util_get_timestamp()) < end;) {
      const Ref message(gst_bus_timed_pop(bus_.get(), end - now));
      if (!message) break;
      if (GST_MESSAGE_TYPE(message.get()) == GST_MESSAGE_EOS) return false;
      handle(message.get());
    }
    return true;
  }

 private:
  void handle(GstMessage* message) {
    switch (GST_MESSAGE_TYPE(message)) {
      case GST_MESSAGE_ELEMENT:
        if (gst_message_has_name(message, "cudatensor-event"))
          print_event(gst_message_get_structure(message));
        break;
      case GST_MESSAGE_LATENCY: gst_bin_recalculate_latency(GST_BIN(pipeline_.get())); break;
      case GST_MESSAGE_WARNING: std::cerr << text_of(message) << '\n'; break;
      case GST_MESSAGE_ERROR: handle_error(message); break;
      default: break;
    }
  }

  // A bad line in the list costs only its own camera.
  void handle_error(GstMessage* message) {
    for (auto& [uri, camera] : cameras_) {
      if (!camera || !camera->sent(message)) continue;
      std::cerr << text_of(message) << '\n';
      camera.reset();
    }
    if (gst_object_has_as_ancestor(message->src, GST_OBJECT(pipeline_.get())))
      throw Error(text_of(message));
    const auto has_failed = [](const auto& item) { return !item.second; };
    if (!cameras_.empty() && std::all_of(cameras_.begin(), cameras_.end(), has_failed))
      throw Error("nothing in the list can be played");
  }

  Ref<GstElement> pipeline_;
  Ref<GstElement> batch_;
  Ref<GstBus> bus_;
  std::map<std::string, std::unique_ptr<Camera>> cameras_;  // Null for one that has failed.
};

void watch(const std::string& list, const std::string& backend) {
  std::vector<std::string> uris = cudatensor::gst::read_lines(list);
  Watcher watcher(backend);
  watcher.watch_only(uris);
  std::string last_complaint;
  while (watcher.report_for(kListInterval) && !is_interrupted) {
    try {
      watcher.watch_only(cudatensor::gst::read_lines(list));
      last_complaint.clear();
    } catch (const cudatensor::FileError& error) {
      // An editor may be replacing the list, so the cameras stay.
      if (std::exchange(last_complaint, error.what()) != error.what())
        std::cerr << error.what() << '\n';
    }
  }
}

}  // namespace

int main(int argc, char** argv) try {
  gst_init(&argc, &argv);
  if (argc < 2 || argc > 3 || argv[1][0] == '-') {
    std::cerr << "usage: watch-cameras LIST [auto|cuda|cpu]\n"
                 "LIST has a camera's URI, or a video file, on each line.\n";
    return 2;
  }
  for (const int signal : {SIGINT, SIGTERM})
    std::signal(signal, [](int) { is_interrupted = true; });
  watch(argv[1], argc > 2 ? argv[2] : "auto");
  return 0;
} catch (const std::exception& error) {
  std::cerr << "watch-cameras: " << error.what() << '\n';
  return 1;
}
