"""What cudatensorsink writes, as NumPy reads it."""

import shlex
import subprocess
import time

import numpy as np
import pytest
from support import launch

ROWS = np.arange(12).reshape(2, 2, 3)


def write(folder, rows, properties=""):
    (folder / "rows.raw").write_bytes(rows.tobytes())
    caps = f"tensor/strided,type={rows.dtype},dims=<1,2,3>"
    launch(
        f"filesrc location=rows.raw blocksize={rows[0].nbytes} ! {caps}"
        f" ! cudatensorsink location=out.npy {properties}",
        cwd=folder,
    )
    return np.load(folder / "out.npy")


@pytest.mark.parametrize("dtype", ["int8", "uint16", "int32", "uint64", "float16", "float64"])
def test_numpy_loads_each_type(tmp_path, dtype):
    np.testing.assert_array_equal(
        write(tmp_path, ROWS.astype(dtype)), ROWS.astype(dtype), strict=True
    )


def test_appends_to_a_file_that_numpy_saved(tmp_path):
    earlier = np.ones((9, 2, 3), np.int64)
    np.save(tmp_path / "out.npy", earlier)
    np.testing.assert_array_equal(
        write(tmp_path, ROWS, "append=true"), np.concatenate([earlier, ROWS])
    )


def test_bfloat16_is_widened(tmp_path, backend):
    launch(
        "videotestsrc num-buffers=1 pattern=red ! video/x-raw,format=RGB"
        f" ! cudaresize backend={backend} width=1 height=1 dtype=bfloat16"
        " ! cudatensorsink location=out.npy",
        cwd=tmp_path,
    )
    expected = np.float32([1, 0, 0]).reshape(1, 3, 1, 1)
    np.testing.assert_array_equal(np.load(tmp_path / "out.npy"), expected, strict=True)


def test_a_killed_writer_leaves_a_file_that_loads_and_can_be_continued(tmp_path):
    path = tmp_path / "out.npy"
    line = (
        "pattern=white ! cudaresize backend=cpu width=9 height=9 dtype=uint8"
        f" ! cudatensorsink location={path} append=true"
    )
    with subprocess.Popen(shlex.split(f"gst-launch-1.0 -q videotestsrc {line}")) as writer:
        while writer.poll() is None and not (path.exists() and path.stat().st_size > 10_000):
            time.sleep(0.01)
        writer.kill()
    before = len(np.load(path))
    launch(f"videotestsrc num-buffers=2 {line}")
    after = np.load(path)
    assert before > 0 and len(after) == before + 2
    assert (after == 255).all()
