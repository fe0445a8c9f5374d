"""The regressor: τ = Y(q, q̇, q̈) θ is linear in the standard parameters θ.

θ holds ten numbers for each moving body, in the frame of its joint's child link and with all that
is fixed to that link: the mass m, the first moment (mx, my, mz) = m c, and the inertia (xx, xy, xz,
yy, yz, zz) about the frame's origin. Each chosen drive term follows, for each one-axis joint.
"""

from collections.abc import Iterable, Sequence

from taming.algebra.scalars import FLOATS, Constants
from taming.algebra.spatial import Inertia, Rows, Scalar, Spatial, diagonal, symmetric
from taming.kinematics.mechanism import Mechanism
from taming.model.robot import Robot
from taming.model.tree import BASE
from taming.support.arguments import one_of

INERTIAL = ("m", "mx", "my", "mz", "xx", "xy", "xz", "yy", "yz", "zz")
DRIVES = {"rotor_inertia": "ia", "viscous": "fv", "coulomb": "fc"}


def drive_terms(drives: Iterable[str]) -> tuple[str, ...]:
    """Return the chosen drive terms, in the order of their columns."""
    given = [drives] if isinstance(drives, str) else drives
    chosen = [one_of(term, DRIVES, "drive term") for term in given]
    return tuple(term for term in DRIVES if term in chosen)


def parameter_names(robot: Robot, drives: Iterable[str] = ()) -> list[str]:
    """Return the name of each column: `mx_2` is mx of the second moving body."""
    bodies = list(enumerate((x for x in robot.tree.bodies if x.is_rigid_body), 1))
    driven = [i for i, body in bodies if body.joint is body.whole]
    rigid = [f"{name}_{i}" for i, _ in bodies for name in INERTIAL]
    return rigid + [f"{DRIVES[term]}_{i}" for term in drive_terms(drives) for i in driven]


def standard_parameters(
    robot: Robot, drives: Iterable[str] = (), constants: Constants = FLOATS
) -> dict[str, Scalar]:
    """Return θ by name, in the order of the regressor's columns."""
    if constants is FLOATS:
        robot.require_numbers("evaluate the parameters of")
    bodies, terms = [x for x in robot.tree.bodies if x.is_rigid_body], drive_terms(drives)
    own = [body.joint.drive for body in bodies if body.joint is body.whole]
    values = [value for body in bodies for value in inertial_parameters(body.inertia(constants))]
    values += [constants.scalar(getattr(drive, term)) for term in terms for drive in own]
    return dict(zip(parameter_names(robot, terms), values, strict=True))


def inertial_parameters(body: Inertia) -> tuple[Scalar, ...]:
    """Return a body's ten parameters."""
    I = body.rotational
    return body.mass, *body.first_moment, *I[0], *I[1][1:], I[2][2]


def inertia_of(ten: Sequence[Scalar]) -> Inertia:
    return Inertia(ten[0], tuple(ten[1:4]), symmetric(*ten[4:]))


UNIT_INERTIAS = [inertia_of([int(i == k) for i in range(10)]) for k in range(10)]


def rigid_columns(mechanism: Mechanism) -> Rows:
    """Return the columns of Y for the inertial parameters: S · (I A + V ×* I V) for each unit I."""
    algebra, columns = mechanism.algebra, []
    accelerations = mechanism.accelerations(algebra.qd, algebra.qdd)
    screws: dict[int, dict[int, Spatial]] = {BASE: {}}  # Of the joints that move a body, in it.
    for i, (body, V) in enumerate(zip(mechanism.bodies, mechanism.twists(algebra.qd), strict=True)):
        inward, in_link = body.X_PB.twist_in_child, body.X_BL.twist_in_child
        screws[i] = {j: inward(S) for j, S in screws[body.parent].items()} | {i: body.screw}
        if not mechanism.robot.tree.bodies[i].is_rigid_body:
            continue
        V_L, A_L = in_link(V), in_link(accelerations[i])
        S_L = {j: in_link(S) for j, S in screws[i].items()}
        for I in UNIT_INERTIAS:
            F_L = I @ A_L + V_L.cross_wrench(I @ V_L)
            columns.append([S_L[j].dot(F_L) if j in S_L else 0 for j in range(len(accelerations))])
    return [mechanism.generalized(column) for column in columns]


def drive_columns(mechanism: Mechanism, drives: Iterable[str]) -> Rows:
    """Return the columns of Y for the chosen drive terms: q̈, q̇ or sign(q̇) at each joint."""
    algebra, columns = mechanism.algebra, []
    for term in drive_terms(drives):
        rates = mechanism.joint_rates(algebra.qdd if term == "rotor_inertia" else algebra.qd)
        each = diagonal([*map(algebra.sign, rates)] if term == "coulomb" else rates)
        pairs = zip(each, mechanism.robot.tree.bodies, strict=True)
        columns += [column for column, body in pairs if body.joint is body.whole]
    return [mechanism.generalized(column) for column in columns]
