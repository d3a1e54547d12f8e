"""How a saved sweep is judged and published. The figures are made up, and nothing is timed."""

import json
import shutil
import sys
from pathlib import Path

import pytest
from support import run

ROOT = Path(__file__).resolve().parents[2]


@pytest.fixture
def results():
    """At every point of the resize we take the floor's time, and a peer takes twice that."""
    listing = "import sweeps; [print(r.name) for s in sweeps.RESIZE for r in s.rows()]"
    names = run(sys.executable, "-c", listing, cwd=ROOT / "bench").stdout.splitlines()
    return {
        name: {"times": {"ours": 10, "torch": 20}, "floor": 10, "figures": {"device_mib": 1}}
        for name in names
    }


@pytest.fixture
def page(tmp_path):
    (tmp_path / "docs").mkdir()
    return Path(shutil.copy(ROOT / "docs/sweeps.md", tmp_path / "docs"))


def publish(page, results, status=0):
    root = page.parents[1]
    saved = root / "sweep.json"
    saved.write_text(json.dumps({"conditions": {"resize": "Test card"}, "results": results}))
    script = ROOT / "bench/sweep.py"
    return run(sys.executable, script, "--root", root, "--publish", saved, status=status)


def test_an_even_sweep_is_within_the_limits(results, page):
    publish(page, results)
    assert "Test card. Peers: torch." in page.read_text()
    assert "| 0.50 | 1.00 | 1.00 | 1.00 |\n" in page.read_text()
    assert "Every point is within the limits." in page.read_text()


def test_a_lag_a_cliff_and_growth_are_each_named(results, page):
    results["nv12 batch frames=4"]["times"]["NPP"] = 8
    results["rgb batch frames=33"]["times"]["ours"] = 16
    results["antialias batch frames=320"]["figures"]["device_mib"] = 12
    publish(page, results)
    text = page.read_text()
    assert "- nv12 batch, frames=4, NPP: over the best peer 1.25, past 1.1" in text
    assert "- rgb batch, frames=32 → frames=33: step 1.60, past 1.5" in text
    assert "- antialias batch, frames=320: memory at 10 × 12.00, past 11" in text


def test_a_partial_sweep_changes_nothing(results, page):
    before = page.read_text()
    del results["rgb batch frames=1"]
    assert "lacks right results of ours in rgb batch" in publish(page, results, status=1).stderr
    assert page.read_text() == before
