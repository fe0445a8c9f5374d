import numpy as np
import pytest
from numpy.testing import assert_allclose

from taming.analysis.orbits.branches import switch_branch
from taming.analysis.orbits.cascade import doubling_cascade
from taming.analysis.orbits.continuation import continue_orbit, find_branches
from taming.analysis.orbits.levels import on_level
from taming.analysis.orbits.search import fixed_points
from taming.analysis.orbits.stability import multipliers_of_product
from taming.errors import InputError
from taming.systems.builders.symbolic import from_recurrence
from taming.systems.catalog.classics import logistic
from taming.systems.iteration import iterate
from taming.systems.system import Event
from tests.analysis.orbits.models import henon_heiles, radial, simplest_walker, standard_map

ORIGIN = [(-0.1, 0.1)]
SECTION = [(-0.01, 0.01), (-0.4, 0.5), (0.05, 0.5), (-0.4, 0.4)]


def found(branch):
    return [(point.kind, point.value) for point in branch.bifurcations]


def test_an_elliptic_point_is_neutral_until_it_doubles_and_has_no_torus():
    (centre,) = fixed_points(standard_map(0.2), [(3, 3.3), (-1, 1)])
    quiet = continue_orbit(centre, "K", (0.2, 3.8))
    assert quiet.bifurcations == [] and set(quiet.stability) == {"neutral"}
    assert not centre.stable and not quiet.stable.any()
    whole = continue_orbit(centre, "K", (0.2, 8))
    assert found(whole) == [("doubling", pytest.approx(4, abs=1e-10))]
    assert list(whole.stability == "unstable") == list(whole.values > 4 + 1e-9)
    doubled = switch_branch(whole.doublings[0], (0.2, 8))
    assert found(doubled) == [("branch point", pytest.approx(2 * np.pi, abs=1e-9))]
    assert doubled.ends[1].reason == "end of the range"


@pytest.mark.parametrize(
    ("size", "word"), [(1 - 1e-7, "stable"), (1, "neutral"), (1 + 1e-7, "unstable")]
)
def test_a_rotation_is_judged_by_its_size(size, word):
    turn = from_recurrence(
        {"x": "r*(0.6*x - 0.8*y)", "y": "r*(0.8*x + 0.6*y)"}, parameters={"r": size}
    )
    (orbit,) = fixed_points(turn, ORIGIN * 2, seeds=4)
    assert (orbit.stability, orbit.stable) == (word, word == "stable")


def test_a_torus_is_found_beside_a_pair_that_stays_on_the_circle():
    images = {"x": "r*(0.6*x - 0.8*y)", "y": "r*(0.8*x + 0.6*y)", "u": "v", "v": "-u + r*v"}
    (orbit,) = fixed_points(from_recurrence(images, parameters={"r": 0.7}), ORIGIN * 4, seeds=4)
    assert found(continue_orbit(orbit, "r", (0.5, 1.5))) == [("torus", pytest.approx(1, abs=2e-8))]


def test_two_pairs_that_collide_and_leave_the_circle_are_a_torus():
    # μ + 1/μ is an eigenvalue of [[1, e], [-e, 0]], and turns complex at e = 1/2.
    images = {"x": "u", "y": "v", "u": "-x + u + e*v", "v": "-y - e*u"}
    (orbit,) = fixed_points(from_recurrence(images, parameters={"e": 0.1}), ORIGIN * 4, seeds=4)
    branch = continue_orbit(orbit, "e", (0, 1))
    assert found(branch) == [("torus", pytest.approx(0.5, abs=1e-7))]
    assert (branch.stability[0], branch.stability[-1]) == ("neutral", "unstable")


def test_two_multipliers_that_cross_together_are_found_and_have_no_one_branch():
    twins = from_recurrence({"x": "r*x - x^3", "y": "r*y - y^3"}, parameters={"r": 0.5})
    branch = continue_orbit(fixed_points(twins, ORIGIN * 2, seeds=4)[0], "r", (0, 1.7))
    assert found(branch) == [("branch point", pytest.approx(1, abs=1e-9))]
    with pytest.raises(InputError, match="degenerate"):
        switch_branch(branch.bifurcations[0], (0, 1.7))


def test_the_crossing_branch_of_a_map_is_followed_both_ways():
    (point,) = continue_orbit(fixed_points(logistic(0.6), ORIGIN)[0], "r", (0.5, 2)).branch_points
    other = switch_branch(point, (0.5, 3.2))
    assert_allclose(other.states[:, 0], 1 - 1 / other.values, atol=1e-9)
    assert [x.kind for x in other.bifurcations] == ["branch point", "doubling"]
    assert sorted(other.values[[0, -1]]) == [0.5, 3.2]
    with pytest.raises(InputError, match="not from a Orbit"):
        switch_branch(fixed_points(logistic(0.6), ORIGIN)[0], (0.5, 2))


@pytest.mark.parametrize("span", [(0, 1), (-0.5, 1)])
def test_a_cycle_that_shrinks_ends_at_its_hopf_point_with_no_fold(span):
    flow = radial("mu - s", mu=0.25)
    step = flow.return_map(flow.crossing("y"))
    (branch,) = find_branches(step, "mu", span, [(0.1, 1.1), (-0.1, 0.1)], slices=2)
    assert branch.bifurcations == []
    assert [end.reason for end in branch.ends] == ["hopf", "end of the range"]
    assert 0 < branch.ends[0].where["mu"] < 1e-5
    assert_allclose(branch.states[:, 0] ** 2, branch.values, atol=1e-9)


def test_a_curved_section_has_only_the_true_orbit():
    step = radial("1 - s").return_map(Event(lambda t, y, p: y[1] - y[0] ** 2, 1))
    (orbit,) = fixed_points(step, [(0.3, 1.5), (0, 1.5)], seeds=32)
    height = (5**0.5 - 1) / 2
    assert_allclose(orbit.state, [height**0.5, height], atol=1e-10)
    assert orbit.multipliers[0] == pytest.approx(np.exp(-4 * np.pi), rel=1e-5)


@pytest.mark.parametrize("span", [(0.005, 0.02), (0.008, 0.0184)])
def test_the_simplest_walker_doubles_where_iteration_shows_it(span):
    walker = simplest_walker(0.009)
    (gait,) = fixed_points(walker, [(0.197, 0.21), (-0.21, -0.19)], seeds=8)
    cascade = doubling_cascade(continue_orbit(gait, "slope", span).doublings[0], span, 6)
    assert cascade.note == "" and cascade.values[0] == pytest.approx(0.0151, abs=5e-5)
    assert cascade.ratios[-1] == pytest.approx(4.669, abs=0.02)
    for slope, branch in zip([0.0182, 0.01828], cascade.branches[2:], strict=False):
        assert branch.values[0] < slope < branch.doublings[0].value
        start, n = branch.states[np.argmin(abs(branch.values - slope))] + 1e-7, branch.period
        steps = iterate(walker, start, 1600, keep=n + 1, parameters={"slope": slope}).states
        assert abs(steps[n] - steps[0]).max() < 1e-9 < 1e-6 < abs(steps[n // 2] - steps[0]).max()
    for point, branch in zip(cascade.doublings, cascade.branches, strict=False):
        assert_allclose(branch.states[0], point.state, atol=1e-9)


def test_a_family_is_named_and_its_level_isolates_the_orbits():
    stars = henon_heiles()
    step = stars.return_map(stars.crossing("x"))
    family = fixed_points(step, SECTION, seeds=32)
    assert "on_level" in family.note and {x.stability for x in family} == {"neutral", "unstable"}
    level = on_level(step, stars.quantity("energy"), 1 / 12)
    orbits = fixed_points(level, SECTION, seeds=64)
    assert orbits.note == ""
    assert sorted(x.stability for x in orbits) == ["neutral"] * 4 + ["unstable"] * 3
    # The straight orbits pass the origin at 30° to the x axis.
    straight = max((x for x in orbits if x.stability == "neutral"), key=lambda x: x.state[3])
    assert_allclose(straight.state, [0, 0, (1 / 8) ** 0.5, (1 / 24) ** 0.5], atol=1e-10)
    branch = continue_orbit(straight, "energy", (-0.01, 0.14))
    assert branch.ends[0].reason == "hopf" and 0 < branch.values[0] < 1e-6
    assert found(branch) == [("doubling", pytest.approx(0.811715 / 6, abs=1e-6))]


def test_a_member_of_a_family_is_not_continued_but_a_branch_point_is():
    step = from_recurrence({"x": "r*x + c", "c": "c"}, parameters={"r": 0.5})
    with pytest.raises(InputError, match="on_level"):
        continue_orbit(fixed_points(step, [(-1, 1)] * 2, seeds=4)[0], "r", (0, 0.9))
    (orbit,) = fixed_points(on_level(step, "c", 0.1, "held"), [(-1, 1)] * 2, seeds=4)
    branch = continue_orbit(orbit, "r", (0, 0.9))
    assert_allclose(branch.states[:, 0], 0.1 / (1 - branch.values))
    with pytest.raises(InputError, match="already has a 'r'"):
        on_level(step, "c", 0.1, "r")
    unreachable = iterate(on_level(step, "c^2 + 1", 0.5), [0, 0.3])
    assert unreachable.report.reason == "off the level"
    (rest,) = fixed_points(standard_map(1.0), [(3, 3.3), (-1, 1)])
    from_zero = continue_orbit(type(rest)(standard_map(0.0), rest.points, "", []), "K", (0, 1))
    assert_allclose(from_zero.states[-1], [np.pi, 0], atol=1e-9)


@pytest.mark.parametrize("seed", range(5))
def test_small_multipliers_survive_beside_large_ones(seed):
    bases = np.linalg.qr(np.random.default_rng(seed).normal(size=(16, 4, 4)))[0]
    core = np.diag([30.0, 0, 0, 0.02])
    core[1:3, 1:3] = [[0.6, -0.8], [0.8, 0.6]]
    values = multipliers_of_product(np.roll(bases, -1, 0) @ core @ bases.swapaxes(1, 2))
    assert_allclose(abs(values), [30.0**16, 1, 1, 0.02**16], rtol=1e-9)
    assert values[1].real == pytest.approx(((0.6 + 0.8j) ** 16).real)
