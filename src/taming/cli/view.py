"""`taming view`."""

import contextlib
import time
from typing import Annotated

import typer

from taming.cli.robot import Address, Arg, Bind, Lock, Payload, RobotName


def view(
    robot: RobotName,
    port: Annotated[int, typer.Option(min=0, max=64000, help="On this machine only.")] = 8080,
    address: Address = None,
    arg: Arg = None,
    payload: Payload = None,
    lock: Lock = None,
    bind: Bind = None,
) -> None:
    """Show a robot in the browser, with joint sliders and its gravity torque."""
    from taming.adapters.viewer import Viewer
    from taming.app.robot_flags import read_edited
    from taming.app.workflow import WorkflowFacade

    model = read_edited(robot, address, arg, payload, None, lock, bind).warned()
    with contextlib.closing(Viewer(WorkflowFacade(model).compile(), port)) as viewer:
        for name in viewer.missing:
            print(
                f"The mesh {name} was not found or cannot be read: a simpler shape stands for it."
            )
        with contextlib.suppress(KeyboardInterrupt):
            print(f"Open {viewer.url} to see {model.name}. Ctrl-C stops.", flush=True)
            while True:
                time.sleep(60)
