"""From a simulator's name to an open connector."""

import importlib.util
import math
import numbers
from functools import partial

from taming.adapters.simulators.base import Simulator
from taming.adapters.simulators.transmission import with_transmission
from taming.errors import InputError, suggestion
from taming.model.robot import Robot

SIMULATORS = ("pybullet", "mujoco", "coppeliasim", "builtin")


def default_simulator(robot: Robot) -> str:
    """A robot that was read from CoppeliaSim runs there; any other in PyBullet, if installed."""
    if robot.source.startswith("coppeliasim:"):
        return "coppeliasim"
    return "pybullet" if importlib.util.find_spec("pybullet") else "builtin"


def open_simulator(
    name: str | None,
    robot: Robot,
    *,
    dt: float = 0.001,
    address: str | None = None,
    gui: bool = False,
) -> Simulator:
    """Return a `Connector` to `robot` in a simulator. Close it, or use it in a `with` block.

    Args:
        name: "pybullet", "mujoco", "coppeliasim" or "builtin". None is the default for this robot.
        dt: The length of a step [s].
        address: CoppeliaSim's HOST:PORT. The others have no use for it.
        gui: Open the simulator's own window, and run in real time.
    """
    name = default_simulator(robot) if name is None else name
    if name not in SIMULATORS:
        raise InputError(f"There is no simulator {name!r}. {suggestion(str(name), SIMULATORS)}")
    if not isinstance(dt, numbers.Real) or not 0 < float(dt) < math.inf:
        raise InputError(f"dt must be a positive number of seconds, but it is {dt!r}.")
    robot.require_numbers("simulate")
    return with_transmission(robot, partial(_open_engine, name, float(dt), address, gui))


def _open_engine(name: str, dt: float, address: str | None, gui: bool, robot: Robot) -> Simulator:
    if name == "pybullet":
        from taming.adapters.simulators.pybullet import PyBulletEngine

        return PyBulletEngine(robot, dt, gui)
    if name == "mujoco":
        from taming.adapters.simulators.mujoco import MuJoCoEngine

        return MuJoCoEngine(robot, dt, gui)
    if name == "coppeliasim":
        from taming.adapters.simulators.coppeliasim.engine import CoppeliaSimEngine

        return CoppeliaSimEngine(robot, dt, address, gui)
    if gui:
        raise InputError(
            "The built-in simulator has no window. Leave out --gui, or add --simulator mujoco "
            "or --simulator pybullet."
        )
    from taming.adapters.simulators.builtin import BuiltinEngine

    return BuiltinEngine(robot, dt)
