#include "gst/elements/base/report.hpp"

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "gst/core/text.hpp"
#include "gst/elements/base/events.hpp"

namespace cudatensor::gst {
namespace {

using Json = nlohmann::ordered_json;

Json to_json(const Rect& rect) { return {rect.x, rect.y, rect.width, rect.height}; }

Json record_of(const Slot& slot) {
  Json record = {{"source", slot.source},
                 {"name", slot.name ? Json(*slot.name) : Json()},
                 {"frame", slot.frame},
                 {"discont", slot.discont},
                 {"pts", slot.pts ? Json(*slot.pts) : Json()},
                 {"time", iso_8601(slot.time)},
                 {"size", slot.size ? Json{slot.size->width, slot.size->height} : Json()},
                 {"content", slot.content ? to_json(*slot.content) : Json()},
                 {"to_frame", slot.to_frame ? Json(*slot.to_frame) : Json()}};
  if (slot.region)
    record["region"] = {{"id", slot.region->id}, {"rect", to_json(slot.region->rect)}};
  return record;
}

template <class Item>
Json item_to_json(Item item, const Labels& labels) {
  if constexpr (is_float(dtype_of<Item>())) {
    return static_cast<double>(item);
  } else if (labels) {
    return static_cast<uint64_t>(item) < labels->size() ? Json((*labels)[item]) : Json();
  } else {
    return std::conditional_t<std::is_same_v<Item, uint64_t>, uint64_t, int64_t>{item};
  }
}

// Takes the items of the axes from `axis` on, and moves `next` past them.
template <class Item>
Json nest(const Item*& next, const SharedTensor& tensor, int axis) {
  if (axis == tensor.type.shape.rank()) return item_to_json(*next++, tensor.labels);
  Json array = Json::array();
  for (int64_t i = 0; i < tensor.type.shape[axis]; ++i)
    array.push_back(nest(next, tensor, axis + 1));
  return array;
}

bool same_slots(const SharedTensor& a, const SharedTensor& b) {
  if (a.slot_count() != b.slot_count()) return false;
  if (a.slots == b.slots && a.first_slot == b.first_slot) return true;
  for (int64_t row = 0; row < a.slot_count(); ++row) {
    const Slot x = a.slot(row);
    const Slot y = b.slot(row);
    if (x.source != y.source || x.frame != y.frame || x.region != y.region) return false;
  }
  return true;
}

Json row_of(const SharedTensor& tensor, int64_t row) {
  const AnyConstTensor items = tensor.host_view();
  return visit_dtype(items.dtype(), [&](auto item) {
    const auto* next = static_cast<const decltype(item)*>(items.data()) + row * items.stride(0);
    return nest(next, tensor, 1);
  });
}

template <class Use>
void for_each_entry(std::span<const SharedTensor> tensors, const Use& use) {
  std::vector<std::vector<const SharedTensor*>> groups;
  for (const SharedTensor& tensor : tensors) {
    const auto group = std::find_if(groups.begin(), groups.end(), [&](const auto& others) {
      return same_slots(*others.front(), tensor);
    });
    (group != groups.end() ? *group : groups.emplace_back()).push_back(&tensor);
  }
  for (const auto& group : groups) {
    // Of tensors made from one frame, the latest gives the content and the map.
    const SharedTensor& latest = *group.back();
    for (int64_t row = 0; row < latest.slot_count(); ++row) {
      Json entry = record_of(latest.slot(row));
      for (const SharedTensor* tensor : group) {
        const std::string key = tensor->name.empty() ? "payload" : tensor->name;
        require(!entry.contains(key), "the name \"", key,
                "\" would stand twice in one record; rename the tensor");
        entry[key] = row_of(*tensor, row);
      }
      use(std::move(entry));
    }
  }
}

void spell_out_non_finite(Json& value) {
  if (value.is_structured()) {
    for (Json& item : value) spell_out_non_finite(item);
  } else if (value.is_number_float() && !std::isfinite(value.get<double>())) {
    const double number = value;
    value = std::isnan(number) ? "NaN" : number > 0 ? "Infinity" : "-Infinity";
  }
}

std::string to_line(Json entry) {
  spell_out_non_finite(entry);
  return entry.dump(-1, ' ', false, Json::error_handler_t::replace) + '\n';
}

Json field_to_json(const GstStructure* fields, const char* name) {
  const GValue* value = gst_structure_get_value(fields, name);
  if (value == nullptr) return nullptr;
  if (G_VALUE_HOLDS_INT(value)) return g_value_get_int(value);
  if (G_VALUE_HOLDS_DOUBLE(value)) return g_value_get_double(value);
  return g_value_get_string(value);
}

GstStructure* to_structure(const char* name, const Json& object);

GValue to_value(const Json& json) {
  GValue value = G_VALUE_INIT;
  if (json.is_array()) {
    gst_value_array_init(&value, json.size());
    for (const Json& item : json) {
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

GstStructure* to_structure(const char* name, const Json& object) {
  GstStructure* structure = gst_structure_new_empty(name);
  for (const auto& field : object.items()) {
    if (field.value().is_null()) continue;
    GValue value = to_value(field.value());
    gst_structure_take_value(structure, printable(field.key()).c_str(), &value);
  }
  return structure;
}

}  // namespace

void write_json_lines(std::span<const SharedTensor> tensors,
                      const std::function<void(const std::string&)>& write) {
  constexpr size_t kEnoughToWrite = size_t{1} << 20;
  std::string lines;
  for_each_entry(tensors, [&](Json entry) {
    lines += to_line(std::move(entry));
    if (lines.size() >= kEnoughToWrite) write(std::exchange(lines, {}));
  });
  write(lines);
}

std::string json_lines(const std::vector<Slot>& slots) {
  std::string lines;
  for (const Slot& slot : slots) lines += to_line(record_of(slot));
  return lines;
}

std::string json_line(const GstStructure* event) {
  Json record;
  for (const char* field : {"event", "element", "source", "name", "time", "value"})
    record[field] = field_to_json(event, field);
  if (gst_structure_has_field(event, "reason")) record["reason"] = field_to_json(event, "reason");
  return to_line(std::move(record));
}

void post_results(GstElement* element, std::span<const SharedTensor> tensors) {
  for_each_entry(tensors, [&](const Json& entry) {
    gst_element_post_message(
        element,
        gst_message_new_element(GST_OBJECT(element), to_structure("cudatensor-result", entry)));
  });
}

}  // namespace cudatensor::gst
