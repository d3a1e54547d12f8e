"""Row I1's peer: YOLOX by ONNX Runtime's Python package, then torchvision, in a callback.

It takes the model and a pipeline, and prints the microseconds for a frame and the first box as
JSON; or null, if a package is missing or has no CUDA.
"""

import importlib
import itertools
import json
import os
import sys
import time
from typing import Any

SIDE = 416
BATCHES = 200


def measure(model: str, description: str) -> dict[str, Any] | None:
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    try:
        names = ["torch", "torchvision.ops", "onnxruntime", "cudatensor"]
        torch, ops, onnxruntime, cudatensor = map(importlib.import_module, names)
    except ImportError:
        return None
    if "CUDAExecutionProvider" not in onnxruntime.get_available_providers():
        return None
    provider = "CUDAExecutionProvider", {"cudnn_conv_algo_search": "HEURISTIC"}
    session = onnxruntime.InferenceSession(model, providers=[provider])
    grid = [(x, y, s) for s in (8, 16, 32) for y in range(SIDE // s) for x in range(SIDE // s)]
    cells, strides = torch.tensor(grid, device="cuda").split([2, 1], dim=1)

    def detect(batch: Any) -> None:
        images = torch.from_dlpack(batch["image"])
        head = torch.empty(len(images), len(grid), 85, device="cuda")
        torch.cuda.current_stream().synchronize()
        binding = session.io_binding()
        binding.bind_input("images", "cuda", 0, "float32", images.shape, images.data_ptr())
        binding.bind_output("output", "cuda", 0, "float32", head.shape, head.data_ptr())
        session.run_with_iobinding(binding)
        best, classes = head[..., 5:].max(2)
        scores = best * head[..., 4]
        frames, anchors = (scores > 0.25).nonzero(as_tuple=True)
        raw, classes, scores = (part[frames, anchors] for part in (head, classes, scores))
        sized = torch.cat([raw[:, :2] + cells[anchors], raw[:, 2:4].exp()], 1) * strides[anchors]
        boxes = ops.box_convert(sized, "cxcywh", "xyxy")
        kept = ops.batched_nms(boxes, scores, classes + 80 * frames, 0.45)
        frames, boxes, scores, classes = (
            part[kept].cpu().numpy() for part in (frames, boxes, scores, classes)
        )
        for i, slot in enumerate(batch.slots):
            own = frames == i
            in_frame = slot.box_in_frame(boxes[own]).clip(0, 2 * slot.size)
            batch.set_objects(i, in_frame, scores[own], classes[own])

    with cudatensor.Pipeline(description) as pipeline:
        pipeline.on_batch("resize", detect)
        box = pipeline.pull().objects[0][0].box
        for _ in range(10):
            pipeline.pull()
        start = time.perf_counter()
        frames = sum(len(batch.objects) for batch in itertools.islice(pipeline, BATCHES))
        return {"time": (time.perf_counter() - start) * 1e6 / frames, "box": box}


if __name__ == "__main__":
    print(json.dumps(measure(*sys.argv[1:])))
