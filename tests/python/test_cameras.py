"""The alarms of examples/watch_cameras.cpp, and of the pipeline in docs/cameras.md."""

import contextlib
import queue
import re
import shlex
import shutil
import signal
import subprocess
import threading
from collections import defaultdict
from pathlib import Path

import cv2
import numpy as np
import pytest
from camera import Camera
from support import TIMEOUT_SECONDS, environment, records, run

COMMAND = "watch-cameras"
MANUAL = Path(__file__).resolve().parents[2] / "docs" / "cameras.md"
RATE, SECONDS = 5, 7


def with_noise(picture):
    """What a sensor makes of a still scene."""
    random = np.random.default_rng(1)
    for _ in range(RATE * SECONDS):
        yield (picture + random.normal(0, 2, picture.shape)).round().clip(0, 255).astype(np.uint8)


def with_walker(frames):
    for i, frame in enumerate(frames):
        frame[100:250, 16 * i : 16 * i + 60] = 255
        yield frame


def film(path, frames):
    frames = list(frames)
    size = frames[0].shape[1::-1]
    writer = cv2.VideoWriter(
        str(path), cv2.CAP_OPENCV_MJPEG, cv2.VideoWriter_fourcc(*"MJPG"), RATE, size
    )
    for frame in frames:
        writer.write(frame)
    writer.release()
    return path


@pytest.fixture(scope="module")
def clips(media, tmp_path_factory):
    folder = tmp_path_factory.mktemp("clips")
    photo = cv2.imread(str(media / "photos" / "Landscape_1.jpg"))
    sharp = cv2.resize(photo, (640, 432), interpolation=cv2.INTER_AREA)
    scenes = {
        "still": with_noise(sharp),
        "frozen": RATE * SECONDS * [sharp],
        "blurred": with_noise(cv2.GaussianBlur(sharp, None, 4)),
        "walker": with_walker(with_noise(sharp)),
    }
    made = {name: film(folder / f"{name}.avi", frames) for name, frames in scenes.items()}
    return made | {"black": media / "video" / "black_10s_h264.mp4"}


def write_list(path, *cameras):
    """In one step, as editors do."""
    draft = path.with_suffix(".new")
    draft.write_text("".join(f"{camera}\n" for camera in cameras))
    draft.replace(path)
    return path


def alarms_of(files, folder, backend):
    """For each file's stem, the alarms that were raised."""
    finished = run(COMMAND, write_list(folder / "list.txt", *files), backend)
    print(finished.stderr)  # It names a file that was left out.
    alarms = defaultdict(set)
    for alarm, uri in re.findall(r"ALARM (\w+)  (\S+)", finished.stdout):
        alarms[Path(uri).stem].add(alarm)
    return alarms


def test_each_fault_raises_its_own_alarm(clips, tmp_path, backend):
    assert alarms_of(clips.values(), tmp_path, backend) == {
        "black_10s_h264": {"black", "frozen", "blurred"},
        "frozen": {"frozen"},
        "blurred": {"blurred"},
        "walker": {"moving"},
    }


def test_ordinary_video_is_only_moving(media, tmp_path, backend):
    names = ["nasa_709_limited_h264.mp4", "odd_161x121_vp9.webm"]
    alarms = alarms_of([media / "video" / name for name in names], tmp_path, backend)
    assert set().union(*alarms.values()) == {"moving"}


def test_the_manuals_pipeline_raises_the_same_alarms(clips):
    command = re.search(r"```sh\n(gst-launch.*?)```", MANUAL.read_text(), re.DOTALL)[1]
    files = iter([clips["black"], clips["walker"]])
    words = [
        f"uri={next(files)}" if word.startswith("uri=") else word
        for word in shlex.split(command.replace("\\\n", ""))
    ]
    events = records(run(*words).stdout)
    assert {(event["name"], event["element"], event["event"]) for event in events} == {
        ("door", "black", "opened"),
        ("door", "frozen", "opened"),
        ("door", "blurred", "opened"),
        ("yard", "moving", "opened"),
        ("door", "b", "ended"),
        ("yard", "b", "ended"),
    }


def test_the_manuals_whole_job_records_a_visit(media, models, tmp_path, backend):
    run(
        "ffmpeg",
        "-v",
        "error",
        "-t",
        19,
        "-i",
        media / "video/people.mp4",
        "-c",
        "copy",
        tmp_path / "door.mp4",
    )
    write_list(tmp_path / "cameras.txt", "door.mp4")
    for name in ["yolox_nano.onnx", "coco_labels.txt"]:
        shutil.copy(models / name, tmp_path)
    (tmp_path / "zones.json").write_text(
        re.search(r"```json\n(.*?)```", MANUAL.with_name("counting.md").read_text(), re.S)[1]
    )
    command = re.search(r"watch-cameras cameras.txt --model .*", MANUAL.read_text())[0]
    said = run(*command.split(), backend, cwd=tmp_path).stdout
    assert re.search(r"crossed door  \S+  person out", said)
    clips = [tmp_path / path for path in re.findall(r"recorded  \S+  (.*)", said)]
    assert clips and sorted(clips) == sorted((tmp_path / "clips").iterdir())
    assert all(cv2.VideoCapture(str(clip)).read()[1].shape == (432, 768, 3) for clip in clips)


def test_a_missing_file_costs_no_other(clips, tmp_path):
    cameras = write_list(tmp_path / "list.txt", tmp_path / "gone.mp4", clips["frozen"])
    finished = run(COMMAND, cameras, "cpu")
    assert "gone.mp4" in finished.stderr
    assert "ALARM frozen" in finished.stdout


def test_mistakes_are_named(tmp_path):
    assert "usage" in run(COMMAND, status=2).stderr
    assert "nowhere.txt" in run(COMMAND, tmp_path / "nowhere.txt", status=1).stderr
    assert "quantum" in run(COMMAND, write_list(tmp_path / "list.txt"), "quantum", status=1).stderr


@contextlib.contextmanager
def watching(cameras, backend):
    """Gives a function that waits for a line with some text."""
    with subprocess.Popen(
        [COMMAND, cameras, backend],
        stdout=subprocess.PIPE,
        text=True,
        env=environment() | {"no_proxy": "127.0.0.1"},
    ) as process:
        lines = queue.Queue()
        threading.Thread(target=lambda: list(map(lines.put, process.stdout)), daemon=True).start()

        def wait_for(text):
            while text not in lines.get(timeout=TIMEOUT_SECONDS):
                pass

        try:
            yield wait_for
            process.send_signal(signal.SIGINT)
            assert process.wait(TIMEOUT_SECONDS) == 0
        finally:
            process.kill()


def test_cameras_come_and_go_while_it_runs(tmp_path, backend):
    cameras = tmp_path / "list.txt"
    with (
        Camera() as first,
        Camera() as second,
        watching(write_list(cameras, first.uri), backend) as wait_for,
    ):
        wait_for(f"ALARM moving  {first.uri}")
        write_list(cameras)
        assert first.hung_up.wait(TIMEOUT_SECONDS)

        write_list(cameras, second.uri)
        wait_for(f"ALARM moving  {second.uri}")
        second.is_on.clear()
        wait_for(f"ALARM lost  {second.uri}")
        write_list(cameras, second.uri, first.uri)
        wait_for(f"ALARM moving  {first.uri}")
        second.is_on.set()
        wait_for(f"connected  {second.uri}")
