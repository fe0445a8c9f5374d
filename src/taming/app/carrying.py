"""A run whose target picks up payloads and puts them down, in the simulator and the controller."""

import bisect
import contextlib
from collections.abc import Callable, Iterator
from typing import Any

from taming.adapters.simulators.base import Simulator
from taming.adapters.simulators.wrappers import Wrapper
from taming.control.controllers.joint_space import Law, ModelBased
from taming.control.trajectories.payload import Payload, as_simulated, loaded
from taming.control.trajectories.trajectory import Setpoint, Trajectory, leg_starts, payloads
from taming.dynamics.compiled import Dynamics
from taming.ports.connector import JointState
from taming.support.arguments import Array

_EARLY = 1e-9  # [s]. A step's time may be rounded to just before a leg's start.


def carries(target: object) -> bool:
    return isinstance(target, Trajectory) and any(payloads(target))


def _dynamics_by_time(
    dynamics: Dynamics, target: Trajectory, held: Callable[[Payload | None], Payload | None]
) -> Callable[[float], Dynamics]:
    carried, changes = payloads(target), (leg_starts(target)[1:] - _EARLY).tolist()
    models = {payload: loaded(dynamics, held(payload)) for payload in set(carried)}
    each = [models[payload] for payload in carried]
    return lambda t: each[bisect.bisect(changes, t)]


@contextlib.contextmanager
def told_of_payloads(controller: object, law: Law, target: Any) -> Iterator[Law]:
    """Yield a law under which a bundled controller's model has the payload of the moment."""
    if not isinstance(controller, ModelBased) or not carries(target):
        yield law
        return
    own = controller.dynamics
    model_at = _dynamics_by_time(own, target, lambda payload: payload)

    def told(state: JointState, goal: Setpoint) -> Any:
        controller.dynamics = model_at(goal.t)
        return law(state, goal)

    try:
        yield told
    finally:
        controller.dynamics = own


class Carrier(Wrapper):
    """A simulator that is opened anew, at the same state, whenever the payload changes.

    So the engine itself has the payload's inertia. A payload is picked up at the link's own speed.
    """

    def __init__(
        self, open_on: Callable[[Dynamics], Simulator], dynamics: Dynamics, target: Trajectory
    ) -> None:
        self._open_on, self._robot_at = open_on, _dynamics_by_time(dynamics, target, as_simulated)
        self._robot, self._steps = self._robot_at(0.0), 0
        super().__init__(open_on(self._robot))

    def reset(self, state: JointState) -> None:
        self._steps = 0
        self._inner.reset(state)

    def read(self) -> JointState:
        return self._inner.read()

    def step(self, tau: Array) -> None:
        self._next().step(tau)

    def step_under_load(self, tau: Array, load: Array | float) -> None:
        self._next().step_under_load(tau, load)  # type: ignore[attr-defined]

    def measured_torque(self) -> Array | None:
        return self._inner.measured_torque()

    def _next(self) -> Simulator:
        """Return the simulator that takes the next step."""
        if (robot := self._robot_at(self._steps * self.dt)) is not self._robot:
            state = self._inner.read()
            self._inner.close()  # A process can have only one window.
            self._robot, self._inner = robot, self._open_on(robot)
            self._inner.reset(state)
        self._steps += 1
        return self._inner
