"""Parses a column's name into its quantity, joint and unit, in any order and spelling."""

import math
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

_WORDS = {
    "q": "q pos position positions angle theta θ",
    "qd": "qd dq qdot v vel velocity velocities speed omega ω",
    "qdd": "qdd ddq qddot acc accel acceleration accelerations",
    "tau": "tau τ trq torque torques effort efforts force moment",
    "current": "current currents",
    "t": "stamp timestamp t time elapsed datetime seconds date",
}
_QUANTITY = {word: quantity for quantity, words in _WORDS.items() for word in words.split()}
_FILLERS = {"joint", "joints", "j", "axis", "field", "state", "states", "header", "of", "in", "as"}
_KINDS = {
    "measured": {"measured", "meas", "actual", "act", "fb", "feedback"},
    "commanded": {"commanded", "command", "cmd", "applied"},
    "planned": {"target", "desired", "des", "ref", "goal"},
}
_BRACKETED = re.compile(r"(.*)[\[(](.{1,20})[\])]")
_NAMESPACE = re.compile(r".*/(?=joint_states/)")  # What comes before the name of ROS's topic.

DEGREE = math.pi / 180
ANGLES = {"rad": 1.0, "radians": 1.0, "deg": DEGREE, "degree": DEGREE, "degrees": DEGREE}
SECONDS = {"s": 1.0, "ms": 1e-3, "us": 1e-6, "ns": 1e-9}
_STAMP_PARTS = {"sec": 1.0, "secs": 1.0, "nsec": 1e-9, "nsecs": 1e-9, "nanosec": 1e-9}
_PLACES = ANGLES | {"m": 1.0, "cm": 1e-2, "mm": 1e-3}
_UNITS = {
    "q": _PLACES,
    "qd": {f"{unit}s": x for unit, x in _PLACES.items()} | {"rpm": math.pi / 30},
    "qdd": {f"{unit}ss": x for unit, x in _PLACES.items()},
    "tau": {"nm": 1.0, "n": 1.0, "knm": 1e3, "kn": 1e3, "ncm": 1e-2, "mnm": 1e-3, "nmm": 1e-3},
    "current": {"a": 1.0, "ma": 1e-3},
    "t": SECONDS | _STAMP_PARTS | {"msec": 1e-3, "usec": 1e-6, "min": 60},
}


class Column(NamedTuple):
    """A column that was understood.

    Attributes:
        joint: A joint's name, or a bare number. Time has neither.
        unit: Its size in SI units, if the name gives one.
        kind: "measured", "commanded", "planned" (by the controller's own model), "sensor" (on the
            link's side of the drive), or "".
    """

    place: int
    name: str
    quantity: str
    joint: str | int | None
    unit: float | None = None
    kind: str = ""


def words_of(name: str) -> list[str]:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)
    spaced = spaced.lower().replace("°", " deg ")
    spaced = re.sub(r"(?<![a-z])s(?:\^2|²|\*\*2|2)(?!\d)", "s s", spaced)
    spaced = re.sub(r"(?<![a-z])a(?=\d)", "axis ", spaced)  # A1 is an axis, and [A] a current.
    spaced = re.sub("[µμ]", "u", spaced).replace("%", " " if name.startswith("%") else " percent ")
    return [str(int(w)) if w.isdecimal() else w for w in re.findall(r"\d{1,9}|[^\W\d_]+", spaced)]


def unit_in_brackets(name: str, quantity: str) -> tuple[str, float | None]:
    """Split "angle [deg]" into "angle" and the size of a degree. Other brackets are left."""
    match = _BRACKETED.fullmatch(name.strip())
    unit = _UNITS[quantity].get("".join(words_of(match[2])).replace("per", "")) if match else None
    return (match[1].strip(), unit) if match and unit else (name, None)


def unit_at_end(name: str, quantity: str) -> float | None:
    """Return the size of the unit in "enc [deg]" or "enc_deg". One bare letter may be anything."""
    last = "".join(re.findall(r"(?<=[\W_\d])[a-z]+$", name.strip().lower()))
    return unit_in_brackets(name, quantity)[1] or _UNITS[quantity].get(last if last[1:] else "")


def in_brackets(name: str) -> str:
    """Return the text in the brackets that end `name`, if there are any."""
    return match[2] if (match := _BRACKETED.fullmatch(name.strip())) else ""


def is_joint_quantity(name: str) -> bool:
    """Return whether `name` would be a column of a joint, if it also said which joint."""
    return _meaning(words_of(_NAMESPACE.sub("", name[:200])), of_joint=True) is not None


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
        short = _NAMESPACE.sub("", name[:200])
        splits = name.partition("_"), short.removesuffix("]").rpartition("[")
        exact = [(rest, words_of(prefix)) for prefix, _, rest in splits if rest in self.joints]
        for joint, words in (*exact, *self._readings(words_of(short))):
            if meaning := _meaning(words, of_joint=joint is not None):
                return Column(place, name, meaning[0], joint, *meaning[1:])
        if len(self.joints) == 1 and (meaning := _meaning(words_of(short), of_joint=True)):
            return Column(place, name, meaning[0], None, *meaning[1:])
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
    kind = next((kind for kind, marks in _KINDS.items() if marks.intersection(words)), "")
    words = [w for w in words if w not in _FILLERS.union(*_KINDS.values())]
    quantities = {_QUANTITY[w] for w in words if w in _QUANTITY}
    unit = "".join(w for w in words if w not in _QUANTITY).replace("per", "")
    if not quantities and kind == "measured" and of_joint:  # As our own runs name it.
        quantities, kind = {"tau"}, "sensor"
    elif not quantities and unit in _STAMP_PARTS:
        quantities = {"t"}
    elif quantities in ({"tau"}, {"tau", "current"}):  # The unit tells which it is.
        quantities = {"current" if unit in _UNITS["current"] else "tau"}
    if len(quantities) != 1 or ((quantity := quantities.pop()) == "t") == of_joint:
        return None
    if unit and unit not in _UNITS[quantity]:
        return None
    return quantity, _UNITS[quantity].get(unit), kind
