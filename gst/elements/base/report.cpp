#include "gst/elements/base/report.hpp"

#include <algorithm>
#include <charconv>
#include <nlohmann/json.hpp>

#include "gst/elements/base/events.hpp"

namespace cudatensor::gst {
namespace {

Record to_json(const Rect& rect) { return {rect.x, rect.y, rect.width, rect.height}; }

template <class Optional>
Record or_null(const Optional& value) {
  return value ? Record(*value) : Record();
}

Record record_of(const Slot& slot) {
  Record record = {{"source", slot.source != Slot::kNoSource ? Record(slot.source) : Record()},
                   {"name", or_null(slot.name)},
                   {"frame", slot.frame},
                   {"discont", slot.discont},
                   {"pts", or_null(slot.pts)},
                   {"position", or_null(slot.position)},
                   {"time", iso_8601(slot.time)},
                   {"size", slot.size ? Record{slot.size->width, slot.size->height} : Record()},
                   {"content", slot.content ? to_json(*slot.content) : Record()},
                   {"to_frame", or_null(slot.to_frame)}};
  if (slot.captured) record["captured"] = iso_8601(*slot.captured);
  if (const std::optional<Region>& region = slot.region) {
    record["region"] = {
        {"id", region->id}, {"rect", to_json(region->rect)}, {"label", or_null(region->label)}};
  }
  return record;
}

// A float32 with no more digits than it needs: 0.85, and not 0.8500000238418579.
double shortest(double single) {
  char digits[32];
  std::from_chars(digits, std::to_chars(digits, std::end(digits), static_cast<float>(single)).ptr,
                  single);
  return single;
}

Record list_of(const Objects& objects, size_t frame) {
  Record list = Record::array();
  for (const Object& object : objects.lists[frame]) {
    const auto& [left, top, right, bottom] = object.box;
    Record entry = {{"box", {shortest(left), shortest(top), shortest(right), shortest(bottom)}},
                    {"score", shortest(object.score)},
                    {"class", object.class_id},
                    {"label", or_null(objects.label_of(object))}};
    if (objects.has_tracks) entry["track"] = object.track >= 0 ? Record(object.track) : Record();
    list.push_back(std::move(entry));
  }
  return list;
}

void add_tally(const Tally& tally, Record& frame) {
  for (Record& entry : frame["objects"]) entry["zones"] = Record::array();
  frame["zones"] = Record::object();
  frame["lines"] = Record::object();
  for (const Tally::Zone& zone : tally.zones) {
    frame["zones"][zone.name] = zone.objects.size();
    for (const size_t place : zone.objects) frame["objects"][place]["zones"].push_back(zone.name);
  }
  for (const Tally::Line& line : tally.lines)
    frame["lines"][line.name] = {{"in", line.in}, {"out", line.out}};
}

template <class Item>
Record item_to_json(Item item, const Labels& labels) {
  if constexpr (is_float(dtype_of<Item>())) {
    return static_cast<double>(item);
  } else if (labels) {
    return static_cast<uint64_t>(item) < labels->size() ? Record((*labels)[item]) : Record();
  } else {
    return std::conditional_t<std::is_same_v<Item, uint64_t>, uint64_t, int64_t>{item};
  }
}

// Takes the items of the axes from `axis` on, and moves `next` past them.
template <class Item>
Record nest(const Item*& next, const SharedTensor& tensor, int axis) {
  if (axis == tensor.type.shape.rank()) return item_to_json(*next++, tensor.labels);
  Record array = Record::array();
  for (int64_t i = 0; i < tensor.type.shape[axis]; ++i)
    array.push_back(nest(next, tensor, axis + 1));
  return array;
}

Record row_of(const SharedTensor& tensor, int64_t row) {
  const AnyConstTensor items = tensor.host_view();
  return visit_dtype(items.dtype(), [&](auto item) {
    const auto* next = static_cast<const decltype(item)*>(items.data()) + row * items.stride(0);
    return nest(next, tensor, 1);
  });
}

bool is_same_slot(const Slot& a, const Slot& b) {
  return a.source == b.source && a.frame == b.frame && a.region == b.region;
}

/// Tensors that describe the same slots.
class Group {
 public:
  explicit Group(const SharedTensor& first) : tensors_{&first} {}

  /// Of tensors made from one frame, the latest gives the content and the map.
  const SharedTensor& latest() const { return *tensors_.back(); }

  bool try_add(const SharedTensor& tensor) {
    const SharedTensor& own = latest();
    if (own.slot_count() != tensor.slot_count()) return false;
    const bool shares_slots = own.slots == tensor.slots && own.first_slot == tensor.first_slot;
    for (int64_t row = 0; !shares_slots && row < own.slot_count(); ++row) {
      if (!is_same_slot(own.slot(row), tensor.slot(row))) return false;
    }
    tensors_.push_back(&tensor);
    return true;
  }

  void write_row(int64_t row, Record& entry) const {
    for (const SharedTensor* tensor : tensors_) {
      const std::string key = tensor->name.empty() ? "payload" : tensor->name;
      // A tensor could have these names before slots had the fields, and keeps it.
      require(key == "position" || key == "captured" || !entry.contains(key), "the name \"", key,
              "\" would stand twice in one record; rename the tensor");
      entry[key] = row_of(*tensor, row);
    }
  }

 private:
  std::vector<const SharedTensor*> tensors_;
};

std::vector<Group> groups_of(std::span<const SharedTensor> tensors) {
  std::vector<Group> groups;
  for (const SharedTensor& tensor : tensors) {
    if (std::ranges::none_of(groups, [&](Group& group) { return group.try_add(tensor); }))
      groups.emplace_back(tensor);
  }
  return groups;
}

// The entry of the object that the slot was cut from, or for a whole frame its record. Null if the
// slot has no place among the frames' records.
Record* place_of(const Slot& slot, const Objects& objects, std::vector<Record>& records) {
  const auto frame = std::ranges::find_if(objects.frames, [&](const Slot& own) {
    return own.is_of_same_frame(slot) ||
           (objects.frames.size() == 1 && own.source == slot.source && own.frame == slot.frame);
  });
  // One record cannot hold the pixels of two sizes.
  if (frame == objects.frames.end() || (slot.size && frame->size && slot.size != frame->size))
    return nullptr;
  const size_t index = frame - objects.frames.begin();
  if (!slot.region) return &records[index];
  if (!slot.region->is_object) return nullptr;

  // The list may have changed since the cut.
  const std::vector<Object>& list = objects.lists[index];
  const auto is_it = [&](const Object& object) {
    return object.box.rounded() == slot.region->rect;
  };
  size_t place = slot.region->id;
  if (place >= list.size() || !is_it(list[place]))
    place = std::ranges::find_if(list, is_it) - list.begin();
  return place < list.size() ? &records[index]["objects"][place] : nullptr;
}

}  // namespace

struct Report::Waiting {
  Slot frame;
  Record record;
};

Report::Report(Use use) : use_(std::move(use)) {}
Report::~Report() = default;

void Report::add(std::span<const SharedTensor> tensors, const std::optional<Objects>& objects,
                 bool continues) {
  std::vector<Record> frames = objects ? begin_frames(*objects) : begin_frames({});
  for (const Group& group : groups_of(tensors)) {
    std::vector<const Record*> filled;
    for (int64_t row = 0; row < group.latest().slot_count(); ++row) {
      const Slot slot = group.latest().slot(row);
      Record* place = objects ? place_of(slot, *objects, frames) : nullptr;
      if (place != nullptr && std::ranges::find(filled, place) == filled.end()) {
        if (!slot.region && slot.content) place->update(record_of(slot));
        group.write_row(row, *place);
        filled.push_back(place);
        continue;
      }
      Record record = record_of(slot);
      group.write_row(row, record);
      use_(record);
    }
  }
  if (continues && !frames.empty()) {
    waiting_ = std::make_unique<Waiting>(Waiting{objects->frames.back(), std::move(frames.back())});
    frames.pop_back();
  }
  for (Record& record : frames) use_(record);
}

std::vector<Record> Report::begin_frames(const Objects& objects) {
  std::vector<Record> records;
  if (waiting_ && !objects.frames.empty() && waiting_->frame.is_of_same_frame(objects.frames[0]))
    records.push_back(std::move(std::exchange(waiting_, nullptr)->record));
  finish();
  for (size_t i = records.size(); i < objects.frames.size(); ++i) {
    records.emplace_back(record_of(objects.frames[i]))["objects"] = list_of(objects, i);
    if (const Tally* tally = objects.tally_of(i)) add_tally(*tally, records.back());
  }
  return records;
}

void Report::add(std::span<const Slot> slots) {
  finish();
  for (const Slot& slot : slots) {
    Record record = record_of(slot);
    use_(record);
  }
}

void Report::finish() {
  if (const auto last = std::move(waiting_)) use_(last->record);
}

}  // namespace cudatensor::gst
