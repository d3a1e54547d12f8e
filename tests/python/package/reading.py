"""A file's frames as cudaurisrc gives them, and as the ffmpeg command does."""

import io
import logging.handlers
import shutil
import subprocess
from typing import NamedTuple

import numpy as np
import pytest
from networks import on

from cudatensor import Pipeline

needs_ffmpeg = pytest.mark.skipif(not shutil.which("ffmpeg"), reason="there is no ffmpeg")


class Read(NamedTuple):
    frames: list  # Upright, as float [H,W,3].
    slots: list
    warnings: str


def read(path, backend="cpu", options="tone-map=false", sampling=""):
    heard = logging.handlers.BufferingHandler(100)
    logging.getLogger("cudatensor").addHandler(heard)
    frames, slots = [], []
    line = (
        f'cudaurisrc uri="{path}" {sampling} ! cudaresize layout=nhwc scale=1 {options} ! appsink'
    )
    try:
        with Pipeline(on(backend, line)) as pipeline:
            while (batch := pipeline.pull(timeout=60)) is not None:
                frames.append(batch["image"].numpy()[0].copy())
                slots += batch.slots
    finally:
        logging.getLogger("cudatensor").removeHandler(heard)
    return Read(frames, slots, "\n".join(record.getMessage() for record in heard.buffer))


def ffmpeg(words, data=None):
    command = ["ffmpeg", "-v", "fatal", "-y", *words.split()]
    return subprocess.run(command, input=data, stdout=subprocess.PIPE, check=True).stdout


def frames_by_ffmpeg(path):
    """With its exact conversion, and with chroma where the file says: its scaler must be told."""
    asked = ["ffprobe", "-v", "fatal", "-show_entries", "stream=chroma_location", path]
    told = subprocess.check_output(asked, text=True)
    site = ":in_h_chr_pos=0" * ("=left" in told or "=topleft" in told)
    exact = f"-vf scale=flags=bilinear+accurate_rnd+full_chroma_int{site} -pix_fmt rgb24"
    file = io.BytesIO(ffmpeg(f"-i {path} -vsync passthrough {exact} -c:v ppm -f image2pipe -"))
    frames = []
    while file.readline():
        width, height = map(int, file.readline().split())
        file.readline()
        frames.append(np.frombuffer(file.read(3 * width * height), "u1").reshape(height, width, 3))
    return frames
