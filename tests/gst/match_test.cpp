#include <unistd.h>

#include <atomic>
#include <cmath>
#include <fstream>
#include <nlohmann/json.hpp>
#include <thread>

#include "tensor/files.hpp"
#include "tensor/npy.hpp"
#include "tests/gst/pipeline.hpp"

namespace cudatensor::test {
namespace {

using namespace std::chrono_literals;
using testing::AllOf;
using testing::DoubleNear;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Pointwise;

/// By how much the resident memory of the process grows at most, while `work` runs.
int64_t peak_growth_during(const std::function<void()>& work) {
  const auto resident = [] {
    int64_t pages = 0;
    std::ifstream("/proc/self/statm") >> pages >> pages;
    return pages * sysconf(_SC_PAGESIZE);
  };
  const int64_t before = resident();
  int64_t peak = before;
  {
    const std::jthread sampler([&](const std::stop_token& stop) {
      for (; !stop.stop_requested(); std::this_thread::sleep_for(1ms))
        peak = std::max(peak, resident());
    });
    work();
  }
  return peak - before;
}

class Match : public ElementTest {
 protected:
  std::string path() const { return temporary("people.npy"); }
  std::string element(const std::string& more = "") const {
    return concat("cudamatch name=m gallery=", path(), ' ', more);
  }

  void save(const std::vector<float>& items, const Shape& shape) const {
    save_npy(path(), {items.data(), DType::float32, shape}, Stream(Device::cpu()));
  }

  std::vector<double> scores(const std::string& properties, const std::string& dims,
                             const std::vector<float>& queries) const {
    return values_of(convert(element(properties), tensor_caps("float32", dims), buffer_of(queries)),
                     "match.scores");
  }

  std::string error() const {
    return error_of(element(), tensor_caps("float32", "2"), buffer_of<float>({1, 0}));
  }

  /// With metric=dot, these are the first items of the gallery's rows.
  static std::vector<double> next_scores(Pipeline& pipeline) {
    pipeline.push(tensor_caps("float32", "2"), buffer_of<float>({1, 0}));
    return values_of(pipeline.pull(), "match.scores");
  }

  static gint64 append(const Pipeline& pipeline, const std::vector<float>& items) {
    GBytes* bytes = g_bytes_new(items.data(), items.size() * sizeof(float));
    gint64 first = 0;
    g_signal_emit_by_name(pipeline.element("m"), "append", bytes, &first);
    g_bytes_unref(bytes);
    return first;
  }

  /// Row i is (i, -i). While `grow_to` adds them, each result must be that of the first so many.
  void expect_no_torn_result(const std::function<void(Pipeline&, int, int)>& grow_to) const {
    constexpr int kRows = 3000;
    constexpr int kStep = 20;
    save(ramp(0, kStep), {kStep, 2});
    const auto pipeline = start(element("metric=l2"));
    std::atomic<int> results = 0;
    const std::jthread writer([&](const std::stop_token& stop) {
      for (int rows = 2 * kStep; rows <= kRows; rows += kStep) {
        grow_to(*pipeline, rows - kStep, rows);
        for (const int seen = results; results == seen && !stop.stop_requested();)
          std::this_thread::yield();
      }
    });
    const auto deadline = std::chrono::steady_clock::now() + 60s;
    for (size_t width = 0; width < kRows; ++results) {
      ASSERT_LT(std::chrono::steady_clock::now(), deadline);
      const std::vector<double> found = next_scores(*pipeline);
      ASSERT_GE(found.size(), width);
      width = found.size();
      ASSERT_EQ(width % kStep, 0);
      for (size_t i = 0; i < width; ++i) {
        const auto row = static_cast<double>(i);
        const double distance = (row - 1) * (row - 1) + row * row;
        ASSERT_NEAR(found[i], -distance, 1e-6 * distance) << "row " << i << " of " << width;
      }
    }
    EXPECT_THAT(pipeline->messages(GST_MESSAGE_WARNING), IsEmpty());
  }

  static std::vector<float> ramp(int begin, int end) {
    std::vector<float> items;
    for (int row = begin; row < end; ++row)
      items.insert(items.end(), {static_cast<float>(row), static_cast<float>(-row)});
    return items;
  }
};
TEST_ON_BOTH_BACKENDS(Match);

TEST_P(Match, ScoresByEachMetric) {
  save({3, 4, 0, 0, -1, 0}, {3, 2});
  const std::vector<float> queries = {2, 0, 0, 0};
  const auto are = [](const std::vector<double>& all) { return Pointwise(DoubleNear(1e-6), all); };
  EXPECT_THAT(scores("", "2,2", queries), are({0.6, 0, -1, 0, 0, 0}));
  EXPECT_THAT(scores("metric=dot", "2,2", queries), are({6, 0, -2, 0, 0, 0}));
  EXPECT_THAT(scores("metric=l2", "2,2", queries), are({-17, -4, -9, -25, 0, -1}));
}

TEST_P(Match, FlattensSlotsAndRows) {
  save({1, 2, 3, 4, 0, 0, 0, 1}, {2, 2, 2});
  EXPECT_THAT(scores("metric=dot", "1,2,2", {1, 1, 1, 2}), ElementsAre(14, 2));
  save({1, 2, 3, 4}, {4});
  EXPECT_THAT(scores("metric=dot", "4", {1, 1, 1, 2}), ElementsAre(14));
}

TEST_P(Match, SlotsThatAreNotValidScoreZero) {
  save({0, 0, 0, 1, 1, 1}, {2, 3});
  const std::string caps = video_caps("RGB", 4, 4);
  Pipeline pipeline(
      "appsrc name=in ! cudabatch batch-size=2 ! cudaresize width=1 height=1 dtype=uint8 ! " +
          element("metric=l2") + " ! appsink name=out",
      GetParam());
  pipeline.play().push(caps, at(0, flat_frame(caps, {1, 2, 3})));
  pipeline.end();
  EXPECT_THAT(values_of(pipeline.pull(), "match.scores"), ElementsAre(-14, -5, 0, 0));
}

TEST_P(Match, NamesTheNearestWithArgsortEvenFromNothing) {
  save({}, {0, 2});
  write_file(temporary("names.txt"), "east\nnorth\nwest\n");
  const std::string lines = temporary("out.jsonl");
  const auto pipeline = start(
      concat(element(), " ! cudaargsort tensor=match.scores order=descending k=2 labels=",
             temporary("names.txt"), " ! tee name=t ! queue ! cudatensorsink location=", lines,
             " t. ! queue ! appsink name=out sync=false async=false"));
  EXPECT_THAT(next_scores(*pipeline), IsEmpty());
  EXPECT_EQ(append(*pipeline, {5, 0, 0, 2, -1, 0}), 0);
  EXPECT_THAT(next_scores(*pipeline), ElementsAre(1, 0, -1));
  pipeline->end();
  pipeline->wait_for_end();
  const auto records = read_json_lines(lines);
  ASSERT_EQ(records.size(), 2);
  EXPECT_EQ(records[0]["argsort.labels"].dump(), "[]");
  EXPECT_EQ(records[1]["argsort.labels"].dump(), R"(["east","north"])");
}

TEST_P(Match, ErrorsNameTheFile) {
  const auto names = [&](const char* cause) { return AllOf(HasSubstr(path()), HasSubstr(cause)); };
  EXPECT_THAT(error(), names("No such file"));
  save({1, 2, 3}, {1, 3});
  EXPECT_THAT(error(), names("rows of 3 items, and a slot of the tensor has 2"));
  save({}, {0, 3});
  EXPECT_THAT(error(), names("rows of 3 items"));
  save({}, {3, 0});
  EXPECT_THAT(error(), names("cannot have 0 items"));
  save({1, 2, NAN, 4}, {2, 2});
  EXPECT_THAT(error(), names("row 1 has an item that is not a finite"));
  save({1, 2, 3, 4}, {2, 2});
  std::filesystem::resize_file(path(), std::filesystem::file_size(path()) - 1);
  EXPECT_THAT(error(), names("truncated"));
  write_file(path(), "1,2\n3,4\n");
  EXPECT_THAT(error(), names("not a usable .npy file"));
  EXPECT_THAT(error_of("cudamatch", tensor_caps("float32", "1"), buffer_of<float>({1})),
              HasSubstr("gallery is not set"));
}

TEST_P(Match, AppendedRowsFollowThoseOfTheFile) {
  save({1, 0}, {1, 2});
  const auto pipeline = start(element("metric=dot"));
  EXPECT_EQ(append(*pipeline, {7, 0, 8, 0}), 1);
  EXPECT_THAT(next_scores(*pipeline), ElementsAre(1, 7, 8));
  save({1, 0, 2, 0}, {2, 2});
  EXPECT_THAT(next_scores(*pipeline), ElementsAre(1, 2, 7, 8));

  std::filesystem::copy_file(path(), temporary("others.npy"));
  pipeline->set("m", "gallery", temporary("others.npy"));
  EXPECT_EQ(append(*pipeline, {9, 0}), 2);
  EXPECT_THAT(next_scores(*pipeline), ElementsAre(1, 2, 9));
}

TEST_P(Match, ABadAppendWarnsAndAddsNothing) {
  save({1, 0}, {1, 2});
  const auto pipeline = start(element("metric=dot"));
  EXPECT_EQ(append(*pipeline, {2, 0, 3}), -1);
  EXPECT_THAT(pipeline->wait_for(GST_MESSAGE_WARNING), HasSubstr("whole rows of 2"));
  EXPECT_EQ(append(*pipeline, {2, 0, INFINITY, 0}), -1);
  EXPECT_EQ(append(*pipeline, {}), -1);
  EXPECT_THAT(next_scores(*pipeline), ElementsAre(1));
  pipeline->stop();
  EXPECT_EQ(append(*pipeline, {2, 0}), -1);
}

TEST_P(Match, KeepsItsRowsWhileTheFileIsUnusable) {
  save({1, 0}, {1, 2});
  const auto pipeline = start(element("metric=dot"));
  save({5, 0, 6, 0}, {2, 2});
  std::filesystem::resize_file(path(), std::filesystem::file_size(path()) - 4);
  for (int i = 0; i < 1000 && pipeline->messages(GST_MESSAGE_WARNING).empty(); ++i) {
    ASSERT_THAT(next_scores(*pipeline), ElementsAre(1));
    std::this_thread::sleep_for(20ms);
  }
  EXPECT_THAT(pipeline->wait_for(GST_MESSAGE_WARNING), HasSubstr(path() + " is truncated"));
  EXPECT_THAT(next_scores(*pipeline), ElementsAre(1));
  EXPECT_EQ(pipeline->messages(GST_MESSAGE_WARNING).size(), 1);
  std::filesystem::remove(path());
  EXPECT_THAT(next_scores(*pipeline), ElementsAre(1));
  save({5, 0, 6, 0}, {2, 2});
  EXPECT_THAT(next_scores(*pipeline), ElementsAre(5, 6));
}

TEST_P(Match, KeepsItsRowsIfTheFileChangesItsWidth) {
  save({1, 0}, {1, 2});
  const auto pipeline = start(element("metric=dot"));
  save({1, 2, 3}, {1, 3});
  for (int i = 0; i < 1000 && pipeline->messages(GST_MESSAGE_WARNING).empty(); ++i) {
    ASSERT_THAT(next_scores(*pipeline), ElementsAre(1));
    std::this_thread::sleep_for(20ms);
  }
  EXPECT_THAT(pipeline->wait_for(GST_MESSAGE_WARNING), HasSubstr(path() + " had rows of 2 items"));
}

TEST_P(Match, AnUnusableFileIsRefusedWhilePlaying) {
  save({1, 0}, {1, 2});
  write_file(temporary("text.npy"), "1,2\n3,4\n");
  for (const std::string& other : {temporary("absent.npy"), temporary("text.npy")}) {
    const auto pipeline = start(element("metric=dot"));
    append(*pipeline, {2, 0});
    pipeline->set("m", "gallery", other);
    EXPECT_THAT(pipeline->wait_for(GST_MESSAGE_WARNING),
                AllOf(HasSubstr("stay as they were: gallery"), HasSubstr(other)));
    EXPECT_THAT(next_scores(*pipeline), ElementsAre(1, 2));
  }
}

TEST_P(Match, AppendingGivesNoTornResult) {
  expect_no_torn_result([](Pipeline& pipeline, int from, int to) {
    EXPECT_EQ(append(pipeline, ramp(from, to)), from);
  });
}

TEST_P(Match, RewritingTheFileGivesNoTornResult) {
  expect_no_torn_result([&](Pipeline&, int, int to) { save(ramp(0, to), {to, 2}); });
}

TEST_P(Match, AppendingToTheFileGivesNoTornResult) {
  expect_no_torn_result([&](Pipeline&, int from, int to) {
    NpyWriter(path(), OutputFile::Mode::append)
        .append({ramp(from, to).data(), DType::float32, {to - from, 2}});
  });
}

/// Files too big to be read while a buffer waits. Row i starts with i, and the rest of it is zero.
class MatchInParts : public Match {
 protected:
  static constexpr int kWidth = 512;

  void add_rows(int begin, int end) const {
    NpyWriter file(path(), OutputFile::Mode::append);
    for (int row = begin; row < end; ++row) {
      const float items[kWidth] = {static_cast<float>(row)};
      file.append({items, DType::float32, {1, kWidth}});
    }
  }

  /// On a file that is old enough to be read only once.
  std::unique_ptr<Pipeline> start_with(const std::string& properties) const {
    std::filesystem::last_write_time(path(), std::filesystem::last_write_time(path()) - 1h);
    return start(element(properties));
  }

  /// Of three slots, which start with 1, 2 and 3.
  static std::vector<double> search(Pipeline& pipeline) {
    std::vector<float> queries(size_t{3} * kWidth);
    for (size_t slot = 0; slot < 3; ++slot) queries[slot * kWidth] = static_cast<float>(slot + 1);
    pipeline.push(tensor_caps("float32", concat("3,", kWidth)), buffer_of(queries));
    return values_of(pipeline.pull(), "match.scores");
  }

  static std::vector<double> search_until(Pipeline& pipeline, size_t rows) {
    const auto deadline = std::chrono::steady_clock::now() + 60s;
    std::vector<double> found = search(pipeline);
    while (found.size() != 3 * rows && std::chrono::steady_clock::now() < deadline)
      found = search(pipeline);
    return found;
  }

  static auto are_l2_of_rows(int begin, int end) {
    std::vector<double> scores;
    for (int query = 1; query <= 3; ++query) {
      for (int row = begin; row < end; ++row) scores.push_back(-std::pow(row - query, 2));
    }
    return Pointwise(DoubleNear(1), scores);
  }
};
TEST_ON_BOTH_BACKENDS(MatchInParts);

TEST_P(MatchInParts, BuffersFlowWhileNewRowsAreRead) {
  add_rows(0, 2501);
  const auto pipeline = start_with("metric=l2");
  add_rows(2501, 2502);
  EXPECT_THAT(search(*pipeline), are_l2_of_rows(0, 2501));
  EXPECT_THAT(search_until(*pipeline, 2502), are_l2_of_rows(0, 2502));
  add_rows(2502, 2600);
  EXPECT_THAT(search_until(*pipeline, 2600), are_l2_of_rows(0, 2600));

  std::vector<float> row(kWidth);
  row[0] = 2600;
  EXPECT_EQ(append(*pipeline, row), 2600);
  EXPECT_THAT(search(*pipeline), are_l2_of_rows(0, 2601));
  EXPECT_THAT(pipeline->messages(GST_MESSAGE_WARNING), IsEmpty());
}

TEST_P(MatchInParts, EarlierRowsThatChangeAreReadAgain) {
  add_rows(0, 2500);
  const auto pipeline = start_with("metric=l2");
  std::filesystem::remove(path());
  add_rows(100, 2700);
  EXPECT_THAT(search_until(*pipeline, 2600), are_l2_of_rows(100, 2700));
}

TEST_P(MatchInParts, StopsWhileItReads) {
  add_rows(0, 2500);
  const auto pipeline = start_with("metric=l2");
  add_rows(2500, 2600);
  EXPECT_THAT(search(*pipeline), are_l2_of_rows(0, 2500));
  pipeline->stop();
  EXPECT_THAT(pipeline->own_errors(), IsEmpty());
}

TEST_P(MatchInParts, AnErrorNumbersTheRowAsTheFileDoes) {
  add_rows(0, 2500);
  const float items[kWidth] = {NAN};
  NpyWriter(path(), OutputFile::Mode::append).append({items, DType::float32, {1, kWidth}});
  EXPECT_THAT(error(), HasSubstr("row 2500 has an item that is not a finite"));
}

TEST_P(MatchInParts, ALargeFileIsInMemoryOnlyOnce) {
  constexpr int kRows = 100'000;
  add_rows(0, 1000);
  search(*start_with("metric=dot"));  // Loads the libraries.
  add_rows(1000, kRows);
  const int64_t growth = peak_growth_during([&] {
    const auto pipeline = start_with("metric=dot");
    add_rows(kRows, kRows + 1);
    EXPECT_EQ(search_until(*pipeline, kRows + 1).back(), 3 * kRows);
  });
  EXPECT_LT(growth, std::filesystem::file_size(path()) * 6 / 5);
}

}  // namespace
}  // namespace cudatensor::test
