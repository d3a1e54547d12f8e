"""The series of points that sweep.py measures around the benchmark's rows."""

from collections.abc import Iterable
from dataclasses import dataclass

from rows import Row
from targets import NearPeer

MAX_LAG = 1.1  # Our time over the best peer's.


@dataclass(frozen=True)
class Series:
    """Each of `steps` changes some of a family's `parameters` to make a point.

    Successive points are neighbours, so put a point on each side of a change of algorithm.
    """

    name: str
    family: str
    parameters: dict[str, int]
    steps: list[dict[str, int]]

    def rows(self) -> list[Row]:
        def row(step: dict[str, int]) -> Row:
            work = " ".join(f"{name}={value}" for name, value in step.items())
            parameters = self.parameters | step
            return Row(f"{self.name} {work}", work, self.family, parameters, NearPeer(MAX_LAG))

        return [row(step) for step in self.steps]


def vary(**values: Iterable[int]) -> list[dict[str, int]]:
    """vary(a=[1, 2], b=[3, 4]) gives the steps a=1 b=3 and a=2 b=4."""
    return [dict(zip(values, step, strict=True)) for step in zip(*values.values(), strict=True)]


# Parameters that count a batch: points that differ by ten times in one of them show the growth.
BATCH_PARAMETERS = ["frames", "rows", "images"]

FLOATS = {"frames": 32, "width": 1920, "height": 1080, "side": 640, "bits": 32}
# CV-CUDA draws no borders. Where it is nearest, on RGB and on small frames, we draw none either.
BARE_FLOATS = FLOATS | {"bare": 1}
BYTES = BARE_FLOATS | {"bits": 8}
SMALL = FLOATS | {"side": 224}

BATCHES = vary(frames=[1, 2, 4, 10, 32, 33, 100, 320])
RATIOS = vary(
    width=[320, 640, 642, 1280, 1918, 1920, 2688, 3840],
    height=[180, 360, 362, 720, 1078, 1080, 1520, 2160],
)
# On each side of the ratio from which neighbouring pixels no longer share their rows of samples.
SLIDING = vary(width=[958, 960], height=[538, 540])
# Up to and past the ratio from which bytes no longer pass through shared memory.
BANDED = vary(width=[1024, 1216, 1280, 1296, 1328], height=[576, 684, 720, 729, 747])
# Rows with no gap between them, an odd picture, an odd image, and a quarter turn.
ODD: list[dict[str, int]] = [
    {"width": 1918, "height": 1078},
    {"width": 1918, "height": 1078, "align": 1},
    {"width": 1919, "height": 1079, "align": 1},
    {"width": 1919, "height": 1079, "align": 1, "side": 639},
    {"width": 1919, "height": 1079, "align": 1, "side": 639, "turned": 1},
]
ODD_SMALL = [step | {"side": 227} if "side" in step else step for step in ODD]
# From one chunk of columns to many.
WIDE_FILTERS = vary(side=[960, 640, 448, 320, 240, 224, 160, 120, 60, 30])

RESIZE = [
    Series("nv12 batch", "letterbox_nv12", FLOATS, BATCHES),
    Series("nv12 ratio", "letterbox_nv12", BARE_FLOATS, RATIOS),
    Series("nv12 sliding", "letterbox_nv12", BARE_FLOATS, SLIDING),
    Series("nv12 odd", "letterbox_nv12", FLOATS, ODD),
    Series("nv12 odd float16", "letterbox_nv12", FLOATS | {"bits": 16}, ODD),
    Series("nv12 cubic", "letterbox_nv12", FLOATS | {"cubic": 1}, RATIOS[::2]),
    Series("i420 odd", "letterbox_i420", FLOATS, ODD),
    Series("p010 odd", "letterbox_p010", FLOATS, ODD),
    Series("rgb batch", "letterbox_rgb", BYTES, BATCHES),
    Series("rgb ratio", "letterbox_rgb", BYTES, RATIOS),
    Series("rgb ratio float32", "letterbox_rgb", BARE_FLOATS, RATIOS[1::2]),
    Series("rgb sliding", "letterbox_rgb", BYTES, SLIDING),
    Series("rgb banded", "letterbox_rgb", BYTES, BANDED),
    Series("rgb odd", "letterbox_rgb", BYTES, ODD),
    Series("rgb cubic", "letterbox_rgb", BYTES | {"cubic": 1}, RATIOS[::2]),
    Series("antialias batch", "antialias", SMALL, BATCHES),
    Series("antialias ratio", "antialias", SMALL, WIDE_FILTERS),
    Series("antialias odd", "antialias", SMALL, ODD_SMALL),
    Series("antialias cubic", "antialias", SMALL | {"cubic": 1}, WIDE_FILTERS[1::2]),
]

# Rows of 2 to 4 Mi items, with a point on each side of each limit in kernels/sort/choice.hpp.
LENGTHS = [2, 8, 9, 32, 33, 63, 64, 128, 256, 511, 512, 1024, 1025, 2048, 2049, 4096, 8192, 8193]
LENGTHS += [11_264, 11_265, 16_384, 16_385, 32_768, 131_072, 1_000_003, 1 << 22]
KS = [1, 4, 8, 16, 17, 32, 33, 64, 128, 256, 512, 1024, 2048]
ROWS = vary(rows=[1, 4, 10, 32, 33, 100, 264, 265, 320])
SLOPES: list[dict[str, int]] = [{}, *vary(slope=[1, -1, 0])]


def lengths(least: int, most: int = 1 << 22) -> list[dict[str, int]]:
    return vary(length=[length for length in LENGTHS if least <= length <= most])


def filling(least: int) -> list[dict[str, int]]:
    """As many rows as make about 4 Mi items."""
    return [step | {"rows": (1 << 22) // step["length"]} for step in lengths(least)]


def shape(rows: int, length: int, **more: int) -> dict[str, int]:
    return {"rows": rows, "length": length, **more}


SORT = [
    Series("sort one row", "sort", {"rows": 1}, lengths(2)),
    Series("sort 32 rows", "sort", {"rows": 32}, lengths(2, 131_072)),
    Series("sort 4 Mi items", "sort", {}, filling(2)),
    Series("sort batch of 1000", "sort", {"length": 1000}, ROWS),
    Series("sort batch of 8400", "sort", {"length": 8400}, ROWS),
    Series("sort batch of 409600", "sort", {"length": 409_600}, vary(rows=[1, 8, 80])),
    Series("sort order: short", "sort", shape(4096, 1000), SLOPES),
    Series("sort order: long", "sort", shape(1, 2_073_600), SLOPES),
]

TOP_K = [
    Series("top 5 of one row", "top_k", {"rows": 1, "k": 5}, lengths(8)),
    Series("top 5 of 4 Mi items", "top_k", {"k": 5}, filling(8)),
    Series("top 300 of 32 rows", "top_k", {"rows": 32, "k": 300}, lengths(512, 131_072)),
    Series("top 300 batch", "top_k", {"length": 8400, "k": 300}, ROWS),
    Series("top k of 4096 × 1000", "top_k", shape(4096, 1000), vary(k=KS[:-2])),
    Series("top k of 32 × 8400", "top_k", shape(32, 8400), vary(k=KS)),
    Series("top k of 32 × 672000", "top_k", shape(32, 672_000), vary(k=KS)),
    Series("top k of one row", "top_k", shape(1, 1 << 22), vary(k=KS)),
    Series("top k order: short", "top_k", shape(4096, 1000, k=5), SLOPES),
    Series("top k order: middle", "top_k", shape(32, 8400, k=300), SLOPES),
    Series("top k order: long", "top_k", shape(32, 672_000, k=300), SLOPES),
    Series("top k of ties", "top_k", shape(32, 672_000, slope=1, period=64), vary(k=[5, 32, 300])),
]

SIDES = [7, 32, 33, 99, 128, 227, 256, 257, 639, 640]
STATISTICS = [
    Series("statistics batch", "statistics", {"side": 640}, vary(images=[1, 4, 10, 32, 40, 100])),
    Series("statistics small batch", "statistics", {"side": 224}, vary(images=[1, 32, 320])),
    Series("statistics odd", "statistics", {"images": 32}, vary(side=SIDES)),
]

# Each has its place in docs/sweeps.md.
SECTIONS = {"resize": RESIZE, "sort": SORT, "top-k": TOP_K, "statistics": STATISTICS}
