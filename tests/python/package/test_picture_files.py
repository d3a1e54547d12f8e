"""cudaurisrc gives the pixels that Pillow does."""

import random
import shutil
import struct
import subprocess

import cv2
import numpy as np
import pytest
from networks import complaint
from PIL import Image, ImageOps
from reading import read

EXIF_ORIENTATION = 274
SAMPLINGS = ["1x1", "2x1", "1x2", "2x2", "4x1", "1x4", "4x2", "3x1", "2x2,2x1,1x1", "2x1,2x1,2x1"]
# Each with the modes that it takes, and options.
KINDS = [
    ("jpg", "RGB L CMYK", [{"subsampling": 0}, {"subsampling": 1}, {"progressive": True}]),
    ("png", "RGB RGBA L LA P 1", [{}, {"compress_level": 0}]),
    ("webp", "RGB", [{}, {"lossless": True}]),
    ("tif", "RGB RGBA L P 1 CMYK", [{}, {"compression": "tiff_lzw"}]),
    ("tif", "RGB", [{"compression": "jpeg"}]),
    ("bmp", "RGB L P 1", [{}]),
    ("ppm", "RGB L 1", [{}]),
    ("tga", "RGB L", [{}]),
    ("gif", "P L", [{}]),
]


def picture(seed, size):
    """Noise about mid-gray, whose colours do not clip."""
    return Image.fromarray(np.random.default_rng(seed).integers(70, 186, (*size[::-1], 3), "u1"))


def assert_as_pillow(path, backend):
    # Given a name, Pillow maps a plain TIFF into memory, and then turns it wrongly.
    with open(path, "rb") as file, Image.open(file) as stored:
        is_in_planes = stored.format in ("JPEG", "MPO") and stored.mode == "RGB"
        expected = np.asarray(ImageOps.exif_transpose(stored).convert("RGB"))
    ours = read(path, backend)
    assert (ours.warnings, [frame.shape for frame in ours.frames]) == ("", [expected.shape])
    # Pillow rounds the chroma that it interpolates, and then the colours.
    assert np.abs(ours.frames[0] - expected).max() < (1.5 if is_in_planes else 0.001)


@pytest.mark.parametrize("seed", range(16 * len(KINDS)))
def test_a_random_picture(seed, backend, tmp_path):
    draw = random.Random(seed)
    extension, modes, options = KINDS[seed % len(KINDS)]
    exif = Image.Exif()
    exif[EXIF_ORIENTATION] = 1 + seed // len(KINDS) % 8
    size = draw.choice(
        [(draw.randint(1, 9), draw.randint(1, 9)), (draw.randint(9, 90), draw.randint(9, 90))]
    )
    made = picture(seed, size).convert(draw.choice(modes.split()))
    made.save(tmp_path / f"a.{extension}", exif=exif, **draw.choice(options))
    assert_as_pillow(tmp_path / f"a.{extension}", backend)


@pytest.mark.skipif(not shutil.which("cjpeg"), reason="there is no cjpeg")
@pytest.mark.parametrize("option", ["-baseline", "-progressive", "-rgb"])
@pytest.mark.parametrize("sampling", SAMPLINGS)
def test_f2_each_jpeg_sampling(sampling, option, backend, tmp_path):
    picture(1, (61, 47)).save(tmp_path / "a.ppm")
    command = ["cjpeg", option, "-sample", sampling, "-outfile", "a.jpg", "a.ppm"]
    subprocess.run(command, cwd=tmp_path, check=True)
    assert_as_pillow(tmp_path / "a.jpg", backend)


@pytest.mark.parametrize("name", ["s411.jpg", "gray_2x2.jpg", "cmyk.jpg", "half_161.pbm"])
def test_f2_and_f7(name, media, backend):
    assert_as_pillow(media / "faults" / name, backend)


@pytest.mark.parametrize(
    ("name", "channels"),
    [
        ("a.png", 1),
        ("a.png", 3),
        ("a.png", 4),
        ("a.tif", 1),
        ("a.tif", 3),
        ("a.pgm", 1),
        ("a.ppm", 3),
    ],
)
def test_16_bits_are_kept(name, channels, backend, tmp_path):
    """Pillow keeps their high bytes of colour, and clips gray."""
    stored = np.random.default_rng(0).integers(0, 65536, (5, 7, channels), np.uint16)
    cv2.imwrite(tmp_path / name, stored)
    [frame] = read(tmp_path / name, backend, "color=bgr").frames
    assert np.abs(257 * frame - stored[..., :3]).max() < 0.05


@pytest.mark.parametrize("name", ["a.mpo", "a.tif"])
def test_f8_of_several_pictures_the_first_counts(name, tmp_path):
    picture(1, (40, 20)).save(tmp_path / name, save_all=True, append_images=[picture(2, (40, 20))])
    assert_as_pillow((tmp_path / name).rename(tmp_path / "phone.jpg"), "cpu")


def test_f8_a_turn_that_is_noted_in_a_less_usual_place(tmp_path):
    picture(1, (9, 6)).save(tmp_path / "a.jpg", xmp=b'<rdf:Description tiff:Orientation="6"/>')
    assert_as_pillow(tmp_path / "a.jpg", "cpu")
    exif = Image.Exif()
    exif[EXIF_ORIENTATION] = 7
    picture(1, (9, 6)).save(tmp_path / "a.png", exif=exif)
    data = (tmp_path / "a.png").read_bytes()
    early, pixels, end = (data.index(name) - 4 for name in (b"eXIf", b"IDAT", b"IEND"))
    (tmp_path / "a.png").write_bytes(
        data[:early] + data[pixels:end] + data[early:pixels] + data[end:]
    )
    assert_as_pillow(tmp_path / "a.png", "cpu")


def test_f3_an_animated_png_with_a_long_header(tmp_path):
    first, *others = (picture(seed, (9, 6)) for seed in range(3))
    profile = random.Random(1).randbytes(9000)
    first.save(tmp_path / "a.png", save_all=True, append_images=others, icc_profile=profile)
    assert np.abs(np.subtract(read(tmp_path / "a.png").frames, [first, *others])).max() < 0.001


def test_a_pgm_whose_header_is_one_line(tmp_path):
    (tmp_path / "a.pgm").write_bytes(b"P5 2 1 255 ab")
    assert_as_pillow(tmp_path / "a.pgm", "cpu")


def test_a_tiff_of_ycbcr(tmp_path):
    stored = picture(1, (9, 6)).convert("YCbCr")
    stored.save(tmp_path / "a.tif")
    # Pillow truncates where it converts.
    assert (
        np.abs(read(tmp_path / "a.tif").frames[0] - np.asarray(stored.convert("RGB"))).max() < 1.5
    )


def test_f8_a_large_bmp(tmp_path):
    picture(1, (1600, 1200)).save(tmp_path / "a.bmp")
    assert_as_pillow(tmp_path / "a.bmp", "cpu")


def test_f10_an_animated_webp(media):
    ours = read(media / "faults/anim.webp")
    with Image.open(media / "faults/anim.webp") as stored:
        assert len(ours.frames) == stored.n_frames > 1
        for number, frame in enumerate(ours.frames):
            stored.seek(number)
            assert np.abs(frame - np.asarray(stored.convert("RGB"))).max() < 0.001
            assert ours.slots[number].position == stored.info["timestamp"] * 10**6


def test_f10_avif_is_read_and_a_broken_heic_is_named(tmp_path):
    picture(1, (6, 4)).resize((60, 40), Image.Resampling.BICUBIC).save(
        tmp_path / "a.avif", subsampling="4:4:4"
    )
    with Image.open(tmp_path / "a.avif") as stored:
        assert np.abs(read(tmp_path / "a.avif").frames[0] - np.asarray(stored)).max() < 1.5
    (tmp_path / "a.heic").write_bytes(b"\0\0\0\x18ftypheic\0\0\0\0mif1heic")
    assert "a.heic: it is a HEIC picture" in complaint("cpu", f"cudaurisrc uri={tmp_path}/a.heic")


@pytest.mark.parametrize("name", ["a.jpg", "a.png", "a.tif", "a.bmp", "a.ppm", "a.webp"])
def test_a_picture_that_is_cut_short_is_an_error(name, tmp_path):
    picture(1, (61, 47)).save(tmp_path / name)
    data = (tmp_path / name).read_bytes()
    (tmp_path / name).write_bytes(data[: len(data) * 2 // 3])
    error = complaint("cpu", f"cudaurisrc uri={tmp_path / name}")
    assert f"{name}: " in error and "truncated" in error


@pytest.mark.parametrize(
    "header",
    [
        b"P6\n60000 60000\n255\n" + bytes(99),
        b"BM" + struct.pack("<I4xIIiiHH", 153, 54, 40, 60000, 60000, 1, 24) + bytes(123),
        b"GIF89a"
        + struct.pack("<HH3xB4xHHBB", 20000, 20000, 0x2C, 20000, 20000, 0, 2)
        + b"\1\0\0;",
    ],
    ids=["ppm", "bmp", "gif"],
)
def test_a_huge_picture_is_refused_from_its_header(header, tmp_path):
    (tmp_path / "huge").write_bytes(header)
    assert "limit of 16384" in complaint("cpu", f"cudaurisrc uri={tmp_path}/huge")
