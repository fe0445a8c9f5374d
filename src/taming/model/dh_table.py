"""Denavit-Hartenberg tables, as people write them and as the calculator derives them."""

import enum
import math
import re
import warnings
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Literal

from pydantic import Field, ValidationInfo, field_validator, model_validator

from taming.algebra.expressions import Value, combine, slope, substitute, symbols, tree_of, value_of
from taming.errors import ModelError, ModelWarning, suggestion
from taming.model.edits import unused
from taming.model.joint import Drive, Joint, JointType, Limits, Mimic
from taming.model.link import INERTIA_ENTRIES, InertiaEntries, Inertial, Link
from taming.model.pose import ModelValue, Pose, Triple, to_value
from taming.model.tree import MAX_JOINTS
from taming.support.validation import Frozen

BASE_FRAME = "base"


class Convention(enum.StrEnum):
    """The order of a row's motions. β is Hayati's angle, zero in a classical table."""

    STANDARD = "standard"  # Rz(θ) Tz(d) Tx(a) Rx(α) Ry(β)
    MODIFIED = "modified"  # Tx(a) Rx(α) Ry(β) Rz(θ) Tz(d)


class Row(Frozen):
    """One frame. The joint's position adds to `theta`, or to `d` if it slides.

    A fixed row is the tree extension: it leads from a branching frame to a further joint's axis.

    Attributes:
        name: The joint's name. `link` is that of the link whose frame this is.
        parent: The name of the row that this one follows, or "base". By default the row above.
    """

    other_keys = ("alpha_deg", "theta_deg", "beta_deg")

    alpha: ModelValue = 0.0
    a: ModelValue = 0.0
    d: ModelValue = 0.0
    theta: ModelValue = 0.0
    beta: ModelValue = 0.0
    type: JointType = JointType.REVOLUTE
    name: str | None = None
    link: str | None = None
    parent: str | None = None
    mass: ModelValue | None = None
    com: Triple | None = None
    inertia: InertiaEntries | None = None
    limits: Limits = Limits()
    mimic: Mimic | None = None
    drive: Drive = Drive()

    @model_validator(mode="before")
    @classmethod
    def _as_written(cls, raw: Any) -> Any:
        """Take a row as four values, angles in degrees, and `q` as the joint's variable."""
        if not isinstance(raw, Mapping):
            if isinstance(raw, str) or not hasattr(raw, "__len__") or len(raw) != 4:
                raise ValueError("a row is four values (alpha, a, d, theta), or a mapping")
            raw = zip(("alpha", "a", "d", "theta"), raw, strict=True)
        row = dict(raw)
        for key in ("alpha", "theta", "beta"):
            if f"{key}_deg" in row:
                if key in row:
                    raise ValueError(f"give {key} or {key}_deg, not both")
                row[key] = _radians(row.pop(f"{key}_deg"))
        for key, kind in (("theta", JointType.REVOLUTE), ("d", JointType.PRISMATIC)):
            if (offset := _offset(row.get(key, 0.0))) is not None:
                stated = row.setdefault("type", kind)
                if (kind if stated == "continuous" and key == "theta" else stated) != kind:
                    raise ValueError(f"a {stated} joint cannot have q in {key}")
                row[key] = offset
        return row

    def along_z(self) -> Pose:
        return Pose(xyz=(0, 0, self.d), rpy=(0, 0, self.theta))

    def across(self) -> list[Pose]:
        """Return Tx(a) Rx(α) and Ry(β), without those that do nothing."""
        poses = Pose(xyz=(self.a, 0, 0), rpy=(self.alpha, 0, 0)), Pose(rpy=(0, self.beta, 0))
        return [pose for pose in poses if pose != Pose()]


def _variables(value: Any) -> list[str]:
    found = symbols(tree_of(to_value(value)))
    return [name for name in found if re.fullmatch(r"q_?\d*", name)]


def _check_variables(rows: Sequence[Any]) -> None:
    """Refuse notation for a joint's variable that would be misread."""
    numbers = []
    for i, raw in enumerate(rows, 1):
        if isinstance(raw, list | tuple):
            raw = dict(zip(("alpha", "a", "d", "theta"), raw, strict=False))
        if not isinstance(raw, Mapping):
            continue
        texts = [str(raw.get(key, "")) for key in ("d", "theta", "theta_deg")]
        names = re.findall(r"(?<![\w.])[^\W\d]\w*", " ".join(texts))
        marks = [name for name in names if re.fullmatch(r"q_?\d*", name)]
        numbers += [int(digits) for mark in marks[:1] if (digits := mark.lstrip("q_"))]
        if not marks and "type" not in raw and set(names) - {"pi"}:
            message = (
                f"DH row {i} has no q, so it turns, and {', '.join(names)} stays constant. "
                "Write q in theta or in d to say which moves."
            )
            warnings.warn(message, ModelWarning, stacklevel=2)
    if numbers != sorted(set(numbers)):
        raise ValueError(
            "each row has a variable of its own, numbered down the table. Write plain q, and use "
            "joint_order to reorder joints, or mimic to couple them"
        )


def _offset(value: Any) -> Value | None:
    """Return x where `value` is q + x, and None where it has no q."""
    if not (names := _variables(value)):
        return None
    tree = tree_of(to_value(value))
    if len(names) > 1 or slope(tree, names[0]) != 1:
        raise ValueError(
            f"{value!r} is not of the form q + offset. To reverse a joint, turn its axis over; "
            "to couple joints, use mimic"
        )
    return value_of(substitute(tree, {names[0]: 0.0}))


def _radians(degrees: Any) -> Value:
    offset = _offset(degrees)
    tree = tree_of(to_value(degrees) if offset is None else offset)
    radians = combine("/", combine("*", tree, math.pi), 180.0)
    return value_of(radians if offset is None else combine("+", "q", radians))


class Frame(Frozen):
    """A named massless link, such as a tool, in the frame of a row: by default the last."""

    name: str
    parent: str | None = None
    xyz: Triple = (0.0, 0.0, 0.0)
    rpy: Triple = (0.0, 0.0, 0.0)

    @property
    def pose(self) -> Pose:
        return Pose(xyz=self.xyz, rpy=self.rpy)


class DHTable(Frozen):
    """A robot as rows. `base` is the pose of frame 0 in the world."""

    format: Literal[1] = 1
    name: str = "robot"
    convention: Convention = Convention.STANDARD
    gravity: Triple = (0.0, 0.0, -9.81)
    joint_order: tuple[str, ...] | None = None
    base: Pose = Pose()
    row: tuple[Row, ...] = Field(min_length=1, max_length=MAX_JOINTS)
    frame: tuple[Frame, ...] = Field(default=(), max_length=MAX_JOINTS)

    @field_validator("row", "frame", mode="before")
    @classmethod
    def _as_meant(cls, rows: Any, info: ValidationInfo) -> Any:
        if isinstance(rows, list | tuple):
            if len(rows) > MAX_JOINTS:
                raise ValueError(f"there are more than the limit of {MAX_JOINTS}")
            if info.field_name == "row":
                _check_variables(rows)
        return rows

    @field_validator("convention", mode="before")
    @classmethod
    def _in_any_case(cls, raw: Any) -> Any:
        return raw.strip().lower() if isinstance(raw, str) else raw

    def named_rows(self) -> Iterator[tuple[str, str, Row]]:
        """Yield each row after its name and its parent's, with the defaults filled in."""
        names = [BASE_FRAME]
        for i, row in enumerate(self.row, 1):
            name = row.name or f"joint_{i}"
            if name == BASE_FRAME and any(later.parent == name for later in self.row[i:]):
                raise ModelError(f"row {i} is named {name!r}, as the base is. Rename it.")
            yield name, _known(row.parent or names[-1], names, f"row {i}"), row
            names.append(name)

    def parts(self) -> dict[str, Any]:
        """Return the fields of the robot that this table describes."""
        chain = _Chain(
            self.base, [*(row.link or "" for row in self.row), *(f.name for f in self.frame)]
        )
        link_of, count = {BASE_FRAME: chain.links[-1].name}, 0
        for i, (name, parent, row) in enumerate(self.named_rows(), 1):
            count += row.type is not JointType.FIXED
            link = Link(name=row.link or f"link_{i}", inertial=_inertial(row, count))
            chain.add_row(name, link_of[parent], link, row, self.convention)
            link_of[name] = link.name
        for frame in self.frame:
            parent = _known(frame.parent or [*link_of][-1], [*link_of], f"frame {frame.name!r}")
            chain.add(link_of[parent], Link(name=frame.name), frame.pose)
        fields = {"name": self.name, "gravity": self.gravity, "joint_order": self.joint_order}
        return fields | {"links": chain.links, "joints": chain.joints}


def _known(parent: str, names: list[str], place: str) -> str:
    if parent not in names:
        cure = suggestion(parent, names)
        raise ModelError(f"{place} follows {parent!r}, which is no earlier row. {cure}")
    return parent


def symbolic_inertial(i: int) -> Inertial:
    """Return link i's ten symbols."""
    inertia = tuple(f"I{entry[1:]}_{i}" for entry in INERTIA_ENTRIES)
    com = (f"cx_{i}", f"cy_{i}", f"cz_{i}")
    return Inertial.model_validate({"mass": f"m_{i}", "com": com, "inertia": inertia})


def _inertial(row: Row, i: int) -> Inertial:
    """A row that gives its mass is a point at its frame's origin, unless it says more."""
    weighed = row.type is JointType.FIXED or row.mass is not None
    given = {key: value for key, value in row if key in Inertial.model_fields and value is not None}
    return (Inertial() if weighed else symbolic_inertial(i)).replace(**given)


class _Chain:
    """Collects links and joints. Motions that no one URDF origin can hold get a link each."""

    def __init__(self, base: Pose, taken: list[str]) -> None:
        world, first = (Link(name=unused(name, taken)) for name in ("world", "link_0"))
        self.links = [world if base != Pose() else first]
        self.joints: list[Joint] = []
        if base != Pose():
            self.add(world.name, first, base)

    def add(self, parent: str, link: Link, origin: Pose, **joint: Any) -> None:
        fields: dict[str, Any] = {"name": f"{link.name}_fixed", "type": JointType.FIXED} | joint
        self.joints.append(Joint(parent=parent, child=link.name, origin=origin.snapped(), **fields))
        self.links.append(link)

    def add_row(self, name: str, parent: str, link: Link, row: Row, convention: Convention) -> None:
        joint = {"name": name, "type": row.type, "limits": row.limits}
        joint |= {"mimic": row.mimic, "drive": row.drive}
        steps: list[tuple[Pose, dict[str, Any]]] = [(pose, {}) for pose in row.across()]
        steps.insert(0 if convention is Convention.STANDARD else len(steps), (row.along_z(), joint))
        for i, (origin, fields) in enumerate(steps, 1):
            child = link if i == len(steps) else Link(name=f"{link.name}_via_{i}")
            self.add(parent, child, origin, **fields)
            parent = child.name
