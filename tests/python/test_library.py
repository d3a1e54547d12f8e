"""The library's examples, and cudamatch on files that NumPy wrote."""

import re
from pathlib import Path

import numpy as np
import pytest
from support import launch, records, run

ROOT = Path(__file__).resolve().parents[2]


def test_adding(backend):
    assert run("add-tensors", backend).stdout == "0 11 22 33 44 55 add up to 165\n"


@pytest.mark.parametrize("size", [(1, 1), (37, 50), (480, 641)])
def test_splitting_a_picture(backend, size, tmp_path):
    picture = np.random.default_rng(1).integers(256, size=(*size, 3), dtype=np.uint8)
    np.save(tmp_path / "in.npy", picture)
    run("split-planes", backend, "in.npy", "out", cwd=tmp_path)
    for channel, name in enumerate("rgb"):
        expected = (picture[::2, ::2, channel] - 128.0) / 128
        assert np.array_equal(np.fromfile(tmp_path / f"out.{name}", np.float32), expected.ravel())


def test_multiplying(backend, tmp_path):
    a, b = np.random.default_rng(1).standard_normal((2, 30, 70), np.float32)
    np.save(tmp_path / "a.npy", a)
    np.save(tmp_path / "b.npy", b.T)
    run("multiply-matrices", backend, "a.npy", "b.npy", "c.npy", cwd=tmp_path)
    assert np.allclose(np.load(tmp_path / "c.npy"), a.astype(float) @ b.T, rtol=0, atol=2e-5)
    wrong = run("multiply-matrices", backend, "a.npy", "a.npy", "c.npy", cwd=tmp_path, status=1)
    assert "[30,70] times [30,70]" in wrong.stderr


@pytest.mark.parametrize("output", ["tensor", "attach"])
def test_the_custom_element(backend, output, tmp_path):
    finished = launch(
        "videotestsrc num-buffers=40 pattern=snow ! video/x-raw,format=RGB ! queue ! b.sink_0"
        " videotestsrc num-buffers=39 ! video/x-raw,format=RGB ! queue ! b.sink_3"
        f" cudabatch name=b backend={backend}"
        f" ! cudaresize backend={backend} width=64 height=48 output={output} ! greenness"
        " ! tee name=t ! queue ! cudatensorsink location=green.npy tensors=greenness"
        f" t. ! queue ! cudatensorsink location=image.npy tensors=image t. ! queue"
        f" ! cudatensorstats backend={backend} tensor=greenness ! cudatensorsink tensors=stats.max",
        cwd=tmp_path,
    )
    red, green, blue = np.load(tmp_path / "image.npy").astype(float).transpose(1, 0, 2, 3)
    found = np.load(tmp_path / "green.npy")
    assert found.shape == (79, 1, 48, 64)
    assert np.allclose(found[:, 0], 2 * green - red - blue, rtol=0, atol=1e-6)
    assert [slot["source"] for slot in records(finished.stdout)] == [0, 3] * 39 + [0]


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("dtype", ["<f2", "<f4", "<f8", ">f4"])
def test_matching_against_numpy(backend, dtype, order, tmp_path):
    random = np.random.default_rng(1)
    gallery = random.standard_normal((300, 4, 16)).astype(dtype, order=order)
    queries = random.standard_normal((6, 64)).astype(np.float16).astype(np.float32)
    np.save(tmp_path / "gallery.npy", gallery)
    queries.tofile(tmp_path / "queries.f32")
    finished = launch(
        "filesrc location=queries.f32 blocksize=768 ! tensor/strided,type=float32,dims=<3,64>"
        + "".join(
            f" ! cudamatch backend={backend} gallery=gallery.npy metric={name} tensor-id={name}"
            for name in ("cosine", "dot", "l2")
        )
        + " ! cudatensorsink",
        cwd=tmp_path,
    )
    rows, queries = gallery.reshape(300, 64).astype(float), queries.astype(float)
    norms = np.outer(np.linalg.norm(queries, axis=1), np.linalg.norm(rows, axis=1))
    for name, expected, tolerance in [
        ("cosine", queries @ rows.T / norms, 1e-6),
        ("dot", queries @ rows.T, 1e-4),
        ("l2", -np.square(queries[:, None] - rows).sum(-1), 1e-4),
    ]:
        found = [slot[f"{name}.scores"] for slot in records(finished.stdout)]
        assert np.allclose(found, expected, rtol=0, atol=tolerance), name


def test_the_plugin_does_not_link_cublas():
    about = run("gst-inspect-1.0", "cudamatch").stdout
    libraries = run("ldd", re.search(r"Filename\s+(.*)", about)[1]).stdout
    assert "libcudatensor" in libraries
    assert "cublas" not in libraries


def test_the_page_quotes_tested_code():
    def squeezed(code):
        return "".join(code.split())

    tested = [*ROOT.glob("examples/*/*.cpp"), *ROOT.glob("tests/*/*_test.cpp")]
    sources = squeezed("".join(path.read_text() for path in tested))
    quotes = re.findall("```cpp\n(.*?)```", (ROOT / "docs/library.md").read_text(), re.S)
    assert quotes
    assert [quote for quote in quotes if squeezed(quote) not in sources] == []
