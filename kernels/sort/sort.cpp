#include "kernels/sort/sort.hpp"

#include "kernels/sort/plan.hpp"
#include "tensor/trace.hpp"

namespace cudatensor {

void argsort(const AnyConstTensor& input, const AnyTensor& values, const AnyTensor& indices,
             const SortOptions& options, const Stream& stream) {
  const TraceRange trace("argsort");
  const sorting::Plan plan = sorting::make_plan(input, values, indices, options);
  if (plan.layout.rows == 0) return;

  if constexpr (kWithCuda) {
    if (stream.is_cuda()) return sorting::run_on_cuda(plan, stream);
  }
  sorting::run_on_cpu(plan, stream);
}

}  // namespace cudatensor
