"""cudainfer, with models whose every output is known."""

import itertools
import os
import time

import numpy as np
import pytest
from networks import channel_means, complaint, flat, lines, on, run_to_end, save
from samples import counting, python
from support import launch, records, run

from cudatensor import Pipeline, PipelineError

GRAPHS = ["enable_cuda_graph=1", "enable_cuda_graph=0"]


@pytest.fixture
def model(tmp_path):
    return tmp_path / "model.onnx"


def batches(backend, description):
    with Pipeline(on(backend, description)) as pipeline:
        return list(pipeline)


def valid(batch, name):
    return batch[name].numpy()[: len(batch[name].slots)]


@pytest.mark.parametrize("graphs", GRAPHS)
@pytest.mark.parametrize("size", ["N", "1", "3", "16"])
def test_each_slot_gets_its_own_row_whatever_the_batch(size, graphs, backend, model, tmp_path):
    channel_means(model, f"{size},3,8,8")
    lengths = [1, 2, 3, 5, 8, 13, 21]
    sources = " ".join(f"{counting(tmp_path, n)} ! b.sink_{i}" for i, n in enumerate(lengths))
    found = batches(
        backend,
        f"cudabatch name=b batch-size=7 ! cudaresize scale=1"
        f" ! cudainfer model={model} provider-options={graphs} ! appsink {sources}",
    )
    assert sum(len(batch.slots) for batch in found) == sum(lengths)
    for batch in found:
        means = batch["infer.means"].numpy()
        expected = [slot.frame for slot in batch.slots] + [0] * (7 - len(batch.slots))
        assert means == pytest.approx(np.transpose(3 * [expected]), abs=1e-3)
        assert batch["infer"].data_ptr() == batch["infer.means"].data_ptr()
        assert batch["infer"].device.startswith(backend)


@pytest.mark.parametrize(
    ("dtype", "shape", "axes", "made"),
    [
        ("float", "1,3,20,28", (2, 3), "float32"),
        ("float16", "1,1,20,28", (2, 3), "float16"),
        ("uint8", "1,20,28,3", (1, 2), "uint8"),
    ],
)
def test_the_resize_makes_what_the_model_takes(dtype, shape, axes, made, backend, model):
    channel_means(model, shape, dtype=dtype, axes=axes)
    [batch] = batches(
        backend,
        f"{flat(51)} ! cudaresize preset=ultralytics keep-ratio=false ! queue ! tee name=t"
        f" ! queue ! cudainfer model={model} ! appsink t. ! queue ! fakesink",
    )
    assert (batch["image"].dtype, batch["image"].shape) == (made, tuple(map(int, shape.split(","))))
    assert batch["infer"].numpy() == pytest.approx(51 if made == "uint8" else 0.2, abs=1e-3)


def test_a_presets_short_side_scales_with_the_models_size(backend, model):
    channel_means(model, "1,3,112,112")
    line = f"{flat(0, 256, 256)} ! cudaresize preset=imagenet {{}} ! cudainfer model={model}"
    assert lines(backend, line.format(""))[0]["to_frame"] == [2, 0, 16, 0, 2, 16]
    assert lines(backend, line.format("short-side=256"))[0]["to_frame"] == [1, 0, 72, 0, 1, 72]


def test_a_free_size_stays_the_presets_and_the_query_stops_at_the_next_resize(backend, tmp_path):
    free = channel_means(tmp_path / "free.onnx")
    fixed = channel_means(tmp_path / "fixed.onnx", "1,3,8,8", output="later")
    [batch] = batches(
        backend,
        f"{flat(9)} ! cudaresize preset=clip ! cudainfer model={free} tensor-id=first"
        f" ! cudaresize tensor-id=small ! cudainfer model={fixed} tensor=small ! appsink",
    )
    assert list(batch) == ["image", "first.means", "small", "infer.later"]
    assert (batch["image"].shape, batch["small"].shape) == ((1, 3, 224, 224), (1, 3, 8, 8))


@pytest.mark.parametrize(
    ("given", "taken"),
    [("width=640", "width=28"), ("dtype=uint8", "dtype=float32"), ("layout=nhwc", "layout=nchw")],
)
def test_a_value_that_the_model_cannot_take_names_both(given, taken, backend, model):
    channel_means(model, "1,3,20,28")
    error = complaint(backend, f"{flat(0)} ! cudaresize {given} ! cudainfer model={model}")
    assert f"{given.replace('=', ' is ')}, and the model {model} takes {taken}" in error


def test_two_branches_that_disagree_are_both_named(backend, tmp_path):
    a, b = (channel_means(tmp_path / f"{side}.onnx", f"1,3,{side},{side}") for side in (8, 16))
    error = complaint(
        backend,
        f"{flat(0)} ! cudaresize ! tee name=t ! queue ! cudainfer model={a} ! fakesink"
        f" t. ! queue ! cudainfer model={b}",
    )
    assert f"{a} takes width=8" in error and f"{b} takes width=16" in error


def test_a_bad_model_is_named_with_its_fault(backend, model, tmp_path):
    resized = f"{flat(0)} ! cudaresize"

    def error_of(front=resized, path=model):
        return complaint(backend, f"{front} ! cudainfer model={path}")

    assert "model is not set" in complaint(backend, f"{resized} ! cudainfer")
    assert f"cannot read the model {model}: No such file" in error_of()
    assert f"cannot load the model {tmp_path}" in error_of(path=tmp_path)
    for damaged in b"", b"<html>", channel_means(model).read_bytes()[:-9]:
        model.write_bytes(damaged)
        assert f"cannot load the model {model}" in error_of()
    save(model, "(float[1,10] x) => (float[1,10] y) { y = Relu(x) }")
    assert f'{model} takes "x" float32[1,10], and the tensor is float32[1,3,32,32]' in error_of()
    assert "put a cudaresize before cudainfer" in error_of(flat(0))
    save(model, "(float[N,3,H,W] x, float[N,2] hint) => (float[N,2] y) { y = Relu(hint) }")
    assert f'{model} also takes "hint" float32[?,2], and the buffer has no' in error_of()
    save(model, "(float[1,3,8,8] x) => (string[1,3,8,8] y) { y = Cast<to=8>(x) }")
    assert "only numbers" in error_of()


@pytest.mark.parametrize("graphs", GRAPHS)
def test_the_mask_shows_the_content_and_the_sizes_the_image(graphs, backend, model):
    save(
        model,
        """(int64[N,H,W] pixel_mask, float[N,3,H,W] x, int64[N,2] orig_target_sizes)
        => (float[N,H,W] mask, float[N,2] sizes) {
            mask = Cast<to=1>(pixel_mask)
            sizes = Cast<to=1>(orig_target_sizes)
        }""",
    )
    [batch] = batches(
        backend,
        "cudabatch name=b batch-size=3 ! cudaresize width=12 height=8 keep-ratio=true"
        f" keep-center=true ! cudainfer model={model} provider-options={graphs} ! appsink"
        f" {flat(0, 48, 16)} ! b.sink_0 {flat(0, 16, 32)} ! b.sink_1",
    )
    expected = np.zeros((2, 8, 12))
    expected[0, 2:6, :] = expected[1, :, 4:8] = 1
    assert (valid(batch, "infer.mask") == expected).all()
    assert valid(batch, "infer.sizes").tolist() == [[12, 8], [12, 8]]


def test_other_inputs_come_from_attached_tensors(backend, model):
    save(
        model,
        """(float[N,3,8,8] x, float[N,1] shift, float[3] gains) => (float[N,3] y) {
            means = ReduceMean<axes=[2,3], keepdims=0>(x)
            shifted = Add(means, shift)
            y = Mul(shifted, gains)
        }""",
    )

    def attach(batch):
        batch.attach("shift", np.float32([[1], [2]]))
        batch.attach("gains", np.float32([1, 2, 3]))

    description = (
        f"cudabatch name=b batch-size=2 ! cudaresize name=r scale=1 ! cudainfer model={model}"
        f" ! appsink {flat(10)} ! b.sink_0 {flat(20)} ! b.sink_1"
    )
    with Pipeline(on(backend, description)) as pipeline:
        pipeline.on_batch("r", attach)
        [batch] = pipeline
    assert batch["infer"].numpy() == pytest.approx(np.array([[11, 22, 33], [22, 44, 66]]), abs=1e-3)


@pytest.mark.parametrize("size", ["N", "1"])
def test_a_shape_that_depends_on_the_data(size, backend, model):
    save(
        model,
        f"""(float[{size},3,1,1] x) => (float[Q] below) {{
            level = ReduceMax<keepdims=0>(x)
            is_below = Less(steps, level)
            below = Compress(steps, is_below)
        }}""",
        {"steps": np.float32([5, 15, 25, 35])},
    )
    sources = (f"{flat(level, frames=n)} ! b.sink_{n}" for n, level in [(1, 30), (2, 10), (3, 0)])
    found = batches(
        backend,
        f"cudabatch name=b batch-size=3 ! cudaresize scale=1 ! cudainfer model={model} ! appsink "
        + " ".join(sources),
    )
    rows = [pair for b in found for pair in zip(b.slots, valid(b, "infer"), strict=True)]
    assert len(rows) == 6
    for slot, row in rows:
        assert np.trim_zeros(row, "b").tolist() == {1: [5, 15, 25], 2: [5], 3: []}[slot.source]


def test_the_sink_writes_outputs_only_if_they_are_named_or_alone(backend, model, tmp_path):
    channel_means(model)
    line = f"{flat(51)} ! cudaresize ! cudainfer model={model}"
    assert lines(backend, line)[0]["infer.means"] == pytest.approx([0.2] * 3, abs=1e-4)
    ranked = f"{line} ! cudaargsort tensor=infer k=1"
    assert "infer.means" not in lines(backend, ranked)[0]
    assert lines(backend, ranked, "tensors=infer")[0]["infer"] == pytest.approx([0.2] * 3, abs=1e-4)
    lines(backend, line, f"location={tmp_path}/rows.npy")
    assert np.load(tmp_path / "rows.npy") == pytest.approx(np.full((1, 3), 0.2), abs=1e-4)


@pytest.mark.parametrize("graphs", GRAPHS)
def test_a_model_is_swapped_between_two_buffers_or_refused(graphs, backend, tmp_path):
    a, b = (channel_means(tmp_path / f"{gain}.onnx", "N,3,8,8", gain) for gain in (1, 2))
    other = channel_means(tmp_path / "other.onnx", "N,3,9,9")
    description = (
        f"{flat(10, frames=-1)} ! cudaresize scale=1"
        f" ! cudainfer name=i model={a} provider-options={graphs} ! appsink"
    )
    with Pipeline(on(backend, description)) as pipeline:
        frames = itertools.count()

        def levels_until(level):
            seen, deadline = set(), time.monotonic() + 60
            while level not in seen and time.monotonic() < deadline:
                batch = pipeline.pull()
                assert batch.slots[0].frame == next(frames)
                seen.add(round(batch["infer"].numpy()[0, 0]))
            return seen

        assert levels_until(10) == {10}
        with pytest.raises(ValueError, match=r"other.onnx takes .*9,9\], and the one .*8,8\]"):
            pipeline.set("i", model=str(other))
        with pytest.raises(ValueError, match="cannot read the model"):
            pipeline.set("i", model=str(tmp_path / "absent.onnx"))
        assert pipeline.get("i", "model") == str(a)
        pipeline.set("i", model=str(b))
        assert levels_until(20) - {10} == {20}
        os.replace(channel_means(tmp_path / "new.onnx", "1,3,H,W", 3), b)
        pipeline.set("i", model=str(b))
        assert levels_until(30) - {20} == {30}


def test_a_failed_run_is_an_error_that_names_the_model(backend, model):
    save(
        model,
        "(float[1,3,H,W] x) => (float[1,12] y) { y = Reshape(x, shape) }",
        {"shape": np.int64([1, 12])},
    )
    with pytest.raises(PipelineError, match=r"model.onnx failed on float32\[1,3,32,32\]"):
        batches(backend, f"{flat(0)} ! cudaresize ! cudainfer model={model} ! appsink")


def test_the_model_may_run_on_the_cpu_between_elements_on_the_gpu(backend, model):
    channel_means(model)
    line = on(backend, f"{flat(51)} ! cudaresize ! X ! cudaargsort tensor=infer ! appsink")
    with Pipeline(line.replace("X", f"cudainfer provider=cpu model={model}")) as pipeline:
        [batch] = pipeline
    assert (batch["infer"].device, batch["argsort.values"].device[: len(backend)]) == (
        "cpu",
        backend,
    )
    assert batch["argsort.values"].numpy() == pytest.approx(0.2, abs=1e-4)


def test_a_gpu_that_the_model_cannot_use_gives_a_warning(backend, model):
    channel_means(model)
    infer = f"cudainfer backend={backend} model={model} provider-options=no_such_option=1"
    line = f"{flat(51)} ! cudaresize backend={backend} ! {infer}"
    [slot] = records(launch(f"{line} ! cudatensorsink").stdout)
    assert slot["infer.means"] == pytest.approx([0.2] * 3, abs=1e-4)
    assert ("the model cannot use the GPU" in run_to_end(f"{line} ! fakesink")) == (
        backend == "cuda"
    )


def test_without_the_library_only_cudainfer_fails(model, tmp_path):
    absent = ["env", f"CUDATENSOR_ONNXRUNTIME={tmp_path}/absent.so", "gst-launch-1.0"]
    front = f"{flat(0)} ! cudaresize backend=cpu"
    run(*absent, *f"{front} ! fakesink".split())
    infer = f"{front} ! cudainfer backend=cpu model={channel_means(model)} ! fakesink"
    assert "pip install '.[onnx]'" in run(*absent, *infer.split(), status=None).stderr


def test_the_python_package_of_onnx_runtime_causes_no_crash(backend, model):
    """On a GPU, it may stand in the way of the provider. The model then runs on the CPU."""
    program = """
        import sys, onnxruntime, cudatensor
        print(cudatensor.Pipeline(sys.argv[1]).pull()["infer"].numpy()[0, 0].round(3))
    """
    infer = f"cudainfer backend={backend} model={channel_means(model)}"
    line = f"{flat(51)} ! cudaresize backend={backend} ! {infer} ! appsink"
    finished = python(program, line)
    assert finished.stdout == "0.2\n"
    assert "cannot use the GPU" not in finished.stderr or "another copy" in finished.stderr


def test_telemetry_is_off_unless_the_user_says_otherwise(monkeypatch):
    program = """
        import ctypes, cudatensor
        cudatensor.Pipeline("cudainfer")
        getenv = ctypes.CDLL(None).getenv
        getenv.restype = ctypes.c_char_p
        print(getenv(b"ORT_DISABLE_TELEMETRY").decode())
    """
    monkeypatch.delenv("ORT_DISABLE_TELEMETRY", raising=False)
    assert python(program).stdout == "1\n"
    monkeypatch.setenv("ORT_DISABLE_TELEMETRY", "0")
    assert python(program).stdout == "0\n"
