"""A run as an SVG chart: for each row on the GPU, our speed over that of its best peer."""

import math
from html import escape

from results import Run
from tables import measured_rows

SHOWN = tuple("RSKTP")
WIDTH, TOP, PITCH, BOTTOM = 900, 56, 19, 30
BARS_LEFT, BARS_RIGHT = 440, 750
INK, FAINT, AHEAD, BEHIND = "#1f2328", "#d0d7de", "#1a7f37", "#cf222e"


def text(x: float, y: float, words: str, anchor: str = "start", weight: str = "normal") -> str:
    style = f'text-anchor="{anchor}" font-weight="{weight}"'
    return f'<text x="{x:.0f}" y="{y:.0f}" {style}>{escape(words)}</text>'


def box(left: float, top: float, width: float, height: float, color: str) -> str:
    place = f'x="{left:.0f}" y="{top:.0f}" width="{width:.0f}" height="{height:.0f}"'
    return f'<rect {place} fill="{color}"/>'


def draw(run: Run) -> str:
    bars = [
        (row, speedup, run.results[row.name].best_peer())
        for row in measured_rows(run)
        if row.name.startswith(SHOWN) and (speedup := run.results[row.name].speedup())
    ]
    # The scale counts doublings, and bars start at 1, where the peer stands.
    doublings = [0.0, *(math.log2(speedup) for _, speedup, _ in bars)]
    first, last = math.floor(min(doublings)), math.floor(max(doublings)) + 1
    bottom = TOP + PITCH * len(bars)

    def x_of(speedup: float) -> float:
        return BARS_LEFT + (BARS_RIGHT - BARS_LEFT) * (math.log2(speedup) - first) / (last - first)

    parts = [
        box(0, 0, WIDTH, bottom + BOTTOM, "white"),
        text(12, 22, "cudatensor's speed over that of the best peer", weight="bold"),
        text(12, 40, f"{run.card()}; the scale is logarithmic"),
    ]
    for tick in (2.0**doubling for doubling in range(first, last + 1)):
        parts.append(box(x_of(tick), TOP, 1, bottom - TOP, INK if tick == 1 else FAINT))
        parts.append(text(x_of(tick), bottom + 16, f"{tick:g} ×", "middle"))
    for place, (row, speedup, peer) in enumerate(bars):
        top = TOP + PITCH * place
        left, right = sorted([x_of(1), x_of(speedup)])
        parts += [
            text(12, top + 14, row.name, weight="bold"),
            text(46, top + 14, row.work),
            box(left, top + 3, right - left, PITCH - 6, AHEAD if speedup >= 1 else BEHIND),
            text(right + 6, top + 14, f"{speedup:.2f} × {peer}"),
        ]
    size = f'width="{WIDTH}" height="{bottom + BOTTOM}" viewBox="0 0 {WIDTH} {bottom + BOTTOM}"'
    font = f'font-family="Helvetica, Arial, sans-serif" font-size="12" fill="{INK}"'
    return "\n".join(
        [f'<svg xmlns="http://www.w3.org/2000/svg" {size} {font}>', *parts, "</svg>\n"]
    )
