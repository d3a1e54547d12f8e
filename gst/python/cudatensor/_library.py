"""Starts GStreamer with the plugin that came with the package."""

import atexit
import functools
import importlib.util
import os
from pathlib import Path

from . import _native
from ._forks import has_lost_threads
from ._system import naming_missing_library


@atexit.register
def end_releases() -> None:
    if not has_lost_threads():
        _native.end_releases()


@functools.cache
def init() -> None:
    """Makes the elements known to GStreamer, as PyGObject needs. A Pipeline does so by itself."""
    _native.init()
    plugin = Path(_native.library_path()).parent / "gstreamer-1.0" / "libgstcudatensor.so"
    # In a build folder it lies elsewhere, and GST_PLUGIN_PATH leads to it.
    if plugin.exists():
        if (wheel := importlib.util.find_spec("onnxruntime")) and wheel.origin:
            os.environ.setdefault(
                "CUDATENSOR_ONNXRUNTIME", str(Path(wheel.origin).with_name("capi"))
            )
        with naming_missing_library():
            _native.load_plugin(str(plugin))
