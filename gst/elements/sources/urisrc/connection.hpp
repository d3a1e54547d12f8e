// One try at a URI, made afresh each time: source ! parsebin into an Intake for a camera, and a
// source with a FilePlayer for a file.
//
// The elements are in a bin outside the pipeline, with a bus of its own. So the pipeline's state
// changes never race with ours, and it sees none of their errors, nor the URI in their messages.
#pragma once

#include <atomic>
#include <mutex>

#include "gst/elements/base/element.hpp"
#include "gst/elements/sources/urisrc/file_player.hpp"
#include "gst/elements/sources/urisrc/outlet.hpp"
#include "gst/elements/sources/urisrc/parts.hpp"
#include "gst/elements/sources/urisrc/source_bytes.hpp"
#include "gst/elements/sources/urisrc/watch.hpp"

namespace cudatensor::gst {

class Connection {
 public:
  /// A file's frames go to `outlet`, a camera's packets to `backlog`, and failures to `watch`.
  Connection(const Element& owner, const Address& address, Watch& watch, Outlet& outlet,
             Backlog& backlog, Decoding decoding);
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;

  /// Waits for the streaming threads.
  ~Connection();

  void play(const Ref<GstElement>& source, const UriSourceSettings& settings);

 private:
  /// Has `Handle` called for each pad that `element` adds, unless the connection is closing.
  template <void (Connection::*Handle)(GstPad*)>
  void on_pad_added(GstElement* element);

  /// Runs `work`. An exception fails the connection.
  template <class Work>
  void guard(const Work& work) noexcept;

  void play_file(const Ref<GstElement>& source, const Sampling& sampling);
  void add_parser();
  void link_source(GstPad* pad);
  void link_stream(GstPad* pad);
  void require_video_beside(GstPad* other);
  std::string why_no_video() const;

  void handle(GstMessage* message);
  Failure failure_of(GstMessage* message) const;

  const Element& owner_;
  const Address& address_;
  Watch& watch_;
  Outlet& outlet_;
  Backlog& backlog_;
  GstPad* const inlet_ = outlet_.inlet();
  const Decoding decoding_;
  const Ref<GstElement> bin_ = make_element("bin");
  std::optional<Intake> intake_;
  std::optional<SourceBytes> bytes_;
  std::optional<FilePlayer> player_;
  Ref<GstElement> parser_;
  Ref<GstElement> first_;                           // What the source is linked to.
  std::atomic<const char*> undecodable_ = nullptr;  // A video stream's media type.

  std::mutex linking_;  // Held while elements are added, so that none starts in a closing bin.
  bool is_closing_ = false;
};

/// Posts a failure of the source called `name` as an error or a warning. `source` is its id if it
/// feeds a batch.
void post(GstElement* element, GstMessageType type, const std::string& name, const Failure& failure,
          std::optional<int> source = std::nullopt);

}  // namespace cudatensor::gst
