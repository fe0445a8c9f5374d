"""From a CSV file to a `Recording`."""

import itertools
import math
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from taming.adapters.formats.log import units
from taming.adapters.formats.log.columns import (
    ANGLES,
    SECONDS,
    ChosenColumns,
    Namer,
    choose_columns,
)
from taming.adapters.formats.log.table import HEADER_WITHIN, CsvTable
from taming.errors import InputError
from taming.identification.recording import Recording
from taming.model.robot import Robot
from taming.support.arguments import Array
from taming.support.files import read_text

MAX_BYTES = 256 * 2**20


def read_csv_log(
    path: Path,
    robot: Robot,
    angles: str | None,
    time_unit: str | None,
    rate: float | None,
    static: bool,
    rename: Mapping[str, str],
    drives: bool,
) -> Recording:
    """The arguments are those of `read_log`."""
    angle = units.stated(angles, ANGLES, "unit of angle")
    second = units.stated(time_unit, SECONDS, "unit of time")
    if rate is not None and not 0 < rate < math.inf:
        raise InputError(f"The rate is {rate:g} Hz, but it must be above 0.")
    if "" in rename:
        raise InputError("There is no text to rename. Write it like --rename Moment=torque.")
    source, namer = str(path), Namer(robot.joint_names)
    table = _table(path, namer, rename)
    header, skip = _header(table, namer, rename)
    at = f"{source}, line {table.line}"
    chosen = choose_columns(namer.columns(header), robot.joint_names, header, drives, at)
    chosen = _needed(chosen, static, rate is not None, at)
    lines, values, notes = _complete_rows(table, chosen, skip)

    joints = robot.tree.independent
    unit = units.position_units(values["q"], lines, chosen["q"], joints, angle, source)
    for quantity in chosen.keys() - {"t"}:
        default = np.ones(len(unit)) if quantity == "tau" else unit
        pairs = zip(chosen[quantity], default, strict=True)
        values[quantity] = values[quantity] * [column.unit or x for column, x in pairs]
    if static:
        values["qd"] = values["qdd"] = np.zeros_like(values["q"])
    t = None
    if rate is not None:
        t = values["row"] / rate
    elif "t" in chosen:
        t = units.seconds(values["t"], chosen["t"], second, source, "qdd" not in chosen)
    if t is not None and "qd" in chosen:
        units.check_speeds(t, values["q"], values["qd"], chosen["qd"], source)
    if chosen["tau"][0].kind == "commanded":
        notes.append(f"The torques are commands ({chosen['tau'][0].name!r}), not measurements.")
    rates = values.get("qd"), values.get("qdd")
    return Recording(t, values["q"], values["tau"], *rates, source, tuple(notes))


def _table(path: Path, namer: Namer, rename: Mapping[str, str]) -> CsvTable:
    text = read_text(path, limit=MAX_BYTES)
    if "\0" in text[:1000]:
        raise InputError(f"{path}: is not text. Export it from its program as CSV.")
    table = CsvTable.find(text, str(path), lambda row: len(namer.columns(_renamed(row, rename))))
    if table is None:
        joint = namer.joints[0]
        raise InputError(
            f"{path}: none of the first {HEADER_WITHIN} lines is a header. Add a line that names "
            f"the columns, such as: t, q_{joint}, ..., tau_{joint}, ... (or t, q1, ..., tau1, ...)."
        )
    return table


def _renamed(names: Sequence[str], rename: Mapping[str, str]) -> list[str]:
    if not rename:
        return list(names)
    old = re.compile("|".join(map(re.escape, sorted(rename, key=len, reverse=True))))
    return [old.sub(lambda match: rename[match[0]], name) for name in names]


def _header(table: CsvTable, namer: Namer, rename: Mapping[str, str]) -> tuple[list[str], int]:
    """Return the names, with any units from the row below, and how many rows they took."""
    names, below, *_ = (*(row for _, row in itertools.islice(table.rows(), 2)), [])
    names, below = _renamed(names, rename), below + [""] * (len(names) - len(below))
    own = [below[column.place] for column in namer.columns(names)]
    if not any(re.match(r"\s*[-+−]?[.,]?\d", cell) for cell in own):
        skipped = [cell if re.search(r"\w|°", cell) else "" for cell in below]
        if any(cell.strip().lower() not in ("", "nan") for cell in own):
            return [f"{name} {unit}" for name, unit in zip(names, skipped, strict=False)], 2
    # ROS numbers its columns in an order of its own, and gives each number's joint in a cell.
    for name, joint in list(zip(names, below, strict=False)):
        if match := re.fullmatch(r"(.*)name\W?(\d+)\W?", name):
            numbered = re.compile(rf"({re.escape(match[1])}[a-z]+)\W?{match[2]}\W?")
            names = [f"{m[1]} {joint}" if (m := numbered.fullmatch(x)) else x for x in names]
    return names, 1


def _needed(chosen: ChosenColumns, static: bool, has_rate: bool, at: str) -> ChosenColumns:
    if static:
        return {quantity: chosen[quantity] for quantity in ("q", "tau")}
    unused = ({"t"} if has_rate else set()) | (set() if "qd" in chosen else {"qdd"})
    chosen = {quantity: columns for quantity, columns in chosen.items() if quantity not in unused}
    if not has_rate and not chosen.keys() & {"t", "qdd"}:
        raise InputError(
            f"{at}: no column holds the time. Name one 't' or 'time', give the sampling rate "
            "(--rate HZ), or say that each row is a pose at rest (--static)."
        )
    return chosen


def _complete_rows(
    table: CsvTable, chosen: ChosenColumns, skip: int
) -> tuple[Array, dict[str, Array], list[str]]:
    """Return the lines and the values of the rows that lack nothing, and a note on the others."""
    places = [column.place for columns in chosen.values() for column in columns]
    lines, cells = table.numbers(places, skip)
    whole = np.isfinite(cells).all(axis=1)
    if not whole.any():
        raise InputError(
            f"{table.source}: no row below the header in line {table.line} has a number for the "
            "time and for every joint. Put the values of one instant in one row."
        )
    notes = []
    if not whole.all():
        lost = lines[~whole]
        notes.append(f"Rows that lack a value are left out: {len(lost)}, from line {lost[0]} on.")
    ends = np.cumsum([len(columns) for columns in chosen.values()])[:-1]
    values = dict(zip(chosen, np.hsplit(cells[whole], ends), strict=True))
    return lines[whole], values | {"row": np.flatnonzero(whole).astype(float)}, notes
