"""Objects and the identity of rows, as an application sets and reads them."""

import copy
import pickle

import numpy as np
import pytest
from samples import ENDLESS, counting, to_levels
from support import TIMEOUT_SECONDS, optional, records

from cudatensor import Object, Pipeline, Region, Slot

BOXES = [[1, 2, 3, 4], [0, 0, 8, 6]]
FOUND = [Object((0, 0, 8, 6), 0.75, 0, "person"), Object((1, 2, 3, 4), 0.5, 1, "車")]


def detect(batch):
    """Two objects in the even frames, and none in the others."""
    for i, slot in enumerate(batch.slots):
        if slot.frame % 2 == 0:
            batch.set_objects(i, BOXES, [0.5, 0.75], [1, 0], labels=["person", "車"])
        else:
            batch.set_objects(i, [], [], [])


def first_batch(callback, front=None):
    with Pipeline(f"{ENDLESS} ! {front or to_levels('cpu', 3)} ! appsink") as pipeline:
        pipeline.on_batch("resize", callback)
        return pipeline.pull(TIMEOUT_SECONDS)


def test_objects_come_back_as_records(backend):
    def callback(batch):
        assert batch.objects == ([], [], [])
        detect(batch)
        assert batch.objects == tuple([] if slot.frame % 2 else FOUND for slot in batch.slots)

    batch = first_batch(callback, to_levels(backend, 3))
    assert batch.objects == (FOUND, [], FOUND)
    assert batch.frame_slots == batch.slots == batch["objects.boxes"].slots
    assert batch["objects.count"].numpy().tolist() == [2, 0, 2]
    assert pickle.loads(pickle.dumps(batch.objects)) == batch.objects


@pytest.mark.parametrize("front", ["identity name=resize", "cudabatch name=resize"])
def test_frames_need_no_image_to_have_objects(front):
    batch = first_batch(lambda b: b.set_objects(0, BOXES, [0.5, 0.75], [1, 0], {1: "車"}), front)
    assert [found.label for found in batch.objects[0]] == [None, "車"]


def test_a_detectors_own_tensors_are_taken(backend):
    torch = optional("torch")
    boxes = torch.tensor(BOXES, dtype=torch.bfloat16, device=backend, requires_grad=True)
    scores, classes = torch.tensor([[0.5, 0.75], [1, 0]], device=backend)

    def callback(batch):
        slot = batch.slots[2]
        batch.set_objects(slot, slot.box_in_frame(boxes), scores, classes, ("person", "車"))
        batch.set_objects(0, slot.box_in_frame(boxes[:0]), scores[:0], classes[:0])

    assert first_batch(callback).objects == ([], [], FOUND)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"boxes": [1, 2, 3, 4]}, r"boxes have the shape \(4,\)"),
        ({"boxes": np.zeros((4, 2))}, r"boxes have the shape \(4, 2\)"),
        ({"boxes": [[1, 2, 3, 4], [1]]}, "rows differ in length"),
        ({"boxes": [["1", "2", "3", "4"]] * 2}, "boxes must be numbers"),
        ({"boxes": None}, "boxes must be numbers"),
        ({"boxes": [[0, 0, 1, 1], [5, 0, 1, 1]]}, "left, top, right and bottom"),
        ({"scores": [1]}, "one for each of the 2 boxes"),
        ({"scores": [1, np.nan]}, "must be finite"),
        ({"classes": [0, 0.5]}, "a class is 0.5"),
        ({"classes": ["cat", "dog"]}, "classes must be numbers"),
        ({"labels": "cat"}, "labels must be"),
        ({"labels": {"cat": 0}}, "keys of labels"),
        ({"frame": 3}, "no frame 3 among 3"),
        ({"frame": -1}, "no frame -1"),
    ],
)
def test_wrong_objects_are_named_and_change_nothing(changes, cause):
    def callback(batch):
        detect(batch)
        right = {"frame": 0, "boxes": BOXES, "scores": [1, 1], "classes": [0, 0]}
        with pytest.raises(ValueError, match=cause):
            batch.set_objects(**right | changes)

    assert first_batch(callback).objects == (FOUND, [], FOUND)


@pytest.mark.parametrize("batch_size", [1, 3])
@pytest.mark.parametrize("output", ["attach", "tensor"])
def test_a_second_models_results_are_found_by_their_object(output, batch_size, backend, tmp_path):
    def classify(batch):
        widths = [[slot.region.rect[2], 5] for slot in batch.slots]
        batch.attach("logits", np.array(widths, np.float32).reshape(-1, 2))

    seen = []
    with Pipeline(
        f"{counting(tmp_path, 4)} ! {to_levels(backend, batch_size, 'output=attach')}"
        f" ! cudaresize name=crop backend={backend} rois=true output={output}"
        f" ! cudaargsort backend={backend} tensor=logits order=descending k=1 ! identity name=end"
        f" ! cudatensorsink location={tmp_path}/out tensors=argsort.indices"
    ) as pipeline:
        pipeline.on_batch("resize", detect)
        pipeline.on_batch("crop", classify)
        pipeline.on_batch("end", seen.append)
        pipeline.wait(TIMEOUT_SECONDS)
    in_python = [
        (slot.frame, [batch["argsort.indices"].numpy()[found.row].tolist() for found in objects])
        for batch in seen
        for slot, objects in zip(batch.frame_slots, batch.objects, strict=True)
    ]
    in_json = [
        (line["frame"], [found["argsort.indices"] for found in line["objects"]])
        for line in records((tmp_path / "out").read_text())
    ]
    assert in_python == in_json == [(0, [[0], [1]]), (1, []), (2, [[0], [1]]), (3, [])]
    assert [slot.region.label for slot in seen[0].slots[:2]] == ["person", "車"]


def test_many_boxes_map_to_the_frame_as_each_does():
    slot = Slot(0, None, 0, False, None, None, None, None, (0, 2, 1, -3, 0, 90), None)
    assert slot.box_in_frame(edge for edge in (1, 2, 3, 4)) == (5, 81, 9, 87)
    assert slot.box_in_frame(np.array(BOXES)).tolist() == [[5, 81, 9, 87], [1, 66, 13, 90]]
    assert slot.box_in_frame(np.zeros((0, 4))).shape == (0, 4)
    for wrong in np.zeros((2, 5)), np.zeros((1, 2, 4)), [1, 2, 3]:
        with pytest.raises(ValueError, match="the boxes have the shape"):
            slot.box_in_frame(wrong)


def test_a_region_keeps_its_label_and_is_still_a_pair(backend):
    batch = first_batch(
        lambda batch: batch.add_region(batch.slots[0], (-2, -1, 4, 4), id=7, label="face"),
        f"{to_levels(backend, 1, 'output=attach')} ! cudaresize backend={backend} rois=true",
    )
    region = batch.slots[0].region
    id, rect = region
    assert region == (id, rect) == Region(7, (-2, -1, 6, 5))
    assert region.label == pickle.loads(pickle.dumps(region)).label == copy.copy(region).label
    assert region.label == "face"


def test_attach_takes_the_slots_of_its_rows(backend, caplog):
    def callback(batch):
        batch.attach("by_slot", np.zeros((2, 5)), slots=[batch.slots[2], batch.slots[0]])
        batch.attach("by_index", np.zeros(5), slots=[1])
        batch.attach("none", np.zeros((0, 5)), slots=[])
        for slots, cause in [([0], "2 rows, and slots names 1"), ([0, 3], "no slot 3 among 3")]:
            with pytest.raises(ValueError, match=cause):
                batch.attach("wrong", np.zeros((2, 5)), slots=slots)

    batch = first_batch(callback, to_levels(backend, 3))
    frames = {name: [slot.frame for slot in tensor.slots] for name, tensor in batch.items()}
    assert frames == {"image": [0, 1, 2], "by_slot": [2, 0], "by_index": [1], "none": []}
    assert "no source" not in caplog.text


@pytest.mark.parametrize("then", ["identity", "cudaargsort tensor=x"])
def test_rows_that_match_nothing_warn_once_and_have_no_source(then, backend, tmp_path, caplog):
    with Pipeline(f"{counting(tmp_path, 6)} ! {to_levels(backend, 3)} ! {then} ! appsink") as p:
        p.on_batch("resize", lambda batch: batch.attach("x", np.zeros((2, 5))))
        assert [slot.source for batch in p for slot in batch["x"].slots] == [None] * 4
    assert caplog.text.count("belong to no source") == 1


def test_a_gates_event_names_its_frame(tmp_path):
    with Pipeline(
        f"{counting(tmp_path, 3)} ! {to_levels('cpu')} ! cudatensorgate min=2 ! fakesink"
    ) as pipeline:
        [event] = pipeline.events(TIMEOUT_SECONDS)
    assert (event.frame, event.pts) == (2, 80_000_000)


@pytest.mark.parametrize(
    "name", ["video/people.mp4", "video/nasa_709_limited_h264.mp4", "video/odd_161x121_vp9.webm"]
)
def test_a_files_first_frame_is_at_position_zero(name, media):
    with Pipeline(f"cudaurisrc uri={media / name} ! cudaresize width=8 ! appsink") as pipeline:
        slots = [pipeline.pull(TIMEOUT_SECONDS).slots[0] for _ in range(5)]
    assert [slot.position for slot in slots] == [slot.pts - slots[0].pts for slot in slots]
