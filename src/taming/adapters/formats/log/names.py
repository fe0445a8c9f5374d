"""What a column's name says: the quantity, the joint and the unit, in any order and spelling."""

import math
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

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
