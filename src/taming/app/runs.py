"""Opens simulators by name, and runs a controller in one."""

import contextlib
import importlib.util
import inspect
import warnings
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from taming.adapters.formats.run_folder import RunWriter, read_run
from taming.adapters.simulators.base import Simulator
from taming.adapters.simulators.builtin import BuiltinSimulator
from taming.adapters.simulators.transmission import with_transmission
from taming.adapters.simulators.wrappers import PassiveJoints
from taming.app.carrying import Carrier, carries, told_of_payloads
from taming.app.open_connector import from_reported_state, ineffective_arguments
from taming.control.controllers.joint_space import (
    Controller,
    GravityCompensationController,
    Law,
    ModelBased,
    ZeroTorqueController,
)
from taming.control.loop.record import Planning, RunConditions, RunSamples, RunStatus
from taming.control.loop.record import RunWarning as RunWarning
from taming.control.loop.recorder import Recorder
from taming.control.loop.settings import RunSettings
from taming.control.loop.start import unloaded_note
from taming.control.loop.stepping import RunPlan, run_loop
from taming.control.loop.touching import refuse_deep_start, unsimulated_collisions
from taming.control.run import Run
from taming.dynamics.compiled import Dynamics
from taming.dynamics.formulation import Formulation
from taming.errors import DivergedError, InputError, ModelError, SingularMassError
from taming.model.collision_shapes import in_world
from taming.model.robot import Robot
from taming.model.world import World
from taming.ports.connector import Connector, JointState
from taming.support.arguments import Array, one_of, positive
from taming.support.files import PathLike
from taming.support.output_folder import ABOUT, SAMPLES, output_folder
from taming.support.signals import raising_on_termination

SIMULATORS = ("pybullet", "mujoco", "coppeliasim", "builtin")


def default_simulator(robot: Robot) -> str:
    """Return "coppeliasim" for a robot read from there, else "pybullet" if that is installed."""
    if robot.source.startswith("coppeliasim:"):
        return "coppeliasim"
    return "pybullet" if importlib.util.find_spec("pybullet") else "builtin"


def open_simulator(
    name: str | None,
    robot: Robot | Dynamics,
    *,
    dt: float = 0.001,
    address: str | None = None,
    gui: bool = False,
    collisions: bool = True,
    world: World | None = None,
) -> Simulator:
    """Return a `Connector` to `robot` in a simulator. Close it, or use it in a `with` block.

    Args:
        name: "pybullet", "mujoco", "coppeliasim" or "builtin". None is the default for this robot.
        robot: A robot, or its compiled `Dynamics`. The force elements of those then act in every
            simulator, and the built-in one also uses their strategies.
        dt: The length of a step [s].
        address: CoppeliaSim's HOST:PORT. The other simulators do not use it.
        gui: Open the simulator's own window, and run in real time.
        collisions: Let a robot that stands in CoppeliaSim's scene collide with itself and with
            what is around it.
        world: What the robot can touch, and its end stops. CoppeliaSim has its own scene instead.
    """
    model = robot.robot if isinstance(robot, Dynamics) else robot
    name = one_of(default_simulator(model) if name is None else name, SIMULATORS, "simulator")
    dt = positive(dt, "dt")
    model.require_numbers("simulate")
    if not model.tree.loaded():
        raise SingularMassError(
            f"No joint of {model.name!r} moves any mass, so there is nothing to simulate. "
            "Give its links an <inertial>."
        )
    dynamics = robot if isinstance(robot, Dynamics) else Dynamics(Formulation(model))
    if name == "builtin" and gui:
        raise InputError(
            "The built-in simulator has no window. Leave out --gui, or add --simulator mujoco "
            "or --simulator pybullet."
        )
    if name == "coppeliasim":
        model.require_fixed_tree("CoppeliaSim")
        if world is not None:
            raise InputError(
                "CoppeliaSim has a scene of its own, and takes no world. Put the shapes in that "
                "scene, or use the simulator mujoco, pybullet or builtin."
            )
    if world is not None:
        in_world(model, world).require_numbers("simulate")
    engine = partial(_open_engine, name, dt, address, gui, collisions)
    opened = (
        BuiltinSimulator(dynamics, dt, world)
        if name == "builtin"
        else with_transmission(dynamics, engine, world)
    )
    if len(model.actuated) < model.space.nv:
        opened = PassiveJoints(model, opened)
    opened.dynamics, opened.world = dynamics, world
    return opened


def _open_engine(
    name: str, dt: float, address: str | None, gui: bool, collisions: bool, robot: Robot
) -> Simulator:
    if name == "pybullet":
        from taming.adapters.simulators.pybullet import PyBulletBallEngine, PyBulletEngine

        has_balls = bool(robot.space.quaternion_joints)
        return (PyBulletBallEngine if has_balls else PyBulletEngine)(robot, dt, gui)
    if name == "mujoco":
        from taming.adapters.simulators.mujoco import MuJoCoEngine

        return MuJoCoEngine(robot, dt, gui)
    from taming.adapters.simulators.coppeliasim.engine import CoppeliaSimEngine

    return CoppeliaSimEngine(robot, dt, address, gui, collisions)


def simulate(
    model: Dynamics,
    controller: Controller | Law,
    simulator: str | Connector | None,
    settings: RunSettings,
) -> Run:
    """Run a controller in a simulator, as `WorkflowFacade.run` describes."""
    law, model = law_of(controller), with_values(model, controller, settings.parameters)
    if type(controller) is ZeroTorqueController:  # It does not know which joints are actuated.
        law = partial(_no_torque, len(model.robot.actuated))
    if isinstance(settings.q0, str) and settings.q0 == "scene":
        settings = replace(settings, q0=_present_pose(model.robot, simulator, settings.address))
    asked, settings = settings, replace(settings, dt=getattr(simulator, "dt", settings.dt))
    if simulator is not None and not isinstance(simulator, str):
        settings = replace(settings, world=getattr(simulator, "world", None))
    plan = settings.plan(model)
    refuse_deep_start(plan)
    with contextlib.ExitStack() as held:
        folder = None if settings.folder is None else Path(settings.folder).expanduser()
        files = [folder / ABOUT, folder / SAMPLES] if folder else []
        if results := folder and held.enter_context(output_folder(folder)):
            results.check(*files)
            held.enter_context(raising_on_termination(lambda number: SystemExit(128 + number)))
        law = held.enter_context(told_of_payloads(controller, law, plan.target))
        connector = held.enter_context(_opened(simulator, plan, settings))
        connector.reset(JointState(plan.start.q.copy(), plan.start.qd.copy()))
        remarks = list(connector.remarks) if isinstance(connector, Simulator) else []
        if connector is simulator:
            plan, missed = from_reported_state(connector, model, settings)
            for remark in [*ineffective_arguments(asked, connector, plan), *missed]:
                warnings.warn(remark, RunWarning, stacklevel=3)
                remarks.append(remark)
        is_hold = not plan.has_target and not plan.pushes and not plan.start.qd.any()
        is_hold = is_hold and model.robot.is_actuated_tree and plan.world is None
        unloaded = unloaded_note(plan.simulated, plan.start.q) if is_hold else None
        conditions = RunConditions(
            robot=model.robot,
            simulator=connector.name,
            controller=settings.label or getattr(controller, "__name__", type(controller).__name__),
            dt=float(plan.dt),
            torque_limits=plan.torque_limits,
            tool=settings.tool,
            pushes=plan.pushes,
            world=plan.world,
            remarks=[*remarks, unloaded] if unloaded else remarks,
        )
        if results:
            results.add(*files)
        plan = replace(plan, between_plans=getattr(controller, "between_plans", None))
        run = _record(model, connector, controller, law, plan, conditions, folder)
    proves_nothing = unloaded and isinstance(controller, GravityCompensationController)
    if proves_nothing or run.figures.saturated.any() or run.collisions:
        warnings.warn(" ".join(run.notes), RunWarning, stacklevel=3)
    return run


def _no_torque(count: int, state: JointState, goal: object) -> Array:
    return np.zeros(count)


def scene_pose(robot: Robot, address: str | None) -> Array:
    """Return the pose that a robot which was read from CoppeliaSim has there now."""
    if not robot.source.startswith("coppeliasim:"):
        raise InputError(
            f'q0 is "scene", but {robot.name!r} was not read from a scene of CoppeliaSim. '
            "Name a robot such as coppeliasim:/UR5, or give a pose."
        )
    from taming.adapters.simulators.coppeliasim.reader import read_pose

    return read_pose(robot, address)


def _present_pose(robot: Robot, simulator: str | Connector | None, address: str | None) -> Array:
    if simulator is None or isinstance(simulator, str):
        return scene_pose(robot, address)
    return _connector(simulator).read().q


def with_values(
    model: Dynamics, controller: object, values: Mapping[str, float] | None
) -> Dynamics:
    """Give the model's symbols these `values`, and otherwise those of the controller's model."""
    own = getattr(controller, "dynamics", None)
    if isinstance(controller, ModelBased) and controller.dynamics.robot.parameters:
        missing = ", ".join(controller.dynamics.robot.parameters)
        raise ModelError(
            f"The controller's model has no value for {missing}. "
            "Build the controller from dynamics.with_parameters(...)."
        )
    if isinstance(own, Dynamics):
        shared = own.parameters.items()
        model = model.with_parameters(
            {k: x for k, x in shared if x is not None and k in model.parameters}
        )
    return model.with_parameters(values)


def _record(
    model: Dynamics,
    connector: Connector,
    controller: object,
    law: Law,
    plan: RunPlan,
    conditions: RunConditions,
    folder: Path | None,
) -> Run:
    writer = None if folder is None else RunWriter(folder, conditions)
    write = writer.catch_up if writer else lambda batches: None
    recorder = Recorder(model, plan, conditions, write)

    def ended(status: RunStatus, message: str) -> Any:
        collisions = connector.collisions() if isinstance(connector, Simulator) else []
        figures, samples = recorder.figures(), recorder.samples()
        if samples and plan.world and status == "completed":
            collisions = unsimulated_collisions(plan, samples)
        end: dict[str, Any] = {"figures": figures, "status": status, "message": message}
        if samples and (times := getattr(controller, "planning_times", None)):
            end["planning"] = Planning.of(times, float(samples.t[-1]))
        run = samples and Run(**vars(conditions), **vars(samples), **end, collisions=collisions)
        try:
            if writer:
                writer.catch_up(recorder.batches)
                writer.finish(status, message, figures, collisions, end.get("planning"))
        except InputError as error:  # The disk is full, and the samples are only in memory.
            error.run = run  # type: ignore[attr-defined]
            raise
        return run

    try:
        run_loop(connector, law, plan, recorder.keep)
    except BaseException as error:
        error.run = ended(*ending(error))  # type: ignore[attr-defined]
        raise
    run: Run = ended("completed", _stopped_early(plan, recorder.batches[-1]))
    return run


def ending(error: BaseException) -> tuple[RunStatus, str]:
    """Return the status and the message of a run that `error` ended."""
    if isinstance(error, KeyboardInterrupt | SystemExit):
        return "interrupted", "The run was interrupted."
    status: RunStatus = "diverged" if isinstance(error, DivergedError) else "failed"
    return status, str(error) or f"The run was {status}."


def _stopped_early(plan: RunPlan, last: RunSamples) -> str:
    speeds = np.abs(last.qd[-1])
    if speeds.max() < plan.stop_speed:
        return ""
    return (
        f"The run ended at t = {last.t[-1]:g} s, when joint "
        f"{plan.simulated.robot.space.velocity_names[speeds.argmax()]!r} reached the stop speed of "
        f"{plan.stop_speed:g}."
    )


def _opened(
    simulator: str | Connector | None, plan: RunPlan, settings: RunSettings
) -> contextlib.AbstractContextManager[Connector]:
    if simulator is None or isinstance(simulator, str):
        open_on = partial(
            open_simulator,
            simulator,
            dt=plan.dt,
            address=settings.address,
            gui=settings.gui,
            collisions=settings.collisions,
            world=plan.world,
        )
        if not carries(plan.target):
            return open_on(plan.simulated)
        if str(simulator or default_simulator(plan.simulated.robot)).lower() == "coppeliasim":
            raise InputError(
                "The target carries a payload, but CoppeliaSim cannot pick one up. Use the "
                "simulator mujoco, pybullet or builtin, or give the robot itself the payload."
            )
        return Carrier(open_on, plan.simulated, plan.target)
    return contextlib.nullcontext(_connector(simulator))


def _connector(simulator: Connector) -> Connector:
    if not hasattr(simulator, "step"):
        cure = " Hardware goes to operate, not to run." * hasattr(simulator, "command")
        raise InputError(f"{simulator!r:.60} is no simulator. Give a name, or a Connector.{cure}")
    return simulator


def law_of(controller: Any) -> Law:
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


def load_run(folder: PathLike) -> Run:
    """Read a run from its folder, also after a crash.

    A run whose `samples.csv` was cut short afterwards comes back as "unfinished", with a warning.
    """
    return read_run(Path(folder).expanduser())
