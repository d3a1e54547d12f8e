#include "gst/core/objects.hpp"

#include <algorithm>
#include <cmath>

#include "gst/core/identity.hpp"
#include "gst/core/meta.hpp"

namespace cudatensor::gst {
namespace {

using namespace object_tensors;

// The capacity is a multiple of this, so that the tensors seldom change their shape.
constexpr int64_t kCapacityStep = 300;

bool is_usable(const Box& box) {
  constexpr double kFarthest = 1e9;  // Its double still fits an int.
  const auto is_span = [](double from, double to) {
    return -kFarthest <= from && from <= to && to <= kFarthest;
  };
  return is_span(box.left, box.right) && is_span(box.top, box.bottom);
}

/// A buffer's tensors, checked against one another and brought to the host.
class ObjectReader {
 public:
  explicit ObjectReader(GstBuffer* buffer)
      : buffer_(buffer), boxes_(*find_attached(buffer, kBoxes)) {
    const Shape& shape = boxes_.type.shape;
    require(shape.rank() == 3 && shape[2] == 4, kBoxes, " is ", boxes_.type.dtype, shape,
            "; it must be float32[N,K,4]");
    capacity_ = shape[1];
    edges_ = items<float>(kBoxes, shape);
    scores_ = items<float>(kScores, shape.axes(0, 2));
    classes_ = items<int32_t>(kClasses, shape.axes(0, 2));
    labels_ = items<int32_t>(kLabels, shape.axes(0, 2));
    tracks_ = items<int64_t>(kTracks, shape.axes(0, 2));
    // Attaching makes a single row of one axis [1,C].
    const bool is_column = find_attached(buffer, kCount)->type.shape.rank() == 2;
    counts_ = items<int32_t>(kCount, is_column ? Shape{shape[0], 1} : Shape{shape[0]});
  }

  const SharedTensor& boxes() const { return boxes_; }
  bool has_tracks() const { return tracks_ != nullptr; }
  Labels labels() const { return labels_ ? find_attached(buffer_, kLabels)->labels : nullptr; }

  std::vector<Object> list(int64_t row) const {
    require(counts_[row] >= 0 && counts_[row] <= capacity_, kCount, " is ", counts_[row],
            " in row ", row, ", and ", kBoxes, " has room for ", capacity_);
    std::vector<Object> objects(counts_[row]);
    int64_t i = row * capacity_;
    for (Object& object : objects) {
      const float* edge = edges_ + 4 * i;
      object = {{edge[0], edge[1], edge[2], edge[3]},
                scores_[i],
                classes_[i],
                labels_ != nullptr ? labels_[i] : -1,
                tracks_ != nullptr ? tracks_[i] : -1};
      ++i;
    }
    return objects;
  }

 private:
  // Null if there is no such tensor.
  template <class T>
  const T* items(const char* name, const Shape& shape) const {
    const SharedTensor* tensor = find_attached(buffer_, name);
    if (tensor == nullptr) return nullptr;
    require(tensor->type == TensorType{dtype_of<T>(), shape}, name, " is ", tensor->type.dtype,
            tensor->type.shape, "; it must be ", dtype_of<T>(), shape);
    return static_cast<const T*>(tensor->host_view().data());
  }

  GstBuffer* buffer_;
  const SharedTensor& boxes_;
  int64_t capacity_ = 0;
  const int32_t* counts_ = nullptr;
  const float* edges_ = nullptr;
  const float* scores_ = nullptr;
  const int32_t* classes_ = nullptr;
  const int32_t* labels_ = nullptr;
  const int64_t* tracks_ = nullptr;
};

// A buffer's only frame may have got a new PTS or source since its objects were found.
std::optional<size_t> row_of(const SharedTensor& tensor, const std::vector<Slot>& frames,
                             size_t index) {
  const auto count = static_cast<size_t>(tensor.slot_count());
  if (!tensor.slots || (frames.size() == 1 && count == 1))
    return index < count ? std::optional(index) : std::nullopt;
  const Rows rows = rows_of(frames[index], *tensor.slots);
  return rows.empty() ? std::nullopt : std::optional(rows.begin);
}

// `write` puts an object's items where it is told. Rows past a frame's count hold `padding`.
template <class T, class Write>
SharedTensor column(const char* name, const Objects& objects, const Shape& shape, T padding,
                    const Write& write) {
  std::vector<T> items(TensorType{dtype_of<T>(), shape}.bytes() / sizeof(T), padding);
  const int64_t width = shape.axes(2, shape.rank()).count();
  for (size_t row = 0; row < objects.lists.size(); ++row) {
    T* next = &items[row * shape[1] * width];
    for (const Object& object : objects.lists[row])
      write(object, std::exchange(next, next + width));
  }
  return host_tensor(name, std::move(items), shape);
}

}  // namespace

void Box::check() const {
  require(is_usable(*this), "the box ", left, ',', top, ',', right, ',', bottom,
          " must be left, top, right and bottom, in that order, each within 1e9");
}

Box Box::upright(const Size& size, const Orientation& turn, const Point& extent) const {
  Box box = *this;
  Point own{1.0 * size.width, 1.0 * size.height};
  if (turn.mirror_x) box = {own.x - box.right, box.top, own.x - box.left, box.bottom};
  if (turn.mirror_y) box = {box.left, own.y - box.bottom, box.right, own.y - box.top};
  if (turn.transpose) {
    box = {box.top, box.left, box.bottom, box.right};
    own = {own.y, own.x};
  }
  return {box.left * extent.x / own.x, box.top * extent.y / own.y, box.right * extent.x / own.x,
          box.bottom * extent.y / own.y};
}

Rect Box::rounded() const {
  if (!is_usable(*this)) return {};
  const auto pixel = [](double edge) { return static_cast<int>(std::nearbyint(edge)); };
  return {pixel(left), pixel(top), pixel(right) - pixel(left), pixel(bottom) - pixel(top)};
}

Objects Objects::none_in(std::vector<Slot> frames) {
  const size_t count = frames.size();
  return {std::move(frames), std::vector<std::vector<Object>>(count)};
}

const Tally* Objects::tally_of(size_t frame) const {
  if (!tallies) return nullptr;
  // A buffer's only frame may have got a new PTS or source since it was counted.
  if (tallies->size() == 1 && frames.size() == 1) return tallies->data();
  const auto found = std::ranges::find_if(
      *tallies, [&](const Tally& own) { return own.frame.is_of_same_frame(frames[frame]); });
  return found != tallies->end() ? &*found : nullptr;
}

SharedText Objects::label_of(const Object& object) const {
  if (!labels || object.label < 0 || object.label >= std::ssize(*labels)) return nullptr;
  const std::string& text = (*labels)[object.label];
  return text.empty() ? nullptr : SharedText(labels, &text);
}

void Objects::set(size_t frame, std::vector<Object> list, const Labels& names) {
  // Frames may come with different labels, which then follow one another in the table.
  const int count = names ? static_cast<int>(names->size()) : 0;
  int offset = 0;
  if (count > 0 && !labels) labels = names;
  if (count > 0 && labels != names) {
    const auto found = std::search(labels->begin(), labels->end(), names->begin(), names->end());
    offset = static_cast<int>(found - labels->begin());
    if (found == labels->end()) {
      std::vector<std::string> both = *labels;
      both.insert(both.end(), names->begin(), names->end());
      labels = std::make_shared<const std::vector<std::string>>(std::move(both));
    }
  }
  for (Object& object : list)
    object.label = object.label >= 0 && object.label < count ? object.label + offset : -1;
  std::ranges::stable_sort(list, std::greater(), &Object::score);
  lists.at(frame) = std::move(list);
}

bool has_objects(GstBuffer* buffer) {
  return std::ranges::all_of(std::array{kBoxes, kCount, kScores, kClasses},
                             [&](const char* name) { return find_attached(buffer, name); });
}

std::optional<Objects> read_objects(GstBuffer* buffer, const SlotTable& frames) {
  if (!has_objects(buffer)) return std::nullopt;
  const ObjectReader reader(buffer);
  const SharedTensor& boxes = reader.boxes();
  require(!boxes.is_of_no_source(), kBoxes, " has ", boxes.type.shape[0],
          " rows, which match neither the batch nor its valid slots");
  const SlotTable table = frames ? frames : boxes.listed_slots();
  const std::vector<Slot>& wanted = *table;

  Objects objects = Objects::none_in(wanted);
  objects.labels = reader.labels();
  objects.has_tracks = reader.has_tracks();
  objects.tallies = boxes.tallies;
  for (size_t i = 0; i < wanted.size(); ++i) {
    const std::optional<size_t> row = frames ? row_of(boxes, wanted, i) : i;
    if (!row) continue;
    objects.lists[i] = reader.list(static_cast<int64_t>(*row));
    // That slot says in which pixels the boxes are.
    if (boxes.slots && (*boxes.slots)[*row].size) objects.frames[i] = (*boxes.slots)[*row];
  }
  return objects;
}

void attach_objects(GstBuffer* buffer, const Objects& objects, const SlotTable& slots,
                    int64_t rows) {
  rows = std::max<int64_t>(rows, std::ssize(objects.lists));
  std::vector<int32_t> counts(rows);
  std::ranges::transform(objects.lists, counts.begin(), std::ranges::size);
  const int64_t capacity = round_up<int64_t>(std::max(std::ranges::max(counts), 1), kCapacityStep);

  const auto field = [&]<class T>(const char* name, T Object::*member, T padding) {
    return column(name, objects, {rows, capacity}, padding,
                  [&](const Object& object, T* to) { *to = object.*member; });
  };
  const auto write_box = [](const Object& object, float* to) {
    const auto& [left, top, right, bottom] = object.box;
    std::ranges::copy(std::array{left, top, right, bottom}, to);
  };
  std::vector<SharedTensor> tensors = {
      host_tensor(kCount, std::move(counts), {rows}),
      column(kBoxes, objects, {rows, capacity, 4}, 0.0F, write_box),
      field(kScores, &Object::score, 0.0F), field(kClasses, &Object::class_id, 0)};
  if (objects.labels)
    tensors.emplace_back(field(kLabels, &Object::label, -1)).labels = objects.labels;
  if (objects.has_tracks) tensors.push_back(field(kTracks, &Object::track, int64_t{-1}));
  // With no slots to say otherwise, a single axis would be one row.
  if (!slots && rows > 1) tensors.front().type.shape = {rows, 1};

  detach(buffer, kLabels);
  detach(buffer, kTracks);
  for (SharedTensor& tensor : tensors) {
    tensor.slots = slots;
    attach(buffer, std::move(tensor));
  }
}

void ask_for_export(GstBuffer* buffer) {
  SharedTensor count = *find_attached(buffer, kCount);
  count.asks_for_export = true;
  attach(buffer, std::move(count));
}

void gather_objects(GstBuffer* batch) {
  const SlotTable slots = frame_slots(batch);
  const std::span<const VideoFrame> frames = frames_of(batch);
  Objects all = Objects::none_in(*slots);
  for (size_t i = 0; i < frames.size(); ++i) {
    std::optional<Objects> own = read_objects(frames[i].buffer.get(), make_table({(*slots)[i]}));
    if (!own) continue;
    all.set(i, std::move(own->lists.front()), own->labels);
    all.frames[i].size = own->frames.front().size;
    all.has_tracks |= own->has_tracks;
  }
  attach_objects(batch, all, make_table(all.frames), batch_capacity(batch));
}

}  // namespace cudatensor::gst
