"""The equations that close a robot's loops, e(q) = 0, on any scalar."""

from taming.algebra.spatial import EYE, Scalar, Transform, inverted, sub, transpose
from taming.kinematics.mechanism import Mechanism
from taming.model.loops import JointEquality, Loop


def loop_errors(mechanism: Mechanism) -> list[Scalar]:
    """Return e: for each loop, the rotation unless it is a point, and then the displacement.

    Both are the second frame's in the first, and the rotation is its axis times the sine of its
    angle. So a multiplier of these rows is a wrench on the second link, in the first frame.
    """
    errors: list[Scalar] = []
    for loop in mechanism.robot.loops or ():
        if isinstance(loop, JointEquality):
            errors.append(_mismatch(mechanism, loop))
            continue
        X, half = relative_pose(mechanism, loop), mechanism.algebra.scalar(0.5)
        R = X.rotation
        if loop.kind == "hinge":
            errors += [-R[1][2], R[0][2], 0]
        elif loop.kind == "weld":
            errors += [half * (R[k][j] - R[j][k]) for j, k in ((1, 2), (2, 0), (0, 1))]
        errors += X.translation
    return errors


def loop_gaps(mechanism: Mechanism) -> list[Scalar]:
    """Return residuals for assembly. Unlike `loop_errors`, they are not zero after half a turn.

    Each loop has the chords between the axes that must coincide, and then the displacement.
    """
    gaps: list[Scalar] = []
    for loop in mechanism.robot.loops or ():
        if isinstance(loop, JointEquality):
            gaps.append(_mismatch(mechanism, loop))
            continue
        X = relative_pose(mechanism, loop)
        for k in loop.aligned_axes:
            gaps += sub(transpose(X.rotation)[k], EYE[k])
        gaps += X.translation
    return gaps


def relative_pose(mechanism: Mechanism, loop: Loop) -> Transform:
    """Return the loop's second frame in its first. Joints that carry both have no part in it."""
    ends = [mechanism.locate(link) for link in (loop.first, loop.second)]
    shared = {*mechanism.ancestry(ends[0][0])} & {*mechanism.ancestry(ends[1][0])}
    poses = []
    for (holder, X_BL), at in zip(ends, loop.at, strict=True):
        X = X_BL @ at.transform(mechanism.algebra)
        for i in mechanism.ancestry(holder):
            if i not in shared:
                X = mechanism.bodies[i].X_PB @ X
        poses.append(X)
    return inverted(poses[0]) @ poses[1]


def _mismatch(mechanism: Mechanism, equality: JointEquality) -> Scalar:
    pairs = zip(mechanism.robot.tree.bodies, mechanism.bodies, strict=True)
    position = {body.joint.name: placed.position for body, placed in pairs}
    leader, wanted = position[equality.leader] if equality.leader else 0, 0
    for coefficient in reversed(equality.coefficients):
        wanted = wanted * leader + mechanism.algebra.scalar(coefficient)
    return position[equality.joint] - wanted
