"""Tensors on their way to NumPy and torch."""

import pickle

import numpy as np
import pytest
from samples import counting, to_levels
from support import TIMEOUT_SECONDS, optional

from cudatensor import Pipeline

DTYPES = [f"{kind}{bits}" for kind in ("int", "uint") for bits in (8, 16, 32, 64)]
DTYPES += ["float16", "float32", "float64"]


def fourth_image(folder, backend, options=""):
    with Pipeline(
        f"{counting(folder, 4)} ! {to_levels(backend, 1, options)} ! appsink"
    ) as pipeline:
        return list(pipeline)[3]["image"]


def test_torch_gets_our_pointer(backend, torch, tmp_path):
    image = fourth_image(tmp_path, backend)
    theirs = torch.from_dlpack(image)
    assert theirs.device.type == backend
    assert (theirs.data_ptr(), str(theirs.device)) == (image.data_ptr(), image.device)
    assert theirs.shape == image.shape
    assert theirs.round().unique().tolist() == [3]


def test_numpy_gets_the_bytes_on_the_host_to_read(backend, tmp_path):
    image = fourth_image(tmp_path, backend, "dtype=uint8")
    for array in image.numpy(), np.asarray(image), np.from_dlpack(image, device="cpu"):
        assert array.ctypes.data == image.cpu().data_ptr()
        assert not array.flags.writeable
        assert (array == 3).all()
    copy = np.from_dlpack(image, device="cpu", copy=True)
    copy += 1
    assert (copy == image.numpy() + 1).all()


@pytest.mark.parametrize("dtype", DTYPES)
def test_plain_bytes_keep_their_type(dtype, tmp_path):
    values = np.arange(-3, 3).astype(dtype).reshape(2, 3)
    values.tofile(tmp_path / "values")
    with Pipeline(
        f"filesrc location={tmp_path}/values ! tensor/strided,type={dtype},dims=<2,3> ! appsink"
    ) as pipeline:
        [batch] = pipeline
    assert batch["payload"].dtype == dtype
    np.testing.assert_array_equal(batch["payload"].numpy(), values, strict=True)


def test_bfloat16_is_for_torch_alone(backend, torch, tmp_path):
    image = fourth_image(tmp_path, backend, "dtype=bfloat16")
    assert torch.from_dlpack(image).dtype == torch.bfloat16
    assert torch.from_dlpack(image).unique().tolist() == [3]
    with pytest.raises(TypeError, match="NumPy has no bfloat16"):
        image.numpy()


def test_the_capsule_is_as_new_as_its_consumer_allows(backend, torch, tmp_path):
    image = fourth_image(tmp_path, backend)
    for version, name in [(None, "dltensor"), ((0, 8), "dltensor"), ((1, 3), "dltensor_versioned")]:
        capsule = image.__dlpack__(max_version=version)
        assert f'"{name}"' in repr(capsule)
        assert torch.from_dlpack(capsule).data_ptr() == image.data_ptr()


def test_what_dlpack_rules_out_is_refused(backend, tmp_path):
    image = fourth_image(tmp_path, backend)
    for stream in [0, -2] if backend == "cuda" else [0, 1, 2]:
        with pytest.raises(ValueError, match=f"stream is {stream}"):
            image.__dlpack__(stream=stream)
    with pytest.raises(BufferError):
        image.__dlpack__(dl_device=(2, 7))
    if backend == "cuda":
        with pytest.raises(BufferError):
            image.__dlpack__(dl_device=(1, 0), copy=False)


def in_torch(tensor):
    return optional("torch").from_dlpack(tensor)


@pytest.mark.parametrize("hold", [lambda t: t, in_torch, lambda t: t.numpy()])
def test_l10_a_tensor_outlasts_100_frames_and_the_pipeline(hold, backend, tmp_path):
    recycling = to_levels(backend, 1, "dtype=uint8 max-memory=4096")
    with Pipeline(f"{counting(tmp_path, 102)} ! {recycling} ! appsink") as pipeline:
        pipeline.pull()
        held = hold(pipeline.pull()["image"])
        addresses = [batch["image"].data_ptr() for batch in pipeline]
    del pipeline
    assert len(set(addresses)) < len(addresses) == 100
    fourth_image(tmp_path, backend, "dtype=uint8")
    assert np.unique(np.from_dlpack(held, device="cpu")).tolist() == [1]


def test_an_export_gives_its_memory_back_whether_it_is_used_or_not(backend, torch, tmp_path):
    two_images = to_levels(backend, 1, "max-memory=1")
    with Pipeline(f"{counting(tmp_path, 20)} ! {two_images} ! appsink") as pipeline:
        for frame in range(20):
            image = pipeline.pull(TIMEOUT_SECONDS)["image"]
            image.__dlpack__(), image.__dlpack__(max_version=(1, 0))
            assert torch.from_dlpack(image).max().round() == image.numpy().max().round() == frame


def test_labels_are_text(tmp_path):
    (tmp_path / "labels").write_text("\ufeffcat\r\n\r\n007\r\ncafé\r\n")
    np.array([1, 4, 3, 2], np.float32).tofile(tmp_path / "scores")
    with Pipeline(
        f"filesrc location={tmp_path}/scores ! tensor/strided,type=float32,dims=<1,4>"
        f" ! cudaargsort labels={tmp_path}/labels ! appsink"
    ) as pipeline:
        [batch] = pipeline
    assert batch["argsort.labels"].labels() == [["cat", None, "café", "007"]]
    with pytest.raises(ValueError, match="no labels"):
        batch["argsort.values"].labels()


def test_slots_can_be_pickled_and_a_tensor_says_why_not(tmp_path):
    image = fourth_image(tmp_path, "cpu")
    assert pickle.loads(pickle.dumps(image.slots)) == image.slots
    with pytest.raises(TypeError, match=r"send its numpy\(\)"):
        pickle.dumps(image)
