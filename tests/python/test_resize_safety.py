"""cudatensor-resize loses nothing to bad files, failed writes or long runs."""

import os
import pty
import resource
import signal
import struct
import subprocess
import sys
import time
import zlib
from pathlib import Path

import numpy as np
import pytest
from resize_command import (
    BLUE,
    COMMAND,
    GREEN,
    RED,
    SMALL,
    all_files,
    color_of,
    first_half,
    names_in,
    pixels_of,
    resize,
    rows_of,
    save,
    save_noise,
    write_list,
)
from support import run

pytestmark = pytest.mark.usefixtures("in_scratch_folder")


def huge_jpeg(jpeg):
    size = jpeg.index(b"\xff\xc0") + 5
    return jpeg[:size] + struct.pack(">HH", 60000, 60000) + jpeg[size + 4 :]


def huge_png(png):
    header = b"IHDR" + struct.pack(">II", 60000, 60000) + png[24:29]
    return png[:12] + header + struct.pack(">I", zlib.crc32(header)) + png[33:]


class TestUnreadablePictures:
    @pytest.mark.parametrize(
        ("name", "spoil", "cause"),
        [
            ("bad.jpg", first_half, "truncated"),
            ("bad.png", first_half, "truncated"),
            ("bad.ppm", first_half, "truncated"),
            ("bad.bmp", lambda data: data[:-9], "truncated"),
            ("bad.jpg", lambda data: b"", "empty"),
            ("bad.jpg", lambda data: b"404", "not a picture"),
            ("bad.gif", lambda data: data[:9], "truncated"),
            ("bad.png", huge_png, "limit of 16384"),
            ("bad.jpg", huge_jpeg, "limit of 16384"),
        ],
    )
    def test_it_is_named_and_the_rest_are_done(self, name, spoil, cause):
        save("in/a.png", RED)
        save("in/c.png", BLUE)
        bad = Path("in", name)
        save_noise(bad)
        bad.write_bytes(spoil(bad.read_bytes()))
        complaint, summary = resize("in", "out", *SMALL, status=1).stderr.splitlines()
        assert f"in/{name}: " in complaint
        assert cause in complaint
        assert "1 of 3" in summary
        assert names_in("out") == ["a.png", "c.png"]
        assert (color_of("out/a.png"), color_of("out/c.png")) == (RED, BLUE)

    def test_records_say_which_row_is_which(self, backend):
        save("in/a.png", RED)
        save("in/small.png", GREEN, size=(4, 4))
        save("in/c.png", BLUE)
        write_list("gone.png", "in/a.png", "in/small.png", "in/", "in/c.png")
        options = (*SMALL, "--crop", "0,0,10,10", "--dtype", "uint8", "--batch-size", 3)
        finished = resize("list.txt", "all.npy", *options, backend=backend, status=1)

        for complaint in ("gone.png: No such file", "small.png: crop is", "in/: it is not a file"):
            assert complaint in finished.stderr
        rows = [(row["frame"], row["name"]) for row in rows_of("all.npy")]
        assert rows == [(1, "in/a.png"), (4, "in/c.png")]
        assert [tuple(color) for color in np.load("all.npy")[:, :, 0, 0]] == [RED, BLUE]

    def test_earlier_array_stays_if_nothing_can_be_read(self):
        np.save("all.npy", [1, 2])
        write_list("gone.png")
        resize("list.txt", "all.npy", *SMALL, status=1)
        assert np.load("all.npy").tolist() == [1, 2]


class TestNothingIsLost:
    @pytest.mark.parametrize(
        ("source", "output"),
        [
            ("in/b.png", "in/b.png"),
            ("in/b.png", "in"),
            ("in", "in/../in/"),
            ("in", "link_to_in"),
            ("in", "symbolic"),
            ("in", "hard"),
            ("symbolic", "in"),
            ("list.txt", "hard"),
            ("list.txt", "list.npy"),
        ],
    )
    def test_input_is_never_overwritten(self, source, output):
        save("in/a.png")
        save("in/b.png")
        write_list("in/a.png", "in/b.png")
        os.mkdir("symbolic")
        os.mkdir("hard")
        os.symlink("in", "link_to_in")
        os.symlink("../in/b.png", "symbolic/b.png")
        os.link("in/b.png", "hard/a.png")
        os.symlink("list.txt", "list.npy")
        before = all_files()
        assert "would be overwritten" in resize(source, output, *SMALL, status=2).stderr
        assert all_files() == before

    def test_results_of_the_same_name_are_numbered(self):
        colors = {"x/a.png": RED, "y/a.ppm": GREEN, "z/a-2.png": BLUE, "z/A.png": (1, 2, 3)}
        for name, color in colors.items():
            save(name, color)
        write_list(*colors)
        finished = resize("list.txt", "out", *SMALL)
        results = {name: color_of(f"out/{name}") for name in names_in("out")}
        assert results == {"a.png": RED, "a-3.png": GREEN, "a-2.png": BLUE, "A-4.png": (1, 2, 3)}
        assert "y/a.ppm: its name is taken, so it is now out/a-3.png" in finished.stderr

    @staticmethod
    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))

    def test_failed_write_leaves_no_half_picture(self):
        save("in/a.png")
        save_noise("in/b.png", (200, 200))
        save("out/b.png", BLUE)
        finished = resize("in", "out", preexec_fn=self.limit_file_size, status=2)
        assert "cannot write out/b.png" in finished.stderr
        assert names_in("out") == ["a.png", "b.png"]
        assert (color_of("out/a.png"), color_of("out/b.png")) == (RED, BLUE)

    def test_failed_write_leaves_an_array_that_loads(self):
        save("a.png")
        write_list(*5 * ["a.png"])
        options = ("--batch-size", 1)
        finished = resize("list.txt", "a.npy", *options, preexec_fn=self.limit_file_size, status=2)
        assert "cannot write a.npy" in finished.stderr
        assert len(np.load("a.npy")) == len(rows_of("a.npy")) == 2

    def test_f12_rows_and_lines_stay_equal_if_the_lines_fail(self):
        save("a.png")
        write_list(*200 * ["a.png"])
        resize("list.txt", "a.npy", "-w", 1, "-h", 1, preexec_fn=self.limit_file_size, status=2)
        assert 0 < len(np.load("a.npy")) == len(rows_of("a.npy")) < 200

    def test_f12_names_that_are_long_or_not_utf8(self):
        names = [
            246 * "a" + ".png",
            251 * "b" + ".png",
            251 * "b" + ".ppm",
            "\udce9.png",
            "\udce8.png",
        ]
        for name in names:
            save(f"in/{name}")
        resize("in", "out")
        assert set(names_in("out")) == {*names, 249 * "b" + "-2.png"} - {names[2]}
        resize("in", "a.npy")
        assert [row["name"] for row in rows_of("a.npy")[-2:]] == [r"in/\xe8.png", r"in/\xe9.png"]

    def test_f12_an_interruption_leaves_only_whole_pictures(self):
        save_noise("a.png", (300, 300))
        write_list(*5000 * ["a.png"])
        command = [COMMAND, "--backend", "cpu", "-i", "list.txt", "-o", "out"]
        with subprocess.Popen(
            command,
            stderr=subprocess.DEVNULL,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        ) as process:
            while process.poll() is None and not os.path.exists("out/a.png"):
                time.sleep(0.001)
            process.send_signal(signal.SIGINT)
        assert process.returncode == -signal.SIGINT
        assert {pixels_of(f"out/{name}").shape for name in names_in("out")} == {(300, 300, 3)}
        assert not any(name.startswith(".") for name in names_in("out"))


class TestLongRuns:
    @pytest.mark.parametrize("output", ["out", "all.npy"])
    def test_f12_the_largest_batch_with_few_file_descriptors(self, output):
        save("a.jpg")
        write_list(*1024 * ["a.jpg"])

        def limit():
            resource.setrlimit(resource.RLIMIT_NOFILE, (1024, 1024))

        resize("list.txt", output, *SMALL, "--batch-size", 1024, preexec_fn=limit)
        assert len(names_in(output) if output == "out" else np.load(output)) == 1024

    def test_terminal_shows_progress(self):
        save("a.png")
        write_list("a.png", "gone.png", "a.png", "a.png")
        screen, terminal = pty.openpty()
        resize("list.txt", "all.npy", "--batch-size", 2, stderr=terminal, status=1)
        os.close(terminal)
        shown = os.read(screen, 4096).decode()
        os.close(screen)
        assert "2 of 4 pictures (50%)" in shown
        assert " frames a second, 0:00 left" in shown
        assert "\r\033[Kcudatensor-resize: gone.png" in shown

    @pytest.mark.parametrize("output", ["out", "all.npy"])
    def test_memory_stays_flat(self, output, backend):
        save_noise("a.jpg", (160, 120))
        # A child's peak starts at its parent's, so the parent must be smaller than pytest.
        measure = (
            "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True);"
            "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
        )

        def peak_kib(count):
            write_list(*count * ["a.jpg"])
            words = f"-i list.txt -o {output} -w 64 -h 64 --backend {backend}".split()
            return int(run(sys.executable, "-c", measure, COMMAND, *words).stdout)

        # The 2,000 further results alone would take 24,000 KiB.
        assert peak_kib(2200) - peak_kib(200) < 4000
