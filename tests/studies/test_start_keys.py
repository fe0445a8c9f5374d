"""The starts that a scene's keys give, without running them."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import taming
from taming.studies.keys.starts import StartKeys, Starts
from taming.support.validation import validate
from taming.systems.classics import henon


def starts(system, **keys):
    return Starts(validate(StartKeys, keys, "scene"), system, 0)


def test_a_fixed_angle_stays_at_zero_while_the_next_goes_round_or_is_drawn():
    system = taming.double_pendulum()
    first = system.angles[0]
    swept = starts(system, fixed=first, runs=4).states(range(4))
    assert_allclose(swept[:, :2], [[0, k * np.pi / 2] for k in range(-2, 2)], atol=1e-15)
    drawn = starts(system, fixed=first, runs=4, energy=5.0).states(range(4))
    assert not drawn[:, 0].any() and drawn[:, 1].all()


def test_only_what_differs_between_runs_is_varied():
    keys = {"state": {"l": [1, 2], "m": [3, 3]}, "grid": {"theta": [0, 1, 2], "omega": [0, 1, 1]}}
    assert starts(taming.pendulum(), **keys).varied == ["l", "theta"]


@pytest.mark.parametrize("by_velocity", [True, False])
def test_a_hamiltonian_start_takes_a_velocity_or_a_momentum(by_velocity):
    system = taming.pendulum(form="hamiltonian").with_parameters(m=2, l=3)
    state = {system.labels("qd")[0]: 1} if by_velocity else {system.states[1]: 18}
    assert_allclose(starts(system, state=state).states(range(1)), [[0, 18]])


def test_a_listed_weight_may_be_zero_and_a_map_takes_an_expression():
    for weight in ([0, 4], "x^2"):
        found = starts(henon(), state={"x": [0, 2]}, weight=weight)
        assert_allclose(found.weights(range(2), found.states(range(2))), [0, 4])


def test_the_largest_of_some_values_is_drawn_too():
    found = starts(taming.pendulum(), runs=40, random={"l": {"values": [1, 2, 3]}})
    assert set(found.values(np.arange(40))["l"]) == {1, 2, 3}
