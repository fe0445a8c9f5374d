"""The flow of a robot with quaternions or loops, whose q is no set of free coordinates."""

from collections.abc import Collection, Sequence
from typing import Any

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
from taming.systems.system import Flow

STABILIZATION = 10.0  # [1/s] The rate at which the integrator's errors in a loop decay.
_ROUNDED = 0.005  # [m or rad] A start may be open by this much.


def state_names(robot: Robot) -> tuple[Sequence[str], list[str]]:
    """Return the names of the positions and of the velocities, such as `elbow` and `elbow_dot`."""
    space = robot.space
    names = enumerate(space.velocity_names)
    return space.position_names, [f"{x}_dot" if i in space.flat_entries else x for i, x in names]


def _rate(motion: EquationsOfMotion, tau: Sequence[Term]) -> list[Term]:
    """Return the rates of q and q̇, with terms that vanish for as long as the loops are closed."""
    qd, qdd = motion.algebra.qd, motion.acceleration(tau).value
    loops, _ = motion.constraints(columns=1)
    closing = [STABILIZATION * x for x in loops.correction()]
    slip = [STABILIZATION * x for x in vector_difference(loops.projected(qd), qd)]
    return [*motion.mechanism.tangent.rates(vector_sum(qd, closing)), *vector_sum(qdd, slip)]


RATE = Quantity("rate", ("q", "qd", "tau"), _rate)


class RobotFlow(Flow):
    """A flow whose state is a robot's q, and then its q̇, as `robot.space` lays them out.

    Its observables are q, qd, energy, positions and `centroidal_momentum`, and with loops their
    error, `constraint`.

    Attributes:
        bars: The pairs of positions that a drawing joins.
    """

    def __init__(self, dynamics: Dynamics, bars: Sequence[tuple[int, int]], **flow: Any) -> None:
        self._dynamics, self._space, self.bars = dynamics, dynamics.robot.space, bars
        self._names = dict(zip(("q", "qd"), state_names(dynamics.robot), strict=True))
        super().__init__([*self._names["q"], *self._names["qd"]], **flow)

    def state(self, q: ArrayLike, qd: ArrayLike | None = None) -> Array:
        """Return the state nearest to q and qd that keeps the loops closed. By default, at rest."""
        return self._assembled(q, np.zeros(self._space.nv) if qd is None else qd, (), ())

    def completed(self, y: Array, given: Collection[str]) -> Array:
        """Return states (runs, n) of which only the entries named in `given` were chosen.

        The other joints are at home and at rest, or follow the given ones round a loop.
        """
        robot, is_given = self._dynamics.robot, np.isin(self.states, [*given])
        (q, qd), (placed, moving) = (np.split(x, [self._space.nq], axis=-1) for x in (y, is_given))
        for part in self._space.quaternion_joints:
            placed[part.quaternion] = placed[part.quaternion].any()
        held = [x for x in robot.joint_names if placed[self._space.positions(x)].any()]
        driven = [x for x in robot.joint_names if moving[self._space.velocities(x)].any()]
        return self._assembled(np.where(placed, q, robot.home), qd, held, driven)

    def check_starts(self, starts: Array) -> None:
        q = self._space.normalize(starts[..., : self._space.nq]).reshape(-1, self._space.nq)
        if not self._dynamics.robot.loops or self._dynamics.parameters or not len(q):
            return
        gaps = self._dynamics.loop_gaps(q)[..., 0]
        if (widths := np.abs(gaps).max(axis=1)).max() > _ROUNDED:
            misses = "; ".join(describe_gaps(self._dynamics.robot, gaps[widths.argmax()]))
            raise InputError(f"At the start, {misses}. flow.state(q, qd) gives a closed state.")

    def labels(self, observable: str) -> list[str]:
        if observable == "positions":
            points = range(self.observables[observable].shape[0])
            return [f"position_{i}_{axis}" for i in points for axis in "xyz"]
        return list(self._names.get(observable) or super().labels(observable))

    def units(self) -> dict[str, str]:
        """Return the unit of each state that has one."""
        axes, found = self._space.tree.axes, {"t": "s", "energy": "J"}
        for i, (axis, speed) in enumerate(zip(axes, self._names["qd"], strict=True)):
            found[speed] = "rad/s" if axis.turns else "m/s"
            found |= (
                {axis.name: "rad" if axis.turns else "m"} if i in self._space.flat_entries else {}
            )
        for part in self._space.quaternion_joints:
            found |= dict.fromkeys(self._names["q"][part.position], "m")
        return found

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
