"""Sampled frames are exactly those of a full decode."""

import bisect

import numpy as np
import pytest
from networks import complaint
from reading import ffmpeg, needs_ffmpeg, read

import cudatensor

pytestmark = needs_ffmpeg

OPEN = "-c:v libx264 -x264-params keyint=12:open-gop=1:b-adapt=0:scenecut=0"
CLOSED = OPEN.replace("open-gop=1", "open-gop=0")
UNEVEN = "-vf setpts=(N+3*floor(N/7))/25/TB -vsync vfr"


def make(path, options):
    """Sixty frames, each of a gray of its own."""
    grays = "color=s=160x160:r=25,format=gray,geq=10+4*N"
    ffmpeg(f"-f lavfi -i {grays} -frames:v 60 -pix_fmt yuv420p {options} {path}")
    return path


def sample(path, backend, options):
    return read(path, backend, "width=2 height=2", options)


def assert_same_from_cudafilesrc(path, backend, rule, expected):
    """Two copies, so that decoders are used again, and more workers, so that they help."""
    options = dict(pair.split("=") for pair in rule.split())
    options |= {"backend": backend, "width": 2, "height": 2, "layout": "nhwc", "scale": 1}
    dataset = cudatensor.read([path, path], workers=1 if "times" in rule else 3, **options)
    rows = [row for b in dataset for row in zip(b.slots, b["image"].numpy(), strict=True)]
    assert dataset.failed == []
    for source in 0, 1:
        slots, frames = zip(*(row for row in rows if row[0].source == source), strict=True)
        assert [(s.frame, s.pts, s.position) for s in slots] == [
            (s.frame, s.pts, s.position) for s in expected.slots
        ], rule
        assert np.array_equal(frames, expected.frames), rule


@pytest.mark.parametrize(
    ("name", "options", "cut"),
    [
        ("a.mp4", OPEN, 0),
        ("a.mp4", OPEN, 0.7),
        ("a.mp4", CLOSED, 0),
        ("a.ts", CLOSED, 0),
        ("a.mp4", f"{CLOSED} {UNEVEN}", 0.7),
        ("a.mkv", CLOSED, 0),
        ("a.mp4", f"{OPEN} {UNEVEN}", 0.3),
        ("a.mkv", f"{OPEN} {UNEVEN}", 0),
        ("a.mkv", OPEN, 0.7),
        ("a.ts", f"{OPEN} {UNEVEN}", 0),
        ("a.ts", "-c:v libx265 -x265-params log-level=none:keyint=12", 0.7),
        ("a.avi", OPEN, 0),
        ("a.h264", OPEN, 0),
        ("a.webm", "-c:v libvpx-vp9 -g 12 -deadline realtime", 0),
        ("a.webp", "-c:v libwebp_anim -lossless 1", 0),
    ],
)
def test_each_rule_picks_its_frames(name, options, cut, backend, tmp_path):
    path = make(tmp_path / name, options)
    if cut:
        ffmpeg(f"-ss {cut} -i {path} -c copy {(path := tmp_path / f'cut-{name}')}")
    whole = sample(path, backend, "")
    starts = [slot.position / 1e9 for slot in whole.slots]
    total = len(starts)
    assert cudatensor.probe(path).frame_count == total
    assert_same_from_cudafilesrc(path, backend, "", whole)

    def on_screen(*times):
        return sorted({bisect.bisect(starts, time + 1e-6) - 1 for time in times})

    [first], [last] = on_screen(0.5), on_screen(1.39)
    rules = {
        "count=7": [i * total // 7 for i in range(7)],
        "count=2": [0, total // 2],
        "times=0,1.3": on_screen(0, 1.3),
        "count=999": list(range(total)),
        "fps=3": on_screen(*np.arange(0, starts[-1] + 0.039, 1 / 3)),
        "fps=100 stop-seconds=0.2": on_screen(*np.arange(20) / 100),
        "times=1.2,0.04,0.05,0.95": on_screen(1.2, 0.04, 0.95),
        "start-seconds=0.5 stop-seconds=1.4": list(range(first, last + 1)),
        "start-seconds=0.5 stop-seconds=1.4 count=2": [first, first + (last + 1 - first) // 2],
    }
    for rule, numbers in rules.items():
        ours = sample(path, backend, rule)
        assert ([slot.frame for slot in ours.slots], ours.warnings) == (numbers, ""), rule
        assert [(s.pts, s.position, s.name) for s in ours.slots] == [
            (whole.slots[i].pts, whole.slots[i].position, whole.slots[i].name) for i in numbers
        ]
        assert np.array_equal(ours.frames, [whole.frames[i] for i in numbers]), rule
        assert_same_from_cudafilesrc(path, backend, rule, ours)


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.ts"])
def test_key_frames(name, backend, tmp_path):
    ours = sample(make(tmp_path / name, OPEN), backend, "keyframes=true")
    assert [slot.frame for slot in ours.slots] == [0, 12, 24, 36, 48]


def test_only_the_frames_from_a_samples_key_frame_are_decoded(tmp_path):
    """Those of the other groups are spoilt, and nobody notices."""
    path = make(tmp_path / "a.mp4", "-c:v mjpeg -strict -1")
    first, *others = path.read_bytes().split(b"\xff\xd8\xff")
    spoilt = [
        own if i in (0, 1, 30) or i == 59 else bytes(len(own)) for i, own in enumerate(others)
    ]
    path.write_bytes(b"\xff\xd8\xff".join([first, *spoilt]))
    assert "damaged" in sample(path, "cpu", "").warnings
    ours = sample(path, "cpu", "count=2")
    assert ([slot.frame for slot in ours.slots], ours.warnings) == ([0, 30], "")


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("count=2 fps=1", "set only one of them"),
        ("start-seconds=2 stop-seconds=1", "not after start-seconds"),
        ("times=1,x", "times"),
        ("times=1 start-seconds=2", "times has 1, which is not from start-seconds"),
        ("times=1,2.4", "a.mp4: times has 2.4, and the video ends at 2.4 s"),
        ("start-seconds=3", "start-seconds has 3, and the video ends"),
        ("count=2 uri=rtsp://127.0.0.1:1/none", "only a file can be sampled"),
    ],
)
def test_a_mistake_is_named(options, words, tmp_path):
    assert words in complaint("cpu", f"cudaurisrc uri={make(tmp_path / 'a.mp4', '')} {options}")
