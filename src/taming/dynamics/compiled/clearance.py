"""The methods of `Dynamics` that measure how close a robot is to a collision."""

import itertools
from collections.abc import Iterable
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from taming.dynamics import quantities
from taming.dynamics.compiled.base import CompiledModel, is_traced
from taming.dynamics.parameters import ParameterValues
from taming.kinematics.clearance import Pair, least, pairs_of
from taming.model.collision_shapes import in_world
from taming.model.world import World
from taming.support.arguments import Array

_POSES_TRIED, _ALWAYS = 256, 0.9


class Distances:
    """The distances within one world: between `pairs`, of which only some are `counted`.

    Two links that overlap in nearly every pose are built so, and are not counted.
    """

    def __init__(self, model: CompiledModel, world: World, between_links: bool) -> None:
        self._model = model.reformulated(
            robot=in_world(model.formulation.robot, world, every_link=True)
        )
        self._all = tuple(pairs_of(robot := self._model.robot, between_links))
        self._counted = np.array([isinstance(other, int) for _, other in self._all], bool)
        if not self._counted.all():
            poses = robot.space.random(0, _POSES_TRIED)
            unknown = {k: 1.0 for k, x in self._model.parameters.items() if x is None}
            found = self._model.kernels(unknown)[quantities.DISTANCES, self._all](poses)
            self._counted |= (found < 0).mean(axis=0) < _ALWAYS
        self.pairs: tuple[Pair, ...] = tuple(itertools.compress(self._all, self._counted))

    def each(self, q: ArrayLike, parameters: ParameterValues = None) -> Array:
        """Return the distance of each of `pairs`."""
        if is_traced(q):
            return self.traced(q, self.pairs, parameters)
        if not self._all:
            return np.empty((*self._model.robot.space.normalize(q).shape[:-1], 0))
        return self._model.kernels(parameters)[quantities.DISTANCES, self._all](q)[
            ..., self._counted
        ]

    def traced(
        self, q: ArrayLike, pairs: Iterable[Pair], parameters: ParameterValues = None
    ) -> Array:
        """Return the distances of some of the pairs, for a traced q."""
        return self._model.inlined((quantities.DISTANCES, tuple(pairs)), q, parameters)

    def gradient(self, q: ArrayLike, parameters: ParameterValues = None) -> Array:
        """Return the gradient of the least distance."""
        if not self.pairs:
            return np.zeros((*self.each(q).shape[:-1], self._model.robot.space.nv))
        return self._model.kernels(parameters)[quantities.CLEARANCE_GRADIENT, self.pairs](q)


class Clearance(CompiledModel):
    """The least distance to a world, and between links."""

    def clearance(
        self,
        q: ArrayLike,
        world: World | None = None,
        *,
        between_links: bool = True,
        parameters: ParameterValues = None,
    ) -> Array:
        """Return the least distance of any moving link from `world`, or from another link [m].

        It is negative where shapes overlap, and infinite if nothing can collide. Links that one
        joint joins are not compared, nor are two that overlap in nearly every pose. Every link
        with a shape counts, whatever the world's `touching` is.

        Args:
            between_links: Whether the distances between links count.
        """
        found = self.distances(world, between_links).each(q, parameters)
        if is_traced(q) and len(found):
            return least(found)  # type: ignore[return-value]
        return np.min(found, axis=-1, initial=np.inf)  # type: ignore[no-any-return]

    def clearance_gradient(
        self,
        q: ArrayLike,
        world: World | None = None,
        *,
        between_links: bool = True,
        parameters: ParameterValues = None,
    ) -> Array:
        """Return the derivative of `clearance` by q, with an entry for each velocity."""
        return self.distances(world, between_links).gradient(q, parameters)

    def distances(self, world: World | None, between_links: bool = True) -> Distances:
        """Return the distances in a world, which are kept for the next call."""
        key = World() if world is None else world, between_links
        if not isinstance(key[0], World) or key not in self._distances:
            self._distances[key] = Distances(self, *key)
        return self._distances[key]

    @cached_property
    def _distances(self) -> dict[tuple[World, bool], Distances]:
        return {}
