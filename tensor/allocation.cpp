#include "tensor/allocation.hpp"

#include <algorithm>
#include <utility>

#include "tensor/error.hpp"
#include "tensor/faults.hpp"
#include "tensor/runtime.hpp"

namespace cudatensor {

Block::Block(size_t bytes, const Device& device, MemorySpace space, Stream stream)
    : device_(device),
      space_(space),
      stream_(std::move(stream)),
      capacity_(std::max<size_t>(bytes, 1)),
      data_(device.runtime().allocate(capacity_, space, stream_.handle())) {
  faults::count_blocks(1);
}

Block::Block(void* data, size_t bytes, Stream stream, std::shared_ptr<void> owner)
    : device_(stream.device()),
      owner_(std::move(owner)),
      stream_(std::move(stream)),
      capacity_(bytes),
      data_(data) {}

Block::~Block() {
  try {
    order_after_use(stream_);
    if (owner_) stream_.synchronize();
  } catch (const CudaError&) {
    // The context is lost, and with it the work that we would have waited for.
  }
  if (!space_) return;
  device_.runtime().deallocate(data_, *space_, stream_.handle());
  faults::count_blocks(-1);
}

void Block::keep_until(const Event& event) {
  // Asking CUDA takes time, and is needed only for memory that is read on ever new streams.
  constexpr size_t kManyUses = 16;
  const bool has_many = uses_.size() >= kManyUses;
  const auto is_moot = [&](const Event& use) {
    return event.covers(use) || (has_many && use.is_done());
  };
  uses_.erase(std::remove_if(uses_.begin(), uses_.end(), is_moot), uses_.end());
  uses_.push_back(event);
}

void Block::order_after_use(const Stream& stream) {
  for (const Event& use : uses_) stream.wait(use);
  if (stream != stream_) stream.wait(stream_.record());
}

void Block::hand_to(const Stream& stream) {
  order_after_use(stream);
  uses_.clear();
  stream_ = stream;
}

Allocation::Allocation(size_t bytes, const Stream& stream, MemorySpace space)
    : Allocation(std::make_shared<Block>(bytes, stream.device(), space, stream), bytes) {}

Allocation Allocation::borrow(void* data, size_t bytes, const Stream& stream,
                              std::shared_ptr<void> owner) {
  require(data != nullptr || bytes == 0, "borrow: ", bytes, " bytes at a null pointer");
  return {std::make_shared<Block>(data, bytes, stream, std::move(owner)), bytes};
}

}  // namespace cudatensor
