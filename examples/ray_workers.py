"""Spreads a folder, or files and cameras, over the workers of a running Ray cluster.

Prints a JSON line with each frame's mean colour. A worker that dies is replaced: its cameras are
connected again, and its files go on after the last frame that was printed.

Needs `pip install ray`. RAY_ADDRESS chooses the cluster.
"""

import argparse
import json
import os
import sys
from collections import Counter
from typing import Any

import ray

import cudatensor

ANALYSIS = "cudaresize width=320 height=320 keep-ratio=true ! cudatensorstats ! appsink"
# A source that kills each of its workers must not be tried for ever.
MOST_DEATHS_IN_A_ROW = 3

Record = dict[str, Any]


class Worker:
    def __init__(self, uris: list[str], shard: str | None) -> None:
        """With a shard, the one URI is a folder."""
        self.failures: list[Record] = []
        if shard:
            self.pipeline = cudatensor.Pipeline(f"cudafilesrc name=files ! {ANALYSIS}")
            self.pipeline.set("files", location=uris[0], recursive=True, shard=shard)
            self.pipeline.on_event(
                lambda e: self.failures.append({"error": f"{e.name}: {e.reason}"})
            )
            return
        self.pipeline = cudatensor.Pipeline(f"cudabatch batch-size=8 ! {ANALYSIS}")
        for uri in uris:
            self.pipeline.add_source(uri)

    def next_records(self) -> list[Record] | None:
        """None once all sources have ended."""
        try:
            batch = self.pipeline.pull()
        except cudatensor.PipelineError as error:
            if error.source is None:
                raise
            return [{"error": str(error)}]
        failures, self.failures = self.failures, []
        if batch is None:
            return failures or None
        means = batch["stats.mean"].numpy().tolist()
        return failures + [
            {"source": s.source, "name": s.name, "frame": s.frame, "mean": mean, "pid": os.getpid()}
            for s, mean in zip(batch.slots, means, strict=False)
        ]


def is_file(uri: str) -> bool:
    return uri.startswith("file:") or "://" not in uri


class Share:
    """One worker's sources and how far each has come, which outlive the worker."""

    def __init__(self, uris: list[str], shard: str | None, gpus: float) -> None:
        self.uris, self.shard = uris, shard
        self.frames_done: Counter[int] = Counter()
        self.deaths_in_a_row = 0
        self.worker_class = ray.remote(num_gpus=gpus)(Worker)
        self.worker = self.worker_class.remote(uris, shard)

    def replace_worker(self, death: Exception) -> None:
        self.deaths_in_a_row += 1
        if self.deaths_in_a_row > MOST_DEATHS_IN_A_ROW:
            raise death
        print("a worker has died; another takes up its sources", file=sys.stderr)
        self.worker = self.worker_class.remote(self.uris, self.shard)

    def report(self, record: Record) -> None:
        if "error" in record:
            print(record["error"], file=sys.stderr)
            return
        source = record.pop("source")
        # A new worker reads a file from its start, and counts a camera's frames anew.
        if record["frame"] >= self.frames_done[source] or not is_file(record["name"]):
            self.frames_done[source] = record["frame"] + 1
            self.deaths_in_a_row = 0
            print(json.dumps(record), file=sys.__stdout__, flush=True)


def supervise(shares: list[Share]) -> None:
    asked = {share.worker.next_records.remote(): share for share in shares}
    while asked:
        [answer], _ = ray.wait(list(asked))
        share = asked.pop(answer)
        try:
            records = ray.get(answer)
        except ray.exceptions.RayActorError as death:
            share.replace_worker(death)
            records = []
        if records is not None:
            for record in records:
                share.report(record)
            asked[share.worker.next_records.remote()] = share


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "uris", nargs="+", metavar="FOLDER|FILE|URI", help="each worker must reach them"
    )
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--gpus", type=float, default=0, help="for each worker, such as 0.25")
    args = parser.parse_args()
    if args.workers < 1:
        parser.error(f"--workers is {args.workers}; it must be 1 or more")
    if len(args.uris) > 1 and any(map(os.path.isdir, args.uris)):
        parser.error("a folder must be the only input")

    sys.stdout = sys.stderr  # Ray's own notices must not get among the JSON lines.
    ray.init(address="auto", log_to_driver=False)
    uris = [uri if "://" in uri else os.path.abspath(uri) for uri in args.uris]
    if len(uris) == 1 and os.path.isdir(uris[0]):
        supervise([Share(uris, f"{i}/{args.workers}", args.gpus) for i in range(args.workers)])
    else:
        count = min(args.workers, len(uris))
        supervise([Share(uris[i::count], None, args.gpus) for i in range(count)])


if __name__ == "__main__":
    main()
