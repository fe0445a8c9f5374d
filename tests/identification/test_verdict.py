"""Offsets, trials, and what a fit says of itself. Every torque here is Pinocchio's."""

import dataclasses

import numpy as np
import pytest
from numpy.testing import assert_allclose

import taming
from taming.identification.diagnosis import compared
from taming.identification.recording import trials
from taming.identification.result import HeldOut
from tests.identification.arms import (
    MASS,
    Q0,
    compiled,
    swung,
    ur5,
    with_other_masses,
    with_tool,
)
from tests.robots import Oracle

OFFSETS = np.array([0.3, -1.5, 0.8, 0.0, -0.4, 0.2])


def fitted(data, **settings):
    return taming.identify(compiled(ur5()), data, **settings)


def edited(data, gains=1.0, offsets=0.0):
    return dataclasses.replace(data, tau=data.tau * gains + offsets)


def still(robot, q):
    t = np.arange(0, 3, 0.01)
    noise = 0.01 * np.random.default_rng(0).normal(size=(len(t), len(q)))
    return taming.Recording(t, np.tile(q, (len(t), 1)), Oracle(robot).gravity(q) + noise)


def says(fit, words):
    return any(words in note for note in fit.notes)


@pytest.mark.parametrize("payload", [True, False])
def test_offsets_are_fitted_and_stay_out_of_the_robot(payload):
    clean = swung(with_tool())
    fit = fitted(edited(clean, offsets=OFFSETS), payload=payload, offsets=True)
    spread = 3 * max(offset.uncertainty for offset in fit.offsets)
    states = np.random.default_rng(0).uniform(-1, 1, (20, 6)) + Q0

    for offset, true in zip(fit.offsets, OFFSETS, strict=True):
        assert abs(offset.value - true) < 3 * offset.uncertainty < 0.5
    assert_allclose(
        compiled(fit.robot).gravity(states), compiled(with_tool()).gravity(states), atol=spread
    )
    assert_allclose(fit.held_out.error, 0.1, rtol=0.15)
    assert fit.verdict == "better" and not fit.notes


def test_the_offsets_uncertainty_covers_the_truth_as_often_as_it_claims():
    errors = []
    for seed in range(25):
        fit = fitted(edited(swung(with_tool(), seed), offsets=OFFSETS), payload=True, offsets=True)
        errors += [(x.value - y) / x.uncertainty for x, y in zip(fit.offsets, OFFSETS, strict=True)]

    assert np.mean(np.abs(errors) < 1) == pytest.approx(0.683, abs=0.1)
    assert np.mean(np.abs(errors) < 1.96) == pytest.approx(0.95, abs=0.045)


def test_offsets_that_were_not_asked_for_are_pointed_out_with_their_effect():
    fit = fitted(edited(swung(with_tool()), offsets=OFFSETS), payload=True)

    assert abs(fit.payload.mass - MASS) > 0.1 and not fit.offsets
    assert "-1.5 N m at shoulder_lift_joint" in fit.notes[0] and "wrist_1" not in fit.notes[0]
    assert "the payload is 2 kg" in fit.notes[0] and "--offsets" in fit.notes[0]
    assert fit.verdict == "doubtful"


def test_a_small_offset_is_noted_and_puts_nothing_in_doubt():
    fit = fitted(edited(swung(with_tool()), offsets=0.1 * np.eye(6)[0]), payload=True)

    assert says(fit, "N m at shoulder_pan_joint") and fit.verdict == "better"


@pytest.mark.parametrize("seed", range(6))
def test_a_good_fit_gives_no_advice(seed):
    """The tool reverses the torque of a wrist, which is no fault of its sign."""
    fit = fitted(swung(with_tool(), seed), payload=seed % 2 == 0)

    assert fit.verdict == "better" and not fit.notes


def test_nor_is_the_sign_doubted_where_the_fit_is_a_little_above_the_noise():
    data = swung(with_tool())
    fit = fitted(edited(data, offsets=0.4 * np.sin(20 * data.t)[:, None]), payload=True)

    assert says(fit, "above the noise") and not says(fit, "sign") and fit.verdict == "better"


@pytest.mark.parametrize("joint", [1, 2, 3])
def test_a_reversed_torque_is_named(joint):
    fit = fitted(edited(swung(ur5()), 1 - 2 * np.eye(6)[joint]))

    assert f"The torque of {ur5().joint_names[joint]} runs against" in fit.notes[0]
    assert fit.verdict in ("doubtful", "worse")


@pytest.mark.parametrize(
    ("gain", "noticed"), [(1 / 12, True), (0.7, False), (2, False), (1000, True)]
)
@pytest.mark.parametrize("friction", [0, 6])
def test_torques_on_another_scale_are_noticed(gain, noticed, friction):
    data = swung(ur5())
    data = edited(data, gain, gain * friction * np.sign(np.gradient(data.q, axis=0)))
    fit = fitted(data, drives=["coulomb"] if friction else [])

    assert says(fit, "another scale") == noticed
    assert fit.verdict == ("doubtful" if noticed else "better")


def test_a_torque_that_was_not_measured_puts_the_fit_in_doubt():
    fit = fitted(edited(swung(with_tool()), gains=[1, 1, 1, 0, 0, 0]))

    assert fit.verdict == "doubtful" and says(fit, "wrist_1_joint never changes")
    assert fit.held_out.predicted[:, 5].std() > 0.1  # The wrist is not made weightless to suit it.


def test_a_joint_that_swings_freely_may_have_no_torque():
    rods = [{"a": 0.5, "mass": mass, "com": (-0.2, 0, 0)} for mass in (1, 0.6, 1.2)]
    file, real = (taming.Robot.from_dh([rods[0], x], gravity=(0, -9.81, 0)) for x in rods[1:])
    run = taming.WorkflowFacade(real).run(
        lambda state, goal: [np.sin(2 * goal.t), 0], "builtin", duration=4, q0=[-1.3, 0.3]
    )
    q, tau = np.random.default_rng(0).normal(size=(2, *run.q.shape))
    log = taming.Recording(run.t, run.q + 1e-4 * q, run.tau + [0.05, 0] * tau)
    fit = taming.identify(file, log)

    assert not run.tau[:, 1].any() and fit.verdict == "better" and not says(fit, "never changes")


def test_a_trial_counts_once_and_a_cutoff_needs_times():
    data = swung(with_tool())
    with pytest.raises(taming.InputError, match="repeats the samples"):
        fitted([data, data], payload=True)
    poses = taming.Recording.at_rest(data.q[::20], compiled(with_tool()).gravity(data.q[::20]))

    assert says(fitted(poses, payload=True, cutoff=2), "cutoff is not applied")
    assert not says(fitted(data, payload=True, cutoff=2), "cutoff is not applied")


def test_torques_that_are_only_noise_make_no_weightless_robot_a_good_one():
    fit = fitted(edited(swung(ur5()), 0, np.random.default_rng(0).normal(size=(600, 6))))

    assert fit.verdict == "doubtful" and says(fit, "hardly follow the motion")


def test_one_joint_that_loses_puts_a_better_fit_in_doubt():
    fit = fitted(edited(swung(with_tool()), [1, 1, 1, 1, 1, -1]), payload=True)

    assert fit.verdict == "doubtful" and says(fit, "At wrist_3_joint, the held-out error is larger")


def test_a_fit_that_misses_by_more_than_the_torque_is_not_usable():
    fit = fitted(edited(swung(with_tool()), 1 / 12), payload=True)

    assert says(fit, "another scale") and says(fit, "worse than no model at all")
    assert not fit.usable


def test_a_fit_that_is_worse_than_the_file_is_not_written(tmp_path):
    """The arm carries a tool only while the fitted samples are taken."""
    bare, loaded = swung(ur5()), swung(with_tool())
    held = np.isin(bare.t, fitted(bare, payload=True).held_out.t)[:, None]
    fit = fitted(dataclasses.replace(bare, tau=np.where(held, bare.tau, loaded.tau)), payload=True)

    assert fit.verdict == "worse" and "worse than the file" in fit.notes[-1]
    with pytest.raises(taming.InputError, match=r"is not written\. The fit is worse"):
        fit.write_urdf(tmp_path / "new.urdf")
    assert not any(tmp_path.iterdir())


def test_a_file_that_is_right_already_is_said_to_be():
    fit = fitted(swung(ur5()))

    assert fit.verdict == "no better" and fit.usable
    assert len(fit.notes) == 1 and "no better than the file" in fit.notes[0]


@pytest.mark.parametrize(
    ("ratios", "verdict"),
    [
        ([0.97, 0.97], "better"),
        ([0.99, 0.99], "no better"),
        ([1.0, 0.8], "better"),
        ([1.05, 0.5], "no better"),
        ([1.1, 1.1], "no better"),
        ([1.15, 1.15], "worse"),
    ],
)
def test_the_verdict_follows_the_ratio_of_the_errors(ratios, verdict):
    measured, error = np.full((1000, 2), 5.0), np.array([1, 0.1])
    held = HeldOut(np.arange(1000), None, measured, measured + error * ratios, measured + error)

    assert compared(held) == verdict


@pytest.mark.parametrize(
    ("robot", "q", "settings", "lack"),
    [
        (ur5, Q0, {"payload": True, "offsets": True}, "the payload's mass"),
        (with_tool, Q0, {"payload": True}, "the payload's centre"),
        (ur5, Q0, {"offsets": True}, "any parameter"),
        (with_tool, Q0, {}, "from one pose"),
    ],
)
def test_a_still_arm_is_left_as_it_was(robot, q, settings, lack):
    fit = fitted(still(robot(), q), **settings)

    assert fit.verdict == "undetermined" and fit.robot == ur5() and says(fit, lack)


def test_an_upright_arm_is_given_no_mass():
    rows = [{"a": 0.4, "theta": "q", "mass": 2, "com": (-0.2, 0, 0)}] * 2
    arm = taming.Robot.from_dh(rows, gravity=(-9.81, 0, 0))
    fit = taming.identify(arm, still(arm, np.zeros(2)), payload=True)

    assert fit.robot == arm and not fit.usable and np.isnan(fit.payload.mass)


def test_what_the_data_cannot_feel_keeps_the_files_values():
    """At rest no joint feels a rotor, and none feels the link that turns about the vertical."""
    first = ur5().tree.bodies[0].joint.child
    links = [taming.Link(name=first) if link.name == first else link for link in ur5().links]
    poses = np.random.default_rng(0).uniform(-2, 2, (40, 6))
    torques = [Oracle(with_other_masses()).gravity(q) for q in poses]
    data = taming.Recording.at_rest(poses, torques)
    fit = taming.identify(ur5().replace(links=links), data, drives=["rotor_inertia"])

    assert fit.verdict == "better" and fit.robot.joints == ur5().joints
    assert fit.robot.link(first).inertial == taming.Inertial()


def test_trials_are_fitted_together_as_a_list_or_as_one_log_whose_clock_restarts():
    parts = [swung(with_tool(), seed, phase=2.0 * seed) for seed in range(3)]
    whole = taming.Recording(
        *(np.concatenate([vars(x)[k] for x in parts]) for k in ("t", "q", "tau"))
    )
    alone, listed, restarted = (fitted(x, payload=True) for x in (parts[0], parts, whole))

    assert listed.samples == restarted.samples == 3 * alone.samples
    assert listed.payload.mass == pytest.approx(restarted.payload.mass)
    assert listed.payload.mass == pytest.approx(MASS, abs=3 * listed.payload.mass_uncertainty)
    assert listed.payload.mass_uncertainty < 0.7 * alone.payload.mass_uncertainty


def test_only_a_restart_of_the_clock_begins_a_trial():
    t, random = np.arange(200) / 100, np.random.default_rng(0)
    late = t - 0.035 * (np.arange(200) % 50 == 25)

    for one in (t, t[::-1], late, random.permutation(t), t + 0.01 * random.normal(size=200)):
        assert len(trials(one)) == 1
    assert [len(rows) for rows in trials(np.concatenate([t, t[:50], t + 0.2]))] == [200, 50, 200]


def test_joints_that_a_recording_leaves_out_are_locked_where_it_says():
    locks = {"elbow_joint": 0.7}
    data = dataclasses.replace(swung(with_tool().with_locked(locks)), locked=locks)

    for robot in (ur5(), compiled(ur5()), ur5().with_locked(locks)):
        fit = taming.identify(robot, data, payload=True)
        assert fit.payload.mass == pytest.approx(MASS, rel=0.01)
    with pytest.raises(taming.InputError, match="'elbow_joint' is not locked alike"):
        fitted([data, dataclasses.replace(data, locked={"elbow_joint": 0.8})])
