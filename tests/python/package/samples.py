"""Pipelines whose every value is known, and programs that use the package in their own process."""

import sys
import textwrap

import numpy as np
from support import run

SIDE = 8
LEVELS = 251
ENDLESS = f"videotestsrc ! video/x-raw,format=GRAY8,width={SIDE},height={SIDE}"
SILENT = "appsrc is-live=true"


def counting(folder, frames):
    """A source whose frame i is flat at level i, modulo LEVELS."""
    path = folder / f"{frames}.gray"
    np.repeat(np.arange(frames) % LEVELS, SIDE * SIDE).astype(np.uint8).tofile(path)
    return f"filesrc location={path} ! rawvideoparse format=gray8 width={SIDE} height={SIDE}"


def to_levels(backend, batch_size=1, options=""):
    """Gives images [N,1,SIDE,SIDE] of float32 that hold the frames' own levels."""
    return (
        f"cudabatch backend={backend} batch-size={batch_size}"
        f" ! cudaresize name=resize backend={backend} color=gray scale=1 method=nearest {options}"
    )


def levels_in(batch):
    return batch["image"].numpy()[: len(batch.slots), 0, 0, 0].round().tolist()


def python(program, *arguments, interpreter=sys.executable, **options):
    return run(interpreter, "-c", textwrap.dedent(program), *arguments, **options)
