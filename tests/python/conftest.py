import functools
import os
import re
from pathlib import Path

import cv2
import numpy as np
import pytest
from support import launch, optional

ROOT = Path(__file__).resolve().parents[2]
# For the pipelines in this process. GLib reads it as it is loaded.
os.environ["G_DEBUG"] = "fatal-criticals"
# The references use ONNX Runtime's Python package, which may start before the plugin does.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"


@functools.cache
def why_no_gpu():
    """None if there is a usable one."""
    probe = launch("videotestsrc num-buffers=1 ! cudaresize backend=cuda ! fakesink", status=None)
    if probe.returncode == 0:
        return None
    cause = re.search("needs a usable GPU: (.*)", probe.stderr)
    assert cause, probe.stderr
    return cause[1]


@pytest.fixture(params=["cpu", "cuda"])
def backend(request):
    if request.param == "cuda" and (cause := why_no_gpu()):
        if os.environ.get("CUDATENSOR_REQUIRE_GPU") == "1":
            pytest.fail(cause)
        pytest.skip(cause)
    return request.param


@pytest.fixture
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def torch():
    return optional("torch")


@pytest.fixture(scope="session")
def media():
    """The folder that holds photos/ and video/."""
    folder = Path(os.environ.get("CUDATENSOR_TEST_DATA", ROOT.parent / "shared")) / "media"
    if not folder.is_dir():
        pytest.skip(f"there is no {folder}; set CUDATENSOR_TEST_DATA")
    return folder.resolve()


@pytest.fixture(scope="session")
def models(media):
    """The folder that holds YOLOX-Nano and its labels."""
    if not (media.parent / "models").is_dir():
        pytest.skip(f"there is no {media.parent}/models")
    return media.parent / "models"


@pytest.fixture(scope="session")
def photos(media):
    paths = sorted((media / "photos").iterdir())
    return {path.name: cv2.cvtColor(cv2.imread(str(path)), cv2.COLOR_BGR2RGB) for path in paths}


@pytest.fixture(scope="session")
def raw_photos(photos, tmp_path_factory):
    """The part of a pipeline that feeds the photos to the batcher `b` as raw RGB."""
    folder = tmp_path_factory.mktemp("raw")
    branches = []
    for source, photo in enumerate(photos.values()):
        height, width, _ = photo.shape
        rows = np.pad(photo.reshape(height, -1), ((0, 0), (0, -3 * width % 4)))
        rows.tofile(folder / f"{source}.rgb")
        branches.append(
            f"filesrc location='{folder}/{source}.rgb' blocksize={rows.size}"
            f" ! video/x-raw,format=RGB,width={width},height={height},framerate=0/1"
            f" ! b.sink_{source}"
        )
    return " ".join(branches)
