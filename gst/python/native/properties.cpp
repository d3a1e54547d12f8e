// Properties are set from text, as in a pipeline's description, and read as Python's own types.
#include "gst/python/native/module.hpp"

namespace cudatensor::python {
namespace {

Object from_value(const GValue* value) {
  if (GST_VALUE_HOLDS_STRUCTURE(value)) return to_python(gst_value_get_structure(value));
  g_auto(GValue) wide = G_VALUE_INIT;
  const auto widened = [&](GType type) {
    g_value_transform(value, g_value_init(&wide, type));
    return &wide;
  };
  switch (G_TYPE_FUNDAMENTAL(G_VALUE_TYPE(value))) {
    case G_TYPE_BOOLEAN: return truth(g_value_get_boolean(value));
    case G_TYPE_STRING: return text(g_value_get_string(value));
    case G_TYPE_INT:
    case G_TYPE_LONG:
    case G_TYPE_INT64: return build("l", g_value_get_int64(widened(G_TYPE_INT64)));
    case G_TYPE_UINT:
    case G_TYPE_ULONG:
    case G_TYPE_UINT64: return build("k", g_value_get_uint64(widened(G_TYPE_UINT64)));
    case G_TYPE_FLOAT:
    case G_TYPE_DOUBLE: return build("d", g_value_get_double(widened(G_TYPE_DOUBLE)));
    case G_TYPE_ENUM: {
      auto* choices = static_cast<GEnumClass*>(g_type_class_peek(G_VALUE_TYPE(value)));
      const GEnumValue* choice = g_enum_get_value(choices, g_value_get_enum(value));
      return choice != nullptr ? text(choice->value_nick) : build("i", g_value_get_enum(value));
    }
    default: {
      g_autofree gchar* serialized = gst_value_serialize(value);
      return text(serialized);
    }
  }
}

struct Property {
  Ref<GObject> owner;
  GParamSpec* spec = nullptr;
};

/// `name` may lead to a child's, as sink_0::source-name does.
Property find_property(const Element& element, const std::string& name, GParamFlags access) {
  GObject* object = G_OBJECT(element.get());
  Property found{Ref<GObject>::share(object),
                 g_object_class_find_property(G_OBJECT_GET_CLASS(object), name.c_str())};
  if (GObject* child = nullptr;
      found.spec == nullptr && GST_IS_CHILD_PROXY(object) &&
      gst_child_proxy_lookup(GST_CHILD_PROXY(object), name.c_str(), &child, &found.spec)) {
    found.owner = Ref(child);
  }
  if (found.spec == nullptr)
    throw InvalidArgument(concat(GST_OBJECT_NAME(object), " has no property ", name));
  require((found.spec->flags & access) != 0, GST_OBJECT_NAME(object), "'s ", name, " cannot be ",
          access == G_PARAM_READABLE ? "read" : "set");
  return found;
}

Object get_property(const Element& element, const std::string& name) {
  g_auto(GValue) value = G_VALUE_INIT;
  without_gil([&] {
    const Property property = find_property(element, name, G_PARAM_READABLE);
    g_object_get_property(property.owner.get(), property.spec->name, &value);
  });
  return from_value(&value);
}

bool is_settable_now(const GParamSpec* spec, const Element& element) {
  if ((spec->flags & G_PARAM_CONSTRUCT_ONLY) != 0) return false;
  return (spec->flags & GST_PARAM_MUTABLE_READY) == 0 ||
         GST_STATE_TARGET(element.get()) <= GST_STATE_READY;
}

void set_property(const Element& element, const std::string& name, const std::string& given) {
  without_gil([&] {
    const Property property = find_property(element, name, G_PARAM_WRITABLE);
    const std::string what = concat(GST_OBJECT_NAME(element.get()), "'s ", name);
    require(is_settable_now(property.spec, element), what,
            " is fixed once the element has started");
    g_auto(GValue) value = G_VALUE_INIT;
    g_value_init(&value, property.spec->value_type);
    if (G_VALUE_HOLDS_STRING(&value)) {
      g_value_set_string(&value, given.c_str());
    } else {
      // GStreamer would take no text for 0, and wrap a negative number around.
      const bool is_unsigned = G_VALUE_HOLDS_UINT(&value) || G_VALUE_HOLDS_UINT64(&value);
      require(!given.empty() && !(is_unsigned && given.starts_with('-')) &&
                  gst_value_deserialize_with_pspec(&value, given.c_str(), property.spec) &&
                  !g_param_value_validate(property.spec, &value),
              what, " cannot be ", given.empty() ? "empty" : given,
              "; gst-inspect-1.0 lists what it takes");
    }
    g_object_set_property(property.owner.get(), property.spec->name, &value);
  });
}

}  // namespace

Object to_python(const GstStructure* structure) {
  if (structure == nullptr) return none();
  Object fields = build("{}");
  for (int i = 0; i < gst_structure_n_fields(structure); ++i) {
    const char* name = gst_structure_nth_field_name(structure, i);
    const Object value = from_value(gst_structure_get_value(structure, name));
    if (PyDict_SetItemString(fields.get(), name, value.get()) != 0) throw Raised();
  }
  return fields;
}

PyMethodDef property_methods[] = {
    method<get_property>("get_property"),
    method<set_property>("set_property"),
    {},
};

}  // namespace cudatensor::python
