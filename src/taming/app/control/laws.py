"""A scene's `[controller]` tables. Gains that are left out follow the robot's own inertia."""

from typing import Annotated, Literal, TypeAlias

import numpy as np
from pydantic import Field

from taming.app.control.keys import Keys, NotNegative, PerJoint, Positive, by_type
from taming.control import controllers, impedance
from taming.control.controllers import Controller
from taming.control.vectors import gains
from taming.dynamics.compiled import Dynamics
from taming.model.pose import Array


class ZeroTorque(Keys):
    type: Literal["zero-torque"]

    def build(self, dynamics: Dynamics, q0: Array, tool: str) -> Controller:
        return controllers.ZeroTorqueController()


class GravityCompensation(Keys):
    type: Literal["gravity-compensation"]

    def build(self, dynamics: Dynamics, q0: Array, tool: str) -> Controller:
        return controllers.GravityCompensationController(dynamics)


class _Tuned(Keys):
    """The natural `frequency` [rad/s] at the start makes different laws alike in stiffness."""

    frequency: Positive = 20.0
    damping_ratio: NotNegative = 1.0

    def _stiffness(self, dynamics: Dynamics, given: PerJoint, name: str, inertia: Array) -> Array:
        usual = self.frequency * self.frequency * inertia
        return gains(dynamics.robot, {} if given is None else given, name, usual)


class _Gains(_Tuned):
    kp: PerJoint = None
    kd: PerJoint = None

    def _gains(self, dynamics: Dynamics, inertia: Array) -> tuple[Array, Array]:
        kp = self._stiffness(dynamics, self.kp, "kp", inertia)
        usual = 2 * self.damping_ratio * np.sqrt(kp * inertia)
        return kp, gains(dynamics.robot, {} if self.kd is None else self.kd, "kd", usual)


class PDGravity(_Gains):
    type: Literal["pd-gravity"]

    def build(self, dynamics: Dynamics, q0: Array, tool: str) -> Controller:
        inertia = dynamics.mass_matrix(q0).diagonal()
        return controllers.PDGravityController(dynamics, *self._gains(dynamics, inertia))


class ComputedTorque(_Gains):
    type: Literal["computed-torque"]

    def build(self, dynamics: Dynamics, q0: Array, tool: str) -> Controller:
        kp, kd = self._gains(dynamics, np.ones_like(q0))
        return controllers.ComputedTorqueController(dynamics, kp, kd)


class JointImpedance(_Tuned):
    type: Literal["joint-impedance"]
    stiffness: PerJoint = None

    def build(self, dynamics: Dynamics, q0: Array, tool: str) -> Controller:
        inertia = dynamics.mass_matrix(q0).diagonal()
        stiffness = self._stiffness(dynamics, self.stiffness, "stiffness", inertia)
        return impedance.JointImpedanceController(dynamics, stiffness, self.damping_ratio)


class CartesianImpedance(Keys):
    type: Literal["cartesian-impedance"]
    stiffness: PerJoint = 1000.0
    rotational_stiffness: PerJoint = 10.0
    posture_frequency: NotNegative = 5.0
    damping_ratio: NotNegative = 1.0

    def build(self, dynamics: Dynamics, q0: Array, tool: str) -> Controller:
        settings = {key: value for key, value in self if key != "type"}
        return impedance.CartesianImpedanceController(dynamics, tool, **settings)


_Law: TypeAlias = (
    ZeroTorque
    | GravityCompensation
    | PDGravity
    | ComputedTorque
    | JointImpedance
    | CartesianImpedance
)
LawKeys: TypeAlias = Annotated[_Law, Field(discriminator="type"), by_type(_Law)]
