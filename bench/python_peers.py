"""Times the contenders of PyTorch and CV-CUDA, by the same method as gpu.cu.

A program of its own, for whichever Python has PyTorch. It reads a JSON list of families and their
parameters, and prints the versions and each one's times; or null, if there is no PyTorch for CUDA.
"""

import fcntl
import json
import os
import statistics
import sys
from typing import Any

try:
    import torch  # type: ignore[import-not-found, unused-ignore]
    import torch_peers
except ImportError:
    print("null")
    sys.exit()

RUNS = int(os.environ.get("CUDATENSOR_BENCH_RUNS", "30"))
LOCK = os.environ.get("CUDATENSOR_BENCH_LOCK", __file__)
FLUSH_BYTES = 512 << 20
FLUSH_READS = 4


def measure(trial: torch_peers.Trial) -> float | None:
    """The median time on the GPU in microseconds, or None if the result is wrong."""
    if not trial.is_right(trial.work()):
        return None
    event: Any = torch.cuda.Event
    start, stop = event(enable_timing=True), event(enable_timing=True)
    times: list[float] = []
    with open(LOCK, "rb") as turn:
        fcntl.flock(turn, fcntl.LOCK_EX)
        flush = torch.zeros(FLUSH_BYTES // 4, device="cuda")
        for _ in range(RUNS):
            for _ in range(FLUSH_READS):
                flush.sum()
            start.record()
            trial.work()
            stop.record()
            stop.synchronize()
            times.append(start.elapsed_time(stop) * 1e3)
    return statistics.median(times)


def report(rows: list[tuple[str, dict[str, int]]]) -> dict[str, Any]:
    versions: dict[str, str | None] = {"PyTorch": torch.__version__, "CV-CUDA": None}
    libraries: list[dict[str, Any]] = [torch_peers.FAMILIES]
    try:
        import cvcuda_peers
    except ImportError:
        pass
    else:
        versions["CV-CUDA"] = cvcuda_peers.VERSION
        libraries.append(cvcuda_peers.FAMILIES)

    def times_of(family: str, parameters: dict[str, int]) -> dict[str, float | None]:
        """A contender that does not suit the parameters gives no trial, or refuses them."""
        torch.cuda.empty_cache()  # The sweep runs several of these programs at once.
        times = {}
        for families in libraries:
            for name, prepare in families.get(family, {}).items():
                try:
                    if trial := prepare(**parameters):
                        times[name] = measure(trial)
                except RuntimeError as refusal:
                    print(f"{name} refuses {family} {parameters}: {refusal}", file=sys.stderr)
        return times

    return {"versions": versions, "times": [times_of(*row) for row in rows]}


if __name__ == "__main__":
    print(json.dumps(report(json.load(sys.stdin)) if torch.cuda.is_available() else None))
