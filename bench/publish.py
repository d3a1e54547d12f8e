"""Put a saved run into docs/benchmarks.md, and its headline and chart into the README."""

import argparse
import re
import sys
import textwrap
from collections.abc import Iterator
from pathlib import Path

import chart
import tables
from results import OURS, Run
from rows import ROWS, Suite

ROOT = Path(__file__).resolve().parent.parent
CHART = "docs/speed.svg"
HEADLINE_ROWS = ["L1", "D1", "R2"]


class UnpublishableError(Exception):
    pass


def load(paths: list[Path]) -> Run:
    run = Run()
    for path in paths:
        try:
            part = Run.load(path)
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise UnpublishableError(f"{path} is not a run that ./dev bench saved") from error
        run.conditions |= part.conditions
        run.results |= part.results
    return run


def load_checked(paths: list[Path], is_partial: bool) -> Run:
    run = load(paths)
    needed = HEADLINE_ROWS if is_partial else [row.name for row in ROWS]
    if missing := [name for name in needed if not run.has_ours(name)]:
        raise UnpublishableError(f"the run has no right result of ours for {', '.join(missing)}")
    return run


def leads_of_peers(run: Run) -> Iterator[str]:
    for row in tables.measured_rows(run):
        result = run.results[row.name]
        if (
            (speedup := result.speedup())
            and result.best_peer() != "by hand"
            and round(1 / speedup, 2) > 1
        ):
            yield f"{row.name}, {row.work} ({result.best_peer()}, {1 / speedup:.2f} times)"


def headline(run: Run) -> str:
    live, pictures, resize = (run.results[name] for name in HEADLINE_ROWS)
    peer = resize.best_peer()
    beside = f", and {resize.speedup():.1f} times as fast as {peer}, the best peer" if peer else ""
    points = [
        f"128 RTSP cameras of 1080p run through a detector, a tracker and zones with"
        f" {live.figures['dropped']:,} of"
        f" {live.figures['frames']:,} frames dropped, and a p99 delay of"
        f" {live.figures['p99_ms']:.0f} ms.",
        f"A folder of JPEGs of 500×375 becomes a classifier's input at"
        f" {tables.rate(pictures.times[OURS])} pictures a second.",
        f"32 frames of 2688×1520 NV12 become a 640² letterboxed float32 batch in"
        f" {tables.number(resize.times[OURS])} µs: {resize.over_floor():.2f} times what it takes to"
        f" move the bytes{beside}.",
    ]
    if leads := list(leads_of_peers(run)):
        points.append(f"A peer is faster in {'; '.join(leads)}.")
    listed = (textwrap.fill(f"- {point}", 104, subsequent_indent="  ") for point in points)
    picture = f"![Our speed over that of the best peer, for each row]({CHART})"
    return "\n".join([f"On an {run.card()}:", "", *listed, "", picture])


def filled(page: Path, parts: dict[str, str]) -> str:
    """The page, with each part between its `<!-- NAME -->` and the next `<!-- end -->`."""
    text = page.read_text(encoding="utf-8")
    for name, part in parts.items():
        place = re.search(f"<!-- {name} -->\n(.*?)<!-- end -->", text, re.DOTALL)
        if not place:
            raise UnpublishableError(f"{page} has no <!-- {name} --> with an <!-- end --> after it")
        text = f"{text[: place.start(1)]}{part}\n\n{text[place.end(1) :]}"
    return text


def publish(run: Run, root: Path) -> list[Path]:
    """Returns what it wrote. Nothing is written unless all can be."""
    page, readme = root / "docs/benchmarks.md", root / "README.md"
    parts = {str(suite): tables.table_of(run, suite) for suite in Suite}
    missing = ", ".join(row.name for row in ROWS if row.name not in run.results)
    summary = tables.summary(run) + (f" Not measured: {missing}." if missing else "")
    texts = {
        page: filled(page, parts | {"summary": summary}),
        readme: filled(readme, {"headline": headline(run)}),
        root / CHART: chart.draw(run),
    }
    for path, text in texts.items():
        path.write_text(text, encoding="utf-8")
    return list(texts)


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev bench publish", description=__doc__)
    parser.add_argument(
        "files",
        type=Path,
        nargs="+",
        metavar="FILE",
        help="a later one's rows replace an earlier's",
    )
    parser.add_argument("--partial", action="store_true", help="allow rows to be missing")
    parser.add_argument("--root", type=Path, default=ROOT, help=argparse.SUPPRESS)
    args = parser.parse_args()
    try:
        written = publish(load_checked(args.files, args.partial), args.root)
    except (UnpublishableError, OSError) as error:
        sys.exit(f"Cannot publish: {error}")
    print(f"Wrote {', '.join(str(path.relative_to(args.root)) for path in written)}.")


if __name__ == "__main__":
    main()
