"""The table of quantities that kernels, closed forms and exported code are all made from.

To add one, add a row here. `taming export --function` then offers it, and `Dynamics` and
`Equations` can each expose it with a method of one line.
"""

import functools
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from taming.algebra.spatial import Rows
from taming.dynamics import actuation, products, wrenches
from taming.dynamics.motion import EquationsOfMotion
from taming.errors import InputError
from taming.kinematics.clearance import distances
from taming.kinematics.closure import loop_errors, loop_gaps
from taming.kinematics.jacobians import jacobian, jacobian_rate
from taming.kinematics.mechanism import Mechanism
from taming.model.robot import Robot


@dataclass(frozen=True, eq=False)
class Quantity:
    """A function of a robot's state.

    Attributes:
        name: Its name in messages and in exported code.
        inputs: Its run-time arguments. `input_size` gives their lengths.
        compute: Takes the `EquationsOfMotion`, the inputs other than q and qd, and then any
            settings that are fixed when it is traced, such as a link's name.
        of_link: Whether its first setting is the name of a link.
        operations_per_pair: For a dense result, the fewest operations for each pair of joints of
            which one carries the other. A planar chain of point masses takes about that many.
        pushed: The links that take an external wrench. Each is one more argument, after `inputs`.
    """

    name: str
    inputs: tuple[str, ...]
    compute: Callable[..., Any]
    of_link: bool = False
    operations_per_pair: int = 0
    pushed: tuple[str, ...] = ()

    def link_settings(self, link: str | None) -> tuple[str, ...]:
        """Return `link` as the quantity's settings if it is that of a link, and else none."""
        if not self.of_link:
            return ()
        if link is None:
            raise InputError(f"The {self.name} is that of one link. Name it with --link, or link=.")
        return (link,)


@functools.cache
def with_wrenches(quantity: Quantity, links: tuple[str, ...]) -> Quantity:
    """Return `quantity` under an external wrench on each of `links`."""
    return replace(quantity, pushed=links) if links else quantity


def input_size(robot: Robot, name: str) -> int:
    """Return the length of the argument `name` of a quantity."""
    nu = len(robot.actuated)
    sizes = {"q": robot.space.nq, "dt": 1, "u": nu, "du": nu, "qdd_actuated": nu}
    return sizes.get(name, robot.space.nv)


def _loop_gaps(motion: EquationsOfMotion) -> Rows:
    gaps = loop_gaps(motion.mechanism)
    return [[e, *row] for e, row in zip(gaps, motion.mechanism.tangent.jacobian(gaps), strict=True)]


def _of_mechanism(compute: Callable[[Mechanism], Any]) -> Callable[..., Any]:
    return lambda motion: compute(motion.mechanism)


EXPORTED: dict[str, Quantity] = {}
MAIN = ("gravity", "mass_matrix", "coriolis_matrix", "inverse", "forward")


def _row(
    name: str, inputs: str, compute: Callable[..., Any], of_link: bool = False, pair: int = 0
) -> Quantity:
    EXPORTED[name] = Quantity(name, tuple(inputs.split()), compute, of_link, pair)
    return EXPORTED[name]


GRAVITY = _row("gravity", "q", EquationsOfMotion.gravity)
MASS_MATRIX = _row("mass_matrix", "q", EquationsOfMotion.mass_matrix, pair=6)
CORIOLIS_MATRIX = _row("coriolis_matrix", "q qd", EquationsOfMotion.coriolis_matrix, pair=15)
INVERSE = _row("inverse", "q qd qdd", EquationsOfMotion.torque)
FORWARD = _row("forward", "q qd tau", EquationsOfMotion.acceleration)
PASSIVE = _row("passive", "q qd", EquationsOfMotion.passive)
KINETIC_ENERGY = _row("kinetic_energy", "q qd", EquationsOfMotion.kinetic_energy)
POTENTIAL_ENERGY = _row("potential_energy", "q", EquationsOfMotion.potential_energy)
REGRESSOR = _row(
    "regressor", "q qd qdd", lambda motion, qdd, *drives: motion.regressor(drives), pair=16
)
INVERSE_MASS_MATRIX = _row(
    "inverse_mass_matrix", "q", EquationsOfMotion.inverse_mass_matrix, pair=21
)
INVERSE_DERIVATIVES = _row(
    "inverse_derivatives",
    "q qd qdd",
    lambda motion, qdd: [*motion.torque_derivatives(qdd), motion.mass_matrix()],
    pair=25,
)
FORWARD_DERIVATIVES = _row(
    "forward_derivatives", "q qd tau", EquationsOfMotion.acceleration_derivatives, pair=140
)
INVERSE_JVP = _row("inverse_jvp", "q qd qdd dq dqd dqdd", products.inverse_jvp)
INVERSE_VJP = _row("inverse_vjp", "q qd qdd weights", products.inverse_vjp)
FORWARD_JVP = _row("forward_jvp", "q qd tau dq dqd dtau", products.forward_jvp)
FORWARD_VJP = _row("forward_vjp", "q qd tau weights", products.forward_vjp)
PARAMETER_DERIVATIVES = _row(
    "parameter_derivatives", "q qd qdd", EquationsOfMotion.torque_by_parameters
)
POSE = _row("pose", "q", lambda motion, link: motion.mechanism.pose(link), of_link=True)
JACOBIAN = _row(
    "jacobian", "q", lambda motion, *frame: jacobian(motion.mechanism, *frame), of_link=True
)
JACOBIAN_RATE = _row(
    "jacobian_rate",
    "q qd",
    lambda motion, *frame: jacobian_rate(motion.mechanism, *frame),
    of_link=True,
)
JOINT_WRENCHES = _row("joint_wrenches", "q qd qdd", actuation.reactions)
CENTER_OF_MASS = _row("center_of_mass", "q", _of_mechanism(wrenches.center_of_mass))
CENTER_OF_MASS_JACOBIAN = _row(
    "center_of_mass_jacobian", "q", _of_mechanism(wrenches.center_of_mass_jacobian)
)
CENTROIDAL_MOMENTUM = _row(
    "centroidal_momentum", "q qd", _of_mechanism(wrenches.centroidal_momentum)
)
CENTROIDAL_MATRIX = _row("centroidal_matrix", "q", _of_mechanism(wrenches.centroidal_matrix))
ACTUATED_TORQUE = _row("actuated_torque", "q qd qdd_actuated", actuation.actuated_torque)
CONSTRAINT = _row("constraint", "q", _of_mechanism(loop_errors))
CONSTRAINT_JACOBIAN = _row(
    "constraint_jacobian", "q", _of_mechanism(lambda x: x.tangent.jacobian(loop_errors(x)))
)
CONSTRAINT_FORCES = _row("constraint_forces", "q qd tau", actuation.constraint_forces)
OF_LOOPS = (CONSTRAINT, CONSTRAINT_JACOBIAN, CONSTRAINT_FORCES)

MOBILITY = Quantity("mobility", ("q",), actuation.mobility, of_link=True)
LOOP_GAPS = Quantity("loop_gaps", ("q",), _loop_gaps)
DISTANCES = Quantity("distances", ("q",), lambda motion, pairs: distances(motion.mechanism, pairs))
SOLIDS = Quantity(
    "solids", ("q",), lambda motion, parts: [x.placed(motion.mechanism).values() for x in parts]
)
