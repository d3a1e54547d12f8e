"""Measure every row beside its peers and its floor, and print a Markdown table."""

import argparse
import json
import re
import subprocess
import sys
from dataclasses import dataclass, field
from pathlib import Path

from rows import ROWS, NearFloor, Row

OURS = "ours"
COPY = "copy"


@dataclass
class Result:
    """What was measured of one row. Times are in microseconds."""

    times: dict[str, float] = field(default_factory=dict)
    wrong: list[str] = field(default_factory=list)
    absent: list[str] = field(default_factory=list)
    our_host_time: float | None = None
    floor_bytes: float | None = None

    def add(self, contender: str, time: float | None) -> None:
        """Keep the best of a peer's variants. No time means that the result was wrong."""
        name = contender.partition(":")[0]
        if time is None:
            self.wrong.append(name)
        else:
            self.times[name] = min(time, self.times.get(name, time))

    def cell(self, name: str) -> str:
        if name in self.wrong:
            return "wrong"
        return "absent" if name in self.absent else format_time(self.times.get(name))


def format_time(time: float | None) -> str:
    if time is None:
        return ""
    return f"{time:.1f}" if time < 100 else f"{time:,.0f}"


def run_program(program: Path, rows: list[Row], results: dict[str, Result]) -> str:
    """Measure the C++ contenders and a plain copy. Returns the GPU and CUDA's version."""
    arguments = [f"{COPY},{COPY}"] + [
        ",".join([row.name, row.family, *(f"{k}={v}" for k, v in row.parameters.items())])
        for row in rows
    ]
    command = [str(program.absolute()), "--benchmark_format=json", *arguments]
    finished = subprocess.run(command, capture_output=True, text=True, check=False)
    if finished.returncode != 0:
        sys.exit(f"Nothing was measured: {finished.stderr.strip() or f'{program} crashed'}")

    report = json.loads(finished.stdout)
    for run in report["benchmarks"]:
        name, contender = run["name"].split("/")[:2]
        result, error = results[name], run.get("error_message")
        if error == "absent":
            result.absent.append(contender)
        elif error != "unsuited":
            result.add(contender, None if error else run["real_time"])
        result.floor_bytes = run.get("floor_bytes", result.floor_bytes)
        if contender == OURS:
            result.our_host_time = run.get("host_us")
    return f"{report['context']['gpu']}, CUDA {report['context']['cuda']}"


def run_torch(rows: list[Row], results: dict[str, Result]) -> str:
    """Measure PyTorch's contenders, if it is there. Returns its version."""
    try:
        import torch_peers
    except ImportError:
        usable = False
    else:
        usable = torch_peers.is_usable()
    if not usable:
        for row in rows:
            results[row.name].absent.append("torch")
        return "no PyTorch for CUDA"

    for row in rows:
        for contender, prepare in torch_peers.FAMILIES.get(row.family, {}).items():
            results[row.name].add(contender, torch_peers.measure(prepare(**row.parameters)))
    return f"PyTorch {torch_peers.VERSION}"


def judge(row: Row, result: Result, floor: float | None) -> list[str]:
    """The cells for the ratio, the target and whether it holds."""
    target, ours = row.target, result.times.get(OURS)
    if isinstance(target, NearFloor):
        wanted = f"≤ {target.factor:g} × floor"
        ratio = ours / floor if ours and floor else None
        holds = ratio is not None and ratio <= target.factor
    else:
        wanted = f"≥ {target.factor:g} × {target.peer or 'best'}"
        peers = [target.peer] if target.peer else result.times.keys() - {OURS}
        best = min((result.times[peer] for peer in peers if peer in result.times), default=None)
        ratio = best / ours if ours and best else None
        holds = ratio is not None and ratio >= target.factor
    if ratio is None:
        return ["", wanted, "unknown"]
    return [f"{ratio:.2f}", wanted, "yes" if holds else "**no**"]


def print_table(rows: list[Row], results: dict[str, Result], bytes_per_us: float) -> None:
    measured = [results[row.name] for row in rows]
    peers = sorted({name for r in measured for name in [*r.times, *r.wrong, *r.absent]} - {OURS})
    header = ["Row", "Work", "Ours", *peers, "Floor", "Ratio", "Target", "Holds", "Our host time"]
    lines = [header, ["---"] * len(header)]
    for row, result in zip(rows, measured, strict=True):
        floor = result.floor_bytes / bytes_per_us if result.floor_bytes else None
        times = [*(result.cell(name) for name in [OURS, *peers]), format_time(floor)]
        verdict = judge(row, result, floor)
        lines.append([row.name, row.work, *times, *verdict, format_time(result.our_host_time)])
    for cells in lines:
        print(f"| {' | '.join(cells)} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--program", type=Path, required=True, help="the built kernel_bench")
    parser.add_argument("--rows", type=re.compile, default="", metavar="REGEX", help="such as S|K4")
    args = parser.parse_args()
    if not args.program.is_file():
        parser.error(f"{args.program} does not exist; build with -Dbenchmarks=enabled")
    rows = [row for row in ROWS if args.rows.match(row.name)]
    if not rows:
        parser.error(f"--rows matches none of {', '.join(row.name for row in ROWS)}")

    results = {name: Result() for name in [COPY, *(row.name for row in rows)]}
    machine = run_program(args.program, rows, results)
    torch = run_torch(rows, results)
    copy = results[COPY]
    assert copy.floor_bytes is not None
    bytes_per_us = copy.floor_bytes / copy.times["CUDA"]

    print(f"{machine}, {torch}. A copy moves {bytes_per_us / 1e3:,.0f} GB/s.")
    print("Times are medians in µs, on the GPU with a cold L2; host time is that of the call.\n")
    print_table(rows, results, bytes_per_us)
    if any(result.wrong for result in results.values()):
        sys.exit("A result was wrong.")


if __name__ == "__main__":
    main()
