#include <filesystem>
#include <future>

#include "gst/core/meta.hpp"
#include "gst/elements/analyze/infer/model.hpp"
#include "gst/elements/analyze/infer/settings.hpp"
#include "gst/elements/plugin.hpp"

namespace cudatensor::gst {
namespace {

/// A file as it was when it was loaded.
struct ModelFile {
  std::string path;
  std::filesystem::file_time_type changed;

  static ModelFile at(const std::string& path) {
    require(!path.empty(), "model is not set; name a .onnx file");
    std::error_code error;
    const auto changed = std::filesystem::last_write_time(path, error);
    if (error) throw FileError(concat("cannot read the model ", path, ": ", error.message()));
    return {path, changed};
  }

  friend bool operator==(const ModelFile&, const ModelFile&) = default;
};

class Infer final : public ResultFilter, public Configured<InferSettings> {
 public:
  static constexpr Description kDescription{
      "cudainfer", "GstCudaInfer", "ONNX model", "Filter/Analyzer/Video/Hardware",
      "Runs an ONNX model on a tensor where it lies, and attaches the model's outputs"};

  using ResultFilter::ResultFilter;

  void open() override try { ResultFilter::open(); } catch (const CudaError& error) {
    if (settings()->provider == Provider::automatic) throw;
    throw CudaError(concat("provider asks for the GPU, and ", error.what()));
  }

  void start() override {
    ResultFilter::start();
    const auto given = settings();
    const ModelFile file = ModelFile::at(given->model);
    try {
      load(*given, file);
    } catch (const Error& error) {
      if (!engine().stream().is_cuda() || given->provider != Provider::automatic) throw;
      ComputeSettings on_cpu = *given;
      on_cpu.backend = Backend::cpu;
      compute().start(on_cpu);
      load(*given, file);
      warn(element(), concat("running on the CPU, as the model cannot use the GPU, which needs "
                             "onnxruntime-gpu and cuDNN: ",
                             error.what()));
    }
    // Another model may have been set while this one was loading.
    vet(*settings());
    settings_changed(*given);
  }

  void stop() override {
    Shared ended;
    {
      const std::lock_guard lock(mutex_);
      std::swap(ended, shared_);
    }
    ended = {};
    model_.reset();
    note_.reset();
    ResultFilter::stop();
  }

 private:
  ComputeSettings compute_settings() const override { return settings()->compute(); }

  void load(const Settings& settings, const ModelFile& file) {
    const SessionRequest request = settings.request_for(engine().stream().device());
    model_ = std::make_unique<Model>(request);
    {
      const std::lock_guard lock(mutex_);
      shared_ = {request, model_->signature(), file};
    }
    // Sources start after us, so no camera waits for this.
    const Forecast forecast = query_forecast(sink_pad_);
    if (const auto types = foresee_feeds(model_->signature(), forecast.size))
      plan(*types, forecast.slots);
  }

  void plan(const std::vector<FeedType>& types, int64_t capacity) {
    model_->plan(types, capacity);
    GST_CAT_INFO_OBJECT(category(), element(), "planned for %" G_GINT64_FORMAT " slots, %s %s",
                        capacity, model_->runner()->has_graphs() ? "with graphs" : "without graphs",
                        printable(model_->why_no_graphs()).c_str());
    const std::lock_guard lock(mutex_);
    shared_.types = types;
    shared_.capacity = capacity;
  }

  GstFlowReturn process(Input& input) override {
    take_over();
    const auto given = settings();
    Job job(engine(), sink_pad_);
    // A plan may replace the session, and the signature with it.
    std::optional<Feeds> feeds(std::in_place, model_->signature(), input, given->tensor, job);
    const SharedTensor main = feeds->main();
    const int64_t rows = main.type.shape[0];
    if (const Runner* runner = model_->runner();
        runner == nullptr || runner->types() != feeds->types() ||
        (rows > runner->capacity() && !main.is_of_regions())) {
      plan(feeds->types(), rows);
      feeds.emplace(model_->signature(), input, given->tensor, job);
    }
    update_note(given->tensor_id, feeds->image());

    std::vector<SharedTensor> results;
    const auto allocate_results = [&](const std::vector<TensorType>& types) {
      for (size_t i = 0; i < types.size(); ++i) {
        results.push_back({.name = given->tensor_id + '.' + model_->signature().outputs[i].name,
                           .type = types[i],
                           .model = note_});
        results.back().type.shape[0] = rows;
      }
      results = allocate(std::move(results), main, job);
      std::vector<AnyTensor> views;
      std::ranges::transform(results, std::back_inserter(views), &SharedTensor::view);
      return views;
    };
    model_->runner()->run(*feeds, allocate_results, job.stream());
    job.finish();

    if (given->post_messages) messages().add(results, input.objects(), input.continues());
    Ref<GstBuffer> buffer = std::move(input).pass_on();
    // An earlier model of this name may have had other outputs.
    while (const auto earlier = first_output(buffer.get(), given->tensor_id))
      detach(buffer.get(), *earlier);
    for (SharedTensor& result : results) attach(buffer.get(), std::move(result));
    return gst_pad_push(source_pad_, buffer.release());
  }

  static std::optional<std::string> first_output(GstBuffer* buffer, const std::string& tensor_id) {
    for (const SharedTensor& tensor : attached_tensors(buffer)) {
      if (tensor.model && tensor.model->tensor_id == tensor_id) return tensor.name;
    }
    return std::nullopt;
  }

  void update_note(const std::string& tensor_id, const std::optional<Size>& image) {
    if (note_ && note_->tensor_id == tensor_id && note_->image == image) return;
    const Signature& model = model_->signature();
    note_ = std::make_shared<const ModelNote>(
        ModelNote{tensor_id, model.path, model.metadata, image,
                  std::ranges::count(model.inputs, Signature::kMask, &Port::name) > 0});
  }

  bool answer(GstPad* pad, GstQuery* query) override {
    if (Demands* demands = demands_in(query)) {
      demands->needs_frames = true;
      const std::lock_guard lock(mutex_);
      if (auto image = shared_.signature ? shared_.signature->image() : std::nullopt) {
        image->tensor = settings()->tensor;
        demands->models.push_back(std::move(*image));
      }
    }
    return ResultFilter::answer(pad, query);
  }

  // A swap has three steps. The caller who sets the model loads it, and learns if it is refused.
  void vet(const Settings& next) const override {
    std::unique_lock lock(mutex_);
    if (!shared_.request) return;
    if (next.model == shared_.newest.path && !std::filesystem::exists(next.model)) return;
    const ModelFile file = ModelFile::at(next.model);
    if (file == shared_.newest || (shared_.vetted && file == shared_.vetted_file)) return;
    SessionRequest request = *shared_.request;
    request.path = file.path;
    const Signature running = *shared_.signature;
    const auto fed = shared_.types.empty() ? std::nullopt : std::optional(shared_.types[0].type);
    lock.unlock();

    auto model = std::make_unique<Model>(request);
    model->signature().check_can_replace(running, fed);
    lock.lock();
    std::swap(shared_.vetted, model);
    shared_.vetted_file = file;
    lock.unlock();
  }

  // Then it is planned on a thread of its own.
  void settings_changed(const Settings& /*before*/) override {
    std::future<std::unique_ptr<Model>> outrun;
    const std::lock_guard lock(mutex_);
    if (!shared_.vetted || shared_.vetted_file.path != settings()->model) return;
    shared_.newest = shared_.vetted_file;
    const bool takes_the_same =
        shared_.vetted->signature().inputs.size() == shared_.types.size() &&
        std::ranges::equal(std::span(shared_.vetted->signature().inputs).subspan(1),
                           std::span(shared_.signature->inputs).subspan(1), {}, &Port::name,
                           &Port::name);
    auto prepare = [model = std::move(shared_.vetted), takes_the_same, types = shared_.types,
                    capacity = shared_.capacity]() mutable {
      if (takes_the_same) model->plan(types, capacity);
      return std::move(model);
    };
    outrun = std::exchange(shared_.successor, std::async(std::launch::async, std::move(prepare)));
  }

  // And it takes over between two buffers.
  void take_over() {
    std::unique_lock lock(mutex_);
    if (!shared_.successor.valid() ||
        shared_.successor.wait_for(std::chrono::seconds(0)) != std::future_status::ready)
      return;
    auto successor = std::move(shared_.successor);
    lock.unlock();
    try {
      model_ = successor.get();
      note_.reset();
    } catch (const Error& error) {
      warn(element(), concat("keeping the model ", model_->signature().path, ": ", error.what()));
    }
  }

  std::unique_ptr<Model> model_;
  std::shared_ptr<const ModelNote> note_;

  /// What other threads than the stream's use.
  struct Shared {
    std::optional<SessionRequest> request;
    std::optional<Signature> signature;  ///< Of the first model, which has fixed the input.
    ModelFile newest;  ///< That of the successor if there is one, else of the running model.
    std::vector<FeedType> types;
    int64_t capacity = 1;
    std::unique_ptr<Model> vetted;
    ModelFile vetted_file;
    std::future<std::unique_ptr<Model>> successor;
  };
  mutable std::mutex mutex_;
  mutable Shared shared_;
};

}  // namespace

bool register_infer(GstPlugin* plugin) {
  // Before ONNX Runtime can start, and while few threads read the environment.
  g_setenv("ORT_DISABLE_TELEMETRY", "1", FALSE);
  return ElementType<Infer>::register_in(plugin);
}

}  // namespace cudatensor::gst
