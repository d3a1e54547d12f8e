"""Finds objects with DETR, and classifies each from the frame's own pixels with a second model.

Needs `pip install timm transformers`. Both models are fetched by name.
"""

import argparse
import json

import torch
import transformers
from classify import DEFAULT_MODEL, Classifier

import cudatensor


class Detector:
    def __init__(self, name: str) -> None:
        self.model = transformers.DetrForObjectDetection.from_pretrained(name).eval()
        self.decode = transformers.DetrImageProcessor().post_process_object_detection
        self.labels = self.model.config.id2label

    def __call__(self, batch: cudatensor.Batch) -> None:
        images = torch.from_dlpack(batch["image"])[: len(batch.slots)]
        # The padding lies right and below. DETR is told of it, and measures boxes without it.
        sizes = [(slot.content[3], slot.content[2]) for slot in batch.slots if slot.content]
        is_picture = torch.zeros_like(images[:, 0], dtype=torch.long)
        for mask, (height, width) in zip(is_picture, sizes, strict=True):
            mask[:height, :width] = 1
        with torch.inference_mode():
            outputs = self.model.to(images.device)(images, is_picture)
        for i, found in enumerate(self.decode(outputs, threshold=0.9, target_sizes=sizes)):
            boxes = batch.slots[i].box_in_frame(found["boxes"])
            batch.set_objects(i, boxes, found["scores"], found["labels"], self.labels)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("uris", nargs="+", metavar="FILE|URI")
    args = parser.parse_args()

    classifier = Classifier(DEFAULT_MODEL)
    with cudatensor.Pipeline(
        "cudabatch ! cudaresize name=detector width=640 height=640 keep-ratio=true antialias=true"
        " mean=0.485,0.456,0.406 std=0.229,0.224,0.225 output=attach"
        " ! cudaresize name=classifier rois=true"
        " ! cudaargsort tensor=logits order=descending k=1 softmax=true ! appsink"
    ) as pipeline:
        pipeline.set("classifier", **classifier.preprocessing())
        pipeline.on_batch("detector", Detector("facebook/detr-resnet-50"))
        pipeline.on_batch("classifier", classifier)
        for uri in args.uris:
            pipeline.add_source(uri)
        for batch in pipeline:
            verdict: dict[int | None, str] = dict(enumerate(classifier.verdicts(batch)))
            for slot, objects in zip(batch.frame_slots, batch.objects, strict=True):
                found = [{"label": o.label, "box": o.box, "is": verdict[o.row]} for o in objects]
                print(json.dumps({"name": slot.name, "frame": slot.frame, "objects": found}))


if __name__ == "__main__":
    main()
