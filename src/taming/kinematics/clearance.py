"""The distances of a robot's links from the world and from each other."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from functools import reduce
from typing import TypeAlias

from taming.algebra.graph import Term, if_less
from taming.kinematics.mechanism import Mechanism
from taming.kinematics.solids import Solid, candidates, solid_of, solids_of
from taming.model.joint import JointType
from taming.model.robot import Robot
from taming.model.tree import BASE, ancestry

Pair: TypeAlias = tuple[str, str | int]
"""A link, and another link or the index of one of the world's shapes."""


def pairs_of(robot: Robot, between_links: bool = True) -> list[Pair]:
    """Return what could collide, for a robot that is `in_world` with every link.

    Neighbours are left out: links of one rigid body, and of the nearest one with shapes that
    carries it. So is the world against links that are fixed to it.
    """
    bodies = robot.tree.bodies
    groups = enumerate((robot.tree.base, *bodies), start=BASE)
    body_of = {link.name: i for i, body in groups for link in body.links if link.collisions}
    shaped = set(body_of.values())
    carrier = {
        i: next((k for k in ancestry(bodies, bodies[i].parent) if k in shaped), BASE)
        for i in shaped - {BASE}
    }

    def are_neighbours(a: int, b: int) -> bool:
        return a == b or (carrier.get(b) == a and bodies[b].whole.type is not JointType.FLOATING)

    obstacles = range(len(robot.world.shapes)) if robot.world else ()
    found: list[Pair] = [(x, k) for x, i in body_of.items() if i != BASE for k in obstacles]
    links = itertools.combinations(body_of, 2) if between_links else ()
    return found + [(a, b) for a, b in links if not are_neighbours(body_of[a], body_of[b])]


def distances(mechanism: Mechanism, pairs: Sequence[Pair]) -> list[Term]:
    """Return each pair's signed distance. For an overlap it is negative, and only a rough depth."""
    return [
        least(x.gap for a, b in _solids(mechanism, *pair) for x in candidates(a, b, False))
        for pair in pairs
    ]


def least(values: Iterable[Term]) -> Term:
    return reduce(lambda a, b: if_less(b, a, b, a), values)


def _solids(mechanism: Mechanism, link: str, other: str | int) -> Iterator[tuple[Solid, Solid]]:
    own = [solid for solid, _ in solids_of(mechanism, link)]
    if isinstance(other, int):
        assert mechanism.robot.world
        fixed = solid_of(mechanism.robot.world.shapes[other], mechanism.algebra)
        return ((solid, fixed) for solid in own)
    others = [solid.without_rims(inside=False) for solid, _ in solids_of(mechanism, other)]
    return itertools.product([solid.without_rims(inside=False) for solid in own], others)
