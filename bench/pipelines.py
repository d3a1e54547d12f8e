"""The pipelines of the P rows, in gst-launch's words: 1080p NV12 to a 640² planar RGB letterbox."""

import re
import subprocess
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

WIDTH, HEIGHT, SIDE = 1920, 1080, 640
FRAME_BYTES = WIDTH * HEIGHT * 3 // 2
CLIP_FRAMES = 1_200

ON_CARD = "video/x-raw(memory:CUDAMemory)"
PICTURE = (
    f"videotestsrc num-buffers=1 ! video/x-raw,format=NV12,width={WIDTH},height={HEIGHT},"
    "colorimetry=bt709,chroma-site=mpeg2"
)
LETTERBOX = f"format=RGBP,width={SIDE},height={SIDE},pixel-aspect-ratio=1/1"
DOWNLOAD = "cudadownload ! video/x-raw"

# What a stream, by its number, ends in.
Sinks = Callable[[int], str]


def discard(_: int) -> str:
    return "fakesink"


def clip_in(folder: Path) -> Path:
    """The H.264 file, which is made at the first call."""
    clip = folder / "testsrc2.h264"
    if not clip.is_file():
        command = (
            f"ffmpeg -v error -f lavfi -i testsrc2=size={WIDTH}x{HEIGHT}:rate=30"
            f" -frames:v {CLIP_FRAMES} -c:v libx264 -b:v 800k -pix_fmt yuv420p -colorspace bt709"
            " -color_primaries bt709 -color_trc bt709 -f h264 -"
        )
        clip.write_bytes(subprocess.check_output(command.split()))
    return clip


def start_of(clip: Path, frames: int) -> Path:
    """A file with the clip's first pictures, each of which is one slice."""
    coded = clip.read_bytes()
    slices = [
        unit.start()
        for unit in re.finditer(b"\0\0\1.", coded, re.DOTALL)
        if unit[0][3] & 31 in (1, 5)
    ]
    start = clip.with_stem(f"{clip.stem}-{frames}")
    start.write_bytes(coded[: slices[frames]])
    return start


@dataclass(frozen=True)
class Workload:
    """`family` says where frames come from: "on_card", "from_host" or "decoded"."""

    family: str
    streams: int
    frames: int
    folder: Path
    on_cpu: bool = False
    analyzed: bool = False  # Ours gives float16, and also measures and ranks it.
    pageable: bool = False  # The source takes no pool from downstream.

    @property
    def peer_name(self) -> str:
        return "videoconvertscale" if self.on_cpu else "cudaconvertscale"

    def clip(self) -> Path:
        whole = clip_in(self.folder)
        return start_of(whole, self.frames) if self.frames < CLIP_FRAMES else whole

    def source(self) -> str:
        if self.family == "decoded":
            return f'filesrc location="{self.clip()}" ! h264parse ! nvh264dec ! {ON_CARD}'
        upload = f" ! cudaupload ! {ON_CARD}" if self.family == "on_card" else ""
        no_pool = " ! identity drop-allocation=true" if self.pageable else ""
        return f"{PICTURE}{upload}{no_pool} ! imagefreeze num-buffers={self.frames}"

    def sources_alone(self, sinks: Sinks = discard) -> str:
        return " ".join(f"{self.source()} ! {sinks(i)}" for i in range(self.streams))

    def peer(self, sinks: Sinks = discard) -> str:
        if self.on_cpu:
            chain = f"videoconvertscale n-threads=1 ! video/x-raw,{LETTERBOX}"
        else:
            upload = "cudaupload ! " if self.family == "from_host" else ""
            chain = f"{upload}cudaconvertscale ! {ON_CARD},{LETTERBOX}"
        return self.sources_alone(lambda i: f"{chain} ! {sinks(i)}")

    def ours(self, sink: str = "fakesink") -> str:
        on = f"backend={'cpu' if self.on_cpu else 'cuda'}"
        chain = f"cudaresize {on} width={SIDE} height={SIDE} keep-ratio=true keep-center=true"
        if self.analyzed:
            chain += f" dtype=float16 ! cudatensorstats {on}"
            chain += f" ! cudaargsort {on} axis=1 flatten=true order=descending k=5"
        else:
            chain += " dtype=uint8"
        source = f'cudaurisrc uri="{self.clip()}"' if self.family == "decoded" else self.source()
        if self.streams == 1:
            return f"{source} ! {chain} ! {sink}"
        batch = f"cudabatch name=b {on} batch-size={self.streams}"
        branches = " ".join(f"{source} ! b.sink_{i}" for i in range(self.streams))
        return f"{batch} ! {chain} ! {sink} {branches}"
