"""Order on the GPU, with torch on streams of its own. The host never waits until the end."""

import pytest
from samples import LEVELS, counting, python, to_levels
from support import optional

from cudatensor import Pipeline

torch = optional("torch")
pytestmark = pytest.mark.parametrize("backend", ["cuda"], indirect=True)

FRAMES, BATCH = 1000, 20
EXPECTED = [frame % LEVELS for frame in range(FRAMES)]


def delay():
    """Holds the current stream up for at least 50 ms, on a card of up to 2.4 GHz."""
    torch.cuda._sleep(120_000_000)


def unordered(tensor):
    return torch.from_dlpack(tensor.__dlpack__(stream=-1))


def levels_after_a_slow_producer(folder, take, reader):
    """torch writes late, and so does cudaargsort, which has to wait for it."""
    writer = torch.cuda.Stream()

    def model(batch):
        with torch.cuda.stream(writer):
            logits = torch.full((BATCH, 8), -1.0, device="cuda")
            delay()
            logits.copy_(torch.from_dlpack(batch["image"])[:, 0, 0])
            batch.attach("logits", logits)
        assert batch["logits"].data_ptr() == logits.data_ptr()

    with (
        Pipeline(
            f"{counting(folder, FRAMES)} ! {to_levels('cuda', BATCH)}"
            " ! cudaargsort backend=cuda tensor=logits k=1 ! appsink"
        ) as pipeline,
        torch.cuda.stream(reader),
    ):
        pipeline.on_batch("resize", model)
        rows = [take(batch["argsort.values"]).clone() for batch in pipeline]
        return torch.cat(rows).flatten().round().tolist()


def levels_of_a_slow_consumer(folder, take):
    """Each image is dropped long before it is read, and the pool is quick to use it again."""
    recycling = to_levels("cuda", BATCH, "max-memory=1")
    with (
        Pipeline(f"{counting(folder, FRAMES)} ! {recycling} ! appsink") as pipeline,
        torch.cuda.stream(torch.cuda.Stream()),
    ):
        rows = []
        for batch in pipeline:
            image = take(batch["image"])
            delay()
            rows.append(image[:, 0, 0, 0].clone())
            del image
        return torch.cat(rows).round().tolist()


@pytest.mark.parametrize("stream", ["Stream", "default_stream"])
def test_l9_a_slow_producer_is_waited_for(stream, backend, tmp_path):
    reader = getattr(torch.cuda, stream)()
    assert levels_after_a_slow_producer(tmp_path, torch.from_dlpack, reader) == EXPECTED


def test_l9_a_slow_consumer_is_waited_for(backend, tmp_path):
    assert levels_of_a_slow_consumer(tmp_path, torch.from_dlpack) == EXPECTED


def test_stream_minus_one_waits_for_neither(backend, tmp_path):
    """Which also shows that the tests above can fail."""
    assert levels_after_a_slow_producer(tmp_path, unordered, torch.cuda.Stream()) != EXPECTED
    assert levels_of_a_slow_consumer(tmp_path, unordered) != EXPECTED


@pytest.mark.parametrize("before", ["nothing", "torch", "another context"])
def test_l11_every_call_leaves_the_threads_context_as_it_was(before, backend):
    program = """
        import contextlib, ctypes, sys
        import torch

        driver = ctypes.CDLL("libcuda.so.1")

        def current():
            context = ctypes.c_void_p()
            driver.cuCtxGetCurrent(ctypes.byref(context))
            return context.value

        if sys.argv[1] == "torch":
            torch.ones(1, device="cuda")
        if sys.argv[1] == "another context":
            assert driver.cuInit(0) == 0
            assert driver.cuCtxCreate_v2(ctypes.byref(ctypes.c_void_p()), 0, 0) == 0

        import cudatensor

        @contextlib.contextmanager
        def context_unchanged():
            seen = {current()}
            sys.setprofile(lambda *_: seen.add(current()))
            yield
            sys.setprofile(None)
            assert len(seen) == 1, seen

        def use(model):
            with cudatensor.Pipeline(
                "videotestsrc ! cudaresize name=m backend=cuda ! cudaargsort tensor=x k=1 ! appsink"
            ) as pipeline:
                pipeline.on_batch("m", lambda batch: batch.attach("x", model(batch["image"])))
                values = pipeline.pull()["argsort.values"]
                values.__dlpack__(), values.__dlpack__(stream=2), values.numpy()
                with contextlib.suppress(ValueError):
                    values.__dlpack__(stream=0)
                pipeline.set("m", crop=(0, 0, 9999, 9999))
                pipeline.end()
                pipeline.wait()
            for fault in "cuda-device-id=99", "crop=0,0,9999,9999":
                with contextlib.suppress(cudatensor.PipelineError):
                    failing = f"cudaresize backend=cuda {fault}"
                    cudatensor.Pipeline(f"videotestsrc ! {failing} ! fakesink").wait()
            return values

        with context_unchanged():
            held = use(lambda image: image.numpy())
        if sys.argv[1] == "another context":
            assert driver.cuCtxPopCurrent_v2(ctypes.byref(ctypes.c_void_p())) == 0
        with torch.cuda.stream(torch.cuda.Stream()):
            torch.ones(1, device="cuda")
            with context_unchanged():
                again = use(lambda image: torch.from_dlpack(image) + 0)
                print(torch.from_dlpack(held).equal(torch.from_dlpack(again)))
                del held, again
    """
    assert python(program, before).stdout == "True\n"
