"""cudatensor-resize, as its users run it."""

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

import cv2
import numpy as np
import pytest
from PIL import Image, ImageOps
from support import launch, records, run

COMMAND = "cudatensor-resize"
SMALL = ("-w", 8, "-h", 8)
RED, GREEN, BLUE = (200, 30, 40), (20, 180, 60), (10, 50, 220)
EXIF_ORIENTATION = 274


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def resize(source, output, *options, backend="cpu", **run_options):
    return run(COMMAND, "--backend", backend, "-i", source, "-o", output, *options, **run_options)


def save(name, color=RED, size=(40, 20), **options):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Image.new("RGB", size, color).save(name, **options)


def save_noise(name, size=(61, 47), **options):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    pixels = np.random.default_rng(0).integers(0, 256, (size[1], size[0], 3), np.uint8)
    Image.fromarray(pixels).save(name, **options)
    return pixels


def write_list(*names, path="list.txt"):
    Path(path).write_text("".join(f"{name}\n" for name in names), encoding="utf-8")


def pixels_of(name):
    with Image.open(name) as picture:
        return np.asarray(picture).astype(int)


def color_of(name):
    return tuple(pixels_of(name)[0, 0])


def names_in(folder):
    return sorted(os.listdir(folder))


def rows_of(array):
    return records(Path(f"{array}.jsonl").read_text(encoding="utf-8"))


def all_files():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


class TestResults:
    @pytest.mark.parametrize("size", [(1, 1), (61, 47)])
    def test_own_size_is_exact(self, size, backend):
        pixels = save_noise("a.png", size)
        finished = resize("a.png", "new/b.PNG", backend=backend)
        assert np.array_equal(pixels_of("new/b.PNG"), pixels)
        assert finished.stdout + finished.stderr == ""

    @pytest.mark.parametrize("batch_size", [1, 2, 16])
    def test_array_holds_what_the_element_makes(self, batch_size, backend):
        sizes = {"in/a.png": (61, 47), "in/b.png": (20, 90), "in/c.png": (300, 7)}
        for name, size in sizes.items():
            save_noise(name, size)
        options = ("--preset", "yolox", "--width=33", "--dtype", "float16")
        resize("in", "all.npy", *options, "--batch-size", batch_size, backend=backend)

        assert [row["name"] for row in rows_of("all.npy")] == list(sizes)
        for name, image in zip(sizes, np.load("all.npy"), strict=True):
            launch(
                f"filesrc location={name} ! pngdec ! cudaresize backend={backend} preset=yolox"
                " width=33 dtype=float16 ! cudatensorsink location=one.npy"
            )
            np.testing.assert_array_equal(image, np.load("one.npy")[0], strict=True)

    def test_with_one_side_each_picture_keeps_its_shape(self, backend):
        save("in/tall.png", size=(20, 40))
        save("in/wide.png", size=(40, 20))
        resize("in", "out", "-w", 10, backend=backend)
        assert pixels_of("out/tall.png").shape == (20, 10, 3)
        assert pixels_of("out/wide.png").shape == (5, 10, 3)

    @pytest.mark.parametrize("preset", ["ultralytics", "yolox", "imagenet", "clip"])
    def test_pictures_are_not_normalised_or_swapped(self, preset):
        save("a.png", size=(30, 30))
        resize("a.png", "b.png", "--preset", preset)
        assert (pixels_of("b.png") == RED).all()

    @pytest.mark.parametrize("size", [(1, 1), (33, 17), (64, 48)])
    @pytest.mark.parametrize(("color", "expected"), [("rgb", RED), ("gray", 82)])
    def test_jpeg_output_has_the_right_colour(self, size, color, expected):
        save("a.png", size=size)
        resize("a.png", "b.jpg", "--color", color, "--quality", 100)
        pixels = pixels_of("b.jpg")
        assert pixels.shape[1::-1] == size
        assert np.abs(pixels - expected).max() <= 1

    def test_format_and_quality(self):
        save_noise("in/a.png")
        for quality in (20, 90):
            resize("in", quality, "--format", "jpg", "--quality", quality)
        assert 2 * os.path.getsize("20/a.jpg") < os.path.getsize("90/a.jpg")

    @pytest.mark.parametrize("orientation", range(1, 9))
    @pytest.mark.parametrize("name", ["a.jpg", "a.png"])
    def test_exif_orientation(self, name, orientation, backend):
        exif = Image.Exif()
        exif[EXIF_ORIENTATION] = orientation
        Image.fromarray(save_noise("noise.png")[..., 0]).save(name, exif=exif)
        resize(name, "b.png", "--color", "gray", backend=backend)
        with Image.open(name) as stored:
            upright = np.asarray(ImageOps.exif_transpose(stored))
        assert np.array_equal(pixels_of("b.png"), upright)

    @pytest.mark.parametrize(
        ("name", "mode"),
        [
            ("a.png", "P"),
            ("a.png", "LA"),
            ("a.png", "1"),
            ("a.ppm", "RGB"),
            ("a.webp", "RGB"),
            ("a.bmp", "RGB"),
            ("a.bmp", "P"),
            ("a.tif", "RGB"),
            ("a.gif", "P"),
        ],
    )
    def test_other_kinds_of_file(self, name, mode):
        picture = Image.fromarray(save_noise("noise.png")).convert(mode)
        picture.save(name, lossless=True)
        resize(name, "out")
        assert np.array_equal(pixels_of("out/a.png"), picture.convert("RGB"))

    @pytest.mark.parametrize("channels", [1, 3, 4])
    def test_png_keeps_its_16_bits(self, channels, backend):
        stored = np.random.default_rng(0).integers(0, 65536, (5, 7, channels), np.uint16)
        cv2.imwrite("a.png", stored)
        resize("a.png", "a.npy", "--color=bgr", "--layout=nhwc", "--scale=257", backend=backend)
        assert np.abs(np.load("a.npy")[0] - stored[..., :3]).max() < 0.05

    def test_contents_count_and_not_the_name(self):
        save("a.jpg", format="png")
        resize("a.jpg", "b.png")
        assert color_of("b.png") == RED

    def test_of_a_jpeg_with_a_trailer_the_first_picture_counts(self):
        save("a.jpg", size=(40, 20))
        save("preview.jpg", size=(4, 4))
        with open("a.jpg", "ab") as file:
            file.write(Path("preview.jpg").read_bytes() + b"trailer")
        resize("a.jpg", "b.png")
        assert pixels_of("b.png").shape == (20, 40, 3)

    def test_real_photos_look_as_opencv_reads_them(self, media, backend):
        options = ("-w", 48, "-h", 48, "--antialias", "--layout", "nhwc", "--scale", 1)
        resize(media / "photos", "all.npy", *options, backend=backend)
        photos = sorted((media / "photos").iterdir())
        for photo, image in zip(photos, np.load("all.npy"), strict=True):
            upright = Image.fromarray(cv2.imread(str(photo))[..., ::-1])
            expected = upright.resize((48, 48), Image.Resampling.BILINEAR)
            assert np.abs(image - expected).mean() < 1, photo.name


class TestOptions:
    @pytest.mark.parametrize(
        ("words", "content"),
        [
            ("", [0, 0, 8, 8]),
            ("-r", [0, 0, 8, 4]),
            ("-r -c", [0, 2, 8, 4]),
            ("-rc", [0, 2, 8, 4]),
            ("-r true -c 1", [0, 2, 8, 4]),
            ("-r 1 -c 0", [0, 0, 8, 4]),
            ("-r=True -c=false", [0, 0, 8, 4]),
            ("--keepRatio --keepCenter true", [0, 2, 8, 4]),
            ("--keep-ratio=true --keep-center", [0, 2, 8, 4]),
            ("--keepRatio=false --preset ultralytics", [0, 0, 8, 8]),
        ],
    )
    def test_switches(self, words, content):
        save("a.png")
        run(COMMAND, *words.split(), "--imgPath=a.png", "--outPath", "a.npy", "--outW=8", "-h8")
        assert rows_of("a.npy")[0]["content"] == content

    @pytest.mark.parametrize(
        ("words", "message"),
        [
            ("--colour gray", '"--colour" is not an option'),
            ("b.png", '"b.png" is not an option'),
            ("-h", "-h needs a value"),
            ("-w 6x4", '--width is "6x4"'),
            ("-w=", '--width is ""'),
            ("--outH 16385", "limit of 16384"),
            ("-r maybe", "true|false"),
            ("--preset yolo", "none|ultralytics|yolox"),
            ("--mean 1,2", "one for each of the 3 channels"),
            ("--batch-size 0", "from 1 to 1024"),
            ("--format gif", "jpg|png"),
            ("--short-side 8", "give --width and --height"),
            ("-i nowhere", "nowhere: No such file"),
            ("-i empty", "no pictures in empty"),
            ("-i blank.txt", "blank.txt names no pictures"),
            ("-o one.png", "there are 2 pictures"),
            ("-i in/a.png -o one.bmp", "must end in .jpg or .png"),
            ("-o blank.txt", "cannot make the folder blank.txt"),
        ],
    )
    def test_mistake_is_named_and_nothing_is_written(self, words, message):
        save("in/a.png")
        save("in/b.png")
        os.mkdir("empty")
        write_list("", path="blank.txt")
        before = all_files()
        assert message in resize("in", "out", *words.split(), status=2).stderr
        assert all_files() == before

    def test_help_has_the_elements_properties(self):
        text = run(COMMAND, "--help").stdout
        assert "-w, --width, --outW" in text
        assert "--method nearest|bilinear|bicubic" in text

    def test_without_arguments_it_points_to_the_help(self):
        assert "--help" in run(COMMAND, status=2).stderr


class TestInputs:
    def test_folder_gives_its_pictures(self):
        for name in ("in/b c.JPG", "in/a.png", "in/d.ppm", "in/deeper.png/e.png"):
            save(name)
        Path("in/labels.csv").write_text("a,cat\n")
        Path("in/._a.png").write_text("Finder's")
        resize("in", "out", *SMALL)
        assert names_in("out") == ["a.png", "b c.JPG", "d.png"]

    @pytest.mark.parametrize(
        "text",
        [
            "é 1.JPG\nb.png\n",
            "\ufeffé 1.JPG\r\nb.png\r\n",
            "\n\n  é 1.JPG \t\n \n./b.png",
        ],
    )
    def test_untidy_list_reads_like_a_clean_one(self, text):
        save("é 1.JPG", size=(10, 10))
        save("b.png", size=(20, 20))
        Path("LIST.TXT").write_bytes(text.encode())
        resize("LIST.TXT", "all.npy", *SMALL)
        assert [row["size"] for row in rows_of("all.npy")] == [[10, 10], [20, 20]]

    def test_names_count_from_the_list_or_the_working_directory(self):
        for name in ("set/a.png", "set/b.png", "set/c.png"):
            save(name)
        write_list("a.png", "set/b.png", Path("set/c.png").resolve(), path="set/list.txt")
        resize("set/list.txt", "out")
        assert names_in("out") == ["a.png", "b.png", "c.png"]

    def test_name_that_could_mean_two_files_is_refused(self):
        save("a.png")
        save("set/a.png")
        write_list("a.png", path="set/list.txt")
        assert "names a.png" in resize("set/list.txt", "out", status=2).stderr


def first_half(data):
    return data[: len(data) // 2]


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


class TestVideos:
    @pytest.fixture(autouse=True)
    def clip(self, in_scratch_folder):
        launch(
            "videotestsrc num-buffers=20 pattern=snow"
            " ! video/x-raw,width=64,height=48,framerate=10/1 ! jpegenc"
            " ! matroskamux ! filesink location=a.mkv"
        )

    def test_each_frame_is_a_row_or_a_picture(self):
        save("b.png")
        write_list("b.png", "a.mkv")
        resize("list.txt", "all.npy", *SMALL)
        rows = [(row["frame"], row.get("position")) for row in rows_of("all.npy")]
        assert rows == [(0, None)] + [(1, i * 10**8) for i in range(20)]
        resize("list.txt", "out", *SMALL)
        assert names_in("out/a") == [f"{i:06}.png" for i in range(20)]
        assert "is a video" in resize("a.mkv", "one.png", status=2).stderr

    def test_motion_jpeg_is_one_whatever_its_stem(self):
        save("a.jpg")
        Path("...mjpg").write_bytes(3 * Path("a.jpg").read_bytes())
        resize("...mjpg", "out")
        assert len(list(Path("out").glob("*/*.png"))) == 3

    def test_f9_one_that_stops_early_gives_its_frames_and_status_1(self):
        Path("a.mkv").write_bytes(first_half(Path("a.mkv").read_bytes()))
        assert "a.mkv: it is cut short" in resize("a.mkv", "a.npy", status=1).stderr
        assert 8 <= len(np.load("a.npy")) == len(rows_of("a.npy")) <= 10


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
