// Apart from the element, so that nvcc need not see GStreamer.
#include "examples/element/greenness.hpp"

#include "tensor/expression.hpp"

using namespace cudatensor;

DeviceTensor<float, 4> greenness(const Tensor<const float, 4>& images, const Stream& stream) {
  require(images.size(1) == 3, "greenness needs [N,3,H,W], and got ", shape_of(images.sizes()));
  const auto plane = [&](int channel) { return images.slice(1, channel, channel + 1); };
  return persistent(2 * plane(1) - plane(0) - plane(2), stream);
}
