"""cudafilesrc, through cudatensor.read and by itself."""

import os
import re
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
from networks import complaint, lines
from PIL import Image, ImageOps
from reading import ffmpeg, needs_ffmpeg
from support import run

import cudatensor
from cudatensor import Pipeline, probe

pytestmark = pytest.mark.usefixtures("in_scratch_folder")
HERE = Path(__file__).parent
FILES = int(os.environ.get("CUDATENSOR_PICTURES", 5000))


def read(files, backend="cpu", **options):
    return cudatensor.read(files, **{"backend": backend, "width": 2, "height": 2} | options)


def slots_of(dataset):
    return [slot for batch in dataset for slot in batch.slots]


def save(*names, level=0, size=(64, 48)):
    for name in names:
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Image.new("RGB", size, (level,) * 3).save(name)


def film(name, frames=20, options="-g 5", first=0, side=160):
    """Each frame has a gray of its own."""
    grays = f"color=s={side}x160:r=25,format=gray,geq={first}+4*N"
    ffmpeg(f"-f lavfi -i {grays} -frames:v {frames} -pix_fmt yuv420p {options} {name}")


@pytest.mark.parametrize(
    ("location", "recursive", "names"),
    [
        ("in", False, "in/a.JPG in/b[1].png"),
        ("in/", True, "in/a.JPG in/b[1].png in/x[/c.png in/x[/y/d.png"),
        ("in/b[1].png", False, "in/b[1].png"),
        ("in/*.{JPG,png}", False, "in/a.JPG in/b[1].png"),
        ("in/*/*", False, "in/x[/c.png"),
        ("in/**/[bd]*.png", False, "in/b[1].png in/x[/y/d.png"),
        ("**/c.png", False, "in/x[/c.png"),
        ("in/list.txt", False, "in/x[/c.png in/a.JPG in/a.JPG"),
    ],
)
def test_a_location_gives_its_files(location, recursive, names):
    save("in/b[1].png", "in/a.JPG", "in/x[/c.png", "in/x[/y/d.png", "in/.e.png", "in/.git/f.png")
    os.symlink("..", "in/x[/y/up")
    Path("in/list.txt").write_bytes("\ufeffx[/c.png\r\n\r\n in/a.JPG\r\na.JPG".encode())
    slots = slots_of(read(location, recursive=recursive))
    assert [(slot.source, slot.name) for slot in slots] == list(enumerate(names.split()))


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("", "location is not set"),
        ("location=empty", "there are no pictures in empty, and no videos"),
        ("location=empty/*.jpg", "no file matches empty/*.jpg"),
        ("location=gone.jpg", "cannot read gone.jpg: No such file"),
        ("location=a.png shard=2/2", "k from 0 to n - 1"),
        ("location=a.png count=2 fps=1", "set only one of them"),
    ],
)
def test_a_mistake_is_named(options, words):
    os.mkdir("empty")
    save("a.png")
    assert words in complaint("cpu", f"cudafilesrc {options}")


def test_read_names_a_mistake_at_once():
    save("a.png")
    for files, options, words in [
        ([], {}, "list of files is empty"),
        ("*.gif", {}, "no file matches"),
        ("a.png", {"widht": 3}, "no property widht"),
        ("a.png", {"count": 2, "keyframes": True}, "only one of them"),
    ]:
        with pytest.raises(ValueError, match=words):
            read(files, **options)


@pytest.mark.parametrize("max_memory", [1, 1 << 30])
def test_pictures_keep_their_order_around_bad_files(max_memory, backend):
    names = [f"{i:03}.{'png' if i % 7 == 0 else 'jpg'}" for i in range(120)]
    for i, name in enumerate(names):
        save(name, level=2 * i, size=(64 + i % 5, 48 + 200 * (i % 3)))
    Path(names[3]).write_bytes(Path(names[3]).read_bytes()[:-40])
    Path(names[50]).write_text("404")
    os.remove(names[118])
    os.remove(names[119])
    os.mkfifo(names[119])
    options = {"workers": 5, "max_memory": max_memory, "scale": 1, "batch_size": 16}
    dataset = read(names, backend, **options)
    batches = [(batch.slots, batch["image"].numpy()[:, 0, 0, 0].copy()) for batch in dataset]

    good = [i for i in range(118) if i not in (3, 50)]
    assert [len(levels) for _, levels in batches] == 7 * [16] + [4]
    assert [(s.source, s.frame) for slots, _ in batches for s in slots] == [(i, 0) for i in good]
    assert np.concatenate([own for _, own in batches]) == pytest.approx(2 * np.array(good), abs=1)
    causes = {3: "truncated", 50: "not a picture", 118: "No such file", 119: "not a file"}
    assert [(e.event, e.source, e.name) for e in dataset.failed] == [
        ("failed", i, names[i]) for i in causes
    ]
    assert all(causes[event.source] in event.reason for event in dataset.failed)


@pytest.mark.parametrize("size", [(5, 1), (17, 9), (333, 251), (1920, 1080)])
def test_jpegs_are_as_pillow_reads_them(size, backend, media):
    photo = Image.open(media / "photos/rocket.jpg").resize(size)
    kinds = [{"subsampling": s} for s in range(3)] + [
        {"progressive": True},
        {"optimize": True},
        {"restart_marker_rows": 1},
        {"keep_rgb": True},
    ]
    for i, kind in enumerate(kinds):
        exif = Image.Exif()
        exif[274] = i + 2
        photo.save(f"{i}.jpg", exif=exif, quality=90, **kind)
    # As USB cameras send it, without the usual Huffman tables.
    usual = Path("1.jpg").read_bytes()
    Path("7.jpg").write_bytes(usual[: usual.index(b"\xff\xc4")] + usual[usual.index(b"\xff\xda") :])
    photo.convert("L").save("8.jpg")
    [batch] = read(".", backend)
    for i in range(9):
        expected = np.asarray(ImageOps.exif_transpose(Image.open(f"{i}.jpg")).convert("RGB"), int)
        assert probe(f"{i}.jpg") == cudatensor.FileFacts(None, None, expected.shape[1::-1], 1)
        error = np.abs(batch.frame(i).numpy() - expected)
        assert error.max() <= 2 and error.mean() < 0.6, i


@needs_ffmpeg
@pytest.mark.parametrize(("workers", "max_memory"), [(1, 1 << 30), (4, 1 << 30), (4, 1)])
def test_videos_of_several_kinds_among_pictures(workers, max_memory, backend):
    hevc = "-c:v libx265 -x265-params log-level=none:keyint=5"
    for i, (options, side) in enumerate(
        2 * [("-g 5", 160), ("-g 5", 160), ("-g 5", 176), (hevc, 160)]
    ):
        film(f"{i}.mp4", 10 + i, options, 20 * i, side)
    save("3.png", level=60)
    files = sorted(os.listdir())
    options = {"workers": workers, "max_memory": max_memory, "scale": 1, "batch_size": 5}

    def rows(**rule):
        found = []
        for batch in read(".", backend, **options, **rule):
            for slot, level in zip(batch.slots, batch["image"].numpy()[:, 0, 0, 0], strict=True):
                assert level == pytest.approx(20 * int(slot.name[2]) + 4 * slot.frame, abs=1.9)
                found.append((slot.source, slot.frame))
        return found

    totals = [1 if name == "3.png" else 10 + int(name[0]) for name in files]
    whole = [(source, frame) for source, total in enumerate(totals) for frame in range(total)]
    assert (sorted(rows(), key=lambda row: row[0]) if workers > 1 else rows()) == whole
    samples = [
        (s, f) for s, total in enumerate(totals) for f in sorted({i * total // 3 for i in range(3)})
    ]
    assert rows(count=3) == samples
    assert len(read(".", count=3, batch_size=5)) == len(samples) // 5 == 5
    with pytest.raises(TypeError, match="known only with count or times"):
        len(read("."))


@needs_ffmpeg
def test_a_short_or_damaged_video_fails_alone():
    film("a.mp4", 10)
    film("b.mp4", 50)
    film("c.mkv", 50, "-c:v mjpeg -strict -1")
    os.truncate("c.mkv", os.path.getsize("c.mkv") * 3 // 4)
    dataset = read(".", times=[0.1, 1])
    assert [(slot.source, slot.frame) for slot in slots_of(dataset)] == [
        (1, 2),
        (1, 25),
        (2, 2),
        (2, 25),
    ]
    assert [event.reason[:39] for event in dataset.failed] == [
        "times has 1, and the video ends at 0.4 ",
        "it is cut short or damaged, so frames a",
    ]
    assert probe("b.mp4") == cudatensor.FileFacts(2, 25, (160, 160), 50)
    with pytest.raises(ValueError, match=r"gone\.mp4: No such file"):
        probe("gone.mp4")


def test_shards_keep_the_places_of_the_whole_list(monkeypatch):
    save(*(f"{i}.png" for i in range(7)))
    assert [slot.source for slot in slots_of(read(".", shard="1/3"))] == [1, 4]
    assert (list(read(".", shard=(8, 9))), len(read(".", shard=(8, 9)))) == ([], 0)
    monkeypatch.setenv("RANK", "0")
    monkeypatch.setenv("WORLD_SIZE", "3")
    dataset = read(".", batch_size=2)
    assert ([slot.source for slot in slots_of(dataset)], len(dataset)) == ([0, 3, 6], 2)


def test_it_is_an_iterable_dataset_for_each_rank_and_worker(torch):
    save(*(f"{i}.png" for i in range(9)))
    program = """if True:
        import cudatensor, torch
        from torch.utils.data import DataLoader
        from unittest import mock
        dataset = cudatensor.read(".", backend="cpu", batch_size=2)
        with mock.patch.multiple(torch.distributed, is_initialized=lambda: True,
                                 get_rank=lambda: 1, get_world_size=lambda: 2):
            for workers in 2, 0:
                loader = DataLoader(dataset, batch_size=None, num_workers=workers)
                for batch in loader:
                    rows = len(torch.from_dlpack(batch["image"]))
                    print(len(loader), rows, *(s.source for s in batch.slots))
    """
    assert run(sys.executable, "-c", program).stdout.splitlines() == [
        "2 2 1 5",
        "2 2 3 7",
        "2 2 1 3",
        "2 2 5 7",
    ]


def test_progress_is_shown(capsys):
    save("a.png", "b.png")
    list(read(".", progress=True))
    assert re.search(
        r"100%, 2 frames, [\d,]+ frames a second, 0:00 left *\n$", capsys.readouterr().err
    )


def test_an_animation_is_a_video_unless_that_is_off(media):
    gif = media / "faults/anim.gif"
    assert len(slots_of(read(gif))) == Image.open(gif).n_frames > 1
    assert len(slots_of(read(gif, animate=False))) == 1


def test_frames_that_are_held_are_bounded():
    save("a.png")
    with Pipeline("cudafilesrc name=f backend=cpu batch-size=1 max-memory=1 ! appsink") as pipeline:
        Path("list.txt").write_text(9 * "a.png\n")
        pipeline.set("f", location="list.txt")
        held = [pipeline.pull(timeout=60) for _ in range(3)]
        with pytest.raises(TimeoutError):
            pipeline.pull(timeout=0.2)
        held.clear()
        assert sum(1 for _ in pipeline) == 6


def test_objects_are_found_in_a_folder(backend, media, models):
    ffmpeg(f"-ss 7 -i {media}/video/people.mp4 -frames:v 1 a.jpg")
    save("b.jpg")
    model = models / "yolox_nano_dynamic.onnx"
    found = lines(
        backend,
        f"cudafilesrc location=. ! cudaresize preset=yolox width=416 height=416"
        f" ! cudainfer model={model} ! cudadetect classes=0",
    )
    assert [(line["name"], len(line["objects"])) for line in found] == [
        ("./a.jpg", 1),
        ("./b.jpg", 0),
    ]


def test_ten_times_the_files_take_no_more_than_their_names(backend):
    save("a.jpg")
    program = f"""if True:
        import sys
        sys.path.append({str(HERE)!r})
        from cudatensor import Pipeline
        from usage import usage
        with Pipeline("cudafilesrc location=list.txt backend={backend} workers=2"
                      " ! cudaresize backend={backend} width=8 height=8"
                      " ! cudatensorstats backend={backend} motion=true"
                      " ! cudatensorgate tensor=stats.mean max=5 hold=1000000000 ! appsink") as p:
            late = int(sys.argv[1]) - 500
            print(*[usage() for b in p if b.slots[0].source <= late <= b.slots[-1].source][0])
    """

    def use_of(count):
        Path("list.txt").write_text(count * "a.jpg\n")
        return np.array(run(sys.executable, "-c", program, count).stdout.split(), int)

    few, many = use_of(max(FILES // 10, 1000)), use_of(FILES)
    print("The heap, threads and descriptors:", few, many)
    heap, threads, descriptors = many - few
    # A name takes 32 bytes in a list that doubles. Waiting frames and open files come and go.
    assert heap < 64 * FILES + 1_000_000 and threads == 0 and abs(descriptors) <= 2


@needs_ffmpeg
def test_the_page_on_sampling_runs(media, capsys):
    os.mkdir("clips")
    for name in "a", "b":
        shutil.copy(media / "video/bt709_full_range_h264.mp4", f"clips/{name}.mp4")
    page = (HERE.parents[2] / "docs/sampling.md").read_text()
    exec("".join(re.findall("```python\n(.*?)```", page, re.S)), {})
    first, second, facts = capsys.readouterr().out.splitlines()
    assert first.startswith("clips/a.mp4 (8, 3, 224, 224) [0.0, ") and second == first.replace(
        "a.mp4", "b.mp4"
    )
    assert "30 [0, 7, 15, 22] (720, 1280, 3)" in facts
    run("sh", "-ec", re.findall("```sh\n(.*?)```", page, re.S)[0])
    assert np.load("samples.npy").shape == (16, 3, 224, 224)
    assert Image.open("frames/b/000000.png").size == (640, 360)
