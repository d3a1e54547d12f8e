"""Galleries that are read in pieces, and rows that Python appends to them."""

import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from support import TIMEOUT_SECONDS, launch, records

import cudatensor


@pytest.fixture
def path(tmp_path):
    np.save(tmp_path / "gallery.npy", np.ones((2, 3), np.float16))
    return tmp_path / "gallery.npy"


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("dtype", ["u1", ">f4"])
def test_a_file_of_several_pieces(backend, dtype, order, tmp_path):
    gallery = np.random.default_rng(1).integers(0, 9, (1500, 2, 256)).astype(dtype, order=order)
    np.save(tmp_path / "gallery.npy", gallery)
    query = np.arange(512, dtype=np.float32)
    query.tofile(tmp_path / "query.f32")
    finished = launch(
        "filesrc location=query.f32 ! tensor/strided,type=float32,dims=<1,512>"
        f" ! cudamatch backend={backend} gallery=gallery.npy metric=dot ! cudatensorsink",
        cwd=tmp_path,
    )
    assert np.allclose(
        records(finished.stdout)[0]["match.scores"], gallery.reshape(-1, 512) @ query
    )


def test_a_running_pipeline_names_an_appended_row(backend, tmp_path):
    path, names = tmp_path / "gallery.npy", tmp_path / "names.txt"
    np.save(path, np.full((3000, 512), -1, np.float32))
    names.write_text("\n".join(["other"] * 3000))
    with cudatensor.Pipeline(
        "videotestsrc pattern=white ! video/x-raw,format=GRAY8,width=32,height=16"
        f" ! cudaresize backend={backend} color=gray ! cudamatch backend={backend} gallery={path}"
        f" ! cudaargsort name=sort backend={backend} tensor=match.scores order=descending k=1"
        f" labels={names} ! appsink"
    ) as pipeline:
        assert pipeline.pull()["match.scores"].shape == (1, 3000)
        index = cudatensor.append_to_gallery(path, np.ones(512), labels=["Ada"], labels_path=names)
        pipeline.set("sort", labels=str(names))
        deadline = time.monotonic() + TIMEOUT_SECONDS
        while (batch := pipeline.pull())["match.scores"].shape != (1, 3001):
            assert time.monotonic() < deadline
        assert batch["argsort.indices"].numpy().tolist() == [[index]] == [[3000]]
    assert names.read_text().splitlines()[-2:] == ["other", "Ada"]


def test_writers_take_turns(path):
    with ThreadPoolExecutor(4) as pool:
        places = list(pool.map(lambda i: cudatensor.append_to_gallery(path, [i] * 3), range(200)))
    gallery = np.load(path)
    assert (gallery.shape, gallery.dtype) == ((202, 3), np.float16)
    assert gallery[places].tolist() == [[i] * 3 for i in range(200)]


@pytest.mark.parametrize(
    ("rows", "labels", "old_labels", "cause"),
    [
        ([1, 2], ["c"], "a\nb\n", "cannot take"),
        ([1, 2, np.nan], ["c"], "a\nb\n", "not a finite float16"),
        ([1, 2, 1e6], ["c"], "a\nb\n", "not a finite float16"),
        ([1, 2, 3], ["c", "d"], "a\nb\n", "one label for each"),
        ([1, 2, 3], ["c\nd"], "a\nb\n", "one line"),
        ([1, 2, 3], ["c"], "a\n\n", "has 1 labels, and the gallery has 2 rows"),
        ([1, 2, 3], None, "a\nb\n", "both labels and labels_path"),
    ],
)
def test_a_mistake_changes_nothing(path, rows, labels, old_labels, cause):
    names = path.with_name("names.txt")
    names.write_text(old_labels)
    before = path.read_bytes()
    with pytest.raises(ValueError, match=cause):
        cudatensor.append_to_gallery(path, rows, labels=labels, labels_path=names)
    assert (path.read_bytes(), names.read_text()) == (before, old_labels)


@pytest.mark.parametrize("gallery", [np.ones(3), np.ones((2, 3), order="F")])
def test_a_file_whose_rows_are_not_at_its_end_is_refused(path, gallery):
    np.save(path, gallery)
    with pytest.raises(ValueError, match="C order, with two axes"):
        cudatensor.append_to_gallery(path, [1, 2, 3])
