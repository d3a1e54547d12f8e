#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "gst/core/slot.hpp"
#include "gst/core/storage.hpp"
#include "kernels/resize/resize.hpp"

namespace cudatensor::gst {

inline constexpr int64_t kMaxTensorBytes = int64_t{8} << 30;
inline constexpr int kMaxSlots = 1024;

enum class Layout { nchw, nhwc };

/// What makes a tensor an image.
struct ImageInfo {
  Layout layout = Layout::nchw;
  std::optional<Color> color;  ///< None for a frame's own Y, U and V.
  PerChannel low = {};         ///< What the lowest level is stored as.
  PerChannel high = {};        ///< And the highest.

  /// A view of the image as [N,C,H,W].
  template <class View>
  View as_nchw(const View& image) const {
    return layout == Layout::nhwc ? image.permute({0, 3, 1, 2}) : image;
  }
};

struct TensorType {
  DType dtype = DType::uint8;
  Shape shape;

  /// Throws beyond the limit on a tensor's size.
  int64_t bytes() const {
    const int64_t size = shape.count() * size_of(dtype);
    require(size <= kMaxTensorBytes, "a tensor of ", dtype, shape, " takes ", size,
            " bytes, more than the limit of 8 GiB");
    return size;
  }

  friend bool operator==(const TensorType&, const TensorType&) = default;
};

/// A tensor with one axis, and no table to say otherwise, is one row.
inline Shape in_rows(const Shape& shape) { return shape.rank() == 1 ? Shape{1, shape[0]} : shape; }

using Labels = std::shared_ptr<const std::vector<std::string>>;

/// What a model's outputs know of the model.
struct ModelNote {
  std::string tensor_id;  ///< The prefix of their names, by which the first is also found.
  std::string path;
  std::map<std::string, std::string> metadata;
  std::optional<Size> image;  ///< The size of its input, if that is an image.
  bool takes_mask = false;
};

struct Tally;

/// A named, dense tensor as buffers carry it. Copies share its bytes, and keep them valid.
struct SharedTensor {
  std::string name;
  TensorType type;
  std::shared_ptr<Storage> storage;
  size_t offset = 0;  ///< Into the storage, in bytes.
  SlotTable slots;    ///< Null: each row is a valid slot. An image has one.
  std::optional<ImageInfo> image;
  Labels labels;  ///< If set, the items are indices that stand for these.

  /// Without a table: the slot of row 0, from which the others are numbered on. A slot takes some
  /// 200 bytes and a row may take one, so they are not listed.
  std::shared_ptr<const Slot> first_slot;

  std::shared_ptr<const ModelNote> model;  ///< Shared by the outputs of one cudainfer.
  bool asks_for_export = false;  ///< Of objects: their frames are to get upstream's metas.
  std::shared_ptr<const std::vector<Tally>> tallies;  ///< Of objects, from cudazones.

  int64_t slot_count() const { return slots ? std::ssize(*slots) : in_rows(type.shape)[0]; }

  Slot slot(int64_t row) const {
    static const Slot unknown;
    Slot own = slots ? (*slots)[row] : first_slot ? *first_slot : unknown;
    if (!slots) {
      own.frame += row;
      own.discont &= row == 0;
    }
    return own;
  }

  /// Its table, or else a list of as many slots as a table can have.
  SlotTable listed_slots() const {
    if (slots) return slots;
    std::vector<Slot> listed(std::min<int64_t>(slot_count(), kMaxSlots));
    for (int64_t row = 0; row < std::ssize(listed); ++row) listed[row] = slot(row);
    return make_table(std::move(listed));
  }

  /// Whether its rows are cut from frames, of which each may have any number.
  bool is_of_regions() const { return slots && (slots->empty() || slots->front().region); }

  bool is_of_no_source() const { return first_slot && first_slot->source == Slot::kNoSource; }

  void share_slots_of(const SharedTensor& input) {
    slots = input.slots;
    first_slot = input.first_slot;
  }

  /// In the storage's own place, and perhaps not yet written.
  AnyTensor view() const { return {storage->data() + offset, type.dtype, type.shape}; }

  /// Blocks until the tensor is on the host.
  AnyConstTensor host_view() const {
    return {storage->host_data(offset, type.bytes()), type.dtype, type.shape};
  }

  /// The rows of a view of this tensor that are valid slots.
  template <class View>
  View valid_rows(const View& view) const {
    return slots ? view.slice(0, 0, std::ssize(*slots)) : view;
  }
};

}  // namespace cudatensor::gst
