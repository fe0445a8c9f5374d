"""From the files of a log to a `Recording`."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from taming.adapters.formats.log import units
from taming.adapters.formats.log.account import assumptions, formulas
from taming.adapters.formats.log.columns import listed
from taming.adapters.formats.log.layout import QUANTITIES, Gearing, Layout
from taming.adapters.formats.log.samples import Samples, Series
from taming.adapters.formats.log.sources import Source, open_sources
from taming.adapters.formats.log.table import Indices
from taming.errors import InputError
from taming.identification.recording import Reading, Recording
from taming.model.joint import Joint, format_position
from taming.model.ranges import JointRanges
from taming.model.robot import Robot
from taming.support.arguments import Array

_STILL = {True: 0.02, False: 0.005}  # The travel [rad or m] of a joint that can still be locked.


def read_recording(path: Path, robot: Robot, layout: Layout) -> Recording:
    """Read a log. A refusal also shows how to state what the log holds."""
    robot.require_fixed_tree("A log for identification")
    try:
        return _recording(path, robot, layout)
    except InputError as error:
        if not path.exists():
            raise
        n = len(robot.joint_names)
        q, tau = (f"{first}-{first + n - 1}" if n > 1 else first for first in (2, 2 + n))
        raise type(error)(
            f"{error}\nTo state what the log holds, give its columns' names or numbers, as in "
            f"--column t=1 --column q={q} --column tau={tau}, or a pattern such as --column "
            "'q=pos_{joint}'. See also --file, --gain, --gear, --sign and --zero. In Python, "
            "these are arguments of read_log."
        ) from None


def _recording(path: Path, robot: Robot, layout: Layout) -> Recording:
    sources, source = open_sources(path, robot, layout), str(path)
    samples = Samples.read(sources, layout)
    free = _logged_joints(robot, sources, samples, layout)
    gearing = Gearing.of(layout, robot, free)
    locked = _locks(robot, free, samples, layout, gearing)
    gearing = gearing.part([robot.joint_names.index(joint) for joint in free])
    robot = robot.with_locked(locked) if locked else robot
    series = _needed(samples, robot, layout, source)
    places, cells, notes = samples.complete([x for own in series.values() for x in own], source)
    logged = dict(zip(series, np.hsplit(cells, len(series)), strict=True))

    joints = robot.tree.independent
    pairs = list(zip(series["q"], joints, strict=True))
    stated = [units.position_unit(x.column, joint, layout.angles, x.source) for x, joint in pairs]
    sizes, values = {}, {}
    for quantity, own in series.items():
        defaults = [None] * len(own) if quantity == "tau" else stated
        sizes[quantity] = [x.column.unit or y or 1.0 for x, y in zip(own, defaults, strict=True)]
        convert = gearing.torques if quantity == "tau" else gearing.motions
        values[quantity] = convert(logged[quantity] * sizes[quantity])
    for (x, joint), q, unit in zip(pairs, values["q"].T, stated, strict=True):
        if unit is None:
            at = f"{x.source}, {samples.row_word}"
            units.check_reach(q, samples.rows[places], x.column, joint, at)

    t = _times(samples, places, layout)
    if t is not None and layout.rate is None and "qdd" not in series:
        units.check_steps(t, samples.clock, source)
    if t is not None and "qd" in series:
        units.check_speeds(t, values["q"], values["qd"], [x.column for x in series["qd"]], source)
    if layout.static:
        values["qd"] = values["qdd"] = np.zeros_like(values["q"])
    notes += assumptions(series, sources, robot, layout)
    clock = f"{layout.rate:g} Hz" if layout.rate else samples.clock or None
    return Recording(
        t,
        values["q"] + gearing.zeros,
        values["tau"],
        values.get("qd"),
        values.get("qdd"),
        source,
        tuple(notes),
        locked,
        Reading(source, clock, formulas(series, sizes, gearing, joints, len(sources) > 1)),
    )


def _times(samples: Samples, places: Indices, layout: Layout) -> Array | None:
    if layout.rate is not None:
        return places / layout.rate
    return None if samples.t is None else samples.t[places] - samples.t[places].min()


def _logged_joints(
    robot: Robot, sources: Sequence[Source], samples: Samples, layout: Layout
) -> list[str]:
    """Return the joints that have a position and a torque. Any other must be one to lock."""
    series, joints = samples.series, robot.joint_names
    logged = series["q"].keys() & series["tau"].keys()
    for quantity in ("q", "tau"):
        missing = [joint for joint in joints if joint not in series[quantity]]
        if missing and not (layout.lock_unlogged and logged):
            table = next(source.table for source in sources if quantity in source.columns)
            names = [repr(name.strip()) for name in table.header if name.strip()]
            lock = " Lock the joints that stayed still (--lock-unlogged, or --lock JOINT=POSITION)."
            raise InputError(
                f"{table.at}: no column holds the {QUANTITIES[quantity]} of {listed(missing)}."
                + (f" The columns are {listed(names, 40)}." if names else "")
                + (lock if logged else "")
            )
    return [joint for joint in joints if joint in logged]


def _locks(
    robot: Robot, free: Sequence[str], samples: Samples, layout: Layout, gearing: Gearing
) -> dict[str, float]:
    """Return the positions at which to lock the joints that are not `free`."""
    positions, homes = samples.series["q"], JointRanges.of(robot).home().tolist()
    return {
        joint.name: _rest(positions[joint.name], samples, joint, layout, gearing.part([i]))
        if joint.name in positions
        else homes[i]
        for i, joint in enumerate(robot.tree.independent)
        if joint.name not in free
    }


def _rest(
    position: Series, samples: Samples, joint: Joint, layout: Layout, gearing: Gearing
) -> float:
    unit = units.position_unit(position.column, joint, layout.angles, position.source)
    known = np.isfinite(position.values)
    q = gearing.motions((unit or 1.0) * position.values[known, None])[:, 0]
    if unit is None:
        at = f"{position.source}, {samples.row_word}"
        units.check_reach(q, samples.rows[known], position.column, joint, at)
    if (travel := float(np.ptp(q))) > _STILL[joint.turns]:
        raise InputError(
            f"{position.source}: joint {joint.name!r} has no torque, but it moves by "
            f"{format_position(joint, travel)}. Give its torque, or lock it all the same if "
            "its links are light (--lock JOINT=POSITION)."
        )
    return float(np.median(q) + gearing.zeros[0])


def _needed(samples: Samples, robot: Robot, layout: Layout, source: str) -> dict[str, list[Series]]:
    """Return the columns of each quantity that every joint has, in the order of the joints."""
    series = {}
    for quantity in (x for x in QUANTITIES if x in samples.series):
        own = samples.series[quantity]
        if missing := [joint for joint in robot.joint_names if joint not in own]:
            if layout.states(quantity):
                what = QUANTITIES[quantity]
                raise InputError(f"{source}: no column holds the {what} of {listed(missing)}.")
        elif quantity != "qdd" or "qd" in series:
            series[quantity] = [own[joint] for joint in robot.joint_names]
    if samples.t is None and "t" in layout.wanted and "qdd" not in series:
        raise InputError(
            f"{source}: no column holds the time. Name one 't' or 'time', give the sampling rate "
            "(--rate HZ), or say that each row is a pose at rest (--static)."
        )
    gains = {} if layout.gains is None else layout.gains
    for joint, x in zip(robot.joint_names, series["tau"], strict=True):
        if x.column.quantity == "current" and isinstance(gains, Mapping) and joint not in gains:
            raise InputError(
                f"{x.source}: {x.column.name!r} is a motor's current, and the log has no measured "
                "torque. Give each joint's gain in N m per ampere (--gain K1,K2,...)."
            )
    return series
