"""Finds objects with DETR, and classifies each from the frame's own pixels with a second model.

Needs `pip install timm transformers`. Both models are fetched by name.
"""

import argparse

import torch
import transformers
from classify import DEFAULT_MODEL, Classifier

import cudatensor

LEAST_SCORE = 0.9


class Detector:
    """An on_batch callback that adds a region for each object, with its class as the id."""

    def __init__(self, name: str) -> None:
        self.model = transformers.DetrForObjectDetection.from_pretrained(name).eval()
        self.labels = self.model.config.id2label

    def __call__(self, batch: cudatensor.Batch) -> None:
        images = torch.from_dlpack(batch["image"])[: len(batch.slots)]
        # The padding lies right and below. DETR is told of it, and measures boxes without it.
        sizes = [slot.content[2:] for slot in batch.slots if slot.content]
        is_picture = torch.zeros_like(images[:, 0], dtype=torch.long)
        for mask, (width, height) in zip(is_picture, sizes, strict=True):
            mask[:height, :width] = 1
        with torch.inference_mode():
            found = self.model.to(images.device)(images, is_picture)

        scores, classes = found.logits.softmax(-1)[..., :-1].cpu().max(-1)
        centres, extents = found.pred_boxes.cpu().split(2, -1)
        corners = torch.cat([centres - extents / 2, centres + extents / 2], -1)
        for row, query in (scores >= LEAST_SCORE).nonzero().tolist():
            slot, box = batch.slots[row], corners[row, query] * torch.tensor(2 * sizes[row])
            batch.add_region(slot, slot.box_in_frame(box), id=int(classes[row, query]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("uris", nargs="+", metavar="FILE|URI")
    args = parser.parse_args()

    detector, classifier = Detector("facebook/detr-resnet-50"), Classifier(DEFAULT_MODEL)
    with cudatensor.Pipeline(
        "cudabatch ! cudaresize width=640 height=640 keep-ratio=true antialias=true"
        " mean=0.485,0.456,0.406 std=0.229,0.224,0.225 output=attach ! identity name=detector"
        " ! cudaresize name=crop rois=true max-rois=16 output=tensor ! identity name=classifier"
        " ! cudaargsort tensor=logits order=descending k=1 softmax=true ! appsink"
    ) as pipeline:
        pipeline.set("crop", **classifier.preprocessing())
        pipeline.on_batch("detector", detector)
        pipeline.on_batch("classifier", classifier)
        for uri in args.uris:
            pipeline.add_source(uri)
        for crops in pipeline:
            for slot, verdict in zip(crops.slots, classifier.verdicts(crops), strict=True):
                assert slot.region
                found = f"{detector.labels[slot.region.id]} at {slot.region.rect}"
                print(f"{slot.name}  frame {slot.frame}  {found}  {verdict}")


if __name__ == "__main__":
    main()
