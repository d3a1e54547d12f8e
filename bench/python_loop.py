"""Measure 16 H.264 streams through a Python loop, beside the same pipeline into fakesink."""

import argparse
import contextlib
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path

import torch
from pipelines import CLIP_FRAMES, Workload

import cudatensor

STREAMS = 16
TARGET = 0.9


def discard(pipeline: cudatensor.Pipeline) -> None:
    pipeline.wait()


def read(pipeline: cudatensor.Pipeline) -> None:
    """Each batch's slots, its image in torch, and its top five on the host."""
    last_frames: dict[int | None, int] = {}
    for batch in pipeline:
        torch.from_dlpack(batch["image"])
        batch["argsort.indices"].numpy()
        last_frames |= {slot.source: slot.frame for slot in batch.slots}
    if last_frames != dict.fromkeys(range(STREAMS), CLIP_FRAMES - 1):
        sys.exit(f"The loop ended at the frames {last_frames}.")


def call_back_and_read(pipeline: cudatensor.Pipeline) -> None:
    def least_model(batch: cudatensor.Batch) -> None:
        batch.attach("logits", torch.from_dlpack(batch["image"])[:, 0, 320] * 2)

    pipeline.on_batch("m", least_model)
    read(pipeline)


CONSUMERS = {
    "fakesink": ("fakesink", discard),
    "Python loop": ("appsink", read),
    "Python loop and a torch callback": ("appsink", call_back_and_read),
}


def frames_a_second(description: str, consume: Callable[[cudatensor.Pipeline], None]) -> float:
    """From when every decoder has started, as their start would even out any difference."""
    with cudatensor.Pipeline(description) as pipeline:
        received = [0]
        while min(received) < 8:
            with contextlib.suppress(TimeoutError):
                pipeline.wait(0.01)
            received = [source["received"] for source in pipeline.get("b", "stats").values()]
        start = time.perf_counter()
        consume(pipeline)
        torch.cuda.synchronize()
        return (STREAMS * CLIP_FRAMES - sum(received)) / (time.perf_counter() - start)


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev bench python", description=__doc__)
    parser.add_argument("--runs", type=int, default=3, choices=range(1, 100), metavar="COUNT")
    parser.add_argument("--programs", type=Path, required=True, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if not torch.cuda.is_available():
        sys.exit("This benchmark needs a GPU, and torch finds none.")
    torch.ones(2, 2, device="cuda", dtype=torch.float16)[:, 0].mul(2)

    load = Workload("decoded", STREAMS, CLIP_FRAMES, args.programs, analyzed=True)
    print(f"{torch.cuda.get_device_name()}, torch {torch.__version__}\n")
    print("| Into | Frames a second | Of fakesink's |\n|---|---|---|")
    rates = {}
    for name, (sink, consume) in CONSUMERS.items():
        description = load.ours(f"identity name=m ! {sink}")
        runs = [frames_a_second(description, consume) for _ in range(args.runs)]
        rates[name] = statistics.median(runs)
        print(f"| {name} | {rates[name]:,.0f} | {rates[name] / rates['fakesink']:.1%} |")
    holds = min(rates.values()) >= TARGET * rates["fakesink"]
    print(f"\nThe target of {TARGET:.0%} {'holds' if holds else 'is missed'}.")


if __name__ == "__main__":
    main()
