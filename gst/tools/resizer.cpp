#include "gst/tools/resizer.hpp"

#include <filesystem>

#include "gst/core/caps.hpp"
#include "gst/core/meta.hpp"

namespace cudatensor::gst {

void load_own_plugin() {
  namespace fs = std::filesystem;
  const fs::path own = fs::read_symlink("/proc/self/exe").parent_path();
  for (const fs::path& folder : {own / "../elements", own / CUDATENSOR_PLUGIN_DIR}) {
    if (Ref(gst_plugin_load_file((folder / "libgstcudatensor.so").c_str(), nullptr))) return;
  }
}

void Resizer::start(int batch_size, bool for_pictures) {
  const bool has_size = property("width") != 0 && property("height") != 0;
  require(has_size || property("short-side") == 0,
          "--short-side needs the size of the centre to keep; give --width and --height");
  if (for_pictures) {
    set("dtype", "uint8");
    set("layout", "nhwc");
    if (static_cast<Color>(property("color")) == Color::bgr) set("color", "rgb");
  }
  sizes_each_ = for_pictures && !has_size;
  capacity_ = sizes_each_ ? 1 : batch_size;
  chain_.start(batch_caps(capacity_).get());
}

SharedTensor Resizer::resize(std::span<const VideoFrame> frames) {
  // The element keeps the size that it finds for a stream's first frame.
  if (sizes_each_) chain_.start(batch_caps(capacity_).get());
  const auto output = chain_.push(make_batch_buffer({frames.begin(), frames.end()}, capacity_));
  if (!output) throw Error("cudaresize gave no tensor");
  return payload_of(output->buffer.get(), parse_tensor_caps(output->caps.get()));
}

int Resizer::property(const char* name) const {
  int value = 0;
  g_object_get(element(), name, &value, nullptr);
  return value;
}

void Resizer::set(const char* name, const char* value) {
  gst_util_set_object_arg(G_OBJECT(element()), name, value);
}

}  // namespace cudatensor::gst
