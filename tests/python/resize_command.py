"""Runs cudatensor-resize, and makes and reads its files."""

import os
from pathlib import Path

import numpy as np
from PIL import Image
from support import records, run

COMMAND = "cudatensor-resize"
SMALL = ("-w", 8, "-h", 8)
RED, GREEN, BLUE = (200, 30, 40), (20, 180, 60), (10, 50, 220)


def resize(source, output, *options, backend="cpu", **run_options):
    return run(COMMAND, "--backend", backend, "-i", source, "-o", output, *options, **run_options)


def save(name, color=RED, size=(40, 20), **options):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Image.new("RGB", size, color).save(name, **options)


def save_noise(name, size=(61, 47), **options):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    pixels = np.random.default_rng(0).integers(0, 256, (size[1], size[0], 3), np.uint8)
    Image.fromarray(pixels).save(name, **options)
    return pixels


def write_list(*names, path="list.txt"):
    Path(path).write_text("".join(f"{name}\n" for name in names), encoding="utf-8")


def pixels_of(name):
    with Image.open(name) as picture:
        return np.asarray(picture).astype(int)


def color_of(name):
    return tuple(pixels_of(name)[0, 0])


def names_in(folder):
    return sorted(os.listdir(folder))


def rows_of(array):
    return records(Path(f"{array}.jsonl").read_text(encoding="utf-8"))


def all_files():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def first_half(data):
    return data[: len(data) // 2]
