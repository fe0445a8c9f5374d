"""`taming identify`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from taming.cli.output import print_outcome
from taming.cli.robot import Address, Arg, Bind, Lock, Many, RobotName


def identify(
    robot: RobotName,
    data: Annotated[Path, typer.Argument(help="A run's folder, or a log as CSV.")],
    payload: Annotated[bool, typer.Option("--payload", help="Fit only the tool.")] = False,
    link: Annotated[
        str | None, typer.Option(metavar="NAME", help="Fit only a tool on this link.")
    ] = None,
    friction: Annotated[
        bool, typer.Option("--friction", help="Also fit viscous and Coulomb friction.")
    ] = False,
    rotors: Annotated[bool, typer.Option("--rotors", help="Also fit rotor inertia.")] = False,
    method: Annotated[
        Literal["consistent", "least-squares"], typer.Option(help="How to fit.")
    ] = "consistent",
    out: Annotated[
        Path | None,
        typer.Option(metavar="DIR_OR_URDF", help="Write here, not to a new folder in logs/."),
    ] = None,
    json: Annotated[bool, typer.Option("--json", help="Print one JSON object only.")] = False,
    angles: Annotated[
        Literal["rad", "deg"] | None, typer.Option(help="For columns that state no unit.")
    ] = None,
    time_unit: Annotated[
        Literal["s", "ms", "us", "ns"] | None, typer.Option(help="If the column states none.")
    ] = None,
    rate: Annotated[
        float | None, typer.Option(metavar="HZ", help="Rows a second, in place of times.")
    ] = None,
    static: Annotated[bool, typer.Option("--static", help="Each row is a pose at rest.")] = False,
    rename: Annotated[
        Many, typer.Option(metavar="OLD=NEW", help="Replace text in the header.")
    ] = None,
    cutoff: Annotated[
        float | None, typer.Option(metavar="HZ", help="Of the filter; by default from the noise.")
    ] = None,
    address: Address = None,
    arg: Arg = None,
    lock: Lock = None,
    bind: Bind = None,
) -> None:
    """Fit a robot's masses, or its payload, to recorded torques."""
    from taming.app.identification import identify as fitting
    from taming.app.identification.report import conclude, urdf_path
    from taming.app.robot_flags import pairs, read_edited

    model = read_edited(robot, address, arg, None, None, lock, bind).warned()
    drives = ["viscous", "coulomb"] * friction + ["rotor_inertia"] * rotors
    recording = fitting.read_log(
        data,
        model,
        angles=angles,
        time_unit=time_unit,
        rate=rate,
        static=static,
        rename=pairs("--rename", rename),
        drives=bool(drives),
    )
    fit = fitting.identify(
        model, recording, payload=link or payload, drives=drives, method=method, cutoff=cutoff
    )
    print_outcome(conclude(fit, urdf_path(out), pairs("--arg", arg)), json)
