"""A robot as a discrete-time system: the one fixed step that rollouts and simulators share."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from taming.algebra.graph.function import Function
from taming.dynamics.compiled import Dynamics, require_compiled
from taming.dynamics.contact import CONTACT_VALUES, refuse_too_many, touching_links
from taming.dynamics.formulation import Formulation
from taming.dynamics.parameters import ParameterValues, Wrenches, checked_wrenches
from taming.dynamics.quantities import input_size
from taming.dynamics.rollouts import Rollout, for_scan
from taming.dynamics.stepping import (
    PLANT_CONTACTS,
    PLANT_DERIVATIVES,
    PLANT_JVP,
    PLANT_STEP,
    StepSettings,
)
from taming.errors import InputError, ModelError
from taming.model.collision_shapes import in_world
from taming.model.joint_values import PerJoint, gains, torque_bounds
from taming.model.robot import Robot
from taming.model.world import World
from taming.support.arguments import DOUBLE, Array, positive, stacked_states


@dataclass(frozen=True, eq=False)
class Servo:
    """A position loop on each actuated joint: τ = kp (u − q) − kd q̇, within the torque limit.

    Its damping is implicit, so any `kd` is stable.

    Attributes:
        kp: The stiffness [N m/rad or N/m]: one value, one for each joint, or a mapping by name.
        kd: The damping [N m s/rad or N s/m], likewise.
    """

    kp: PerJoint
    kd: PerJoint


class Plant:
    """One native time step of a robot: (q, q̇, u) ↦ the next (q, q̇).

    The step is semi-implicit Euler: first the velocity, then the position at that velocity. The
    joints' friction is taken at the end of the step, so any amount of it is stable, and a joint
    with dry friction sticks. Springs and force elements are taken at the start. Loops stay
    closed. `u` has an entry for each of `robot.actuated`.

    Each argument of a method is one state (n,) or a batch (..., n), and `wrenches` and
    `parameters` are as for `Dynamics`.

    Args:
        dynamics: The compiled robot. Its strategies and force elements count.
        dt: The length of a step [s].
        torque_limits: The largest size of each joint's torque [N m or N], to which `u` is clipped.
            By default the robot's own limits; `math.inf` is none.
        world: What the robot can touch, and its end stops. Without one there are neither. Contact
            is rigid, with a round Coulomb cone. A world's symbols are further `parameters`.
        servo: With one, `u` is each actuated joint's wanted position.
    """

    def __init__(
        self,
        dynamics: Dynamics,
        dt: float,
        *,
        torque_limits: PerJoint | None = None,
        world: World | None = None,
        servo: Servo | None = None,
    ) -> None:
        robot = require_compiled(dynamics, "A Plant").robot
        self._dynamics = self._stepped = dynamics
        self._dt, self._world, self._servo = positive(dt, "dt"), world, servo
        self._dt_array = np.array([self._dt], dynamics.dtype)
        if world is not None:
            refuse_too_many(placed := in_world(dynamics.formulation.robot, world))
            self._stepped = dynamics.reformulated(robot=placed)
        self._limits = tuple(torque_bounds(robot, torque_limits).tolist())
        limits = self._limits if np.isfinite(self._limits).any() else None
        self._settings = StepSettings(limits, _gains(robot, servo), world is not None)
        self._step = PLANT_STEP, self._settings
        self._nq, self._nv = robot.space.nq, robot.space.nv

    def __reduce__(self) -> tuple[Any, ...]:
        options = {"torque_limits": self._limits, "world": self._world, "servo": self._servo}
        return partial(type(self), **options), (self._dynamics, self.dt)  # type: ignore[arg-type]

    def __repr__(self) -> str:
        return f"<Plant of {self._dynamics.robot.name!r}, dt = {self.dt:g} s>"

    @property
    def dynamics(self) -> Dynamics:
        """The dynamics that are stepped."""
        return self._dynamics

    @property
    def dt(self) -> float:
        """The length of a step [s]."""
        return self._dt

    @property
    def world(self) -> World | None:
        """What the robot can touch."""
        return self._world

    @property
    def servo(self) -> Servo | None:
        """The position loop that `u` commands, if there is one."""
        return self._servo

    @property
    def torque_limits(self) -> Array:
        """The limit of each actuated joint's torque. It is infinite where there is none."""
        return np.array(self._limits)

    @property
    def formulation(self) -> Formulation:
        """What is stepped: the formulation of `dynamics`, with its robot in the world."""
        return self._stepped.formulation

    @property
    def step_settings(self) -> StepSettings:
        """What `PLANT_STEP` is traced with."""
        return self._settings

    def step(
        self,
        q: ArrayLike,
        qd: ArrayLike,
        u: ArrayLike,
        *,
        wrenches: Wrenches = None,
        parameters: ParameterValues = None,
    ) -> tuple[Array, Array]:
        """Return q and q̇ after holding the torque `u` [N m or N] for one step.

        Raises:
            SingularMassError: If a joint moves no inertia.
            InputError: If a link is more than 5 cm inside the world.
        """
        kernel = self._stepped.kernels(parameters, wrenches)[self._step]
        x = kernel(q, qd, u, self._dt_array)
        return x[..., : self._nq], x[..., self._nq :]

    def contact_forces(
        self,
        q: ArrayLike,
        qd: ArrayLike,
        u: ArrayLike,
        *,
        wrenches: Wrenches = None,
        parameters: ParameterValues = None,
    ) -> dict[str, Array]:
        """Return the world's force on each touching link during `step`, along its axes [N]."""
        if self._world is None:
            raise InputError("This plant touches nothing. Give it a world=.")
        values = self.step_with_contacts(q, qd, u, wrenches, parameters)[2]
        return {
            link: values[..., i, :3] for i, link in enumerate(touching_links(self._stepped.robot))
        }

    def step_with_contacts(
        self,
        q: ArrayLike,
        qd: ArrayLike,
        u: ArrayLike,
        wrenches: Wrenches = None,
        parameters: ParameterValues = None,
    ) -> tuple[Array, Array, Array]:
        """Return the next q and q̇, and the `CONTACT_VALUES` of each touching link."""
        kernel = self._stepped.kernels(parameters, wrenches)[PLANT_CONTACTS, self._settings]
        q, qd, values = np.split(
            kernel(q, qd, u, self._dt_array), [self._nq, self._nq + self._nv], -1
        )
        links = values.shape[-1] // CONTACT_VALUES
        return q, qd, values.reshape(*q.shape[:-1], links, CONTACT_VALUES)

    def rollout(
        self,
        q0: ArrayLike,
        qd0: ArrayLike,
        u: ArrayLike,
        *,
        wrenches: Wrenches = None,
        parameters: ParameterValues = None,
    ) -> Rollout:
        """Take one step for each torque of a sequence (T, n), or of N sequences (N, T, n).

        A wrench is one for all steps (6,), one for each (T, 6), or a batch (N, T, 6) or (N, 1, 6).

        Returns:
            `.t`, and `.q` and `.qd` of shape (T + 1, n) or (N, T + 1, n), which begin with the
            start. A trajectory that blows up turns to NaN, and leaves the others alone.
        """
        return self._stepped.repeat(self._step, (q0, qd0), ("u", u), self.dt, parameters, wrenches)

    def traced_step(self) -> tuple[Function, list[float]]:
        """Return the step as a function of (x, u, constants), and the values of its constants."""
        stepped = self._stepped
        stepped.robot.require_numbers("plan with")
        values = [stepped.parameters[name] or 0.0 for name in stepped.formulation.robot.parameters]
        return for_scan(stepped.formulation.trace(*self._step)), [self._dt, *values]

    def linearize(
        self,
        q: ArrayLike,
        qd: ArrayLike,
        u: ArrayLike,
        *,
        wrenches: Wrenches = None,
        parameters: ParameterValues = None,
    ) -> tuple[Array, Array]:
        """Return the exact derivatives of `step`: δx⁺ = A δx + B δu, with δx = (δq, δq̇).

        δq is laid out as a velocity is, as in `Space.integrate`. So A is (2 nv, 2 nv), and B has a
        column for each actuated joint. A batch adds a first axis. A joint that sticks during the
        step has a velocity row of zeros, and a clipped torque has a column of zeros.
        In a world, each contact is taken to open, stick or slip as it does in this very step, and
        the impulses are solved in full. A gap of zero is a kink, at which either slope may result.
        """
        states, robot = 2 * self._nv, self._dynamics.robot
        if not (robot.loops or self._world or self._servo):
            kernel = self._stepped.kernels(parameters, wrenches)[PLANT_DERIVATIVES, self._settings]
            x = kernel(q, qd, u, self._dt_array)
            return x[..., :states], x[..., states:]
        self.step(q, qd, u, wrenches=wrenches, parameters=parameters)  # It checks the arguments.
        # These steps are too long to differentiate whole, so each column is a row of a batch.
        given = zip((q, qd, u), ("q", "qd", "u"), strict=True)
        arguments = [stacked_states(x, k, input_size(robot, k))[..., None, :] for x, k in given]
        pushed = {k: w[..., None, :] for k, w in checked_wrenches(wrenches, DOUBLE).items()}
        values = parameters and {k: np.asarray(x)[..., None] for k, x in parameters.items()}
        directions = np.hsplit(np.eye(states + len(self._limits)), [self._nv, states])
        kernel = self._stepped.kernels(values, pushed)[PLANT_JVP, self._settings]
        x = kernel(*arguments, self._dt_array, *directions).mT
        return x[..., :states], x[..., states:]


def _gains(robot: Robot, servo: Servo | None) -> tuple[tuple[float, float], ...] | None:
    if servo is None:
        return None
    if not isinstance(servo, Servo):
        raise InputError(f"{servo!r:.60} is no Servo. Give, for example, Servo(kp=60, kd=2).")
    if turning := [i for i in robot.actuated_entries if i not in robot.space.flat_entries]:
        name = robot.space.velocity_names[turning[0]]
        raise ModelError(
            f"A servo cannot hold {name!r}, which has no position. Make its joint passive."
        )
    kp, kd = (
        gains(robot, getattr(servo, k), k, None, robot.actuated).tolist() for k in ("kp", "kd")
    )
    return tuple(zip(kp, kd, strict=True))
