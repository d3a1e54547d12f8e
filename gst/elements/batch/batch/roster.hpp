#pragma once

#include <atomic>
#include <map>
#include <mutex>

#include "gst/core/controls.hpp"
#include "gst/elements/batch/batch/hub.hpp"

namespace cudatensor::gst {

/// The one owner of the elements that feed a cudabatch: it adds them, frees them when they have
/// ended or failed, and removes them.
///
///     add() -> open -> note_end() -> freed
///                |                     |
///                +----- remove() ------+-> gone
///
/// Each step is taken under the pipeline's state lock. A source that is not open has its state
/// locked, so a change of the pipeline's state never meets one that is half gone.
class Roster final : public SourceRoster {
 public:
  Roster(GstElement* batch, BatchHub& hub) : batch_(batch), hub_(hub) { offer_on(batch); }

  int add(GstElement* source, const std::string& name, std::optional<int> id) override;
  void remove(int id) override;
  Ref<GstElement> element_of(int id) const override;

  /// Whether sources that the application has linked by itself are freed at their end too.
  void set_frees_all(bool frees_all) { frees_all_ = frees_all; }

  /// Whether that source's end is an event. It takes no lock, since a streaming thread asks.
  bool tells_end_of(GstPad* pad) const;

  /// From a streaming thread, when a source has ended or failed.
  void note_end(GstPad* pad);

  /// Its pad has been released, by whoever did that.
  void forget(int id);

  /// No more can be added, and the stream ends with the last that is there.
  void close();

  /// For the next run, in which the freed sources play again.
  void reopen();

 private:
  enum class Stage { open, freed };

  Ref<GstPad> pad_of(int id) const;
  bool frees(GstElement* source) const;
  int next_id() const;
  void make_room();
  void start(GstElement* source, GstPad* pad);
  void settle(GstPad* pad);

  GstElement* const batch_;
  BatchHub& hub_;
  std::atomic<bool> frees_all_ = false;
  std::atomic<bool> has_added_ = false;

  std::recursive_mutex mutex_;  // Taken after the pipeline's state lock.
  std::map<int, Stage> stages_;
  int64_t first_unused_id_ = 0;
  int last_dropped_id_ = -1;  // Of the freed sources that had to make room.
  bool is_closed_ = false;
};

}  // namespace cudatensor::gst
