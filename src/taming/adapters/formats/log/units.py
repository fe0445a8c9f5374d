"""Brings a log to SI units, and stops where the file leaves them in doubt."""

import math
from collections.abc import Sequence

import numpy as np

from taming.adapters.formats.log.names import ANGLES, SECONDS, Column
from taming.adapters.formats.log.table import Indices
from taming.errors import InputError
from taming.identification.recording import trials
from taming.model.joint import Joint
from taming.support.arguments import Array

_EPOCH = (1e9, 4e9)  # Seconds since 1970, from 2001 to 2096.
_SLOWEST = 0.5  # [s] between samples.


def seconds(
    values: Array, columns: Sequence[Column], stated: str | None, source: str
) -> tuple[Array, float]:
    """Return the time from the earliest sample, and that sample's time, both in seconds.

    A second column holds the part of a second, by default in nanoseconds. The unit `stated` is for
    a first column whose name has none.
    """
    if not np.isfinite(values).all(axis=1).any():
        raise InputError(f"{source}: {columns[0].name!r} holds no time.")
    part = columns[-1].unit or 1e-9
    if len(columns) == 2 and np.nanmax(values[:, 1]) * part >= 1:  # It is the whole time once more.
        values = values[:, :1]
    elif len(columns) == 2 and not columns[1].unit and 0 < np.nanmax(values[:, 1]) < 1e6:
        raise InputError(
            f"{source}: {columns[1].name!r} stays below a million, so it holds no nanoseconds. "
            f"Give its unit, as in --column 't={columns[0].place + 1},{columns[1].place + 1} [us]'."
        )
    first = np.nanmin(values, axis=0)
    since_1970 = (x for x in SECONDS.values() if _EPOCH[0] < first[0] * x < _EPOCH[1])
    unit = columns[0].unit or (SECONDS[stated] if stated else next(since_1970, 1.0))
    sizes = np.array([unit, part][: len(first)])
    return (values - first) @ sizes, float(first @ sizes)


def check_steps(t: Array, clock: str, source: str) -> None:
    """Refuse samples that are too far apart to tell accelerations from."""
    steps = np.concatenate([np.diff(np.unique(t[rows])) for rows in trials(t)])
    if len(steps) and (step := np.median(steps)) >= _SLOWEST:
        raise InputError(
            f"{source}: {clock!r} advances by {step:g} a row. In seconds that is too "
            "slow to tell accelerations from. If it is another unit, such as milliseconds, say so "
            "(--time-unit ms, or --column 't=COLUMN [ms]' if its name has a wrong unit); if each "
            "row is a pose at rest, say that (--static)."
        )


def position_unit(column: Column, joint: Joint, angles: str | None, source: str) -> float | None:
    """Return the size of a column's unit, if its name or `angles` gives one."""
    if column.unit not in (None, 1) and (column.unit == ANGLES["deg"]) != joint.turns:
        found, moves = ("a length", "turns") if joint.turns else ("an angle", "slides")
        raise InputError(
            f"{source}: {column.name!r} is {found}, but joint {joint.name!r} {moves}. Correct "
            "its unit, or name the columns after the joints if they are in another order."
        )
    return column.unit or (ANGLES[angles] if angles and joint.turns else None)


def check_reach(q: Array, rows: Indices, column: Column, joint: Joint, at: str) -> None:
    """Refuse positions without a stated unit that are not plausible in radians or metres."""
    bounds = [abs(x) for x in (joint.limits.lower, joint.limits.upper) if x is not None]
    reach = max([math.tau, *bounds]) if joint.turns else 2 * max(bounds, default=math.inf)
    if abs(q[i := np.nanargmax(np.abs(q))]) > reach + 0.1:
        doubt = (
            "more than a full turn in radians, so it may be in degrees, or be a motor's angle. "
            "Say which: pass --angles deg or --angles rad, end the columns' names with [deg] or "
            "[rad], or give the gear ratios (--gear)"
            if joint.turns
            else "far past the joint's limits in metres. End its name with [mm] or [m]"
        )
        raise InputError(f"{at} {rows[i]}: {column.name!r} is {q[i]:g}. That is {doubt}.")


def check_speeds(t: Array, q: Array, qd: Array, columns: Sequence[Column], source: str) -> None:
    """Refuse speeds that follow the positions, but at another scale."""
    before, after = np.hstack([(rows[:-1], rows[1:]) for rows in trials(t)])
    moved = q[after] - q[before]
    implied = (t[after] - t[before])[:, None] * (qd[after] + qd[before]) / 2
    for a, b, column in zip(moved.T, implied.T, columns, strict=True):
        if (a @ b) ** 2 > 0.9 * (a @ a) * (b @ b) and not 0.7 < (ratio := b @ b / (a @ b)) < 1.4:
            raise InputError(
                f"{source}: {column.name!r} is {ratio:.3g} times the rate at which its position "
                "changes, so one of the speed, the position and the time is in another unit "
                f"(degrees give {1 / ANGLES['deg']:.3g}, milliseconds 1000). End each name with "
                "its unit, like [deg/s]."
            )
