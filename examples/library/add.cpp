// Adds two tensors. Usage: add-tensors cpu|cuda
#include <iostream>

#include "tensor/expression.hpp"

using namespace cudatensor;

int main(int argc, char** argv) try {
  const std::string backend = argc == 2 ? argv[1] : "";
  require(backend == "cpu" || backend == "cuda", "give one argument, cpu or cuda");

  const Stream stream(backend == "cuda" ? Device::cuda() : Device::cpu());
  const auto number = CUDATENSOR_LAMBDA(int64_t row, int64_t column) { return 3 * row + column; };
  const auto a = persistent(for_index({2, 3}, number), stream);
  const auto b = persistent(a * 10, stream);
  const auto c = persistent(a + b, stream);
  for (const int64_t item : to_host(c.view(), stream)) std::cout << item << ' ';
  std::cout << "add up to " << sum(a + b, stream) << '\n';
  return 0;
} catch (const std::exception& error) {
  std::cerr << "add-tensors: " << error.what() << '\n';
  return 1;
}
