#include "gst/elements/report.hpp"

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "gst/cudatensor/text.hpp"
#include "gst/elements/events.hpp"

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

bool same_slots(const SlotTable& a, const SlotTable& b) {
  return a == b ||
         std::equal(a->begin(), a->end(), b->begin(), b->end(), [](const Slot& x, const Slot& y) {
           return x.source == y.source && x.frame == y.frame && x.region == y.region;
         });
}

std::vector<Json> entries_of(std::span<const SharedTensor> tensors) {
  std::vector<Json> entries;
  for (auto first = tensors.begin(); first != tensors.end(); ++first) {
    const auto shares_slots = [&](const SharedTensor& other) {
      return same_slots(first->slots, other.slots);
    };
    if (std::any_of(tensors.begin(), first, shares_slots)) continue;
    // Of tensors made from one frame, the latest gives the content and the map.
    const SlotTable& slots = std::find_if(tensors.rbegin(), tensors.rend(), shares_slots)->slots;
    const size_t start = entries.size();
    for (const Slot& slot : *slots) entries.push_back(record_of(slot));

    for (const SharedTensor& tensor : tensors) {
      if (slots->empty() || !shares_slots(tensor)) continue;
      const std::string key = tensor.name.empty() ? "payload" : tensor.name;
      require(!entries[start].contains(key), "the name \"", key,
              "\" would stand twice in one record; rename the tensor");
      visit_dtype(tensor.type.dtype, [&](auto item) {
        const auto* next = static_cast<const decltype(item)*>(tensor.host_view().data());
        for (size_t i = start; i < entries.size(); ++i) entries[i][key] = nest(next, tensor, 1);
      });
    }
  }
  return entries;
}

void spell_out_non_finite(Json& value) {
  if (value.is_structured()) {
    for (Json& item : value) spell_out_non_finite(item);
  } else if (value.is_number_float() && !std::isfinite(value.get<double>())) {
    const double number = value;
    value = std::isnan(number) ? "NaN" : number > 0 ? "Infinity" : "-Infinity";
  }
}

std::string to_lines(std::vector<Json> entries) {
  std::string lines;
  for (Json& entry : entries) {
    spell_out_non_finite(entry);
    lines += entry.dump(-1, ' ', false, Json::error_handler_t::replace) + '\n';
  }
  return lines;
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

std::string json_lines(std::span<const SharedTensor> tensors) {
  return to_lines(entries_of(tensors));
}

std::string json_lines(const std::vector<Slot>& slots) {
  std::vector<Json> records(slots.size());
  std::transform(slots.begin(), slots.end(), records.begin(), record_of);
  return to_lines(std::move(records));
}

std::string json_line(const GstStructure* event) {
  Json record;
  for (const char* field : {"event", "element", "source", "name", "time", "value"})
    record[field] = field_to_json(event, field);
  if (gst_structure_has_field(event, "reason")) record["reason"] = field_to_json(event, "reason");
  return to_lines(std::vector<Json>(1, record));
}

void post_results(GstElement* element, std::span<const SharedTensor> tensors) {
  for (const Json& entry : entries_of(tensors)) {
    gst_element_post_message(
        element,
        gst_message_new_element(GST_OBJECT(element), to_structure("cudatensor-result", entry)));
  }
}

}  // namespace cudatensor::gst
