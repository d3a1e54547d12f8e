from __future__ import annotations

import math
import operator
import os
import re
import threading
import time
from collections.abc import Callable, Iterator
from typing import Any, Self

from . import _native
from ._batch import Batch
from ._forks import require_threads
from ._library import init
from ._properties import as_text, set_properties
from ._pushed import prepare, wait_for_room
from ._records import Event
from ._runner import Runner
from ._system import explain_missing_element

WAITING_BATCHES = 2
NEXT_ID = -1


def deadline_after(timeout: float | None) -> float | None:
    return None if timeout is None or timeout == math.inf else time.monotonic() + timeout


def set_up_appsink(sink: _native.Element, description: str) -> None:
    """Its own defaults play a file in real time, and let a camera's batches grow old."""
    if not re.search(r"\bappsink\b[^!]*\ssync\s*=", description):
        set_properties(sink, {"sync": False})
    if _native.get_property(sink, "max-buffers") == 0:
        set_properties(sink, {"max-buffers": WAITING_BATCHES})
    set_properties(sink, {"enable-last-sample": False})
    _native.watch_appsink(sink)


def awaits_sources(batcher: _native.Element) -> bool:
    return not _native.has_sources(batcher) or _native.get_property(batcher, "keep-open")


class Pipeline:
    """A pipeline, described as for gst-launch-1.0. Iterating gives the batches of its appsink.

    It starts when it is first run: by iterating, pull(), events() or wait(). Callbacks run inside
    those calls, on the caller's thread, and what they raise comes out of them.
    """

    def __init__(self, description: str) -> None:
        init()
        parsed = _native.parse(description.removeprefix("\N{BOM}"))
        if isinstance(parsed, str):
            raise ValueError(explain_missing_element(parsed, _native.element_names()))
        self._pipeline = parsed
        appsinks = self._made_by("appsink")
        if len(appsinks) > 1:
            raise ValueError(
                f"the pipeline has {len(appsinks)} appsinks, and can have one;"
                " end the other branches in fakesink, and read them with on_batch"
            )
        self._sink = appsinks[0] if appsinks else None
        if self._sink is not None:
            set_up_appsink(self._sink, description)
        self._batchers = self._made_by("cudabatch")
        if not re.search(r"\sfree[-_]ended\s*=", description):
            for batcher in self._batchers:
                set_properties(batcher, {"free-ended": True})
        self._runner = Runner(self._pipeline, self._sink, not self._made_by("cudafilesrc"))
        self._pushed: dict[int, _native.Element] = {}
        self._pushing = threading.Lock()
        self._listeners: list[Callable[[Event], object]] = []
        self._has_started = self._has_been_ended = False
        self._starting = threading.Lock()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def on_batch(self, element: str, callback: Callable[[Batch], object]) -> None:
        """Calls back with each batch that leaves the named element, before it goes on."""
        self._runner.add_callback(element, callback)

    def on_event(self, callback: Callable[[Event], object]) -> None:
        self._listeners.append(callback)

    def __iter__(self) -> Iterator[Batch]:
        while (batch := self.pull()) is not None:
            yield batch

    def pull(self, timeout: float | None = None) -> Batch | None:
        """The next batch, or None at the end. Raises TimeoutError after that many seconds."""
        if self._sink is None:
            raise ValueError("the pipeline has no appsink to give batches; add one, or use wait()")
        return next((item for item in self._run(timeout) if isinstance(item, Batch)), None)

    def events(self, timeout: float | None = None) -> Iterator[Event]:
        """Runs to the end, and gives the events instead of the batches."""
        return (item for item in self._run(timeout) if isinstance(item, Event))

    def wait(self, timeout: float | None = None) -> None:
        """Runs to the end, for the callbacks and sinks alone."""
        for _ in self._run(timeout):
            pass

    def end(self) -> None:
        """Ends each source as a file ends: what is on its way arrives, and sinks finish."""
        self._start()
        self._has_been_ended = True
        _native.end_sources(self._pipeline)

    def close(self) -> None:
        """Stops at once. Tensors stay valid."""
        self._runner.close()

    def get(self, element: str, name: str) -> Any:
        """A property. An enumeration is given by its nickname, and a structure as a dict."""
        return _native.get_property(self._element(element), name)

    def set(self, element: str, /, **properties: object) -> None:
        """Sets all the properties or none, as in `set("resize", mean=(0.5, 0.5, 0.5))`."""
        set_properties(self._element(element), properties)

    def add_source(
        self,
        uri: str | os.PathLike[str],
        *,
        name: str | None = None,
        id: int | None = None,
        **properties: object,
    ) -> int:
        """Feeds cudabatch from a cudaurisrc with these properties. Returns the source's id."""
        self._require_open()
        if id is not None and id < 0:
            raise ValueError(f"cudabatch takes no source {id}: ids start at 0")
        source = _native.make_source()
        set_properties(source, {"uri": uri} | properties)
        return _native.add_source(
            self._batcher, source, as_text(name), NEXT_ID if id is None else id
        )

    def push(
        self, array: Any, source: int = 0, pts: int | None = None, format: str = "RGB"
    ) -> None:
        """Feeds cudabatch a copy of a uint8 picture, [H,W,C] or [3,H,W], from the host or a GPU.

        `pts` is in nanoseconds. No picture is dropped; call end() after the last.
        """
        self._require_open()
        if self._has_been_ended:
            raise _native.Error("nothing more can be pushed: the pipeline has been ended")
        if source < 0 or (pts is not None and operator.index(pts) < 0):
            raise ValueError(f"source is {source} and pts is {pts}; neither can be negative")
        picture = prepare(array, format)
        with self._pushing:
            if (element := self._pushed.get(source)) is None:
                element = _native.make_pushed_source()
                _native.add_source(self._batcher, element, "", source)
                self._pushed[source] = element
        wait_for_room(element, _native.get_property(self._batcher, "max-memory"))
        _native.push(element, *picture, -1 if pts is None else pts)

    def remove_source(self, id: int) -> None:
        """Disconnects it, unless it has ended. Its frames that are on their way still arrive."""
        if element := _native.source_element(self._batcher, id):
            self._runner.end_callbacks(element)
        _native.remove_source(self._batcher, id)
        self._pushed.pop(id, None)

    @property
    def _batcher(self) -> _native.Element:
        if len(self._batchers) != 1:
            raise ValueError(f"sources need one cudabatch; the pipeline has {len(self._batchers)}")
        return self._batchers[0]

    def _element(self, name: str) -> _native.Element:
        return _native.find_element(self._pipeline, name)

    def _made_by(self, factory: str) -> list[_native.Element]:
        return [
            child for child, made_by, _ in _native.children(self._pipeline) if made_by == factory
        ]

    def _require_open(self) -> None:
        if not self._runner.close.alive:
            raise _native.Error("the pipeline is closed")

    def _start(self) -> None:
        require_threads()
        with self._starting:
            if self._has_started:
                return
            self._require_open()
            self._has_started = True
            if any(map(awaits_sources, self._batchers)):
                # A sink would wait for a first batch, and keep the cameras to come from playing.
                for child, _, is_sink in _native.children(self._pipeline):
                    if is_sink:
                        set_properties(child, {"async": False})
            self._runner.start()

    def _run(self, timeout: float | None) -> Iterator[Batch | Event]:
        self._start()
        deadline = deadline_after(timeout)
        while (item := self._runner.next(deadline)) is not None:
            if isinstance(item, Event):
                for listener in self._listeners:
                    listener(item)
            yield item
            if deadline is not None and time.monotonic() > deadline:
                raise TimeoutError(f"the pipeline is still running after {timeout} s")
