"""The C++ application on appsink."""

import re

import pytest
from PIL import Image
from support import launch, run

COMMAND = "brightest-spot"


def spots(*files, cwd):
    """For each (file, frame), its score and box."""
    lines = run(COMMAND, *files, cwd=cwd).stdout.splitlines()
    found = [
        re.fullmatch(r"(.*) frame (\d+): (\S+) at (\S+),(\S+) to (\S+),(\S+)", x) for x in lines
    ]
    return {(spot[1], int(spot[2])): [float(n) for n in spot.groups()[2:]] for spot in found}


def test_each_frame_gets_its_spot_in_its_own_pixels(tmp_path):
    boxes = {"wide one.png": (1024, 512, 640, 64), 'tall "!".png': (256, 512, 32, 480)}
    for name, (width, height, left, top) in boxes.items():
        picture = Image.new("L", (width, height), 20)
        cell = max(width, height) // 16
        picture.paste(204, (left, top, left + cell, top + cell))
        picture.save(tmp_path / name)
    launch(
        "videotestsrc num-buffers=5 ! jpegenc ! matroskamux ! filesink location=a.mkv",
        cwd=tmp_path,
    )

    found = spots(*boxes, "a.mkv", cwd=tmp_path)
    assert found.pop(("wide one.png", 0)) == pytest.approx([0.8, 640, 64, 704, 128], abs=0.03)
    assert found.pop(('tall "!".png', 0)) == pytest.approx([0.8, 32, 480, 64, 512], abs=0.03)
    assert list(found) == [("a.mkv", frame) for frame in range(5)]


def test_a_missing_file_is_named(tmp_path):
    assert "absent.mp4" in run(COMMAND, "absent.mp4", cwd=tmp_path, status=1).stderr


def test_no_file_gives_the_usage():
    assert run(COMMAND, status=2).stderr.startswith("usage:")
