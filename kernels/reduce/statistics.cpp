#include "kernels/reduce/statistics.hpp"

#include "kernels/reduce/arguments.hpp"

namespace cudatensor {
namespace {

reduce::Outputs checked_outputs(const reduce::Operation& operation, const Statistics& results,
                                DType item, const Shape& shape) {
  return {operation.result<int64_t>("count", results.count, shape),
          operation.result<double>("sum", results.sum, shape),
          operation.result<double>("sumsq", results.sumsq, shape),
          operation.result<double>("mean", results.mean, shape),
          operation.result<double>("std", results.std, shape),
          operation.result("min", results.min, item, shape),
          operation.result("max", results.max, item, shape),
          operation.result<int64_t>("argmin", results.argmin, shape),
          operation.result<int64_t>("argmax", results.argmax, shape)};
}

}  // namespace

void statistics(const AnyConstTensor& input, int axis, const Statistics& results,
                const Stream& stream) {
  const reduce::Operation operation("statistics");
  const reduce::Input rows = operation.tensor(input, axis);
  const Shape kept = input.shape().axes(0, axis);
  operation.run(rows, checked_outputs(operation, results, input.dtype(), kept), stream);
}

void image_statistics(const AnyConstTensor& images, const std::vector<Coverage>& coverage,
                      const Statistics& results, const Stream& stream) {
  const reduce::Operation operation("image_statistics");
  const reduce::Input input = operation.images(images, coverage);
  const Shape kept = images.shape().axes(0, 2);
  operation.run(input, checked_outputs(operation, results, images.dtype(), kept), stream);
}

}  // namespace cudatensor
