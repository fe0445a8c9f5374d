"""Finds the runs of parallel joints, whose angles add up."""

import math
from collections.abc import Sequence

import numpy as np

from taming.algebra.forms import mix
from taming.algebra.scalars import GraphAlgebra, LinearForm
from taming.kinematics.mechanism import Coupling
from taming.model.pose import compose
from taming.model.robot import Robot


def turns(robot: Robot, couplings: Sequence[Coupling]) -> list[tuple[LinearForm, LinearForm]]:
    """Return, for each turning joint, its angle and the sum of the parallel ones before it."""
    generic = GraphAlgebra()  # Symbols get unrelated values, so nothing is parallel by accident.
    generic.parameters = {name: math.log(3 + i) for i, name in enumerate(robot.parameters)}
    found = []
    run_of: dict[int, tuple[np.ndarray, LinearForm]] = {}
    for i, (body, (form, _)) in enumerate(zip(robot.tree.bodies, couplings, strict=True)):
        axis, total = run_of.get(body.parent, (np.zeros(3), ()))
        axis = axis @ np.array(compose(body.path, generic).rotation, dtype=float)
        if body.joint.turns:
            parallel = np.linalg.norm(np.cross(axis, body.joint.axis)) < 1e-14
            carried = mix((round(axis @ body.joint.axis), total)) if parallel else ()
            found.append((form, carried))
            axis, total = np.array(body.joint.axis), mix((1, form), (1, carried))
        run_of[i] = axis, total
    return found
