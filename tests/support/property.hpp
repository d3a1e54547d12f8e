// Seeded property tests.
#pragma once

#include <gtest/gtest.h>
#include <rapidcheck.h>

#include <initializer_list>
#include <random>
#include <vector>

namespace cudatensor::test {

/// Fails the test with RapidCheck's smallest counter-example unless `property` always holds.
template <class Property>
void check_property(const Property& property) {
  EXPECT_TRUE(rc::check(property));
}

/// A number from `low` to `high`, both included.
inline int draw(int low, int high) {
  return *rc::gen::resize(rc::kNominalSize, rc::gen::inRange(low, high + 1));
}

inline bool draw_flag() { return draw(0, 1) == 1; }

template <class T>
T draw_from(std::initializer_list<T> choices) {
  return choices.begin()[draw(0, static_cast<int>(choices.size()) - 1)];
}

/// For bulk data, which is not worth shrinking item by item.
inline std::mt19937_64 draw_engine() { return std::mt19937_64(draw(0, 1 << 30)); }

}  // namespace cudatensor::test
