"""Measures the rows that read a folder with cudafilesrc, into `preset=imagenet`."""

import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from file_peers import imagenet
from models import DATA
from PIL import Image
from pipelines import HEIGHT, ON_CARD, WIDTH
from results import OURS, Result
from rows import Row
from throughput import RUNS, Launcher

import kernels

RATE, GROUP = 30, 60
PHOTOS = ["Landscape_1.jpg", "chelsea.png", "flower_420_progr.jpg", "rocket.jpg"]
BATCH = 32


def make_pictures(folder: Path, files: int, width: int, height: int) -> None:
    """Copies of 40 parts of real photos."""
    for number in range(files):
        path = folder / f"{number:05}.jpg"
        if number >= 40:
            shutil.copy(folder / f"{number % 40:05}.jpg", path)
            continue
        photo = Image.open(DATA / "media/photos" / PHOTOS[number % len(PHOTOS)]).convert("RGB")
        part = (2 * number, number, *photo.size)
        photo.resize((width, height), box=part).save(path, quality=90)


def ffmpeg(*words: str | Path) -> None:
    subprocess.run(["ffmpeg", "-v", "error", "-y", *words], check=True)


def clip_in(folder: Path, name: str = "people-10s.mp4", options: str = "") -> Path:
    """10 s of a real scene in 1080p at 4 Mbit/s. It is made at the first call."""
    if not (folder / name).is_file():
        coding = (
            f"-vf trim=5,setpts=N/{RATE}/TB,scale={WIDTH}:{HEIGHT} -r {RATE} -frames:v {10 * RATE}"
            f" -c:v libx264 -preset veryfast -b:v 4M -g {GROUP} -sc_threshold 0 {options}"
        )
        ffmpeg("-i", DATA / "media/video/people.mp4", *coding.split(), folder / name)
    return folder / name


def make_videos(folder: Path, clip: Path, files: int, seconds: int) -> None:
    ffmpeg("-stream_loop", str(seconds // 10 - 1), "-i", clip, "-c", "copy", folder / "00000.mp4")
    for number in range(1, files):
        shutil.copy(folder / "00000.mp4", folder / f"{number:05}.mp4")


def ours(location: Path, backend: str, options: str = "", sink: str = "fakesink") -> str:
    return (
        f'cudafilesrc backend={backend} location="{location}" {options}'
        f" ! cudaresize backend={backend} preset=imagenet ! {sink}"
    )


def images_of(launcher: Launcher, location: Path, backend: str, options: str) -> Any:
    with tempfile.TemporaryDirectory() as folder:
        launcher.run(ours(location, backend, options, f"cudatensorsink location={folder}/a.npy"))
        return np.load(f"{folder}/a.npy", mmap_mode="r")


def seconds_of(launcher: Launcher, pipeline: str, runs: int) -> tuple[float, float]:
    """The medians: from the first batch on, and in all."""
    reports = [launcher.run(pipeline) for _ in range(runs)]
    return (
        statistics.median(report["seconds"] for report in reports),
        statistics.median(report["seconds"] + report["start_seconds"] for report in reports),
    )


def add_peer(result: Result, name: str, folder: Path, count: int = 0) -> None:
    script = Path(__file__).with_name("file_peers.py")
    time = json.loads(
        kernels.output_of(
            sys.executable if name in ("Pillow", "PyAV") else "python3",
            script,
            name,
            folder,
            str(count),
            on_cpu=True,
        )
    )
    if name == "nvJPEG":
        result.floor = time
    elif time is None:
        result.absent.append(name)
    else:
        result.add(name, time)


def measure_pictures(launcher: Launcher, folder: Path, row: Row, backend: str) -> Result:
    make_pictures(folder, **row.parameters)
    files = sorted(folder.iterdir())
    expected = np.stack([imagenet(Image.open(file)) for file in files[::999]])
    # Pillow rounds, and filters the chroma twice, which shows at sharp edges between colours.
    error = np.abs(images_of(launcher, folder, backend, "shard=0/999") - expected)
    is_right = error.mean(axis=(1, 2, 3)).max() < 1 / 255 / 0.224
    steady, whole = seconds_of(launcher, ours(folder, backend), RUNS if backend == "cuda" else 1)
    result = Result(figures={"seconds": whole})
    result.add(OURS, 1e6 * steady / (len(files) - BATCH) if is_right else None)
    for peer in ["torchvision", "nvJPEG"] if backend == "cuda" else ["Pillow"]:
        add_peer(result, peer, folder)
    return result


def measure_videos(launcher: Launcher, folder: Path, row: Row, backend: str, clip: Path) -> Result:
    files, seconds, count = (row.parameters[name] for name in ("files", "seconds", "count"))
    make_videos(folder, clip, files, seconds)
    chosen = [i * seconds * RATE // count for i in range(count)]
    expected = images_of(launcher, clip, backend, "")[np.mod(chosen, 10 * RATE)]
    found = images_of(launcher, folder, backend, f"count={count} shard=0/9")
    is_right = np.array_equal(found, np.tile(expected, (len(range(0, files, 9)), 1, 1, 1)))
    _, whole = seconds_of(
        launcher, ours(folder, backend, f"count={count}"), RUNS if files == 1 else 1
    )
    result = Result(figures={"seconds": whole})
    result.add(OURS, 1e6 * whole / (files * count) if is_right else None)
    if backend == "cpu":
        add_peer(result, "PyAV", folder, count)
    elif files == 1:
        result.add("decoding all", 1e6 * seconds_of(launcher, ours(folder, backend), 1)[1] / count)
    else:
        raw = folder / "clip.h264"
        ffmpeg("-stream_loop", "1", "-i", clip, "-c", "copy", raw)
        decoders = 16 * f'filesrc location="{raw}" ! h264parse ! nvh264dec ! {ON_CARD} ! fakesink '
        per_frame = seconds_of(launcher, decoders, 1)[0] / (16 * 20 * RATE)
        needed = sum({frame // GROUP: frame % GROUP + 1 for frame in chosen}.values())
        result.floor = 1e6 * per_frame * needed / count
    return result


def measure(
    programs: Path, rows: list[Row], backend: str = "cuda"
) -> tuple[str, dict[str, Result]]:
    """GStreamer's version, and each row's result."""
    if not (DATA / "media").is_dir():
        raise kernels.ProgramError(f"there is no {DATA}/media; set CUDATENSOR_TEST_DATA")
    results = {}
    with Launcher(programs, on_cpu=backend == "cpu") as launcher:
        for row in rows:
            print(f"Measuring {row.name}", file=sys.stderr)
            with tempfile.TemporaryDirectory() as folder:
                if row.family == "pictures":
                    results[row.name] = measure_pictures(launcher, Path(folder), row, backend)
                else:
                    results[row.name] = measure_videos(
                        launcher, Path(folder), row, backend, clip_in(programs)
                    )
    return launcher.version, results


def measure_on_cpu(programs: Path, rows: list[Row]) -> tuple[str, dict[str, Result]]:
    """With all of each contender's threads on one core."""
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, [min(cores)])
    try:
        return measure(programs, rows, "cpu")
    finally:
        os.sched_setaffinity(0, cores)
