// Seeks in files that the ffmpeg command makes, whose frame i is a gray of 40 + 4 i, at 40 i ms.
#include <numeric>

#include "tests/gst/urisrc/fixture.hpp"

namespace cudatensor::test {
namespace {

class UriSeeks : public ClipTest {
 protected:
  static constexpr int kFrames = 40;

  void SetUp() override {
    ClipTest::SetUp();
    if (gst::take_string(g_find_program_in_path("ffmpeg")).empty())
      GTEST_SKIP() << "there is no ffmpeg";
  }

  void TearDown() override {
    pipeline_.reset();
    ClipTest::TearDown();
  }

  void open(const std::string& name, const std::string& options) {
    const std::string command = concat(
        "ffmpeg -v fatal -y -f lavfi -i color=s=160x160:r=25,format=gray,geq=40+4*N -frames:v ",
        kFrames, ' ', options, ' ', temporary(name));
    int status = 1;
    g_spawn_command_line_sync(command.c_str(), nullptr, nullptr, &status, nullptr);
    require(status == 0, command, " fails");
    play(name);
  }

  void play(const std::string& name) {
    pipeline_ =
        std::make_unique<Pipeline>(concat("cudaurisrc uri=", temporary(name),
                                          " ! cudaresize color=gray scale=1 width=1 height=1 ! "
                                          "appsink name=out sync=false max-buffers=1"),
                                   GetParam());
    pipeline_->play().pull();
  }

  /// The numbers of the frames that play. Times are in ms.
  std::vector<int> after_seek(int start, int stop = -1, int flags = 0, double rate = 1) {
    EXPECT_TRUE(gst_element_seek(pipeline_->get(), rate, GST_FORMAT_TIME,
                                 static_cast<GstSeekFlags>(flags | GST_SEEK_FLAG_FLUSH),
                                 GST_SEEK_TYPE_SET, start * GST_MSECOND, GST_SEEK_TYPE_SET,
                                 stop < 0 ? -1 : stop * GST_MSECOND));
    std::vector<int> numbers;
    for (const Buffer& frame : pipeline_->pull_all())
      numbers.push_back(static_cast<int>(std::lround((items_of<float>(frame).at(0) - 40) / 4)));
    EXPECT_THAT(pipeline_->messages(GST_MESSAGE_WARNING), testing::IsEmpty());
    return numbers;
  }

  static std::vector<int> run_of(int first, int end) {
    std::vector<int> numbers(end - first);
    std::iota(numbers.begin(), numbers.end(), first);
    return numbers;
  }

  const std::string open_groups =
      "-pix_fmt yuv420p -c:v libx264 -crf 1 -x264-params keyint=10:open-gop=1:b-adapt=0:scenecut=0";

 private:
  std::unique_ptr<Pipeline> pipeline_;
};
TEST_ON_BOTH_BACKENDS(UriSeeks);

TEST_P(UriSeeks, StartAtTheFrameOnScreenInAnyKindOfFile) {
  const std::pair<const char*, std::string> kinds[] = {
      {"a.mp4", open_groups},
      {"a.mkv", open_groups},
      {"a.mov", "-pix_fmt yuv420p -crf 1 -g 10"},
      {"a.ts", open_groups},
      {"a.avi", open_groups},
      {"a.h264", open_groups},
      {"a.mpg", "-q 1 -bf 2 -threads 1"},
      {"a.gif", "-pix_fmt gray"},
      {"a.webp", "-c:v libwebp_anim -lossless 1 -pix_fmt bgra"}};
  for (const auto& [name, options] : kinds) {
    SCOPED_TRACE(name);
    open(name, options);
    for (const int first : {29, 9, 10, 0, 18, 1, 33})
      EXPECT_EQ(after_seek(40 * first + 10, 40 * first + 120), run_of(first, first + 3));
    EXPECT_EQ(after_seek(1480), run_of(37, kFrames));
    EXPECT_THAT(after_seek(9000), testing::IsEmpty());
    std::vector<int> backwards = after_seek(200, 1000, 0, -1);
    std::ranges::reverse(backwards);
    EXPECT_EQ(backwards, run_of(5, 25));
    EXPECT_THAT(after_seek(1500, -1, 0, -1), testing::ElementsAre(39, 38, 37));
  }
}

TEST_P(UriSeeks, FindTheirWayInJoinedStreamsAndInLateFragments) {
  open("a.ts", open_groups);
  open("b.ts", open_groups + " -vf negate");
  write_file(temporary("joined.ts"), read_file(temporary("a.ts")) + read_file(temporary("b.ts")));
  play("joined.ts");
  EXPECT_EQ(after_seek(1300, 1400), run_of(32, 35));
  open("a.mp4",
       open_groups +
           " -output_ts_offset 3600 -movflags frag_keyframe+empty_moov+frag_discont+delay_moov");
  EXPECT_EQ(after_seek(1300, 1400), run_of(32, 35));
}

TEST_P(UriSeeks, ToAKeyFrameStartAtTheOneBefore) {
  open("a.mp4", open_groups);
  EXPECT_EQ(after_seek(1000, -1, GST_SEEK_FLAG_KEY_UNIT), run_of(20, kFrames));
}

}  // namespace
}  // namespace cudatensor::test
