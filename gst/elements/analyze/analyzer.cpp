#include "gst/elements/analyze/analyzer.hpp"

#include "gst/core/meta.hpp"
#include "gst/elements/base/operand.hpp"

namespace cudatensor::gst {

GstFlowReturn Analyzer::process(Input& input) {
  const AnalyzerSettings& settings = refresh_settings();
  Job job(engine(), sink_pad_);
  std::vector<SharedTensor> results = analyze(operand(input, settings.tensor, job), job);
  job.finish();

  for (SharedTensor& result : results) result.name = settings.tensor_id + '.' + result.name;
  if (settings.post_messages) messages().add(results, input.objects(), input.continues());
  Ref<GstBuffer> buffer = std::move(input).pass_on();
  for (SharedTensor& result : results) attach(buffer.get(), std::move(result));
  results.clear();
  return gst_pad_push(source_pad_, buffer.release());
}

int Analyzer::resolve_axis(int axis, const Shape& shape) {
  const int resolved = axis < 0 ? axis + shape.rank() : axis;
  require(resolved >= 0 && resolved < shape.rank(), "axis is ", axis, ", and the tensor ", shape,
          " has only ", shape.rank(), " axes");
  require(resolved > 0, "axis is ", axis, ", which is the slot axis of the tensor ", shape,
          "; choose a later one");
  return resolved;
}

}  // namespace cudatensor::gst
