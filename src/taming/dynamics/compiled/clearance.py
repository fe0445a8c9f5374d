"""The methods of `Dynamics` that measure how close a robot is to a collision."""

import itertools
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache, cached_property, partial

import numpy as np
from numpy.typing import ArrayLike

from taming.algebra.graph import Term
from taming.algebra.graph.function import trace
from taming.compiler.kernel import Request, compile_function
from taming.dynamics import quantities
from taming.dynamics.compiled.base import CompiledModel, is_traced
from taming.dynamics.kernels import KernelTable
from taming.dynamics.parameters import ParameterValues
from taming.kinematics.clearance import Pair, nearest, pairs_of, parts_of
from taming.kinematics.solids import SOLID_VALUES, Kind, Solid, least
from taming.model.collision_shapes import in_world
from taming.model.robot import Robot
from taming.model.world import World
from taming.support.arguments import Array

_POSES_TRIED, _ALWAYS = 256, 0.9
_ROWS_AT_ONCE = 20_000  # Poses times pairs of shapes. This bounds the memory of a long batch.


class Distances:
    """The distances within one world: one for each of `pairs`.

    Two links that overlap in nearly every pose are built so, and are left out. One kernel places
    the shapes, and each two of them are then a row for the kernel of their kinds. A single kernel
    for everything would take a minute to compile.
    """

    def __init__(self, model: CompiledModel, world: World, between_links: bool) -> None:
        self._model = model.reformulated(
            robot=in_world(model.formulation.robot, world, every_link=True)
        )
        robot = self._model.robot
        self._unused = dict.fromkeys(_symbols_of_materials(robot), 0.0)
        self._measure(pairs_of(robot, between_links))
        counted = np.array([isinstance(other, int) for _, other in self.pairs], bool)
        if not counted.all():
            unknown = {k: 1.0 for k, x in self._model.parameters.items() if x is None}
            found = self.each(robot.space.random(0, _POSES_TRIED), unknown)
            counted |= (found < 0).mean(axis=0) < _ALWAYS
            self._measure(itertools.compress(self.pairs, counted))

    def each(self, q: ArrayLike, parameters: ParameterValues = None) -> Array:
        """Return the distance of each of `pairs`."""
        if is_traced(q):
            return self.traced(q, self.pairs, parameters)
        if not self.pairs:
            return np.empty((*self._model.robot.space.normalize(q).shape[:-1], 0))
        return self._reduced(
            q, parameters, lambda x: np.minimum.reduceat(x[..., 0], self._firsts, 1)
        )

    def traced(
        self, q: ArrayLike, pairs: Iterable[Pair], parameters: ParameterValues = None
    ) -> Array:
        """Return the distances of some of the pairs, for a traced q."""
        return self._model.inlined((quantities.DISTANCES, tuple(pairs)), q, parameters)

    def gradient(self, q: ArrayLike, parameters: ParameterValues = None) -> Array:
        """Return the gradient of the least distance: how the nearest points move apart."""
        if not self.pairs:
            return np.zeros((*self.each(q).shape[:-1], self._model.robot.space.nv))

        def closest(found: Array) -> Array:
            which = found[..., 0].argmin(axis=1)
            return np.column_stack([which, found[np.arange(len(found)), which, 1:]])

        which, normal, point = np.split(self._reduced(q, parameters, closest), [1, 4], axis=-1)
        sides, kernels = self._sides[which[..., 0].astype(int)], self._kernels(parameters)
        gradient = np.zeros((*which.shape[:-1], self._model.robot.space.nv), self._model.dtype)
        for part in np.unique(sides):
            if (link := self._parts[part].link) is not None:
                force = normal * ((sides == part) @ [1, -1])[..., None]
                arm = point - kernels[quantities.POSE, link](q)[..., :3, 3]
                wrench = np.concatenate([np.cross(arm, force), force], axis=-1)[..., None, :]
                gradient += (wrench @ kernels[quantities.JACOBIAN, link, "world"](q))[..., 0, :]
        return gradient

    def _kernels(self, parameters: ParameterValues) -> KernelTable:
        """Return the kernels. A friction or a restitution needs no value here."""
        if self._unused and isinstance(parameters, Mapping | None):
            parameters = {**self._unused, **(parameters or {})}
        return self._model.kernels(parameters)

    def _measure(self, pairs: Iterable[Pair]) -> None:
        """List each two shapes of the pairs, and group them by their kinds."""
        self.pairs: tuple[Pair, ...] = tuple(pairs)
        robot = self._model.robot
        by_pair = [list(parts_of(robot, pair)) for pair in self.pairs]
        every = list(itertools.chain(*by_pair))
        self._firsts = np.cumsum([0, *map(len, by_pair[:-1])])
        self._parts = tuple(dict.fromkeys(itertools.chain(*every)))
        numbers = {part: i for i, part in enumerate(self._parts)}
        self._sides = np.array([[numbers[a], numbers[b]] for a, b in every], int)
        self._by_kinds: dict[tuple[Kind, Kind], list[int]] = defaultdict(list)
        for i, (a, b) in enumerate(every):
            self._by_kinds[a.kind(robot), b.kind(robot)].append(i)

    def _reduced(
        self, q: ArrayLike, parameters: ParameterValues, reduce: Callable[[Array], Array]
    ) -> Array:
        """Return `reduce` of the `nearest` of each two shapes, an array (poses, shapes, 7)."""
        solids = self._kernels(parameters)[quantities.SOLIDS, self._parts](q)
        rows, results = solids.reshape(-1, *solids.shape[-2:]), []
        for chunk in np.array_split(rows, 1 + len(rows) * len(self._sides) // _ROWS_AT_ONCE):
            found = np.empty((len(chunk), len(self._sides), 7), solids.dtype)
            for kinds, places in self._by_kinds.items():
                a, b = self._sides[places].T
                found[:, places] = _between(*kinds)(chunk[:, a], chunk[:, b])
            results.append(reduce(found))
        return np.concatenate(results).reshape(*solids.shape[:-2], results[0].shape[-1])


def _symbols_of_materials(robot: Robot) -> set[str]:
    """Return the symbols that stand only in the friction or restitution of the robot's world."""
    assert robot.world
    shapes = [x.replace(friction=0.0, restitution=0.0) for x in robot.world.shapes]
    return {*robot.parameters} - {*robot.replace(world=World(shapes)).parameters}


@cache
def _between(first: Kind, second: Kind) -> Callable[..., Array]:
    """Return the kernel for any two solids of these kinds. All robots and worlds share it."""

    def measure(a: Sequence[Term], b: Sequence[Term]) -> list[Term]:
        gap, normal, point = nearest(Solid.from_values(first, a), Solid.from_values(second, b))
        return [gap, *normal, *point]

    function = partial(trace, "nearest", measure, a=SOLID_VALUES, b=SOLID_VALUES)
    return compile_function(Request(function, f"nearest {first} {second}"))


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
