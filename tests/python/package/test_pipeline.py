"""Running a pipeline: its batches, its end, its errors and its properties."""

import logging
import os
import threading
import time
from datetime import UTC, datetime

import numpy as np
import pytest
from samples import ENDLESS, SIDE, SILENT, counting, levels_in, to_levels
from support import TIMEOUT_SECONDS

from cudatensor import Error, Pipeline, PipelineError, Slot


def test_each_frame_arrives_once_with_its_slot(backend, tmp_path):
    before = datetime.now(UTC)
    with Pipeline(f"{counting(tmp_path, 10)} ! {to_levels(backend, 4)} ! appsink") as pipeline:
        batches = list(pipeline)
    assert [levels_in(batch) for batch in batches] == [[0, 1, 2, 3], [4, 5, 6, 7], [8, 9]]
    assert batches[2]["image"].shape == (4, 1, SIDE, SIDE)
    last = batches[2].slots[1]
    assert before <= last.time <= datetime.now(UTC)
    assert last == Slot(
        source=0,
        name=(tmp_path / "10.gray").as_uri(),
        frame=9,
        discont=False,
        pts=360_000_000,
        time=last.time,
        size=(SIDE, SIDE),
        content=(0, 0, SIDE, SIDE),
        to_frame=(1, 0, 0, 0, 1, 0),
        region=None,
    )


def test_a_batch_is_a_mapping_that_names_what_it_has():
    with Pipeline(f"{ENDLESS} ! cudaresize ! cudaargsort k=2 ! appsink") as pipeline:
        batch = pipeline.pull()
    assert list(batch) == ["image", "argsort.values", "argsort.indices"]
    assert "logits" not in batch
    with pytest.raises(KeyError, match="no tensor logits; it has image, argsort.values"):
        batch["logits"]


def test_a_frame_batch_has_slots_without_a_tensor(tmp_path):
    with Pipeline(f"{counting(tmp_path, 3)} ! cudabatch batch-size=2 ! appsink") as pipeline:
        assert [[slot.frame for slot in batch.slots] for batch in pipeline] == [[0, 1], [2]]


def test_appsink_keeps_no_time_unless_told_to():
    for written, sync, waiting in [("", False, 2), ("sync=true max-buffers=9", True, 9)]:
        with Pipeline(f"{ENDLESS} ! identity sync=false ! appsink name=out {written}") as pipeline:
            assert pipeline.get("out", "sync") is sync
            assert pipeline.get("out", "max-buffers") == waiting


def test_end_finishes_a_file_while_a_batch_waits(tmp_path):
    with Pipeline(
        f"{ENDLESS} ! cudaresize ! tee name=t ! queue ! appsink"
        f" t. ! cudatensorsink location={tmp_path}/all.npy async=false"
    ) as pipeline:
        pipeline.pull()
        pipeline.end()
        assert 1 + len(list(pipeline)) == len(np.load(tmp_path / "all.npy"))
        assert pipeline.pull() is None


def test_waits_give_up_after_their_timeout():
    with Pipeline(f"{SILENT} ! appsink") as silent, Pipeline(f"{ENDLESS} ! appsink") as busy:
        with pytest.raises(TimeoutError):
            silent.pull(timeout=0.01)
        with pytest.raises(TimeoutError):
            busy.wait(timeout=0.01)
        assert busy.pull(TIMEOUT_SECONDS) is not None


def test_a_bus_error_is_raised_after_the_batches_before_it(tmp_path):
    source = f"{counting(tmp_path, 10)} ! identity name=flaky error-after=3"
    with Pipeline(f"{source} ! cudaresize scale=1 ! appsink") as pipeline:
        levels = []
        with pytest.raises(PipelineError, match="flaky: Failed after iterations") as raised:
            for batch in pipeline:
                levels += levels_in(batch)
        assert levels == [0, 1]
        assert (raised.value.element, raised.value.source) == ("flaky", None)
        with pytest.raises(PipelineError):
            pipeline.pull()


@pytest.mark.parametrize(
    ("description", "cause"),
    [
        ("filesrc location=/nowhere/a.mp4 ! appsink", "No such file"),
        (f"{ENDLESS} ! cudaresize width=99999 ! appsink", "99999"),
        (f"{ENDLESS} ! cudaargsort tensor=logits ! appsink", "logits"),
    ],
)
def test_a_failure_names_its_cause(description, cause):
    with Pipeline(description) as pipeline, pytest.raises(PipelineError, match=cause):
        pipeline.pull(TIMEOUT_SECONDS)


@pytest.mark.parametrize(
    ("description", "cause"),
    [
        ("", "empty"),
        ("videotestsrc ! cudaresize wdith=3 ! appsink", "wdith"),
        (
            "videotestsrc ! cudaresise ! appsink",
            r"no element cudaresise\. Did you mean cudaresize\?$",
        ),
        ("videotestsrc ! avdec_h263000 ! appsink", "apt install gstreamer1.0-libav$"),
        ("videotestsrc ! appsink videotestsrc ! appsink", "2 appsinks"),
    ],
)
def test_a_wrong_description_is_refused(description, cause):
    with pytest.raises(ValueError, match=cause):
        Pipeline(description)


def test_a_description_from_a_file_may_have_a_bom_crlf_and_blank_lines():
    with Pipeline("\ufeffvideotestsrc\r\n\r\n! cudaresize width=4\r\n! appsink\r\n") as pipeline:
        assert pipeline.pull(float("inf"))["image"].shape == (1, 3, 3, 4)


def test_misuse_is_named():
    with Pipeline("fakesink") as pipeline:
        with pytest.raises(ValueError, match="no appsink"):
            pipeline.pull()
        with pytest.raises(ValueError, match="no element named m"):
            pipeline.on_batch("m", print)
        with pytest.raises(ValueError, match="need one cudabatch"):
            pipeline.add_source("a.mp4")
    with pytest.raises(Error, match="closed"):
        pipeline.wait()


def test_a_warning_is_logged(caplog):
    full = f"{ENDLESS} ! cudaresize name=resize max-memory=1 ! appsink"
    with Pipeline(full) as pipeline, caplog.at_level(logging.WARNING, "cudatensor"):
        held = [pipeline.pull(), pipeline.pull()]
        while "max-memory" not in caplog.text:
            with pytest.raises(TimeoutError):
                pipeline.pull(0.1)
        held.clear()
        assert pipeline.pull(TIMEOUT_SECONDS).slots[0].frame == 2


def test_a_property_changes_while_it_plays(backend):
    with Pipeline(f"{ENDLESS} ! {to_levels(backend)} ! appsink") as pipeline:
        assert pipeline.pull()["image"].numpy().max() > 0
        pipeline.set("resize", mean=[1000])
        assert any(pipeline.pull()["image"].numpy().max() < 0 for _ in range(20))


def test_properties_keep_their_types(tmp_path):
    with Pipeline("cudabatch name=b ! cudaresize name=r ! filesink name=f") as pipeline:
        given = {
            "width": 5,
            "keep_ratio": True,
            "scale": 0.1,
            "layout": "nhwc",
            "max-memory": 2**40,
        }
        pipeline.set("r", mean=(0.5, 0.25, 1), **given)
        for name, value in (given | {"mean": "0.5,0.25,1", "crop": None}).items():
            found = pipeline.get("r", name)
            assert (found, type(found)) == (value, type(value))
        odd = tmp_path / 'a "b" ! \\ é \udcff.bin'
        pipeline.set("f", location=odd)
        assert pipeline.get("f", "location") == str(odd)
        pipeline.set("b", timeout=2e9)
        assert pipeline.get("b", "timeout") == 2_000_000_000


def test_a_structure_is_a_dict_and_a_pad_is_reached_through_its_element(tmp_path):
    with Pipeline(f"{counting(tmp_path, 3)} ! cudabatch name=b ! appsink") as pipeline:
        pipeline.set("b", **{"sink_0::source-name": "gate"})
        assert {batch.slots[0].name for batch in pipeline} == {"gate"}
        assert pipeline.get("b", "stats") == {"sink_0": {"received": 3, "dropped": 0}}


@pytest.mark.parametrize(
    ("properties", "cause"),
    [
        ({"colour": "rgb"}, "b has no property colour"),
        ({"max_queu": 1}, r"Did you mean max-queue\?"),
        ({"max_queue": 0}, "max-queue is 0"),
        ({"max_queue": "many"}, "max_queue cannot be many"),
        ({"max_queue": 2.5}, "max_queue cannot be 2.5"),
        ({"max_queue": 2**32 + 1}, "max_queue cannot be 4294967297"),
        ({"timeout": None}, "timeout cannot be empty"),
        ({"timeout": -5}, "timeout cannot be -5"),
        ({"stats": 1}, "stats cannot be set"),
        ({"batch_size": 4}, "batch_size is fixed"),
    ],
)
def test_a_wrong_property_is_refused(properties, cause):
    with Pipeline(f"{ENDLESS} ! cudabatch name=b ! appsink") as pipeline:
        pipeline.pull()
        with pytest.raises(ValueError, match=cause):
            pipeline.set("b", **properties)


@pytest.mark.parametrize(
    ("wrong", "cause"),
    [
        ({"width": 99999}, "99999"),
        ({"mean": (1, 2)}, "mean"),
        ({"method": "best"}, "it takes .*nearest"),
    ],
)
def test_a_refused_call_changes_nothing(wrong, cause, backend):
    with Pipeline(f"{ENDLESS} ! {to_levels(backend)} ! appsink") as pipeline:
        before = pipeline.pull()["image"].numpy()[0, 0, 0, 0]
        with pytest.raises(ValueError, match=cause):
            pipeline.set("resize", scale=0.5, **wrong)
        assert pipeline.get("resize", "scale") == 1
        assert {pipeline.pull()["image"].numpy()[0, 0, 0, 0] for _ in range(9)} == {before}


def test_a_wrong_description_shows_no_password():
    with pytest.raises(ValueError) as raised:
        Pipeline("cudaurisrc latency=rtsp://admin:secret@127.0.0.1/a ! appsink")
    assert "latency" in str(raised.value) and "secret" not in str(raised.value)


def test_boxes_from_0_to_1_give_one_warning(caplog):
    with Pipeline(f"{ENDLESS} ! cudaresize name=m backend=cpu ! appsink") as pipeline:
        pipeline.on_batch("m", lambda b: b.set_objects(0, [[0.1, 0.1, 0.9, 0.8]], [1], [0]))
        for _ in range(5):
            pipeline.pull(TIMEOUT_SECONDS)
    assert caplog.text.count("multiply them by its width and height") == 1


def test_another_thread_runs_while_one_waits_and_can_close_it():
    pipeline = Pipeline(f"{SILENT} ! appsink")
    results = []
    waiter = threading.Thread(target=lambda: results.append(pipeline.pull()))
    with pytest.raises(TimeoutError):
        pipeline.pull(0)
    waiter.start()
    time.sleep(0.1)
    with pytest.raises(Error, match="already being run"):
        pipeline.pull(0)
    pipeline.close()
    waiter.join(TIMEOUT_SECONDS)
    assert results == [None]


@pytest.mark.parametrize("is_closed", [True, False], ids=["closed", "forgotten"])
def test_a_pipeline_leaves_no_descriptor_behind(is_closed, tmp_path):
    def descriptors_after_one_more():
        pipeline = Pipeline(f"{counting(tmp_path, 99)} ! {to_levels('cpu')} ! appsink")
        pipeline.on_batch("resize", lambda batch: batch.attach("x", np.zeros((1, 2))))
        pipeline.pull()
        if is_closed:
            pipeline.close()
        del pipeline
        return len(os.listdir("/proc/self/fd"))

    first = descriptors_after_one_more()
    assert min([descriptors_after_one_more() for _ in range(6)][-3:]) <= first
