"""Chooses the column of each quantity and joint, as the user states it or as its name says."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import TypeAlias

from taming.adapters.formats.log.names import (
    Column,
    Namer,
    unit_at_end,
    unit_in_brackets,
    words_of,
)
from taming.adapters.formats.log.table import Table
from taming.errors import InputError, suggestion
from taming.model.robot import Robot

ColumnSpec: TypeAlias = str | int | Sequence[str | int] | Mapping[str, str | int]
"""Names, numbers from 1, ranges such as "2-7" or patterns; or a column for each joint's name."""

ByJoint: TypeAlias = dict[str, Column]

_PLACEHOLDER = re.compile(r"\{(joint|0|1)\}")


class Chooser:
    """Chooses among the columns of one table."""

    def __init__(self, table: Table, robot: Robot) -> None:
        self.at, self._robot, self._joints = table.at, robot, robot.joint_names
        self._header = [name.strip() for name in table.header]
        self._namer = Namer(robot.joint_names)
        understood = self._namer.columns(self._header)
        self._understood = {c.place: c for c in understood if c.place not in table.superseded}

    def clock(self) -> list[Column]:
        """Prefer a sensor's own stamp. ROS splits it into seconds and nanoseconds."""
        clocks = [column for column in self._understood.values() if column.quantity == "t"]
        clocks = [column for column in clocks if "stamp" in words_of(column.name)] or clocks
        if {column.unit for column in clocks[:2]} == {1, 1e-9}:
            return sorted(clocks[:2], key=lambda column: column.unit != 1)
        return sorted(clocks, key=lambda column: "date" in words_of(column.name))[:1]

    def named(self, quantity: str, kinds: Sequence[str]) -> ByJoint:
        """Return the columns whose names say that they hold `quantity`, of the earliest kind."""
        own = [c for c in self._understood.values() if c.quantity == quantity and c.kind in kinds]
        return self._best(own, kinds)

    def all_as(self, quantity: str, time: Sequence[Column]) -> ByJoint:
        """Return the columns of a file that holds one quantity, perhaps beside the `time`."""
        has_room = len(self._header) != len(self._joints)
        clock = {column.place for column in (*self.clock(), *(time if has_room else ()))}
        prefixed = self._namer.columns([f"{quantity} {name}" for name in self._header])
        if own := [c for c in prefixed if c.quantity == quantity and c.joint is not None]:
            return self._best([c._replace(name=self._header[c.place]) for c in own], [own[0].kind])
        return self.stated(quantity, [k + 1 for k in range(len(self._header)) if k not in clock])

    def stated_clock(self, spec: ColumnSpec) -> list[Column]:
        columns = [column for item in self._items(spec) for column in self._resolved("t", item)]
        if len(columns) not in (1, 2):
            raise InputError(
                f"{self.at}: {len(columns)} columns are given for the time. Give one, or the "
                "seconds and then the nanoseconds."
            )
        return columns

    def stated(self, quantity: str, spec: ColumnSpec) -> ByJoint:
        """Return the columns that the user named. A list is in the order of the joints."""
        if isinstance(spec, str) and "{joint}" in spec:
            names = {joint: spec.replace("{joint}", joint) for joint in self._joints}
            spec = {j: x for j, x in names.items() if self._has(x, quantity)} or names
        if isinstance(spec, Mapping):
            for joint in spec.keys() - set(self._joints):
                cure = suggestion(joint, self._joints)
                raise InputError(f"The columns of {quantity}: there is no joint {joint!r}. {cure}")
            return {joint: self._column(quantity, item) for joint, item in spec.items()}
        columns = [c for item in self._items(spec) for c in self._resolved(quantity, item)]
        return dict(zip(self._counted(columns), columns, strict=True))

    def _items(self, spec: ColumnSpec) -> list[str | int]:
        if isinstance(spec, str) and spec.strip() not in self._header:
            return [item.strip() for item in spec.split(",")]
        return [*spec] if isinstance(spec, Iterable) and not isinstance(spec, str) else [spec]

    def _resolved(self, quantity: str, item: str | int) -> list[Column]:
        """Expand a range, or a pattern that counts from 0 or 1 for as long as there are columns."""
        if not isinstance(item, str) or item in self._header:
            return [self._column(quantity, item)]
        if span := re.fullmatch(r"(\d{1,6})\s*[-–]\s*(\d{1,6})(\D.*)?", item):
            numbers = range(int(span[1]), int(span[2]) + 1) or [item]
            return [self._column(quantity, f"{k}{span[3] or ''}") for k in numbers]
        if (mark := _PLACEHOLDER.search(item)) and mark[1] != "joint":
            names = [item.replace(mark[0], mark[1])]
            while self._has(
                name := item.replace(mark[0], f"{int(mark[1]) + len(names)}"), quantity
            ):
                names.append(name)
            return [self._column(quantity, name) for name in names]
        return [self._column(quantity, item)]

    def _has(self, name: str, quantity: str) -> bool:
        return name in self._header or unit_in_brackets(name, quantity)[0] in self._header

    def _column(self, quantity: str, item: str | int) -> Column:
        name, unit = str(item).strip(), None
        if name not in self._header:
            name, unit = unit_in_brackets(name, quantity)
        place = self._place(name)
        label = self._header[place] or f"column {place + 1}"
        known = self._understood.get(place)
        if not known or known.quantity not in (quantity, "current" if quantity == "tau" else ""):
            known = Column(place, label, quantity, None, unit_at_end(label, quantity))
        return known._replace(unit=unit, quantity=quantity) if unit else known

    def _place(self, name: str) -> int:
        if name.isdecimal() and 0 < int(name) <= len(self._header):
            return int(name) - 1
        if name and self._header.count(name) == 1:
            return self._header.index(name)
        cure = f"Its columns are numbered from 1 to {len(self._header)}."
        if name and name in self._header:
            raise InputError(f"{self.at}: several columns are named {name!r}. {cure}")
        if any(self._header) and not name.isdecimal():
            cure = suggestion(name, filter(None, self._header))
        raise InputError(f"{self.at}: there is no column {name!r}. {cure}")

    def _counted(self, columns: Sequence[Column]) -> Sequence[str]:
        """Return the joints that columns without their names stand for, if that is beyond doubt.

        Fewer than all are those that are named alike, as arm_1 to arm_7, or a chain from the base.
        """
        count, joints = len(columns), self._joints
        families: dict[str, list[str]] = {}
        for joint in joints:
            families.setdefault(re.sub(r"\d+", "#", joint), []).append(joint)
        if len(alike := [x for x in families.values() if len(x) == count > 1]) == 1:
            return alike[0]
        chain = [b.joint.name for i, b in enumerate(self._robot.tree.bodies) if b.parent == i - 1]
        if count == len(joints) or (0 < count < len(joints) and chain[:count] == [*joints[:count]]):
            return joints[:count]
        which = f"{columns[0].name!r} to {columns[-1].name!r}" if columns else "the columns"
        raise InputError(
            f"{self.at}: {which} count {count} joints, but the robot has {len(joints)}: "
            f"{listed(joints)}. Say which joint each is of (--column q.JOINT=COLUMN)."
        )

    def _best(self, columns: Sequence[Column], kinds: Sequence[str]) -> ByJoint:
        by_joint: dict[str, list[Column]] = {}
        for column in self._with_joints(columns):
            by_joint.setdefault(str(column.joint), []).append(column)
        return {joint: self._first(own, kinds) for joint, own in by_joint.items()}

    def _with_joints(self, columns: Sequence[Column]) -> list[Column]:
        """Give a joint to each column that has only a number, or none if there is one joint."""
        named = [column for column in columns if isinstance(column.joint, str)]
        loose = [column for column in columns if column not in named]
        if numbered := [column for column in loose if column.joint is not None]:
            joint_of = self._numbering(numbered, alone=not named)
            loose = [c._replace(joint=joint_of.get(int(c.joint or 0))) for c in numbered]
        else:
            loose = [column._replace(joint=self._joints[0]) for column in loose]
        taken = {None, *(column.joint for column in named)}
        return named + [column for column in loose if column.joint not in taken]

    def _numbering(self, columns: Sequence[Column], alone: bool) -> dict[int, str]:
        """A number is the one in a joint's name, or else its place from 0 or from 1."""
        by_number = {int(column.joint or 0): column for column in columns}
        numbers = sorted(by_number)
        start, joints = min(numbers[0], 1), self._joints
        if alone and numbers == [*range(start, start + len(numbers))]:
            joints = (*self._counted([by_number[k] for k in numbers]),)
        ends = {int(w[-1]): j for j in joints if (w := words_of(j)) and w[-1].isdecimal()}
        by_name = sorted(ends) == numbers and len(ends) == len(joints)
        return ends if by_name else dict(enumerate(joints, start))

    def _first(self, columns: Sequence[Column], kinds: Sequence[str]) -> Column:
        if any("q" in words_of(column.name) for column in columns):  # Then theta is the motor's.
            columns = [c for c in columns if not {"theta", "θ"} & {*words_of(c.name)}] or columns
        ranked = sorted(columns, key=lambda column: kinds.index(column.kind))
        if len(ranked) > 1 and ranked[0].kind == ranked[1].kind:
            first, second = (f"{c.name!r} (column {c.place + 1})" for c in ranked[:2])
            raise InputError(
                f"{self.at}: both {first} and {second} could be {ranked[0].quantity} of joint "
                f"{ranked[0].joint!r}."
            )
        return ranked[0]


def listed(names: Sequence[str], most: int = 12) -> str:
    """Join the first few names, and count the rest."""
    rest = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(names[:most]) + rest
