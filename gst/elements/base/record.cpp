#include "gst/elements/base/record.hpp"

#include <cmath>
#include <nlohmann/json.hpp>

#include "gst/core/text.hpp"

namespace cudatensor::gst {
namespace {

void spell_out_non_finite(Record& value) {
  if (value.is_structured()) {
    for (Record& item : value) spell_out_non_finite(item);
  } else if (value.is_number_float() && !std::isfinite(value.get<double>())) {
    const double number = value;
    value = std::isnan(number) ? "NaN" : number > 0 ? "Infinity" : "-Infinity";
  }
}

Record field_to_json(const GstStructure* fields, const char* name) {
  const GValue* value = gst_structure_get_value(fields, name);
  if (value == nullptr) return nullptr;
  if (G_VALUE_HOLDS_INT(value)) return g_value_get_int(value);
  if (G_VALUE_HOLDS_INT64(value)) return g_value_get_int64(value);
  if (G_VALUE_HOLDS_DOUBLE(value)) return g_value_get_double(value);
  return g_value_get_string(value);
}

GstStructure* to_structure(const char* name, const Record& object);

GValue to_value(const Record& json) {
  GValue value = G_VALUE_INIT;
  if (json.is_array()) {
    gst_value_array_init(&value, json.size());
    for (const Record& item : json) {
      GValue element = to_value(item);
      gst_value_array_append_and_take_value(&value, &element);
    }
  } else if (json.is_object()) {
    g_value_take_boxed(g_value_init(&value, GST_TYPE_STRUCTURE), to_structure("fields", json));
  } else if (json.is_boolean()) {
    g_value_set_boolean(g_value_init(&value, G_TYPE_BOOLEAN), json.get<bool>());
  } else if (json.is_number_float()) {
    g_value_set_double(g_value_init(&value, G_TYPE_DOUBLE), json.get<double>());
  } else if (json.is_number_unsigned()) {
    g_value_set_uint64(g_value_init(&value, G_TYPE_UINT64), json.get<uint64_t>());
  } else if (json.is_number_integer()) {
    g_value_set_int64(g_value_init(&value, G_TYPE_INT64), json.get<int64_t>());
  } else {
    // A missing label is empty, which no label is: GStreamer 1.22 cannot print a null in an array.
    const std::string text = json.is_null() ? "" : json.get<std::string>();
    g_value_take_string(g_value_init(&value, G_TYPE_STRING), g_utf8_make_valid(text.c_str(), -1));
  }
  return value;
}

GstStructure* to_structure(const char* name, const Record& object) {
  GstStructure* structure = gst_structure_new_empty(name);
  for (const auto& field : object.items()) {
    if (field.value().is_null()) continue;
    GValue value = to_value(field.value());
    gst_structure_take_value(structure, printable(field.key()).c_str(), &value);
  }
  return structure;
}

}  // namespace

std::string to_json_line(Record record) {
  spell_out_non_finite(record);
  return record.dump(-1, ' ', false, Record::error_handler_t::replace) + '\n';
}

std::string to_json_line(const GstStructure* event) {
  Record record;
  const auto copy = [&](std::initializer_list<const char*> fields) {
    for (const char* field : fields) record[field] = field_to_json(event, field);
  };
  copy({"event", "element", "source", "name", "time", "value"});
  if (gst_structure_has_field(event, "reason")) copy({"reason"});
  if (gst_structure_has_field(event, "frame")) copy({"frame", "pts"});
  if (gst_structure_has_field(event, "zone")) copy({"zone", "track", "label"});
  if (gst_structure_has_field(event, "line")) copy({"line", "track", "label", "direction"});
  if (gst_structure_has_field(event, "path")) copy({"path"});
  if (gst_structure_has_field(event, "fps")) copy({"fps", "dropped", "delay"});
  return to_json_line(std::move(record));
}

void post_result(GstElement* element, const Record& record) {
  gst_element_post_message(
      element,
      gst_message_new_element(GST_OBJECT(element), to_structure("cudatensor-result", record)));
}

}  // namespace cudatensor::gst
