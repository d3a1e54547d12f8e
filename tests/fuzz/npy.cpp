// The input is a .npy file, or, if it starts with a brace, the text of a header.
#include "tensor/npy.hpp"

#include "tests/fuzz/target.hpp"

namespace cudatensor::fuzz {

void try_input(const std::string& input) {
  // Few mutations would keep the length in step with the text.
  const std::string file = input.starts_with('{')
                               ? concat("\x93NUMPY\1", '\0', static_cast<char>(input.size()),
                                        static_cast<char>(input.size() >> 8), input)
                               : input;
  std::istringstream in(file);
  const NpyHeader header = read_npy_header(in, "the input");
  expect(header.size == in.tellg(), "the items start where the header ends");
  expect(header.file_size() >= header.size, "the file's size does not wrap");
  for (const int64_t stride : header.shape.dense_strides())
    expect(stride >= 0, "the items can be addressed");
}

}  // namespace cudatensor::fuzz
