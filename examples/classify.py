"""Prints the likeliest classes of each frame of pictures, videos or cameras.

Needs `pip install timm`. The model is any ImageNet classifier of timm's, and is fetched by name.
"""

import argparse
from typing import Any

import timm
import timm.data
import torch

import cudatensor

DEFAULT_MODEL = "timm/resnet18.a1_in1k"


class Classifier:
    """An on_batch callback that attaches "logits"."""

    def __init__(self, name: str) -> None:
        self.model = timm.create_model(f"hf_hub:{name}", pretrained=True).eval()
        self.labels = timm.data.ImageNetInfo().label_descriptions()

    def preprocessing(self) -> dict[str, Any]:
        """The properties that make cudaresize do what the model's own transform does."""
        config = timm.data.resolve_model_data_config(self.model)
        _, height, width = config["input_size"]
        return {
            "width": width,
            "height": height,
            "short_side": int(height / config["crop_pct"]),
            "method": config["interpolation"],
            "antialias": True,
            "mean": config["mean"],
            "std": config["std"],
        }

    def __call__(self, batch: cudatensor.Batch) -> None:
        images = torch.from_dlpack(batch["image"])[: len(batch.slots)]
        with torch.inference_mode():
            batch.attach("logits", self.model.to(images.device)(images))

    def verdicts(self, batch: cudatensor.Batch) -> list[str]:
        """One for each slot, from what cudaargsort has made of the logits."""
        rows = zip(batch["argsort.indices"].numpy(), batch["argsort.values"].numpy(), strict=True)
        return [
            "; ".join(f"{chance:.0%} {self.labels[i]}" for i, chance in zip(*row, strict=True))
            for row in rows
        ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("uris", nargs="+", metavar="FILE|URI")
    parser.add_argument("--model", default=DEFAULT_MODEL)
    args = parser.parse_args()

    classifier = Classifier(args.model)
    with cudatensor.Pipeline(
        "cudabatch batch-size=8 ! cudaresize name=resize ! identity name=model"
        " ! cudaargsort tensor=logits order=descending k=3 softmax=true ! appsink"
    ) as pipeline:
        pipeline.set("resize", **classifier.preprocessing())
        pipeline.on_batch("model", classifier)
        for uri in args.uris:
            pipeline.add_source(uri)
        for batch in pipeline:
            for slot, verdict in zip(batch.slots, classifier.verdicts(batch), strict=True):
                print(f"{slot.name}  frame {slot.frame}  {verdict}")


if __name__ == "__main__":
    main()
