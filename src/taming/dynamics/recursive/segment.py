"""A body and its joint, as the recursions take them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from taming.algebra.spatial import Inertia, Scalar, Spatial, Transform, Vec, dot
from taming.dynamics.recursive.placement import Placement
from taming.model.tree import BASE


@dataclass(frozen=True)
class Segment:
    """A body at q, in a frame B whose origin is on its joint's axis.

    Attributes:
        inertia: About B's origin. It may be regrouped: no real body's, though all of them together
            give the real torques.
        loads: More mass, as centres and inertias about those. What holds symbols is kept so, since
            moving it to the origin would take operations in every call.
        heft: About the most inertia that the joint can drive, as a measure of rounding errors.
    """

    parent: int
    turns: bool
    axis: Vec
    X_PB: Placement
    inertia: Inertia
    loads: Sequence[tuple[Vec, Inertia]] = ()
    heft: float = 0.0

    @property
    def screw(self) -> Spatial:
        return Spatial(angular=self.axis) if self.turns else Spatial(linear=self.axis)

    @cached_property
    def whole_inertia(self) -> Inertia:
        moved = (Transform(translation=at).inertia_in_parent(load) for at, load in self.loads)
        return sum(moved, self.inertia)

    def effort(self, F: Spatial) -> Scalar:
        """Return the part of a wrench that the joint has to supply."""
        return dot(self.axis, F.angular if self.turns else F.linear)


def ancestry(segments: Sequence[Segment], i: int) -> Iterator[int]:
    """Yield segment i, its parent, and so on down to the base, which is left out."""
    while i != BASE:
        yield i
        i = segments[i].parent
