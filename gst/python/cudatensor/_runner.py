"""Runs a pipeline from the caller's thread: its bus, its callbacks and its appsink."""

from __future__ import annotations

import gc
import logging
import select
import threading
import time
import weakref
from collections import deque
from collections.abc import Callable
from typing import Any, NamedTuple

from . import _native
from ._batch import Batch, serve
from ._forks import has_lost_threads
from ._records import Event, make_event
from ._system import USUAL_PLUGINS, advice

log = logging.getLogger("cudatensor")

# How long a pool may stay full while the caller waits. Another thread may yet release a batch.
FULL_SECONDS_ALONE, FULL_SECONDS_WITH_THREADS = 4, 32


class PipelineError(_native.Error):
    """An element has failed."""

    element: str = ""
    source: int | None = None
    """The id of the source, if only that has failed. The pipeline then goes on without it."""


def describe_complaint(fields: dict[str, Any]) -> str:
    text = f"{fields['element']}: {fields['text']}"
    return f"{text} ({advice(USUAL_PLUGINS)})" if fields["lacks_plugin"] else text


def patience() -> int:
    return FULL_SECONDS_ALONE if threading.active_count() == 1 else FULL_SECONDS_WITH_THREADS


def refuse_endless_wait(element: str, report: dict[str, int]) -> None:
    """Raises once it is clear that the caller holds the batches whose memory it is waiting for."""
    gc.collect()
    if report["seconds"] >= patience():
        raise _native.Error(
            f"{element}: the batches that are still held fill max-memory={report['max-memory']},"
            " so no more can come; keep copies, such as tensor.numpy().copy(), or raise max-memory"
        )


class Callback(NamedTuple):
    element: str
    tap: _native.Tap
    function: Callable[[Batch], object]


def shut_down(pipeline: _native.Element, taps: list[_native.Tap]) -> None:
    if has_lost_threads():
        _native.abandon(pipeline)
        return
    for tap in taps:
        _native.close_tap(tap)
    _native.stop(pipeline)


class Runner:
    def __init__(
        self, pipeline: _native.Element, sink: _native.Element | None, lends_frames: bool
    ) -> None:
        self._pipeline, self._sink, self._lends_frames = pipeline, sink, lends_frames
        self._lent: weakref.ref[Batch] | None = None
        self._taps: list[_native.Tap] = []
        self._callbacks: list[Callback] = []
        self._due: deque[Batch | Event | PipelineError] = deque()
        self._failure: PipelineError | None = None
        self._has_ended = False
        self._full_pool: dict[str, Any] | None = None
        self._turn = threading.Lock()
        self._bus = select.poll()
        self._bus.register(_native.bus_descriptor(pipeline), select.POLLIN)
        # Also when the pipeline is forgotten, and before Python exits. It must not hold the
        # callbacks, which may hold the pipeline.
        self.close = weakref.finalize(self, shut_down, pipeline, self._taps)

    def add_callback(self, element: str, function: Callable[[Batch], object]) -> None:
        tap = _native.add_tap(_native.find_element(self._pipeline, element))
        self._taps.append(tap)
        self._callbacks.append(Callback(element, tap, function))

    def end_callbacks(self, element: str) -> None:
        """An element cannot stop while its buffer waits for a callback."""
        for callback in self._callbacks:
            if callback.element == element:
                _native.close_tap(callback.tap)

    def start(self) -> None:
        if _native.play(self._pipeline):
            return
        # Even a source's error is the pipeline's end now.
        self._read_bus()
        errors = (item for item in self._due if isinstance(item, PipelineError))
        self._failure = self._failure or next(errors, PipelineError("the pipeline did not start"))
        self._failure.source = None

    def next(self, deadline: float | None) -> Batch | Event | None:
        """Runs callbacks until there is something to give. None at the end."""
        if not self._turn.acquire(blocking=False):
            raise _native.Error("the pipeline is already being run, by this callback or a thread")
        try:
            # A source may have only a few buffers, which the caller's old batches must not hold.
            if self._lent and (old := self._lent()) is not None:
                old._pictures = None
            item = self._next(deadline)
            if self._lends_frames and isinstance(item, Batch):
                self._lent = weakref.ref(item)
            return item
        finally:
            self._turn.release()

    def _next(self, deadline: float | None) -> Batch | Event | None:
        is_late = has_waited = False
        while self.close.alive:
            # The bus is read first, so whatever happens from here on ends the wait below.
            self._read_bus()
            if not self._due and self._failure is None:
                for callback in self._callbacks:
                    serve(callback.tap, callback.function)
                self._take_batches(1)
            if self._due:
                item = self._due.popleft()
                if isinstance(item, PipelineError):
                    raise item
                return item
            if self._failure is not None:
                raise self._failure
            if self._has_ended:
                break
            if is_late:
                raise TimeoutError("the pipeline gave nothing in time")
            if (full := self._full_pool) and has_waited and deadline is None:
                refuse_endless_wait(full["element"], full["report"])
            has_waited = True
            seconds = None if deadline is None else max(deadline - time.monotonic(), 0)
            self._bus.poll(None if seconds is None else 1000 * seconds)
            is_late = seconds == 0
        return None

    def _take_waiting_batches(self) -> None:
        if self._sink is not None:
            self._take_batches(_native.get_property(self._sink, "max-buffers"))

    def _take_batches(self, most: int) -> None:
        for _ in range(most):
            if self._sink is None or (contents := _native.pull(self._sink)) is None:
                break
            self._due.append(Batch(contents))

    def _read_bus(self) -> None:
        self._full_pool = None
        while message := _native.next_message(self._pipeline):
            match message:
                case "end", _:
                    self._has_ended = True
                case "latency", _:
                    _native.recalculate_latency(self._pipeline)
                case "event", fields:
                    if fields["event"] == "ended":
                        self._take_waiting_batches()
                    self._due.append(make_event(fields))
                case "pool-full", fields:
                    self._full_pool = fields
                case "warning", fields:
                    log.warning("%s", describe_complaint(fields))
                # One with no element is from a source that has been removed since.
                case "error", fields if fields["element"]:
                    self._fail(fields)

    def _fail(self, fields: dict[str, Any]) -> None:
        error = PipelineError(describe_complaint(fields))
        error.element, error.source = (
            fields["element"],
            fields["source"] if fields["source"] >= 0 else None,
        )
        if fields["detail"]:
            error.add_note(fields["detail"])
        # Later errors are only echoes of the first.
        if self._failure is not None:
            return
        if error.source is not None:
            self._due.append(error)
            return
        self._failure = error
        self._take_waiting_batches()
