"""Adding rows to the file that cudamatch searches."""

import fcntl
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.lib import format as npy
from numpy.typing import ArrayLike, NDArray


def append_to_gallery(
    path: str | os.PathLike[str],
    rows: ArrayLike,
    *,
    labels: Sequence[str] | None = None,
    labels_path: str | os.PathLike[str] | None = None,
) -> int:
    """Adds rows, or one row, to a .npy file in place, and returns the index of the first.

    A running cudamatch picks them up. `labels`, one for each row, are added to the text file
    `labels_path`. A ValueError leaves both files as they were. The call waits while another
    writer holds the gallery's lock.
    """
    if (labels is None) != (labels_path is None):
        raise ValueError("give both labels and labels_path, or neither")
    with open(path, "r+b") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        text_start, shape, dtype = _read_header(file)
        items_start = file.tell()
        end = items_start + int(np.prod(shape)) * dtype.itemsize
        if os.fstat(file.fileno()).st_size < end:
            raise ValueError(f"{file.name} is truncated")

        new = _as_rows(rows, shape[1:], dtype)
        grown = (shape[0] + len(new), *shape[1:])
        text = repr({"descr": dtype.str, "fortran_order": False, "shape": grown})
        room = items_start - text_start - 1
        if len(text) > room:
            raise ValueError(f"the header of {file.name} is full; write it again with np.save")
        if labels is not None and labels_path is not None:
            _append_labels(Path(labels_path), labels, shape[0], len(new))

        # The header counts the rows only once they are there, so the file is whole at any time.
        file.seek(end)
        file.write(new.tobytes())
        file.flush()
        file.seek(text_start)
        file.write(text.ljust(room).encode())
    return shape[0]


def _read_header(file: BinaryIO) -> tuple[int, tuple[int, ...], np.dtype[Any]]:
    """Where the header's text starts, and the shape and type that it gives."""
    is_first_version = npy.read_magic(file) == (1, 0)
    text_start = file.tell() + (2 if is_first_version else 4)
    read = npy.read_array_header_1_0 if is_first_version else npy.read_array_header_2_0
    shape, fortran_order, dtype = read(file)
    if fortran_order or len(shape) < 2 or dtype.kind not in "iuf":
        raise ValueError(f"{file.name} must hold numbers in C order, with two axes or more")
    return text_start, shape, dtype


def _as_rows(rows: ArrayLike, row_shape: tuple[int, ...], dtype: np.dtype[Any]) -> NDArray[Any]:
    given = np.asarray(rows)
    if row_shape not in (given.shape, given.shape[1:]):
        raise ValueError(f"the gallery has rows of {row_shape}, and cannot take {given.shape}")
    with np.errstate(over="ignore", invalid="ignore"):
        stored = given.astype(dtype)
        is_kept = np.isfinite(stored.astype(np.float32)) if dtype.kind == "f" else stored == given
    if not is_kept.all():
        raise ValueError(f"the rows have an item that is not a finite {dtype.name}")
    return stored.reshape(-1, *row_shape)


def _append_labels(path: Path, labels: Sequence[str], old_rows: int, new_rows: int) -> None:
    if isinstance(labels, str) or len(labels) != new_rows:
        raise ValueError(f"labels must be a list with one label for each of {new_rows} rows")
    if any(not label or "\n" in label or "\r" in label for label in labels):
        raise ValueError("a label must be one line, and not empty")
    old = path.read_bytes() if path.exists() else b""
    if (count := sum(map(bool, old.splitlines()))) != old_rows:
        raise ValueError(f"{path} has {count} labels, and the gallery has {old_rows} rows")
    unended = b"\n" if old and not old.endswith(b"\n") else b""
    lines = "".join(f"{label}\n" for label in labels).encode()
    with path.open("ab") as file:
        file.write(unended + lines)
