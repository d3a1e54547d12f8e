"""How a saved run is judged and published. The figures are made up, and nothing is timed."""

import json
import shutil
import sys
import xml.etree.ElementTree as ET
from pathlib import Path

import pytest
from support import run

ROOT = Path(__file__).resolve().parents[2]
GROWTH = {"time_us": 10, "device_mib": 10, "host_mib": 10, "drift": 0}
FIGURES = {
    "host_us": 5,
    "launch_us": 9,
    **{"seconds": 1, "up_seconds": 1, "cores": 1, "threads": 1, "descriptors": 1},
    **{"frames": 1000, "dropped": 0, "p50_ms": 4, "p99_ms": 8, "most_ms": 9},
    **GROWTH,
    **{f"tenfold_{kind}": 9 * figure for kind, figure in GROWTH.items()},
}


@pytest.fixture
def saved():
    """A run in which we take the floor's time, and every peer takes 200 times that."""
    listing = "import rows; print(*(row.name for row in rows.ROWS)); print(*rows.Suite)"
    names, suites = run(sys.executable, "-c", listing, cwd=ROOT / "bench").stdout.splitlines()
    return {
        "conditions": dict.fromkeys(suites.split(), "NVIDIA Test <Card>, CUDA 13.0"),
        "results": {
            name: {"times": {"ours": 10, "torch": 2000}, "floor": 10, "figures": dict(FIGURES)}
            for name in names.split()
        },
    }


@pytest.fixture
def copy(tmp_path):
    (tmp_path / "docs").mkdir()
    for page in ["README.md", "docs/benchmarks.md"]:
        shutil.copy(ROOT / page, tmp_path / page)
    return tmp_path


def publish(root, *runs, status=0, options=()):
    files = [root / f"{number}.json" for number in range(len(runs))]
    for file, content in zip(files, runs, strict=True):
        file.write_text(json.dumps(content))
    return run(
        sys.executable, ROOT / "bench/publish.py", *options, "--root", root, *files, status=status
    )


def pages(root):
    return [(root / page).read_text() for page in ["README.md", "docs/benchmarks.md"]]


def line_of(row, root):
    return next(line for line in pages(root)[1].splitlines() if line.startswith(f"| {row} |"))


def test_one_run_reaches_the_tables_the_headline_and_the_chart(saved, copy):
    saved["results"]["R2"] |= {"times": {"ours": 123, "torch": 1230, "NPP": 369}, "floor": 100}
    publish(copy, saved)
    assert "| 123 | NPP 369; torch 1,230 | 100 |" in line_of("R2", copy)
    assert line_of("R2", copy).endswith("| 1.23 | ≤ 1.25 × floor | yes |")
    headline = " ".join(pages(copy)[0].split())
    assert "in 123 µs: 1.23 times" in headline and "3.0 times as fast as NPP" in headline
    labels = list(ET.parse(copy / "docs/speed.svg").getroot().itertext())
    assert "3.00 × NPP" in labels

    once = pages(copy)
    publish(copy, saved)
    assert pages(copy) == once


def test_a_miss_and_an_absent_peer_are_shown_as_they_are(saved, copy):
    saved["results"]["S1"]["times"]["CUB"] = 5
    saved["results"]["R4"]["absent"] = ["NPP"]
    saved["results"]["P6"]["figures"]["dropped"] = 1
    publish(copy, saved)
    assert line_of("S1", copy).endswith("| 0.50 | ≥ 1.2 × best | **no** |")
    assert "NPP absent" in line_of("R4", copy) and line_of("R4", copy).endswith("| unknown |")
    assert "Missed: S1, P6." in pages(copy)[1]
    assert "A peer is faster in S1, stable argsort of 4 × 40 (CUB, 2.00 times)." in pages(copy)[0]


def test_a_later_file_replaces_its_rows(saved, copy):
    publish(copy, saved, {"conditions": {}, "results": {"K1": {"times": {"ours": 77}}}})
    assert "| 77.0 |" in line_of("K1", copy) and "| 10.0 |" in line_of("K2", copy)


def test_a_partial_or_wrong_run_changes_nothing(saved, copy):
    before = pages(copy)
    del saved["results"]["K1"]
    saved["results"]["T1"] = {"wrong": ["ours"]}
    assert "no right result of ours for K1, T1" in publish(copy, saved, status=1).stderr
    assert "is not a run" in publish(copy, [1], status=1).stderr
    assert pages(copy) == before


def test_a_partial_run_that_is_asked_for_names_what_it_lacks(saved, copy):
    del saved["results"]["K1"]
    publish(copy, saved, options=["--partial"])
    assert "Not measured: K1." in pages(copy)[1]
