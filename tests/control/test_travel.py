"""Bounds on a floating base's travel, on a motion that is known exactly."""

from types import SimpleNamespace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from taming.control.report.travel import Travel

TRUE = {"forward": 0.6, "leftward": -0.2, "turn_deg": 100.0, "height": 0.3}


def circling(stalls=False):
    """Return 5 s on a circle, rolled by 10°. One that stalls stands still in its third second."""
    t = np.linspace(0, 5, 1001)
    heading = np.radians(100) * (t - stalls * np.clip(t - 2, 0, 1))
    place = (0.6 - 0.2j) * np.exp(1j * heading) / (1j * np.radians(100))
    turn = Rotation.from_euler("ZX", np.column_stack([heading, np.full(len(t), np.radians(10))]))
    q = np.column_stack([place.real, place.imag, 0 * t + 0.3, np.roll(turn.as_quat(), 1, axis=1)])
    return SimpleNamespace(t=t, q=q, dt=0.005)


def passes(run, **bounds):
    ((_, _, check),) = Travel(**bounds).findings(run)
    return check.passed


@pytest.mark.parametrize(("key", "value"), TRUE.items())
def test_each_range_holds_from_both_sides(key, value):
    ranges = [(value + low, value + high) for low, high in [(-1e-3, 1e-3), (1e-3, 1), (-1, -1e-3)]]
    assert [passes(circling(), **{key: x}) for x in ranges] == [True, False, False]


def test_the_tilt_is_bounded():
    assert [passes(circling(), max_tilt_deg=x) for x in (9.9, 10.1)] == [False, True]


def test_every_second_of_the_span_counts_and_no_other():
    run, forward = circling(stalls=True), (0.4, 0.7)  # Its mean speed is within these.
    assert not passes(run, forward=forward)
    assert passes(run, stop=2, forward=forward)
    assert passes(run, start=3, forward=forward)


@pytest.mark.parametrize("span", [{"stop": 5.1}, {"start": 6}])
def test_a_span_that_the_run_did_not_reach_fails(span):
    assert not passes(circling(), forward=(0, 1), **span)
