#include "gst/elements/objects/detect/formats.hpp"

#include <cmath>

namespace cudatensor::gst {
namespace {

using enum DetectorFormat;
using Named = DetectorOutputs::Output;

struct FormatRow {
  DetectorFormat format;
  const char* name;
  const char* shapes;
};

constexpr FormatRow kFormats[] = {
    {yolov8, "yolov8", "[N,4+C,A]"},
    {yolov5, "yolov5", "[N,A,5+C]"},
    {yolox, "yolox", "[N,A,5+C], where A counts the cells of 8, 16 and 32 pixels"},
    {end2end, "end2end", "[N,Q,6]"},
    {detr, "detr", "logits [N,Q,C+1] and boxes [N,Q,4]"},
    {rtdetr, "rtdetr", "logits [N,Q,C] and boxes [N,Q,4], or [N,Q,6]"},
    {decoded, "decoded", "boxes [N,Q,4], scores [N,Q] and labels [N,Q], by those names"}};

const FormatRow& row_for(DetectorFormat format) {
  return *std::ranges::find(kFormats, format, &FormatRow::format);
}

std::string field_of(const DetectorOutputs& outputs, const char* key) {
  if (outputs.model == nullptr || !outputs.model->metadata.contains(key)) return {};
  return outputs.model->metadata.at(key);
}

bool mentions(const std::string& text, const char* part) {
  return text.find(part) != std::string::npos;
}

// Ultralytics' other tasks put mask weights or key points after a detector's columns.
bool has_more_columns(const DetectorOutputs& outputs) {
  const std::string task = field_of(outputs, "task");
  return task == "segment" || task == "pose";
}

bool has_three_axes(const Named& output) {
  return output.view.rank() == 3 && is_float(output.view.dtype());
}

// The first that passes the test and has the hint in its name, else the first that passes.
template <class Test>
std::optional<AnyConstTensor> find_output(const DetectorOutputs& outputs, const char* hint,
                                          const Test& test) {
  for (const char* part : {hint, ""}) {
    for (const Named& output : outputs.tensors) {
      if (mentions(output.name, part) && test(output)) return output.view;
    }
  }
  return std::nullopt;
}

AnyConstTensor column(const AnyConstTensor& rows, int64_t index) {
  return {rows.slice(2, index, index + 1).data(), rows.dtype(), rows.shape().axes(0, 2),
          rows.strides().axes(0, 2)};
}

// The image's size, or else the square that has so many cells.
Size grid_for(const DetectorOutputs& outputs, int64_t cells) {
  const int side = 32 * static_cast<int>(std::lround(std::sqrt(static_cast<double>(cells) / 21)));
  return outputs.image.value_or(Size{side, side});
}

// Whether there are so many anchors with `each` in a cell, at the strides that YOLO models use.
bool is_grid(const DetectorOutputs& outputs, int64_t anchors, int each) {
  const Size image = grid_for(outputs, anchors / each);
  constexpr std::pair<int, int> kStrides[] = {{8, 32}, {8, 64}, {4, 32}, {16, 32}};
  return anchors > 0 && std::ranges::any_of(kStrides, [&](const auto& strides) {
           return anchors == each * count_cells(image, strides.first, strides.second);
         });
}

// A long axis that counts a grid's anchors cannot be the one that holds the classes.
bool is_transposed(const DetectorOutputs& outputs, const AnyConstTensor& rows) {
  const int64_t width = rows.size(2);
  return width > std::max<int64_t>(rows.size(1), 500) &&
         (is_grid(outputs, width, 1) || is_grid(outputs, width, 3));
}

std::optional<Reading> read_yolo(DetectorFormat format, const DetectorOutputs& outputs) {
  const std::optional<AnyConstTensor> found = find_output(outputs, "", has_three_axes);
  if (!found) return std::nullopt;
  const AnyConstTensor rows = format == yolov8 ? found->permute({0, 2, 1}) : *found;
  const int64_t first = format == yolov8 ? 4 : 5;
  const bool is_wider = has_more_columns(outputs) && outputs.named_classes > 0;
  const int64_t end = is_wider ? first + outputs.named_classes : rows.size(2);
  if (end <= first || end > rows.size(2) || is_transposed(outputs, rows)) return std::nullopt;

  Head head{.boxes = rows.slice(2, 0, 4),
            .scores = rows.slice(2, first, end),
            .coding = format == yolox ? BoxCoding::grid : BoxCoding::center,
            .image = grid_for(outputs, rows.size(1))};
  if (format != yolov8) head.objectness = column(rows, 4);
  if (format == yolox && rows.size(1) != count_cells(head.image)) return std::nullopt;
  return Reading{head, false, format == yolov8 ? 0.7F : 0.45F};
}

// Rows of a box, a score and a class.
std::optional<Reading> read_rows(const DetectorOutputs& outputs, BoxCoding coding) {
  const std::optional<AnyConstTensor> rows = find_output(outputs, "", has_three_axes);
  if (!rows || rows->size(2) < 6 || (rows->size(2) > 6 && !has_more_columns(outputs)))
    return std::nullopt;
  return Reading{{.boxes = rows->slice(2, 0, 4),
                  .scores = rows->slice(2, 4, 5),
                  .classes = column(*rows, 5),
                  .coding = coding},
                 coding == BoxCoding::center};
}

// With four classes the two shapes are the same, and the names decide, or else the order.
std::optional<Reading> read_queries(const DetectorOutputs& outputs, Scoring scoring) {
  std::vector<Named> tensors = outputs.tensors;
  std::stable_partition(tensors.begin(), tensors.end(),
                        [](const Named& own) { return !mentions(own.name, "logit"); });
  const auto is_boxes = [](const Named& own) {
    return has_three_axes(own) && own.view.size(2) == 4;
  };
  auto boxes = std::ranges::find_if(tensors, [&](const Named& own) {
    return is_boxes(own) && (mentions(own.name, "box") || mentions(own.name, "det"));
  });
  if (boxes == tensors.end()) boxes = std::ranges::find_if(tensors, is_boxes);
  if (boxes == tensors.end()) return std::nullopt;
  const auto logits = find_output(outputs, "logit", [&](const Named& own) {
    return own.name != boxes->name && has_three_axes(own) &&
           own.view.shape().axes(0, 2) == boxes->view.shape().axes(0, 2) &&
           own.view.size(2) >= (scoring == Scoring::softmax ? 2 : 1);
  });
  if (!logits) return std::nullopt;
  return Reading{
      {.boxes = boxes->view, .scores = *logits, .coding = BoxCoding::center, .scoring = scoring},
      true};
}

std::optional<Reading> read_decoded(const DetectorOutputs& outputs) {
  const auto named = [&](const char* part) {
    return find_output(outputs, "", [&](const Named& own) { return mentions(own.name, part); });
  };
  const auto boxes = named("box");
  const auto scores = named("score");
  const auto labels = named("label") ? named("label") : named("class");
  if (!boxes || !scores || !labels || scores->rank() != 2 || !is_float(scores->dtype()))
    return std::nullopt;
  const int64_t frames = scores->size(0);
  const int64_t queries = scores->size(1);
  if (boxes->shape() != Shape{frames, queries, 4} || labels->shape() != scores->shape())
    return std::nullopt;
  return Reading{
      {.boxes = *boxes, .scores = scores->reshape({frames, queries, 1}), .classes = labels}};
}

std::optional<Reading> try_reading(DetectorFormat format, const DetectorOutputs& outputs) {
  switch (format) {
    case end2end: return read_rows(outputs, BoxCoding::corners);
    case detr: return read_queries(outputs, Scoring::softmax);
    case rtdetr: {
      const std::optional<Reading> raw = read_queries(outputs, Scoring::all_pairs);
      return raw ? raw : read_rows(outputs, BoxCoding::center);
    }
    case decoded: return read_decoded(outputs);
    default: return read_yolo(format, outputs);
  }
}

std::optional<DetectorFormat> format_in_metadata(const DetectorOutputs& outputs) {
  const std::string stated = field_of(outputs, "format");
  for (const FormatRow& row : kFormats) {
    if (stated == row.name) return row.format;
  }
  const std::string task = field_of(outputs, "task");
  if (task != "detect" && task != "obb" && !has_more_columns(outputs)) return std::nullopt;
  if (task == "obb")
    throw InvalidArgument(outputs.describe() + ", which are rotated boxes; objects are upright");
  if (mentions(field_of(outputs, "head"), "RTDETR") ||
      mentions(field_of(outputs, "description"), "rtdetr"))
    return rtdetr;
  if (field_of(outputs, "end2end") == "True" || mentions(field_of(outputs, "args"), "'nms': True"))
    return end2end;
  return field_of(outputs, "end2end") == "False" ? std::optional(yolov8) : std::nullopt;
}

// Whether the shapes are what that family's models give, and not merely readable as such.
bool is_typical(DetectorFormat format, const Head& head, const DetectorOutputs& outputs) {
  const int64_t anchors = head.scores.size(1);
  const bool is_long = anchors > head.scores.size(2) + 5;
  switch (format) {
    case yolov8: return outputs.image ? is_grid(outputs, anchors, 1) : is_long;
    case yolov5: return outputs.image ? is_grid(outputs, anchors, 3) : is_long;
    case end2end:
      return !outputs.image || (!is_grid(outputs, anchors, 1) && !is_grid(outputs, anchors, 3));
    case rtdetr: return !head.classes;
    default: return true;
  }
}

}  // namespace

const char* name_of(DetectorFormat format) { return row_for(format).name; }

std::string DetectorOutputs::describe() const {
  std::string text =
      model != nullptr ? concat("the model ", model->path, " gives") : "the input is";
  for (const Named& output : tensors) {
    text += concat(&output == tensors.data() ? " " : ", ", output.name,
                   output.name.empty() ? "" : " ", output.view.dtype(), output.view.shape());
  }
  return image ? concat(text, " for an image of ", *image) : text;
}

DetectorFormat choose_format(const DetectorOutputs& outputs) {
  if (const std::optional<DetectorFormat> stated = format_in_metadata(outputs)) return *stated;
  if (read_decoded(outputs)) return decoded;
  const bool has_queries = read_queries(outputs, Scoring::all_pairs).has_value();
  std::vector<DetectorFormat> fitting;
  for (const FormatRow& row : kFormats) {
    if (has_queries != (row.format == detr || row.format == rtdetr)) continue;
    const std::optional<Reading> reading = try_reading(row.format, outputs);
    if (reading && is_typical(row.format, reading->head, outputs)) fitting.push_back(row.format);
  }
  if (fitting.size() == 1) return fitting.front();

  std::string text = outputs.describe();
  if (fitting.empty()) {
    text += ", which is typical of no format; set format to one of these:";
    for (const FormatRow& row : kFormats) text += concat(' ', row.name, " takes ", row.shapes, ';');
    text.pop_back();
    throw InvalidArgument(text);
  }
  for (const DetectorFormat format : fitting)
    text += concat(format == fitting.front() ? ", which fits " : " and ", name_of(format));
  throw InvalidArgument(text + "; set format to the right one");
}

Reading read_as(DetectorFormat format, const DetectorOutputs& outputs) {
  if (const std::optional<Reading> reading = try_reading(format, outputs)) return *reading;
  const bool knows_cells = format == yolox && outputs.image;
  throw InvalidArgument(concat("format=", name_of(format), " takes ", row_for(format).shapes,
                               knows_cells ? concat(" (", count_cells(*outputs.image), ')') : "",
                               ", and ", outputs.describe()));
}

}  // namespace cudatensor::gst
