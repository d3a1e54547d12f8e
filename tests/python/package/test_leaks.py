"""Memory, threads and descriptors stay flat. Each program runs alone in its process."""

import textwrap
from pathlib import Path

from samples import ENDLESS, python
from usage import Usage

PRELUDE = """
import contextlib, os, time
os.environ["G_SLICE"] = "always-malloc"
from cudatensor import Pipeline
from usage import print_growth_since, usage
"""


def assert_flat(program, heap_kib=1024):
    printed = python(
        PRELUDE + textwrap.dedent(program), cwd=Path(__file__).parent, timeout=300
    ).stdout
    growth = Usage(*map(int, printed.split()))
    assert growth.heap_bytes < 1024 * heap_kib
    # GLib and the driver keep a few of their own; a leak would show once for each round.
    assert growth.threads < 20
    assert growth.descriptors < 20


def chain(backend, batch_size):
    on = f"backend={backend}"
    return (
        f"cudabatch name=b {on} batch-size={batch_size} max-queue={batch_size}"
        f" ! cudaresize {on} width=4 height=4 ! cudatensorstats {on} motion=true"
        f" ! cudaargsort {on} tensor=stats.mean ! appsink"
    )


def test_l12_starts_and_stops(backend):
    program = f"""
        def start_and_stop():
            with Pipeline("{ENDLESS} ! {chain(backend, 2)}") as pipeline:
                assert pipeline.pull()["argsort.indices"].numpy().shape == (2, 3)

        for _ in range(20):
            start_and_stop()
        before = usage()
        for _ in range(200):
            start_and_stop()
        print_growth_since(before)
    """
    # The driver's caches are on the heap too.
    assert_flat(program, heap_kib=128 if backend == "cpu" else 4096)


def test_l12_many_frames(backend):
    assert_flat(f"""
        with Pipeline("{ENDLESS} ! imagefreeze ! {chain(backend, 50)}") as pipeline:
            for _ in range(100):
                pipeline.pull()["argsort.indices"].numpy()
            before = usage()
            for _ in range(2000):
                last = pipeline.pull()
                last["argsort.indices"].numpy()
            assert last.slots[-1].frame == 105_000 - 1
            print_growth_since(before)
    """)


def test_l8_a_consumer_that_takes_nothing(backend):
    camera = f"{ENDLESS},framerate=10000/1".replace("videotestsrc", "videotestsrc is-live=true")
    assert_flat(f"""
        with Pipeline("{camera} ! {chain(backend, 2)}") as pipeline:
            def wait_for_drops(count):
                while pipeline.get("b", "stats")["sink_0"]["dropped"] < count:
                    time.sleep(0.01)

            pipeline.pull()
            wait_for_drops(1000)
            before = usage()
            wait_for_drops(6000)
            print_growth_since(before)
    """)


def test_a_million_tracks_come_and_go(tmp_path):
    """Each is seen in two frames, on either side of a line and within a zone."""
    (tmp_path / "zones.json").write_text(
        '{"zones": [{"name": "all", "polygon": [[0,0], [99,0], [99,9999], [0,9999]]}],'
        ' "lines": [{"name": "door", "from": [50,0], "to": [50,9999]}]}'
    )
    assert_flat(f"""
        import numpy as np
        rows = 40 * np.arange(100)[:, None] * [0, 1, 0, 1]
        ways = [rows + [x, 0, x + 40, 20] for x in (25, 35)] + 2 * [rows[:0]]

        def detect(batch):
            boxes = ways[batch.slots[0].frame % 4]
            batch.set_objects(0, boxes, np.ones(len(boxes)), np.zeros(len(boxes)))

        with Pipeline(
            "videotestsrc ! video/x-raw,width=8,height=8 ! cudaresize backend=cpu name=r"
            " ! cudatrack lost-seconds=0.05 ! cudazones location={tmp_path}/zones.json ! appsink"
        ) as pipeline:
            pipeline.on_batch("r", detect)
            for frame, batch in enumerate(pipeline):
                if frame == 8000:
                    before = usage()
                if frame == 40_001:
                    break
            assert batch.objects[0][-1].track == 1_000_100
            print_growth_since(before)
    """)


def test_a_source_that_is_refused():
    assert_flat("""
        with Pipeline("cudabatch backend=cpu ! fakesink") as pipeline:
            pipeline.add_source("a.mp4", id=0)
            before = usage()
            for mistake in 1000 * [{"id": 0}, {"latency": "soon"}]:
                with contextlib.suppress(ValueError):
                    pipeline.add_source("b.mp4", **mistake)
            print_growth_since(before)
    """)
