#include "gst/tools/settings.hpp"

#include <map>
#include <set>

#include "gst/core/shared_tensor.hpp"
#include "gst/tools/codecs.hpp"
#include "gst/tools/command_line.hpp"
#include "tensor/output_file.hpp"

namespace cudatensor::gst {
namespace {

constexpr const char* kUsage = R"(usage: cudatensor-resize -i INPUT -o OUTPUT [OPTION...]

Resizes pictures of any sizes, and frames of videos, to pictures or one NumPy array.

  cudatensor-resize -i photos -o small -w 640 -h 640 -r -c
  cudatensor-resize -i list.txt -o train.npy --preset imagenet
  cudatensor-resize -i 'clips/*.mp4' -o samples.npy --count 8 --preset clip

A switch may be given a value: -r, -r true, -r 1 and --keep-ratio=true are alike.
The exit status is 1 if some pictures were left out, and 2 if the run failed.

)";

auto store_in(std::string& text) {
  return [&text](const std::string& value) { text = value; };
}

Option count_option(const char* name, int& count, int limit, const char* help) {
  const auto take = [name, &count, limit](const std::string& text) {
    gint64 number = 0;
    require(g_ascii_string_to_signed(text.c_str(), 10, 1, limit, &number, nullptr), "--", name,
            " is \"", text, "\"; it must be from 1 to ", limit);
    count = static_cast<int>(number);
  };
  return {.name = name,
          .value_hint = "INTEGER",
          .help = concat(help, ", from 1 to ", limit, ". Default: ", count),
          .take = take};
}

std::vector<Option> own_options(Settings& settings) {
  return {
      {"input", "imgPath", 'i', "PATH",
       "A picture or video, a folder, a glob, or a .txt file that names one file on each line",
       store_in(settings.input)},
      {"output", "outPath", 'o', "PATH",
       "A folder, a .npy file, or for one picture a .jpg or .png file", store_in(settings.output)},
      {.name = "format",
       .value_hint = "jpg|png",
       .help = "Of the pictures in an output folder. Default: jpg for .jpg and .jpeg, else png",
       .take = store_in(settings.format)},
      count_option("quality", settings.quality, 100, "The quality of JPEG output"),
      count_option("batch-size", settings.batch_size, kMaxSlots, "The pictures resized at once"),
  };
}

void add_property_options(std::vector<Option>& options, GstElement* element) {
  const std::set<std::string> for_pipelines_only = {"name",         "parent",     "output",
                                                    "rois",         "max-rois",   "roi-classes",
                                                    "roi-min-size", "roi-margin", "tensor-id"};
  const std::map<std::string, std::pair<const char*, char>> other_names = {
      {"width", {"outW", 'w'}},
      {"height", {"outH", 'h'}},
      {"keep-ratio", {"keepRatio", 'r'}},
      {"keep-center", {"keepCenter", 'c'}}};

  guint count = 0;
  g_autofree GParamSpec** properties =
      g_object_class_list_properties(G_OBJECT_GET_CLASS(element), &count);
  for (GParamSpec* property : std::span(properties, count)) {
    if (for_pipelines_only.contains(property->name)) continue;
    Option& option = options.emplace_back(property_option(element, property));
    if (const auto names = other_names.find(option.name); names != other_names.end())
      std::tie(option.alias, option.letter) = names->second;
  }
}

void add_source_options(std::vector<Option>& options, GstElement* element, Settings& settings) {
  const auto add = [&](const char* name) -> Option& {
    return options.emplace_back(
        property_option(element, g_object_class_find_property(G_OBJECT_GET_CLASS(element), name)));
  };
  add("recursive");
  add("shard").value_hint = "K/N";
  add("workers");
  for (const char* name : {"start-seconds", "stop-seconds", "count", "fps", "times", "keyframes"}) {
    Option& option = add(name);
    option.take = [&settings, take = option.take](const std::string& value) {
      settings.samples = true;
      take(value);
    };
  }
}

}  // namespace

std::optional<Settings> Settings::parse(std::span<char*> arguments, GstElement* cudafilesrc,
                                        GstElement* cudaresize) {
  Settings settings;
  std::string answer;
  std::vector<Option> options = own_options(settings);
  add_source_options(options, cudafilesrc, settings);
  add_property_options(options, cudaresize);
  options.push_back({.name = "help", .help = "Print this", .take = [&](const std::string&) {
                       answer = kUsage + describe(options);
                     }});
  options.push_back(
      {.name = "version", .help = "Print the version", .take = [&](const std::string&) {
         answer = "cudatensor-resize " CUDATENSOR_VERSION "\n";
       }});
  parse_command_line(arguments, options);
  if (!answer.empty()) {
    OutputFile("-", OutputFile::Mode::append).append(answer);
    return std::nullopt;
  }

  require(!settings.input.empty(), "there is no input; give it with -i, or see --help");
  require(!settings.output.empty(), "there is no output; give it with -o, or see --help");
  require(std::set<std::string>{"", "jpg", "jpeg", "png"}.contains(settings.format),
          "--format is \"", settings.format, "\"; it takes jpg|png");
  return settings;
}

bool Settings::writes_npy() const { return extension_of(output) == ".npy"; }

}  // namespace cudatensor::gst
