#include "gst/core/meta.hpp"
#include "gst/core/regions.hpp"
#include "gst/elements/base/result_filter.hpp"
#include "gst/elements/objects/class_filter.hpp"
#include "gst/elements/objects/detect/doubts.hpp"
#include "gst/elements/objects/detect/names.hpp"
#include "gst/elements/objects/detect/settings.hpp"
#include "gst/elements/plugin.hpp"
#include "tensor/copy.hpp"

namespace cudatensor::gst {
namespace {

std::vector<SharedTensor> find_outputs(const Input& input, const std::string& names) {
  std::vector<SharedTensor> found;
  if (names.empty()) found = last_outputs(input.buffer());
  for (const std::string& name : split_list(names)) {
    const size_t before = found.size();
    for (const std::string& own : tensor_names(input.buffer())) {
      if (own.starts_with(name + '.')) found.push_back(*input.find(own));
    }
    if (found.size() > before) continue;
    if (std::optional<SharedTensor> one = input.find(name)) found.push_back(std::move(*one));
  }
  if (found.empty() && input.is_tensor()) found.push_back(*input.find("payload"));
  if (!found.empty()) return found;
  throw InvalidArgument(concat(
      "the buffer has no outputs of a detector; put a cudainfer before cudadetect, or name a "
      "tensor. It has ",
      list_of_tensors(input.buffer(), "")));
}

// That of the model's input, or of the image beside outputs that an application has attached.
std::optional<Size> image_size(const Input& input, const SharedTensor& output) {
  if (output.model) return output.model->image;
  for (const SharedTensor* image :
       {find_attached(input.buffer(), "image"), described_payload(input.buffer())}) {
    if (image == nullptr || !image->image) continue;
    const int first = image->image->layout == Layout::nchw ? 2 : 1;
    const Shape& shape = image->type.shape;
    return Size{static_cast<int>(shape[first + 1]), static_cast<int>(shape[first])};
  }
  return std::nullopt;
}

BoxMapping mapping_for(const Slot& slot, const Reading& reading, const DetectorOutputs& outputs) {
  BoxMapping mapping;
  if (slot.to_frame) mapping = {*slot.to_frame, slot.size.value_or(Size{})};
  if (!reading.has_shares || !outputs.image) return mapping;
  const bool is_of_content = outputs.model != nullptr && outputs.model->takes_mask && slot.content;
  const Rect whole = is_of_content ? *slot.content : Rect::of(*outputs.image);
  for (double* line : {&mapping.to_frame[0], &mapping.to_frame[3]}) {
    line[2] += line[0] * whole.x + line[1] * whole.y;
    line[0] *= whole.width;
    line[1] *= whole.height;
  }
  return mapping;
}

// Objects that were found in regions become those of the regions' frames.
void gather_by_frame(GstBuffer* buffer, const SlotTable& frames) {
  const Objects of_regions = *read_objects(buffer, nullptr);
  Objects all = Objects::none_in(*frames);
  for (size_t i = 0; i < frames->size(); ++i) {
    const Rows rows = rows_of((*frames)[i], of_regions.frames);
    std::vector<Object> list;
    for (size_t row = rows.begin; row < rows.end; ++row)
      list.insert(list.end(), of_regions.lists[row].begin(), of_regions.lists[row].end());
    all.set(i, std::move(list), of_regions.labels);
  }
  attach_objects(buffer, all, frames, batch_capacity(buffer));
}

class Detect final : public ResultFilter, public Configured<DetectSettings> {
 public:
  static constexpr Description kDescription{
      "cudadetect", "GstCudaDetect", "CUDA detection decoder", "Filter/Analyzer/Video/Hardware",
      "Decodes a detector's outputs, suppresses overlapping boxes, and attaches the objects in "
      "the frame's pixels"};

  using ResultFilter::ResultFilter;

  void stop() override {
    state_ = {};
    ResultFilter::stop();
  }

 private:
  ComputeSettings compute_settings() const override { return *settings(); }

  GstFlowReturn process(Input& input) override {
    const auto given = settings();
    const std::vector<SharedTensor> tensors = find_outputs(input, given->tensor);
    const SharedTensor& first = tensors.front();
    require(!input.continues(),
            "a frame's regions are spread over several buffers, so its objects cannot be "
            "gathered; raise max-rois, or set output=attach");
    const SlotTable frames = first.is_of_regions() ? input.frame_slots() : nullptr;
    if (given != state_.settings || first.model != state_.model) prepare(given, first.model);

    Job job(engine(), sink_pad_);
    const std::optional<Size> image = image_size(input, first);
    const auto read = [&](const SharedTensor& tensor) { return job.read(tensor); };
    const DetectorOutputs outputs = outputs_of(tensors, image, read);
    if (!state_.has_looked && first.slot_count() > 0) look_at(tensors, outputs);
    std::vector<SharedTensor> results = find_objects(first, outputs, job);
    job.finish();

    const bool is_video = !input.is_batch() && !input.is_tensor();
    Ref<GstBuffer> buffer = std::move(input).pass_on();
    detach(buffer.get(), object_tensors::kLabels);
    detach(buffer.get(), object_tensors::kTracks);
    for (SharedTensor& result : results) attach(buffer.get(), std::move(result));
    if (frames) gather_by_frame(buffer.get(), frames);
    if (given->export_meta) is_video ? export_objects(buffer.get()) : ask_for_export(buffer.get());
    if (given->post_messages) messages().add({}, read_objects(buffer.get(), nullptr), false);
    return gst_pad_push(source_pad_, buffer.release());
  }

  void prepare(const std::shared_ptr<const Settings>& given,
               const std::shared_ptr<const ModelNote>& model) {
    State next{given, model, model ? class_names(*model) : nullptr};
    next.labels = given->labels.empty() ? next.names : read_labels(given->labels);
    const ClassFilter filter("classes", given->classes);
    if (const auto stranger = filter.stranger_to(next.labels)) {
      throw InvalidArgument(
          concat("classes has \"", *stranger, "\", which is ",
                 next.labels ? "not among the labels" : "no number, and there are no labels"));
    }
    next.classes = filter.numbers(next.labels);
    next.class_list = upload_arguments(next.classes.data(), next.classes.size() * sizeof(int32_t),
                                       engine().stream());
    const Settings* before = state_.settings.get();
    if (before != nullptr && model == state_.model && before->format == given->format &&
        before->tensor == given->tensor && before->labels == given->labels) {
      next.has_looked = state_.has_looked;
      next.format = state_.format;
    }
    state_ = std::move(next);
  }

  template <class View>
  DetectorOutputs outputs_of(const std::vector<SharedTensor>& tensors,
                             const std::optional<Size>& image, const View& view) const {
    DetectorOutputs outputs{
        {}, image, state_.model.get(), state_.names ? std::ssize(*state_.names) : 0};
    for (const SharedTensor& tensor : tensors) {
      outputs.tensors.push_back(
          {tensor.name.substr(tensor.model ? tensor.name.find('.') + 1 : 0), view(tensor)});
    }
    return outputs;
  }

  DetectorFormat format_of(const DetectorOutputs& outputs) const {
    const DetectorFormat given = state_.settings->format;
    if (given != DetectorFormat::automatic) return given;
    return state_.format ? *state_.format : choose_format(outputs);
  }

  // Once for each model, since it waits for the GPU.
  void look_at(const std::vector<SharedTensor>& tensors, const DetectorOutputs& outputs) {
    const DetectorFormat format = format_of(outputs);
    read_as(format, outputs);
    const auto first_row = [](SharedTensor tensor) {
      tensor.type.shape[0] = std::min<int64_t>(tensor.type.shape[0], 1);
      return tensor.host_view();
    };
    const Reading reading = read_as(format, outputs_of(tensors, outputs.image, first_row));
    state_.has_looked = true;
    if (const std::optional<FormatDoubt> doubt = doubt_values(reading)) {
      if (doubt->surely && state_.settings->format == DetectorFormat::automatic) {
        state_.format = doubt->surely;
      } else {
        warn(element(), concat(outputs.describe(), ", and format=", name_of(format),
                               " is probably wrong for it: ", doubt->text));
      }
    }
    if (reading.head.classes) return;
    const int64_t count =
        reading.head.scores.size(2) - (reading.head.scoring == Scoring::softmax ? 1 : 0);
    if (state_.labels && std::ssize(*state_.labels) != count) {
      warn(element(),
           concat("there are ", state_.labels->size(), " labels for ", count,
                  " classes; they are probably for another model, as ", outputs.describe()));
    }
    if (!state_.classes.empty() && state_.classes.back() >= count) {
      warn(element(), concat("classes has ", state_.classes.back(), ", and there are only ", count,
                             " classes, counted from 0"));
    }
  }

  std::vector<SharedTensor> find_objects(const SharedTensor& first, const DetectorOutputs& outputs,
                                         Job& job) const {
    using namespace object_tensors;
    const Settings& given = *state_.settings;
    Reading reading = read_as(format_of(outputs), outputs);
    const int64_t rows = first.type.shape[0];
    const int64_t valid = first.slot_count();
    Head& head = reading.head;
    for (AnyConstTensor* view : {&head.boxes, &head.scores}) *view = view->slice(0, 0, valid);
    for (auto* view : {&head.objectness, &head.classes}) {
      if (*view) *view = (*view)->slice(0, 0, valid);
    }
    std::vector<BoxMapping> mappings(valid);
    for (int64_t row = 0; row < valid; ++row)
      mappings[row] = mapping_for(first.slots ? (*first.slots)[row] : Slot{}, reading, outputs);

    DetectOptions options{static_cast<float>(given.min_score),
                          given.iou >= 0 ? static_cast<float>(given.iou) : reading.iou,
                          given.agnostic};
    if (!state_.classes.empty()) {
      options.classes.emplace(static_cast<const int32_t*>(state_.class_list.data()),
                              Extents<1>{std::ssize(state_.classes)});
    }
    const int64_t capacity = given.max_objects;
    std::vector<SharedTensor> results = allocate({{kCount, {DType::int32, {rows}}},
                                                  {kBoxes, {DType::float32, {rows, capacity, 4}}},
                                                  {kScores, {DType::float32, {rows, capacity}}},
                                                  {kClasses, {DType::int32, {rows, capacity}}}},
                                                 first, job);
    const auto view = [&](int i) { return results[i].view().slice(0, 0, valid); };
    detect(head, mappings,
           {view(0).as<int32_t, 1>(), view(1).as<float, 3>(), view(2).as<float, 2>(),
            view(3).as<int32_t, 2>()},
           options, job.stream());

    // With no slots to say otherwise, a single axis would be one row.
    if (!first.slots && rows > 1) results[0].type.shape = {rows, 1};
    if (state_.labels) {
      SharedTensor named = results[3];
      named.name = kLabels;
      named.labels = state_.labels;
      results.push_back(std::move(named));
    }
    return results;
  }

  /// What follows from the settings and the model.
  struct State {
    std::shared_ptr<const Settings> settings;
    std::shared_ptr<const ModelNote> model;
    Labels names;
    Labels labels;
    std::vector<int32_t> classes;
    Allocation class_list;  ///< The same, on the device.
    bool has_looked = false;
    std::optional<DetectorFormat> format;  ///< If the values have decided it.
  } state_;
};

}  // namespace

bool register_detect(GstPlugin* plugin) { return ElementType<Detect>::register_in(plugin); }

}  // namespace cudatensor::gst
