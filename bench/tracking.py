"""Scores cudatrack on the public detections of the tracking data, as HOTA, MOTA and IDF1.

It also measures row V1. The scores need `pip install trackeval`. The folder holds each
NAME.det.txt.gz and NAME.gt.txt.gz.
"""

import argparse
import contextlib
import gzip
import importlib
import importlib.metadata
import io
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from cpu_peers import Trial
from cpu_peers import measure as time_peer
from models import DATA
from results import Result
from rows import Row

import cudatensor
import kernels

FRAME_RATES = {"TUD-Campus": 25, "MOT17-02-FRCNN": 30}


def track(detections: Any, frames: int, rate: int) -> list[list[float]]:
    """Both are rows of the MOTChallenge: frame, id, left, top, width, height and score."""

    def detect(batch: cudatensor.Batch) -> None:
        rows = detections[detections[:, 0] == batch.slots[0].frame + 1]
        boxes = np.hstack([rows[:, 2:4], rows[:, 2:4] + rows[:, 4:6]])
        batch.set_objects(0, boxes, rows[:, 6], np.zeros(len(rows)))

    with cudatensor.Pipeline(
        f"videotestsrc num-buffers={frames} ! video/x-raw,width=8,height=8,framerate={rate}/1"
        " ! cudaresize backend=cpu name=detector ! cudatrack ! appsink"
    ) as pipeline:
        pipeline.on_batch("detector", detect)
        return [
            [frame, found.track or 0, *found.box[:2], *np.subtract(found.box[2:], found.box[:2]), 1]
            for frame, batch in enumerate(pipeline, 1)
            for found in batch.objects[0]
        ]


def score(folder: Path, name: str) -> list[float]:
    trackeval = importlib.import_module("trackeval")
    truth = gzip.decompress((folder / f"{name}.gt.txt.gz").read_bytes()).decode()
    frames = int(np.loadtxt(truth.splitlines(), delimiter=",")[:, 0].max())
    rows = track(
        np.loadtxt(folder / f"{name}.det.txt.gz", delimiter=","), frames, FRAME_RATES[name]
    )
    with tempfile.TemporaryDirectory() as work, contextlib.redirect_stdout(io.StringIO()):
        Path(work, "gt.txt").write_text(truth)
        Path(work, "ours/data").mkdir(parents=True)
        padded = np.pad(rows, ((0, 0), (0, 3)), constant_values=-1)
        np.savetxt(f"{work}/ours/data/{name}.txt", padded, "%g", ",")
        data = trackeval.datasets.MotChallenge2DBox(
            {
                "GT_FOLDER": work,
                "TRACKERS_FOLDER": work,
                "TRACKERS_TO_EVAL": ["ours"],
                "GT_LOC_FORMAT": "{gt_folder}/gt.txt",
                "SEQ_INFO": {name: frames},
                "SKIP_SPLIT_FOL": True,
                "BENCHMARK": "MOT17" if name.startswith("MOT17") else "MOT15",
            }
        )
        sequence = data.get_preprocessed_seq_data(data.get_raw_seq_data("ours", name), "pedestrian")
        metrics = {"HOTA": "HOTA", "CLEAR": "MOTA", "Identity": "IDF1"}
        return [
            100 * float(np.mean(getattr(trackeval.metrics, kind)().eval_sequence(sequence)[key]))
            for kind, key in metrics.items()
        ]


def measure(programs: Path, rows: list[Row]) -> tuple[str, dict[str, Result]]:
    """The peer's version, and the time for a frame."""
    path = DATA / "tracking/MOT17-02-FRCNN.det.txt.gz"
    if not path.is_file():
        raise kernels.ProgramError(f"there is no {path}; set CUDATENSOR_TEST_DATA")
    table = np.loadtxt(path, delimiter=",")
    numbers, scores = table[:, 0].astype(int), table[:, 6]
    boxes = np.hstack([table[:, 2:4], table[:, 2:4] + table[:, 4:6]])
    text = "\n".join(
        f"{n} {' '.join(map(str, box))} {own}"
        for n, box, own in zip(numbers, boxes, scores, strict=True)
    )
    results = kernels.run_program(programs, rows, None, text)
    [result] = results.values()
    try:
        trackers, supervision = map(importlib.import_module, ["trackers", "supervision"])
    except ImportError:
        result.absent.append("ByteTrack")
        version = "no trackers"
    else:
        frames = [
            supervision.Detections(boxes[numbers == n], confidence=scores[numbers == n])
            for n in range(1, numbers.max() + 1)
        ]

        def work() -> int:
            tracker = trackers.ByteTrackTracker()
            return sum(int(np.sum(tracker.update(own).tracker_id >= 0)) for own in frames)

        result.add("ByteTrack", time_peer(Trial(work, lambda tracked: 2 * tracked > len(table))))
        version = f"trackers {importlib.metadata.version('trackers')}"
    result.times = {name: time / int(numbers.max()) for name, time in result.times.items()}
    return version, results


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    for sequence in FRAME_RATES:
        figures = score(parser.parse_args().folder, sequence)
        print(sequence, " / ".join(f"{figure:.1f}" for figure in figures))
