import numpy as np
import pytest
from numpy.testing import assert_allclose

import taming
from taming.identification.recording import Recording
from taming.identification.smoothing import samples_of

JOINT = [taming.Joint(name="j", type="continuous", parent="a", child="b")]
T = np.arange(0, 6, 0.002)


def smoothed(t, q, cutoff=None):
    return samples_of(Recording(t, q[:, None], np.cos(t)[:, None]), JOINT, cutoff)


def test_uneven_stamps_and_gaps_cost_no_lag_and_move_no_torque():
    t = np.sort(np.random.default_rng(0).uniform(0, 6, 3000))
    t = np.append(0, t[(t < 2) | (t > 2.6)])
    s = smoothed(t, np.sin(5 * t))

    assert_allclose(s.qd[:, 0], 5 * np.cos(5 * s.t), atol=1e-3)
    assert_allclose(s.qdd[:, 0], -25 * np.sin(5 * s.t), atol=0.03)
    assert_allclose(s.tau[:, 0], np.cos(s.t))
    assert len(s.t) > 0.85 * len(t)


@pytest.mark.parametrize(("hertz", "gain"), [(2, 1), (5, 0.5), (10, 0)])
def test_the_gain_is_a_butterworth_filters_run_both_ways(hertz, gain):
    s = smoothed(T, 0.01 * np.sin(2 * np.pi * hertz * T), cutoff=5)
    wave = 0.01 * np.sin(2 * np.pi * hertz * s.t)

    assert s.q[:, 0] @ wave / (wave @ wave) == pytest.approx(gain, abs=1 / 257)


def test_an_angle_that_wraps_is_one_motion():
    assert_allclose(smoothed(T, (3 * T + np.pi) % (2 * np.pi) - np.pi).qd, 3, atol=1e-6)


def test_the_noise_of_a_still_joint_is_no_motion():
    s = smoothed(T, 1 + 1e-3 * np.random.default_rng(0).normal(size=len(T)))

    assert not s.qd.any() and not s.qdd.any()


@pytest.mark.parametrize(
    ("t", "q", "cutoff", "message"),
    [
        (T, np.sin(T) + (T == 3), None, "'j' jumps 3 s after"),
        (T[:50], T[:50], None, "Record for longer"),
        (0 * T, T, None, "never advances"),
        (T, T, 200, "at most a quarter .* 125 Hz"),
        (T, T * np.nan, None, "q is not finite in row 0"),
        (T, T[1:], None, "tau has the shape"),
    ],
)
def test_what_cannot_be_smoothed_is_refused(t, q, cutoff, message):
    with pytest.raises(taming.InputError, match=message):
        smoothed(t, q, cutoff)
