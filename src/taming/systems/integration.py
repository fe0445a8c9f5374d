"""Trajectories of a flow."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Unpack

import numpy as np
from numpy.typing import ArrayLike

from taming.compiler.arguments import Array, real_array
from taming.compiler.jit import host_width
from taming.errors import InputError
from taming.systems.ensemble import Ensemble, Options, span
from taming.systems.events import Event
from taming.systems.flow_machine import Plan, flow_machine
from taming.systems.limits import require_memory
from taming.systems.runner import Outcome, Task, execute
from taming.systems.system import Flow, require_system
from taming.systems.trajectory import Trajectory


def integrate(
    system: Flow,
    y0: ArrayLike,
    times: ArrayLike,
    *,
    t0: float = 0.0,
    stop: Mapping[str, Event] | None = None,
    **options: Unpack[Options],
) -> Trajectory:
    """Follow a flow from one start or from many, and return its states at `times`.

    The method is DOP853 with a step size for each run. The samples come from its interpolant, so
    they change no step. A run that fails is a row of the report, and its later samples are NaN.

    Args:
        system: The flow.
        y0: The state at `t0`: (n,), or (runs, n).
        times: In rising order, from `t0` on [s].
        t0: The time of the start [s].
        stop: Events that end a run early. Each one's key is the reason.
        **options: `parameters`, `tol`, `max_steps`, `threads` and `progress`.
    """
    require_system(system, Flow, "integrate")
    ensemble, t = Ensemble.of(system, y0, options), _times(times, t0)
    plan = replace(Plan.of(system, stop), sample=system.formula(lambda t, y, p: y, "The state"))
    samples, outcome = sample(plan, ensemble, float(t0), t)
    states, final, report = map(ensemble.shaped, (samples, outcome.final, outcome.report))
    return Trajectory(system, t, states, final, report, ensemble.parameters)


def sample(plan: Plan, ensemble: Ensemble, t0: float, times: Array) -> tuple[Array, Outcome]:
    """Return what the plan samples, as (runs, times, values), and how the runs ended."""
    assert plan.sample is not None
    shape = (len(ensemble), len(times), len(plan.sample))
    what = f"{shape[0]:,} runs of {shape[1]:,} samples"
    require_memory(np.prod(shape, dtype=float), what, "Ask for fewer times, or fewer runs at once.")
    samples = np.full(shape, np.nan)
    settings = {"t0": t0, "t1": times[-1], "samples": len(times)}
    tables = {"samples": samples, "times": np.append(times, np.inf)}
    task = Task(flow_machine(plan, host_width()), plan.reasons, times[-1] - t0, settings, tables)
    return samples, execute(task, ensemble)


def follow(plan: Plan, ensemble: Ensemble, duration: float, **section: float) -> Outcome:
    """Run from t = 0 without samples. `section` may set a `transient`, and enough `crossings`."""
    settings = {"t1": span(duration, "duration"), **section}
    record = 0 if plan.section is None else 2 + len(plan.rate)
    machine = flow_machine(plan, host_width())
    return execute(Task(machine, plan.reasons, duration, settings, {}, record), ensemble)


def _times(times: ArrayLike, t0: float) -> Array:
    t = np.atleast_1d(real_array(times, "times")).copy()
    if t.ndim != 1 or not t.size:
        raise InputError(f"times must be a list of at least one time, but has shape {t.shape}.")
    if not (np.isfinite(t).all() and np.isfinite(t0)):
        raise InputError("times and t0 must be finite.")
    if t[0] < t0 or (t[1:] < t[:-1]).any():
        raise InputError(f"times must rise, from t0 = {t0} on. Sort them, or give an earlier t0.")
    return t
