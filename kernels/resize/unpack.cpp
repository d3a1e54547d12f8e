#include "kernels/resize/unpack.hpp"

#include "kernels/resize/unpack_plan.hpp"
#include "tensor/trace.hpp"

namespace cudatensor {
namespace {

using resizing::UnpackPlan;

template <class Word, class Item>
void unpack_on_cpu(const UnpackPlan<Item> plan) {
  constexpr int64_t kWorthThreads = 1 << 18;
  const int channels = static_cast<int>(plan.image.size(0));
#pragma omp parallel for firstprivate(plan) if (plan.image.count() >= kWorthThreads)
  for (int y = 0; y < plan.area.height; ++y) {
    for (int c = 0; c < channels; ++c) {
      for (int x = 0; x < plan.area.width; ++x) plan.template unpack_sample<Word>(c, y, x);
    }
  }
}

template <class Item>
void unpack_as(const Picture& picture, const Rect& area, const AnyTensor& image,
               const Stream& stream) {
  const auto& [first, second, third] = picture.format.components;
  const UnpackPlan<Item> plan{
      resizing::describe_sources(picture), {first, second, third}, area, image.as<Item, 3>()};
  if constexpr (kWithCuda) {
    if (stream.is_cuda()) return resizing::unpack_on_cuda(plan, stream);
  }
  resizing::visit_word_type(plan.sources, [&](auto word) { unpack_on_cpu<decltype(word)>(plan); });
}

}  // namespace

DType unpacked_dtype(const PixelFormat& format) {
  return format.components[0].depth > 8 ? DType::uint16 : DType::uint8;
}

void unpack(const Picture& picture, const Rect& area, const AnyTensor& image,
            const Stream& stream) {
  const TraceRange range("unpack");
  check_picture("unpack", picture);
  require(!area.empty() && intersect(area, Rect::of(picture.size)) == area, "unpack: the area ",
          area, " is not within the picture of ", picture.size);
  const DType dtype = unpacked_dtype(picture.format);
  const Shape shape{picture.format.component_count(), area.height, area.width};
  require(image.dtype() == dtype && image.shape() == shape, "unpack: the image is ", image.dtype(),
          image.shape(), "; it must be ", dtype, shape);
  dtype == DType::uint8 ? unpack_as<uint8_t>(picture, area, image, stream)
                        : unpack_as<uint16_t>(picture, area, image, stream);
}

}  // namespace cudatensor
