#include "gst/tools/destination.hpp"

#include <filesystem>

#include "gst/core/caps.hpp"
#include "gst/core/meta.hpp"
#include "gst/tools/chain.hpp"
#include "gst/tools/codecs.hpp"
#include "gst/tools/parallel.hpp"
#include "gst/tools/result_paths.hpp"

namespace cudatensor::gst {
namespace {

void make_folder_of(const std::filesystem::path& file) {
  std::error_code cause;
  if (file.has_parent_path()) std::filesystem::create_directories(file.parent_path(), cause);
  if (!cause) return;
  throw FileError(
      concat("cannot make the folder ", file.parent_path().string(), ": ", cause.message()));
}

// By way of a temporary file, so that the name never stands for half a picture.
void write_whole(const std::string& path, const std::string& bytes) {
  g_autoptr(GError) error = nullptr;
  if (!g_file_set_contents(path.c_str(), bytes.data(), std::ssize(bytes), &error))
    throw FileError(concat("cannot write ", path, ": ", error->message));
}

class Pictures final : public Destination {
 public:
  Pictures(const Settings& settings, const Inputs& inputs, const Console& console)
      : paths_(result_paths(inputs.pictures(), settings)),
        quality_(settings.quality),
        console_(console) {
    for (const ResultPath& result : paths_) inputs.protect_from(result.path);
  }

  void write(const SharedTensor& images) override {
    const std::vector<Slot>& slots = *images.slots;
    const auto pixels = images.host_view().as<const uint8_t, 4>();
    auto files = in_parallel(slots.size(), [&](size_t i) {
      return encode(pixels[i], paths_[slots[i].frame].encoding, quality_);
    });
    make_folder_of(paths_.front().path);
    for (size_t i = 0; i < slots.size(); ++i) {
      const auto& [path, encoding, is_numbered] = paths_[slots[i].frame];
      write_whole(path, files[i].get());
      if (is_numbered) console_.say(*slots[i].name, ": its name is taken, so it is now ", path);
    }
  }

 private:
  std::vector<ResultPath> paths_;
  int quality_;
  const Console& console_;
};

// One of cudatensorsink's files. An earlier one stays until there is something to replace it with.
class SinkFile {
 public:
  SinkFile(const std::string& path, const Inputs& inputs) : path_(path) {
    inputs.protect_from(path);
    g_object_set(chain_.element("sink").get(), "location", path.c_str(), nullptr);
  }

  void write(const SharedTensor& images) {
    if (!std::exchange(is_open_, true)) {
      make_folder_of(path_);
      chain_.start(tensor_caps(images.type).get());
    }
    chain_.push(make_tensor_buffer(images));
  }

 private:
  std::string path_;
  Chain chain_{"cudatensorsink name=sink async=false"};
  bool is_open_ = false;
};

class Array final : public Destination {
 public:
  Array(const std::string& path, const Inputs& inputs)
      : rows_(path, inputs), records_(path + ".jsonl", inputs) {}

  void write(const SharedTensor& images) override {
    rows_.write(images);
    records_.write(images);
  }

 private:
  SinkFile rows_;
  SinkFile records_;
};

}  // namespace

std::unique_ptr<Destination> Destination::plan(const Settings& settings, const Inputs& inputs,
                                               const Console& console) {
  if (settings.writes_npy()) return std::make_unique<Array>(settings.output, inputs);
  return std::make_unique<Pictures>(settings, inputs, console);
}

}  // namespace cudatensor::gst
