"""PyTorch's contenders, which python_peers.py times."""

import importlib.util
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch  # type: ignore[import-not-found, unused-ignore]


@dataclass(frozen=True)
class Trial:
    """`is_right` is given what `work` returns."""

    work: Callable[[], Any]
    is_right: Callable[[Any], bool]


def items_to_sort(rows: int, length: int, slope: int | None, period: int = 0) -> Any:
    if slope is None:
        return torch.randn(rows, length, device="cuda")
    places = torch.arange(length, device="cuda") % (period or length)
    return (1.0 + slope * places).repeat(rows, 1)


def sort(rows: int, length: int, slope: int | None = None) -> Trial:
    def is_right(found: Any) -> bool:
        rise = found.values.diff()
        in_order = (rise > 0) | ((rise == 0) & (found.indices.diff() > 0))
        return bool(in_order.all() and torch.equal(items.gather(1, found.indices), found.values))

    items = items_to_sort(rows, length, slope)
    return Trial(lambda: torch.sort(items, stable=True), is_right)


def top_k(rows: int, length: int, k: int, slope: int | None = None, period: int = 0) -> Trial:
    items = items_to_sort(rows, length, slope, period)
    return Trial(
        lambda: torch.topk(items, k),
        # The values, since torch leaves the order of ties open.
        lambda found: torch.equal(found.values, items.sort(descending=True).values[:, :k]),
    )


def nine_statistics(images: int, side: int) -> Trial:
    def nine(planes: Any) -> list[Any]:
        # The count is known, and the sums follow from the moments without another pass.
        count = planes.shape[-1]
        std, mean = torch.std_mean(planes, dim=-1, correction=0)
        sums = [mean * count, (std * std + mean * mean) * count]
        return [*sums, mean, std, *planes.min(dim=-1), *planes.max(dim=-1)]

    items = torch.randn(images, 3, side * side, device="cuda")
    return Trial(
        lambda: nine(items),
        lambda found: all(
            torch.allclose(result.double(), expected.double(), rtol=1e-3, atol=1e-2)
            for result, expected in zip(found, nine(items.double()), strict=True)
        ),
    )


def on_squares(work: Callable[[Any, Any], Any], side: int) -> Trial:
    a, b = torch.rand(2, side, side, device="cuda")
    return Trial(
        lambda: work(a, b),
        lambda found: torch.allclose(found.double(), work(a.double(), b.double())),
    )


def search(queries: int, gallery: int, width: int, k: int, cosine: int) -> Trial:
    def unit(vectors: Any) -> Any:
        return torch.nn.functional.normalize(vectors) if cosine else vectors

    rows = unit(torch.randn(gallery, width, device="cuda", dtype=torch.float16))
    asked = torch.randn(queries, width, device="cuda", dtype=torch.float16)
    return Trial(
        lambda: torch.topk(unit(asked) @ rows.T, k),
        lambda found: torch.allclose(
            found.values.float(), (unit(asked.float()) @ rows.float().T).topk(k).values, rtol=5e-3
        ),
    )


def random_bytes(*shape: int) -> Any:
    return torch.randint(256, shape, dtype=torch.uint8, device="cuda")


def resize_trial(
    work: Callable[..., Any], inputs: list[Any], tolerance: float, compiled: bool = False
) -> Trial:
    """The check is the same work on the first frame, on the CPU."""
    expected = work(*(planes[:1].cpu() for planes in inputs)).double()
    timed = torch.compile(work, dynamic=False) if compiled else work
    return Trial(
        lambda: timed(*inputs),
        lambda found: bool((found[:1].cpu().double() - expected).abs().max() <= tolerance),
    )


def interpolate(
    planes: Any, height: int, width: int, cubic: int = 0, antialias: bool = False
) -> Any:
    mode = "bicubic" if cubic else "bilinear"
    return torch.nn.functional.interpolate(
        planes.float(), (height, width), mode=mode, antialias=antialias
    )


def upright(images: Any, turned: int) -> Any:
    return images.mT.contiguous() if turned else images


def letterbox(planes: Any, side: int, pad_value: float, options: dict[str, int]) -> Any:
    if not options.get("bare"):
        spare = side - planes.shape[2]
        borders = (0, 0, spare // 2, spare - spare // 2)
        planes = torch.nn.functional.pad(planes, borders, value=pad_value)
    return upright(planes, options.get("turned", 0))


def letterbox_yuv(
    layout: str, frames: int, width: int, height: int, side: int, bits: int, **options: int
) -> Trial:
    rows, cubic = round(height * side / width), options.get("cubic", 0)
    unit = 256 if layout == "p010" else 1

    def work(luma: Any, chroma: Any) -> Any:
        y = (interpolate(luma, rows, side, cubic) - 16 * unit) / (219 * unit)
        u, v = ((interpolate(chroma, rows, side, cubic) - 128 * unit) / (224 * unit)).split(
            1, dim=1
        )
        rgb = torch.cat([y + 1.5748 * v, y - 0.1873 * u - 0.4681 * v, y + 1.8556 * u], dim=1)
        dtype = torch.float16 if bits == 16 else torch.float32
        return letterbox(rgb.clamp(0, 1).to(dtype), side, 114 / 255, options)

    def samples(*shape: int) -> Any:
        return (
            random_bytes(*shape[:-1], 2 * shape[-1]).view(torch.uint16)
            if unit > 1
            else random_bytes(*shape)
        )

    half = ((height + 1) // 2, (width + 1) // 2)
    chroma = (
        samples(frames, 2, *half)
        if layout == "i420"
        else samples(frames, *half, 2).permute(0, 3, 1, 2)
    )
    planes = [samples(frames, 1, height, width), chroma]
    return resize_trial(work, planes, 1 / 255, bool(options.get("compiled")))


def compiled_nv12(compile_too: int = 0, **parameters: int) -> Trial | None:
    """Only for the rows that ask, as each shape takes seconds to compile."""
    return letterbox_yuv("nv12", compiled=1, **parameters) if compile_too else None


def letterbox_rgb(
    frames: int, width: int, height: int, side: int, bits: int, **options: int
) -> Trial:
    rows, cubic = round(height * side / width), options.get("cubic", 0)

    def work(pixels: Any) -> Any:
        resized = interpolate(pixels.permute(0, 3, 1, 2), rows, side, cubic)
        levels = resized.clamp(0, 255) if cubic else resized
        images, pad = (
            (levels.round().to(torch.uint8), 114) if bits == 8 else (levels / 255, 114 / 255)
        )
        return letterbox(images, side, pad, options)

    return resize_trial(work, [random_bytes(frames, height, width, 3)], 1 if bits == 8 else 1 / 255)


def antialias(frames: int, width: int, height: int, side: int, **options: int) -> Trial:
    cubic, turned = options.get("cubic", 0), options.get("turned", 0)
    return resize_trial(
        lambda planes: upright(
            interpolate(planes, side, side, cubic, antialias=True) / 255, turned
        ),
        [random_bytes(frames, 3, height, width)],
        1 / 255,
    )


def regions_in(width: int, height: int, count: int) -> tuple[Any, Any, Any, Any]:
    """Those of resize.cpp: their left, top, width and height."""
    i = torch.arange(count, device="cuda")
    wide, tall = 60 + i * 97 % 341, 60 + i * 211 % 341
    return i * 613 % (width - wide), i * 389 % (height - tall), wide, tall


def roi_align(frames: int, width: int, height: int, side: int, **options: int) -> Trial | None:
    """From frames that are already planar RGB in float16."""
    if not importlib.util.find_spec("torchvision"):
        return None
    ops = importlib.import_module("torchvision.ops")
    i = torch.arange(options["regions"], device="cuda")
    left, top, wide, tall = regions_in(width, height, len(i))
    boxes = torch.stack([i % frames, left, top, left + wide, top + tall], 1).half()
    levels = torch.rand(frames, 3, 1, 1, device="cuda", dtype=torch.float16)
    planes = levels.repeat(1, 1, height, width)
    return Trial(
        lambda: ops.roi_align(planes, boxes, side, aligned=True),
        lambda found: bool((found[..., 8:-8, 8:-8] - levels[i % frames]).abs().max() < 0.01),
    )


def detect(batch: int, objects: int, is_batched: bool) -> Trial | None:
    """Decodes the head of detect.cpp, and suppresses image by image or all at once."""
    if not importlib.util.find_spec("torchvision"):
        return None
    ops = importlib.import_module("torchvision.ops")
    head = 0.05 * torch.rand(batch, 84, 8400, device="cuda")
    views = torch.arange(10 * objects, device="cuda")
    seen, anchors = views // 10, views * 8400 // len(views)
    noise = torch.rand(3, batch, len(views), device="cuda")
    head[:, 0, anchors] = 16 + 32 * (seen % 20) + noise[0]
    head[:, 1, anchors] = 16 + 32 * (seen // 20) + noise[1]
    head[:, 2:4, anchors] = 28
    head[:, 4 + seen % 80, anchors] = 0.3 + 0.7 * noise[2]

    def work() -> list[Any]:
        scores, classes = head[:, 4:].max(1)
        passes = scores > 0.25
        boxes = ops.box_convert(head[:, :4].mT, "cxcywh", "xyxy")
        if is_batched:
            groups = classes + 80 * torch.arange(batch, device="cuda")[:, None]
            chosen = boxes[passes]
            return [chosen[ops.batched_nms(chosen, scores[passes], groups[passes], 0.7)]]
        found = []
        for i in range(batch):
            places = passes[i].nonzero()[:, 0]
            chosen = boxes[i, places]
            apart = chosen + 7680 * classes[i, places, None]
            found.append(chosen[ops.nms(apart, scores[i, places], 0.7)])
        return found

    return Trial(work, lambda found: sum(map(len, found)) == batch * objects)


# For each family, its contenders by name. Each makes a Trial of a row's parameters, or None.
FAMILIES: dict[str, dict[str, Callable[..., Any]]] = {
    "letterbox_nv12": {"torch": partial(letterbox_yuv, "nv12"), "torch.compile": compiled_nv12},
    "letterbox_i420": {"torch": partial(letterbox_yuv, "i420")},
    "letterbox_p010": {"torch": partial(letterbox_yuv, "p010")},
    "letterbox_rgb": {"torch": letterbox_rgb},
    "antialias": {"torch": antialias},
    "regions": {"roi_align": roi_align},
    "sort": {"torch": sort},
    "top_k": {"torch": top_k},
    "detect": {
        "torchvision: nms": partial(detect, is_batched=False),
        "torchvision: batched_nms": partial(detect, is_batched=True),
    },
    "statistics": {"torch": nine_statistics},
    "add": {"torch": partial(on_squares, torch.add)},
    "dot": {"torch": partial(on_squares, lambda a, b: a.ravel().dot(b.ravel()))},
    "transpose": {"torch": partial(on_squares, lambda a, _: a.T.contiguous())},
    "search": {"torch": search},
}
