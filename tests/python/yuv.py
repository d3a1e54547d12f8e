"""Reads raw 4:2:0 frames, laid out as GStreamer does by default, as RGB in float64."""

import numpy as np

# For each format: its depth, the unused low bits of a word, and whether U and V share a plane.
FORMATS = {
    "I420": (8, 0, False),
    "NV12": (8, 0, True),
    "I420_10LE": (10, 0, False),
    "P010_10LE": (10, 6, True),
}
# Caps give a colorimetry by name, or as range:matrix:transfer:primaries.
FULL, LIMITED = 1, 2
BT709, BT601, BT2020 = 3, 4, 6
NAMED_MATRICES = {"bt709": BT709, "bt601": BT601, "bt2020": BT2020, "bt2100": BT2020}
KR_KB = {BT709: (0.2126, 0.0722), BT601: (0.299, 0.114), BT2020: (0.2627, 0.0593)}
# Whether chroma lies on the first luma column, and on the first luma row.
COSITED = {
    "jpeg": (False, False),
    "mpeg2": (True, False),
    "cosited": (True, True),
    "dv": (True, True),
}


def is_high_definition(caps):
    """By this GStreamer decides what the caps leave open."""
    return int(caps["height"]) > 576


def range_and_matrix(caps):
    text = caps.get("colorimetry", "0:0:0:0")
    if ":" not in text:
        return LIMITED, NAMED_MATRICES[text.split("-")[0]]
    levels, matrix, _, _ = map(int, text.split(":"))
    return levels or LIMITED, matrix or (BT709 if is_high_definition(caps) else BT601)


def read_planes(file, caps):
    depth, shift, interleaved = FORMATS[caps["format"]]
    word = np.dtype("<u2" if depth > 8 else "u1")

    def read(rows, columns):
        stride = columns + -columns % (4 // word.itemsize)
        plane = np.fromfile(file, word, rows * stride).reshape(rows, stride)
        return (plane[:, :columns] >> shift).astype(np.float64)

    width, height = int(caps["width"]), int(caps["height"])
    rows, columns = (height + 1) // 2, (width + 1) // 2
    luma = read(2 * rows, width)[:height]
    if not interleaved:
        return luma, read(rows, columns), read(rows, columns)
    chroma = read(rows, 2 * columns)
    return luma, chroma[:, 0::2], chroma[:, 1::2]


def upsample_rows(plane, count, cosited):
    positions = (np.arange(count) / 2 - (0 if cosited else 0.25)).clip(0, len(plane) - 1)
    above, below = np.floor(positions).astype(int), np.ceil(positions).astype(int)
    return plane[above] + (plane[below] - plane[above]) * (positions - above)[:, None]


def read_as_rgb(file, caps):
    """The next frame as [H,W,3], from 0 to 255. `caps` maps each field to its text."""
    y, *chroma = read_planes(file, caps)
    site = caps.get("chroma-site", "mpeg2" if is_high_definition(caps) else "jpeg")
    cosited_x, cosited_y = COSITED[site]
    u, v = (
        upsample_rows(upsample_rows(plane.T, y.shape[1], cosited_x).T, y.shape[0], cosited_y)
        for plane in chroma
    )

    step = 2 ** (FORMATS[caps["format"]][0] - 8)
    levels, matrix = range_and_matrix(caps)
    if levels == FULL:
        black, luma_span, chroma_span = 0, 256 * step - 1, 256 * step - 1
    else:
        black, luma_span, chroma_span = 16 * step, 219 * step, 224 * step
    kr, kb = KR_KB[matrix]
    luma = (y - black) / luma_span
    red = luma + 2 * (1 - kr) * (v - 128 * step) / chroma_span
    blue = luma + 2 * (1 - kb) * (u - 128 * step) / chroma_span
    green = (luma - kr * red - kb * blue) / (1 - kr - kb)
    return 255 * np.dstack([red, green, blue]).clip(0, 1)
