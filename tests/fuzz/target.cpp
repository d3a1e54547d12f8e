#include "tests/fuzz/target.hpp"

#include <cstdint>
#include <cstdio>
#include <cstdlib>

void cudatensor::fuzz::expect(bool condition, const char* what) {
  if (condition) return;
  std::fprintf(stderr, "expected that %s\n", what);
  std::abort();
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  try {
    cudatensor::fuzz::try_input({data, data + size});
  } catch (const cudatensor::Error& refusal) {
    cudatensor::fuzz::expect(*refusal.what() != '\0', "a refusal gives its cause");
  }
  return 0;
}
