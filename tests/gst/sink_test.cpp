#include <sys/resource.h>

#include <cmath>
#include <csignal>
#include <fstream>
#include <nlohmann/json.hpp>

#include "tensor/npy.hpp"
#include "tests/gst/pipeline.hpp"

namespace cudatensor::test {
namespace {

using nlohmann::json;
using testing::HasSubstr;

class Sink : public ElementTest {
 protected:
  void run(const std::string& elements, const std::string& caps,
           const std::vector<Buffer>& buffers) const {
    const auto pipeline = start(elements);
    for (const Buffer& buffer : buffers) pipeline->push(caps, buffer);
    pipeline->end();
    pipeline->wait_for_end();
  }

  std::string to(const std::string& name) const {
    return "cudatensorsink location=" + temporary(name);
  }
  std::vector<json> lines() const { return read_json_lines(temporary("out")); }

  NpyHeader header_of(const std::string& name) const {
    std::ifstream file(temporary(name));
    return read_npy_header(file, name);
  }

  const std::string rgb = video_caps("RGB", 16, 8);
  const std::string pairs = tensor_caps("float32", "2,2");
  const Buffer four = buffer_of<float>({1, 2, 4, 3});
};
TEST_ON_BOTH_BACKENDS(Sink);

TEST_P(Sink, WritesOneLineForEachValidSlot) {
  run("cudabatch batch-size=2 sink_0::source-name=gäte\\\"1 ! cudaresize width=8 height=8 "
      "keep-ratio=true keep-center=true dtype=uint8 "
      "! cudatensorstats ! cudaargsort tensor=stats.mean order=descending ! " +
          to("out"),
      rgb,
      {at(0, flat_frame(rgb, {})), at(200, flat_frame(rgb, {})),
       at(400, flat_frame(rgb, {1, 3, 2}))});
  ASSERT_EQ(lines().size(), 3);
  json last = lines()[2];
  EXPECT_THAT(last["time"].get<std::string>(),
              testing::MatchesRegex("20[0-9-]{8}T[0-9:]{8}\\.[0-9]{3}Z"));
  last.erase("time");
  EXPECT_EQ(last,
            json::parse(R"({"source":0,"name":"gäte\"1","frame":2,"discont":false,"pts":400000000,
    "position":400000000,"size":[16,8],"content":[0,2,8,4],"to_frame":[2,0,0,0,2,-4],
    "stats.count":[32,32,32],"stats.sum":[32,96,64],"stats.sumsq":[32,288,128],"stats.mean":[1,3,2],
    "stats.std":[0,0,0],"stats.min":[1,3,2],"stats.max":[1,3,2],"stats.argmin":[16,16,16],
    "stats.argmax":[16,16,16],"argsort.values":[3,2,1],"argsort.indices":[1,2,0]})"));
}

TEST_P(Sink, NumbersRowsOnAndWritesWhatIsUnknownAsNull) {
  write_file(temporary("labels"), "null\n");
  run("cudaargsort labels=" + temporary("labels") + " ! " + to("out") +
          " tensors=\"argsort.labels, payload\"",
      pairs, {four, four});
  json last = lines().at(3);
  last.erase("time");
  EXPECT_EQ(last,
            json::parse(R"({"source":0,"name":null,"frame":3,"discont":false,"pts":null,"size":null,
    "position":null,"content":null,"to_frame":null,"argsort.labels":[null,"null"],"payload":[4,3]})"));
}

TEST_P(Sink, NumbersRoundTrip) {
  run(to("out"), tensor_caps("float32", "5"),
      {buffer_of<float>({0.1F, 1e-45F, NAN, INFINITY, -INFINITY})});
  EXPECT_EQ(lines()[0]["payload"], json({0.1F, 1e-45F, "NaN", "Infinity", "-Infinity"}));
  run(to("out"), tensor_caps("uint64", "1,1,1"), {buffer_of<uint64_t>({UINT64_MAX})});
  EXPECT_THAT(read_file(temporary("out")), HasSubstr("[[18446744073709551615]]"));
}

TEST_P(Sink, WritesPixelsOnlyWhenAsked) {
  const Buffer frame = flat_frame(rgb, {1, 2, 3});
  const std::string resize = "cudaresize width=1 height=1 dtype=uint8 ! ";
  run(resize + to("out"), rgb, {frame});
  EXPECT_EQ(lines()[0]["content"], json({0, 0, 1, 1}));
  EXPECT_FALSE(lines()[0].contains("image"));
  run(resize + to("out") + " tensors=image", rgb, {frame});
  EXPECT_EQ(lines()[0]["image"], json::parse("[[[1]],[[2]],[[3]]]"));
}

TEST_P(Sink, RegionsAndTheirFrameGetLinesOfTheirOwn) {
  const Buffer frame = flat_frame(rgb, {});
  gst_buffer_add_video_region_of_interest_meta(frame.get(), "face", 1, 2, 3, 4)->id = 9;
  run("cudatensorstats ! cudaresize rois=true output=attach ! cudatensorstats tensor-id=face ! " +
          to("out"),
      rgb, {frame});
  ASSERT_EQ(lines().size(), 2);
  EXPECT_TRUE(lines()[0].contains("stats.mean") && !lines()[0].contains("region"));
  EXPECT_EQ(lines()[1]["region"], json::parse(R"({"id":9,"rect":[1,2,3,4],"label":"face"})"));
}

TEST_P(Sink, AppendsAfterALineThatWasCutShort) {
  write_file(temporary("out"), "{\"cut\":1}");
  run(to("out") + " append=true", pairs, {four});
  EXPECT_EQ(lines().size(), 3);
  run(to("out"), pairs, {four});
  EXPECT_EQ(lines().size(), 2);
}

TEST_P(Sink, StacksValidSlotsIntoNpy) {
  const std::string line = "cudabatch batch-size=2 ! cudaresize width=1 height=1 dtype=uint8 ! " +
                           to("x.npy") + " append=true";
  run(line, rgb, {});
  EXPECT_EQ(header_of("x.npy").shape, Shape{0});
  run(line, rgb, {flat_frame(rgb, {1, 2, 3})});
  run(line, rgb, {flat_frame(rgb, {4, 5, 6})});
  const NpyHeader header = header_of("x.npy");
  EXPECT_EQ(header.shape, (Shape{2, 3, 1, 1}));
  EXPECT_EQ(read_file(temporary("x.npy")).substr(header.size), "\1\2\3\4\5\6");
}

TEST_P(Sink, LeavesAFileThatItCannotAppendToAsItIs) {
  run(to("x.npy"), pairs, {four});
  const std::string before = read_file(temporary("x.npy"));
  EXPECT_THAT(error_of(to("x.npy") + " append=true", tensor_caps("float32", "4"), four),
              HasSubstr("holds rows of float32[2], and cannot take float32[4]"));
  EXPECT_EQ(read_file(temporary("x.npy")), before);

  for (const std::string& damaged :
       {std::string("not NumPy's"), before.substr(0, 40), before.substr(0, before.size() - 1)}) {
    write_file(temporary("x.npy"), damaged);
    EXPECT_THAT(error_of(to("x.npy") + " append=true", pairs, four), HasSubstr("x.npy"));
    EXPECT_EQ(read_file(temporary("x.npy")), damaged);
  }
}

// Makes writes past `bytes` fail part-way, as on a disk that fills up.
class FileSizeLimit {
 public:
  explicit FileSizeLimit(rlim_t bytes) {
    getrlimit(RLIMIT_FSIZE, &before_);
    const rlimit limited{bytes, before_.rlim_max};
    setrlimit(RLIMIT_FSIZE, &limited);
  }
  FileSizeLimit(const FileSizeLimit&) = delete;
  FileSizeLimit& operator=(const FileSizeLimit&) = delete;
  ~FileSizeLimit() {
    setrlimit(RLIMIT_FSIZE, &before_);
    std::signal(SIGXFSZ, handler_);
  }

 private:
  rlimit before_{};
  void (*handler_)(int) = std::signal(SIGXFSZ, SIG_IGN);
};

TEST_P(Sink, AFullDiskIsAnErrorAndLeavesWholeRecords) {
  EXPECT_THAT(error_of("cudatensorsink location=/dev/full", pairs, four),
              HasSubstr("/dev/full: No space left"));
  {
    const FileSizeLimit limit(1000);
    for (const std::string name : {"out", "x.npy"}) {
      EXPECT_THAT([&] { run(to(name), pairs, std::vector(100, four)); },
                  FailsWith(name + ": File too large"));
    }
  }
  EXPECT_EQ(lines().size(), 4);
  EXPECT_EQ(header_of("x.npy").shape, (Shape{92, 2}));
  EXPECT_EQ(header_of("x.npy").file_size(), std::filesystem::file_size(temporary("x.npy")));
}

TEST_P(Sink, TheContactSheetUndoesTheNormalisation) {
  const std::string resize =
      "cudaresize width=2 height=1 color=bgr layout=nhwc dtype=float16 mean=0.4,0.5,0.6 std=0.2 ! ";
  std::vector<Buffer> frames(200);
  for (int i = 0; i < 200; ++i) frames[i] = flat_frame(rgb, {i, 100, 250});
  run(resize + to("x.png"), rgb, frames);

  Pipeline viewer("filesrc location=" + temporary("x.png") + " ! pngdec ! appsink name=out", "");
  const std::vector<uint8_t> pixels = items_of<uint8_t>(viewer.play().pull());
  // Every fourth frame, 50 in all, in 8 columns with gaps of 2.
  EXPECT_THAT(viewer.caps(), HasSubstr("width=(int)30, height=(int)19"));
  for (int cell = 0; cell < 50; ++cell) {
    EXPECT_THAT(std::span(pixels).subspan(cell / 8 * 3 * 92 + cell % 8 * 4 * 3, 3),
                testing::Pointwise(testing::Eq(), {4 * cell, 100, 250}));
  }
}

TEST_P(Sink, NamesWhatIsWrong) {
  EXPECT_THAT(error_of(to("no/such/folder"), pairs, four), HasSubstr("folder: No such file"));
  EXPECT_THAT(error_of("cudatensorstats ! " + to("out") + " tensors=stats.median", pairs, four),
              HasSubstr("it has payload, stats.count"));
  EXPECT_THAT(error_of(to("x.npy") + " tensors=a,b", pairs, four), HasSubstr("holds one"));
  EXPECT_THAT(error_of(to("x.png"), pairs, four), HasSubstr("needs an image"));
}

}  // namespace
}  // namespace cudatensor::test
