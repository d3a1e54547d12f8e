"""Detected objects: from their tensors to records, and from a detector's arrays to the library."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from . import _native
from ._records import Slot, as_boxes, as_numbers
from ._tensor import Tensor, texts_of

REQUIRED = ("count", "boxes", "scores", "classes")
Labels = Sequence[str] | Mapping[int, str]


@dataclass(frozen=True, slots=True)
class Object:
    """What a detector has found in a frame."""

    box: tuple[float, float, float, float]
    """Left, top, right and bottom, in the frame's pixels."""
    score: float
    class_id: int
    label: str | None = None
    track: int | None = None
    row: int | None = None
    """Its slot in the image that `cudaresize rois=true` has cut, and in the results of that."""


def frame_of(slot: Slot) -> tuple[int | None, int, int | None]:
    return slot.source, slot.frame, slot.pts


def read_objects(
    tensors: Mapping[str, Tensor], frames: Sequence[Slot], crops: Sequence[Slot]
) -> tuple[list[Object], ...]:
    """A list for each of the frames."""
    if any(f"objects.{name}" not in tensors for name in REQUIRED):
        return tuple([] for _ in frames)
    counts, boxes, scores, classes = (tensors[f"objects.{name}"].numpy() for name in REQUIRED)
    tracks, labels = tensors.get("objects.tracks"), tensors.get("objects.labels")
    if boxes.shape[2:] != (4,) or not scores.shape == classes.shape == boxes.shape[:2]:
        raise ValueError(
            f"objects.boxes, scores and classes have the shapes {boxes.shape}, {scores.shape} and"
            f" {classes.shape}; they must be [N,K,4], [N,K] and [N,K]"
        )
    own = tensors["objects.boxes"].slots
    rows = {frame_of(slot): row for row, slot in enumerate(own)}
    # A buffer's only frame may have got a new PTS or source since its objects were found.
    if len(frames) == len(own) == 1:
        rows = {frame_of(frames[0]): 0}
    cut = {
        (frame_of(slot), slot.region.id): row
        for row, slot in enumerate(crops)
        if slot.region and slot.region.is_object
    }

    def objects_in(frame: Slot) -> list[Object]:
        if (row := rows.get(frame_of(frame))) is None:
            return []
        count = counts.item(row)
        texts = texts_of(labels, labels.numpy()[row, :count]) if labels else [None] * count
        on_track = tracks.numpy()[row, :count].tolist() if tracks else [-1] * count
        columns = (array[row, :count].tolist() for array in (boxes, scores, classes))
        return [
            Object(
                box=tuple(box),
                score=score,
                class_id=class_id,
                label=texts[i] or None,
                track=on_track[i] if on_track[i] >= 0 else None,
                row=cut.get((frame_of(frame), i)),
            )
            for i, (box, score, class_id) in enumerate(zip(*columns, strict=True))
        ]

    return tuple(map(objects_in, frames))


def as_texts(labels: Labels | None) -> list[str]:
    if isinstance(labels, Mapping):
        if not all(isinstance(key, int | np.integer) for key in labels):
            raise ValueError("the keys of labels must be the numbers of the classes")
        labels = [labels.get(c, "") for c in range(max(labels, default=-1) + 1)]
    texts = [] if labels is None else list(labels)
    if isinstance(labels, str) or not all(isinstance(text, str) for text in texts):
        raise ValueError("labels must be a list or dict of texts, in which labels[c] names class c")
    return texts


def set_objects(
    tap: _native.Tap, frame: int, boxes: Any, scores: Any, classes: Any, labels: Labels | None
) -> None:
    boxes = as_boxes(boxes)
    scores, classes = as_numbers("the scores", scores), as_numbers("the classes", classes)
    for what, array in ("scores", scores), ("classes", classes):
        if array.shape != (len(boxes),):
            raise ValueError(
                f"the {what} have the shape {array.shape}; give one for each of the"
                f" {len(boxes)} boxes"
            )
    is_class = (classes == classes.round()) & (classes >= 0) & (classes < 2**31)
    if not is_class.all():
        raise ValueError(f"a class is {classes[~is_class][0]:g}; it must be a whole number from 0")
    arrays = boxes, scores.astype(np.float32), classes.astype(np.int32)
    box_bytes, score_bytes, class_bytes = (array.tobytes() for array in arrays)
    _native.set_objects(tap, frame, box_bytes, score_bytes, class_bytes, as_texts(labels))
