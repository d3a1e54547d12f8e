#include "gst/elements/objects/zones/zone_file.hpp"

#include <nlohmann/json.hpp>

#include "gst/core/text.hpp"

namespace cudatensor::gst {
namespace {

using Json = nlohmann::json;

// A mistyped key would otherwise be ignored.
void check_keys(const Json& object, std::initializer_list<std::string_view> known) {
  require(object.is_object(), "it must be an object in braces, and is ", object.dump());
  for (const auto& field : object.items()) {
    if (std::ranges::count(known, field.key()) > 0) continue;
    std::string text = concat("it has the unknown key \"", field.key(), "\"; it can have");
    for (const std::string_view key : known)
      text += concat(key == *known.begin() ? " " : ", ", key);
    throw InvalidArgument(text);
  }
}

const Json& needed_in(const Json& object, const char* key) {
  require(object.contains(key), "it has no \"", key, '"');
  return object[key];
}

Point point_in(const Json& json, const char* key) {
  const auto is_place = [](const Json& own) {
    return own.is_number() && std::abs(own.get<double>()) < 1e9;
  };
  require(json.is_array() && json.size() == 2 && is_place(json[0]) && is_place(json[1]), '"', key,
          "\" has ", json.dump(), ", which is not a pair of numbers");
  return {json[0], json[1]};
}

std::string name_or_number(const Json& json, const char* key) {
  require(json.is_number_unsigned() || (json.is_string() && !json.get<std::string>().empty()), '"',
          key, "\" has ", json.dump(), ", which is neither a name nor a number from 0");
  return json.is_string() ? json.get<std::string>() : json.dump();
}

std::vector<Point> polygon_in(const Json& json) {
  require(json.is_array() && json.size() >= 3, "\"polygon\" needs three points at least");
  std::vector<Point> points;
  for (const Json& point : json) points.push_back(point_in(point, "polygon"));
  const Point first = points[0];
  const auto spans_an_area = [&](const Point& a, const Point& b) {
    return (a.x - first.x) * (b.y - first.y) != (a.y - first.y) * (b.x - first.x);
  };
  require(std::ranges::adjacent_find(points, spans_an_area) != points.end(),
          "the points of \"polygon\" lie on one line");
  return points;
}

ZoneEntry entry_in(const Json& json, bool is_line) {
  ZoneEntry entry;
  if (is_line) {
    check_keys(json, {"name", "from", "to", "source", "classes"});
    entry.points = {point_in(needed_in(json, "from"), "from"),
                    point_in(needed_in(json, "to"), "to")};
    require(entry.points[0] != entry.points[1], "\"from\" and \"to\" are the same point");
  } else {
    check_keys(json, {"name", "polygon", "source", "classes"});
    entry.points = polygon_in(needed_in(json, "polygon"));
  }
  entry.name = share_text(name_or_number(needed_in(json, "name"), "name"));
  if (json.contains("source")) entry.source = name_or_number(json["source"], "source");
  if (!json.contains("classes")) return entry;
  require(json["classes"].is_array() && !json["classes"].empty(),
          "\"classes\" must be a list of one class or more");
  std::vector<std::string> classes;
  for (const Json& own : json["classes"]) classes.push_back(name_or_number(own, "classes"));
  entry.classes = ClassFilter(classes);
  return entry;
}

std::vector<ZoneEntry> entries_in(const Json& file, const char* key, const char* kind) {
  std::vector<ZoneEntry> entries;
  if (!file.contains(key)) return entries;
  require(file[key].is_array(), '"', key, "\" must be a list");
  for (const Json& json : file[key]) {
    try {
      ZoneEntry entry = entry_in(json, std::string_view(key) == "lines");
      const auto is_twin = [&](const ZoneEntry& other) {
        return *other.name == *entry.name &&
               (!other.source || !entry.source || other.source == entry.source);
      };
      require(std::ranges::none_of(entries, is_twin),
              "an earlier one has the same name and source");
      entries.push_back(std::move(entry));
    } catch (const InvalidArgument& error) {
      const std::string name = json.contains("name") ? concat(", ", json["name"].dump()) : "";
      throw InvalidArgument(concat(kind, ' ', entries.size() + 1, name, ": ", error.what()));
    }
  }
  return entries;
}

}  // namespace

bool ZoneEntry::is_for(const Slot& frame) const {
  return !source || (frame.name && *frame.name == *source) ||
         *source == std::to_string(frame.source);
}

ZoneFile ZoneFile::read(const std::string& path) try {
  const Json json = Json::parse(read_text(path));
  check_keys(json, {"size", "zones", "lines"});
  ZoneFile file{std::nullopt, entries_in(json, "zones", "zone"), entries_in(json, "lines", "line")};
  if (json.contains("size")) file.size = point_in(json["size"], "size");
  require(!file.size || (file.size->x > 0 && file.size->y > 0), "\"size\" must be above 0");
  return file;
} catch (const InvalidArgument& error) {
  throw FileError(concat(path, ": ", error.what()));
} catch (const Json::exception& error) {
  throw FileError(concat(path, " is not JSON: ", error.what()));
}

}  // namespace cudatensor::gst
