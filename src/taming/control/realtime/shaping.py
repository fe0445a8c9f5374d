"""From a controller's torque to a command: the ramp, the limits, and the robot's own gravity."""

import math
from typing import NamedTuple

import numpy as np

from taming.control.controllers.joint_space import GravityCompensationController, Law
from taming.control.loop.step_checks import StepChecks, check_kernels
from taming.control.realtime.limits import SafetyLimits
from taming.control.trajectories.trajectory import Setpoint
from taming.dynamics.compiled import Dynamics
from taming.errors import InputError
from taming.ports.connector import JointState
from taming.ports.hardware import Measurement
from taming.support.arguments import Array


class Torques(NamedTuple):
    """One step's torques.

    Attributes:
        wanted: The controller's, after the ramp.
        applied: What the joints are to get, after the limits.
        sent: That, less the gravity torque if the robot adds its own.
        slewed: Whether the limit on the rate held any joint back.
    """

    wanted: Array
    applied: Array
    sent: Array
    slewed: bool


class TorqueShaper:
    """τ = G + s (τ_controller − G) for a share s, limited in its rate and then in its size."""

    def __init__(
        self, law: Law, model: Dynamics, limits: SafetyLimits, name: str, compensated: bool
    ) -> None:
        self._law, self._limits, self._compensated = law, limits, compensated
        self._holding = GravityCompensationController(model).torque
        self._checks = StepChecks(model.robot, name, 1.0, math.inf)
        space = model.robot.space
        _, self._finite = check_kernels(space.nq, space.nv, len(limits.torque))

    def holding(self, measured: Measurement, goal: Setpoint) -> Array:
        """Return the torques that hold the measured pose against gravity."""
        return self._holding(JointState(measured.q, measured.qd), goal)

    def torques(
        self, measured: Measurement, goal: Setpoint, share: float, last: Torques | None
    ) -> Torques:
        """Return this step's torques. Their rate is limited from `last`, or at first from G(q)."""
        wanted = self._asked(JointState(measured.q.copy(), measured.qd.copy()), goal)
        added: Array | float = 0.0
        if share < 1 or self._compensated or last is None:
            G = self.holding(measured, goal)
            wanted, added = G + share * (wanted - G), G if self._compensated else 0.0
        before = G if last is None else last.sent + added
        top, step = self._limits.torque, self._limits.torque_step
        bounded = _between(wanted, -top, top)
        slewed = _between(bounded, before - step, before + step)
        applied = _between(slewed, -top, top)  # The robot's own G may have moved `before` outside.
        return Torques(wanted, applied, applied - added, bool((slewed != bounded).any()))

    def _asked(self, state: JointState, goal: Setpoint) -> Array:
        """Return a copy of the controller's torque, if that is a finite vector."""
        tau, top = self._law(state, goal), self._limits.torque
        try:
            return np.asarray(self._finite(tau, top, out=np.empty((2, len(top))))[0])
        except InputError:
            return self._checks.torque(tau, state, goal.t).copy()


def _between(x: Array, low: Array, high: Array) -> Array:
    return np.minimum(np.maximum(x, low), high)  # np.clip takes several times as long.
