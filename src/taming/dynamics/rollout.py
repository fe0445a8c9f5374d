"""Many trajectories under given torque sequences, as sampling-based control needs them."""

import math
from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from taming.algebra.function import Function, substitute
from taming.algebra.graph import Graph, Node, Term, if_less
from taming.compiler.arguments import Array, batch_size, real_array, states
from taming.compiler.scan import Scan
from taming.errors import InputError, TooLargeError, suggestion

Method: TypeAlias = Literal["euler", "rk4"]
_Terms: TypeAlias = Sequence[Term]
_Acceleration: TypeAlias = Callable[[_Terms, _Terms], _Terms]


class Rollout(NamedTuple):
    """The start and the state after each step: t is (T + 1,); q and qd are (N, T + 1, n)."""

    t: Array
    q: Array
    qd: Array


def step_function(forward: Function, method: str) -> Function:
    """Return (q and qd, tau, dt) ↦ the next q and qd, which are NaN where M is singular."""
    if method not in _METHODS:
        raise InputError(f"There is no method {method!r}. {suggestion(str(method), _METHODS)}")
    graph, n = Graph(), len(forward.outputs)
    x, tau, (dt,) = graph.inputs(2 * n), graph.inputs(n), graph.inputs(1)
    variables: list[Node] = [v for group in forward.inputs.values() for v in group]
    guards: list[Term] = []

    def acceleration(q: _Terms, qd: _Terms) -> _Terms:
        bound = dict(zip(variables, [*q, *qd, *tau], strict=True))
        values = substitute([*forward.outputs, *forward.guards], bound)
        guards.extend(values[n:])
        return values[:n]

    def checked_step() -> Term:
        step: Term = dt
        for guard in guards:
            step = if_less(0.0, guard, step, math.nan)
        return step

    after = _METHODS[method](acceleration, x[:n], x[n:], dt, checked_step)
    return Function.of("step", {"x": x, "tau": tau, "dt": (dt,)}, after, guards[:n])


def roll_out(
    scan: Scan, n: int, q0: ArrayLike, qd0: ArrayLike, tau: ArrayLike, dt: float
) -> Rollout:
    q0, qd0, tau = states(q0, "q0", n), states(qd0, "qd0", n), real_array(tau, "tau")
    if tau.ndim not in (2, 3) or tau.shape[-1] != n:
        raise InputError(
            f"tau must have shape (steps, {n}), or (N, steps, {n}) for a batch, "
            f"but has shape {tau.shape}."
        )
    if (step := real_array(dt, "dt")).ndim or not 0 < step < math.inf:
        raise InputError(f"dt must be one positive number of seconds, but is {dt!r}.")
    given = {"q0": q0.shape[:-1], "qd0": qd0.shape[:-1], "tau": tau.shape[:-2]}
    rows = batch_size({name: shape[0] for name, shape in given.items() if shape})
    count, steps = 1 if rows is None else rows, tau.shape[-2]
    out, tau = _room(count, steps, n), np.broadcast_to(tau, (count, steps, n))
    out[:, 0, :n], out[:, 0, n:] = q0, qd0
    scan(out[:, 0], tau, np.broadcast_to(step, (count, 1)), out[:, 1:])
    out = out[0] if rows is None else out
    return Rollout(step * np.arange(steps + 1), out[..., :n], out[..., n:])


def _room(count: int, steps: int, n: int) -> Array:
    try:
        return np.empty((count, steps + 1, 2 * n))
    except MemoryError:
        raise TooLargeError(
            f"{count} rollouts of {steps} steps need {count * steps * n * 16 / 1e9:.0f} GB. "
            "Run them in smaller batches."
        ) from None


def _moved(x: _Terms, h: Term, rate: _Terms) -> list[Term]:
    return [a + h * b for a, b in zip(x, rate, strict=True)]


def _euler(
    f: _Acceleration, q: _Terms, qd: _Terms, dt: Term, last_dt: Callable[[], Term]
) -> _Terms:
    """Semi-implicit: the speed first, and then the position at that speed."""
    qdd = f(q, qd)
    qd = _moved(qd, last_dt(), qdd)
    return [*_moved(q, dt, qd), *qd]


def _rk4(f: _Acceleration, q: _Terms, qd: _Terms, dt: Term, last_dt: Callable[[], Term]) -> _Terms:
    x, n = [*q, *qd], len(q)
    total = rate = [*qd, *f(q, qd)]
    for fraction, weight in ((0.5, 2.0), (0.5, 2.0), (1.0, 1.0)):
        y = _moved(x, dt * fraction, rate)
        rate = [*y[n:], *f(y[:n], y[n:])]
        total = _moved(total, weight, rate)
    return _moved(x, last_dt() / 6, total)


_METHODS = {"euler": _euler, "rk4": _rk4}
