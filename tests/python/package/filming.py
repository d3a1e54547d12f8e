"""Clips whose frames carry their number, and RTSP cameras that play them."""

import contextlib

import numpy as np
from camera import mock_camera
from reading import ffmpeg

RATE, GROUP, SIDE = 25, 10, 160
CODINGS = {
    "h264": f"-c:v libx264 -g {GROUP} -sc_threshold 0 -bf 0",
    "h264-b": f"-c:v libx264 -g {GROUP} -sc_threshold 0 -b_strategy 0",
    "h265": f"-c:v libx265 -x265-params log-level=none:keyint={GROUP}:scenecut=0:open-gop=0",
}


def film(path, frames, flashes=(), coding="h264", options=""):
    """The top quarter shows the frame's number in eight bits. The rest is white in a flash."""
    numbers = np.arange(frames)[:, None]
    pixels = np.zeros((frames, SIDE, SIDE), np.uint8)
    pixels[:, : SIDE // 4] = 255 * (numbers >> np.arange(SIDE) * 8 // SIDE & 1)[:, None]
    pixels[list(flashes), SIDE // 4 :] = 255
    raw = f"-f rawvideo -pix_fmt gray -s {SIDE}x{SIDE} -r {RATE} -i -"
    ffmpeg(f"{raw} -pix_fmt yuv420p {CODINGS[coding]} {options} {path}", pixels.tobytes())
    return path


def number_of(gray):
    return int((gray[SIDE // 8, SIDE // 16 :: SIDE // 8] > 127) @ 2 ** np.arange(8))


def frames_in(path):
    decoded = ffmpeg(f"-xerror -i {path} -vsync passthrough -pix_fmt gray -f rawvideo -")
    return np.frombuffer(decoded, np.uint8).reshape(-1, SIDE, SIDE)


@contextlib.contextmanager
def playing(clip, coding="h264", scheme="rtsp", login=(), **variables):
    """Gives the URI and the server's process. Each client sees the Matroska clip from its start."""
    codec = coding[:4]
    footage = f"filesrc location={clip} ! matroskademux ! {codec}parse ! rtp{codec}pay name=pay0"
    with mock_camera(scheme, footage, *login, **variables) as (port, server):
        yield f"rtsp://127.0.0.1:{port}/video", server
