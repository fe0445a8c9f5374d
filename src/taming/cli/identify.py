"""`taming identify`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from taming.cli.output import print_outcome
from taming.cli.robot import AddressOption, BindOption, LockOption, Many, RobotName, XacroOption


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
        Literal["consistent", "least-squares"],
        typer.Option(help="Fit physically consistent bodies, or use plain least squares."),
    ] = "consistent",
    out: Annotated[
        Path | None,
        typer.Option(metavar="DIR_OR_URDF", help="Write here, not to a new folder in logs/."),
    ] = None,
    json: Annotated[bool, typer.Option("--json", help="Print one JSON object only.")] = False,
    angles: Annotated[
        Literal["rad", "deg"] | None,
        typer.Option(help="The unit of angles, for columns that state none."),
    ] = None,
    time_unit: Annotated[
        Literal["s", "ms", "us", "ns"] | None,
        typer.Option(help="The unit of time, if its column states none."),
    ] = None,
    rate: Annotated[
        float | None,
        typer.Option(
            metavar="HZ", help="The sample rate in Hz, for a log without a column of times."
        ),
    ] = None,
    static: Annotated[bool, typer.Option("--static", help="Each row is a pose at rest.")] = False,
    rename: Annotated[
        Many, typer.Option(metavar="OLD=NEW", help="Replace text in the header.")
    ] = None,
    cutoff: Annotated[
        float | None,
        typer.Option(
            metavar="HZ", help="Low-pass cutoff frequency; estimated from the noise by default."
        ),
    ] = None,
    address: AddressOption = None,
    arg: XacroOption = None,
    lock: LockOption = None,
    bind: BindOption = None,
) -> None:
    """Fit a robot's masses, or its payload, to recorded torques."""
    from taming.app import identification as fitting
    from taming.app.identification import urdf_path, write_fit
    from taming.app.robots import pairs, read_edited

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
    print_outcome(write_fit(fit, urdf_path(out), pairs("--arg", arg)), json)
