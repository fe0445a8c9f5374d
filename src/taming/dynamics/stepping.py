"""Fixed time steps, each traced once. A step gives the next q and q̇, as one vector."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from taming.algebra import quaternions
from taming.algebra.graph import Node, Term, if_less, is_constant, sign
from taming.algebra.graph.function import substitute_terms
from taming.algebra.graph.nodes import if_zero
from taming.algebra.spatial import (
    apply,
    diagonal,
    matrix_sum,
    scale,
    times_vector,
    transpose,
    vector_difference,
    vector_sum,
)
from taming.dynamics.actuation import spread
from taming.dynamics.constraints import Constraints
from taming.dynamics.forces import friction_coefficients
from taming.dynamics.motion import EquationsOfMotion, Guarded
from taming.dynamics.quantities import Quantity

_CLOSING_ITERATIONS, _FRICTION_SWEEPS = 4, 12


class _EulerStep:
    """One step of semi-implicit Euler, with the joints' friction taken at the step's end.

    With B the viscous coefficients and h the other bias forces, the next velocity v solves

        (M + dt B) v = M q̇ + dt (τ − h) − dt f,

    where the dry friction fᵢ is coulombᵢ sign(vᵢ) while joint i slides, and anything up to that
    size while it sticks, with vᵢ = 0. The position then advances by dt v.

    Which joints stick is found by Murty's method: guess that each goes on as before, solve, and
    change the first joint whose guess is contradicted. That ends since the matrix is positive
    definite, and nearly always after the first solve.

    Loops add the impulse Jᵀ λ that leaves their error after the step what it was before, as SHAKE
    does. Any such error is then taken out of the position alone, so that it gives no kick.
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
        robot, tau = motion.mechanism.robot, [*map(_clipped, u, self._limits)]
        self._tangent, qd = motion.mechanism.tangent, motion.algebra.qd
        self._applied = range(len(u)) if len(u) == len(qd) else robot.actuated_entries
        tau = tau if len(u) == len(qd) else spread(robot, tau)
        viscous, coulomb = friction_coefficients(motion.mechanism)
        damping = [dt * b for b in viscous]
        self._dry = [i for i, c in enumerate(coulomb) if not is_constant(c, 0)]
        self._unknowns = dt.graph.inputs(0 if robot.loops else len(self._dry))
        self._sliding: list[Term] = [1.0] * len(qd)
        self._correction: list[Term] = [0.0] * len(qd)
        self._updates: list[Term] = []
        if robot.loops:
            self._with_loops(tau, damping, coulomb)
        elif self._dry:
            self._with_dry_friction(tau, damping, coulomb)
        else:
            self._solve, self._guards = motion.solver(columns, damping)
            qdd = self._solve(vector_difference(tau, motion.bias()))
            self._v = _advanced(qd, _nan_unless(self._guards, dt), qdd)

    def next_state(self) -> Guarded:
        """Return q and q̇ after the step. They are NaN where the mass matrix is singular."""
        return self._guarded(self._after(self._v))

    def derivatives(self) -> Guarded:
        """Return [A B]: the derivatives of the next (q, q̇) by q, q̇ and u, as 2 nv rows."""
        algebra, nq, nv = self._motion.algebra, self._tangent.space.nq, len(self._v)
        has_loops = bool(self._motion.mechanism.robot.loops)
        # Without loops, the change of the solved velocity is known, and only the rest is traced.
        solved = self._dt.graph.inputs(nv)
        after = self._after(self._v if has_loops else solved)
        variables = [*algebra.q, *algebra.qd, *(self._u if has_loops else solved)]
        units = diagonal([1.0] * (2 * nv + len(self._u)))
        others = [unit[2 * nv :] for unit in units] if has_loops else self._velocity_changes()
        there, flat = replace(self._tangent, q=after[:nq]), []
        for unit, other in zip(units, others, strict=True):
            rates = [*self._tangent.rates(unit[:nv]), *unit[nv : 2 * nv], *other]
            change = algebra.directional(after, variables, rates)
            flat += [*there.velocity(change[:nq]), *change[nq:]]
        flat = substitute_terms(flat, dict(zip(solved, self._v, strict=True)))
        return self._guarded([flat[row :: 2 * nv] for row in range(2 * nv)])

    def _velocity_changes(self) -> list[list[Term]]:
        """Return the derivative of the solved velocity by each entry of q, q̇ and u."""
        motion, dt = self._motion, self._dt
        qdd = [change / dt for change in vector_difference(self._v, motion.algebra.qd)]
        by_q, by_qd = motion.without_friction().torque_derivatives(qdd)
        passed = [
            if_less(limit, abs(u), 0.0, dt) for u, limit in zip(self._u, self._limits, strict=True)
        ]
        impulses = [
            [
                *(-dt * x for x in by_q[i]),
                *_advanced(row, -dt, by_qd[i]),
                *(x if k == i else 0.0 for k, x in zip(self._applied, passed, strict=True)),
            ]
            for i, row in enumerate(motion.mass_matrix())
        ]
        return [self._solve(self._masked(column)) for column in zip(*impulses, strict=True)]

    def _after(self, solved: Sequence[Term]) -> list[Term]:
        """Return the next q and q̇, given the velocity that was solved for.

        A floating joint's linear velocity is advanced along the world's axes, and then turned to
        the new ones. A step along the body's own turning axes would create energy.
        """
        tangent, dt, qd = self._tangent, self._dt, self._motion.algebra.qd
        v = _advanced(solved, dt, tangent.transport(qd, qd))
        q = tangent.moved(dt, _advanced(v, 1.0 / dt, self._correction))
        for part in (part for part in tangent.space.quaternion_joints if part.floats):
            turn = quaternions.to_rotation(quaternions.exp(scale(dt, tuple(v[part.angular]))))
            v[part.linear] = apply(transpose(turn), tuple(v[part.linear]))
        return [*q, *v]

    def _with_loops(
        self, tau: Sequence[Term], damping: Sequence[Term], coulomb: Sequence[Term]
    ) -> None:
        motion, dt, q = self._motion, self._dt, self._motion.algebra.q
        loops, self._guards = motion.constraints(1 + len(self._dry), damping)
        qdd = loops.solve_tree(vector_difference(tau, motion.bias()))
        v = loops.projected(_advanced(motion.algebra.qd, _nan_unless(self._guards, dt), qdd))
        v = self._rubbed(v, loops, coulomb)
        for _ in range(_CLOSING_ITERATIONS):
            there = dict(zip(q, self._after(v)[: len(q)], strict=True))
            opening = vector_difference(substitute_terms(loops.errors, there), loops.errors)
            v = loops.plus_response(v, loops.multipliers([x / dt for x in opening], refinements=0))
        self._v, self._correction = v, loops.correction()

    def _rubbed(self, v: list[Term], loops: Constraints, coulomb: Sequence[Term]) -> list[Term]:
        """Return the velocity after dry friction, by projected Gauss-Seidel sweeps.

        Stuck joints of a loop share their load in many ways, among which pivoting could cycle.
        """
        units = diagonal([1.0] * len(v))
        responses = {i: loops.solve(units[i]) for i in self._dry}
        floors = {i: 1e-6 * loops.solve_tree(units[i])[i] for i in self._dry}
        impulses: dict[int, Term] = dict.fromkeys(self._dry, 0.0)
        for i in self._dry * _FRICTION_SWEEPS:
            speed = v[i] + sum(responses[k][i] * impulses[k] for k in self._dry)
            wanted, grip = (
                impulses[i] - speed / (responses[i][i] + floors[i]),
                self._dt * coulomb[i],
            )
            impulses[i] = if_less(grip, wanted, grip, if_less(wanted, -grip, -grip, wanted))
        return vector_sum(v, *([impulses[i] * x for x in responses[i]] for i in self._dry))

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
    (dt,), tangent, qd = step, motion.mechanism.tangent, motion.algebra.qd
    x, (qdd, first_guards, *_) = [*motion.algebra.q, *qd], motion.acceleration(tau)
    total = rate = slope = [*tangent.rates(qd), *qdd]
    guards = list(first_guards)
    for fraction, weight in ((0.5, 2.0), (0.5, 2.0), (1.0, 1.0)):
        y = _advanced(x, dt * fraction, rate)
        values = substitute_terms([*slope, *first_guards], dict(zip(x, y, strict=True)))
        rate = values[: len(x)]
        total, guards = _advanced(total, weight, rate), guards + values[len(x) :]
    after = _advanced(x, _nan_unless(guards, dt) / 6, total)
    return Guarded(
        substitute_terms(_settled(motion), dict(zip(x, after, strict=True))), first_guards
    )


def _settled(motion: EquationsOfMotion) -> list[Term]:
    """Return the state with unit quaternions, and with the loops' small errors taken out."""
    tangent, qd = motion.mechanism.tangent, motion.algebra.qd
    if not motion.mechanism.robot.loops:
        return [*tangent.moved(0.0, [0.0] * len(qd)), *qd]
    loops, _ = motion.constraints(columns=0)
    return [*tangent.moved(1.0, loops.correction()), *loops.projected(qd)]


def _euler_step(
    motion: EquationsOfMotion, u: Sequence[Node], dt: Sequence[Node], limits: Any = None
) -> Guarded:
    return _EulerStep(motion, u, dt[0], limits).next_state()


def _linearize(
    motion: EquationsOfMotion, u: Sequence[Node], dt: Sequence[Node], limits: Any
) -> Guarded:
    return _EulerStep(motion, u, dt[0], limits, 3 * len(motion.algebra.qd)).derivatives()


# A plant's steps take `u`, for the actuated joints. The others take τ, for every velocity.
PLANT_STEP = Quantity("step", ("q", "qd", "u", "dt"), _euler_step)
PLANT_DERIVATIVES = Quantity("linearize", ("q", "qd", "u", "dt"), _linearize)
EULER_STEP = Quantity("euler_step", ("q", "qd", "tau", "dt"), _euler_step)
RK4_STEP = Quantity("rk4_step", ("q", "qd", "tau", "dt"), _rk4_step)


def _advanced(x: Sequence[Term], h: Term, rate: Sequence[Term]) -> list[Term]:
    return [a + h * b for a, b in zip(x, rate, strict=True)]


def _clipped(x: Term, limit: float) -> Term:
    """Return x within ±limit. NaN stays NaN."""
    return x if limit == math.inf else if_less(limit, x, limit, if_less(x, -limit, -limit, x))


def _nan_unless(guards: Sequence[Term], value: Term) -> Term:
    for guard in guards:
        value = if_less(0.0, guard, value, math.nan)
    return value
