"""Measures the rows that run YOLOX-Nano, from the frames to their objects on the host."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from pipelines import CLIP_FRAMES, HEIGHT, ON_CARD, WIDTH
from results import OURS, Result
from rows import Row
from throughput import Launcher, PipelineError

import kernels

DATA = Path(os.environ.get("CUDATENSOR_TEST_DATA", Path(__file__).resolve().parents[2] / "shared"))
MODEL = DATA / "models/yolox_nano_dynamic.onnx"
SIDE = 416
RESIZE = f"cudaresize preset=yolox width={SIDE} height={SIDE}"
PEER = "Python callback"


def clip_in(folder: Path) -> Path:
    """1080p H.264 that starts with a person in view. It is made at the first call."""
    clip = folder / "people.h264"
    if not clip.is_file():
        coding = (
            f"-vf trim=7,setpts=N/30/TB,scale={WIDTH}:{HEIGHT} -r 30 -frames:v {CLIP_FRAMES}"
            " -c:v libx264 -preset veryfast -b:v 800k -pix_fmt yuv420p -f h264 -"
        )
        source = ["-stream_loop", "2", "-i", str(DATA / "media/video/people.mp4")]
        clip.write_bytes(
            subprocess.check_output(["ffmpeg", "-v", "error", *source, *coding.split()])
        )
    return clip


def feeding(chain: str, clip: Path, streams: int, repeats: int | None) -> str:
    """Each stream is the clip, or its first frame so many times."""
    source = f'filesrc location="{clip}" ! h264parse ! nvh264dec ! {ON_CARD}'
    if repeats:
        source += f" ! imagefreeze num-buffers={repeats}"
    if streams == 1:
        return f"{source} ! {chain}"
    branches = " ".join(f"{source} ! b.sink_{i}" for i in range(streams))
    return f"cudabatch name=b batch-size={streams} ! {chain} {branches}"


def detection(provider: str, sink: str) -> str:
    return f'{RESIZE} ! cudainfer provider={provider} model="{MODEL}" ! cudadetect ! {sink}'


def run_to_lines(launcher: Launcher, pipeline: str) -> tuple[float, list[Any]]:
    """The seconds, and the lines that the pipeline's sink writes to the file `@`."""
    with tempfile.NamedTemporaryFile("r") as file:
        report = launcher.run(pipeline.replace("location=@", f"location={file.name}"))
        if report is None:
            raise kernels.ProgramError("they need nvh264dec and cudainfer")
        return report["seconds"], [json.loads(line) for line in file]


def measure_row(launcher: Launcher, programs: Path, row: Row, expected: list[float]) -> Result:
    streams, frames = row.parameters["streams"], row.parameters["frames"]
    clip, repeats = clip_in(programs), frames if row.family == "on_card" else None
    # Without a queue, the sink waits for each frame's boxes before the next frame starts.
    sink = "queue max-size-buffers=2 ! cudatrack ! " * (streams > 1) + "cudatensorsink location=@"
    seconds, lines = run_to_lines(
        launcher, feeding(detection("cuda", sink), clip, streams, repeats)
    )
    firsts = [line["objects"] for line in lines if line["frame"] == 0 or repeats]
    is_right = len(lines) == streams * frames and all(
        found and np.allclose(found[0]["box"], expected, atol=2) for found in firsts
    )
    result = Result()
    result.add(OURS, seconds * 1e6 / len(lines) if is_right else None)
    if repeats:
        command = programs / "model_bench", MODEL, str(streams), str(SIDE)
        alone = json.loads(kernels.output_of(*command))
        result.floor = alone["queued" if streams > 1 else "awaited"] / streams
        return result

    decoders = " ".join([feeding("fakesink", clip, 1, None)] * streams)
    result.floor = launcher.run(decoders)["seconds"] * 1e6 / (streams * frames)
    script = Path(__file__).with_name("python_detector.py")
    line = feeding(f"{RESIZE} name=resize output=attach ! appsink", clip, streams, None)
    if peer := json.loads(kernels.output_of("python3", script, MODEL, line)):
        result.add(PEER, peer["time"] if np.allclose(peer["box"], expected, atol=2) else None)
    else:
        result.absent.append(PEER)
    return result


def measure(programs: Path, rows: list[Row]) -> tuple[str, dict[str, Result]]:
    """GStreamer's version, and each row's result."""
    if not MODEL.is_file():
        raise kernels.ProgramError(f"there is no {MODEL}; set CUDATENSOR_TEST_DATA")
    results = {}
    with Launcher(programs) as launcher:
        on_cpu = feeding(detection("cpu", "cudatensorsink location=@"), clip_in(programs), 1, 1)
        expected = run_to_lines(launcher, on_cpu)[1][0]["objects"][0]["box"]
        for row in rows:
            print(f"Measuring {row.name}", file=sys.stderr)
            try:
                results[row.name] = measure_row(launcher, programs, row, expected)
            except PipelineError as error:
                print(f"{row.name} failed: {error}", file=sys.stderr)
                results[row.name] = Result(wrong=[OURS])
    return launcher.version, results
