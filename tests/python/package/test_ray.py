"""The example that spreads sources over Ray's workers, on a cluster of the test's own."""

import contextlib
import json
import os
import secrets
import signal
import socket
import subprocess
import sys
import tempfile
import threading
from collections import defaultdict
from pathlib import Path

import pytest
from camera import Camera
from PIL import Image
from samples import LEVELS, counting
from support import TIMEOUT_SECONDS, environment, launch, optional

optional("ray")

EXAMPLE = Path(__file__).resolve().parents[3] / "examples/ray_workers.py"
# Their lines overfill a pipe, so no file can end before the test has read on.
FRAMES = 1200
LEAST_JPEG = "videoscale ! video/x-raw,width=16,height=16 ! jpegenc"


@contextlib.contextmanager
def running(*command, **options):
    """Stopped at the end, or when it takes too long."""
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, **options) as process:
        limit = threading.Timer(2 * TIMEOUT_SECONDS, process.terminate)
        limit.start()
        try:
            yield process
        finally:
            limit.cancel()
            process.terminate()
            process.communicate()


@pytest.fixture(scope="module")
def cluster():
    """The environment that leads to it. It talks to nothing but the loopback address."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    # Not tmp_path, which is too long for Ray's sockets.
    with tempfile.TemporaryDirectory() as home:
        # Without this file Ray asks the clouds' metadata services where it is, statistics or not.
        Path(home, "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
        variables = environment() | {
            "HOME": home,
            "no_proxy": "127.0.0.1",
            "PYTHONUNBUFFERED": "1",
            "RAY_AUTH_TOKEN": secrets.token_hex(),
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # Keeps it to loopback, on Linux too.
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_USAGE_STATS_REPORT_URL": "",  # Or it reports that it does not report.
        }
        with running(
            *[sys.executable, "-m", "ray.scripts.scripts", "start", "--head", "--block"],
            *[f"--port={port}", f"--temp-dir={home}", "--include-dashboard=false"],
            *["--num-cpus=2", "--object-store-memory=100000000"],
            env=variables,
        ) as head:
            assert any("Ray runtime started" in line for line in head.stdout)
            yield variables | {"RAY_ADDRESS": f"127.0.0.1:{port}"}


def test_a_killed_workers_sources_are_taken_up_again(cluster, tmp_path):
    files = [tmp_path / "a.avi", tmp_path / "b.avi"]
    for file in files:
        launch(f"{counting(tmp_path, FRAMES)} ! {LEAST_JPEG} ! avimux ! filesink location={file}")

    seen = defaultdict(list)
    with (
        Camera() as camera,
        running(sys.executable, EXAMPLE, *files, camera.uri, env=cluster) as example,
    ):
        records = map(json.loads, example.stdout)
        shared, alone, live = (seen[name] for name in [*map(Path.as_uri, files), camera.uri])

        def read_until(condition):
            while not condition():
                record = next(records)
                seen[record["name"]].append(record)

        read_until(lambda: shared)
        killed = shared[0]["pid"]
        os.kill(killed, signal.SIGKILL)
        read_until(lambda: len(shared) >= FRAMES and len(alone) >= FRAMES)
        read_until(lambda: live and live[-1]["pid"] != killed)

    for own in shared, alone:
        assert [record["frame"] for record in own] == list(range(FRAMES))
        levels = [255 * record["mean"][0] for record in own]
        assert levels == pytest.approx([frame % LEVELS for frame in range(FRAMES)], abs=1.01)
    assert live[-1]["pid"] == shared[-1]["pid"] != killed
    assert len({record["pid"] for record in alone}) == 1


def test_a_folder_is_sharded(cluster, tmp_path):
    for level in range(7):
        Image.new("L", (9, 9), level).save(tmp_path / f"{level}.png")
    (tmp_path / "7.png").write_text("404")
    with running(sys.executable, EXAMPLE, tmp_path, env=cluster) as example:
        seen = sorted(map(json.loads, example.stdout), key=lambda record: record["name"])
    assert [round(255 * record["mean"][0]) for record in seen] == list(range(7))
    assert [record["pid"] == seen[0]["pid"] for record in seen] == [i % 2 == 0 for i in range(7)]
