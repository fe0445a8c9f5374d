import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from taming.errors import InputError, TooLargeError
from taming.systems.catalog.pendulums import (
    double_pendulum,
    driven_pendulum,
    n_link_pendulum,
    pendulum,
)
from taming.systems.integration import integrate
from tests.systems.reference import DOUBLE, MODELS, VALUES, at_rest


@pytest.mark.parametrize("form", ["lagrangian", "hamiltonian"])
@pytest.mark.parametrize("model", MODELS)
def test_the_double_pendulum_follows_the_reference_orbits(model, form):
    system = double_pendulum(model, form=form)
    for orbit in DOUBLE[model]["orbits"].values():
        run = integrate(system, at_rest(orbit["start_deg"]), [row["t"] for row in orbit["states"]])

        assert run.report.energy == pytest.approx(orbit["energy"], abs=1e-13)
        for state, row in zip(np.hstack([run.q, run.qd]), orbit["states"], strict=True):
            # The error that SciPy's DOP853 makes at the same tolerance sets the scale.
            assert_allclose(state, row["state"], rtol=0, atol=10 * row["scipy_error"])


def test_the_damped_pendulum_follows_the_reference():
    rows = VALUES["damped_pendulum"]["states"]

    run = integrate(pendulum(b=0.05), [0, 3], [row["t"] for row in rows])

    assert_allclose(run.states, [row["state"] for row in rows], rtol=0, atol=2e-11)
    assert run.energy[-1] < run.report.energy - 2
    assert run.report.energy_error < 1e-10  # What the drag took is accounted for.


@pytest.mark.parametrize("model", MODELS)
def test_small_swings_have_the_frequencies_of_the_modes(model):
    modes = DOUBLE[model]["small_oscillations"]
    t = np.linspace(0, 3, 20)
    for omega, ratio in zip(modes["omega"], modes["th2_over_th1"], strict=True):
        run = integrate(double_pendulum(model), [1e-4, 1e-4 * ratio, 0, 0], t, tol=1e-15)

        assert_allclose(run["theta1"] / 1e-4, np.cos(omega * t), atol=1e-6)


def test_the_driven_pendulum_has_its_stated_equation():
    p = {"gamma": 0.7, "Omega": 1.3, "m": 2.0, "l": 0.6, "g": 9.0, "b": 0.4}

    rate = driven_pendulum(**p).rate(0.8, [0.5, -1.1], p)

    assert_allclose(rate, [-1.1, 0.2 * 1.1 - 15 * np.sin(0.5) + 0.7 * 15 * np.cos(1.04)])


@pytest.mark.parametrize("model", MODELS)
def test_both_forms_of_an_uneven_triple_pendulum_agree(model):
    size = {"m": [1, 0.5, 2], "l": [0.7, 1.2, 0.4]}
    q, qd, t = [2.0, -1.0, 0.5], [0.3, 1.0, -2.0], np.linspace(0, 2, 9)
    systems = [n_link_pendulum(3, model, form=f, **size) for f in ("lagrangian", "hamiltonian")]

    first, second = (integrate(system, system.state(q, qd), t) for system in systems)

    for name in ("q", "qd", "momenta", "positions", "energy"):
        assert_allclose(first[name], second[name], atol=1e-8)
    arms = np.diff(first.positions, axis=1) / np.array(size["l"])[:, None]
    assert_allclose(arms, np.stack([np.sin(first.q), -np.cos(first.q)], -1), atol=1e-14)


def test_a_pickled_system_gives_the_same_bits():
    system, y0 = double_pendulum(), at_rest([120, 120])

    copy = pickle.loads(pickle.dumps(system))

    assert_array_equal(integrate(copy, y0, [20]).positions, integrate(system, y0, [20]).positions)


@pytest.mark.parametrize(
    ("build", "error", "message"),
    [
        (lambda: double_pendulum(l=[1, 0]), InputError, "l2 must be above zero"),
        (lambda: pendulum(m=-1), InputError, "m must be above zero"),
        (lambda: double_pendulum().with_parameters(l1=0), InputError, "l1 must be above zero"),
        (lambda: double_pendulum().with_parameters(L1=2), InputError, "No parameter is called"),
        (lambda: double_pendulum(g=np.nan), InputError, "g must be one finite number"),
        (lambda: double_pendulum(m=[1, 2, 3]), InputError, "each of the 2 links"),
        (lambda: double_pendulum("rods"), InputError, "'compound'"),
        (lambda: double_pendulum(form="newton"), InputError, "'hamiltonian'"),
        (lambda: n_link_pendulum(0), InputError, "at least 1"),
        (lambda: n_link_pendulum(10**6), TooLargeError, "at most 20"),
    ],
)
def test_an_impossible_pendulum_is_refused(build, error, message):
    with pytest.raises(error, match=message):
        build()
