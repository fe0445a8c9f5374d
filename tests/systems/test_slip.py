import pickle
from math import radians

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from taming.errors import InputError, TamingError
from taming.systems.catalog.slip import Slip
from taming.systems.iteration import iterate, linearize
from tests.systems.slip_reference import SLIP, runner, scipy_step


def random_runner(rng, mirror=False):
    m, l, g = 10 ** rng.uniform(-2, 2.5), 10 ** rng.uniform(-1.5, 0.3), rng.uniform(1.6, 12)
    k, energy = 10 ** rng.uniform(0.2, 2) * m * g / l, rng.uniform(1.05, 4) * m * g * l
    angle = radians(rng.uniform(30, 88))
    return Slip(
        mass=m, leg_length=l, stiffness=k, angle=angle, energy=energy, gravity=g, mirror=mirror
    )


def test_the_apex_sequence_is_the_reference():
    heights = SLIP["apex_sequence"]["apex"]
    assert_allclose(runner().step(heights[:-1]), heights[1:], rtol=0, atol=1e-11)


@pytest.mark.parametrize("mirror", [False, True])
def test_steps_and_failures_agree_with_scipy_in_polar_coordinates(mirror):
    rng, seen = np.random.default_rng(8), set()
    for _ in range(15):
        slip = random_runner(rng, mirror)
        heights = slip.bounds[0, 0] + np.ptp(slip.bounds) * rng.random(4) ** 2
        expected, reasons = zip(*(scipy_step(slip, y) for y in heights), strict=True)
        assert tuple(slip.reason(heights)) == reasons
        assert_allclose(slip.step(heights), expected, rtol=1e-9)
        seen |= set(reasons)
    assert seen >= {"completed", "fall", "downward take-off", "apex too low"}
    assert ("backward take-off" in seen) != mirror


def test_starts_outside_the_range_have_reasons():
    slip = runner()
    heights = [0.5, slip.bounds[0, 0], 2.3, np.nan]
    assert np.isnan(slip.step(heights)).all()
    assert list(slip.reason(heights)) == [*["apex too low"] * 2, "apex too high", "invalid start"]
    assert linearize(slip, [1.0], parameters={"angle": 2}).report.reason == "invalid parameters"


def test_step_keeps_the_shape_and_broadcasts_parameters():
    slip, angles = runner(), np.radians([67, 68, 69])
    assert isinstance(slip.step(1.0), float)
    assert slip.step([]).shape == (0,)
    table = slip.step([[1.0], [1.2]], parameters={"angle": angles})
    assert_array_equal(table.T, [slip.with_parameters(angle=a).step([1.0, 1.2]) for a in angles])
    with pytest.raises(InputError, match="broadcast"):
        slip.step([1.0, 1.2], parameters={"angle": angles})


def test_the_dimensionless_form_gives_heights_in_leg_lengths():
    m, l, g, k, energy, angle = 3.0, 0.2, 3.7, 1400.0, 5.0, radians(68)
    small = Slip(mass=m, leg_length=l, stiffness=k, angle=angle, energy=energy, gravity=g)
    pure = Slip.dimensionless(stiffness=k * l / (m * g), angle=angle, energy=energy / (m * g * l))
    heights = np.linspace(0.95, 1.3, 5)
    assert_allclose(small.step(l * heights) / l, pure.step(heights), rtol=1e-11, equal_nan=False)


def test_derivatives_by_the_state_and_the_parameters_match_differences():
    slip, names = runner(), ["angle", "leg_length"]
    run = linearize(slip, [1.1], wrt=names)
    assert_allclose(run.jacobian[0, 0], np.diff(slip.step([1.1 - 1e-5, 1.1 + 1e-5])) / 2e-5, 1e-6)
    for name, exact in zip(names, run.sensitivity[0], strict=True):
        values = slip.parameters[name] * np.array([1 - 1e-6, 1 + 1e-6])
        slope = np.diff(slip.step(1.1, parameters={name: values})) / np.diff(values)
        assert_allclose(exact, slope, rtol=1e-5)


@pytest.mark.parametrize("mirror", [False, True])
def test_energy_is_conserved_over_a_step(mirror):
    rng, checked = np.random.default_rng(1), 0
    for _ in range(40):
        slip = random_runner(rng, mirror)
        motion = slip.run(rng.uniform(*slip.bounds[0]), steps=1)
        assert_allclose(motion.energy, slip.parameters["energy"], rtol=1e-10)
        checked += motion.stance.any()
    assert checked == 40


def test_a_steady_run_has_the_reference_stance_and_carries_its_weight():
    gait = SLIP["fixed_points"][2]["points"][0]
    motion = runner().run(gait["apex"], steps=3, dt=1e-4)
    stance = motion.t[motion.stance & (motion.step == 1)]
    assert np.ptp(stance) == pytest.approx(gait["stance_time"], abs=1e-10)
    assert motion.vx[0] == pytest.approx(gait["vx"], abs=1e-10)
    assert np.diff(motion.t).max() <= 1e-4
    assert np.trapezoid(motion.force_y, motion.t) == pytest.approx(80 * 9.81 * motion.t[-1], 1e-6)
    assert_allclose(motion.foot_y[motion.stance], 0, atol=1e-15)
    assert np.ptp(motion.foot_x[motion.stance & (motion.step == 2)]) < 1e-12


def test_a_mirrored_run_turns_round_and_obeys_newton():
    slip = runner(mirror=True)
    motion = slip.run(2.0289, steps=3, dt=1e-4)
    assert_array_equal(motion.apex_heights[1:], iterate(slip, [2.0289], 3, keep=3).states[:, 0])
    assert [np.sign(motion.vx[motion.step == i][0]) for i in range(3)] == [1, -1, 1]
    assert np.trapezoid(motion.vx, motion.t) == pytest.approx(motion.x[-1], abs=1e-5)
    impulse = np.trapezoid(motion.force_x, motion.t)
    assert impulse == pytest.approx(80 * (motion.vx[-1] - motion.vx[0]), rel=1e-5)


def test_a_run_ends_at_its_failure():
    motion = runner(k=1000).run(1.5)
    assert (motion.reason, len(motion.apex_heights)) == (scipy_step(runner(k=1000), 1.5)[1], 1)
    assert motion.stance[-1]
    never = runner().run(0.5)
    assert (never.reason, len(never.t)) == ("apex too low", 0)


def test_it_pickles_with_its_rule():
    slip = runner(mirror=True)
    assert pickle.loads(pickle.dumps(slip)).step(2.0) == slip.step(2.0)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"angle": 68}, "radians"),
        ({"mass": 0}, "mass must be above zero"),
        ({"stiffness": -1}, "stiffness must be above zero"),
        ({"energy": np.nan}, "finite"),
        ({"leg_length": "1"}, "real numbers"),
    ],
)
def test_bad_parameters_are_refused(change, message):
    with pytest.raises(TamingError, match=message):
        Slip(**runner().parameters | change)
    with pytest.raises(TamingError, match=message):
        runner().with_parameters(**change)
