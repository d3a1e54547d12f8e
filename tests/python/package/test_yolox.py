"""YOLOX-Nano on real pictures, against a reference in NumPy and ONNX Runtime."""

import collections
import functools
import importlib
import multiprocessing
import shutil
import time
from concurrent.futures import ProcessPoolExecutor

import cv2
import numpy as np
import pytest
from camera import Camera
from networks import on

from cudatensor import Pipeline

SIDE, MIN_SCORE = 416, 0.25
# A candidate this close to the least score may fall on either side of it.
DOUBT = 0.01


@functools.cache
def session_of(models):
    return importlib.import_module("onnxruntime").InferenceSession(models / "yolox_nano.onnx")


def head_of(models, image):
    return session_of(models).run(None, {"images": image[None]})[0][0]


@functools.cache
def elsewhere():
    """The Python package of ONNX Runtime cannot share a process with the plugin's CUDA provider."""
    return ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))


def candidates(models, image):
    """Their boxes in the image, their scores and their classes."""
    head = elsewhere().submit(head_of, models, image).result()
    cells = np.float32(
        [(x, y, s) for s in (8, 16, 32) for y in range(SIDE // s) for x in range(SIDE // s)]
    )
    centers = (head[:, :2] + cells[:, :2]) * cells[:, 2:]
    halves = np.exp(head[:, 2:4]) * cells[:, 2:] / 2
    boxes = np.hstack([centers - halves, centers + halves])
    return boxes, head[:, 4] * head[:, 5:].max(1), head[:, 5:].argmax(1)


def suppress(boxes, scores, classes):
    areas = (boxes[:, 2:] - boxes[:, :2]).prod(1)
    kept = []
    for i in np.argsort(-scores, kind="stable")[: (scores > MIN_SCORE).sum()]:
        ends = np.minimum(boxes[kept, 2:], boxes[i, 2:])
        shared = (ends - np.maximum(boxes[kept, :2], boxes[i, :2])).clip(0).prod(1)
        overlaps = shared / (areas[kept] + areas[i] - shared)
        if not ((overlaps > 0.45) & (classes[kept] == classes[i])).any():
            kept.append(i)
    return kept


def teardown_module():
    elsewhere().shutdown()


def content_size(size):
    return (size * (SIDE / size.max())).astype(int)


def letterbox(rgb):
    """As YOLOX does it, but without rounding to 8 bits."""
    width, height = content_size(np.array(rgb.shape[1::-1]))
    image = np.full((SIDE, SIDE, 3), 114, np.float32)
    image[:height, :width] = cv2.resize(np.float32(rgb[..., ::-1]), (width, height))
    return image.transpose(2, 0, 1).copy()


def check(found, models, image, upright_size, turn=lambda box: box):
    """Returns the number of objects, and how far the farthest edge is from the reference's."""
    boxes, scores, classes = candidates(models, image)
    kept = suppress(boxes, scores, classes)
    size = np.array(upright_size)
    scale = size / content_size(size)
    in_frame = [turn(box) for box in (boxes[kept] * np.tile(scale, 2)).clip(0, np.tile(size, 2))]
    expected = list(zip(in_frame, scores[kept], classes[kept], strict=True))
    ours = [(np.array(one.box), one.score, one.class_id) for one in found]
    farthest = 0
    for own, other in [(ours, expected), (expected, ours)]:
        for box, score, class_id in own:
            distances = [abs(box - b).max() for b, _, c in other if c == class_id]
            if score > MIN_SCORE + DOUBT:
                farthest = max(farthest, min(distances, default=np.inf))
    return len(ours), round(float(farthest), 4)


def judge(results, backend):
    counts, distances = zip(*results, strict=True)
    print(f"\n{sum(counts)} objects on {backend}, and the farthest edge is {max(distances)} off")
    assert sum(counts) > 0 and max(distances) < 0.5


def detector(models, name, options=""):
    return (
        f"cudaresize preset=yolox width={SIDE} height={SIDE}"
        f" ! cudainfer name=infer model={models}/{name}.onnx {options}"
        f" ! cudadetect labels={models}/coco_labels.txt"
    )


@pytest.mark.parametrize("name", ["yolox_nano", "yolox_nano_dynamic"])
def test_photos_of_mixed_sizes_in_one_batch(name, backend, models, photos, raw_photos):
    sources = raw_photos.replace("'", '"')
    line = f"cudabatch name=b batch-size=12 ! {detector(models, name)} ! appsink {sources}"
    with Pipeline(on(backend, line)) as pipeline:
        [batch] = pipeline
    pairs = zip(batch.objects, photos.values(), strict=True)
    judge([check(found, models, letterbox(p), p.shape[1::-1]) for found, p in pairs], backend)
    assert batch.objects[list(photos).index("chelsea.png")][0].label == "cat"


def test_a_clip_of_people(backend, models, media):
    """The decoders' pixels differ, so the reference starts from the tensor."""
    line = (
        f"cudaurisrc uri={media}/video/people.mp4 ! cudabatch max-rate=2"
        f" ! {detector(models, 'yolox_nano')} ! appsink"
    )
    with Pipeline(on(backend, line)) as pipeline:
        results = [
            check(batch.objects[i], models, batch["image"].numpy()[i], slot.size)
            for batch in pipeline
            for i, slot in enumerate(batch.slots)
        ]
    judge(results, backend)


def test_a_turned_clip_has_its_boxes_in_the_stored_frame(backend, models, photos, tmp_path):
    upright = photos["chelsea.png"][:, :448]
    height, width, _ = upright.shape
    np.rot90(upright).tofile(tmp_path / "turned.rgb")
    line = (
        f"filesrc location={tmp_path}/turned.rgb blocksize={upright.size}"
        f" ! video/x-raw,format=RGB,width={height},height={width},framerate=0/1"
        " ! taginject tags=image-orientation=rotate-90"
        f" ! {detector(models, 'yolox_nano')} ! appsink"
    )
    with Pipeline(on(backend, line)) as pipeline:
        [batch] = pipeline

    def turn(box):
        return np.array([box[1], width - box[2], box[3], width - box[0]])

    judge([check(batch.objects[0], models, letterbox(upright), (width, height), turn)], backend)


@pytest.mark.parametrize("graphs", [1, 0])
def test_sources_join_and_leave_while_the_model_runs_and_is_swapped(
    graphs, backend, models, media, tmp_path, monkeypatch
):
    """On a GPU, decoders start and stop while the new model's graphs are recorded."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    chain = detector(models, "yolox_nano_dynamic", f"provider-options=enable_cuda_graph={graphs}")
    line = f"cudabatch batch-size=4 keep-open=true ! {chain} ! appsink"
    successor = shutil.copy(models / "yolox_nano_dynamic.onnx", tmp_path)
    with Camera() as steady, Camera() as passing, Pipeline(on(backend, line)) as pipeline:
        cats = collections.Counter()

        def run_until_heard(sources):
            while sources:
                batch = pipeline.pull(timeout=30)
                for slot, found in zip(batch.slots, batch.objects, strict=True):
                    sources.discard(slot.source)
                    if slot.name == "cat":
                        cats[found[0].label] += 1

        first = pipeline.add_source(steady.uri)
        run_until_heard({first})
        pipeline.set("infer", model=str(successor))
        end, rounds = time.monotonic() + (10 if backend == "cuda" else 1), 0
        while time.monotonic() < end or rounds < 2:
            guests = {
                pipeline.add_source(passing.uri),
                pipeline.add_source(str(media / "video/people.mp4")),
                pipeline.add_source(str(media / "photos/chelsea.png"), name="cat"),
            }
            run_until_heard(guests | {first})
            for guest in guests:
                pipeline.remove_source(guest)
            rounds += 1
    print(f"\n{rounds} rounds on {backend}")
    assert cats == {"cat": rounds}
