"""A model in the middle: what on_batch gets, attaches and marks."""

import threading
import time
import weakref

import numpy as np
import pytest
from samples import ENDLESS, counting, levels_in, to_levels
from support import TIMEOUT_SECONDS, optional

import cudatensor
from cudatensor import Error, Pipeline, Region


def test_a_model_with_gradients_feeds_top_k(backend, torch):
    torch.manual_seed(1)
    layers = torch.nn.AdaptiveAvgPool2d(4), torch.nn.Flatten(), torch.nn.Linear(48, 100)
    model = torch.nn.Sequential(*layers).to(backend)
    with cudatensor.Pipeline(
        f"videotestsrc num-buffers=5 pattern=ball ! cudaresize preset=imagenet backend={backend}"
        " ! identity name=m ! cudaargsort tensor=logits order=descending k=5 ! appsink"
    ) as p:
        p.on_batch("m", lambda b: b.attach("logits", model(torch.from_dlpack(b["image"]))))
        batches = list(p)
    assert [b.slots[0].frame for b in batches] == [0, 1, 2, 3, 4]
    for b in batches:
        expected = model(torch.from_dlpack(b["image"])).topk(5).indices
        assert b["argsort.indices"].numpy().tolist() == expected.tolist()
        assert b["argsort.indices"].slots == b.slots


def test_callbacks_run_in_order_on_the_callers_thread(tmp_path):
    calls = []

    def note(what):
        return lambda batch: calls.append((what, *levels_in(batch), threading.get_ident()))

    with Pipeline(f"{counting(tmp_path, 2)} ! {to_levels('cpu')} ! fakesink name=end") as pipeline:
        pipeline.on_batch("end", note("last"))
        pipeline.on_batch("resize", note("first"))
        pipeline.wait(TIMEOUT_SECONDS)
    here = threading.get_ident()
    assert calls == [(what, level, here) for level in (0, 1) for what in ("first", "last")]


def test_an_exception_reaches_the_caller_and_costs_only_its_batch(tmp_path):
    def refuse_the_second(batch):
        if batch.slots[0].frame == 1:
            raise ZeroDivisionError("my own")

    with Pipeline(f"{counting(tmp_path, 3)} ! {to_levels('cpu')} ! appsink") as pipeline:
        pipeline.on_batch("resize", refuse_the_second)
        levels = []
        with pytest.raises(ZeroDivisionError, match="my own"):
            for batch in pipeline:
                levels += levels_in(batch)
        assert levels + [level for batch in pipeline for level in levels_in(batch)] == [0, 2]


def test_stop_iteration_in_a_callback_is_not_taken_for_the_end():
    with Pipeline(f"{ENDLESS} ! identity name=m ! appsink") as pipeline:
        pipeline.on_batch("m", lambda _: next(iter([])))
        with pytest.raises(RuntimeError, match="StopIteration"):
            list(pipeline)


def test_a_callback_can_close_its_pipeline_but_not_run_it():
    with Pipeline(f"{ENDLESS} ! cudaresize name=m ! appsink") as pipeline:

        def callback(batch):
            with pytest.raises(Error, match="already being run"):
                pipeline.pull()
            pipeline.close()
            batch.attach("late", np.zeros(1))

        pipeline.on_batch("m", callback)
        assert list(pipeline) == []


def attaching(array, backend="cpu", then="appsink"):
    """The batch that comes out."""
    with Pipeline(f"{ENDLESS} ! {to_levels(backend, 2)} ! {then}") as pipeline:
        pipeline.on_batch("resize", lambda batch: batch.attach("x", array))
        return pipeline.pull(TIMEOUT_SECONDS)


def in_torch(array):
    return optional("torch").from_numpy(array)


class OldProducer:
    """From before DLPack 1.0."""

    def __init__(self, array):
        self.array = array
        self.__dlpack_device__ = array.__dlpack_device__

    def __dlpack__(self, stream=None):
        return self.array.__dlpack__(stream=stream)


@pytest.mark.parametrize("dress", [np.asarray, in_torch, OldProducer])
def test_an_attached_array_is_not_copied(dress):
    array = np.arange(6, dtype=np.int16).reshape(2, 3)
    batch = attaching(dress(array))
    assert batch["x"].data_ptr() == array.ctypes.data
    assert (batch["x"].dtype, batch["x"].shape, batch["x"].slots) == ("int16", (2, 3), batch.slots)


@pytest.mark.parametrize("dress", [np.asarray, in_torch])
def test_a_strided_array_on_the_host_is_sorted_on_any_backend(dress, backend):
    scores = np.array([[3, 1], [1, 2], [2, 3]], np.float32)
    batch = attaching(dress(scores).T, backend, f"cudaargsort backend={backend} tensor=x ! appsink")
    assert batch["argsort.indices"].numpy().tolist() == [[1, 2, 0], [0, 1, 2]]


def test_an_attached_array_lives_as_long_as_its_tensor():
    array = np.full((2, 3), 7)
    is_alive = weakref.ref(array)
    tensor = attaching(array)["x"]
    del array
    assert is_alive() is not None
    assert tensor.numpy().sum() == 42
    del tensor
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while is_alive() is not None:
        assert time.monotonic() < deadline
        time.sleep(0.001)


@pytest.mark.parametrize(
    ("array", "error", "cause"),
    [
        ([1, 2], TypeError, "a list cannot be attached"),
        ({"logits": np.zeros(2)}, TypeError, "a dict cannot be attached"),
        (np.zeros(2, bool), ValueError, "not an integer or a float"),
        (np.zeros([1] * 9), ValueError, "8"),
    ],
)
def test_what_cannot_be_attached_is_named(array, error, cause):
    with pytest.raises(error, match=cause):
        attaching(array)


def test_a_batch_cannot_be_added_to_after_its_callback():
    kept = []
    with Pipeline(f"{ENDLESS} ! cudaresize name=m ! appsink") as pipeline:
        pipeline.on_batch("m", kept.append)
        for batch in pipeline.pull(), kept[0]:
            with pytest.raises(Error, match="only inside its on_batch callback"):
                batch.attach("x", np.zeros(1))


def test_a_branch_does_not_see_what_another_attaches():
    seen = set()
    with Pipeline(
        f"{ENDLESS} ! cudaresize ! tee name=t ! queue name=m ! appsink"
        " t. ! queue ! fakesink name=other"
    ) as pipeline:
        pipeline.on_batch("m", lambda batch: batch.attach("again", batch["image"]))
        pipeline.on_batch("other", seen.update)
        batches = [pipeline.pull() for _ in range(20)]
    assert all(batch["again"].data_ptr() == batch["image"].data_ptr() for batch in batches)
    assert seen == {"image"}


@pytest.mark.parametrize("direction", ["identity", "90r", "180", "ur-ll"])
@pytest.mark.parametrize("batch", ["cudabatch", "identity"])
def test_a_box_found_in_the_image_is_cut_from_the_frame(direction, batch, backend, tmp_path):
    rectangles = [(8, 4, 16, 12), (40, 16, 8, 8)]
    frames = np.zeros((2, 32, 64), np.uint8)
    for frame, (x, y, width, height) in zip(frames, rectangles, strict=True):
        frame[y : y + height, x : x + width] = 200
    frames.tofile(tmp_path / "frames")

    def detect(batch):
        for slot, image in zip(batch.slots, batch["image"].numpy(), strict=False):
            y, x = image[0].nonzero()
            box = slot.box_in_frame([x.min(), y.min(), x.max() + 1, y.max() + 1])
            batch.add_region(slot, box, id=70 + slot.frame, label="bright")

    gray = f"cudaresize backend={backend} color=gray dtype=uint8 method=nearest"
    with Pipeline(
        f"filesrc location={tmp_path}/frames ! rawvideoparse format=gray8 width=64 height=32"
        f" ! {batch} {'batch-size=2' * (batch == 'cudabatch')}"
        f" ! {gray} width=32 height=32 keep-ratio=true keep-center=true"
        f" video-direction={direction} output=attach name=m"
        f" ! {gray} width=4 height=4 rois=true output=tensor ! appsink"
    ) as pipeline:
        pipeline.on_batch("m", detect)
        crops = [
            (slot.region, image.min())
            for batch in pipeline
            for slot, image in zip(batch.slots, batch["image"].numpy(), strict=False)
        ]
    assert crops == [(Region(70, rectangles[0]), 200), (Region(71, rectangles[1]), 200)]


def test_a_wrong_box_is_named():
    def callback(batch):
        with pytest.raises(ValueError, match="no to_frame"):
            batch.slots[0].box_in_frame([0, 0, 1, 1])
        batch.add_region(batch.slots[0], [0, 0, float("nan"), 1])

    with Pipeline(f"{ENDLESS} ! cudabatch name=m ! appsink") as pipeline:
        pipeline.on_batch("m", callback)
        with pytest.raises(ValueError, match="nan"):
            pipeline.pull()
