#include <nlohmann/json.hpp>

#include "tests/gst/pipeline.hpp"

namespace cudatensor::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

// The fixture's handler takes every message off the bus, as an application may.
class SinkEvents : public ElementTest {
 protected:
  void push(const Pipeline& pipeline, const std::vector<float>& values) const {
    for (const float value : values) pipeline.push(caps, at(0, buffer_of(std::vector{value})));
  }

  /// What each line is: an event's name, or "slot".
  std::vector<std::string> kinds() const {
    std::vector<std::string> found;
    for (const auto& line : read_json_lines(path())) found.push_back(line.value("event", "slot"));
    return found;
  }

  std::vector<std::string> kinds_with(const std::string& events) const {
    const auto pipeline = start("cudatensorgate min=1 ! " + sink(events));
    push(*pipeline, {0, 1, 0});
    pipeline->end();
    pipeline->wait_for_end();
    return kinds();
  }

  std::string path() const { return temporary("events.jsonl"); }
  std::string sink(const std::string& events) const {
    return concat("cudatensorsink events=", events, " location=", path());
  }

  const std::string caps = tensor_caps("float32", "1,1");
};
CUDATENSOR_TEST_ON(SinkEvents, "cpu");

TEST_P(SinkEvents, AreWrittenInsteadOfSlotsOrBesideThem) {
  EXPECT_THAT(kinds_with("none"), ElementsAre("slot", "slot", "slot"));
  EXPECT_THAT(kinds_with("only"), ElementsAre("opened", "closed"));
  EXPECT_THAT(kinds_with("also"), ElementsAre("slot", "opened", "slot", "closed", "slot"));
}

TEST_P(SinkEvents, ReachTheFileFromAnyBinWhileTheSinkGetsNoFrames) {
  Pipeline pipeline(
      "( appsrc name=in format=time ! cudatensorgate name=high min=1 ! appsink name=out "
      "async=false ) ( appsrc ! " +
          sink("only") + " async=false )",
      "");
  push(pipeline.play(), {INFINITY});
  pipeline.pull();
  const std::vector<nlohmann::json> lines = read_json_lines(path());
  ASSERT_EQ(lines.size(), 1);
  const std::string time = lines[0].at("time");
  EXPECT_THAT(time, testing::MatchesRegex("[-0-9]{10}T[:.0-9]{12}Z"));
  EXPECT_EQ(lines[0], nlohmann::json({{"event", "opened"},
                                      {"element", "high"},
                                      {"source", 0},
                                      {"name", nullptr},
                                      {"time", time},
                                      {"value", "Infinity"},
                                      {"frame", 0},
                                      {"pts", 0}}));
}

TEST_P(SinkEvents, OfAnotherPipelineAreNotHeard) {
  const auto listening = start(sink("only"));
  const auto other = start("cudatensorgate");
  push(*other, {1});
  other->pull();
  EXPECT_EQ(other->messages(GST_MESSAGE_ELEMENT).size(), 1);
  EXPECT_THAT(kinds(), IsEmpty());
}

TEST_P(SinkEvents, AreWrittenOnceAfterARestart) {
  const auto pipeline = start("cudatensorgate ! " + sink("only"));
  pipeline->stop();
  push(pipeline->play(), {1});
  pipeline->end();
  pipeline->wait_for_end();
  EXPECT_THAT(kinds(), ElementsAre("opened"));
}

TEST_P(SinkEvents, NameWhatIsWrong) {
  const auto error_for = [&](const std::string& location) {
    return error_of("cudatensorgate ! cudatensorsink events=only location=" + location, caps,
                    buffer_of<float>({1}));
  };
  EXPECT_THAT(error_for(temporary("events.npy")), HasSubstr("events needs JSON Lines"));
  EXPECT_THAT(error_for("/dev/full"), HasSubstr("cannot write /dev/full"));
}

}  // namespace
}  // namespace cudatensor::test
