// Sources near the process's limit of file descriptors.
#include <sys/resource.h>

#include "tests/gst/urisrc/batcher.hpp"
#include "tests/gst/urisrc/usage.hpp"

namespace cudatensor::test {
namespace {

rlimit descriptor_limit() {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  return limit;
}

/// A hard limit cannot be raised again. So unless this process has that one, the current test runs
/// in a child that has, and this returns true.
bool ran_in_child_with_limit(rlim_t most) {
  if (descriptor_limit().rlim_max <= most) return false;
  const testing::TestInfo& test = *testing::UnitTest::GetInstance()->current_test_info();
  std::string program = std::filesystem::read_symlink("/proc/self/exe");
  std::string filter = concat("--gtest_filter=", test.test_suite_name(), '.', test.name());
  char* arguments[] = {program.data(), filter.data(), nullptr};
  g_auto(GStrv) variables = g_get_environ();
  for (const char* name : {"GTEST_TOTAL_SHARDS", "GTEST_SHARD_INDEX", "GTEST_OUTPUT"})
    variables = g_environ_unsetenv(variables, name);
  rlimit limit{most, most};
  const auto set_limit = [](gpointer own) { setrlimit(RLIMIT_NOFILE, static_cast<rlimit*>(own)); };
  g_autofree gchar* output = nullptr;
  int status = -1;
  require(g_spawn_sync(nullptr, arguments, variables, G_SPAWN_DEFAULT, set_limit, &limit, &output,
                       nullptr, &status, nullptr),
          "cannot run ", program);
  EXPECT_EQ(status, 0) << output;
  EXPECT_THAT(output, testing::HasSubstr("[  PASSED  ] 1 test"));
  return true;
}

class Descriptors : public ClipTest {
 protected:
  static constexpr int kCameras = 12;

  /// Adds it kCameras times at once, and returns the failures once each has connected or failed.
  std::vector<Batcher::Failure> connect_to(const Camera& camera) {
    Batcher batcher("", GetParam());
    for (int i = 0; i < kCameras; ++i) batcher.add(camera.uri());
    batcher->play();
    wait_for("the cameras", [&] {
      return batcher.events("connected").size() + batcher.failures().size() >= kCameras;
    });
    return batcher.failures();
  }
};
CUDATENSOR_TEST_ON(Descriptors, "cpu");

TEST_P(Descriptors, TheSoftLimitIsRaised) {
  Camera camera;
  camera.start();  // Before the limit is lowered, which it would inherit.
  const rlimit before = descriptor_limit();
  const rlimit low{static_cast<rlim_t>(Usage::now().descriptors + 64), before.rlim_max};
  ASSERT_EQ(setrlimit(RLIMIT_NOFILE, &low), 0);
  EXPECT_THAT(connect_to(camera), testing::IsEmpty());
  EXPECT_GT(descriptor_limit().rlim_cur, low.rlim_cur);
  setrlimit(RLIMIT_NOFILE, &before);
}

TEST_P(Descriptors, AtTheHardLimitASourceIsRefusedAndTheOthersPlay) {
  if (ran_in_child_with_limit(160)) return;
  Camera camera;
  camera.start();
  const std::vector<Batcher::Failure> failures = connect_to(camera);
  EXPECT_GT(failures.size(), 0);
  EXPECT_LT(failures.size(), kCameras);
  for (const Batcher::Failure& failure : failures) {
    EXPECT_TRUE(failure.source);
    EXPECT_THAT(failure.text, testing::HasSubstr("limit of 160; raise that with ulimit -n"));
  }
}

TEST_P(Descriptors, ManyFilesPassThroughOnePipelineWithFlatMemory) {
  if (ran_in_child_with_limit(1024)) return;
  constexpr int kAtATime = 4;
  constexpr int kFrames = 5;
  const int files = rounds("CUDATENSOR_FILES", 200);
  const std::string clip = small_clip("clip.mkv", kFrames);
  Batcher batcher("batch-size=4 keep-open=true", GetParam(),
                  "cudaresize width=16 height=16 ! fakesink sync=false");
  // Messages are taken off the bus, where the pipeline would keep them all.
  const Ref bus(gst_element_get_bus(batcher->get()));
  gst_bus_set_sync_handler(bus.get(), nullptr, nullptr, nullptr);
  batcher->play();
  const auto remove_next_to_end = [&] {
    std::optional<int> id;
    while (!id) {
      const Ref message(gst_bus_timed_pop(bus.get(), 30 * GST_SECOND));
      require(message && message->type != GST_MESSAGE_ERROR, "a file did not reach its end");
      id = source_of_event(message.get(), "ended");
    }
    EXPECT_EQ(batcher.frames_of(*id), kFrames);
    batcher.remove(*id);
  };
  int passed = 0;
  const auto pass = [&](int count) {
    for (int i = 0; i < count + kAtATime; ++i) {
      if (i >= kAtATime) remove_next_to_end();
      if (i < count) batcher.add(clip);
    }
    const Usage usage = Usage::settled();
    std::printf("%5d files: %ld threads, %ld descriptors, heap %ld KiB, resident %ld KiB\n",
                passed += count, usage.threads, usage.descriptors, usage.heap_kib,
                usage.resident_kib);
    return usage;
  };

  const Usage first = pass(files / 4);
  const Usage last = pass(files - files / 4);
  EXPECT_LE(last.threads, first.threads);
  EXPECT_LE(last.descriptors, first.descriptors);
  EXPECT_LT(last.heap_kib - first.heap_kib, 512);
}

}  // namespace
}  // namespace cudatensor::test
