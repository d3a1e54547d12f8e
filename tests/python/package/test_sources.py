"""Sources that come and go, and events."""

import os
import random
import time
import traceback
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import pytest
from camera import Camera
from samples import ENDLESS, counting, to_levels
from support import TIMEOUT_SECONDS

from cudatensor import Error, Pipeline, PipelineError

EMPTY = "cudabatch batch-size=4 ! cudaresize width=8 height=8 ! appsink"


@pytest.fixture(autouse=True)
def no_proxy(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")


def sources_of_next(pipeline, count):
    return {slot.source for _ in range(count) for slot in pipeline.pull(TIMEOUT_SECONDS).slots}


def next_slot_of(pipeline, source):
    slots = (slot for _ in range(1000) for slot in pipeline.pull(TIMEOUT_SECONDS).slots)
    return next(slot for slot in slots if slot.source == source)


def test_cameras_come_and_go_while_it_plays():
    with Camera() as door, Camera() as yard, Pipeline(EMPTY) as pipeline:
        with pytest.raises(TimeoutError):
            pipeline.pull(0.05)
        assert pipeline.add_source(door.uri, name="door") == 0
        assert next_slot_of(pipeline, 0).name == "door"
        assert pipeline.add_source(yard.uri) == 1
        assert next_slot_of(pipeline, 1).name == yard.uri

        pipeline.remove_source(0)
        assert door.hung_up.wait(TIMEOUT_SECONDS)
        sources_of_next(pipeline, 5)
        assert sources_of_next(pipeline, 5) == {1}

        pipeline.remove_source(1)
        assert pipeline.add_source(door.uri) == 2
        assert next_slot_of(pipeline, 2).frame == 0
        pipeline.end()
        pipeline.wait(TIMEOUT_SECONDS)


@pytest.mark.parametrize("had_one", [False, True])
def test_a_pipeline_with_no_source_can_end_and_then_takes_none(had_one):
    with Camera() as camera, Pipeline(EMPTY) as pipeline:
        if had_one:
            pipeline.remove_source(next_slot_of(pipeline, pipeline.add_source(camera.uri)).source)
        pipeline.end()
        pipeline.wait(TIMEOUT_SECONDS)
        with pytest.raises(Error, match="the stream has ended"):
            pipeline.add_source(camera.uri)


def test_a_callback_can_remove_the_camera_of_its_batch():
    with Camera() as camera, Pipeline(EMPTY.replace("appsink", "fakesink name=m")) as pipeline:
        sources = [pipeline.add_source(camera.uri)]
        pipeline.on_batch("m", lambda _: sources and pipeline.remove_source(sources.pop()))
        while sources:
            with pytest.raises(TimeoutError):
                pipeline.wait(0.1)
        assert camera.hung_up.wait(TIMEOUT_SECONDS)


def test_a_source_is_removed_while_its_frame_waits_for_a_callback():
    with Pipeline(
        f"cudabatch name=b ! appsink videotestsrc name=first ! b.sink_0 {ENDLESS} ! b.sink_1"
    ) as pipeline:
        pipeline.on_batch("first", lambda _: None)
        assert sources_of_next(pipeline, 3) == {0, 1}
        pipeline.remove_source(0)
        sources_of_next(pipeline, 9)
        assert sources_of_next(pipeline, 3) == {1}


def test_threads_add_and_remove_cameras_while_another_runs_it():
    def visit(_):
        source = pipeline.add_source(camera.uri)
        pipeline.remove_source(source)
        return source

    with Camera() as camera, Pipeline(EMPTY) as pipeline, ThreadPoolExecutor(4) as threads:
        running = threads.submit(pipeline.wait, TIMEOUT_SECONDS)
        assert sorted(threads.map(visit, range(30))) == list(range(30))
        pipeline.close()
        running.result()


def test_an_outage_is_told_in_events_that_know_their_source():
    with Camera() as camera, Pipeline(EMPTY) as pipeline:
        pipeline.add_source(camera.uri, id=7, reconnect_interval=1e7)
        events = pipeline.events(TIMEOUT_SECONDS)
        told = [next(events)]
        camera.is_on.clear()
        told.append(next(events))
        camera.is_on.set()
        told.append(next(events))
    assert [event.event for event in told] == ["connected", "disconnected", "connected"]
    assert {(event.source, event.name) for event in told} == {(7, camera.uri)}
    assert told[1].reason
    assert told[0].time <= told[2].time <= datetime.now(UTC)


def test_a_gates_events_are_heard_beside_the_batches(backend, tmp_path):
    heard = []
    with Pipeline(
        f"{counting(tmp_path, 9)} ! {to_levels(backend, 1, 'dtype=uint8')} ! cudatensorstats"
        " ! cudatensorgate name=dim tensor=stats.mean min=3 max=5 ! appsink"
    ) as pipeline:
        pipeline.on_event(heard.append)
        assert len(list(pipeline)) == 9
    assert [(event.event, event.element, event.source, event.value) for event in heard] == [
        ("opened", "dim", 0, 3),
        ("closed", "dim", 0, 6),
    ]


@pytest.mark.parametrize("bad", ["gone.mp4", "noise.mp4"])
def test_a_bad_source_is_raised_and_costs_no_other(bad, media, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "noise.mp4").write_bytes(bytes(range(256)) * 99)
    frames, errors = Counter(), []
    with Pipeline(EMPTY) as pipeline:
        for uri in bad, media / "video/black_10s_h264.mp4", media / "photos/chelsea.png":
            pipeline.add_source(uri)
        for _ in range(2):
            try:
                frames.update(slot.source for batch in pipeline for slot in batch.slots)
            except PipelineError as error:
                errors.append((error.source, bad in str(error)))
    assert errors == [(0, True)]
    assert frames == {1: 300, 2: 1}


def frames_and_errors_of(pipeline):
    frames, errors = Counter(), []
    while True:
        try:
            if (batch := pipeline.pull(TIMEOUT_SECONDS)) is None:
                return frames, errors
            frames.update(slot.source for slot in batch.slots)
        except PipelineError as error:
            if error.source is None:
                raise
            errors.append(error)


@pytest.mark.parametrize(
    "uri",
    ["quantum://camera", " ", "rtsp:/admin:secret@127.0.0.1:1/a", "admin:secret@127.0.0.1:1/a"],
)
def test_a_mistyped_uri_costs_only_its_source_and_shows_no_password(uri, tmp_path):
    with Pipeline(f"{counting(tmp_path, 40)} ! {EMPTY}") as pipeline:
        pipeline.add_source(uri)
        frames, [error] = frames_and_errors_of(pipeline)
        pipeline.remove_source(1)
    assert (frames, error.source) == ({0: 40}, 1)
    assert "secret" not in "".join(traceback.format_exception(error))


def test_an_ended_file_is_told_and_freed_and_others_can_follow(media):
    def descriptors_after_one_more():
        source = pipeline.add_source(media / "photos/chelsea.png")
        event = next(pipeline.events(TIMEOUT_SECONDS))
        assert (event.event, event.source) == ("ended", source)
        return len(os.listdir("/proc/self/fd"))

    with Pipeline(EMPTY.replace("cudabatch", "cudabatch keep-open=true")) as pipeline:
        counts = [descriptors_after_one_more() for _ in range(30)]
        assert min(counts[-9:]) <= max(counts[:9])
        pipeline.remove_source(0)
        pipeline.end()
        pipeline.wait(TIMEOUT_SECONDS)


def test_random_calls_from_four_threads_cost_the_untouched_source_nothing(media):
    def meddle(seed):
        choose, mine = random.Random(seed), []
        uris = camera.uri, "gone.mp4", "quantum://a", media / "video/black_10s_h264.mp4"
        for _ in range(60):
            match choose.randrange(4):
                case 0:
                    mine.append(pipeline.add_source(choose.choice(uris)))
                case 1 if mine:
                    pipeline.remove_source(mine.pop(choose.randrange(len(mine))))
                case 2:
                    pipeline.set("r", scale=choose.random())
                    with pytest.raises(ValueError, match="width"):
                        pipeline.set("r", width=-1)
                case _:
                    assert pipeline.get("r", "width") == 8
            time.sleep(choose.random() / 200)

    def pull():
        while True:
            try:
                for batch in pipeline:
                    untouched.extend(slot.frame for slot in batch.slots if slot.source == 0)
                return
            except PipelineError as error:
                assert error.source, error

    untouched = []
    description = f"{ENDLESS} ! {EMPTY}".replace("cudaresize", "cudaresize name=r")
    with Camera() as camera, ThreadPoolExecutor(4) as threads, Pipeline(description) as pipeline:
        pulling = threads.submit(pull)
        list(threads.map(meddle, range(3), timeout=TIMEOUT_SECONDS))
        pipeline.end()
        pulling.result(TIMEOUT_SECONDS)
    assert untouched == list(range(len(untouched))) != []


def test_a_uri_that_nothing_reads_does_not_stop_a_run(tmp_path):
    with Pipeline(f"{counting(tmp_path, 400)} ! {EMPTY}") as pipeline:
        batches = [pipeline.pull()]
        pipeline.add_source("quantum://camera")
        with pytest.raises(PipelineError, match="quantum") as raised:
            for batch in pipeline:
                batches.append(batch)
        assert raised.value.source == 1
        assert len(batches + list(pipeline)) == 100


def test_a_file_joins_one_that_is_playing(media, tmp_path):
    with Pipeline(f"{counting(tmp_path, 400)} ! {EMPTY}") as pipeline:
        batches = [pipeline.pull()]
        pipeline.add_source(media / "video/black_10s_h264.mp4")
        batches += pipeline
    assert Counter(slot.source for batch in batches for slot in batch.slots) == {0: 400, 1: 300}


def test_mistakes_are_named_and_change_nothing():
    with Pipeline(f"{ENDLESS} ! {EMPTY}") as pipeline:
        for mistake, cause in [
            (lambda: pipeline.add_source("a.mp4", id=0), "already a source 0"),
            (lambda: pipeline.add_source("a.mp4", id=-1), "no source -1"),
            (lambda: pipeline.add_source("a.mp4", lateness=1), "no property lateness"),
            (lambda: pipeline.remove_source(5), "no source 5"),
            (lambda: pipeline.remove_source(0), "a chain of elements"),
        ]:
            with pytest.raises(ValueError, match=cause):
                mistake()
        assert sources_of_next(pipeline, 3) == {0}
