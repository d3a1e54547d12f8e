// cudafilesrc: Workers read the files, the Schedule puts their frames in order, and the source's
// own thread makes batches of them.
#include <gst/base/gstpushsrc.h>

#include "gst/core/caps.hpp"
#include "gst/core/file_names.hpp"
#include "gst/core/meta.hpp"
#include "gst/core/warnings.hpp"
#include "gst/elements/base/events.hpp"
#include "gst/elements/base/model_queries.hpp"
#include "gst/elements/plugin.hpp"
#include "gst/elements/sources/filesrc/listing.hpp"
#include "gst/elements/sources/filesrc/worker.hpp"
#include "gst/media/decoder.hpp"

namespace cudatensor::gst {
namespace {

using FileList = std::shared_ptr<const std::vector<std::string>>;

/// All that lasts from the element's start to its stop.
class Reading {
 public:
  Reading(std::shared_ptr<const FileSourceSettings> given, const FileList& files, Engine& engine,
          GstPad* pad)
      : settings_(std::move(given)),
        crew_(settings_->workers > 0 ? settings_->workers : std::min(g_get_num_processors(), 16U)),
        shelf_(crew_),
        schedule_(files, settings_->parsed_shard(), limits(engine.stream().is_cuda())) {
    // The schedule bounds the memory, as only it knows which frame must not wait.
    engine.outputs().guarantee_leases(SIZE_MAX);
    const size_t videos =
        std::ranges::count_if(*files, is_video_name) / settings_->parsed_shard().step;
    const size_t threads = settings_->is_on() ? 1 : crew_ / std::clamp<size_t>(videos, 1, crew_);
    const Workshop shop{*settings_, schedule_, shelf_, engine, pad, static_cast<int>(threads)};
    try {
      while (workers_.size() < crew_) workers_.emplace_back(shop);
    } catch (const std::system_error&) {
      schedule_.stop();
      throw;
    }
  }
  Reading(const Reading&) = delete;
  Reading& operator=(const Reading&) = delete;

  ~Reading() {
    schedule_.stop();
    for (Worker& worker : workers_) worker.interrupt();
  }

  Schedule& schedule() { return schedule_; }

 private:
  Schedule::Limits limits(bool is_on_gpu) const {
    constexpr size_t kJpegEngines = 7;  // Of the cards with the most.
    const size_t pictures = is_on_gpu ? 2 * kJpegEngines : 1;
    const size_t samples = settings_->count + parse_numbers("times", settings_->times).size();
    return {.bytes = settings_->max_memory,
            .frames = 2 * (settings_->batch_size + crew_ * std::max(pictures, samples)),
            .pictures = pictures,
            .samples = samples,
            .joiners = is_on_gpu ? 1 : crew_};
  }

  const std::shared_ptr<const FileSourceSettings> settings_;
  const size_t crew_;
  DecoderShelf shelf_;
  Schedule schedule_;
  std::list<Worker> workers_;
};

/// The frames that have gone downstream, and are still held there.
struct Lent {
  std::mutex mutex;
  std::condition_variable returned;
  size_t bytes = 0;
  size_t batches = 0;
};

guint progress_id() { return PropertyTable<FileSourceSettings>::properties().size() + 1; }

class FileSource final : public ComputeElement,
                         public Configured<FileSourceSettings>,
                         public FileSet {
 public:
  static constexpr Description kDescription{
      "cudafilesrc", "GstCudaFileSrc", "Source of many files", "Source/Video/Hardware",
      "Reads a folder or list of pictures and videos on all cores and all of the GPU's decoders, "
      "and gives their frames, or samples of them, in batches"};

  using Parent = GstPushSrc;
  using ParentClass = GstPushSrcClass;
  static GType parent_type() { return GST_TYPE_PUSH_SRC; }

  static void init_class(GstElementClass* klass) {
    add_pad_template(klass, "src", GST_PAD_SRC, any_batch_caps());
    g_object_class_install_property(
        G_OBJECT_CLASS(klass), progress_id(),
        g_param_spec_double("progress", "progress",
                            "How much of its files it has read, from 0 to 1", 0, 1, 0,
                            static_cast<GParamFlags>(G_PARAM_READABLE | G_PARAM_STATIC_STRINGS)));
    GstBaseSrcClass* source = GST_BASE_SRC_CLASS(klass);
    source->negotiate = [](GstBaseSrc* own) {
      return gst_base_src_set_caps(own, batch_caps(self(own).settings()->batch_size).get());
    };
    source->unlock = [](GstBaseSrc* own) { return self(own).set_interrupted(true); };
    source->unlock_stop = [](GstBaseSrc* own) { return self(own).set_interrupted(false); };
    static const auto answer_as_usual = source->query;
    source->query = [](GstBaseSrc* own, GstQuery* query) -> gboolean {
      return self(own).answer(query) || answer_as_usual(own, query);
    };
    GST_PUSH_SRC_CLASS(klass)->create = [](GstPushSrc* own, GstBuffer** batch) {
      return self(own).guard([&] { return self(own).make_batch(batch); });
    };
  }

  explicit FileSource(const Self& own) : ComputeElement(own) {
    FileSet::offer_on(element());
    gst_base_src_set_format(GST_BASE_SRC(element()), GST_FORMAT_TIME);
  }

  void get_property(guint id, GValue* value) {
    if (id != progress_id()) return Configured::get_property(id, value);
    const std::lock_guard lock(mutex_);
    g_value_set_double(value, reading_ ? reading_->schedule().progress() : 0);
  }

  void start() override {
    ComputeElement::start();
    std::unique_lock lock(mutex_);
    FileList files = given_files_;
    lock.unlock();
    if (!files) files = std::make_shared<const std::vector<std::string>>(list());
    auto reading = std::make_unique<Reading>(settings(), files, engine(), pad());
    lock.lock();
    reading_ = std::move(reading);
  }

  void stop() override {
    std::unique_lock lock(mutex_);
    std::unique_ptr<Reading> reading = std::move(reading_);
    lock.unlock();
    reading.reset();
    frames_.clear();
    ends_.clear();
    ComputeElement::stop();
  }

  std::vector<std::string> list() const override {
    return list_files(settings()->location, settings()->recursive);
  }

  void replace(std::vector<std::string> paths) override {
    const std::lock_guard lock(mutex_);
    given_files_ = std::make_shared<const std::vector<std::string>>(std::move(paths));
  }

  Facts probe(const std::string& path) const override try {
    FileBytes bytes(path);
    const auto reader = Reader::open(bytes, {.path = std::filesystem::absolute(path)});
    const FrameIndex index = reader->index();
    const Decoded first = reader->next().value();
    const Size size = VideoFormat(first.caps.get()).size();
    Facts facts{.width = size.width, .height = size.height, .frames = std::ssize(index.frames)};
    if (first.orientation.transpose) std::swap(facts.width, facts.height);
    if (reader->facts().is_picture) return facts;
    facts.duration = std::max<int64_t>(index.end - first.time, 1);
    facts.rate = 1e9 * static_cast<double>(facts.frames) / static_cast<double>(*facts.duration);
    // Where the two agree but for the rounding of timestamps, the stated rate is the exact one.
    const GstVideoInfo info = VideoFormat(first.caps.get()).info;
    const double stated = static_cast<double>(info.fps_n) / info.fps_d;
    if (std::abs(stated - *facts.rate) * static_cast<double>(*facts.duration) < 2e6 * stated)
      facts.rate = stated;
    return facts;
  } catch (const Error& error) {
    throw InvalidArgument(concat(path, ": ", error.what()));
  }

 private:
  static FileSource& self(gpointer element) { return ElementType<FileSource>::of(element); }

  ComputeSettings compute_settings() const override { return *settings(); }
  GstPad* pad() const { return GST_BASE_SRC_PAD(element()); }

  gboolean set_interrupted(bool is_interrupted) {
    const std::lock_guard lock(mutex_);
    is_interrupted_ = is_interrupted;
    if (reading_) reading_->schedule().set_interrupted(is_interrupted);
    return TRUE;
  }

  bool answer(GstQuery* query) {
    Forecast* forecast = forecast_in(query);
    if (forecast != nullptr) forecast->slots = settings()->batch_size;
    return forecast != nullptr || compute().answer_context(query);
  }

  GstFlowReturn make_batch(GstBuffer** batch) {
    if (frames_.empty()) tell_ends();
    wait_for_downstream();
    const int size = settings()->batch_size;
    while (!reading_->schedule().take(size, frames_, ends_)) {
      const Schedule::End& end = ends_.back();
      post_event(
          element(),
          {.event = "failed", .source = end.source, .name = end.path, .reason = end.failure});
      warn(element(), concat(*end.path, ": ", end.failure));
    }
    if (frames_.empty()) {
      tell_ends();
      return GST_FLOW_EOS;
    }
    lend(frames_);
    *batch = make_batch_buffer(std::exchange(frames_, {}), size).release();
    return GST_FLOW_OK;
  }

  // Behind the batch that held their last frames.
  void tell_ends() {
    const bool has_begun = bool(Ref(gst_pad_get_sticky_event(pad(), GST_EVENT_SEGMENT, 0)));
    for (const Schedule::End& end : std::exchange(ends_, {})) {
      if (has_begun) gst_pad_push_event(pad(), make_source_left(end.source).release());
    }
  }

  void wait_for_downstream() {
    engine().wait_for(pad(), [&](std::chrono::milliseconds patience) {
      if (is_interrupted_) throw Flushing();
      std::unique_lock lock(lent_->mutex);
      return lent_->returned.wait_for(lock, patience, [&] {
        return lent_->batches < 3 || lent_->bytes < engine().max_memory();
      });
    });
  }

  void lend(std::vector<VideoFrame>& frames) {
    size_t bytes = 0;
    for (const VideoFrame& frame : frames) bytes += frame.format->info.size;
    const std::shared_ptr<void> claim(nullptr, [lent = lent_, bytes](void*) {
      const std::lock_guard lock(lent->mutex);
      lent->bytes -= bytes;
      --lent->batches;
      lent->returned.notify_one();
    });
    for (VideoFrame& frame : frames) frame.claim = claim;
    const std::lock_guard lock(lent_->mutex);
    lent_->bytes += bytes;
    ++lent_->batches;
  }

  std::mutex mutex_;
  FileList given_files_;
  std::unique_ptr<Reading> reading_;  // The streaming thread needs no lock for it.
  std::atomic<bool> is_interrupted_ = false;

  std::vector<VideoFrame> frames_;  // Of the next batch.
  std::vector<Schedule::End> ends_;
  const std::shared_ptr<Lent> lent_ = std::make_shared<Lent>();
};

}  // namespace

bool register_filesrc(GstPlugin* plugin) { return ElementType<FileSource>::register_in(plugin); }

}  // namespace cudatensor::gst
