#include "gst/elements/analyze/stats/history.hpp"

#include <algorithm>
#include <iterator>

namespace cudatensor::gst {
namespace {

template <class T>
void move_all(std::vector<T>& from, std::vector<T>& to) {
  std::move(from.begin(), from.end(), std::back_inserter(to));
  from.clear();
}

}  // namespace

void MotionHistory::measure(const SharedTensor& tensor, const AnyConstTensor& images,
                            const std::vector<Coverage>& coverage,
                            const std::vector<double>& thresholds, const Motion& results) try {
  const std::vector<Slot>& slots = *tensor.slots;
  const ImageInfo info = tensor.image.value_or(ImageInfo{});
  const TensorType type{images.dtype(), images.shape().axes(1, images.rank())};
  std::vector<MotionLink> links(slots.size());
  std::vector<Image> retired;  // The kernel reads them, so no new copy may take their memory.
  const auto retire = [&](Source&& forgotten) {
    move_all(forgotten.previous, retired);
    move_all(forgotten.current, retired);
  };
  std::vector<Source*> touched;
  touched.reserve(slots.size());

  for (size_t i = 0; i < slots.size(); ++i) {
    const Slot& slot = slots[i];
    Source& source = *touched.emplace_back(&sources_.of(slot, retire));
    const View view{slot.region, slot.size,  slot.to_frame, coverage[i], type,
                    info.layout, info.color, info.low,      info.high};
    const auto is_same = [&](const Image& image) { return image.view == view; };
    if (!slot.region || slot.frame != source.frame) {
      move_all(source.previous, retired);
      move_all(source.current, source.previous);
      source.frame = slot.frame;
    }

    const auto before = std::find_if(source.previous.begin(), source.previous.end(), is_same);
    if (before != source.previous.end()) links[i].previous = before->pixels;
    if (!slot.region) move_all(source.previous, retired);
    if (std::none_of(source.current.begin(), source.current.end(), is_same))
      source.current.push_back({view, images.slice(0, i, i + 1).data(), i});
  }
  for (Source* source : touched) {
    copy_new(source->previous, links);
    copy_new(source->current, links);
  }
  motion(images, coverage, links, thresholds, results, stream_);
} catch (...) {
  sources_.clear();  // Some of it was never copied.
  throw;
}

void MotionHistory::copy_new(std::vector<Image>& images, std::vector<MotionLink>& links) {
  for (Image& image : images) {
    if (image.copy) continue;
    image.copy = copies_.acquire(image.view.type.bytes(), stream_);
    image.pixels = links[image.slot].copy = image.copy.data();
  }
}

}  // namespace cudatensor::gst
