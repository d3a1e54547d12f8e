#include "gst/api/releases.hpp"

#include <chrono>
#include <condition_variable>
#include <deque>
#include <map>
#include <thread>

#include "gst/api/boundary.hpp"
#include "tensor/graph.hpp"
#include "tensor/shared_library.hpp"

namespace cudatensor::gst {
namespace {

class Releases {
 public:
  // Never destroyed: at exit its thread may be waiting for an interpreter that has gone.
  static Releases& instance() {
    static auto& releases = *new Releases;
    return releases;
  }

  void add(std::function<void()> release) {
    const std::lock_guard lock(mutex_);
    pending_.push_back(std::move(release));
    ++added_;
    changed_.notify_all();
  }

  void wait_for_those_added() {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&, due = added_] { return done_ >= due; });
  }

 private:
  Releases() { std::thread(&Releases::run, this).detach(); }

  void run() {
    std::unique_lock lock(mutex_);
    for (;;) {
      changed_.wait(lock, [&] { return !pending_.empty(); });
      std::function<void()> release = std::move(pending_.front());
      pending_.pop_front();
      lock.unlock();
      std::exchange(release, nullptr)();
      lock.lock();
      ++done_;
      changed_.notify_all();
    }
  }

  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<std::function<void()>> pending_;
  uint64_t added_ = 0;
  uint64_t done_ = 0;
};

// On the releases' thread. One wait serves all who had asked before it began.
void wait_for_work(const Device& device, std::chrono::steady_clock::time_point asked) {
  static auto& last_begun = *new std::map<CUctx_st*, std::chrono::steady_clock::time_point>;
  static const auto synchronize = nvidia_driver().find<int()>("cuCtxSynchronize");
  auto& begun = last_begun[device.info().context];
  if (begun > asked) return;
  begun = std::chrono::steady_clock::now();
  const DeviceScope scope(device);
  const auto turn = hold_off_recording();
  synchronize();
}

}  // namespace

void release_later(std::function<void()> release) { Releases::instance().add(std::move(release)); }

void release_after_all_work(std::shared_ptr<Storage> storage, const Device& device) {
  release_later([storage = std::move(storage), device, asked = std::chrono::steady_clock::now()] {
    guard(nullptr, [&] { wait_for_work(device, asked); });
  });
}

}  // namespace cudatensor::gst

void gst_cuda_tensor_wait_for_releases() {
  using namespace cudatensor::gst;
  guard(nullptr, [] { Releases::instance().wait_for_those_added(); });
}
