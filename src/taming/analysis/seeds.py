"""Starts for Newton's method, from which it reaches every periodic point in a range."""

import numpy as np
from numpy.typing import NDArray

from taming.analysis.shooting import Shooting
from taming.compiler.arguments import Array
from taming.errors import TooLargeError
from taming.systems.iteration import iterate

_PIECES = 8
_MOST_NODES = 2_000_000
_IMAGES = 12


def scan(shooting: Shooting, box: Array, count: int) -> Array:
    """Return a start beside each root of g(x) = fⁿ(x) - x, for a map of one state.

    A piece of the range is split while its ends meet different fates, or while g could reach zero
    in it and is not yet nearly straight. So two roots about to meet in a fold are told apart, and
    a root is found however near it lies to a singular edge.
    """
    nodes = _measure(shooting, _first_nodes(shooting, box, count))
    finest, noise = 4 * np.spacing(abs(box).max()), shooting.precision * abs(box).max()
    while True:
        x, g, slope, fate = nodes
        width = np.diff(x)
        split = ((np.diff(fate) != 0) | _unresolved(width, g, slope, noise)) & (width > finest)
        if not split.any():
            break
        if len(x) + _PIECES * split.sum() > _MOST_NODES:
            raise TooLargeError(
                f"The map folds too often in {shooting.period} steps to list its orbits. "
                "Narrow the bounds, or lower the period."
            )
        inner = x[:-1][split, None] + width[split, None] * np.arange(1, _PIECES) / _PIECES
        nodes = np.hstack([nodes, _measure(shooting, inner.ravel())])
        nodes = nodes[:, np.unique(nodes[0], return_index=True)[1]]
    left = np.flatnonzero(np.sign(g[:-1]) * np.sign(g[1:]) <= 0)
    return x[left + (abs(g[left + 1]) < abs(g[left])), None]  # type: ignore[no-any-return]


def scatter(shooting: Shooting, box: Array, count: int) -> Array:
    """Return points spread evenly over the box, and later images of them.

    The images gather on the attractors, where the orbits of long periods are.
    """
    n = len(box)
    root = max(np.roots([1, *[0] * (n - 1), -1, -1]).real)  # Its powers make an even lattice.
    shares = (0.5 + np.outer(np.arange(count), root ** -np.arange(1.0, n + 1))) % 1
    lattice = box[:, 0] + shares * (box[:, 1] - box[:, 0])
    images = Shooting(shooting.system, _IMAGES, shooting.tol).points(lattice)
    later = images[np.arange(count), 1 + np.arange(count) % (_IMAGES - 1)]
    return np.vstack([lattice, later[np.isfinite(later).all(-1)]])


def _first_nodes(shooting: Shooting, box: Array, count: int) -> Array:
    """Return an even grid that crowds towards both ends, and for long periods its images too."""
    (low, high), crowd = box[0], 0.5 ** np.arange(4, 50, 0.25)
    x = low + (high - low) * np.concatenate([np.linspace(0, 1, count), crowd, 1 - crowd])
    if shooting.period > 1:
        images = iterate(shooting.system, x[:, None], 2, keep=2, tol=shooting.tol).states
        x = np.append(x, images[(low < images) & (images < high)])
    return np.unique(x)


def _measure(shooting: Shooting, x: Array) -> Array:
    """Return the rows x, g, g' and a number for how and when the run ended."""
    shot = shooting(x[:, None])
    fate = shot.report.code + len(shot.report.reasons) * shot.report.t
    return np.array([x, shot.residual[:, 0], shot.jacobian[:, 0, 0] - 1, fate])


def _unresolved(width: Array, g: Array, slope: Array, noise: float) -> NDArray[np.bool_]:
    with np.errstate(all="ignore"):
        rises = np.array([width * slope[:-1], np.diff(g), width * slope[1:]])
        steepest = abs(rises).max(0)
        within_reach = np.minimum(abs(g[:-1]), abs(g[1:])) < 2 * steepest
        return within_reach & (np.ptp(rises, axis=0) > 0.3 * steepest + noise)  # type: ignore[no-any-return]
