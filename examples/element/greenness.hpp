#pragma once

#include "tensor/device_tensor.hpp"

/// The excess green index, 2G − R − B, which tells plants from soil: [N,3,H,W] gives [N,1,H,W].
cudatensor::DeviceTensor<float, 4> greenness(const cudatensor::Tensor<const float, 4>& images,
                                             const cudatensor::Stream& stream);
