#include "tests/support/backend.hpp"

#include <cstdlib>

namespace cudatensor::test {

void BackendTest::SetUp() {
  try {
    stream_.emplace(GetParam() == "cuda" ? Device::cuda() : Device::cpu());
  } catch (const CudaError& error) {
    const char* required = std::getenv("CUDATENSOR_REQUIRE_GPU");
    if (required != nullptr && std::string(required) == "1") FAIL() << error.what();
    GTEST_SKIP() << error.what();
  }
}

std::filesystem::path test_data(const std::string& name) {
  const char* folder = std::getenv("CUDATENSOR_TEST_DATA");
  return std::filesystem::path(folder != nullptr ? folder : CUDATENSOR_SOURCE_DIR "/../shared") /
         name;
}

}  // namespace cudatensor::test
