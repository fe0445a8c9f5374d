"""Parses a column's name into its quantity, joint and unit, in any order and spelling."""

import difflib
import math
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple, TypeAlias

from taming.errors import InputError

_WORDS = {
    "q": "q pos position positions angle theta θ",
    "qd": "qd dq qdot v vel velocity velocities speed omega ω",
    "qdd": "qdd ddq qddot acc accel acceleration accelerations",
    "tau": "tau τ trq torque torques effort efforts force moment",
    "t": "stamp timestamp t time elapsed datetime seconds date",
}
_QUANTITY = {word: quantity for quantity, words in _WORDS.items() for word in words.split()}
_FILLERS = {"joint", "joints", "j", "axis", "field", "state", "states", "header", "of", "in"}
_MEASURED = {"measured", "meas", "actual", "act", "fb", "feedback"}
_COMMANDED = {"commanded", "command", "cmd", "target", "desired", "des", "ref", "goal", "applied"}
_NAMESPACE = re.compile(r".*/(?=joint_states/)")  # What comes before the name of ROS's topic.

DEGREE = math.pi / 180
ANGLES = {"rad": 1.0, "radians": 1.0, "deg": DEGREE, "degree": DEGREE, "degrees": DEGREE}
SECONDS = {"s": 1.0, "ms": 1e-3, "us": 1e-6, "ns": 1e-9}
_PLACES = ANGLES | {"m": 1.0, "cm": 1e-2, "mm": 1e-3}
_UNITS = {
    "q": _PLACES,
    "qd": {f"{unit}s": x for unit, x in _PLACES.items()} | {"rpm": math.pi / 30},
    "qdd": {f"{unit}ss": x for unit, x in _PLACES.items()},
    "tau": {"nm": 1.0, "n": 1.0, "knm": 1e3, "kn": 1e3, "ncm": 1e-2, "mnm": 1e-3, "nmm": 1e-3},
    "t": SECONDS | {"sec": 1, "secs": 1, "msec": 1e-3, "nsecs": 1e-9, "nanosec": 1e-9, "min": 60},
}

_LABELS = {"q": "position", "tau": "torque"}


class Column(NamedTuple):
    """A column that was understood.

    Attributes:
        joint: A joint's name, or a bare number. Time has neither.
        unit: Its size in SI units, if the name gives one.
        kind: "measured", "commanded", "sensor" (on the link's side of the drive), or "".
    """

    place: int
    name: str
    quantity: str
    joint: str | int | None
    unit: float | None
    kind: str


def words_of(name: str) -> list[str]:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower().replace("°", " deg ")
    spaced = re.sub(r"(?<![a-z])s(?:\^2|²|\*\*2|2)(?!\d)", "s s", spaced)
    spaced = re.sub(r"(?<![a-z])a(?=\d)", "axis ", spaced)  # A1 is an axis, and [A] a current.
    spaced = re.sub("[µμ]", "u", spaced).replace("%", " " if name.startswith("%") else " percent ")
    return [str(int(w)) if w.isdecimal() else w for w in re.findall(r"\d{1,9}|[^\W\d_]+", spaced)]


class Namer:
    """Understands the columns of a robot with these joints."""

    def __init__(self, joints: Sequence[str]) -> None:
        self.joints = joints
        self._spellings = [
            (words, joint)
            for joint in joints
            for words in (words_of(joint), [w for w in words_of(joint) if w != "joint"])
            if words and not (len(words) == 1 and words[0].isdecimal())
        ]
        self._spellings.sort(key=lambda pair: -len(pair[0]))

    def columns(self, header: Sequence[str]) -> list[Column]:
        found = (self._column(place, name.strip()) for place, name in enumerate(header))
        return [column for column in found if column]

    def _column(self, place: int, name: str) -> Column | None:
        prefix, _, rest = name.partition("_")
        exact = [(rest, words_of(prefix))] if rest in self.joints else []
        for joint, words in (*exact, *self._readings(words_of(_NAMESPACE.sub("", name[:200])))):
            if meaning := _meaning(words, of_joint=joint is not None):
                return Column(place, name, meaning[0], joint, *meaning[1:])
        return None

    def _readings(self, words: list[str]) -> Iterator[tuple[str | int | None, list[str]]]:
        """Yield each joint that the words could name, with the words that are then left."""
        for spelling, joint in self._spellings:
            for i in range(len(words)):
                if words[i] == spelling[0] and words[i : i + len(spelling)] == spelling:
                    yield joint, words[:i] + words[i + len(spelling) :]
        yield from (
            (int(w), words[:i] + words[i + 1 :]) for i, w in enumerate(words) if w.isdecimal()
        )
        yield None, words


def _meaning(words: list[str], of_joint: bool) -> tuple[str, float | None, str] | None:
    kind = "measured" if _MEASURED & {*words} else "commanded" if _COMMANDED & {*words} else ""
    words = [w for w in words if w not in _FILLERS | _MEASURED | _COMMANDED]
    quantities = {_QUANTITY[w] for w in words if w in _QUANTITY}
    unit = "".join(w for w in words if w not in _QUANTITY).replace("per", "")
    if not quantities and kind == "measured" and of_joint:  # As our own runs name it.
        quantities, kind = {"tau"}, "sensor"
    if len(quantities) != 1 or ((quantity := quantities.pop()) == "t") == of_joint:
        return None
    if unit and unit not in _UNITS[quantity]:
        return None
    return quantity, _UNITS[quantity].get(unit), kind


ChosenColumns: TypeAlias = dict[str, list[Column]]
"""For each quantity that the log has, its columns in joint order. Those of "t" are to be added."""


def choose_columns(
    columns: Sequence[Column], joints: Sequence[str], header: Sequence[str], drives: bool, at: str
) -> ChosenColumns:
    """Prefer what was measured to what was commanded. With `drives`, a link's sensor comes last."""
    columns = _numbered(columns, joints, at)
    kinds = (
        ["measured", "", "commanded", "sensor"]
        if drives
        else ["sensor", "measured", "", "commanded"]
    )
    chosen = {"t": _clock([column for column in columns if column.quantity == "t"])}
    for quantity in ("q", "tau", "qd", "qdd"):
        order = kinds if quantity == "tau" else ["measured", ""]
        own = [c for c in columns if c.quantity == quantity and c.kind in order]
        best = [_best([c for c in own if c.joint == joint], order, at) for joint in joints]
        missing = [joint for joint, column in zip(joints, best, strict=True) if not column]
        if missing and quantity in _LABELS:
            understood = {column.name for column in own}
            others = [name.strip() for name in header if name.strip() not in understood]
            raise InputError(f"{at}: {_absent(quantity, missing, len(joints), others)}")
        chosen[quantity] = [] if missing else [column for column in best if column]
    return {quantity: found for quantity, found in chosen.items() if found}


def _numbered(columns: Sequence[Column], joints: Sequence[str], at: str) -> list[Column]:
    """Give a joint to each column that has only a number: its own, or its place from 0 or 1."""
    loose = [column for column in columns if isinstance(column.joint, int)]
    ends = {int(w[-1]): j for j in joints if (w := words_of(j)) and w[-1].isdecimal()}
    result = [column for column in columns if column not in loose]
    for quantity in dict.fromkeys(column.quantity for column in loose):
        own = [column for column in loose if column.quantity == quantity]
        numbers = sorted({int(column.joint or 0) for column in own})
        if len(numbers) > len(joints) and not any(c.quantity == quantity for c in result):
            raise InputError(
                f"{at}: {own[0].name!r} to {own[-1].name!r} count {len(numbers)} joints, but the "
                f"robot has {len(joints)}: {', '.join(joints)}. Name the columns after these."
            )
        by_place = dict(enumerate(joints, min(numbers[0], 1)))
        joint_of = ends if sorted(ends) == numbers and len(ends) == len(joints) else by_place
        named = {column.joint for column in result if column.quantity == quantity}
        renamed = (c._replace(joint=joint_of.get(int(c.joint or 0))) for c in own)
        result += [column for column in renamed if column.joint not in named]
    return result


def _best(columns: Sequence[Column], order: Sequence[str], at: str) -> Column | None:
    ranked = sorted(columns, key=lambda column: order.index(column.kind))
    if len(ranked) > 1 and ranked[0].kind == ranked[1].kind:
        first, second = (f"{c.name!r} (column {c.place + 1})" for c in ranked[:2])
        raise InputError(
            f"{at}: both {first} and {second} could be {ranked[0].quantity} of joint "
            f"{ranked[0].joint!r}. Remove or rename one (--rename OLD=NEW)."
        )
    return ranked[0] if ranked else None


def _clock(columns: Sequence[Column]) -> list[Column]:
    """Prefer a sensor's own stamp. ROS splits it into seconds and nanoseconds."""
    stamps = [column for column in columns if "stamp" in words_of(column.name)]
    if [column.unit for column in stamps] == [1, 1e-9]:
        return stamps
    return (stamps or sorted(columns, key=lambda column: "date" in words_of(column.name)))[:1]


def _absent(quantity: str, missing: Sequence[str], count: int, others: Sequence[str]) -> str:
    wanted = f"{quantity}_{missing[0]}"
    close = difflib.get_close_matches(wanted, others, n=3, cutoff=0.2)
    lock = " A joint that stayed still can be left out (--lock JOINT=POSITION)."
    return (
        f"no column holds the {_LABELS[quantity]} of {', '.join(missing[:8])}. Name one like "
        f"{wanted!r} or '{quantity}1', with any unit in brackets, or pass --rename OLD=NEW."
        + (f" The nearest names are {', '.join(map(repr, close))}." if close else "")
        + (lock if len(missing) < count and quantity == "q" else "")
    )
