"""What cudaoverlay's frames show."""

import json
import logging

import numpy as np
import pytest
from networks import flat, on

from cudatensor import Pipeline

GRAY = 60


@pytest.fixture
def watch(backend, tmp_path):
    def run(boxes, labels=("cat",), source=None, front="", between="identity", overlay=""):
        """The frames, as [N,H,W,3]. `boxes` has a list for each frame, in which box i has class i
        if there are as many labels."""

        def detect(batch):
            for i, slot in enumerate(batch.slots):
                own = boxes[slot.frame]
                classes = np.arange(len(own)) % len(labels)
                batch.set_objects(i, own, [0.9] * len(own), classes, list(labels))

        with Pipeline(
            on(
                backend,
                f"{source or flat(GRAY, 320, 240, len(boxes))}"
                f" ! cudaresize name=r width=8 height=8 {front} ! {between} ! cudaoverlay {overlay}"
                f" ! video/x-raw,format=RGB ! cudatensorsink location={tmp_path}/frames.npy",
            )
        ) as pipeline:
            pipeline.on_batch("r", detect)
            pipeline.wait(timeout=60)
        frames = np.load(tmp_path / "frames.npy").transpose(0, 2, 3, 1).astype(int)
        (tmp_path / "frames.npy").unlink()
        return frames

    return run


def extent(frame):
    """The left, top, right and bottom of what is drawn."""
    rows, columns = np.nonzero((frame != GRAY).any(-1))
    return columns.min(), rows.min(), columns.max() + 1, rows.max() + 1


def test_a_box_with_its_label_above_and_nothing_else(watch):
    drawn, empty = watch([[[100, 100, 200, 220]], []])
    left, top, right, bottom = extent(drawn)
    assert (left, right, bottom) == (99, 201, 221) and 80 < top < 90
    assert (drawn[101:219, 101:199] == GRAY).all()
    assert drawn[top:100, 100:140].max(-1).min() < GRAY, "its letters are dark"
    assert (empty == GRAY).all()


def test_each_track_keeps_a_colour_of_its_own(watch):
    moving = [[[20 + i, 100, 80 + i, 220], [200 - i, 100, 260 - i, 220]] for i in range(4)]
    moving[2].reverse()
    frames = watch(moving, between="cudatrack")
    assert len(np.unique(frames[:, 219, 50], axis=0)) == 1
    assert len(np.unique(frames[:, 219, 230], axis=0)) == 1
    assert np.abs(frames[0, 219, 50] - frames[0, 219, 230]).max() > 80


def test_lines_and_letters_grow_with_the_picture(watch):
    [frame] = watch([[[100, 100, 200, 220]]], overlay="width=1920")
    assert frame.shape == (1440, 1920, 3)
    left, top, _, bottom = extent(frame)
    assert (600 - left, bottom - 1320) == (3, 3) and 600 - top > 40


def test_boxes_turn_with_the_picture(watch):
    [frame] = watch([[[100, 40, 200, 220]]], front="video-direction=90r")
    left, _, right, bottom = extent(frame)
    assert (frame.shape, left, right, bottom) == ((320, 240, 3), 19, 201, 201)


def test_a_label_is_text_in_any_script_and_never_markup(watch, caplog):
    def width_of(label):
        [frame] = watch([[[10, 100, 12, 220]]], [label])
        _, top, right, _ = extent(frame)
        assert top > 75, "it is one line"
        return right

    assert width_of("<b>a</b>") > width_of("a") + 30
    with caplog.at_level(logging.WARNING):
        assert all(width_of(own) > width_of("i") for own in ["человек", "شخص", "a\nb", "%s &"])
        assert width_of(1000 * "long ") == 320
        assert caplog.text == ""
        width_of("\U0010fffd")
    assert "no font has all the characters" in caplog.text


def test_zones_and_lines_with_an_arrow_for_in_and_their_counts(watch, tmp_path):
    zones = {
        "size": [640, 480],
        "zones": [{"name": "z", "polygon": [[440, 280], [600, 280], [600, 460], [440, 460]]}],
        "lines": [{"name": "l", "from": [200, 0], "to": [200, 200]}],
    }
    (tmp_path / "z.json").write_text(json.dumps(zones))
    way = [[[x - 20, 5, x + 20, 30]] for x in range(70, 131, 10)]
    first, *_, last = watch(way, between=f"cudatrack ! cudazones location={tmp_path}/z.json")
    yellow = (first == [255, 214, 10]).all(-1)
    assert yellow[90, 99:101].all() and not yellow[105:].any()
    assert yellow[50, 75:99].all() and yellow[:, 78].sum() > yellow[:, 92].sum()
    assert first[200, 260, 2] > GRAY + 10 and (first[200, 210] == GRAY).all()
    assert (first[40:60, 102:] != last[40:60, 102:]).any()


def test_blur_hides_its_classes_alone(watch, caplog):
    noise = "videotestsrc num-buffers=1 pattern=snow ! video/x-raw,format=RGB,width=320,height=240"
    boxes = [[[-50, 50, 100, 200], [200, 50, 300, 200]]]
    [frame] = watch(boxes, ["face", "cat"], noise, overlay="blur=face")
    assert np.abs(np.diff(frame[52:198, :98], axis=1)).max() <= 1
    assert frame[60:190, 210:290].std() > 50
    with caplog.at_level(logging.WARNING):
        watch(boxes, ["face", "cat"], noise, overlay="blur=faces")
    assert 'blur has "faces"' in caplog.text


def test_a_mosaic_has_each_sources_name_and_boxes_in_its_cell(watch):
    sources = " ".join(f"{flat(GRAY, 640, 360)} ! b.sink_{i}" for i in range(3))
    [frame] = watch(
        [[[200, 200, 400, 300]]], source=f"{sources} cudabatch name=b", overlay="width=640"
    )
    first, second = np.hsplit(frame[:180], 2)
    third, vacant = np.hsplit(frame[180:], 2)
    assert extent(first[30:])[::2] == (99, 201) and (vacant == 0).all()
    assert (first[30:] == second[30:]).all() and (first[30:] == third[30:]).all()
    assert (first[:30] != second[:30]).any()
