#include "gst/elements/analyze/infer/signature.hpp"

#include <span>

namespace cudatensor::gst {

bool Port::takes_rows_of(const TensorType& type) const {
  if (type.dtype != dtype) return false;
  for (int axis = 1; axis < shape.rank(); ++axis) {
    if (shape[axis] >= 0 && shape[axis] != type.shape[axis]) return false;
  }
  return shape.rank() == 0 || shape.rank() == type.shape.rank();
}

std::ostream& operator<<(std::ostream& out, const Port& port) {
  out << '"' << port.name << "\" " << (port.is_bool ? "bool" : name_of(port.dtype)) << '[';
  for (int axis = 0; axis < port.shape.rank(); ++axis)
    out << (axis > 0 ? "," : "") << (port.shape[axis] < 0 ? "?" : concat(port.shape[axis]));
  return out << ']';
}

std::optional<int64_t> Signature::batch_size() const {
  const Shape& shape = main().shape;
  return shape.rank() > 0 && shape[0] > 0 ? std::optional(shape[0]) : std::nullopt;
}

std::optional<ModelInput> Signature::image() const {
  const auto& [name, dtype, shape, is_bool] = main();
  const bool is_writable =
      (is_float(dtype) && dtype != DType::float64) || (dtype == DType::uint8 && !is_bool);
  const auto is_too_long = [](int64_t size) { return size > kMaxSide; };
  if (shape.rank() != 4 || !is_writable || std::ranges::any_of(shape, is_too_long))
    return std::nullopt;
  const auto size = [&axes = shape](int axis) { return std::max(static_cast<int>(axes[axis]), 0); };
  const auto has_channels = [&](int axis) { return size(axis) == 1 || size(axis) == 3; };
  if (!has_channels(1) && has_channels(3))
    return ModelInput{path, {}, dtype, Layout::nhwc, size(3), {size(2), size(1)}};
  if (!has_channels(1) && size(1) != 0) return std::nullopt;
  return ModelInput{path, {}, dtype, Layout::nchw, size(1), {size(3), size(2)}};
}

void Signature::check_can_replace(const Signature& running,
                                  const std::optional<TensorType>& fed) const {
  const TensorType given = fed.value_or(TensorType{running.main().dtype, running.main().shape});
  require(main().takes_rows_of(given), "the model ", path, " takes ", main(),
          ", and the one that is running gets ",
          Port{running.main().name, given.dtype, given.shape},
          "; stop the pipeline to change the input");
  for (const Port& port : std::span(inputs).subspan(1)) {
    require(
        port.name == kMask || port.name == kSizes || std::ranges::count(running.inputs, port) > 0,
        "the model ", path, " also takes ", port,
        ", unlike the one that is running; stop the pipeline to change the inputs");
  }
}

}  // namespace cudatensor::gst
