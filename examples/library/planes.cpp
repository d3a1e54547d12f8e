// Halves and normalises an RGB picture, uint8 [H,W,3], into the raw float32 files NAME.r, NAME.g
// and NAME.b, in one kernel. Usage: split-planes cpu|cuda PICTURE.npy NAME
#include <iostream>

#include "tensor/expression.hpp"
#include "tensor/files.hpp"

using namespace cudatensor;

int main(int argc, char** argv) try {
  const std::string backend = argc == 4 ? argv[1] : "";
  require(backend == "cpu" || backend == "cuda", "give cpu or cuda, a .npy file and a name");
  const Stream stream(backend == "cuda" ? Device::cuda() : Device::cpu());
  const std::string name = argv[3];

  const auto picture = load_npy<uint8_t, 3>(argv[2], stream);
  const auto small = stride(pixels<3>(picture) - 128, {2, 2}) / 128.0F;
  DeviceTensor<float, 2> red(small.sizes, stream);
  DeviceTensor<float, 2> green(small.sizes, stream);
  DeviceTensor<float, 2> blue(small.sizes, stream);
  assign(zip(red, green, blue), small, stream);

  save_raw(name + ".r", red.view(), stream);
  save_raw(name + ".g", green.view(), stream);
  save_raw(name + ".b", blue.view(), stream);
  return 0;
} catch (const std::exception& error) {
  std::cerr << "split-planes: " << error.what() << '\n';
  return 1;
}
