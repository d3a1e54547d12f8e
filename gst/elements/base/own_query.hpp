// A query between our elements, whose answer is a C++ object.
#pragma once

#include "gst/core/ref.hpp"

namespace cudatensor::gst {

/// The query is not serialized, so it is answered on this thread and can point to the answer.
template <class Answer>
Answer ask_peer(GstPad* pad, const char* name) {
  Answer answer;
  const Ref query(gst_query_new_custom(
      GST_QUERY_CUSTOM, gst_structure_new(name, "answer", G_TYPE_POINTER, &answer, nullptr)));
  gst_pad_peer_query(pad, query.get());
  return answer;
}

/// Null if it is another query.
template <class Answer>
Answer* answer_in(GstQuery* query, const char* name) {
  const GstStructure* asked = gst_query_get_structure(query);
  gpointer answer = nullptr;
  if (GST_QUERY_TYPE(query) == GST_QUERY_CUSTOM && asked != nullptr &&
      gst_structure_has_name(asked, name))
    gst_structure_get(asked, "answer", G_TYPE_POINTER, &answer, nullptr);
  return static_cast<Answer*>(answer);
}

}  // namespace cudatensor::gst
