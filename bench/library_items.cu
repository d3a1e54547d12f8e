// Add, dot and transpose of `side`² floats, and the picture example beside a kernel written by
// hand.
#include "bench/library.cuh"
#include "kernels/linalg/linalg.hpp"

namespace cudatensor::bench {
namespace {

constexpr Noise kA{1};
constexpr Noise kB{2};

struct Squares {
  Squares(Trial& trial, int moved)
      : side(trial.parameter("side")),
        a(noise<float>({side, side}, kA, trial.stream())),
        b(noise<float>({side, side}, kB, trial.stream())),
        result(zeros<float>({side, side}, trial.stream())) {
    trial.set_floor_bytes(moved * side * side * sizeof(float));
  }

  int64_t side;
  DeviceTensor<float, 2> a;
  DeviceTensor<float, 2> b;
  DeviceTensor<float, 2> result;
};

void our_add(Trial& trial) {
  Squares p(trial, 3);
  const auto expected = [](int64_t y, int64_t x) { return kA(y, x) + kB(y, x); };
  trial.measure([&] { add(p.a.view(), p.b.view(), p.result.view(), trial.stream()); },
                [&] { return holds(p.result, expected); });
}

void our_dot(Trial& trial) {
  const Squares p(trial, 2);
  auto total = zeros<double>({1}, trial.stream());
  // The sum is exact, in any order.
  const auto products = cast<double>(for_index(p.a.sizes(), kA)) * for_index(p.a.sizes(), kB);
  const double expected = sum(products, Stream(Device::cpu()));
  trial.measure([&] { dot(p.a.view(), p.b.view(), total.data(), trial.stream()); },
                [&] { return to_host(total.view(), trial.stream())[0] == expected; });
}

void our_transpose(Trial& trial) {
  Squares p(trial, 2);
  trial.measure([&] { transpose(p.a.view(), p.result.view(), trial.stream()); },
                [&] { return holds(p.result, [](int64_t y, int64_t x) { return kA(x, y); }); });
}

struct Level {
  CUDATENSOR_HD uint8_t operator()(int64_t y, int64_t x, int64_t channel) const {
    return static_cast<uint8_t>((Noise{3}(y, 3 * x + channel) + 1) * 128);
  }
};

struct Planes {
  explicit Planes(Trial& trial)
      : picture(
            persistent(for_index({trial.parameter("height"), trial.parameter("width"), 3}, Level{}),
                       trial.stream())) {
    for (auto& plane : planes)
      plane = zeros<float>({picture.size(0) / 2, picture.size(1) / 2}, trial.stream());
    trial.set_floor_bytes(picture.count() / 2 + 3 * planes[0].count() * sizeof(float));
  }

  bool are_right() const {
    return std::all_of(planes, planes + 3, [&](const auto& plane) {
      return holds(plane, [channel = &plane - planes](int64_t y, int64_t x) {
        return (Level{}(2 * y, 2 * x, channel) - 128) / 128.0F;
      });
    });
  }

  DeviceTensor<uint8_t, 3> picture;
  DeviceTensor<float, 2> planes[3];
};

// Allocations and copies would count too.
size_t count_launches(const std::function<void()>& work, const Stream& stream) {
  cudaGraph_t graph = nullptr;
  size_t nodes = 0;
  check_cuda(cudaStreamBeginCapture(stream.handle(), cudaStreamCaptureModeRelaxed), "capture");
  work();
  check_cuda(cudaStreamEndCapture(stream.handle(), &graph), "capture");
  check_cuda(cudaGraphGetNodes(graph, nullptr, &nodes), "capture");
  check_cuda(cudaGraphDestroy(graph), "capture");
  return nodes;
}

void our_planes(Trial& trial) {
  Planes p(trial);
  const auto work = [&] {
    assign(zip(p.planes[0], p.planes[1], p.planes[2]),
           stride(pixels<3>(p.picture) - 128, {2, 2}) / 128.0F, trial.stream());
  };
  trial.measure(work, [&] { return p.are_right() && count_launches(work, trial.stream()) == 1; });
}

template <int kPixels>
__global__ void split(const uchar3* __restrict__ picture, int width, float* __restrict__ red,
                      float* __restrict__ green, float* __restrict__ blue) {
  const int y = blockIdx.y;
  const int first = blockIdx.x * blockDim.x * kPixels + threadIdx.x;
  uchar3 read[kPixels];
#pragma unroll
  for (int i = 0; i < kPixels; ++i)
    read[i] = picture[4 * y * width + 2 * min(first + i * blockDim.x, width - 1)];
#pragma unroll
  for (int i = 0; i < kPixels; ++i) {
    const int x = first + i * blockDim.x;
    if (x >= width) return;
    red[y * width + x] = (read[i].x - 128) / 128.0F;
    green[y * width + x] = (read[i].y - 128) / 128.0F;
    blue[y * width + x] = (read[i].z - 128) / 128.0F;
  }
}

template <int kPixels>
void planes_by_hand(Trial& trial) {
  constexpr int kThreads = 256;
  Planes p(trial);
  const int width = p.planes[0].size(1);
  const dim3 grid(divide_up(width, kThreads * kPixels), p.planes[0].size(0));
  const auto work = [&] {
    split<kPixels><<<grid, kThreads, 0, trial.stream().handle()>>>(
        reinterpret_cast<const uchar3*>(p.picture.data()), width, p.planes[0].data(),
        p.planes[1].data(), p.planes[2].data());
    check_launch("split");
  };
  trial.measure(work, [&] { return p.are_right(); });
}

const Family kAdd("add", {{"ours", our_add}});
const Family kDot("dot", {{"ours", our_dot}});
const Family kTranspose("transpose", {{"ours", our_transpose}});
const Family kPlanes("planes", {{"ours", our_planes},
                                {"by hand: a pixel to a thread", planes_by_hand<1>},
                                {"by hand: four to a thread", planes_by_hand<4>}});

}  // namespace
}  // namespace cudatensor::bench
