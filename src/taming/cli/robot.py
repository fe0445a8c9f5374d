"""`taming inspect`, `equations` and `export`: the commands that take a robot and no scene."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from taming.cli.output import print_outcome

Many = list[str] | None
RobotName = Annotated[
    str, typer.Argument(help="A bundled name, a .urdf, .xacro or .toml, or coppeliasim:/PATH.")
]
Address = Annotated[str | None, typer.Option(metavar="HOST:PORT", help="Where CoppeliaSim is.")]
Arg = Annotated[Many, typer.Option(metavar="NAME=VALUE", help="Set a xacro argument.")]
Payload = Annotated[Many, typer.Option(metavar="LINK=MASS[,X,Y,Z]", help="Add a point mass.")]
Symbol = Annotated[Many, typer.Option(metavar="PLACE=NAME", help="Such as forearm.mass=m.")]
Lock = Annotated[Many, typer.Option(metavar="JOINT[=POSITION]", help="Fix a joint.")]
Bind = Annotated[Many, typer.Option(metavar="NAME=VALUE", help="Give a symbol a value.")]
Kinematics = Annotated[str, typer.Option(metavar="NAME", help="poe or dh.")]
Dynamics = Annotated[str, typer.Option(metavar="NAME", help="newton_euler or lagrangian.")]


def inspect(
    robot: RobotName,
    json: Annotated[bool, typer.Option("--json", help="Print one JSON object only.")] = False,
    address: Address = None,
    arg: Arg = None,
    payload: Payload = None,
    symbol: Symbol = None,
    lock: Lock = None,
    bind: Bind = None,
) -> None:
    """Show a robot's tree, masses and DH tables, and what is doubtful."""
    from taming.app import inspection
    from taming.app.robot_flags import read_edited

    reading = read_edited(robot, address, arg, payload, symbol, lock, bind)
    print_outcome(inspection.inspect(reading), json)


def equations(
    robot: RobotName,
    format: Annotated[Literal["text", "latex"], typer.Option(help="How to print.")] = "text",
    steps: Annotated[Path | None, typer.Option(metavar="DIR", help="Write every stage.")] = None,
    coordinate: Annotated[
        Many, typer.Option(metavar="NAME=SUM", help="Such as theta2=q1+q2; one for each joint.")
    ] = None,
    digits: Annotated[int, typer.Option(min=1, max=17, help="Significant digits.")] = 6,
    max_terms: Annotated[int | None, typer.Option(min=1, help="Raise the size limit.")] = None,
    kinematics: Kinematics = "poe",
    dynamics: Dynamics = "newton_euler",
    address: Address = None,
    arg: Arg = None,
    payload: Payload = None,
    symbol: Symbol = None,
    lock: Lock = None,
    bind: Bind = None,
) -> None:
    """Print M, C and G in closed form."""
    from taming.app.derivation_steps import write_steps
    from taming.app.robot_flags import pairs, read_edited
    from taming.app.workflow import WorkflowFacade

    model = read_edited(robot, address, arg, payload, symbol, lock, bind).warned()
    eq = WorkflowFacade(model, kinematics, dynamics).equations(max_terms)
    if coordinate:
        eq = eq.in_coordinates(pairs("--coordinate", coordinate))
    if steps:
        write_steps(eq, steps, kinematics == "dh", format == "latex", digits)
    print(eq.latex(digits) if format == "latex" else eq.text(digits), end="")


def export(
    robot: RobotName,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A .c, .py, .urdf or .toml; else printed.")
    ] = None,
    format: Annotated[
        str | None, typer.Option(metavar="NAME", help="c, numpy, urdf or dh; else by the ending.")
    ] = None,
    function: Annotated[
        Many, typer.Option(metavar="NAME", help="Such as gravity; else the five main ones.")
    ] = None,
    link: Annotated[str | None, typer.Option(help="Whose pose or Jacobian.")] = None,
    convention: Annotated[str, typer.Option(help="DH: standard or modified.")] = "standard",
    kinematics: Kinematics = "poe",
    dynamics: Dynamics = "newton_euler",
    address: Address = None,
    arg: Arg = None,
    payload: Payload = None,
    symbol: Symbol = None,
    lock: Lock = None,
    bind: Bind = None,
) -> None:
    """Write a robot's dynamics as C or NumPy, or the robot as URDF or DH."""
    from taming.app.robot_flags import read_edited
    from taming.app.workflow import WorkflowFacade

    model = read_edited(robot, address, arg, payload, symbol, lock, bind).warned()
    text = WorkflowFacade(model, kinematics, dynamics).export(
        out, format=format, functions=function or (), link=link, convention=convention
    )
    print(f"Wrote {out}\n" if out else text, end="")
