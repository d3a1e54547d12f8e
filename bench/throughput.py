"""Measures the rows that are pipelines."""

import json
import statistics
import subprocess
import sys
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import pictures
from pipelines import CLIP_FRAMES, DOWNLOAD, FRAME_BYTES, SIDE, WIDTH, Workload, clip_in
from results import OURS, Result
from rows import Row

import kernels

FAMILIES = {"on_card", "from_host", "decoded"}
RUNS = 3
CHECKED_FRAMES = 2
MIB = 1 << 20


class PipelineError(kernels.ProgramError):
    """One pipeline failed. Others can still run."""


class Launcher:
    """One pipeline_bench for many pipelines, as CUDA takes a while to start."""

    def __init__(self, programs: Path, *options: str, on_cpu: bool = False) -> None:
        self.process = subprocess.Popen(
            [programs / "pipeline_bench", *options],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=kernels.ONE_THREAD if on_cpu else None,
            text=True,
        )
        self.version = self.answer()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.process.communicate()

    def answer(self) -> str:
        assert self.process.stdout
        if line := self.process.stdout.readline().strip():
            return line
        raise kernels.ProgramError("pipeline_bench failed")

    def run(self, pipeline: str) -> Any:
        """Its report; None if one of its elements is not installed."""
        print(pipeline, file=self.process.stdin, flush=True)
        report = json.loads(self.answer())
        if report and "error" in report:
            raise PipelineError(report["error"])
        return report


def check(launcher: Launcher, full: Workload) -> dict[str, bool | None]:
    """Whether each contender's first images are right; None for one that cannot run."""
    load = replace(full, frames=CHECKED_FRAMES)
    verdicts: dict[str, bool | None] = {OURS: None, load.peer_name: None}
    with tempfile.TemporaryDirectory() as folder:

        def to_file(name: object, is_on_card: bool = False) -> str:
            return f"{DOWNLOAD} ! " * is_on_card + f'filesink location="{folder}/{name}"'

        def read(name: object, dtype: type = np.uint8) -> Any:
            return np.fromfile(f"{folder}/{name}", dtype)

        if not launcher.run(f"{load.source()} ! {to_file('frames', load.family != 'from_host')}"):
            return verdicts
        frames = read("frames").reshape(CHECKED_FRAMES, -1, WIDTH)
        expected = np.stack([pictures.letterbox(frame, SIDE, pictures.BT709) for frame in frames])
        expected = expected.astype(np.float32)

        if launcher.run(load.ours(to_file(OURS))):
            dtype, scale = (np.float16, 255) if load.analyzed else (np.uint8, 1)
            batches = read(OURS, dtype).reshape(CHECKED_FRAMES, load.streams, 3, SIDE, SIDE)
            verdicts[OURS] = all(
                pictures.is_rounded(images * np.float32(scale), expected)
                for images in batches.swapaxes(0, 1)
            )
        if launcher.run(load.peer(lambda i: to_file(i, not load.on_cpu))):
            verdicts[load.peer_name] = all(
                pictures.is_roughly(read(i).reshape(expected.shape), expected)
                for i in range(load.streams)
            )
    return verdicts


def time_per_frame(launcher: Launcher, load: Workload, pipeline: str) -> tuple[float, float]:
    """The median, in microseconds: on the clock, and of all threads' time on the CPU."""
    # A run of the decoders takes seconds, and hardly varies.
    reports = [launcher.run(pipeline) for _ in range(1 if load.family == "decoded" else RUNS)]
    wall, cpu = (
        statistics.median(report[key] for report in reports) * 1e6 / (load.streams * load.frames)
        for key in ("seconds", "cpu_seconds")
    )
    return wall, cpu


def measure_row(launcher: Launcher, load: Workload) -> Result:
    result = Result()
    for name, is_right in check(launcher, load).items():
        if not is_right:
            (result.absent if is_right is None else result.wrong).append(name)
            continue
        pipeline = load.ours() if name == OURS else load.peer()
        result.times[name], result.figures[f"{name}_cpu_us"] = time_per_frame(
            launcher, load, pipeline
        )
    if load.family == "decoded" and result.times:
        result.floor, _ = time_per_frame(launcher, load, load.sources_alone())
    if load.family == "from_host" and not load.on_cpu:
        result.floor = FRAME_BYTES / kernels.bandwidth(load.folder, "upload", 32 * FRAME_BYTES)
    return result


def workload(programs: Path, row: Row) -> Workload:
    parameters: dict[str, Any] = row.parameters
    load = Workload(row.family, folder=programs, analyzed=row.family == "decoded", **parameters)
    assert row.family != "decoded" or load.frames <= CLIP_FRAMES
    return load


def measure(programs: Path, rows: list[Row], on_cpu: bool = False) -> tuple[str, dict[str, Result]]:
    """GStreamer's version, and each row's result."""
    results = {}
    with Launcher(programs, on_cpu=on_cpu) as launcher:
        for row in rows:
            print(f"Measuring {row.name}", file=sys.stderr)
            try:
                results[row.name] = measure_row(
                    launcher, replace(workload(programs, row), on_cpu=on_cpu)
                )
            except PipelineError as error:
                print(f"{row.name} failed: {error}", file=sys.stderr)
                results[row.name] = Result(wrong=[OURS])
    return launcher.version, results


def measure_live(programs: Path, rows: list[Row]) -> tuple[str, dict[str, Result]]:
    results = {}
    for row in rows:
        counts = (str(row.parameters[name]) for name in ("cameras", "seconds"))
        report = kernels.output_of(programs / "live_bench", clip_in(programs), *counts)
        results[row.name] = Result(figures=json.loads(report) or {})
    with Launcher(programs) as launcher:
        return launcher.version, results


def footprint(programs: Path, load: Workload) -> tuple[str, dict[str, float]]:
    """GStreamer's version, and a batch's time and the memory in a process of its own."""
    with Launcher(programs, "--memory") as launcher:
        report = launcher.run(load.ours())
        if report is None:
            return launcher.version, {}
        per_frame, _ = time_per_frame(launcher, load, load.ours())
    before, *during = report["memory"]
    used = {place: [(now[place] - before[place]) / MIB for now in during] for place in before}
    totals = [sum(sample) for sample in zip(*used.values(), strict=True)]
    return launcher.version, {
        "time_us": per_frame * load.streams,
        **{f"{place}_mib": max(samples) for place, samples in used.items()},
        "drift": max(totals) / max(totals[: len(totals) // 2 + 1]) - 1,
    }


def measure_growth(programs: Path, rows: list[Row]) -> tuple[str, dict[str, Result]]:
    """Each row as it is, and with ten times the streams."""
    version, results = "", {}
    for row in rows:
        load = replace(workload(programs, row), analyzed=True)
        version, figures = footprint(programs, load)
        _, tenfold = footprint(programs, replace(load, streams=10 * load.streams))
        figures |= {f"tenfold_{kind}": figure for kind, figure in tenfold.items()}
        results[row.name] = Result(figures=figures)
    return version, results
