"""cudatrack and cudazones, on objects that the test moves about, and on a clip of people."""

import collections
import itertools
import json
import logging

import pytest
from camera import Camera
from networks import complaint, flat, on
from support import records

from cudatensor import Pipeline

DOOR = {"name": "door", "from": [100, 0], "to": [100, 200]}
TABLE = {"name": "table", "polygon": [[150, 100], [200, 100], [200, 200], [150, 200]]}
RIGHTWARDS = list(range(40, 181, 10))


@pytest.fixture
def zones(tmp_path):
    def save(**content):
        (tmp_path / "zones.json").write_text(json.dumps(content))
        return tmp_path / "zones.json"

    return save


def walk(tmp_path, path, ways, *, track="", front="", bottom=200, between=None, label="person"):
    """Source i shows one object, which stands at ways[i][frame], or None. Returns the sink's
    frames and events."""

    def detect(batch):
        for i, slot in enumerate(batch.slots):
            x = ways[slot.source][slot.frame]
            boxes = [] if x is None else [[x - 20, bottom - 80, x + 20, bottom]]
            batch.set_objects(i, boxes, [0.9] * len(boxes), [0] * len(boxes), [label])
            if between:
                between(pipeline, slot.frame)

    sources = " ".join(
        f"{flat(0, 200, 200, len(way))},framerate=10/1 ! b.sink_{i}" for i, way in enumerate(ways)
    )
    with Pipeline(
        f"cudabatch name=b backend=cpu ! cudaresize name=r backend=cpu width=8 height=8 {front}"
        f" ! cudatrack {track} ! cudazones name=z location={path}"
        f" ! cudatensorsink events=also location={tmp_path}/lines {sources}"
    ) as pipeline:
        pipeline.on_batch("r", detect)
        heard = list(pipeline.events())
    lines = records((tmp_path / "lines").read_text())
    events = [line for line in lines if "track" in line]
    keys = "event", "source", "frame", "zone", "line", "track", "label", "direction"
    assert [[getattr(event, key) for key in keys] for event in heard if event.track] == [
        [event.get(key) for key in keys] for event in events
    ]
    return [line for line in lines if "objects" in line], events


def told(events, *keys):
    return [(event["event"], *(event.get(key) for key in keys)) for event in events]


def test_a_walk_through_the_door_to_the_table(zones, tmp_path):
    frames, events = walk(tmp_path, zones(zones=[TABLE], lines=[DOOR]), [RIGHTWARDS])
    assert told(events, "frame", "line", "direction", "zone", "track", "label", "value") == [
        ("crossed", 7, "door", "out", None, 1, "person", None),
        ("entered", 11, None, None, "table", 1, "person", None),
        ("exited", 14, None, None, "table", 1, "person", 0.3),
    ]
    first, last = frames[0], frames[-1]
    assert (first["zones"], first["lines"]) == ({"table": 0}, {"door": {"in": 0, "out": 0}})
    assert (last["zones"], last["lines"]) == ({"table": 1}, {"door": {"in": 0, "out": 1}})
    assert (first["objects"][0]["zones"], last["objects"][0]["zones"]) == ([], ["table"])
    assert last["zones.counts"] == [1]


def test_cameras_keep_their_own_tracks_counts_and_entries(zones, tmp_path):
    """Together, the two who stand still would look like one who crosses in every frame."""
    path = zones(lines=[DOOR], zones=[TABLE | {"source": 3}])
    frames, events = walk(tmp_path, path, [[88] * 15, [112] * 15, RIGHTWARDS[::-1], RIGHTWARDS])
    assert sorted(told(events, "source", "track", "direction"), key=str) == [
        ("crossed", 2, 3, "in"),
        ("crossed", 3, 4, "out"),
        ("entered", 3, 4, None),
        ("exited", 3, 4, None),
    ]
    assert [frame["zones"] for frame in frames[-4:]] == [{}, {}, {}, {"table": 1}]


@pytest.mark.parametrize(
    ("way", "directions"),
    [
        ([80, 90, *[96, 104] * 20, 110, 120], ["out"]),
        ([80, 90, *[96, 104] * 20, 90, 80], []),
        ([80, 90, 100, 110, 120, 110, 100, 90, 80], ["out", "in"]),
        ([88 + step / 10 for step in range(240)], ["out"]),
        ([60, 70, 80, 90, None, None, None, 130, 140], ["out"]),
    ],
    ids=["wavers", "turns back", "comes back", "is slow", "is hidden"],
)
def test_how_often_one_is_counted_who(way, directions, zones, tmp_path):
    _, events = walk(tmp_path, zones(lines=[DOOR]), [way])
    assert [event["direction"] for event in events] == directions


def test_a_stay_ends_with_its_track_whose_number_never_returns(zones, tmp_path):
    way = [170] * 3 + [None] * 5 + [170] * 3
    frames, events = walk(tmp_path, zones(zones=[TABLE]), [way], track="lost-seconds=0.3")
    assert told(events, "frame", "track", "value") == [
        ("entered", 0, 1, None),
        ("exited", 6, 1, 0.2),
        ("entered", 9, 2, None),
        ("exited", 10, 2, 0.1),
    ]
    assert frames[8]["objects"] == []
    frames, _ = walk(tmp_path, zones(zones=[TABLE]), [[None, 170]], track="keep-untracked=true")
    assert (frames[1]["objects"][0]["track"], frames[1]["zones"]) == (None, {"table": 1})


def test_points_are_on_the_upright_picture_of_the_stated_size(zones, tmp_path):
    """Turned clockwise, the walk goes down the left side, and the box's bottom is its right."""
    line = {"name": "door", "from": [0, 800], "to": [150, 800]}
    path = zones(size=[500, 1000], lines=[line])
    _, events = walk(tmp_path, path, [RIGHTWARDS], front="video-direction=90r")
    assert told(events, "frame", "direction") == [("crossed", 11, "in")]


def test_counts_outlast_a_new_file_and_a_wrong_one_changes_nothing(zones, tmp_path):
    def between(pipeline, frame):
        if frame == 9:
            with pytest.raises(ValueError, match='line 1, "door": it has no "to"'):
                pipeline.set("z", location=str(zones(lines=[{"name": "door", "from": [0, 0]}])))
        if frame == 12:
            moved = DOOR | {"from": [165, 0], "to": [165, 200]}
            pipeline.set("z", location=str(zones(lines=[moved])))

    path = zones(lines=[DOOR], zones=[TABLE])
    frames, events = walk(tmp_path, path, [RIGHTWARDS], between=between)
    assert told(events, "frame") == [
        ("crossed", 7),
        ("entered", 11),
        ("exited", 12),
        ("crossed", 14),
    ]
    assert frames[-1]["lines"] == {"door": {"in": 0, "out": 2}}


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ('{"zones": [}', "is not JSON"),
        ("[]", "it must be an object"),
        ({"zone": []}, 'unknown key "zone"'),
        ({"size": [0, 4]}, '"size" must be above 0'),
        (
            {"zones": [TABLE, {"name": "b", "polygon": [[0, 0], [1, 1]]}]},
            'zone 2, "b": "polygon" needs three',
        ),
        ({"zones": [TABLE | {"polygon": [[0, 0], [1, 1], [2, 2]]}]}, "lie on one line"),
        ({"zones": [TABLE, TABLE]}, "an earlier one has the same name"),
        ({"lines": [DOOR | {"to": [1, "2"]}]}, 'line 1, "door": "to" has [1,"2"]'),
        ({"lines": [DOOR | {"to": DOOR["from"]}]}, "are the same point"),
        ({"lines": [DOOR | {"classes": "person"}]}, '"classes" must be a list'),
        ({"lines": [7]}, "line 1: it must be an object"),
    ],
)
def test_a_mistake_in_the_file_is_named(content, words, tmp_path):
    path = tmp_path / "zones.json"
    path.write_text(content if isinstance(content, str) else json.dumps(content))
    error = complaint("cpu", f"{flat(0)} ! cudatrack ! cudazones location={path}")
    assert str(path) in error and words in error


def test_a_file_as_an_editor_saves_it_and_names_in_any_script(tmp_path):
    entry = DOOR | {"name": "门, <b>", "classes": ["a, b"]}
    text = json.dumps({"lines": [entry]}, indent=1, ensure_ascii=False).replace("\n", "\r\n")
    (tmp_path / "zones.json").write_bytes(text.encode("utf-8-sig"))
    _, events = walk(tmp_path, tmp_path / "zones.json", [RIGHTWARDS], label="a, b")
    assert told(events, "line", "label") == [("crossed", "门, <b>", "a, b")]


def test_a_source_or_class_that_never_appears_gives_a_warning(zones, tmp_path, caplog):
    path = zones(lines=[DOOR | {"classes": ["persn"]}], zones=[TABLE | {"source": "yard"}])
    with caplog.at_level(logging.WARNING):
        _, events = walk(tmp_path, path, [RIGHTWARDS])
    assert events == []
    assert 'source "yard", which has not' in caplog.text and 'class "persn"' in caplog.text


@pytest.mark.parametrize("front", ["identity", "cudabatch backend=cpu"])
def test_upstreams_regions_are_tracked_and_then_count_once(front):
    with Pipeline(
        f"{flat(0, 200, 200, 3)} ! {front} ! cudaresize name=r backend=cpu output=attach"
        " ! cudatrack ! cudaresize backend=cpu rois=true ! appsink"
    ) as pipeline:
        pipeline.on_batch("r", lambda b: b.add_region(b.slots[0], (10, 10, 50, 90), label="cat"))
        batches = list(pipeline)
    assert [[(o.label, o.track, o.box) for o in b.objects[0]] for b in batches] == 3 * [
        [("cat", 1, (10, 10, 50, 90))]
    ]
    assert [len(batch.slots) for batch in batches] == [1, 1, 1]


@pytest.mark.parametrize(("copies", "rate"), [(1, 0), (1, 5), (4, 5)])
def test_six_people_come_to_the_table_and_leave_by_the_door(
    copies, rate, backend, models, media, zones
):
    if backend == "cpu" and (copies, rate) != (1, 5):
        pytest.skip("it takes a minute on the CPU")
    people = {"classes": ["person"]}
    corners = [[380, 300], [560, 300], [560, 432], [380, 432]]
    path = zones(
        size=[768, 432],
        zones=[people | {"name": "table", "polygon": corners}],
        lines=[people | {"name": "door", "from": [600, 0], "to": [600, 432]}],
    )
    sources = (f"cudaurisrc uri={media}/video/people.mp4 ! b.sink_{i}" for i in range(copies))
    line = (
        f"cudabatch name=b max-rate={rate} ! cudaresize preset=yolox"
        f" ! cudainfer model={models}/yolox_nano.onnx"
        f" ! cudadetect labels={models}/coco_labels.txt min-score=0.1"
        f" ! cudatrack ! cudazones location={path} ! fakesink {' '.join(sources)}"
    )
    with Pipeline(on(backend, line)) as pipeline:
        seen = collections.Counter(
            (e.source, e.event, e.direction) for e in pipeline.events() if e.track
        )
    kinds = ("entered", None), ("exited", None), ("crossed", "out")
    assert seen == {(source, *kind): 6 for source in range(copies) for kind in kinds}


def test_counts_survive_a_reconnection(zones, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    way = itertools.cycle([20, 26, 32, 38, 44, 38, 32, 26])

    def detect(batch):
        x = next(way)
        batch.set_objects(0, [[x - 18, 4, x + 18, 60]], [0.9], [0])

    path = zones(lines=[{"name": "door", "from": [32, 0], "to": [32, 64]}])
    with (
        Camera() as camera,
        Pipeline(
            f"cudaurisrc uri={camera.uri} ! cudabatch backend=cpu ! cudaresize name=r backend=cpu"
            f" ! cudatrack ! cudazones location={path}"
            f" ! cudatensorsink location={path.with_name('lines')}"
        ) as pipeline,
    ):
        pipeline.on_batch("r", detect)
        events = (event.event for event in pipeline.events())
        assert "crossed" in events and "crossed" in events
        camera.is_on.clear()
        assert "disconnected" in events
        camera.is_on.set()
        assert "connected" in events and "crossed" in events and "crossed" in events
    counts = [line["lines"]["door"] for line in records(path.with_name("lines").read_text())]
    totals = [count["in"] + count["out"] for count in counts]
    assert totals == sorted(totals) and totals[-1] >= 3
