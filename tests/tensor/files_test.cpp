#include "tensor/files.hpp"

#include <unistd.h>

#include <csignal>
#include <fstream>

#include "tensor/output_file.hpp"
#include "tensor/shared_library.hpp"
#include "tests/support/backend.hpp"
#include "tests/support/scattered.hpp"

namespace cudatensor::test {
namespace {

using testing::ElementsAre;
using namespace std::string_literals;

class Files : public BackendTest {
 protected:
  void TearDown() override { std::filesystem::remove(path); }

  void write_npy(const std::string& fields, const std::string& items) const {
    const std::string header = concat('{', fields, "}\n");
    std::ofstream(path, std::ios::binary)
        << "\x93NUMPY\1\0"s << static_cast<char>(header.size()) << '\0' << header << items;
  }

  const std::string path = concat(testing::TempDir(), "tensor-", getpid(), ".npy");
};
TEST_ON_BOTH_BACKENDS(Files);

TEST_P(Files, AnyViewComesBack) {
  check_property([&] {
    const Shape shape{draw_size(5), draw_size(5), draw_size(5)};
    const Scattered saved(draw_dtype(), shape, stream());
    const bool is_raw = draw_flag();
    (is_raw ? save_raw : save_npy)(path, saved.view(), stream());
    const HostTensor file = is_raw ? read_raw(path, saved.view().dtype(), shape) : read_npy(path);
    const Scattered loaded(file.view.dtype(), shape, stream());
    copy(file.view, loaded.view(), stream());
    RC_ASSERT(loaded.items() == saved.items());
  });
}

TEST_P(Files, LoadsFortranOrderAndBigEndian) {
  write_npy("'descr': '>i2', 'fortran_order': True, 'shape': (2, 3), ",
            "\0\1\0\4\0\2\0\5\0\3\1\0"s);
  EXPECT_THAT(to_host(load_npy<int16_t, 2>(path, stream())), ElementsAre(1, 2, 3, 4, 5, 256));
}

TEST_P(Files, ARawFileMustFitItsShape) {
  save_raw(path, to_device<float>({1, 2, 3, 4}, {4}).view(), stream());
  EXPECT_THAT(to_host(load_raw<float>(path, {2, 2}, stream())), ElementsAre(1, 2, 3, 4));
  EXPECT_THAT([&] { load_raw<float>(path, {3}, stream()); },
              FailsWith(path + " has 16 bytes, and float32[3] takes 12"));
}

TEST_P(Files, ErrorsNameTheFile) {
  const auto load = [&] { load_npy<float, 2>(path, stream()); };
  const auto write_shape = [&](const char* shape) {
    write_npy(concat("'descr': '<f4', 'fortran_order': False, 'shape': ", shape), "12345678");
  };
  EXPECT_THAT(load, FailsWith(path + ": No such file"));
  write_shape("(2,)");
  EXPECT_THAT(load, FailsWith(path + " holds float32[2], not float32 with 2 axes"));
  write_shape("(1000000000, 1000)");
  EXPECT_THAT(load, FailsWith(path + " is truncated"));
  write_shape("(99999999999, 99999999999)");
  EXPECT_THAT(load, FailsWith(path + " is not a usable .npy file"));
  EXPECT_THAT([] { read_npy("/"); }, FailsWith("cannot read /: Is a directory"));
}

class HostFiles : public Files {};
CUDATENSOR_TEST_ON(HostFiles, "cpu");

TEST_P(HostFiles, BytesMayNameAByteOrder) {
  for (const char order : {'|', '<', '>'}) {
    write_npy(concat("'descr': '", order, "u1', 'fortran_order': False, 'shape': (2,)"), "\1\2");
    EXPECT_THAT(to_host(load_npy<uint8_t, 1>(path, stream())), ElementsAre(1, 2));
  }
}

TEST_P(HostFiles, AnEmptyShapeMustBeAddressableToo) {
  write_npy("'descr': '<f4', 'fortran_order': False, 'shape': (0, 99999999999, 99999999999)", "");
  EXPECT_THAT([&] { read_npy(path); }, FailsWith(path + " is not a usable .npy file"));
}

TEST_P(HostFiles, AFileCutAnywhereIsRefused) {
  write_npy("'descr': '<f4', 'fortran_order': False, 'shape': (2,)", "12345678");
  for (auto size = std::filesystem::file_size(path); size > 0;) {
    std::filesystem::resize_file(path, --size);
    EXPECT_THAT([&] { read_npy(path); }, FailsWith(path + " is ")) << size;
  }
}

TEST_P(HostFiles, AClosedPipeIsAnErrorAndLeavesTheSignalsAsTheyWere) {
  int ends[2];
  ASSERT_EQ(pipe(ends), 0);
  OutputFile file(concat("/dev/fd/", ends[1]), OutputFile::Mode::append);
  for (const int end : ends) close(end);
  const auto handler = std::signal(SIGPIPE, SIG_DFL);
  EXPECT_THAT([&] { file.append("lost"); }, FailsWith("Broken pipe"));
  EXPECT_EQ(std::signal(SIGPIPE, handler), SIG_DFL);
  sigset_t blocked;
  pthread_sigmask(SIG_BLOCK, nullptr, &blocked);
  EXPECT_EQ(sigismember(&blocked, SIGPIPE), 0);
}

TEST(SharedLibrary, NamesWhatIsMissing) {
  EXPECT_THAT([] { SharedLibrary("libabsent.so.1", "it is needed"); },
              FailsWith("it is needed: libabsent.so.1"));
  const SharedLibrary maths("libm.so.6", "it is needed");
  EXPECT_EQ(maths.find<double(double)>("sqrt")(9), 3);
  EXPECT_THAT([&] { maths.find<void()>("absent"); }, FailsWith("libm.so.6 has no absent"));
}

}  // namespace
}  // namespace cudatensor::test
