import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial import KDTree

from taming.analysis.orbits.flows.cycles import find_cycle
from taming.analysis.orbits.flows.equilibria import equilibria
from taming.analysis.orbits.levels import on_level
from taming.analysis.orbits.manifolds import manifolds
from taming.analysis.orbits.search import fixed_points
from taming.errors import InputError, TooLargeError
from taming.systems.builders.symbolic import from_equations, from_recurrence
from taming.systems.catalog.classics import henon, lorenz
from taming.systems.iteration import iterate
from tests.analysis.orbits.models import LORENZ_BOX, henon_heiles, standard_map

NEAR = [(-0.4, 0.4)] * 2


def steps(curve):
    return np.linalg.norm(np.diff(curve, axis=0), axis=1)


def test_a_saddle_has_the_manifolds_found_by_hand():
    (saddle,) = equilibria(from_equations({"x": "-x", "y": "y + x^2"}), NEAR)
    found = manifolds(saddle, 3, spacing=0.01)
    for x, y in (curve.T for curve in found.stable):
        assert_allclose(y, -x * x / 3, atol=1e-9)
    assert_allclose(sorted(curve[-1, 1] for curve in found.unstable), [-3, 3], atol=1e-4)
    assert found.stable[0][-1, 0] * found.stable[1][-1, 0] < 0 and found.note == ""
    assert_allclose(steps(found.stable[0]), 0.01, rtol=1e-4)


def test_a_curve_ends_at_the_equilibrium_that_it_falls_into():
    left, saddle, _ = equilibria(from_equations({"x": "v", "v": "x - x^3 - v/4"}), [(-2, 2)] * 2)
    found = manifolds(saddle, 20)
    assert_allclose(sorted(curve[-1, 0] for curve in found.unstable), [-1, 1], atol=1e-5)
    assert found.note == "" and manifolds(left, 1).unstable == []


def test_the_trajectories_of_a_surface_spread_over_it():
    found = manifolds(equilibria(lorenz(), LORENZ_BOX)[1], 20, count=12)
    ends = np.array([curve[-1] for curve in found.stable])
    assert len(found.unstable) == 2 and KDTree(ends).query(ends, 2)[0][:, 1].min() > 0.5


def test_a_cycle_has_the_plane_and_the_cylinder_found_by_hand():
    rates = {"x": "x*(1 - x^2 - y^2) - y", "y": "y*(1 - x^2 - y^2) + x", "z": "0.5*z"}
    found = manifolds(find_cycle(from_equations(rates), [1, 0, 0]), count=6)
    tube, plane = np.array(found.unstable), np.vstack(found.stable)
    assert_allclose(np.hypot(tube[..., 0], tube[..., 1]), 1, atol=1e-8)
    assert tube[..., 2].min() < -5 and tube[..., 2].max() > 5
    radii = np.hypot(plane[:, 0], plane[:, 1])
    assert abs(plane[:, 2]).max() < 1e-9 and radii.min() < 1e-3 and radii.max() > 5


@pytest.mark.parametrize("sign", [1, -1])
def test_a_map_has_the_manifolds_found_by_hand(sign):
    step = from_recurrence({"x": "s*x/2", "y": "2*s*y + x^2"}, parameters={"s": sign})
    found = manifolds(fixed_points(step, NEAR, seeds=4)[0], 4, spacing=0.02)
    for curve in found.stable:
        assert_allclose(curve[:, 1], curve[:, 0] ** 2 / (0.25 - 2 * sign), atol=1e-6)
    for curve in *found.stable, *found.unstable:
        assert steps(curve).max() <= 0.02 and 3.97 < steps(curve).sum() <= 4
    assert abs(np.vstack(found.unstable)[:, 0]).max() < 1e-12 and found.note == ""


def saddles():
    duffing = from_equations({"x": "v", "v": "x - x^3 - v/4 + 0.3*cos(t)"}, period="2*pi")
    stars = henon_heiles()
    level = on_level(stars.return_map(stars.crossing("x")), stars.quantity("energy"), 1 / 9)
    return {
        "henon": (henon(), [(-2, 2), (-1, 1)], 2, 6),
        "standard": (standard_map(1.2), NEAR, 1, 15),
        "duffing": (duffing.stroboscopic(), [(-0.2, -0.1), (0, 0.1)], 1, 5),
        "stars": (level, [(-0.01, 0.01), (-0.2, -0.1), (0.3, 0.5), (-0.05, 0.05)], 1, 1),
    }


@pytest.mark.parametrize("name", ["henon", "standard", "duffing", "stars"])
def test_each_manifold_is_carried_along_itself(name):
    system, box, period, length = saddles()[name]
    (orbit,) = fixed_points(system, box, period=period, seeds=32)
    found = manifolds(orbit, length)
    assert len(found.stable) == len(found.unstable) == 2 * period and found.note == ""
    for curves, within in (found.stable, length), (found.unstable, 2e-4 * length):
        assert all(steps(curve).sum() > 0.99 * length for curve in curves)
        starts = np.vstack([curve[1:][steps(curve).cumsum() < within] for curve in curves])
        gaps = KDTree(np.vstack(curves)).query(iterate(system, starts).final)[0]
        assert gaps.max() < length / 2000


def test_what_is_missing_is_said():
    sink = fixed_points(henon(a=0.2), [(0, 2), (-1, 1)])[0]
    assert "has 2 dimensions" in manifolds(sink).note
    folding = from_recurrence({"x": "x/2 + x^2", "y": "2*y"})
    found = manifolds(fixed_points(folding, NEAR, seeds=4)[0])
    assert found.note.startswith("The stable manifold is cut short")
    with pytest.raises(InputError, match="Take one from the list"):
        manifolds([sink])
    with pytest.raises(TooLargeError, match="widen their spacing"):
        manifolds(sink, 1e9, spacing=1e-9)
