#include "gst/elements/output/overlay/lettering.hpp"

#include <pango/pangoft2.h>

#include "gst/core/warnings.hpp"

namespace cudatensor::gst {
namespace {

constexpr int64_t kSheetBytes = 4 << 20;
constexpr int kLongestLine = 32;  // In letters' heights.

// With fonts of its own, because Pango's objects are not to be shared between threads.
PangoLayout* make_layout() {
  PangoFontMap* fonts = pango_ft2_font_map_new();
  PangoContext* context = pango_font_map_create_context(fonts);
  PangoLayout* layout = pango_layout_new(context);
  g_object_unref(context);
  g_object_unref(fonts);
  pango_layout_set_ellipsize(layout, PANGO_ELLIPSIZE_END);
  return layout;
}

}  // namespace

Lettering::Lettering(GstElement* element, const Stream& stream)
    : element_(element), layout_(make_layout(), g_object_unref), sheet_(stream) {
  sheet_.reserve(2 * kSheetBytes);
}

Stencil Lettering::of(const std::string& text, int pixels) {
  const auto [entry, is_new] = stencils_.try_emplace({pixels, text});
  if (is_new) entry->second = set(printable(text), pixels);
  return entry->second;
}

Stencil Lettering::set(const std::string& text, int pixels) {
  PangoLayout* layout = layout_.get();
  g_autoptr(PangoFontDescription) font = pango_font_description_from_string("Sans");
  pango_font_description_set_absolute_size(font, pixels * PANGO_SCALE);
  pango_layout_set_font_description(layout, font);
  pango_layout_set_width(layout, kLongestLine * pixels * PANGO_SCALE);
  pango_layout_set_text(layout, text.c_str(), -1);
  if (pango_layout_get_unknown_glyphs_count(layout) > 0 &&
      is_first_warning(element_, "cudatensor-no-font"))
    warn(element_, concat("no font has all the characters of \"", text,
                          "\"; install one that does, such as those of fonts-noto"));

  PangoRectangle line;
  pango_layout_get_pixel_extents(layout, nullptr, &line);
  const Size margin{(pixels + 2) / 3, pixels / 10};
  const Size size{line.width + 2 * margin.width, line.height + 2 * margin.height};
  const size_t start = fresh_.size();
  fresh_.resize(start + static_cast<size_t>(size.width) * size.height);
  FT_Bitmap bitmap{.rows = static_cast<unsigned>(size.height),
                   .width = static_cast<unsigned>(size.width),
                   .pitch = size.width,
                   .buffer = fresh_.data() + start,
                   .num_grays = 256,
                   .pixel_mode = FT_PIXEL_MODE_GRAY};
  pango_ft2_render_layout(&bitmap, layout, margin.width - line.x, margin.height - line.y);
  return {static_cast<int>(sheet_.size() + start), size};
}

Tensor<const uint8_t, 1> Lettering::sheet() {
  if (!fresh_.empty()) sheet_.append(fresh_);
  fresh_.clear();
  return sheet_.view();
}

void Lettering::make_room() {
  if (sheet_.size() < kSheetBytes) return;
  stencils_.clear();
  fresh_.clear();
  sheet_.clear();
}

}  // namespace cudatensor::gst
