#include "gst/api/foreign.hpp"

#include <condition_variable>
#include <deque>
#include <thread>

#include "gst/api/boundary.hpp"
#include "gst/api/streams.hpp"
#include "gst/core/identity.hpp"

namespace cudatensor::gst {
namespace {

// Whoever drops a tensor last may be a streaming thread, which must not wait for the GPU, and may
// hold a lock that the owner of Python's GIL is waiting for. So releases have a thread to
// themselves, and nothing waits for it unasked.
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
      const std::function<void()> release = std::move(pending_.front());
      pending_.pop_front();
      lock.unlock();
      release();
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

std::unique_ptr<Storage> borrow_from_gpu(const ForeignTensor& foreign, const SharedTensor* input) {
  const Storage* beside = input != nullptr ? input->storage.get() : nullptr;
  if (beside != nullptr && beside->device().info().ordinal != foreign.device) beside = nullptr;
  const Stream writer = callers_stream(
      foreign.stream, beside != nullptr ? beside->device() : Device::cuda(foreign.device));
  const bool shares_context = beside != nullptr && beside->device() == writer.device();

  // On the host's stream, dropping the allocation waits for all work on it, and touches no stream
  // of the caller's.
  auto storage = std::make_unique<Storage>(
      Allocation::borrow(const_cast<void*>(foreign.data), foreign.type.bytes(), host_stream()),
      shares_context ? beside->downloads() : Imports::of(foreign.device).downloads);
  const Event written = writer.record();
  storage->set_written(written);
  storage->end_read(written);
  return storage;
}

}  // namespace

SharedTensor adopt(ForeignTensor foreign, const SharedTensor* input) {
  const TensorType& type = foreign.type;
  require(type.shape.rank() > 0, "a tensor needs one axis at least");
  require(foreign.data != nullptr || type.bytes() == 0, "the data of ", type.dtype, type.shape,
          " is NULL");
  require(reinterpret_cast<uintptr_t>(foreign.data) % size_of(type.dtype) == 0, "the data at ",
          foreign.data, " is not aligned for ", type.dtype);
  require(foreign.device >= GST_CUDA_TENSOR_HOST, "the device is ", foreign.device,
          "; it must be a GPU's number, or -1 for the host");

  SharedTensor tensor{.type = type};
  if (input != nullptr) inherit_slots(tensor, *input);
  auto storage = foreign.device == GST_CUDA_TENSOR_HOST
                     ? std::make_unique<Storage>(foreign.data, type.bytes(), nullptr)
                     : borrow_from_gpu(foreign, input);
  const auto hand_over = [&releases = Releases::instance(),
                          release = std::move(foreign.release)](Storage* dropped) {
    releases.add([dropped, release] {
      delete dropped;
      release();
    });
  };
  tensor.storage = {storage.release(), hand_over};
  return tensor;
}

}  // namespace cudatensor::gst

using namespace cudatensor;
using namespace cudatensor::gst;

GstCudaTensor* gst_cuda_tensor_new_wrapped(gconstpointer data, GstCudaTensorDType dtype,
                                           guint n_dims, const gint64* dims, gint device,
                                           gpointer stream, const GstCudaTensor* input,
                                           GDestroyNotify release, gpointer user_data,
                                           GError** error) {
  return guard(error, [&] {
    require(gst_cuda_tensor_dtype_get_name(dtype) != nullptr, "there is no type number ", dtype);
    require(dims != nullptr || n_dims == 0, "dims is NULL");
    const TensorType type{static_cast<DType>(dtype), {dims, dims + n_dims}};
    const auto notify = [=] {
      if (release != nullptr) release(user_data);
    };
    return new GstCudaTensor(adopt({data, type, device, stream, notify}, input));
  });
}

void gst_cuda_tensor_wait_for_releases() {
  guard(nullptr, [] { Releases::instance().wait_for_those_added(); });
}
