"""Checked access to a URDF's elements: numbers, poses, and keys that look misspelt."""

from __future__ import annotations

import difflib
import functools
import math
import re
from dataclasses import dataclass
from typing import Any, NoReturn

from taming.adapters.formats.urdf.xml_tree import Element
from taming.errors import ModelError
from taming.model.joint import Drive
from taming.model.link import INERTIA_ENTRIES
from taming.model.pose import LARGEST, Pose

_NUMBER = re.compile(r"[-+]?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?")

# The children and attributes that the reader uses. Others are extensions, unless nearly these.
_KEYS = {
    "robot": ("link", "joint", "material"),
    "link": ("name", "inertial", "visual", "collision"),
    "inertial": ("origin", "mass", "inertia"),
    "inertia": INERTIA_ENTRIES,
    "joint": ("name", "type", "parent", "child", "origin", "axis", "limit", "mimic", "dynamics"),
    "origin": ("xyz", "rpy", "quat_xyzw"),
    "axis": ("xyz",),
    "limit": ("lower", "upper", "effort", "velocity"),
    "mimic": ("joint", "multiplier", "offset"),
    "dynamics": ("damping", "friction"),
    "taming_drive": tuple(Drive.model_fields),
}
_NO_EXTENSIONS = ("origin", "axis", "inertia", "taming_drive")


@functools.lru_cache(maxsize=1024)
def _meant(tag: str, key: str) -> str | None:
    """Return the known key of which `key` looks like a misspelling, if there is one."""
    known = _KEYS.get(tag, ())
    if key in known or ":" in key:
        return None
    shuffled = [name for name in known if sorted(name) == sorted(key.lower())]
    cutoff = 0.0 if tag in _NO_EXTENSIONS else 0.75 if len(key) == 4 else 0.8
    close = shuffled or difflib.get_close_matches(key.lower(), known, n=1, cutoff=cutoff)
    return close[0] if close else None


@dataclass(frozen=True)
class Tag:
    """An element, with the file and the link or joint that messages about it should name."""

    element: Element
    source: str
    owner: str = ""

    def __post_init__(self) -> None:
        present = dict.fromkeys(self.element.attributes, self.element.line)
        present |= {child.tag: child.line for child in self.element.children}
        for key, line in present.items():
            if key.startswith("xacro:"):
                self.refuse_xacro(f"<{key}>", line)
            meant = _meant(self.element.tag, key)
            if meant and (meant not in present or self.element.tag in ("robot", "inertia")):
                self.refuse(f"has the unknown key {key!r}. Did you mean {meant!r}?", line)

    def refuse(self, cause: str, line: int | None = None) -> NoReturn:
        place = f"{self.source}, line {line or self.element.line}"
        raise ModelError(f"{place}: {self.owner}<{self.element.tag}> {cause}")

    def refuse_xacro(self, text: str, line: int | None = None) -> NoReturn:
        self.refuse(
            f"holds {text}, which is xacro that was not expanded. Give the file the ending "
            ".xacro, or run xacro on it first.",
            line,
        )

    def all(self, tag: str) -> list[Tag]:
        return [Tag(child, self.source, self.owner) for child in self.element.all(tag)]

    def optional(self, tag: str) -> Tag | None:
        return next(iter(self.all(tag)), None)

    def child(self, tag: str) -> Tag:
        return self.optional(tag) or self.refuse(f"has no <{tag}>. Add one.")

    def has(self, key: str) -> bool:
        return bool(self.element.attributes.get(key, "").strip())

    def text(self, key: str) -> str:
        if not self.has(key):
            self.refuse(f'has no {key}. Add {key}="...".')
        text = self.element.attributes[key].strip()
        if "${" in text or "$(" in text:
            self.refuse_xacro(f'{key}="{text}"')
        return text

    def numbers(self, key: str, count: int, default: Any = None) -> Any:
        """Return `count` finite numbers. Without a default, the attribute must be there."""
        if default is not None and not self.has(key):
            return default
        text = self.text(key)
        words = re.sub(r",\s", " ", text.replace("−", "-")).split()
        if len(words) == count and all(map(_NUMBER.fullmatch, words)):
            values = tuple(map(float, words))
            if self.element.tag == "limit" or all(abs(value) <= LARGEST for value in values):
                return values
        cure = "Write decimals with a point, and separate numbers with spaces."
        wanted = f"{count} finite numbers" if count > 1 else "one finite number"
        self.refuse(f'has {key}="{text[:80]}", but needs {wanted}. {cure}')

    def number(self, key: str, default: float | None = None) -> float:
        return float(self.numbers(key, 1, None if default is None else (default,))[0])

    def origin(self) -> Pose:
        """Return the pose in the <origin> child, snapped to exact right angles and zeros."""
        if not (origin := self.optional("origin")):
            return Pose()
        zero = (0.0, 0.0, 0.0)
        rpy = origin.numbers("rpy", 3, zero)
        if origin.has("quat_xyzw"):
            rpy = origin._rpy_of_quaternion()
        return Pose(xyz=origin.numbers("xyz", 3, zero), rpy=rpy).snapped()

    def _rpy_of_quaternion(self) -> Any:
        from scipy.spatial.transform import Rotation

        quaternion, X = self.numbers("quat_xyzw", 4), Pose().matrix()
        if self.has("rpy") or math.hypot(*quaternion) == 0:
            self.refuse("needs either rpy, or a quat_xyzw that is not zero.")
        X[:3, :3] = Rotation.from_quat(quaternion).as_matrix()
        return Pose.from_matrix(X).rpy
