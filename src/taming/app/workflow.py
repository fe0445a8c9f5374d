"""The facade: one object from which a robot's equations, kernels and runs are reached."""

from __future__ import annotations

import contextlib
import copy
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Literal

import numpy as np

from taming.adapters.cache import PickleCache
from taming.app.strategies import choose_dynamics, choose_kinematics, equations
from taming.dynamics.compiled import Dynamics
from taming.dynamics.forces import ForceElement
from taming.dynamics.formulation import Formulation
from taming.dynamics.strategies import DynamicsStrategy
from taming.errors import InputError
from taming.kinematics.mechanism import KinematicsStrategy
from taming.model.robot import Robot
from taming.model.world import World
from taming.ports.cache import Cache
from taming.support.arguments import one_of

if TYPE_CHECKING:
    from numpy.typing import DTypeLike

    from taming.control.controllers.joint_space import Controller, Law
    from taming.control.loop.disturbances import Noise, Push
    from taming.control.run import Run
    from taming.control.trajectories.trajectory import Trajectory
    from taming.dynamics.closed_form.equations import Equations
    from taming.model.joint_values import PerJoint
    from taming.ports.connector import Connector
    from taming.ports.hardware import Hardware
    from taming.support.files import PathLike


class WorkflowFacade:
    """A robot with a kinematics and a dynamics strategy.

    Args:
        kinematics: "poe", "dh", or your own `KinematicsStrategy`.
        dynamics: "newton_euler", "lagrangian", or your own `DynamicsStrategy`.
        cache: Where closed forms are kept. By default it is a folder: `TAMING_CACHE_DIR`, or else
            the user's cache folder.
        forces: Force elements that are part of the model, such as a counterweight or air drag.
    """

    def __init__(
        self,
        robot: Robot,
        kinematics: str | KinematicsStrategy = "poe",
        dynamics: str | DynamicsStrategy = "newton_euler",
        *,
        cache: Cache | None = None,
        forces: Sequence[ForceElement] = (),
    ) -> None:
        if not isinstance(robot, Robot):
            raise InputError(f"{robot!r} is not a Robot. Read one with taming.load first.")
        self._compiled: dict[str, Dynamics] = {}
        self.robot, self._cache = robot, cache or PickleCache()
        self._formulation = Formulation(
            robot,
            choose_kinematics(kinematics, self._cache),
            choose_dynamics(dynamics),
            copy.deepcopy(tuple(forces) if isinstance(forces, Iterable) else (forces,)),
        )

    def __repr__(self) -> str:
        parts = self._formulation.kinematics, self._formulation.dynamics, *self._formulation.forces
        names = ", ".join(type(part).__name__ for part in parts)
        return f"<WorkflowFacade of {self.robot.name!r} with {names}>"

    def equations(self, max_terms: int | None = None) -> Equations:
        """Return M, C and G in closed form.

        Raises:
            TooLargeError: Early, if one of them would pass `max_terms` (250,000) expanded terms.
        """
        return equations(self._formulation, self._cache, max_terms)

    def compile(self, dtype: DTypeLike = "float64") -> Dynamics:
        """Return the dynamics as native kernels. The robot's symbols become run-time parameters.

        Args:
            dtype: "float64", or "float32" for twice the SIMD lanes and about seven digits.
        """
        with contextlib.suppress(TypeError):  # What NumPy does not know is refused just below.
            dtype = np.dtype(dtype)
        name = one_of(str(dtype), ("float64", "float32"), "dtype")
        if name not in self._compiled:
            self._formulation.warn_if_inconsistent()
            self._compiled.setdefault(name, Dynamics(replace(self._formulation, dtype=name)))
        return self._compiled[name]

    def run(
        self,
        controller: Controller | Law,
        simulator: str | Connector | None = None,
        *,
        duration: float | None = None,
        q0: PerJoint | Literal["scene"] | None = None,
        qd0: PerJoint | None = None,
        target: Trajectory | PerJoint | None = None,
        dt: float | None = None,
        control_dt: float | None = None,
        sample_dt: float | None = None,
        torque_limits: PerJoint | None = None,
        stop_speed: float | None = None,
        pushes: Sequence[Push] = (),
        noise: Noise | None = None,
        simulated: Robot | Dynamics | None = None,
        tool: str | None = None,
        address: str | None = None,
        gui: bool = False,
        folder: PathLike | None = None,
        label: str | None = None,
        parameters: Mapping[str, float] | None = None,
        collisions: bool = True,
        world: World | None = None,
    ) -> Run:
        """Run a controller in a simulator, and return the samples and figures of the run.

        A value for the joints is one number, a sequence of n, or a mapping from joint names.

        Args:
            controller: An object with `torque(state, goal)`, or a function of the same arguments.
            simulator: "pybullet", "mujoco", "coppeliasim", "builtin", or an open connector, which
                stays open and keeps its own robot and `dt`. The default is PyBullet if it is
                installed.
            duration: The simulated time [s]. The default is the target's duration.
            q0: The joints' start [rad or m]. The default is the target's start, or else home;
                a connector that cannot be placed there stays where it is. "scene" is the pose that
                the robot has in CoppeliaSim's scene, or that an open connector reports.
            qd0: The velocities at the start. The default is the target's, or else zero.
            target: A trajectory, or one pose. Without one, the goal is the start.
            dt: The simulator's step [s]. The default is 0.001.
            control_dt: The controller's period [s], a multiple of `dt`. Its torque is held between,
                unless it has a method `between_plans`, as a planner with a servo does.
            sample_dt: The time between kept samples [s], a multiple of `dt`. By default every step
                is kept, up to 1.2 million samples times joints. The figures count every step.
            torque_limits: The largest torques [N m or N]. The default is the robot's own limits,
                and `math.inf` removes a limit.
            stop_speed: The run ends early once a joint is this fast [rad/s or m/s].
            pushes: External loads, of which the controller is not told.
            noise: Sensor noise on the state that the controller sees, and on the measured torque.
            simulated: The robot in the simulator, where it differs from the controller's model.
                A robot keeps this workflow's force elements, and compiled dynamics have their own.
            tool: A link whose distance from its goal is recorded.
            address: CoppeliaSim's HOST:PORT.
            gui: Open the simulator's own window, and run in real time.
            folder: Where to write the samples as they come, for `load_run`. They replace those of
                an earlier run there.
            label: The controller's name in the output.
            parameters: A number for each symbol of the simulated robot. The default is those of
                the controller's `dynamics`, which this argument does not change.
            collisions: Let a robot that stands in CoppeliaSim's scene collide with itself and with
                what is around it.
            world: What the robot can touch, and its end stops. Without one there are neither.

        Raises:
            DivergedError: If a joint runs away. It names the joint and the time. Any error in
                mid-run, Ctrl-C included, has the samples so far as its attribute `run`.
        """
        from taming.app.runs import simulate
        from taming.control.loop.settings import RunSettings

        settings = RunSettings(
            duration=duration,
            q0=q0,
            qd0=qd0,
            target=target,
            dt=dt,
            control_dt=control_dt,
            sample_dt=sample_dt,
            torque_limits=torque_limits,
            stop_speed=stop_speed,
            pushes=pushes,
            noise=noise,
            simulated=simulated,
            tool=tool,
            address=address,
            gui=gui,
            folder=folder,
            label=label,
            parameters=parameters,
            collisions=collisions,
            world=world,
        )
        return simulate(self.compile(), controller, simulator, settings)

    def operate(
        self,
        controller: Controller | Law,
        hardware: Hardware,
        *,
        duration: float | None = None,
        target: Trajectory | PerJoint | None = None,
        dt: float = 0.001,
        ramp: float = 0.5,
        torque_limits: PerJoint | None = None,
        torque_rate_limits: PerJoint | None = None,
        speed_limits: PerJoint | None = None,
        lower_limits: PerJoint | None = None,
        upper_limits: PerJoint | None = None,
        braking: PerJoint | None = None,
        start_tolerance: PerJoint = 0.01,
        max_age: float | None = None,
        max_gap: float | None = None,
        sample_dt: float | None = None,
        tool: str | None = None,
        folder: PathLike | None = None,
        label: str | None = None,
    ) -> Run:
        """Run a controller on hardware by the wall clock, and stop the robot however that ends.

        `sample_dt`, `tool`, `folder` and `label` are as in `run`. Limits that are not given are
        the robot's own. This has never driven a physical robot.

        Args:
            controller: As in `run`, so its torque includes gravity's share on any hardware. It
                is called a few times at the start, before the robot is enabled.
            hardware: A driver, or `rehearse(robot)`. It is enabled and stopped, but not closed.
            duration: The time after the ramp [s]. The default is the target's duration.
            target: A trajectory that starts at rest where the robot is. Without one, the goal
                is the measured pose.
            dt: The loop's period [s].
            ramp: The time [s] over which the torque passes from G(q) to the controller's. The
                target waits for it.
            torque_limits: The largest torques [N m or N], gravity's share included.
            torque_rate_limits: How fast a command may change [N m/s or N/s]. The default is the
                torque limit in 0.1 s.
            speed_limits: A joint that is faster [rad/s or m/s] ends the run.
            lower_limits: A joint below this position [rad or m] ends the run.
            upper_limits: A joint above this position [rad or m] ends the run.
            braking: The deceleration that `stop` achieves [rad/s² or m/s²]. With it, the run ends
                as soon as a joint could no longer come to rest within its range.
            start_tolerance: How far from the measured pose the target may start [rad or m].
            max_age: A measurement that is older [s] ends the run. The default is 0.02, or five
                periods if that is more.
            max_gap: So does a longer time without a command [s], with the same default.

        Raises:
            SafetyError: If a limit refuses the start or ends the run. Any error in mid-run, Ctrl-C
                included, has the samples so far as its attribute `run`.
            UnreachableError: If the hardware's `stop` failed, so that it may still be moving.
        """
        from taming.app.operation import operate
        from taming.control.realtime.settings import OperationSettings

        settings = OperationSettings(
            duration=duration,
            target=target,
            dt=dt,
            ramp=ramp,
            torque_limits=torque_limits,
            torque_rate_limits=torque_rate_limits,
            speed_limits=speed_limits,
            lower_limits=lower_limits,
            upper_limits=upper_limits,
            braking=braking,
            start_tolerance=start_tolerance,
            max_age=max_age,
            max_gap=max_gap,
            sample_dt=sample_dt,
            tool=tool,
            folder=folder,
            label=label,
        )
        return operate(self.compile(), controller, hardware, settings)

    def export(
        self,
        path: str | os.PathLike[str] | None = None,
        *,
        format: str | None = None,
        functions: Sequence[str] = (),
        link: str | Sequence[str] | None = None,
        convention: str = "standard",
    ) -> str:
        """Return the dynamics as code, or the robot as a file, and write that to `path` if given.

        Args:
            format: "c", "h", "numpy", "jax", "urdf" or "dh". By default it follows the path's
                ending. A .c file gets its header beside it.
            functions: Methods of `Dynamics`. By default gravity, the two matrices, and inverse and
                forward dynamics. A robot's symbols become one more argument, `parameters`.
            link: The link whose pose or Jacobian is exported. With several, each function's name
                ends in that of its link.
            convention: The convention of a DH table: "standard" or "modified".
        """
        from taming.app.exports import export

        return export(self._formulation, path, format, functions, link, convention)
