#include "gst/elements/batch/batch/roster.hpp"

#include <algorithm>

#include "gst/core/shared_tensor.hpp"
#include "gst/core/warnings.hpp"
#include "gst/elements/batch/batch/pad.hpp"

namespace cudatensor::gst {
namespace {

constexpr const char* kAddedKey = "cudatensor-added";

/// Holds off every change of the pipeline's state.
class SteadyPipeline {
 public:
  explicit SteadyPipeline(GstElement* member)
      : pipeline_(GST_ELEMENT(pipeline_of(member).release())) {
    GST_STATE_LOCK(pipeline_.get());
  }
  SteadyPipeline(const SteadyPipeline&) = delete;
  SteadyPipeline& operator=(const SteadyPipeline&) = delete;
  ~SteadyPipeline() { GST_STATE_UNLOCK(pipeline_.get()); }

  /// A bin gives up its start at any error, even one that costs only a source.
  void resume() const {
    GstElement* pipeline = pipeline_.get();
    GST_OBJECT_LOCK(pipeline);
    const GstState target = GST_STATE_TARGET(pipeline);
    const bool has_given_up = GST_STATE_RETURN(pipeline) == GST_STATE_CHANGE_FAILURE;
    GST_OBJECT_UNLOCK(pipeline);
    if (has_given_up && target >= GST_STATE_PAUSED && !gst_element_is_locked_state(pipeline))
      gst_element_set_state(pipeline, target);
  }

 private:
  Ref<GstElement> pipeline_;
};

bool has_had_error(GstElement* member) {
  const Ref<GstObject> pipeline = pipeline_of(member);
  GST_OBJECT_LOCK(pipeline.get());
  const bool has_failed = GST_STATE_RETURN(pipeline.get()) == GST_STATE_CHANGE_FAILURE;
  GST_OBJECT_UNLOCK(pipeline.get());
  return has_failed;
}

int id_of(GstPad* pad) { return BatchPad::of(pad).inlet->source().id; }

Ref<GstElement> feeder_of(GstPad* pad) {
  const Ref peer(gst_pad_get_peer(pad));
  const Ref feeder(peer ? gst_pad_get_parent_element(peer.get()) : nullptr);
  return feeder && feeder->numsinkpads == 0 ? feeder : Ref<GstElement>();
}

void take_out(GstElement* source) {
  if (const Ref bin{gst_object_get_parent(GST_OBJECT(source))})
    gst_bin_remove(GST_BIN(bin.get()), source);
}

}  // namespace

int Roster::add(GstElement* source, const std::string& name, std::optional<int> id) {
  const Ref output(gst_element_get_static_pad(source, "src"));
  require(output && source->numsinkpads == 0 && GST_OBJECT_PARENT(source) == nullptr,
          "a source must be an element with a pad named src, no sink pad and no parent");
  const Ref bin(gst_object_get_parent(GST_OBJECT(batch_)));
  require(bool(bin), "the cudabatch is in no pipeline");
  const SteadyPipeline steady(batch_);
  std::unique_lock lock(mutex_);
  const int own = id ? *id : next_id();
  require(!pad_of(own), "there is already a source ", own);
  make_room();
  require(own >= 0 && batch_->numsinkpads < kMaxSlots, "cudabatch takes no source ", own,
          ": ids start at 0, and 1,024 sources can be open");

  const auto require_open = [&](bool is_open) {
    if (is_open) return;
    throw Error(
        "no source can be added: the stream has ended. To add sources after the last has "
        "ended, set keep-open=true on cudabatch");
  };
  require_open(!is_closed_ && !hub_.has_ended());
  const Ref pad(gst_element_request_pad_simple(batch_, concat("sink_", own).c_str()));
  require(bool(pad), "there is already a source ", own);
  try {
    // With the pad in place the stream can no longer end, but it may have just before.
    require_open(!hub_.has_ended());
    require(gst_bin_add(GST_BIN(bin.get()), source), "the pipeline already has an element named ",
            GST_OBJECT_NAME(source));
    require(gst_pad_link(output.get(), pad.get()) == GST_PAD_LINK_OK, GST_OBJECT_NAME(source),
            " gives no video that cudabatch takes");
  } catch (...) {
    take_out(source);
    gst_element_release_request_pad(batch_, pad.get());
    throw;
  }
  stages_[own] = Stage::open;
  g_object_set_data(G_OBJECT(source), kAddedKey, this);
  has_added_ = true;
  if (!name.empty()) g_object_set(pad.get(), "source-name", name.c_str(), nullptr);
  start(source, pad.get());
  lock.unlock();
  // A camera that is down must not be waited for as a file would be.
  if (gst_pad_is_active(pad.get()) && BatchPad::of(pad.get()).inlet->latency_if_live())
    gst_element_post_message(batch_, gst_message_new_latency(GST_OBJECT(batch_)));
  return own;
}

void Roster::start(GstElement* source, GstPad* pad) {
  if (gst_element_sync_state_with_parent(source)) return;
  // Its error is on the bus. It ends as a bad file does, so that no other source waits for it.
  gst_element_set_locked_state(source, TRUE);
  gst_element_set_state(source, GST_STATE_NULL);
  gst_pad_send_event(pad, gst_event_new_eos());
}

void Roster::remove(int id) {
  Ref<GstElement> source;
  {
    const SteadyPipeline steady(batch_);
    const std::lock_guard lock(mutex_);
    const Ref<GstPad> pad = pad_of(id);
    if (!pad && id >= 0 && id <= last_dropped_id_) return;
    require(bool(pad), "there is no source ", id);
    source = feeder_of(pad.get());
    require(bool(source), "source ", id,
            " is a chain of elements, and only a single one such as cudaurisrc can be removed");
    gst_element_set_locked_state(source.get(), TRUE);
    g_object_set_data(G_OBJECT(source.get()), kRemovedSourceKey, GUINT_TO_POINTER(id + 1U));
    // What it says from now on only follows from being cut off.
    gst_element_set_bus(source.get(), nullptr);
    // The pad goes first, which wakes a source that is waiting in it, and lets the others go on.
    gst_element_release_request_pad(batch_, pad.get());
    steady.resume();
  }
  // A camera can take seconds to stop, so no lock is held.
  gst_element_set_state(source.get(), GST_STATE_NULL);
  const SteadyPipeline steady(batch_);
  take_out(source.get());
}

Ref<GstElement> Roster::element_of(int id) const {
  const Ref<GstPad> pad = pad_of(id);
  return pad ? feeder_of(pad.get()) : Ref<GstElement>();
}

bool Roster::frees(GstElement* source) const {
  return frees_all_ || g_object_get_data(G_OBJECT(source), kAddedKey) != nullptr;
}

bool Roster::tells_end_of(GstPad* pad) const {
  const Ref<GstElement> source = feeder_of(pad);
  if (!source) return false;
  const GstElementFactory* factory = gst_element_get_factory(source.get());
  return frees(source.get()) ||
         (factory != nullptr && g_str_equal(GST_OBJECT_NAME(factory), "cudaurisrc"));
}

void Roster::note_end(GstPad* pad) {
  const auto settle_later = [](GstElement* batch, gpointer own) noexcept {
    static_cast<Roster*>(of(batch))->settle(GST_PAD(own));
  };
  if (!frees_all_ && !has_added_ && !has_had_error(batch_)) return;
  // On another thread, because a source cannot be stopped from its own.
  gst_element_call_async(batch_, settle_later, gst_object_ref(pad), gst_object_unref);
}

void Roster::settle(GstPad* pad) {
  // The end is marked on the pad only once its handler has returned.
  GST_PAD_STREAM_LOCK(pad);
  GST_PAD_STREAM_UNLOCK(pad);
  const SteadyPipeline steady(batch_);
  if (!gst_pad_is_active(pad)) return;
  steady.resume();
  const Ref<GstElement> source = feeder_of(pad);
  {
    const std::lock_guard lock(mutex_);
    const Ref end(gst_pad_get_sticky_event(pad, GST_EVENT_EOS, 0));
    if (!source || !end || pad_of(id_of(pad)).get() != pad) return;
    Stage& stage = stages_[id_of(pad)];
    if (stage != Stage::open || !frees(source.get())) return;
    stage = Stage::freed;
    gst_element_set_locked_state(source.get(), TRUE);
  }
  gst_element_set_state(source.get(), GST_STATE_NULL);
}

void Roster::forget(int id) {
  const std::lock_guard lock(mutex_);
  stages_.erase(id);
  first_unused_id_ = std::max(first_unused_id_, int64_t{id} + 1);
}

void Roster::close() {
  const std::lock_guard lock(mutex_);
  is_closed_ = true;
  hub_.close();
}

void Roster::reopen() {
  const std::lock_guard lock(mutex_);
  is_closed_ = false;
  for (auto& [id, stage] : stages_) {
    if (stage != Stage::freed) continue;
    stage = Stage::open;
    if (const Ref<GstElement> source = element_of(id))
      gst_element_set_locked_state(source.get(), FALSE);
  }
}

Ref<GstPad> Roster::pad_of(int id) const {
  return Ref(gst_element_get_static_pad(batch_, concat("sink_", id).c_str()));
}

// Not one that was in use before: batches of its last owner may still be on their way.
int Roster::next_id() const {
  const std::map<int, BatchHub::Counts> in_use = hub_.counts();
  const int64_t id =
      std::max(first_unused_id_, in_use.empty() ? 0 : int64_t{in_use.rbegin()->first} + 1);
  require(id <= G_MAXINT, "no id is left above those that were used; give one");
  return static_cast<int>(id);
}

// A freed source keeps its pad, and with that its counts, until the place is needed.
void Roster::make_room() {
  const auto is_freed = [](const auto& item) { return item.second == Stage::freed; };
  const auto oldest = std::ranges::find_if(stages_, is_freed);
  if (batch_->numsinkpads < kMaxSlots || oldest == stages_.end()) return;
  const int id = oldest->first;
  remove(id);
  last_dropped_id_ = std::max(last_dropped_id_, id);
}

}  // namespace cudatensor::gst
