#include <gmock/gmock.h>

#include <cmath>
#include <set>

#include "kernels/track/assignment.hpp"
#include "kernels/track/tracker.hpp"
#include "kernels/track/zones.hpp"
#include "tests/support/property.hpp"

namespace cudatensor::test {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

float greatest_sum(const Tensor<const float, 2>& gains, int row, unsigned taken) {
  if (row == gains.size(0)) return 0;
  float best = greatest_sum(gains, row + 1, taken);
  for (int column = 0; column < gains.size(1); ++column) {
    if ((taken >> column & 1) == 0)
      best =
          std::max(best, gains[row][column] + greatest_sum(gains, row + 1, taken | 1U << column));
  }
  return best;
}

TEST(Assignment, IsAsGoodAsTryingEveryOne) {
  check_property([] {
    for (int round = 0; round < 10; ++round) {
      const Extents<2> sizes{draw(0, 6), draw(0, 6)};
      std::vector<float> items(sizes[0] * sizes[1]);
      const int least = draw(-20, 0);
      for (float& item : items) item = static_cast<float>(draw(least, 9));
      const Tensor<const float, 2> gains(items.data(), sizes);
      const std::vector<int> pairs = best_pairs(gains);
      std::set<int> taken;
      float sum = 0;
      for (int row = 0; row < sizes[0]; ++row) {
        if (pairs[row] < 0) continue;
        RC_ASSERT(gains[row][pairs[row]] > 0 && taken.insert(pairs[row]).second);
        sum += gains[row][pairs[row]];
      }
      RC_ASSERT(sum == greatest_sum(gains, 0, 0));
    }
  });
}

Sighting walker(double x, float score = 0.9F, int class_id = 0, float y = 0) {
  return {static_cast<float>(x), y, static_cast<float>(x) + 40, y + 100, score, class_id};
}

class Tracks : public testing::Test {
 protected:
  std::vector<int64_t> at(double seconds, const std::vector<Sighting>& sightings) {
    return tracker_.update(sightings, seconds, {}, [this] { return ++last_; });
  }

  Tracker tracker_;
  int64_t last_ = 0;
};

TEST_F(Tracks, ANewcomerIsConfirmedByItsSecondSightingAndAFlashNever) {
  EXPECT_THAT(at(0, {walker(0)}), ElementsAre(1));
  EXPECT_THAT(at(0.1, {walker(0), walker(300), walker(600)}), ElementsAre(1, -1, -1));
  EXPECT_THAT(at(0.2, {walker(300), walker(0)}), ElementsAre(2, 1));
  EXPECT_THAT(at(0.3, {walker(600)}), ElementsAre(-1));
}

TEST_F(Tracks, ADoubtfulNewcomerTakesLongerButNeverMuchOverAThirdOfASecond) {
  at(0, {});
  for (int i = 1; i <= 8; ++i) {
    EXPECT_THAT(at(i / 30.0, {walker(0, 0.5F), walker(300, 0.65F)}),
                ElementsAre(i < 8 ? -1 : 2, i < 4 ? -1 : 1));
  }
  EXPECT_THAT(at(1, {walker(600, 0.5F)}), ElementsAre(-1));
  EXPECT_THAT(at(1.3, {walker(600, 0.5F)}), ElementsAre(3));
}

TEST_F(Tracks, TwoWhoPassEachOtherKeepTheirNumbersAtAnyRate) {
  for (const double step : {1.0 / 60, 0.1, 0.2}) {
    tracker_ = {};
    last_ = 0;
    for (int i = 0; i * step < 6; ++i) {
      const double t = i * step;
      ASSERT_THAT(at(t, {walker(100 * t), walker(600 - 100 * t, 0.8F, 0, 10)}), ElementsAre(1, 2))
          << t;
    }
  }
}

TEST_F(Tracks, MotionCarriesATrackOverAGapUntilItIsLost) {
  for (int i = 0; i < 30; ++i) at(i / 30.0, {walker(10 * i)});
  EXPECT_THAT(at(59 / 30.0, {walker(590)}), ElementsAre(1));
  EXPECT_THAT(at(90 / 30.0, {walker(900)}), ElementsAre(-1));
  EXPECT_THAT(at(91 / 30.0, {walker(910)}), ElementsAre(2));
}

TEST_F(Tracks, AWeakSightingOrAnotherClassContinuesATrack) {
  EXPECT_THAT(at(0, {walker(0), walker(300, 0.15F)}), ElementsAre(1, -1));
  EXPECT_THAT(at(0.1, {walker(2, 0.15F), walker(300, 0.15F)}), ElementsAre(1, -1));
  EXPECT_THAT(at(0.2, {walker(4, 0.9F, 7)}), ElementsAre(1));
  for (const double t : {0.3, 0.4})
    EXPECT_THAT(at(t, {walker(6, 0.9F, 7), walker(6, 0.8F, 0)}), ElementsAre(1, -1));
}

TEST_F(Tracks, BoxesWithNoAreaOrNoEndAreOnNone) {
  for (const double t : {0.0, 0.1})
    EXPECT_THAT(at(t, {{5, 5, 5, 9}, {0, 0, INFINITY, 9}, {NAN, 0, 9, 9}}), testing::Each(-1));
}

TEST_F(Tracks, ALargeNumberLeavesNothingBehind) {
  std::vector<Sighting> crowd(10);
  for (int i = 0; last_ < 1'000'000; ++i) {
    for (int k = 0; k < 10; ++k) crowd[k] = walker(200 * k);
    at(2.0 * i, crowd);
    at(2.0 * i + 0.1, crowd);
    ASSERT_EQ(tracker_.size(), 10);
  }
}

// The line is drawn downwards at x = 0, from y = 0 to 100.
std::vector<Direction> crossings_of(const std::vector<Point>& path) {
  std::vector<Direction> all;
  Passage passage;
  for (const Point& place : path) {
    if (const auto way = passage.follow({0, 0}, {0, 100}, place, 8)) all.push_back(*way);
  }
  if (const auto way = passage.finish()) all.push_back(*way);
  return all;
}

TEST(Lines, InIsLeftwardsAndOnlyBetweenTheEnds) {
  using enum Direction;
  EXPECT_THAT(crossings_of({{20, 50}, {-20, 50}, {20, 50}}), ElementsAre(in, out));
  EXPECT_THAT(crossings_of({{20, 50}, {0, 50}, {-20, 50}}), ElementsAre(in));
  EXPECT_THAT(crossings_of({{20, 50}, {0, 50}, {20, 50}}), IsEmpty());
  EXPECT_THAT(crossings_of({{20, 50}, {20, 120}, {-20, 120}, {-20, 50}}), IsEmpty());
  EXPECT_THAT(crossings_of({{20, 50}, {-2, 50}}), ElementsAre(in));
}

TEST(Lines, AWaveringObjectCountsOnceAtMostAndASlowOneOnce) {
  check_property([] {
    const double start = draw_from({-20.0, -3.0, 3.0, 20.0});
    std::vector<Point> path{{start, 50}};
    for (int i = 0; i < 50; ++i) path.push_back({1.0 * draw(-8, 8), 50});
    path.push_back({draw_from({-20.0, -3.0, 3.0, 20.0}), 50});
    RC_ASSERT(crossings_of(path).size() == (start * path.back().x < 0 ? 1U : 0U));
  });
  std::vector<Point> slow(4000);
  for (int i = 0; i < 4000; ++i) slow[i] = {-20 + 0.01 * i, 50};
  EXPECT_THAT(crossings_of(slow), ElementsAre(Direction::out));
}

TEST(Zones, TheEdgeIsInsideAndAStayEndsBeyondTheMargin) {
  const std::vector<Point> notched{{0, 0}, {100, 0}, {100, 100}, {50, 40}, {0, 100}};
  EXPECT_EQ(distance_outside(notched, {100, 100}), 0);
  EXPECT_EQ(distance_outside(notched, {10, 40}), 0);
  EXPECT_GT(distance_outside(notched, {50, 60}), 0);
  EXPECT_EQ(distance_outside(notched, {-3, -4}), 5);
  Presence presence;
  std::vector<bool> changes;
  for (const double x : {-1, 0, -8, 5, -8, -9, -1})
    changes.push_back(presence.follow(notched, {x, 20}, 8));
  EXPECT_THAT(changes, ElementsAre(false, true, false, false, false, true, false));
}

}  // namespace
}  // namespace cudatensor::test
