#pragma once

#include <vector>

#include "gst/elements/base/filter.hpp"
#include "gst/elements/base/report.hpp"

namespace cudatensor::gst {

/// Any stream in, and the same stream out with results attached.
class ResultFilter : public ComputeFilter {
 public:
  explicit ResultFilter(const Self& self);

  void stop() override;

 protected:
  bool forward(Ref<GstEvent> event) override;

  /// Gives results that have a name and a type their memory, and the slots of `input`. They lie in
  /// one block, so one download serves them all. The rows of slots that are not valid are zeroed.
  static std::vector<SharedTensor> allocate(std::vector<SharedTensor> results,
                                            const SharedTensor& input, Job& job);

  /// What is added to it is posted on the bus.
  Report& messages() { return messages_; }

 private:
  Report messages_;
};

}  // namespace cudatensor::gst
