import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import kstest

from taming.analysis.chaos.starts import EnergySampler, energy_starts, grid_starts
from taming.errors import InputError, TooLargeError
from taming.systems.builders.symbolic import from_lagrangian
from taming.systems.catalog.classics import lorenz
from taming.systems.catalog.pendulums import double_pendulum, n_link_pendulum, pendulum

DOUBLE = double_pendulum()
SPRING = from_lagrangian("(x_dot^2 - x^2)/2", ["x"])


def energy(system, y):
    return system.evaluate(system.observables["energy"], y)


def test_a_grid_varies_its_last_axis_fastest():
    starts = grid_starts(DOUBLE, theta2=[1, 2], theta1=[3, 4, 5], omega2=7)

    assert_array_equal(starts[:4], [[3, 1, 0, 7], [4, 1, 0, 7], [5, 1, 0, 7], [3, 2, 0, 7]])
    with pytest.raises(TooLargeError):
        grid_starts(DOUBLE, **{name: np.zeros(10**4) for name in DOUBLE.states})


@pytest.mark.parametrize(
    ("system", "level"),
    [
        (DOUBLE, -29.43 + 1e-6),
        (DOUBLE, 100),
        (double_pendulum("compound", form="hamiltonian"), -5),
        (n_link_pendulum(5), -140),
    ],
)
def test_starts_have_the_energy_asked_for(system, level):
    assert_allclose(energy(system, energy_starts(system, level, 300)), level, rtol=1e-13)
    assert (energy(system, energy_starts(system, level, 300, under=True)) < level).all()


@pytest.mark.parametrize("swing", [2.0, 0.001])
def test_positions_are_uniform_over_all_that_the_energy_allows(swing):
    theta = energy_starts(pendulum(), -9.81 * np.cos(swing), 4000)[:, 0]

    assert kstest(theta, "uniform", (-swing, 2 * swing)).pvalue > 0.01


def test_velocities_are_uniform_in_the_metric_of_the_mass_matrix():
    q = {"theta1": 0.3, "theta2": 0.0}
    M = np.array([[2, np.cos(0.3)], [np.cos(0.3), 1]])
    room = 5 + 9.81 * (2 * np.cos(0.3) + 1)

    qd = energy_starts(DOUBLE, 5, 4000, under=True, bounds=q)[:, 2:]

    z = qd @ np.linalg.cholesky(M) / np.sqrt(2 * room)
    assert kstest(np.arctan2(*z.T), "uniform", (-np.pi, 2 * np.pi)).pvalue > 0.01
    assert kstest((z**2).sum(1), "uniform").pvalue > 0.01


def test_a_start_depends_on_the_seed_and_its_number_alone():
    starts = energy_starts(DOUBLE, -20, 100, seed=5)

    assert_array_equal(EnergySampler(DOUBLE, -20, 5, False, {}).draw(range(40, 50)), starts[40:50])
    assert not np.isin(energy_starts(DOUBLE, -20, 100, seed=6), starts).any()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: energy_starts(DOUBLE, -30, 5), r"lowest potential .* about -29\.43 J"),
        (lambda: energy_starts(DOUBLE, -20, 5, bounds={"theta1": 3}), "lowest potential"),
        (lambda: energy_starts(DOUBLE, np.nan, 5), "finite"),
        (lambda: energy_starts(SPRING, 1, 5), "Check x"),
        (lambda: energy_starts(SPRING, 1, 5, bounds={"x": (2, 1)}), "bounds of x"),
        (lambda: energy_starts(lorenz(), 1, 5), "need a mechanism"),
    ],
)
def test_an_energy_out_of_reach_gives_a_message(call, message):
    with pytest.raises(InputError, match=message):
        call()
