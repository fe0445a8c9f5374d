"""The robot: one frozen description that everything else is derived from."""

from __future__ import annotations

import hashlib
import math
import re
import warnings
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple, Self

from pydantic import Field, model_validator

from taming.algebra.expressions import (
    ExpressionTree,
    Value,
    combine,
    natural_order,
    substitute,
    symbols,
    tree_of,
    value_of,
)
from taming.errors import InputError, ModelError, ModelWarning, suggestion
from taming.model import edits
from taming.model.checks import Diagnostic, refuse_impossible
from taming.model.edits import expressions, rewritten
from taming.model.joint import Joint
from taming.model.link import Inertial, Link
from taming.model.loops import Constraint, Loop, LoopKind, check_loops
from taming.model.pose import Pose, Triple, to_value
from taming.model.ranges import JointRanges
from taming.model.space import Space
from taming.model.tree import BASE, KinematicTree, grow_tree
from taming.model.world import World
from taming.support.arguments import Array, one_of
from taming.support.validation import Frozen, validate

if TYPE_CHECKING:
    from numpy.typing import ArrayLike, DTypeLike

    from taming import Dynamics, Equations
    from taming.model.edits import DriveValues

    PoseLike = Pose | Mapping[str, Any] | ArrayLike


EARTH = (0.0, 0.0, -9.81)


class Robot(Frozen):
    """A tree of links and joints, and any loops that close it. Every edit returns a new robot.

    Attributes:
        gravity: The acceleration of free fall [m/s²] in the root link's frame, which is the world.
        joint_order: The order of the independent joints, where it is not depth first.
        loops: The constraints that `with_loop` adds, or None.
        keyframes: Named poses, each as the positions of some joints by name, or None.
        world: The static shapes of an MJCF file, or None. They act only if given as `world=`.
        source: Where it was loaded from. Robots that differ only in this are equal.
    """

    name: str = "robot"
    links: tuple[Link, ...]
    joints: tuple[Joint, ...]
    gravity: Triple = EARTH
    joint_order: tuple[str, ...] | None = None
    loops: tuple[Constraint, ...] | None = None
    keyframes: dict[str, dict[str, tuple[float, ...]]] | None = None
    world: World | None = None
    source: str = Field(default="", exclude=True)

    @model_validator(mode="after")
    def _check(self) -> Self:
        refuse_impossible(self.tree)
        if self.loops:
            check_loops(self.loops, self.links, self.tree)
        for name in self.parameters:
            if re.fullmatch(r"q(d{0,2}|d?dot)\d*|tau\d+", name):
                raise ModelError(f"the symbol {name!r} is kept for a joint variable. Rename it.")
        return self

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Robot) and self.fingerprint == other.fingerprint

    def __hash__(self) -> int:
        return hash(self.fingerprint)

    def __repr__(self) -> str:
        return f"<Robot {self.name!r}: {', '.join(self.joint_names)}>"

    __str__ = __repr__

    @classmethod
    def from_dh(
        cls,
        rows: Sequence[Sequence[Any] | Mapping[str, Any]],
        *,
        convention: str = "standard",
        gravity: Sequence[Value] = EARTH,
        name: str = "robot",
        base: PoseLike | None = None,
        tool: PoseLike | None = None,
    ) -> Robot:
        """Build a robot from a Denavit-Hartenberg table.

        Args:
            rows: (alpha, a, d, theta) for each joint, or a mapping with the keys of a DH file's
                row. `q` marks the joint's variable: in theta it turns, in d it slides. Link i has
                the mass `m_i` at (`cx_i`, `cy_i`, `cz_i`) in its DH frame and the inertia
                `Ixx_i` ... about that centre, unless its row gives them.
            convention: "standard", or "modified" (Craig's).
            base: The pose of frame 0 in the world: a `Pose`, a position or a 4 × 4 matrix.
            tool: The pose of a link named "tool" in the last frame.
        """
        from taming.model.dh_doubts import doubts
        from taming.model.dh_table import DHTable

        poses = [] if tool is None else [validate(Pose, tool, "tool", ModelError)]
        table: dict[str, Any] = {
            "name": name,
            "convention": convention,
            "gravity": gravity,
            "base": {} if base is None else base,
        }
        table |= {"row": rows, "frame": [{"name": "tool", **dict(pose)} for pose in poses]}
        checked = validate(DHTable, table, "DH table", ModelError)
        for _, message in doubts(checked):
            warnings.warn(message, ModelWarning, stacklevel=2)
        return cls(**checked.parts())

    @classmethod
    def from_screws(
        cls,
        screws: Sequence[Sequence[Value]],
        homes: Sequence[PoseLike],
        *,
        inertials: Sequence[Inertial | Mapping[str, Any]] | None = None,
        gravity: Sequence[Value] = EARTH,
        name: str = "robot",
    ) -> Robot:
        """Build a chain whose link i is at exp([S1] q1) ... exp([Si] qi) homes[i].

        Args:
            screws: (ωx, ωy, ωz, vx, vy, vz) of each joint in the world at q = 0; ω = 0 slides.
            homes: The pose of each link in the world at q = 0.
            inertials: Each link's mass in that frame. By default symbols, as in `from_dh`.
        """
        from taming.model.screw_table import ScrewTable

        table = {"screws": screws, "homes": homes, "inertials": inertials, "gravity": gravity}
        return cls(name=name, **validate(ScrewTable, table, "screw axes", ModelError).parts())

    @cached_property
    def tree(self) -> KinematicTree:
        """The rigid bodies, with fixed joints welded and mimic joints tied to their leaders."""
        return grow_tree(self.links, self.joints, self.joint_order)

    @property
    def joint_names(self) -> tuple[str, ...]:
        """The independent joints, in the order of every vector. `space` has each one's entries."""
        return tuple(joint.name for joint in self.tree.independent)

    @cached_property
    def space(self) -> Space:
        """The layout of q and q̇, and the sums and differences of poses."""
        return Space(self.tree)

    @cached_property
    def actuated(self) -> tuple[str, ...]:
        """The joints that take a command, in the order of a controller's torque."""
        return tuple(axis.name for axis in self.tree.axes if axis.actuated is not False)

    @cached_property
    def actuated_entries(self) -> list[int]:
        """The index in q̇ and τ of each actuated joint."""
        return [i for i, axis in enumerate(self.tree.axes) if axis.actuated is not False]

    @cached_property
    def is_actuated_tree(self) -> bool:
        """Whether there is no loop, and every joint has one axis and takes a command."""
        return not self.loops and self.actuated == self.joint_names

    @property
    def mass(self) -> Value:
        """The mass of all the links [kg], fixed ones included. With symbols it is an expression."""
        total: ExpressionTree = 0.0
        for link in self.links:
            total = combine("+", total, tree_of(link.inertial.mass))
        return value_of(total)

    @property
    def limits(self) -> JointRanges:
        """The limits as vectors with an entry for each velocity: lower, upper, effort and speed."""
        return JointRanges.of(self)

    @property
    def home(self) -> Array:
        """The q of the keyframe "home", if there is one.

        Otherwise each joint is at zero, or in the middle of its range if zero is outside that.
        """
        return self.keyframe("home") if "home" in (self.keyframes or ()) else self._at({})

    def keyframe(self, name: str) -> Array:
        """Return the q of one of the `keyframes`."""
        known = self.keyframes or {}
        return self._at(known[one_of(name, known, "keyframe")])

    @cached_property
    def parameters(self) -> tuple[str, ...]:
        """The names of the symbols, in alphabetical order, with m_2 before m_10."""
        texts = {*expressions(self._parts), *expressions(self.gravity, inside=True)}
        names = {name for text in texts for name in symbols(tree_of(text))}
        return tuple(sorted(names, key=lambda n: (natural_order(n), n)))

    @cached_property
    def fingerprint(self) -> str:
        """A hash of the whole description."""
        return hashlib.sha256(self.model_dump_json().encode()).hexdigest()

    def link(self, name: str) -> Link:
        return edits.find("link", name, self.links)

    def joint(self, name: str) -> Joint:
        return edits.find("joint", name, self.joints)

    def compile(self, dtype: DTypeLike = "float64") -> Dynamics:
        """Return the dynamics as native kernels. Short for `WorkflowFacade(robot).compile()`."""
        from taming.app.workflow import WorkflowFacade

        return WorkflowFacade(self).compile(dtype)

    def equations(self, max_terms: int | None = None) -> Equations:
        """Return M, C and G in closed form. Short for `WorkflowFacade(robot).equations()`."""
        from taming.app.workflow import WorkflowFacade

        return WorkflowFacade(self).equations(max_terms)

    def show(self, q: ArrayLike | Mapping[str, float] | None = None) -> None:
        """Show the robot at `q`, with joint sliders: in a notebook, or else in the browser."""
        from taming.plotting.robot_page import show_robot

        show_robot(self, q)

    def require_numbers(self, purpose: str) -> None:
        """Raise a `ModelError` if there are symbols, which rule out `purpose`."""
        if self.parameters:
            raise ModelError(
                f"Cannot {purpose} {self.name!r}: no value for {', '.join(self.parameters)}. "
                f"Call robot.bind({self.parameters[0]}=...) first, or pass --bind NAME=VALUE."
            )

    def require_motion(self) -> None:
        if not self.joint_names:
            raise ModelError(f"{self.name!r} has no moving joint, and so no dynamics. Add one.")

    def require_one_axis_joints(self, user: str) -> None:
        """Raise a `ModelError` that names any joint with several axes, which `user` cannot take."""
        for joint in self.tree.independent:
            if joint.has_several_axes:
                raise ModelError(
                    f"{user} takes only joints with one axis, but {joint.name!r} of {self.name!r} "
                    f"is a {joint.type} joint. Fix it with with_locked(...), or --lock.",
                    ("joint", joint.name),
                )

    def require_fixed_tree(self, user: str) -> None:
        """Like `require_one_axis_joints`, and refuse loops too."""
        self.require_one_axis_joints(user)
        if self.loops:
            raise ModelError(
                f"{user} takes only trees, but {self.name!r} has the loop {self.loops[0].name!r}. "
                "robot.replace(loops=None) is its tree alone."
            )

    def require_actuated_tree(self, user: str) -> None:
        """Like `require_fixed_tree`, and refuse passive joints too."""
        self.require_fixed_tree(user)
        if passive := [name for name in self.joint_names if name not in self.actuated]:
            raise ModelError(
                f"{user} needs a motor on every joint, but {passive[0]!r} of {self.name!r} is "
                "passive. Fix it with with_locked(...), or --lock."
            )

    def require_loops(self, purpose: str) -> None:
        if not self.loops:
            raise ModelError(f"{self.name!r} has no loop, and so no {purpose}. See with_loop.")

    def bind(self, values: Mapping[Any, Any] | None = None, /, **named: Any) -> Self:
        """Replace symbols, by numbers or by other expressions. Those not named stay."""
        given = {str(name): value for name, value in {**(values or {}), **named}.items()}
        if unknown := given.keys() - set(self.parameters):
            name = min(unknown)
            cure = suggestion(name, self.parameters)
            raise ModelError(f"{self.name!r} has no symbol {name!r}. {cure}")

        def change(text: str) -> Value:
            return value_of(substitute(tree_of(text), trees))

        try:
            trees = {name: tree_of(to_value(value)) for name, value in given.items()}
            links, joints, loops, world = rewritten(self._parts, change)
            gravity = rewritten(self.gravity, change, inside=True)
        except InputError as error:
            raise ModelError(f"Cannot bind {given} in {self.name!r}: {error}.") from None
        return self.replace(links=links, joints=joints, loops=loops, world=world, gravity=gravity)

    def with_symbols(self, symbols: Mapping[str, str]) -> Self:
        """Make numbers symbolic: {"forearm.mass": "m", "elbow.x": "l", "gravity.z": "-g"}.

        A link has mass, cx, cy, cz and ixx ... izz. A joint has x, y, z, roll, pitch and yaw.
        """
        return self._edited(edits.with_symbols(self.links, self.joints, self.gravity, symbols))

    def with_gravity(self, gravity: Sequence[Value]) -> Self:
        return self._edited({"gravity": gravity})

    def with_payload(
        self,
        link: str,
        mass: Value,
        com: Sequence[Value] = (0, 0, 0),
        inertia: Sequence[Value] = (0, 0, 0, 0, 0, 0),
        name: str = "payload",
    ) -> Self:
        """Fix a new link to `link`, in the same frame. The arguments are those of `Inertial`."""
        parent = self.link(link).name
        if any(other.name == name for other in self.links):
            raise ModelError(f"A link is named {name!r} already. Give this one another name=.")
        load = {"name": name, "inertial": {"mass": mass, "com": com, "inertia": inertia}}
        joint = {"name": f"{name}_joint", "type": "fixed", "parent": parent, "child": name}
        return self._edited({"links": (*self.links, load), "joints": (*self.joints, joint)})

    def without_payload(self, name: str = "payload") -> Self:
        """Remove the link `name`, all that it carries, and the loops that end there."""
        return self._edited(
            edits.pruned(self.links, self.joints, self.loops, self.joint_names, name)
        )

    def with_base(self, xyz: Sequence[Value] = (0, 0, 0), rpy: Sequence[Value] = (0, 0, 0)) -> Self:
        """Mount the root link at this pose in a new world frame, where gravity stays as it is."""
        pose = validate(Pose, {"xyz": xyz, "rpy": rpy}, self.name, ModelError).snapped()
        return self._edited(edits.mounted(self.links, self.joints, self.tree.base.links[0], pose))

    def with_floating_base(self) -> Self:
        """Join the root link to a new world frame by a floating joint, which comes first in q.

        The joint is named "floating_base". A robot that floats already is returned as it is.
        """
        return self._edited(edits.floated(self.links, self.joints, self.tree))

    def with_passive(self, joints: Sequence[str]) -> Self:
        """Take the motors off these joints. They leave `actuated`, and move freely."""
        return self._edited({"joints": edits.passive(self.joints, self.tree, joints)})

    def with_loop(
        self,
        first: str,
        second: str,
        at: Sequence[PoseLike] = ((0, 0, 0), (0, 0, 0)),
        kind: LoopKind = "point",
        name: str | None = None,
    ) -> Self:
        """Close a kinematic loop between two links. Redundant constraints are allowed.

        Args:
            at: A point or a pose in each of the two links.
            kind: With "point" the two points coincide. With "hinge" the poses' z axes do too, and
                with "weld" all their axes.
            name: Its name in results and messages. The default is "first-second".
        """
        loops = self.loops or ()
        name = name or edits.unused(f"{first}-{second}", (loop.name for loop in loops))
        fields = {"name": name, "first": first, "second": second, "at": at, "kind": kind}
        return self._edited({"loops": (*loops, validate(Loop, fields, self.name, ModelError))})

    def with_locked(self, positions: Mapping[str, Any] | Sequence[str]) -> Self:
        """Fix these joints at the given positions, or at zero. Joints that mimic them lock too.

        A loop in which every joint is then fixed is dropped.
        """
        return self._edited(edits.locked(self.links, self.joints, self.loops, self.tree, positions))

    def with_joint_order(self, names: Sequence[str]) -> Self:
        return self._edited({"joint_order": names})

    def with_drives(
        self,
        *,
        rotor_inertia: DriveValues = None,
        viscous: DriveValues = None,
        coulomb: DriveValues = None,
        stiffness: DriveValues = None,
        rest: DriveValues = None,
        gear_ratio: DriveValues = None,
    ) -> Self:
        """Add rotor inertia, friction, springs or gear ratios: see `Drive`.

        Each is one value for all joints, a value for each, or a mapping from joint names. One value
        for all skips floating joints.
        """
        given = {"rotor_inertia": rotor_inertia, "viscous": viscous, "coulomb": coulomb}
        given |= {"stiffness": stiffness, "rest": rest, "gear_ratio": gear_ratio}
        return self._edited({"joints": edits.driven(self.joints, self.joint_names, given)})

    def with_stated_friction(self) -> Self:
        """Return the robot with the damping and friction of its file included in its dynamics."""
        stated = {joint.name: joint.stated_drive for joint in self.joints if joint.moves}
        return self.with_drives(
            viscous={name: drive.viscous for name, drive in stated.items() if drive.viscous},
            coulomb={name: drive.coulomb for name, drive in stated.items() if drive.coulomb},
        )

    @property
    def _parts(self) -> tuple[Any, Any, Any, Any]:
        """The records that may hold symbols."""
        return self.links, self.joints, self.loops, self.world

    def _at(self, positions: Mapping[str, Sequence[float]]) -> Array:
        q = self.space.integrate(self.space.neutral(), self.limits.home())
        for joint in positions.keys() & set(self.joint_names):  # Others have been locked since.
            q[self.space.positions(joint)] = positions[joint]
        return q

    def _edited(self, changes: Mapping[str, Any]) -> Self:
        return validate(type(self), dict(self) | dict(changes), self.name, ModelError)


def default_tool(robot: Robot) -> str:
    """Return the outermost link of the longest chain, or of the hand where that ends in fingers."""
    bodies, depths = robot.tree.bodies, {BASE: 0}
    for i, body in enumerate(bodies):
        depths[i] = depths[body.parent] + 1
    tip = ancestor = max(range(len(bodies)), key=depths.__getitem__)
    half = depths[tip] / 2
    while depths[ancestor := bodies[ancestor].parent] > half:
        if sum(body.parent == ancestor for body in bodies) > 1:
            tip = ancestor
    frames = bodies[tip].frames()
    return max(reversed(frames), key=lambda name: round(math.hypot(*frames[name].translation), 9))


class LoadedRobot(NamedTuple):
    """A robot, and the diagnostics of the description that it came from."""

    robot: Robot
    diagnostics: tuple[Diagnostic, ...]

    def warned(self) -> Robot:
        """Return the robot, after issuing a `ModelWarning` for each diagnostic."""
        for diagnostic in self.diagnostics:
            place = f"{self.robot.source}{f', line {diagnostic.line}' if diagnostic.line else ''}"
            warnings.warn(f"{place}: {diagnostic.message}", ModelWarning, stacklevel=3)
        return self.robot
