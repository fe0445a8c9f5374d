"""The step of semi-implicit Euler, traced once. It gives the next q and q̇, as one vector."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from taming.algebra import quaternions
from taming.algebra.graph import Node, Term, if_less, is_constant, sign
from taming.algebra.graph.function import substitute_terms
from taming.algebra.graph.nodes import if_zero
from taming.algebra.spatial import (
    ZERO,
    Vec,
    add,
    apply,
    diagonal,
    matrix_sum,
    scale,
    times_vector,
    transpose,
    vector_difference,
    vector_sum,
)
from taming.dynamics.constraints import Constraints
from taming.dynamics.contact import DEEPEST, Contact, contacts_of, touching_links
from taming.dynamics.forces import friction_coefficients
from taming.dynamics.impulses import MAX_SWEEPS, Impulses, Mobility
from taming.dynamics.motion import EquationsOfMotion, Guarded
from taming.dynamics.quantities import Quantity
from taming.kinematics.solids import clipped

_CLOSING_ITERATIONS = 4
_ITERATIONS_PER_DRY_JOINT = 20  # A bound for pivoting that rounding keeps from settling.
SWEEPS_FOR_DERIVATIVES = 200


class StepSettings(NamedTuple):
    """What is fixed when a plant's step is traced.

    Attributes:
        limits: The torque limit of each entry of u.
        servo: kp and kd for each entry of u, which is then a position.
        in_world: Whether the robot's `world` acts.
    """

    limits: tuple[float, ...] | None = None
    servo: tuple[tuple[float, float], ...] | None = None
    in_world: bool = False


class _EulerStep:
    """One step of semi-implicit Euler, with the joints' friction taken at the step's end.

    With B the viscous coefficients and h the other bias forces, the next velocity v solves

        (M + dt B) v = M q̇ + dt (τ − h) − dt f,

    where the dry friction fᵢ is coulombᵢ sign(vᵢ) while joint i slides, and anything up to that
    size while it sticks, with vᵢ = 0. The position then advances by dt v.

    Which joints stick is found by Murty's method: guess that each goes on as before, solve, and
    change the first joint whose guess is contradicted. That ends since the matrix is positive
    definite, and nearly always after the first solve. With a world or with loops, friction is one
    of the `Impulses` instead, since stuck joints can then share a load in many ways.

    Loops add the impulse Jᵀ λ that leaves their error after the step what it was before, as SHAKE
    does. Any such error is then taken out of the position alone, so that it gives no kick.
    """

    def __init__(
        self,
        motion: EquationsOfMotion,
        u: Sequence[Node],
        dt: Node,
        settings: StepSettings,
        columns: int = 1,
    ) -> None:
        self._motion, self._u, self._dt = motion, u, dt
        robot, qd = motion.mechanism.robot, motion.algebra.qd
        self._tangent = motion.mechanism.tangent
        self._world = robot.world if settings.in_world else None
        self._limits = settings.limits or [math.inf] * len(u)
        self._applied = range(len(u)) if len(u) == len(qd) else robot.actuated_entries
        viscous, coulomb = friction_coefficients(motion.mechanism)
        tau, of_servos = self._torques(settings.servo)
        damping = [dt * b for b in vector_sum(viscous, of_servos)]
        self._dry = [i for i, c in enumerate(coulomb) if not is_constant(c, 0)]
        self._unknowns: Sequence[Node] = ()
        self._updates: list[Term] = []
        self._sliding: list[Term] = [1.0] * len(qd)
        self._correction: list[Term] = [0.0] * len(qd)
        self._impulses: Impulses | None = None
        self._contacts: list[tuple[Contact, Vec]] = []
        if robot.loops or self._world:
            self._with_impulses(tau, damping, coulomb)
        elif self._dry:
            self._with_dry_friction(vector_sum(tau, _products(of_servos, qd)), damping, coulomb)
        else:
            self._solve, self._guards = motion.solver(columns, damping)
            qdd = self._solve(vector_difference(tau, motion.bias()))
            self._v = advanced(qd, nan_unless(self._guards, dt), qdd)

    def next_state(self) -> Guarded:
        """Return q and q̇ after the step. They are NaN where the mass matrix is singular."""
        return self._guarded(self._after(self._v))

    def with_contacts(self) -> Guarded:
        """Return the next state, and then the `CONTACT_VALUES` of each touching link."""
        values, rate = self._after(self._v), 1.0 / self._dt
        for link in touching_links(self._motion.mechanism.robot):
            force, moment, pressure = ZERO, ZERO, 0.0
            for contact, impulse in (pair for pair in self._contacts if pair[0].link == link):
                force = add(force, apply(transpose(tuple(contact.axes)), impulse))
                moment = add(moment, scale(impulse[0], contact.point))
                pressure += impulse[0]
            centre = scale(1.0 / (pressure + 1e-30), moment)
            values += [*scale(rate, force), rate * pressure, *centre]
        return self._guarded(values)

    def change(self, dq: Sequence[Term], dqd: Sequence[Term], du: Sequence[Term]) -> Guarded:
        """Return the change of the next state for a change of q, q̇ and u, by forward mode.

        The iteration is differentiated along with the rest, and runs until both have converged.
        """
        algebra, after, sweeps = self._motion.algebra, self._after(self._v), 0
        unknowns, updates = self._unknowns, self._updates
        if self._impulses:
            updates, sweeps = [*updates[:-1], 0.0], SWEEPS_FOR_DERIVATIVES
        tangents = self._dt.graph.inputs(len(unknowns))
        variables = [*algebra.q, *algebra.qd, *self._u, *unknowns]
        rates = [*self._tangent.rates(dq), *dqd, *du, *tangents]
        changes = algebra.directional([*after, *updates[:-1]], variables, rates)
        return self._guarded(self._along_tangent(after, changes[: len(after)]))._replace(
            unknowns=[*unknowns, *tangents],
            updates=[*updates[:-1], *changes[len(after) :], *updates[-1:]],
            iterations=sweeps or _ITERATIONS_PER_DRY_JOINT * len(unknowns),
        )

    def derivatives(self) -> Guarded:
        """Return [A B] for a tree without a world or servos: the rows of the next (δq, δq̇)."""
        algebra, nv = self._motion.algebra, len(self._v)
        solved = self._dt.graph.inputs(nv)  # Its changes are known, so only the rest is traced.
        after, variables = self._after(solved), [*algebra.q, *algebra.qd, *solved]
        units, flat = diagonal([1.0] * (2 * nv + len(self._u))), []
        for unit, change in zip(units, self._velocity_changes(), strict=True):
            rates = [*self._tangent.rates(unit[:nv]), *unit[nv : 2 * nv], *change]
            flat += self._along_tangent(after, algebra.directional(after, variables, rates))
        flat = substitute_terms(flat, dict(zip(solved, self._v, strict=True)))
        return self._guarded([flat[row :: 2 * nv] for row in range(2 * nv)])

    def _along_tangent(self, state: Sequence[Term], change: Sequence[Term]) -> list[Term]:
        nq = self._tangent.space.nq
        return [*replace(self._tangent, q=state[:nq]).velocity(change[:nq]), *change[nq:]]

    def _torques(
        self, servo: Sequence[tuple[float, float]] | None
    ) -> tuple[list[Term], list[Term]]:
        """Return τ, and the servos' damping. That is implicit, for as long as none saturates."""
        algebra, entries = self._motion.algebra, self._tangent.space.flat_entries
        tau: list[Term] = [0.0] * len(algebra.qd)
        damping = list(tau)
        for k, (i, limit) in enumerate(zip(self._applied, self._limits, strict=True)):
            wanted: Term = self._u[k]
            if servo:
                kp, kd = servo[k]
                wanted = kp * (wanted - algebra.q[entries[i]]) - kd * algebra.qd[i]
                damping[i] = kd if limit == math.inf else if_less(limit, abs(wanted), 0.0, kd)
            tau[i] = wanted if limit == math.inf else clipped(wanted, -limit, limit)
        return tau, damping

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
                *advanced(row, -dt, by_qd[i]),
                *(x if k == i else 0.0 for k, x in zip(self._applied, passed, strict=True)),
            ]
            for i, row in enumerate(motion.mass_matrix())
        ]
        return [self._solve(self._masked(column)) for column in zip(*impulses, strict=True)]

    def _transported(self, solved: Sequence[Term], sign: float = 1.0) -> list[Term]:
        """Return the velocity that moves q, from q̇ + dt q̈; or with the sign −1, the reverse.

        A floating joint's linear velocity is advanced along the world's axes. A step along the
        body's own turning axes would create energy.
        """
        qd = self._motion.algebra.qd
        return advanced(solved, sign * self._dt, self._tangent.transport(qd, qd))

    def _after(self, solved: Sequence[Term]) -> list[Term]:
        """Return the next q, and the next q̇ along the new axes, given q̇ + dt q̈."""
        tangent, dt, v = self._tangent, self._dt, self._transported(solved)
        q = tangent.moved(dt, advanced(v, 1.0 / dt, self._correction))
        for part in (part for part in tangent.space.quaternion_joints if part.floats):
            turn = quaternions.to_rotation(quaternions.exp(scale(dt, tuple(v[part.angular]))))
            v[part.linear] = apply(transpose(turn), tuple(v[part.linear]))
        return [*q, *v]

    def _with_impulses(
        self, tau: Sequence[Term], damping: Sequence[Term], coulomb: Sequence[Term]
    ) -> None:
        motion, dt, q = self._motion, self._dt, self._motion.algebra.q
        factors, self._guards = motion.factored(matrix_sum(motion.mass_matrix(), diagonal(damping)))
        loops = Constraints(motion.mechanism, factors.solve, motion.dtype)
        viscous = _products(friction_coefficients(motion.mechanism)[0], motion.algebra.qd)
        bias = vector_sum(motion.without_friction().bias(), viscous)
        qdd = factors.solve(vector_difference(tau, bias))
        v = loops.projected(
            self._transported(advanced(motion.algebra.qd, nan_unless(self._guards, dt), qdd))
        )
        mobility = Mobility(lambda J: (y := factors.whitened(J), y), factors.unwhitened)
        if loops.errors:
            mobility = Mobility(lambda J: (list(J), loops.solve(J)), list)
        v = self._transported(
            self._constrained(Impulses(mobility, v, dt, motion.dtype), v, coulomb), -1
        )
        for _ in range(_CLOSING_ITERATIONS if loops.errors else 0):
            there = dict(zip(q, self._after(v)[: len(q)], strict=True))
            opening = vector_difference(substitute_terms(loops.errors, there), loops.errors)
            v = loops.plus_response(v, loops.multipliers([x / dt for x in opening], refinements=0))
        self._v, self._correction = v, loops.correction()

    def _constrained(
        self, impulses: Impulses, v: list[Term], coulomb: Sequence[Term]
    ) -> list[Term]:
        """Return the velocity after dry friction, end stops and contact, whichever there are."""
        mechanism, has_stops = self._motion.mechanism, self._world and self._world.end_stops
        for i, axis in enumerate(mechanism.robot.tree.axes):
            lower, upper = (axis.limits.lower, axis.limits.upper) if has_stops else (None, None)
            if i in self._dry or lower is not None or upper is not None:
                q = mechanism.algebra.q[self._tangent.space.flat_entries.get(i, 0)]
                gaps = None if lower is None else q - lower, None if upper is None else upper - q
                impulses.add_joint(i, coulomb[i], gaps)
                self._impulses = impulses
        for contact in contacts_of(mechanism) if self._world else ():
            self._contacts.append((contact, impulses.add_contact(contact, mechanism.algebra.qd)))
            self._impulses = impulses
        if self._impulses is None:
            return v
        self._unknowns, self._updates = impulses.iteration(mechanism.algebra.qd)
        return impulses.velocity()

    def _with_dry_friction(
        self, tau: Sequence[Term], damping: Sequence[Term], coulomb: Sequence[Term]
    ) -> None:
        """Solve for the next velocity under one guess of each joint's direction of sliding.

        A direction is −1, 1, or 0 for a joint that sticks. The kernel's unknowns are the changes of
        direction in this step, so its first guess, of zeros, is that each joint goes on as before.
        """
        motion, qd = self._motion, self._motion.algebra.qd
        self._unknowns = self._dt.graph.inputs(len(self._dry))
        M, direction = motion.mass_matrix(), [*map(sign, qd)]
        for i, unknown in zip(self._dry, self._unknowns, strict=True):
            # A coefficient that is a parameter may be zero, and that joint never sticks.
            direction[i] = if_zero(coulomb[i], 1.0, direction[i] + unknown)
            self._sliding[i] = abs(direction[i])
        H, grip = matrix_sum(M, diagonal(damping)), [self._dt * c for c in coulomb]
        net = vector_difference(tau, motion.without_friction().bias())
        momentum = advanced(times_vector(M, qd), self._dt, net)
        # A stuck joint keeps only its diagonal entry and has no impulse, so its velocity is zero.
        masked = [
            self._masked([slides * x for x in row])
            for slides, row in zip(self._sliding, H, strict=True)
        ]
        for i, row in enumerate(masked):
            row[i] = H[i][i]
        factors, self._guards = motion.factored(masked)
        self._solve = factors.solve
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
        self._updates.append(none_changed)
        valid = nan_unless(self._guards, 1.0)
        self._v = [valid * x for x in v]

    def _masked(self, vector: Sequence[Term]) -> list[Term]:
        return [slides * x for slides, x in zip(self._sliding, vector, strict=True)]

    def _guarded(self, value: Any) -> Guarded:
        """The guards are the pivots, and then one for the depth of each touching link."""
        room: dict[str, Term] = {}
        for contact, _ in self._contacts:
            other = room.setdefault(contact.link, contact.gap + DEEPEST)
            room[contact.link] = if_less(contact.gap + DEEPEST, other, contact.gap + DEEPEST, other)
        most = MAX_SWEEPS if self._impulses else _ITERATIONS_PER_DRY_JOINT * len(self._unknowns)
        return Guarded(value, [*self._guards, *room.values()], self._unknowns, self._updates, most)


def _quantity(name: str, torque: str, result: Callable[..., Guarded], *more: str) -> Quantity:
    """Return the quantity that takes (q, qd, `torque`, dt, *`more`), and then `StepSettings`."""

    def compute(
        motion: EquationsOfMotion, u: Sequence[Node], dt: Sequence[Node], *rest: Any
    ) -> Guarded:
        settings = rest[-1] if len(rest) > len(more) else StepSettings()
        columns = 3 * len(motion.algebra.qd) if result is _EulerStep.derivatives else 1
        return result(_EulerStep(motion, u, dt[0], settings, columns), *rest[: len(more)])

    return Quantity(name, ("q", "qd", torque, "dt", *more), compute)


# A plant's steps take `u`, for the actuated joints. That of `Dynamics` takes τ, for every velocity.
PLANT_STEP = _quantity("step", "u", _EulerStep.next_state)
PLANT_CONTACTS = _quantity("contact_forces", "u", _EulerStep.with_contacts)
PLANT_DERIVATIVES = _quantity("linearize", "u", _EulerStep.derivatives)
PLANT_JVP = _quantity("step_jvp", "u", _EulerStep.change, "dq", "dqd", "du")
EULER_STEP = _quantity("euler_step", "tau", _EulerStep.next_state)


def _products(a: Sequence[Term], b: Sequence[Term]) -> list[Term]:
    return [x * y for x, y in zip(a, b, strict=True)]


def advanced(x: Sequence[Term], h: Term, rate: Sequence[Term]) -> list[Term]:
    """Return x + h · rate."""
    return [a + h * b for a, b in zip(x, rate, strict=True)]


def nan_unless(guards: Sequence[Term], value: Term) -> Term:
    """Return `value`, or NaN if a guard fails. A rollout checks its guards only at the start."""
    for guard in guards:
        value = if_less(0.0, guard, value, math.nan)
    return value
