"""Pictures that the application feeds to a cudabatch."""

from __future__ import annotations

import time
from typing import Any

import numpy as np

from . import _native
from ._runner import patience
from ._tensor import Tensor, borrow

CHANNELS = {"RGB": 3, "BGR": 3, "RGBA": 4, "BGRA": 4, "GRAY8": 1}
PLANAR = {"RGB": "RGBP", "BGR": "BGRP"}
SUBSAMPLED = ("NV12", "I420")


def layout_of(shape: tuple[int, ...], format: str) -> tuple[str, int, int]:
    """GStreamer's name for it, the width and the height."""
    if format not in (*CHANNELS, *SUBSAMPLED):
        raise ValueError(f"format is {format!r}; it takes {', '.join([*CHANNELS, *SUBSAMPLED])}")
    match shape:
        case height, width, channels if channels == CHANNELS.get(format):
            return format, width, height
        case (height, width) | (1, height, width) if format == "GRAY8":
            return format, width, height
        case 3, height, width if format in PLANAR:
            return PLANAR[format], width, height
        case rows, width if format in SUBSAMPLED and rows % 3 == width % 2 == 0:
            return format, width, rows * 2 // 3
    wanted = "[3H/2,W] with even sides" if format in SUBSAMPLED else f"[H,W,{CHANNELS[format]}]"
    raise ValueError(
        f"the array has the shape {list(shape)}, and a picture in {format} is {wanted}"
    )


def copy_of(array: Any) -> _native.Tensor:
    """On the array's own device. Programs often fill one array again and again."""
    if not hasattr(array, "__dlpack__"):
        array = np.asarray(array)
    if not str(array.dtype).endswith("uint8"):
        raise ValueError(f"the array holds {array.dtype}, and a picture must be uint8")
    return borrow(array.clone() if hasattr(array, "clone") else array.copy(), None)


def wait_for_room(source: _native.Element, most_bytes: int) -> None:
    deadline = time.monotonic() + patience()
    while _native.get_property(source, "current-level-bytes") > most_bytes:
        if time.monotonic() > deadline:
            raise _native.Error(
                f"the pictures that wait fill cudabatch's max-memory={most_bytes};"
                " take batches between the pushes, or on another thread"
            )
        time.sleep(0.002)


def prepare(array: Any, format: str) -> tuple[_native.Tensor, str, int, int]:
    pixels = copy_of(array)
    return pixels, *layout_of(Tensor(pixels).shape, format)
