"""A run as Markdown."""

from collections.abc import Callable

from results import OURS, Result, Run
from rows import ROWS, Row, Suite
from targets import verdict

# A heading, and how to fill its cell.
Columns = dict[str, Callable[[Result], str]]


def number(value: float | None) -> str:
    if value is None:
        return ""
    return f"{value:.1f}" if value < 100 else f"{value:,.0f}"


def rate(microseconds: float | None) -> str:
    return number(microseconds and 1e6 / microseconds)


def contenders(show: Callable[[float | None], str]) -> Columns:
    def cells(result: Result) -> dict[str, str]:
        """The fastest first."""
        timed = {name: show(result.times[name]) for name in result.by_speed()}
        return timed | dict.fromkeys(result.wrong, "wrong") | dict.fromkeys(result.absent, "absent")

    return {
        "Ours": lambda result: cells(result).get(OURS, ""),
        "Peers": lambda result: "; ".join(
            f"{name} {cell}" for name, cell in cells(result).items() if name != OURS
        ),
    }


def figures(pattern: str) -> Callable[[Result], str]:
    return lambda result: pattern.format_map(result.figures) if result.figures else "absent"


def columns(suite: Suite) -> tuple[str, Columns]:
    """What the figures are, and their columns."""
    match suite:
        case Suite.KERNELS | Suite.DETECTION:
            return "Times are in µs", contenders(number) | {
                "Floor": lambda result: number(result.floor),
                "Our host time": lambda result: number(result.figures.get("host_us")),
            }
        case Suite.PIPELINES | Suite.MODELS:
            return "Figures are frames a second", contenders(rate) | {
                "Limit": lambda result: rate(result.floor)
            }
        case Suite.FILES:
            return "Figures are pictures or samples a second", contenders(rate) | {
                "Limit": lambda result: rate(result.floor),
                "Our seconds in all": figures("{seconds:.2f}"),
            }
        case Suite.FILES_ON_CPU:
            return "Figures are pictures or samples a second, on one core", contenders(rate)
        case Suite.LIVE | Suite.CAMERAS:
            cost = "{cores:.1f} cores, {threads:,} threads, {descriptors:,} descriptors,"
            cost += " {host_mib:,.0f} MiB on the host and {device_mib:,.0f} on the card"
            of_cameras = {"All up": figures("{up_seconds:.1f} s"), "In all": figures(cost)}
            return "Delays are in ms", (of_cameras if suite == Suite.CAMERAS else {}) | {
                "Frames": figures("{frames:,}"),
                "Dropped": figures("{dropped:,}"),
                "p50": figures("{p50_ms:.1f}"),
                "p99": figures("{p99_ms:.1f}"),
                "Most": figures("{most_ms:.1f}"),
            }
        case Suite.GROWTH:
            return "Each pair is for 16 streams, and for 160", {
                "µs a batch": figures("{time_us:,.0f} → {tenfold_time_us:,.0f}"),
                "Device MiB": figures("{device_mib:,.0f} → {tenfold_device_mib:,.0f}"),
                "Host MiB": figures("{host_mib:,.0f} → {tenfold_host_mib:,.0f}"),
                "Drift": figures("{drift:.2%}"),
            }
        case Suite.OVERLAY:
            return "Times are in µs", {"Ours": contenders(number)["Ours"]}
        case Suite.CPU | Suite.TRACKING:
            return "Times are in µs, on one thread", contenders(number)


def judgement(row: Row, result: Result) -> list[str]:
    ratio = row.target.ratio(result)
    holds = {True: "yes", False: "**no**", None: "unknown"}[verdict(row.target, result)]
    return ["" if ratio is None else f"{ratio:.2f}", str(row.target), holds]


def table(suite: Suite, rows: list[Row], results: dict[str, Result], conditions: str) -> str:
    legend, cells = columns(suite)
    header = ["Row", "Work", *cells, "Ratio", "Target", "Holds"]
    lines = [header, ["---"] * len(header)]
    for row in rows:
        result = results[row.name]
        shown = [cell(result) for cell in cells.values()]
        lines.append([row.name, row.work, *shown, *judgement(row, result)])
    return f"{conditions}. {legend}.\n\n" + "\n".join(f"| {' | '.join(line)} |" for line in lines)


def measured_rows(run: Run) -> list[Row]:
    return [row for row in ROWS if row.name in run.results]


def table_of(run: Run, suite: Suite) -> str:
    rows = [row for row in measured_rows(run) if row.suite == suite]
    return table(suite, rows, run.results, run.conditions[suite]) if rows else "Not measured."


def summary(run: Run) -> str:
    verdicts = {row.name: verdict(row.target, run.results[row.name]) for row in measured_rows(run)}
    sentences = [f"{sum(map(bool, verdicts.values()))} of {len(verdicts)} targets hold."]
    for outcome, words in [(False, "Missed"), (None, "Unknown, for want of a contender")]:
        if names := [name for name, holds in verdicts.items() if holds is outcome]:
            sentences.append(f"{words}: {', '.join(names)}.")
    return " ".join(sentences)
