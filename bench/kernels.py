"""Measures the rows that are one call: kernel_bench's contenders, and those in Python."""

import json
import os
import subprocess
from functools import cache
from pathlib import Path

import cpu_peers
from results import OURS, Result
from rows import Row

GIB = 1 << 30
ONE_THREAD = os.environ | {"OMP_NUM_THREADS": "1"}


class NoGpuError(Exception):
    pass


class ProgramError(SystemExit):
    """A program failed, and has said why. Unless it is caught, this ends the run."""


def output_of(*command: str | Path, stdin: str = "", on_cpu: bool = False) -> str:
    environment = ONE_THREAD if on_cpu else None
    finished = subprocess.run(
        command, input=stdin, stdout=subprocess.PIPE, env=environment, text=True, check=False
    )
    if finished.returncode != 0:
        raise ProgramError(f"{command[0]} ended with status {finished.returncode}")
    return finished.stdout


def describe_gpu(programs: Path) -> str:
    asked = subprocess.run(programs / "kernel_bench", capture_output=True, text=True, check=False)
    if asked.returncode != 0:
        raise NoGpuError(asked.stderr.removeprefix("kernel_bench: ").strip())
    return asked.stdout.strip()


@cache
def time_of(programs: Path, family: str, size: int = 0) -> float:
    """The microseconds of a "copy" on the GPU, an "upload" from pinned memory, or a "launch"."""
    command = ["--benchmark_format=json", f"{family},{family},bytes={size}"]
    (run,) = json.loads(output_of(programs / "kernel_bench", *command))["benchmarks"]
    return float(run["real_time"])


def bandwidth(programs: Path, family: str, size: int) -> float:
    """In bytes a microsecond."""
    return size / time_of(programs, family, size)


def run_program(
    programs: Path, rows: list[Row], bytes_per_us: float | None, stdin: str = ""
) -> dict[str, Result]:
    """The contenders in C++. With no bandwidth to give the floors, ours alone on the CPU."""
    on_cpu = bytes_per_us is None
    arguments = ["--benchmark_format=json", *(["--cpu"] if on_cpu else [])] + [
        ",".join([row.name, row.family, *(f"{k}={v}" for k, v in row.parameters.items())])
        for row in rows
    ]
    report = json.loads(
        output_of(programs / "kernel_bench", *arguments, stdin=stdin, on_cpu=on_cpu)
    )
    results = {row.name: Result() for row in rows}
    for run in report["benchmarks"]:
        name, contender = run["name"].split("/")[:2]
        result, error = results[name], run.get("error_message")
        if error == "absent":
            result.absent.append(contender)
        elif error != "unsuited":
            result.add(contender, None if error else run["real_time"])
        if bytes_per_us and "floor_bytes" in run:
            result.floor = run["floor_bytes"] / bytes_per_us
        if contender == OURS and not error:
            result.figures["host_us"] = run["host_us"]
            result.figures["device_mib"] = run["device_bytes"] / 2**20
    return results


def add_python_peers(rows: list[Row], results: dict[str, Result]) -> str:
    """Returns their versions."""
    wanted = json.dumps([(row.family, row.parameters) for row in rows])
    script = Path(__file__).with_name("python_peers.py")
    report = json.loads(output_of("python3", script, stdin=wanted))
    if report is None or report["versions"]["CV-CUDA"] is None:
        families = ("letterbox", "antialias", "regions")
        for resize in (row for row in rows if row.family.startswith(families)):
            results[resize.name].absent.append("CV-CUDA")
    if report is None:
        for row in rows:
            results[row.name].absent.append("torch")
        return "no PyTorch for CUDA"
    for row, times in zip(rows, report["times"], strict=True):
        for contender, time in times.items():
            results[row.name].add(contender, time)
    return ", ".join(f"{name} {version}" for name, version in report["versions"].items() if version)


def measure_on_gpu(programs: Path, rows: list[Row]) -> tuple[str, dict[str, Result]]:
    """The software and the bandwidth, in words, and each row's result."""
    read_and_written = 2 * bandwidth(programs, "copy", GIB)
    results = run_program(programs, rows, read_and_written)
    peers = add_python_peers(rows, results)
    launch = time_of(programs, "launch")
    for result in results.values():
        result.figures["launch_us"] = launch
    limits = f"a copy moves {read_and_written / 1e3:,.0f} GB/s, and a launch takes {launch:.1f} µs"
    return f"{peers}; {limits}", results


def measure_alone(programs: Path, rows: list[Row]) -> tuple[str, dict[str, Result]]:
    """For rows with no peer."""
    return "with no peer", run_program(programs, rows, 2 * bandwidth(programs, "copy", GIB))


def measure_on_cpu(programs: Path, rows: list[Row]) -> tuple[str, dict[str, Result]]:
    results = run_program(programs, rows, None)
    versions = {cpu_peers.add_peer(row, results[row.name]) for row in rows}
    return ", ".join(sorted(versions)), results
