import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.interpolate import CubicSpline

import taming
from tests.retiming_peer import toppra_duration
from tests.robots import pinocchio_oracle, random_robot


def sampled(motion, count=20001):
    return motion.at(np.linspace(0, motion.duration, count))


def peak_share(values, limits):
    return np.abs(values / limits).max()


@pytest.fixture(scope="module")
def slider():
    """Two kilograms on a level rail, with 6 N and 3 m/s."""
    limits = {"lower": -9, "upper": 9, "effort": 6, "velocity": 3}
    rail = taming.Joint(
        name="rail", type="prismatic", parent="ground", child="cart", axis=(1, 0, 0), limits=limits
    )
    links = [taming.Link(name="ground"), taming.Link(name="cart", inertial={"mass": 2})]
    return taming.Robot(name="slider", links=links, joints=[rail])


@pytest.mark.parametrize(
    ("distance", "options", "seconds"),
    [
        (3e-6, {}, 2e-3),
        (0.75, {}, 1.0),
        (6, {}, 3.0),
        (6, {"max_speed": 0.003}, 2000.001),
        (0.75, {"torque_share": 0.25}, 2.0),
        (0.75, {"torque_limits": 24}, 0.5),
        (0.75, {"max_acceleration": 0.75}, 2.0),
        (0.75, {"payload": taming.Payload("cart", 6)}, 2.0),
    ],
)
def test_a_mass_on_a_rail_takes_the_bang_bang_time(slider, distance, options, seconds):
    motion = taming.fastest_trajectory(slider.compile(), [[0], [distance]], **options)

    assert seconds < motion.duration < seconds * 1.0003
    assert_allclose(motion.at([-1, 0, 1e9]).q[:, 0], [0, 0, distance], atol=1e-12)
    assert not np.any(motion.at([-1, motion.duration, 1e9])[2:])


def test_friction_slows_the_start_and_helps_the_stop(slider):
    dry, viscous = slider.with_drives(coulomb=2), slider.with_drives(viscous=4)

    first = taming.fastest_trajectory(dry.compile(), [[0], [1.5]])
    second = taming.fastest_trajectory(viscous.compile(), [[0], [1.5]])

    assert first.duration == pytest.approx(1 + 0.5, rel=1e-3)  # At 2 m/s², then at −4 m/s².
    # With the time constant 0.5 s and the final speed 1.5 m/s, it brakes for this long.
    braking = 0.5 * np.log(1 + np.sqrt(1 - np.exp(-2)))
    assert 1 < second.duration / (1 + 2 * braking) < 1.002  # The force varies within a cell.


@pytest.mark.parametrize("count", [2, 3, 7])
def test_a_loaded_ur5_is_as_fast_as_toppra_makes_it(dyn, ready, count):
    q = ready + np.random.default_rng(count).uniform(-0.9, 0.9, (count, 6))
    oracle = pinocchio_oracle(None, dyn.robot.with_payload("tool0", 4, (0, 0.03, 0.1)))
    speed, torque = dyn.robot.limits.speed, 0.7 * dyn.robot.limits.effort

    motion = taming.fastest_trajectory(
        dyn, q, torque_share=0.7, payload=taming.Payload("tool0", 4, (0, 0.03, 0.1))
    )

    assert motion.duration == pytest.approx(toppra_duration(oracle, q, speed, torque), rel=3e-3)
    tau = np.array([oracle.inverse(*row) for row in zip(*sampled(motion, 3001)[1:], strict=True)])
    assert 0.999 < peak_share(tau, torque) <= 1
    assert_allclose(motion.at(motion.times).q, q, atol=1e-9)


@pytest.mark.parametrize("seed", range(8))
def test_random_trees_keep_random_limits_and_lose_no_time(seed):
    random, robot = np.random.default_rng(seed), random_robot(seed % 2, mimic=seed % 2)
    dyn, n = robot.compile(), robot.space.nv
    q = random.uniform(-1.5, 1.5, (2 + seed, n))
    speed, acceleration = random.uniform(0.5, 10, n), random.uniform(2, 50, n)
    load = np.abs(dyn.gravity(sampled(taming.fastest_trajectory(dyn, q, 1)).q)).max(axis=0)
    torque = load * random.uniform(1.05, 2, n) + 0.3

    motion = taming.fastest_trajectory(dyn, q, acceleration, max_speed=speed, torque_limits=torque)

    least = toppra_duration(pinocchio_oracle(None, robot), q, speed, torque, acceleration)
    assert motion.duration == pytest.approx(least, rel=0.01)
    t, path, qd, qdd = sampled(motion)
    shares = np.abs([dyn.inverse(path, qd, qdd) / torque, qd / speed, qdd / acceleration])
    assert shares.max() <= 1 and np.median(shares.max(axis=(0, 2))) > 0.99
    assert_allclose(np.gradient(path, t, axis=0), qd, atol=t[1] * acceleration.max())
    assert_allclose(np.cumsum(qdd, axis=0) * t[1], qd, atol=20 * t[1] * acceleration.max())


def test_dry_friction_keeps_the_limit_where_joints_turn_back(dyn, ready):
    geared = dyn.robot.with_drives(viscous=[40, 40, 30, 8, 8, 8], coulomb=5, rotor_inertia=0.5)

    motion = taming.fastest_trajectory(geared.compile(), [ready, ready + 1, ready - 0.5, ready])

    profile = taming.torque_profile(geared.compile(), motion, dt=2e-5)
    assert 0.999 < peak_share(profile.tau, profile.limit) <= 1


def test_a_swing_passes_where_the_motor_could_not_hold_it():
    row = {"a": 1, "theta": "q", "mass": 1}
    dyn = taming.Robot.from_dh([row], gravity=(0, -9.81, 0)).compile()
    weight, way = dyn.gravity([0])[0], [[-np.pi / 2], [np.pi / 2]]

    motion = taming.fastest_trajectory(dyn, way, torque_limits=0.9 * weight)

    assert 0.899 < peak_share(dyn.inverse(*sampled(motion)[1:]), weight) <= 0.9
    with pytest.raises(taming.InputError, match=r"at 50% of its way, joint .* just to bear"):
        taming.fastest_trajectory(dyn, way, torque_limits=0.6 * weight)


def test_the_path_is_scipys_spline_at_the_given_knots(dyn):
    q = np.random.default_rng(0).uniform(-0.02, 0.02, (5, 6))
    q[:, 0] = knots = [0, 0.1, 0.5, 0.6, 2]  # So the first joint shows the spline's parameter.

    path = sampled(taming.fastest_trajectory(dyn, q, knots=knots), 101).q

    assert_allclose(path, CubicSpline(knots, q)(path[:, 0]), atol=1e-9)


def test_more_waypoints_on_a_line_change_nothing_and_each_has_its_time(dyn, ready):
    two = taming.fastest_trajectory(dyn, [ready, ready + 1])
    q = np.repeat(np.linspace(ready, ready + 1, 100), 2, axis=0)

    many = taming.fastest_trajectory(dyn, q)

    assert many.duration == pytest.approx(two.duration, rel=1e-4)
    assert_allclose(many.at(many.times).q, q, atol=1e-9)


def test_a_delta_robot_keeps_its_loops_closed_at_its_torque_limits():
    dyn = taming.load("delta").compile()
    first, second, _ = dyn.robot.actuated

    motion = taming.fastest_trajectory(dyn, [{}, {first: 0.5}, {first: 0.5, second: 0.4}])

    profile = taming.torque_profile(dyn, motion, dt=2e-5)
    assert np.abs(dyn.loop_gaps(profile.q)[..., 0]).max() < 1e-8
    assert 0.999 < peak_share(profile.tau, profile.limit) <= 1
    assert_allclose(motion.end[dyn.robot.actuated_entries][:2], [0.5, 0.4])


@pytest.mark.parametrize(
    ("waypoints", "options", "message"),
    [
        ([0, 0], {}, "all the same pose"),
        ([0, 1], {"torque_share": 80}, "give at most 1"),
        ([0, 1], {"torque_share": 0}, "torque_share"),
        ([0, 1], {"torque_limits": np.inf}, "Nothing bounds the acceleration"),
        ([0, 1], {"knots": [1, 0]}, "2 rising numbers"),
        ([0, 1], {"payload": 3}, "3 is no payload"),
        ([0, 1], {"payload": taming.Payload("tool0", 30)}, "0% of its way, joint 'shoulder_lift"),
        ([0, {"elbow_joint": 3.14}, 1], {"knots": [0, 1, 9]}, "swings joint .* outside its limits"),
    ],
)
def test_an_impossible_motion_is_refused(dyn, waypoints, options, message):
    with pytest.raises(taming.InputError, match=message):
        taming.fastest_trajectory(dyn, waypoints, **options)


def test_a_robot_that_cannot_follow_a_path_is_refused(dyn):
    with pytest.raises(taming.InputError, match="more degrees of freedom than motors"):
        taming.fastest_trajectory(dyn.robot.with_passive(["elbow_joint"]).compile(), [0, 1])
    with pytest.raises(taming.ModelError, match="floating joint"):
        taming.fastest_trajectory(dyn.robot.with_floating_base().compile(), [{}, {}])
    with pytest.raises(taming.InputError, match="needs compiled"):
        taming.fastest_trajectory(dyn.robot, [0, 1])
