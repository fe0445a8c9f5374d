from math import log

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import brentq

from taming.algebra.graph import if_less
from taming.analysis.basins.grid import basin_entropy, basins
from taming.analysis.basins.uncertainty import along_line, uncertainty_exponent
from taming.analysis.chaos.lyapunov import lyapunov
from taming.analysis.orbits.search import fixed_points
from taming.errors import InputError, TooLargeError
from taming.systems.catalog.classics import henon
from taming.systems.catalog.pendulums import driven_pendulum
from taming.systems.iteration import iterate
from taming.systems.system import Jump, Map
from tests.systems.slip_reference import SLIP, runner


def thirds(x):
    """Each outer third covers the whole interval; the middle one leaves it, for good."""
    inside = if_less(x, 1 / 3, 3 * x, if_less(x, 0.5, -1.0, if_less(x, 2 / 3, 2.0, 3 * x - 2)))
    return if_less(x, 0.0, -1.0, if_less(1.0, x, 2.0, inside))


@pytest.mark.parametrize("case", SLIP["basins"])
def test_the_runners_basins_are_the_reference(case):
    slip = runner(case["energy"], case["angle_deg"], mirror=case["rule"] == "mirror")
    heights = slip.bounds[0, 0] + np.ptp(slip.bounds) * (np.arange(20_000) + 0.5) / 20_000
    basin = basins(slip, {"apex_height": heights}, 40, tol=1e-8)
    assert basin.survives.mean() == pytest.approx(case["surviving_fraction"], rel=0.005)
    assert_array_equal(basin.steps == 40, basin.reason == "completed")
    fit = along_line(basin.labels, case["eps"][:3])
    assert_allclose(fit.fractions, case["uncertain_fraction"][:3], rtol=0.06)
    assert fit.fractal == (case["boundary_dimension"] > 0)
    if fit.fractal:
        assert fit.dimension == pytest.approx(case["boundary_dimension"], abs=0.015)


def test_the_soft_legs_boundary_has_the_dimension_that_its_multipliers_predict():
    """The map stretches two pieces over the whole, so Σ |μ|^-d = 1, as far as they are straight."""
    slip = runner(1100, 37.1, 3e3, mirror=True)
    stretches = abs(np.array([gait.multipliers[0] for gait in fixed_points(slip)[1:]]))
    fit = uncertainty_exponent(slip, (slip.bounds[0, 0], 0.72), steps=30, tol=1e-9)
    assert fit.fractal
    assert fit.dimension == pytest.approx(brentq(lambda d: sum(stretches**-d) - 1, 0, 1), abs=0.03)


def test_each_stripe_falls_one_step_later_than_the_last():
    middles = np.mean(SLIP["basins"][1]["failing_apex_intervals"], axis=1)
    basin = basins(runner(angle_deg=68.7), {"apex_height": middles})
    assert basin.steps.tolist() == [0, 1, 2, 3, 4, 5]


@pytest.mark.parametrize(
    ("case", "mirror"), [(SLIP["soft_leg"]["chaos"], False), (SLIP["chaos"]["mirror"], True)]
)
def test_the_chaotic_gaits_have_the_reference_exponents(case, mirror):
    slip = runner(case["energy"], case["angle_deg"], case["k"], mirror)
    starts = np.linspace(case["apex_min"], case["apex_max"], 18)[1:-1, None]
    exponents = lyapunov(slip, starts, 2000, transient=100).exponents
    assert exponents.mean() == pytest.approx(case["lyapunov_per_step"], abs=0.005)


def test_a_grid_may_mix_states_and_parameters():
    heights, angles = np.linspace(0.9, 2, 7), np.radians([66, 67, 68])
    basin = basins(runner(), {"angle": angles, "energy": 1800, "apex_height": heights}, 20)
    for angle, row in zip(angles, basin.steps, strict=True):
        slip = runner(1800).with_parameters(angle=angle)
        assert_array_equal(row, iterate(slip, heights[:, None], 20).report.t)
    assert sum(basin.fractions.values()) == pytest.approx(1)


def test_a_cantor_set_has_its_dimension_alone_and_times_a_line():
    line = Map(["x"], Jump(lambda t, y, p: thirds(y[0])))
    plane = Map(["x", "y"], Jump(lambda t, y, p: [thirds(y[0]), 0.0]))
    sizes = 3.0 ** -np.arange(4, 10)
    fits = [
        uncertainty_exponent(line, (0, 1), sizes=sizes, attractors=[[-1], [2]]),
        uncertainty_exponent(plane, [(0, 1)] * 2, sizes=sizes, attractors=[[-1, 0], [2, 0]]),
    ]
    for extra, fit in enumerate(fits):
        assert fit.dimension == pytest.approx(extra + log(2) / log(3), abs=0.02)
        assert fit.fractal and fit.r_squared > 0.999 and "a fractal boundary" in str(fit)


def test_no_boundary_gives_no_exponent():
    fit = uncertainty_exponent(runner(angle_deg=60), samples=1000)
    assert np.isnan(fit.exponent) and not fit.fractal and "Too few" in str(fit)


def test_a_basin_too_thin_for_its_samples_gets_no_verdict():
    labels = np.zeros(10_000, int)
    labels[5000] = 1
    fit = along_line(labels, [1e-2, 1e-3, 1e-4])
    assert not fit.fractal and "too rough" in str(fit)


def test_the_henon_attractor_has_a_smooth_basin():
    cloud = iterate(henon(), [0, 0], 20_000, keep=19_000).states
    x = np.linspace(-2, 2, 41)
    basin = basins(henon(), {"x": x, "y": x}, 100, attractors=[cloud], radius=0.02)
    a, b = np.meshgrid(x, x, indexing="ij")
    with np.errstate(all="ignore"):
        for _ in range(100):
            a, b = 1 - 1.4 * a * a + b, 0.3 * a
    assert_array_equal(basin.labels, np.where(np.isfinite(a), 0, -1))
    fit = uncertainty_exponent(henon(), [(-2, 2)] * 2, sizes=[1e-2, 3e-3, 1e-3], samples=50_000)
    assert fit.exponent == pytest.approx(1, abs=0.15) and not fit.fractal


def test_the_driven_pendulums_two_attractors_share_the_plane():
    strobe = driven_pendulum(gamma=1.05).stroboscopic()
    orbits = fixed_points(strobe, [(-np.pi, np.pi), (-40, 40)], seeds=64)
    stable = [orbit for orbit in orbits if orbit.stable]
    axes = [np.linspace(-3, 3, 10), np.linspace(-20, 20, 10)]
    grid = dict(zip(strobe.states, axes, strict=True))
    basin = basins(strobe, grid, 60, attractors=stable, tol=1e-8)
    assert len(stable) == 2 and set(basin.fractions) == {0, 1}
    assert basin.entropy().boundary > 0.4


def test_entropy_has_its_exact_values():
    halves = np.repeat([[0] * 6 + [1] * 10], 8, axis=0)
    entropy = basin_entropy(halves, 4)
    assert (entropy.basin, entropy.boundary) == pytest.approx((log(2) / 4, log(2)))
    assert basin_entropy(np.arange(30) % 3, 3).boundary == pytest.approx(log(3))
    assert basin_entropy(np.zeros((5, 5), int)).boundary == 0


def test_bad_grids_are_refused():
    with pytest.raises(InputError, match="no value for y"):
        basins(henon(), {"x": [0, 1]})
    with pytest.raises(InputError, match="Did you mean 'apex_height'"):
        basins(runner(), {"apex_hight": [1]})
    with pytest.raises(TooLargeError):
        basins(henon(), {"x": np.zeros(10**6), "y": np.zeros(10**6)})
    with pytest.raises(InputError, match="sizes"):
        uncertainty_exponent(runner(), sizes=[0.1])
