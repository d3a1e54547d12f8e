"""CV-CUDA's contenders. It draws no borders, so each writes the picture alone."""

from collections.abc import Callable
from typing import Any

import cvcuda  # type: ignore[import-not-found, unused-ignore]
import torch  # type: ignore[import-not-found, unused-ignore]
from torch_peers import Trial, interpolate, random_bytes, regions_in

NAME = "CV-CUDA"
VERSION = str(cvcuda.__version__)


def current_stream() -> Any:
    return cvcuda.as_stream(torch.cuda.current_stream())


def method(cubic: int) -> Any:
    return cvcuda.Interp.CUBIC if cubic else cvcuda.Interp.LINEAR


def checked(work: Callable[[], Any], found: Any, expected: Any, tolerance: float) -> Trial:
    """`found` is a view of the start of what `work` writes."""
    return Trial(work, lambda _: bool((found.cpu() - expected).abs().max() <= tolerance))


def fused_resize(pixels: Any, side: int, bits: int) -> tuple[Callable[[], Any], Any]:
    """The work, and its output as NCHW: interleaved bytes, or planar floats from 0 to 1."""
    frames, height, width, _ = pixels.shape
    rows, stream = round(height * side / width), current_stream()
    if bits == 8:
        images = torch.empty(frames, rows, side, 3, dtype=torch.uint8, device="cuda")
        target, images, scale = cvcuda.as_tensor(images, "NHWC"), images.permute(0, 3, 1, 2), 1.0
    else:
        images = torch.empty(frames, 3, rows, side, device="cuda")
        target, scale = cvcuda.as_tensor(images, "NCHW"), 1 / 255
    source = cvcuda.as_tensor(pixels, "NHWC")

    def work() -> None:
        cvcuda.resize_crop_convert_reformat_into(
            target, source, (side, rows), cvcuda.Interp.LINEAR, (0, 0), scale=scale, stream=stream
        )

    return work, images


def fused_rgb(
    frames: int, width: int, height: int, side: int, bits: int, **options: int
) -> Trial | None:
    if bits == 16 or options.get("cubic") or options.get("turned"):
        return None
    pixels = random_bytes(frames, height, width, 3)
    work, images = fused_resize(pixels, side, bits)
    level = 1 if bits == 8 else 1 / 255
    expected = interpolate(pixels[:1].cpu().permute(0, 3, 1, 2), images.shape[2], side)
    return checked(work, images[:1], expected * level, 2 * level)


def plain_rgb(
    frames: int, width: int, height: int, side: int, bits: int, cubic: int = 0, **options: int
) -> Trial | None:
    if bits != 8 or options.get("turned"):
        return None
    rows, stream = round(height * side / width), current_stream()
    pixels, images = random_bytes(frames, height, width, 3), random_bytes(frames, rows, side, 3)
    source, target = cvcuda.as_tensor(pixels, "NHWC"), cvcuda.as_tensor(images, "NHWC")
    expected = interpolate(pixels[:1].cpu().permute(0, 3, 1, 2), rows, side, cubic).clamp(0, 255)
    inside = (slice(1), slice(None), slice(4, -4), slice(4, -4))  # It has its own rule for edges.
    return checked(
        lambda: cvcuda.resize_into(target, source, method(cubic), stream=stream),
        images.permute(0, 3, 1, 2)[inside],
        expected[inside],
        2,
    )


def fused_nv12(
    frames: int, width: int, height: int, side: int, bits: int, **options: int
) -> Trial | None:
    """To RGB, and then the fused resize. Its colours are its own, so the frame checked is gray."""
    if bits != 32 or width % 2 or height % 2 or options.get("cubic") or options.get("turned"):
        return None
    planes = random_bytes(frames, height * 3 // 2, width, 1)
    planes[0, height:] = 128
    pixels, stream = random_bytes(frames, height, width, 3), current_stream()
    nv12, rgb = cvcuda.as_tensor(planes, "NHWC"), cvcuda.as_tensor(pixels, "NHWC")
    resize, images = fused_resize(pixels, side, bits)

    def work() -> None:
        code = cvcuda.ColorConversion.YUV2RGB_NV12
        cvcuda.advcvtcolor_into(rgb, nv12, code, cvcuda.ColorSpec.BT709, stream=stream)
        resize()

    expected = interpolate(planes[:1, :height].cpu().permute(0, 3, 1, 2), images.shape[2], side)
    return checked(work, images[:1], expected / 255, 2 / 255)


def antialias(
    frames: int, width: int, height: int, side: int, cubic: int = 0, **options: int
) -> Trial | None:
    """Each plane is an image to it, and its floats are not scaled."""
    if options.get("turned"):
        return None
    planes, stream = random_bytes(3 * frames, height, width, 1), current_stream()
    images = torch.empty(3 * frames, side, side, 1, device="cuda")
    source, target = cvcuda.as_tensor(planes, "NHWC"), cvcuda.as_tensor(images, "NHWC")
    expected = interpolate(planes[:1].cpu().permute(0, 3, 1, 2), side, side, cubic, antialias=True)
    return checked(
        lambda: cvcuda.hq_resize_into(
            target, source, antialias=True, interpolation=method(cubic), stream=stream
        ),
        images[0, 4:-4, 4:-4, 0],
        expected[0, 0, 4:-4, 4:-4],
        6,
    )


def regions(frames: int, width: int, height: int, side: int, **options: int) -> Trial:
    """From frames that are already packed RGB, to packed bytes."""
    count, stream = options["regions"], current_stream()
    pixels, images = random_bytes(frames, height, width, 3), random_bytes(count, side, side, 3)
    left, top, wide, tall = regions_in(width, height, count)
    boxes = [tuple(box) for box in torch.stack([top, left, top + tall, left + wide], 1).tolist()]
    sources, targets = cvcuda.TensorBatch(count), cvcuda.TensorBatch(count)
    sources.pushback([cvcuda.as_tensor(pixels[i % frames], "HWC") for i in range(count)])
    targets.pushback([cvcuda.as_tensor(image, "HWC") for image in images])
    y0, x0, y1, x1 = boxes[0]
    first = pixels[:1, y0:y1, x0:x1].cpu().permute(0, 3, 1, 2)
    return checked(
        lambda: cvcuda.hq_resize_into(
            targets, sources, antialias=True, roi=boxes, interpolation=method(0), stream=stream
        ),
        images[0, 4:-4, 4:-4, 0],
        interpolate(first, side, side, antialias=True)[0, 0, 4:-4, 4:-4],
        6,
    )


FAMILIES: dict[str, dict[str, Callable[..., Trial | None]]] = {
    "letterbox_nv12": {NAME: fused_nv12},
    "letterbox_rgb": {f"{NAME}: fused": fused_rgb, f"{NAME}: plain": plain_rgb},
    "antialias": {NAME: antialias},
    "regions": {NAME: regions},
}
