#include "kernels/detect/detect.hpp"

#include "kernels/detect/plan.hpp"
#include "tensor/trace.hpp"

namespace cudatensor {
namespace detection {
namespace {

Field field_of(const char* name, const std::optional<AnyConstTensor>& view, const Shape& shape) {
  if (!view) return {};
  const DType dtype = view->dtype();
  require(view->shape() == shape, "detect: the ", name, " are ", view->shape(), ", and must be ",
          shape);
  require(is_float(dtype) || dtype == DType::int32 || dtype == DType::int64, "detect: the ", name,
          " are ", dtype, ", and must be floating-point, int32 or int64");
  return {view->data(), dtype, view->stride(0), view->stride(1),
          shape.rank() > 2 ? view->stride(2) : 0};
}

void check_results(const Detections& found, int64_t frames) {
  const int64_t capacity = found.scores.size(1);
  require(capacity >= 1 && capacity <= kMaxCandidates, "detect: there is room for ", capacity,
          " objects, which must be from 1 to ", kMaxCandidates);
  const auto check = [](const AnyTensor& view, const Shape& shape) {
    require(view.shape() == shape && view.is_contiguous(), "detect: a result is ", view.shape(),
            ", and must be a dense ", shape);
  };
  check(found.count, {frames});
  check(found.boxes, {frames, capacity, 4});
  check(found.scores, {frames, capacity});
  check(found.classes, {frames, capacity});
}

Plan make_plan(const Head& head, const Detections& found, const DetectOptions& options) {
  const Shape& shape = head.scores.shape();
  require(shape.rank() == 3 && is_float(head.scores.dtype()), "detect: the scores are ",
          head.scores.dtype(), shape, ", and must be floating-point [N,A,C]");
  const int64_t frames = shape[0];
  const int64_t anchors = shape[1];
  const int64_t classes = shape[2] - (head.scoring == Scoring::softmax ? 1 : 0);
  require(classes >= 1 && (!head.classes || shape[2] == 1), "detect: the scores ", shape,
          head.classes ? " must have one for each anchor" : " have no class");
  require(frames <= UINT16_MAX && anchors * classes <= INT32_MAX / 2, "detect: the scores ", shape,
          " are too large for one call");
  require(head.coding != BoxCoding::grid || anchors == count_cells(head.image),
          "detect: there are ", anchors, " anchors, and an image of ", head.image, " has ",
          count_cells(head.image), " cells");
  require(!options.iou || *options.iou >= 0, "detect: iou is ", options.iou.value_or(0),
          ", and must not be negative");
  require(!options.classes || options.classes->is_contiguous(),
          "detect: the list of classes must be dense");
  check_results(found, frames);
  return {static_cast<int>(frames),
          static_cast<int>(anchors),
          static_cast<int>(classes),
          static_cast<int>(head.scoring == Scoring::all_pairs ? anchors * classes : anchors),
          field_of("boxes", head.boxes, {frames, anchors, 4}),
          field_of("scores", head.scores, shape),
          field_of("objectness scores", head.objectness, {frames, anchors}),
          field_of("classes", head.classes, {frames, anchors}),
          head.coding,
          head.scoring,
          head.image,
          options.min_score,
          options.iou.has_value(),
          options.iou.value_or(0),
          options.agnostic,
          options.classes ? options.classes->data() : nullptr,
          options.classes ? static_cast<int>(options.classes->count()) : -1,
          sorting::make_codec<uint32_t>(DType::float32, {Order::descending}),
          found,
          static_cast<int>(found.scores.size(1))};
}

}  // namespace
}  // namespace detection

int64_t count_cells(const Size& image, int first, int last) {
  int64_t cells = 0;
  for (int stride = first; stride <= last; stride *= 2)
    cells += int64_t{divide_up(image.width, stride)} * divide_up(image.height, stride);
  return cells;
}

void detect(const Head& head, const std::vector<BoxMapping>& mappings, const Detections& found,
            const DetectOptions& options, const Stream& stream) {
  const TraceRange trace("detect");
  const detection::Plan plan = detection::make_plan(head, found, options);
  require(mappings.size() == static_cast<size_t>(plan.frames), "detect: there are ",
          mappings.size(), " mappings for ", plan.frames, " frames");
  if (plan.frames == 0) return;

  if constexpr (kWithCuda) {
    if (stream.is_cuda()) return detection::run_on_cuda(plan, mappings.data(), stream);
  }
  detection::run_on_cpu(plan, mappings.data());
}

}  // namespace cudatensor
