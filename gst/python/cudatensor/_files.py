"""Folders and lists of pictures and videos, as batches."""

from __future__ import annotations

import math
import os
import sys
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, TypeAlias

from . import _native
from ._batch import Batch
from ._pipeline import Pipeline
from ._properties import set_properties
from ._records import Event, Slot

Location: TypeAlias = str | bytes | os.PathLike[str]

PIPELINE = "cudafilesrc name=files ! cudaresize name=resize output=attach ! appsink"


@dataclass(frozen=True, slots=True)
class FileFacts:
    duration: float | None
    """In seconds. This and the rate are None for a picture."""
    rate: float | None
    """The mean number of frames a second."""
    size: tuple[int, int]
    """The width and height of the upright picture."""
    frame_count: int


def probe(path: Location) -> FileFacts:
    """Counts the frames exactly, and so reads the whole file. Raises ValueError if it cannot."""
    with Pipeline("cudafilesrc name=files") as pipeline:
        duration, rate, size, count = _native.probe(pipeline._element("files"), os.fsdecode(path))
    return FileFacts(duration / 1e9 or None, rate or None, size, count)


def rank_shard() -> tuple[int, int]:
    distributed = sys.modules.get("torch.distributed")
    if distributed is not None and distributed.is_available() and distributed.is_initialized():
        return distributed.get_rank(), distributed.get_world_size()
    if {"RANK", "WORLD_SIZE"} <= os.environ.keys():
        return int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])
    return 0, 1


class WorkerBatch(dict[str, Any]):
    """What a DataLoader's worker sends in place of a Batch: torch tensors on the host."""

    slots: tuple[Slot, ...] = ()

    @classmethod
    def of(cls, batch: Batch) -> WorkerBatch:
        from_dlpack = sys.modules["torch"].from_dlpack
        own = cls({name: from_dlpack(tensor.cpu()).clone() for name, tensor in batch.items()})
        own.slots = batch.slots
        return own


class ProgressLine:
    def __init__(self) -> None:
        self.frames = 0
        self.start = self.shown = time.monotonic()

    def advance(self, frames: int, share: float, end: str = "") -> None:
        self.frames += frames
        now = time.monotonic()
        if now < self.shown + 0.2 and not end:
            return
        self.shown, seconds = now, now - self.start
        minutes, rest = divmod(round(seconds * (1 - share) / max(share, 1e-6)), 60)
        rate = f"{self.frames / seconds:,.0f} frames a second"
        line = f"{share:4.0%}, {self.frames:,} frames, {rate}, {minutes}:{rest:02} left"
        print(f"\r{line:<70}", end=end, file=sys.stderr, flush=True)


class Dataset:
    """What read() gives. Each pass reads the files anew."""

    files: list[str]
    """Of all shards. A slot's source is its file's place here."""

    def __init__(
        self, files: Location | Iterable[Location], progress: bool, properties: dict[str, Any]
    ) -> None:
        self._progress, self._properties = progress, properties
        self.failed: list[Event] = []
        """The files that the latest pass could not read whole."""
        with self._pipeline() as pipeline:
            if isinstance(files, str | bytes | os.PathLike):
                pipeline.set("files", location=files)
                self.files = _native.list_files(pipeline._element("files"))
            else:
                self.files = [os.fsdecode(file) for file in files]
            if not self.files:
                raise ValueError("the list of files is empty")
            self._given = {
                name: pipeline.get("files", name)
                for name in ("shard", "count", "times", "batch-size", "animate")
            }

    def _pipeline(self) -> Pipeline:
        pipeline = Pipeline(PIPELINE)
        source, resize = map(pipeline._element, ["files", "resize"])
        of_source, of_resize = (set(_native.property_names(own)) for own in (source, resize))
        given = {name.replace("_", "-"): value for name, value in self._properties.items()}
        set_properties(source, {name: given[name] for name in given if name in of_source})
        set_properties(
            resize, {name: given[name] for name in given if name not in of_source - of_resize}
        )
        return pipeline

    def _shard(self) -> tuple[int, int]:
        if not self._given["shard"]:
            return rank_shard()
        first, step = map(int, self._given["shard"].split("/"))
        return first, step

    def __len__(self) -> int:
        """This rank's batches, if each file can be read and has enough frames."""
        first, step = self._shard()
        files = self.files[first::step]
        stills = [f for f in files if not (self._given["animate"] and f.lower().endswith(".gif"))]
        pictures = _native.count_pictures(stills)
        samples = self._given["count"] or len({*(self._given["times"] or "").split(",")} - {""})
        if pictures < len(files) and not samples:
            raise TypeError("the number of batches of videos is known only with count or times")
        frames: int = pictures + (len(files) - pictures) * samples
        return math.ceil(frames / int(self._given["batch-size"]))

    def __bool__(self) -> bool:
        return True

    def __iter__(self) -> Iterator[Batch]:
        first, step = self._shard()
        data = sys.modules.get("torch.utils.data")
        if worker := data and data.get_worker_info():
            first, step = first + step * worker.id, step * worker.num_workers
        progress = ProgressLine() if self._progress else None
        self.failed = []
        with self._pipeline() as pipeline:
            pipeline.set("files", shard=f"{first}/{step}")
            _native.replace_files(pipeline._element("files"), self.files)
            pipeline.on_event(self.failed.append)
            for whole in pipeline:
                rows = [(name, _native.valid_rows(own._handle)) for name, own in whole.items()]
                batch: Any = Batch((rows, whole._frames._handle, whole._pictures))
                if progress:
                    progress.advance(len(batch.slots), pipeline.get("files", "progress"))
                if worker:
                    batch = WorkerBatch.of(batch)
                yield batch
        if progress:
            progress.advance(0, 1, "\n")


def read(
    files: Location | Iterable[Location],
    *,
    shard: str | tuple[int, int] | None = None,
    progress: bool = False,
    **properties: Any,
) -> Dataset:
    """The batches of a file, a folder, a glob, a .txt list, or a Python list of files.

    The properties are those of cudafilesrc, such as `batch_size` and `count`, and of cudaresize,
    such as `preset`. Without a `shard`, each rank of a distributed job gets its own files.
    """
    if (data := sys.modules.get("torch.utils.data")) is not None:
        data.IterableDataset.register(Dataset)
    properties["shard"] = "/".join(map(str, shard)) if isinstance(shard, tuple) else shard
    given = {name: value for name, value in properties.items() if value is not None}
    return Dataset(files, progress, given)
