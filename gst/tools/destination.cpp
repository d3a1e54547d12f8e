#include "gst/tools/destination.hpp"

#include <fcntl.h>

#include <filesystem>
#include <iomanip>

#include "gst/core/caps.hpp"
#include "gst/core/meta.hpp"
#include "gst/tools/chain.hpp"
#include "gst/tools/codecs.hpp"
#include "gst/tools/parallel.hpp"
#include "gst/tools/result_paths.hpp"
#include "tensor/output_file.hpp"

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
void write_whole(const std::filesystem::path& path, const std::string& bytes) {
  std::string temporary = path.parent_path() / ".cudatensor-XXXXXX";
  std::error_code cause;
  try {
    OutputFile(path, g_mkstemp_full(temporary.data(), O_WRONLY | O_CLOEXEC, 0666)).append(bytes);
    std::filesystem::rename(temporary, path, cause);
    if (cause) throw FileError(concat("cannot write ", path.string(), ": ", cause.message()));
  } catch (const FileError&) {
    std::filesystem::remove(temporary, cause);
    throw;
  }
}

class Pictures final : public Destination {
 public:
  Pictures(const Settings& settings, const Inputs& inputs, const Console& console)
      : inputs_(inputs),
        is_one_file_(!std::filesystem::is_directory(settings.output) &&
                     is_picture_name(settings.output)),
        paths_(result_paths(inputs.pictures(), settings)),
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
    for (size_t i = 0; i < slots.size(); ++i) {
      const ResultPath& result = paths_[slots[i].frame];
      const int64_t number = slots[i].position ? frames_[slots[i].frame]++ : 0;
      const std::string path = slots[i].position ? path_of_frame(result.path, number) : result.path;
      make_folder_of(path);
      write_whole(path, files[i].get());
      if (number == 0 && result.is_numbered)
        console_.say(*slots[i].name, ": its name is taken, so it is now ", path);
    }
  }

 private:
  // A video's frames go into a folder of its name.
  std::string path_of_frame(const std::filesystem::path& picture, int64_t number) const {
    require(!is_one_file_, "the input is a video, and ", picture.string(),
            " holds one picture; give a folder or a .npy file");
    // A stem of dots alone would lead to another folder.
    const bool has_stem = picture.stem().string().find_first_not_of('.') != std::string::npos;
    std::string path =
        picture.parent_path() / (has_stem ? picture.stem() : picture.filename()) /
        concat(std::setfill('0'), std::setw(6), number, picture.extension().string());
    inputs_.protect_from(path);
    return path;
  }

  const Inputs& inputs_;
  bool is_one_file_;
  std::vector<ResultPath> paths_;
  std::map<int64_t, int64_t> frames_;  // Of each video so far.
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

  const std::string& path() const { return path_; }

  void open(const TensorType& type) {
    make_folder_of(path_);
    chain_.start(tensor_caps(type).get());
  }

  void write(const SharedTensor& images) { chain_.push(make_tensor_buffer(images)); }
  void close() { chain_.end(); }

 private:
  std::string path_;
  Chain chain_{"cudatensorsink name=sink async=false"};
};

class Array final : public Destination {
 public:
  Array(const std::string& path, const Inputs& inputs)
      : rows_(path, inputs), records_(path + ".jsonl", inputs) {}

  void write(const SharedTensor& images) override {
    if (!whole_) {
      rows_.open(images.type);
      records_.open(images.type);
      whole_ = 0;
    }
    // The lines come first, as they are easy to take back.
    std::error_code ignored;
    try {
      records_.write(images);
      rows_.write(images);
      whole_ = std::filesystem::file_size(records_.path(), ignored);
    } catch (const Error&) {
      std::filesystem::resize_file(records_.path(), *whole_, ignored);
      rows_.close();
      throw;
    }
  }

 private:
  SinkFile rows_;
  SinkFile records_;
  std::optional<uintmax_t> whole_;  // The bytes of the lines whose rows are written.
};

}  // namespace

std::unique_ptr<Destination> Destination::plan(const Settings& settings, const Inputs& inputs,
                                               const Console& console) {
  if (settings.writes_npy()) return std::make_unique<Array>(settings.output, inputs);
  return std::make_unique<Pictures>(settings, inputs, console);
}

}  // namespace cudatensor::gst
