"""`taming inspect`, `equations`, `export` and `view`: commands that take a robot and no scene."""

import contextlib
import time
from pathlib import Path
from typing import Annotated, Literal

import typer

from taming.cli.options import (
    AddressOption,
    BaseOption,
    BindOption,
    DynamicsOption,
    JsonOption,
    KinematicsOption,
    LockOption,
    Many,
    PayloadOption,
    RobotName,
    SymbolOption,
    XacroOption,
)
from taming.cli.output import print_outcome


def inspect(
    robot: RobotName,
    json: JsonOption = False,
    address: AddressOption = None,
    arg: XacroOption = None,
    payload: PayloadOption = None,
    symbol: SymbolOption = None,
    lock: LockOption = None,
    bind: BindOption = None,
    base: BaseOption = None,
) -> None:
    """Show a robot's tree, masses and DH tables, and what is doubtful."""
    from taming.app import inspection
    from taming.app.robots import read_edited

    reading = read_edited(robot, address, arg, payload, symbol, lock, bind, base)
    print_outcome(inspection.inspect(reading), json)


def equations(
    robot: RobotName,
    format: Annotated[
        Literal["text", "latex"], typer.Option(help="The format of the printed equations.")
    ] = "text",
    steps: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Write each stage of the derivation to this folder."),
    ] = None,
    coordinate: Annotated[
        Many,
        typer.Option(
            metavar="NAME=SUM",
            help="A new coordinate, as in theta2=q1+q2. Give one for each joint.",
        ),
    ] = None,
    digits: Annotated[
        int, typer.Option(min=1, max=17, help="The number of significant digits.")
    ] = 6,
    max_terms: Annotated[
        int | None, typer.Option(min=1, help="The largest number of expanded terms to allow.")
    ] = None,
    kinematics: KinematicsOption = "poe",
    dynamics: DynamicsOption = "newton_euler",
    address: AddressOption = None,
    arg: XacroOption = None,
    payload: PayloadOption = None,
    symbol: SymbolOption = None,
    lock: LockOption = None,
    bind: BindOption = None,
    tolerance: Annotated[
        float | None,
        typer.Option(
            min=0,
            help="Leave out terms with a smaller coefficient, and state the torque error. By "
            "default none are, but for a CoppeliaSim scene's robot those below about 1e-5.",
        ),
    ] = None,
    base: BaseOption = None,
) -> None:
    """Print M, C and G in closed form."""
    from taming.app.robots import is_in_scene, pairs, read_edited
    from taming.app.workflow import WorkflowFacade
    from taming.dynamics.closed_form.stages import write_steps

    model = read_edited(robot, address, arg, payload, symbol, lock, bind, base).warned()
    eq = WorkflowFacade(model, kinematics, dynamics).equations(max_terms)
    if coordinate:
        eq = eq.in_coordinates(pairs("--coordinate", coordinate))
    if tolerance is not None or is_in_scene(robot):
        eq = eq.rounded(tolerance)
    if steps:
        write_steps(eq, steps, kinematics == "dh", format == "latex", digits)
    print(eq.latex(digits) if format == "latex" else eq.text(digits), end="")


def export(
    robot: RobotName,
    out: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE",
            help="The .c, .h, .py, .urdf or .toml file to write. Without it, the text is printed.",
        ),
    ] = None,
    format: Annotated[
        str | None,
        typer.Option(
            metavar="NAME", help="c, h, numpy, jax, urdf or dh. By default it follows the ending."
        ),
    ] = None,
    function: Annotated[
        Many,
        typer.Option(
            metavar="NAME",
            help="A function to export. By default: G, M, C, and inverse and forward dynamics.",
        ),
    ] = None,
    link: Annotated[
        list[str] | None,
        typer.Option(help="A link whose pose or Jacobian is exported. May be repeated."),
    ] = None,
    convention: Annotated[
        str, typer.Option(help="The DH convention: standard or modified.")
    ] = "standard",
    kinematics: KinematicsOption = "poe",
    dynamics: DynamicsOption = "newton_euler",
    address: AddressOption = None,
    arg: XacroOption = None,
    payload: PayloadOption = None,
    symbol: SymbolOption = None,
    lock: LockOption = None,
    bind: BindOption = None,
    base: BaseOption = None,
) -> None:
    """Write a robot's dynamics as C or NumPy, or the robot as URDF or DH."""
    from taming.app.robots import read_edited
    from taming.app.workflow import WorkflowFacade

    model = read_edited(robot, address, arg, payload, symbol, lock, bind, base).warned()
    text = WorkflowFacade(model, kinematics, dynamics).export(
        out, format=format, functions=function or (), link=link, convention=convention
    )
    print(f"Wrote {out}\n" if out else text, end="")


def view(
    robot: Annotated[
        str, typer.Argument(help="A robot, as for `inspect`, or the folder of a control run.")
    ],
    port: Annotated[
        int,
        typer.Option(min=0, max=64000, help="The port to serve on. Only this machine can connect."),
    ] = 8080,
    address: AddressOption = None,
    arg: XacroOption = None,
    payload: PayloadOption = None,
    lock: LockOption = None,
    bind: BindOption = None,
    base: BaseOption = None,
) -> None:
    """Show a robot in the browser with joint sliders, or replay a stored run."""
    from taming.app.robots import read_edited
    from taming.app.viewing import run_folders, view_robot, view_runs
    from taming.errors import InputError

    edits = {
        "address": address,
        "arg": arg,
        "payload": payload,
        "lock": lock,
        "bind": bind,
        "base": base,
    }
    if not (folders := run_folders(robot)):
        loaded = read_edited(robot, address, arg, payload, locks=lock, bindings=bind, base=base)
        viewer = view_robot(loaded.warned(), port)
    elif given := [flag for flag, value in edits.items() if value]:
        raise InputError(f"{robot} is a stored run, and --{given[0]} is for robots. Drop it.")
    else:
        viewer = view_runs(folders, port)
    with contextlib.closing(viewer):
        for name in viewer.missing:
            print(
                f"The mesh {name} was not found or cannot be read: a simpler shape stands for it."
            )
        with contextlib.suppress(KeyboardInterrupt):
            print(f"Open {viewer.url} to see {viewer.robot.name}. Ctrl-C stops.", flush=True)
            while True:
                time.sleep(60)
