// The input is NAME=TEXT, for one of the properties whose text we parse.
#include <algorithm>
#include <cmath>

#include "gst/core/text.hpp"
#include "gst/elements/analyze/stats/settings.hpp"
#include "gst/elements/resize/settings.hpp"
#include "gst/elements/sources/urisrc/address.hpp"
#include "tests/fuzz/target.hpp"

namespace cudatensor::fuzz {
namespace {

using namespace gst;

void expect_area(const Rect& area) {
  expect(!area.empty() && std::min(area.x, area.y) >= 0 &&
             std::max({area.x, area.y, area.width, area.height}) <= kMaxSide,
         "a rectangle has pixels, and is within the limits");
}

void try_resize(std::string ResizeSettings::*property, const std::string& text) {
  ResizeSettings settings;
  settings.*property = text;
  const ResizeRecipe recipe = ResizeRecipe::from(settings);
  if (recipe.crop) expect_area(*recipe.crop);
  const ResizeOptions& options = recipe.options;
  for (int c = 0; c < 3; ++c) {
    expect(std::isfinite(options.mean[c]) && std::isfinite(options.std[c]) && options.std[c] != 0,
           "the normalisation is defined");
    expect(options.pad_value[c] >= 0 && options.pad_value[c] <= 255, "the padding is a level");
  }
}

void try_stats(std::string StatsSettings::*property, const std::string& text) {
  StatsSettings settings;
  settings.histogram_bins = 256;
  settings.*property = text;
  const StatsRecipe recipe = StatsRecipe::from(settings);
  std::for_each(recipe.mask.begin(), recipe.mask.end(), expect_area);
  const HistogramRange range = recipe.histogram_range.value_or(HistogramRange{});
  expect(range.low < range.high && std::isfinite(range.high - range.low), "the range has a width");
}

void try_uri(const std::string& text) {
  const Address address(text);
  const std::string shown = address.censor("cannot open " + address.uri);
  expect(g_utf8_validate(shown.c_str(), -1, nullptr) && shown.find('\n') == std::string::npos,
         "a message is one line of text");
}

void try_password(const std::string& text) {
  const std::string secret = "hunter2";
  const std::string uri = concat("rtsp://admin:", text, secret, text, "@camera.example/stream");
  const Address address(uri);
  expect(concat(address.name, address.censor("cannot open " + address.uri)).find(secret) ==
             std::string::npos,
         "no password is shown");
}

}  // namespace

void try_input(const std::string& input) {
  const std::string name = input.substr(0, input.find('='));
  // As a property does, it ends at a null byte.
  const std::string text = input.c_str() + std::min(name.size() + 1, input.size());
  if (name == "crop") try_resize(&ResizeSettings::crop, text);
  if (name == "mean") try_resize(&ResizeSettings::mean, text);
  if (name == "std") try_resize(&ResizeSettings::std, text);
  if (name == "pad-value") try_resize(&ResizeSettings::pad_value, text);
  if (name == "roi-classes") try_resize(&ResizeSettings::roi_classes, text);
  if (name == "mask") try_stats(&StatsSettings::mask, text);
  if (name == "histogram-range") try_stats(&StatsSettings::histogram_range, text);
  if (name == "uri") try_uri(text);
  if (name == "password") try_password(text);
}

}  // namespace cudatensor::fuzz
