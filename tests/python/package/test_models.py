"""The manual's programs and the examples with pretrained models, which are fetched by name."""

import importlib
import json
import re
import shutil
import sys
from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image
from support import optional

from cudatensor import Pipeline

timm, torch = optional("timm"), optional("torch")
ROOT = Path(__file__).resolve().parents[3]
sys.path.append(str(ROOT / "examples"))


@pytest.fixture
def example(monkeypatch, capsys):
    """Runs one in this process, as importing its framework takes longer than running it."""

    def lines_of(name, *arguments):
        monkeypatch.setattr(sys, "argv", [name, *map(str, arguments)])
        importlib.import_module(name).main()
        return [line.split("  ") for line in capsys.readouterr().out.splitlines()]

    return lines_of


def test_a_resnet_says_the_same_as_after_its_own_preprocessing(backend, photos, raw_photos):
    torch.backends.cudnn.allow_tf32 = False
    classify = importlib.import_module("classify")
    classifier = classify.Classifier(classify.DEFAULT_MODEL)
    with Pipeline(
        f"cudabatch name=b backend={backend} ! cudaresize name=resize backend={backend}"
        f" ! cudaargsort backend={backend} tensor=logits order=descending softmax=true ! appsink "
        + raw_photos.replace("'", '"')
    ) as pipeline:
        pipeline.set("resize", **classifier.preprocessing())
        pipeline.on_batch("resize", classifier)
        [batch] = pipeline
    ranked, chances = (torch.from_dlpack(batch[f"argsort.{x}"]) for x in ("indices", "values"))

    config = timm.data.resolve_model_data_config(classifier.model)
    own = timm.data.create_transform(**config)

    def unrounded(photo):
        """Pillow rounds to 8 bits after each of its two passes, but not in mode F."""
        resize, crop, _, normalize = own.transforms
        planes = [crop(resize(plane.convert("F"))) for plane in photo.split()]
        return normalize(torch.from_numpy(np.stack(planes)).clamp(0, 255) / 255)

    largest = {}
    for name, transform in {"own": own, "unrounded": unrounded}.items():
        images = torch.stack([transform(Image.fromarray(photo)) for photo in photos.values()])
        with torch.inference_mode():
            expected = classifier.model(images.to(backend)).softmax(1)
        assert ranked[:, 0].tolist() == expected.argmax(1).tolist()
        largest[name] = (chances - expected.gather(1, ranked.long())).abs().max().item()
    print(f"\nThe largest difference in probability on {backend}: {largest}")
    assert largest["unrounded"] < 1e-4


def test_classify_knows_a_cat_and_turns_a_photo_upright(example, media):
    paths = [media / "photos" / name for name in ("chelsea.png", "Landscape_6.jpg")]
    cat, turned = example("classify", *paths)
    assert cat[:2] == [paths[0].as_uri(), "frame 0"]
    assert re.match(r"\d+% (Egyptian cat|tabby|tiger cat)", cat[2])
    assert re.match(r"\d+% (valley|cliff)", turned[2])


def test_a_detectors_boxes_are_classified(example, photos, tmp_path):
    optional("transformers")
    cat = photos["chelsea.png"][..., ::-1]
    left, top = 700, 200
    cv2.imwrite(
        tmp_path / "wall.png", cv2.copyMakeBorder(cat, top, 40, left, 100, 0, value=[230] * 3)
    )
    cv2.imwrite(tmp_path / "bare.png", 0 * cat)

    def frames_of(*names):
        lines = example("detect_then_classify", *(tmp_path / name for name in names))
        return [json.loads(line) for [line] in lines]

    bare, wall = frames_of("bare.png", "wall.png")
    assert (bare["name"], bare["objects"]) == ((tmp_path / "bare.png").as_uri(), [])
    assert frames_of("bare.png") == [bare]
    [found] = wall["objects"]
    assert found["label"] == "cat"
    x0, y0, x1, y1 = map(round, found["box"])
    # The cat takes up most of its photo.
    assert left <= x0 < x1 <= left + cat.shape[1]
    assert top <= y0 < y1 <= top + cat.shape[0]
    assert (x1 - x0) * (y1 - y0) > 0.7 * cat[..., 0].size
    assert re.match(r"\d+% (Egyptian cat|tabby|tiger cat)", found["is"])


def test_the_manuals_programs_run_as_written(media, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    shutil.copy(media / "photos/chelsea.png", "a.mp4")
    shutil.copy(media / "video/bt709_full_range_h264.mp4", "b.mp4")
    pages = "".join((ROOT / page).read_text() for page in ("docs/python.md", "README.md"))
    names, outputs = {}, []
    for program in re.findall("```python\n(.*?)```", pages, re.S):
        exec(program, names)
        outputs.append(capsys.readouterr().out)

    classes, sources, readme = outputs
    for output in classes, readme:
        # ImageNet's tabby, tiger and Egyptian cats.
        assert re.fullmatch(r"\(Slot\(source=0, .*\[\[28[125]( +\d+){4}\]\]\n", output)
    frames = [line.split()[0] for line in sources.splitlines() if "ended" not in line]
    assert frames == ["gate"] + 30 * ["yard"]
    assert sources.count("ended") == 2


def test_the_page_on_searching_finds_a_photo_from_a_part_of_it(
    media, tmp_path, monkeypatch, capsys
):
    optional("transformers")
    monkeypatch.chdir(tmp_path)
    shutil.copytree(media / "photos", "photos")
    Image.open("photos/Landscape_1.jpg").crop((200, 100, 1500, 1100)).save("query.jpg")
    exec(
        "".join(re.findall("```python\n(.*?)```", (ROOT / "docs/search.md").read_text(), re.S)), {}
    )
    scores, names = zip(*map(str.split, capsys.readouterr().out.splitlines()), strict=True)
    assert set(names[:2]) == {"photos/Landscape_1.jpg", "photos/Landscape_6.jpg"}
    assert float(scores[1]) > 0.6 > float(scores[2])
    assert np.load("gallery.npy").shape == (11, 384)
