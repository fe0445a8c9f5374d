"""One control run: check the settings, open the simulator, loop, and keep what happened."""

import contextlib
import inspect
import math
import warnings
from collections.abc import Iterator, Sequence
from numbers import Integral
from pathlib import Path
from typing import Any

import numpy as np

from taming.adapters.formats.run_files import RunWriter
from taming.app.control.run import Place, Run
from taming.app.simulators import open_simulator
from taming.control.controllers import Controller, GravityCompensationController, Law
from taming.control.disturbances import Noise, Push
from taming.control.loop import Plan, run_loop
from taming.control.record import Conditions, Samples, Status
from taming.control.recorder import Recorder
from taming.control.start import unloaded_note
from taming.control.trajectory import Rest, Trajectory
from taming.control.vectors import PerJoint, bounds, gains, per_joint, positive
from taming.dynamics.compiled import Dynamics
from taming.dynamics.traces import Traces
from taming.errors import DivergedError, InputError, TooLargeError
from taming.kinematics.ranges import Ranges
from taming.model.pose import Array
from taming.model.robot import Robot
from taming.model.state import JointState
from taming.ports.connector import Connector

MAX_STEPS = 10**9
_USUAL_VALUES, _MOST_VALUES = 1_200_000, 6_000_000  # Samples times joints.


class RunWarning(UserWarning):
    """A run finished, but does not show what it seems to: it saturated, or was never loaded."""


def simulate(
    dynamics: Dynamics,
    controller: Controller | Law,
    simulator: str | Connector | None = None,
    *,
    duration: float | None = None,
    q0: PerJoint | None = None,
    qd0: PerJoint | None = None,
    target: Trajectory | PerJoint | None = None,
    dt: float = 1e-3,
    control_dt: float | None = None,
    sample_dt: float | None = None,
    torque_limits: PerJoint | None = None,
    stop_speed: float | None = None,
    pushes: Sequence[Push] = (),
    noise: Noise | None = None,
    simulated: Robot | None = None,
    tool: str | None = None,
    address: str | None = None,
    gui: bool = False,
    folder: Place | None = None,
    label: str | None = None,
) -> Run:
    """Run a controller in a simulator.

    Args:
        controller: An object with `torque(state, goal)`, or a function of the same arguments.
        simulator: A name, or an open connector, which stays open and keeps its own `dt`. By
            default PyBullet, or the built-in simulator where PyBullet is not installed.
        duration: [s]. By default the target's.
        q0: The start. By default the trajectory's, or else home.
        qd0: The speeds at the start. By default the trajectory's, or else zero.
        target: A trajectory, or one pose. Without one, the goal is the start.
        dt: The simulator's step [s].
        control_dt: For how long each torque is held: a multiple of `dt`.
        sample_dt: The time between samples: a multiple of `dt`. By default every step is kept,
            until that would be 1.2 million samples times joints. The figures count every step.
        torque_limits: By default the robot's. `math.inf` is none.
        stop_speed: End the run early once a joint is this fast [rad/s or m/s].
        simulated: The robot in the simulator, where it differs from the controller's model.
        tool: A link whose distance from its goal is recorded.
        address: CoppeliaSim's HOST:PORT.
        gui: Open the simulator's own window, and run in real time.
        folder: Where to write the samples as they come, for `load_run`.
        label: What the output calls the controller.

    Raises:
        DivergedError: With the joint and the time. Any error in mid-run, Ctrl-C included, has the
            samples so far as its attribute `run`.
    """
    robot, law, ranges = dynamics.robot, _law(controller), Ranges.of(dynamics.robot)
    plant = _plant(dynamics, simulated)
    dt = positive(getattr(simulator, "dt", dt), "dt")
    start, trajectory = _start(robot, q0, qd0, target)
    steps = _steps(trajectory.duration or None if duration is None else duration, dt)
    noise, pushes = noise or Noise(), [pushes] if isinstance(pushes, Push) else list(pushes)
    _check_links(plant.robot, pushes, tool)
    limits = bounds(robot, torque_limits, "torque_limits", ranges.effort)
    held = 1 if control_dt is None else _multiple(control_dt, dt, "control_dt")
    stop = math.inf if stop_speed is None else positive(stop_speed, "stop_speed")
    if np.abs(start.qd).max() >= stop:
        raise InputError(f"qd0 is already past the stop_speed of {stop:g}. Raise that.")
    sigmas = _sigmas(robot, noise)
    plan = Plan(plant, start, trajectory, steps, held, limits, pushes, sigmas, noise.seed, stop)
    stride = _stride(sample_dt, dt, steps, len(limits))
    still = target is None and not pushes and not start.qd.any()
    remarks = [note] if still and (note := unloaded_note(plant, start.q)) else []
    label = label or getattr(controller, "__name__", type(controller).__name__)
    with _opened(simulator, plant.robot, dt, address, gui) as connector:
        conditions = Conditions(robot, connector.name, label, dt, limits, tool, pushes, remarks)
        run = _record(dynamics, connector, law, plan, conditions, stride, target, folder)
    if run.figures.saturated.any() or (
        remarks and isinstance(controller, GravityCompensationController)
    ):
        warnings.warn(" ".join(run.notes), RunWarning, stacklevel=3)
    return run


def _record(
    model: Dynamics,
    connector: Connector,
    law: Law,
    plan: Plan,
    conditions: Conditions,
    stride: int,
    target: object,
    folder: Place | None,
) -> Run:
    writer = None if folder is None else RunWriter(Path(folder).expanduser(), conditions)
    write = writer.catch_up if writer else lambda batches: None
    recorder = Recorder(model, plan, conditions, stride, target is not None, write)

    def ended(status: Status, message: str) -> Any:
        figures, samples = recorder.figures(), recorder.samples()
        if writer:
            writer.catch_up(recorder.batches)
            writer.finish(status, message, figures)
        end: dict[str, Any] = {"figures": figures, "status": status, "message": message}
        return samples and Run(**vars(conditions), **vars(samples), **end)

    try:
        run_loop(connector, law, plan, recorder.keep)
    except BaseException as error:
        status: Status = "diverged" if isinstance(error, DivergedError) else "failed"
        if isinstance(error, KeyboardInterrupt):
            status = "interrupted"
        error.run = ended(status, str(error) or f"The run was {status}.")  # type: ignore[attr-defined]
        raise
    run: Run = ended("completed", _stopped_early(plan, recorder.batches[-1]))
    return run


def _stopped_early(plan: Plan, last: Samples) -> str:
    speeds = np.abs(last.qd[-1])
    if speeds.max() < plan.stop_speed:
        return ""
    return (
        f"The run ended at t = {last.t[-1]:g} s, when joint "
        f"{plan.plant.robot.joint_names[speeds.argmax()]!r} reached the stop speed of "
        f"{plan.stop_speed:g}."
    )


@contextlib.contextmanager
def _opened(
    simulator: str | Connector | None, robot: Robot, dt: float, address: str | None, gui: bool
) -> Iterator[Connector]:
    if simulator is None or isinstance(simulator, str):
        with contextlib.closing(
            open_simulator(simulator, robot, dt=dt, address=address, gui=gui)
        ) as opened:
            yield opened
    elif hasattr(simulator, "step"):
        yield simulator
    else:
        raise InputError(f"{simulator!r:.60} is no simulator. Give a name, or a Connector.")


def _law(controller: Any) -> Law:
    law: Law = getattr(controller, "torque", controller)
    if isinstance(controller, type):
        raise InputError(f"{controller.__name__} is a class. Give an instance of it.")
    try:
        inspect.signature(law).bind("state", "goal")
    except ValueError:
        pass  # Native functions have no signature to check.
    except TypeError:
        raise InputError(
            f"{controller!r:.80} is no controller. Give a function of (state, goal), or an object "
            "with the method torque(state, goal). They get state.q, state.qd, goal.t, goal.q, "
            "goal.qd and goal.qdd."
        ) from None
    return law


def _plant(dynamics: Dynamics, simulated: Robot | None) -> Dynamics:
    if simulated is None or simulated is dynamics.robot:
        return dynamics
    if not isinstance(simulated, Robot) or simulated.joint_names != dynamics.robot.joint_names:
        raise InputError(
            f"The simulated robot is {simulated!r:.200}, but it must be a Robot with the model's "
            f"joints, in their order: {', '.join(dynamics.robot.joint_names)}."
        )
    return Dynamics(Traces(simulated))


def _start(robot: Robot, q0: Any, qd0: Any, target: Any) -> tuple[JointState, Trajectory]:
    home = Ranges.of(robot).home()
    q, qd = home, np.zeros_like(home)
    if isinstance(target, Trajectory):
        first = target.at(np.zeros(1))
        q = per_joint(robot, first.q[0], "The target")
        qd = qd if q0 is not None else per_joint(robot, first.qd[0], "The target's speed")
    q = q if q0 is None else per_joint(robot, q0, "q0", home)
    start = JointState(q, qd if qd0 is None else per_joint(robot, qd0, "qd0", 0))
    if isinstance(target, Trajectory):
        return start, target
    return start, Rest(q if target is None else per_joint(robot, target, "target", q))


def _sigmas(robot: Robot, noise: Noise) -> Array:
    if not isinstance(noise, Noise) or not isinstance(noise.seed, Integral) or noise.seed < 0:
        raise InputError(f"noise is {noise!r:.80}. Give a Noise, with a whole seed of 0 or more.")
    keys = ("q", "qd", "torque")
    return np.array([gains(robot, getattr(noise, key), f"noise.{key}", 0) for key in keys])


def _check_links(robot: Robot, pushes: Sequence[Push], tool: str | None) -> None:
    for push in pushes:
        if not isinstance(push, Push):
            raise InputError(f"{push!r:.60} is no push. Give Push(link, force=(x, y, z)).")
        robot.link(push.link)
    if tool is not None:
        robot.link(tool)


def _steps(duration: float | None, dt: float) -> int:
    if duration is None:
        raise InputError("The run has no duration. Give one in seconds, or a target that moves.")
    steps = positive(duration, "duration") / dt
    if steps > MAX_STEPS:
        raise TooLargeError(
            f"A duration of {duration:g} s at dt = {dt:g} s is {steps:.3g} steps, past the limit "
            f"of {MAX_STEPS:.0e}. Shorten the duration, or lengthen dt."
        )
    if steps < 1 - 1e-12:
        raise InputError(f"A duration of {duration:g} s is less than dt = {dt:g} s. Shorten dt.")
    return math.ceil(steps * (1 - 1e-12))


def _multiple(period: float, dt: float, name: str) -> int:
    ratio = min(positive(period, name) / dt, MAX_STEPS)
    if round(ratio) < 1 or abs(ratio - round(ratio)) > 1e-6:
        raise InputError(
            f"{name} is {period:g} s, which is no whole multiple of dt = {dt:g} s. "
            f"Try {max(1, round(ratio)) * dt:g}, or change dt."
        )
    return round(ratio)


def _stride(sample_dt: float | None, dt: float, steps: int, joints: int) -> int:
    if sample_dt is None:
        strides: Iterator[int] = (digit * 10**power for power in range(10) for digit in (1, 2, 5))
        return next(stride for stride in strides if steps * joints <= _USUAL_VALUES * stride)
    stride = _multiple(sample_dt, dt, "sample_dt")
    if steps * joints > _MOST_VALUES * stride:
        raise TooLargeError(
            f"{steps // stride:,} samples of {joints} joints are past the limit of "
            f"{_MOST_VALUES:,} samples times joints. Lengthen sample_dt, or leave it out."
        )
    return stride
