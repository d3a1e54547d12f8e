"""Exports a DETR detector and a timm classifier from the Hugging Face hub, for cudainfer.

Needs `pip install onnxscript timm transformers`. It prints a pipeline that runs the two models.
"""

import argparse
import shlex
from pathlib import Path
from typing import Any

import onnx
import timm
import timm.data
import torch
import transformers

BATCH = torch.export.Dim("batch")


def export_detector(model: Any, path: Path, width: int, height: int) -> str:
    """Returns the settings of cudaresize that prepare its pictures."""
    pictures = torch.zeros(2, 3, height, width)
    # With the mask, the model ignores the padding, so frames of any shape can share a batch.
    mask = torch.ones(2, height, width, dtype=torch.int64)
    torch.onnx.export(
        model.eval(),
        (pictures, mask),
        path,
        input_names=["pixel_values", "pixel_mask"],
        output_names=["logits", "pred_boxes"],
        dynamic_shapes=({0: BATCH}, {0: BATCH}),
        external_data=False,
        verbose=False,
    )
    exported = onnx.load(path)
    del exported.graph.output[2:]
    # cudadetect reads both, so the user names neither a format nor a file of labels.
    onnx.helper.set_model_props(exported, {"format": "detr", "names": str(model.config.id2label)})
    onnx.save(exported, path)
    return "preset=imagenet keep-ratio=true"


def export_classifier(model: Any, path: Path) -> str:
    """Returns the settings of cudaresize that do what the model's own transform does."""
    config = timm.data.resolve_model_data_config(model)
    torch.onnx.export(
        model.eval(),
        (torch.zeros(2, *config["input_size"]),),
        path,
        input_names=["images"],
        output_names=["logits"],
        dynamic_shapes=({0: BATCH},),
        external_data=False,
        verbose=False,
    )
    short_side = int(config["input_size"][1] / config["crop_pct"])
    mean, std = (",".join(map(str, config[key])) for key in ("mean", "std"))
    filtering = f"method={config['interpolation']} antialias=true"
    return f"short-side={short_side} {filtering} mean={mean} std={std}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where the files go")
    parser.add_argument("--detector", default="facebook/detr-resnet-50")
    parser.add_argument("--classifier", default="timm/resnet18.a1_in1k", help="one of ImageNet")
    parser.add_argument("--size", type=int, nargs=2, default=[800, 800], metavar=("W", "H"))
    args = parser.parse_args()
    args.folder.mkdir(parents=True, exist_ok=True)
    files = [args.folder / name for name in ("detr.onnx", "classifier.onnx", "imagenet.txt")]
    detr, classifier, labels = files

    detector = transformers.DetrForObjectDetection.from_pretrained(args.detector)
    for_detector = export_detector(detector, detr, *args.size)
    ranker = timm.create_model(f"hf_hub:{args.classifier}", pretrained=True)
    for_classifier = export_classifier(ranker, classifier)
    labels.write_text("\n".join(timm.data.ImageNetInfo().label_descriptions()), encoding="utf-8")

    first, second, names = (shlex.quote(str(file)) for file in files)
    print(
        f"gst-launch-1.0 -q cudaurisrc uri=a.mp4 ! cudaresize {for_detector}"
        f" ! cudainfer model={first} ! cudadetect min-score=0.9"
        f" ! cudaresize rois=true {for_classifier} ! cudainfer model={second}"
        f" ! cudaargsort tensor=infer order=descending k=1 softmax=true labels={names}"
        " ! cudatensorsink"
    )


if __name__ == "__main__":
    main()
