#include <algorithm>
#include <optional>

#include "gst/elements/analyze/stats/history.hpp"
#include "gst/elements/analyze/stats/settings.hpp"
#include "gst/elements/plugin.hpp"
#include "kernels/reduce/statistics.hpp"

namespace cudatensor::gst {
namespace {

/// The names and types of the results that the settings ask for. `kept` is the axes not reduced.
std::vector<SharedTensor> results_for(const StatsSettings& settings, DType item,
                                      const Shape& kept) {
  const TensorType whole{DType::int64, kept};
  const TensorType real{DType::float64, kept};
  const TensorType own{item, kept};
  std::vector<SharedTensor> results = {{"count", whole}, {"sum", real},     {"sumsq", real},
                                       {"mean", real},   {"std", real},     {"min", own},
                                       {"max", own},     {"argmin", whole}, {"argmax", whole}};
  if (settings.histogram_bins > 0) {
    results.push_back({"histogram", whole});
    results.back().type.shape.push_back(settings.histogram_bins);
  }
  if (settings.sharpness) results.push_back({"sharpness", real});
  if (settings.motion) results.insert(results.end(), {{"difference", real}, {"changed", real}});
  return results;
}

/// The valid rows of results, by name.
struct Outputs {
  const std::vector<SharedTensor>& results;

  AnyTensor operator[](std::string_view name) const {
    const SharedTensor& result = *std::find_if(
        results.begin(), results.end(), [&](const SharedTensor& own) { return own.name == name; });
    return result.valid_rows(result.view());
  }

  Statistics nine() const {
    const Outputs& to = *this;
    return {to["count"], to["sum"], to["sumsq"],  to["mean"],  to["std"],
            to["min"],   to["max"], to["argmin"], to["argmax"]};
  }
};

class Stats final : public Analyzer, public Configured<StatsSettings> {
 public:
  static constexpr Description kDescription{
      "cudatensorstats", "GstCudaTensorStats", "CUDA tensor statistics",
      "Filter/Analyzer/Video/Hardware",
      "Attaches the count, sum, sum of squares, mean, standard deviation, minimum, maximum, argmin "
      "and argmax of each slot of a tensor, or of each channel of an image's content, and on "
      "request a histogram, sharpness and motion"};

  using Analyzer::Analyzer;

  void stop() override {
    history_.reset();
    Analyzer::stop();
  }

 private:
  ComputeSettings compute_settings() const override { return *settings(); }

  const AnalyzerSettings& refresh_settings() override {
    recipe_.update(settings(), StatsRecipe::from);
    if (!recipe_.settings().motion) history_.reset();
    return recipe_.settings();
  }

  bool forward(Ref<GstEvent> event) override {
    if (GST_EVENT_TYPE(event.get()) == GST_EVENT_FLUSH_STOP) history_.reset();
    if (history_) history_->follow(event.get());
    return Analyzer::forward(std::move(event));
  }

  std::vector<SharedTensor> analyze(const SharedTensor& tensor, Job& job) override {
    return tensor.image ? analyze_image(tensor, *tensor.image, job) : analyze_plain(tensor, job);
  }

  std::vector<SharedTensor> analyze_plain(const SharedTensor& tensor, Job& job) const {
    const Settings& settings = recipe_.settings();
    settings.check_for_plain(tensor);
    const auto& [dtype, shape] = tensor.type;
    const int axis = resolve_axis(settings.axis, shape);
    auto results = allocate(results_for(settings, dtype, shape.axes(0, axis)), tensor, job);
    const Outputs to{results};

    const AnyConstTensor input = tensor.valid_rows(job.read(tensor));
    statistics(input, axis, to.nine(), job.stream());
    const std::optional<HistogramRange>& range = recipe_.value().histogram_range;
    if (settings.histogram_bins > 0 && range)
      histogram(input, axis, *range, to["histogram"], job.stream());
    return results;
  }

  std::vector<SharedTensor> analyze_image(const SharedTensor& tensor, const ImageInfo& info,
                                          Job& job) {
    const Settings& settings = recipe_.settings();
    const StatsRecipe& recipe = recipe_.value();
    const AnyConstTensor all = info.as_nchw(job.read(tensor));
    auto results =
        allocate(results_for(settings, all.dtype(), all.shape().axes(0, 2)), tensor, job);
    const Outputs to{results};

    const AnyConstTensor images = tensor.valid_rows(all);
    const int64_t channels = images.size(1);
    const Size size{static_cast<int>(images.size(3)), static_cast<int>(images.size(2))};
    const std::vector<Coverage> coverage = recipe.coverage(*tensor.slots, size);
    image_statistics(images, coverage, to.nine(), job.stream());
    if (settings.histogram_bins > 0) {
      image_histogram(images, coverage, recipe.histogram_ranges(info, channels), to["histogram"],
                      job.stream());
    }
    if (settings.sharpness) sharpness(images, coverage, to["sharpness"], job.stream());
    if (settings.motion) {
      if (!history_) history_.emplace(job.stream());
      history_->measure(tensor, images, coverage, recipe.motion_thresholds(info, channels),
                        {to["difference"], to["changed"]});
    }
    return results;
  }

  Derived<Settings, StatsRecipe> recipe_;
  std::optional<MotionHistory> history_;
};

}  // namespace

bool register_stats(GstPlugin* plugin) { return ElementType<Stats>::register_in(plugin); }

}  // namespace cudatensor::gst
