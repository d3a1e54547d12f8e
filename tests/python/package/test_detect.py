"""cudadetect, on heads that hold one or two known objects."""

import numpy as np
import pytest
from networks import channel_means, complaint, constant, flat, lines, on
from support import launch

from cudatensor import Pipeline

# The frame is letterboxed into the top half of a 64x64 image, at half its size.
FRAME = f"{flat(51, 128, 64)} ! cudaresize keep-ratio=true"
CORNERS, CENTER, IN_FRAME = [8, 4, 24, 20], [16, 12, 16, 16], [16, 8, 48, 40]
CELLS = 64 + 16 + 4
ODD_LABEL = "it's a \\ \u200d犬"
NAMES = str({0: "cat", 1: ODD_LABEL, 2: "bird"})


def rows(count, place, *items, others=0):
    array = np.full((1, count, len(items)), others, np.float32)
    array[0, place] = items
    return array


SHARES = rows(5, 3, *np.divide(CENTER, 64))
HEADS = {
    "yolov8": {"output0": rows(CELLS, 5, *CENTER, 0.1, 0.75, 0).transpose(0, 2, 1).copy()},
    "yolov5": {"output": rows(3 * CELLS, 5, *CENTER, 0.75, 0.1, 1, 0)},
    "yolox": {"output": rows(CELLS, 64 + 1, 0, 0.75, 0, 0, 0.75, 0.1, 1, 0)},
    "end2end": {"output0": rows(30, 2, *CORNERS, 0.75, 1)},
    "detr": {
        "logits": rows(5, 3, -99, np.log(3), -99, 0, others=[0, 0, 0, 9]),
        "pred_boxes": SHARES,
    },
    "rtdetr": {"logits": rows(5, 3, -9, np.log(3), -9, others=-9), "pred_boxes": SHARES},
    "decoded": {
        "labels": np.int64([[0, 1]]),
        "boxes": rows(2, 1, *CORNERS),
        "scores": np.float32([[0.25, 0.75]]),
    },
}


@pytest.fixture
def model(tmp_path):
    return tmp_path / "model.onnx"


def detection(model, options=""):
    return f"{FRAME} ! cudainfer model={model} ! cudadetect {options}"


def objects(backend, model, options=""):
    [line] = lines(backend, detection(model, options))
    assert not any(key.startswith("infer") for key in line)
    return line["objects"]


def the_one(box=IN_FRAME, label=None):
    close = {"box": pytest.approx(box, abs=1e-4), "score": pytest.approx(0.75, abs=1e-6)}
    return [close | {"class": 1, "label": label}]


@pytest.mark.parametrize("format", HEADS)
def test_each_format_by_its_name_and_by_its_shapes(format, backend, model):
    constant(model, HEADS[format])
    assert objects(backend, model, f"format={format}") == the_one()
    if "detr" in format:
        assert "fits detr and rtdetr; set format" in complaint(backend, detection(model))
    else:
        assert objects(backend, model) == the_one()


def test_half_precision(backend, model):
    constant(model, {"output0": HEADS["yolov8"]["output0"].astype(np.float16)})
    assert objects(backend, model) == the_one()


def test_a_decoded_yolox_is_told_by_its_values(backend, model):
    constant(model, {"output": rows(CELLS, 5, *CENTER, 0.75, 0.1, 1, 0)})
    assert objects(backend, model) == the_one()
    assert "set format=yolov5" in complaint(backend, detection(model, "format=yolox"))


@pytest.mark.parametrize(
    ("outputs", "metadata"),
    [
        (HEADS["detr"], {"format": "detr"}),
        (HEADS["yolov8"], {"task": "detect", "head": "Detect", "end2end": "False"}),
        (HEADS["end2end"], {"task": "detect", "end2end": "False", "args": str({"nms": True})}),
        ({"o": rows(CELLS, 2, *CORNERS, 0.75, 1)}, {"task": "detect", "end2end": "True"}),
        ({"o": rows(30, 2, *SHARES[0, 3], 0.75, 1)}, {"task": "detect", "head": "RTDETRDecoder"}),
        (
            {"o": rows(CELLS, 5, *CENTER, 0, 0.75, 0, 5, 5).transpose(0, 2, 1).copy()},
            {"task": "segment", "end2end": "False"},
        ),
    ],
)
def test_the_metadata_gives_the_format_and_the_labels(outputs, metadata, backend, model):
    constant(model, outputs, names=NAMES, **metadata)
    assert objects(backend, model) == the_one(label=ODD_LABEL)


def test_shares_are_of_the_content_if_the_model_took_a_mask(backend, model):
    constant(model, HEADS["detr"], inputs=", int64[1,64,64] pixel_mask")
    assert objects(backend, model, "format=detr") == the_one([16, 4, 48, 20])


@pytest.mark.parametrize(
    ("head", "format", "words"),
    [
        ("yolov8", "yolox", "cells of 8, 16 and 32 pixels (84), and the model {} gives"),
        ("yolov8", "end2end", "takes [N,Q,6], and the model {} gives output0 float32[1,7,84]"),
        ("yolox", "detr", "takes logits [N,Q,C+1] and boxes [N,Q,4], and the model {}"),
        ("detr", "decoded", "gives logits float32[1,5,4], pred_boxes float32[1,5,4]"),
    ],
)
def test_a_format_that_does_not_fit_shows_both_shapes(head, format, words, backend, model):
    constant(model, HEADS[head])
    assert words.format(model) in complaint(backend, detection(model, f"format={format}"))


def test_what_is_no_detector_is_refused(backend, model):
    error = complaint(backend, detection(channel_means(model)))
    assert f"{model} gives means float32[1,3]" in error and "yolov8 takes [N,4+C,A]" in error
    assert "put a cudainfer before" in complaint(backend, f"{flat(0)} ! cudadetect")


def test_a_real_model_in_the_wrong_format_is_never_silent(backend, models, media):
    front = (
        f"cudaurisrc uri={media}/photos/chelsea.png ! cudaresize preset=yolox"
        f" ! cudainfer model={models}/yolox_nano.onnx ! cudadetect"
    )
    assert "[1,3549,85]" in complaint(backend, f"{front} format=yolov8")
    assert "set format=yolox" in complaint(backend, f"{front} format=yolov5")


def test_the_choice_among_overlaps_classes_and_scores(backend, model, tmp_path):
    head = np.zeros((1, CELLS, 7), np.float32)
    head[0, :4] = [
        [*CENTER, 0.9, 0, 0],
        [17, 12, 16, 16, 0.8, 0.7, 0],
        [*CENTER, 0, 0, 0.6],
        [50, 12, 8, 8, 0, 0.25, 0],
    ]
    constant(model, {"output0": head.transpose(0, 2, 1).copy()}, names=NAMES)
    labels = tmp_path / "labels.txt"
    labels.write_bytes(b"\xef\xbb\xbfone\r\n\r\ntwo\r\nthree\r\n")
    for options, scores in {
        "": [0.9, 0.6],
        "iou=0.9": [0.9, 0.8, 0.6],
        "agnostic=true": [0.9],
        "max-objects=1": [0.9],
        "min-score=0.2": [0.9, 0.6, 0.25],
        "classes=1": [],
        "classes=bird agnostic=true": [0.6],
        f"classes=three,0 labels={labels}": [0.9, 0.6],
    }.items():
        assert [found["score"] for found in objects(backend, model, options)] == scores, options
    assert '"dog", which is not among' in complaint(backend, detection(model, "classes=dog"))
    labels.write_text("one\ntwo\n")
    assert "2 labels for 3 classes" in complaint(backend, detection(model, f"labels={labels}"))


def test_a_payload_keeps_its_own_pixels(backend, tmp_path):
    head = np.concatenate([HEADS["yolov8"]["output0"], 0 * HEADS["yolov8"]["output0"]])
    head.tofile(tmp_path / "head")
    caps = "tensor/strided,type=float32,dims=<2,7,84>,dims-order=row-major"
    source = f"filesrc location={tmp_path}/head blocksize={head.nbytes} ! {caps}"
    found = lines(backend, f"{source} ! cudadetect")
    assert [line["objects"] for line in found] == [the_one(CORNERS), []]


def test_an_applications_own_outputs(backend):
    line = f"{FRAME} width=64 height=64 name=r ! cudadetect tensor=head format=detr ! appsink"
    with Pipeline(on(backend, line)) as pipeline:
        pipeline.on_batch(
            "r", lambda b: [b.attach(f"head.{k}", array) for k, array in HEADS["detr"].items()]
        )
        [batch] = pipeline
    assert [found.box for found in batch.objects[0]] == [pytest.approx(IN_FRAME)]


@pytest.mark.parametrize("output", ["auto", "tensor"])
@pytest.mark.parametrize("least", [0.5, 0.8])
def test_a_second_model_ranks_and_matches_each_object(least, output, backend, model, tmp_path):
    constant(model, HEADS["yolov8"])
    second = channel_means(tmp_path / "second.onnx", "N,3,4,4")
    np.save(tmp_path / "gallery.npy", np.float32([[1, 1, 1], [1, 0, -1]]))
    [line] = lines(
        backend,
        f"{detection(model, f'min-score={least}')} ! cudaresize rois=true output={output}"
        f" ! cudainfer model={second} ! cudaargsort tensor=infer k=1"
        f" ! cudamatch tensor=infer gallery={tmp_path}/gallery.npy",
    )
    assert len(line["objects"]) == (least < 0.75)
    for found in line["objects"]:
        assert found["argsort.values"] == pytest.approx([0.2], abs=1e-4)
        assert found["match.scores"] == pytest.approx([1, 0], abs=1e-4)


def test_a_second_detector_gives_its_objects_to_the_frame(backend, model):
    head = rows(30, 2, *CORNERS, 0.75, 1)
    head[0, 3] = [32, 0, 64, 32, 0.5, 0]
    constant(model, {"output0": head})
    again = f"cudaresize rois=true ! cudainfer model={model} ! cudadetect classes=1"
    [line] = lines(backend, f"{detection(model)} ! {again}")
    assert line["objects"] == the_one([20, 10, 28, 18]) + the_one([72, 4, 88, 20])


@pytest.mark.parametrize("is_batch", [False, True])
def test_objects_are_posted_and_exported(is_batch, backend, model):
    constant(model, HEADS["yolov8"], names=NAMES)
    line = detection(model, "post-messages=true export-meta=true")
    if is_batch:
        line = line.replace("cudaresize", "cudabatch ! cudaresize") + " ! cudaunbatch"
    shown = launch(on(backend, f"-m {line} ! fakesink silent=false"), verbose=True)
    assert "GstVideoRegionOfInterestMeta" in shown.stdout
    assert "objects=" in shown.stdout
