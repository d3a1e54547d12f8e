"""cudarecord's clips and snapshots, of cameras and files that show a flash at a known frame."""

import os
import resource
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest
from camera import Camera
from filming import CODINGS, GROUP, RATE, SIDE, film, frames_in, number_of, playing
from networks import complaint, flat, on
from PIL import Image
from reading import needs_ffmpeg
from support import launch, records

from cudatensor import Pipeline, probe

pytestmark = [needs_ffmpeg, pytest.mark.usefixtures("in_scratch_folder")]
FLASH = "cudaresize width=8 height=8 ! cudatensorstats ! cudatensorgate tensor=stats.mean min=0.6"


def recorder(options):
    return f"{FLASH} ! cudarecord before-seconds=1 after-seconds=1.2 {options}"


def recordings(pipeline):
    return (event for event in pipeline.events(timeout=60) if event.event in ("recorded", "failed"))


def assert_holds(path, source, first, last, coding="h264"):
    """Frame for frame, from the key frame on. Reordered frames may add a few at the end."""
    frames = frames_in(path)
    numbers = list(map(number_of, frames))
    start = first // GROUP * GROUP
    assert numbers[: last + 1 - start] == list(range(start, last + 1))
    assert numbers[-1] <= last + (1 if coding == "h264" else 7)
    assert np.array_equal(frames, frames_in(source)[numbers])
    assert probe(path).duration == pytest.approx((numbers[-1] + 1 - start) / RATE, abs=0.1)


@pytest.mark.parametrize("coding", CODINGS)
def test_a_cameras_clip_and_snapshots(coding, backend):
    """The two flashes are a second apart."""
    source = film("a.mkv", 250, [67, 92], coding)
    with (
        playing(source, coding) as (uri, _),
        Pipeline(
            on(
                backend,
                f"cudabatch ! {recorder('location=clips/{name}.mp4')}"
                f" ! cudarecord location={{event}}.jpg ! fakesink",
            )
        ) as pipeline,
    ):
        pipeline.add_source(uri, name="gate", protocols="tcp")
        events = recordings(pipeline)
        saved = [next(events) for _ in range(3)]
    assert [(e.event, e.name, e.path) for e in saved] == [
        ("recorded", "gate", path) for path in ["opened.jpg", "opened-2.jpg", "clips/gate.mp4"]
    ]
    assert os.listdir("clips") == ["gate.mp4"] and saved[2].frame == saved[0].frame
    assert_holds("clips/gate.mp4", source, 67 - 25, 92 + 29, coding)
    for event, number in zip(saved, [67, 92], strict=False):
        gray = np.asarray(Image.open(event.path).convert("L"))
        assert (gray.shape, number_of(gray), gray[SIDE // 2 :].min()) == ((SIDE, SIDE), number, 255)


def test_a_camera_that_dies_leaves_a_clip_that_plays(backend):
    source = film("a.mkv", 250, [67])
    with (
        playing(source) as (uri, server),
        Pipeline(
            on(
                backend,
                f"cudaurisrc uri={uri} protocols=tcp"
                f" ! {recorder('after-seconds=60 location=a.mp4')} ! fakesink",
            )
        ) as pipeline,
    ):
        next(event for event in pipeline.events(timeout=60) if event.event == "opened")
        server.kill()
        assert next(recordings(pipeline)).event == "recorded"
    assert_holds("a.mp4", source, 42, max(number_of(frames_in("a.mp4")[-1]), 67))


def test_a_clip_that_is_being_written_plays_after_a_kill():
    source = film("a.mkv", 250, [30])
    with playing(source) as (uri, _):
        line = on(
            "cpu",
            f"cudaurisrc uri={uri} protocols=tcp ! {recorder('after-seconds=60 location=a.mp4')}",
        )
        with subprocess.Popen(["gst-launch-1.0", "-q", *line.split(), "!", "fakesink"]) as process:
            deadline = time.monotonic() + 60
            while time.monotonic() < deadline and (
                not Path("a.mp4").exists() or Path("a.mp4").read_bytes().count(b"moof") < 3
            ):
                time.sleep(0.05)
            process.kill()
    assert_holds("a.mp4", source, 5, max(number_of(frames_in("a.mp4")[-1]), 33))


def test_a_clip_ends_though_a_gate_drops_all_later_frames():
    source = film("a.mkv", 250, [30])
    line = recorder("location=a.mp4").replace("min=0.6", "min=0.6 drop=true")
    with (
        playing(source) as (uri, _),
        Pipeline(on("cpu", f"cudaurisrc uri={uri} protocols=tcp ! {line} ! fakesink")) as pipeline,
    ):
        next(recordings(pipeline))
    assert_holds("a.mp4", source, 5, 59)


@pytest.mark.parametrize(
    ("name", "coding"),
    [
        ("in.mp4", "h264-b"),
        ("in.mkv", "h265"),
        ("in.ts", "h264-b"),
        ("in.h264", "h264"),
        ("in.avi", "h264"),
    ],
)
def test_a_files_clips(name, coding, backend):
    film(name, 240, [3, 97, 110, 230], coding)
    with Pipeline(
        on(backend, f"cudaurisrc uri={name} ! {recorder('location=a.mp4')} ! fakesink")
    ) as pipeline:
        saved = [(event.path, event.frame) for event in recordings(pipeline)]
    assert sorted(saved) == [("a-2.mp4", 97), ("a-3.mp4", 230), ("a.mp4", 3)]
    for path, first, last in [("a.mp4", 0, 33), ("a-2.mp4", 72, 140), ("a-3.mp4", 205, 239)]:
        assert_holds(path, name, first, last, coding)


def test_a_turned_video_stays_upright(backend, media):
    source = media / "video/phone_rot90_10bit_hlg_hevc.mp4"
    always = "cudaresize width=8 height=8 tone-map=false ! cudatensorgate"
    launch(
        on(
            backend,
            f"cudaurisrc uri={source} ! {always} ! cudarecord location=a.jpg"
            " ! cudarecord location=a.mp4 after-seconds=0.1 ! fakesink num-buffers=5",
        )
    )
    assert Image.open("a.jpg").size == probe("a.mp4").size == probe(source).size == (1080, 1920)


def test_a_motion_jpeg_camera_is_recorded_too():
    with (
        Camera() as camera,
        Pipeline(
            on(
                "cpu",
                f"cudaurisrc uri={camera.uri} ! cudarecord events=connected after-seconds=0.3"
                " ! fakesink",
            )
        ) as pipeline,
    ):
        event = next(recordings(pipeline))
    assert event.reason is None and probe(event.path).size == (64, 64)


@pytest.mark.parametrize(
    ("name", "stem"),
    [
        ("../../a/b", "_._.._a_b"),
        ("..", "_."),
        ("Tür {time}\n", "Tür {time}_"),
        (200 * "é" + "1", 59 * "é" + "1"),
    ],
)
def test_a_name_stays_one_file_name_and_nothing_is_overwritten(name, stem):
    os.mkdir("out")
    Path(f"out/{stem}.jpg").write_text("mine")
    with Pipeline(
        on(
            "cpu",
            f"{flat(200)} ! cudabatch name=b ! {recorder('location=out/{name}.jpg')} ! fakesink",
        )
    ) as pipeline:
        pipeline.set("b", **{"sink_0::source-name": name})
        assert [event.path for event in recordings(pipeline)] == [f"out/{stem}-2.jpg"]
    assert Path(f"out/{stem}.jpg").read_text() == "mine" and len(list(Path().rglob("*"))) == 3


@pytest.mark.parametrize(
    ("location", "cause"),
    [("in.mp4/a.mp4", "cannot make the folder"), ("a.mp4", "too large"), ("a.jpg", "too large")],
)
def test_a_failed_write_is_told_and_the_frames_go_on(location, cause):
    film("in.mp4", 100, [10, 80])
    line = on(
        "cpu",
        f"cudaurisrc uri=in.mp4 ! {recorder(f'location={location}')} ! cudatensorsink events=also",
    )
    finished = subprocess.run(
        ["sh", "-c", f"trap '' XFSZ; exec gst-launch-1.0 {line}"],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100)),
        capture_output=True,
        text=True,
        check=True,
        timeout=60,
    )
    lines = records(
        "\n".join(line for line in finished.stdout.splitlines() if line.startswith("{"))
    )
    failed = [line for line in lines if line.get("event") == "failed"]
    assert [line["frame"] for line in failed] == [10, 80] and cause in failed[0]["reason"]
    assert "cannot record" in finished.stdout + finished.stderr
    assert sum("event" not in line for line in lines) == 100 and os.listdir() == ["in.mp4"]


def test_only_events_from_before_it_count():
    launch(
        on(
            "cpu",
            f"{flat(200)} ! tee name=t ! queue ! {FLASH} ! fakesink t. ! queue"
            f" ! cudarecord location=a.jpg ! {FLASH} ! fakesink",
        )
    )
    assert os.listdir() == []


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("cudarecord", "only cudaurisrc keeps"),
        ("cudarecord location=a.avi", "must end in .mp4 or .jpg"),
        ("cudarecord location={camera}.jpg", "location holds {camera}"),
        ("cudarecord events=open", 'events has "open"'),
        ("cudaresize output=tensor ! cudarecord location=a.jpg", "set output=attach"),
    ],
)
def test_a_mistake_is_named(line, words):
    assert words in complaint("cpu", f"{flat(0)} ! {line}")


def recorded_by(line):
    with Pipeline(on("cpu", line)) as pipeline:
        return [
            (e.event, os.path.basename(e.name or ""), e.frame, e.path) for e in recordings(pipeline)
        ]


def test_an_event_from_before_the_batch_finds_its_source():
    film("dark.mkv", 40), film("lit.mkv", 40, [12])
    assert recorded_by(
        "cudabatch name=b ! cudarecord location=a.mp4 ! fakesink"
        f" cudaurisrc uri=dark.mkv ! {FLASH} ! b.sink_0 cudaurisrc uri=lit.mkv ! {FLASH} ! b.sink_1"
    ) == [("recorded", "lit.mkv", 12, "a.mp4")]


@pytest.mark.parametrize("way", ["", "! queue ! identity sleep-time=2000"])
def test_an_end_gets_the_last_frame(way):
    film("a.mkv", 40)
    line = f"cudaurisrc uri=a.mkv ! cudabatch {way} ! cudarecord events=ended location=a.jpg"
    assert recorded_by(f"{line} ! fakesink") == [("recorded", "a.mkv", 39, "a.jpg")]
    assert number_of(np.asarray(Image.open("a.jpg").convert("L"))) == 39


def test_a_clip_holds_an_event_whose_frame_is_dropped():
    film("a.mkv", 200, [50, 150])
    line = recorder("events=closed location=a.mp4").replace("min=0.6", "min=0.6 drop=true")
    saved = recorded_by(f"cudaurisrc uri=a.mkv ! {line} ! fakesink")
    assert sorted(frame for _, _, frame, _ in saved) == [51, 151]
    assert_holds("a.mp4", "a.mkv", 51 - 25, 51 + 29)


def test_behind_a_mosaic_any_sources_event_gets_a_snapshot():
    film("dark.mkv", 40), film("lit.mkv", 40, [12])
    recorded_by(
        f"cudabatch name=b ! {FLASH} ! cudaoverlay ! cudarecord location=a.jpg ! fakesink"
        " cudaurisrc uri=dark.mkv ! b. cudaurisrc uri=lit.mkv ! b."
    )
    assert [path.name for path in Path().glob("*.jpg")] == ["a.jpg"]


def test_the_frames_kept_for_snapshots_do_not_stop_a_folder():
    os.mkdir("in")
    clip = Path(film("a.mkv", 30)).read_bytes()
    for number in range(20):
        Path(f"in/{number}.mkv").write_bytes(clip)
    line = "cudafilesrc location=in workers=4 max-memory=3310000 ! cudarecord location=a.jpg"
    with Pipeline(on("cpu", f"{line} ! appsink")) as pipeline:
        assert (
            sum(len(batch.slots) for batch in iter(lambda: pipeline.pull(timeout=60), None)) == 600
        )
