"""The flow of a robot with quaternions or loops, whose q is no set of free coordinates."""

from collections.abc import Collection, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from taming.algebra.graph import Term
from taming.algebra.spatial import vector_difference, vector_sum
from taming.dynamics.compiled import Dynamics
from taming.dynamics.motion import EquationsOfMotion
from taming.dynamics.quantities import Quantity
from taming.errors import InputError
from taming.kinematics.assembly import describe_gaps
from taming.model.robot import Robot
from taming.support.arguments import Array, batch_shape
from taming.systems.builders.mechanics import mechanical_units, position_labels
from taming.systems.formula import StateFunction
from taming.systems.system import Flow

STABILIZATION = 10.0  # [1/s] The rate at which the integrator's errors in a loop decay.
_ROUNDED = 0.005  # [m or rad] A start may be open by this much.


def state_names(robot: Robot) -> tuple[Sequence[str], list[str]]:
    """Return the names of the positions and of the velocities, such as `elbow` and `elbow_dot`."""
    space = robot.space
    names = enumerate(space.velocity_names)
    return space.position_names, [f"{x}_dot" if i in space.flat_entries else x for i, x in names]


def joint_units(robot: Robot) -> dict[str, str]:
    """Return the unit of each position, velocity and momentum that has one."""
    space, (positions, velocities), units = robot.space, state_names(robot), {}
    for i, (axis, speed) in enumerate(zip(space.tree.axes, velocities, strict=True)):
        length, momentum = ("rad", "kg m²/s") if axis.turns else ("m", "kg m/s")
        units[speed] = f"{length}/s"
        if i in space.flat_entries:
            units |= {axis.name: length, f"p_{axis.name}": momentum}
    for part in space.quaternion_joints:
        units |= dict.fromkeys(positions[part.position], "m")
    return units


def _closing(motion: EquationsOfMotion) -> list[Term]:
    """Return the terms of the rate that close the loops. They vanish while those are closed."""
    qd, (loops, _) = motion.algebra.qd, motion.constraints(columns=1)
    slip = vector_difference(loops.projected(qd), qd)
    return [STABILIZATION * x for x in (*motion.mechanism.tangent.rates(loops.correction()), *slip)]


def _rate(motion: EquationsOfMotion, tau: Sequence[Term]) -> list[Term]:
    rates = [*motion.mechanism.tangent.rates(motion.algebra.qd), *motion.acceleration(tau).value]
    return vector_sum(rates, _closing(motion))


RATE = Quantity("rate", ("q", "qd", "tau"), _rate)
CLOSING = Quantity("closing", ("q", "qd"), _closing)


class RobotFlow(Flow):
    """A flow whose state is a robot's q, and then its q̇, as `robot.space` lays them out.

    Its observables are q, qd, energy, positions and `centroidal_momentum`, and with loops their
    error, `constraint`.

    Attributes:
        closing: The part of the rate that makes the loops' errors decay.
    """

    def __init__(
        self,
        dynamics: Dynamics,
        bars: Sequence[tuple[int, int]],
        closing: StateFunction,
        **flow: Any,
    ) -> None:
        self._dynamics, self._space, self.bars = dynamics, dynamics.robot.space, bars
        self._names = dict(zip(("q", "qd"), state_names(dynamics.robot), strict=True))
        super().__init__([*self._names["q"], *self._names["qd"]], **flow)
        self.closing = self.formula(closing, "The rate")
        self.units = mechanical_units(self) | joint_units(self.robot)

    @property
    def robot(self) -> Robot:
        return self._dynamics.robot

    def reversed(self) -> Self:
        """Return the flow that runs backward, in which the loops' errors still decay."""
        other = super().reversed()
        opening, closing = other.rate, self.closing
        other.rate = self.formula(
            lambda t, y, p: vector_sum(opening(t, y, p), [2 * x for x in closing(t, y, p)]),
            "The rate",
        )
        return other

    def state(self, q: ArrayLike, qd: ArrayLike | None = None) -> Array:
        """Return the state nearest to q and qd that keeps the loops closed. By default, at rest."""
        return self._assembled(q, np.zeros(self._space.nv) if qd is None else qd, (), ())

    def completed(self, y: Array, given: Collection[str]) -> Array:
        """Return states (runs, n) of which only the entries named in `given` were chosen.

        The other joints are at home and at rest, or follow the given ones round a loop.
        """
        robot, is_given = self.robot, np.isin(self.states, [*given])
        (q, qd), (placed, moving) = (np.split(x, [self._space.nq], axis=-1) for x in (y, is_given))
        for part in self._space.quaternion_joints:
            placed[part.quaternion] = placed[part.quaternion].any()
        held = [x for x in robot.joint_names if placed[self._space.positions(x)].any()]
        driven = [x for x in robot.joint_names if moving[self._space.velocities(x)].any()]
        return self._assembled(np.where(placed, q, robot.home), qd, held, driven)

    def check_starts(self, starts: Array) -> None:
        q = self._space.normalize(starts[..., : self._space.nq]).reshape(-1, self._space.nq)
        if not self.robot.loops or self._dynamics.parameters or not len(q):
            return
        gaps = self._dynamics.loop_gaps(q)[..., 0]
        if (widths := np.abs(gaps).max(axis=1)).max() > _ROUNDED:
            misses = "; ".join(describe_gaps(self.robot, gaps[widths.argmax()]))
            raise InputError(f"At the start, {misses}. flow.state(q, qd) gives a closed state.")

    def labels(self, observable: str) -> list[str]:
        if observable == "positions":
            return position_labels(self.observables[observable].shape)
        return list(self._names.get(observable) or super().labels(observable))

    def _assembled(
        self, q: ArrayLike, qd: ArrayLike, held: Sequence[str], driven: Sequence[str]
    ) -> Array:
        dynamics = self._dynamics.with_parameters(
            {x: self.parameters[x] for x in self._dynamics.parameters}
        )
        closed = dynamics.assemble(q, held)
        speeds = dynamics.assemble_velocity(closed, qd, driven)
        batch = batch_shape({"q": closed.shape[:-1], "qd": speeds.shape[:-1]})
        return np.concatenate(
            [np.broadcast_to(x, (*batch, x.shape[-1])) for x in (closed, speeds)], -1
        )
