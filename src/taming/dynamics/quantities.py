"""The table of quantities that kernels, closed forms and exported code are all made from.

To add one, add a row here. `taming export --function` then offers it, and `Dynamics` and
`Equations` can each expose it with a method of one line.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from taming.dynamics.motion import EquationsOfMotion
from taming.kinematics.jacobians import jacobian, jacobian_rate


@dataclass(frozen=True, eq=False)
class Quantity:
    """A function of a robot's state.

    Attributes:
        name: Its name in messages and in exported code.
        inputs: Its run-time arguments. "dt" has one entry, and the others one for each joint.
        compute: Takes the `EquationsOfMotion`, the inputs other than q and qd, and then any
            settings that are fixed when it is traced, such as a link's name.
        of_link: Whether its first setting is the name of a link.
    """

    name: str
    inputs: tuple[str, ...]
    compute: Callable[..., Any]
    of_link: bool = False


EXPORTED: dict[str, Quantity] = {}


def _row(name: str, inputs: str, compute: Callable[..., Any], of_link: bool = False) -> Quantity:
    EXPORTED[name] = Quantity(name, tuple(inputs.split()), compute, of_link)
    return EXPORTED[name]


GRAVITY = _row("gravity", "q", EquationsOfMotion.gravity)
MASS_MATRIX = _row("mass_matrix", "q", EquationsOfMotion.mass_matrix)
CORIOLIS_MATRIX = _row("coriolis_matrix", "q qd", EquationsOfMotion.coriolis_matrix)
INVERSE = _row("inverse", "q qd qdd", EquationsOfMotion.torque)
FORWARD = _row("forward", "q qd tau", EquationsOfMotion.acceleration)
PASSIVE = _row("passive", "q qd", EquationsOfMotion.passive)
KINETIC_ENERGY = _row("kinetic_energy", "q qd", EquationsOfMotion.kinetic_energy)
POTENTIAL_ENERGY = _row("potential_energy", "q", EquationsOfMotion.potential_energy)
REGRESSOR = _row("regressor", "q qd qdd", lambda motion, qdd, *drives: motion.regressor(drives))
INVERSE_MASS_MATRIX = _row("inverse_mass_matrix", "q", EquationsOfMotion.inverse_mass_matrix)
INVERSE_DERIVATIVES = _row(
    "inverse_derivatives",
    "q qd qdd",
    lambda motion, qdd: [*motion.torque_derivatives(qdd), motion.mass_matrix()],
)
FORWARD_DERIVATIVES = _row(
    "forward_derivatives", "q qd tau", EquationsOfMotion.acceleration_derivatives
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
