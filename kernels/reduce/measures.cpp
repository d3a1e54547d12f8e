#include "kernels/reduce/measures.hpp"

#include "kernels/reduce/arguments.hpp"
#include "kernels/reduce/measures_plan.hpp"

namespace cudatensor {
namespace {

void check_type(const reduce::Operation& operation, DType dtype) {
  operation.require(
      visit_dtype(dtype, [](auto item) { return reduce::kIsImageItem<decltype(item)>; }),
      "the images are ", dtype, ", and must be uint8, uint16, float16, bfloat16 or float32");
}

}  // namespace

void sharpness(const AnyConstTensor& images, const std::vector<Coverage>& coverage,
               const AnyTensor& result, const Stream& stream) {
  const reduce::Operation operation("sharpness");
  check_type(operation, images.dtype());
  const reduce::Input input = operation.images(images, coverage, &Coverage::interior);
  const Shape kept = images.shape().axes(0, 2);
  const reduce::SharpnessTask task{operation.result<double>("the result", result, kept)};
  operation.run(input, task, stream);
}

void motion(const AnyConstTensor& images, const std::vector<Coverage>& coverage,
            const std::vector<MotionLink>& links, const std::vector<double>& thresholds,
            const Motion& results, const Stream& stream) {
  const reduce::Operation operation("motion");
  check_type(operation, images.dtype());
  const reduce::Input input = operation.images(images, coverage);
  operation.require(links.size() == coverage.size(), "there are ", links.size(), " links for ",
                    coverage.size(), " images");
  operation.check_one_for_each_channel("thresholds", thresholds.size(), input);

  const Shape kept = images.shape().axes(0, 2);
  reduce::MotionTask task{links,
                          {},
                          {operation.result<double>("difference", results.difference, kept),
                           operation.result<double>("changed", results.changed, kept)}};
  for (size_t c = 0; c < thresholds.size(); ++c) {
    operation.require(thresholds[c] >= 0, "a threshold is ", thresholds[c],
                      ", and must be 0 or more");
    task.thresholds.values[c] = thresholds[c];
  }
  operation.run(input, task, stream);
}

}  // namespace cudatensor
