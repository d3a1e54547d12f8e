import functools
import os
import re
from pathlib import Path

import pytest
from support import launch

ROOT = Path(__file__).resolve().parents[2]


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


@pytest.fixture(scope="session")
def media():
    """The folder that holds photos/ and video/."""
    folder = Path(os.environ.get("CUDATENSOR_TEST_DATA", ROOT.parent / "shared")) / "media"
    if not folder.is_dir():
        pytest.skip(f"there is no {folder}; set CUDATENSOR_TEST_DATA")
    return folder.resolve()
