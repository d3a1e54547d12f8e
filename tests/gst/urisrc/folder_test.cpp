// cudafilesrc's threads, for the sanitizers. The Python tests check what it gives.
#include <thread>

#include "tests/gst/urisrc/fixture.hpp"

namespace cudatensor::test {
namespace {

class Folder : public ClipTest {};
TEST_ON_BOTH_BACKENDS(Folder);

TEST_P(Folder, ItKeepsItsOrderAndStopsAtAnyMoment) {
  SKIP_WITHOUT_ELEMENT("openh264enc");
  const std::string video = record("a.mkv",
                                   "videotestsrc num-buffers=12 ! video/x-raw,width=64,height=48 ! "
                                   "openh264enc gop-size=3 ! h264parse ! matroskamux");
  const std::string picture = record(
      "a.jpg", "videotestsrc num-buffers=1 ! video/x-raw,format=I420,width=64,height=48 ! jpegenc");
  write_file(temporary("list.txt"),
             concat(video, '\n', picture, "\ngone.jpg\n", video, '\n', video));
  Pipeline pipeline(
      concat("cudafilesrc workers=4 count=4 batch-size=3 location=", temporary("list.txt"),
             " ! cudaresize width=8 height=8 ! appsink name=out sync=false"),
      GetParam());
  for (int round = 0; round < 5; ++round) {
    pipeline.play();
    std::this_thread::sleep_for(round * 2ms);
    pipeline.stop();
  }
  std::string seen;
  for (const Buffer& batch : pipeline.play().pull_all()) {
    for (const gst::Slot& slot : slots_of(batch, pipeline))
      seen += concat(slot.source, ':', slot.frame, ' ');
  }
  EXPECT_EQ(seen, "0:0 0:3 0:6 0:9 1:0 3:0 3:3 3:6 3:9 4:0 4:3 4:6 4:9 ");
}

}  // namespace
}  // namespace cudatensor::test
