"""The rows of the benchmark, and their targets."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Faster:
    """At least `factor` times as fast as `peer`, or as the best peer."""

    factor: float
    peer: str | None = None


@dataclass(frozen=True)
class NearFloor:
    """At most `factor` times the time that it takes to copy the bytes that must move."""

    factor: float


@dataclass(frozen=True)
class Row:
    """`family` names the contenders in kernel_bench and torch_peers.py, which get `parameters`."""

    name: str
    work: str
    family: str
    parameters: dict[str, int]
    target: Faster | NearFloor


def sort(name: str, rows: int, length: int, target: Faster) -> Row:
    work = f"stable argsort of {rows:,} × {length:,}"
    return Row(name, work, "sort", {"rows": rows, "length": length}, target)


def top_k(name: str, k: int, rows: int, length: int, target: Faster) -> Row:
    work = f"sorted top {k} of {rows:,} × {length:,}"
    return Row(name, work, "top_k", {"rows": rows, "length": length, "k": k}, target)


def resize(name: str, work: str, family: str, target: Faster | NearFloor, **changes: int) -> Row:
    parameters = {"frames": 32, "width": 1920, "height": 1080, "side": 640, "bits": 32}
    return Row(name, work, family, parameters | changes, target)


NV12 = "letterbox_nv12"
LARGER = {"width": 2688, "height": 1520}

ROWS = [
    resize("R1", "32 × 1080p NV12 to a 640² letterbox, float32", NV12, NearFloor(1.25)),
    resize("R2", "the same from 2688×1520", NV12, NearFloor(1.25), **LARGER),
    resize("R2h", "R2 in float16", NV12, NearFloor(1.25), bits=16, **LARGER),
    resize("R3", "R1 with one frame", NV12, Faster(6, "NPP"), frames=1),
    resize(
        "R4",
        "32 × 1080p RGB to a 640² letterbox, uint8 (NPP: no borders)",
        "letterbox_rgb",
        Faster(1.5, "NPP"),
        bits=8,
    ),
    resize(
        "R5",
        "32 × 1080p planar RGB to 224², antialiased, float32",
        "antialias",
        NearFloor(2),
        side=224,
    ),
    sort("S1", 4, 40, Faster(1.2)),
    sort("S2", 65_536, 80, Faster(1.5)),
    sort("S3", 32, 1_000, Faster(1.3)),
    sort("S4", 4_096, 1_000, Faster(1.5)),
    sort("S5", 32, 8_400, Faster(2)),
    sort("S6", 8, 409_600, Faster(1.5)),
    sort("S7", 1, 2_073_600, Faster(1, "CUB")),
    top_k("K1", 5, 32, 1_000, Faster(3)),
    top_k("K2", 5, 4_096, 1_000, Faster(8)),
    top_k("K3", 300, 32, 8_400, Faster(4)),
    top_k("K4", 300, 32, 672_000, Faster(5)),
    Row(
        "T1",
        "nine statistics of 32 × 3 × 640² (CUB: the sum alone)",
        "statistics",
        {"images": 32, "side": 640},
        NearFloor(1.25),
    ),
]
