#include "gst/elements/output/sink/writers.hpp"

#include <fstream>
#include <mutex>

#include "gst/core/meta.hpp"
#include "gst/elements/base/report.hpp"
#include "gst/elements/output/sink/contact_sheet.hpp"
#include "tensor/npy.hpp"

namespace cudatensor::gst {
namespace {

class JsonLines final : public Writer {
 public:
  JsonLines(const std::string& location, OutputFile::Mode mode, std::vector<std::string> tensors)
      : file_(location, mode), names_(std::move(tensors)) {
    // A writer that was killed may have left half a line, which ours must not continue.
    std::ifstream earlier(location, std::ios::binary);
    if (location != "-" && file_.size() > 0 && earlier.seekg(-1, std::ios::end) &&
        earlier.get() != '\n')
      file_.append("\n");
  }

  void write(const Input& input, Job& job) override {
    std::vector<SharedTensor> tensors;
    for (const std::string& name : names_.empty() ? results_of(input) : names_)
      tensors.push_back(input.tensor(name, job));
    tensors.empty() ? write_bare(input, job) : write_rows(tensors);
  }

  void write_event(const GstStructure* event) override { append(json_line(event)); }

 private:
  void append(const std::string& lines) {
    const std::lock_guard lock(mutex_);
    file_.append(lines);
  }

  static std::vector<std::string> results_of(const Input& input) {
    std::vector<std::string> names;
    for (const SharedTensor& tensor : attached_tensors(input.buffer())) {
      if (!tensor.image) names.push_back(tensor.name);
    }
    return names;
  }

  void write_rows(std::span<const SharedTensor> tensors) {
    write_json_lines(tensors, [this](const std::string& lines) { append(lines); });
  }

  // With no results, a plain tensor is what there is to say. Pixels are written only when asked
  // for.
  void write_bare(const Input& input, Job& job) {
    const auto images = attached_tensors(input.buffer());
    if (input.is_tensor() || !images.empty()) {
      const SharedTensor tensor =
          input.tensor(input.is_tensor() ? "payload" : images.back().name, job);
      return tensor.image ? append(json_lines(*tensor.slots)) : write_rows({&tensor, 1});
    }
    std::vector<Slot> slots;
    for (const VideoFrame& frame : input.frames()) slots.push_back(frame.slot);
    append(json_lines(slots));
  }

  std::mutex mutex_;
  OutputFile file_;
  std::vector<std::string> names_;
};

class Npy final : public Writer {
 public:
  Npy(const std::string& location, OutputFile::Mode mode, std::string tensor)
      : file_(location, mode), name_(std::move(tensor)) {}

  void write(const Input& input, Job& job) override {
    const SharedTensor tensor =
        input.tensor(name_.empty() && !input.is_batch() ? "payload" : name_, job);
    require(!tensor.labels, tensor.name,
            " is text, which a .npy file of ours cannot hold; write JSON Lines");
    file_.append(tensor.valid_rows(tensor.host_view()));
  }

 private:
  NpyWriter file_;
  std::string name_;
};

class Png final : public Writer {
 public:
  Png(const std::string& location, std::string tensor)
      : file_(location, OutputFile::Mode::replace), name_(std::move(tensor)) {}

  void write(const Input& input, Job& job) override {
    sheet_.add(input.tensor(name_, job));
    is_written_ = false;
  }

  void finish() override {
    if (std::exchange(is_written_, true)) return;
    const std::string png = sheet_.png();
    if (file_.size() > 0) file_.truncate(0);
    file_.append(png);
  }

 private:
  OutputFile file_;
  std::string name_;
  ContactSheet sheet_;
  bool is_written_ = true;
};

}  // namespace

std::unique_ptr<Writer> Writer::open(const std::string& location, OutputFile::Mode mode,
                                     std::vector<std::string> tensors, bool with_events) {
  require(!location.empty(), "location is empty; give a file, or - for standard output");
  const std::string lower = take_string(g_ascii_strdown(location.c_str(), -1));
  const bool is_png = lower.ends_with(".png");
  if (!is_png && !lower.ends_with(".npy"))
    return std::make_unique<JsonLines>(location, mode, std::move(tensors));

  require(!with_events, "events needs JSON Lines, and location is ", location);
  require(tensors.size() <= 1, "tensors names ", tensors.size(), " tensors, and ", location,
          " holds one");
  const std::string name = tensors.empty() ? "" : tensors.front();
  if (!is_png) return std::make_unique<Npy>(location, mode, name);
  require(mode == OutputFile::Mode::replace, "append=true does not apply to the contact sheet ",
          location);
  return std::make_unique<Png>(location, name);
}

}  // namespace cudatensor::gst
