from functools import cache
from math import degrees

import numpy as np
import pytest
import sympy as sp
from numpy.testing import assert_allclose

from taming.algebra.graph import if_less
from taming.analysis.basins.grid import basins
from taming.analysis.orbits.cascade import doubling_cascade
from taming.analysis.orbits.continuation import continue_orbit, doubled_branch, find_branches
from taming.analysis.orbits.curves import bifurcation_curve
from taming.analysis.orbits.search import fixed_points
from taming.errors import InputError
from taming.systems.builders.symbolic import from_recurrence
from taming.systems.catalog.classics import henon, logistic
from taming.systems.catalog.pendulums import driven_pendulum
from taming.systems.iteration import iterate
from taming.systems.system import Jump, Map
from tests.systems.slip_reference import ANGLES, ENERGIES, SLIP, runner

SPANS = {"energy": ENERGIES, "angle": ANGLES}


@cache
def gaits(varied, energy=1784.8, angle_deg=68.0, k=20e3):
    (branch,) = find_branches(runner(energy, angle_deg, k), varied, SPANS[varied], slices=4)
    return branch


def henon_branch():
    stable = fixed_points(henon(a=0.2), [(0, 2), (-1, 1)])[0]
    return continue_orbit(stable, "a", (-1, 1.4))


def line_map(function, p, **requires):
    return Map(["x"], Jump(lambda t, y, q: function(y[0], q["p"]), requires), parameters={"p": p})


@pytest.mark.parametrize(
    ("kind", "case"),
    [
        *(("folds", x) for x in SLIP["folds"]),
        *(("doublings", x) for x in SLIP["subcritical_flips"]),
    ],
)
def test_folds_and_doublings_are_the_reference(kind, case):
    by_angle = case["varied"] == "angle"
    fixed = {"energy": case["energy"]} if by_angle else {"angle_deg": case["angle_deg"]}
    (point,) = getattr(gaits(case["varied"], **fixed), kind)
    expected = np.radians(case["angle_deg"]) if by_angle else case["energy"]
    assert point.value == pytest.approx(expected, rel=1e-10)
    assert point.state[0] == pytest.approx(case["apex"], abs=1e-9)
    assert abs(point.multipliers[0]) == pytest.approx(1, abs=1e-8)


def test_gaits_are_stable_between_the_fold_and_the_doubling_alone():
    branch = gaits("angle")
    first, last = sorted(np.flatnonzero(branch.values == x.value)[0] for x in branch.bifurcations)
    assert branch.stable[first + 1 : last].all()
    assert not branch.stable[:first].any() and not branch.stable[last + 1 :].any()
    again = branch.system.step(branch.states[:, 0], parameters={"angle": branch.values})
    tame = abs(branch.multipliers[:, 0]) < 10
    assert_allclose(again[tame], branch.states[tame, 0], rtol=0, atol=1e-7)


def test_the_lower_family_ends_on_the_touch_down_height_and_not_in_a_fold():
    upper, lower = sorted(gaits("angle").ends, key=lambda end: -end.where["apex_height"])
    expected = SLIP["special_points"]["lower_branch_ends_at_touch_down_height"]["angle_deg"]
    assert (lower.reason, upper.reason) == ("apex too low", "end of the range")
    assert degrees(lower.where["angle"]) == pytest.approx(expected, abs=1e-4)
    assert "apex too low, at apex_height = 0.944" in str(lower)


@pytest.mark.parametrize("case", [SLIP["soft_leg"]["cascade"], SLIP["cascade"]])
def test_the_cascades_are_the_reference(case):
    (first,) = gaits("angle", case["energy"], k=case["k"]).doublings
    cascade = doubling_cascade(first, ANGLES, 5)
    expected = np.array([row["angle_deg"] for row in case["doublings"][:5]])
    assert_allclose(np.degrees(cascade.values), expected, rtol=0, atol=1e-9)
    assert_allclose(cascade.ratios, case["interval_ratios"][:3], rtol=1e-3)
    assert [branch.period for branch in cascade.branches] == [2, 4, 8, 16]
    assert cascade.note == ""


def test_a_subcritical_doubling_has_no_cascade_and_says_so():
    (flip,) = gaits("angle").doublings
    cascade = doubling_cascade(flip, ANGLES)
    assert len(cascade.values) == 1 and "subcritical" in cascade.note
    assert (cascade.branches[0].values[1:] < flip.value).all()


def test_the_curves_pass_through_the_reference_and_meet_where_running_begins():
    curves = [bifurcation_curve(point, SPANS) for point in gaits("angle").bifurcations]
    tip = SLIP["special_points"]["lowest_energy_of_stable_running"]
    for curve in curves:
        end = min(curve.ends, key=lambda end: end.where["energy"])
        assert end.where["energy"] == pytest.approx(tip["energy"], rel=1e-4)
        assert degrees(end.where["angle"]) == pytest.approx(tip["angle_deg"], abs=1e-3)
        assert end.reason in ("apex too low", "downward take-off")
    for point in [*gaits("energy").bifurcations, *gaits("angle", 1200.0).bifurcations]:
        assert [curve.kind for curve in curves if curve.holds(point)] == [point.kind]
    assert not any(x.holds(gaits("angle", 1100.0, k=3e3).folds[0]) for x in curves)


def test_the_henon_map_has_its_exact_bifurcations_and_curves():
    branch = henon_branch()
    (fold,), (flip,) = branch.folds, branch.doublings
    cascade = doubling_cascade(flip, (-1, 1.4), 7)
    assert_allclose([fold.value, *cascade.values[:2]], [-0.1225, 0.3675, 0.9125], atol=1e-11)
    assert cascade.ratios[-1] == pytest.approx(4.6692, abs=0.005)
    assert {end.reason for end in branch.ends} == {"unbounded", "end of the range"}
    for point, factor in [(fold, -0.25), (flip, 0.75)]:
        curve = bifurcation_curve(point, {"a": (-1, 2), "b": (-0.5, 0.6)})
        assert_allclose(curve.values["a"], factor * (1 - curve.values["b"]) ** 2, atol=1e-9)
        assert sorted(end.where["b"] for end in curve.ends) == [-0.5, 0.6]


def test_the_driven_pendulum_has_its_known_doublings():
    strobe = driven_pendulum(gamma=1.06).stroboscopic()
    settled = strobe.wrap(iterate(strobe, [-np.pi / 2, 0], 100).final)
    (orbit,) = fixed_points(strobe, np.column_stack([settled - 0.01, settled + 0.01]), seeds=8)
    (flip,) = continue_orbit(orbit, "gamma", (1.05, 1.09)).doublings
    cascade = doubling_cascade(flip, (1.05, 1.09), 4)
    assert_allclose(cascade.values, [1.0663728625, 1.0793139059, 1.0820843843, 1.0826783527], 1e-8)


def test_an_isola_is_followed_once_round():
    (loop,) = find_branches(line_map(lambda x, p: x + x * x + p * p - 1, 0), "p", (-2, 2), (-2, 2))
    assert_allclose(sorted(x.value for x in loop.folds), [-1, 1], atol=1e-12)
    assert loop.ends[0].reason == "closed loop"


def test_a_locked_phase_closes_after_a_whole_turn():
    circle = from_recurrence({"x": "x + w - 0.8*sin(x)"}, parameters={"w": 0.1}, angles=["x"])
    (loop,) = find_branches(circle, "w", (-1, 1))
    assert_allclose(sorted(x.value for x in loop.folds), [-0.8, 0.8], atol=1e-11)
    assert loop.ends[0].reason == "closed loop"
    assert np.ptp(loop.states) == pytest.approx(2 * np.pi)


def test_crossing_branches_are_two_and_their_crossing_is_no_fold():
    branches = find_branches(logistic(2.0), "r", (0.5, 2.5), (-1.5, 1))
    assert len(branches) == 2
    for branch in branches:
        (point,) = branch.bifurcations
        assert (point.kind, point.value) == ("branch point", pytest.approx(1, abs=1e-6))


def test_a_complex_pair_on_the_circle_is_a_torus():
    step = Jump(lambda t, y, p: [p["r"] * y[0] * (1 - y[1]), y[0]])
    delayed = Map(["x", "y"], step, parameters={"r": 1.5})
    (orbit,) = fixed_points(delayed, [(0.1, 1), (0.1, 1)])
    (point,) = continue_orbit(orbit, "r", (1.1, 2.5)).bifurcations
    assert (point.kind, point.value) == ("torus", pytest.approx(2, abs=1e-10))


def test_a_doubled_branch_ends_where_it_rejoins_its_parent():
    bubble = line_map(lambda x, p: (3.2 - p * p) * x * (1 - x), -0.8)
    (parent,) = find_branches(bubble, "p", (-1, 1), (0.1, 1))
    child = doubled_branch(parent.doublings[0], (-1, 1))
    (searched,) = find_branches(bubble, "p", (-1, 1), (0.1, 1), period=2)
    for branch in child, searched:
        assert [end.reason for end in branch.ends] == ["doubling"] * 2
        assert_allclose(sorted(branch.values[[0, -1]]), [-(0.2**0.5), 0.2**0.5], atol=1e-5)
        assert branch.bifurcations == []


def test_a_stalled_branch_says_where_and_keeps_what_it_found():
    broken = line_map(lambda x, p: 0.5 * x + p + if_less(p, 0.3, 0.0, 1.0), 0.0)
    branch = continue_orbit(fixed_points(broken, (-1, 1))[0], "p", (-1, 1))
    assert [end.reason for end in branch.ends] == ["end of the range", "stalled"]
    assert branch.ends[1].where == pytest.approx({"x": 0.6, "p": 0.3}, abs=1e-6)
    assert_allclose(branch.states[:, 0], 2 * branch.values, atol=1e-12)


def test_a_start_on_the_end_of_the_span_goes_one_way():
    branch = continue_orbit(fixed_points(logistic(2.0), (0.1, 1))[0], "r", (2, 2.5))
    assert (branch.values[0], branch.values[-1]) == (2, 2.5)
    assert (np.diff(branch.values) > 0).all()


def test_no_branch_is_an_empty_result_that_says_so():
    none = find_branches(runner(energy=50), "angle", ANGLES)
    assert none == [] and "No orbit" in none.note


def test_bad_starts_are_refused():
    gait, (fold,) = fixed_points(runner())[0], gaits("angle").folds
    with pytest.raises(InputError, match="radians"):
        continue_orbit(gait, "angle", (60, 75))
    with pytest.raises(InputError, match="Did you mean 'angle'"):
        continue_orbit(gait, "angel", (1, 1.5))
    with pytest.raises(InputError, match="Take one from the list"):
        continue_orbit([gait], "angle", ANGLES)
    with pytest.raises(InputError, match="not from a fold"):
        doubled_branch(fold, ANGLES)
    with pytest.raises(InputError, match="two parameters"):
        bifurcation_curve(fold, {"angle": ANGLES})


def test_symbols_stand_for_their_names():
    x, r = sp.symbols("x r")
    (branch,) = find_branches(logistic(2.5), r, (2, 3.2), (0.1, 1))
    (orbit,) = fixed_points(logistic(2.5), (0.1, 1))
    assert branch.doublings[0].value == pytest.approx(3)
    assert continue_orbit(orbit, r, (2, 2.6)).parameter == "r"
    assert basins(logistic(2.5), {x: [0, 0.2]}, attractors=orbit).labels.tolist() == [1, 0]
