#include "tensor/pool.hpp"

#include <condition_variable>
#include <map>
#include <mutex>
#include <utility>
#include <vector>

namespace cudatensor {

struct Pool::Shelf {
  Shelf(Device on, size_t bound, MemorySpace in)
      : device(std::move(on)), max_bytes(bound), space(in) {}

  bool has_room_for(size_t bytes) const {
    return leases < guaranteed_leases || idle.lower_bound(bytes) != idle.end() ||
           (bytes <= max_bytes && leased_bytes <= max_bytes - bytes);
  }

  std::unique_ptr<Block> take(std::multimap<size_t, std::unique_ptr<Block>>::iterator place) {
    idle_bytes -= place->first;
    return std::move(idle.extract(place).mapped());
  }

  // Ends a lease of `bytes`. `block` is null if it could not be allocated.
  void give_back(size_t bytes, std::unique_ptr<Block> block) {
    const std::lock_guard lock(mutex);
    --leases;
    leased_bytes -= bytes;
    if (block) {
      idle_bytes += bytes;
      idle.emplace(bytes, std::move(block));
    }
    returned.notify_all();
  }

  const Device device;
  const size_t max_bytes;
  const MemorySpace space;

  std::mutex mutex;
  std::condition_variable returned;
  std::multimap<size_t, std::unique_ptr<Block>> idle;  // By capacity.
  size_t idle_bytes = 0;
  size_t leased_bytes = 0;
  size_t leases = 0;
  size_t guaranteed_leases = 2;
  size_t allocations = 0;
};

Pool::Pool(const Device& device, size_t max_bytes, MemorySpace space)
    : shelf_(std::make_shared<Shelf>(device, max_bytes, space)) {}

Pool::~Pool() = default;

Allocation Pool::acquire(size_t bytes, const Stream& stream) {
  for (;;) {
    if (Allocation lease = try_acquire(bytes, stream, std::chrono::hours(1))) return lease;
  }
}

Allocation Pool::try_acquire(size_t bytes, const Stream& stream,
                             std::chrono::milliseconds timeout) {
  Shelf& shelf = *shelf_;
  require(
      stream.device() == shelf.device || (shelf.space == MemorySpace::pinned && !stream.is_cuda()),
      "Pool: the stream is not on the pool's device, the ", shelf.device.info().name);

  std::unique_ptr<Block> block;
  std::vector<std::unique_ptr<Block>> outgrown;
  std::unique_lock lock(shelf.mutex);
  if (!shelf.returned.wait_for(lock, timeout, [&] { return shelf.has_room_for(bytes); })) return {};
  if (const auto fit = shelf.idle.lower_bound(bytes); fit != shelf.idle.end()) {
    block = shelf.take(fit);
  } else {
    // Whatever is idle is too small. Dropping one for each new block keeps the pool from filling
    // with old sizes, and lets work that mixes sizes settle.
    while (!shelf.idle.empty() &&
           (outgrown.empty() || shelf.leased_bytes + shelf.idle_bytes + bytes > shelf.max_bytes)) {
      outgrown.push_back(shelf.take(shelf.idle.begin()));
    }
    ++shelf.allocations;
  }
  const size_t capacity = block ? block->capacity() : std::max<size_t>(bytes, 1);
  ++shelf.leases;
  shelf.leased_bytes += capacity;
  lock.unlock();

  outgrown.clear();
  try {
    if (!block) block = std::make_unique<Block>(capacity, shelf.device, shelf.space, stream);
    block->hand_to(stream);
  } catch (...) {
    shelf.give_back(capacity, nullptr);
    throw;
  }
  const auto end_lease = [home = std::weak_ptr(shelf_), capacity](Block* leased) {
    std::unique_ptr<Block> owned(leased);
    if (const auto alive = home.lock()) alive->give_back(capacity, std::move(owned));
  };
  return {std::shared_ptr<Block>(block.release(), end_lease), bytes};
}

void Pool::guarantee_leases(size_t count) {
  const std::lock_guard lock(shelf_->mutex);
  shelf_->guaranteed_leases = count;
  shelf_->returned.notify_all();
}

Pool::Usage Pool::usage() const {
  const std::lock_guard lock(shelf_->mutex);
  return {shelf_->leased_bytes + shelf_->idle_bytes, shelf_->leases, shelf_->allocations};
}

}  // namespace cudatensor
