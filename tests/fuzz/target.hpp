// What the fuzz targets share. Each defines try_input(), which may throw only our own errors.
#pragma once

#include <string>

#include "tensor/error.hpp"

namespace cudatensor::fuzz {

void try_input(const std::string& input);

/// Ends the run, and libFuzzer saves the input.
void expect(bool condition, const char* what);

}  // namespace cudatensor::fuzz
