"""One buffer's tensors, and what a callback adds to them."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import SupportsFloat

from . import _native
from ._records import Slot, make_slot
from ._tensor import SupportsDLPack, Tensor, borrow


class Batch(Mapping[str, Tensor]):
    """The tensors of one buffer, by their names."""

    def __init__(self, contents: _native.Contents, tap: _native.Tap | None = None) -> None:
        tensors, self._frames = contents
        self._tensors = {name: Tensor(handle) for name, handle in tensors}
        self._main = self._tensors.get("image", next(iter(self._tensors.values()), None))
        self._tap = tap

    @property
    def slots(self) -> tuple[Slot, ...]:
        """Those of "image", else of the first tensor, else of the frames."""
        return self._main.slots if self._main else tuple(map(make_slot, self._frames))

    def attach(self, name: str, array: SupportsDLPack, *, like: Tensor | None = None) -> None:
        """Hands an array to the elements that follow, with no copy, so leave it unchanged.

        Its rows get the slots of `like`; by default, the batch's.
        """
        tap = self._open_tap()
        if isinstance(array, Tensor) and like is None:
            handle = array._handle
        else:
            handle = borrow(array, like or self._main)
        _native.attach(tap, name, handle)
        self._tensors[name] = Tensor(handle)

    def add_region(
        self, slot: Slot, box: Iterable[SupportsFloat], id: int = 0, label: str | None = None
    ) -> None:
        """Marks a box of the slot's frame for a later `cudaresize rois=true`.

        The box is left, top, right and bottom in the frame's pixels, as from Slot.box_in_frame.
        """
        left, top, right, bottom = map(float, box)
        region = (slot.source, slot.frame, (left, top, right, bottom), id, label)
        _native.add_region(self._open_tap(), region)

    def _open_tap(self) -> _native.Tap:
        if self._tap is None:
            raise _native.Error("a batch can be added to only inside its on_batch callback")
        return self._tap

    def __getitem__(self, name: str) -> Tensor:
        if name not in self._tensors:
            raise KeyError(f"the batch has no tensor {name}; it has {', '.join(self) or 'none'}")
        return self._tensors[name]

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
            callback(batch)
        passes = True
    finally:
        _native.give_back(tap, passes)
        if batch is not None:
            batch._tap = None
