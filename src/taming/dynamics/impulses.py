"""The impulses of contacts, end stops and dry friction in one step, by projected Gauss-Seidel.

Everything is at the level of velocities. An open gap enters as the speed, gap / dt, at which it
may close, so every contact is always solved, and one that stays open has no impulse. Sweeps are
the kernel's fixed-point iteration, and each lane stops when its own impulses have settled.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from taming.algebra.graph import Node, Term, if_less, is_constant, sqrt
from taming.algebra.spatial import Mat, Vec, mirrored, vector_sum
from taming.dynamics.contact import Contact
from taming.kinematics.solids import clipped

MAX_SWEEPS = 60
_SETTLED = {"float64": 1e-6, "float32": 1e-5}  # [m/s or rad/s] The change of speed in a sweep.
_SHARE = 0.01  # Of the speeds that are at stake, which the last sweep may still change.
_RECOVERY, _FASTEST_RECOVERY = 0.2, 0.1  # The share of an overlap undone in a step, and [m/s].
_SLOWEST_BOUNCE = 0.1  # [m/s]
_TINY = 1e-30


class Mobility(NamedTuple):
    """M⁻¹ in factors. Impulses add up in a vector z, and change q̇ by `velocity(z)`.

    Attributes:
        factors: For a row J, gives a and b such that a unit impulse adds b to z, and J q̇ changes
            by a · z.
    """

    factors: Callable[[Sequence[Term]], tuple[list[Term], list[Term]]]
    velocity: Callable[[Sequence[Term]], list[Term]]


class Row(NamedTuple):
    """One direction of impulse. Its speed is `free` + `read` · z."""

    free: Term
    read: list[Term]
    response: list[Term]

    def speed(self, z: Sequence[Term]) -> Term:
        """Return the speed under the impulses z.

        The next block waits for this sum, so it is split into three that the processor overlaps.
        """
        pairs = [(a, x) for a, x in zip(self.read, z, strict=True) if not is_constant(a, 0)]
        sums: list[Term] = [self.free, 0.0, 0.0]
        for k, (a, x) in enumerate(reversed(pairs)):
            sums[k % 3] += a * x
        return sums[0] + sums[1] + sums[2]


def least_speed(gap: Term, dt: Term) -> Term:
    """Return the speed that just closes a gap in one step, or gently undoes an overlap."""
    recovery = -_RECOVERY * gap * (1.0 / dt)
    recovery = if_less(recovery, _FASTEST_RECOVERY, recovery, _FASTEST_RECOVERY)
    return if_less(gap, 0.0, recovery, -gap * (1.0 / dt))


@dataclass(frozen=True)
class _JointBlock:
    """A joint whose friction can take the impulse `grip`, and whose speed has bounds."""

    rows: Sequence[Row]
    mobility: Term
    grip: Term
    low: Term
    high: Term

    def solved(self, speeds: Vec, impulse: Vec) -> Vec:
        """Return the impulse of this joint, with all others held as they are."""
        inertia = 1.0 / self.mobility
        alone = speeds[0] - self.mobility * impulse[0]
        reach = self.mobility * self.grip
        speed = alone if is_constant(self.grip, 0) else alone - clipped(alone, -reach, reach)
        if not is_constant(self.low, -math.inf):
            speed = if_less(speed, self.low, self.low, speed)
        if not is_constant(self.high, math.inf):
            speed = if_less(self.high, speed, self.high, speed)
        return ((speed - alone) * inertia,)


@dataclass(frozen=True)
class _ContactBlock:
    """A contact with the Delassus matrix W, along its normal and two tangents."""

    rows: Sequence[Row]
    W: Mat
    friction: Term

    @property
    def mobility(self) -> Term:
        mobility: Term = self.W[0][0]
        return mobility

    def solved(self, speeds: Vec, impulse: Vec) -> Vec:
        """Return the impulse of this contact, with all others held as they are.

        With the normal's equation solved, the slip is b + S λ for the friction λ. Sticking makes
        that zero. Sliding makes it −α λ, with α such that λ is on the cone. Each estimate of λ's
        direction gives an α, and from that a much better direction.
        """
        W, mu = self.W, self.friction
        size = W[0][0] + W[1][1] + W[2][2] + _TINY
        # A link that cannot move along the normal cannot be pushed along it.
        inertia = if_less(1e-9 * size, W[0][0], 1.0 / (W[0][0] + _TINY), 0.0)
        k = W[0][1] * inertia, W[0][2] * inertia
        ridge = 1e-6 * size  # A point may not move every way.
        xx, yy = (W[i][i] - k[i - 1] * W[0][i] + ridge for i in (1, 2))
        xy = W[1][2] - k[0] * W[0][2]
        closing = _plus_dot(-speeds[0], W[0], impulse)
        bx = speeds[1] - k[0] * speeds[0] - xx * impulse[1] - xy * impulse[2]
        by = speeds[2] - k[1] * speeds[0] - xy * impulse[1] - yy * impulse[2]
        pressing = if_less(0.0, closing, closing * inertia, 0.0)
        against = xy * by - yy * bx, xy * bx - xx * by
        x, y = (entry * (1.0 / (xx * yy - xy * xy + _TINY)) for entry in against)
        stick = pressing - k[0] * x - k[1] * y, x, y
        grip = if_less(0.0, closing, mu * stick[0], 0.0)
        needed, available = x * x + y * y, grip * abs(grip)
        x, y = _unit(impulse[1] - 1e-9 * bx, impulse[2] - 1e-9 * by)
        # Here and below, α is multiplied by the size of the friction, which may be zero.
        friction, share = mu * pressing, _not_vanishing(1 + mu * (k[0] * x + k[1] * y))
        alpha = -share * (bx * x + by * y) - friction * (x * (xx * x + 2 * xy * y) + yy * y * y)
        alpha = if_less(0.0, alpha, alpha, 0.0)
        x, y = _unit(friction * against[0] - alpha * bx, friction * against[1] - alpha * by)
        normal = pressing / _not_vanishing(1 + mu * (k[0] * x + k[1] * y))
        slip = normal, (mu * normal) * x, (mu * normal) * y
        return tuple(if_less(needed, available, a, b) for a, b in zip(stick, slip, strict=True))


def _unit(x: Term, y: Term) -> tuple[Term, Term]:
    factor = 1.0 / sqrt(x * x + y * y + _TINY)
    return factor * x, factor * y


def _not_vanishing(share: Term) -> Term:
    """Keep the normal's mobility from vanishing under friction, as in Painlevé's paradox."""
    return if_less(share, 0.1, 0.1, share)


class Impulses:
    """Collects what acts in a step that would otherwise end at the velocity `v`."""

    def __init__(self, mobility: Mobility, v: Sequence[Term], dt: Node, dtype: str) -> None:
        self._mobility, self._v, self._dt, self._dtype = mobility, v, dt, dtype
        self._blocks: list[tuple[_JointBlock | _ContactBlock, Vec]] = []
        self._z = dt.graph.inputs(len(v))

    def add_joint(self, i: int, coulomb: Term, gaps: tuple[Term | None, Term | None]) -> None:
        """Add a joint's dry friction and its end stops, which are `gaps` away from it."""
        row, (below, above) = self._row([float(k == i) for k in range(len(self._v))]), gaps
        low = -math.inf if below is None else least_speed(below, self._dt)
        high = math.inf if above is None else -least_speed(above, self._dt)
        mobility = _plus_dot(1e-12, row.read, row.response)
        self._add(_JointBlock([row], mobility, self._dt * coulomb, low, high))

    def add_contact(self, contact: Contact, qd: Sequence[Term]) -> Vec:
        """Add a contact, given the velocity before the step. Return its impulse along its axes."""
        rows, least = [self._row(J) for J in contact.J], least_speed(contact.gap, self._dt)
        if not is_constant(contact.restitution, 0):
            before = _plus_dot(0.0, contact.J[0], qd)
            rebound = -clipped(contact.restitution, 0.0, 1.0) * before
            bounces = if_less(
                before, -_SLOWEST_BOUNCE, if_less(rows[0].free, least, rebound, 0.0), 0.0
            )
            least = if_less(0.0, bounces, bounces, least)
        rows[0] = rows[0]._replace(free=rows[0].free - least)
        W = mirrored([[_plus_dot(0.0, a.read, b.response) for b in rows] for a in rows])
        return self._add(_ContactBlock(rows, tuple(map(tuple, W)), contact.friction))

    def velocity(self) -> list[Term]:
        """Return the velocity after the impulses, in terms of the iteration's unknowns."""
        return vector_sum(self._v, self._mobility.velocity(self._z))

    def iteration(self, qd: Sequence[Term]) -> tuple[list[Node], list[Term]]:
        """Return the unknowns, and their values after one more sweep, then 1 if they have settled.

        They have once a sweep changes the speeds little, beside both the impulses' effect and the
        velocity `qd` before the step. So a robot at rest is solved to `_SETTLED`, and cannot creep.
        """
        z: list[Term] = list(self._z)
        impulses: list[Term] = []
        change: Term = 0.0
        size: Term = 0.0
        for block, old in self._blocks:
            new = block.solved(tuple(row.speed(z) for row in block.rows), old)
            steps = [a - b for a, b in zip(new, old, strict=True)]
            for row, step in zip(block.rows, steps, strict=True):
                z = [x + step * k for x, k in zip(z, row.response, strict=True)]
            change += block.mobility * block.mobility * _plus_dot(0.0, steps, steps)
            size += (block.mobility * new[0]) ** 2
            impulses += new
        motion = _plus_dot(0.0, qd, qd)
        allowed = _SETTLED[self._dtype] ** 2 + _SHARE**2 * if_less(motion, size, motion, size)
        unknowns = [*self._z, *(x for _, old in self._blocks for x in old)]
        return unknowns, [*z, *impulses, if_less(allowed, change, 0.0, 1.0)]

    def _row(self, J: Sequence[Term]) -> Row:
        return Row(_plus_dot(0.0, J, self._v), *self._mobility.factors(J))

    def _add(self, block: _JointBlock | _ContactBlock) -> Vec:
        self._blocks.append((block, impulse := self._dt.graph.inputs(len(block.rows))))
        return impulse


def _plus_dot(start: Term, a: Sequence[Term], b: Sequence[Term]) -> Term:
    for x, y in zip(a, b, strict=True):
        start += x * y
    return start
