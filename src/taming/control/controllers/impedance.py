"""Controllers that make the robot a spring and a damper about its goal.

Each adds the model's torque for the goal's speed and acceleration, so only disturbances stretch
the spring. Damping is set mode by mode: with M = L Lᵀ and L⁻¹ K L⁻ᵀ = V Ω² Vᵀ for the stiffness K,
it is D = 2 ζ (L V) Ω (L V)ᵀ. One damping for all would make a light wrist unstable.
"""

import numpy as np
from numpy.typing import ArrayLike

from taming.algebra.lie import pose_error
from taming.control.controllers.joint_space import ModelBased
from taming.control.trajectories.trajectory import Setpoint
from taming.dynamics.compiled import Dynamics
from taming.errors import InputError
from taming.model.joint_values import PerJoint, gains
from taming.ports.connector import JointState
from taming.support.arguments import Array, non_negative, point, positive, real_array

# A mode that the tool's spring holds more weakly than this [1/s²] is in the null space.
_FREE = 1.0


class JointImpedanceController(ModelBased):
    """τ = ID(q, q̇_goal, q̈_goal) + K e + D ė. A steady torque moves a joint by torque / stiffness.

    Args:
        stiffness: The stiffness K of each joint [N m/rad or N/m].
        damping_ratio: The damping ratio ζ of every mode. 1 is critical damping.
    """

    def __init__(self, dynamics: Dynamics, stiffness: PerJoint, damping_ratio: float = 1.0) -> None:
        super().__init__(dynamics)
        dynamics.robot.require_actuated_tree(type(self).__name__)
        self.stiffness = gains(dynamics.robot, stiffness, "stiffness")
        self.damping_ratio = non_negative(damping_ratio, "damping_ratio")

    def torque(self, state: JointState, goal: Setpoint) -> Array:
        squares, shapes = _modes(self.dynamics.mass_matrix(state.q), np.diag(self.stiffness))
        rates = 2 * self.damping_ratio * np.sqrt(squares)
        damper = shapes @ (rates * ((goal.qd - state.qd) @ shapes))
        spring = self.stiffness * (goal.q - state.q)
        return np.asarray(self.dynamics.inverse(state.q, goal.qd, goal.qdd) + spring + damper)


class CartesianImpedanceController(ModelBased):
    """τ = ID(q, q̇_goal, q̈_goal) + Jᵀ K x + posture + D ė, for a link's pose error x.

    A steady force moves the link by force / stiffness from where the goal puts it. The posture
    pulls toward the goal's joint positions, in those modes of M that Jᵀ K J leaves free, so it
    does not disturb the link. No Jacobian is inverted: near a singularity, the mode that the link
    loses passes gradually to the posture, and the torque stays bounded.

    Args:
        stiffness: The translational stiffness [N/m]: one value, or one for each world axis.
        rotational_stiffness: The same for rotation [N m/rad]. Zero leaves it to the posture.
        posture_frequency: How fast the null space returns to the goal [rad/s].
        damping_ratio: The damping ratio ζ of every mode. 1 is critical damping.
    """

    def __init__(
        self,
        dynamics: Dynamics,
        link: str,
        stiffness: ArrayLike = 1000.0,
        rotational_stiffness: ArrayLike = 10.0,
        posture_frequency: float = 5.0,
        damping_ratio: float = 1.0,
    ) -> None:
        super().__init__(dynamics)
        dynamics.robot.require_actuated_tree(type(self).__name__)
        self.link = dynamics.robot.link(link).name
        turning = _along_axes(rotational_stiffness, "rotational_stiffness")
        self.stiffness = np.concatenate([turning, _along_axes(stiffness, "stiffness")])
        self.posture_frequency = non_negative(posture_frequency, "posture_frequency")
        self.damping_ratio = non_negative(damping_ratio, "damping_ratio")

    def torque(self, state: JointState, goal: Setpoint) -> Array:
        dynamics, q = self.dynamics, state.q
        J = dynamics.jacobian(q, self.link)
        x = pose_error(dynamics.pose(q, self.link), dynamics.pose(goal.q, self.link))
        squares, shapes = _modes(dynamics.mass_matrix(q), J.T * self.stiffness @ J)
        posture = (self.posture_frequency * np.maximum(1 - squares / _FREE, 0)) ** 2
        rates = 2 * self.damping_ratio * np.sqrt(squares + posture)
        modal = posture * ((goal.q - q) @ shapes) + rates * ((goal.qd - state.qd) @ shapes)
        spring = self._wrench(x, goal.t) @ J
        return np.asarray(dynamics.inverse(q, goal.qd, goal.qdd) + spring + shapes @ modal)

    def _wrench(self, x: Array, t: float) -> Array:
        return self.stiffness * x


class ForceController(CartesianImpedanceController):
    """Follows the goal along a surface, while `link` presses on it with a set force.

    This is hybrid force and motion control. Along `force` the spring of Cartesian impedance gives
    way to that force, and only its damper is left, which sets the speed of the approach. There is
    no force sensor, so the force is as right as the model's gravity and joint friction are.

    Args:
        force: What the link is to exert on the surface [N], along the world's axes.
        stiffness: The translational stiffness across that direction [N/m].
        ramp: The time over which the force grows from zero [s].
    """

    def __init__(
        self,
        dynamics: Dynamics,
        link: str,
        force: ArrayLike,
        stiffness: ArrayLike = 5000.0,
        rotational_stiffness: ArrayLike = 10.0,
        posture_frequency: float = 5.0,
        damping_ratio: float = 1.0,
        ramp: float = 0.2,
    ) -> None:
        super().__init__(
            dynamics, link, stiffness, rotational_stiffness, posture_frequency, damping_ratio
        )
        self.force, self.ramp = point(force, "force"), positive(ramp, "ramp")
        if not self.force.any():
            raise InputError("force is zero, so it has no direction. Give one such as (0, 0, -10).")

    def _wrench(self, x: Array, t: float) -> Array:
        wrench, force = super()._wrench(x, t), self.force
        wrench[3:] += force * (min(t / self.ramp, 1.0) - wrench[3:] @ force / (force @ force))
        return wrench


def _modes(M: Array, K: Array) -> tuple[Array, Array]:
    """Return Ω² and S, with M = S Sᵀ and K = S Ω² Sᵀ. They are NaN where M is not usable."""
    try:
        L = np.linalg.cholesky(M)
        inverse = np.linalg.inv(L)
        squares, V = np.linalg.eigh(inverse @ K @ inverse.T)
    except np.linalg.LinAlgError:
        return np.full(len(M), np.nan), np.full_like(M, np.nan)
    return np.maximum(squares, 0), L @ V


def _along_axes(values: ArrayLike, name: str) -> Array:
    array = real_array(values, name)
    if array.shape not in ((), (3,)) or not ((array >= 0) & np.isfinite(array)).all():
        raise InputError(f"{name} must be one number or three, none negative, but is {values!r}.")
    return np.full(3, array)
