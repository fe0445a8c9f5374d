"""Products of the dynamics' derivatives with vectors, whose cost is linear in the joints.

The dense derivatives of a long chain are too large to trace. They are assembled here from such
products, one for each column, and from LAPACK's inverse of M.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from taming.algebra.graph import Node, Term
from taming.algebra.graph.function import substitute_terms
from taming.algebra.spatial import Rows, vector_difference
from taming.dynamics.motion import EquationsOfMotion, Guarded
from taming.model.robot import Robot
from taming.model.tree import ancestry
from taming.support.arguments import Array

# Either limit is about 250,000 operations, which take a quarter of a minute to compile.
_MOST_PAIRS, _MOST_PAIRS_TIMES_JOINTS = 2000, 15_000


def inverse_jvp(
    motion: EquationsOfMotion, qdd: Sequence[Term], *direction: Sequence[Term]
) -> list[Term]:
    """Return the change of τ for a change (δq, δq̇, δq̈), by forward-mode differentiation."""
    algebra = motion.algebra
    variables, rates = [*algebra.q, *algebra.qd, *algebra.qdd], [x for d in direction for x in d]
    change = algebra.directional(motion.torque(algebra.qdd), variables, rates)
    return substitute_terms(change, dict(zip(algebra.qdd, qdd, strict=True)))


def inverse_vjp(motion: EquationsOfMotion, qdd: Sequence[Term], weights: Sequence[Term]) -> Rows:
    """Return the gradients of weights · τ by q, q̇ and q̈, by reverse-mode differentiation."""
    algebra, n = motion.algebra, len(qdd)
    held: Sequence[Node] = algebra.q[0].graph.inputs(n)  # The weights may themselves depend on q.
    total = sum(w * tau for w, tau in zip(held, motion.torque(algebra.qdd), strict=True))
    gradient = algebra.gradient(total, [*algebra.q, *algebra.qd, *algebra.qdd])
    values = dict(zip([*algebra.qdd, *held], [*qdd, *weights], strict=True))
    flat = substitute_terms(gradient, values)
    return [flat[:n], flat[n : 2 * n], flat[2 * n :]]


def forward_jvp(
    motion: EquationsOfMotion,
    tau: Sequence[Term],
    dq: Sequence[Term],
    dqd: Sequence[Term],
    dtau: Sequence[Term],
) -> Guarded:
    """Return δq̈ = M⁻¹ (δτ − ∂τ/∂q δq − ∂τ/∂q̇ δq̇)."""
    solve, guards = motion.solver(columns=2)
    qdd = solve(vector_difference(tau, motion.bias()))
    taken = inverse_jvp(motion, qdd, dq, dqd, [0.0] * len(tau))
    return Guarded(solve(vector_difference(dtau, taken)), guards)


def forward_vjp(motion: EquationsOfMotion, tau: Sequence[Term], weights: Sequence[Term]) -> Guarded:
    """Return the gradients of weights · q̈. By τ it is λ = M⁻¹ weights; the others are of −λ · τ."""
    solve, guards = motion.solver(columns=2)
    qdd, by_tau = solve(vector_difference(tau, motion.bias())), solve(weights)
    by_q, by_qd, _ = inverse_vjp(motion, qdd, [-x for x in by_tau])
    return Guarded([by_q, by_qd, by_tau], guards)


def coupled_pairs(robot: Robot) -> int:
    """Return the number of entries in one triangle of M that the tree does not make zero."""
    bodies = robot.tree.bodies
    return sum(len(list(ancestry(bodies, i))) for i in range(len(bodies)))


def fits_one_kernel(robot: Robot) -> tuple[bool, bool]:
    """Return whether the derivatives of inverse, and of forward dynamics, are traced whole."""
    pairs = coupled_pairs(robot)
    return pairs <= _MOST_PAIRS, pairs * len(robot.joint_names) <= _MOST_PAIRS_TIMES_JOINTS


def from_columns(jvp: Callable[..., Array], states: Sequence[Array]) -> Array:
    """Return the three Jacobians (..., 3, n, n) of which `jvp` gives products with a direction."""
    n = states[0].shape[-1]
    directions = np.hsplit(np.eye(3 * n, dtype=states[0].dtype), 3)
    columns = jvp(*(x[..., None, :] for x in states), *directions)
    return columns.reshape(*columns.shape[:-2], 3, n, n).swapaxes(-1, -2)


def solved(of_inverse: Array) -> Array:
    """Return the derivatives of forward dynamics (..., 3, n, n) from those of inverse dynamics."""
    M_inverse: Any = np.linalg.inv(of_inverse[..., 2:, :, :])
    return np.concatenate([-M_inverse @ of_inverse[..., :2, :, :], M_inverse], axis=-3)
