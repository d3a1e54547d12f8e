// Properties are set from text, as in a pipeline's description, and read as Python's own types.
#include <map>

#include "gst/core/controls.hpp"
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

std::string choices_of(const GParamSpec* spec) {
  if (!G_IS_PARAM_SPEC_ENUM(spec)) return "gst-inspect-1.0 lists what it takes";
  const GEnumClass& choices = *G_PARAM_SPEC_ENUM(spec)->enum_class;
  std::string list;
  for (const GEnumValue& choice : std::span(choices.values, choices.n_values))
    list += concat(list.empty() ? "it takes " : ", ", choice.value_nick);
  return list;
}

/// A value that has been read from text, and is not yet set.
class Change {
 public:
  Change(const Element& element, const std::string& name, const std::string& given)
      : property_(find_property(element, name, G_PARAM_WRITABLE)) {
    GParamSpec* spec = property_.spec;
    const std::string what = concat(GST_OBJECT_NAME(element.get()), "'s ", name);
    require(is_settable_now(spec, element), what, " is fixed once the element has started");
    GValue* value = g_value_init(value_.get(), spec->value_type);
    if (G_VALUE_HOLDS_STRING(value)) {
      g_value_set_string(value, given.c_str());
      return;
    }
    // GStreamer would take no text for 0, and wrap a negative number around.
    const bool is_unsigned = G_VALUE_HOLDS_UINT(value) || G_VALUE_HOLDS_UINT64(value);
    require(!given.empty() && !(is_unsigned && given.starts_with('-')) &&
                gst_value_deserialize_with_pspec(value, given.c_str(), spec) &&
                !g_param_value_validate(spec, value),
            what, " cannot be ", given.empty() ? "empty" : given, "; ", choices_of(spec));
  }

  /// Null unless the property is one of our own.
  gst::Settable* settable() const {
    GObject* owner = property_.owner.get();
    return property_.spec->owner_type == G_OBJECT_TYPE(owner) ? gst::Settable::of(owner) : nullptr;
  }

  gst::Settable::Assignment assignment() const { return {property_.spec, value_.get()}; }

  /// Sets a property of someone else's, and announces one of our own.
  void finish() const {
    if (settable() != nullptr)
      return g_object_notify_by_pspec(property_.owner.get(), property_.spec);
    g_object_set_property(property_.owner.get(), property_.spec->name, value_.get());
  }

 private:
  Property property_;
  std::shared_ptr<GValue> value_{new GValue{}, [](GValue* value) {
                                   g_value_unset(value);
                                   delete value;
                                 }};
};

void set_properties(const Element& element, PyObject* properties) {
  std::vector<std::pair<std::string, std::string>> texts;
  PyObject* key = nullptr;
  PyObject* item = nullptr;
  for (Py_ssize_t at = 0; PyDict_Next(properties, &at, &key, &item) != 0;)
    texts.emplace_back(argument<std::string>(key), argument<std::string>(item));
  without_gil([&] {
    std::vector<Change> changes;
    std::map<gst::Settable*, std::vector<gst::Settable::Assignment>> ours;
    for (const auto& [name, given] : texts) {
      const Change& change = changes.emplace_back(element, name, given);
      if (change.settable() != nullptr) ours[change.settable()].push_back(change.assignment());
    }
    try {
      for (const auto& [owner, assignments] : ours) owner->check(assignments);
      for (const auto& [owner, assignments] : ours) owner->assign(assignments);
    } catch (const Error& error) {
      throw InvalidArgument(concat(GST_OBJECT_NAME(element.get()), ": ", error.what()));
    }
    for (const Change& change : changes) change.finish();
  });
}

Object property_names(const Element& element) {
  guint count = 0;
  g_autofree GParamSpec** specs =
      g_object_class_list_properties(G_OBJECT_GET_CLASS(element.get()), &count);
  Object names = build("[]");
  for (const GParamSpec* spec : std::span(specs, count)) append(names, text(spec->name));
  return names;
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
    method<set_properties>("set_properties"),
    method<property_names>("property_names"),
    {},
};

}  // namespace cudatensor::python
