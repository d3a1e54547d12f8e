// Prints docs/elements.md, from what the plugin says about itself. It leaves out what differs
// between builds and GStreamer's versions: the details of caps, and base classes' properties.
#include <iostream>
#include <map>
#include <set>
#include <span>
#include <vector>

#include "gst/core/ref.hpp"
#include "tensor/error.hpp"

namespace {

using cudatensor::concat;
using cudatensor::gst::Ref;
using cudatensor::gst::take_string;

constexpr const char* kIntroduction = R"(# Element reference

`./dev reference` generates this page from the plugin, and a test compares the two. Each heading links
to the page that explains the element.

A property can change while playing, unless it is marked † for being read as the element starts.
[Settings](streams.md#settings) says what becomes of a wrong value.
)";

template <class Items>
std::string joined(const Items& items, const char* separator) {
  std::string text;
  for (const std::string& item : items) text += (text.empty() ? "" : separator) + item;
  return text;
}

std::string code(const std::string& text) { return '`' + text + '`'; }

// Upstream's choices have their C name where ours have a meaning.
template <class Value>
std::string choices_among(const Value* values) {
  const bool is_explained = !g_str_has_prefix(values->value_name, "GST_");
  std::vector<std::string> choices;
  for (; values->value_nick != nullptr; ++values)
    choices.push_back(code(values->value_nick) +
                      (is_explained ? concat(": ", values->value_name) : ""));
  return "<br>" + joined(choices, is_explained ? "<br>" : ", ");
}

std::string meaning_of(GParamSpec* spec) {
  std::string meaning = g_param_spec_get_blurb(spec);
  if (G_IS_PARAM_SPEC_ENUM(spec))
    meaning += choices_among(G_PARAM_SPEC_ENUM(spec)->enum_class->values);
  if (G_IS_PARAM_SPEC_FLAGS(spec))
    meaning += choices_among(G_PARAM_SPEC_FLAGS(spec)->flags_class->values);
  return meaning;
}

std::string flags_in(guint flags, const GFlagsClass& known) {
  std::vector<std::string> nicks;
  for (const GFlagsValue& flag : std::span(known.values, known.n_values)) {
    if ((flags & flag.value) != 0) nicks.emplace_back(flag.value_nick);
  }
  return joined(nicks, "+");
}

std::string type_of(GParamSpec* spec) {
  switch (G_TYPE_FUNDAMENTAL(spec->value_type)) {
    case G_TYPE_ENUM: return "choice";
    case G_TYPE_FLAGS: return "flags";
    case G_TYPE_STRING: return "string";
    case G_TYPE_BOXED: return g_type_name(spec->value_type);
    default: return g_type_name(spec->value_type) + 1;  // Without GLib's "g".
  }
}

std::string default_of(GObject* fresh, GParamSpec* spec) {
  if ((spec->flags & G_PARAM_WRITABLE) == 0) return "read-only";
  g_auto(GValue) value = G_VALUE_INIT;
  g_object_get_property(fresh, spec->name, &value);
  if (G_VALUE_HOLDS_DOUBLE(&value)) return code(concat(g_value_get_double(&value)));
  if (G_VALUE_HOLDS_FLAGS(&value))
    return code(flags_in(g_value_get_flags(&value), *G_PARAM_SPEC_FLAGS(spec)->flags_class));
  if (!G_VALUE_HOLDS_STRING(&value)) return code(take_string(gst_value_serialize(&value)));
  const char* text = g_value_get_string(&value);
  return text != nullptr ? code(text) : "";
}

void print_properties(GObject* fresh, const char* heading) {
  guint count = 0;
  GParamSpec** specs = g_object_class_list_properties(G_OBJECT_GET_CLASS(fresh), &count);
  std::vector<std::string> rows;
  for (GParamSpec* spec : std::span(specs, count)) {
    if (spec->owner_type != G_OBJECT_TYPE(fresh)) continue;
    rows.push_back(concat(
        "| ", code(spec->name), (spec->flags & GST_PARAM_MUTABLE_READY) != 0 ? " †" : "", " | ",
        type_of(spec), " | ", default_of(fresh, spec), " | ", meaning_of(spec), " |\n"));
  }
  g_free(specs);
  if (rows.empty()) return;
  std::cout << "\n| " << heading << " | Type | Default | Meaning |\n|---|---|---|---|\n"
            << joined(rows, "");
}

std::string media_of(GstPadTemplate* pad) {
  const Ref caps(gst_pad_template_get_caps(pad));
  std::set<std::string> names;
  for (guint i = 0; i < gst_caps_get_size(caps.get()); ++i)
    names.insert(code(gst_structure_get_name(gst_caps_get_structure(caps.get(), i))));
  return joined(names, ", ");
}

void print_signals(GType type) {
  guint count = 0;
  g_autofree guint* ids = g_signal_list_ids(type, &count);
  for (const guint id : std::span(ids, count)) {
    GSignalQuery signal;
    g_signal_query(id, &signal);
    std::vector<std::string> types{"GstElement"};
    for (const GType parameter : std::span(signal.param_types, signal.n_params))
      types.emplace_back(g_type_name(parameter));
    std::cout << ((signal.signal_flags & G_SIGNAL_ACTION) != 0 ? "\nAction signal: " : "\nSignal: ")
              << code(concat(g_type_name(signal.return_type), ' ', signal.signal_name, '(',
                             joined(types, ", "), ')'))
              << '\n';
  }
}

void print_element(const std::string& name) {
  const Ref element(
      cudatensor::gst::take_floating(gst_element_factory_make(name.c_str(), nullptr)));
  std::cout << "\n## [" << name << "](" << name << ".md)\n\n"
            << gst_element_get_metadata(element.get(), GST_ELEMENT_METADATA_DESCRIPTION)
            << ".\n\n| Pad | Exists | Carries |\n|---|---|---|\n";
  std::map<std::string, GstPadTemplate*> pads;
  for (GList* next = gst_element_get_pad_template_list(element.get()); next; next = next->next)
    pads[GST_PAD_TEMPLATE_NAME_TEMPLATE(next->data)] = GST_PAD_TEMPLATE(next->data);
  for (const auto& [pad_name, pad] : pads) {
    constexpr const char* kPresences[] = {"always", "sometimes", "on request"};
    std::cout << "| " << code(pad_name) << " | " << kPresences[pad->presence] << " | "
              << media_of(pad) << " |\n";
  }
  print_properties(G_OBJECT(element.get()), "Property");
  for (const auto& [pad_name, pad] : pads) {
    if (GST_PAD_TEMPLATE_GTYPE(pad) == G_TYPE_NONE) continue;
    const Ref requested(gst_element_request_pad(element.get(), pad, nullptr, nullptr));
    print_properties(G_OBJECT(requested.get()), concat("Property of ", code(pad_name)).c_str());
  }
  print_signals(G_OBJECT_TYPE(element.get()));
}

}  // namespace

int main(int argc, char** argv) try {
  gst_init(&argc, &argv);
  std::set<std::string> names;
  GList* features = gst_registry_get_feature_list_by_plugin(gst_registry_get(), "cudatensor");
  for (GList* next = features; next != nullptr; next = next->next)
    names.insert(GST_OBJECT_NAME(next->data));
  gst_plugin_feature_list_free(features);
  cudatensor::require(!names.empty(), "the plugin cudatensor is not on GST_PLUGIN_PATH");

  std::cout << kIntroduction;
  for (const std::string& name : names) print_element(name);
  return 0;
} catch (const std::exception& error) {
  std::cerr << "element_reference: " << error.what() << '\n';
  return 1;
}
