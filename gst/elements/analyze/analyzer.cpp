#include "gst/elements/analyze/analyzer.hpp"

#include <nlohmann/json.hpp>

#include "gst/core/caps.hpp"
#include "gst/core/meta.hpp"
#include "gst/elements/base/operand.hpp"
#include "tensor/copy.hpp"

namespace cudatensor::gst {

void Analyzer::init_class(GstElementClass* klass) {
  add_pad_template(klass, "sink", GST_PAD_SINK, any_stream_caps());
  add_pad_template(klass, "src", GST_PAD_SRC, any_stream_caps());
}

Analyzer::Analyzer(const Self& self)
    : ComputeFilter(self), messages_([this](Record& record) { post_result(element(), record); }) {}

void Analyzer::stop() {
  messages_.finish();
  ComputeFilter::stop();
}

bool Analyzer::forward(Ref<GstEvent> event) {
  if (GST_EVENT_TYPE(event.get()) == GST_EVENT_EOS) messages_.finish();
  return ComputeFilter::forward(std::move(event));
}

GstFlowReturn Analyzer::process(Input& input) {
  const AnalyzerSettings& settings = refresh_settings();
  Job job(engine(), sink_pad_);
  std::vector<SharedTensor> results = analyze(operand(input, settings.tensor, job), job);
  job.finish();

  for (SharedTensor& result : results) result.name = settings.tensor_id + '.' + result.name;
  if (settings.post_messages) messages_.add(results, input.objects(), input.continues());
  Ref<GstBuffer> buffer = std::move(input).pass_on();
  for (SharedTensor& result : results) attach(buffer.get(), std::move(result));
  results.clear();
  return gst_pad_push(source_pad_, buffer.release());
}

std::vector<SharedTensor> Analyzer::allocate(std::vector<SharedTensor> results,
                                             const SharedTensor& input, Job& job) {
  size_t bytes = 0;
  for (SharedTensor& result : results) {
    result.offset = bytes;
    bytes += round_up<size_t>(result.type.bytes(), kAlignment);
  }
  const auto storage = job.allocate_output(bytes);
  if (input.slot_count() < input.type.shape[0]) zero_bytes(storage->data(), bytes, job.stream());
  for (SharedTensor& result : results) {
    result.storage = storage;
    result.share_slots_of(input);
  }
  return results;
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
