// Each kind of bad input, tried on every element that could meet it.
#include <iostream>
#include <nlohmann/json.hpp>

#include "tensor/npy.hpp"
#include "tests/gst/pipeline.hpp"

namespace cudatensor::test {
namespace {

using testing::HasSubstr;
using Cases = std::vector<std::pair<std::string, std::string>>;

class BadInput : public ElementTest {
 protected:
  /// Whatever reads a frame's pixels.
  std::vector<std::string> video_readers() const {
    return {"cudaresize",      "cudaresize output=video",
            "cudaoverlay",     "cudabatch ! cudaresize output=attach",
            "cudatensorstats", "cudaargsort",
            "cudatensorgate",  "cudatensorsink location=" + temporary("out.npy")};
  }

  /// Whatever reads a tensor, with rows of two.
  std::vector<std::string> tensor_readers() const {
    const float row[] = {1, 2};
    write_npy(temporary("gallery.npy"), {row, DType::float32, {1, 2}});
    return {"cudatensorstats",
            "cudaargsort",
            "cudatensorgate",
            "cudamatch gallery=" + temporary("gallery.npy"),
            "cudatensorsink location=" + temporary("out.jsonl"),
            "cudatensorsink location=" + temporary("out.npy")};
  }

  void expect_refusal(const std::vector<std::string>& readers, const std::string& caps,
                      const Buffer& buffer, const std::string& cause) {
    for (const std::string& reader : readers)
      EXPECT_THAT(error_of(reader, caps, buffer), HasSubstr(cause)) << reader << " on " << caps;
    refusals_ += readers.size();
  }

  void TearDown() override {
    if (refusals_ > 0) std::cout << refusals_ << " bad inputs tried\n";
    ElementTest::TearDown();
  }

  static Buffer zeros(size_t bytes) { return buffer_of(std::vector<uint8_t>(bytes)); }

  /// Memory that refuses every mapping, as protected video does.
  static Buffer unmappable(size_t bytes) {
    static const GType type = g_type_register_static_simple(
        GST_TYPE_ALLOCATOR, "UnmappableAllocator", sizeof(GstAllocatorClass), nullptr,
        sizeof(GstAllocator), nullptr, GTypeFlags{});
    const Ref allocator(GST_ALLOCATOR(gst_object_ref_sink(g_object_new(type, nullptr))));
    GST_ALLOCATOR_GET_CLASS(allocator.get())->free = [](GstAllocator*, GstMemory* own) {
      delete own;
    };
    allocator->mem_map = [](GstMemory*, gsize, GstMapFlags) -> gpointer { return nullptr; };
    auto* memory = new GstMemory;
    gst_memory_init(memory, GST_MEMORY_FLAG_NOT_MAPPABLE, allocator.get(), nullptr, bytes, 0, 0,
                    bytes);
    Buffer buffer(gst_buffer_new());
    gst_buffer_append_memory(buffer.get(), memory);
    return buffer;
  }

  /// 8x8 in NV12, with a video meta that `spoil` changes.
  static Buffer described(const std::function<void(GstVideoMeta&)>& spoil) {
    Buffer buffer = zeros(96);
    spoil(*gst_buffer_add_video_meta(buffer.get(), GST_VIDEO_FRAME_FLAG_NONE, GST_VIDEO_FORMAT_NV12,
                                     8, 8));
    return buffer;
  }

  const std::string nv12 = video_caps("NV12", 8, 8);
  const std::string pairs = tensor_caps("float32", "2,2");

 private:
  size_t refusals_ = 0;
};
TEST_ON_BOTH_BACKENDS(BadInput);

TEST_P(BadInput, ABufferOfTheWrongSize) {
  for (const size_t bytes : {0, 1, 95}) {
    expect_refusal(video_readers(), nv12, bytes > 0 ? zeros(bytes) : Buffer(gst_buffer_new()),
                   concat("has ", bytes, " bytes"));
  }
  for (const size_t bytes : {0, 15, 17}) {
    expect_refusal(tensor_readers(), pairs, bytes > 0 ? zeros(bytes) : Buffer(gst_buffer_new()),
                   concat("has ", bytes, " bytes"));
  }
}

TEST_P(BadInput, ABufferThatCannotBeMapped) {
  expect_refusal(video_readers(), nv12, unmappable(96), "cannot map");
  expect_refusal(tensor_readers(), pairs, unmappable(16), "cannot map");
}

TEST_P(BadInput, PlanesOutsideTheMemory) {
  const std::pair<void (*)(GstVideoMeta&), const char*> cases[] = {
      {[](GstVideoMeta& meta) { meta.stride[0] = 0; }, "plane 0 has a stride of 0"},
      {[](GstVideoMeta& meta) { meta.stride[1] = -8; }, "plane 1 has a stride of -8"},
      {[](GstVideoMeta& meta) { meta.stride[0] = G_MAXINT; }, "plane 0 has 96 bytes"},
      {[](GstVideoMeta& meta) { meta.offset[1] = 65; }, "plane 1 has 31 bytes"},
      {[](GstVideoMeta& meta) { meta.offset[1] = 96; }, "cannot map"},
      {[](GstVideoMeta& meta) { meta.offset[0] = G_MAXSIZE; }, "cannot map"},
      {[](GstVideoMeta& meta) { meta.n_planes = 9; }, "does not fit its caps"},
      {[](GstVideoMeta& meta) { meta.width = G_MAXUINT; }, "does not fit its caps"},
      {[](GstVideoMeta& meta) { meta.height = 16; }, "plane 0 has 96 bytes"},
      {[](GstVideoMeta& meta) { meta.height = G_MAXINT; }, "limit of 16384"}};
  for (const auto& [spoil, cause] : cases)
    expect_refusal(video_readers(), nv12, described(spoil), cause);
}

TEST_P(BadInput, ACropOutsideThePicture) {
  const std::array<guint, 4> crops[] = {
      {0, 0, 0, 0}, {1, 0, 8, 8}, {G_MAXUINT, 0, 2, 2}, {G_MAXINT, 0, G_MAXINT, 1}};
  for (const auto& crop : crops) {
    const Buffer buffer = zeros(96);
    GstVideoCropMeta* meta = gst_buffer_add_video_crop_meta(buffer.get());
    std::tie(meta->x, meta->y, meta->width, meta->height) = std::tuple_cat(crop);
    expect_refusal(video_readers(), nv12, buffer, "crop meta");
  }
}

TEST_P(BadInput, ImpossibleCaps) {
  const Cases tensors = {{"", "need dims"},
                         {",dims=4", "need dims"},
                         {",dims=<>", "need dims"},
                         {",dims=<2,-2>", "positive integers"},
                         {",dims=<2,0>", "positive integers"},
                         {",dims=<2.5,1.6>", "positive integers"},
                         {",dims=<two,two>", "positive integers"},
                         {",dims=<<2>,<2>>", "positive integers"},
                         {",dims=<2,2>,dims-order=1", "row-major"}};
  for (const auto& [fields, cause] : tensors)
    expect_refusal(tensor_readers(), "tensor/strided,type=float32" + fields, zeros(16), cause);

  const Cases videos = {
      {video_caps("NV12", 8, 8, "pixel-aspect-ratio=2147483647/1"), "pixels long"},
      {video_caps("NV12", 8, 8, "interlace-mode=alternate"), "cannot read video"}};
  for (const auto& [caps, cause] : videos)
    expect_refusal({"cudaresize height=8"}, caps, zeros(96), cause);
}

TEST_P(BadInput, ANumberThatMakesNoSense) {
  const Cases cases = {{"cudaresize scale=nan", "scale is nan"},
                       {"cudaresize scale=-inf", "scale is -inf"},
                       {"cudaresize scale=1e300", "scale 1e+300"},
                       {"cudaresize std=1e-300", "1e-300"},
                       {"cudaresize short-side=-1", "short-side is -1"},
                       {"cudaresize max-rois=0", "max-rois is 0"},
                       {"cudaresize cuda-device-id=-2", "cuda-device-id is -2"},
                       {"cudabatch batch-size=-1", "batch-size is -1"},
                       {"cudabatch max-rate=nan", "max-rate is nan"},
                       {"cudabatch sink_0::max-rate=nan", "sink_0: max-rate is nan"},
                       {"cudatensorstats motion-threshold=nan", "motion-threshold is nan"},
                       {"cudaargsort axis=-2147483648", "axis is -2147483648"},
                       {"cudatensorgate min=nan", "min is nan"},
                       {"cudatensorgate max=nan", "max is nan"}};
  for (const auto& [element, cause] : cases) expect_refusal({element}, nv12, zeros(96), cause);
}

TEST_P(BadInput, ALabelsFileThatIsNoText) {
  write_file(temporary("utf16"), std::string("\xFF\xFE"
                                             "c\0a\0t\0",
                                             8));
  write_file(temporary("cut"), "cat\ncaf\xC3");
  const Cases cases = {{temporary("utf16"), "is not UTF-8"},
                       {temporary("cut"), "line 2 of"},
                       {temporary(""), "Is a directory"}};
  for (const auto& [path, cause] : cases)
    expect_refusal({"cudaargsort labels=" + path}, pairs, zeros(16), cause);
}

TEST_P(BadInput, ADamagedNpyFile) {
  const auto with_header = [](const std::string& fields) {
    const std::string text = '{' + fields + '}';
    return concat("\x93NUMPY\1", '\0', static_cast<char>(text.size()), '\0', text, "12345678");
  };
  const std::string floats = "'descr': '<f4', 'fortran_order': False, 'shape': ";
  const std::string whole = with_header(floats + "(1, 2)");
  const std::string damaged[] = {
      "\x93",
      whole.substr(0, 20),
      whole.substr(0, whole.size() - 1),
      "\x93NUMPY\x09" + whole.substr(7),
      std::string("\x93NUMPY\2\0\xff\xff\xff\xff", 12) + whole.substr(10),
      with_header(floats + "(-1, 2)"),
      with_header(floats + "(99999999999999, 2)"),
      with_header(floats + "(999999999999999999, 999999999999999999)"),
      with_header("'descr': '|O', 'fortran_order': False, 'shape': (1, 2)"),
      with_header("'descr': [('a', '<f4')], 'fortran_order': False, 'shape': (1, 2)")};
  const std::string path = temporary("damaged.npy");
  for (const std::string& bytes : damaged) {
    write_file(path, bytes);
    expect_refusal({"cudamatch gallery=" + path, "cudatensorsink append=true location=" + path},
                   pairs, zeros(16), path);
    EXPECT_EQ(read_file(path), bytes);
  }
}

TEST_P(BadInput, ABatchThatHoldsNoFrames) {
  expect_refusal({"cudaresize", "cudaunbatch", "cudatensorsink"},
                 "video/x-frame-batch,batch-size=2", zeros(16), "must come from cudabatch");
}

TEST_P(BadInput, ARefusedSettingLeavesTheOldFileAlone) {
  for (const std::string name : {"old.npy", "old.png"}) {
    write_file(temporary(name), "kept");
    expect_refusal({"cudatensorsink events=also location=" + temporary(name)}, pairs, zeros(16),
                   "events needs JSON Lines");
    EXPECT_EQ(read_file(temporary(name)), "kept");
  }
}

const std::string kOddName = "é\"\\%s%n\n\x1b[2J\xff";
const std::string kOddNameShown = R"(é"\%s%n\x0a\x1b[2J\xff)";

TEST_P(BadInput, AnOddNameStaysOneLineOfTextInAnError) {
  const Cases properties = {{"cudaargsort", "labels"},     {"cudaargsort", "tensor"},
                            {"cudamatch", "gallery"},      {"cudatensorstats", "mask"},
                            {"cudatensorsink", "tensors"}, {"cudatensorsink", "location"}};
  for (const auto& [element, property] : properties) {
    const bool is_sink = element == "cudatensorsink";
    Pipeline pipeline(concat("appsrc name=in ! ", element, " name=e", is_sink ? "" : " ! fakesink"),
                      GetParam());
    g_object_set(pipeline.element("e"), property.c_str(), temporary(kOddName + "/absent").c_str(),
                 nullptr);
    pipeline.play().push(pairs, zeros(16));
    EXPECT_THAT(pipeline.wait_for(GST_MESSAGE_ERROR), HasSubstr(kOddNameShown)) << property;
  }
}

TEST_P(BadInput, AnOddNameStaysTextInJsonAndInMessages) {
  Pipeline pipeline(
      "appsrc name=in format=time ! b.sink_0 cudabatch name=b ! cudaresize ! cudatensorgate ! "
      "cudaargsort name=sort flatten=true axis=1 k=1 post-messages=true ! cudatensorsink "
      "events=also location=" +
          temporary("out"),
      GetParam());
  g_object_set(pipeline.pad("b", "sink_0").get(), "source-name", kOddName.c_str(), nullptr);
  g_object_set(pipeline.element("sort"), "tensor-id", kOddName.c_str(), nullptr);
  const std::string label = "\"},{\\%n\t\x1b";
  write_file(temporary("labels"), label);
  pipeline.set("sort", "labels", temporary("labels"));
  pipeline.play().push(nv12, at(0, zeros(96)));
  pipeline.end();
  pipeline.wait_for_end();

  const std::string mended = kOddName.substr(0, kOddName.size() - 1) + "\uFFFD";
  const auto lines = read_json_lines(temporary("out"));
  ASSERT_EQ(lines.size(), 2);
  for (const nlohmann::json& line : lines) EXPECT_EQ(line["name"], mended);
  EXPECT_EQ(lines[1][mended + ".labels"][0], label);
  const auto messages = pipeline.messages(GST_MESSAGE_ELEMENT);
  ASSERT_EQ(messages.size(), 2);
  for (const Ref<GstMessage>& message : messages)
    EXPECT_EQ(gst_structure_get_string(gst_message_get_structure(message.get()), "name"), mended);
  EXPECT_TRUE(gst_structure_has_field(gst_message_get_structure(messages[1].get()),
                                      (kOddNameShown + ".labels").c_str()));
}

}  // namespace
}  // namespace cudatensor::test
