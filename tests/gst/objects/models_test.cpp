// What the sanitizers should see of cudainfer. The tests of its results are in Python.
#include <thread>

#include "tests/gst/pipeline.hpp"
#include "tests/gst/tiny_model.hpp"

namespace cudatensor::test {
namespace {

class Models : public ElementTest {};
TEST_ON_BOTH_BACKENDS(Models);

TEST_P(Models, AreSwappedFromAnotherThreadUpToTheStop) {
  SKIP_WITHOUT_ELEMENT("cudainfer");
  for (const std::string name : {"a", "b"}) write_file(temporary(name), tiny_model(name));
  Pipeline pipeline(
      concat("videotestsrc ! cudaresize ! cudainfer name=infer model=", temporary("a"),
             " ! cudadetect format=end2end ! appsink name=out sync=false max-buffers=1"),
      GetParam());
  pipeline.play();
  const std::jthread swapper([&](const std::stop_token& stop) {
    for (int i = 0; !stop.stop_requested(); ++i) {
      pipeline.set("infer", "model", temporary(i % 2 == 0 ? "b" : "a"));
      std::this_thread::sleep_for(std::chrono::milliseconds(i % 50));
    }
  });
  for (const char* output : {"infer.a", "infer.b", "infer.a"}) {
    const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(60);
    while (gst::find_attached(pipeline.pull().get(), output) == nullptr)
      ASSERT_LT(std::chrono::steady_clock::now(), deadline) << output;
  }
  pipeline.stop();
  EXPECT_THAT(pipeline.own_errors(), testing::IsEmpty());
}

}  // namespace
}  // namespace cudatensor::test
