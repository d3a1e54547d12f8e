#include "kernels/resize/resize.hpp"

#include "kernels/resize/plan.hpp"
#include "tensor/trace.hpp"

namespace cudatensor {
namespace {

void run(const resizing::Plan& plan, const Stream& stream) {
  if (plan.target.slots == 0) return;
  const TraceRange range("resize");
  if constexpr (kWithCuda) {
    if (stream.is_cuda()) return resizing::run_on_cuda(plan, stream);
  }
  resizing::run_on_cpu(plan, stream);
}

}  // namespace

void resize(const std::vector<Frame>& frames, const AnyTensor& images, const ResizeOptions& options,
            const Stream& stream) {
  run(resizing::make_plan(frames, images, options), stream);
}

void resize(const Frame& frame, const MutablePicture& video, const ResizeOptions& options,
            const Stream& stream) {
  run(resizing::make_plan(frame, video, options), stream);
}

}  // namespace cudatensor
