// Values that are wrong, or legal and almost surely mistakes.
#include "tests/gst/pipeline.hpp"

namespace cudatensor::test {
namespace {

using testing::HasSubstr;
using testing::SizeIs;

class WrongSettings : public ElementTest {
 protected:
  Buffer next_of(Pipeline& pipeline) const {
    pipeline.push(caps, noise_frame(caps));
    return pipeline.pull();
  }

  const std::string caps = video_caps("RGB", 64, 48);
};
TEST_ON_BOTH_BACKENDS(WrongSettings);

TEST_P(WrongSettings, LeaveARunningPipelineAsItWas) {
  struct Case {
    const char *element, *property, *value, *cause;
  };
  for (const auto& [element, property, value, cause] : {
           Case{"resize", "width", "99999", "99999"},
           Case{"resize", "mean", "1,x", "mean"},
           Case{"resize", "std", "0", "std"},
           Case{"resize", "crop", "1,2,3", "crop"},
           Case{"resize", "crop", "500,500,9,9", "go back"},
           Case{"batch", "max-queue", "0", "max-queue is 0"},
           Case{"stats", "histogram-bins", "-1", "bins is -1"},
           Case{"stats", "tensor", "nothing", "go back"},
           Case{"sort", "k", "-2", "k is -2"},
           Case{"sort", "labels", "/nowhere/labels.txt", "labels.txt"},
           Case{"gate", "index", "-1", "index is -1"},
       }) {
    SCOPED_TRACE(concat(property, '=', value));
    const auto pipeline = start(
        "cudabatch name=batch batch-size=1 ! cudaresize name=resize width=8 height=8"
        " ! cudatensorstats name=stats ! cudaargsort name=sort tensor=stats.mean"
        " ! cudatensorgate name=gate tensor=stats.mean");
    const auto before = values_of(next_of(*pipeline), "argsort.values");
    pipeline->set(element, property, value);
    for (int i = 0; i < 2; ++i) EXPECT_EQ(values_of(next_of(*pipeline), "argsort.values"), before);
    EXPECT_THAT(pipeline->wait_for(GST_MESSAGE_WARNING), HasSubstr(cause));
    EXPECT_THAT(pipeline->messages(GST_MESSAGE_WARNING), SizeIs(1));
  }
}

TEST_P(WrongSettings, MayBePutRightWithinOneCall) {
  const auto pipeline =
      start("cudatensorstats ! cudatensorgate name=gate tensor=stats.mean min=1 max=2");
  next_of(*pipeline);
  g_object_set(pipeline->element("gate"), "min", 8.0, "max", 9.0, nullptr);
  double least = 0;
  g_object_get(pipeline->element("gate"), "min", &least, nullptr);
  EXPECT_EQ(least, 8);
  EXPECT_THAT(pipeline->messages(GST_MESSAGE_WARNING), SizeIs(0));
}

TEST_P(WrongSettings, ThatAreLegalGiveOneWarning) {
  write_file(temporary("labels.txt"), "a\nb\n");
  const std::vector<std::pair<std::string, std::string>> cases{
      {"cudaresize mean=123,117,104", "scale=1"},
      {"cudaresize keep-center=true", "keep-ratio=true"},
      {"cudatensorstats ! cudatensorgate tensor=stats.mean hold=2", "2000000000"},
      {"cudatensorstats ! cudaargsort tensor=stats.mean labels=" + temporary("labels.txt"),
       "2 labels, and a row has 3"},
  };
  for (const auto& [elements, meant] : cases) {
    SCOPED_TRACE(elements);
    const auto pipeline = start(elements);
    for (int i = 0; i < 3; ++i) {
      pipeline->push(caps, at(i, noise_frame(caps)));
      pipeline->pull();
    }
    EXPECT_THAT(pipeline->wait_for(GST_MESSAGE_WARNING), HasSubstr(meant));
    EXPECT_THAT(pipeline->messages(GST_MESSAGE_WARNING), SizeIs(1));
  }
}

TEST_P(WrongSettings, AreNotSeenInUsualOnes) {
  for (const char* options :
       {"preset=imagenet", "preset=clip", "preset=yolox", "scale=1 mean=123,117,104"}) {
    const auto pipeline = start(concat("cudaresize ", options));
    next_of(*pipeline);
    EXPECT_THAT(pipeline->messages(GST_MESSAGE_WARNING), SizeIs(0)) << options;
  }
}

TEST_P(WrongSettings, APresetAtAnotherSizeFillsIt) {
  const auto pipeline = start("cudaresize preset=clip width=336 height=336");
  const Buffer image = next_of(*pipeline);
  const Rect content = slots_of(image, *pipeline).at(0).content.value_or(Rect{});
  EXPECT_EQ(content.width, 336);
  EXPECT_EQ(content.height, 336);
}

TEST(Ranges, AreTheTrueOnes) {
  const auto resize = gst::take_floating(gst_element_factory_make("cudaresize", nullptr));
  const GParamSpecInt* width =
      G_PARAM_SPEC_INT(g_object_class_find_property(G_OBJECT_GET_CLASS(resize.get()), "width"));
  EXPECT_EQ(width->minimum, 0);
  EXPECT_EQ(width->maximum, 16384);
}

}  // namespace
}  // namespace cudatensor::test
