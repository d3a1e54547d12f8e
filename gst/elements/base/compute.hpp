// What every computing element needs: a backend, the pipeline's CUDA context, and an engine.
#pragma once

#include <memory>
#include <mutex>
#include <optional>

#include "gst/core/engine.hpp"
#include "gst/elements/base/element.hpp"

namespace cudatensor::gst {

enum class Backend { automatic, cuda, cpu };

struct ComputeSettings {
  Backend backend = Backend::automatic;
  int cuda_device_id = -1;
  uint64_t max_memory = uint64_t{1} << 30;

  static GType backend_type();

  template <class Settings>
  static void describe(PropertyTable<Settings>& table) {
    table.fixed_while_running();
    table.add("backend", &ComputeSettings::backend, "Where the work runs", backend_type());
    table.add("cuda-device-id", &ComputeSettings::cuda_device_id,
              "The GPU to use (-1: that of the pipeline's other CUDA elements, else the first)");
    table.range(-1);
    table.add("max-memory", &ComputeSettings::max_memory,
              "The bytes that the output pool may grow to; it holds two outputs at least. At the "
              "bound the element waits for downstream");
    table.changeable_while_running();
  }
};

/// Where an element works: its device from READY on, and its engine from PAUSED on.
class Compute {
 public:
  explicit Compute(const Element& owner) : owner_(owner) {}

  void open(const ComputeSettings& settings);
  void close();
  void start(const ComputeSettings& settings);
  void stop() { engine_.reset(); }

  /// From start() to stop().
  Engine& engine() { return *engine_; }

  /// Null on the CPU.
  Ref<GstContext> cuda_context() const;

  /// Before READY it is not known whether there is a GPU.
  bool may_have_cuda() const {
    return kWithCuda && (GST_STATE(element()) == GST_STATE_NULL || cuda_context());
  }

  /// Gives our CUDA context to a neighbour that asks for one.
  bool answer_context(GstQuery* query) const;

  /// For video in system memory, offers a pinned pool if the query has none yet. For video in CUDA
  /// memory, asks for `held` buffers more, so that upstream need not allocate them later.
  void propose_pool(GstQuery* query, unsigned held);

 private:
  GstElement* element() const { return owner_.element(); }
  Ref<GstContext> find_context(int device_id) const;
  Ref<GstContext> announce_primary_context(int device_id) const;
  void warn_of_fallback(const char* cause) const;

  const Element& owner_;
  std::optional<std::pair<Backend, int>> opened_with_;
  Device device_ = Device::cpu();
  std::unique_ptr<Engine> engine_;

  mutable std::mutex mutex_;
  Ref<GstContext> context_;
};

/// An element, of the class Base, whose Compute follows its state.
template <class Base>
class Computing : public Base {
 public:
  using Base::Base;

  void open() override { compute_.open(compute_settings()); }
  void close() override { compute_.close(); }

  void start() override {
    compute_.start(compute_settings());
    Base::start();
  }

  void stop() override {
    Base::stop();
    compute_.stop();
  }

 protected:
  virtual ComputeSettings compute_settings() const = 0;

  Compute& compute() { return compute_; }
  Engine& engine() { return compute_.engine(); }

 private:
  Compute compute_{*this};
};

using ComputeElement = Computing<Element>;

/// Says that we read any stride, offset and crop.
void propose_video_metas(GstQuery* query);

}  // namespace cudatensor::gst
