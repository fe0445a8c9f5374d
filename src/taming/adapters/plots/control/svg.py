"""A small time plot as SVG, which needs neither a script nor matplotlib."""

import html
import math
from collections.abc import Iterator

import numpy as np

from taming.adapters.plots.control.curves import Panel
from taming.model.pose import Array

_HEIGHT, _LEFT, _RIGHT, _TOP, _BOTTOM = 160, 58, 12, 20, 20


def chart(panel: Panel, end: float, width: int = 380) -> str:
    """The report's script moves the line `cursor` across the rectangle `area`."""
    (low, high), end = panel.bounds(), end or 1.0
    right, bottom = width - _RIGHT, _HEIGHT - _BOTTOM

    def x(t: Array | float) -> Array:
        return np.asarray(_LEFT + t / end * (right - _LEFT))

    def y(value: Array | float) -> Array:
        return np.asarray(bottom - (value - low) / (high - low) * (bottom - _TOP))

    marks = [f'<text class="title" x="{_LEFT}" y="12">{html.escape(panel.title)}</text>']
    for value, text in ticks(low, high):
        marks.append(f'<path class="grid" d="M{_LEFT} {y(value):.1f}H{right}"/>')
        marks.append(f'<text class="y" x="{_LEFT - 5}" y="{y(value) + 3.5:.1f}">{text}</text>')
    for value, text in ticks(0, end):
        marks.append(f'<text class="x" x="{x(value):.1f}" y="{bottom + 14}">{text} s</text>')
    for curve in panel.curves:
        points = " ".join(map("{:.1f},{:.1f}".format, x(curve.t).tolist(), y(curve.y).tolist()))
        marks.append(f'<polyline class="{curve.style}" stroke="{curve.color}" points="{points}"/>')
    box = f'x="{_LEFT}" y="{_TOP}" width="{right - _LEFT}" height="{bottom - _TOP}"'
    marks.append(f'<path class="cursor" d="M{_LEFT} {_TOP}V{bottom}"/><rect class="area" {box}/>')
    return f'<svg viewBox="0 0 {width} {_HEIGHT}" role="img">{"".join(marks)}</svg>'


def ticks(low: float, high: float) -> Iterator[tuple[float, str]]:
    """Yield three to six round values, with labels that tell them apart."""
    power = 10.0 ** math.floor(math.log10((high - low) / 5))
    step = next(d * power for d in (1, 2, 5, 10) if (high - low) / (d * power) <= 5.5)
    digits = -math.floor(math.log10(step) + 1e-9)
    style = f".{max(digits, 0)}f" if digits > -6 else ".3g"
    for k in range(math.ceil(low / step - 1e-9), math.floor(high / step + 1e-9) + 1):
        yield k * step, f"{k * step:z{style}}".replace("-", "−")
