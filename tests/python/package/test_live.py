"""What cudaurisrc makes of real streams: their times, their security, and a slow consumer."""

import contextlib
import functools
import http.server
import itertools
import os
import subprocess
import threading
import time
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import pytest
from camera import Camera
from filming import CODINGS, RATE, film, number_of, playing
from networks import complaint, on
from reading import ffmpeg, needs_ffmpeg
from support import launch

from cudatensor import Pipeline

pytestmark = [needs_ffmpeg, pytest.mark.usefixtures("in_scratch_folder")]
GRAY = "cudaresize color=gray dtype=uint8 ! appsink max-buffers=1"


def frames_of(pipeline):
    while (batch := pipeline.pull(timeout=60)) is not None:
        for slot, image in zip(batch.slots, batch["image"].numpy(), strict=False):
            yield slot, number_of(image[0])


@contextlib.contextmanager
def website(handler=None):
    """Serves the working directory on the loopback address, without ranges."""

    class Quiet(http.server.SimpleHTTPRequestHandler):
        def log_message(self, *_):
            pass

    with http.server.ThreadingHTTPServer(
        ("127.0.0.1", 0), handler or functools.partial(Quiet, directory=os.getcwd())
    ) as server:
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.fixture(autouse=True)
def no_proxy(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")


@pytest.mark.parametrize("coding", CODINGS)
def test_frames_come_in_order_and_again_after_a_return(coding, backend):
    with (
        playing(film("a.mkv", 40, coding=coding), coding) as (uri, _),
        Pipeline(
            on(backend, f"cudaurisrc uri={uri} protocols=tcp reconnect-interval=1000000 ! {GRAY}")
        ) as own,
    ):
        seen = frames_of(own)
        # The first time, starting the GPU may cost frames.
        next(number for _, number in seen if number == 39)
        slots, numbers = zip(*itertools.islice(seen, 40), strict=True)
    assert list(numbers) == list(range(40))
    assert [slot.discont for slot in slots] == [True] + 39 * [False]
    assert np.diff([slot.pts for slot in slots]) == pytest.approx(1e9 / RATE, abs=2e7)


def test_m1_a_slow_consumer_gets_the_newest_frames_and_sees_the_gap(backend):
    with (
        playing(film("a.mkv", 250)) as (uri, _),
        Pipeline(
            on(
                backend,
                f"cudaurisrc uri={uri} protocols=tcp ! cudaresize name=r color=gray dtype=uint8"
                " ! fakesink",
            )
        ) as own,
    ):
        seen = []

        def dawdle(batch):
            seen.append(
                (batch.slots[0], number_of(batch["image"].numpy()[0, 0]), datetime.now(UTC))
            )
            time.sleep(0.8) if len(seen) < 5 else own.end()

        own.on_batch("r", dawdle)
        own.wait(timeout=60)
    for (before, first, _), (slot, number, taken) in itertools.pairwise(seen[1:5]):
        assert number - first >= 10 and slot.discont
        assert (slot.time - before.time).total_seconds() == pytest.approx(
            (number - first) / RATE, abs=0.3
        )
        assert (taken - slot.time).total_seconds() < 0.6


def test_m2_hls_keeps_its_own_spacing(backend):
    film("a.m3u8", 60, coding="h264-b", options="-hls_time 0.8 -hls_list_size 0")
    with (
        website() as site,
        Pipeline(
            on(backend, f"cudaurisrc uri={site}/a.m3u8 ! cudabatch max-rate=5 ! {GRAY}")
        ) as own,
    ):
        slots, numbers = zip(*itertools.islice(frames_of(own), 6), strict=True)
    assert list(np.diff(numbers)[2:]) == [5, 5, 5]
    assert list(np.diff([slot.pts for slot in slots])[2:]) == 3 * [200_000_000]
    assert (slots[5].time - slots[2].time).total_seconds() == pytest.approx(0.6, abs=0.15)


@pytest.mark.parametrize(
    ("name", "sampling", "numbers"),
    [("a.mp4", "", range(60)), ("a.mp4", "count=3", [0, 20, 40]), ("a.m3u8", "", range(60))],
)
def test_a_url_that_is_not_live_is_read_as_a_file(name, sampling, numbers, backend):
    film(name, 60, coding="h264-b")
    with website() as site:
        with Pipeline(
            on(backend, f"cudaurisrc uri={site}/{name} live=false {sampling} ! {GRAY}")
        ) as own:
            assert [(slot.position, n) for slot, n in frames_of(own)] == [
                (n * 10**9 // RATE, n) for n in numbers
            ]
        assert "404" in complaint("cpu", f"cudaurisrc uri={site}/gone.mp4 live=false")


@pytest.mark.parametrize("name", ["a.ts", "a.mkv", "a.mpg"])
def test_mpeg_2_loses_no_frame(name, backend):
    """In a program stream, most packets have no PTS."""
    ffmpeg(f"-i {film('in.mkv', 30)} -c:v mpeg2video -bf 2 {name}")
    with (
        website() as site,
        Pipeline(
            on(backend, f"cudaurisrc uri={site}/{name} reconnect-interval=1000000 ! {GRAY}")
        ) as own,
    ):
        numbers = (number for _, number in frames_of(own))
        # The first time, starting the GPU may cost frames.
        next(number for number in numbers if number == 29)
        assert list(itertools.islice(numbers, 30)) == list(range(30))


def test_a_stream_catches_up_after_a_pause_in_the_network():
    stream = Path(film("a.ts", 125, options="-muxrate 376k")).read_bytes()
    piece = 376_000 // 8 // RATE
    sent = {}

    class Pausing(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.end_headers()
            start = time.monotonic()
            with contextlib.suppress(OSError):
                for i in range(len(stream) // piece + 1):
                    time.sleep(
                        max(start + (85 if 35 <= i < 85 else i) / RATE - time.monotonic(), 0)
                    )
                    sent.setdefault(i, time.monotonic())
                    self.wfile.write(stream[i * piece :][:piece])

    with (
        website(Pausing) as site,
        Pipeline(on("cpu", f"cudaurisrc uri={site}/a.ts ! {GRAY}")) as own,
    ):
        number = next(number for _, number in frames_of(own) if number >= 105)
        assert max(sent) - number < 0.6 * 50


def test_a_sink_that_shows_frames_later_is_not_slow():
    with (
        playing(film("a.mkv", 250)) as (uri, _),
        Pipeline(
            on("cpu", f"cudaurisrc uri={uri} protocols=tcp ! {GRAY} sync=true ts-offset=900000000")
        ) as own,
    ):
        numbers = [number for _, number in itertools.islice(frames_of(own), 20)]
    assert list(np.diff(numbers[5:])) == 14 * [1]


def test_m6_a_cameras_decoder_prints_nothing(backend):
    with playing(film("a.mkv", 250)) as (uri, _):
        finished = launch(
            f"cudaurisrc uri={uri} ! cudaresize backend={backend} ! fakesink num-buffers=3"
        )
    assert finished.stdout + finished.stderr == ""


def first_event(properties):
    with Pipeline(f"cudaurisrc {properties} ! fakesink") as pipeline:
        event = next(pipeline.events(timeout=60))
    return event.reason or event.event


def test_m7_digest_authentication():
    with playing(film("a.mkv", 250), scheme="digest", login=["admin", "p@ss"]) as (uri, _):
        assert first_event(f"uri={uri.replace('//', '//admin:p@ss@')}") == "connected"
        assert "password is wrong" in first_event(f"uri={uri.replace('//', '//admin:pass@')}")


def test_m7_rtsps_trusts_only_a_known_certificate():
    making = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=camera"
    making += " -addext subjectAltName=IP:127.0.0.1 -keyout key -out ca.pem"
    subprocess.run(["openssl", *making.split()], check=True, capture_output=True)
    Path("own.pem").write_text(Path("ca.pem").read_text() + Path("key").read_text())
    with playing(film("a.mkv", 250), login=["admin", "pass"], CAMERA_PEM="own.pem") as (uri, _):
        secure = f"uri={uri.replace('rtsp://', 'rtsps://admin:pass@')} protocols=tcp"
        assert first_event(f"{secure} tls-ca-file=ca.pem") == "connected"
        assert "certificate" in first_event(secure)


def test_captured_is_the_cameras_own_clock():
    with (
        playing(film("a.mkv", 250)) as (uri, _),
        Pipeline(on("cpu", f"cudaurisrc uri={uri} protocols=tcp ! {GRAY}")) as own,
    ):
        slots = list(itertools.islice((slot for slot, _ in frames_of(own) if slot.captured), 3))
    # The jitter buffer holds each frame for its latency.
    assert all(0 < (slot.time - slot.captured).total_seconds() < 1 for slot in slots)
    assert (slots[2].captured - slots[1].captured).total_seconds() == pytest.approx(
        1 / RATE, abs=0.002
    )


def test_health_tells_of_each_source(backend):
    with (
        playing(film("a.mkv", 250)) as (uri, _),
        Camera() as thinned,
        Camera() as absent,
        Pipeline(on(backend, "cudabatch name=b health-seconds=1 ! fakesink")) as own,
    ):
        absent.is_on.clear()
        for name, source in {"steady": uri, "thinned": thinned.uri, "absent": absent.uri}.items():
            own.add_source(source, name=name, protocols="tcp")
        own.set("b", **{"sink_1::max-rate": 5})
        events = own.events(timeout=60)
        for _ in range(2):
            next(event for event in events if event.event == "connected")
        health = {
            e.name: e for e in itertools.islice((e for e in events if e.event == "health"), 9)
        }
    assert (health["steady"].fps, health["steady"].dropped) == (pytest.approx(RATE, abs=5), 0)
    assert 0 < health["steady"].delay < 0.3
    assert health["thinned"].fps - health["thinned"].dropped == pytest.approx(5, abs=2)
    assert (health["absent"].fps, health["absent"].delay, health["absent"].source) == (0, None, 2)


def test_motion_jpeg_is_decoded_where_the_pipeline_works(backend):
    with (
        Camera() as camera,
        Pipeline(
            on(backend, f"cudaurisrc uri={camera.uri} ! cudaresize output=attach ! appsink")
        ) as own,
    ):
        frame = own.pull(timeout=60).frame(0)
    assert frame.device.startswith(backend)
    sent = (
        np.random.default_rng(seed).integers(0, 256, (64, 64, 3), np.uint8) for seed in range(250)
    )
    assert (
        min(
            np.abs(frame.numpy() @ [0.299, 0.587, 0.114] - own @ [0.114, 0.587, 0.299]).mean()
            for own in sent
        )
        < 3
    )
