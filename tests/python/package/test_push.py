"""Pictures that are pushed in, and whole frames that are taken out."""

import threading

import numpy as np
import pytest
from networks import flat, on

from cudatensor import Error, Pipeline

NOISE = np.random.default_rng(0).integers(0, 256, (5, 7, 4), np.uint8)


def batcher(backend, options="", resize=""):
    return Pipeline(
        on(
            backend,
            f"cudabatch {options} ! cudaresize output=attach width=2 height=2"
            f" scale=1 {resize} ! appsink",
        )
    )


def test_each_format_comes_back_as_rgb(backend):
    rgb = NOISE[..., :3]
    white = np.vstack([np.full((4, 6), 235, np.uint8), np.full((2, 6), 128, np.uint8)])
    with batcher(backend, "batch-size=4") as pipeline:
        for array, format, expected in [
            (rgb, "RGB", rgb),
            (rgb[..., ::-1], "BGR", rgb),
            (rgb.transpose(2, 0, 1), "RGB", rgb),
            (NOISE, "RGBA", rgb),
            (NOISE[..., [2, 1, 0, 3]], "BGRA", rgb),
            (NOISE[..., 0], "GRAY8", NOISE[..., [0, 0, 0]]),
            (white, "NV12", np.full((4, 6, 3), 255)),
            (white, "I420", np.full((4, 6, 3), 255)),
        ]:
            pipeline.push(array, format=format)
            assert np.array_equal(pipeline.pull(timeout=60).frame(0), expected), format


def test_a_torch_tensor_is_read_on_its_device(backend, torch):
    picture = torch.from_numpy(NOISE).to(backend)[..., :3]
    with batcher(backend) as pipeline:
        for own in picture, picture.permute(2, 0, 1):
            pipeline.push(own)
            assert torch.equal(torch.from_dlpack(pipeline.pull(timeout=60).frame(0)), picture)


@pytest.mark.parametrize("has_thread", [False, True])
def test_no_picture_is_lost_or_changed_afterwards(has_thread, backend):
    def push_all():
        picture = np.empty((4, 4, 3), np.uint8)
        for number in range(200):
            picture.fill(number)
            pipeline.push(picture, source=3 * (number % 4 == 0), pts=1000 * number)
        pipeline.end()

    with batcher(backend, "batch-size=16") as pipeline:
        producer = threading.Thread(target=push_all)
        producer.start() if has_thread else push_all()
        rows = [
            (slot.source, slot.pts, round(image[0, 0, 0]))
            for batch in pipeline
            for slot, image in zip(batch.slots, batch["image"].numpy(), strict=False)
        ]
        if has_thread:
            producer.join()
        with pytest.raises(Error, match="has been ended"):
            pipeline.push(NOISE)
    expected = [(3 * (n % 4 == 0), 1000 * n, n) for n in range(200)]
    assert sorted(rows, key=lambda row: row[0]) == sorted(expected)


@pytest.mark.parametrize(
    ("array", "options", "words"),
    [
        (NOISE, {}, r"shape \[5, 7, 4\], and a picture in RGB is \[H,W,3\]"),
        (NOISE[..., :3] / 255, {}, "holds float64"),
        (NOISE, {"format": "rgba"}, "it takes RGB, BGR"),
        (NOISE[..., 0], {"format": "NV12"}, "even sides"),
        (NOISE[:0, :, :3], {}, "7.0"),
        (NOISE[..., :3], {"pts": -1}, "negative"),
    ],
)
def test_a_wrong_picture_is_refused_and_the_next_is_taken(array, options, words):
    with batcher("cpu") as pipeline:
        with pytest.raises(ValueError, match=words):
            pipeline.push(array, **options)
        pipeline.push(NOISE, format="RGBA")
        assert pipeline.pull(timeout=60).slots[0].frame == 0


def test_a_frame_is_turned_as_its_image_is(backend):
    with batcher(backend, resize="video-direction=90r") as pipeline:
        pipeline.push(NOISE, format="RGBA")
        assert np.array_equal(pipeline.pull(timeout=60).frame(0), np.rot90(NOISE[..., :3], -1))


def test_a_streams_frame_is_there_until_the_next_batch(backend):
    with Pipeline(on(backend, f"{flat(9, frames=2)} ! cudaresize output=attach ! appsink")) as own:
        first = own.pull(timeout=60)
        picture = first.frame(0)
        own.pull(timeout=60)
        with pytest.raises(Error, match="only until the next batch"):
            first.frame(0)
    assert np.array_equal(picture, np.full((32, 32, 3), 9))
