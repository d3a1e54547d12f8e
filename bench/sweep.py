"""Measure series of points beside their best peers, and look for cliffs and for growth."""

import argparse
import os
import re
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import chain, pairwise, permutations
from pathlib import Path

from results import OURS, Result
from rows import Row
from run import folder_of_programs
from sweeps import BATCH_PARAMETERS, SERIES, Series
from tables import number
from targets import NearPeer

import kernels

RUNS = 11
MAX_LAG = 1.1  # Our time over the best peer's.
MAX_STEP = 1.5  # A point's time over its neighbour's, beyond what more bytes explain.
MAX_GROWTH = 11  # At ten times the batch, with a tenth for noise.


@dataclass(frozen=True)
class Point:
    row: Row
    result: Result

    def __str__(self) -> str:
        return self.row.work

    @property
    def time(self) -> float:
        return self.result.times[OURS]

    @property
    def memory(self) -> float:
        return self.result.figures["device_mib"]


@dataclass(frozen=True, order=True)
class Finding:
    """A ratio that should be low, and where it was found."""

    ratio: float
    place: str


def rows_of(series: Series) -> list[Row]:
    def row(index: int, step: dict[str, int]) -> Row:
        work = " ".join(f"{name}={value}" for name, value in step.items())
        parameters = series.parameters | step
        return Row(f"{series.name} {index}", work, series.family, parameters, NearPeer(MAX_LAG))

    return [row(index, step) for index, step in enumerate(series.steps)]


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
    with ThreadPoolExecutor(jobs + 1) as pool:
        versions = pool.submit(kernels.add_python_peers, rows, in_python)
        shares = [rows[job::jobs] for job in range(min(jobs, len(rows)))]
        for share in pool.map(
            lambda share: kernels.run_program(programs, share, bandwidth), shares
        ):
            results |= share
    for name, theirs in in_python.items():
        results[name].times |= theirs.times
        results[name].wrong += theirs.wrong
        results[name].absent += theirs.absent
    return versions.result(), results


def lags(points: list[Point]) -> list[Finding]:
    return [
        Finding(point.time / point.result.times[peer], f"{point}, {peer}")
        for point in points
        if (peer := point.result.best_peer())
    ]


def steps(points: list[Point]) -> list[Finding]:
    def step(start: Point, end: Point) -> Finding:
        assert start.result.floor and end.result.floor
        explained = max(end.result.floor / start.result.floor, 1)
        return Finding(end.time / start.time / explained, f"{start} → {end}")

    return [max(step(a, b), step(b, a)) for a, b in pairwise(points)]


def tenfold_pairs(points: list[Point]) -> list[tuple[Point, Point]]:
    return [
        (small, large)
        for small, large in permutations(points, 2)
        for name, count in small.row.parameters.items()
        if name in BATCH_PARAMETERS
        and large.row.parameters == small.row.parameters | {name: 10 * count}
    ]


def time_growth(points: list[Point]) -> list[Finding]:
    return [Finding(large.time / small.time, str(large)) for small, large in tenfold_pairs(points)]


def memory_growth(points: list[Point]) -> list[Finding]:
    return [
        Finding(large.memory / small.memory, str(large)) for small, large in tenfold_pairs(points)
    ]


CHECKS = {
    "Over the best peer": (lags, MAX_LAG),
    "Step": (steps, MAX_STEP),
    "Time at 10 ×": (time_growth, MAX_GROWTH),
    "Memory at 10 ×": (memory_growth, MAX_GROWTH),
}


def print_table(header: list[str], lines: list[list[str]]) -> None:
    print()
    for cells in [header, ["---"] * len(header), *lines]:
        print(f"| {' | '.join(cells)} |")


def print_points(sweep: dict[str, list[Point]]) -> None:
    def cells(point: Point) -> list[str]:
        result, peer = point.result, point.result.best_peer()
        times = [number(time) for time in (point.time, result.floor, result.figures["host_us"])]
        best = f"{peer} {number(result.times[peer])}" if peer else ""
        return [str(point), *times, best, number(point.memory)]

    print_table(
        ["Series", "Point", "Ours, µs", "Floor", "Host", "Best peer", "MiB"],
        [[name, *cells(point)] for name, points in sweep.items() for point in points],
    )


def print_summary(sweep: dict[str, list[Point]]) -> list[str]:
    """Print the worst of each series by each check. Returns all that is past a limit."""
    lines, faults = [], []
    for name, points in sweep.items():
        cells = [name, str(len(points))]
        for title, (check, limit) in CHECKS.items():
            findings = check(points)
            cells.append(f"{max(findings).ratio:.2f}" if findings else "")
            faults += [
                f"{name}, {found.place}: {title.lower()} {found.ratio:.2f}, past {limit:g}"
                for found in findings
                if found.ratio > limit
            ]
        lines.append(cells)
    print_table(["Series", "Points", *CHECKS], lines)
    if all_lags := [(lag, name) for name, points in sweep.items() for lag in lags(points)]:
        lag, name = max(all_lags)
        print(f"\nThe worst point takes {lag.ratio:.2f} of its peer's time: {name}, {lag.place}.")
    return faults


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="./dev bench sweep", description=__doc__)
    parser.add_argument("--series", default="", metavar="REGEX", help="such as 'nv12|odd'")
    parser.add_argument("--points", action="store_true", help="also print every point")
    parser.add_argument("--jobs", type=int, default=8, help="how many programs run at once")
    parser.add_argument(
        "--programs", type=folder_of_programs, required=True, help=argparse.SUPPRESS
    )
    args = parser.parse_args()
    try:
        args.series = [series for series in SERIES if re.search(args.series, series.name)]
    except re.error as error:
        parser.error(f"--series is no regular expression: {error}")
    if not args.series:
        parser.error(f"--series matches none of {', '.join(series.name for series in SERIES)}")
    if args.jobs < 1:
        parser.error(f"--jobs is {args.jobs}; it must be at least 1")
    return args


def main() -> None:
    args = parse_arguments()
    try:
        gpu = kernels.describe_gpu(args.programs)
    except kernels.NoGpuError as cause:
        sys.exit(f"The sweep needs a GPU: {cause}")
    rows = {series.name: rows_of(series) for series in args.series}
    versions, results = measure(args.programs, list(chain(*rows.values())), args.jobs)
    faults = [
        f"{name}, {row.work}: the result of {contender} is wrong"
        for name in rows
        for row in rows[name]
        for contender in results[row.name].wrong
    ]
    sweep = {
        name: [
            Point(row, results[row.name]) for row in rows[name] if OURS in results[row.name].times
        ]
        for name in rows
    }

    absent = sorted({peer for result in results.values() for peer in result.absent})
    print(f"{gpu}, {versions}. Absent: {', '.join(absent) or 'no peer'}.")
    if args.points:
        print_points(sweep)
    faults += print_summary(sweep)
    if faults:
        sys.exit("\n".join(faults))


if __name__ == "__main__":
    main()
