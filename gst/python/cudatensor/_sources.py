"""The sources of a pipeline's cudabatch."""

from __future__ import annotations

import threading
from collections.abc import Mapping

from . import _native
from ._properties import set_properties


class Sources:
    def __init__(self, batchers: list[_native.Element]) -> None:
        self._batchers = batchers
        self._next_id = 0
        self._changing = threading.Lock()

    @property
    def _batcher(self) -> _native.Element:
        if len(self._batchers) != 1:
            raise ValueError(f"sources need one cudabatch; the pipeline has {len(self._batchers)}")
        return self._batchers[0]

    def is_waiting_for_some(self) -> bool:
        return any(not _native.list_sources(batcher) for batcher in self._batchers)

    def end_where_there_are_none(self) -> None:
        """The end reaches a cudabatch only through a source."""
        for batcher in self._batchers:
            if not _native.list_sources(batcher):
                _native.add_ended_source(batcher)

    def id_of(self, element: str) -> int | None:
        """If that element is a source."""
        for batcher in self._batchers:
            for id, feeder in _native.list_sources(batcher):
                if feeder == element:
                    return id
        return None

    def element_of(self, id: int) -> str:
        """Empty unless a single element is that source."""
        return dict(_native.list_sources(self._batcher)).get(id, "")

    def add(
        self, id: int | None, name: str | None, properties: Mapping[str, object]
    ) -> tuple[int, _native.Element]:
        source = _native.make_source()
        set_properties(source, properties)
        with self._changing:
            if id is None:
                # Not one that was freed: batches of its last owner may still be on their way.
                in_use = dict(_native.list_sources(self._batcher))
                id = max(self._next_id, max(in_use, default=-1) + 1)
            _native.link_source(self._batcher, source, id)
        if name is not None:
            set_properties(self._batcher, {f"sink_{id}::source-name": name})
        return id, source

    def remove(self, id: int) -> None:
        with self._changing:
            _native.unlink_source(self._batcher, id)
            self._next_id = max(self._next_id, id + 1)
