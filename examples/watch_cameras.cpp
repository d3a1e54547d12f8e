// Watches the cameras in a list file, and prints an alarm when one is black, frozen, blurred,
// moving or lost. With a model and zones it also tells who enters or crosses, and it can record.
// Edit the list while it runs to add and remove cameras. See docs/cameras.md.
#include <algorithm>
#include <atomic>
#include <chrono>
#include <csignal>
#include <iomanip>
#include <iostream>
#include <map>
#include <set>
#include <span>

#include "gst/core/ref.hpp"
#include "gst/core/text.hpp"
#include "gst/cudatensor/cudatensor.hpp"
#include "tensor/error.hpp"
#include "tensor/output_file.hpp"

namespace {

using namespace std::chrono_literals;
using cudatensor::concat;
using cudatensor::Error;
using cudatensor::OutputFile;
using cudatensor::gst::printable;
using cudatensor::gst::Ref;
using cudatensor::gst::take_floating;

// Each gate is named after its alarm. Levels are from 0 to 255, and times in nanoseconds.
constexpr const char* kGates = R"(
    cudatensorgate name=black tensor=stats.mean max=5 hold=2000000000 release=1000000000
  ! cudatensorgate name=frozen tensor=stats.difference max=0.01 hold=5000000000
  ! cudatensorgate name=blurred tensor=stats.sharpness max=30 hold=3000000000 release=1000000000
  ! cudatensorgate name=moving tensor=stats.changed min=0.01 hold=200000000 release=2000000000)";

constexpr auto kListInterval = 500ms;

std::atomic<bool> is_interrupted = false;

struct Options {
  std::string list;
  std::string backend = "auto";
  // The others are given as --NAME VALUE.
  std::map<std::string, std::string> named{
      {"model", ""}, {"preset", "yolox"}, {"labels", ""}, {"zones", ""}, {"record", ""}};

  /// None if they are wrong.
  static std::optional<Options> parse(std::span<char*> words) {
    Options options;
    std::vector<std::string> plain;
    for (auto word = words.begin(); word != words.end(); ++word) {
      if (**word != '-') {
        plain.emplace_back(*word);
        continue;
      }
      const auto option = options.named.find(g_str_has_prefix(*word, "--") ? *word + 2 : "");
      if (option == options.named.end() || ++word == words.end()) return std::nullopt;
      option->second = *word;
    }
    if (plain.empty() || plain.size() > 2 || options.has("model") != options.has("zones"))
      return std::nullopt;
    options.list = plain[0];
    if (plain.size() == 2) options.backend = plain[1];
    return options;
  }

  bool has(const char* name) const { return !named.at(name).empty(); }
  auto quoted(const char* name) const { return std::quoted(named.at(name)); }
};

Ref<GstElement> make_pipeline(const Options& options) {
  const std::string on = " backend=" + options.backend;
  std::string description =
      concat("cudabatch name=batch batch-size=16 keep-open=true", on,
             " ! cudaresize output=attach tensor-id=gray width=320 height=320 keep-ratio=true "
             "upscale=false antialias=true"
             " color=gray dtype=uint8",
             on, " ! cudatensorstats tensor=gray sharpness=true motion=true", on, " ! ", kGates);
  if (options.has("model")) {
    description +=
        concat(" ! cudaresize preset=", options.quoted("preset"), on,
               " ! cudainfer model=", options.quoted("model"), " provider=", options.backend,
               " ! cudadetect min-score=0.1 labels=", options.quoted("labels"), on,
               " ! cudatrack ! cudazones location=", options.quoted("zones"));
  }
  if (options.has("record")) {
    // With zones, mere motion is not worth a clip.
    description +=
        concat(" ! cudarecord events=", options.has("zones") ? "entered,crossed" : "opened",
               " location=", std::quoted(options.named.at("record") + "/{name}-{time}.mp4"), on);
  }
  description += " ! fakesink async=false";
  g_autoptr(GError) error = nullptr;
  GstElement* pipeline =
      gst_parse_launch_full(description.c_str(), nullptr, GST_PARSE_FLAG_FATAL_ERRORS, &error);
  if (pipeline == nullptr) throw Error(error->message);
  return take_floating(pipeline);
}

std::string text_of(GstMessage* complaint) {
  g_autoptr(GError) error = nullptr;
  const bool is_error = GST_MESSAGE_TYPE(complaint) == GST_MESSAGE_ERROR;
  (is_error ? gst_message_parse_error : gst_message_parse_warning)(complaint, &error, nullptr);
  return error->message;
}

void print_event(const GstStructure* fields) {
  const auto text = [&](const char* field) -> std::string {
    const char* value = gst_structure_get_string(fields, field);
    return value != nullptr ? value : "";
  };
  const auto print = [&](const std::string& what, const auto&... detail) {
    const std::string line = concat(text("time"), "  ", what, "  ", text("name"), detail...);
    OutputFile("-", OutputFile::Mode::append).append(printable(line) + '\n');
  };
  double value = 0;
  gst_structure_get_double(fields, "value", &value);
  const std::string event = text("event");
  if (event == "opened") print("ALARM " + text("element"), "  ", value);
  if (event == "closed") print("clear " + text("element"), "  ", value);
  if (event == "disconnected") print("ALARM lost", "  ", text("reason"));
  if (event == "connected") print("connected");
  if (event == "entered") print("entered " + text("zone"), "  ", text("label"));
  if (event == "crossed")
    print("crossed " + text("line"), "  ", text("label"), ' ', text("direction"));
  if (event == "recorded") print("recorded", "  ", text("path"));
}

class Watcher {
 public:
  explicit Watcher(const Options& options)
      : pipeline_(make_pipeline(options)),
        batch_(gst_bin_get_by_name(GST_BIN(pipeline_.get()), "batch")),
        bus_(gst_element_get_bus(pipeline_.get())) {
    gst_element_set_state(pipeline_.get(), GST_STATE_PLAYING);
  }
  Watcher(const Watcher&) = delete;
  Watcher& operator=(const Watcher&) = delete;

  ~Watcher() { gst_element_set_state(pipeline_.get(), GST_STATE_NULL); }

  void watch_only(const std::vector<std::string>& uris) {
    std::erase_if(ids_, [&](const auto& item) {
      const auto& [uri, id] = item;
      if (std::ranges::count(uris, uri) > 0) return false;
      gstcudatensor::remove_source(batch_.get(), id);
      return true;
    });
    for (const std::string& uri : uris) {
      if (!ids_.contains(uri)) ids_[uri] = gstcudatensor::add_source(batch_.get(), uri);
    }
  }

  /// Prints what happens for that long. Returns false once every source has ended, as files do.
  bool report_for(std::chrono::nanoseconds time) {
    const GstClockTime end = gst_util_get_timestamp() + time.count();
    for (GstClockTime now = 0; !all_are_in(ended_);) {
      if ((now = gst_util_get_timestamp()) >= end) return true;
      report_next(end - now);
    }
    if (all_are_in(failed_)) throw Error("nothing in the list can be played");
    gst_element_send_event(pipeline_.get(), gst_event_new_eos());
    while (report_next(GST_CLOCK_TIME_NONE) != GST_MESSAGE_EOS) continue;
    return false;
  }

 private:
  bool all_are_in(const std::set<int>& ids) const {
    const auto is_in = [&](const auto& item) { return ids.contains(item.second); };
    return !ids_.empty() && std::ranges::all_of(ids_, is_in);
  }

  GstMessageType report_next(GstClockTime timeout) {
    const Ref message(gst_bus_timed_pop(bus_.get(), timeout));
    const GstMessageType type = message ? message->type : GST_MESSAGE_UNKNOWN;
    switch (type) {
      case GST_MESSAGE_ELEMENT:
        if (gst_message_has_name(message.get(), "cudatensor-event"))
          handle_event(gst_message_get_structure(message.get()));
        break;
      case GST_MESSAGE_LATENCY: gst_bin_recalculate_latency(GST_BIN(pipeline_.get())); break;
      case GST_MESSAGE_WARNING: std::cerr << text_of(message.get()) << '\n'; break;
      case GST_MESSAGE_ERROR: handle_error(message.get()); break;
      default: break;
    }
    return type;
  }

  void handle_event(const GstStructure* fields) {
    print_event(fields);
    int id = 0;
    if (g_str_equal(gst_structure_get_string(fields, "event"), "ended") &&
        gst_structure_get_int(fields, "source", &id))
      ended_.insert(id);
  }

  // A bad line in the list costs only its own camera.
  void handle_error(GstMessage* message) {
    const std::optional<int> id = gstcudatensor::failed_source(message);
    if (!id) throw Error(text_of(message));
    std::cerr << text_of(message) << '\n';
    failed_.insert(*id);
  }

  Ref<GstElement> pipeline_;
  Ref<GstElement> batch_;
  Ref<GstBus> bus_;
  std::map<std::string, int> ids_;  // By URI.
  std::set<int> ended_;             // Those that have failed too.
  std::set<int> failed_;
};

void watch(const Options& options) {
  const std::string& list = options.list;
  std::vector<std::string> uris = cudatensor::gst::read_lines(list);
  Watcher watcher(options);
  watcher.watch_only(uris);
  std::string last_complaint;
  while (watcher.report_for(kListInterval) && !is_interrupted) {
    try {
      watcher.watch_only(cudatensor::gst::read_lines(list));
      last_complaint.clear();
    } catch (const cudatensor::FileError& error) {
      // An editor may be replacing the list, so the cameras stay.
      if (std::exchange(last_complaint, error.what()) != error.what())
        std::cerr << error.what() << '\n';
    }
  }
}

}  // namespace

int main(int argc, char** argv) try {
  gst_init(&argc, &argv);
  const std::optional<Options> options = Options::parse({argv + 1, argv + argc});
  if (!options) {
    std::cerr
        << "usage: watch-cameras LIST [auto|cuda|cpu] [--record FOLDER]\n"
           "                     [--model FILE --zones FILE [--preset yolox] [--labels FILE]]\n"
           "LIST has a camera's URI, or a video file, on each line.\n";
    return 2;
  }
  for (const int signal : {SIGINT, SIGTERM})
    std::signal(signal, [](int) { is_interrupted = true; });
  watch(*options);
  return 0;
} catch (const std::exception& error) {
  std::cerr << "watch-cameras: " << error.what() << '\n';
  return 1;
}
