"""Orbits of a map, and their derivatives."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Unpack

import numpy as np
from numpy.typing import ArrayLike

from taming.compiler.llvm.jit import host_width
from taming.errors import InputError
from taming.plotting.display import as_png, axes_or_new, varied
from taming.support.arguments import Array, states, whole_number
from taming.support.memory import require_memory
from taming.systems.engine.map_machine import map_machine, map_reasons
from taming.systems.engine.workers import Task, execute
from taming.systems.ensemble import Ensemble, Options, Report
from taming.systems.formula import names_of
from taming.systems.system import Map, require_system
from taming.systems.tangent import tangent

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True)
class Iterates:
    """The iterates of one start, or of many with the runs on a first axis.

    Attributes:
        final: (n,), NaN after a failure.
        states: The last iterates, (keep, n), NaN from a failure on.
        report: Its `t` counts the steps survived.
    """

    final: Array
    states: Array
    report: Report
    system: Map
    _steps: range = field(repr=False)  # Those of `states`; or the last alone, if none was kept.
    _parameters: Array = field(repr=False)

    def plot(
        self,
        ax: "Axes | None" = None,
        *,
        x: str | None = None,
        y: str | Sequence[str] | None = None,
    ) -> "Axes":
        """Draw the kept iterates, or else the final states, and return the axes.

        `x` is a state or "step". By default the second state is drawn against the first, or the
        only one against the step.
        """
        from taming.systems.plots.runs import plot_iterates

        kept = self.states if self.states.shape[-2] else self.final[..., None, :]
        swept = varied(self.system.parameters, self._parameters)
        return plot_iterates(axes_or_new(ax), self.system, np.array(self._steps), kept, swept, x, y)

    def _repr_png_(self) -> bytes:
        return as_png(self)


@dataclass(frozen=True)
class Linearization:
    """The final state of a map, and its derivatives by the start and by some parameters.

    Attributes:
        final: (n,), NaN after a failure, like the derivatives.
        jacobian: ∂final[i]/∂y0[j].
        sensitivity: ∂final[i]/∂wrt[j].
    """

    final: Array
    jacobian: Array
    sensitivity: Array
    report: Report


def iterate(
    system: Map,
    y0: ArrayLike,
    steps: int = 1,
    *,
    keep: int = 0,
    every: int = 1,
    **options: Unpack[Options],
) -> Iterates:
    """Apply a map `steps` times to y0, which is (n,) or (runs, n).

    `keep` iterates are returned, `every` steps apart and ending with the last.
    """
    require_system(system, Map, "iterate")
    steps, keep, every = (
        whole_number(steps, "steps"),
        whole_number(keep, "keep"),
        whole_number(every, "every", 1),
    )
    if (keep - 1) * every >= steps:
        raise InputError(f"Cannot keep {keep} iterates, {every} apart, of {steps} steps.")
    ensemble = Ensemble.of(system, y0, options)
    shape = (len(ensemble), keep, len(system.states))
    what = f"{shape[0]:,} runs of {keep:,} iterates"
    require_memory(np.prod(shape, dtype=float), what, "Keep fewer, or take fewer runs at once.")
    kept = np.full(shape, np.nan)
    machine = map_machine(
        system.stages, tuple(system.parameters), system.angle_indices, host_width()
    )
    settings = {"steps": steps, "keep": keep, "every": every}
    task = Task(machine, map_reasons(system.stages), steps, settings, {"kept": kept})
    outcome = execute(task, ensemble)
    final, kept, report = map(ensemble.shaped, (outcome.final, kept, outcome.report))
    numbers = range(steps - max(keep - 1, 0) * every, steps + 1, every)
    return Iterates(final, kept, report, system, numbers, ensemble.parameters)


def linearize(
    system: Map,
    y0: ArrayLike,
    steps: int = 1,
    *,
    wrt: Sequence[str] = (),
    **options: Unpack[Options],
) -> Linearization:
    """Apply a map `steps` times, with its variational equations for y0 and the parameters `wrt`."""
    require_system(system, Map, "linearize")
    n, wrt = len(system.states), names_of(wrt)
    starts = states(y0, "y0", n)
    seeds = np.broadcast_to(
        np.eye(n + len(wrt), n).ravel(), (*starts.shape[:-1], (n + len(wrt)) * n)
    )
    run = iterate(tangent(system, wrt), np.concatenate([starts, seeds], -1), steps, **options)
    rows = run.final.reshape(*run.final.shape[:-1], 1 + n + len(wrt), n)
    columns = rows[..., 1:, :].swapaxes(-1, -2)
    return Linearization(rows[..., 0, :], columns[..., :n], columns[..., n:], run.report)
