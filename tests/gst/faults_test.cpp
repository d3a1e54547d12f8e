// Each allocation and each CUDA call of a pipeline fails in turn.
#include "tests/support/faults.hpp"

#include <iostream>
#include <nlohmann/json.hpp>

#include "gst/core/engine.hpp"
#include "gst/core/memory.hpp"
#include "tensor/npy.hpp"
#include "tests/gst/pipeline.hpp"
#include "tests/gst/tiny_model.hpp"

namespace cudatensor::test {
namespace {

using testing::ContainsRegex;
using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

const auto kNamesTheCause = ContainsRegex("out of (host )?memory|cuBLAS cannot");

constexpr const char* kEveryElement =
    "cudabatch batch-size=2 ! cudaresize width=2 height=2 output=attach ! cudatensorstats ! "
    "cudaargsort tensor=stats.mean ! cudatensorgate tensor=stats.mean ! cudaunbatch ! "
    "cudatensorsink";

class Faults : public ElementTest {
 protected:
  struct Outcome {
    std::vector<std::string> errors;
    std::string output;
  };

  /// `elements` end in a cudatensorsink.
  Pipeline make(const std::string& elements, const std::string& file = "out.jsonl") {
    path_ = temporary(file);
    return {concat("appsrc name=in format=time ! ", elements, " location=", path_), GetParam()};
  }

  /// From NULL, through two frames, to NULL.
  Outcome run(Pipeline& pipeline) const {
    const std::string caps = video_caps("NV12", 8, 4);
    const Buffer frames[] = {at(0, noise_frame(caps, 1)), at(40, noise_frame(caps, 2))};
    if (gst_element_set_state(pipeline.get(), GST_STATE_PLAYING) != GST_STATE_CHANGE_FAILURE) {
      for (const Buffer& frame : frames) pipeline.push(caps, frame);
      pipeline.end();
      pipeline.wait_for_end_or_error();
    }
    EXPECT_EQ(gst_element_set_state(pipeline.get(), GST_STATE_NULL), GST_STATE_CHANGE_SUCCESS);
    Outcome outcome{pipeline.own_errors(), output()};
    pipeline.stop();
    for (const Buffer& frame : frames) {
      EXPECT_EQ(GST_MINI_OBJECT_REFCOUNT_VALUE(frame.get()), 1);
      EXPECT_EQ(GST_MINI_OBJECT_REFCOUNT_VALUE(gst_buffer_peek_memory(frame.get(), 0)), 1);
    }
    return outcome;
  }

  /// A fault gives one error, or else changes nothing, as one in releasing memory.
  void fail_each_call(const std::string& elements, const std::string& file = "out.jsonl") {
    Pipeline pipeline = make(elements, file);
    const Outcome right = run(pipeline);
    ASSERT_THAT(right.errors, IsEmpty());
    ASSERT_THAT(right.output, testing::Not(IsEmpty()));
    const int64_t blocks = faults::live_blocks();
    int injected = 0;
    int reported = 0;
    for (; !HasFailure(); ++injected) {
      SCOPED_TRACE(concat("call ", injected, " of ", elements));
      faults::inject(injected);
      const Outcome failed = run(pipeline);
      if (!faults::end_injection()) break;
      if (failed.errors.empty()) {
        EXPECT_EQ(failed.output, right.output);
      } else {
        EXPECT_THAT(failed.errors, ElementsAre(kNamesTheCause));
        ++reported;
      }
      EXPECT_EQ(faults::live_blocks(), blocks);
      const Outcome again = run(pipeline);
      EXPECT_THAT(again.errors, IsEmpty());
      EXPECT_EQ(again.output, right.output);
    }
    EXPECT_GT(reported, 0);
    std::cout << injected << " faults injected, " << reported << " of them errors\n";
  }

  void TearDown() override {
    faults::end_injection();
    ElementTest::TearDown();
  }

 private:
  // Whatever has failed, a file of JSON lines must parse.
  std::string output() const {
    if (!path_.ends_with(".jsonl")) return read_file(path_);
    std::string text;
    for (nlohmann::json& line : read_json_lines(path_)) {
      line.erase("time");
      text += line.dump();
    }
    return text;
  }

  std::string path_;
};
TEST_ON_BOTH_BACKENDS(Faults);

TEST_P(Faults, InAModelAndItsDetector) {
  SKIP_WITHOUT_ELEMENT("cudainfer");
  write_file(temporary("tiny.onnx"), tiny_model());
  fail_each_call(concat("cudaresize method=nearest ! cudainfer model=", temporary("tiny.onnx"),
                        " ! cudadetect format=end2end classes=0 ! cudatensorsink"));
}

TEST_P(Faults, InResizingToATensor) {
  fail_each_call("cudaresize width=3 height=3 antialias=true ! cudatensorsink", "out.png");
}

TEST_P(Faults, InResizingToVideo) {
  fail_each_call("cudaresize width=3 height=3 ! video/x-raw,format=RGB ! cudatensorsink",
                 "out.npy");
}

TEST_P(Faults, InAMosaic) {
  fail_each_call(
      "cudabatch ! cudaoverlay width=32 height=16 ! video/x-raw,format=RGB ! cudatensorsink",
      "out.npy");
}

TEST_P(Faults, InStatistics) {
  fail_each_call("cudatensorstats histogram-bins=4 sharpness=true motion=true ! cudatensorsink");
}

TEST_P(Faults, InSorting) {
  fail_each_call("cudaargsort k=2 softmax=true post-messages=true ! cudatensorsink");
}

TEST_P(Faults, InMatching) {
  const std::vector<float> row(3 * 8 * 4, 1);
  write_npy(temporary("gallery.npy"), {row.data(), DType::float32, {1, std::ssize(row)}});
  fail_each_call(concat("cudamatch gallery=", temporary("gallery.npy"), " ! cudatensorsink"));
}

TEST_P(Faults, InBatchingAndUnbatching) {
  fail_each_call("cudabatch batch-size=2 ! cudaunbatch ! cudatensorsink tensors=payload");
}

TEST_P(Faults, InAGateBehindABatch) {
  fail_each_call(
      "cudabatch batch-size=2 ! cudaresize width=2 height=2 ! cudatensorgate ! cudatensorsink");
}

// As after a GPU is lost, when each element that has work left on it may say so.
TEST_P(Faults, ThatLastStillLeaveAWayToNull) {
  Pipeline pipeline = make(kEveryElement);
  const Outcome right = run(pipeline);
  ASSERT_THAT(right.errors, IsEmpty());
  const int64_t blocks = faults::live_blocks();
  int injected = 0;
  for (; !HasFailure(); ++injected) {
    SCOPED_TRACE(concat("from call ", injected));
    faults::inject(injected, INT64_MAX);
    const Outcome failed = run(pipeline);
    if (!faults::end_injection()) break;
    EXPECT_THAT(failed.errors, Each(kNamesTheCause));
    EXPECT_TRUE(!failed.errors.empty() || failed.output == right.output);
    EXPECT_EQ(faults::live_blocks(), blocks);
  }
  EXPECT_GT(injected, 0);
  EXPECT_EQ(run(pipeline).output, right.output);
  std::cout << injected << " faults injected\n";
}

TEST_P(Faults, InPinningGiveUpstreamOrdinaryMemory) {
  const Ref<GstAllocator> pinned = gst::make_pinned_allocator(device(), 1 << 20);
  faults::inject(0);
  const Buffer buffer(gst_buffer_new_allocate(pinned.get(), 64, nullptr));
  ASSERT_TRUE(faults::end_injection());
  ASSERT_TRUE(buffer);
  EXPECT_EQ(gst_buffer_memset(buffer.get(), 0, 7, 64), 64);
}

TEST_P(Faults, AStartThatFailsIsUndone) {
  Pipeline pipeline =
      make(concat("cudamatch name=match gallery=", temporary("late.npy"), " ! cudatensorsink"));
  ASSERT_EQ(gst_element_set_state(pipeline.get(), GST_STATE_PAUSED), GST_STATE_CHANGE_FAILURE);
  const float row[] = {1};
  write_npy(temporary("late.npy"), {row, DType::float32, {1, 1}});
  g_autoptr(GBytes) rows = g_bytes_new(row, sizeof row);
  gint64 index = 0;
  g_signal_emit_by_name(pipeline.element("match"), "append", rows, &index);
  EXPECT_EQ(index, -1) << "the element still has its stream";
}

class GpuFaults : public Faults {};
TEST_ON_CUDA(GpuFaults);

TEST_P(GpuFaults, InWritingUpstreamsCudaMemory) {
  fail_each_call(
      "cudaresize width=16 height=16 ! video/x-raw(memory:CUDAMemory),format=NV12 ! "
      "cudatensorstats ! cudatensorsink");
}

TEST_P(GpuFaults, AJobThatCannotRecordItsEndWaitsForIt) {
  gst::Engine engine(device(), 1 << 20);
  gst::Job job(engine, nullptr);
  delay(job.stream(), std::chrono::milliseconds(50));
  const Event end = job.stream().record();
  faults::inject(0);
  EXPECT_THAT([&] { job.finish(); }, FailsWith("out of memory"));
  EXPECT_TRUE(end.is_done());
}

TEST_P(GpuFaults, ADeviceThatDoesNotExistIsNamed) {
  for (const std::string element : {"cudabatch", "cudaresize", "cudatensorstats", "cudaargsort",
                                    "cudamatch", "cudabatch ! cudaunbatch"}) {
    Pipeline pipeline = make(element + " cuda-device-id=999 ! cudatensorsink");
    EXPECT_THAT(run(pipeline).errors, ElementsAre(HasSubstr("there is no CUDA device 999")));
  }
}

TEST_P(GpuFaults, AFullCardIsAnErrorUntilThereIsRoom) {
  Pipeline pipeline = make("cudaresize width=4096 height=4096 ! cudatensorstats ! cudatensorsink");
  const Outcome right = run(pipeline);
  ASSERT_THAT(right.errors, IsEmpty());
  {
    // What stays free is too little for one output, of 192 MiB.
    std::vector<Allocation> ballast;
    for (const size_t bytes : {size_t{1} << 30, size_t{32} << 20}) {
      EXPECT_THAT(
          [&] {
            for (;;) ballast.emplace_back(bytes, stream());
          },
          FailsWith("out of memory"));
    }
    EXPECT_THAT(run(pipeline).errors, ElementsAre(HasSubstr("out of memory")));
  }
  stream().synchronize();
  const Outcome again = run(pipeline);
  EXPECT_THAT(again.errors, IsEmpty());
  EXPECT_EQ(again.output, right.output);
}

}  // namespace
}  // namespace cudatensor::test
