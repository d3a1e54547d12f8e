// The input is the fields of tensor caps.
#include "gst/core/caps.hpp"

#include <sanitizer/lsan_interface.h>

#include "tests/fuzz/target.hpp"

extern "C" int LLVMFuzzerInitialize(int* /*argc*/, char*** /*argv*/) {
  g_setenv("GST_REGISTRY_DISABLE", "yes", TRUE);
  gst_init(nullptr, nullptr);
  g_log_set_default_handler([](const gchar*, GLogLevelFlags, const gchar*, gpointer) {}, nullptr);
  return 0;
}

namespace cudatensor::fuzz {

void try_input(const std::string& input) {
  // GStreamer's own parser leaks on some of the texts that it refuses.
  __lsan_disable();
  const gst::Ref caps(gst_caps_from_string(concat(gst::kTensorMedia, ',', input).c_str()));
  __lsan_enable();
  if (!caps || !gst_caps_is_fixed(caps.get())) return;
  const gst::TensorType type = gst::parse_tensor_caps(caps.get());
  try {
    expect(type.shape.rank() > 0 && type.bytes() > 0, "the tensor has items");
    if (type.shape.count() > G_MAXINT) return;  // No output of ours has so long an axis.
    expect(gst::parse_tensor_caps(gst::tensor_caps(type).get()) == type, "its own caps read back");
  } catch (const Error& error) {
    expect(false, concat("the type is usable, but ", error.what()).c_str());
  }
}

}  // namespace cudatensor::fuzz
