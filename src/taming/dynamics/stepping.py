"""Fixed time steps, traced once, and their repetition along sequences of torques."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from taming.algebra.graph import Node, Term, if_less, is_constant, sign
from taming.algebra.graph.function import Function, substitute_terms
from taming.algebra.graph.nodes import if_zero
from taming.algebra.spatial import diagonal, matrix_sum, times_vector, vector_difference
from taming.compiler.kernel import Scan
from taming.dynamics.forces import friction_coefficients
from taming.dynamics.motion import EquationsOfMotion, Guarded
from taming.dynamics.quantities import Quantity
from taming.errors import InputError, TooLargeError
from taming.support.arguments import (
    Array,
    batch_shape,
    positive,
    real_array,
    stacked_states,
)


class Rollout(NamedTuple):
    """The start, and the state after each of T steps.

    Attributes:
        t: The times [s], (T + 1,).
        q, qd: Positions and velocities, (T + 1, n), or (N, T + 1, n) for a batch.
    """

    t: Array
    q: Array
    qd: Array


class _EulerStep:
    """One step of semi-implicit Euler, with the joints' friction taken at the step's end.

    With B the viscous coefficients and h the other bias forces, the next velocity v solves

        (M + dt B) v = M q̇ + dt (τ − h) − dt f,

    where the dry friction fᵢ is coulombᵢ sign(vᵢ) while joint i slides, and anything up to that
    size while it sticks, with vᵢ = 0. The position then advances by dt v.

    Which joints stick is found by Murty's method: guess that each goes on as before, solve, and
    change the first joint whose guess is contradicted. That ends since the matrix is positive
    definite, and nearly always after the first solve.
    """

    def __init__(
        self,
        motion: EquationsOfMotion,
        u: Sequence[Node],
        dt: Node,
        limits: Sequence[float] | None,
        columns: int = 1,
    ) -> None:
        self._motion, self._u, self._dt = motion, u, dt
        self._limits = [math.inf] * len(u) if limits is None else limits
        tau = [_clipped(x, limit) for x, limit in zip(u, self._limits, strict=True)]
        viscous, coulomb = friction_coefficients(motion.mechanism)
        damping = [dt * b for b in viscous]
        self._dry = [i for i, c in enumerate(coulomb) if not is_constant(c, 0)]
        self._unknowns = dt.graph.inputs(len(self._dry))
        self._sliding: list[Term] = [1.0] * len(u)
        self._updates: list[Term] = []
        if self._dry:
            self._with_dry_friction(tau, damping, coulomb)
        else:
            self._solve, self._guards = motion.solver(columns, damping)
            qdd = self._solve(vector_difference(tau, motion.bias()))
            self._v = _advanced(motion.algebra.qd, _nan_unless(self._guards, dt), qdd)

    def next_state(self) -> Guarded:
        """Return q and q̇ after the step. They are NaN where the mass matrix is singular."""
        return self._guarded([_advanced(self._motion.algebra.q, self._dt, self._v), self._v])

    def derivatives(self) -> Guarded:
        """Return [A B]: the derivatives of the next (q, q̇) by q, q̇ and u, as 2n rows."""
        motion, dt, n = self._motion, self._dt, len(self._u)
        qdd = [change / dt for change in vector_difference(self._v, motion.algebra.qd)]
        by_q, by_qd = motion.without_friction().torque_derivatives(qdd)
        passed = [
            if_less(limit, abs(u), 0.0, dt) for u, limit in zip(self._u, self._limits, strict=True)
        ]
        impulses = [
            [*(-dt * x for x in a), *_advanced(m, -dt, b), *c]
            for a, b, m, c in zip(by_q, by_qd, motion.mass_matrix(), diagonal(passed), strict=True)
        ]
        columns = [self._solve(self._masked(column)) for column in zip(*impulses, strict=True)]
        of_qd = [list(row) for row in zip(*columns, strict=True)]
        of_q = [_advanced(np.eye(3 * n)[i].tolist(), dt, row) for i, row in enumerate(of_qd)]
        return self._guarded([*of_q, *of_qd])

    def _with_dry_friction(
        self, tau: Sequence[Term], damping: Sequence[Term], coulomb: Sequence[Term]
    ) -> None:
        """Solve for the next velocity under one guess of each joint's direction of sliding.

        A direction is −1, 1, or 0 for a joint that sticks. The kernel's unknowns are the changes of
        direction in this step, so its first guess, of zeros, is that each joint goes on as before.
        """
        motion, qd = self._motion, self._motion.algebra.qd
        M, direction = motion.mass_matrix(), [*map(sign, qd)]
        for i, unknown in zip(self._dry, self._unknowns, strict=True):
            # A coefficient that is a parameter may be zero, and that joint never sticks.
            direction[i] = if_zero(coulomb[i], 1.0, direction[i] + unknown)
            self._sliding[i] = abs(direction[i])
        H, grip = matrix_sum(M, diagonal(damping)), [self._dt * c for c in coulomb]
        net = vector_difference(tau, motion.without_friction().bias())
        momentum = _advanced(times_vector(M, qd), self._dt, net)
        # A stuck joint keeps only its diagonal entry and has no impulse, so its velocity is zero.
        masked = [
            self._masked([slides * x for x in row])
            for slides, row in zip(self._sliding, H, strict=True)
        ]
        for i, row in enumerate(masked):
            row[i] = H[i][i]
        self._solve, self._guards = motion.factored(masked)
        impulse = [p - g * d for p, g, d in zip(momentum, grip, direction, strict=True)]
        v = self._solve(self._masked(impulse))
        friction = vector_difference(momentum, times_vector(H, v))
        none_changed: Term = 1.0
        for i, unknown in zip(self._dry, self._unknowns, strict=True):
            stops = if_less(v[i] * direction[i], 0.0, -direction[i], 0.0)
            breaks_loose = if_less(grip[i], abs(friction[i]), sign(friction[i]), 0.0)
            change = none_changed * if_less(0.5, self._sliding[i], stops, breaks_loose)
            change = if_zero(coulomb[i], 0.0, change)
            self._updates.append(unknown + change)
            none_changed -= abs(change)
        valid = _nan_unless(self._guards, 1.0)
        self._v = [valid * x for x in v]

    def _masked(self, vector: Sequence[Term]) -> list[Term]:
        return [slides * x for slides, x in zip(self._sliding, vector, strict=True)]

    def _guarded(self, value: Any) -> Guarded:
        return Guarded(value, self._guards, self._unknowns, self._updates)


def _rk4_step(motion: EquationsOfMotion, tau: Sequence[Node], step: Sequence[Node]) -> Guarded:
    """One step of the classical Runge-Kutta method, which takes friction explicitly."""
    (dt,), n, x = step, len(tau), [*motion.algebra.q, *motion.algebra.qd]
    qdd, first_guards, *_ = motion.acceleration(tau)
    total = rate = [*x[n:], *qdd]
    guards = list(first_guards)
    for fraction, weight in ((0.5, 2.0), (0.5, 2.0), (1.0, 1.0)):
        y = _advanced(x, dt * fraction, rate)
        values = substitute_terms([*qdd, *first_guards], dict(zip(x, y, strict=True)))
        rate = [*y[n:], *values[:n]]
        total, guards = _advanced(total, weight, rate), guards + values[n:]
    after = _advanced(x, _nan_unless(guards, dt) / 6, total)
    return Guarded([after[:n], after[n:]], first_guards)


_STEP_INPUTS = ("q", "qd", "u", "dt")
EULER_STEP = Quantity(
    "step",
    _STEP_INPUTS,
    lambda motion, u, dt, limits=None: _EulerStep(motion, u, dt[0], limits).next_state(),
)
EULER_STEP_DERIVATIVES = Quantity(
    "linearize",
    _STEP_INPUTS,
    lambda motion, u, dt, limits: _EulerStep(motion, u, dt[0], limits, 3 * len(u)).derivatives(),
)
RK4_STEP = Quantity("rk4_step", _STEP_INPUTS, _rk4_step)


def for_scan(step: Function) -> Function:
    """Return a traced step with the three inputs that `Scan` takes: state, input and constants."""
    q, qd, u, *constants = step.inputs.values()
    flat = [x for group in constants for x in group]
    return replace(step, inputs={"x": (*q, *qd), "u": u, "constants": flat})


def roll_out(
    scan: Scan,
    n: int,
    start: tuple[ArrayLike, ArrayLike],
    inputs: tuple[str, ArrayLike],
    dt: float,
    parameters: Mapping[str, Array],
    dtype: np.dtype[Any],
) -> Rollout:
    """Check the arguments of a rollout of n joints, and run it.

    `start` is q0 and qd0, and `inputs` is the torques after their name in messages. Each of
    `parameters` has the shape (..., 1).
    """
    name = inputs[0]
    q0, qd0 = stacked_states(start[0], "q0", n), stacked_states(start[1], "qd0", n)
    u = real_array(inputs[1], name, dtype)
    if u.ndim < 2 or u.shape[-1] != n:
        raise InputError(
            f"{name} must have shape (steps, {n}), or (N, steps, {n}) for a batch, "
            f"but has shape {u.shape}."
        )
    dt, steps = positive(dt, "dt"), u.shape[-2]
    leading = {"q0": q0.shape[:-1], "qd0": qd0.shape[:-1], name: u.shape[:-2]}
    batch = batch_shape(leading | {key: x.shape[:-1] for key, x in parameters.items()})
    out = _allocate(batch, steps, n, dtype)
    out[..., 0, :n], out[..., 0, n:] = q0, qd0
    rows = out.reshape(-1, steps + 1, 2 * n)
    constants = np.concatenate(np.broadcast_arrays([dt], *parameters.values()), -1, dtype=dtype)
    scan(rows[:, 0], _as_rows(u, batch, 2), _as_rows(constants, batch, 1), rows[:, 1:])
    return Rollout(dt * np.arange(steps + 1), out[..., :n], out[..., n:])


def _as_rows(array: Array, batch: tuple[int, ...], axes: int) -> Array:
    """Return a row for each member of the batch. The last `axes` axes are those of one row."""
    row = array.shape[-axes:]
    return np.broadcast_to(array, (*batch, *row)).reshape(math.prod(batch), *row)


def _allocate(batch: tuple[int, ...], steps: int, n: int, dtype: np.dtype[Any]) -> Array:
    count = math.prod(batch)
    try:
        return np.empty((*batch, steps + 1, 2 * n), dtype)
    except MemoryError:
        size = count * steps * 2 * n * dtype.itemsize
        raise TooLargeError(
            f"{count} rollouts of {steps} steps need {size / 1e9:.0f} GB. "
            "Run them in smaller batches."
        ) from None


def _advanced(x: Sequence[Term], h: Term, rate: Sequence[Term]) -> list[Term]:
    return [a + h * b for a, b in zip(x, rate, strict=True)]


def _clipped(x: Term, limit: float) -> Term:
    """Return x within ±limit. NaN stays NaN."""
    return x if limit == math.inf else if_less(limit, x, limit, if_less(x, -limit, -limit, x))


def _nan_unless(guards: Sequence[Term], value: Term) -> Term:
    for guard in guards:
        value = if_less(0.0, guard, value, math.nan)
    return value
