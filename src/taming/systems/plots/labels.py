"""A system's names as a paper would print them: theta2 as θ₂, with its unit where that is known."""

import math
import re
from typing import Any

from matplotlib.ticker import AutoLocator, MultipleLocator, ScalarFormatter

from taming.plotting.style import literal
from taming.systems.system import System

_GREEK = "alpha|beta|gamma|delta|epsilon|theta|kappa|lambda|mu|nu|rho|sigma|tau|phi|psi|omega|Omega"
_SYMBOL = re.compile(rf"(?:({_GREEK})|([A-Za-z]))_?([0-9]*)")


def symbol(name: str) -> str:
    """Return `name` as mathematics if it is a letter with an index, and otherwise as it is."""
    tex = _tex(name)
    return literal(name) if tex is None else f"${tex}$"


def label(system: System, name: str) -> str:
    return f"{symbol(name)} [{unit}]" if (unit := unit_of(system, name)) else symbol(name)


def setting(system: System, name: str, value: float) -> str:
    """Return "name = value", with an angle in degrees."""
    number = f"{math.degrees(value):.6g}°" if name in system.angles else f"{value:.6g}"
    return f"{symbol(name)} = {number.replace('-', '−')}"


def unit_of(system: System, name: str) -> str:
    return "rad" if name in system.angles else system.units.get(name, "")


def name_axis(axis: Any, system: System, name: str) -> None:
    """Label an axis that shows the quantity `name`, once its data are drawn."""
    axis.set_label_text(label(system, name))
    low, high = axis.get_view_interval()
    if abs(high - low) < 1e-10 * abs(high):  # A constant, whose rounding would fill the axis.
        axis.set_view_interval(0.95 * low, 1.05 * low)
    if name in system.angles:
        _mark_right_angles(axis)


def name_input(axis: Any, system: System, name: str) -> None:
    """Label an axis that tells runs apart: by a parameter, or by a state at the start."""
    name_axis(axis, system, name)
    if name in system.states:
        axis.set_label_text(f"{label(system, name)} at the start")


def _mark_right_angles(axis: Any) -> None:
    """Put the ticks of an angle's axis at multiples of π/2, for as long as its range suits them."""
    low, high = sorted(axis.get_view_interval())
    if _suits_right_angles(low, high) and min(-low, high) > 0.7 * math.pi:
        axis.set_view_interval(-math.pi, math.pi)  # Nearly a whole turn reads better as one.
    axis.set_major_locator(_AngleLocator())
    axis.set_major_formatter(_AngleFormatter())


def _suits_right_angles(low: float, high: float) -> bool:
    return 1.4 * math.pi < abs(high - low) < 4.5 * math.pi


class _AngleLocator(AutoLocator):
    def tick_values(self, vmin: float, vmax: float) -> Any:
        if _suits_right_angles(vmin, vmax):
            return MultipleLocator(math.pi / 2).tick_values(vmin, vmax)
        return super().tick_values(vmin, vmax)


class _AngleFormatter(ScalarFormatter):
    def __init__(self) -> None:
        super().__init__(useOffset=False)

    def __call__(self, x: float, pos: int | None = None) -> str:
        count = round(2 * x / math.pi)
        on_a_tick = math.isclose(x, count * math.pi / 2, abs_tol=1e-9)
        if on_a_tick and self.axis and _suits_right_angles(*self.axis.get_view_interval()):
            return _right_angles(count)
        return super().__call__(x, pos)


def _right_angles(count: int) -> str:
    factor, half = (count, "/2") if count % 2 else (count // 2, "")
    return f"${ {1: '', -1: '-'}.get(factor, factor) }\\pi{half}$" if count else "0"


def _tex(name: str) -> str | None:
    if match := _SYMBOL.fullmatch(name):
        letter = f"\\{match[1]}" if match[1] else match[2]
        return f"{letter}_{{{match[3]}}}" if match[3] else letter
    if name.endswith("_dot") and (inner := _tex(name.removesuffix("_dot"))):
        return f"\\dot{{{inner}}}"
    if name.startswith("p_") and (inner := _tex(name.removeprefix("p_"))):
        return f"p_{{{inner}}}"
    return None
