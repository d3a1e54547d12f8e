"""Usage: file_peers.py PEER FOLDER COUNT

Prints the microseconds that a peer takes for a picture or a sample, or null if it is absent.
"""

import ctypes
import importlib
import json
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

MEAN, STD = np.array([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]], np.float32)


def imagenet(picture: Image.Image) -> Any:
    width, height = (256 * side // min(picture.size) for side in picture.size)
    left, top = round((width - 224) / 2), round((height - 224) / 2)
    scaled = picture.convert("RGB").resize((width, height), Image.Resampling.BILINEAR)
    pixels = np.asarray(scaled.crop((left, top, left + 224, top + 224)), np.float32)
    planes = np.ascontiguousarray(pixels.transpose(2, 0, 1))
    return (planes - 255 * MEAN[:, None, None]) / (255 * STD[:, None, None])


def time_of(work: Callable[[], object], items: int) -> float:
    start = time.perf_counter()
    work()
    return 1e6 * (time.perf_counter() - start) / items


def pillow(files: list[Path], _: int) -> float:
    return time_of(lambda: sum(len(imagenet(Image.open(file))) for file in files), len(files))


def pyav(files: list[Path], count: int) -> float:
    """It seeks only where that skips frames."""
    av = importlib.import_module("av")

    def sample(file: Path) -> None:
        with av.open(str(file)) as video:
            stream = video.streams.video[0]
            packets = sorted((p.pts, p.is_keyframe) for p in video.demux(stream) if p.size)
            frames, key = None, None
            for place in (i * len(packets) // count for i in range(count)):
                before = next(pts for pts, is_key in packets[place::-1] if is_key)
                if frames is None or before != key:
                    video.seek(key := before, stream=stream)
                    frames = video.decode(stream)
                imagenet(
                    next(frame for frame in frames if frame.pts == packets[place][0]).to_image()
                )

    return time_of(lambda: list(map(sample, files)), len(files) * count)


def torchvision(files: list[Path], _: int) -> float:
    """Decoding alone, of files that are in memory."""
    torch, io = map(importlib.import_module, ["torch", "torchvision.io"])
    contents = [io.read_file(str(file)) for file in files[:4096]]

    def work() -> None:
        for first in range(0, len(contents), 128):
            io.decode_jpeg(contents[first : first + 128], device="cuda")
        torch.cuda.synchronize()

    work()
    return time_of(work, len(contents))


def nvjpeg(files: list[Path], _: int) -> float | None:
    """The hardware decoder alone, from memory to YUV planes, fed in the best of some ways."""
    torch = importlib.import_module("torch")
    torch.zeros(1, device="cuda")
    library = ctypes.CDLL(f"libnvjpeg.so.{torch.version.cuda.partition('.')[0]}")
    handle = ctypes.c_void_p()
    if library.nvjpegCreateEx(3, None, None, 0, ctypes.byref(handle)) != 0:
        return None
    width, height = Image.open(files[0]).size

    def decoder(batch: int) -> Callable[[int], None]:
        state, stream = ctypes.c_void_p(), torch.cuda.Stream()
        library.nvjpegJpegStateCreate(handle, ctypes.byref(state))
        library.nvjpegDecodeBatchedInitialize(handle, state, batch, 1, 1)
        contents = [file.read_bytes() for file in files[:batch]]
        data = (ctypes.c_char_p * batch)(*contents)
        sizes = (ctypes.c_size_t * batch)(*map(len, contents))
        planes = torch.empty(batch, 4, height, width, dtype=torch.uint8, device="cuda")
        outputs = np.array([[plane.data_ptr() for plane in own] + 4 * [width] for own in planes])

        def run(rounds: int) -> None:
            for _ in range(rounds):
                queue = ctypes.c_void_p(stream.cuda_stream)
                status = library.nvjpegDecodeBatched(
                    handle, state, data, sizes, outputs.ctypes, queue
                )
                assert status == 0 and len(planes) == batch
                stream.synchronize()

        run(1)
        return run

    def best_of(threads: int, batch: int, total: int = 4900) -> float:
        decoders = [decoder(batch) for _ in range(threads)]
        with ThreadPoolExecutor(threads) as pool:
            rounds = total // threads // batch
            return time_of(lambda: list(pool.map(lambda run: run(rounds), decoders)), total)

    return min(best_of(*way) for way in [(1, 140), (2, 35), (2, 70)])


if __name__ == "__main__":
    peers = {"Pillow": pillow, "PyAV": pyav, "torchvision": torchvision, "nvJPEG": nvjpeg}
    name, folder, count = sys.argv[1:]
    try:
        print(json.dumps(peers[name](sorted(Path(folder).iterdir()), int(count))))
    except ImportError:
        print("null")
