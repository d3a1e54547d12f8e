"""Measure every row beside its peers and its floor or limit, and say which targets hold."""

import argparse
import os
import platform
import re
import sys
from pathlib import Path

import cameras
import files
import models
import tables
import throughput
import tracking
from results import Result, Run
from rows import ROWS, Row, Suite

import kernels

ON_GPU = {
    Suite.KERNELS: kernels.measure_on_gpu,
    Suite.PIPELINES: throughput.measure,
    Suite.DETECTION: kernels.measure_on_gpu,
    Suite.MODELS: models.measure,
    Suite.FILES: files.measure,
    Suite.OVERLAY: kernels.measure_alone,
    Suite.CAMERAS: cameras.measure,
    Suite.LIVE: throughput.measure_live,
    Suite.GROWTH: throughput.measure_growth,
}


def describe_cpu() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return f"{model[1] if model else platform.machine()} ({os.cpu_count()} cores)"


def measure_on_cpu(programs: Path, rows: list[Row]) -> tuple[str, dict[str, Result]]:
    pipelines = [row for row in rows if row.family in throughput.FAMILIES]
    calls = [row for row in rows if row not in pipelines]
    parts = [throughput.measure(programs, pipelines, on_cpu=True)] if pipelines else []
    parts += [kernels.measure_on_cpu(programs, calls)] if calls else []
    results = {name: result for _, part in parts for name, result in part.items()}
    return ", ".join(software for software, _ in parts), results


ON_CPU = {
    Suite.TRACKING: tracking.measure,
    Suite.CPU: measure_on_cpu,
    Suite.FILES_ON_CPU: files.measure_on_cpu,
}


def folder_of_programs(text: str) -> Path:
    if not Path(text, "kernel_bench").is_file():
        raise argparse.ArgumentTypeError(f"{text} has no kernel_bench; build with ./dev bench")
    return Path(text).absolute()


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__)
    parser.add_argument("--rows", default="", metavar="REGEX", help="such as 'S|K4'")
    parser.add_argument("--save", type=Path, metavar="FILE", help="default: build/bench/run.json")
    parser.add_argument(
        "--programs", type=folder_of_programs, required=True, help=argparse.SUPPRESS
    )
    parser.add_argument(
        "--cpu-programs",
        type=folder_of_programs,
        metavar="FOLDER",
        help="the bench/ of another build, for the C rows",
    )
    args = parser.parse_args()
    try:
        args.rows = [row for row in ROWS if re.match(args.rows, row.name)]
    except re.error as error:
        parser.error(f"--rows is no regular expression: {error}")
    if not args.rows:
        parser.error(f"--rows matches none of {', '.join(row.name for row in ROWS)}")
    args.save = args.save or args.programs / "run.json"
    if args.save.is_dir() or not args.save.parent.is_dir():
        parser.error(f"--save needs a file in a folder that exists, which {args.save} is not")
    return args


def main() -> None:
    args = parse_arguments()
    wanted = args.rows
    try:
        gpu = kernels.describe_gpu(args.programs)
    except kernels.NoGpuError as cause:
        print(f"Only V1 and the C rows can run, as there is no usable GPU: {cause}\n")
        wanted = [row for row in wanted if row.suite in ON_CPU]

    run, failures = Run(), []
    for suite in Suite:
        rows = [row for row in wanted if row.suite == suite]
        if not rows:
            continue
        try:
            if suite in ON_CPU:
                software, results = ON_CPU[suite](args.cpu_programs or args.programs, rows)
                conditions = f"{describe_cpu()}, {software}"
            else:
                software, results = ON_GPU[suite](args.programs, rows)
                conditions = f"{gpu}, {software}"
        except kernels.ProgramError as error:
            failures.append(f"{', '.join(row.name for row in rows)} went unmeasured: {error}.")
            continue
        run.conditions[suite] = conditions
        run.results |= results
        run.save(args.save)
        print(tables.table_of(run, suite), end="\n\n", flush=True)

    if run.results:
        print(f"{tables.summary(run)} The run is saved in {args.save}.")
    if wrong := [name for name, result in run.results.items() if result.wrong]:
        failures.append(f"A result was wrong in {', '.join(wrong)}.")
    if failures or not run.results:
        sys.exit("\n".join(failures) or "Nothing was measured.")


if __name__ == "__main__":
    main()
