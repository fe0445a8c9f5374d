"""Every torque here comes from PyBullet, MuJoCo or Pinocchio, and none from our own dynamics."""

import dataclasses

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import nnls
from scipy.signal import lfilter

import taming
from taming.app.identification import identify
from taming.dynamics.regressor import standard_parameters
from taming.identification.consistent import Prior, fit_consistently
from taming.identification.experiments import static_poses
from taming.identification.recording import Recording
from tests.identification.arms import (
    COM,
    DRIVES,
    MASS,
    NOISE,
    Q0,
    compiled,
    is_possible,
    noisy,
    run_of,
    ur5,
    with_other_masses,
    with_tool,
)
from tests.robots import CASES, Oracle, load_quietly, random_robot

SIMULATORS = ["pybullet", "mujoco"]


def fitted(data, **settings):
    return identify(compiled(ur5()), data, **settings)


def base_values(fit, robot, drives=()):
    return fit.base.matrix @ [*standard_parameters(robot, drives).values()]


def scores(fit, truth):
    """Return each parameter's error in units of its stated uncertainty."""
    pairs = zip(fit.parameters, truth, strict=True)
    claimed = fit.method == "least-squares"
    return [(p.value - x) / p.uncertainty for p, x in pairs if claimed or p.determined]


def random_states(robot, count, seed=0):
    states = np.random.default_rng(seed).uniform(-2, 2, (3, count, len(robot.joint_names)))
    oracle = Oracle(robot)
    return states, np.array([oracle.inverse(*state) for state in zip(*states, strict=True)])


def mistaken(inertial, random):
    return inertial.replace(
        mass=inertial.mass * random.uniform(0.8, 1.2),
        com=tuple(inertial.com + random.normal(size=3) * 0.015 * (inertial.mass > 0)),
        inertia=tuple(np.array(inertial.inertia) * random.uniform(0.6, 1.5)),
    )


def held_at(poses, robot, noise, seed=0):
    oracle = Oracle(robot)
    tau = np.array([oracle.gravity(q) for q in poses])
    return Recording.at_rest(
        poses, tau + noise * np.random.default_rng(seed).normal(size=tau.shape)
    )


@pytest.mark.parametrize("simulator", SIMULATORS)
def test_a_payload_is_found_within_a_percent_and_two_millimetres(simulator):
    fit = fitted(noisy(run_of(with_tool(), simulator), position=1e-4), payload=True)

    assert fit.payload.link == "tool0"
    assert fit.payload.mass == pytest.approx(MASS, rel=0.01)
    assert np.linalg.norm(fit.payload.com - COM) < 0.002
    assert fit.robot.links[:-1] == ur5().links and not fit.notes
    assert fit.robot.link("payload").inertial.mass == pytest.approx(fit.payload.mass)


@pytest.mark.parametrize("simulator", SIMULATORS)
def test_wrong_masses_are_fitted_to_the_noise_by_bodies_that_can_exist(simulator):
    true = with_other_masses()
    fit = fitted(noisy(run_of(true, simulator)))
    states, tau = random_states(true, 200)

    assert fit.held_out.nominal_error.max() > 4 * NOISE
    assert_allclose([fit.held_out.error, fit.held_out.noise], NOISE, rtol=0.05)
    assert np.std(compiled(fit.robot).inverse(*states) - tau) < 0.2 * NOISE
    assert all(is_possible(link.inertial) for link in fit.robot.links[1:-1]) and not fit.notes
    assert_allclose([p.value for p in fit.parameters], base_values(fit, fit.robot), atol=1e-10)


def test_the_held_out_samples_have_no_part_in_the_fit():
    clean = noisy(run_of(with_tool()))
    first = fitted(clean, payload=True)
    spoilt = clean.tau + 50 * np.isin(clean.t, first.held_out.t)[:, None]
    second = fitted(dataclasses.replace(clean, tau=spoilt), payload=True)

    assert second.payload.mass == pytest.approx(first.payload.mass, rel=1e-6)
    assert second.held_out.error.min() > 49


@pytest.mark.parametrize("memory", [0, 0.99], ids=["white", "coloured"])
def test_the_uncertainty_covers_the_truth_as_often_as_it_claims(memory):
    run, errors = run_of(with_other_masses()), []
    for seed in range(20):
        white = np.random.default_rng(seed).normal(size=run.q.shape) * [1, 1, 0.5, 0.2, 0.2, 0.1]
        tau = run.measured + lfilter([np.sqrt(1 - memory**2)], [1, -memory], white, axis=0)
        fit = fitted(Recording(run.t[::2], run.q[::2], tau[::2]), method="least-squares")
        errors += scores(fit, base_values(fit, with_other_masses()))

    assert np.mean(np.abs(errors) < 1) == pytest.approx(0.683, abs=0.07)
    assert np.mean(np.abs(errors) < 1.96) == pytest.approx(0.95, abs=0.035)


def test_so_does_the_consistent_fits_where_every_number_in_the_file_is_off():
    """It leans on the file, so each repeat needs a file with errors of its own."""
    run, errors = run_of(ur5()), []
    for seed in range(12):
        random = np.random.default_rng(seed)
        links = [link.replace(inertial=mistaken(link.inertial, random)) for link in ur5().links]
        fit = identify(ur5().replace(links=links), noisy(run, seed))
        errors += scores(fit, base_values(fit, ur5()))

    assert np.mean(np.abs(errors) < 1) == pytest.approx(0.683, abs=0.07)
    assert np.mean(np.abs(errors) < 1.96) == pytest.approx(0.95, abs=0.035)


@pytest.mark.parametrize("moving", [True, False], ids=["excitation", "poses"])
def test_so_does_the_payloads(moving):
    poses, errors = static_poses(compiled(ur5()), Q0), []
    for seed in range(30):
        data = (
            noisy(run_of(with_tool()), seed) if moving else held_at(poses, with_tool(), 0.1, seed)
        )
        load = fitted(data, payload=True).payload
        errors += [(load.mass - MASS) / load.mass_uncertainty]
        errors += list((load.com - COM) / load.com_uncertainty)

    assert np.mean(np.abs(errors) < 1) == pytest.approx(0.683, abs=0.1)
    assert np.mean(np.abs(errors) < 1.96) == pytest.approx(0.95, abs=0.045)


def test_jittering_stamps_lower_the_cutoff_and_a_wild_torque_is_left_out():
    data = noisy(run_of(with_tool()))
    t, tau = data.t + 1e-3 * np.random.default_rng(0).normal(size=len(data.t)), data.tau.copy()
    tau[4000, 1] = 9999
    fit = fitted(Recording(t[::4], data.q[::4], tau[::4]), payload=True)

    assert fit.cutoff < 5 and fitted(data, payload=True).cutoff == 10
    assert_allclose(fit.held_out.error, NOISE, rtol=0.1)
    assert len(fit.notes) == 1 and "wild torque are left out: 1" in fit.notes[0]


def test_no_payload_is_found_where_there_is_none():
    fit = fitted(noisy(run_of(ur5())), payload=True)

    assert 0 < fit.payload.mass < 3 * fit.payload.mass_uncertainty < 0.01
    assert np.isinf(fit.payload.com_uncertainty).all() and not fit.notes


def test_friction_and_rotors_are_found_from_a_runs_commands():
    true = ur5().with_drives(**DRIVES)
    run = run_of(true)
    fit = fitted(run, drives=DRIVES)

    for term in ("viscous", "coulomb"):
        found = [getattr(joint.drive, term) for joint in fit.robot.tree.independent]
        assert_allclose(found, DRIVES[term], rtol=0.02)
    assert_allclose([p.value for p in fit.parameters], base_values(fit, true, DRIVES), atol=0.1)
    assert "Fit friction too" in fitted(Recording(run.t, run.q, run.tau)).notes[0]


def test_friction_that_is_not_there_is_never_negative():
    fit = fitted(noisy(run_of(with_tool())), payload=True, drives=DRIVES)
    found = [getattr(joint.drive, term) for joint in fit.robot.joints for term in DRIVES]

    assert min(found) >= 0 and max(found) < 0.05
    assert fit.payload.mass == pytest.approx(MASS, rel=0.01)


@pytest.mark.parametrize("seed", range(5))
def test_drive_terms_are_bounded_as_non_negative_least_squares_bounds_them(seed):
    random = np.random.default_rng(seed)
    rows, target = random.normal(size=(12, 8)) + 1, 5 * random.normal(size=12)
    x, _ = fit_consistently(Prior([], np.zeros(8), np.ones(8)), rows, target)

    assert_allclose(x, nnls(np.vstack([rows, np.eye(8)]), np.pad(target, (0, 8)))[0], atol=1e-6)


def test_poses_at_rest_leave_the_inertia_undetermined():
    fit = fitted(held_at(static_poses(compiled(ur5()), Q0), with_tool(), 0.01), payload=True)

    assert fit.undetermined == ("xx", "xy", "xz", "yy", "yz", "zz")
    assert all(p.uncertainty == np.inf for p in fit.parameters[4:])
    assert is_possible(fit.robot.link("payload").inertial)


def test_one_pose_determines_no_inertia_and_changes_nothing_that_it_need_not():
    t, random = np.arange(0, 3, 0.002), np.random.default_rng(0)
    q = Q0 + 1e-3 * random.normal(size=(len(t), 6))
    fit = fitted(Recording(t, q, Oracle(ur5()).gravity(Q0) + NOISE * random.normal(size=q.shape)))

    assert {name for name in fit.base.names if name[0] != "m"} <= set(fit.undetermined)
    assert "m_1" in fit.base.without_effect
    assert_allclose(base_values(fit, fit.robot), base_values(fit, ur5()), atol=0.1)


@pytest.mark.parametrize(
    "case", ["missing-inertial", "fixed-tool-payload", "mimic-gripper", "prismatic-mixed", 0, 1, 2]
)
def test_exact_data_are_matched_on_any_mechanism(case):
    robot = random_robot(case) if isinstance(case, int) else load_quietly(CASES / f"{case}.urdf")
    (q, qd, qdd), tau = random_states(with_other_masses(robot), 100)
    fit = identify(robot, Recording(None, q, tau, qd, qdd))

    assert fit.held_out.error.max() < 1e-4 * fit.held_out.nominal_error.max()
    assert_allclose(Oracle(fit.robot).inverse(q[0], qd[0], qdd[0]), tau[0], atol=1e-3)
    changed = [link for link in fit.robot.links if link not in robot.links]
    assert changed and all(is_possible(link.inertial) for link in changed)


def test_a_file_with_no_masses_at_all_can_be_filled():
    bare = ur5().replace(links=[taming.Link(name=link.name) for link in ur5().links])

    assert_allclose(identify(bare, noisy(run_of(with_tool()))).held_out.error, NOISE, rtol=0.05)


def test_a_dh_table_with_symbols_for_its_masses_gets_numbers():
    table = taming.Robot.from_dh([(np.pi / 2, 0, 0.3, "q"), (0, 0.4, 0, "q"), (0, 0.3, 0, "q")])
    sizes = {"m": 3.0, "cx": -0.15, "Ixx": 0.02, "Iyy": 0.05, "Izz": 0.05}
    true = table.bind({name: sizes.get(name.split("_")[0], 0) for name in table.parameters})
    (q, qd, qdd), tau = random_states(true, 100)
    fit = identify(table, Recording(None, q, tau, qd, qdd))

    assert_allclose(base_values(fit, fit.robot), base_values(fit, true), atol=1e-6)


def test_a_second_fit_replaces_the_payload():
    wrong = ur5().with_payload("tool0", 5.0)
    fit = identify(wrong, noisy(run_of(with_tool())), payload="tool0")

    assert len(fit.robot.links) == len(wrong.links)
    assert fit.payload.mass == pytest.approx(MASS, rel=0.01)


def test_a_poor_fit_says_what_may_be_wrong():
    data = noisy(run_of(with_other_masses()))
    flipped = fitted(dataclasses.replace(data, tau=data.tau * [1, -1, 1, 1, 1, 1]))
    too_heavy = identify(ur5().with_payload("tool0", 3, name="gripper"), data, payload=True)

    assert "shoulder_lift_joint runs against" in flipped.notes[0]
    assert all(is_possible(link.inertial) for link in flipped.robot.links[1:-1])
    assert "leave out --payload" in fitted(data, payload=True).notes[0]
    assert "negative mass" in too_heavy.notes[-1]


@pytest.mark.parametrize(
    ("rows", "settings", "message"),
    [
        (5, {}, "has 5 usable samples"),
        (10, {"drives": DRIVES}, "too few"),
        (50, {"method": "ls"}, "no method 'ls'"),
        (50, {"payload": "base_link"}, "never moves"),
    ],
)
def test_what_cannot_be_fitted_is_refused(rows, settings, message):
    (q, qd, qdd), tau = random_states(ur5(), rows)
    with pytest.raises(taming.InputError, match=message):
        fitted(Recording(None, q, tau, qd, qdd), **settings)


def test_a_robot_with_several_ends_must_name_the_link():
    robot = load_quietly(CASES / "branching-tree.urdf")
    (q, qd, qdd), tau = random_states(robot, 50)
    with pytest.raises(taming.InputError, match="--link"):
        identify(robot, Recording(None, q, tau, qd, qdd), payload=True)
