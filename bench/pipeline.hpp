#pragma once

#include <unistd.h>

#include <chrono>
#include <fstream>
#include <string>

#include "gst/core/ref.hpp"
#include "tensor/error.hpp"

namespace cudatensor::bench {

inline size_t resident_bytes() {
  size_t mapped_pages = 0;
  size_t resident_pages = 0;
  std::ifstream("/proc/self/statm") >> mapped_pages >> resident_pages;
  return resident_pages * sysconf(_SC_PAGESIZE);
}

/// A pipeline names an element that is not installed.
struct Absent : std::exception {};

/// A pipeline in gst-launch's words. An error on its bus is thrown by the next call that waits.
class Pipeline {
 public:
  /// What takes longer than this is taken to hang.
  static constexpr std::chrono::nanoseconds kPatience = std::chrono::seconds(60);

  explicit Pipeline(const std::string& description) {
    g_autoptr(GError) error = nullptr;
    pipeline_ = gst::Ref(
        gst_parse_launch_full(description.c_str(), nullptr, GST_PARSE_FLAG_FATAL_ERRORS, &error));
    if (g_error_matches(error, GST_PARSE_ERROR, GST_PARSE_ERROR_NO_SUCH_ELEMENT)) throw Absent();
    if (error != nullptr) throw Error(error->message);
  }
  Pipeline(const Pipeline&) = delete;
  Pipeline& operator=(const Pipeline&) = delete;
  ~Pipeline() { gst_element_set_state(pipeline_.get(), GST_STATE_NULL); }

  GstElement* element(const std::string& name) const {
    return gst::Ref(gst_bin_get_by_name(GST_BIN(pipeline_.get()), name.c_str())).get();
  }

  /// Returns once each sink has its first buffer.
  void preroll() const {
    gst_element_set_state(pipeline_.get(), GST_STATE_PAUSED);
    require(wait_for(GST_MESSAGE_ASYNC_DONE, kPatience.count()), "the pipeline does not start");
  }

  void play() const { gst_element_set_state(pipeline_.get(), GST_STATE_PLAYING); }

  /// Waits up to `patience` for the end of the stream, which it reports only once.
  bool has_ended(std::chrono::nanoseconds patience) const {
    return wait_for(GST_MESSAGE_EOS, patience.count());
  }

 private:
  bool wait_for(GstMessageType type, GstClockTime patience) const {
    const gst::Ref message(gst_bus_timed_pop_filtered(GST_ELEMENT_BUS(pipeline_.get()), patience,
                                                      GstMessageType(type | GST_MESSAGE_ERROR)));
    if (!message || GST_MESSAGE_TYPE(message.get()) == type) return static_cast<bool>(message);
    g_autoptr(GError) error = nullptr;
    gst_message_parse_error(message.get(), &error, nullptr);
    throw Error(concat(GST_MESSAGE_SRC_NAME(message.get()), ": ", error->message));
  }

  gst::Ref<GstElement> pipeline_;
};

}  // namespace cudatensor::bench
