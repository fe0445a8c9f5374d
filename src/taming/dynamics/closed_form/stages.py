"""Writes each stage of a derivation to a file of its own."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import sympy

from taming.algebra.exact.sympy_form import to_sympy
from taming.algebra.exact.typesetting import MathPrinter, SheetSection, entries
from taming.dynamics.closed_form.equations import Equations
from taming.dynamics.closed_form.manipulator_form import motion_section, term_sections
from taming.kinematics.dh.tables import dh_geometry
from taming.model.dh_table import Convention
from taming.model.link import Inertial
from taming.support.files import write_text


def write_steps(eq: Equations, folder: Path, dh: bool, latex: bool, digits: int) -> None:
    """Write a file for each stage, numbered in the order of the derivation."""
    printer = MathPrinter(digits, (eq.qdd, eq.qd))
    links = _links_of_interest(eq)
    energies = (sympy.Symbol("T"), eq.kinetic_energy), (sympy.Symbol("U"), eq.potential_energy)
    jacobian = ["Rows 1 to 3 give its angular velocity, and 4 to 6 its origin's, in world axes."]
    stages = {
        "dh_table" if dh else "screws": list(_dh_rows(eq) if dh else _screws(eq)),
        "transforms": [
            SheetSection(f"Pose of {x}", (), entries("X", eq.pose(x)[:3, :])) for x in links
        ],
        "jacobians": [
            SheetSection(f"Jacobian of {x}", jacobian, entries("J", eq.jacobian(x))) for x in links
        ],
        "energies": [SheetSection("Kinetic and potential energy", (), energies)],
        **{name: [section] for name, section in term_sections(eq).items()},
        "motion": [motion_section(eq)],
    }
    for i, (name, sections) in enumerate(stages.items(), 1):
        text = (printer.latex if latex else printer.text)([eq.header, *sections])
        write_text(folder / f"{i}_{name}.{'tex' if latex else 'txt'}", text)


def _links_of_interest(eq: Equations) -> list[str]:
    """Return the moving links that have mass, or end a chain."""
    carriers = {joint.parent for joint in eq.robot.joints}
    links = (link for body in eq.robot.tree.bodies if body.is_rigid_body for link in body.links)
    return [x.name for x in links if x.inertial != Inertial() or x.name not in carriers]


def _dh_rows(eq: Equations) -> Iterator[SheetSection]:
    table = dh_geometry(eq.robot, Convention.MODIFIED)
    note = "Each row is Tx(a) Rx(alpha) Ry(beta) Rz(theta) Tz(d), with its joint at zero."
    base = zip(
        ("x", "y", "z", "roll", "pitch", "yaw"), (*table.base.xyz, *table.base.rpy), strict=True
    )
    yield SheetSection("Modified DH table, and its base", [note], [_pair(*item) for item in base])
    for name, parent, row in table.named_rows():
        values = [_pair(key, getattr(row, key)) for key in ("alpha", "a", "d", "theta", "beta")]
        yield SheetSection(f"{name}: {row.type}, after {parent}", (), values)


def _pair(name: str, value: Any) -> tuple[Any, Any]:
    return sympy.Symbol(name), to_sympy(value)


def _screws(eq: Equations) -> Iterator[SheetSection]:
    """Read each axis off its child link's pose at home: v = p × ω, or the direction of a slide."""
    home = dict(zip(eq.q, map(int, eq.robot.space.neutral()), strict=True))
    note = "Screw axes (omega, v) and the links' home poses, in the world, with every q at zero."
    yield SheetSection("Product of exponentials", [note])
    for joint, link in ((body.joint, body.whole.child) for body in eq.robot.tree.bodies):
        X = eq.pose(link).subs(home)[:3, :]
        axis = X[:, :3] * sympy.Matrix([to_sympy(x) for x in joint.axis])
        screw = [*axis, *X[:, 3].cross(axis).expand()] if joint.turns else [0, 0, 0, *axis]
        yield SheetSection(joint.name, (), entries("S", sympy.Matrix(screw)) + entries("X", X))
