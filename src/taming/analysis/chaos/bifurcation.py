"""Bifurcation diagrams: where a system settles, for each value of a parameter."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Unpack

import numpy as np
from numpy.typing import ArrayLike

from taming.analysis.chaos.poincare.section import Direction, free_states, section_name, surface
from taming.errors import InputError
from taming.plotting.display import as_png, axes_or_new
from taming.support.arguments import Array, real_array, whole_number
from taming.support.tables import Columns, Tabular
from taming.systems.ensemble import Options, Report
from taming.systems.formula import by_name, name_of
from taming.systems.iteration import iterate
from taming.systems.system import Event, Flow, Map, System, require_system

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True)
class Diagram(Tabular):
    """One run for each of the parameter's `values`.

    Attributes:
        states: The iterates after the transient, (values, keep, n), with the angles between -π and
            π. NaN from a failure on.
    """

    parameter: str
    values: Array
    states: Array
    report: Report
    system: System
    _section: str | Event | None = field(repr=False)

    def columns(self) -> Columns:
        """Return the parameter and the states as a table, with a row for each value and iterate."""
        flat = self.states.reshape(-1, len(self.system.states))
        swept = {self.parameter: np.repeat(self.values, self.states.shape[1])}
        return swept | dict(zip(self.system.states, flat.T, strict=True))

    def plot(self, ax: "Axes | None" = None, *, y: str | None = None) -> "Axes":
        """Draw the state `y` against the parameter, and return the axes.

        The default is the first state that the section does not hold still.
        """
        from taming.analysis.chaos.plots import plot_orbit_diagram

        name = default_state(self.system, self._section) if y is None else name_of(y)
        shown = self.states[..., self.system.index(name)]
        points = np.repeat(self.values, shown.shape[1]), shown.ravel()
        return plot_orbit_diagram(axes_or_new(ax), self.system, (self.parameter, name), points)

    def _repr_png_(self) -> bytes:
        return as_png(self)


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
    return Diagram(parameter, swept, system.wrap(run.states), run.report, system, section)


def default_state(system: System, section: str | Event | None) -> str:
    """Return the state that a diagram shows: the first that the section does not hold still."""
    return [*free_states(system, section_name(section)), *system.states][0]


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
