"""The connector: stepped, in force mode, and checked at every step."""

import contextlib
import math
import weakref
from typing import Any

import numpy as np

from taming.adapters.simulators.base import Simulator, own_copy
from taming.adapters.simulators.coppeliasim import api
from taming.adapters.simulators.coppeliasim.contacts import Contacts
from taming.adapters.simulators.coppeliasim.exchange import Exchange, JointReadings
from taming.adapters.simulators.coppeliasim.session import Session
from taming.adapters.simulators.coppeliasim.setup import (
    choose_physics,
    launch,
    prepare,
    put_in_scene,
    switch_off_collisions,
)
from taming.control.loop.record import Collision
from taming.errors import DivergedError, InputError, UnreachableError
from taming.model.robot import Robot
from taming.ports.connector import JointState
from taming.support.arguments import Array

SHORTEST_STEP, LONGEST_STEP = 1e-4, 1.0  # [s] CoppeliaSim clamps a step to these, in silence.
_READ_TRULY = ("bullet", "newton", "mujoco")  # ODE's readings stray by 0.5 N m in a fast fall.


class CoppeliaSimEngine(Simulator):
    """Drives the scene's own robot if `robot` was read from there, and else builds it.

    Attributes:
        physics: The physics engine: "bullet", "ode", "vortex", "newton" or "mujoco".
        details: The version, the address and the engine, for people.
    """

    name = "coppeliasim"

    def __init__(
        self,
        robot: Robot,
        dt: float,
        address: str | None = None,
        real_time: bool = False,
        collisions: bool = True,
    ) -> None:
        if not SHORTEST_STEP <= dt <= LONGEST_STEP:
            raise InputError(
                f"CoppeliaSim takes steps from {SHORTEST_STEP:g} to {LONGEST_STEP:g} s, "
                f"but dt is {dt:g}. Try 0.005."
            )
        self.dt, self._robot = dt, robot
        self._turns = np.array([joint.turns for joint in robot.tree.independent])
        self._state = JointState(*np.zeros((2, len(self._turns))))
        self._running = self._has_speeds = False
        self._sent = self._felt = np.zeros(len(self._turns))
        with contextlib.ExitStack() as opening:
            self._session = session = opening.enter_context(Session(address))
            session.claim()
            self._placed = placed = put_in_scene(session, robot)
            self.physics, self.remarks = choose_physics(session, placed)
            number = session.call("getInt32Param", api.VERSION)
            version = f"{number // 10000}.{number // 100 % 100}"
            self.details = f"CoppeliaSim {version} at {session.address}, engine {self.physics}"
            prepare(session, placed, dt, real_time, self.physics)
            if not collisions:
                switch_off_collisions(session, placed)
            self._contacts = Contacts(session, placed)
            self._exchange = Exchange(session, placed.joints, self._contacts.watched)
            # If the caller forgets to close, the scene is still put back, at the latest on exit.
            self._close = weakref.finalize(self, opening.pop_all().close)

    def reset(self, state: JointState) -> None:
        state = own_copy(state, self._robot.space)
        if np.any(state.qd) and self.physics == "mujoco":
            raise InputError(
                "CoppeliaSim's MuJoCo engine cannot start a robot in motion. "
                "Start from rest, or choose another engine in the scene."
            )
        self._has_speeds |= bool(np.any(state.qd))  # Once set, they last from run to run.
        self._state = state
        self._contacts.found.clear()
        self._running, self._felt = False, np.zeros(len(self._turns))

    def read(self) -> JointState:
        return JointState(self._state.q.copy(), self._state.qd.copy())

    def step(self, tau: Array) -> None:
        tau, first = self._finite(np.array(tau, dtype=float), "the torque for"), not self._running
        if first:
            launch(self._session, self._placed, self._state, self._has_speeds)
            self._running, self._steps, self._sent = True, 0, tau
        reading = self._exchange.step(tau, first)
        self._contacts.add(round(self._steps * self.dt, 10), reading.contacts)
        self._steps += 1
        self._check_time(reading.t)
        self._finite(reading.q + reading.qd, "CoppeliaSim's state of")
        self._check_torque(reading, tau, first)
        # Every engine but MuJoCo wraps a cyclic joint to ±π.
        laps = np.round((self._state.q - reading.q) / math.tau) * self._turns
        self._state = JointState(reading.q + math.tau * laps, reading.qd)
        self._sent, self._felt = tau, reading.tau

    def measured_torque(self) -> Array:
        return self._felt.copy()

    def collisions(self) -> list[Collision]:
        return list(self._contacts.found.values())

    @property
    def engine(self) -> "_Sim":
        return _Sim(self._session)

    def close(self) -> None:
        self._close()

    def _finite(self, values: Array, subject: str) -> Array:
        """CoppeliaSim accepts NaN, and each engine then does something different."""
        for name, value in zip(self._robot.joint_names, values, strict=True):
            if not math.isfinite(value):
                raise DivergedError(f"The run diverged: {subject} joint {name!r} is {value}.")
        return values

    def _check_time(self, t: float) -> None:
        """A step returns as usual from a simulation that is paused or stopped."""
        due = self._steps * self.dt
        if abs(t - due) < self.dt / 2:
            return
        match self._session.call("getSimulationState"):
            case api.PAUSED:
                cause = "It was paused, by hand or by an error in a script: see its status bar"
            case _ if t > due:
                cause = "It ran on by itself: it was stopped, or left waiting for ten minutes"
            case _:
                cause = "It was stopped, by hand or by a script"
        raise UnreachableError(
            f"The simulation at {self._session.address} is at {t:.6g} s, and should be at "
            f"{due:.6g} s. {cause}. Run again, and leave CoppeliaSim's controls alone meanwhile."
        )

    def _check_torque(self, reading: JointReadings, tau: Array, first: bool) -> None:
        """An engine that has failed raises no error, and looks like a perfect hold."""
        # Newton applies a torque one step late, and reports 0.001 N m for none.
        error = np.minimum(abs(reading.tau - tau), abs(reading.tau - self._sent))
        ignored = (error > 1e-6) & (not reading.tau.any())
        if self.physics in _READ_TRULY:
            ignored |= error > 0.01 + 0.01 * abs(tau).max()
        if first:
            joints = self._placed.joints
            ignored |= [not self._session.call("isDynamicallyEnabled", j) for j in joints]
        if ignored.any():
            i = int(np.argmax(ignored))
            raise UnreachableError(
                f"CoppeliaSim does not apply the torque: at {reading.t:.6g} s joint "
                f"{self._robot.joint_names[i]!r} was sent {tau[i]:.6g} and reports "
                f"{reading.tau[i] + 0:.6g}. Its engine ({self.physics}) may have failed to "
                "build the scene, or a script outside the robot may drive the joint. "
                "See its status bar, or choose another engine."
            )


class _Sim:
    """CoppeliaSim's `sim`, over the run's own connection. What it changes is not put back."""

    def __init__(self, session: Session) -> None:
        self._session = session

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name not in self._session.members:
            raise AttributeError(f"CoppeliaSim has no sim.{name}.")

        def function(*arguments: Any) -> Any:
            return self._session.call(name, *map(_built_in, arguments))

        return self._session.members[name].get("const", function)

    def __dir__(self) -> list[str]:
        return list(self._session.members)


def _built_in(value: Any) -> Any:
    """The client cannot encode NumPy's values, and an attempt would end the connection."""
    if isinstance(value, list | tuple):
        return [*map(_built_in, value)]
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else value
