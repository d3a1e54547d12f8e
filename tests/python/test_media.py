"""Real photos and clips, through whichever decoders this machine has, with no converter."""

import functools
import itertools
import re
import shlex

import numpy as np
import pytest
import yuv
from support import launch, records, run

FIRST_FRAMES = 3
# A plain decodebin with streams left unlinked now and then never ends, whatever follows it.
DECODER = "decodebin caps=video/x-raw(ANY) expose-all-streams=false"

# The size of each frame that a file holds.
PHOTOS = {
    "Landscape_1.jpg": (1800, 1200),
    "Landscape_6.jpg": (1200, 1800),
    "alpha_500.png": (500, 500),
    "camera.png": (512, 512),
    "chelsea.png": (451, 300),
    "clock_motion.png": (400, 300),
    "flower_420_progr.jpg": (2268, 1512),
    "flower_gray.jpg": (2268, 1512),
    "flower_gray16.pgm": (510, 532),
    "rgb16_64.png": (64, 64),
    "rocket.jpg": (640, 427),
}
CLIPS = {
    "black_10s_h264.mp4": 300 * [(320, 240)],
    "bt709_full_range_h264.mp4": 30 * [(1280, 720)],
    "interlaced.h264": 250 * [(320, 240)],
    "nasa_709_limited_h264.mp4": 325 * [(320, 180)],
    "odd_161x121_vp9.webm": 30 * [(161, 121)],
    "people.mp4": 1394 * [(768, 432)],
    "phone_rot90_10bit_hlg_hevc.mp4": 77 * [(1920, 1080)],  # Its edit list hides 9 more.
    "res_change.h264": 49 * [(848, 464)] + 47 * [(424, 232)],
}
FILES = {f"photos/{name}": [size] for name, size in PHOTOS.items()} | {
    f"video/{name}": sizes for name, sizes in CLIPS.items()
}


@functools.cache
def lacks_decoder(path):
    pipeline = f"filesrc location='{path}' ! {DECODER} ! video/x-raw ! fakesink num-buffers=1"
    probe = run("gst-launch-1.0", "-m", *shlex.split(pipeline), status=None)
    return probe.returncode != 0 and "missing-plugin" in probe.stdout


def decoded(path):
    """The start of a pipeline that gives the file's frames."""
    if lacks_decoder(path):
        pytest.skip(f"there is no decoder for {path.name}")
    return f"filesrc location='{path}' ! {DECODER}"


def letterboxed(source, backend):
    resize = f"cudaresize backend={backend} preset=ultralytics width=96 height=96"
    return records(launch(f"{source} ! {resize} ! cudatensorsink").stdout)


def test_every_file_is_covered(media):
    found = [*media.glob("photos/*"), *media.glob("video/*")]
    assert {str(path.relative_to(media)) for path in found} == set(FILES)


def as_decoded(sizes, source):
    """At a change of size, nvh264dec of GStreamer 1.22 loses the frames that it still holds."""
    if len(set(sizes)) == 1:
        return sizes
    log = launch(f"{source} ! video/x-raw ! fakesink silent=false", verbose=True).stdout
    runs = itertools.groupby(re.findall(r"chain .*?\((\d+) bytes", log))
    counts = [len(list(frames)) for _, frames in runs]
    assert sum(counts) > 0.9 * len(sizes)
    return [size for size, n in zip(dict.fromkeys(sizes), counts, strict=True) for _ in range(n)]


@pytest.mark.parametrize("name", FILES)
def test_file_runs_to_its_end(name, media, backend):
    source = decoded(media / name)
    slots = letterboxed(source, backend)
    assert [tuple(slot["size"]) for slot in slots] == as_decoded(FILES[name], source)
    assert [slot["frame"] for slot in slots] == list(range(len(slots)))


def test_exif_orientation_turns_the_photo(media, backend):
    source = f"filesrc location='{media}/photos/Landscape_6.jpg' ! jpegparse ! jpegdec"
    [slot] = letterboxed(source, backend)
    assert slot["content"] == [0, 16, 96, 64]
    assert slot["to_frame"] == pytest.approx([0, 18.75, -300, -18.75, 0, 1800])


def test_rotated_clip_stands_upright(media, backend):
    source = decoded(media / "video/phone_rot90_10bit_hlg_hevc.mp4")
    slots = letterboxed(f"{source} ! identity eos-after={FIRST_FRAMES + 1}", backend)
    assert {tuple(slot["content"]) for slot in slots} == {(21, 0, 54, 96)}


def dump_frames(source, path):
    """Returns the fields of their caps."""
    dump = launch(f"{source} ! video/x-raw ! filesink name=raw location='{path}'", verbose=True)
    caps = re.search(r"raw\.GstPad:sink: caps = (.*)", dump.stdout)[1]
    return dict(re.findall(r"([\w-]+)=\(\w+\)([^,]+)", caps))


@pytest.mark.parametrize("name", CLIPS)
def test_clip_matches_a_float64_conversion(name, media, backend, tmp_path):
    source = f"{decoded(media / 'video' / name)} ! identity eos-after={FIRST_FRAMES + 1}"
    caps = dump_frames(source, tmp_path / "frames.yuv")
    launch(
        f"{source} ! cudaresize backend={backend} width={caps['width']} height={caps['height']}"
        " video-direction=identity layout=nhwc scale=1"
        f" ! cudatensorsink location='{tmp_path}/rgb.npy'"
    )
    images = np.load(tmp_path / "rgb.npy")
    with open(tmp_path / "frames.yuv", "rb") as frames:
        for index in range(FIRST_FRAMES):
            error = np.abs(images[index] - yuv.read_as_rgb(frames, caps)).max()
            assert error < 0.001, caps
