"""PyTorch's contenders, timed by the same method as those of harness.cpp."""

import statistics
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch  # type: ignore[import-not-found, unused-ignore]

RUNS = 30
FLUSH_BYTES = 512 << 20
FLUSH_READS = 4
VERSION = str(torch.__version__)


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


# For each family, its contenders by name. Each is called with a row's parameters.
FAMILIES: dict[str, dict[str, Callable[..., Trial]]] = {
    "sort": {"torch": sort},
    "top_k": {"torch": top_k},
    "statistics": {"torch": nine_statistics},
}


def is_usable() -> bool:
    return bool(torch.cuda.is_available())


def measure(trial: Trial) -> float | None:
    """The median time on the GPU in microseconds, or None if the result is wrong."""
    if not trial.is_right(trial.work()):
        return None
    flush = torch.zeros(FLUSH_BYTES // 4, device="cuda")
    start, stop = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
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
