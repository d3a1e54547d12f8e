"""PyTorch's contenders, timed by the same method as those of gpu.cu.

A program of its own, for whichever Python has PyTorch. It reads a JSON list of families and their
parameters, and prints its version and each one's times; or null, if there is no PyTorch for CUDA.
"""

import json
import statistics
import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

try:
    import torch  # type: ignore[import-not-found, unused-ignore]
except ImportError:
    print("null")
    sys.exit()

RUNS = 30
FLUSH_BYTES = 512 << 20
FLUSH_READS = 4


@dataclass(frozen=True)
class Trial:
    """`is_right` is given what `work` returns."""

    work: Callable[[], Any]
    is_right: Callable[[Any], bool]


def sort(rows: int, length: int) -> Trial:
    items = torch.randn(rows, length, device="cuda")
    return Trial(
        lambda: torch.sort(items, stable=True),
        lambda found: torch.equal(found.indices.cpu(), items.cpu().argsort(dim=-1, stable=True)),
    )


def top_k(rows: int, length: int, k: int) -> Trial:
    items = torch.randn(rows, length, device="cuda")
    return Trial(
        lambda: torch.topk(items, k),
        # The values, since torch leaves the order of ties open.
        lambda found: torch.equal(found.values.cpu(), items.cpu().topk(k).values),
    )


def nine_statistics(images: int, side: int) -> Trial:
    def nine(planes: Any) -> list[Any]:
        # The count is known, and the sums follow from the moments without another pass.
        count = planes.shape[-1]
        std, mean = torch.std_mean(planes, dim=-1, correction=0)
        sums = [mean * count, (std * std + mean * mean) * count]
        return [*sums, mean, std, *planes.min(dim=-1), *planes.max(dim=-1)]

    items = torch.randn(images, 3, side * side, device="cuda")
    return Trial(
        lambda: nine(items),
        lambda found: all(
            torch.allclose(result.cpu().double(), expected.double(), rtol=1e-3, atol=1e-2)
            for result, expected in zip(found, nine(items.cpu().double()), strict=True)
        ),
    )


def random_bytes(*shape: int) -> Any:
    return torch.randint(256, shape, dtype=torch.uint8, device="cuda")


def resize_trial(work: Callable[..., Any], inputs: list[Any], tolerance: float) -> Trial:
    """The check is the same work on the first frame, on the CPU."""
    expected = work(*(planes[:1].cpu() for planes in inputs)).double()
    return Trial(
        lambda: work(*inputs),
        lambda found: bool((found[:1].cpu().double() - expected).abs().max() <= tolerance),
    )


def letterbox(planes: Any, height: int, side: int, pad_value: float) -> Any:
    top = (side - height) // 2
    return torch.nn.functional.pad(planes, (0, 0, top, side - height - top), value=pad_value)


def bilinear(planes: Any, height: int, width: int, antialias: bool = False) -> Any:
    return torch.nn.functional.interpolate(
        planes.float(), (height, width), mode="bilinear", antialias=antialias
    )


def letterbox_nv12(frames: int, width: int, height: int, side: int, bits: int) -> Trial:
    rows = round(height * side / width)

    def work(luma: Any, chroma: Any) -> Any:
        y = (bilinear(luma, rows, side) - 16) / 219
        u, v = ((bilinear(chroma.permute(0, 3, 1, 2), rows, side) - 128) / 224).split(1, dim=1)
        rgb = torch.cat([y + 1.5748 * v, y - 0.1873 * u - 0.4681 * v, y + 1.8556 * u], dim=1)
        dtype = torch.float16 if bits == 16 else torch.float32
        return letterbox(rgb.clamp(0, 1).to(dtype), rows, side, 114 / 255)

    planes = [
        random_bytes(frames, 1, height, width),
        random_bytes(frames, height // 2, width // 2, 2),
    ]
    return resize_trial(work, planes, 1 / 255)


def letterbox_rgb(frames: int, width: int, height: int, side: int, **_: int) -> Trial:
    rows = round(height * side / width)

    def work(pixels: Any) -> Any:
        resized = bilinear(pixels.permute(0, 3, 1, 2), rows, side).round().to(torch.uint8)
        return letterbox(resized, rows, side, 114)

    return resize_trial(work, [random_bytes(frames, height, width, 3)], 1)


def antialias(frames: int, width: int, height: int, side: int, **_: int) -> Trial:
    return resize_trial(
        lambda planes: bilinear(planes, side, side, antialias=True) / 255,
        [random_bytes(frames, 3, height, width)],
        1 / 255,
    )


# For each family, its contenders by name. Each is called with a row's parameters.
FAMILIES: dict[str, dict[str, Callable[..., Trial]]] = {
    "letterbox_nv12": {"torch": letterbox_nv12},
    "letterbox_rgb": {"torch": letterbox_rgb},
    "antialias": {"torch": antialias},
    "sort": {"torch": sort},
    "top_k": {"torch": top_k},
    "statistics": {"torch": nine_statistics},
}


def measure(trial: Trial) -> float | None:
    """The median time on the GPU in microseconds, or None if the result is wrong."""
    if not trial.is_right(trial.work()):
        return None
    flush = torch.zeros(FLUSH_BYTES // 4, device="cuda")
    event: Any = torch.cuda.Event
    start, stop = event(enable_timing=True), event(enable_timing=True)
    times: list[float] = []
    for _ in range(RUNS):
        for _ in range(FLUSH_READS):
            flush.sum()
        start.record()
        trial.work()
        stop.record()
        stop.synchronize()
        times.append(start.elapsed_time(stop) * 1e3)
    return statistics.median(times)


def measure_family(family: str, parameters: dict[str, int]) -> dict[str, float | None]:
    contenders = FAMILIES.get(family, {})
    return {name: measure(prepare(**parameters)) for name, prepare in contenders.items()}


def main() -> None:
    report = None
    if torch.cuda.is_available():
        times = [measure_family(*row) for row in json.load(sys.stdin)]
        report = {"version": torch.__version__, "times": times}
    print(json.dumps(report))


if __name__ == "__main__":
    main()
