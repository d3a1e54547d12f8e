#include <iostream>

#include "bench/resize.hpp"

#if CUDATENSOR_WITH_NPP
#include <npp.h>
#endif

namespace cudatensor::bench {

#if CUDATENSOR_WITH_NPP
namespace {

constexpr Npp8u kPad[3] = {114, 114, 114};

void check(NppStatus status) { require(status >= NPP_SUCCESS, "NPP failed with status ", status); }

// NPP refuses some of the sweep's sizes, and is no peer at those.
void measure_if_accepted(Trial& trial, ResizeProblem& problem, const std::function<void()>& work) {
  try {
    work();
  } catch (const InvalidArgument& refusal) {
    std::cerr << problem.frames().size() << " x " << problem.frames()[0].picture.size << " to "
              << problem.content().size() << ": " << refusal.what() << '\n';
    return;
  }
  trial.measure(work, [&] { return problem.is_roughly_right(work); });
}

NppStreamContext context_for(const Stream& stream) {
  const int ordinal = stream.device().info().ordinal;
  cudaDeviceProp card{};
  require(cudaGetDeviceProperties(&card, ordinal) == cudaSuccess, "cannot query the GPU");
  return {stream.handle(),
          ordinal,
          card.multiProcessorCount,
          card.maxThreadsPerMultiProcessor,
          card.maxThreadsPerBlock,
          card.sharedMemPerBlock,
          card.major,
          card.minor,
          cudaStreamNonBlocking};
}

int method_of(const ResizeProblem& problem) {
  return problem.options().method == Method::bicubic ? NPPI_INTER_CUBIC : NPPI_INTER_LINEAR;
}

NppiSize to_npp(const Size& size) { return {size.width, size.height}; }
NppiRect to_npp(const Rect& rect) { return {rect.x, rect.y, rect.width, rect.height}; }

}  // namespace

// For each frame: to RGB, pad, resize, to float, scale, to planes. NPP has no such chain in
// float16, or for odd sizes.
void npp_chain(Trial& trial) {
  const bool is_odd = trial.parameter("width") % 2 != 0 || trial.parameter("height") % 2 != 0;
  if (trial.parameter("bits") != 32 || trial.parameter("turned", 0) != 0 || is_odd) return;
  ResizeProblem p(trial, formats::nv12);
  const NppStreamContext context = context_for(trial.stream());
  const Size from = p.frames()[0].picture.size;
  const NppiSize to = to_npp(p.image_size());
  const Rect content = p.content();
  DeviceTensor<Npp8u, 3> rgb({from.height, from.width, 3}, trial.stream());
  DeviceTensor<Npp8u, 3> boxed({to.height, to.width, 3}, trial.stream());
  DeviceTensor<Npp32f, 3> floats({to.height, to.width, 3}, trial.stream());
  const auto images = p.images().as<float, 4>();

  const auto work = [&] {
    for (int i = 0; i < images.size(0); ++i) {
      const auto& planes = p.frames()[i].picture.planes;
      const Npp8u* const nv12[] = {planes[0].data, planes[1].data};
      const Npp32f scale[] = {1.0F / 255, 1.0F / 255, 1.0F / 255};
      Npp32f* const channels[] = {images[i][0].data(), images[i][1].data(), images[i][2].data()};
      check(nppiNV12ToRGB_709CSC_8u_P2C3R_Ctx(nv12, planes[0].stride, rgb.data(), 3 * from.width,
                                              to_npp(from), context));
      check(nppiSet_8u_C3R_Ctx(kPad, boxed.data(), 3 * to.width, to, context));
      check(nppiResize_8u_C3R_Ctx(rgb.data(), 3 * from.width, to_npp(from), to_npp(Rect::of(from)),
                                  boxed.view()[content.y][content.x].data(), 3 * to.width,
                                  to_npp(content.size()), to_npp(Rect::of(content.size())),
                                  method_of(p), context));
      check(nppiConvert_8u32f_C3R_Ctx(boxed.data(), 3 * to.width, floats.data(), 12 * to.width, to,
                                      context));
      check(nppiMulC_32f_C3IR_Ctx(scale, floats.data(), 12 * to.width, to, context));
      check(nppiCopy_32f_C3P3R_Ctx(floats.data(), 12 * to.width, channels, 4 * to.width, to,
                                   context));
    }
  };
  measure_if_accepted(trial, p, work);
}

// The borders are drawn once, outside the timing.
void npp_batch_resize(Trial& trial) {
  if (trial.parameter("bits") != 8 || trial.parameter("turned", 0) != 0) return;
  ResizeProblem p(trial, formats::rgb);
  const NppStreamContext context = context_for(trial.stream());
  const Size from = p.frames()[0].picture.size;
  const NppiSize to = to_npp(p.image_size());
  const Rect content = p.content();
  const auto images = p.images().permute({0, 2, 3, 1}).as<uint8_t, 4>();
  std::vector<NppiResizeBatchCXR> list;
  for (int i = 0; i < images.size(0); ++i) {
    check(nppiSet_8u_C3R_Ctx(kPad, images[i].data(), 3 * to.width, to, context));
    const auto& plane = p.frames()[i].picture.planes[0];
    list.push_back(
        {plane.data, plane.stride, images[i][content.y][content.x].data(), 3 * to.width});
  }
  const Allocation table =
      upload_arguments(list.data(), list.size() * sizeof(list[0]), trial.stream());

  const auto work = [&] {
    if (list.size() == 1) {  // Its batches start at two.
      return check(nppiResize_8u_C3R_Ctx(
          p.frames()[0].picture.planes[0].data, list[0].nSrcStep, to_npp(from),
          to_npp(Rect::of(from)), static_cast<Npp8u*>(list[0].pDst), list[0].nDstStep,
          to_npp(content.size()), to_npp(Rect::of(content.size())), method_of(p), context));
    }
    check(nppiResizeBatch_8u_C3R_Ctx(to_npp(from), to_npp(Rect::of(from)), to_npp(content.size()),
                                     to_npp(Rect::of(content.size())), method_of(p),
                                     static_cast<NppiResizeBatchCXR*>(table.data()), list.size(),
                                     context));
  };
  measure_if_accepted(trial, p, work);
}
#else
void npp_chain(Trial& trial) { trial.report_absent(); }
void npp_batch_resize(Trial& trial) { trial.report_absent(); }
#endif

}  // namespace cudatensor::bench
