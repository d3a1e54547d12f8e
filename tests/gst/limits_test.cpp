// What is past a limit must be refused before memory is spent on it, and what is within the limits
// must take little more than its own bytes.
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <fstream>
#include <numeric>

#include "gst/core/caps.hpp"
#include "tests/gst/pipeline.hpp"

namespace cudatensor::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

/// Lets the process take another GiB, which is less than any case here would if it were heeded.
/// Pipeline caps the time.
class Limits : public ElementTest {
 protected:
  void SetUp() override {
    ElementTest::SetUp();
    std::ifstream statm("/proc/self/statm");
    rlim_t data_pages = 0;
    for (int field = 0; field < 6; ++field) statm >> data_pages;
    getrlimit(RLIMIT_DATA, &before_);
    // The kernels' threads each have a stack.
    const rlim_t stacks = g_get_num_processors() * (rlim_t{16} << 20);
    const rlimit cap{data_pages * getpagesize() + stacks + (1 << 30), before_.rlim_max};
    ASSERT_EQ(setrlimit(RLIMIT_DATA, &cap), 0);
  }

  void TearDown() override {
    setrlimit(RLIMIT_DATA, &before_);
    ElementTest::TearDown();
  }

  /// Addresses with no memory behind them, so that to read one is a crash.
  static Buffer hollow(size_t bytes) {
    using Range = std::span<char>;
    void* start = mmap(nullptr, bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    require(start != MAP_FAILED, "cannot reserve ", bytes, " addresses");
    return Buffer(
        gst_buffer_new_wrapped_full(GST_MEMORY_FLAG_READONLY, start, bytes, 0, bytes,
                                    new Range(static_cast<char*>(start), bytes), [](gpointer data) {
                                      const std::unique_ptr<Range> range(static_cast<Range*>(data));
                                      munmap(range->data(), range->size());
                                    }));
  }

  const std::string gray = video_caps("GRAY8", 4, 4);

 private:
  rlimit before_{};
};
CUDATENSOR_TEST_ON(Limits, "cpu");

TEST_P(Limits, PixelsASide) {
  for (const char* element :
       {"cudaresize", "cudabatch", "cudatensorstats", "cudaargsort", "cudatensorgate"}) {
    for (const Size size : {Size{16385, 16384}, Size{16384, 16385}, Size{G_MAXINT, G_MAXINT}}) {
      EXPECT_THAT(error_of(element, video_caps("RGBA", size.width, size.height), hollow(1 << 30)),
                  HasSubstr("limit of 16384"))
          << element;
    }
  }
  for (const char* rest :
       {"width=16385", "height=2147483647", "short-side=16385", "crop=0,0,16385,1", "width=16384",
        "! tensor/strided,type=float32,dims=<1,3,16385,16384>"}) {
    EXPECT_THAT(error_of(concat("cudaresize ", rest), video_caps("GRAY8", 4, 8), hollow(32)),
                HasSubstr("limit of 16384"))
        << rest;
  }
}

TEST_P(Limits, SlotsInABatch) {
  for (const char* element : {"cudabatch batch-size=1025", "cudabatch batch-size=2147483647",
                              "cudaresize rois=true max-rois=2147483647"})
    EXPECT_THAT(error_of(element, gray, hollow(16)), HasSubstr("limit of 1024")) << element;
}

TEST_P(Limits, Sources) {
  for (const std::string side : {"sink_", "src_"}) {
    Pipeline pipeline(
        concat("pipeline.( ", side == "sink_" ? "cudabatch" : "cudaunbatch", " name=e )"), "");
    const auto request = [&](const std::string& number) {
      const Ref pad(gst_element_request_pad_simple(pipeline.element("e"), (side + number).c_str()));
      return pad ? GST_OBJECT_NAME(pad.get()) + side.size() : std::string("none");
    };
    EXPECT_THAT((std::vector{request("1"), request("%u"), request("%u"), request("2147483647"),
                             request("2147483648"), request("01")}),
                ElementsAre("1", "0", "2", "2147483647", "none", "none"));
    for (int id = 3; id < 1023; ++id) ASSERT_EQ(request("%u"), concat(id));
    EXPECT_EQ(request("%u"), "none");
    EXPECT_THAT(pipeline.wait_for(GST_MESSAGE_ERROR), HasSubstr("limit of 1024"));
  }
}

TEST_P(Limits, AxesAndBytesOfATensor) {
  for (const char* element :
       {"cudatensorstats", "cudaargsort", "cudatensorgate", "cudatensorsink"}) {
    EXPECT_THAT(error_of(element, tensor_caps("uint8", "1,1,1,1,1,1,1,1,1"), hollow(1)),
                HasSubstr("more axes than the limit of 8"));
    for (const char* dims : {"2,1073741825", "99999999999", "65536,65536,65536,65536,65536"}) {
      EXPECT_THAT(error_of(element, tensor_caps("float32", dims), hollow(1)),
                  HasSubstr("limit of 8 GiB"))
          << element << ' ' << dims;
    }
  }
}

TEST_P(Limits, BytesOfAResult) {
  const auto batch = start("cudabatch batch-size=3 ! cudaresize width=16384 height=16384");
  batch->push(gray, hollow(16));
  batch->end();
  EXPECT_THAT(batch->wait_for(GST_MESSAGE_ERROR), HasSubstr("limit of 8 GiB"));
  const std::pair<const char*, const char*> cases[] = {
      {"cudaargsort", "3,1073741824"},
      {"cudatensorstats", "1073741825,1"},
      {"cudatensorstats histogram-bins=65536 histogram-range=0,1", "16385,1"}};
  for (const auto& [element, dims] : cases) {
    const std::string caps = tensor_caps("uint8", dims);
    const auto type = gst::parse_tensor_caps(Ref(gst_caps_from_string(caps.c_str())).get());
    EXPECT_THAT(error_of(element, caps, hollow(type.bytes())), HasSubstr("limit of 8 GiB"))
        << element;
  }
}

TEST_P(Limits, ItemsInASortedRow) {
  const Buffer items = hollow(size_t{1} << 31);
  EXPECT_THAT(error_of("cudaargsort k=1 axis=1 flatten=true",
                       tensor_caps("uint8", "1,2,1073741824"), items),
              HasSubstr("limit of 2147483647"));
  EXPECT_THAT(
      error_of("cudaargsort k=1", "tensor/strided,type=uint8,dims=(gint64)<1,2147483648>", items),
      HasSubstr("limit of 2147483647"));
}

TEST_P(Limits, AnEndlessFileOfLabels) {
  EXPECT_THAT(error_of("cudaargsort labels=/dev/zero", gray, hollow(16)),
              HasSubstr("line 1 of /dev/zero is not UTF-8"));
}

TEST_P(Limits, AHostThatIsReallyFull) {
  EXPECT_THAT(error_of("cudaresize width=16384 height=16384", gray, hollow(16)),
              HasSubstr("out of host memory for 3221225472 bytes"));
  const Buffer frame = hollow(size_t{2} << 30);
  GstVideoCropMeta* crop = gst_buffer_add_video_crop_meta(frame.get());
  crop->width = crop->height = 16383;
  const auto pipeline = start("cudabatch ! cudaunbatch");
  pipeline->push(video_caps("AYUV64", 16384, 16384), frame);
  EXPECT_THAT(pipeline->wait_for(GST_MESSAGE_ERROR), HasSubstr("out of host memory"));
}

TEST_P(Limits, ManyRowsCostNoMemoryBeyondTheirOwn) {
  constexpr int kRows = 6'000'000;
  std::vector<uint8_t> items(2 * kRows);
  items.back() = 9;
  const auto pipeline =
      start("cudaargsort k=1 order=descending ! cudatensorgate tensor=argsort.indices min=1");
  pipeline->push(tensor_caps("uint8", concat(kRows, ",2")), buffer_of(items));
  const Buffer sorted = pipeline->pull();
  const auto best = attached(sorted, "argsort.values").host_view().as<const uint8_t, 2>();
  EXPECT_EQ(best[kRows - 1][0], 9);
  EXPECT_EQ(pipeline->messages(GST_MESSAGE_ELEMENT).size(), 1) << "the last row opens the gate";
}

TEST_P(Limits, ManyRowsAreEachWrittenAndNumberedOn) {
  constexpr int kRows = 7'000;  // Their lines take more than one write.
  std::vector<int32_t> items(kRows);
  std::iota(items.begin(), items.end(), 0);
  const auto pipeline = start(
      "cudaargsort ! cudatensorsink tensors=argsort.values,payload location=" + temporary("out"));
  pipeline->push(tensor_caps("int32", "1,1"), buffer_of<int32_t>({-1}));
  pipeline->push(tensor_caps("int32", concat(kRows, ",1")), at(7, buffer_of(items)));
  pipeline->end();
  pipeline->wait_for_end();

  std::ifstream file(temporary("out"));
  int frame = 0;
  for (std::string line; std::getline(file, line); ++frame) {
    ASSERT_THAT(line, HasSubstr(concat("\"frame\":", frame, ",\"discont\":false,\"pts\":",
                                       frame > 0 ? "7000000" : "null")));
    ASSERT_THAT(line, testing::EndsWith(
                          concat("values\":[", frame - 1, "],\"payload\":[", frame - 1, "]}")));
  }
  EXPECT_EQ(frame, 1 + kRows);
}

}  // namespace
}  // namespace cudatensor::test
