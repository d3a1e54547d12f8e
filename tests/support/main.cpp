#include <gtest/gtest.h>

#include <cstdlib>

int main(int argc, char** argv) {
  // Property tests are seeded; set RC_PARAMS to try other cases, or more of them.
  setenv("RC_PARAMS", "seed=1 max_success=100", /*replace=*/0);
  testing::InitGoogleTest(&argc, argv);
  return RUN_ALL_TESTS();
}
