"""cudaurisrc gives the frames that the ffmpeg command does."""

import os
import random
import re
import struct
import threading

import numpy as np
import pytest
from networks import complaint
from reading import ffmpeg, frames_by_ffmpeg, needs_ffmpeg, read
from support import launch

from cudatensor import Pipeline

pytestmark = needs_ffmpeg

WIDTH, HEIGHT, FRAMES = 192, 160, 30
X265 = "libx265 -preset ultrafast -x265-params log-level=none:pools=none:keyint=10"
# Each with the containers that take it, and its pixel formats.
CODECS = {
    "libx264 -g 10 -bf 0": ("mp4 mkv ts avi flv h264", "yuv420p yuv422p yuv444p yuv420p10le"),
    "libx264 -g 10 -bf 3": ("mp4 mov mkv ts m2ts avi flv h264", "yuv420p"),
    "libx264 -x264-params keyint=10:open-gop=1:b-adapt=0:scenecut=0": ("mp4 mkv ts", "yuv420p"),
    X265: ("mp4 mkv ts hevc", "yuv420p yuv420p10le yuv444p yuv420p12le"),
    "libvpx-vp9 -g 10 -deadline realtime": ("webm mp4 ivf", "yuv420p yuv420p10le"),
    "libvpx -g 10 -deadline realtime": ("webm", "yuv420p"),
    "libaom-av1 -g 10 -usage realtime -cpu-used 8": ("mp4 mkv", "yuv420p"),
    "mpeg4 -g 10 -bf 2 -q 2": ("mp4 avi mkv", "yuv420p"),
    "mpeg2video -g 10 -bf 2 -q 2": ("ts mpg mov", "yuv420p yuv422p"),
    "mjpeg -q 2 -strict -1": ("avi mov mkv", "yuv420p yuv422p yuv444p"),
    "prores": ("mov", "yuv422p10le"),
    "ffv1": ("mkv", "yuv410p yuv411p yuv440p gray bgr0 yuv420p16le"),
}
TURNS = [
    (1, 0, 0, 1),
    (0, 1, -1, 0),
    (-1, 0, 0, -1),
    (0, -1, 1, 0),
    (-1, 0, 0, 1),
    (1, 0, 0, -1),
    (0, 1, 1, 0),
    (0, -1, -1, 0),
]


def make(path, options):
    """Each quarter of each frame has a colour of its own."""
    colors = np.random.default_rng(1).integers(30, 220, (1, 2, 2, 3)) + np.arange(FRAMES)[
        :, None, None, None
    ] * [5, -7, 11]
    frames = (30 + colors % 190).astype("u1").repeat(HEIGHT // 2, 1).repeat(WIDTH // 2, 2)
    ffmpeg(
        f"-f rawvideo -pix_fmt rgb24 -s {WIDTH}x{HEIGHT} -r 25 -i - {options} {path}",
        frames.tobytes(),
    )
    return path


def turn(path, matrix):
    data = bytearray(path.read_bytes())
    a, b, c, d = (0x10000 * own for own in matrix)
    struct.pack_into(">5i", data, data.rindex(b"tkhd") + 44, a, b, 0, c, d)
    path.write_bytes(data)


def quarters(frame):
    """Their mean colours, clear of their edges."""
    parts = [part for half in np.array_split(frame, 2) for part in np.array_split(half, 2, axis=1)]
    return [part[8:-8, 8:-8].mean((0, 1)) for part in parts]


def assert_as_ffmpeg(path, backend, warning=""):
    ours, theirs = read(path, backend), frames_by_ffmpeg(path)
    assert warning in ours.warnings if warning else ours.warnings == ""
    assert [frame.shape for frame in ours.frames] == [frame.shape for frame in theirs]
    assert (
        np.abs(np.subtract(*([*map(quarters, own)] for own in (ours.frames, theirs)))).max() < 1.5
    )
    positions = [slot.position for slot in ours.slots]
    assert positions[0] == 0 and positions == sorted(set(positions))
    return ours


@pytest.mark.parametrize("seed", range(int(os.environ.get("CUDATENSOR_CLIPS", 48))))
def test_a_random_clip(seed, backend, tmp_path):
    draw = random.Random(seed)
    codec = list(CODECS)[seed % len(CODECS)]
    container, pixels = (draw.choice(own.split()) for own in CODECS[codec])
    is_timed = container in ("mp4", "mov", "mkv", "webm", "flv", "ts")
    levels = draw.choice(["tv", "pc"])
    matrix = draw.choice(["bt709", "smpte170m", "bt2020nc"])
    filters = f"scale=out_range={levels}:out_color_matrix={matrix.removesuffix('nc')}"
    if is_timed and draw.random() < 0.4:
        filters += ",setpts=(N+3*floor(N/7))/25/TB"
    tags = f"-color_range {levels} -colorspace {matrix}" * (pixels != "bgr0")
    path = make(
        tmp_path / f"a.{container}",
        f"-vf {filters} -vsync vfr -pix_fmt {pixels} {tags} -c:v {codec}",
    )
    if is_timed and draw.random() < 0.5:
        whole, path = path, tmp_path / f"cut.{container}"
        start, length = draw.uniform(0.1, 0.7), draw.uniform(0.5, 1)
        ffmpeg(f"-ss {start:.3f} -i {whole} -t {length:.3f} -c copy {path}")
    if container in ("mp4", "mov"):
        turn(path, draw.choice(TURNS))
    assert_as_ffmpeg(path, backend)


@pytest.mark.parametrize("matrix", TURNS, ids=str)
def test_each_display_matrix(matrix, tmp_path):
    turn(make(tmp_path / "a.mp4", "-pix_fmt yuv420p"), matrix)
    assert_as_ffmpeg(tmp_path / "a.mp4", "cpu")


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("a.avi", "-c:v rawvideo -pix_fmt pal8"),
        ("a.mov", "-c:v v210"),
        ("a.apng", "-plays 0"),
        ("a.mjpeg", ""),
        ("a.webm", "-s 193x161 -pix_fmt yuv420p -deadline realtime"),
        ("a.mp4", "-pix_fmt yuv420p -use_editlist 0"),
        ("a.mp4", "-pix_fmt yuv420p -g 10 -movflags frag_keyframe+empty_moov"),
        ("a.mp4", "-pix_fmt yuv420p -output_ts_offset 0.5"),
        ("a.mp4", "-pix_fmt yuv420p -bsf:v h264_metadata=crop_left=64:crop_top=4"),
        ("a.mkv", "-f lavfi -i sine=d=5 -pix_fmt yuv420p"),
        ("a.m3u8", "-pix_fmt yuv420p -g 10 -hls_time 0.4"),
    ],
)
def test_a_less_usual_clip(name, options, backend, tmp_path):
    assert len(assert_as_ffmpeg(make(tmp_path / name, options), backend).frames) == FRAMES


@pytest.mark.parametrize("name", ["full_tagged.mp4", "full_vp9.webm"])
def test_f1_full_range(name, media, backend):
    assert np.abs(np.subtract(read(media / "faults" / name, backend).frames, 20)).max() < 1


@pytest.mark.parametrize(
    ("name", "count"),
    [
        ("video/bt709_full_range_h264.mp4", 30),
        ("faults/anim.gif", 10),
        ("faults/opengop_cut.mp4", 35),
        ("faults/antitranspose.mp4", None),
        ("faults/raw_bgr.avi", None),
        ("video/odd_161x121_vp9.webm", 30),
    ],
)
def test_f1_and_f3_to_f6(name, count, media, backend):
    ours = assert_as_ffmpeg(media / name, backend)
    assert count in (None, len(ours.frames))
    if "full_range" in name:
        assert np.abs(ours.frames[0] - frames_by_ffmpeg(media / name)[0]).mean() < 1
    if name.endswith("gif"):
        assert [slot.position for slot in ours.slots] == list(range(0, 400_000_000, 40_000_000))


@pytest.mark.parametrize("name", ["opengop_cut.mp4", "antitranspose.mp4"])
def test_the_samples_are_ffmpegs_to_the_bit(name, media, backend, tmp_path):
    path = media / "faults" / name
    launch(f"cudaurisrc uri={path} ! video/x-raw,format=I420 ! filesink location={tmp_path}/raw")
    expected = ffmpeg(f"-noautorotate -i {path} -vsync passthrough -f rawvideo -")
    assert (tmp_path / "raw").read_bytes() == expected


def test_no_frame_is_lost_where_the_size_changes(media, backend):
    sizes = [slot.size for slot in read(media / "video/res_change.h264", backend, "width=8").slots]
    assert sizes == 49 * [(848, 464)] + 47 * [(424, 232)]


def test_joined_transport_streams_play_on(tmp_path):
    path = make(tmp_path / "a.ts", "-c:v libx264 -pix_fmt yuv420p")
    path.write_bytes(2 * path.read_bytes())
    assert assert_as_ffmpeg(path, "cpu").slots[-1].position == 59 * 40_000_000


def test_the_pixel_aspect_and_the_matrix_of_untagged_hd(tmp_path):
    [first, *_] = read(
        make(tmp_path / "a.mkv", "-aspect 12:5 -pix_fmt yuv420p"), options="width=192"
    ).frames
    assert first.shape[1] / first.shape[0] == pytest.approx(12 / 5, abs=0.01)
    coded = "-frames:v 1 -vf scale=1280:720:out_color_matrix=bt709,setparams=colorspace=unknown"
    [hd] = read(make(tmp_path / "hd.y4m", f"{coded} -pix_fmt yuv420p")).frames
    assert np.abs(np.subtract(quarters(hd), quarters(first))).max() < 4


@pytest.mark.parametrize(
    ("name", "options", "first"),
    [
        ("a.mp4", "", 80),
        ("a.mp4", "-movflags negative_cts_offsets -x264-params b-adapt=0", 80),
        ("a.mp4", "-output_ts_offset 0.5", 80),
        ("a.mkv", "-output_ts_offset 5", 5000),
        ("a.ts", "-c:v libx264", 780),
        ("a.avi", "-c:v libx264", 0),
    ],
)
def test_pts_is_that_of_gstreamers_demuxers(name, options, first, tmp_path):
    slots = read(make(tmp_path / name, f"-pix_fmt yuv420p {options}")).slots
    assert [slot.pts for slot in slots] == [(first + 40 * i) * 10**6 for i in range(FRAMES)]


@pytest.mark.parametrize("spoil", ["cut", "zeros"])
@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.ts", "a.avi", "a.flv"])
def test_f9_a_file_that_stops_early_gives_its_frames_and_a_warning(name, spoil, backend, tmp_path):
    path = make(
        tmp_path / name,
        "-vf noise=alls=9:allf=t -c:v libx264 -g 5 -pix_fmt yuv420p -movflags faststart",
    )
    data = path.read_bytes()
    kept = data[: len(data) * 6 // 10]
    path.write_bytes(kept.ljust(len(data), b"\0") if spoil == "zeros" else kept)
    ours = read(path, backend)
    assert f"{name}: it is cut short or damaged" in ours.warnings
    assert 10 < len(ours.frames) == len(frames_by_ffmpeg(path)) < FRAMES


@pytest.mark.parametrize("name", ["a.gif", "a.y4m"])
def test_f9_in_formats_that_state_no_duration(name, tmp_path):
    path = make(tmp_path / name, "-strict -1 -vf format=yuv420p,noise=alls=9:allf=t")
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 61 // 100])
    assert_as_ffmpeg(path, "cpu", "it is cut short")


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("a.mp4", b"%PDF-1.4\n" + 99 * b"x", "application/pdf, which cannot be read"),
        ("a.txt", 99 * b"Some words.\n", "no video"),
        ("a.mp4", b"\0\0\0\x18ftypmp42\0\0\0\0mp42isom", "video/quicktime that is truncated"),
        ("a.y4m", b"YUV4MPEG2 W20000 H8 F25:1 C420\nFRAME\n", "limit of 16384"),
        ("a.m3u8", b"#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\ngone.ts\n", "application/x-hls"),
    ],
    ids=range(5),
)
def test_what_cannot_be_read_is_named_with_its_kind(name, content, words, tmp_path):
    (tmp_path / name).write_bytes(content)
    error = complaint("cpu", f"cudaurisrc uri={tmp_path / name}")
    assert f"{name}: " in error and words in error


def test_no_damage_hangs_or_ends_the_process(tmp_path):
    draw = random.Random(1)
    for name in ["a.mp4", "a.mkv", "a.ts", "a.avi", "a.gif"]:
        whole = make(tmp_path / name, "-s 32x32").read_bytes()
        for _ in range(20):
            data = bytearray(whole[: draw.choice([len(whole), draw.randrange(len(whole))])])
            for _ in range(min(len(data), 10)):
                data[draw.randrange(len(data))] = draw.randrange(256)
            (tmp_path / name).write_bytes(data)
            said = complaint("cpu", f"cudaurisrc uri={tmp_path / name}")
            assert said == "" or name in said


def test_a_playlist_with_no_end_is_read_whole_and_can_be_closed(tmp_path):
    path = make(
        tmp_path / "a.m3u8",
        "-pix_fmt yuv420p -g 5 -hls_time 0.2 -hls_list_size 0 -hls_flags omit_endlist",
    )
    assert len(read(path).frames) == FRAMES
    path.write_text(re.sub(r"(DURATION|EXTINF):[\d.]+", r"\1:3000", path.read_text()))
    with Pipeline(f"cudaurisrc uri={path} ! fakesink") as pipeline, pytest.raises(TimeoutError):
        pipeline.wait(timeout=0.5)


def test_a_pipe_gives_frames_before_it_is_closed(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with (
        open(tmp_path / "pipe", "r+b", buffering=0) as writer,
        Pipeline(f"cudaurisrc uri={tmp_path}/pipe ! cudaresize backend=cpu ! appsink") as pipeline,
    ):
        writer.write(make(tmp_path / "a.mkv", "-pix_fmt yuv420p").read_bytes())
        assert pipeline.pull(timeout=60).slots[0].position == 0


def test_a_pipe_that_stays_empty_can_be_closed(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with (
        Pipeline(f"cudaurisrc uri={tmp_path}/pipe ! fakesink") as pipeline,
        pytest.raises(TimeoutError),
    ):
        pipeline.wait(timeout=0.2)


def test_a_pipe_is_read_to_its_end(tmp_path):
    data = make(tmp_path / "a.ts", "-c:v libx264 -pix_fmt yuv420p").read_bytes()
    os.mkfifo(tmp_path / "pipe")
    threading.Thread(target=(tmp_path / "pipe").write_bytes, args=[data], daemon=True).start()
    assert len(read(tmp_path / "pipe").frames) == FRAMES


@pytest.mark.parametrize(
    "wanted", ["video/x-raw,format=NV12", "video/x-raw,format=I420", "videoconvert ! pngenc"]
)
def test_upstreams_elements_get_what_they_take(wanted, backend, tmp_path):
    path = make(tmp_path / "a.mp4", "-pix_fmt yuv420p")
    launch(f"cudaurisrc uri={path} ! {wanted} ! multifilesink location={tmp_path}/%02d.out")
    assert len(list(tmp_path.glob("*.out"))) == FRAMES
    if wanted.startswith("video/"):
        pixels = "nv12" if "NV12" in wanted else "yuv420p"
        expected = ffmpeg(f"-i {path} -frames:v 1 -pix_fmt {pixels} -f rawvideo -")
        assert (tmp_path / "00.out").read_bytes() == expected


def test_a_gpu_decodes_into_cuda_memory(backend, tmp_path):
    path = make(tmp_path / "a.mp4", "-pix_fmt yuv420p")
    shown = launch(
        f"cudaurisrc uri={path} ! cudaresize backend={backend} ! fakesink", verbose=True
    ).stdout
    assert "memory:CUDAMemory" in shown if backend == "cuda" else "video/x-raw" in shown


def test_f11_hdr_passes_with_one_warning_unless_it_is_mapped(media, backend):
    path = media / "video/phone_rot90_10bit_hlg_hevc.mp4"
    plain, mapped = (read(path, backend, f"width=18 {own}") for own in ("", "tone-map=true"))
    assert plain.warnings.count("is HDR") == 1 and mapped.warnings == ""
    assert len(plain.frames) == len(mapped.frames) == 77
    assert np.ptp(mapped.frames, axis=-1).mean() > 1.2 * np.ptp(plain.frames, axis=-1).mean()
