#include <cstring>

#include "gst/core/text.hpp"
#include "gst/elements/analyze/analyzer.hpp"
#include "gst/elements/analyze/match/gallery.hpp"
#include "gst/elements/plugin.hpp"

namespace cudatensor::gst {
namespace {

struct MatchSettings : AnalyzerSettings {
  MatchSettings() { tensor_id = "match"; }

  std::string gallery;
  Metric metric = Metric::cosine;

  static void describe(PropertyTable<MatchSettings>& table) {
    AnalyzerSettings::describe(table);
    table.add("gallery", &MatchSettings::gallery,
              "A .npy file with one vector a row; it is read again whenever it changes");
    table.add("metric", &MatchSettings::metric, "The score; in each, greater is closer",
              enum_type<Metric>("GstCudaMatchMetric",
                                {{Metric::cosine, "cosine", "From -1 to 1; 0 with a zero vector"},
                                 {Metric::dot, "dot", "The dot product"},
                                 {Metric::l2, "l2", "The squared distance, negated"}}));
  }

  // An empty name is left for the start to refuse, since it may be set after the others.
  void check() const {
    AnalyzerSettings::check();
    try {
      if (!gallery.empty()) const GalleryFile header_only(gallery);
    } catch (const FileError& error) {
      throw FileError(concat("gallery: ", error.what()));
    }
  }
};

// A copy, since the bytes need not be aligned.
std::vector<float> floats_in(GBytes* bytes) {
  require(bytes != nullptr, "the rows are null");
  const gsize size = g_bytes_get_size(bytes);
  require(size > 0 && size % sizeof(float) == 0, size, " bytes are no rows of float32");
  std::vector<float> items(size / sizeof(float));
  std::memcpy(items.data(), g_bytes_get_data(bytes, nullptr), size);
  return items;
}

class Match final : public Analyzer, public Configured<MatchSettings> {
 public:
  static constexpr Description kDescription{
      "cudamatch", "GstCudaMatch", "CUDA similarity search", "Filter/Analyzer/Video/Hardware",
      "Scores each slot of a tensor against the rows of a gallery, and attaches the scores"};

  using Analyzer::Analyzer;

  static void init_class(GstElementClass* klass) {
    Analyzer::init_class(klass);
    const auto handler = +[](GstElement* element, GBytes* rows) -> gint64 {
      return ElementType<Match>::of(element).append(rows);
    };
    g_signal_new_class_handler("append", G_TYPE_FROM_CLASS(klass),
                               static_cast<GSignalFlags>(G_SIGNAL_RUN_LAST | G_SIGNAL_ACTION),
                               G_CALLBACK(handler), nullptr, nullptr, nullptr, G_TYPE_INT64, 1,
                               G_TYPE_BYTES);
  }

  void start() override {
    Analyzer::start();
    reset(engine().stream());
    gallery();
  }

  void stop() override {
    reset(std::nullopt);
    Analyzer::stop();
  }

 private:
  ComputeSettings compute_settings() const override { return *settings(); }

  const AnalyzerSettings& refresh_settings() override { return *(current_ = settings()); }

  std::vector<SharedTensor> analyze(const SharedTensor& tensor, Job& job) override {
    const std::shared_ptr<LiveGallery> rows = gallery();
    if (const auto trouble = rows->refresh()) warn("keeping the gallery as it was", *trouble);

    const Shape& shape = tensor.type.shape;
    const Shape flat{shape[0], shape.axes(1, shape.rank()).count()};
    auto results = allocate({{"scores", {DType::float32, {shape[0], rows->size()}}}}, tensor, job);
    rows->score(tensor.valid_rows(job.read(tensor).reshape(flat)), current_->metric,
                tensor.valid_rows(results[0].view()));
    return results;
  }

  // The application's mistake does not end the stream.
  gint64 append(GBytes* rows) noexcept try {
    return gallery()->append(floats_in(rows));
  } catch (const std::exception& error) {
    warn("appended nothing to the gallery", error.what());
    return -1;
  }

  // That of the property as it is now.
  std::shared_ptr<LiveGallery> gallery() {
    const std::lock_guard lock(mutex_);
    const std::string path = settings()->gallery;
    if (!stream_) throw InvalidArgument("the element is not paused or playing");
    require(!path.empty(), "gallery is not set; name a .npy file with one vector a row");
    if (!gallery_ || gallery_->path() != path)
      gallery_ = std::make_shared<LiveGallery>(path, *stream_);
    return gallery_;
  }

  void reset(std::optional<Stream> stream) {
    const std::lock_guard lock(mutex_);
    gallery_.reset();
    stream_ = std::move(stream);
  }

  void warn(const char* outcome, const std::string& cause) const {
    GST_ELEMENT_WARNING(element(), RESOURCE, READ, ("%s: %s", outcome, printable(cause).c_str()),
                        (nullptr));
  }

  std::shared_ptr<const Settings> current_;

  std::mutex mutex_;
  std::optional<Stream> stream_;
  std::shared_ptr<LiveGallery> gallery_;
};

}  // namespace

bool register_match(GstPlugin* plugin) { return ElementType<Match>::register_in(plugin); }

}  // namespace cudatensor::gst
