"""The time that a pendulum's arm takes to flip over the top."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Unpack

import numpy as np
from numpy.typing import ArrayLike

from taming.errors import InputError
from taming.plotting.display import as_png, axes_or_new, varied
from taming.support.arguments import Array, one_of
from taming.support.tables import Columns, Tabular
from taming.systems.engine.flow_machine import FlowPlan
from taming.systems.ensemble import Ensemble, Options, Report
from taming.systems.formula import name_of, names_of
from taming.systems.integration import follow
from taming.systems.system import Event, Flow, require_system

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True)
class Flips(Tabular):
    """One entry for each run.

    Attributes:
        t: The time of the first flip [s], or NaN if there was none.
        final: The state then, or at the end.
        report: Its `reason` names the arm, as in "theta2 flipped".
    """

    t: Array
    final: Array
    report: Report
    system: Flow
    _starts: Array = field(repr=False)
    _parameters: Array = field(repr=False)
    _duration: float = field(repr=False)

    def columns(self) -> Columns:
        """Return each run's start, swept parameters, `flip_time` and report as a table."""
        table = {f"start_{name}": self._starts[:, i] for i, name in enumerate(self.system.states)}
        table |= varied(self.system.parameters, self._parameters)
        return table | {"flip_time": np.atleast_1d(self.t)} | self.report.columns()

    def plot(
        self, ax: "Axes | None" = None, *, x: str | None = None, y: str | None = None
    ) -> "Axes":
        """Draw the times as a map over `x` and `y`, or against one of them, and return the axes.

        Each is a state at the start, or a parameter. By default they are those that differ between
        the runs. If more than two do, this draws the share of runs that have not flipped by then.
        """
        from taming.analysis.chaos.plots import plot_flips

        names = [*self.system.states, *self.system.parameters]
        chosen = [one_of(name_of(k), names, "state or parameter") for k in (x, y) if k is not None]
        values = np.broadcast_to(self._parameters, (len(self._starts), len(self.system.parameters)))
        rows = np.hstack([self._starts, values])
        inputs = {name: rows[:, names.index(name)] for name in chosen} or varied(names, rows)
        times, ends = np.atleast_1d(self.t, self.report.t)
        return plot_flips(axes_or_new(ax), self.system, inputs, times, ends, self._duration)

    def _repr_png_(self) -> bytes:
        return as_png(self)


def time_to_flip(
    system: Flow,
    y0: ArrayLike,
    duration: float,
    angles: Sequence[str] | None = None,
    **options: Unpack[Options],
) -> Flips:
    """Follow each run until one of `angles`, by default any, reaches ±π."""
    require_system(system, Flow, "time_to_flip")
    ensemble = Ensemble.of(system, y0, options)
    events = flip_events(system, angles)
    runs = follow(FlowPlan.of(system, events), ensemble, duration)
    flips = [runs.report.reasons.index(reason) for reason in events]
    t = np.where(np.isin(runs.report.code, flips), runs.report.t, np.nan)
    t, final, report = map(ensemble.shaped, (t, runs.final, runs.report))
    return Flips(t, final, report, system, ensemble.starts.copy(), ensemble.parameters, duration)


def flip_events(system: Flow, angles: Sequence[str] | None = None) -> dict[str, Event]:
    """Return the events, by reason, for the `stop` of any integration."""
    names = system.angles if angles is None else names_of(angles)
    if not names or not set(names) <= set(system.angles):
        known = ", ".join(system.angles) or "none"
        raise InputError(f"Only an angle can flip, and this system's angles are: {known}.")
    return {f"{name} flipped": system.crossing(name, math.pi, 0) for name in names}
