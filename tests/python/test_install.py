"""What `meson install` leaves, and other projects that build on this one, with no help from it."""

import os
import re
import shlex
import shutil
from pathlib import Path

import pytest
from PIL import Image
from support import build_folder, records, run

ROOT = Path(__file__).resolve().parents[2]

LIBRARY_PROGRAM = """
#include <iostream>

#include "kernels/linalg/linalg.hpp"
#include "tensor/expression.hpp"

int main() {
  using namespace cudatensor;
  const Stream stream(Device::cpu());
  const auto a = ones<float>({2, 3}, 1, stream);
  const auto b = persistent(2 * transposed(a.view()) + 1, stream);
  DeviceTensor<float, 2> product({2, 2}, stream);
  matmul(a.view(), b.view(), product.view(), stream);
  std::cout << sum(product.view(), stream);
}
"""

C_PROGRAM = """
#include <gst/cudatensor/cudatensor.h>

int main(void) {
  static const float items[] = {1, 2, 3, 4, 5, 6};
  static const gint64 dims[] = {3, 2};
  GstCudaTensorSlot slot = GST_CUDA_TENSOR_SLOT_INIT;
  g_autoptr(GstCudaTensor) tensor = gst_cuda_tensor_new_wrapped(
      items, GST_CUDA_TENSOR_FLOAT32, 2, dims, GST_CUDA_TENSOR_HOST, NULL, NULL, NULL, NULL, NULL);
  gst_cuda_tensor_get_slot(tensor, 2, &slot, NULL);
  g_print("%d bytes, frame %d", (int)gst_cuda_tensor_get_size(tensor), (int)slot.frame);
  return 0;
}
"""


class Installed:
    """A prefix that has been moved from where it was configured, as a packager's is."""

    def __init__(self, folder):
        run("meson", "install", "-C", build_folder(), "--no-rebuild", "--destdir", folder)
        self.libdir = next(folder.rglob("libcudatensor.so")).parent
        self.bindir = next(folder.rglob("cudatensor-resize")).parent
        for description in self.libdir.glob("pkgconfig/*.pc"):
            description.write_text(
                description.read_text().replace("prefix=", f"prefix={folder}", 1)
            )
        self.search = os.pathsep.join(
            [str(self.libdir / "pkgconfig"), os.environ.get("PKG_CONFIG_PATH", "")]
        )
        self.variables = [
            f"GST_PLUGIN_PATH={self.pkg_config('--variable=pluginsdir', 'gstcudatensor-1.0')[0]}",
            f"GST_REGISTRY={folder}/registry.bin",
        ]

    def pkg_config(self, *arguments):
        return shlex.split(
            run("env", f"PKG_CONFIG_PATH={self.search}", "pkg-config", *arguments).stdout
        )

    def build(self, compiler, source, *packages):
        program = source.with_suffix("")
        flags = self.pkg_config("--cflags", "--libs", *packages)
        run(*compiler.split(), source, "-o", program, *flags, f"-Wl,-rpath,{self.libdir}")
        return program

    def run(self, *command, **options):
        return run("env", *self.variables, *command, **options)


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    return Installed(tmp_path_factory.mktemp("installed"))


def test_the_plugin_and_the_tool_run_on_the_installed_libraries_alone(installed, tmp_path):
    plugin = installed.libdir / "gstreamer-1.0/libgstcudatensor.so"
    assert str(plugin) in installed.run("gst-inspect-1.0", "cudatensor").stdout
    for file in [plugin, installed.libdir / "libgstcudatensor-1.0.so", *installed.bindir.iterdir()]:
        ours = re.findall(r"cudatensor\S* => (\S+)", run("ldd", file).stdout)
        assert len(ours) >= 2
        assert {Path(library).resolve().parent for library in ours} == {installed.libdir}

    line = (
        "videotestsrc num-buffers=1 pattern=white ! cudaresize ! cudatensorstats ! cudatensorsink"
    )
    (slot,) = records(installed.run("gst-launch-1.0", "-q", *line.split()).stdout)
    assert slot["stats.mean"] == pytest.approx([1, 1, 1])


def test_the_library_has_a_soname_and_exports_just_what_its_header_declares(installed):
    library = installed.libdir / "libgstcudatensor-1.0.so"
    assert re.search(r"SONAME\s+libgstcudatensor-1.0.so.0\n", run("objdump", "-p", library).stdout)
    header = (ROOT / "gst/cudatensor/cudatensor.h").read_text()
    exported = run("nm", "-D", "--defined-only", "--just-symbols", library).stdout.split()
    assert set(exported) == set(re.findall(r"\b(gst_cuda_tensor_\w+)\(", header))


def test_a_c_program_builds_through_pkg_config(installed, tmp_path):
    (tmp_path / "main.c").write_text(C_PROGRAM)
    compiler = "cc -std=c99 -pedantic -Wall -Wextra -Werror"
    program = installed.build(compiler, tmp_path / "main.c", "gstcudatensor-1.0")
    assert run(program).stdout == "24 bytes, frame 2"


def test_the_application_builds_through_pkg_config(installed, tmp_path):
    source = Path(shutil.copy(ROOT / "examples/brightest_spot.cpp", tmp_path))
    compiler = "c++ -std=c++17 -Wall -Wextra -Werror"
    program = installed.build(compiler, source, "gstcudatensor-1.0", "gstreamer-app-1.0")
    picture = Image.new("L", (256, 256))
    picture.paste(255, (32, 16, 48, 32))
    picture.save(tmp_path / "a.png")
    printed = installed.run(program, "a.png", cwd=tmp_path).stdout
    assert printed == "a.png frame 0: 1 at 32,16 to 48,32\n"


def test_the_guides_code_needs_only_what_is_installed(installed):
    blocks = re.findall("```cpp\n(.*?)```", (ROOT / "docs/embedding.md").read_text(), re.S)
    assert blocks
    flags = installed.pkg_config("--cflags", "gstcudatensor-1.0", "cudatensor")
    run("c++", "-std=c++17", "-fsyntax-only", *flags, "-xc++", "-", input="".join(blocks), cwd="/")


def test_a_program_builds_on_the_lower_layers_with_no_glib(installed, tmp_path):
    (tmp_path / "main.cpp").write_text(LIBRARY_PROGRAM)
    program = installed.build("c++ -std=c++17", tmp_path / "main.cpp", "cudatensor")
    assert run(program).stdout == "36"
    flags = installed.pkg_config("--cflags", "--libs", "--static", "cudatensor")
    assert not re.search("glib-|gobject|gstreamer", " ".join(flags) + run("ldd", program).stdout)


def test_as_a_subproject_it_gives_its_dependencies_and_its_plugin(tmp_path):
    """Only some objects are compiled, as the whole would take minutes."""
    (tmp_path / "subprojects").mkdir()
    (tmp_path / "subprojects/cudatensor").symlink_to(ROOT)
    (tmp_path / "main.cpp").write_text("#include <gst/cudatensor/typed.hpp>\nint main() {}\n")
    (tmp_path / "meson.build").write_text("""
project('parent', 'cpp', default_options: ['cpp_std=c++17'])
subproject('cudatensor', default_options: ['cuda=disabled'])
executable('app', 'main.cpp',
  dependencies: [dependency('gstcudatensor-1.0'), dependency('cudatensor')])
""")
    build = tmp_path / "build"
    run("meson", "setup", build, tmp_path)
    cpp20 = "../subprojects/cudatensor/gst/api/tensor.cpp"
    run("ninja", "-C", build, "../main.cpp^", f"{cpp20}^")
    assert "libgstcudatensor-1.0.so" in run("ninja", "-C", build, "-n", "app").stdout
    path = run("meson", "devenv", "-C", build, "printenv", "GST_PLUGIN_PATH").stdout
    assert str(build / "subprojects/cudatensor/gst/elements") in path
