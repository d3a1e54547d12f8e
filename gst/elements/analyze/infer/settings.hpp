#pragma once

#include "gst/elements/analyze/analyzer.hpp"
#include "gst/elements/analyze/infer/session.hpp"

namespace cudatensor::gst {

struct InferSettings : AnalyzerSettings {
  InferSettings() { tensor_id = "infer"; }

  std::string model;
  Provider provider = Provider::automatic;
  std::string provider_options;

  static void describe(PropertyTable<InferSettings>& table);
  void check() const;

  /// With the backend that `provider` implies.
  ComputeSettings compute() const;

  SessionRequest request_for(const Device& device) const;
};

}  // namespace cudatensor::gst
