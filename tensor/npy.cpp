#include "tensor/npy.hpp"

#include <fstream>
#include <regex>
#include <vector>

namespace cudatensor {
namespace {

constexpr std::string_view kMagic = "\x93NUMPY";
// Enough for the most axes at their longest, so that the header never has to grow.
constexpr int64_t kOwnHeaderSize = 256;

int length_bytes(int version) { return version == 1 ? 2 : 4; }

std::string type_code(DType dtype) {
  const char kind = is_float(dtype) ? 'f' : name_of(dtype)[0];
  return concat(size_of(dtype) == 1 ? '|' : '<', kind, size_of(dtype));
}

std::optional<DType> dtype_of_code(const std::string& code) {
  for (size_t i = 0; i < kDTypeCount; ++i) {
    const auto dtype = static_cast<DType>(i);
    // Writers other than NumPy give single bytes an order too.
    const std::string own = type_code(dtype);
    if (dtype != DType::bfloat16 && (code == own || code == '<' + own.substr(1))) return dtype;
  }
  return std::nullopt;
}

// Empty if it does not fit into the header's size.
std::string format(const NpyHeader& header) {
  std::string text =
      concat("{'descr': '", type_code(header.dtype), "', 'fortran_order': False, 'shape': (");
  for (const int64_t size : header.shape) text += std::to_string(size) + ",";
  text += ")}";

  std::string bytes = concat(kMagic, static_cast<char>(header.version), '\0');
  const int64_t length =
      header.size - static_cast<int64_t>(bytes.size()) - length_bytes(header.version);
  if (static_cast<int64_t>(text.size()) >= length) return {};
  for (int i = 0; i < length_bytes(header.version); ++i)
    bytes += static_cast<char>(length >> 8 * i);
  text.resize(length - 1, ' ');
  return bytes + text + '\n';
}

// Calls `write` with the rows in a type that NumPy has, and with their bytes.
template <class Write>
void as_stored(const AnyConstTensor& rows, const Write& write) {
  require(rows.rank() > 0 && rows.is_contiguous(), "a .npy file takes contiguous rows, not ",
          rows.shape(), " with the strides ", rows.strides());
  std::vector<float> widened;
  AnyConstTensor stored = rows;
  if (rows.dtype() == DType::bfloat16) {
    const auto* items = static_cast<const BFloat16*>(rows.data());
    widened.assign(items, items + rows.count());
    stored = {widened.data(), DType::float32, rows.shape()};
  }
  write(stored, std::string_view(static_cast<const char*>(stored.data()),
                                 stored.count() * size_of(stored.dtype())));
}

}  // namespace

void write_npy(const std::string& path, const AnyConstTensor& rows) {
  as_stored(rows, [&](const AnyConstTensor& stored, std::string_view bytes) {
    OutputFile file(path, OutputFile::Mode::replace);
    file.append(format({stored.dtype(), stored.shape(), false, 1, kOwnHeaderSize}));
    file.append(bytes);
  });
}

NpyHeader read_npy_header(std::istream& in, const std::string& name) {
  const auto expect = [&](bool condition, const auto&... cause) {
    if (!condition) throw FileError(concat(name, " is not a usable .npy file: ", cause...));
  };
  const auto read = [&](size_t count) {
    std::string bytes(count, '\0');
    expect(in.read(bytes.data(), static_cast<std::streamsize>(count)).good(),
           "its header is cut short");
    return bytes;
  };

  NpyHeader header;
  expect(read(kMagic.size()) == kMagic, "it does not start like one");
  header.version = static_cast<uint8_t>(read(2)[0]);
  expect(header.version >= 1 && header.version <= 3, "its version is ", header.version);
  uint32_t length = 0;
  read(length_bytes(header.version)).copy(reinterpret_cast<char*>(&length), sizeof(length));
  constexpr uint32_t kLongest = 10'000;  // NumPy's own limit.
  expect(length <= kLongest, "its header claims ", length, " bytes");
  const std::string text = read(length);
  header.size = static_cast<int64_t>(kMagic.size()) + 2 + length_bytes(header.version) + length;

  static const std::regex kDescr("'descr': {0,9}'([ -&(-~]{1,16})'");
  static const std::regex kOrder("'fortran_order': {0,9}(True|False)");
  static const std::regex kShape(R"('shape': {0,9}\(((?: ?[0-9]{1,18}(?:, ?|(?=\)))){0,8})\))");
  const auto field = [&](const char* key, const std::regex& pattern) {
    std::smatch match;
    expect(std::regex_search(text, match, pattern), "its header has no plain ", key);
    return match.str(1);
  };
  const std::string code = field("descr", kDescr);
  header.big_endian = code[0] == '>';
  const auto dtype = dtype_of_code(header.big_endian ? concat('<', code.substr(1)) : code);
  expect(dtype.has_value(), "its type is ", code, "; save integers or floats of up to 64 bits");
  header.dtype = *dtype;
  header.fortran_order = field("fortran_order", kOrder) == "True";

  std::istringstream sizes(field("shape", kShape));
  for (int64_t size = 0; sizes >> size; sizes.ignore()) header.shape.push_back(size);
  try {
    header.file_size();
  } catch (const InvalidArgument& error) {
    expect(false, error.what());
  }
  return header;
}

NpyWriter::NpyWriter(const std::string& path, OutputFile::Mode mode) : file_(path, mode) {
  if (file_.size() == 0) {
    start(DType::float32, {0});
    return;
  }
  std::ifstream in(path, std::ios::binary);
  header_ = read_npy_header(in, path);
  if (header_.fortran_order || header_.big_endian || header_.shape.rank() == 0) {
    throw FileError(
        concat("cannot append to ", path, ": it does not hold little-endian rows in C order"));
  }
  if (file_.size() < header_.file_size()) {
    throw FileError(concat("cannot append to ", path, ": it has ", file_.size(),
                           " bytes, and its header promises ", header_.file_size()));
  }
  // A writer that was killed may have left rows that the header does not count.
  file_.truncate(header_.file_size());
}

void NpyWriter::start(DType dtype, Shape shape) {
  shape[0] = 0;
  header_ = {dtype, shape, false, 1, kOwnHeaderSize};
  file_.overwrite(0, format(header_));
}

void NpyWriter::append(const AnyConstTensor& rows) {
  as_stored(rows, [this](const auto& stored, std::string_view bytes) { append(stored, bytes); });
}

void NpyWriter::append(const AnyConstTensor& rows, std::string_view bytes) {
  if (header_.shape == Shape{0} && header_.size <= kOwnHeaderSize)
    start(rows.dtype(), rows.shape());

  const auto row_shape = [](const Shape& shape) { return shape.axes(1, shape.rank()); };
  require(rows.dtype() == header_.dtype && row_shape(rows.shape()) == row_shape(header_.shape),
          file_.name(), " holds rows of ", header_.dtype, row_shape(header_.shape),
          ", and cannot take ", rows.dtype(), row_shape(rows.shape()));
  NpyHeader grown = header_;
  grown.shape[0] += rows.size(0);
  const std::string header_bytes = format(grown);
  if (header_bytes.empty()) {
    throw FileError(
        concat("cannot append to ", file_.name(), ": its header has no room for a longer shape"));
  }
  file_.append(bytes);
  file_.overwrite(0, header_bytes);
  header_ = grown;
}

}  // namespace cudatensor
