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

// One for each device, for as long as anyone uses it. Null if it has no such hardware.
std::shared_ptr<void> handle_for(const Device& device) {
  static std::mutex mutex;
  static std::map<CUctx_st*, std::weak_ptr<void>> handles;
  const std::lock_guard lock(mutex);
  std::weak_ptr<void>& known = handles[device.info().context];
  std::shared_ptr<void> handle = known.lock();
  const DeviceScope scope(device);
  if (void* made = nullptr;
      !handle && NvJpeg::get()->create(NvJpeg::kHardwareBackend, nullptr, nullptr, 0, &made) == 0)
    known = handle = owned_on(device, made, NvJpeg::get()->destroy);
  return handle;
}

}  // namespace

std::unique_ptr<JpegHardware> JpegHardware::open(Engine& engine, GstPad* pad) {
  const Device& device = engine.stream().device();
  std::shared_ptr<void> handle =
      device.is_cuda() && NvJpeg::get() != nullptr ? handle_for(device) : nullptr;
  return std::unique_ptr<JpegHardware>(handle ? new JpegHardware(engine, pad, std::move(handle))
                                              : nullptr);
}

JpegHardware::JpegHardware(Engine& engine, GstPad* pad, std::shared_ptr<void> handle)
    : engine_(engine), pad_(pad), stream_(engine.stream().device()), handle_(std::move(handle)) {
  const DeviceScope scope(stream_.device());
  void* state = nullptr;
  if (const int status = NvJpeg::get()->create_state(handle_.get(), &state); status != 0)
    throw CudaError(concat("cannot start a JPEG decoder: nvJPEG's status is ", status));
  state_ = owned_on(stream_.device(), state, NvJpeg::get()->destroy_state);
}

std::vector<Decoded> JpegHardware::decode(std::span<const Jpeg> jpegs) {
  Job job(engine_, pad_);
  std::vector<Decoded> frames;
  std::vector<const uint8_t*> files;
  std::vector<size_t> sizes;
  std::vector<NvJpeg::Planes> outputs(jpegs.size());
  for (const Jpeg& jpeg : jpegs) {
    const auto storage = job.allocate_output(jpeg.info.size);
    for (int plane = 0; plane < 3; ++plane) {
      outputs[frames.size()].data[plane] = storage->data() + jpeg.info.offset[plane];
      outputs[frames.size()].strides[plane] = jpeg.info.stride[plane];
    }
    frames.push_back(jpeg.frame_of(make_buffer(storage)));
    files.push_back(jpeg.file.data());
    sizes.push_back(jpeg.file.size());
  }
  stream_.wait(job.stream().record());
  const DeviceScope scope(stream_.device());
  const NvJpeg& library = *NvJpeg::get();
  int status = library.begin_batch(handle_.get(), state_.get(), static_cast<int>(jpegs.size()), 1,
                                   NvJpeg::kYuvPlanes);
  if (status == 0) {
    status = library.decode_batch(handle_.get(), state_.get(), files.data(), sizes.data(),
                                  outputs.data(), stream_.handle());
  }
  // It may still be reading the files.
  stream_.record().synchronize();
  job.finish();
  if (status == 0) return frames;
  GST_INFO("nvJPEG refuses one of %zu pictures with the status %d", jpegs.size(), status);
  return {};
}

}  // namespace cudatensor::gst
