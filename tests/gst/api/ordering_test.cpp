// The order of work on the caller's streams, and the caller's CUDA context.
#include <dlfcn.h>
#include <dlpack/dlpack.h>

#include <thread>

#include "kernels/sort/sort.hpp"
#include "tests/gst/api/fixture.hpp"

namespace cudatensor::test {
namespace {

using namespace std::chrono_literals;
using testing::Each;
using testing::ElementsAre;

template <class... Arguments>
void call_driver(const char* name, Arguments... arguments) {
  void* function = dlsym(dlopen("libcuda.so.1", RTLD_NOW), name);
  require(reinterpret_cast<int (*)(Arguments...)>(function)(arguments...) == 0, name, " failed");
}

CUctx_st* current_context() {
  CUctx_st* context = nullptr;
  call_driver("cuCtxGetCurrent", &context);
  return context;
}

/// A context besides the primary one. It is not left current.
Device separate_device() {
  CUctx_st* context = nullptr;
  call_driver("cuCtxCreate_v2", &context, 0U, 0);
  call_driver("cuCtxPopCurrent_v2", &context);
  return Device::cuda(0, context, nullptr);
}

/// CUDA's three default streams, which are the primary context's, and one of the test's own.
std::vector<Stream> kinds_of_stream(const Device& device) {
  std::vector streams{Stream(device)};
  for (const uintptr_t handle : {0, 1, 2})
    streams.emplace_back(device, reinterpret_cast<CUstream_st*>(handle));
  return streams;
}

class Ordering : public ApiTest {
 protected:
  // Of 1,000 frames every 50th is delayed, which holds up those behind it on the stream too.
  static constexpr int kFrames = 1000;
  static void delay_some(const Stream& stream, int frame) {
    if (frame % 50 == 0) delay(stream, 50ms);
  }

  DeviceTensor<uint8_t, 2> all_shades() const {
    std::vector<uint8_t> levels(256 * kPixels);
    for (size_t i = 0; i < levels.size(); ++i) levels[i] = i / kPixels;
    return to_device(levels, {256, kPixels});
  }

  /// Zeros now, and `level` once the stream has idled for 200 ms.
  api::Tensor written_late(uint8_t level, const Stream& producer) const {
    const auto wanted = to_device(std::vector(kPixels, level), {kPixels});
    DeviceTensor<uint8_t, 1> late({kPixels}, producer);
    zero_bytes(late.data(), kPixels, producer);
    producer.synchronize();
    delay(producer, 200ms);
    copy(wanted.view(), late.view(), producer);
    stream().wait(producer.record());
    return api::wrap(std::move(late));
  }

  /// `read` copies each image to a row, on a stream that lags, from a pool of two.
  template <class Read>
  void expect_a_slow_consumer_to_see_all(const Read& read) const {
    const auto pipeline = start(to_bytes + " max-memory=1");
    DeviceTensor<uint8_t, 2> seen({kFrames, kPixels}, stream());
    for (int i = 0; i < kFrames; ++i) pipeline->push(gray, shade(i % 256));
    for (int i = 0; i < kFrames; ++i) {
      delay_some(stream(), i);
      read(api::Tensor::find(pipeline->pull().get()), seen.view()[i].data());
    }
    for (int i = 0; i < kFrames; ++i)
      ASSERT_THAT(cudatensor::to_host(seen.view()[i], stream()), Each(i % 256));
  }
};
TEST_ON_CUDA(Ordering);

TEST_P(Ordering, ASlowModelIsWaitedForAndItsMemoryIsNotReusedEarly) {
  const auto shades = all_shades();
  Pool pool(device(), 4 * kPixels);
  const auto pipeline = start("identity name=model ! cudatensorstats tensor=late");
  on_buffer(*pipeline, "model", [&, frame = 0](GstBuffer* buffer) mutable {
    auto late = pool.acquire<uint8_t>({kPixels}, stream());
    delay_some(stream(), frame);
    copy(shades.view()[frame++ % 256], late.view(), stream());
    api::attach(buffer, "late", std::move(late));
  });
  for (int i = 0; i < kFrames; ++i) pipeline->push(gray, shade(0));
  for (int i = 0; i < kFrames; ++i)
    ASSERT_THAT(items_in<double>(pipeline->pull(), "stats.mean"), ElementsAre(i % 256));
}

TEST_P(Ordering, ASlowReaderIsNotOverwritten) {
  expect_a_slow_consumer_to_see_all([&](const api::Tensor& image, void* row) {
    const api::Reading reading(image, stream().handle());
    copy_bytes(reading.data(), row, kPixels, stream());
  });
}

TEST_P(Ordering, ASlowReaderOfDLPackIsNotOverwritten) {
  expect_a_slow_consumer_to_see_all([&](const api::Tensor& image, void* row) {
    DLManagedTensor* managed = image.to_dlpack_legacy(stream().handle());
    copy_bytes(managed->dl_tensor.data, row, kPixels, stream());
    managed->deleter(managed);
  });
}

TEST_P(Ordering, ABriefStreamMayBeGoneBeforeTheDeleterRuns) {
  expect_a_slow_consumer_to_see_all([&](const api::Tensor& image, void* row) {
    DLManagedTensor* managed = nullptr;
    {
      const Stream brief(device());
      managed = api::call(gst_cuda_tensor_to_dlpack_legacy, image.get(),
                          GST_CUDA_TENSOR_EXPORT_ON_BRIEF_STREAM, brief.handle());
      brief.wait(stream().record());
      copy_bytes(managed->dl_tensor.data, row, kPixels, brief);
      stream().wait(brief.record());
    }
    managed->deleter(managed);
  });
}

TEST_P(Ordering, AReaderOfOneRowDownloadsOnlyThatAndHoldsUpNoOther) {
  constexpr size_t kRow = 100'000;
  const auto ones = to_device(std::vector<uint8_t>(2 * kRow, 1), {2 * kRow});
  gst::Storage storage(Allocation(2 * kRow, stream()), std::make_shared<gst::Downloads>(device()));
  copy_bytes(ones.data(), storage.data(), 2 * kRow, stream());
  storage.set_written(stream().record());
  EXPECT_EQ(*storage.host_data(0, kRow), std::byte{1});

  // Only a row that is not on the host yet can show this change.
  delay(stream(), 1000ms);
  zero_bytes(storage.data(), 2 * kRow, stream());
  const Event cleared = stream().record();
  storage.set_written(cleared);
  const std::jthread waiting([&] { EXPECT_EQ(*storage.host_data(kRow, kRow), std::byte{0}); });
  std::this_thread::sleep_for(50ms);
  EXPECT_EQ(*storage.host_data(0, kRow), std::byte{1});
  EXPECT_FALSE(cleared.is_done());
}

TEST_P(Ordering, ATensorOfAnotherContextIsCopiedFromItsPeer) {
  const api::Tensor foreign = image_of(7);
  Pipeline pipeline(
      "videotestsrc num-buffers=1 ! identity name=model ! cudatensorstats tensor=foreign"
      " ! appsink name=out",
      GetParam());
  api::set_cuda_context(pipeline.get(), 0, separate_device().info().context);
  on_buffer(pipeline, "model", [&](GstBuffer* buffer) { api::attach(buffer, "foreign", foreign); });
  EXPECT_THAT(items_in<double>(pipeline.play().pull(), "stats.mean"), ElementsAre(7));
}

TEST_P(Ordering, EachKindOfStreamWaitsForTheWriterAndTheHostDoesNot) {
  const Stream producer(device());
  DeviceTensor<uint8_t, 1> seen = to_device(std::vector<uint8_t>(kPixels), {kPixels});
  uint8_t level = 0;
  for (const Stream& consumer : kinds_of_stream(device())) {
    const api::Tensor late = written_late(++level, producer);
    const Event written = producer.record();
    DLManagedTensor* managed = late.to_dlpack_legacy(consumer.handle());
    copy_bytes(managed->dl_tensor.data, seen.data(), kPixels, consumer);
    std::thread(managed->deleter, managed).join();
    EXPECT_FALSE(written.is_done()) << consumer.handle();
    EXPECT_THAT(cudatensor::to_host(seen.view(), consumer), Each(level)) << consumer.handle();
  }
}

TEST_P(Ordering, EachKindOfStreamCanBeTheWriter) {
  uint8_t level = 0;
  for (const Stream& producer : kinds_of_stream(device())) {
    const api::Tensor late = written_late(++level, producer);
    EXPECT_THAT(items_in<uint8_t>(late), Each(level)) << producer.handle();
  }
}

TEST_P(Ordering, TheImportStreamCarriesAProducersOrder) {
  const Stream producer(device());
  const api::Tensor late = written_late(7, producer);
  void* consumer = api::call(gst_cuda_tensor_get_import_stream, 0);
  EXPECT_EQ(consumer, api::call(gst_cuda_tensor_get_import_stream, 0));
  EXPECT_THAT(items_in<uint8_t>(api::Tensor::from_dlpack(late.to_dlpack(consumer), consumer)),
              Each(7));
  EXPECT_THAT([] { api::call(gst_cuda_tensor_get_import_stream, 99); },
              FailsAs(GST_CUDA_TENSOR_ERROR_CUDA, "no CUDA device 99"));
}

TEST_P(Ordering, AReleaseWaitsForReadersOnStreamsThatHaveGone) {
  const auto memory = to_device<float>({1}, {1});
  Event read;
  bool was_read_by_then = false;
  {
    const auto note = [&](void*) { was_read_by_then = read.is_done(); };
    const Stream reader(device());
    const api::Reading reading(api::Tensor::wrap(memory.data(), GST_CUDA_TENSOR_FLOAT32, {1}, 0,
                                                 nullptr, std::shared_ptr<void>(nullptr, note)),
                               reader.handle());
    delay(reader, 50ms);
    read = reader.record();
  }
  gst_cuda_tensor_wait_for_releases();
  EXPECT_TRUE(was_read_by_then);
}

TEST_P(Ordering, APipelineAndItsModelWorkInTheApplicationsContext) {
  const Stream own(separate_device());
  Pipeline pipeline("videotestsrc num-buffers=1 pattern=white ! " + to_bytes +
                        " width=4 height=1 ! identity name=model ! cudatensorstats tensor=copy"
                        " ! appsink name=out",
                    GetParam());
  api::set_cuda_context(pipeline.get(), 0, own.device().info().context);
  on_buffer(pipeline, "model", [&](GstBuffer* buffer) {
    const api::Input<uint8_t, 4> image(api::Tensor::find(buffer), own);
    DeviceTensor<uint8_t, 4> result(image.view().sizes(), own);
    delay(own, 50ms);
    copy(image.view(), result.view(), own);
    api::attach(buffer, "copy", std::move(result), image.tensor());
  });
  const Buffer out = pipeline.play().pull();
  EXPECT_THAT(items_in<double>(out, "stats.mean"), ElementsAre(255));
  for (const api::Tensor& tensor : api::Tensor::list(out.get()))
    EXPECT_EQ(gst_cuda_tensor_get_cuda_context(tensor.get()), own.device().info().context);

  // As PyTorch would: a kernel in the primary context.
  const api::Input<uint8_t, 4> image(api::Tensor::find(out.get()), stream());
  DeviceTensor<uint8_t, 4> values(image.view().sizes(), stream());
  DeviceTensor<int32_t, 4> indices(image.view().sizes(), stream());
  argsort(image.view(), values.view(), indices.view(), {}, stream());
  EXPECT_THAT(to_host(values), ElementsAre(255, 255, 255, 255));
}

TEST_P(Ordering, NoContextStandsForThePrimaryOne) {
  Pipeline pipeline("videotestsrc num-buffers=1 ! cudaresize ! appsink name=out", GetParam());
  api::set_cuda_context(pipeline.get(), 0, nullptr);
  const api::Tensor image = api::Tensor::find(pipeline.play().pull().get());
  EXPECT_EQ(gst_cuda_tensor_get_cuda_context(image.get()), device().info().context);
}

TEST_P(Ordering, EveryCallLeavesTheThreadsContextAsItWas) {
  const Stream stranger(separate_device());
  for (CUctx_st* context : {static_cast<CUctx_st*>(nullptr), device().info().context,
                            stranger.device().info().context}) {
    std::thread([&] {
      call_driver("cuCtxSetCurrent", context);
      const auto check = [&](const char* after) { EXPECT_EQ(current_context(), context) << after; };
      auto pipeline = start(to_bytes);
      check("start");
      pipeline->push(gray, shade(1));
      api::Tensor image = api::Tensor::find(pipeline->pull().get());
      pipeline.reset();
      check("stop");
      image.host_data();
      check("get_host_data");
      static_cast<void>(api::Reading(image, nullptr));
      check("begin_read and end_read");
      void* imports = api::call(gst_cuda_tensor_get_import_stream, 0);
      api::Tensor::from_dlpack(image.to_dlpack(imports), imports, image).host_data();
      check("DLPack");
      gst_context_unref(
          api::call(gst_cuda_tensor_context_new, 0, stranger.device().info().context));
      check("context_new");
      EXPECT_THAT([&] { image.to_dlpack(stranger.handle()); },
                  IsInvalid("neither in the tensor's CUDA context nor in the primary one"));
      EXPECT_EQ(gst_cuda_tensor_context_new(99, nullptr, nullptr), nullptr);
      check("failures");
      gst_cuda_tensor_wait_for_releases();
      image = {};
      check("unref");
    }).join();
  }
}

}  // namespace
}  // namespace cudatensor::test
