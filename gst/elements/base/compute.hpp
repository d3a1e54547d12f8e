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
    table.add("max-memory", &ComputeSettings::max_memory,
              "The bytes that the output pool may grow to; it holds two outputs at least. At the "
              "bound the element waits for downstream");
    table.changeable_while_running();
  }
};

class ComputeElement : public Element {
 public:
  using Element::Element;

  void open() override;
  void close() override;
  void start() override;
  void stop() override;

 protected:
  virtual ComputeSettings compute_settings() const = 0;

  /// From start() to stop().
  Engine& engine() { return *engine_; }

  /// Null on the CPU.
  Ref<GstContext> cuda_context() const;

  /// Gives our CUDA context to a neighbour that asks for one.
  bool answer_context(GstQuery* query) const;

  /// For video in system memory, offers a pinned pool if the query has none yet. For video in CUDA
  /// memory, asks for `held` buffers more, so that upstream need not allocate them later.
  void propose_pool(GstQuery* query, unsigned held);

  /// Says that we read any stride, offset and crop.
  static void propose_video_metas(GstQuery* query);

 private:
  Ref<GstContext> find_context(int device_id) const;
  Ref<GstContext> announce_primary_context(int device_id) const;
  void warn_of_fallback(const char* cause) const;

  std::optional<std::pair<Backend, int>> opened_with_;
  Device device_ = Device::cpu();
  std::unique_ptr<Engine> engine_;

  mutable std::mutex mutex_;
  Ref<GstContext> context_;
};

}  // namespace cudatensor::gst
