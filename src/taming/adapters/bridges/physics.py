"""What moves the robot of an environment: the plant's own kernel, or a connector."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import Any, Protocol

import numpy as np

from taming.adapters.bridges.task import Task
from taming.algebra.graph.function import Function
from taming.algebra.graph.transforms import nan_where_undefined
from taming.compiler.kernel import Request, compile_function
from taming.dynamics.stepping import PLANT_STEP
from taming.errors import InputError
from taming.ports.connector import Connector, JointState
from taming.support.arguments import Array


class Physics(Protocol):
    """Each argument has a row for each environment. `values` are those of `Task.symbols`."""

    def place(self, x: Array, values: Array) -> Array:
        """Begin episodes, and return the states that they really begin in."""

    def advance(self, x: Array, u: Array, values: Array) -> Array:
        """Return the states after one action, in a new array."""

    def close(self) -> None: ...


class NativePhysics:
    """The plant's step on the whole batch. A row that cannot be stepped turns to NaN."""

    def __init__(self, task: Task) -> None:
        self._task = task

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._task,)

    def place(self, x: Array, values: Array) -> Array:
        return x

    def advance(self, x: Array, u: Array, values: Array) -> Array:
        dt = np.array([self._task.plant.dt], x.dtype)
        for _ in range(self._task.substeps):
            x = self._kernel(x, u, dt, values)
        return x

    def close(self) -> None:
        pass

    @cached_property
    def _kernel(self) -> Callable[..., Array]:
        plant = self._task.plant

        def trace() -> Function:
            step = nan_where_undefined(plant.formulation.trace(PLANT_STEP, plant.step_settings))
            q, qd, u, dt = (step.inputs[name] for name in PLANT_STEP.inputs)
            values = step.inputs.get("parameters", [])
            return replace(step, inputs={"x": [*q, *qd], "u": u, "dt": dt, "values": values})

        known = plant.formulation.fingerprint
        key = known and f"{known} environment {plant.step_settings}"
        return compile_function(Request(trace, key, plant.dynamics.dtype))


class ConnectorPhysics:
    """One robot in a simulator, with the plant's torque limits and its servo in front.

    Args:
        simulator: An open connector, which the caller must close. Or a function
            `(dynamics, dt, world)` that opens one, and is called again when the parameters change.
    """

    def __init__(self, task: Task, simulator: Connector | Callable[..., Connector]) -> None:
        self._task, self._robot = task, task.plant.dynamics.robot
        self._open = simulator if callable(simulator) else None
        self._connector = None if callable(simulator) else simulator
        self._values: dict[str, float] = {}
        self._limits, servo = task.plant.torque_limits, task.plant.step_settings.servo
        self._gains = None if servo is None else np.array(servo).T
        if self._connector is not None:
            self._check(self._connector)
        if self._gains is not None:
            self._driven = self._robot.actuated_entries
            self._driven_q = [self._robot.space.flat_entries[i] for i in self._driven]

    def place(self, x: Array, values: Array) -> Array:
        named = dict(zip(self._task.symbols, values[0].tolist(), strict=True))
        if self._open and (self._connector is None or named != self._values):
            self.close()
            self._connector, self._values = self._opened(self._open, named), named
        assert self._connector is not None
        self._connector.reset(JointState(*np.split(x[0].astype(float), [self._robot.space.nq])))
        return np.concatenate(self._connector.read())[None]

    def advance(self, x: Array, u: Array, values: Array) -> Array:
        if (connector := self._connector) is None:
            raise InputError("This environment is closed. Reset it to open its simulator again.")
        tau = wanted = u[0].astype(float)
        for _ in range(round(self._task.dt / connector.dt)):
            if self._gains is not None:
                (q, qd), (kp, kd) = connector.read(), self._gains
                tau = kp * (wanted - q[self._driven_q]) - kd * qd[self._driven]
            connector.step(np.clip(tau, -self._limits, self._limits))
        return np.concatenate(connector.read())[None].astype(x.dtype)

    def close(self) -> None:
        if self._open and self._connector is not None:
            self._connector.close()
            self._connector = None

    def _opened(self, open_on: Callable[..., Connector], values: dict[str, float]) -> Connector:
        plant, parts = self._task.plant, 1
        dynamics = plant.dynamics.with_parameters({k: values[k] for k in plant.dynamics.parameters})
        if self._gains is not None:
            # The servo's damping is explicit here, and is stable only if dt kd M⁻¹ stays below 2.
            M_inverse = dynamics.inverse_mass_matrix(self._robot.home)
            rates = np.linalg.eigvals(
                self._gains[1] * M_inverse[np.ix_(self._driven, self._driven)]
            )
            parts = max(1, math.ceil(2 * plant.dt * rates.real.max(initial=0)))
        world = plant.world and plant.formulation.robot.bind(values).world
        return open_on(dynamics, dt=plant.dt / parts, world=world)

    def _check(self, connector: Connector) -> None:
        if self._task.parameters:
            raise InputError(
                f"parameters= cannot act on {connector.name}, which is already open. Give a "
                "simulator's name in its place."
            )
        if not math.isclose(ratio := self._task.dt / connector.dt, round(ratio)):
            raise InputError(
                f"An action lasts {self._task.dt:g} s, which is no whole number of the "
                f"{connector.dt:g} s steps of {connector.name}. "
                f"Open it with dt={self._task.plant.dt:g}."
            )
