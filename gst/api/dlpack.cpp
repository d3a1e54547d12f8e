#include "gst/api/boundary.hpp"
#include "gst/api/dlpack_abi.hpp"
#include "gst/api/foreign.hpp"
#include "gst/api/releases.hpp"
#include "gst/api/streams.hpp"

using namespace cudatensor;
using namespace cudatensor::gst;
using dlpack::DeviceKind;
using dlpack::NumberKind;

namespace {

dlpack::ItemType item_type_of(DType dtype) {
  const NumberKind kind = visit_dtype(dtype, [&](auto item) {
    if (dtype == DType::bfloat16) return NumberKind::bfloat;
    if (is_float(dtype)) return NumberKind::ieee_float;
    return std::is_signed_v<decltype(item)> ? NumberKind::integer : NumberKind::unsigned_integer;
  });
  return {kind, static_cast<uint8_t>(8 * size_of(dtype)), 1};
}

DType dtype_in(const dlpack::View& view) {
  for (size_t i = 0; i < kDTypeCount; ++i) {
    if (item_type_of(static_cast<DType>(i)) == view.type) return static_cast<DType>(i);
  }
  throw InvalidArgument(concat("the DLPack type (code ", static_cast<int>(view.type.kind), ", ",
                               +view.type.bits, " bits, ", view.type.lanes,
                               " lanes) is not an integer or a float of 8 to 64 bits; convert it"));
}

int device_in(const dlpack::View& view) {
  switch (view.device_kind) {
    case DeviceKind::cpu:
    case DeviceKind::cuda_pinned: return GST_CUDA_TENSOR_HOST;
    case DeviceKind::cuda:
    case DeviceKind::cuda_managed:
      require(view.device >= 0, "the DLPack tensor's CUDA device is ", view.device);
      return view.device;
  }
  throw InvalidArgument(concat("the DLPack device type ", static_cast<int>(view.device_kind),
                               " is neither the CPU nor a CUDA device"));
}

TensorType type_in(const dlpack::View& view) {
  if (view.rank == 0) return {dtype_in(view), {1}};
  require(view.rank > 0 && view.sizes != nullptr, "the DLPack tensor has no shape");
  const TensorType type{dtype_in(view), {view.sizes, view.sizes + view.rank}};
  if (view.strides == nullptr || type.bytes() == 0) return type;
  const Shape strides(view.strides, view.strides + view.rank);
  require(AnyConstTensor(nullptr, type.dtype, type.shape, strides).is_contiguous(), "the strides ",
          strides, " of ", type.dtype, type.shape,
          " are not contiguous in C order; make a contiguous copy first");
  return type;
}

template <class Managed>
GstCudaTensor* import_from(Managed& managed, void* stream, const GstCudaTensor* input) {
  const dlpack::View& view = managed.view;
  const auto release = [&managed] {
    if (managed.deleter != nullptr) managed.deleter(&managed);
  };
  const auto* data = static_cast<const std::byte*>(view.data);
  return new GstCudaTensor(adopt({data != nullptr ? data + view.byte_offset : nullptr,
                                  type_in(view), device_in(view), stream, release},
                                 input));
}

// The deleter may run on another thread, where the per-thread stream is another. The legacy default
// stream waits for those of all threads.
Stream for_any_thread(const Stream& stream) {
  constexpr uintptr_t kPerThread = 2;
  const bool is_per_thread = reinterpret_cast<uintptr_t>(stream.handle()) == kPerThread;
  return is_per_thread ? Stream(stream.device(), nullptr) : stream;
}

template <class Managed>
class Export {
 public:
  static Managed* of(GstCudaTensor& tensor, GstCudaTensorExport how, void* stream) {
    require(how <= GST_CUDA_TENSOR_EXPORT_ON_BRIEF_STREAM, "there is no way of exporting number ",
            how);
    return &(new Export(tensor, how, stream))->managed_;
  }

 private:
  Export(GstCudaTensor& tensor, GstCudaTensorExport how, void* stream)
      : storage_(tensor.storage), sizes_(tensor.type.shape), strides_(sizes_.dense_strides()) {
    const bool on_gpu = storage_->device().is_cuda() && how != GST_CUDA_TENSOR_EXPORT_ON_HOST;
    if (on_gpu && how != GST_CUDA_TENSOR_EXPORT_UNORDERED) {
      const Stream reader = callers_stream(stream, storage_->device());
      storage_->begin_read(reader);
      if (how == GST_CUDA_TENSOR_EXPORT_ON_STREAM || is_default(reader.handle())) {
        reader_ = for_any_thread(reader);
      } else {
        readers_device_ = reader.device();
      }
    }
    managed_.view = {on_gpu ? tensor.view().data() : const_cast<void*>(tensor.host_view().data()),
                     on_gpu ? DeviceKind::cuda : DeviceKind::cpu,
                     on_gpu ? storage_->device().info().ordinal : 0,
                     sizes_.rank(),
                     item_type_of(tensor.type.dtype),
                     &sizes_[0],
                     &strides_[0]};
    managed_.owner = this;
    managed_.deleter = [](Managed* managed) { delete static_cast<Export*>(managed->owner); };
  }

  // Recording fails only in a context that is lost or closing, where nothing reads any more.
  ~Export() {
    guard(nullptr, [&] {
      if (reader_) storage_->end_read(reader_->record());
      if (readers_device_) release_after_all_work(std::move(storage_), *readers_device_);
    });
  }

  std::shared_ptr<Storage> storage_;
  Shape sizes_;
  Shape strides_;
  std::optional<Stream> reader_;
  std::optional<Device> readers_device_;  // Instead, if the stream may be gone by the end.
  Managed managed_{};
};

}  // namespace

GstCudaTensor* gst_cuda_tensor_from_dlpack(DLManagedTensorVersioned* managed, gpointer stream,
                                           const GstCudaTensor* input, GError** error) {
  return guard(error, [&] {
    auto& versioned = given(managed, "managed");
    require(versioned.major == dlpack::kMajorVersion, "the tensor is of DLPack ", versioned.major,
            '.', versioned.minor, ", and only version ", dlpack::kMajorVersion, " can be read");
    return import_from(versioned, stream, input);
  });
}

GstCudaTensor* gst_cuda_tensor_from_dlpack_legacy(DLManagedTensor* managed, gpointer stream,
                                                  const GstCudaTensor* input, GError** error) {
  return guard(error, [&] { return import_from(given(managed, "managed"), stream, input); });
}

DLManagedTensorVersioned* gst_cuda_tensor_to_dlpack(GstCudaTensor* tensor, GstCudaTensorExport how,
                                                    gpointer stream, GError** error) {
  return guard(error, [&] {
    return Export<DLManagedTensorVersioned>::of(given(tensor, "tensor"), how, stream);
  });
}

DLManagedTensor* gst_cuda_tensor_to_dlpack_legacy(GstCudaTensor* tensor, GstCudaTensorExport how,
                                                  gpointer stream, GError** error) {
  return guard(error,
               [&] { return Export<DLManagedTensor>::of(given(tensor, "tensor"), how, stream); });
}
