#include "gst/elements/base/result_filter.hpp"

#include <nlohmann/json.hpp>

#include "tensor/copy.hpp"

namespace cudatensor::gst {

ResultFilter::ResultFilter(const Self& self)
    : ComputeFilter(self), messages_([this](Record& record) { post_result(element(), record); }) {}

void ResultFilter::stop() {
  messages_.finish();
  ComputeFilter::stop();
}

bool ResultFilter::forward(Ref<GstEvent> event) {
  if (GST_EVENT_TYPE(event.get()) == GST_EVENT_EOS) messages_.finish();
  return ComputeFilter::forward(std::move(event));
}

std::vector<SharedTensor> ResultFilter::allocate(std::vector<SharedTensor> results,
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

}  // namespace cudatensor::gst
