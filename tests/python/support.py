"""Runs the programs under test, which are taken from PATH."""

import functools
import json
import os
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

TIMEOUT_SECONDS = 60


def environment():
    return os.environ | {"G_DEBUG": "fatal-criticals", "LC_ALL": "C.UTF-8"}


def run(*command, status=0, **options):
    """The finished process, with its output as text. `status=None` accepts any exit status."""
    usual = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "timeout": TIMEOUT_SECONDS}
    finished = subprocess.run(
        [str(word) for word in command],
        env=environment(),
        text=True,
        errors="replace",
        check=False,
        **usual | options,
    )
    assert status in (None, finished.returncode), (
        f"{shlex.join(finished.args)} ended with {finished.returncode}:\n{finished.stderr}"
    )
    return finished


def launch(pipeline, verbose=False, **options):
    """Runs a pipeline, quoted as for a shell, to its end. The options are those of `run`."""
    return run("gst-launch-1.0", "-v" if verbose else "-q", *shlex.split(pipeline), **options)


def build_folder():
    return Path(shutil.which("cudatensor-resize")).parents[2]


def records(json_lines):
    return [json.loads(line) for line in json_lines.splitlines()]


@functools.cache
def has_element(name):
    return run("gst-inspect-1.0", "--exists", name, status=None).returncode == 0


def optional(module):
    return pytest.importorskip(module, reason=f"there is no {module}; run ./dev test --full")
