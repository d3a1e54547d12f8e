"""The example's exports, against transformers' own post-processing."""

import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
from networks import on
from support import optional, records, run

from cudatensor import Pipeline

torch, transformers = optional("torch"), optional("transformers")
EXAMPLE = Path(__file__).resolve().parents[3] / "examples/export_models.py"
MIN_SCORE = 0.9


@pytest.fixture(scope="module")
def example(tmp_path_factory):
    """Its folder, and the command that it prints."""
    folder = tmp_path_factory.mktemp("exports")
    exported = run(sys.executable, EXAMPLE, folder, "--size", 416, 320, timeout=600)
    return folder, exported.stdout.splitlines()[-1]


def expected_in(slot, image, model):
    """The boxes in the stored frame, and their labels."""
    mask = torch.zeros(1, *image.shape[1:], dtype=torch.int64)
    mask[:, : slot.content[3], : slot.content[2]] = 1
    with torch.inference_mode():
        outputs = model(torch.tensor(image[None]), mask)
    is_turned = slot.to_frame[0] == 0
    width, height = slot.size[::-1] if is_turned else slot.size
    decode = transformers.DetrImageProcessor().post_process_object_detection
    [found] = decode(outputs, MIN_SCORE, [(height, width)])
    boxes = found["boxes"].numpy().clip(0, [width, height] * 2)
    if is_turned:
        boxes = boxes[:, [1, 2, 3, 0]] * [1, -1, 1, -1] + [0, width, 0, width]
    return boxes, [model.config.id2label[label] for label in found["labels"].tolist()]


def test_detr_in_a_batch_of_mixed_sizes_and_turns(backend, example, media, photos, tmp_path):
    model = transformers.DetrForObjectDetection.from_pretrained("facebook/detr-resnet-50").eval()
    cat = np.rot90(photos["chelsea.png"])
    cat.tofile(tmp_path / "turned.rgb")
    names = ["chelsea.png", "camera.png", "rocket.jpg", "Landscape_6.jpg"]
    sources = [
        f"filesrc location={tmp_path}/turned.rgb blocksize={cat.size}"
        f" ! video/x-raw,format=RGB,width={cat.shape[1]},height={cat.shape[0]},framerate=0/1"
        " ! taginject tags=image-orientation=rotate-90",
        f"cudaurisrc uri={media}/video/people.mp4",
        *(f"cudaurisrc uri={media}/photos/{name}" for name in names),
    ]
    line = (
        "cudabatch name=b batch-size=6 max-rate=0.15 ! cudaresize preset=imagenet keep-ratio=true"
        f" ! cudainfer model={example[0]}/detr.onnx ! cudadetect min-score={MIN_SCORE} ! appsink "
        + " ".join(f"{source} ! b.sink_{i}" for i, source in enumerate(sources))
    )
    distances, seen = [], set()
    with Pipeline(on(backend, line)) as pipeline:
        for batch in pipeline:
            for i, slot in enumerate(batch.slots):
                boxes, labels = expected_in(slot, batch["image"].numpy()[i], model)
                assert sorted(found.label for found in batch.objects[i]) == sorted(labels)
                for box, label in zip(boxes, labels, strict=True):
                    alike = (found for found in batch.objects[i] if found.label == label)
                    distances.append(min(abs(box - found.box).max() for found in alike))
                    seen.add((slot.source, label))
    print(f"\n{len(distances)} objects on {backend}, and the farthest edge is {max(distances)} off")
    assert seen >= {(0, "cat"), (1, "person"), (2, "cat")}
    assert max(distances) < 1


def test_the_printed_command_finds_a_cat_and_classifies_it(example, media):
    folder, command = example
    shutil.copy(media / "photos/chelsea.png", folder / "a.mp4")
    [line] = records(run("sh", "-c", command, cwd=folder).stdout)
    assert line["objects"][0]["label"] == "cat"
    assert "cat" in line["objects"][0]["argsort.labels"][0]
