#include "gst/core/memory.hpp"

#include "gst/core/upstream_cuda.hpp"
#include "tests/gst/pipeline.hpp"

namespace cudatensor::test {
namespace {

using namespace std::chrono_literals;
using testing::Each;
using testing::ElementsAre;

class TensorMemory : public ElementTest {
 protected:
  Buffer shade(int level) const { return flat_frame(caps, {level}); }

  /// The device in the context that the pipeline's elements share.
  static Device device_of(const Pipeline& pipeline) {
    return gst::device_of(
        Ref(gst_element_get_context(pipeline.get(), gst::kCudaContextType)).get());
  }

  const std::string caps = video_caps("GRAY8", 64, 64);
  const std::string to_bytes = "cudaresize dtype=uint8 color=gray";
};
TEST_ON_BOTH_BACKENDS(TensorMemory);

TEST_P(TensorMemory, AHeldTensorOutlivesLaterFramesAndThePipeline) {
  auto pipeline = start(to_bytes + " ! cudatensorstats");
  pipeline->push(caps, shade(200));
  const Buffer held = pipeline->pull();
  for (int i = 0; i < 100; ++i) {
    pipeline->push(caps, shade(i));
    ASSERT_THAT(items_of<uint8_t>(pipeline->pull()), Each(i));
  }
  pipeline.reset();
  EXPECT_THAT(items_of<uint8_t>(held), Each(200));
  EXPECT_THAT(values_of(held, "stats.mean"), ElementsAre(200));
}

TEST_P(TensorMemory, CanBeWrittenCopiedAndCut) {
  const Buffer tensor = convert(to_bytes, caps, shade(1));
  const Buffer copy(gst_buffer_copy_deep(tensor.get()));
  gst_buffer_memset(tensor.get(), 0, 3, 2048);
  const std::string bytes = tensor_caps("uint8", "1,1,64,64");
  EXPECT_THAT(values_of(convert("cudatensorstats", bytes, tensor), "stats.mean"), ElementsAre(2));
  EXPECT_THAT(values_of(convert("cudatensorstats", bytes, copy), "stats.mean"), ElementsAre(1));

  const Buffer part(gst_buffer_copy_region(tensor.get(), GST_BUFFER_COPY_MEMORY, 2047, 2));
  EXPECT_THAT(items_of<uint8_t>(part), ElementsAre(3, 1));
  EXPECT_THAT(values_of(convert("cudatensorstats", tensor_caps("uint8", "2"), part), "stats.sum"),
              ElementsAre(4));
}

TEST_P(TensorMemory, MapsForCudaOnlyOnAGpu) {
  const Buffer tensor = convert(to_bytes, caps, shade(7));
  GstMapInfo map;
  ASSERT_EQ(gst_memory_map(gst_buffer_peek_memory(tensor.get(), 0), &map,
                           static_cast<GstMapFlags>(GST_MAP_READ | gst::kMapCuda)),
            stream().is_cuda());
  if (!stream().is_cuda()) return;
  EXPECT_EQ(map.data, static_cast<void*>(gst::storage_of(tensor.get())->data()));
  EXPECT_THAT(cudatensor::to_host(Tensor<uint8_t, 1>(map.data, {4096}), stream()), Each(7));
  gst_memory_unmap(map.memory, &map);
}

TEST_P(TensorMemory, APooledBufferThatGainsMetaIsRecycled) {
  const Ref pool(gst_buffer_pool_new());
  GstStructure* config = gst_buffer_pool_get_config(pool.get());
  gst_buffer_pool_config_set_params(config, nullptr, 16, 1, 1);
  ASSERT_TRUE(gst_buffer_pool_set_config(pool.get(), config) &&
              gst_buffer_pool_set_active(pool.get(), TRUE));
  const auto acquire = [&] {
    GstBuffer* buffer = nullptr;
    gst_buffer_pool_acquire_buffer(pool.get(), &buffer, nullptr);
    return Buffer(buffer);
  };
  const GQuark mark = g_quark_from_static_string("mark");
  Buffer original = acquire();
  gst_mini_object_set_qdata(GST_MINI_OBJECT(original.get()), mark, pool.get(), nullptr);
  Buffer copy = gst::with_writable_meta(original);
  original = {};
  copy = {};
  EXPECT_EQ(gst_mini_object_get_qdata(GST_MINI_OBJECT(acquire().get()), mark), pool.get());
  gst_buffer_pool_set_active(pool.get(), FALSE);
}

class GpuOrder : public TensorMemory {
 protected:
  // Of 1,000 frames every 50th is delayed, which holds up those behind it on the stream too.
  static constexpr int kFrames = 1000;
  static void delay_some(const Stream& stream, int frame) {
    if (frame % 50 == 0) delay(stream, 50ms);
  }
};
TEST_ON_CUDA(GpuOrder);

TEST_P(GpuOrder, ASlowProducerIsWaitedFor) {
  const auto pipeline = start(to_bytes + " ! cudatensorstats");
  const Stream producer(device_of(*pipeline));
  const auto downloads = std::make_shared<gst::Downloads>(producer.device());
  std::vector<uint8_t> levels(256 * 4096);
  for (size_t i = 0; i < levels.size(); ++i) levels[i] = i / 4096;
  const auto shades = to_device(levels, {256, 4096});
  Pool pool(producer.device(), 4 * 4096);
  for (int i = 0; i < kFrames; ++i) {
    auto storage = std::make_shared<gst::Storage>(pool.acquire(4096, producer), downloads);
    delay_some(producer, i);
    copy_bytes(shades.view()[i % 256].data(), storage->data(), 4096, producer);
    storage->set_written(producer.record());
    pipeline->push(caps, gst::make_buffer(std::move(storage)));
  }
  for (int i = 0; i < kFrames; ++i)
    ASSERT_THAT(values_of(pipeline->pull(), "stats.mean"), ElementsAre(i % 256));
}

TEST_P(GpuOrder, ASlowConsumerIsNotOverwritten) {
  const auto pipeline = start(to_bytes + " max-memory=1");
  const Stream consumer(device_of(*pipeline));
  DeviceTensor<uint8_t, 2> seen({kFrames, 4096}, consumer);
  for (int i = 0; i < kFrames; ++i) pipeline->push(caps, shade(i % 256));
  for (int i = 0; i < kFrames; ++i) {
    const auto storage = gst::storage_of(pipeline->pull().get());
    storage->begin_read(consumer);
    delay_some(consumer, i);
    copy_bytes(storage->data(), seen.view()[i].data(), 4096, consumer);
    storage->end_read(consumer.record());
  }
  for (int i = 0; i < kFrames; ++i)
    ASSERT_THAT(cudatensor::to_host(seen.view()[i], consumer), Each(i % 256));
}

TEST_P(GpuOrder, UpstreamWritesIntoOurPinnedPool) {
  for (const std::string element :
       {"cudaresize output=attach", "cudabatch ! cudaresize output=attach", "cudatensorstats"}) {
    Pipeline pipeline(
        "videotestsrc num-buffers=1 ! identity name=before ! " + element + " ! appsink name=out",
        GetParam());
    std::optional<gst::Place> place;
    const auto note = [](GstPad*, GstPadProbeInfo* info, gpointer result) {
      if (const auto storage = gst::storage_of(GST_BUFFER(info->data)))
        *static_cast<std::optional<gst::Place>*>(result) = storage->place();
      return GST_PAD_PROBE_OK;
    };
    gst_pad_add_probe(pipeline.pad("before", "src").get(), GST_PAD_PROBE_TYPE_BUFFER, note, &place,
                      nullptr);
    pipeline.play().pull();
    EXPECT_EQ(place, gst::Place::pinned) << element;
  }
}

TEST_P(GpuOrder, BackendsMixInOnePipeline) {
  Pipeline pipeline(
      "appsrc name=in ! cudabatch backend=cuda ! cudaresize backend=cpu scale=1 ! cudatensorstats "
      "backend=cuda "
      "! cudaargsort backend=cpu tensor=stats.mean ! appsink name=out",
      "");
  const std::string rgb = video_caps("RGB", 9, 9);
  pipeline.play().push(rgb, flat_frame(rgb, {3, 1, 2}));
  EXPECT_THAT(values_of(pipeline.pull(), "argsort.values"), ElementsAre(1, 2, 3));
}

}  // namespace
}  // namespace cudatensor::test
