// Multiplies two float32 matrices. Usage: multiply-matrices cpu|cuda A.npy B.npy PRODUCT.npy
#include <iostream>

#include "kernels/linalg/linalg.hpp"
#include "tensor/files.hpp"

using namespace cudatensor;

int main(int argc, char** argv) try {
  const std::string backend = argc == 5 ? argv[1] : "";
  require(backend == "cpu" || backend == "cuda", "give cpu or cuda, and three .npy files");
  const Stream stream(backend == "cuda" ? Device::cuda() : Device::cpu());

  const auto a = load_npy<float, 2>(argv[2], stream);
  const auto b = load_npy<float, 2>(argv[3], stream);
  DeviceTensor<float, 2> product({a.size(0), b.size(1)}, stream);
  matmul(a.view(), b.view(), product.view(), stream);
  save_npy(argv[4], product.view(), stream);
  return 0;
} catch (const std::exception& error) {
  std::cerr << "multiply-matrices: " << error.what() << '\n';
  return 1;
}
