"""Plain values, which can be kept, compared and pickled."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple, SupportsFloat

EPOCH = datetime.fromtimestamp(0, UTC)


class Region(NamedTuple):
    id: int
    rect: tuple[int, int, int, int]
    """x, y, width and height in the frame, as it was asked for."""


@dataclass(frozen=True, slots=True)
class Slot:
    """Where one row of a tensor came from. What is unknown is None."""

    source: int
    name: str | None
    frame: int
    """Counted for each source from 0, on arrival."""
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

    def box_in_frame(self, box: Iterable[SupportsFloat]) -> tuple[float, float, float, float]:
        """Takes left, top, right and bottom from the image's pixels to the frame's, unclipped."""
        if self.to_frame is None:
            raise ValueError("this slot has no to_frame: its row holds no picture of a frame")
        a, b, c, d, e, f = self.to_frame
        x0, y0, x1, y1 = map(float, box)
        left, right = sorted([a * x0 + b * y0 + c, a * x1 + b * y1 + c])
        top, bottom = sorted([d * x0 + e * y0 + f, d * x1 + e * y1 + f])
        return left, top, right, bottom


@dataclass(frozen=True, slots=True)
class Event:
    """An alarm or a change in a source. What its sender does not know is None."""

    event: str
    """opened, closed, stalled, resumed, disconnected or connected."""
    element: str
    source: int | None
    name: str | None
    time: datetime
    value: float | None
    reason: str | None


def make_slot(fields: tuple[Any, ...]) -> Slot:
    source, name, frame, discont, pts, microseconds, size, content, to_frame, rect, id = fields
    time = EPOCH + timedelta(microseconds=microseconds) if microseconds else None
    region = Region(id, rect) if rect else None
    return Slot(source, name, frame, discont, pts, time, size, content, to_frame, region)


def make_event(fields: dict[str, Any], source: int | None) -> Event:
    return Event(
        event=fields["event"],
        element=fields["element"],
        source=fields.get("source", source),
        name=fields.get("name"),
        time=datetime.fromisoformat(fields["time"]),
        value=fields.get("value"),
        reason=fields.get("reason"),
    )
