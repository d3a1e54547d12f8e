"""What cudatensor-resize takes and makes, as its users run it."""

import os
from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image, ImageOps
from resize_command import (
    COMMAND,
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
from support import launch, run

pytestmark = pytest.mark.usefixtures("in_scratch_folder")
EXIF_ORIENTATION = 274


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
            ("-i in/*.gif", "no file matches in/*.gif"),
            ("--count 2 --fps 1", "set only one of them"),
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

    def test_a_folders_videos_are_read_if_they_are_sampled_or_alone(self):
        resize(".", "alone.npy", *SMALL)
        save("b.png")
        assert "also holds 1 video" in resize(".", "photos.npy", *SMALL).stderr
        resize("*.{mkv,png}", "glob.npy", *SMALL)
        resize(".", "sampled.npy", *SMALL, "--count", 2)
        assert [len(np.load(f"{name}.npy")) for name in ("alone", "photos", "glob")] == [20, 1, 21]
        rows = [(row["frame"], row.get("position")) for row in rows_of("sampled.npy")]
        assert rows == [(0, 0), (0, 10**9), (1, None)]

    def test_the_frames_of_several_keep_their_numbers(self):
        Path("b.mkv").write_bytes(Path("a.mkv").read_bytes())
        resize(".", "out", "--workers", 2, "--batch-size", 3)
        for name in names_in("out/a"):
            assert np.array_equal(pixels_of(f"out/a/{name}"), pixels_of(f"out/b/{name}"))
        assert len(names_in("out/a")) == len(names_in("out/b")) == 20

    def test_motion_jpeg_is_one_whatever_its_stem(self):
        save("a.jpg")
        Path("...mjpg").write_bytes(3 * Path("a.jpg").read_bytes())
        resize("...mjpg", "out")
        assert len(list(Path("out").glob("*/*.png"))) == 3

    def test_f9_one_that_stops_early_gives_its_frames_and_status_1(self):
        Path("a.mkv").write_bytes(first_half(Path("a.mkv").read_bytes()))
        assert "a.mkv: it is cut short" in resize("a.mkv", "a.npy", status=1).stderr
        assert 8 <= len(np.load("a.npy")) == len(rows_of("a.npy")) <= 10
