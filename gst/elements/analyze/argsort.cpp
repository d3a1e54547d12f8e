#include "gst/core/text.hpp"
#include "gst/elements/analyze/analyzer.hpp"
#include "gst/elements/plugin.hpp"
#include "kernels/sort/sort.hpp"

namespace cudatensor::gst {
namespace {

struct ArgsortSettings : AnalyzerSettings {
  ArgsortSettings() { tensor_id = "argsort"; }

  int axis = -1;
  bool flatten = false;
  Order order = Order::ascending;
  int k = 0;
  NanPlace nan = NanPlace::greatest;
  bool softmax = false;
  std::string labels;

  static void describe(PropertyTable<ArgsortSettings>& table) {
    using S = ArgsortSettings;
    AnalyzerSettings::describe(table);
    table.add("axis", &S::axis,
              "The axis to sort, not the slot axis; a negative one counts from the end");
    table.add("flatten", &S::flatten, "Count the axis and all after it as one");
    table.add("order", &S::order, "The direction; ties keep their input order in both",
              enum_type<Order>("GstCudaArgsortOrder",
                               {{Order::ascending, "ascending", "Smallest first"},
                                {Order::descending, "descending", "Largest first"}}));
    table.add("k", &S::k, "Keep the first k of each row, sorted (0, or more than the row: all)");
    table.range(0);
    table.add("nan", &S::nan, "Where NaN goes",
              enum_type<NanPlace>("GstCudaArgsortNan",
                                  {{NanPlace::greatest, "greatest", "Above infinity, as in torch"},
                                   {NanPlace::last, "last", "Last in both orders"}}));
    table.add("softmax", &S::softmax, "Make the values float32 probabilities over the whole row");
    table.add("labels", &S::labels,
              "A UTF-8 text file with one label a line, which names the indices");
  }

  void check() const {
    AnalyzerSettings::check();
    require(axis != 0, "axis is 0, which is the slot axis; choose a later one");
    read_labels(labels);
  }
};

class Argsort final : public Analyzer, public Configured<ArgsortSettings> {
 public:
  static constexpr Description kDescription{
      "cudaargsort", "GstCudaArgsort", "CUDA argsort and top-k", "Filter/Analyzer/Video/Hardware",
      "Sorts a tensor along an axis, or selects its top k, and attaches the values and their "
      "indices"};

  using Analyzer::Analyzer;

  void start() override {
    labels_ = {};
    has_warned_ = false;
    refresh_settings();
    Analyzer::start();
  }

 private:
  ComputeSettings compute_settings() const override { return *settings(); }

  const AnalyzerSettings& refresh_settings() override {
    labels_.update(settings(), [](const Settings& given) { return read_labels(given.labels); });
    return labels_.settings();
  }

  std::vector<SharedTensor> analyze(const SharedTensor& tensor, Job& job) override {
    const Settings& settings = labels_.settings();
    Shape shape = tensor.type.shape;
    const int axis = resolve_axis(settings.axis, shape);
    if (settings.flatten) {
      const int64_t row = shape.axes(axis, shape.rank()).count();
      shape = shape.axes(0, axis);
      shape.push_back(row);
    }
    require(shape[axis] <= INT32_MAX, "a row has ", shape[axis], " items, more than the limit of ",
            INT32_MAX);
    Shape kept = shape;
    if (settings.k > 0) kept[axis] = std::min<int64_t>(settings.k, shape[axis]);

    const DType value_type = settings.softmax ? DType::float32 : tensor.type.dtype;
    auto results =
        allocate({{"values", {value_type, kept}}, {"indices", {DType::int32, kept}}}, tensor, job);
    argsort(tensor.valid_rows(job.read(tensor).reshape(shape)),
            tensor.valid_rows(results[0].view()), tensor.valid_rows(results[1].view()),
            {settings.order, axis, settings.nan, settings.softmax}, job.stream());

    if (labels_.value()) {
      check_label_count(shape[axis]);
      SharedTensor named = results[1];
      named.name = "labels";
      named.labels = labels_.value();
      results.push_back(std::move(named));
    }
    return results;
  }

  void check_label_count(int64_t row) {
    const int64_t count = std::ssize(*labels_.value());
    if (count == row || std::exchange(has_warned_, true)) return;
    warn(element(),
         concat("the labels file ", labels_.settings().labels, " has ", count,
                " labels, and a row has ", row, " items; it is probably for another model",
                std::abs(count - row) == 1 ? ", or only one of them has a background class" : ""));
  }

  Derived<Settings, Labels> labels_;
  bool has_warned_ = false;
};

}  // namespace

bool register_argsort(GstPlugin* plugin) { return ElementType<Argsort>::register_in(plugin); }

}  // namespace cudatensor::gst
