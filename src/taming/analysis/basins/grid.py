"""Basins of attraction: the fate of every start on a grid, and how mixed the fates are."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, TypeAlias, Unpack

import numpy as np
from numpy.typing import ArrayLike, NDArray

from taming.analysis.orbits.search import Orbit
from taming.errors import InputError, suggestion
from taming.plotting.display import as_png, axes_or_new
from taming.support.arguments import Array, positive, real_array, states, whole_number
from taming.support.memory import require_memory
from taming.systems.ensemble import Options
from taming.systems.formula import by_name
from taming.systems.iteration import Iterates, iterate
from taming.systems.system import Map, require_system

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Attractors: TypeAlias = Orbit | Sequence[Orbit | ArrayLike]
"""Each is a stable orbit, or points (m, n) that cover it."""

Labels: TypeAlias = NDArray[np.int64]

FAILED = -1
RADIUS = 1e-3


@dataclass(frozen=True)
class Entropy:
    """The basin entropy of Daza and others (2016): how uncertain a fate is, within a small box.

    Attributes:
        basin: The mean of -Σ p ln p over all boxes, where p is each fate's share of the box.
        boundary: The mean over the boxes that hold several fates. Above ln 2, the boundary is
            fractal; but with only two fates it cannot get there.
        basin_error, boundary_error: The standard errors of these means.
    """

    basin: float
    basin_error: float
    boundary: float
    boundary_error: float


@dataclass(frozen=True)
class Basins:
    """The fate of each start. The arrays have one dimension for each of `axes`, in order.

    Attributes:
        labels: -1 after a failure; else the number of the attractor reached; else, for a survivor
            that is near none of them, the number of attractors. So with none, a survivor has 0.
        steps: How many steps it survived.
        code: Why it ended, as an index into `reasons`.
    """

    axes: dict[str, Array] = field(repr=False)
    labels: Labels = field(repr=False)
    steps: Labels = field(repr=False)
    code: Labels = field(repr=False)
    reasons: tuple[str, ...]
    system: Map = field(repr=False)
    _attractors: int = field(repr=False)

    @property
    def survives(self) -> NDArray[np.bool_]:
        return np.not_equal(self.labels, FAILED)

    @property
    def reason(self) -> NDArray[np.str_]:
        """The name of each failure, or "completed"."""
        return np.array(self.reasons)[self.code]

    @property
    def fractions(self) -> dict[int, float]:
        """Each label's share of the starts."""
        labels, counts = np.unique(self.labels, return_counts=True)
        return dict(zip(labels.tolist(), (counts / self.labels.size).tolist(), strict=True))

    def entropy(self, box: int = 5) -> Entropy:
        """Return the basin entropy for boxes of `box` starts along each axis."""
        return basin_entropy(self.labels, box)

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Colour each start by its fate, with the first axis along x, and return the axes."""
        from taming.analysis.basins.plots import plot_fates

        if len(self.axes) not in (1, 2):
            raise InputError(
                f"A picture shows one axis or two, and this grid has {len(self.axes)}. "
                "Give lists for one or two names, and a number for each of the others."
            )
        return plot_fates(axes_or_new(ax), self.system, self.axes, self.labels, self._attractors)

    def _repr_png_(self) -> bytes | None:
        return as_png(self) if len(self.axes) in (1, 2) else None


def basins(
    system: Map,
    grid: Mapping[str, ArrayLike],
    steps: int = 50,
    *,
    attractors: Attractors = (),
    radius: float = RADIUS,
    **options: Unpack[Options],
) -> Basins:
    """Apply a map `steps` times to every start on a grid, and tell where each one goes.

    Args:
        system: Any map, or the return map of a hybrid system.
        grid: Values for every state, and for any parameters. A list is an axis; a number is fixed.
        steps: Enough for a start to fail or to settle.
        attractors: Those to tell apart. With none, the fates are to fail and to survive.
        radius: How near to an attractor a start must end.
        **options: `tol`, `threads` and `progress`.
    """
    given = _checked(system, grid)
    axes = {name: values for name, values in given.items() if values.ndim}
    shape = tuple(map(len, axes.values()))
    what = f"A grid of {' × '.join(map(str, shape))} starts"
    require_memory(math.prod(shape) * (len(given) + 30.0), what, "Take fewer, or run a scene.")
    mesh = np.meshgrid(*axes.values(), indexing="ij")
    columns = given | {name: values.ravel() for name, values in zip(axes, mesh, strict=True)}
    starts = np.column_stack(np.broadcast_arrays(*(columns.pop(x) for x in system.states)))
    starts = np.broadcast_to(starts, (math.prod(shape), len(system.states)))
    options["parameters"] = {**(options.get("parameters") or {}), **columns}
    run = iterate(system, starts, whole_number(steps, "steps", 1), **options)
    results = (
        label_fates(system, run, attractors, radius),
        run.report.t.astype(np.int64),
        run.report.code,
    )
    labels, survived, code = (x.reshape(shape) for x in results)
    count = 1 if isinstance(attractors, Orbit) else len(attractors)
    return Basins(axes, labels, survived, code, run.report.reasons, system, count)


def label_fates(system: Map, run: Iterates, attractors: Attractors, radius: float) -> Labels:
    """Return the label of each run, as `Basins` defines it."""
    attractors = [attractors] if isinstance(attractors, Orbit) else attractors
    labels = np.where(run.report.ok, len(attractors), FAILED)
    positive(radius, "radius")
    if len(attractors):
        from scipy.spatial import KDTree

        n, ends = len(system.states), _unrolled(system, run.final[run.report.ok])
        clouds = [states(getattr(x, "points", x), "An attractor", n) for x in attractors]
        points = [_unrolled(system, cloud.reshape(-1, n)) for cloud in clouds]
        owner = np.repeat(np.arange(len(points) + 1), [*map(len, points), 1])
        nearest = KDTree(np.vstack(points)).query(ends, distance_upper_bound=radius)[1]
        labels[run.report.ok] = owner[nearest]
    return labels


def basin_entropy(labels: Labels, box: int = 5) -> Entropy:
    """Return the entropy of a grid of labels. Starts that fill no whole box are left out."""
    box = whole_number(box, "box", 2)
    if not labels.ndim or min(labels.shape) < box:
        raise InputError(f"A box of {box} starts a side does not fit a grid of {labels.shape}.")
    fitted = labels[tuple(slice(size // box * box) for size in labels.shape)]
    boxes = fitted.reshape([x for size in fitted.shape for x in (size // box, box)])
    inner = tuple(range(1, boxes.ndim, 2))
    shares = np.array([(boxes == fate).mean(inner).ravel() for fate in np.unique(boxes)])
    entropy = (shares * np.log(1 / np.where(shares > 0, shares, 1))).sum(0)
    return Entropy(*_mean(entropy), *_mean(entropy[entropy > 0]))


def _mean(values: Array) -> tuple[float, float]:
    if not len(values):
        return 0.0, 0.0
    return float(values.mean()), float(values.std() / math.sqrt(len(values)))


def _unrolled(system: Map, points: Array) -> Array:
    """Put each angle on a unit circle, so that a whole turn is no distance."""
    angles = points[:, list(system.angle_indices)]
    return np.hstack([np.delete(points, system.angle_indices, 1), np.cos(angles), np.sin(angles)])


def _checked(system: Map, grid: Mapping[str, ArrayLike]) -> dict[str, Array]:
    require_system(system, Map, "basins")
    if not isinstance(grid, Mapping):
        raise InputError("basins takes a map, and a grid like {'x': [0.0, 0.1], 'y': 0.0}.")
    given = {name: real_array(values, name) for name, values in by_name(grid).items()}
    for name, values in given.items():
        if name not in (known := [*system.states, *system.parameters]):
            raise InputError(f"No state or parameter is called {name!r}. {suggestion(name, known)}")
        if values.ndim > 1 or not values.size:
            raise InputError(f"{name} must be a number or a list of some, not {values.shape}.")
    if missing := [name for name in system.states if name not in given]:
        raise InputError(f"The grid gives no value for {', '.join(missing)}. Add one, or a list.")
    return given
