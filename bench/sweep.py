"""Measure series of points beside their best peers, and look for cliffs and for growth."""

import argparse
import os
import re
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import sweep_report
from publish import ROOT, UnpublishableError, filled, load
from results import Result, Run
from rows import Row
from run import folder_of_programs
from sweeps import SECTIONS, Series

import kernels

RUNS = 11


def share_out(rows: list[Row], jobs: int) -> list[list[Row]]:
    return [rows[job::jobs] for job in range(min(jobs, len(rows)))]


def measure(programs: Path, rows: list[Row], jobs: int) -> tuple[str, dict[str, Result]]:
    """The peers' versions, and each row's result.

    Most of the time goes into making data and checking results on the host, so several programs
    run at once. They take turns to time.
    """
    os.environ["CUDATENSOR_BENCH_RUNS"] = str(RUNS)
    os.environ["CUDATENSOR_BENCH_LOCK"] = str(programs / "kernel_bench")
    bandwidth = 2 * kernels.bandwidth(programs, "copy", kernels.GIB)
    in_python = {row.name: Result() for row in rows}
    results: dict[str, Result] = {}
    with ThreadPoolExecutor(2 * jobs) as pool:
        shares = share_out(rows, jobs)
        versions = pool.map(lambda share: kernels.add_python_peers(share, in_python), shares)
        for share in pool.map(
            lambda share: kernels.run_program(programs, share, bandwidth), shares
        ):
            results |= share
    for name, theirs in in_python.items():
        results[name].times |= theirs.times
        results[name].wrong += theirs.wrong
        results[name].absent += theirs.absent
    return ", ".join(set(versions)), results


def sweep(sections: dict[str, list[Series]], args: argparse.Namespace) -> None:
    try:
        gpu = kernels.describe_gpu(args.programs)
    except kernels.NoGpuError as cause:
        sys.exit(f"The sweep needs a GPU: {cause}")
    rows = [row for section in sections.values() for series in section for row in series.rows()]
    versions, results = measure(args.programs, rows, args.jobs)
    run = Run(dict.fromkeys(sections, f"{gpu}, {versions}"), results)
    run.save(args.save)
    for name, section in sections.items():
        if args.points:
            print(sweep_report.table_of_points(section, run), end="\n\n")
        print(sweep_report.summary(name, section, run), end="\n\n")
    print(f"The run is saved in {args.save}.")
    if any(sweep_report.faults(section, run) for section in sections.values()):
        sys.exit("Some points are wrong, or past a limit.")


def publish(files: list[Path], root: Path) -> str:
    """Rewrites the sections that the files have measured, and names them."""
    run = load(files)
    sections = {name: section for name, section in SECTIONS.items() if name in run.conditions}
    if not sections:
        raise UnpublishableError("the run is not a sweep")
    if missing := [
        series.name
        for section in sections.values()
        for series in section
        if not all(run.has_ours(row.name) for row in series.rows())
    ]:
        raise UnpublishableError(f"the run lacks right results of ours in {', '.join(missing)}")
    page = root / "docs/sweeps.md"
    parts = {name: sweep_report.summary(name, section, run) for name, section in sections.items()}
    page.write_text(filled(page, parts), encoding="utf-8")
    return ", ".join(parts)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="./dev bench sweep", description=__doc__)
    parser.add_argument(
        "--series", default="", metavar="REGEX", help="of a section or a series, such as 'nv12|odd'"
    )
    parser.add_argument("--points", action="store_true", help="also print every point")
    parser.add_argument("--jobs", type=int, default=4, help="how many points are prepared at once")
    parser.add_argument("--save", type=Path, metavar="FILE", help="default: build/bench/sweep.json")
    parser.add_argument(
        "--publish",
        type=Path,
        nargs="+",
        metavar="FILE",
        help="measure nothing, and put these saved runs into docs/sweeps.md",
    )
    parser.add_argument("--programs", type=folder_of_programs, help=argparse.SUPPRESS)
    parser.add_argument("--root", type=Path, default=ROOT, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.publish:
        return args
    if not args.programs:
        parser.error("run this as ./dev bench sweep, which builds the programs")
    try:
        wanted = re.compile(args.series).search
    except re.error as error:
        parser.error(f"--series is no regular expression: {error}")
    args.sections = {
        name: chosen
        for name, section in SECTIONS.items()
        if (chosen := [series for series in section if wanted(name) or wanted(series.name)])
    }
    if not args.sections:
        names = [series.name for section in SECTIONS.values() for series in section]
        parser.error(f"--series matches none of {', '.join([*SECTIONS, *names])}")
    if args.jobs < 1:
        parser.error(f"--jobs is {args.jobs}; it must be at least 1")
    args.save = args.save or args.programs / "sweep.json"
    if args.save.is_dir() or not args.save.parent.is_dir():
        parser.error(f"--save needs a file in a folder that exists, which {args.save} is not")
    return args


def main() -> None:
    args = parse_arguments()
    if not args.publish:
        sweep(args.sections, args)
        return
    try:
        print(f"Wrote {publish(args.publish, args.root)} in docs/sweeps.md.")
    except (UnpublishableError, OSError) as error:
        sys.exit(f"Cannot publish: {error}")


if __name__ == "__main__":
    main()
