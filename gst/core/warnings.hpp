// Warnings on the bus, most of which would otherwise come from each element or with each buffer.
#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "gst/core/ref.hpp"
#include "gst/core/text.hpp"

namespace cudatensor::gst {

/// The outermost bin around the element, or else the element itself.
inline Ref<GstObject> pipeline_of(GstElement* element) {
  auto top = Ref<GstObject>::share(GST_OBJECT(element));
  while (Ref parent{gst_object_get_parent(top.get())}) top = parent;
  return top;
}

/// All that are in the pipeline of `element`, at any depth.
inline std::vector<Ref<GstElement>> elements_beside(GstElement* element) {
  const Ref<GstObject> pipeline = pipeline_of(element);
  std::vector<Ref<GstElement>> found;
  if (!GST_IS_BIN(pipeline.get())) return found;
  const auto note = [](const GValue* item, gpointer list) noexcept {
    static_cast<decltype(found)*>(list)->push_back(
        Ref<GstElement>::share(GST_ELEMENT(g_value_get_object(item))));
  };
  GstIterator* all = gst_bin_iterate_recurse(GST_BIN(pipeline.get()));
  while (gst_iterator_foreach(all, note, &found) == GST_ITERATOR_RESYNC) gst_iterator_resync(all);
  gst_iterator_free(all);
  return found;
}

/// True only the first time that any element of the pipeline asks about `topic`.
inline bool is_first_warning(GstElement* element, const char* topic) {
  return g_object_replace_data(G_OBJECT(pipeline_of(element).get()), topic, nullptr,
                               GINT_TO_POINTER(1), nullptr, nullptr);
}

inline void warn(GstElement* element, const std::string& text) {
  GST_ELEMENT_WARNING(element, STREAM, FAILED, ("%s", printable(text).c_str()), (nullptr));
}

inline void warn_of_no_source(GstElement* element, const std::string& tensor) {
  if (!is_first_warning(element, "cudatensor-no-source")) return;
  warn(element, "the rows of \"" + tensor +
                    "\" match neither the batch nor its valid slots, so they belong to no source; "
                    "name their slots when you attach it");
}

/// Warns if a frame's boxes all end within its first pixel. `edges_of` gives a box's right and
/// bottom.
template <class Boxes, class EdgesOf>
void warn_of_unit_boxes(GstElement* element, const Boxes& boxes, const EdgesOf& edges_of) {
  const auto is_unit = [&](const auto& box) {
    const auto [right, bottom] = edges_of(box);
    return right >= 0 && bottom >= 0 && right < 1.5 && bottom < 1.5;
  };
  if (boxes.empty() || !std::ranges::all_of(boxes, is_unit) ||
      !is_first_warning(element, "cudatensor-unit-boxes"))
    return;
  warn(element,
       "a frame's boxes all lie from 0 to 1, so they are probably shares of the picture; boxes are "
       "in pixels, so multiply them by its width and height");
}

}  // namespace cudatensor::gst
