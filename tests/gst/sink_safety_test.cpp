// cudatensorsink destroys and loses nothing silently, and can always be stopped.
#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>

#include "gst/core/controls.hpp"
#include "tensor/files.hpp"
#include "tests/gst/pipeline.hpp"

namespace cudatensor::test {
namespace {

using testing::HasSubstr;

class SinkSafety : public ElementTest {
 protected:
  std::string to(const std::string& name) const {
    return "cudatensorsink name=sink location=" + temporary(name);
  }

  void finish(Pipeline& pipeline, int buffers) const {
    for (int i = 0; i < buffers; ++i) pipeline.push(pairs, four);
    pipeline.end();
    pipeline.wait_for_end();
  }

  int64_t rows() const { return read_npy(temporary("x.npy")).view.size(0); }

  static void wait_for_first_buffer(const Pipeline& pipeline) {
    EXPECT_EQ(gst_element_get_state(pipeline.get(), nullptr, nullptr, 30 * GST_SECOND),
              GST_STATE_CHANGE_SUCCESS);
  }

  // Unlike Pipeline::stop(), this keeps the messages.
  static void change_to(const Pipeline& pipeline, GstState state) {
    EXPECT_NE(gst_element_set_state(pipeline.get(), state), GST_STATE_CHANGE_FAILURE);
  }

  const std::string rgb = video_caps("RGB", 16, 8);
  const std::string pairs = tensor_caps("float32", "2,2");
  const std::string single = tensor_caps("float32", "1,1");
  const Buffer four = buffer_of<float>({1, 2, 4, 3});
};
TEST_ON_BOTH_BACKENDS(SinkSafety);

TEST_P(SinkSafety, ASecondWriterOfANpyIsRefused) {
  const auto first = start(to("x.npy") + " append=true");
  for (const char* mode : {" append=true", " append=false"}) {
    EXPECT_THAT(error_of(to("x.npy") + mode, pairs, four),
                HasSubstr("x.npy: another writer has it open"));
  }
  finish(*first, 3);
  EXPECT_EQ(rows(), 6);
}

TEST_P(SinkSafety, WritersOfANpyTakeTurnsAtTheEndOfAStream) {
  const auto first = start(to("x.npy"));
  finish(*first, 1);
  finish(*start(to("x.npy") + " append=true"), 1);

  const Ref<GstPad> pad = first->pad("sink", "sink");
  GstSegment segment;
  gst_segment_init(&segment, GST_FORMAT_TIME);
  for (GstEvent* event : {gst_event_new_flush_start(), gst_event_new_flush_stop(TRUE),
                          gst_event_new_segment(&segment)})
    gst_pad_send_event(pad.get(), event);
  ASSERT_EQ(gst_pad_chain(pad.get(), gst_buffer_ref(four.get())), GST_FLOW_OK);
  EXPECT_EQ(rows(), 6);
  EXPECT_THAT(error_of(to("x.npy"), pairs, four), HasSubstr("another writer"));
}

TEST_P(SinkSafety, SinksShareAJsonLinesFile) {
  for (const bool appends : {false, true}) {
    write_file(temporary("out"), "{}\n");
    const std::string sink = to("out") + (appends ? " append=true" : "");
    const auto first = start(sink);
    const auto second = start(sink);
    finish(*first, 1);
    finish(*second, 2);
    EXPECT_EQ(read_json_lines(temporary("out")).size(), appends ? 7 : 6);
  }
}

TEST_P(SinkSafety, AnEarlierFileOutlastsAFailure) {
  for (const std::string name : {"out", "x.npy", "x.png"}) {
    write_file(temporary(name), "earlier");
    EXPECT_THAT(error_of("cudatensorstats tensor=absent ! " + to(name), pairs, four),
                HasSubstr("absent"));
    EXPECT_THAT(error_of(to(name) + " tensors=absent", pairs, four), HasSubstr("absent"));
    EXPECT_EQ(read_file(temporary(name)), "earlier") << name;
  }
}

TEST_P(SinkSafety, AnEarlierFileOutlastsAnEmptyStreamWithAWarning) {
  for (const std::string name : {"out", "x.npy", "x.png"}) {
    write_file(temporary(name), "earlier");
    const auto pipeline = start(to(name));
    finish(*pipeline, 0);
    EXPECT_THAT(pipeline->wait_for(GST_MESSAGE_WARNING), HasSubstr(name + " stays as it was"));
    EXPECT_EQ(read_file(temporary(name)), "earlier");
  }
}

TEST_P(SinkSafety, AStreamOfGapsLeavesAnEmptyOutput) {
  for (const std::string name : {"out", "x.npy"}) {
    write_file(temporary(name), "earlier");
    const auto pipeline = start("cudatensorgate min=1 drop=true ! " + to(name));
    EXPECT_EQ(read_file(temporary(name)), "earlier");
    pipeline->push(single, at(0, buffer_of<float>({0})));
    finish(*pipeline, 0);
    EXPECT_THAT(pipeline->messages(GST_MESSAGE_WARNING), testing::IsEmpty());
  }
  EXPECT_EQ(read_file(temporary("out")), "");
  EXPECT_EQ(rows(), 0);
}

TEST_P(SinkSafety, AContactSheetAppearsOnlyAtTheEnd) {
  EXPECT_THAT(error_of(to("no/x.png"), pairs, four), HasSubstr("x.png: No such file"));
  for (const bool has_earlier : {false, true}) {
    const std::string earlier = has_earlier ? read_file(temporary("x.png")) : "";
    const auto pipeline = start("cudaresize width=2 height=2 ! " + to("x.png"));
    pipeline->push(rgb, noise_frame(rgb, has_earlier ? 1 : 2));
    wait_for_first_buffer(*pipeline);
    ASSERT_EQ(std::filesystem::exists(temporary("x.png")), has_earlier);
    EXPECT_EQ(read_file(temporary("x.png")), earlier);
    finish(*pipeline, 0);
    EXPECT_THAT(read_file(temporary("x.png")),
                testing::AllOf(testing::StartsWith("\x89PNG"), testing::Ne(earlier)));
  }
}

TEST_P(SinkSafety, ARelativePathOutlastsAChangeOfFolder) {
  const std::filesystem::path before = std::filesystem::current_path();
  write_file(temporary("x.npy"), "earlier");
  std::filesystem::create_directory(temporary("other"));
  std::filesystem::current_path(temporary(""));
  const auto pipeline = start("cudatensorsink location=x.npy");
  std::filesystem::current_path("other");
  EXPECT_NO_THROW(finish(*pipeline, 1));
  std::filesystem::current_path(before);
  EXPECT_EQ(rows(), 2);
}

TEST_P(SinkSafety, AWrongValueIsRefusedWhenItIsSet) {
  const Pipeline pipeline("appsrc ! " + to("x.npy"), "");
  GstElement* sink = pipeline.element("sink");
  for (const auto& [property, text] : {std::pair{"tensors", "a,,b"}, {"location", ""}}) {
    g_auto(GValue) value = G_VALUE_INIT;
    g_value_set_string(g_value_init(&value, G_TYPE_STRING), text);
    const gst::Settable::Assignment assignment{
        g_object_class_find_property(G_OBJECT_GET_CLASS(sink), property), &value};
    EXPECT_THAT([&] { gst::Settable::of(sink)->assign({&assignment, 1}); }, FailsWith(property));
  }
  EXPECT_FALSE(std::filesystem::exists(temporary("x.npy")));
}

class SinkIntoFifo : public SinkSafety {
 protected:
  void SetUp() override {
    SinkSafety::SetUp();
    if (!IsSkipped()) mkfifo(temporary("fifo").c_str(), 0600);
  }

  void TearDown() override {
    if (reader_ >= 0) close(reader_);
    SinkSafety::TearDown();
  }

  void open_reader() { reader_ = open(temporary("fifo").c_str(), O_RDONLY | O_NONBLOCK); }

  bool wait_for_bytes() const {
    pollfd wanted{reader_, POLLIN, 0};
    return poll(&wanted, 1, 30'000) > 0;
  }

  // Its one line is more than the FIFO holds.
  std::unique_ptr<Pipeline> start_stalled() {
    open_reader();
    auto pipeline = start(to("fifo"));
    pipeline->push(tensor_caps("uint8", concat("1,", kItems)),
                   buffer_of(std::vector<uint8_t>(kItems, 100)));
    EXPECT_TRUE(wait_for_bytes());
    return pipeline;
  }

  std::string read_lines(int count) const {
    std::string text;
    std::array<char, 65536> piece{};
    while (std::ranges::count(text, '\n') < count && wait_for_bytes()) {
      const ssize_t size = read(reader_, piece.data(), piece.size());
      if (size <= 0) break;
      text.append(piece.data(), size);
    }
    return text;
  }

  static constexpr int kItems = 300'000;

 private:
  int reader_ = -1;
};
TEST_ON_BOTH_BACKENDS(SinkIntoFifo);

TEST_P(SinkIntoFifo, StopsWhileTheReaderStalls) {
  const auto pipeline = start_stalled();
  change_to(*pipeline, GST_STATE_NULL);
  EXPECT_THAT(pipeline->wait_for(GST_MESSAGE_WARNING), HasSubstr("bytes of output are lost"));
}

TEST_P(SinkIntoFifo, APauseLosesNothing) {
  const auto pipeline = start_stalled();
  change_to(*pipeline, GST_STATE_PAUSED);
  pipeline->play();
  EXPECT_EQ(nlohmann::json::parse(read_lines(1))["payload"].size(), kItems);
  finish(*pipeline, 0);
  change_to(*pipeline, GST_STATE_NULL);
  EXPECT_THAT(pipeline->messages(GST_MESSAGE_WARNING), testing::IsEmpty());
}

TEST_P(SinkIntoFifo, WaitsForItsFirstReader) {
  const auto pipeline = start(to("fifo"));
  pipeline->push(pairs, four);
  wait_for_first_buffer(*pipeline);
  open_reader();
  EXPECT_EQ(std::ranges::count(read_lines(2), '\n'), 2);
}

TEST_P(SinkIntoFifo, StopsWithoutAReader) {
  const auto pipeline = start(to("fifo"));
  pipeline->push(pairs, four);
  wait_for_first_buffer(*pipeline);
  change_to(*pipeline, GST_STATE_NULL);
  EXPECT_THAT(pipeline->messages(GST_MESSAGE_ERROR), testing::IsEmpty());
}

// The stop reaches the gate's bin, and waits for its thread, before it reaches the sink.
TEST_P(SinkIntoFifo, StopsWhileAnEventWaitsForTheReader) {
  open_reader();
  const auto pipeline = std::make_unique<Pipeline>(
      concat("( appsrc ! ", to("fifo"), " events=only async=false ) ",
             "( appsrc name=in format=time ! cudatensorgate name=", std::string(kItems, 'g'),
             " ! fakesink async=false )"),
      "");
  pipeline->play().push(single, buffer_of<float>({1}));
  ASSERT_TRUE(wait_for_bytes());
  change_to(*pipeline, GST_STATE_NULL);
  EXPECT_THAT(pipeline->wait_for(GST_MESSAGE_WARNING), HasSubstr("bytes of output are lost"));
}

TEST_P(SinkIntoFifo, ANpyIsRefused) {
  std::filesystem::rename(temporary("fifo"), temporary("x.npy"));
  EXPECT_THAT(error_of(to("x.npy"), pairs, four), HasSubstr("x.npy: it is a pipe"));
}

}  // namespace
}  // namespace cudatensor::test
