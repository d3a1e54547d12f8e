// A cudabatch whose sources come and go through the public interface.
#pragma once

#include <map>

#include "gst/cudatensor/cudatensor.hpp"
#include "tests/gst/urisrc/fixture.hpp"

namespace cudatensor::test {

class Batcher {
 public:
  struct Failure {
    std::optional<int> source;  ///< None if it cost the whole pipeline.
    std::string text;
  };

  /// `rest` follows `cudabatch name=b` and its properties in the description.
  Batcher(const std::string& properties, const std::string& backend,
          const std::string& rest = "fakesink sync=false");

  Pipeline* operator->() { return &pipeline_; }
  GstElement* batch() const { return batch_; }

  int add(const std::string& uri) const { return gstcudatensor::add_source(batch_, uri); }
  void remove(int id) const { gstcudatensor::remove_source(batch_, id); }
  void end() const { gst_element_send_event(pipeline_.get(), gst_event_new_eos()); }

  /// How many of the source's frames have left the cudabatch.
  int frames_of(int id);

  /// The source of each `cudatensor-event` of that kind.
  std::vector<int> events(const char* kind);
  std::vector<Failure> failures();

  // Errors do not end these. They throw after a long time.
  void wait_for_frames(int id, int count);
  void wait_for_ended(int id);
  void wait_for_end();

 private:
  std::mutex mutex_;
  std::map<int, int> frames_;
  Pipeline pipeline_;  // After them, so that it stops first.
  GstElement* const batch_;
};

/// The source that the message tells of, if it is a `cudatensor-event` of that kind.
std::optional<int> source_of_event(GstMessage* message, const char* kind);

/// Throws after a long time.
void wait_for(const std::string& what, const std::function<bool()>& is_done);

}  // namespace cudatensor::test
