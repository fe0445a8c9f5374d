"""A system's names as a paper would print them: theta2 as θ₂, with its unit where that is known."""

import math
import re
from typing import Any

from matplotlib.ticker import FuncFormatter, MultipleLocator

from taming.plotting.style import literal
from taming.systems.builders.mechanics import MechanicalFlow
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
    units = dict.fromkeys(system.angles, "rad")
    if isinstance(system, MechanicalFlow):
        units |= {"t": "s", "energy": "J"}
        for q, qd, p in zip(*map(system.labels, ("q", "qd", "momenta")), strict=True):
            units |= {qd: "rad/s", p: "kg m²/s"} if q in system.angles else {}
    return units.get(name, "")


def mark_right_angles(axis: Any) -> None:
    """Put the ticks of an angle's axis at multiples of π/2, if its range suits them."""
    low, high = sorted(axis.get_view_interval())
    if 1.4 * math.pi < high - low < 4.5 * math.pi:
        if min(-low, high) > 0.7 * math.pi:  # Nearly a whole turn reads better as a whole one.
            axis.set_view_interval(-math.pi, math.pi)
        axis.set_major_locator(MultipleLocator(math.pi / 2))
        axis.set_major_formatter(FuncFormatter(lambda x, _: _right_angles(round(2 * x / math.pi))))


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
