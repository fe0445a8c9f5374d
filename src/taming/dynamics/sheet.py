"""The sections of a sheet of equations."""

from __future__ import annotations

from typing import TYPE_CHECKING

from taming.algebra.typesetting import Section, entries

if TYPE_CHECKING:
    from taming.dynamics.equations import Equations


def heading(eq: Equations) -> Section:
    positions = zip(eq.robot.joint_names, eq.joint_positions, strict=True)
    joints = "; ".join(f"{name} is at {position}" for name, position in positions)
    return Section(eq.robot.name, [f"{joints}.", "Entries that are zero are left out."])


def terms(eq: Equations) -> dict[str, Section]:
    sections = {
        "M": Section("Mass matrix, which is symmetric", (), entries("M", eq.M, symmetric=True)),
        "C": Section("Coriolis matrix", (), entries("C", eq.C)),
        "G": Section("Gravity torque", (), entries("G", eq.G)),
    }
    if any(eq.F):
        sections["F"] = Section("Friction and springs", (), entries("F", eq.F))
    return sections


def motion(eq: Equations) -> Section:
    return Section("Equations of motion", (), [*zip(eq.tau, eq.torque, strict=True)])


def sheet(eq: Equations) -> list[Section]:
    """The whole equations only repeat the matrices, so they are given where they are short."""
    return [heading(eq), *terms(eq).values(), *([motion(eq)] if len(eq.q) <= 3 else [])]
