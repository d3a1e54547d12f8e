"""Measures the rows of real cameras: RTSP servers in processes of their own, through a model."""

import contextlib
import json
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from files import clip_in, ffmpeg
from models import detection
from results import OURS, Result
from rows import Row
from throughput import Launcher

import kernels

CAMERAS_OF_A_SERVER = 16
ZONES = {
    "size": [768, 432],
    "zones": [{"name": "table", "polygon": [[380, 300], [560, 300], [560, 432], [380, 432]]}],
    "lines": [{"name": "door", "from": [600, 0], "to": [600, 432]}],
}
# From a kill to the servers' return, and on to the next. A camera over UDP is missed after 5 s.
DOWN_SECONDS, UP_SECONDS = 2, 10


class Server:
    """Each of its clients gets a stream of its own."""

    def __init__(self, program: Path, clip: Path, port: int) -> None:
        self.uri = f"rtsp://127.0.0.1:{port}/video"
        footage = f'filesrc location="{clip}" ! matroskademux ! h264parse ! rtph264pay name=pay0'
        self.command = [str(program), "rtsp", str(port), footage]
        self.start()

    def start(self) -> None:
        self.process = subprocess.Popen(self.command, stdout=subprocess.PIPE)
        if not (self.process.stdout and self.process.stdout.readline()):
            raise kernels.ProgramError("a camera's server does not start")

    def kill(self) -> None:
        self.process.kill()
        self.process.communicate()


@contextlib.contextmanager
def serving(program: Path, clip: Path) -> Iterator[Server]:
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        reserved.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        server = Server(program, clip, reserved.getsockname()[1])
        try:
            yield server
        finally:
            server.kill()


def pipeline_of(uris: list[str], folder: Path, provider: str) -> str:
    (folder / "zones.json").write_text(json.dumps(ZONES))
    rest = (
        f'queue max-size-buffers=2 ! cudatrack ! cudazones location="{folder}/zones.json"'
        f' ! cudatensorsink name=out location="{folder}/lines"'
    )
    sources = (f"cudaurisrc name=camera{i} uri={uri} ! b.sink_{i}" for i, uri in enumerate(uris))
    return f"cudabatch name=b ! {detection(provider, rest)} {' '.join(sources)}"


def measure_row(programs: Path, row: Row, clip: Path, provider: str = "cuda") -> Result:
    cameras, steady, seconds, outages = (
        row.parameters[name] for name in ("cameras", "steady", "seconds", "outages")
    )
    with contextlib.ExitStack() as stack:
        servers = [
            stack.enter_context(serving(programs.parent / "tests/mock_camera", clip))
            for _ in range(0, cameras, CAMERAS_OF_A_SERVER)
        ]
        uris = [servers[i // CAMERAS_OF_A_SERVER].uri for i in range(cameras)]
        command = [
            str(programs / "camera_bench"),
            str(cameras),
            str(steady),
            pipeline_of(uris, clip.parent, provider),
        ]
        viewer = stack.enter_context(
            subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        )
        if not (viewer.stdout and (start := viewer.stdout.readline())):
            raise kernels.ProgramError("camera_bench failed")
        time.sleep(seconds)
        for _ in range(outages):
            for server in (failing := servers[steady // CAMERAS_OF_A_SERVER :]):
                server.kill()
            time.sleep(DOWN_SECONDS)
            for server in failing:
                server.start()
            time.sleep(UP_SECONDS)
        if not (report := viewer.communicate()[0]):
            raise kernels.ProgramError("camera_bench failed")
    result = Result(figures=json.loads(start) | json.loads(report))
    if result.figures["returns"] != outages * (cameras - steady):
        result.wrong.append(OURS)
    return result


def measure(programs: Path, rows: list[Row]) -> tuple[str, dict[str, Result]]:
    """GStreamer's version, and each row's result."""
    if not (programs.parent / "tests/mock_camera").is_file():
        raise kernels.ProgramError("they need the tests' server; run ./dev build -Dtests=enabled")
    results = {}
    with tempfile.TemporaryDirectory() as folder:
        clip = Path(folder, "camera.mkv")
        ffmpeg(
            "-stream_loop", "17", "-i", clip_in(programs, "camera.mp4", "-bf 0"), "-c", "copy", clip
        )
        for row in rows:
            print(f"Measuring {row.name}", file=sys.stderr)
            results[row.name] = measure_row(programs, row, clip)
    with Launcher(programs) as launcher:
        return launcher.version, results
