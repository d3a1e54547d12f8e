"""One buffer's tensors, and what a callback adds to them."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, SupportsFloat, SupportsIndex

import numpy as np

from . import _native
from ._objects import Labels, Object, frame_of, read_objects, set_objects
from ._records import NO_SOURCE, Slot
from ._tensor import SupportsDLPack, Tensor, borrow


def index_among(slots: Sequence[Slot], slot: Slot | SupportsIndex) -> int:
    if isinstance(slot, Slot):
        if slot not in slots:
            raise ValueError(f"the batch has no such slot: {slot}")
        return slots.index(slot)
    index = operator.index(slot)
    if not 0 <= index < len(slots):
        raise ValueError(f"there is no slot {index} among {len(slots)}")
    return index


def turn_of(slot: Slot) -> int:
    """As the model saw the picture, where that is known."""
    if slot.to_frame is None:
        return -1
    a, b, _, d, e, _ = slot.to_frame
    return (a + b < 0) + 2 * (d + e < 0) + 4 * (a == 0)


class Batch(Mapping[str, Tensor]):
    """The tensors of one buffer, by their names. A model's first output is also "infer"."""

    def __init__(
        self, contents: _native.Contents | Mapping[str, Tensor], tap: _native.Tap | None = None
    ) -> None:
        # A DataLoader builds each mapping anew from its items.
        if isinstance(contents, Mapping):
            handles = [(name, tensor._handle) for name, tensor in contents.items()]
            contents = handles, handles[0][1], None
        tensors, frames, self._pictures = contents
        self._tensors = {name: Tensor(handle) for name, handle in tensors}
        self._frames = Tensor(frames)
        self._main = self._tensors.get("image", next(iter(self._tensors.values()), None))
        self._objects: tuple[list[Object], ...] | None = None
        self._tap = tap

    @property
    def slots(self) -> tuple[Slot, ...]:
        """Those of "image", else of the first tensor, else of the frames."""
        return (self._main or self._frames).slots

    @property
    def frame_slots(self) -> tuple[Slot, ...]:
        """One for each frame. They are the same as `slots`, unless those are of regions."""
        return self._frames.slots or (self._main or self.get("objects.boxes", self._frames)).slots

    @property
    def objects(self) -> tuple[list[Object], ...]:
        """A list for each of `frame_slots`, best score first. A GPU's tensors are waited for."""
        if self._objects is None:
            self._objects = read_objects(self, self.frame_slots, self.slots)
        return self._objects

    def frame(self, slot: SupportsIndex | Slot) -> Tensor:
        """The whole picture that a slot comes from: upright, as uint8 RGB of [H,W,3]."""
        if not isinstance(slot, Slot):
            slot = self.slots[index_among(self.slots, slot)]
        if self._pictures is None:
            raise _native.Error(
                "the batch holds no frames; they come with cudaresize output=attach, and those of"
                " a stream are kept only until the next batch is taken"
            )
        same = (own for own in self.frame_slots if frame_of(own) == frame_of(slot))
        index = index_among(self.frame_slots, next(same, slot))
        return Tensor(_native.upright(self._pictures, index, turn_of(slot)))

    def set_objects(
        self,
        frame: SupportsIndex | Slot,
        boxes: Any,
        scores: Any,
        classes: Any,
        labels: Labels | None = None,
    ) -> None:
        """Hands on a copy of what a detector found in a frame, which may be nothing.

        `frame` is an index into `frame_slots`, or any slot of that frame. The boxes are N rows of
        left, top, right and bottom in the frame's pixels. `labels[c]` names class c.
        """
        tap = self._open_tap()
        if isinstance(frame, Slot):
            same = (slot for slot in self.frame_slots if frame_of(slot) == frame_of(frame))
            frame = index_among(self.frame_slots, next(same, frame))
        if (index := operator.index(frame)) < 0:
            raise ValueError(f"there is no frame {index}")
        set_objects(tap, index, boxes, scores, classes, labels)
        if contents := _native.borrow(tap):
            self._add((name, tensor) for name, tensor in contents[0] if name.startswith("objects."))

    def attach(
        self,
        name: str,
        array: SupportsDLPack,
        *,
        like: Tensor | None = None,
        slots: Iterable[Slot | SupportsIndex] | None = None,
    ) -> None:
        """Hands an array to the elements that follow, with no copy, so leave it unchanged.

        Its rows get the slots of `like`; by default, the batch's. If they are for only some of
        those, or in another order, `slots` gives each row's slot or that slot's index.
        """
        tap = self._open_tap()
        if slots is not None:
            handle = self._borrow_for(list(slots), array, like or self._main or self._frames)
        elif isinstance(array, Tensor) and like is None:
            handle = array._handle
        else:
            handle = borrow(array, like or self._main)
        self._add([(name, _native.attach(tap, name, handle))])

    def _borrow_for(
        self, slots: list[Slot | SupportsIndex], array: SupportsDLPack, like: Tensor
    ) -> _native.Tensor:
        if all(isinstance(slot, Slot) and slot not in like.slots for slot in slots):
            like = self._frames
        indices = np.array([index_among(like.slots, slot) for slot in slots], np.uint32)
        handle = borrow(array, Tensor(_native.select_slots(like._handle, indices.tobytes())))
        if (rows := Tensor(handle).shape[0]) != len(slots):
            raise ValueError(f"the array has {rows} rows, and slots names {len(slots)}")
        return handle

    def _add(self, tensors: Iterable[tuple[str, _native.Tensor]]) -> None:
        self._tensors |= {name: Tensor(handle) for name, handle in tensors}
        self._objects = None

    def add_region(
        self, slot: Slot, box: Iterable[SupportsFloat], id: int = 0, label: str | None = None
    ) -> None:
        """Marks a box of the slot's frame for a later `cudaresize rois=true`.

        The box is left, top, right and bottom in the frame's pixels, as from Slot.box_in_frame.
        """
        left, top, right, bottom = map(float, box)
        source = NO_SOURCE if slot.source is None else slot.source
        pts = -1 if slot.pts is None else slot.pts
        region = (source, slot.frame, pts, (left, top, right, bottom), id, label)
        _native.add_region(self._open_tap(), region)

    def _open_tap(self) -> _native.Tap:
        if self._tap is None:
            raise _native.Error("a batch can be added to only inside its on_batch callback")
        return self._tap

    def __getitem__(self, name: str) -> Tensor:
        if name in self._tensors:
            return self._tensors[name]
        for tensor in self._tensors.values():
            if _native.model_id(tensor._handle) == name:
                return tensor
        raise KeyError(f"the batch has no tensor {name}; it has {', '.join(self) or 'none'}")

    def __iter__(self) -> Iterator[str]:
        return iter(self._tensors)

    def __len__(self) -> int:
        return len(self._tensors)

    def __repr__(self) -> str:
        return f"Batch({self._tensors})"


def serve(tap: _native.Tap, callback: Callable[[Batch], object]) -> None:
    """Calls back with the buffer that waits at the tap, if any. A failure drops that buffer."""
    if not _native.is_waiting(tap):
        return
    batch, passes = None, False
    try:
        if contents := _native.borrow(tap):
            batch = Batch(contents, tap)
            del contents
            callback(batch)
        passes = True
    finally:
        _native.give_back(tap, passes)
        if batch is not None:
            batch._tap = batch._pictures = None
