"""Bifurcation diagrams: where a system settles, for each value of a parameter."""

from dataclasses import dataclass
from typing import Unpack

import numpy as np
from numpy.typing import ArrayLike

from taming.analysis.chaos.poincare.section import Direction, surface
from taming.errors import InputError
from taming.support.arguments import Array, real_array, whole_number
from taming.systems.ensemble import Options, Report
from taming.systems.formula import by_name, name_of
from taming.systems.iteration import iterate
from taming.systems.system import Event, Flow, Map, System, require_system


@dataclass(frozen=True)
class Diagram:
    """One run for each of the parameter's `values`.

    Attributes:
        states: The iterates after the transient, (values, keep, n), with the angles between -π and
            π. NaN from a failure on.
    """

    parameter: str
    values: Array
    states: Array
    report: Report


def bifurcation(
    system: Flow | Map,
    parameter: str,
    values: ArrayLike,
    y0: ArrayLike,
    *,
    transient: int = 500,
    keep: int = 100,
    section: str | Event | None = None,
    value: float = 0.0,
    direction: Direction | int = "up",
    **options: Unpack[Options],
) -> Diagram:
    """Return the attractor that y0 reaches, at each value of a parameter.

    A map takes `transient` steps, and then `keep` more. For a flow a step is one period of its
    drive; or, with `section`, `value` and `direction` as in `poincare`, one return to a surface.
    """
    require_system(system, System, "bifurcation")
    parameter, swept = name_of(parameter), np.atleast_1d(real_array(values, "values"))
    options["parameters"] = {**by_name(options.get("parameters")), parameter: swept}
    steps = whole_number(transient, "transient") + whole_number(keep, "keep", 1)
    run = iterate(as_map(system, section, value, direction), y0, steps, keep=keep, **options)
    return Diagram(parameter, swept, system.wrap(run.states), run.report)


def as_map(
    system: Flow | Map, section: str | Event | None, value: float, direction: Direction | int
) -> Map:
    """Return the map whose iterates a diagram shows."""
    if value and section in (None, "t"):
        raise InputError("`value` places a `section` in a state or an observable. Name one.")
    if isinstance(system, Map):
        if section is not None:
            raise InputError("A map has no section. Leave `section` out.")
        return system
    if section not in (None, "t"):
        return system.return_map(surface(system, section, value, direction))
    if system.period is None:
        raise InputError("This flow has no drive of a known `period`. Give a `section`.")
    return system.stroboscopic()
