#pragma once

#include <memory>
#include <optional>

#include "gst/elements/analyze/infer/runner.hpp"

namespace cudatensor::gst {

/// A model that runs as CUDA graphs where the request allows that and the model proves able to.
class Model {
 public:
  explicit Model(SessionRequest request);

  const Signature& signature() const { return session_->signature(); }

  /// Null before the first plan.
  Runner* runner() const { return runner_.get(); }

  void plan(const std::vector<FeedType>& types, int64_t capacity);

  /// Empty unless graphs were asked for in vain.
  const std::string& why_no_graphs() const { return why_no_graphs_; }

 private:
  void give_up_graphs(const Error& cause);

  SessionRequest request_;
  std::unique_ptr<Session> session_;
  std::unique_ptr<Runner> runner_;
  std::string why_no_graphs_;
};

}  // namespace cudatensor::gst
