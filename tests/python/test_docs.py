"""The manual's examples run as they are written."""

import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from support import build_folder, launch, records, run

ROOT = Path(__file__).resolve().parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(language):
    return [
        pytest.param(block, id=f"{page.stem}-{number}")
        for page in PAGES
        for number, block in enumerate(
            re.findall(f"```{language}\n(.*?)```", page.read_text(), re.S)
        )
    ]


def lines_on_files():
    """Those on cameras never end, and have tests of their own."""
    return [
        block
        for block in blocks("sh")
        if "gst-launch-1.0" in block.values[0] and "://" not in block.values[0]
    ]


@pytest.mark.parametrize("line", lines_on_files())
def test_a_pipeline_runs_and_gives_something(line, media, tmp_path):
    shutil.copy(media / "video/bt709_full_range_h264.mp4", tmp_path / "a.mp4")
    shutil.copy(media / "video/black_10s_h264.mp4", tmp_path / "b.mp4")
    np.random.default_rng(1).random(3000, np.float32).tofile(tmp_path / "scores.f32")
    embeddings = np.random.default_rng(1).random((1000, 512), np.float32)
    np.save(tmp_path / "gallery.npy", embeddings)
    embeddings[:3].tofile(tmp_path / "embeddings.f32")
    (tmp_path / "labels.txt").write_text("\n".join(f"class {i}" for i in range(1000)))
    before = set(tmp_path.iterdir())

    finished = run("sh", "-ec", line.replace("./dev exec ", ""), cwd=tmp_path)
    written = [path for path in set(tmp_path.iterdir()) - before if path.stat().st_size > 0]
    assert records(finished.stdout) or written


@pytest.mark.parametrize(
    "code", [block for block in blocks("python") if "assert" in block.values[0]]
)
def test_python_holds_its_own_assertions(code):
    exec(code, {})


def test_the_element_reference_is_what_the_plugin_says():
    generated = run(build_folder() / "tests/element_reference").stdout
    assert (ROOT / "docs/elements.md").read_text() == generated, "run ./dev reference"


def test_the_first_line_gives_each_frame_of_both_clips(backend, media):
    on = f"backend={backend}"
    finished = launch(
        f"cudabatch name=b {on} ! cudaresize {on} width=640 height=640 keep-ratio=true"
        f" keep-center=true ! cudatensorstats {on}"
        f" ! cudaargsort {on} tensor=stats.mean order=descending ! cudatensorsink"
        " filesrc location=bt709_full_range_h264.mp4 ! decodebin ! queue ! b.sink_0"
        " filesrc location=black_10s_h264.mp4 ! decodebin ! queue ! b.sink_1",
        cwd=media / "video",
    )
    slots = records(finished.stdout)
    for source, frames, content in [(0, 30, [0, 140, 640, 360]), (1, 300, [0, 80, 640, 480])]:
        own = [slot for slot in slots if slot["source"] == source]
        assert [slot["frame"] for slot in own] == list(range(frames))
        assert all(slot["content"] == content for slot in own)
    for slot in slots:
        assert slot["argsort.values"] == sorted(slot["stats.mean"], reverse=True)
