"""Each preset beside the library that it stands for, on the same decoded pixels."""

from typing import NamedTuple

import cv2
import numpy as np
import pytest
from PIL import Image
from support import launch, records

FLOAT_ERROR = 0.001  # In levels.
IMAGENET = {"mean": (0.485, 0.456, 0.406), "std": (0.229, 0.224, 0.225)}
CLIP = {"mean": (0.48145466, 0.4578275, 0.40821073), "std": (0.26862954, 0.26130258, 0.27577711)}


class Expected(NamedTuple):
    levels: np.ndarray  # [H,W,C], from 0 to 255.
    scaled: tuple  # Where the whole photo lies in the image: left, top, width, height.


def letterbox(photo, width, height, left, top):
    image = np.full((640, 640, 3), 114, photo.dtype)
    resized = cv2.resize(photo, (width, height), interpolation=cv2.INTER_LINEAR)
    image[top : top + height, left : left + width] = resized
    return Expected(image, (left, top, width, height))


def ultralytics(photo):
    ratio = min(640 / photo.shape[0], 640 / photo.shape[1])
    height, width = (round(side * ratio) for side in photo.shape[:2])
    left, top = (round((640 - side) / 2 - 0.1) for side in (width, height))
    return letterbox(photo, width, height, left, top)


def yolox(photo):
    ratio = min(640 / photo.shape[0], 640 / photo.shape[1])
    height, width = (int(side * ratio) for side in photo.shape[:2])
    return letterbox(cv2.cvtColor(photo, cv2.COLOR_RGB2BGR), width, height, 0, 0)


def resize_and_center_crop(photo, short_side, method):
    """As in torchvision. Pillow works in mode L on uint8, and in mode F on float32."""
    height, width = (int(short_side * side / min(photo.shape[:2])) for side in photo.shape[:2])
    left, top = (round((side - 224) / 2) for side in (width, height))
    planes = [Image.fromarray(plane).resize((width, height), method) for plane in cv2.split(photo)]
    image = np.dstack(planes)[top : top + 224, left : left + 224]
    return Expected(image.clip(0, 255), (-left, -top, width, height))


def imagenet(photo):
    return resize_and_center_crop(photo, 256, Image.Resampling.BILINEAR)


def clip(photo):
    return resize_and_center_crop(photo, 224, Image.Resampling.BICUBIC)


TO_LEVELS = {
    ultralytics: lambda image: 255 * image,
    yolox: lambda image: image,
    imagenet: lambda image: 255 * (image * IMAGENET["std"] + IMAGENET["mean"]),
    clip: lambda image: 255 * (image * CLIP["std"] + CLIP["mean"]),
}


def run_preset(library, backend, sources, folder):
    """Each photo's image, as [H,W,C] with the normalisation undone, and its record."""
    finished = launch(
        f"cudabatch name=b backend={backend}"
        f" ! cudaresize backend={backend} preset={library.__name__} ! tee name=t"
        f" ! queue ! cudatensorsink location='{folder}/images.npy'"
        f" t. ! queue ! cudatensorsink {sources}"
    )
    images = np.load(folder / "images.npy").transpose(0, 2, 3, 1).astype(np.float64)
    return zip(TO_LEVELS[library](images), records(finished.stdout), strict=True)


def assert_same_geometry(record, expected):
    left, top, width, height = expected.scaled
    side = len(expected.levels)
    assert record["content"] == [max(left, 0), max(top, 0), min(width, side), min(height, side)]
    x, y = np.divide(record["size"], (width, height))
    assert record["to_frame"] == pytest.approx([x, 0, -left * x, 0, y, -top * y])


@pytest.mark.parametrize("library", TO_LEVELS)
def test_preset_matches_its_library(library, backend, photos, raw_photos, tmp_path):
    results = run_preset(library, backend, raw_photos, tmp_path)
    for (name, photo), (levels, record) in zip(photos.items(), results, strict=True):
        expected = library(photo)
        assert_same_geometry(record, expected)
        assert np.abs(levels - library(photo.astype(np.float32)).levels).max() < FLOAT_ERROR, name
        error = np.abs(levels - expected.levels)
        if library is clip:
            # Between its two passes Pillow rounds to 8 bits, and clips what bicubic overshoots.
            assert (error > 1).mean() < 0.002, name
        else:
            assert error.max() < 1 + FLOAT_ERROR, name
