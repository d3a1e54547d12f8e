"""cudaresize config= against transformers' own processors."""

import json

import numpy as np
import pytest
from networks import complaint, flat, on
from PIL import Image
from support import optional

from cudatensor import Pipeline

FAMILIES = "Beit Bit Blip CLIP ConvNext MobileNetV2 RTDetr Siglip ViT VideoMAE"


def prepared(path, config, backend, more=""):
    line = f"cudaurisrc uri={path} ! cudaresize config={config} {more} ! appsink"
    with Pipeline(on(backend, line)) as pipeline:
        return pipeline.pull()["image"].numpy()[0]


def assert_as_transformers(processor, config, media, backend):
    # The long side of each leaves an odd number of pixels to crop at some size.
    for name in ["chelsea.png", "clock_motion.png", "camera.png"]:
        with Image.open(media / "photos" / name) as picture:
            expected = processor(picture.convert("RGB"), return_tensors="np")["pixel_values"]
        std = processor.image_std if processor.do_normalize else 1
        difference = prepared(media / "photos" / name, config, backend) - expected.squeeze()
        levels = 255 * np.abs(difference) * np.reshape(std, (-1, 1, 1))
        # It rounds after each of its two passes, and there clips bicubic's overshoot.
        assert levels.mean() < 0.4 and np.quantile(levels, 0.998) < 1.2, name


@pytest.mark.parametrize(
    "model", ["google/vit-base-patch16-224", "facebook/dinov2-small", "microsoft/resnet-50"]
)
def test_a_file_from_the_hub(model, media, backend):
    processor = optional("transformers").AutoImageProcessor.from_pretrained(model)
    config = optional("huggingface_hub").hf_hub_download(model, "preprocessor_config.json")
    assert_as_transformers(processor, config, media, backend)


@pytest.mark.parametrize("family", FAMILIES.split())
def test_each_familys_defaults_and_its_saved_file(family, media, tmp_path):
    processor = getattr(optional("transformers"), f"{family}ImageProcessor")()
    config = tmp_path / "preprocessor_config.json"
    config.write_text(json.dumps({"image_processor_type": f"{family}ImageProcessor"}))
    assert_as_transformers(processor, config, media, "cpu")
    processor.save_pretrained(tmp_path)
    assert_as_transformers(processor, config, media, "cpu")


def test_the_offset_is_rounded_down_and_a_property_wins(backend, tmp_path):
    Image.fromarray(np.tile(np.arange(7, dtype="u1"), (4, 1))).save(tmp_path / "a.png")
    text = json.dumps(
        {"size": 4, "do_center_crop": True, "crop_size": 4, "do_normalize": False}, indent=1
    )
    (tmp_path / "c.json").write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))
    image = prepared(tmp_path / "a.png", tmp_path / "c.json", backend, "scale=1")
    assert image[0, 0].tolist() == [1, 2, 3, 4]


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ({"image_processor_type": "DetrImageProcessor"}, '"image_processor_type" is "Detr'),
        ({"size": 224, "resample": 1}, '"resample" is 1'),
        ({"size": 224, "do_pad": True}, '"do_pad" is true'),
        ({"size": {"shortest_edge": 8, "longest_edge": 9}}, '"size" is'),
        ({"size": {"shortest_edge": 8}}, '"do_center_crop" is false'),
        ({"size": [9, 9], "do_center_crop": True, "crop_size": 8}, '"crop_size" is 8'),
        ({"size": "224"}, '"size" is "224"'),
        ({"size": 224, "image_mean": [1, 2]}, '"image_mean" is [1,2]'),
        ({"hidden_size": 768}, 'no "size"'),
        ([], "must be a JSON object"),
    ],
)
def test_what_cannot_be_matched_is_named(content, words, tmp_path):
    (tmp_path / "c.json").write_text(json.dumps(content))
    error = complaint("cpu", f"{flat(0)} ! cudaresize config={tmp_path}/c.json")
    assert "c.json: " in error and words in error
