#include "gst/elements/analyze/infer/model.hpp"

#include <future>

namespace cudatensor::gst {

Model::Model(SessionRequest request) : request_(std::move(request)) {
  try {
    session_ = std::make_unique<Session>(request_);
  } catch (const Error& error) {
    if (!request_.is_for_graphs) throw;
    give_up_graphs(error);
  }
}

void Model::plan(const std::vector<FeedType>& types, int64_t capacity) {
  runner_.reset();
  const auto make = [&] {
    return std::make_unique<Runner>(*session_, types, capacity, request_.is_for_graphs);
  };
  if (request_.is_for_graphs) {
    try {
      // A failed recording leaves CUDA's last error with its thread, for the next launch to report.
      runner_ = std::async(std::launch::async, make).get();
      return;
    } catch (const Error& error) {
      give_up_graphs(error);
    }
  }
  runner_ = make();
}

void Model::give_up_graphs(const Error& cause) {
  why_no_graphs_ = cause.what();
  request_.is_for_graphs = false;
  session_ = std::make_unique<Session>(request_);
}

}  // namespace cudatensor::gst
