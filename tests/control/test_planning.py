"""What the loop does for a controller that plans: its servo, and the record of its times."""

import json

import numpy as np
import pytest

import taming
from taming.control.report.verdict import Expect, judge


class Planner:
    """States that its plans take 1, 2, 3, ... ms, and marks its torques with who gave them."""

    def __init__(self):
        self.planning_times = []

    def torque(self, state, goal):
        self.planning_times.append((goal.t, 0.001 * (len(self.planning_times) + 1)))
        return np.full(6, 0.01)


class ServoedPlanner(Planner):
    def between_plans(self, state, goal):
        return -0.01 * state.qd


def test_a_run_records_each_plan_against_the_period(ur5, tmp_path):
    run = ur5.run(Planner(), "builtin", duration=0.03, control_dt=0.005, folder=tmp_path)
    for planning in (run.planning, taming.load_run(tmp_path).planning):
        assert planning.t == pytest.approx(0.005 * np.arange(6))
        assert planning.seconds == pytest.approx(0.001 * np.arange(1, 7))
        assert (planning.period, planning.late) == (0.005, 1)  # One of just 5 ms is in time.
    wanted = {"median_planning_ms": 3.5, "max_planning_ms": 6, "planning_period_ms": 5}
    assert {key: run.summary()[key] for key in wanted} == pytest.approx(wanted)
    assert "1 of 6 plans were late" in " ".join(judge(run, Expect()).details)


def test_a_run_without_plans_has_no_record_of_them(ur5, tmp_path):
    run = ur5.run(taming.ZeroTorqueController(), "builtin", duration=0.01, folder=tmp_path)
    assert run.planning is taming.load_run(tmp_path).planning is None
    assert "late_plans" not in run.summary()


@pytest.mark.parametrize("damage", [{"t": [0.0]}, {"t": [], "seconds": []}, {"period": "soon"}])
def test_a_damaged_record_of_plans_is_refused(ur5, tmp_path, damage):
    ur5.run(Planner(), "builtin", duration=0.01, folder=tmp_path)
    about = json.loads((tmp_path / "run.json").read_text())
    about["planning"] |= damage
    (tmp_path / "run.json").write_text(json.dumps(about))
    with pytest.raises(taming.InputError, match="not the record of a run"):
        taming.load_run(tmp_path)


def test_a_servo_acts_in_every_step_between_plans(ur5):
    held, served = (
        ur5.run(planner(), "builtin", duration=0.02, control_dt=0.005)
        for planner in (Planner, ServoedPlanner)
    )
    planned = np.arange(20) % 5 == 0
    assert (held.tau == 0.01).all()
    assert (served.tau[:-1][planned] == 0.01).all()
    assert served.tau[:-1][~planned] == pytest.approx(-0.01 * served.qd[:-1][~planned])
