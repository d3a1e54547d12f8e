"""The package in a process of its own: Ctrl-C, exit, and PyGObject."""

import signal
import subprocess
import sys
import sysconfig
import textwrap
from pathlib import Path

import pytest
from samples import ENDLESS, SILENT, python
from support import TIMEOUT_SECONDS, environment

# Where Debian's python3-gi lies, which a virtual environment does not see.
SYSTEM_PACKAGES = Path("/usr/lib/python3/dist-packages")


@pytest.mark.parametrize(
    ("source", "callback"),
    [
        pytest.param(SILENT, "pass", id="waiting"),
        pytest.param(ENDLESS, "batch.attach('x', batch['image'].numpy() + 1)", id="busy"),
        pytest.param(ENDLESS, "time.sleep(999)", id="in a callback"),
    ],
)
def test_ctrl_c_stops_it(source, callback):
    program = f"""
        import signal, threading, time, cudatensor
        signal.signal(signal.SIGINT, signal.default_int_handler)
        def callback(batch):
            {callback}
        with cudatensor.Pipeline("{source} ! cudaresize name=m ! appsink") as pipeline:
            pipeline.on_batch("m", callback)
            threading.Timer(0.3, print, ["running"], {{"flush": True}}).start()
            for batch in pipeline:
                pass
    """
    with subprocess.Popen(
        [sys.executable, "-c", textwrap.dedent(program)],
        env=environment(),
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    ) as process:
        try:
            assert process.stdout.readline() == "running\n"
            process.send_signal(signal.SIGINT)
            assert process.communicate(timeout=TIMEOUT_SECONDS)[1].endswith("KeyboardInterrupt\n")
            assert process.returncode == -signal.SIGINT
        finally:
            process.kill()


@pytest.mark.parametrize(
    "ending",
    [
        pytest.param("pass", id="still playing"),
        pytest.param("pipeline.close()", id="holding tensors"),
        pytest.param("threading.Thread(target=pipeline.wait, daemon=True).start()", id="daemon"),
        pytest.param(
            "pipeline.on_batch('m', lambda _: sys.exit()); pipeline.wait()", id="callback"
        ),
    ],
)
def test_python_exits_cleanly(ending, backend):
    program = f"""
        import sys, threading, time, cudatensor
        import numpy as np

        class Scores(np.ndarray):
            def __del__(self):
                time.sleep(0.001)

        pipeline = cudatensor.Pipeline(
            "{ENDLESS} ! cudaresize name=m backend={backend} ! queue"
            " ! cudaargsort backend={backend} tensor=x ! appsink"
        )
        pipeline.on_batch("m", lambda batch: batch.attach("x", Scores((1, 9))))
        held = [pipeline.pull() for _ in range(50)]
        arrays = [batch["x"].numpy() for batch in held]
        capsules = [batch["image"].__dlpack__() for batch in held]
        print("done")
        {ending}
    """
    finished = python(program)
    assert (finished.stdout, finished.stderr) == ("done\n", "")


def test_deleters_and_the_gil_do_not_deadlock(backend):
    program = f"""
        import sys, threading, cudatensor
        import numpy as np
        sys.setswitchinterval(1e-5)

        def churn():
            with cudatensor.Pipeline(
                "{ENDLESS} ! cudaresize name=m backend={backend} max-memory=1 ! queue ! appsink"
            ) as pipeline:
                # Our deleter is called by NumPy's, which is called by ours.
                pipeline.on_batch("m", lambda batch: batch.attach("x", batch["image"].numpy()))
                frames.extend(np.from_dlpack(pipeline.pull()["x"]).size for _ in range(500))

        frames = []
        threads = [threading.Thread(target=churn) for _ in range(3)]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
        print(len(frames))
    """
    assert python(program).stdout == "1500\n"


def test_it_needs_neither_pygobject_nor_torch():
    program = """
        import sys
        sys.modules.update(gi=None, torch=None)
        import cudatensor
        [batch] = cudatensor.Pipeline("videotestsrc num-buffers=1 ! cudaresize ! appsink")
        print(batch["image"].numpy().shape)
    """
    assert python(program).stdout == "(1, 3, 240, 320)\n"


@pytest.mark.parametrize("first", ["Gst.init(None)", "cudatensor.init()"])
def test_it_works_beside_pygobject_and_its_main_loop(first):
    if not (SYSTEM_PACKAGES / f"gi/_gi{sysconfig.get_config_var('EXT_SUFFIX')}").exists():
        pytest.skip("the system has no python3-gi for this Python")
    program = f"""
        import sys, threading
        sys.path.append("{SYSTEM_PACKAGES}")
        import gi, cudatensor
        gi.require_version("Gst", "1.0")
        from gi.repository import GLib, Gst
        {first}
        Gst.init(None), cudatensor.init()

        theirs = Gst.parse_launch("videotestsrc ! cudaresize ! fakesink name=end signal-handoffs=1")
        has_flowed = threading.Event()
        theirs.get_by_name("end").connect("handoff", lambda *_: has_flowed.set())
        theirs.get_bus().add_signal_watch()
        theirs.set_state(Gst.State.PLAYING)
        threading.Thread(target=GLib.MainLoop.new(None, False).run, daemon=True).start()

        ours = cudatensor.Pipeline("videotestsrc num-buffers=20 ! cudaresize ! appsink")
        print(len(list(ours)), has_flowed.wait())
        theirs.set_state(Gst.State.NULL)
    """
    assert python(program).stdout == "20 True\n"


def test_collecting_more_than_max_memory_is_an_error():
    program = f"""
        import cudatensor
        with cudatensor.Pipeline("{ENDLESS} ! cudaresize max-memory=1 ! appsink") as pipeline:
            try:
                list(pipeline)
            except cudatensor.Error as error:
                print(error)
            print(pipeline.pull().slots[0].frame)
    """
    assert python(program).stdout.endswith("or raise max-memory\n2\n")


@pytest.mark.parametrize(("parent", "said"), [("pass", "3"), ("pipeline.pull()", 'with "spawn"')])
def test_a_forked_child_works_or_is_told_to_spawn(parent, said):
    program = f"""
        import os, sys, cudatensor
        description = "videotestsrc num-buffers=3 ! cudaresize backend=cpu ! appsink"
        pipeline = cudatensor.Pipeline(description)
        {parent}
        if os.fork() == 0:
            try:
                print(len(list(cudatensor.Pipeline(description))))
            except cudatensor.Error as error:
                print(error)
            sys.exit()
        sys.exit(os.waitstatus_to_exitcode(os.wait()[1]))
    """
    assert said in python(program).stdout
