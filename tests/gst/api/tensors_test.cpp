// Finding, describing, making and attaching tensors.
#include <atomic>
#include <thread>

#include "tests/gst/api/fixture.hpp"

namespace cudatensor::test {
namespace {

using testing::DoubleNear;
using testing::Each;
using testing::ElementsAre;
using testing::IsEmpty;

class Tensors : public ApiTest {};
TEST_ON_BOTH_BACKENDS(Tensors);

TEST_P(Tensors, ThePayloadComesFirstAndGoesByThreeNames) {
  const Buffer buffer = convert(to_bytes + " ! cudaargsort k=1", gray, shade(9));
  EXPECT_THAT(names_in(buffer), ElementsAre("image", "argsort.values", "argsort.indices"));
  for (const char* name : {"image", "payload", static_cast<const char*>(nullptr)})
    EXPECT_THAT(items_in<uint8_t>(buffer, name), testing::AllOf(testing::SizeIs(kPixels), Each(9)));
  EXPECT_THAT([&] { api::Tensor::find(buffer.get(), "logits"); },
              FailsAs(GST_CUDA_TENSOR_ERROR_NOT_FOUND,
                      "no tensor named \"logits\"; it has image, argsort.values, argsort.indices"));
}

TEST_P(Tensors, VideoHasOnlyWhatIsAttached) {
  const Ref caps(gst_caps_from_string(gray.c_str()));
  EXPECT_THAT(api::Tensor::list(shade(1).get(), caps.get()), IsEmpty());
  EXPECT_THAT([&] { api::Tensor::find(shade(1).get()); },
              FailsAs(GST_CUDA_TENSOR_ERROR_NOT_FOUND, "it has none"));
  const Buffer frame = convert(to_bytes + " output=attach", gray, shade(1));
  EXPECT_EQ(api::Tensor::find(frame.get(), nullptr, caps.get()).name(), "image");
}

TEST_P(Tensors, PlainBytesAreReadByTheirCaps) {
  const Buffer bytes = buffer_of<int16_t>({1, 2, 3, 4, 5, 6});
  const auto find_under = [&](const std::string& text) {
    const Ref caps(gst_caps_from_string(text.c_str()));
    return api::Tensor::find(Ref(gst_sample_new(bytes.get(), caps.get(), nullptr, nullptr)).get());
  };
  const api::Tensor tensor = find_under(tensor_caps("int16", "2,3"));
  EXPECT_EQ(tensor.name(), "payload");
  EXPECT_EQ(tensor.dims(), (Dims{2, 3}));
  EXPECT_FALSE(tensor.is_on_gpu());
  EXPECT_EQ(tensor.layout(), GST_CUDA_TENSOR_LAYOUT_NONE);
  EXPECT_EQ(tensor.color(), GST_CUDA_TENSOR_COLOR_NONE);
  EXPECT_THAT(items_in<int16_t>(tensor), ElementsAre(1, 2, 3, 4, 5, 6));
  EXPECT_THAT([&] { tensor.host_data<float>(); }, IsInvalid("holds int16, not float32"));
  EXPECT_THAT([&] { find_under(tensor_caps("int16", "2,4")); }, IsInvalid("has 12 bytes"));
  EXPECT_THAT([&] { find_under("ANY"); }, IsInvalid("not fixed"));
}

TEST_P(Tensors, AnImageDescribesItself) {
  const Buffer buffer = convert(
      "cudaresize width=8 height=4 layout=nhwc color=bgr dtype=float16 mean=0,0.5,1 std=0.5", gray,
      shade(1));
  const api::Tensor image = api::Tensor::find(buffer.get());
  EXPECT_EQ(image.dtype(), GST_CUDA_TENSOR_FLOAT16);
  EXPECT_EQ(image.dims(), (Dims{1, 4, 8, 3}));
  EXPECT_EQ(image.size(), 4 * 8 * 3 * 2);
  EXPECT_EQ(image.layout(), GST_CUDA_TENSOR_LAYOUT_NHWC);
  EXPECT_EQ(image.color(), GST_CUDA_TENSOR_COLOR_BGR);
  EXPECT_EQ(image.device(), device_number());
  EXPECT_EQ(gst_cuda_tensor_get_cuda_context(image.get()), device().info().context);
  EXPECT_EQ(image_of(1).layout(), GST_CUDA_TENSOR_LAYOUT_NCHW);
  EXPECT_EQ(image_of(1).color(), GST_CUDA_TENSOR_COLOR_GRAY);

  const auto range = [](const api::Tensor& tensor, guint channel) {
    std::array<double, 2> ends{};
    api::call(gst_cuda_tensor_get_range, tensor.get(), channel, &ends[0], &ends[1]);
    return ends;
  };
  EXPECT_THAT(range(image, 1), ElementsAre(DoubleNear(-1, 1e-6), DoubleNear(1, 1e-6)));
  EXPECT_THAT([&] { range(image, 3); }, IsInvalid("no channel 3 among 3"));
  EXPECT_THAT([&] { range(api::Tensor::wrap(std::vector{1}, {1}), 0); }, IsInvalid("not an image"));
}

TEST_P(Tensors, LabelsNameTheIndices) {
  write_file(temporary("labels"), "cat\ndog\n");
  const Buffer buffer = convert("cudaargsort labels=" + temporary("labels"),
                                tensor_caps("int8", "3"), buffer_of<int8_t>({5, 4, 6}));
  const api::Tensor labels = api::Tensor::find(buffer.get(), "argsort.labels");
  EXPECT_THAT(items_in<int32_t>(labels), ElementsAre(1, 0, 2));
  EXPECT_EQ(gst_cuda_tensor_get_n_labels(labels.get()), 2);
  EXPECT_STREQ(labels.label(1), "dog");
  EXPECT_EQ(labels.label(2), nullptr);
  EXPECT_EQ(api::Tensor::find(buffer.get(), "argsort.indices").label(0), nullptr);
}

TEST_P(Tensors, TypesHaveTheNamesThatCapsUse) {
  for (int i = GST_CUDA_TENSOR_INT8; i <= GST_CUDA_TENSOR_FLOAT64; ++i) {
    const auto dtype = static_cast<GstCudaTensorDType>(i);
    const std::string name = gst_cuda_tensor_dtype_get_name(dtype);
    const Ref caps(gst_caps_from_string(tensor_caps(name, "1").c_str()));
    const Buffer item = buffer_of(std::vector<char>(size_of(static_cast<DType>(i))));
    EXPECT_EQ(api::Tensor::find(item.get(), nullptr, caps.get()).dtype(), dtype);
  }
  EXPECT_STREQ(gst_cuda_tensor_dtype_get_name(GST_CUDA_TENSOR_BFLOAT16), "bfloat16");
  EXPECT_STREQ(gst_cuda_tensor_dtype_get_name(api::dtype_of<uint16_t>()), "uint16");
  EXPECT_EQ(gst_cuda_tensor_dtype_get_name(static_cast<GstCudaTensorDType>(12)), nullptr);
}

TEST_P(Tensors, AHeldTensorOutlivesLaterFramesAndThePipeline) {
  auto pipeline = start(to_bytes + " max-memory=1 ! cudatensorstats");
  pipeline->push(gray, shade(200));
  const std::vector<api::Tensor> held = api::Tensor::list(pipeline->pull().get());
  for (int i = 0; i < 100; ++i) {
    pipeline->push(gray, shade(i));
    ASSERT_THAT(items_in<uint8_t>(pipeline->pull(), "image"), Each(i));
  }
  pipeline.reset();
  EXPECT_THAT(items_in<uint8_t>(held[0]), Each(200));
  EXPECT_THAT(items_in<int64_t>(held[1]), ElementsAre(kPixels)) << held[1].name();
  EXPECT_EQ(held[0].slots().at(0).frame, 0);
}

TEST_P(Tensors, WritingToTheBufferLeavesAHeldTensorAlone) {
  const Buffer buffer = convert(to_bytes, gray, shade(5));
  const api::Tensor held = api::Tensor::find(buffer.get());
  ASSERT_EQ(gst_buffer_memset(buffer.get(), 0, 6, kPixels), kPixels);
  EXPECT_THAT(items_in<uint8_t>(held), Each(5));
  EXPECT_THAT(items_in<uint8_t>(buffer, "payload"), Each(6));
}

TEST_P(Tensors, AGValueHoldsOne) {
  GValue value = G_VALUE_INIT;
  g_value_set_boxed(g_value_init(&value, GST_TYPE_CUDA_TENSOR), image_of(4).get());
  const api::Tensor back(static_cast<GstCudaTensor*>(g_value_dup_boxed(&value)));
  g_value_unset(&value);
  EXPECT_THAT(items_in<uint8_t>(back), Each(4));
}

TEST_P(Tensors, AModelsOutputIsRankedWithItsInputsSlots) {
  const auto pipeline = start("cudabatch batch-size=3 ! " + to_bytes +
                              " ! identity name=model ! cudaargsort tensor=logits k=1");
  on_buffer(*pipeline, "model", [&](GstBuffer* batch) {
    const api::Input<uint8_t, 4> image(api::Tensor::find(batch), stream());
    DeviceTensor<uint8_t, 2> logits({3, 2}, stream());
    copy(image.view().swap_axes(0, 2)[0][0].slice(1, 0, 2), logits.view(), stream());
    zero_bytes(&logits.data()[1], 1, stream());
    api::attach(batch, "logits", std::move(logits), image.tensor());
  });
  for (const int level : {7, 8}) pipeline->push(gray, shade(level));
  pipeline->end();
  const Buffer out = pipeline->pull();
  EXPECT_THAT(items_in<uint8_t>(out, "argsort.values"), ElementsAre(0, 8, 0));
  EXPECT_THAT(items_in<int32_t>(out, "argsort.indices"), ElementsAre(1, 0, 0));
  EXPECT_EQ(api::Tensor::find(out.get(), "logits").device(), device_number());
  const std::vector<api::Slot> slots = api::Tensor::find(out.get(), "argsort.values").slots();
  ASSERT_EQ(slots.size(), 2);
  EXPECT_EQ(slots[1].frame, 1);
  EXPECT_EQ(slots[1].width, 64);
}

TEST_P(Tensors, ATypedInputComesToAnyStreamAndIsCopiedOnlyIfItMust) {
  const api::Tensor image = image_of(3);
  EXPECT_EQ(api::device_of(image), device());
  using Pixels = api::Input<uint8_t, 4>;
  EXPECT_EQ(Pixels(image, stream()).view().data(), gst_cuda_tensor_get_data(image.get()));
  const Stream host(Device::cpu());
  EXPECT_EQ(Pixels(image, host).view()[0][0][63][63], 3);

  const api::Input<int, 1> uploaded(api::Tensor::wrap(std::vector{1, 2}, {2}), stream());
  EXPECT_THAT(cudatensor::to_host(uploaded.view(), stream()), ElementsAre(1, 2));
  EXPECT_THAT(([&] { return api::Input<float, 4>(image, stream()); }), IsInvalid("not float32"));
  EXPECT_THAT(([&] { return api::Input<uint8_t, 2>(image, stream()); }),
              IsInvalid("4 axes, not 2"));
}

TEST_P(Tensors, AttachingReplacesAndLeavesOtherHoldersOfTheBufferAlone) {
  const Buffer original(gst_buffer_new());
  api::attach(original.get(), "scores", api::Tensor::wrap(std::vector{1.0}, {1}));
  Buffer shared = original;
  const api::Tensor newer = api::Tensor::wrap(std::vector{2.0}, {1});
  EXPECT_THAT([&] { api::attach(shared.get(), "scores", newer); }, IsInvalid("not writable"));

  shared = Buffer(gst_cuda_tensor_make_meta_writable(shared.release()));
  api::attach(shared.get(), "scores", newer);
  EXPECT_THAT(names_in(shared), ElementsAre("scores"));
  EXPECT_THAT(items_in<double>(shared, "scores"), ElementsAre(2));
  EXPECT_THAT(items_in<double>(original, "scores"), ElementsAre(1));
  EXPECT_EQ(newer.name(), "");

  EXPECT_THAT([&] { api::attach(shared.get(), "", newer); }, IsInvalid("name is empty"));
  EXPECT_THAT([&] { api::attach(shared.get(), nullptr, newer); }, IsInvalid("name is NULL"));
  EXPECT_THAT([&] { api::attach(shared.get(), "payload", newer); }, IsInvalid("use another"));
  EXPECT_THAT([&] { api::attach(shared.get(), "x", api::Tensor()); }, IsInvalid("tensor is NULL"));
  EXPECT_THAT([&] { api::attach(nullptr, "x", newer); }, IsInvalid("buffer is NULL"));
}

TEST_P(Tensors, WrappedMemoryIsReleasedByTheLastHolderOnAnotherThread) {
  const DeviceTensor<float, 1> memory = to_device<float>({1, 2}, {2});
  std::atomic<std::thread::id> released_on;
  const auto note = [&](void*) { released_on = std::this_thread::get_id(); };
  Buffer buffer(gst_buffer_new());
  api::attach(buffer.get(), "own",
              api::Tensor::wrap(memory.data(), GST_CUDA_TENSOR_FLOAT32, {2}, device_number(),
                                stream().handle(), std::shared_ptr<void>(nullptr, note)));
  EXPECT_EQ(gst_cuda_tensor_get_data(api::Tensor::find(buffer.get(), "own").get()), memory.data());
  EXPECT_THAT(items_in<float>(buffer, "own"), ElementsAre(1, 2));
  gst_cuda_tensor_wait_for_releases();
  EXPECT_EQ(released_on, std::thread::id());

  buffer = {};
  gst_cuda_tensor_wait_for_releases();
  EXPECT_NE(released_on, std::thread::id());
  EXPECT_NE(released_on, std::this_thread::get_id());
}

TEST_P(Tensors, AnEmptyOneCanBeAttachedAndRead) {
  const Buffer buffer(gst_buffer_new());
  api::attach(buffer.get(), "boxes",
              api::Tensor::wrap(nullptr, GST_CUDA_TENSOR_FLOAT32, {0, 4}, device_number(),
                                stream().handle(), nullptr));
  const api::Tensor boxes = api::Tensor::find(buffer.get(), "boxes");
  EXPECT_EQ(boxes.dims(), (Dims{0, 4}));
  EXPECT_NE(boxes.host_data(), nullptr);
  EXPECT_THAT(boxes.slots(), IsEmpty());
}

TEST_P(Tensors, BadMemoryIsRefusedAndNotReleased) {
  alignas(8) static constexpr char kBytes[16] = {};
  bool was_released = false;
  const auto wrapping = [&](const void* data, int dtype, const Dims& dims, int device = -1) {
    return [=, &was_released] {
      api::call(
          gst_cuda_tensor_new_wrapped, data, static_cast<GstCudaTensorDType>(dtype), dims.size(),
          dims.data(), device, nullptr, nullptr,
          +[](gpointer flag) { *static_cast<bool*>(flag) = true; }, &was_released);
    };
  };
  constexpr int kFloat = GST_CUDA_TENSOR_FLOAT32;
  EXPECT_THAT(wrapping(nullptr, kFloat, {1}), IsInvalid("data of float32[1] is NULL"));
  EXPECT_THAT(wrapping(kBytes + 1, kFloat, {1}), IsInvalid("not aligned for float32"));
  EXPECT_THAT(wrapping(kBytes, 12, {1}), IsInvalid("no type number 12"));
  EXPECT_THAT(wrapping(kBytes, kFloat, {}), IsInvalid("one axis at least"));
  EXPECT_THAT(wrapping(kBytes, kFloat, Dims(9, 1)), IsInvalid("limit of 8"));
  EXPECT_THAT(wrapping(kBytes, kFloat, {2, -1}), IsInvalid("negative size"));
  EXPECT_THAT(wrapping(kBytes, kFloat, {1 << 20, 1 << 20}), IsInvalid("limit of 8 GiB"));
  EXPECT_THAT(wrapping(kBytes, kFloat, {1}, -2), IsInvalid("the device is -2"));
  EXPECT_THAT(wrapping(kBytes, kFloat, {1}, 99), FailsAs(GST_CUDA_TENSOR_ERROR_CUDA, ""));
  gst_cuda_tensor_wait_for_releases();
  EXPECT_FALSE(was_released);
  EXPECT_THAT(([] { api::Tensor::wrap(std::vector{1, 2}, {3}); }), IsInvalid("need 3 items"));
}

TEST_P(Tensors, ANullArgumentIsNamedAndTheErrorMayBeIgnored) {
  EXPECT_THAT([] { api::Tensor::find(static_cast<GstBuffer*>(nullptr)); },
              IsInvalid("buffer is NULL"));
  EXPECT_THAT([] { api::Tensor::list(nullptr); }, IsInvalid("buffer is NULL"));
  EXPECT_THAT([] { api::Tensor().host_data(); }, IsInvalid("tensor is NULL"));
  EXPECT_THAT([] { return api::Reading({}, nullptr); }, IsInvalid("tensor is NULL"));
  EXPECT_FALSE(gst_cuda_tensor_end_read(nullptr, nullptr, nullptr));

  g_autoptr(GError) error = nullptr;
  EXPECT_EQ(gst_cuda_tensor_context_new(99, nullptr, &error), nullptr);
  EXPECT_TRUE(g_error_matches(error, GST_CUDA_TENSOR_ERROR, GST_CUDA_TENSOR_ERROR_CUDA));
}

}  // namespace
}  // namespace cudatensor::test
