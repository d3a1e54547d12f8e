// When cudaoverlay's frames leave, and where. test_overlay.py looks at what they show.
#include <thread>

#include "tests/gst/objects/fixture.hpp"

namespace cudatensor::test {
namespace {

using testing::Each;
using testing::ElementsAre;

class Overlays : public FrameTest {
 protected:
  // 160 by 90 cells in gray. A cell's last pixel is clear of its texts.
  static std::string mosaic(int columns, int rows, const std::string& more = "") {
    return concat("cudaoverlay name=o ", more,
                  " ! video/x-raw,format=GRAY8,framerate=20/1,width=", 160 * columns,
                  ",height=", 90 * rows, " ! appsink name=out max-buffers=1");
  }

  static std::vector<int> cells_of(const Buffer& frame, int columns, int rows) {
    const std::vector<uint8_t> pixels = items_of<uint8_t>(frame);
    std::vector<int> levels(static_cast<size_t>(columns) * rows);
    for (int i = 0; i < columns * rows; ++i)
      levels[i] = pixels.at((i / columns * 90 + 89) * 160 * columns + i % columns * 160 + 159);
    return levels;
  }

  static std::string source(int id, const std::string& more, int rate = 10) {
    return concat(" videotestsrc pattern=solid-color foreground-color=",
                  0xFF000000U + 0x10101U * level_of(id), ' ', more,
                  " ! video/x-raw,format=RGB,width=32,height=18,framerate=", rate,
                  "/1 ! valve name=v", id, " ! b.sink_", id);
  }

  static int level_of(int id) { return 100 + 10 * id; }

  /// Pulls until the cells are so, and expects a steady rate meanwhile.
  void await(const std::vector<int>& wanted, int side) {
    for (int frames = 0; frames < 1200; ++frames) {
      const Buffer frame = pipeline->pull();
      ASSERT_TRUE(frame);
      const GstClockTime time = GST_BUFFER_PTS(frame.get());
      // A busy machine may leave frames out, but their times stay on the grid.
      ASSERT_TRUE(!last_ || (time > *last_ && (time - *last_) % (50 * GST_MSECOND) == 0));
      last_ = time;
      if (cells_of(frame, side, side) == wanted) return;
    }
    FAIL() << "the mosaic never showed " << testing::PrintToString(wanted);
  }

 private:
  std::optional<GstClockTime> last_;
};
TEST_ON_BOTH_BACKENDS(Overlays);

TEST_P(Overlays, AMosaicOfSixteenPlaysOnWhileOneDiesAndReturns) {
  std::string line = "cudabatch name=b ! " + mosaic(4, 4, "silent-seconds=1");
  std::vector<int> all;
  for (int id = 0; id < 16; ++id) {
    line += source(id, "is-live=true", 5);
    all.push_back(level_of(id));
  }
  pipeline = std::make_unique<Pipeline>(line, GetParam());
  pipeline->play();
  await(all, 4);
  pipeline->set("v5", "drop", "true");
  std::vector<int> one_dimmed = all;
  one_dimmed[5] = 56;
  await(one_dimmed, 4);
  pipeline->set("v5", "drop", "false");
  await(all, 4);
}

TEST_P(Overlays, ALiveMosaicGoesOnWithNoFramesAndThroughChangesAndEnds) {
  pipeline = std::make_unique<Pipeline>(
      "cudabatch name=b ! " + mosaic(1, 1, "silent-seconds=0.3") + source(0, "is-live=true"),
      GetParam());
  pipeline->play();
  await({100}, 1);
  pipeline->set("v0", "drop", "true");
  await({37}, 1);
  pipeline->set("o", "columns", "2");
  pipeline->set("v0", "drop", "false");
  await({0}, 1);
  pipeline->set("o", "columns", "1");
  await({100}, 1);
  std::thread ending([&] { gst_element_send_event(pipeline->get(), gst_event_new_eos()); });
  pipeline->pull_all();
  ending.join();
  pipeline->wait_for_end();
}

TEST_P(Overlays, AMosaicOfFilesLastsAsLongAsTheLongestAlsoAfterASeek) {
  pipeline = std::make_unique<Pipeline>(
      "cudabatch name=b batch-size=5 ! " + mosaic(2, 1, "silent-seconds=0.5") + " sync=false" +
          source(0, "num-buffers=2") + source(1, "num-buffers=50", 25),
      GetParam());
  const std::vector<Buffer> frames = pipeline->play().pull_all();
  ASSERT_EQ(frames.size(), 40);
  for (int i = 0; i < 40; ++i) {
    EXPECT_EQ(GST_BUFFER_PTS(frames[i].get()), 50 * GST_MSECOND * i);
    EXPECT_THAT(cells_of(frames[i], 2, 1), ElementsAre(i <= 12 ? 100 : 37, 110)) << i;
  }

  pipeline = std::make_unique<Pipeline>(
      "cudabatch name=b ! " + mosaic(1, 1) + " sync=false" + source(0, ""), GetParam());
  pipeline->play().pull();
  ASSERT_TRUE(gst_element_seek(pipeline->get(), 1, GST_FORMAT_TIME, GST_SEEK_FLAG_FLUSH,
                               GST_SEEK_TYPE_SET, GST_SECOND, GST_SEEK_TYPE_SET,
                               1450 * GST_MSECOND));
  const std::vector<Buffer> sought = pipeline->pull_all();
  ASSERT_EQ(sought.size(), 10);
  EXPECT_EQ(GST_BUFFER_PTS(sought[0].get()), 0);
}

TEST_P(Overlays, ItNeverDrawsOnItsInput) {
  const std::string caps = video_caps("GRAY8", 64, 64);
  const Buffer frame = flat_frame(caps, {10});
  gst_buffer_add_video_region_of_interest_meta(frame.get(), "thing", 8, 30, 40, 20);
  const Buffer drawn = convert("cudaoverlay ! video/x-raw,format=GRAY8", caps, frame);
  EXPECT_THAT(items_of<uint8_t>(frame), Each(10));
  EXPECT_GT(items_of<uint8_t>(drawn)[50 * 64 + 20], 60);
  EXPECT_EQ(items_of<uint8_t>(drawn)[40 * 64 + 20], 10);
}

TEST_P(Overlays, ItGivesCudaMemoryToWhoeverAsksForIt) {
  if (!stream().is_cuda()) GTEST_SKIP() << "only a GPU has any";
  const std::string caps = video_caps("GRAY8", 64, 64);
  const Buffer drawn = convert(
      "cudaoverlay ! video/x-raw(memory:CUDAMemory),format=NV12 ! cudaresize color=gray "
      "dtype=uint8",
      caps, flat_frame(caps, {255}));
  EXPECT_THAT(items_of<uint8_t>(drawn), Each(255));
}

}  // namespace
}  // namespace cudatensor::test
