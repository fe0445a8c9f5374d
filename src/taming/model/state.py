"""The state of a robot's joints."""

from typing import NamedTuple

from taming.model.pose import Array


class JointState(NamedTuple):
    """Positions [rad or m] and speeds, in the order of `robot.joint_names`.

    One is made at every control step, so it is a plain tuple and validates nothing.
    """

    q: Array
    qd: Array
