// Warnings that would otherwise come from each element, or with each buffer.
#pragma once

#include <string>

#include "gst/core/ref.hpp"

namespace cudatensor::gst {

/// The outermost bin around the element, or else the element itself.
inline Ref<GstObject> pipeline_of(GstElement* element) {
  auto top = Ref<GstObject>::share(GST_OBJECT(element));
  while (Ref parent{gst_object_get_parent(top.get())}) top = parent;
  return top;
}

/// True only the first time that any element of the pipeline asks about `topic`.
inline bool is_first_warning(GstElement* element, const char* topic) {
  return g_object_replace_data(G_OBJECT(pipeline_of(element).get()), topic, nullptr,
                               GINT_TO_POINTER(1), nullptr, nullptr);
}

inline void warn_of_no_source(GstElement* element, const std::string& tensor) {
  if (!is_first_warning(element, "cudatensor-no-source")) return;
  GST_ELEMENT_WARNING(element, STREAM, FORMAT,
                      ("the rows of \"%s\" match neither the batch nor its valid slots, so they "
                       "belong to no source; name their slots when you attach it",
                       take_string(g_utf8_make_valid(tensor.c_str(), -1)).c_str()),
                      (nullptr));
}

}  // namespace cudatensor::gst
