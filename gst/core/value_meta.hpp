#pragma once

#include <gst/gst.h>

#include <new>

#include "tensor/error.hpp"

namespace cudatensor::gst {

/// A GstMeta around a C++ value, which has a `kName`. It has no tags, so that every converter keeps
/// it. A copy replaces the value, unless that has a merge().
template <class Value>
struct Meta {
  GstMeta header;
  Value value;

  static GType api() { return info()->api; }

  static Value* find(GstBuffer* buffer) {
    GstMeta* meta = gst_buffer_get_meta(buffer, api());
    return meta != nullptr ? &value_of(meta) : nullptr;
  }

  static Value& find_or_add(GstBuffer* buffer) {
    require(gst_buffer_is_writable(buffer), "cannot attach to a buffer that is not writable");
    Value* found = find(buffer);
    return found != nullptr ? *found : value_of(gst_buffer_add_meta(buffer, info(), nullptr));
  }

 private:
  static Value& value_of(GstMeta* meta) { return reinterpret_cast<Meta*>(meta)->value; }

  static gboolean init(GstMeta* meta, gpointer /*params*/, GstBuffer* /*buffer*/) {
    new (&value_of(meta)) Value();
    return TRUE;
  }

  static void destroy(GstMeta* meta, GstBuffer* /*buffer*/) { value_of(meta).~Value(); }

  static gboolean transform(GstBuffer* to, GstMeta* meta, GstBuffer* /*from*/, GQuark /*type*/,
                            gpointer /*data*/) try {
    Value& copy = find_or_add(to);
    if constexpr (requires { copy.merge(copy); }) {
      copy.merge(value_of(meta));
    } else {
      copy = value_of(meta);
    }
    return TRUE;
  } catch (const std::exception&) {
    return FALSE;
  }

  static const GstMetaInfo* info() {
    static const gchar* no_tags[] = {nullptr};
    static const GstMetaInfo* const registered =
        gst_meta_register(gst_meta_api_type_register(concat(Value::kName, "API").c_str(), no_tags),
                          Value::kName, sizeof(Meta), init, destroy, transform);
    return registered;
  }
};

}  // namespace cudatensor::gst
