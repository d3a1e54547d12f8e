// Plain loops over the shared arithmetic. Highway compiles them for each instruction set, and picks
// one at run time. No loop's stores can alias its constants: they are restricted, or those are
// copies.
#include "kernels/resize/cpu.hpp"
#include "kernels/resize/tone_map.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/resize/cpu_store.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace cudatensor::resizing::HWY_NAMESPACE {
namespace {

struct Row {
  Row(const Band& band, int y) : channels{band.row(0, y), band.row(1, y), band.row(2, y)} {}

  Triple operator[](int x) const { return {channels[0][x], channels[1][x], channels[2][x]}; }

  float* channels[3];
};

// Turns the row's samples into colours, and pads it.
void color_row(const FramePlan* plan, const Target& target, const Row row, int y) {
  const Rect shown =
      plan != nullptr ? intersect(plan->content, {0, y, target.size.width, 1}) : Rect{};
  const int begin = shown.x;
  const int end = shown.x + shown.width;
  for (int c = 0; c < 3; ++c) {
    std::fill(row.channels[c], row.channels[c] + begin, target.pad[c]);
    std::fill(row.channels[c] + end, row.channels[c] + target.size.width, target.pad[c]);
  }
  if (plan == nullptr) return;
  const ColorMatrix matrix = plan->to_rgb;
  float* HWY_RESTRICT first = row.channels[0];
  float* HWY_RESTRICT second = row.channels[1];
  float* HWY_RESTRICT third = row.channels[2];
  for (int x = begin; x < end; ++x) {
    const Triple color = convert(matrix, {first[x], second[x], third[x]});
    first[x] = color[0];
    second[x] = color[1];
    third[x] = color[2];
  }
  for (int x = begin; x < end && plan->tones.transfer != Transfer::sdr; ++x) {
    const Triple color = map_tones(plan->tones, {first[x], second[x], third[x]});
    first[x] = color[0];
    second[x] = color[1];
    third[x] = color[2];
  }
}

template <class Item>
Item* row_of(const Target& target, int plane, int slot, int y) {
  return reinterpret_cast<Item*>(target.planes[plane] + slot * target.slot_stride +
                                 y * target.strides[plane]);
}

template <class Item>
HWY_NOINLINE void store_plane(const Target& target, const Row row, int c, Item* HWY_RESTRICT out) {
  if (target.channels == 1) {
    for (int x = 0; x < target.size.width; ++x) out[x] = normalize<Item>(target, 0, luma(row[x]));
  } else {
    const float* levels = row.channels[c];
    for (int x = 0; x < target.size.width; ++x) out[x] = normalize<Item>(target, c, levels[x]);
  }
}

template <class Item, int Step, int FirstChannel>
void store_interleaved(const Target target, const Row row, Item* HWY_RESTRICT out) {
  for (int x = 0; x < target.size.width; ++x) {
    for (int c = 0; c < 3; ++c) {
      out[x * Step + FirstChannel + c] = normalize<Item>(target, c, row.channels[c][x]);
    }
    if constexpr (Step == 4) out[x * Step + (FirstChannel + 3) % Step] = 255;
  }
}

void store_luma(const Target target, const Row row, uint8_t* HWY_RESTRICT out) {
  for (int x = 0; x < target.size.width; ++x) {
    out[x] = to_item<uint8_t>(convert(target.to_yuv, 0, row[x]));
  }
}

void store_chroma(const Target target, const Row above, const Row below, int y) {
  uint8_t* HWY_RESTRICT u = row_of<uint8_t>(target, 1, 0, y / 2);
  uint8_t* HWY_RESTRICT v = row_of<uint8_t>(target, 2, 0, y / 2);
  for (int x = 0; x < target.size.width; x += 2) {
    const int next = std::min(x + 1, target.size.width - 1);
    const Triple color = chroma_color(target, above[x], above[next], below[x], below[next], x, y);
    u[x / 2 * target.chroma_step] = to_item<uint8_t>(convert(target.to_yuv, 1, color));
    v[x / 2 * target.chroma_step] = to_item<uint8_t>(convert(target.to_yuv, 2, color));
  }
}

template <class Item>
void store_row(const Target& target, const Band& band, int y) {
  const Row row(band, y);
  Item* out = row_of<Item>(target, 0, band.slot, y);
  if (target.packing == Packing::planar) {
    for (int c = 0; c < target.channels; ++c) {
      store_plane(target, row, c, row_of<Item>(target, c, band.slot, y));
    }
  } else if (target.packing == Packing::interleaved) {
    store_interleaved<Item, 3, 0>(target, row, out);
  } else if constexpr (std::is_same_v<Item, uint8_t>) {
    if (target.packing == Packing::filler_first)
      return store_interleaved<Item, 4, 1>(target, row, out);
    if (target.packing == Packing::filler_last)
      return store_interleaved<Item, 4, 0>(target, row, out);
    store_luma(target, row, out);
    const bool ends_pair = y % 2 == 1 || y + 1 == target.size.height;
    if (ends_pair) store_chroma(target, Row(band, y - y % 2), row, y - y % 2);
  }
}

}  // namespace

void store_band(const FramePlan* plan, const Target& target, const Band& band) {
  Target own = target;
  if (plan == nullptr) {
    std::fill_n(own.gain, 3, 0.0F);
    std::fill_n(own.bias, 3, 0.0F);
  }
  for (int y = band.top; y < band.top + band.rows; ++y) {
    color_row(plan, own, Row(band, y), y);
    visit_item_type(own.dtype, [&](auto item) { store_row<decltype(item)>(own, band, y); });
  }
}

}  // namespace cudatensor::resizing::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace cudatensor::resizing {

HWY_EXPORT(store_band);

void store_band(const FramePlan* plan, const Target& target, const Band& band) {
  HWY_DYNAMIC_DISPATCH(store_band)(plan, target, band);
}

}  // namespace cudatensor::resizing
#endif
