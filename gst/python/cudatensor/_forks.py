"""A forked child has none of the threads that its parent's pipelines started, and would hang."""

import os

from . import _native

_first_to_run: int | None = None


def has_lost_threads() -> bool:
    return _first_to_run not in (None, os.getpid())


def require_threads() -> None:
    """Comes before anything that runs a pipeline."""
    global _first_to_run
    if has_lost_threads():
        raise _native.Error(
            "this process was forked after its parent had run a pipeline, and GStreamer's threads"
            ' do not survive a fork; start it with "spawn", as in'
            ' DataLoader(multiprocessing_context="spawn"), or fork before the first pipeline runs'
        )
    _first_to_run = os.getpid()
