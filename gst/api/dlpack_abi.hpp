// The binary layout of DLPack 1, as far as we use it. Distributions' dlpack.h is often too old.
#pragma once

#include <cstdint>

namespace cudatensor::dlpack {

inline constexpr uint32_t kMajorVersion = 1;
inline constexpr uint64_t kReadOnly = 1;

enum class DeviceKind : int32_t { cpu = 1, cuda = 2, cuda_pinned = 3, cuda_managed = 13 };
enum class NumberKind : uint8_t { integer = 0, unsigned_integer = 1, ieee_float = 2, bfloat = 4 };

struct ItemType {
  NumberKind kind;
  uint8_t bits;
  uint16_t lanes;

  friend bool operator==(const ItemType&, const ItemType&) = default;
};

struct View {
  void* data;
  DeviceKind device_kind;
  int32_t device;
  int32_t rank;
  ItemType type;
  int64_t* sizes;
  int64_t* strides;  ///< In items. Null: dense, in C order.
  uint64_t byte_offset;
};

}  // namespace cudatensor::dlpack

// Under DLPack's own names, which are part of the type of a deleter that others call or give.
struct DLManagedTensor {
  cudatensor::dlpack::View view;
  void* owner;
  void (*deleter)(DLManagedTensor*);
};

struct DLManagedTensorVersioned {
  uint32_t major = cudatensor::dlpack::kMajorVersion;
  uint32_t minor = 0;
  void* owner;
  void (*deleter)(DLManagedTensorVersioned*);
  uint64_t flags = cudatensor::dlpack::kReadOnly;
  cudatensor::dlpack::View view;
};
