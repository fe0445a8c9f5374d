"""`taming identify`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from taming.cli.options import (
    AddressOption,
    BindOption,
    JsonOption,
    LockOption,
    Many,
    RobotName,
    XacroOption,
)
from taming.cli.output import print_outcome

_NUMBERS = "X|X1,X2,...|JOINT=X"


def identify(
    robot: RobotName,
    data: Annotated[
        list[Path], typer.Argument(help="Each trial: a table, a ROS bag, or a run's folder.")
    ],
    payload: Annotated[bool, typer.Option("--payload", help="Fit only the tool.")] = False,
    link: Annotated[
        str | None, typer.Option(metavar="NAME", help="Fit only a tool on this link.")
    ] = None,
    friction: Annotated[
        bool, typer.Option("--friction", help="Also fit viscous and Coulomb friction.")
    ] = False,
    rotors: Annotated[bool, typer.Option("--rotors", help="Also fit rotor inertia.")] = False,
    offsets: Annotated[
        bool, typer.Option("--offsets", help="Also fit a constant error in each joint's torque.")
    ] = False,
    method: Annotated[
        Literal["consistent", "least-squares"],
        typer.Option(help="Fit physically consistent bodies, or use plain least squares."),
    ] = "consistent",
    out: Annotated[
        Path | None,
        typer.Option(metavar="DIR_OR_URDF", help="Write here, not to a new folder in logs/."),
    ] = None,
    json: JsonOption = False,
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
    column: Annotated[
        Many,
        typer.Option(
            metavar="QUANTITY[.JOINT]=COLUMNS",
            help="The columns of t, q, tau, qd or qdd: names, numbers from 1, a range such as "
            "2-7, or a pattern with {joint}, {0} or {1}.",
        ),
    ] = None,
    file: Annotated[
        Many,
        typer.Option(metavar="QUANTITY=FILE", help="A quantity's own file, in or beside DATA."),
    ] = None,
    topic: Annotated[str | None, typer.Option(metavar="NAME", help="The topic of a bag.")] = None,
    gain: Annotated[
        Many, typer.Option(metavar=_NUMBERS, help="N m for each logged unit, such as an ampere.")
    ] = None,
    gear: Annotated[
        Many, typer.Option(metavar=_NUMBERS, help="Gear ratios, for a log from the motors' side.")
    ] = None,
    couple: Annotated[
        Many,
        typer.Option(metavar="JOINT:OTHER=RATIO", help="JOINT's motor also turns with OTHER."),
    ] = None,
    sign: Annotated[
        Many, typer.Option(metavar=_NUMBERS, help="-1 where the log counts against the axis.")
    ] = None,
    zero: Annotated[
        Many, typer.Option(metavar=_NUMBERS, help="Positions in rad or m where the log reads 0.")
    ] = None,
    lock_unlogged: Annotated[
        bool, typer.Option("--lock-unlogged", help="Lock every joint that the log lacks.")
    ] = False,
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
    from taming.app import log_flags
    from taming.app.logs import read_log
    from taming.app.robots import pairs, read_edited

    model = read_edited(robot, address, arg, locks=lock, bindings=bind).warned()
    drives = ["viscous", "coulomb"] * friction + ["rotor_inertia"] * rotors
    recordings = [
        read_log(
            path,
            model,
            angles=angles,
            time_unit=time_unit,
            rate=rate,
            static=static,
            rename=pairs("--rename", rename),
            drives=bool(drives),
            columns=log_flags.columns(column),
            files=log_flags.distinct("--file", file),
            topic=topic,
            gains=log_flags.per_joint("--gain", gain),
            gear_ratios=log_flags.per_joint("--gear", gear),
            couplings=log_flags.couplings(couple),
            signs=log_flags.per_joint("--sign", sign),
            zeros=log_flags.per_joint("--zero", zero),
            lock_unlogged=lock_unlogged,
        )
        for path in data
    ]
    fit = fitting.identify(
        model,
        recordings,
        payload=link or payload,
        drives=drives,
        offsets=offsets,
        method=method,
        cutoff=cutoff,
    )
    outcome = fitting.save_fit(fit, out, pairs("--arg", arg))
    print_outcome(outcome, json)
    raise typer.Exit(0 if outcome.passed else 1)
