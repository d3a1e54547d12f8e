#include "gst/elements/analyzer.hpp"
#include "gst/elements/plugin.hpp"
#include "kernels/reduce/statistics.hpp"

namespace cudatensor::gst {
namespace {

struct StatsSettings : AnalyzerSettings {
  StatsSettings() { tensor_id = "stats"; }

  int axis = 1;

  static void describe(PropertyTable<StatsSettings>& table) {
    AnalyzerSettings::describe(table);
    table.add("axis", &StatsSettings::axis,
              "For a tensor that is not an image: reduce this axis and all after it");
  }
};

class Stats final : public Analyzer, public Configured<StatsSettings> {
 public:
  static constexpr Description kDescription{
      "cudatensorstats", "GstCudaTensorStats", "CUDA tensor statistics",
      "Filter/Analyzer/Video/Hardware",
      "Attaches the count, sum, sum of squares, mean, standard deviation, minimum, maximum, argmin "
      "and argmax of each slot of a tensor, or of each channel of an image's content"};

  using Analyzer::Analyzer;

 private:
  ComputeSettings compute_settings() const override { return *settings(); }
  const AnalyzerSettings& refresh_settings() override { return *(current_ = settings()); }

  std::vector<SharedTensor> analyze(const SharedTensor& tensor, Job& job) override {
    const AnyConstTensor stored = job.read(tensor);
    const AnyConstTensor input = tensor.image ? tensor.image->as_nchw(stored) : stored;
    const int axis = tensor.image ? 2 : resolve_axis(current_->axis, input.shape());

    const Shape kept = input.shape().axes(0, axis);
    const TensorType whole{DType::int64, kept};
    const TensorType real{DType::float64, kept};
    const TensorType own{input.dtype(), kept};
    auto results = allocate({{"count", whole},
                             {"sum", real},
                             {"sumsq", real},
                             {"mean", real},
                             {"std", real},
                             {"min", own},
                             {"max", own},
                             {"argmin", whole},
                             {"argmax", whole}},
                            tensor, job);
    const auto to = [&](int i) { return tensor.valid_rows(results[i].view()); };
    const Statistics outputs{to(0), to(1), to(2), to(3), to(4), to(5), to(6), to(7), to(8)};

    if (tensor.image) {
      const Rect all{0, 0, static_cast<int>(input.size(3)), static_cast<int>(input.size(2))};
      std::vector<Rect> content;
      for (const Slot& slot : *tensor.slots) content.push_back(slot.content.value_or(all));
      image_statistics(tensor.valid_rows(input), content, outputs, job.stream());
    } else {
      statistics(tensor.valid_rows(input), axis, outputs, job.stream());
    }
    return results;
  }

  std::shared_ptr<const Settings> current_;
};

}  // namespace

bool register_stats(GstPlugin* plugin) { return ElementType<Stats>::register_in(plugin); }

}  // namespace cudatensor::gst
