"""Draws ratios as an SVG of bars, which start at 1 on a logarithmic axis."""

import math
from collections.abc import Sequence
from html import escape
from typing import NamedTuple

WIDTH, ROW, TOP = 860, 15, 52
# Where the names of the cases end, the axis starts and ends, and the names of the peers start.
NAMES, LEFT, RIGHT, PEERS = 190, 230, 630, 690
FASTER, SLOWER = "#2a7f62", "#c0532f"


class Bar(NamedTuple):
    case: str
    against: str
    ratio: float


def text(x: float, y: float, content: str, style: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}"{style}>{escape(content)}</text>'


def draw(title: str, bars: Sequence[Bar]) -> str:
    doublings = [math.log2(bar.ratio) for bar in bars]
    low, high = math.floor(min([-1, *doublings])), math.ceil(max([1, *doublings]))
    bottom = TOP + ROW * len(bars)

    def across(doubling: float) -> float:
        return LEFT + (RIGHT - LEFT) * (doubling - low) / (high - low)

    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {bottom + ROW}" width="{WIDTH}" '
        'font-family="sans-serif" font-size="11">',
        '<rect width="100%" height="100%" fill="white"/>',
        text(12, 22, title, ' font-size="14" font-weight="bold"'),
        text(PEERS, TOP - 6, "Against", ' font-weight="bold"'),
    ]
    for tick in range(low, high + 1):
        parts.append(f'<path d="M{across(tick):.0f} {TOP}V{bottom}" stroke="{"#ddd" if tick else "#444"}"/>')
        parts.append(text(across(tick), TOP - 6, f"{2.0**tick:g}", ' text-anchor="middle"'))
    for index, (bar, doubling) in enumerate(zip(bars, doublings, strict=True)):
        y, (start, end) = TOP + ROW * index, sorted([across(0), across(doubling)])
        colour = FASTER if bar.ratio >= 1 else SLOWER
        parts += [
            text(NAMES, y + 11, bar.case, ' text-anchor="end"'),
            f'<rect x="{start:.1f}" y="{y + 2}" width="{end - start:.1f}" height="{ROW - 4}" fill="{colour}"/>',
            text(end + 5, y + 11, f"{bar.ratio:.2f}"),
            text(PEERS, y + 11, bar.against),
        ]
    return "\n".join([*parts, "</svg>\n"])
