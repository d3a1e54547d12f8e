"""Which Debian or Ubuntu package has what pip cannot bring."""

import contextlib
import difflib
import re
from collections.abc import Iterable, Iterator

LIBRARIES = {
    "libgstreamer1.0-0": "libgstreamer libgstbase libglib libgobject",
    "libgstreamer-plugins-base1.0-0": "libgstvideo libgstrtsp libgsttag",
    "libgstreamer-plugins-bad1.0-0": "libgstcuda libgstanalytics",
    "libgomp1": "libgomp",
    "libhwy1": "libhwy libhwy_contrib",
    "libpng16-16": "libpng16",
    "libpangoft2-1.0-0": "libpango libpangoft2",
    "ffmpeg": "libav(codec|format|util) libswscale",
    "libturbojpeg0-dev": "libturbojpeg",
    "libvips42": "libvips",
}
PLUGINS = {
    "gstreamer1.0-plugins-base": "app.* decodebin.* parsebin uridecodebin.* raw.*parse"
    " video(testsrc|convert.*|scale|rate)",
    "gstreamer1.0-plugins-good": "(jpeg|png|vp[89])(dec|enc) (qt|avi|matroska|multipart)(de)?mux"
    " rtp.* rtspsrc souphttpsrc v4l2src multifile.* imagefreeze videoflip deinterlace",
    "gstreamer1.0-plugins-bad": "(h26[45]|jpeg|av1|vp9)parse tsdemux nv.*(dec|enc)"
    " cuda(upload|download|convert.*|scale)",
    "gstreamer1.0-plugins-ugly": "x264enc",
    "gstreamer1.0-libav": "av(dec|enc)_.*",
}
USUAL_PLUGINS = " ".join(package for package in PLUGINS if not package.endswith("ugly"))


def package_of(name: str, packages: dict[str, str]) -> str | None:
    for package, patterns in packages.items():
        if re.fullmatch(patterns.replace(" ", "|"), name):
            return package
    return None


def advice(packages: str) -> str:
    return f"On Debian or Ubuntu: apt install {packages}"


def nearest(name: str, names: Iterable[str]) -> str:
    """A question about the likeliest of the names. Empty if none is near."""
    near = difflib.get_close_matches(name.replace("_", "-"), list(names), n=1, cutoff=0.75)
    return f"Did you mean {near[0]}?" if near else ""


def explain_missing_element(name: str, installed: Iterable[str]) -> str:
    if package := package_of(name, PLUGINS):
        return f"GStreamer has no element {name}. {advice(package)}"
    if hint := nearest(name, installed):
        return f"GStreamer has no element {name}. {hint}"
    return f"GStreamer has no element {name}. Check its spelling. {advice(USUAL_PLUGINS)}"


@contextlib.contextmanager
def naming_missing_library() -> Iterator[None]:
    """Turns the loader's complaint into one that says what to install."""
    try:
        yield
    except (ImportError, RuntimeError) as error:
        missing = re.search(r"(lib\w+)[-.\d]*\.so[.\d]*(?=: cannot open)", str(error))
        if missing and (package := package_of(missing[1], LIBRARIES)):
            raise ImportError(f"cudatensor needs {missing[0]}. {advice(package)}") from error
        raise
