// DLPack in and out, against its own header.
#include <dlpack/dlpack.h>

#include "tests/gst/api/fixture.hpp"

#ifndef DLPACK_MAJOR_VERSION
struct DLManagedTensorVersioned {
  struct {
    uint32_t major, minor;
  } version;
  void* manager_ctx;
  void (*deleter)(DLManagedTensorVersioned*);
  uint64_t flags;
  DLTensor dl_tensor;
};
#endif

namespace cudatensor::test {
namespace {

using testing::Each;
using testing::ElementsAre;
using testing::FieldsAre;

template <class Managed>
auto owned(Managed* managed) {
  return std::unique_ptr<Managed, void (*)(Managed*)>(managed, managed->deleter);
}

class DLPack : public ApiTest {
 protected:
  DLDeviceType device_type() const { return stream().is_cuda() ? kDLCUDA : kDLCPU; }

  /// int32 [2,3] from 1 to 6, whose deleter counts its calls.
  template <class Managed = DLManagedTensorVersioned>
  Managed theirs() {
    if (items_.count() == 0) items_ = to_device<int32_t>({0, 1, 2, 3, 4, 5, 6}, {7});
    Managed managed{};
    managed.dl_tensor = {items_.data(), {device_type(), 0}, 2, {kDLInt, 32, 1}, shape_, nullptr, 4};
    managed.manager_ctx = &deletions;
    managed.deleter = [](Managed* self) { ++*static_cast<int*>(self->manager_ctx); };
    if constexpr (requires { managed.version; }) managed.version = {1, 3};
    return managed;
  }

  template <class Managed>
  void expect_to_describe(Managed* exported, const api::Tensor& image) const {
    const auto managed = owned(exported);
    const DLTensor& view = managed->dl_tensor;
    EXPECT_EQ(view.data, gst_cuda_tensor_get_data(image.get()));
    EXPECT_THAT(view.device, FieldsAre(device_type(), 0));
    EXPECT_THAT(view.dtype, FieldsAre(kDLUInt, 8, 1));
    EXPECT_THAT(std::span(view.shape, view.ndim), ElementsAre(1, 1, 64, 64));
    EXPECT_THAT(std::span(view.strides, view.ndim), ElementsAre(kPixels, kPixels, 64, 1));
    EXPECT_EQ(view.byte_offset, 0);
  }

  template <class Managed>
  void expect_to_import() {
    auto managed = theirs<Managed>();
    deletions = 0;
    api::Tensor tensor = api::Tensor::from_dlpack(&managed, stream().handle());
    EXPECT_EQ(tensor.dims(), (Dims{2, 3}));
    EXPECT_EQ(tensor.device(), device_number());
    EXPECT_EQ(gst_cuda_tensor_get_data(tensor.get()), items_.data() + 1);
    EXPECT_THAT(items_in<int32_t>(tensor), ElementsAre(1, 2, 3, 4, 5, 6));
    EXPECT_EQ(deletions, 0);
    tensor = {};
    gst_cuda_tensor_wait_for_releases();
    EXPECT_EQ(deletions, 1);
  }

  int deletions = 0;

 private:
  DeviceTensor<int32_t, 1> items_;
  int64_t shape_[2] = {2, 3};
};
TEST_ON_BOTH_BACKENDS(DLPack);

TEST_P(DLPack, AnExportPointsToOurMemory) {
  const api::Tensor image = image_of(1);
  DLManagedTensorVersioned* versioned = image.to_dlpack(stream().handle());
  EXPECT_EQ(versioned->version.major, 1);
  EXPECT_EQ(versioned->flags, 1) << "read-only";
  expect_to_describe(versioned, image);
  expect_to_describe(image.to_dlpack_legacy(stream().handle()), image);
  expect_to_describe(
      api::call(gst_cuda_tensor_to_dlpack, image.get(), GST_CUDA_TENSOR_EXPORT_UNORDERED, nullptr),
      image);
}

TEST_P(DLPack, AnExportToTheHostOutlivesTheTensor) {
  const auto managed = owned(api::call(gst_cuda_tensor_to_dlpack_legacy, image_of(8).get(),
                                       GST_CUDA_TENSOR_EXPORT_ON_HOST, nullptr));
  EXPECT_THAT(items_in<uint8_t>(image_of(9)), Each(9));
  EXPECT_THAT(managed->dl_tensor.device, FieldsAre(kDLCPU, 0));
  EXPECT_THAT(std::span(static_cast<uint8_t*>(managed->dl_tensor.data), kPixels), Each(8));
}

TEST_P(DLPack, AnImportSharesTheMemoryAndIsDeletedOnce) {
  expect_to_import<DLManagedTensorVersioned>();
  expect_to_import<DLManagedTensor>();
}

TEST_P(DLPack, EveryTypeGoesOutAndComesBack) {
  constexpr DLDataType kTypes[] = {{kDLInt, 8, 1},     {kDLUInt, 8, 1},   {kDLInt, 16, 1},
                                   {kDLUInt, 16, 1},   {kDLInt, 32, 1},   {kDLUInt, 32, 1},
                                   {kDLInt, 64, 1},    {kDLUInt, 64, 1},  {kDLFloat, 16, 1},
                                   {kDLBfloat, 16, 1}, {kDLFloat, 32, 1}, {kDLFloat, 64, 1}};
  static constexpr double kItem = 0;
  for (size_t i = 0; i < std::size(kTypes); ++i) {
    const auto dtype = static_cast<GstCudaTensorDType>(i);
    DLManagedTensorVersioned* managed =
        api::Tensor::wrap(&kItem, dtype, {1}, GST_CUDA_TENSOR_HOST, nullptr, 0).to_dlpack(nullptr);
    EXPECT_THAT(managed->dl_tensor.dtype, FieldsAre(kTypes[i].code, kTypes[i].bits, 1));
    EXPECT_EQ(api::Tensor::from_dlpack(managed, nullptr).dtype(), dtype);
  }
}

TEST_P(DLPack, AScalarAndAnyStrideOfASingleRowAreTaken) {
  auto scalar = theirs();
  scalar.dl_tensor.ndim = 0;
  EXPECT_THAT(items_in<int32_t>(api::Tensor::from_dlpack(&scalar, nullptr)), ElementsAre(1));

  int64_t shape[] = {1, 3};
  int64_t strides[] = {99, 1};
  auto row = theirs();
  row.dl_tensor.shape = shape;
  row.dl_tensor.strides = strides;
  row.deleter = nullptr;
  EXPECT_THAT(items_in<int32_t>(api::Tensor::from_dlpack(&row, nullptr)), ElementsAre(1, 2, 3));
  gst_cuda_tensor_wait_for_releases();
}

TEST_P(DLPack, WhatCannotBeReadStaysTheCallers) {
  const auto importing = [&](auto spoil) {
    return [this, spoil] {
      auto managed = theirs();
      spoil(managed, managed.dl_tensor);
      api::Tensor::from_dlpack(&managed, nullptr);
    };
  };
  static int64_t transposed[] = {1, 2};
  EXPECT_THAT(importing([](auto&, DLTensor& view) { view.strides = transposed; }),
              IsInvalid("strides [1,2] of int32[2,3] are not contiguous"));
  EXPECT_THAT(importing([](auto&, DLTensor& view) { view.dtype.code = kDLComplex; }),
              IsInvalid("code 5"));
  EXPECT_THAT(importing([](auto&, DLTensor& view) { view.dtype.lanes = 4; }), IsInvalid("4 lanes"));
  EXPECT_THAT(importing([](auto&, DLTensor& view) { view.device.device_type = kDLROCM; }),
              IsInvalid("device type 10"));
  EXPECT_THAT(importing([](auto&, DLTensor& view) { view.shape = nullptr; }),
              IsInvalid("no shape"));
  EXPECT_THAT(importing([](auto&, DLTensor& view) { view.data = nullptr; }), IsInvalid("is NULL"));
  EXPECT_THAT(importing([](auto& managed, DLTensor&) { managed.version.major = 2; }),
              IsInvalid("DLPack 2.3"));
  EXPECT_THAT([] { api::Tensor::from_dlpack(static_cast<DLManagedTensor*>(nullptr), nullptr); },
              IsInvalid("managed is NULL"));
  gst_cuda_tensor_wait_for_releases();
  EXPECT_EQ(deletions, 0);
}

}  // namespace
}  // namespace cudatensor::test
