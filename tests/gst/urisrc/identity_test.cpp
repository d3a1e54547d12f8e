#include "tests/gst/urisrc/fixture.hpp"

namespace cudatensor::test {
namespace {

class SourceEvents : public ElementTest {};
TEST_ON_BOTH_BACKENDS(SourceEvents);

TEST_P(SourceEvents, HaveTheSourceAndNameOfTheSlots) {
  Camera door("http");
  const Camera down("http");
  door.start();
  Viewer viewer(
      "uri=" + door.uri(),
      "queue ! b.sink_4 cudabatch name=b stall-timeout=200000000 sink_4::source-name=door "
      "! fakesink async=false cudaurisrc uri=" +
          down.uri() + " ! b.sink_6",
      GetParam());
  const auto wait_for = [&](const std::string& wanted) {
    viewer.wait_until([&] {
      return std::ranges::any_of(viewer->messages(GST_MESSAGE_ELEMENT), [&](const auto& message) {
        const GstStructure* fields = gst_message_get_structure(message.get());
        int source = -1;
        gst_structure_get_int(fields, "source", &source);
        const char* name = gst_structure_get_string(fields, "name");
        return wanted == concat(gst_structure_get_string(fields, "event"), ' ', source, ' ',
                                name != nullptr ? name : "");
      });
    });
  };
  viewer->play();
  EXPECT_NO_THROW(wait_for("connected 4 door"));
  door.kill();
  for (const std::string event : {"disconnected", "stalled"}) {
    EXPECT_NO_THROW(wait_for(event + " 4 door")) << event;
    EXPECT_NO_THROW(wait_for(event + " 6 " + down.uri())) << event;
  }
}

}  // namespace
}  // namespace cudatensor::test
