"""Installing with pip, and what is said when a system package is missing."""

import os
import re
import sys
from pathlib import Path

import pytest
from networks import channel_means
from support import build_folder, run

ROOT = Path(__file__).resolve().parents[3]
UNSET = ["env", "-u", "PYTHONPATH", "-u", "GST_PLUGIN_PATH", "-u", "LD_LIBRARY_PATH"]
UNSET += ["-u", "CUDATENSOR_ONNXRUNTIME"]
RESIZE = """
import cudatensor
[batch] = cudatensor.Pipeline("videotestsrc num-buffers=1 ! cudaresize ! appsink")
print(batch["image"].numpy().shape)
print(open("/proc/self/maps").read())
"""


@pytest.fixture(scope="module")
def venv(tmp_path_factory):
    """A fresh virtual environment with the wheel in it."""
    wheels = list((build_folder() / "wheel").glob("*.whl"))
    if not wheels:
        pytest.skip("there is no wheel; run ./dev test --full")
    folder = tmp_path_factory.mktemp("wheel") / "my venv"
    run(sys.executable, "-m", "venv", "--without-pip", folder)
    pip = [sys.executable, "-m", "pip", "--python", folder / "bin/python"]
    run(*UNSET, *pip, "install", "--no-compile", f"{wheels[0]}[onnx]")
    return folder


def resize_in(venv, **options):
    return run(*UNSET, venv / "bin/python", "-c", RESIZE, cwd=venv, **options)


def test_the_wheel_brings_the_plugin_and_finds_it(venv):
    shape, maps = resize_in(venv).stdout.split("\n", 1)
    assert shape == "(1, 3, 240, 320)"
    ours = [Path(path) for path in re.findall(r"/.*cudatensor[^/\n]*\.so.*", maps)]
    assert "libgstcudatensor.so" in [path.name for path in ours]
    assert all(path.is_relative_to(venv) for path in ours)


def test_the_extra_brings_onnx_runtime_and_it_is_found(venv, tmp_path):
    model = channel_means(tmp_path / "model.onnx")
    program = RESIZE.replace("! appsink", f"! cudainfer provider=cpu model={model} ! appsink")
    maps = run(*UNSET, venv / "bin/python", "-c", program, cwd=venv).stdout
    [library] = set(re.findall(r"/.*libonnxruntime\.so.*", maps))
    assert Path(library).is_relative_to(venv)


def test_the_wheel_is_typed(venv):
    [package] = venv.glob("lib/*/site-packages/cudatensor")
    assert {"py.typed", "_native.pyi"} <= set(os.listdir(package))


@pytest.mark.parametrize(
    ("ours", "needed", "package"),
    [
        ("_native.abi3.so", "libgstreamer-1.0.so.0", "libgstreamer1.0-0"),
        ("libgstcudatensor.so", "libgstrtsp-1.0.so.0", "libgstreamer-plugins-base1.0-0"),
    ],
)
def test_a_missing_library_is_told_by_its_package(ours, needed, package, venv):
    [library] = venv.rglob(ours)
    absent = needed[:-1] + "9"
    run("patchelf", "--replace-needed", needed, absent, library)
    complaint = resize_in(venv, status=1).stderr
    run("patchelf", "--replace-needed", absent, needed, library)
    assert complaint.endswith(f"needs {absent}. On Debian or Ubuntu: apt install {package}\n")


def test_a_build_names_the_packages_that_it_lacks(tmp_path):
    setup = ["meson", "setup", "-Dcuda=disabled", tmp_path / "build", ROOT]
    complaint = run("env", f"PKG_CONFIG_LIBDIR={tmp_path}", *setup, status=1).stdout
    assert re.search(
        "apt install .*libgstreamer1.0-dev libgstreamer-plugins-base1.0-dev", complaint
    )
