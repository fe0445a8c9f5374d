import pickle
import re
import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose

import taming
from tests.robots import pinocchio_oracle

BRICK = taming.Payload("tool0", 3.0, com=(0.02, 0, 0.08), inertia=(0.01, 0, 0, 0.01, 0, 0.01))


def errand(dyn, ready, payload=BRICK):
    """Go for 0.4 s, come back with the payload, and rest without it."""
    there = taming.joint_trajectory(dyn.robot, [ready, ready + 0.2], 0.4)
    back = taming.joint_trajectory(dyn.robot, [there.end, ready], 0.4, payload=payload)
    return there + back + taming.joint_trajectory(dyn.robot, [ready, ready], 0.1)


def test_a_sum_is_one_motion_after_another(dyn, ready):
    first = taming.joint_trajectory(dyn.robot, [ready, ready + 0.2, ready + 0.3], 1.0)
    second = taming.fastest_trajectory(dyn, [first.end, ready], payload=BRICK)

    both = pickle.loads(pickle.dumps(sum([first, second])))

    assert_allclose(both.times, [*first.times, 1 + second.duration])
    t = np.array([[0.01, 0.05], [0.1, 9]])
    assert_allclose(both.at(t / 10)[1:], first.at(t / 10)[1:])
    assert_allclose(both.at(1 + t)[1:], second.at(t)[1:], atol=1e-9)
    assert both.at(0.5).q.shape == (6,) and not both.at(both.duration).qdd.any()
    assert [both.payload_at(t) for t in (-1, 0.999, 1, 99)] == [None, None, BRICK, BRICK]


def test_anything_with_duration_and_at_joins_on_either_side(dyn, ready):
    motion = taming.joint_trajectory(dyn.robot, [ready, ready + 0.2, ready], 1.0)

    class Own:
        duration, at = motion.duration, motion.at

    assert_allclose((Own() + motion + Own()).at([0.3, 1.3, 2.3]).q, [motion.at(0.3).q] * 3)
    with pytest.raises(TypeError):
        motion + 1


def test_motions_that_do_not_meet_are_refused(dyn, ready, arm):
    first = taming.joint_trajectory(dyn.robot, [ready, 0], 2.0)

    with pytest.raises(taming.InputError, match=r"q\[2\] would jump by 0.001 at t = 2 s"):
        first + taming.joint_trajectory(dyn.robot, [{"elbow_joint": 0.001}, ready], 2.0)
    with pytest.raises(taming.InputError, match="not motions of one robot"):
        first + taming.joint_trajectory(taming.load(arm()), [[0, 0], [1, 1]], 2.0)


def test_the_profile_has_the_payload_while_it_is_carried(dyn, ready):
    profile = taming.torque_profile(dyn, errand(dyn, ready), dt=0.007)

    holding = dyn.robot.with_payload("tool0", 3.0, BRICK.com, BRICK.inertia)
    oracles = [pinocchio_oracle(None, robot) for robot in (dyn.robot, holding)]
    rows = zip(profile.t.tolist(), profile.q, profile.qd, profile.qdd, strict=True)
    assert_allclose(profile.tau, [oracles[0.4 <= t < 0.8].inverse(*x) for t, *x in rows], 0, 1e-9)


@pytest.mark.parametrize("simulator", ["builtin", "mujoco", "pybullet"])
def test_simulator_and_controller_both_pick_the_payload_up(ur5, dyn, ready, simulator):
    motion, controller = errand(dyn, ready), taming.ComputedTorqueController(dyn)

    run = ur5.run(controller, simulator, target=motion)
    untold = ur5.run(controller.torque, simulator, target=motion)

    assert controller.dynamics is dyn and run.summary()["max_error_deg"] < 0.03
    assert_allclose(run.tau, taming.torque_profile(dyn, motion).tau, atol=0.5)
    assert_allclose(untold.q[:401], run.q[:401], atol=1e-12)
    assert untold.summary()["max_error_deg"] > 3


@pytest.mark.parametrize(("mass", "simulated", "falls"), [(0, 1, 1), (1, 0, -1), (1, 1, 0)])
def test_the_simulated_mass_is_the_one_that_weighs(ur5, dyn, ready, mass, simulated, falls):
    load = taming.Payload("tool0", mass, simulated_mass=simulated)
    hold = taming.joint_trajectory(dyn.robot, [ready, ready], 1.0, payload=load)
    spring = taming.CartesianImpedanceController(dyn, "tool0", stiffness=5000)

    run = ur5.run(spring, "builtin", target=hold)

    sag = (dyn.pose(ready, "tool0") - dyn.pose(run.q[-1], "tool0"))[2, 3]
    assert sag == pytest.approx(falls * 9.81 / 5000, abs=2e-5)


def test_a_pushed_robot_with_loops_picks_a_payload_up():
    workflow = taming.WorkflowFacade(robot := taming.load("delta"))
    load, dyn = taming.Payload("effector", 0.5), workflow.compile()
    rests = [taming.joint_trajectory(robot, [{}, {}], 0.02, payload=x) for x in (None, load)]
    weight = taming.Push("effector", force=(0, 0, 0.5 * 9.81), start=0.02)

    untold = taming.GravityCompensationController(dyn).torque
    lifted = workflow.run(untold, "builtin", target=sum(rests), pushes=[weight])
    dropped = workflow.run(untold, "builtin", target=sum(rests))

    assert lifted.figures.drift.max() < 1e-9 < 1e-3 < dropped.figures.drift.max()


def test_a_simulator_that_cannot_pick_up_says_so(ur5, dyn, ready):
    motion, controller = errand(dyn, ready), taming.ComputedTorqueController(dyn)

    with pytest.raises(taming.InputError, match="CoppeliaSim cannot pick one up"):
        ur5.run(controller, "coppeliasim", target=motion)
    with (
        taming.open_simulator("builtin", dyn) as opened,
        pytest.warns(taming.RunWarning, match="payload cannot be picked up"),
    ):
        ur5.run(controller, opened, target=motion, duration=0.01)


@pytest.mark.parametrize("keys", [{"mass": -1}, {"com": (0, 0)}, {"inertia": (1, 1, 1)}])
def test_a_bad_payload_is_refused(keys):
    with pytest.raises(taming.InputError, match=f"payload's {next(iter(keys))}"):
        taming.Payload(**{"link": "tool0", "mass": 1} | keys)


def test_a_motion_past_the_torque_limits_warns_with_a_duration_that_fits(dyn, ready):
    to = dyn.pose(ready, "tool0")[:3, 3] + (0.005, 0, 0)

    with pytest.warns(taming.MotionWarning, match=r"needs \d+ N m from joint .* 150 N m") as said:
        rushed = taming.line_trajectory(dyn, "tool0", ready, to)

    assert said[0].filename == __file__
    longer = rushed.duration * float(re.search(r"Make it (\S+) times", str(said[0].message))[1])
    with warnings.catch_warnings(action="error"):
        motion = taming.line_trajectory(dyn, "tool0", ready, to, longer)
    assert taming.torque_profile(dyn, motion, 1e-5).fits.all()
    with pytest.warns(taming.MotionWarning):
        taming.line_trajectory(dyn, "tool0", ready, to, 0.99 * longer)


def test_every_planner_warns_of_a_load_that_is_too_heavy(dyn, ready):
    here, anvil = dyn.pose(ready, "tool0")[:3, 3], taming.Payload("tool0", 40)
    for plan, *arguments in [
        (taming.joint_trajectory, dyn.robot, [ready, 0]),
        (taming.line_trajectory, dyn, "tool0", ready, here + 0.1),
        (taming.circle_trajectory, dyn, "tool0", ready, here + 0.05, (0, 0, 1)),
    ]:
        with pytest.warns(taming.MotionWarning, match="No slower pace helps"):
            plan(*arguments, duration=5, payload=anvil)
        with warnings.catch_warnings(action="error"):
            plan(*arguments, duration=5, payload=BRICK)


@pytest.mark.parametrize("count", [3, 10, 100])
@pytest.mark.parametrize("limits", [{"max_acceleration": 4}, {"max_speed": 1}])
def test_more_waypoints_on_a_line_take_about_as_long_as_two(dyn, count, limits):
    two = taming.joint_trajectory(dyn.robot, [0, 1], **limits)

    many = taming.joint_trajectory(dyn.robot, np.linspace(0, np.ones(6), count), **limits)

    assert 1 < many.duration < two.duration * (1.2 if count == 3 else 1)


@pytest.mark.parametrize(("seed", "count"), list(enumerate([10, 15, 30, 50, 80])))
def test_dense_waypoints_on_a_curve_are_not_overshot_and_lose_little_time(dyn, seed, count):
    random, s = np.random.default_rng(seed), np.linspace(0, 1, count)[:, None]
    q = np.sin(s * random.uniform(0, 5, 6) + random.uniform(0, 6, 6))

    motion = taming.joint_trajectory(dyn.robot, q, max_acceleration=4)

    within = motion.times[:-1] + np.linspace(0, 1, 21)[:, None] * np.diff(motion.times)
    _, path, qd, qdd = motion.at(within)
    assert (np.abs(2 * path - q[:-1] - q[1:]) <= np.abs(np.diff(q, axis=0)) + 1e-12).all()
    assert max(np.abs(qdd).max() / 4, np.abs(qd / dyn.robot.limits.speed).max()) < 1 + 1e-9
    assert motion.duration < 2 * taming.fastest_trajectory(dyn, q, 4).duration
