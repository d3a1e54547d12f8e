// A model in ONNX Runtime, in our own terms.
#pragma once

#include <map>
#include <memory>
#include <span>

#include "gst/elements/analyze/infer/signature.hpp"

namespace cudatensor::gst {

enum class Provider { automatic, cuda, tensorrt, cpu };

struct SessionRequest {
  std::string path;
  Provider provider;  ///< Not `automatic`.
  Device device;
  std::map<std::string, std::string> options;
  bool is_for_graphs = false;  ///< A model that cannot be recorded as a CUDA graph is then refused.
};

/// Its calls throw Error, naming the file. Their tensors are dense, in the memory of stream().
class Session {
 public:
  explicit Session(const SessionRequest& request);
  ~Session();

  const Signature& signature() const { return signature_; }

  /// Its own, so that it can be planned while another model runs.
  const Stream& stream() const { return stream_; }

  struct Outputs {
    std::vector<AnyConstTensor> views;
    std::shared_ptr<void> owner;  ///< It may be dropped while work on stream() reads the views.
  };

  /// Waits for the work before it on the stream, and for its own.
  Outputs run(std::span<const AnyTensor> inputs);

  /// Only queues the work, to be recorded in a graph. The graph is valid until the next run().
  void queue(std::span<const AnyTensor> inputs, std::span<const AnyTensor> outputs);

 private:
  struct Handles;

  Stream stream_;
  Signature signature_;
  std::unique_ptr<Handles> handles_;
};

}  // namespace cudatensor::gst
