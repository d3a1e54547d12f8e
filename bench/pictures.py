"""The reference against which pipelines and OpenCV are checked. An NV12 frame is [3H/2, W]."""

from typing import Any

import numpy as np

# A matrix, by its luma weights of red and blue.
BT601 = (0.299, 0.114)
BT709 = (0.2126, 0.0722)


def smooth_nv12(width: int, height: int) -> Any:
    y, x = np.ogrid[: height * 3 // 2, :width]
    return (128 + 40 * np.sin(0.004 * (x + 2 * y))).astype(np.uint8)


def interpolate(samples: Any, positions: Any, axis: int) -> Any:
    positions = positions.clip(0, samples.shape[axis] - 1)
    below, above = (samples.take(to(positions).astype(int), axis) for to in (np.floor, np.ceil))
    return below + np.expand_dims(positions % 1, 1 - axis) * (above - below.astype(float))


def letterbox(frame: Any, side: int, matrix: tuple[float, float]) -> Any:
    """[3, side, side] from 0 to 255, of a wide frame in limited range with MPEG-2's chroma site."""
    height, width = len(frame) * 2 // 3, frame.shape[1]
    rows = round(height * side / width)
    down = (np.arange(rows) + 0.5) * height / rows - 0.5
    across = (np.arange(side) + 0.5) * width / side - 0.5

    def sample(plane: Any, ys: Any, xs: Any) -> Any:
        return interpolate(interpolate(plane, ys, 0), xs, 1)

    y = (sample(frame[:height], down, across) - 16) / 219
    u, v = ((sample(frame[height:, c::2], down / 2 - 0.25, across / 2) - 128) / 224 for c in (0, 1))
    kr, kb = matrix
    red, blue = y + 2 * (1 - kr) * v, y + 2 * (1 - kb) * u
    rgb = np.stack([red, (y - kr * red - kb * blue) / (1 - kr - kb), blue]).clip(0, 1) * 255
    top = (side - rows) // 2
    return np.pad(rgb, [(0, 0), (top, side - rows - top), (0, 0)])


def is_rounded(found: Any, expected: Any) -> bool:
    return bool(np.abs(found - expected).max() <= 0.51)


def is_roughly(found: Any, expected: Any) -> bool:
    """For a peer with its own filter and rounding, which differs at edges and in noise."""
    return bool(np.mean(np.abs(found - expected) <= 6) >= 0.9)
