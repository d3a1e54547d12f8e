#include "tensor/dtype.hpp"

#include <algorithm>
#include <ostream>

namespace cudatensor {
namespace {

constexpr std::array<const char*, kDTypeCount> kNames = {
    "int8",  "uint8",  "int16",   "uint16",   "int32",   "uint32",
    "int64", "uint64", "float16", "bfloat16", "float32", "float64"};

}  // namespace

const char* name_of(DType dtype) { return kNames.at(static_cast<size_t>(dtype)); }

std::optional<DType> dtype_named(std::string_view name) {
  const auto* found = std::find(kNames.begin(), kNames.end(), name);
  if (found == kNames.end()) return std::nullopt;
  return static_cast<DType>(found - kNames.begin());
}

std::ostream& operator<<(std::ostream& out, DType dtype) { return out << name_of(dtype); }

}  // namespace cudatensor
