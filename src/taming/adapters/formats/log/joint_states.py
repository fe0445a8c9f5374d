"""Restates a table whose rows name their own joints, as exports of ROS's JointState do.

Each row may have other joints, in another order. The result has a column for each quantity and
joint, such as `position[elbow]`, after the table's own columns.
"""

import itertools
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from taming.adapters.formats.log.cells import is_numeric
from taming.adapters.formats.log.names import is_joint_quantity
from taming.adapters.formats.log.table import HEADER_WITHIN, Row, TextTable
from taming.errors import InputError

_NAMES = re.compile(r"(?<![a-z])(?:joint)?names?$|^joints?$", re.IGNORECASE)
_NUMBERED = re.compile(r"(.*?)[\W_]?(\d{1,6})[\])]?(\D*)")
_FIELDS = ("position", "velocity", "effort")  # The arrays of a JointState, in their order.


class _Message(NamedTuple):
    """A row's joints, and for each quantity either a cell for each of them or none."""

    joints: list[str]
    values: dict[str, list[str]]


def has_joint_names(header: Sequence[str], joints: Sequence[str] = ()) -> bool:
    return _Fields.of(header, joints) is not None


def by_joint_names(
    table: TextTable, joints: Sequence[str], rename: Callable[[str], str]
) -> TextTable:
    """Return `table` with its values sorted by the names in each row, if its rows have any."""
    fields = _Fields.of(table.header, joints)
    top = [row for _, row in itertools.islice(table.body(), HEADER_WITHIN)]
    if fields is None or not any(fields.names_joints(row, joints, rename) for row in top):
        return table
    columns: dict[tuple[str, str], int] = {}
    for _, row in table.body():
        message = fields.message(row)
        for key in itertools.product(message.values, message.joints):
            columns.setdefault(key, len(columns))
    if not columns:
        raise InputError(
            f"{table.at}: no row has as many values as {table.header[fields.names[0]].strip()!r} "
            "has names of joints. Export whole messages, or remove that column."
        )

    def body() -> Iterator[Row]:
        for line, row in table.body():
            message, cells = fields.message(row), ["nan"] * len(columns)
            for stem, values in message.values.items():
                for joint, value in zip(message.joints, values, strict=True):
                    cells[columns[stem, joint]] = value
            yield line, (row + ["nan"] * fields.width)[: fields.width] + cells

    return replace(
        table,
        header=[*table.header, *(f"{stem}[{rename(joint)}]" for stem, joint in columns)],
        body=body,
        superseded=frozenset(itertools.chain(*fields.groups.values())),
    )


@dataclass(frozen=True)
class _Fields:
    """The places of the joints' names and of each quantity. One cell may hold a whole list."""

    names: list[int]
    groups: dict[str, list[int]]
    width: int

    @classmethod
    def of(cls, header: Sequence[str], joints: Sequence[str]) -> "_Fields | None":
        numbered: dict[str, list[tuple[int, int]]] = {}
        for place, name in enumerate(cell.strip()[:200] for cell in header):
            match = _NUMBERED.fullmatch(name)
            stem, number = (match[1] + match[3], int(match[2])) if match else (name, 0)
            if not (match and name.endswith(tuple(joints))):
                numbered.setdefault(stem, []).append((number, place))
        groups = {stem: [place for _, place in sorted(own)] for stem, own in numbered.items()}
        names = next((own for stem, own in groups.items() if _NAMES.search(stem)), None)
        groups = {stem: own for stem, own in groups.items() if is_joint_quantity(stem)}
        return cls(names, groups, len(header)) if names and groups else None

    def names_joints(
        self, row: list[str], joints: Sequence[str], rename: Callable[[str], str]
    ) -> bool:
        """Tell the names of joints from that of a trial, or of the one joint that it excites."""
        cell = "".join(row[self.names[0] : self.names[0] + 1]).strip()
        if len(self.names) > 1 or cell.startswith(("[", "(")):
            return bool(cell) and not is_numeric(cell)
        names = _listed(cell)
        if re.search("[,;|]", cell) and len(names) in map(len, self.groups.values()):
            return True
        single = any(len(places) == 1 for places in self.groups.values())
        return (single or len(names) > 1) and any(rename(name) in joints for name in names)

    def message(self, row: list[str]) -> _Message:
        """Return what can be matched to a name in this row."""
        cells = self._shifted(row) or self._in_place(row)
        whole = {stem: x for stem, x in cells.values.items() if x and len(x) == len(cells.joints)}
        return _Message(cells.joints, whole)

    def _in_place(self, row: list[str]) -> _Message:
        last = max(itertools.chain(self.names, *self.groups.values()))
        if len(row) <= last or any(map(str.strip, row[self.width :])):
            return _Message([], {})
        names = [row[k].strip() for k in self.names]
        names = _listed(names[0]) if len(names) == 1 else [name for name in names if name]
        values = {}
        for stem, places in self.groups.items():
            cells = [row[k].strip() for k in places]
            if len(cells) == 1 and cells[0].endswith(("]", ")")):
                cells = _listed(cells[0].rpartition("[")[2])  # Also array('d', [0.1, 0.2]).
            padded = all(cell.lower() in ("", "nan") for cell in cells[len(names) :])
            values[stem] = cells[: len(names)] if padded else cells
        return _Message(names, values)

    def _shifted(self, row: list[str]) -> _Message | None:
        """`rostopic echo -p` heads its columns by the first message, and pads no other."""
        start, places = self.names[0], [*itertools.chain(self.names, *self.groups.values())]
        if places != [*range(start, self.width)]:
            return None
        names = [*itertools.takewhile(lambda x: x.strip() and not is_numeric(x), row[start:])]
        rest, n = row[start + len(names) :], len(names)
        if not n or not rest or not all(map(is_numeric, rest)):
            return None
        if len(self.names) == 1 and len(_listed(names[0])) != 1:
            return None
        stems = list(self.groups)
        if len(rest) != n * len(stems):
            prefix = stems[0].removesuffix(_FIELDS[0])
            stems = [prefix + name for name in _FIELDS]
        if len(rest) != n * len(stems):
            return _Message([], {})
        values = {stem: rest[n * i : n * i + n] for i, stem in enumerate(stems)}
        return _Message([name.strip() for name in names], values)


def _listed(cell: str) -> list[str]:
    return re.findall(r"""[^\s,;|'"\[\]()]+""", re.sub(r"\b[ub](?=['\"]\w)", "", cell))
