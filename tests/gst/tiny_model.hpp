#pragma once

#include <string>

namespace cudatensor::test {

/// The bytes of an ONNX model that takes a picture of 6x1. Its three channels come out as three
/// rows in the format `end2end`.
inline std::string tiny_model(const std::string& output = "rows") {
  // Protocol Buffers, for numbers and lengths below 128.
  const auto number = [](int field, int value) {
    return std::string{static_cast<char>(field << 3), static_cast<char>(value)};
  };
  const auto bytes = [](int field, const std::string& value) {
    return std::string{static_cast<char>(field << 3 | 2), static_cast<char>(value.size())} + value;
  };
  const auto floats = [&](const std::string& name, std::initializer_list<int> shape) {
    std::string axes;
    for (const int size : shape) axes += bytes(1, number(1, size));
    return bytes(1, name) + bytes(2, bytes(1, number(1, 1) + bytes(2, axes)));
  };
  const std::string node = bytes(1, "x") + bytes(2, output) + bytes(4, "Squeeze");
  const std::string graph = bytes(1, node) + bytes(2, "tiny") +
                            bytes(11, floats("x", {1, 3, 1, 6})) +
                            bytes(12, floats(output, {3, 6}));
  return number(1, 8) + bytes(7, graph) + bytes(8, number(2, 17));
}

}  // namespace cudatensor::test
