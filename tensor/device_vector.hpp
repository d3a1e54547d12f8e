#pragma once

#include <algorithm>
#include <type_traits>
#include <utility>
#include <vector>

#include "tensor/copy.hpp"
#include "tensor/device_tensor.hpp"

namespace cudatensor {

/// How a DeviceVector that is full gets more room.
enum class Growth {
  doubling,  ///< At least twice as much, so that appending takes constant time on average.
  exact,     ///< Only what is needed.
};

/// A growing array on a stream. Growing moves the items in stream order, and the old memory is
/// freed only behind the work that was queued before; so a kernel can go on reading an old view.
template <class T>
class DeviceVector {
  static_assert(std::is_trivially_copyable_v<T>);

 public:
  explicit DeviceVector(Stream stream, MemorySpace space = MemorySpace::device)
      : stream_(std::move(stream)), space_(space) {}

  int64_t size() const { return memory_ ? size_ : 0; }
  int64_t capacity() const { return static_cast<int64_t>(memory_.size() / sizeof(T)); }
  bool empty() const { return size() == 0; }
  const Stream& stream() const { return stream_; }

  T* data() { return static_cast<T*>(memory_.data()); }
  const T* data() const { return static_cast<const T*>(memory_.data()); }
  Tensor<T, 1> view() { return {data(), {size()}}; }
  Tensor<const T, 1> view() const { return {data(), {size()}}; }

  /// `items` may be in any memory, this vector's too. Ordinary host memory can be dropped when the
  /// call returns; any other must stay valid until the stream has done the copy.
  void append(const T* items, int64_t count, Growth growth = Growth::doubling) {
    require(count >= 0, "append: the count is ", count);
    const Allocation outgrown = make_room(size() + count, growth);
    copy_bytes(items, data() + size_, bytes_for(count), stream_);
    size_ += count;
  }

  void append(const std::vector<T>& items, Growth growth = Growth::doubling) {
    append(items.data(), static_cast<int64_t>(items.size()), growth);
  }

  void reserve(int64_t count) { make_room(count, Growth::exact); }

  /// New items are zero.
  void resize(int64_t count, Growth growth = Growth::doubling) {
    make_room(count, growth);
    if (count > size_) zero_bytes(data() + size_, bytes_for(count - size_), stream_);
    // What is cut off will be overwritten, and another stream may still be reading it.
    if (count < size_) memory_.order_after_use(stream_);
    size_ = count;
  }

  /// Keeps the memory.
  void clear() { resize(0); }

  void shrink_to_fit() {
    if (capacity() > size()) move_to(size());
  }

  /// Waits for the stream.
  std::vector<T> to_host() const {
    std::vector<T> items(size());
    copy_bytes(data(), items.data(), bytes_for(size()), stream_);
    stream_.synchronize();
    return items;
  }

  /// For work on another stream: today's items are neither freed nor overwritten before `event`.
  void keep_until(const Event& event) {
    if (memory_) memory_.keep_until(event);
  }

 private:
  static size_t bytes_for(int64_t count) { return DeviceTensor<T, 1>::bytes_for({count}); }

  // Both return the old memory, if they replace it.
  Allocation make_room(int64_t count, Growth growth) {
    require(count >= 0, "DeviceVector: a size cannot be ", count);
    size_ = size();  // It is stale in a vector that was moved from.
    if (count <= capacity()) return {};
    return move_to(growth == Growth::doubling ? std::max(count, 2 * capacity()) : count);
  }

  Allocation move_to(int64_t capacity) {
    Allocation next =
        capacity > 0 ? Allocation(bytes_for(capacity), stream_, space_) : Allocation();
    copy_bytes(data(), next.data(), bytes_for(size()), stream_);
    return std::exchange(memory_, std::move(next));
  }

  Stream stream_;
  MemorySpace space_;
  Allocation memory_;
  int64_t size_ = 0;
};

}  // namespace cudatensor
