"""Outputs that go away or fill up, as the programs meet them."""

import os
import resource
import select
import shlex
import signal
import socket
import subprocess

import pytest
from PIL import Image
from support import TIMEOUT_SECONDS, launch, records, run

FRAMES = "videotestsrc num-buffers=3 ! cudaresize backend=cpu width=64 height=64"


@pytest.fixture
def closed_pipe():
    reader, writer = os.pipe()
    os.close(reader)
    yield writer
    os.close(writer)


@pytest.mark.parametrize("rest", ["cudatensorsink", "cudatensorgate ! cudatensorsink events=only"])
def test_a_closed_pipe_is_an_error_of_the_sink(closed_pipe, rest):
    finished = launch(f"{FRAMES} ! {rest}", stdout=closed_pipe, status=None)
    assert finished.returncode > 0
    assert "cannot write standard output: Broken pipe" in finished.stderr


def test_a_limit_on_file_size_is_an_error_of_the_sink(tmp_path, monkeypatch):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (400, 400))

    # The plugin registry and Orc's generated code are files too.
    monkeypatch.setenv("ORC_CODE", "backup")
    launch(f"{FRAMES} ! fakesink")
    sink = f"cudatensorsink location={tmp_path}/out"
    finished = launch(f"{FRAMES} ! {sink}", preexec_fn=limit, status=None)
    assert finished.returncode > 0
    assert "out: File too large" in finished.stderr
    assert [line["frame"] for line in records((tmp_path / "out").read_text())] == [0, 1]


def test_a_non_blocking_pipe_loses_nothing():
    reader, writer = os.pipe()
    os.set_blocking(writer, False)
    command = shlex.split(f"gst-launch-1.0 -q {FRAMES} ! cudatensorsink tensors=image")
    with subprocess.Popen(command, stdout=writer) as process, open(reader, "rb", 0) as pipe:
        os.close(writer)
        # In small sips, so that the pipe is full most of the time.
        lines = records(b"".join(iter(lambda: pipe.read(16), b"")))
        assert process.wait(TIMEOUT_SECONDS) == 0
    assert [len(line["image"]) for line in lines] == [3, 3, 3]


@pytest.mark.parametrize(
    "make_ends", [os.pipe, lambda: [end.detach() for end in socket.socketpair()]]
)
def test_ctrl_c_works_while_the_reader_stalls(make_ends):
    reader, writer = make_ends()
    # One line is more than the pipe holds.
    command = shlex.split(
        "gst-launch-1.0 -q videotestsrc ! cudaresize backend=cpu width=256 height=256"
        " ! cudatensorsink tensors=image"
    )
    with subprocess.Popen(command, stdout=writer) as process, open(reader, "rb", 0) as pipe:
        os.close(writer)
        assert select.select([pipe], [], [], TIMEOUT_SECONDS)[0]
        process.send_signal(signal.SIGINT)
        assert process.wait(TIMEOUT_SECONDS) == 0


def test_help_that_cannot_be_written_is_an_error(closed_pipe):
    with open("/dev/full", "w") as full:
        for output, cause in [(closed_pipe, "Broken pipe"), (full, "No space left")]:
            finished = run("cudatensor-resize", "--help", stdout=output, status=2)
            assert f"cannot write standard output: {cause}" in finished.stderr


def test_pictures_are_resized_though_no_one_reads_the_complaints(closed_pipe, tmp_path):
    (tmp_path / "a.png").write_text("no picture")
    Image.new("RGB", (4, 4)).save(tmp_path / "b.png")
    options = ("--backend", "cpu", "-i", tmp_path, "-o", tmp_path / "out")
    run("cudatensor-resize", *options, stderr=closed_pipe, status=1)
    assert os.listdir(tmp_path / "out") == ["b.png"]


def test_a_files_name_cannot_steer_the_terminal(tmp_path):
    (tmp_path / os.fsdecode(b"\x1b[2J\n\xff%n.png")).write_text("no picture")
    options = ("--backend", "cpu", "-i", tmp_path, "-o", tmp_path / "out")
    complaint, _summary = run("cudatensor-resize", *options, status=1).stderr.splitlines()
    assert r"/\x1b[2J\x0a\xff%n.png: " in complaint


class TestWatchCameras:
    def watch(self, folder, *lines, **options):
        (folder / "list.txt").write_text("".join(f"{line}\n" for line in lines))
        return run("watch-cameras", folder / "list.txt", "cpu", status=1, **options).stderr

    def test_it_ends_if_nothing_can_be_played(self, tmp_path):
        (tmp_path / "text.mp4").write_text("no video")
        complaints = self.watch(tmp_path, tmp_path / "gone.mp4", tmp_path / "text.mp4")
        for text in ("gone.mp4: ", "text.mp4: ", "nothing in the list can be played"):
            assert text in complaints
        assert "nothing in the list can be played" in self.watch(tmp_path, "nosuch://camera")

    def test_an_alarm_that_cannot_be_written_is_an_error(self, tmp_path, closed_pipe):
        launch(
            "videotestsrc num-buffers=4 pattern=black ! video/x-raw,framerate=1/1 ! jpegenc"
            f" ! avimux ! filesink location={tmp_path}/black.avi"
        )
        assert "Broken pipe" in self.watch(tmp_path, tmp_path / "black.avi", stdout=closed_pipe)
