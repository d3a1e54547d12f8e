#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <vector>

#include "tensor/stream.hpp"

namespace cudatensor {

/// Memory, and the work that may still be using it: that on its stream, and that before its events.
/// It is freed behind that work. Internal: an Allocation holds one, and a Pool the idle ones.
class Block {
 public:
  Block(size_t bytes, const Device& device, MemorySpace space, Stream stream);
  Block(void* data, size_t bytes, Stream stream, std::shared_ptr<void> owner);
  Block(const Block&) = delete;
  Block& operator=(const Block&) = delete;
  ~Block();

  void* data() const { return data_; }
  size_t capacity() const { return capacity_; }
  const Stream& stream() const { return stream_; }

  void keep_until(const Event& event);

  /// Orders `stream` after all earlier use.
  void order_after_use(const Stream& stream);

  /// Does that, and makes the stream the block's own.
  void hand_to(const Stream& stream);

 private:
  Device device_;
  std::optional<MemorySpace> space_;  // None for memory that is not ours to free.
  std::shared_ptr<void> owner_;
  Stream stream_;
  size_t capacity_;
  void* data_;
  std::vector<Event> uses_;
};

/// Uninitialised bytes: owned, leased from a Pool, or borrowed. Move-only. It may be dropped while
/// work on its stream still uses it; tell it about work on other streams with keep_until().
class Allocation {
 public:
  Allocation() = default;
  Allocation(size_t bytes, const Stream& stream, MemorySpace space = MemorySpace::device);

  /// Someone else's memory, which is never freed. If there is an `owner`, dropping the allocation
  /// waits for the work on the memory and then lets go of the owner.
  static Allocation borrow(void* data, size_t bytes, const Stream& stream,
                           std::shared_ptr<void> owner = nullptr);

  Allocation(Allocation&&) noexcept = default;
  Allocation& operator=(Allocation&&) noexcept = default;
  Allocation(const Allocation&) = delete;
  Allocation& operator=(const Allocation&) = delete;
  ~Allocation() = default;

  explicit operator bool() const { return block_ != nullptr; }
  void* data() const { return block_ ? block_->data() : nullptr; }
  size_t size() const { return block_ ? size_ : 0; }
  const Stream& stream() const { return block_->stream(); }

  /// The memory is neither reused nor freed before `event`.
  void keep_until(const Event& event) { block_->keep_until(event); }

  /// Orders `stream` after all work that may use the memory, so that it can be overwritten.
  void order_after_use(const Stream& stream) { block_->order_after_use(stream); }

 private:
  friend class Pool;

  Allocation(std::shared_ptr<Block> block, size_t size) : block_(std::move(block)), size_(size) {}

  std::shared_ptr<Block> block_;  // Never shared; its deleter frees it or hands it back.
  size_t size_ = 0;
};

}  // namespace cudatensor
