"""A scene's `[controller]` tables. Gains that are left out follow the robot's own inertia."""

from typing import Annotated, Any, Literal, TypeAlias

import numpy as np
from pydantic import (
    ConfigDict,
    Field,
    SerializeAsAny,
    ValidationInfo,
    ValidatorFunctionWrapHandler,
    WrapValidator,
)

from taming.app.scenes.optimal import GradientMPCKeys, LQRKeys, OptimizedKeys
from taming.app.scenes.trot import TrotKeys
from taming.control.controllers import impedance, joint_space
from taming.control.controllers.joint_space import Controller
from taming.dynamics.compiled import Dynamics
from taming.model.joint_values import gains
from taming.support import user_code
from taming.support.arguments import Array
from taming.support.keys import Keys, NotNegative, PerJointKey, PointKey, Positive, by_type
from taming.support.validation import context_of


class ZeroTorque(Keys):
    type: Literal["zero-torque"]

    def build(self, dynamics: Dynamics, q0: Array, tool: str) -> Controller:
        return joint_space.ZeroTorqueController()


class GravityCompensation(Keys):
    type: Literal["gravity-compensation"]

    def build(self, dynamics: Dynamics, q0: Array, tool: str) -> Controller:
        return joint_space.GravityCompensationController(dynamics)


def _inertias(dynamics: Dynamics, q0: Array) -> Array:
    """Return M's diagonal; with loops or passive joints, the inertia that each motor feels."""
    if dynamics.robot.is_actuated_tree:
        return dynamics.mass_matrix(q0).diagonal()
    units, rest = np.eye(dynamics.robot.space.nv), np.zeros(dynamics.robot.space.nv)
    responses = dynamics.forward(q0, rest, units) - dynamics.forward(q0, rest, rest)
    return np.asarray(1 / responses.diagonal()[dynamics.robot.actuated_entries])


class _Tuned(Keys):
    """The natural `frequency` [rad/s] at the start makes different laws alike in stiffness."""

    frequency: Positive = 20.0
    damping_ratio: NotNegative = 1.0

    def _stiffness(
        self, dynamics: Dynamics, given: PerJointKey, name: str, inertia: Array
    ) -> Array:
        usual = self.frequency * self.frequency * inertia
        return gains(
            dynamics.robot, {} if given is None else given, name, usual, dynamics.robot.actuated
        )


class _Gains(_Tuned):
    kp: PerJointKey = None
    kd: PerJointKey = None

    def _gains(self, dynamics: Dynamics, inertia: Array) -> tuple[Array, Array]:
        kp = self._stiffness(dynamics, self.kp, "kp", inertia)
        usual = 2 * self.damping_ratio * np.sqrt(kp * inertia)
        return kp, gains(
            dynamics.robot, {} if self.kd is None else self.kd, "kd", usual, dynamics.robot.actuated
        )


class PDGravity(_Gains):
    type: Literal["pd-gravity"]

    def build(self, dynamics: Dynamics, q0: Array, tool: str) -> Controller:
        inertia = _inertias(dynamics, q0)
        return joint_space.PDGravityController(dynamics, *self._gains(dynamics, inertia))


class ComputedTorque(_Gains):
    type: Literal["computed-torque"]

    def build(self, dynamics: Dynamics, q0: Array, tool: str) -> Controller:
        kp, kd = self._gains(dynamics, np.ones(len(dynamics.robot.actuated)))
        return joint_space.ComputedTorqueController(dynamics, kp, kd)


class JointImpedance(_Tuned):
    type: Literal["joint-impedance"]
    stiffness: PerJointKey = None

    def build(self, dynamics: Dynamics, q0: Array, tool: str) -> Controller:
        inertia = _inertias(dynamics, q0)
        stiffness = self._stiffness(dynamics, self.stiffness, "stiffness", inertia)
        return impedance.JointImpedanceController(dynamics, stiffness, self.damping_ratio)


class CartesianImpedance(Keys):
    type: Literal["cartesian-impedance"]
    stiffness: PerJointKey = 1000.0
    rotational_stiffness: PerJointKey = 10.0
    posture_frequency: NotNegative = 5.0
    damping_ratio: NotNegative = 1.0

    def build(self, dynamics: Dynamics, q0: Array, tool: str) -> Controller:
        settings = {key: value for key, value in self if key != "type"}
        return impedance.CartesianImpedanceController(dynamics, tool, **settings)


class Force(Keys):
    type: Literal["force"]
    force: PointKey
    stiffness: PerJointKey = 5000.0
    rotational_stiffness: PerJointKey = 10.0
    posture_frequency: NotNegative = 5.0
    damping_ratio: NotNegative = 1.0
    ramp: Positive = 0.2

    def build(self, dynamics: Dynamics, q0: Array, tool: str) -> Controller:
        settings = {key: value for key, value in self if key != "type"}
        return impedance.ForceController(dynamics, tool, **settings)


class UserController(Keys):
    """`type = "module:name"` calls `name(dynamics, **keys)` with the table's other keys."""

    model_config = ConfigDict(extra="allow")
    type: str

    def build(self, dynamics: Dynamics, q0: Array, tool: str) -> Controller:
        controller: Controller = user_code.call(self.type, dynamics, **self.model_extra or {})
        return controller


def _or_user_code(value: Any, bundled: ValidatorFunctionWrapHandler, info: ValidationInfo) -> Any:
    table = {"type": value} if isinstance(value, str) else value
    if not isinstance(table, dict) or not user_code.names_code(table.get("type")):
        return bundled(value)
    user_code.require_permission(table["type"], context_of(info).allow_code)
    return UserController(**table)


_ControllerTypes: TypeAlias = (
    ZeroTorque
    | GravityCompensation
    | PDGravity
    | ComputedTorque
    | JointImpedance
    | CartesianImpedance
    | Force
    | LQRKeys
    | OptimizedKeys
    | GradientMPCKeys
    | TrotKeys
)
ControllerKeys: TypeAlias = Annotated[
    _ControllerTypes,
    Field(discriminator="type"),
    by_type(_ControllerTypes),
    WrapValidator(_or_user_code),
    SerializeAsAny(),
]
