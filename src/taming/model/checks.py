"""Physical checks of a robot: impossible values are errors, and doubtful ones are diagnostics."""

from collections.abc import Iterator
from typing import NamedTuple

from taming.errors import ModelError
from taming.model.link import Link
from taming.model.tree import KinematicTree
from taming.support.arguments import Array


class Diagnostic(NamedTuple):
    """Something in a description that is usable, but may not be what its author meant."""

    message: str
    part: tuple[str, str] | None = None  # ("link" or "joint", its name)
    line: int | None = None


def _moments(link: Link) -> Array | None:
    values = (*link.inertial.inertia, *link.inertial.rpy)
    if not any(link.inertial.inertia) or any(isinstance(x, str) for x in values):
        return None
    return link.inertial.principal()[0]


def refuse_impossible(tree: KinematicTree) -> None:
    for group in (tree.base, *tree.bodies):
        for link in group.links:
            _refuse_link(link, moving=group is not tree.base)
    for joint in (body.joint for body in tree.bodies):
        for name, value in joint.drive:
            if name != "rest" and isinstance(value, float) and value < 0:
                raise ModelError(
                    f"joint {joint.name!r} has a negative {name}, {value:g}. Make it zero or more.",
                    ("joint", joint.name),
                )


def _refuse_link(link: Link, moving: bool) -> None:
    mass, moments = link.inertial.mass, _moments(link)
    if isinstance(mass, float) and mass < 0:
        raise ModelError(
            f"link {link.name!r} has a negative mass, {mass:g} kg. Make it zero or more.",
            ("link", link.name),
        )
    # Rounding in a file can leave a thin rod's smallest moment just below zero.
    if moving and moments is not None and moments[0] < -max(1e-2 * moments[2], 1e-12):
        raise ModelError(
            f"link {link.name!r} has a negative principal moment of inertia, {moments[0]:g} kg m². "
            "Check the signs and the order of its inertia's entries.",
            ("link", link.name),
        )


def diagnose_model(tree: KinematicTree) -> Iterator[Diagnostic]:
    loaded = tree.loaded()
    for i, body in enumerate(tree.bodies):
        joint, limits = body.joint, body.joint.limits
        is_idle = i not in loaded and not joint.mimic and not joint.drive.rotor_inertia
        if is_idle and body.is_rigid_body:
            message = f"joint {body.whole.name!r} moves no mass, so it has no forward dynamics."
            yield Diagnostic(message, ("joint", body.whole.name))
        elif body.is_rigid_body and body.whole.has_quaternion and _is_bare(tree, i):
            message = (
                f"link {joint.child!r}, on the {body.whole.type} joint {body.whole.name!r}, has no "
                "inertia and carries just one joint, so there are no forward dynamics. Give it an "
                "<inertial>, or add one with with_payload(...)."
            )
            yield Diagnostic(message, ("joint", body.whole.name))
        if limits.lower is not None and limits.upper is not None and limits.lower > limits.upper:
            message = f"joint {joint.name!r} has a lower limit above its upper limit."
            yield Diagnostic(message, ("joint", joint.name))
        for link in body.links:
            moments = _moments(link)
            if moments is not None and moments[0] + moments[1] < moments[2] * (1 - 1e-6):
                yield Diagnostic(
                    f"link {link.name!r} has an inertia that no rigid body has: its principal "
                    f"moments {', '.join(f'{x:.3g}' for x in moments)} break the triangle "
                    "inequality. It is used as written.",
                    ("link", link.name),
                )


def _is_bare(tree: KinematicTree, i: int) -> bool:
    """Return whether body i can turn against the one joint that it carries, and move nothing."""
    body, children = tree.bodies[i], [x.joint for x in tree.bodies if x.parent == i]
    if len(children) != 1 or body.joint.drive.rotor_inertia or children[0].drive.rotor_inertia:
        return False
    return not any(link.inertial.mass or any(link.inertial.inertia) for link in body.links)
