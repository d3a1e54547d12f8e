#include "gst/media/jpeg_hardware.hpp"

#include <map>

#include "gst/core/memory.hpp"
#include "tensor/shared_library.hpp"

namespace cudatensor::gst {
namespace {

// The little that we use of nvJPEG is the same in CUDA 12 and 13, so the build needs no header.
struct NvJpeg : SharedLibrary {
  static constexpr int kHardwareBackend = 3;
  static constexpr int kYuvPlanes = 1;

  struct Planes {
    std::byte* data[4];
    size_t strides[4];
  };

  /// Null if it is not installed.
  static const NvJpeg* get() {
    static const std::optional<NvJpeg> found = []() -> std::optional<NvJpeg> {
      for (const char* file : {"libnvjpeg.so.13", "libnvjpeg.so.12"}) {
        try {
          return NvJpeg{{file, "JPEG is decoded on the CPU"}};
        } catch (const CudaError& error) {
          GST_INFO("%s", error.what());
        }
      }
      return std::nullopt;
    }();
    return found ? &*found : nullptr;
  }

  template <class Function>
  using Call = Function*;
  Call<int(int backend, void*, void*, unsigned flags, void** handle)> create =
      find<int(int, void*, void*, unsigned, void**)>("nvjpegCreateEx");
  Call<int(void* handle)> destroy = find<int(void*)>("nvjpegDestroy");
  Call<int(void* handle, void** state)> create_state =
      find<int(void*, void**)>("nvjpegJpegStateCreate");
  Call<int(void* state)> destroy_state = find<int(void*)>("nvjpegJpegStateDestroy");
  Call<int(void* handle, void* state, int count, int threads, int output)> begin_batch =
      find<int(void*, void*, int, int, int)>("nvjpegDecodeBatchedInitialize");
  using Decode = int(void* handle, void* state, const uint8_t* const* files, const size_t* sizes,
                     Planes* outputs, CUstream_st* stream);
  Call<Decode> decode_batch = find<Decode>("nvjpegDecodeBatched");
};

std::shared_ptr<void> owned_on(const Device& device, void* object, int (*destroy)(void*)) {
  return {object, [device, destroy](void* own) {
            const DeviceScope scope(device);
            destroy(own);
          }};
}

}  // namespace

std::shared_ptr<JpegHardware> JpegHardware::of(const Device& device) {
  if (!device.is_cuda() || NvJpeg::get() == nullptr) return nullptr;
  static auto& mutex = *new std::mutex;
  static auto& all = *new std::map<CUctx_st*, std::weak_ptr<JpegHardware>>;
  const std::lock_guard lock(mutex);
  std::weak_ptr<JpegHardware>& known = all[device.info().context];
  std::shared_ptr<JpegHardware> own = known.lock();
  const DeviceScope scope(device);
  if (void* handle = nullptr;
      !own && NvJpeg::get()->create(NvJpeg::kHardwareBackend, nullptr, nullptr, 0, &handle) == 0)
    known = own =
        std::make_shared<JpegHardware>(device, owned_on(device, handle, NvJpeg::get()->destroy));
  return own;
}

std::vector<std::optional<Decoded>> JpegHardware::decode(std::span<const Jpeg> jpegs, Job& job) {
  std::vector<std::optional<Decoded>> frames;
  Request own;
  for (const Jpeg& jpeg : jpegs) {
    const auto storage = job.allocate_output(jpeg.info.size);
    own.pictures.push_back({&jpeg, storage->data()});
    frames.emplace_back(jpeg.frame_of(make_buffer(storage)));
  }
  own.is_free = job.stream().record();
  std::unique_lock lock(mutex_);
  waiting_.push_back(&own);
  while (!own.is_done) {
    const auto lane = std::ranges::find(lanes_, false, &Lane::is_busy);
    own.is_taken || lane == lanes_.end() ? changed_.wait(lock) : serve(*lane, lock);
  }
  if (own.failure) std::rethrow_exception(own.failure);
  for (size_t i = 0; i < frames.size(); ++i) {
    if (!own.pictures[i].is_decoded) frames[i].reset();
  }
  return frames;
}

// Whichever thread finds a lane free decodes for those that wait.
void JpegHardware::serve(Lane& lane, std::unique_lock<std::mutex>& lock) {
  constexpr size_t kFullBatch = 56;
  std::vector<Request*> requests;
  std::vector<Picture*> batch;
  for (; !waiting_.empty() && batch.size() < kFullBatch; waiting_.pop_front()) {
    requests.push_back(waiting_.front());
    requests.back()->is_taken = true;
    for (Picture& picture : requests.back()->pictures) batch.push_back(&picture);
  }
  lane.is_busy = true;
  lock.unlock();
  std::exception_ptr failure;
  try {
    if (!lane.stream) lane.stream.emplace(device_);
    for (const Request* request : requests) lane.stream->wait(request->is_free);
    // Then each alone, so that a picture's pixels do not depend on its neighbours.
    if (!decode_batch(lane, batch) && batch.size() > 1) {
      for (Picture* picture : batch) decode_batch(lane, {&picture, 1});
    }
  } catch (const std::exception&) {
    failure = std::current_exception();
  }
  lock.lock();
  lane.is_busy = false;
  for (Request* request : requests) {
    request->failure = failure;
    request->is_done = true;
  }
  changed_.notify_all();
}

bool JpegHardware::decode_batch(Lane& lane, std::span<Picture* const> batch) {
  const NvJpeg& library = *NvJpeg::get();
  const DeviceScope scope(device_);
  if (void* state = nullptr; !lane.state) {
    if (const int status = library.create_state(handle_.get(), &state); status != 0)
      throw CudaError(concat("cannot start a JPEG decoder: nvJPEG's status is ", status));
    lane.state = owned_on(device_, state, library.destroy_state);
  }
  std::vector<const uint8_t*> files;
  std::vector<size_t> sizes;
  std::vector<NvJpeg::Planes> outputs;
  for (const Picture* picture : batch) {
    files.push_back(picture->jpeg->file.data());
    sizes.push_back(picture->jpeg->file.size());
    NvJpeg::Planes& output = outputs.emplace_back();
    for (int plane = 0; plane < 3; ++plane) {
      output.data[plane] = picture->planes + picture->jpeg->info.offset[plane];
      output.strides[plane] = picture->jpeg->info.stride[plane];
    }
  }
  int status = library.begin_batch(handle_.get(), lane.state.get(), static_cast<int>(batch.size()),
                                   1, NvJpeg::kYuvPlanes);
  if (status == 0)
    status = library.decode_batch(handle_.get(), lane.state.get(), files.data(), sizes.data(),
                                  outputs.data(), lane.stream->handle());
  // It may still be reading the files.
  lane.stream->record().synchronize();
  if (status != 0) GST_INFO("nvJPEG refuses %zu pictures with the status %d", batch.size(), status);
  for (Picture* picture : batch) picture->is_decoded = status == 0;
  return status == 0;
}

}  // namespace cudatensor::gst
