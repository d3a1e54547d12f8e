// Beside upstream's CUDA elements and memory.
#include "gst/core/upstream_cuda.hpp"

#include <gst/cuda/gstcudaloader.h>
#include <gst/cuda/gstcudamemory.h>
#include <gst/cuda/gstcudautils.h>

#include "gst/core/memory.hpp"
#include "tests/gst/pipeline.hpp"

namespace cudatensor::test {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;

class UpstreamCuda : public ElementTest {
 protected:
  // Fills frames of CUDA memory on their own stream, every 50th 50 ms late, and checks the results.
  void feed_slowly(Pipeline& pipeline, GstContext* context, int frames,
                   size_t pool_bytes = 4 * 64 * 8 * 4) const {
    const std::string caps = "video/x-raw(memory:CUDAMemory),format=RGBA,width=64,height=8";
    const auto pool =
        gst::make_cuda_pool(context, Ref(gst_caps_from_string(caps.c_str())).get(), pool_bytes);
    const Device owner = gst::device_of(context);
    for (int i = 0; i < frames; ++i) {
      GstBuffer* pooled = nullptr;
      ASSERT_EQ(gst_buffer_pool_acquire_buffer(pool.get(), &pooled, nullptr), GST_FLOW_OK);
      const Buffer frame(pooled);
      const Stream producer(owner, gst::cuda_origin(pooled)->stream);
      GstMapInfo map;
      ASSERT_TRUE(
          gst_buffer_map(pooled, &map, static_cast<GstMapFlags>(GST_MAP_WRITE | GST_MAP_CUDA)));
      if (i % 50 == 0) delay(producer, 50ms);
      const std::vector<uint8_t> level(map.size, i % 256);
      copy_bytes(level.data(), map.data, map.size, producer);
      // Before 1.24 memory has no stream, and a producer finishes before it pushes.
      if (producer.handle() == nullptr) producer.synchronize();
      gst_buffer_unmap(pooled, &map);
      pipeline.push(caps, frame);
    }
    for (int i = 0; i < frames; ++i)
      ASSERT_THAT(values_of(pipeline.pull(), "stats.mean"), ElementsAre(i % 256));
  }

  static Ref<GstContext> context_of(const Pipeline& pipeline) {
    return Ref(gst_element_get_context(pipeline.get(), gst::kCudaContextType));
  }

  static Ref<GstContext> separate_context() {
    gst_cuda_load_library();
    return Ref(gst_context_new_cuda_context(Ref(gst_cuda_context_new(0)).get()));
  }

  const std::string measure = "cudaresize dtype=uint8 color=gray ! cudatensorstats";
};
TEST_ON_CUDA(UpstreamCuda);

TEST_P(UpstreamCuda, ASlowProducersStreamIsWaitedFor) {
  const auto pipeline = start(measure);
  feed_slowly(*pipeline, context_of(*pipeline).get(), 1000);
}

TEST_P(UpstreamCuda, ABoundedPoolFlowsThroughABatch) {
  const auto pipeline = start("cudabatch ! " + measure);
  feed_slowly(*pipeline, context_of(*pipeline).get(), 100);
}

TEST_P(UpstreamCuda, ASlowProducerIsWaitedForBehindABatchThatKeepsItsFrames) {
  const auto pipeline = start("cudabatch ! " + measure);
  feed_slowly(*pipeline, context_of(*pipeline).get(), 200, SIZE_MAX);
}

TEST_P(UpstreamCuda, EachTensorOfARushIsWrittenBeforeAnotherThreadReadsIt) {
  constexpr int kLevels = 7;
  constexpr int kFrames = 3000;
  const std::string caps = "video/x-raw(memory:CUDAMemory),format=RGBA,width=64,height=8";
  const auto pipeline = start(
      "cudaresize dtype=uint8 color=gray ! queue max-size-buffers=0 max-size-time=0 ! "
      "cudatensorstats");
  const auto pool = gst::make_cuda_pool(context_of(*pipeline).get(),
                                        Ref(gst_caps_from_string(caps.c_str())).get(), SIZE_MAX);
  std::vector<Buffer> frames;
  for (int level = 0; level < kLevels; ++level) {
    GstBuffer* frame = nullptr;
    ASSERT_EQ(gst_buffer_pool_acquire_buffer(pool.get(), &frame, nullptr), GST_FLOW_OK);
    frames.emplace_back(frame);
    gst_buffer_memset(frame, 0, level, gst_buffer_get_size(frame));
  }
  for (int i = 0; i < kFrames; ++i) pipeline->push(caps, frames[i % kLevels]);
  for (int i = 0; i < kFrames; ++i)
    ASSERT_THAT(values_of(pipeline->pull(), "stats.mean"), ElementsAre(i % kLevels));
}

TEST_P(UpstreamCuda, InputMayComeInAnotherContext) {
  const auto pipeline = start(measure);
  feed_slowly(*pipeline, separate_context().get(), 100);
}

TEST_P(UpstreamCuda, TheApplicationsContextIsUsed) {
  Pipeline pipeline("videotestsrc num-buffers=1 pattern=white ! " + measure + " ! appsink name=out",
                    GetParam());
  const Ref<GstContext> own = separate_context();
  gst_element_set_context(pipeline.get(), own.get());
  const Buffer out = pipeline.play().pull();
  EXPECT_EQ(gst::storage_of(out.get())->device(), gst::device_of(own.get()));
  EXPECT_THAT(values_of(out, "stats.mean"), ElementsAre(255));
}

TEST_P(UpstreamCuda, UpstreamWorksInThePrimaryContextAndLeavesTheCallersAlone) {
  SKIP_WITHOUT_ELEMENT("cudaupload");
  Pipeline pipeline(
      "videotestsrc num-buffers=1 pattern=white ! video/x-raw,format=NV12 ! cudaupload "
      "! video/x-raw(memory:CUDAMemory) ! cudaresize output=attach ! cudatensorstats ! appsink "
      "name=out",
      GetParam());
  const Buffer out = pipeline.play().pull();
  EXPECT_EQ(gst::cuda_origin(out.get())->context, Device::cuda().info().context);
  EXPECT_THAT(values_of(out, "stats.mean"), testing::Each(testing::DoubleNear(1, 1e-6)));
  CUcontext current = nullptr;
  EXPECT_NE(CuCtxPopCurrent(&current), CUDA_SUCCESS) << "a context was left current";
}

TEST_P(UpstreamCuda, UpstreamReadsOurVideo) {
  SKIP_WITHOUT_ELEMENT("cudadownload");
  const std::string caps = video_caps("RGB", 1280, 720);
  const auto pipeline = start(
      "cudaresize width=1920 height=1080 ! video/x-raw(memory:CUDAMemory),format=RGBA ! "
      "cudadownload ! video/x-raw");
  for (int i = 0; i < 20; ++i) pipeline->push(caps, flat_frame(caps, {i, i, i}));
  for (int i = 0; i < 20; ++i) {
    const auto pixels = items_of<uint32_t>(pipeline->pull());
    ASSERT_EQ(std::count(pixels.begin(), pixels.end(), 0xff000000 + 0x010101 * i), 1920 * 1080);
  }
}

TEST_P(UpstreamCuda, BackendsAgreeOnTheSameDecodedFrames) {
  SKIP_WITHOUT_ELEMENT("nvh264dec");
  const std::string resize =
      " ! queue ! cudaresize width=600 height=600 keep-ratio=true keep-center=true scale=1 "
      "output=attach ";
  for (const char* clip : {"bt709_full_range_h264.mp4", "nasa_709_limited_h264.mp4"}) {
    const auto path = test_data("media/video") / clip;
    SKIP_WITHOUT(path);
    Pipeline pipeline(
        concat("filesrc location=", path,
               " ! qtdemux ! h264parse ! nvh264dec ! video/x-raw(memory:CUDAMemory)", resize,
               "backend=cuda tensor-id=gpu", resize,
               "backend=cpu tensor-id=cpu ! appsink name=out sync=false max-buffers=2"),
        "");
    pipeline.play();
    double largest = 0;
    for (int i = 0; i < 30; ++i) {
      const Buffer frame = pipeline.pull();
      const std::vector<double> gpu = values_of(frame, "gpu");
      const std::vector<double> cpu = values_of(frame, "cpu");
      for (size_t at = 0; at < gpu.size(); ++at)
        largest = std::max(largest, std::abs(gpu[at] - cpu[at]));
    }
    EXPECT_LE(largest, 0.01);
    std::cout << clip << ": the backends differ by at most " << largest << " of a level\n";
  }
}

}  // namespace
}  // namespace cudatensor::test
