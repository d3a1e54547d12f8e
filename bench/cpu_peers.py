"""The peers of the CPU backend, NumPy and OpenCV, on one thread."""

import importlib
import statistics
import timeit
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pictures
from results import Result
from rows import Row

RUNS = 9  # Fewer than ours get: one can take a third of a second.


@dataclass(frozen=True)
class Trial:
    """`is_right` is given what `work` returns."""

    work: Callable[[], Any]
    is_right: Callable[[Any], bool]


def random_floats(*shape: int) -> Any:
    return np.random.default_rng(1).standard_normal(shape, np.float32)


def sort(_: Any, rows: int, length: int) -> Trial:
    items = random_floats(rows, length)

    def work() -> Any:
        indices = items.argsort(kind="stable")
        return np.take_along_axis(items, indices, -1), indices

    return Trial(work, lambda found: np.array_equal(found[0], np.sort(items)))


def top_k(_: Any, rows: int, length: int, k: int) -> Trial:
    items = random_floats(rows, length)

    def work() -> Any:
        greatest = items.argpartition(-k)[:, -k:]
        values = np.take_along_axis(items, greatest, -1)
        order = values.argsort()[:, ::-1]
        return np.take_along_axis(values, order, -1), np.take_along_axis(greatest, order, -1)

    return Trial(work, lambda found: np.array_equal(found[0], -np.sort(-items)[:, :k]))


def nine_statistics(_: Any, images: int, side: int) -> Trial:
    planes = random_floats(images * 3, side * side)

    # The quickest way, in float32: two sums and two searches, from which the rest follow.
    def work() -> Any:
        count, each = planes.shape[1], np.arange(len(planes))
        total, squares = planes.sum(-1), np.einsum("ij,ij->i", planes, planes)
        argmin, argmax = planes.argmin(-1), planes.argmax(-1)
        std = np.sqrt(squares / count - (total / count) ** 2)
        return total / count, std, planes[each, argmin], planes[each, argmax]

    expected = [planes.mean(-1, np.float64), planes.std(-1), planes.min(-1), planes.max(-1)]
    return Trial(work, lambda found: np.allclose(found, expected, atol=1e-3))


def letterbox_nv12(cv2: Any, width: int, height: int, side: int, **_: int) -> Trial:
    cv2.setNumThreads(1)
    frame = pictures.smooth_nv12(width, height)
    rows = round(height * side / width)
    top = (side - rows) // 2

    def work() -> Any:
        resized = cv2.resize(cv2.cvtColor(frame, cv2.COLOR_YUV2RGB_NV12), (side, rows))
        padded = cv2.copyMakeBorder(resized, top, side - rows - top, 0, 0, cv2.BORDER_CONSTANT)
        return cv2.dnn.blobFromImage(padded, 1 / 255)

    expected = pictures.letterbox(frame, side, pictures.BT601)
    return Trial(work, lambda found: pictures.is_roughly(found[0] * 255, expected))


# For each family, its peer, that peer's module, and what to call with it and a row's parameters.
FAMILIES: dict[str, tuple[str, str, Callable[..., Trial]]] = {
    "letterbox_nv12": ("OpenCV", "cv2", letterbox_nv12),
    "sort": ("NumPy", "numpy", sort),
    "top_k": ("NumPy", "numpy", top_k),
    "statistics": ("NumPy", "numpy", nine_statistics),
}


def measure(trial: Trial) -> float | None:
    """The median time in microseconds, or None if the result is wrong."""
    if not trial.is_right(trial.work()):
        return None
    return statistics.median(timeit.repeat(trial.work, repeat=RUNS, number=1)) * 1e6


def add_peer(row: Row, result: Result) -> str:
    """Returns the peer's version."""
    peer, module_name, prepare = FAMILIES[row.family]
    try:
        module = importlib.import_module(module_name)
    except ImportError:
        result.absent.append(peer)
        return f"no {peer}"
    result.add(peer, measure(prepare(module, **row.parameters)))
    return f"{peer} {module.__version__}"
