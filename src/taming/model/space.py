"""A robot's configuration space: how positions q and velocities q̇ are laid out, and related."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from taming.algebra import quaternions
from taming.algebra.lie import quaternion_exp, quaternion_log, quaternion_product, rotated
from taming.errors import InputError, suggestion
from taming.model.joint import Joint, JointType, axes_of, position_names
from taming.model.ranges import JointRanges
from taming.model.tree import KinematicTree
from taming.support.arguments import Array, batch_shape, stacked_states, whole_number

_CONJUGATE = np.array([1.0, -1.0, -1.0, -1.0])


class QuaternionJoint(NamedTuple):
    """The slices of q and of q̇ that hold a ball or a floating joint.

    Attributes:
        quaternion, position: Slices of q. A ball joint's `position` is empty.
        angular, linear: Slices of q̇. A ball joint's `linear` is empty.
    """

    joint: Joint
    quaternion: slice
    position: slice
    angular: slice
    linear: slice

    @property
    def floats(self) -> bool:
        return self.joint.type is JointType.FLOATING


class Space:
    """The positions q (`nq` numbers) and the velocities q̇ (`nv` numbers) of a robot.

    | Joint | q | q̇ |
    |---|---|---|
    | With one axis | the angle or the distance | its rate |
    | Planar | x, y and the angle | their rates |
    | Ball | the quaternion (w, x, y, z) | ω, along the child link's axes |
    | Floating | x, y, z, then the quaternion | ω and v, both along the child link's axes |

    Accelerations and torques are laid out as velocities are. Every method takes one state or a
    batch, whose leading axes broadcast.

    Attributes:
        nq: The length of q.
        nv: The length of q̇, which is the number of degrees of freedom of the tree.
        position_names: A name for each entry of q, such as "elbow" or "floating_base_qw".
        velocity_names: A name for each entry of q̇, such as "elbow" or "floating_base_wx".
    """

    def __init__(self, tree: KinematicTree) -> None:
        self.tree = tree
        self._slices: dict[str, tuple[slice, slice]] = {}
        self.nq = self.nv = 0
        rotations, flat = [], dict[int, int]()
        for joint in tree.independent:
            q = slice(self.nq, self.nq + len(position_names(joint)))
            v = slice(self.nv, self.nv + len(axes_of(joint)))
            self._slices[joint.name], self.nq, self.nv = (q, v), q.stop, v.stop
            if joint.has_quaternion:
                turn, spin = slice(q.stop - 4, q.stop), slice(v.start, v.start + 3)
                place, slide = slice(q.start, turn.start), slice(spin.stop, v.stop)
                rotations.append(QuaternionJoint(joint, turn, place, spin, slide))
            else:
                flat |= dict(zip(range(v.start, v.stop), range(q.start, q.stop), strict=True))
        self.position_names = tuple(x for joint in tree.independent for x in position_names(joint))
        self.velocity_names = tuple(axis.name for axis in tree.axes)
        self.quaternion_joints = tuple(rotations)
        self.flat_entries = flat  # For each velocity that is the rate of an entry of q, that entry.
        self._flat_v, self._flat_q = (np.array([*x], int) for x in (flat, flat.values()))

    def __repr__(self) -> str:
        return f"<Space with nq = {self.nq} and nv = {self.nv}>"

    def positions(self, joint: str) -> slice:
        """Return the slice of q that holds `joint`."""
        return self._find(joint)[0]

    def velocities(self, joint: str) -> slice:
        """Return the slice of q̇, q̈ and τ that holds `joint`."""
        return self._find(joint)[1]

    def neutral(self) -> Array:
        """Return the q at which no joint is displaced: zeros, and quaternions of no rotation."""
        q = np.zeros(self.nq)
        for part in self.quaternion_joints:
            q[part.quaternion] = quaternions.IDENTITY
        return q

    def normalize(self, q: ArrayLike) -> Array:
        """Return a copy of q with its quaternions at unit length.

        Raises:
            InputError: If a quaternion is zero or not finite.
        """
        result = stacked_states(q, "q", self.nq).copy()
        for part in self.quaternion_joints:
            turn = result[..., part.quaternion]
            with np.errstate(over="ignore"):
                size = np.vecdot(turn, turn)[..., None]
            if not (valid := (size > quaternions.SHORTEST) & (size < quaternions.LONGEST)).all():
                raise self.bad_quaternion(part, int(np.argmin(valid)) if turn.ndim > 1 else None)
            turn /= np.sqrt(size)
        return result

    def integrate(self, q: ArrayLike, v: ArrayLike) -> Array:
        """Return q moved by `v`, which is laid out as a velocity is. Without quaternions, q + v.

        A floating joint moves on R³ × SO(3): by the linear part along the axes that it has at q,
        and about the angular part as a rotation vector.
        """
        start, step = self.normalize(q), stacked_states(v, "v", self.nv)
        batch = batch_shape({"q": start.shape[:-1], "v": step.shape[:-1]})
        result = np.array(np.broadcast_to(start, (*batch, self.nq)))
        result[..., self._flat_q] += step[..., self._flat_v]
        for part in self.quaternion_joints:
            turn, change = start[..., part.quaternion], quaternion_exp(step[..., part.angular])
            result[..., part.quaternion] = quaternion_product(turn, change)
            if part.floats:
                result[..., part.position] += rotated(turn, step[..., part.linear])
        return result

    def difference(self, q0: ArrayLike, q1: ArrayLike) -> Array:
        """Return the shortest v for which `integrate(q0, v)` is q1."""
        start, end = self.normalize(q0), self.normalize(q1)
        batch = batch_shape({"q0": start.shape[:-1], "q1": end.shape[:-1]})
        if not self.quaternion_joints:
            return end - start
        v, moved = np.empty((*batch, self.nv)), end - start
        v[..., self._flat_v] = moved[..., self._flat_q]
        for part in self.quaternion_joints:
            back = start[..., part.quaternion] * _CONJUGATE
            turn = quaternion_product(back, end[..., part.quaternion])
            v[..., part.angular] = quaternion_log(turn)
            if part.floats:
                v[..., part.linear] = rotated(back, moved[..., part.position])
        return v

    def random(
        self, rng: np.random.Generator | int | None = None, count: int | None = None
    ) -> Array:
        """Return a random q, or `count` of them. Loops are not closed: see `Dynamics.assemble`.

        Joints stay within their limits, and within one turn or one metre near zero. Orientations
        are uniform over all rotations.
        """
        random = np.random.default_rng(rng)
        rows = whole_number(1 if count is None else count, "count")
        q = self.integrate(self.neutral(), JointRanges.of(self).sample(random, rows))
        for part in self.quaternion_joints:
            q[:, part.quaternion] = random.normal(size=(rows, 4))
        return self.normalize(q[0] if count is None else q)

    def per_position(self, values: NDArray[Any], otherwise: Any) -> NDArray[Any]:
        """Lay out values (..., nv) as q is, with `otherwise` at ball and floating joints."""
        result = np.full((*values.shape[:-1], self.nq), otherwise, values.dtype)
        result[..., self._flat_q] = values[..., self._flat_v]
        return result

    def per_velocity(self, values: NDArray[Any], otherwise: Any) -> NDArray[Any]:
        """Lay out values (..., nq) as q̇ is, with `otherwise` at ball and floating joints."""
        result = np.full((*values.shape[:-1], self.nv), otherwise, values.dtype)
        result[..., self._flat_v] = values[..., self._flat_q]
        return result

    @staticmethod
    def bad_quaternion(part: QuaternionJoint, row: int | None) -> InputError:
        """Return the error for a quaternion that is no rotation, in this row of a batch."""
        return InputError(
            f"The quaternion of joint {part.joint.name!r}, q[{part.quaternion.start}:"
            f"{part.quaternion.stop}], is zero or not finite"
            f"{'' if row is None else f', in row {row} of the batch'}. No rotation is "
            "(w, x, y, z) = (1, 0, 0, 0): start from robot.home or robot.space.neutral()."
        )

    def _find(self, joint: str) -> tuple[slice, slice]:
        if joint not in self._slices:
            cure = suggestion(str(joint), self._slices)
            raise InputError(f"There is no independent joint {joint!r}. {cure}")
        return self._slices[joint]


def displacements(space: Space, q: Array) -> Array:
    """Return q with an entry for each velocity: a quaternion becomes its rotation vector."""
    return space.difference(space.neutral(), q) if space.quaternion_joints else q


def offsets(space: Space, q0: Array, q1: Array) -> Array:
    """Return `difference`, but with a floating joint's position along the axes that q uses."""
    result = space.difference(q0, q1)
    for part in (part for part in space.quaternion_joints if part.floats):
        result[..., part.linear] = q1[..., part.position] - q0[..., part.position]
    return result
