"""Starts a simulated robot in another process. Run as a module, this is that process."""

import contextlib
import os
import pickle
import socket
import subprocess
import sys
import threading

from taming.adapters.hardware.driver import Rehearsal as Rehearsal
from taming.adapters.hardware.free_running import Behaviour, FreeRunningRobot, serve
from taming.adapters.hardware.wire import LOOPBACK
from taming.app.runs import open_simulator
from taming.control.poses import closed_pose
from taming.dynamics.compiled import Dynamics
from taming.dynamics.formulation import Formulation
from taming.errors import InputError
from taming.model.joint_values import PerJoint
from taming.model.robot import Robot
from taming.support.arguments import non_negative, one_of, positive, whole_number

_LONGEST_DELAY = 10.0  # [s]


def rehearse(
    robot: Robot,
    simulator: str = "builtin",
    *,
    q0: PerJoint | None = None,
    dt: float = 0.001,
    compensates_gravity: bool = False,
    delay: float = 0.0,
    drop: float = 0.0,
    watchdog: float = 0.1,
    seed: int = 0,
) -> Rehearsal:
    """Return `Hardware` that is a simulator, running free in another process on loopback.

    Close it, or use it in a `with` block. It also ends when this process does.

    Args:
        robot: The robot as it really is, which may differ from the controller's model.
        simulator: "builtin", "mujoco" or "pybullet".
        q0: Where its brakes hold it at first. The default is home.
        dt: Its step [s]. It sends its state after each.
        compensates_gravity: Have it add its own G(q) to each command.
        delay: How long a datagram takes, each way [s].
        drop: The share of its states that are lost, at random by `seed`.
        watchdog: It brakes after this long without a command [s].
    """
    if not isinstance(robot, Robot):
        raise InputError(f"{robot!r:.60} is not a Robot. Read one with taming.load first.")
    robot.require_one_axis_joints("A rehearsal")
    robot.require_numbers("rehearse")
    one_of(simulator, ("builtin", "mujoco", "pybullet"), "simulator for a rehearsal")
    if non_negative(drop, "drop") >= 1:
        raise InputError(f"drop is {drop:g}, so no state would arrive. Give a share below 1.")
    if non_negative(delay, "delay") > _LONGEST_DELAY:
        raise InputError(f"delay is {delay:g} s. Give seconds, up to {_LONGEST_DELAY:g}.")
    dynamics = Dynamics(Formulation(robot))
    behaviour = Behaviour(
        q0=closed_pose(dynamics, {} if q0 is None else q0, "q0", robot.home),
        compensates_gravity=bool(compensates_gravity),
        delay=delay,
        drop=drop,
        watchdog=positive(watchdog, "watchdog"),
        seed=whole_number(seed, "seed"),
    )
    open_simulator(simulator, dynamics, dt=dt).close()  # Any error is raised in this process.
    with contextlib.ExitStack() as undo:
        link = undo.enter_context(socket.socket(socket.AF_INET, socket.SOCK_DGRAM))
        link.bind((LOOPBACK, 0))
        # In a session of its own it outlives Ctrl-C, as a robot does, and can still be stopped.
        command = [sys.executable, "-P", "-m", __name__]
        process = subprocess.Popen(command, stdin=subprocess.PIPE, start_new_session=True)
        undo.enter_context(process)
        undo.callback(process.kill)
        assert process.stdin
        pickle.dump((robot, simulator, dt, behaviour, link.getsockname()[1]), process.stdin)
        process.stdin.flush()
        name = f"a rehearsal in {simulator}"
        rehearsal = Rehearsal(name, robot.joint_names, behaviour.compensates_gravity, process, link)
        undo.pop_all()
    return rehearsal


def _be_the_robot() -> None:
    robot, simulator, dt, behaviour, port = pickle.load(sys.stdin.buffer)
    # The pipe closes when the parent ends, however that happens.
    parent = threading.Thread(target=os.read, args=(sys.stdin.fileno(), 1), daemon=True)
    parent.start()
    dynamics = Dynamics(Formulation(robot))
    with open_simulator(simulator, dynamics, dt=dt) as opened:
        serve(FreeRunningRobot(opened, dynamics, behaviour), port, parent.is_alive)


if __name__ == "__main__":
    _be_the_robot()
