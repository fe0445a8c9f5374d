"""The distances of a robot's links from the world and from each other."""

import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple, TypeAlias

from taming.algebra.graph import Term
from taming.algebra.spatial import Transform
from taming.kinematics.mechanism import Mechanism
from taming.kinematics.solids import (
    Candidate,
    Kind,
    Solid,
    candidates,
    least,
    nearest_row,
    solid_of,
)
from taming.model.joint import JointType
from taming.model.link import Shape
from taming.model.robot import Robot
from taming.model.tree import BASE, ancestry

Pair: TypeAlias = tuple[str, str | int]
"""A link, and another link or the index of one of the world's shapes."""


class Part(NamedTuple):
    """A shape of a link, or of the world. A cylinder keeps its `rims` only against the world."""

    link: str | None
    number: int
    rims: bool

    def kind(self, robot: Robot) -> Kind:
        if self.link is None:
            assert robot.world
            return robot.world.shapes[self.number].type
        return self._solid(robot.link(self.link).collisions[self.number], Transform()).kind

    def placed(self, mechanism: Mechanism) -> Solid:
        if self.link is None:
            assert mechanism.robot.world
            return solid_of(mechanism.robot.world.shapes[self.number], mechanism.algebra)
        shape = mechanism.robot.link(self.link).collisions[self.number]
        X = mechanism.X_WL(self.link) @ shape.origin.transform(mechanism.algebra)
        return self._solid(shape, X)

    def _solid(self, shape: Shape, X: Transform) -> Solid:
        solid = Solid.of(shape, X)
        return solid if self.rims else solid.without_rims(inside=False)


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
        least(
            nearest(a.placed(mechanism), b.placed(mechanism)).gap
            for a, b in parts_of(mechanism.robot, pair)
        )
        for pair in pairs
    ]


def nearest(a: Solid, b: Solid) -> Candidate:
    """Return the distance between two solids, with the line along which it is measured."""
    best = nearest_row((x.gap, *x.normal, *x.point) for x in candidates(a, b, resting=False))
    return Candidate(best[0], best[1:4], best[4:])


def parts_of(robot: Robot, pair: Pair) -> Iterator[tuple[Part, Part]]:
    """Return each two shapes that a pair has, one of either side."""
    link, other = pair

    def parts(name: str) -> list[Part]:
        return [
            Part(name, k, isinstance(other, int)) for k in range(len(robot.link(name).collisions))
        ]

    others = [Part(None, other, True)] if isinstance(other, int) else parts(other)
    return itertools.product(parts(link), others)
