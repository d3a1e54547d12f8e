#include "gst/elements/output/sink/writers.hpp"

#include <algorithm>
#include <fstream>
#include <mutex>
#include <nlohmann/json.hpp>

#include "gst/core/meta.hpp"
#include "gst/elements/base/operand.hpp"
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

  void write(const Input& input) override {
    lines_.clear();
    const std::vector<std::string> names = names_.empty() ? results_of(input) : names_;
    names.empty() && !has_objects(input.buffer()) ? report_bare(input)
                                                  : report_results(input, names);
    flush();
  }

  void write_event(const GstStructure* event) override { append(to_json_line(event)); }

  void finish() override {
    lines_.clear();
    report_.finish();
    if (!lines_.empty()) flush();
  }

 private:
  void append(const std::string& lines) {
    const std::lock_guard lock(mutex_);
    file_.append(lines);
  }

  void flush() { append(std::exchange(lines_, {})); }

  void collect(Record& record) {
    constexpr size_t kEnoughToWrite = size_t{1} << 20;
    lines_ += to_json_line(std::move(record));
    if (lines_.size() >= kEnoughToWrite) flush();
  }

  static std::vector<std::string> results_of(const Input& input) {
    const bool lists_objects = has_objects(input.buffer());
    std::vector<std::string> names;
    for (const SharedTensor& tensor : attached_tensors(input.buffer())) {
      if (!tensor.image && !(lists_objects && is_part_of_objects(tensor.name)))
        names.push_back(tensor.name);
    }
    return names;
  }

  void report_results(const Input& input, const std::vector<std::string>& names) {
    std::vector<SharedTensor> tensors;
    bool names_objects = false;
    for (const std::string& name : names) {
      const bool is_list = name == "objects" && !find_named(input.buffer(), name);
      names_objects |= is_list;
      if (!is_list) tensors.push_back(host_operand(input, name));
    }
    std::optional<Objects> objects;
    if (names_.empty() || names_objects ||
        std::ranges::any_of(tensors, &SharedTensor::is_of_regions))
      objects = input.objects();
    if (names_objects && !objects) {
      const SlotTable frames = input.frame_slots();
      require(frames != nullptr, "tensors names objects, and the buffer has none");
      objects = Objects::none_in(*frames);
    }
    report_.add(tensors, objects, input.continues());
  }

  // With no results, a plain tensor is what there is to say. Pixels are written only when asked
  // for.
  void report_bare(const Input& input) {
    const auto images = attached_tensors(input.buffer());
    if (!input.is_tensor() && images.empty()) return report_.add(*input.frame_slots());
    const SharedTensor tensor =
        host_operand(input, input.is_tensor() ? "payload" : images.back().name);
    tensor.image ? report_.add(*tensor.slots) : report_.add({&tensor, 1}, std::nullopt, false);
  }

  std::mutex mutex_;
  OutputFile file_;
  std::vector<std::string> names_;
  std::string lines_;
  Report report_{[this](Record& record) { collect(record); }};
};

class Npy final : public Writer {
 public:
  Npy(const std::string& location, OutputFile::Mode mode, std::string tensor)
      : file_(location, mode), name_(std::move(tensor)) {}

  void write(const Input& input) override {
    const SharedTensor tensor =
        host_operand(input, name_.empty() && !input.is_batch() ? "payload" : name_);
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

  void write(const Input& input) override {
    sheet_.add(host_operand(input, name_));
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
