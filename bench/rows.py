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


ROWS = [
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
