"""Brings a log to SI units, and stops where the file leaves them in doubt."""

import math
from collections.abc import Sequence

import numpy as np

from taming.adapters.formats.log.columns import ANGLES, SECONDS, Column
from taming.errors import InputError
from taming.model.joint import Joint
from taming.support.arguments import Array, one_of

_EPOCH = (1e9, 4e9)  # Seconds since 1970, from 2001 to 2096.
_SLOWEST = 0.5  # [s] between samples.


def stated(name: str | None, units: dict[str, float], what: str) -> float | None:
    """Return the size in SI units of the unit that the user named, if any."""
    return None if name is None else units[one_of(name, units, what)]


def seconds(
    values: Array, columns: Sequence[Column], unit: float | None, source: str, dense: bool
) -> Array:
    """Return the time from the first sample. `unit` is for a column that states none.

    With `dense`, accelerations are to come from the positions.
    """
    first = values[:, 0].min()
    since_1970 = (x for x in SECONDS.values() if _EPOCH[0] < first * x < _EPOCH[1])
    unit = columns[0].unit or unit or next(since_1970, None)
    t = (values - values.min(axis=0)) @ [unit or 1.0, 1e-9][: len(columns)]
    steps = np.diff(np.unique(t))
    if dense and len(steps) and (step := np.median(steps)) >= _SLOWEST:
        raise InputError(
            f"{source}: {columns[0].name!r} advances by {step:g} a row. In seconds that is too "
            "slow to tell accelerations from. If it is another unit, such as milliseconds, say so "
            "(--time-unit ms); if each row is a pose at rest, say that (--static)."
        )
    return np.asarray(t - t.min())


def position_units(
    q: Array,
    lines: Array,
    columns: Sequence[Column],
    joints: Sequence[Joint],
    angle: float | None,
    source: str,
) -> Array:
    """Return each column's unit. Without one, a position must be possible in rad or m."""
    units = []
    for values, column, joint in zip(q.T, columns, joints, strict=True):
        if column.unit not in (None, 1) and (column.unit == ANGLES["deg"]) != joint.turns:
            found, moves = ("a length", "turns") if joint.turns else ("an angle", "slides")
            raise InputError(
                f"{source}: {column.name!r} is {found}, but joint {joint.name!r} {moves}. Correct "
                "its unit, or name the columns after the joints if they are in another order."
            )
        unit = column.unit or (angle if joint.turns else None)
        bounds = [abs(x) for x in (joint.limits.lower, joint.limits.upper) if x is not None]
        reach = max([math.tau, *bounds]) if joint.turns else 2 * max(bounds, default=math.inf)
        if unit is None and abs(values[i := np.abs(values).argmax()]) > reach + 0.1:
            doubt = (
                "more than a full turn in radians, so it may be in degrees. Say which: pass "
                "--angles deg or --angles rad, or end the columns' names with [deg] or [rad]"
                if joint.turns
                else "far past the joint's limits in metres. End its name with [mm] or [m]"
            )
            at = f"{source}, line {lines[i]}"
            raise InputError(f"{at}: {column.name!r} is {values[i]:g}. That is {doubt}.")
        units.append(unit or 1.0)
    return np.array(units)


def check_speeds(t: Array, q: Array, qd: Array, columns: Sequence[Column], source: str) -> None:
    """Refuse speeds that follow the positions, but at another scale."""
    order = np.argsort(t, kind="stable")
    dt, qd = np.diff(t[order])[:, None], qd[order]
    moved, implied = np.diff(q[order], axis=0), dt * (qd[1:] + qd[:-1]) / 2
    for a, b, column in zip(moved.T, implied.T, columns, strict=True):
        if (a @ b) ** 2 > 0.9 * (a @ a) * (b @ b) and not 0.7 < (ratio := b @ b / (a @ b)) < 1.4:
            raise InputError(
                f"{source}: {column.name!r} is {ratio:.3g} times the rate at which its position "
                "changes, so one of the speed, the position and the time is in another unit "
                f"(degrees give {1 / ANGLES['deg']:.3g}, milliseconds 1000). End each name with "
                "its unit, like [deg/s]."
            )
