"""The words of a verdict, and which bounds it takes."""

from dataclasses import replace

import numpy as np
import pytest

import taming
from taming.control.loop.record import Collision
from taming.control.report.verdict import Expect, judge


@pytest.fixture(scope="module")
def fall(ur5):
    """A run of 0.1 s without a goal, in which a joint drifts by more than a degree."""
    return ur5.run(taming.ZeroTorqueController(), "builtin", duration=0.1)


@pytest.mark.parametrize(
    ("expect", "word", "ending"),
    [
        (Expect(), "DONE", "_joint."),
        (Expect(min_drift_deg=1), "PASS", "(expected: at least 1°)."),
        (Expect(max_drift_deg=1), "FAIL", "(NOT as expected: at most 1°)."),
    ],
)
def test_the_drift_is_stated_once_with_its_bound(fall, expect, word, ending):
    verdict = judge(fall, expect)
    (line,) = (x for x in verdict.details if x.startswith("Largest drift"))
    assert verdict.word == word and line.endswith(ending)


@pytest.mark.parametrize("collisions", [(), (Collision("tool0", "floor", 0.05, 3.0),)])
@pytest.mark.parametrize("bound", [1, 90])
def test_only_a_failure_after_a_collision_is_headed_so(fall, collisions, bound):
    verdict = judge(replace(fall, collisions=collisions), Expect(max_drift_deg=bound))
    assert ("after a collision" in verdict.headline) == (bound == 1 and bool(collisions))


def test_a_range_is_stated_from_low_to_high(fall):
    push = taming.Push("tool0", (1, 0, 0), stop=0.05)
    pushed = replace(fall, tool="tool0", pushes=[push], tool_error=np.full(len(fall.t), 0.003))
    assert "3 mm from its goal (expected: 2 to 4 mm)." in "".join(
        judge(pushed, Expect(deflection_mm=(2, 4))).details
    )


@pytest.mark.parametrize(("late", "passes"), [(0, True), (1e-6, False)])
def test_a_normal_force_is_judged_from_its_start_time_itself(fall, late, passes):
    expect = Expect(normal_force_n=(0, 1), normal_force_from_s=fall.t[-1] + late)
    assert judge(fall, expect).passed == passes


def test_a_special_bound_leaves_the_other_general_ones():
    merged = Expect(max_drift_deg=1, saturated_s=2).updated(Expect(saturated_s=3))
    assert (merged.max_drift_deg, merged.saturated_s) == (1, 3)
