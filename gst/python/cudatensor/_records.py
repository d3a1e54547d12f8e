"""Plain values, which can be kept, compared and pickled."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple, Self, SupportsFloat, overload

import numpy as np
from numpy.typing import NDArray

EPOCH = datetime.fromtimestamp(0, UTC)

NO_SOURCE = -1


def as_numbers(what: str, values: Any) -> NDArray[np.float64]:
    """From a list, or from an array of any framework on any device."""
    if hasattr(values, "tolist") and not isinstance(values, np.ndarray):
        values = values.tolist()
    try:
        array = np.asarray(values)
    except ValueError as error:
        raise ValueError(f"{what} are not an array: their rows differ in length") from error
    if array.dtype.kind not in "fiu":
        raise ValueError(f"{what} must be numbers, and are of type {array.dtype}")
    return array.astype(np.float64)


def as_boxes(boxes: Any) -> NDArray[np.float64]:
    array = as_numbers("the boxes", boxes)
    if array.shape != (0,) and array.shape[1:] != (4,):
        raise ValueError(
            f"the boxes have the shape {array.shape}; give N rows of left, top, right and bottom"
        )
    return array.reshape(-1, 4)


class _IdAndRect(NamedTuple):
    id: int
    rect: tuple[int, int, int, int]
    """x, y, width and height in the frame, as it was asked for."""


class Region(_IdAndRect):
    """It unpacks and compares as `id, rect`."""

    label: str | None = None
    is_object: bool = False
    """The id is then the object's place in its frame's list."""

    def __new__(
        cls,
        id: int,
        rect: tuple[int, int, int, int],
        label: str | None = None,
        is_object: bool = False,
    ) -> Self:
        region = super().__new__(cls, id, rect)
        region.label, region.is_object = label, is_object
        return region

    def __repr__(self) -> str:
        return f"Region(id={self.id}, rect={self.rect}, label={self.label!r})"


@dataclass(frozen=True, slots=True)
class Slot:
    """Where one row of a tensor came from. What is unknown is None."""

    source: int | None
    """None only for an attached array whose rows match no slots."""
    name: str | None
    frame: int
    """Counted for each source from 0, by the first element that sees it."""
    discont: bool
    """Whether a gap precedes this frame."""
    pts: int | None
    """The frame's own, in nanoseconds."""
    time: datetime | None
    """Of arrival."""
    size: tuple[int, int] | None
    """The frame's width and height."""
    content: tuple[int, int, int, int] | None
    """The picture's x, y, width and height in the image."""
    to_frame: tuple[float, float, float, float, float, float] | None
    """Takes (x, y) of the image to (ax + by + c, dx + ey + f) of the frame."""
    region: Region | None
    position: int | None = field(default=None, compare=False)
    """The frame's place in its file, in nanoseconds from the first frame that is shown."""
    captured: datetime | None = field(default=None, compare=False)
    """By the camera's own clock."""

    @overload
    def box_in_frame(self, box: NDArray[Any]) -> Any: ...
    @overload
    def box_in_frame(self, box: Iterable[SupportsFloat]) -> tuple[float, float, float, float]: ...
    @overload
    def box_in_frame(self, box: Iterable[Iterable[SupportsFloat]]) -> NDArray[np.float64]: ...
    def box_in_frame(self, box: Any) -> Any:
        """Takes left, top, right and bottom from the image's pixels to the frame's, unclipped.

        One box gives a tuple, and N rows of them give an array of N rows.
        """
        if self.to_frame is None:
            raise ValueError("this slot has no to_frame: its row holds no picture of a frame")
        rows = box.tolist() if hasattr(box, "tolist") else list(box)
        is_single = len(rows) > 0 and not np.iterable(rows[0])
        if is_single:
            rows = [list(map(float, rows))]
        matrix = np.reshape(self.to_frame, (2, 3))
        corners = as_boxes(rows).reshape(-1, 2, 2) @ matrix[:, :2].T + matrix[:, 2]
        # A turn or a mirror swaps the corners.
        boxes = np.sort(corners, axis=1).reshape(-1, 4)
        return tuple(boxes[0].tolist()) if is_single else boxes


@dataclass(frozen=True, slots=True)
class Event:
    """An alarm or a change in a source. What its sender does not know is None."""

    event: str
    """Such as opened, crossed, stalled, disconnected, ended or failed."""
    element: str
    source: int | None
    name: str | None
    time: datetime
    value: float | None
    reason: str | None
    frame: int | None = None
    """With `pts`, for an event about a frame."""
    pts: int | None = None
    zone: str | None = None
    """This and those after it are for an event about a track."""
    line: str | None = None
    track: int | None = None
    label: str | None = None
    direction: str | None = None
    path: str | None = None
    """Of a recording."""
    fps: float | None = None
    """This and those after it are a source's health."""
    dropped: int | None = None
    delay: float | None = None


def as_time(microseconds: int) -> datetime | None:
    return EPOCH + timedelta(microseconds=microseconds) if microseconds else None


def make_slot(fields: tuple[Any, ...]) -> Slot:
    source, name, frame, discont, pts, time, size, content, to_frame, region = fields[:10]
    source = None if source == NO_SOURCE else source
    region = Region(*region) if region else None
    later = fields[10], as_time(fields[11])
    return Slot(
        source, name, frame, discont, pts, as_time(time), size, content, to_frame, region, *later
    )


def make_event(fields: dict[str, Any]) -> Event:
    fields["time"] = datetime.fromisoformat(fields["time"])
    values: Iterable[Any] = map(fields.get, Event.__match_args__)
    return Event(*values)
