#include "gst/elements/output/sink/writers.hpp"

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <nlohmann/json.hpp>

#include "gst/core/meta.hpp"
#include "gst/elements/base/operand.hpp"
#include "gst/elements/base/report.hpp"
#include "gst/elements/output/sink/contact_sheet.hpp"
#include "gst/elements/output/sink/file_lock.hpp"
#include "gst/elements/output/sink/pinned_path.hpp"
#include "gst/elements/output/sink/record_output.hpp"
#include "tensor/npy.hpp"

namespace cudatensor::gst {
namespace {

enum class FileKind { json_lines, npy, png };

FileKind file_kind_of(const std::string& location) {
  const std::string lower = take_string(g_ascii_strdown(location.c_str(), -1));
  if (lower.ends_with(".png")) return FileKind::png;
  return lower.ends_with(".npy") ? FileKind::npy : FileKind::json_lines;
}

bool ends_in_half_a_line(const std::string& location) {
  if (location == "-" || !std::filesystem::is_regular_file(location)) return false;
  std::ifstream file(location, std::ios::binary);
  return file.seekg(-1, std::ios::end) && file.get() != '\n';
}

// A model's raw outputs are large, and count as results only where there are no others.
std::vector<std::string> results_of(const Input& input) {
  const bool lists_objects = has_objects(input.buffer());
  std::vector<std::string> names;
  std::vector<std::string> outputs;
  for (const SharedTensor& tensor : attached_tensors(input.buffer())) {
    if (!tensor.image && !(lists_objects && is_part_of_objects(tensor.name)))
      (tensor.model ? outputs : names).push_back(tensor.name);
  }
  return names.empty() && !lists_objects ? outputs : names;
}

class JsonLines final : public Writer {
 public:
  JsonLines(const Request& request, Pipe::IsInterrupted is_interrupted)
      : output_(request.location, request.mode, std::move(is_interrupted)),
        names_(request.tensors) {
    // A writer that was killed may have left one, which ours must not continue.
    if (request.mode == OutputFile::Mode::append && ends_in_half_a_line(request.location))
      output_.append("\n");
  }

  void write(const Input& input) override {
    lines_.clear();
    const std::vector<std::string> names = names_.empty() ? results_of(input) : names_;
    names.empty() && !has_objects(input.buffer()) ? report_bare(input)
                                                  : report_results(input, names);
    flush();
  }

  void write_event(const GstStructure* event) override { output_.append(to_json_line(event)); }
  void write_nothing() override { output_.append({}); }
  bool keeps_earlier() const override { return output_.keeps_earlier(); }
  Pipe* pipe() override { return output_.pipe(); }

  void finish() override {
    lines_.clear();
    report_.finish();
    if (!lines_.empty()) flush();
  }

 private:
  void flush() { output_.append(std::exchange(lines_, {})); }

  void collect(Record& record) {
    constexpr size_t kEnoughToWrite = size_t{1} << 20;
    lines_ += to_json_line(std::move(record));
    if (lines_.size() >= kEnoughToWrite) flush();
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

  RecordOutput output_;
  std::vector<std::string> names_;
  std::string lines_;
  Report report_{[this](Record& record) { collect(record); }};
};

std::string default_in(const Input& input) {
  const std::vector<SharedTensor> outputs = last_outputs(input.buffer());
  if (!outputs.empty()) return outputs.front().name;
  return input.is_batch() ? "" : "payload";
}

class Npy final : public Writer {
 public:
  Npy(const Request& request, std::string tensor)
      : path_(request.location), mode_(request.mode), name_(std::move(tensor)) {
    if (Pipe::is_at(path_.get())) {
      throw FileError(concat("cannot write ", path_.get(),
                             ": it is a pipe, and a .npy file's header changes as it grows"));
    }
    lock_.emplace(path_.get());
    if (mode_ == OutputFile::Mode::append || lock_->file_size() == 0) file();
  }

  void write(const Input& input) override {
    const SharedTensor tensor = host_operand(input, name_.empty() ? default_in(input) : name_);
    require(!tensor.labels, tensor.name,
            " is text, which a .npy file of ours cannot hold; write JSON Lines");
    const AnyConstTensor rows = tensor.valid_rows(tensor.host_view());
    file().append(rows);
  }

  void write_nothing() override {
    if (keeps_earlier()) file();
  }

  bool keeps_earlier() const override { return mode_ == OutputFile::Mode::replace; }

  void finish() override {
    file_.reset();
    lock_.reset();
  }

 private:
  // After the end of a stream it is opened anew, since another writer may have had its turn.
  NpyWriter& file() {
    if (!lock_) lock_.emplace(path_.get());
    if (!file_) file_.emplace(path_.get(), mode_);
    mode_ = OutputFile::Mode::append;
    return *file_;
  }

  PinnedPath path_;
  OutputFile::Mode mode_;
  std::string name_;
  std::optional<FileLock> lock_;
  std::optional<NpyWriter> file_;
};

class Png final : public Writer {
 public:
  Png(const Request& request, std::string tensor, Pipe::IsInterrupted is_interrupted)
      : path_(request.location),
        name_(std::move(tensor)),
        is_interrupted_(std::move(is_interrupted)) {
    std::error_code cause;
    const bool is_new = !std::filesystem::exists(path_.get(), cause) && !cause;
    output();
    if (!is_new) return;
    // It can be made, but an empty file is no picture.
    output_.reset();
    std::filesystem::remove(std::filesystem::canonical(path_.get()));
  }

  void write(const Input& input) override {
    sheet_.add(host_operand(input, name_));
    is_written_ = false;
  }

  bool keeps_earlier() const override { return output_ && output_->keeps_earlier(); }
  Pipe* pipe() override { return output_ ? output_->pipe() : nullptr; }

  void finish() override {
    if (std::exchange(is_written_, true)) return;
    if (const std::string png = sheet_.png(); !png.empty()) output().rewrite(png);
  }

 private:
  RecordOutput& output() {
    if (!output_) output_.emplace(path_.get(), OutputFile::Mode::replace, is_interrupted_);
    return *output_;
  }

  PinnedPath path_;
  std::string name_;
  Pipe::IsInterrupted is_interrupted_;
  std::optional<RecordOutput> output_;
  ContactSheet sheet_;
  bool is_written_ = true;
};

}  // namespace

void Writer::Request::check() const {
  require(!location.empty(), "location is empty; give a file, or - for standard output");
  const FileKind kind = file_kind_of(location);
  if (kind == FileKind::json_lines) return;
  require(!with_events, "events needs JSON Lines, and location is ", location);
  require(tensors.size() <= 1, "tensors names ", tensors.size(), " tensors, and ", location,
          " holds one");
  require(kind != FileKind::png || mode == OutputFile::Mode::replace,
          "append=true does not apply to the contact sheet ", location);
}

std::unique_ptr<Writer> Writer::open(const Request& request, Pipe::IsInterrupted is_interrupted) {
  const FileKind kind = file_kind_of(request.location);
  if (kind == FileKind::json_lines)
    return std::make_unique<JsonLines>(request, std::move(is_interrupted));
  const std::string name = request.tensors.empty() ? "" : request.tensors.front();
  if (kind == FileKind::npy) return std::make_unique<Npy>(request, name);
  return std::make_unique<Png>(request, name, std::move(is_interrupted));
}

}  // namespace cudatensor::gst
