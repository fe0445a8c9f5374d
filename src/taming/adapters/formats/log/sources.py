"""Opens the files of a log, and finds the columns of each quantity in them."""

import itertools
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from taming.adapters.formats.log.bag import is_bag, read_bag
from taming.adapters.formats.log.columns import Chooser
from taming.adapters.formats.log.joint_states import by_joint_names, has_joint_names
from taming.adapters.formats.log.layout import QUANTITIES, Layout
from taming.adapters.formats.log.names import Column, Namer
from taming.adapters.formats.log.table import HEADER_WITHIN, Row, Table, TextTable, find_table
from taming.errors import InputError
from taming.model.robot import Robot
from taming.support.files import read_text

MAX_BYTES = 256 * 2**20
_MOTION = ["measured", ""]


@dataclass(frozen=True)
class Source:
    """One file of a log: its clock, if it has one, and its other columns by quantity and joint."""

    table: Table
    clock: list[Column]
    columns: dict[str, dict[str, Column]]


def open_sources(path: Path, robot: Robot, layout: Layout) -> list[Source]:
    """Return the files that hold the quantities. Those of `layout` lie in or beside `path`."""
    is_folder = path.is_dir() and not is_bag(path)
    folder, held = path if is_folder else path.parent, dict[Path, list[str]]()
    for quantity in layout.wanted:
        if quantity in layout.files:
            held.setdefault(folder / Path(layout.files[quantity]).expanduser(), []).append(quantity)
        elif not is_folder:
            held.setdefault(path, []).append(quantity)
        elif quantity in ("q", "tau") or (quantity in layout.columns and quantity != "t"):
            raise InputError(
                f"{path}: name the file in this folder that holds the {QUANTITIES[quantity]} "
                f"(--file {quantity}=NAME)."
            )
    if layout.topic is not None and not any(map(is_bag, held)):
        raise InputError(f"{path} is no ROS bag, so it has no topic. Drop --topic.")
    sources: list[Source] = []
    for file, quantities in held.items():
        timed = next((source.table for source in sources if source.clock), None)
        sources.append(_source(file, quantities, robot, layout, timed))
    return [source for source in sources if source.clock or source.columns]


def _source(
    path: Path, quantities: Sequence[str], robot: Robot, layout: Layout, timed: Table | None
) -> Source:
    """`timed` is the table with the log's clock, if that is open already."""
    table: Table
    if is_bag(path):
        table = read_bag(path, layout.topic, layout.renamed)
    else:
        table = _text_table(path, robot, layout)
        if not any(table.header) and not any(map(layout.states, quantities)):
            raise InputError(f"{path}: none of the first {HEADER_WITHIN} lines is a header.")
        if len(table.header) == 1 and "t" not in quantities:
            table = _folded(table, len(robot.joint_names), timed)
    chooser, columns = Chooser(table, robot), {}
    clock = _clock(chooser, table, "t" in quantities, layout)
    for quantity in (x for x in quantities if x != "t"):
        if quantity in layout.columns:
            columns[quantity] = chooser.stated(quantity, layout.columns[quantity])
        elif quantity in layout.files:
            named = _by_name(chooser, quantity, layout)
            columns[quantity] = named or chooser.all_as(quantity, clock)
        elif quantity in ("q", "tau") or not layout.states("q"):  # Speeds may be in another order.
            columns[quantity] = _by_name(chooser, quantity, layout)
    taken = {column.place for own in columns.values() for column in own.values()}
    if "t" not in quantities and taken & {column.place for column in clock}:
        clock = []  # The time's number was meant for another file.
    _refuse_doubles(table, clock, columns)
    return Source(table, clock, columns)


def _clock(chooser: Chooser, table: Table, is_for_time: bool, layout: Layout) -> list[Column]:
    if "t" not in layout.wanted or ("t" in layout.files and not is_for_time):
        return []
    if "t" in layout.columns:
        if is_for_time:
            return chooser.stated_clock(layout.columns["t"])
        with suppress(InputError):  # Any other file may lack that column.
            return chooser.stated_clock(layout.columns["t"])
    if "t" in layout.files:
        return chooser.clock() or chooser.stated_clock(range(1, len(table.header) + 1))
    return chooser.clock()


def _by_name(chooser: Chooser, quantity: str, layout: Layout) -> dict[str, Column]:
    """Prefer what was measured. With `drives`, a sensor on the link's side comes last."""
    if quantity != "tau":
        return chooser.named(quantity, _MOTION)
    kinds = [*_MOTION, "commanded", "planned"]
    torques = chooser.named("tau", [*kinds, "sensor"] if layout.drives else ["sensor", *kinds])
    currents, found = chooser.named("current", _MOTION), {c.kind for c in torques.values()}
    if not currents or (layout.gains is None and found and "planned" not in found):
        return torques
    if layout.gains is not None and found - {"commanded", "planned"}:
        current, torque = (next(iter(own.values())).name for own in (currents, torques))
        raise InputError(
            f"{chooser.at}: the gains could be for {current!r} or for {torque!r}. Name the columns "
            "to take (--column tau=COLUMNS)."
        )
    return currents


def _refuse_doubles(
    table: Table, clock: Sequence[Column], columns: Mapping[str, Mapping[str, Column]]
) -> None:
    uses = {column.place: "the time" for column in clock}
    for quantity, own in columns.items():
        for joint, column in own.items():
            use = f"the {QUANTITIES[quantity]} of {joint}"
            if uses.setdefault(column.place, use) != use:
                raise InputError(
                    f"{table.at}: {column.name!r} would be both {uses[column.place]} and {use}."
                )


def _text_table(path: Path, robot: Robot, layout: Layout) -> TextTable:
    text, namer = read_text(path, limit=MAX_BYTES), Namer(robot.joint_names)
    if "\0" in text[:1000]:
        raise InputError(f"{path}: is not text. Export it from its program as CSV.")
    stated = set(_stated_names(layout, robot.joint_names))

    def score(row: list[str]) -> int:
        names = [layout.renamed(cell).strip() for cell in row]
        return len(namer.columns(names)) + 2 * has_joint_names(names) + 2 * len(stated & {*names})

    if (table := find_table(text, str(path), score)) is None:
        raise InputError(
            f"{path}: none of the first {HEADER_WITHIN} lines is a header or a row of numbers."
        )
    table = _with_units(replace(table, header=[*map(layout.renamed, table.header)]), namer)
    return by_joint_names(table, robot.joint_names, layout.renamed)


def _stated_names(layout: Layout, joints: Sequence[str]) -> Iterator[str]:
    """Yield names by which the header's line can be told."""
    for spec in layout.columns.values():
        items = spec.values() if isinstance(spec, Mapping) else spec
        if isinstance(items, str) or not isinstance(items, Iterable):
            items = str(items).split(",")
        for item in map(str, items):
            if not (name := re.sub(r"\{([01])\}", r"\1", item.strip())).isdecimal():
                yield from (name.replace("{joint}", joint) for joint in joints if name)


def _with_units(table: TextTable, namer: Namer) -> TextTable:
    """Move a row of units from below the header into the columns' names."""
    below = next(table.body(), (0, []))[1] + [""] * len(table.header)
    own = [below[column.place] for column in namer.columns(table.header)] or below
    if any(re.match(r"\s*[-+−\[]?[.,]?\d", cell) for cell in (*own, *below[:1])):
        return table
    if all(cell.strip().lower() in ("", "nan") for cell in own):
        return table
    units = (re.sub(r"^[\[(]|[\])]$", "", cell.strip()) for cell in below)
    header = [
        f"{name.strip()} [{unit}]" if re.search(r"\w|°", unit) else name
        for name, unit in zip(table.header, units, strict=False)
    ]
    return replace(table, header=header, body=lambda: itertools.islice(table.body(), 1, None))


def _folded(table: TextTable, joints: int, timed: Table | None) -> TextTable:
    """Read a file with one number on each line as the joints of one sample after another."""
    count = sum(1 for _ in table.body())
    samples = sum(1 for _ in timed.body()) if isinstance(timed, TextTable) else 0
    if 0 < samples <= count and count % samples == 0:
        joints = count // samples
    elif count % joints:
        raise InputError(
            f"{table.source}: has one number on each line, but its {count} lines are not whole "
            f"samples of {joints} joints. Lock any joint that it lacks (--lock JOINT=POSITION)."
        )

    def body() -> Iterator[Row]:
        rows = table.body()
        while sample := list(itertools.islice(rows, joints)):
            yield sample[0][0], [cell for _, row in sample for cell in row]

    return table if joints == 1 else replace(table, header=[""] * joints, body=body)
