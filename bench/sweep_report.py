"""What a run of the sweep shows: lags behind peers, cliffs and growth, as Markdown."""

from dataclasses import dataclass
from itertools import pairwise, permutations

from results import OURS, Result, Run
from rows import Row
from sweeps import BATCH_PARAMETERS, MAX_LAG, Series
from tables import number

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


def points_of(series: Series, run: Run) -> list[Point]:
    return [Point(row, run.results[row.name]) for row in series.rows() if run.has_ours(row.name)]


def markdown(header: list[str], lines: list[list[str]]) -> str:
    return "\n".join(
        f"| {' | '.join(cells)} |" for cells in [header, ["---"] * len(header), *lines]
    )


def table_of_points(section: list[Series], run: Run) -> str:
    def cells(point: Point) -> list[str]:
        result, peer = point.result, point.result.best_peer()
        times = [number(time) for time in (point.time, result.floor, result.figures["host_us"])]
        best = f"{peer} {number(result.times[peer])}" if peer else ""
        return [str(point), *times, best, number(point.memory)]

    return markdown(
        ["Series", "Point", "Ours, µs", "Floor", "Host", "Best peer", "MiB"],
        [[series.name, *cells(point)] for series in section for point in points_of(series, run)],
    )


def faults(section: list[Series], run: Run) -> list[str]:
    wrong = [
        f"{series.name}, {row.work}: the result of {contender} is wrong"
        for series in section
        for row in series.rows()
        for contender in run.results[row.name].wrong
    ]
    return wrong + [
        f"{series.name}, {found.place}: {title.lower()} {found.ratio:.2f}, past {limit:g}"
        for series in section
        for title, (check, limit) in CHECKS.items()
        for found in check(points_of(series, run))
        if found.ratio > limit
    ]


def summary(name: str, section: list[Series], run: Run) -> str:
    """The worst of each series by each check, and then all that is past a limit."""

    def cells(points: list[Point]) -> list[str]:
        worst = (max(check(points), default=None) for check, _ in CHECKS.values())
        return [str(len(points)), *(f"{found.ratio:.2f}" if found else "" for found in worst)]

    results = [run.results[row.name] for series in section for row in series.rows()]
    peers = sorted({peer for result in results for peer in result.times} - {OURS}, key=str.lower)
    absent = sorted({peer for result in results for peer in result.absent})
    lines = [[series.name, *cells(points_of(series, run))] for series in section]
    return "\n\n".join(
        [
            f"{run.conditions[name]}. Peers: {', '.join(peers) or 'none'}."
            + (f" Absent: {', '.join(absent)}." if absent else ""),
            markdown(["Series", "Points", *CHECKS], lines),
            "\n".join(f"- {fault}" for fault in faults(section, run))
            or "Every point is within the limits.",
        ]
    )
