#include "gst/elements/objects/detect/doubts.hpp"

#include <cmath>

namespace cudatensor::gst {
namespace {

// Of the first frame's finite items that are not 0, the share that pass the test.
template <class Test>
double share_of(const AnyConstTensor& view, const Test& test) {
  int64_t counted = 0;
  int64_t passed = 0;
  visit_dtype(view.dtype(), [&](auto item) {
    const auto frame = view.as<const decltype(item), 3>()[0];
    for (int64_t i = 0; i < frame.count(); ++i) {
      const auto value = static_cast<double>(frame[i / frame.size(1)][i % frame.size(1)]);
      if (value == 0 || !std::isfinite(value)) continue;
      ++counted;
      passed += test(value) ? 1 : 0;
    }
  });
  return static_cast<double>(passed) / static_cast<double>(std::max<int64_t>(counted, 1));
}

}  // namespace

std::optional<FormatDoubt> doubt_values(const Reading& reading) {
  const Head& head = reading.head;
  const auto boxes_that = [&](auto test) { return share_of(head.boxes, test); };
  const double large = boxes_that([](double value) { return value > 8; });
  if (head.coding == BoxCoding::grid && large > 0.6)
    return FormatDoubt{"the boxes are already in pixels; set format=yolov5",
                       DetectorFormat::yolov5};
  if (reading.has_shares && large > 0.5)
    return FormatDoubt{"the boxes are in pixels, and this format takes shares from 0 to 1"};
  if (head.coding == BoxCoding::center && head.objectness && large < 0.01 &&
      boxes_that([](double value) { return value < 0; }) > 0.05)
    return FormatDoubt{"the boxes are offsets from a grid; set format=yolox"};
  if (head.coding != BoxCoding::grid && !reading.has_shares &&
      boxes_that([](double value) { return std::abs(value) < 1.5; }) == 1) {
    return FormatDoubt{concat("the boxes lie from 0 to 1, and this format takes pixels",
                              head.classes ? "; for RT-DETR, set format=rtdetr" : "")};
  }
  if (head.scoring == Scoring::best_class &&
      share_of(head.scores, [](double value) { return value < -0.01 || value > 1.01; }) > 0.1)
    return FormatDoubt{"the scores do not lie from 0 to 1"};
  return std::nullopt;
}

}  // namespace cudatensor::gst
