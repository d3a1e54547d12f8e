"""What was written against a release still works, and what a release wrote can be continued."""

import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
from support import launch, records, run

ROOT = Path(__file__).resolve().parents[2]
RELEASES = pytest.mark.parametrize(
    "release", sorted((ROOT / "tests/released").iterdir()), ids=lambda folder: folder.name
)


def write_again(release, name, backend, folder):
    """Appends to a copy of the release's file, by the pipeline that wrote it."""
    shutil.copy(release / name, folder)
    pipeline = (release / "pipeline.txt").read_text().replace("BACKEND", backend)
    launch(f"{pipeline} append=true location={folder / name}")
    return folder / name


@RELEASES
def test_all_of_its_interface_is_still_there(release):
    released = set((release / "interface.txt").read_text().splitlines())
    today = set(run(sys.executable, ROOT / "tools/interface.py").stdout.splitlines())
    assert released
    assert sorted(released - today) == []


@RELEASES
def test_its_array_can_be_appended_to(release, backend, tmp_path):
    before = np.load(release / "rows.npy")
    after = np.load(write_again(release, "rows.npy", backend, tmp_path))
    assert after.dtype == before.dtype
    np.testing.assert_array_equal(after, np.concatenate([before, before]))


@RELEASES
def test_its_json_lines_can_be_appended_to_and_fields_are_only_added(release, backend, tmp_path):
    before = (release / "slots.jsonl").read_text()
    after = write_again(release, "slots.jsonl", backend, tmp_path).read_text()
    assert after.startswith(before)
    for old, new in zip(records(before), records(after.removeprefix(before)), strict=True):
        assert {field: new[field] for field in old} == old | {"time": new["time"]}
