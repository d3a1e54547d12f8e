"""The rows of the benchmark, and their targets."""

from dataclasses import dataclass
from enum import StrEnum

from targets import (
    Faster,
    Linear,
    Lossless,
    NearFloor,
    NearLaunch,
    NearLimit,
    NearPeer,
    Prompt,
    Soon,
    Target,
    Within,
)


class Suite(StrEnum):
    """Rows that are measured in one way, and share a table."""

    KERNELS = "kernels"
    PIPELINES = "pipelines"
    DETECTION = "detection"
    MODELS = "models"
    FILES = "files"
    TRACKING = "tracking"
    OVERLAY = "overlay"
    CAMERAS = "cameras"
    LIVE = "live"
    GROWTH = "growth"
    CPU = "cpu"
    FILES_ON_CPU = "files-on-cpu"


@dataclass(frozen=True)
class Row:
    """`family` names the contenders, which get `parameters`.

    They are in kernel_bench, torch_peers.py and cpu_peers.py, or else in pipelines.py.
    """

    name: str
    work: str
    family: str
    parameters: dict[str, int]
    target: Target
    suite: Suite = Suite.KERNELS


def sort(name: str, rows: int, length: int, target: Target) -> Row:
    work = f"stable argsort of {rows:,} × {length:,}"
    return Row(name, work, "sort", {"rows": rows, "length": length}, target)


def top_k(name: str, k: int, rows: int, length: int, target: Target) -> Row:
    work = f"sorted top {k} of {rows:,} × {length:,}"
    return Row(name, work, "top_k", {"rows": rows, "length": length, "k": k}, target)


def resize(name: str, work: str, family: str, target: Target, **changes: int) -> Row:
    parameters = {"frames": 32, "width": 1920, "height": 1080, "side": 640, "bits": 32}
    return Row(name, work, family, parameters | changes, target)


def search(name: str, work: str, cosine: int) -> Row:
    parameters = {"queries": 32, "gallery": 1_000_000, "width": 512, "k": 5, "cosine": cosine}
    return Row(name, work, "search", parameters, Faster(1, "torch"))


def pipeline(name: str, work: str, family: str, target: Target, **parameters: int) -> Row:
    """`frames` is for each of the `streams`."""
    return Row(name, work, family, parameters, target, Suite.PIPELINES)


def detection(name: str, work: str, batch: int, objects: int, target: Target) -> Row:
    return Row(name, work, "detect", {"batch": batch, "objects": objects}, target, Suite.DETECTION)


def model(name: str, work: str, family: str, streams: int, frames: int, target: Target) -> Row:
    return Row(name, work, family, {"streams": streams, "frames": frames}, target, Suite.MODELS)


def files(name: str, work: str, family: str, parameters: dict[str, int], target: Target) -> Row:
    return Row(name, work, family, parameters, target, Suite.FILES)


def on_cpu(name: str, work: str, like: Row, target: Target, **changes: int) -> Row:
    return Row(name, work, like.family, like.parameters | changes, target, Suite.CPU)


NV12 = "letterbox_nv12"
LARGER = {"width": 2688, "height": 1520}
COMPILE = {"compile_too": 1}

KERNELS = [
    resize("R1", "32 × 1080p NV12 to a 640² letterbox, float32", NV12, NearFloor(1.25), **COMPILE),
    resize("R2", "the same from 2688×1520", NV12, NearFloor(1.25), **LARGER, **COMPILE),
    resize("R2h", "R2 in float16", NV12, NearFloor(1.25), bits=16, **LARGER),
    resize("R3", "R1 with one frame", NV12, NearLaunch(floors=1.25), frames=1),
    resize(
        "R4",
        "32 × 1080p RGB to a 640² letterbox, uint8 (NPP: no borders)",
        "letterbox_rgb",
        Faster(1.5, needs="NPP"),
        bits=8,
    ),
    resize("R4b", "R4 from 2688×1520", "letterbox_rgb", Faster(1.5, needs="NPP"), bits=8, **LARGER),
    resize(
        "R5",
        "32 × 1080p planar RGB to 224², antialiased, float32",
        "antialias",
        NearFloor(1.5),
        side=224,
    ),
    resize(
        "R6",
        "256 regions of 60 to 400 pixels, from 32 × 1080p NV12, to 224², antialiased, float16",
        "regions",
        NearFloor(1.5),
        side=224,
        bits=16,
        regions=256,
    ),
    resize(
        "R7",
        "32 × 1080p NV12 by `preset=clip`, float16",
        "clip",
        NearFloor(2.5),
        side=224,
        bits=16,
        short_side=224,
        cubic=1,
    ),
    sort("S1", 4, 40, Faster(1.2)),
    sort("S2", 65_536, 80, Faster(1.5)),
    sort("S3", 32, 1_000, Faster(1.3)),
    sort("S4", 4_096, 1_000, Faster(1.5)),
    sort("S5", 32, 8_400, Faster(2)),
    sort("S6", 8, 409_600, Faster(1.5)),
    sort("S7", 1, 2_073_600, Faster(1, "CUB")),
    top_k("K1", 5, 32, 1_000, NearLaunch(microseconds=2)),
    top_k("K2", 5, 4_096, 1_000, NearLaunch(floors=1.25)),
    top_k("K3", 300, 32, 8_400, Faster(4)),
    top_k("K4", 300, 32, 672_000, NearFloor(1.5)),
    Row(
        "T1",
        "nine statistics of 32 × 3 × 640² (CUB: the sum alone)",
        "statistics",
        {"images": 32, "side": 640},
        NearFloor(1.25),
    ),
    Row("A1", "add 64 Mi float32", "add", {"side": 8192}, NearFloor(1.15)),
    Row("A2", "dot product of 64 Mi float32", "dot", {"side": 8192}, NearFloor(1.15)),
    Row("A3", "transpose 8,192² float32", "transpose", {"side": 8192}, NearFloor(1.15)),
    Row(
        "A4",
        "an expression: 8K RGB to three float32 planes at half size, in one launch",
        "planes",
        {"width": 7680, "height": 4320},
        NearPeer(1.1, "by hand"),
    ),
    search("M4", "top 5 of 32 queries among 1,000,000 × 512 float16, by dot product", cosine=0),
    search("M5", "the same by cosine (torch: the gallery normalised beforehand)", cosine=1),
]

PIPELINES = [
    pipeline("P1", "1 stream already on the card", "on_card", Faster(1), streams=1, frames=50_000),
    pipeline(
        "P2",
        "16 streams already on the card",
        "on_card",
        Faster(1.2),
        streams=16,
        frames=5_000,
    ),
    pipeline(
        "P3", "1 stream from system memory", "from_host", Faster(1.5), streams=1, frames=2_000
    ),
    pipeline(
        "P3p",
        "P3 from a source that takes no pool",
        "from_host",
        Faster(1),
        streams=1,
        frames=1_000,
        pageable=True,
    ),
    pipeline(
        "P4", "16 streams from system memory", "from_host", Faster(3.5), streams=16, frames=300
    ),
    pipeline(
        "P5",
        "16 H.264 streams; ours in float16, with statistics and top 5",
        "decoded",
        NearLimit(0.97),
        streams=16,
        frames=1_200,
    ),
]

DETECTION = [
    detection(
        "N1", "[32,84,8400]: 30 objects a frame, each seen by ten anchors", 32, 30, NearFloor(2)
    ),
    detection("N2", "the same with 300 objects a frame", 32, 300, Faster(100)),
    detection("N3", "N1 with one frame", 1, 30, Faster(25)),
]

MODELS = [
    model("I1", "16 H.264 streams of 1080p", "decoded", 16, 1_200, NearLimit(0.95)),
    model("I2", "32 streams already on the card", "on_card", 32, 600, NearLimit(0.88)),
    model("I3", "1 stream, one frame at a time", "on_card", 1, 2_000, Soon(0.15)),
]

SMALL_JPEGS = {"files": 10_000, "width": 500, "height": 375}
SHORT_VIDEOS = {"files": 200, "seconds": 10, "count": 8}
LARGE_JPEGS = SMALL_JPEGS | {"width": 1920, "height": 1080}
LONG_VIDEO = {"files": 1, "seconds": 120, "count": 25}
FILES = [
    files("D1", "a folder of 10,000 JPEGs of 500×375", "pictures", SMALL_JPEGS, NearLimit(0.8)),
    files("D2", "the same at 1920×1080", "pictures", LARGE_JPEGS, NearLimit(0.8)),
    files("D3", "`count=25` of one 1080p file of 120 s", "videos", LONG_VIDEO, Faster(10)),
    files(
        "D4", "`count=8` of each of 200 such files of 10 s", "videos", SHORT_VIDEOS, NearLimit(0.6)
    ),
]
FILES_ON_CPU = [
    Row("C4", "D1's work", "pictures", SMALL_JPEGS, Faster(1.5), Suite.FILES_ON_CPU),
    Row(
        "C5",
        "D4's work, on 20 files",
        "videos",
        SHORT_VIDEOS | {"files": 20},
        Faster(1),
        Suite.FILES_ON_CPU,
    ),
]

TRACKING = Row("V1", "a frame of MOT17-02's detections", "track", {}, Faster(30), Suite.TRACKING)

OVERLAY = Row(
    "V2",
    "a 1080p mosaic of 16 × 1080p NV12, with 30 labelled boxes each",
    "mosaic",
    {"boxes": 30},
    Within(100),
    Suite.OVERLAY,
)

CAMERAS = [
    Row(
        "L1",
        "128 cameras for 60 s",
        "rtsp",
        {"cameras": 128, "steady": 128, "seconds": 60, "outages": 0},
        Prompt(100, 15),
        Suite.CAMERAS,
    ),
    Row(
        "L2",
        "96 cameras, while 32 more are killed and return five times",
        "rtsp",
        {"cameras": 128, "steady": 96, "seconds": 1, "outages": 5},
        Lossless(),
        Suite.CAMERAS,
    ),
]

LIVE = Row(
    "P6",
    "128 H.264 cameras at 30 frames a second, for 60 s, in batches of 32",
    "cameras",
    {"cameras": 128, "seconds": 60},
    Prompt(35),
    Suite.LIVE,
)

GROWTH = [
    Row(name, work, family, {"streams": 16, "frames": batches}, Linear(), Suite.GROWTH)
    for name, work, family, batches in [
        ("G1", "P2, with statistics and top 5", "on_card", 500),
        ("G2", "P4, with statistics and top 5", "from_host", 100),
    ]
]

LIKE = {row.name: row for row in KERNELS + PIPELINES}
CPU = [
    on_cpu(
        "C1",
        "P3's pipeline, for each frame",
        LIKE["P3"],
        Faster(3, "videoconvertscale"),
        frames=400,
    ),
    on_cpu("C2", "R2 with one frame", LIKE["R2"], Faster(2, "OpenCV"), frames=1),
    on_cpu("C3s", LIKE["S4"].work, LIKE["S4"], Faster(2, "NumPy")),
    on_cpu("C3k", LIKE["K3"].work, LIKE["K3"], Faster(2, "NumPy")),
    on_cpu("C3t", "nine statistics of 32 × 3 × 640²", LIKE["T1"], Faster(2, "NumPy")),
]

ROWS = [
    *KERNELS,
    *PIPELINES,
    *DETECTION,
    *MODELS,
    *FILES,
    TRACKING,
    OVERLAY,
    *CAMERAS,
    LIVE,
    *GROWTH,
    *CPU,
    *FILES_ON_CPU,
]
