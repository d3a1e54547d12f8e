#pragma once

#include <functional>
#include <memory>
#include <span>

#include "gst/core/objects.hpp"
#include "gst/elements/base/record.hpp"

namespace cudatensor::gst {

/// Makes the records of one stream: for each valid slot, its fields and its row of each tensor.
/// Tensors of the same slots share their records. A frame's record lists its objects, and a row
/// that was cut from an object stands inside that object's entry.
class Report {
 public:
  using Use = std::function<void(Record&)>;

  explicit Report(Use use);
  ~Report();

  /// One buffer. Blocks until its tensors are on the host. If it `continues`, its last frame has
  /// more objects in the next buffer, and that frame's record waits for them.
  void add(std::span<const SharedTensor> tensors, const std::optional<Objects>& objects,
           bool continues);

  /// Records that have no results.
  void add(std::span<const Slot> slots);

  /// Gives up waiting.
  void finish();

 private:
  struct Waiting;

  std::vector<Record> begin_frames(const Objects& objects);

  Use use_;
  std::unique_ptr<Waiting> waiting_;
};

}  // namespace cudatensor::gst
