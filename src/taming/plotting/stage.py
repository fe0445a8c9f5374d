"""What a 3D view draws: rigid shapes, their poses in each frame, arrows, paths and a camera.

Nothing here knows of joints. All points and poses are in the world's frame.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from taming.plotting.meshes import MeshPart
from taming.support.arguments import Array

WORLD = ""
"""The `link` of a part that stands still, and whose vertices are in the world's frame."""

ELEVATION = 0.35  # [rad], of the camera at first.
ARROW_COLOR = "#c4161c"
_NEAR = 1.5  # What stands within this many radii of the motion is in view at first.
_FAR = 5.0  # The camera follows a robot that would otherwise be this many times smaller.


class Track(NamedTuple):
    """A point in each frame. A `planned` path is drawn whole, and any other up to the frame."""

    points: Array
    color: str
    planned: bool = False


class Motion(NamedTuple):
    """What moves, frame by frame.

    Attributes:
        poses: (frames, links, 3, 4), the top three rows of the pose of each of the stage's links.
        arrows: (frames, arrows, 2, 3), the tail and the head of each; NaN while it is hidden.
        tracks: The paths.
        arrow_colors: A colour for each arrow. Without them, all are `ARROW_COLOR`.
    """

    poses: Array
    arrows: Array
    tracks: Sequence[Track] = ()
    arrow_colors: Sequence[str] = ()

    def colors(self) -> list[str]:
        """Return each arrow's colour."""
        return list(self.arrow_colors) or [ARROW_COLOR] * self.arrows.shape[1]


class Following(NamedTuple):
    """The camera moves with the origin of the link of this index, which is at `start` at first.

    The grids move along by whole cells, whose edges are `cells`, (floors, 2, 3).
    """

    link: int
    start: Array
    cells: Array


class Stage(NamedTuple):
    """The shapes, and the view of them.

    Attributes:
        links: The names of the frames that move. Each part is on one of them, or on `WORLD`.
        center, radius: A ball that holds all that moves, and what stands close to it.
        axes: Three rows: the directions to the right, away from the camera, and up.
        floor: (lines, 2, 3), the ends of the lines of each floor's grid.
        following: None if the camera stands still.
    """

    links: Sequence[str]
    parts: Sequence[MeshPart]
    center: Array
    radius: float
    axes: Array
    floor: Array
    following: Following | None = None

    def at(self, poses: Array) -> "Stage":
        """Return the stage as the camera sees it in the frame with these poses."""
        if self.following is None:
            return self
        link, start, cells = self.following
        moved = poses[link, :, 3] - start
        shifts = np.einsum("fi,fij->fj", np.round(cells @ moved / (cells**2).sum(axis=2)), cells)
        each = np.repeat(shifts, len(self.floor) // max(len(cells), 1), axis=0)
        return self._replace(center=self.center + moved, floor=self.floor + each[:, None])

    def placed(self, poses: Array) -> list[MeshPart]:
        """Return the parts in the world's frame, for one frame's (links, 3, 4) poses."""
        X_WL = dict(zip(self.links, poses, strict=True)) | {WORLD: np.eye(4)}
        return [part.moved(X_WL[part.link], WORLD) for part in self.parts]


def set_stage(
    links: Sequence[str],
    parts: Sequence[MeshPart],
    motions: Sequence[Motion],
    R_WU: Array,
    floors: Sequence[Array],
    followed: str | None = None,
) -> Stage:
    """Aim the camera at all that moves. Up is the z axis of R_WU, and a grid lies on each floor.

    The camera follows the link `followed`. Without one, it follows only a robot that goes far.
    """
    corners = np.concatenate([_corners(links, parts, motion.poses) for motion in motions])
    ends = [motion.arrows.reshape(-1, 3) for motion in motions]
    ends += [track.points for motion in motions for track in motion.tracks]
    seen = np.concatenate([corners, *ends])
    link, close = _close_up(links, parts, motions, followed)
    follows = followed is not None or _ball(seen)[1] > _FAR * _ball(close)[1] > 0
    seen = close if follows else seen
    center, radius = _ball(seen)
    feet = [center - X[:3, 2] * ((center - X[:3, 3]) @ X[:3, 2]) for X in floors]
    fixed = np.vstack([center, *feet, *(part.vertices for part in parts if part.link == WORLD)])
    near = fixed[np.linalg.norm(fixed - center, axis=1) < _NEAR * radius]
    center, radius = _ball(np.concatenate([seen, near]))
    radius *= 1.3 if follows else 1.0  # Room for the arrows, and to see the ground go by.
    axes = _view_axes(corners[np.isfinite(corners).all(axis=1)], R_WU, floors)
    grids = [np.empty((0, 2, 3)), *(_floor(X_WG, center, radius) for X_WG in floors)]
    cells = _cell(radius) * np.reshape([X_WG[:3, :2].T for X_WG in floors], (-1, 2, 3))
    following = Following(link, motions[0].poses[0, link, :, 3], cells) if follows else None
    return Stage(links, parts, center, radius, axes, np.concatenate(grids), following)


def _close_up(
    links: Sequence[str], parts: Sequence[MeshPart], motions: Sequence[Motion], followed: str | None
) -> tuple[int, Array]:
    """Return the link to follow, and the moving parts' corners as seen while following it.

    By default that is the first link that moves.
    """
    moves = np.any([np.ptp(motion.poses, axis=0).any(axis=(1, 2)) for motion in motions], axis=0)
    drawn = [part for part in parts if part.link != WORLD]
    moving = [part for part in drawn if moves[links.index(part.link)]] or drawn
    link, corners = links.index(followed or moving[0].link), []
    for poses in (motion.poses.copy() for motion in motions):
        origins = poses[..., 3]
        poses[..., 3] = origins - origins[:, [link]] + motions[0].poses[0, link, :, 3]
        corners.append(_corners(links, moving, poses))
    return link, np.concatenate(corners)


def _ball(points: Array) -> tuple[Array, float]:
    points = points[np.isfinite(points).all(axis=1)]
    center = (points.min(axis=0) + points.max(axis=0)) / 2
    return center, float(np.linalg.norm(points - center, axis=1).max())


def _corners(links: Sequence[str], parts: Sequence[MeshPart], poses: Array) -> Array:
    """Return each moving part's outermost vertices, in about a hundred of the frames."""
    frames, points = np.linspace(0, len(poses) - 1, min(len(poses), 100), dtype=int), []
    for part in (part for part in parts if part.link != WORLD):
        X = poses[frames, links.index(part.link)]
        outer = part.vertices[[*part.vertices.argmin(axis=0), *part.vertices.argmax(axis=0)]]
        points.append((outer @ X[..., :3].mT + X[:, None, :, 3]).reshape(-1, 3))
    return np.concatenate(points)


def _view_axes(points: Array, R_WU: Array, floors: Sequence[Array]) -> Array:
    """Return axes that put the widest side of the points nearly across the view."""
    (xx, xy), (_, yy) = np.cov(R_WU.T[:2] @ points.T)
    angle = math.atan2(2 * xy, xx - yy) / 2 + 0.5
    for x, y, _ in (R_WU.T @ X_WG[:3, 2] for X_WG in reversed(floors)):
        if math.hypot(x, y) > 0.5:  # Face the first wall.
            angle = math.atan2(x, -y) + 0.7
    c, s = math.cos(angle), math.sin(angle)
    return np.asarray(np.array([[c, s, 0], [-s, c, 0], [0, 0, 1]]) @ R_WU.T)


def _cell(radius: float) -> float:
    """Return the side of a grid's cell: 1, 2 or 5 times a power of ten."""
    power = 10.0 ** math.floor(math.log10(radius / 2.5))
    return power * max(digit for digit in (1, 2, 5) if digit * power <= radius / 2.5 * 1.001)


def _floor(X_WG: Array, center: Array, radius: float) -> Array:
    """Return the ends of a grid's lines, on the part of the ground that is nearest to `center`."""
    R_WG, origin, step = X_WG[:3, :3], X_WG[:3, 3], _cell(radius)
    ticks = step * np.arange(-(count := math.ceil(radius / step)), count + 1.0)
    lines = np.array([[(x, ticks[0], 0), (x, ticks[-1], 0)] for x in ticks])
    middle = np.round((center - origin) @ R_WG / step) * step * (1, 1, 0)
    return np.asarray((np.concatenate([lines, lines[..., (1, 0, 2)]]) + middle) @ R_WG.T + origin)
