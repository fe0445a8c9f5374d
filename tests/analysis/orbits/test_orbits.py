from math import degrees, radians

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import brentq

from taming.algebra.graph import sin
from taming.analysis.orbits.search import fixed_points
from taming.errors import InputError
from taming.systems.catalog.classics import henon, logistic, lorenz
from taming.systems.catalog.pendulums import driven_pendulum
from taming.systems.catalog.slip import Slip
from taming.systems.system import Jump, Map
from tests.systems.slip_reference import SLIP, runner, scipy_step

CASES = [(case, 20e3) for case in SLIP["fixed_points"]] + [(SLIP["soft_leg"]["fixed_points"], 3e3)]


@pytest.mark.parametrize(("case", "k"), CASES)
def test_the_gaits_are_the_reference(case, k):
    gaits = fixed_points(runner(case["energy"], case["angle_deg"], k))
    assert len(gaits) == len(case["points"])
    for gait, expected in zip(gaits, case["points"], strict=True):
        assert_allclose(gait.state, [expected["apex"]], rtol=0, atol=1e-11)
        assert_allclose(gait.multipliers, [expected["multiplier"]], rtol=0, atol=1e-9)
        assert gait.stable == (abs(expected["multiplier"]) < 1)


def test_two_gaits_are_told_apart_a_billionth_of_a_degree_from_their_fold():
    fold = SLIP["folds"][2]
    assert fixed_points(runner(angle_deg=fold["angle_deg"] - 1e-9)) == []
    lower, upper = fixed_points(runner(angle_deg=fold["angle_deg"] + 1e-9))
    assert lower.state < fold["apex"] < upper.state
    assert lower.stable and not upper.stable
    assert len(fixed_points(runner(angle_deg=fold["angle_deg"]))) <= 2


def test_a_gait_is_found_a_nanometre_above_the_singularity():
    slip = runner(angle_deg=70.839)
    lower, _ = fixed_points(slip)
    assert 0 < lower.state[0] - slip.bounds[0, 0] < 2e-9
    assert lower.multipliers[0] < -1000


def test_the_hop_back_and_forth_is_a_gait_only_under_the_mirror_rule():
    *forward, hop = fixed_points(runner(mirror=True))
    assert_allclose([x.state for x in forward], [x.state for x in fixed_points(runner())])
    assert runner().reason(hop.state[0]) == "backward take-off"


@pytest.mark.parametrize(
    ("m", "l", "k", "angle_deg", "energy"),
    [(0.0025, 0.017, 40, 66, 0.0014), (450, 1.3, 9e4, 69, 14e3), (80, 1, 2e5, 82.5, 2500)],
)
def test_other_animals_have_the_gaits_that_scipy_confirms(m, l, k, angle_deg, energy):
    slip = Slip(mass=m, leg_length=l, stiffness=k, angle=radians(angle_deg), energy=energy)
    gaits = fixed_points(slip)
    assert gaits
    for gait in gaits:
        (y,), h = gait.state, 1e-4 * (gait.state[0] - slip.bounds[0, 0])
        root = brentq(lambda x: scipy_step(slip, x)[0] - x, y - h, y + h, xtol=1e-14)
        slope = (scipy_step(slip, y + h)[0] - scipy_step(slip, y - h)[0]) / (2 * h)
        assert y == pytest.approx(root, rel=1e-10)
        assert gait.multipliers[0] == pytest.approx(slope, rel=1e-4)


def test_no_gait_is_an_empty_result_that_says_so():
    assert "backward take-off" in fixed_points(runner(angle_deg=66)).note
    none = fixed_points(runner(energy=500))
    assert none == []
    assert "no state to start from" in repr(none)


@pytest.mark.parametrize("r", [4.0, 4.5])
def test_a_full_horseshoe_has_as_many_orbits_as_there_are_binary_necklaces(r):
    counts = [len(fixed_points(logistic(r), (0, 1), period=n)) for n in (1, 2, 3, 4, 6, 10)]
    assert counts == [2, 1, 2, 3, 9, 99]


def test_orbits_are_found_between_gaps_in_the_domain():
    escaping = Jump(lambda t, y, p: 5 * y[0] * (1 - y[0]), {"left": lambda t, y, p: 1 - y[0]})
    assert len(fixed_points(Map(["x"], escaping), (0, 1), period=7)) == 18


def test_the_henon_map_has_its_known_orbits():
    box = [(-2, 2), (-1, 1)]
    found = {n: fixed_points(henon(), box, period=n) for n in range(1, 11)}
    assert [len(orbits) for orbits in found.values()] == [2, 1, 0, 1, 0, 2, 4, 7, 6, 10]
    assert_allclose([x.state[0] for x in found[1]], sorted(np.roots([1.4, 0.7, -1])), rtol=1e-13)
    for orbit in found[4] + found[6]:
        assert np.prod(orbit.multipliers) == pytest.approx((-0.3) ** orbit.period, rel=1e-8)
    assert len(fixed_points(henon(), [(0, 2), (-1, 1)])) == 1


def test_a_stroboscopic_map_has_orbits_whose_multipliers_obey_liouville():
    strobe = driven_pendulum(gamma=1.07).stroboscopic()
    orbits = fixed_points(strobe, [(-np.pi, np.pi), (-40, 40)], period=2, seeds=64)
    assert any(orbit.stable for orbit in orbits)
    for orbit in orbits:
        assert np.prod(orbit.multipliers).real == pytest.approx(np.exp(-3 * np.pi), rel=1e-5)
        assert abs(degrees(orbit.state[0])) <= 180


def test_an_angle_returns_after_whole_turns():
    circle = Map(["a"], Jump(lambda t, y, p: y[0] + 2 * np.pi + 0.5 * sin(y[0])), angles=["a"])
    assert_allclose([x.multipliers[0] for x in fixed_points(circle)], [0.5, 1.5])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: fixed_points(henon()), "Say where"),
        (lambda: fixed_points(henon(), (0, 1)), "for each of x, y"),
        (lambda: fixed_points(logistic(), (1, 0)), "low, high"),
        (lambda: fixed_points(logistic(), (0, 1), period=0), "period"),
        (lambda: fixed_points(lorenz(), [(0, 1)] * 3), "stroboscopic"),
    ],
)
def test_bad_searches_are_refused(call, message):
    with pytest.raises(InputError, match=message):
        call()
