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
    change = _forward_mode(motion, motion.torque(algebra.qdd), algebra.qdd, *direction)
    return substitute_terms(change, dict(zip(algebra.qdd, qdd, strict=True)))


def inverse_vjp(motion: EquationsOfMotion, qdd: Sequence[Term], weights: Sequence[Term]) -> Rows:
    """Return the gradients of weights · τ by q, q̇ and q̈, by reverse-mode differentiation."""
    algebra, n = motion.algebra, len(qdd)
    held: Sequence[Node] = algebra.q[0].graph.inputs(n)  # The weights may themselves depend on q.
    gradients = _reverse_mode(motion, motion.torque(algebra.qdd), algebra.qdd, held)
    values = dict(zip([*algebra.qdd, *held], [*qdd, *weights], strict=True))
    flat = substitute_terms([x for gradient in gradients for x in gradient], values)
    return [flat[:n], flat[n : 2 * n], flat[2 * n :]]


def forward_jvp(
    motion: EquationsOfMotion,
    tau: Sequence[Term],
    dq: Sequence[Term],
    dqd: Sequence[Term],
    dtau: Sequence[Term],
) -> Guarded:
    """Return δq̈ = M⁻¹ (δτ − ∂τ/∂q δq − ∂τ/∂q̇ δq̇)."""
    if motion.mechanism.robot.loops:
        qdd, pivots, *_ = motion.acceleration(tau)
        return Guarded(_forward_mode(motion, qdd, tau, dq, dqd, dtau), pivots)
    solve, guards = motion.solver(columns=2)
    qdd = solve(vector_difference(tau, motion.bias()))
    taken = inverse_jvp(motion, qdd, dq, dqd, [0.0] * len(tau))
    return Guarded(solve(vector_difference(dtau, taken)), guards)


def forward_vjp(motion: EquationsOfMotion, tau: Sequence[Term], weights: Sequence[Term]) -> Guarded:
    """Return the gradients of weights · q̈. By τ it is λ = M⁻¹ weights; the others are of −λ · τ."""
    if motion.mechanism.robot.loops:
        qdd, pivots, *_ = motion.acceleration(tau)
        return Guarded(_reverse_mode(motion, qdd, tau, weights), pivots)
    solve, guards = motion.solver(columns=2)
    qdd, by_tau = solve(vector_difference(tau, motion.bias())), solve(weights)
    by_q, by_qd, _ = inverse_vjp(motion, qdd, [-x for x in by_tau])
    return Guarded([by_q, by_qd, by_tau], guards)


def _forward_mode(
    motion: EquationsOfMotion,
    outputs: Sequence[Term],
    third: Sequence[Term],
    *direction: Sequence[Term],
) -> list[Term]:
    """Return the change of `outputs` for a change of q, q̇ and the variables `third`."""
    algebra, (dq, dqd, of_third) = motion.algebra, direction
    rates = [*motion.mechanism.tangent.rates(dq), *dqd, *of_third]
    return algebra.directional(outputs, [*algebra.q, *algebra.qd, *third], rates)


def _reverse_mode(
    motion: EquationsOfMotion,
    outputs: Sequence[Term],
    third: Sequence[Term],
    weights: Sequence[Term],
) -> Rows:
    """Return the gradients of weights · outputs by q, q̇ and the variables `third`."""
    algebra, nq, nv = motion.algebra, len(motion.algebra.q), len(third)
    total = sum(w * x for w, x in zip(weights, outputs, strict=True))
    flat = algebra.gradient(total, [*algebra.q, *algebra.qd, *third])
    return [motion.mechanism.tangent.pulled_back(flat[:nq]), flat[nq:-nv], flat[-nv:]]


def coupled_pairs(robot: Robot) -> int:
    """Return the number of entries in one triangle of M that the tree does not make zero."""
    bodies = robot.tree.bodies
    return sum(len(list(ancestry(bodies, i))) for i in range(len(bodies)))


def fits_one_kernel(robot: Robot) -> tuple[bool, bool]:
    """Return whether the derivatives of inverse, and of forward dynamics, are traced whole."""
    pairs = coupled_pairs(robot)
    fits_forward = pairs * robot.space.nv <= _MOST_PAIRS_TIMES_JOINTS and not robot.loops
    return pairs <= _MOST_PAIRS, fits_forward


def from_columns(jvp: Callable[..., Array], states: Sequence[Array]) -> Array:
    """Return the three Jacobians (..., 3, n, n) of which `jvp` gives products with a direction."""
    n = states[1].shape[-1]
    directions = np.hsplit(np.eye(3 * n, dtype=states[0].dtype), 3)
    columns = jvp(*(x[..., None, :] for x in states), *directions)
    return columns.reshape(*columns.shape[:-2], 3, n, n).swapaxes(-1, -2)


def solved(of_inverse: Array) -> Array:
    """Return the derivatives of forward dynamics (..., 3, n, n) from those of inverse dynamics."""
    M_inverse: Any = np.linalg.inv(of_inverse[..., 2:, :, :])
    return np.concatenate([-M_inverse @ of_inverse[..., :2, :, :], M_inverse], axis=-3)
