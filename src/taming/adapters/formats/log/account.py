"""Tells the user what was read as what, and what was assumed or could not be applied."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np

from taming.adapters.formats.log.joint_states import has_joint_names
from taming.adapters.formats.log.layout import QUANTITIES, Gearing, Layout
from taming.adapters.formats.log.names import ANGLES, SECONDS, in_brackets
from taming.adapters.formats.log.samples import Series
from taming.adapters.formats.log.sources import Source
from taming.model.joint import Joint
from taming.model.robot import Robot
from taming.support.arguments import Array


def assumptions(
    series: Mapping[str, Sequence[Series]], sources: Sequence[Source], robot: Robot, layout: Layout
) -> Iterator[str]:
    yield from _torque_notes(series["tau"])
    yield from _order_notes(sources, robot)
    yield from _unit_notes(series, robot.tree.independent, layout)
    yield from _time_notes(sources, layout)


def _torque_notes(torques: Sequence[Series]) -> Iterator[str]:
    names = {x.column.kind: x.column.name for x in reversed(torques)}
    if "planned" in names:
        yield (
            f"The torques are commands or targets ({names['planned']!r}), not measurements. If a "
            "controller computed them from its own model, the fit finds that model, not the robot."
        )
    elif "commanded" in names:
        yield f"The torques are commands ({names['commanded']!r}), not measurements."


def _unit_notes(
    series: Mapping[str, Sequence[Series]], joints: Sequence[Joint], layout: Layout
) -> Iterator[str]:
    """Name a unit that is not applied: the user's, or an unknown one in a column's name."""
    angles = [x.column for x, joint in zip(series["q"], joints, strict=True) if joint.turns]
    size = ANGLES.get(layout.angles or "")
    if size and angles and all(x.unit not in (None, size) for x in angles):
        yield (
            f"--angles {layout.angles} is not applied, since {angles[0].name!r} has a unit. To "
            f"overrule that, write --column 'q=COLUMNS [{layout.angles}]'."
        )
    scaled = {"q": layout.gear_ratios, "tau": layout.gains}
    for quantity, flag in (("q", "--gear"), ("tau", "--gain")):
        for x, joint in zip(series[quantity], joints, strict=True):
            unit = "" if x.column.unit or x.column.joint is not None else in_brackets(x.column.name)
            is_label = unit in ("", joint.name) or unit.isdecimal()
            if scaled[quantity] is None and not is_label:
                yield (
                    f"{x.column.name!r} is taken to be in SI units, since {unit!r} is no known "
                    f"unit of {QUANTITIES[quantity]}. If it is another, give its factor ({flag})."
                )
                break


def _time_notes(sources: Sequence[Source], layout: Layout) -> Iterator[str]:
    size, clocks = SECONDS.get(layout.time_unit or ""), [x.clock[0] for x in sources if x.clock]
    if size and all(clock.unit not in (None, size) for clock in clocks):
        cause = f"{clocks[0].name!r} has a unit" if clocks else "no column of times is read"
        yield f"--time-unit {layout.time_unit} is not applied, since {cause}."


def _order_notes(sources: Sequence[Source], robot: Robot) -> Iterator[str]:
    for source in sources:
        places = {column.place for own in source.columns.values() for column in own.values()}
        if places & source.table.superseded:
            yield (
                f"The rows of {source.table.source} name their joints, but the columns are taken "
                "in the order given. To follow the names, give a pattern like position[{joint}]."
            )
        elif not source.table.superseded and has_joint_names(
            source.table.header, robot.joint_names
        ):
            yield (
                f"The column of names in {source.table.source} names none of the robot's joints, "
                "so the numbered columns are taken in the robot's order."
            )


def formulas(
    series: Mapping[str, Sequence[Series]],
    sizes: Mapping[str, Sequence[float]],
    gearing: Gearing,
    joints: Sequence[Joint],
    name_files: bool,
) -> dict[str, dict[str, str]]:
    """Write each joint's quantities as the sums of columns that they were computed from."""
    columns = {}
    for quantity, own in series.items():
        matrix = gearing.torques if quantity == "tau" else gearing.motions
        names = [_label(x, name_files) for x in own]
        zeros = gearing.zeros * (quantity == "q")
        factors = matrix(np.diag(sizes[quantity])).T
        columns[QUANTITIES[quantity]] = {
            joint.name: _sum_text(row, names, zero)
            for joint, row, zero in zip(joints, factors, zeros, strict=True)
        }
    return columns


def _label(series: Series, with_file: bool) -> str:
    name = series.column.name
    name = name if name[0].isalnum() else repr(name)  # A leading dash is no minus sign.
    return f"{name} of {Path(series.source).name}" if with_file else name


def _sum_text(factors: Array, names: Sequence[str], constant: float) -> str:
    pairs = zip(factors, names, strict=True)
    terms = [
        (x, f"{abs(x):.5g} × {name}") for x, name in pairs if abs(x) > 1e-12 * abs(factors).max()
    ]
    terms += [(constant, f"{abs(constant):.5g}")] if constant else []
    text = " ".join(f"{'-' if x < 0 else '+'} {term.removeprefix('1 × ')}" for x, term in terms)
    return text.removeprefix("+ ") or "0"
