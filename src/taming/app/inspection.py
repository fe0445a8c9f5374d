"""Describes a robot for `taming inspect`."""

from collections.abc import Iterable, Iterator
from typing import Any

from taming.algebra.expressions import Value, to_text
from taming.kinematics.dh.tables import dh_geometry
from taming.model.collision_shapes import fitted, stated_shapes
from taming.model.dh_table import Convention, DHTable
from taming.model.joint import Joint, JointType
from taming.model.link import Inertial, Link, ShapeType
from taming.model.loops import Loop
from taming.model.pose import Pose
from taming.model.robot import LoadedRobot, Robot
from taming.support.outcome import Outcome, TextTable

_MOTIONS = {
    Convention.STANDARD: "Rz(theta) Tz(d) Tx(a) Rx(alpha) Ry(beta)",
    Convention.MODIFIED: "Tx(a) Rx(alpha) Ry(beta) Rz(theta) Tz(d)",
}


def inspect(loaded: LoadedRobot) -> Outcome:
    """Return the robot's tree, its DH tables if it has any, and what is doubtful about it."""
    robot, diagnostics = loaded
    has_dh = robot.tree.bodies and not any(x.has_several_axes for x in robot.tree.independent)
    tables = [dh_geometry(robot, convention) for convention in Convention if has_dh]
    masses = [link.inertial.mass for link in robot.links]
    total = sum(mass for mass in masses if isinstance(mass, float))
    symbolic = [mass for mass in masses if isinstance(mass, str)]
    parts = [_text(total), *symbolic] if total or not symbolic else symbolic
    lines = [
        f"{robot.name}: {len(robot.joint_names)} independent joints, "
        f"{' + '.join(parts)} kg, "
        f"gravity ({_texts(robot.gravity)}).",
        *_structure(robot),
        *([f"Symbols: {', '.join(robot.parameters)}."] if robot.parameters else []),
        *(f"Doubtful{f', line {d.line}' if d.line else ''}: {d.message}" for d in diagnostics),
        *([] if diagnostics else ["Nothing is doubtful."]),
    ]
    summary: dict[str, Any] = {"name": robot.name, "joint_names": robot.joint_names}
    summary |= {"mass": None if symbolic else total, "parameters": robot.parameters}
    summary |= {"nq": robot.space.nq, "nv": robot.space.nv, "actuated": robot.actuated}
    summary |= {"loops": [loop.name for loop in robot.loops or ()]}
    summary |= {"doubts": [{"line": d.line, "message": d.message} for d in diagnostics]}
    header = ("link", "joint", "type", "axis", "range", "mass [kg]", "centre of mass [m]")
    tree = TextTable("Tree", header, list(_tree_rows(robot)))
    meshes = [x for x in [_mesh_fits(robot)] if x.rows]
    return Outcome(summary, [tree, *meshes, *(_dh(table, robot) for table in tables)], lines)


def _structure(robot: Robot) -> Iterator[str]:
    """Yield a line for each way in which the robot is not a fully actuated tree."""
    if robot.space.nv != len(robot.joint_names):
        yield f"q has {robot.space.nq} entries, and qd has {robot.space.nv}."
    if len(robot.actuated) < robot.space.nv:
        yield f"Actuated: {', '.join(robot.actuated) or 'no joint'}."
    for loop in robot.loops or ():
        if isinstance(loop, Loop):
            yield f"Loop {loop.name}: a {loop.kind} joins {loop.first} and {loop.second}."
        else:
            yield f"Loop {loop.name}: {loop.joint} follows {loop.leader or 'a constant'}."
    if robot.world:
        yield f"World: {', '.join(shape.type for shape in robot.world.shapes)}."
    if robot.keyframes:
        yield f"Keyframes: {', '.join(robot.keyframes)}."


def _mesh_fits(robot: Robot) -> TextTable:
    """Return the primitive that stands for each mesh in contact, and how closely it does."""
    rows = []
    for link, shapes in stated_shapes(robot).items():
        for fit in (fitted(shape) for shape in shapes if shape.type is ShapeType.MESH):
            if fit is None:
                rows.append([link, "unreadable", "", ""])
                continue
            size = " × ".join(f"{1000 * x:.0f}" for x in fit.shape.size)
            rows.append([link, fit.shape.type.value, size, f"{1000 * fit.error:.1f}"])
    header = ("link", "shape", "size [mm]", "largest distance from the convex hull [mm]")
    return TextTable("Meshes, as they touch a world", header, rows, text_columns=2)


def _text(value: Value) -> str:
    if isinstance(value, str):
        return value
    return to_text(value) if "pi" in to_text(value) else f"{value + 0.0:.6g}"


def _texts(values: Iterable[Value]) -> str:
    return ", ".join(map(_text, values))


def _tree_rows(robot: Robot) -> Iterator[list[str]]:
    """Only a branch indents, so that a long chain stays narrow."""
    pending: list[tuple[Link, Joint | None, str, str]] = [(robot.tree.base.links[0], None, "", "")]
    while pending:
        link, joint, lead, indent = pending.pop()
        weight = link.inertial
        mass = [_text(weight.mass), _texts(weight.com)] if weight != Inertial() else ["", ""]
        yield [lead + link.name, *_joint_cells(joint), *mass]
        children = [j for j in robot.joints if j.parent == link.name]
        for i, child in enumerate(reversed(children)):
            marks = ("", "") if len(children) == 1 else ("├ ", "│ ") if i else ("└ ", "  ")
            pending.append((robot.link(child.child), child, indent + marks[0], indent + marks[1]))


def _joint_cells(joint: Joint | None) -> list[str]:
    if joint is None or not joint.moves:
        return [joint.name, "fixed", "", ""] if joint else [""] * 4
    bounds = ["" if x is None else _text(x) for x in (joint.limits.lower, joint.limits.upper)]
    kind = f"mimics {joint.mimic.joint}" if joint.mimic else joint.type.value
    axis = "" if joint.has_quaternion else _texts(joint.axis)
    return [joint.name, kind, axis, " to ".join(bounds) if any(bounds) else ""]


def _dh(table: DHTable, robot: Robot) -> TextTable:
    title = f"{table.convention.capitalize()} DH table: {_MOTIONS[table.convention]}"
    if table.base != Pose():
        title += f", from xyz ({_texts(table.base.xyz)}), rpy ({_texts(table.base.rpy)})"
    rows = []
    for name, parent, row in table.named_rows():
        cells = {key: _text(getattr(row, key)) for key in ("alpha", "a", "d", "theta", "beta")}
        if row.type is not JointType.FIXED:
            key = "d" if row.type is JointType.PRISMATIC else "theta"
            q = f"q{robot.joint_names.index(name) + 1}" if name in robot.joint_names else "q"
            cells[key] = q if cells[key] == "0" else f"{q} + {cells[key]}".replace("+ -", "- ")
        rows.append([name, parent, *cells.values()])
    return TextTable(title, ("row", "after", "alpha", "a", "d", "theta", "beta"), rows)
