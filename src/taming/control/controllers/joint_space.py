"""Control laws in joint space. Below, e is the goal's position less the joints' own.

Gains and torques have an entry for each actuated joint. For a robot with loops or passive joints,
`Dynamics.actuated_torque` takes the place of inverse dynamics, and at rest that of G.
"""

from collections.abc import Callable
from typing import Protocol, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from taming.control.trajectories.trajectory import Setpoint
from taming.dynamics.compiled import Dynamics, require_compiled
from taming.model.joint_values import PerJoint, gains
from taming.ports.connector import JointState
from taming.support.arguments import Array

Law: TypeAlias = Callable[[JointState, Setpoint], ArrayLike]


class Controller(Protocol):
    """A control law. A plain function of `(state, goal)` does as well."""

    def torque(self, state: JointState, goal: Setpoint) -> ArrayLike:
        """Return a torque [N m or N] for each actuated joint.

        Without a target, the goal is the start.
        """


class ZeroTorqueController:
    """τ = 0. The fall shows that the simulator's own motors are off."""

    def __repr__(self) -> str:
        return f"{type(self).__name__}()"

    def torque(self, state: JointState, goal: Setpoint) -> Array:
        return np.zeros(len(state.q))


class ModelBased:
    """A controller that knows the robot through `dynamics`."""

    def __init__(self, dynamics: Dynamics) -> None:
        self.dynamics = require_compiled(dynamics, type(self).__name__)
        self._is_plain, self._entries = (
            dynamics.robot.is_actuated_tree,
            dynamics.robot.actuated_entries,
        )

    def _gains(self, values: PerJoint, name: str, others: ArrayLike | None = None) -> Array:
        return gains(self.dynamics.robot, values, name, others, self.dynamics.robot.actuated)

    def _errors(self, state: JointState, goal: Setpoint) -> tuple[Array, Array]:
        """Return e and ė of the actuated joints."""
        if self._is_plain:
            return goal.q - state.q, goal.qd - state.qd
        e = self.dynamics.robot.space.difference(state.q, goal.q)
        return e[self._entries], (goal.qd - state.qd)[self._entries]

    def _holding_torque(self, state: JointState) -> Array:
        if self._is_plain:
            return self.dynamics.gravity(state.q)
        rest = np.zeros(len(state.qd))
        return self.dynamics.actuated_torque(state.q, rest, rest[self._entries])

    def __repr__(self) -> str:
        settings = (
            f"{name}={_brief(value)}"
            for name, value in vars(self).items()
            if name != "dynamics" and not name.startswith("_")
        )
        return f"{type(self).__name__}({', '.join([repr(self.dynamics), *settings])})"


class GravityCompensationController(ModelBased):
    """τ = G(q), with no feedback: the robot is weightless, and stays where it is left."""

    def torque(self, state: JointState, goal: Setpoint) -> Array:
        return self._holding_torque(state)


class PDGravityController(ModelBased):
    """τ = kp e + kd ė + G(q).

    Args:
        kp: Stiffness [N m/rad or N/m].
        kd: Damping [N m s/rad or N s/m].
    """

    def __init__(self, dynamics: Dynamics, kp: PerJoint, kd: PerJoint) -> None:
        super().__init__(dynamics)
        self.kp, self.kd = self._gains(kp, "kp"), self._gains(kd, "kd")

    def torque(self, state: JointState, goal: Setpoint) -> Array:
        e, rate = self._errors(state, goal)
        return self.kp * e + self.kd * rate + self._holding_torque(state)


class ComputedTorqueController(ModelBased):
    """τ = M(q) a + C(q, q̇) q̇ + G(q) with a = q̈_goal + kd ė + kp e, so that ë + kd ė + kp e = 0.

    Args:
        kp: The square of the error's natural frequency [1/s²].
        kd: The derivative gain [1/s]. The default, 2 √kp, is critical damping.
    """

    def __init__(self, dynamics: Dynamics, kp: PerJoint = 400.0, kd: PerJoint | None = None):
        super().__init__(dynamics)
        self.kp = self._gains(kp, "kp")
        self.kd = self._gains({} if kd is None else kd, "kd", 2 * np.sqrt(self.kp))

    def torque(self, state: JointState, goal: Setpoint) -> Array:
        e, rate = self._errors(state, goal)
        if not self._is_plain:
            a = goal.qdd[self._entries] + self.kd * rate + self.kp * e
            return self.dynamics.actuated_torque(state.q, state.qd, a)
        # One pass of RNEA yields the whole sum, so M is never formed.
        return self.dynamics.inverse(state.q, state.qd, goal.qdd + self.kd * rate + self.kp * e)


def _brief(value: object) -> str:
    """Return the repr of a setting. Equal gains for every joint are shown as one number."""
    if not isinstance(value, np.ndarray) or value.ndim != 1 or value.dtype.kind != "f":
        return repr(value)
    numbers = [f"{x:.4g}" for x in value]
    return numbers[0] if len(set(numbers)) == 1 else f"[{', '.join(numbers)}]"
