"""The sweeps of the contact solver on numbers, against Coulomb's law."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from taming.algebra.graph import Graph
from taming.algebra.graph.function import substitute_terms
from taming.dynamics.contact import Contact
from taming.dynamics.impulses import Impulses, Mobility

MU = 0.4


def sweeps(jacobians, v, count):
    """Yield the impulses, the velocity, and whether they have settled. M is the identity."""
    (dt,) = Graph().inputs(1)
    solver = Impulses(Mobility(lambda J: (list(J), list(J)), list), v.tolist(), dt, "float64")
    for J in jacobians:
        solver.add_contact(Contact("link", 0.0, (), (), MU, 0.0, J.tolist()), v.tolist())
    unknowns, updates = solver.iteration(v.tolist())
    values = [0.0] * len(unknowns)
    for _ in range(count):
        *values, settled = substitute_terms(updates, dict(zip(unknowns, values, strict=True)))
        yield np.array(values[len(v) :]), v + values[: len(v)], bool(settled)


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("slides", [True, False])
def test_friction_opposes_the_slip_on_the_cone_or_holds_inside_it(seed, slides):
    rng = np.random.default_rng(seed)
    J, angle = np.diag([1, 0.7, 1.4]) + 0.15 * rng.normal(size=(3, 3)), rng.uniform(0, 2 * np.pi)
    slip = np.array([np.cos(angle), np.sin(angle)])
    impulse = np.array([1, *(-(MU if slides else 0.9 * MU) * slip)])
    speeds = np.array([0, *(0.3 * slides * slip)])

    *_, (found, v, _) = sweeps([J], np.linalg.solve(J, speeds) - J.T @ impulse, 30)

    assert_allclose(found, impulse, atol=1e-6)
    assert_allclose(J @ v, speeds, atol=1e-6)


def test_the_sweeps_settle_at_the_first_that_changes_less_than_a_hundredth():
    """Two frictionless normals, 60° apart, of which each sweep leaves a quarter of the error."""
    jacobians = [np.array([[x, 0.75**0.5], [0, 0], [0, 0]]) for x in (0.5, -0.5)]
    impulses, _, settled = zip(*sweeps(jacobians, np.array([0, -3.0]), 8), strict=True)

    changes = np.linalg.norm(np.diff(impulses, axis=0, prepend=0), axis=1)
    assert list(settled) == list(changes < 0.01 * np.linalg.norm(impulses, axis=1))
    assert not settled[2] and settled[-1]
