#pragma once

#include <string>
#include <vector>

#include "gst/elements/base/result_filter.hpp"

namespace cudatensor::gst {

struct AnalyzerSettings : ComputeSettings {
  std::string tensor;
  std::string tensor_id;
  bool post_messages = false;

  template <class Settings>
  static void describe(PropertyTable<Settings>& table) {
    ComputeSettings::describe(table);
    table.add("tensor", &AnalyzerSettings::tensor,
              "The tensor to read (default: \"image\" if it is attached, else the payload)");
    table.add("tensor-id", &AnalyzerSettings::tensor_id, "The prefix of the results' names");
    table.add("post-messages", &AnalyzerSettings::post_messages,
              "Also post each slot's results on the bus, which waits for the GPU");
  }

  void check() const { require(!tensor_id.empty(), "tensor-id is empty; the results need a name"); }
};

/// A filter whose results come from one tensor.
class Analyzer : public ResultFilter {
 public:
  using ResultFilter::ResultFilter;

 protected:
  /// Takes a snapshot of the settings for the next buffer.
  virtual const AnalyzerSettings& refresh_settings() = 0;

  /// Returns the results, with names that lack the prefix.
  virtual std::vector<SharedTensor> analyze(const SharedTensor& tensor, Job& job) = 0;

  /// The `axis` property as an axis of `shape`, counted from 0. Throws if it is the slot axis.
  static int resolve_axis(int axis, const Shape& shape);

 private:
  GstFlowReturn process(Input& input) override;
};

}  // namespace cudatensor::gst
