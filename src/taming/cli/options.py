"""The arguments and flags that several commands share."""

from typing import Annotated, Literal

import typer

Many = list[str] | None  # A flag that may be repeated.
RobotName = Annotated[
    str,
    typer.Argument(
        help="A bundled name, a .urdf, .xacro, .xml, .toml, .csv or .md, or coppeliasim:/PATH."
    ),
]
AddressOption = Annotated[
    str | None, typer.Option(metavar="HOST:PORT", help="The address of CoppeliaSim.")
]
XacroOption = Annotated[Many, typer.Option(metavar="NAME=VALUE", help="Set a xacro argument.")]
PayloadOption = Annotated[
    Many, typer.Option(metavar="LINK=MASS[,X,Y,Z]", help="Add a point mass to a link.")
]
SymbolOption = Annotated[
    Many,
    typer.Option(metavar="PLACE=NAME", help="Replace a number by a symbol, as in forearm.mass=m."),
]
LockOption = Annotated[
    Many,
    typer.Option(
        metavar="JOINT[=POSITION]", help="Lock a joint, at zero or at the given position."
    ),
]
BindOption = Annotated[Many, typer.Option(metavar="NAME=VALUE", help="Give a symbol a value.")]
BaseOption = Annotated[
    Literal["fixed", "floating"] | None,
    typer.Option(help="Set the root link free, or fix it. By default only MJCF's may float."),
]
KinematicsOption = Annotated[
    str, typer.Option(metavar="NAME", help="The kinematics strategy: poe or dh.")
]
DynamicsOption = Annotated[
    str, typer.Option(metavar="NAME", help="The dynamics strategy: newton_euler or lagrangian.")
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print one JSON object only.")]
AllowCodeOption = Annotated[
    bool,
    typer.Option("--allow-code", help="Run the Python code that a scene names as module:name."),
]
