#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <memory>

#include "tensor/allocation.hpp"
#include "tensor/device_tensor.hpp"

namespace cudatensor {

/// Recycles memory in stream order: what is handed back is leased again at once, and the new
/// holder's stream waits for the old work, so the host does not. Safe to share between threads;
/// a lease may outlive the pool.
///
/// The pool grows on demand up to `max_bytes`, but always allows two leases.
class Pool {
 public:
  explicit Pool(const Device& device, size_t max_bytes = SIZE_MAX,
                MemorySpace space = MemorySpace::device);
  Pool(const Pool&) = delete;
  Pool& operator=(const Pool&) = delete;
  ~Pool();

  /// At the bound, waits for a lease to come back. To write pinned memory from the host, pass a
  /// stream on the CPU.
  Allocation acquire(size_t bytes, const Stream& stream);

  /// Like acquire(), but gives an empty Allocation after `timeout`.
  Allocation try_acquire(size_t bytes, const Stream& stream, std::chrono::milliseconds timeout);

  template <class T, int N>
  DeviceTensor<T, N> acquire(const int64_t (&sizes)[N], const Stream& stream) {
    Extents<N> extents{};
    std::copy_n(sizes, N, extents.values);
    return {extents, acquire(DeviceTensor<T, N>::bytes_for(extents), stream)};
  }

  /// Allows this many leases, instead of two, whatever their size.
  void guarantee_leases(size_t count);

  struct Usage {
    size_t bytes = 0;        ///< Leased and idle together.
    size_t leases = 0;       ///< Held now.
    size_t allocations = 0;  ///< Made so far.
  };
  Usage usage() const;

 private:
  struct Shelf;

  std::shared_ptr<Shelf> shelf_;
};

}  // namespace cudatensor
