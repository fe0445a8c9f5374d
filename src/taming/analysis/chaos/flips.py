"""The time that a pendulum's arm takes to flip over the top."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Unpack

import numpy as np
from numpy.typing import ArrayLike

from taming.errors import InputError
from taming.support.arguments import Array
from taming.systems.engine.flow_machine import FlowPlan
from taming.systems.ensemble import Ensemble, Options, Report, Termination
from taming.systems.formula import names_of
from taming.systems.integration import follow
from taming.systems.system import Event, Flow, require_system


@dataclass(frozen=True)
class Flips:
    """One entry for each run.

    Attributes:
        t: The time of the first flip [s], or NaN if there was none.
        final: The state then, or at the end.
        report: Its `reason` names the arm, as in "theta2 flipped".
    """

    t: Array
    final: Array
    report: Report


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
    runs = follow(FlowPlan.of(system, flip_events(system, angles)), ensemble, duration)
    t = np.where(runs.report.code >= Termination.STOPPED, runs.report.t, np.nan)
    return Flips(*map(ensemble.shaped, (t, runs.final, runs.report)))


def flip_events(system: Flow, angles: Sequence[str] | None = None) -> dict[str, Event]:
    """Return the events, by reason, for the `stop` of any integration."""
    names = system.angles if angles is None else names_of(angles)
    if not names or not set(names) <= set(system.angles):
        known = ", ".join(system.angles) or "none"
        raise InputError(f"Only an angle can flip, and this system's angles are: {known}.")
    return {f"{name} flipped": system.crossing(name, math.pi, 0) for name in names}
