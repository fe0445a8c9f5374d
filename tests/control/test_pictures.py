"""The data of a run's charts and replay, its picture and its movie. None needs a display."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from PIL import Image

import taming
from taming.control.report import charts, movie
from taming.control.report.replay import replay
from taming.control.report.tables import comparison
from taming.model.robot import default_tool
from tests.robots import pinocchio_oracle


@pytest.fixture(scope="module")
def fall(ur5):
    return ur5.run(taming.ZeroTorqueController(), "builtin", duration=0.4)


@pytest.fixture(scope="module")
def hold(ur5, dyn):
    return ur5.run(taming.GravityCompensationController(dyn), "builtin", duration=0.2)


def test_the_replay_has_pinocchios_poses_and_is_upright_against_gravity(ur5):
    robot = ur5.robot.with_gravity((0, -9.81, 0))
    run = taming.WorkflowFacade(robot).run(taming.ZeroTorqueController(), "builtin", duration=0.3)

    stage, (motion,), _ = replay([run], [[0, 200]], max_faces=10**6)

    assert_allclose(stage.axes[2], [0, 1, 0], atol=1e-12)
    for link, pose in zip(stage.links, motion.poses[1], strict=True):
        assert_allclose(pose, pinocchio_oracle(None, robot).pose(run.q[200], link)[:3], atol=1e-12)


def test_a_plot_keeps_a_spike_of_one_sample():
    y = np.zeros(100_003)
    y[[77_777, 77_778]] = 5, -3

    kept = charts.extreme_rows(y)

    assert (y[kept].min(), y[kept].max(), kept[-1]) == (-3, 5, 100_002) and len(kept) < 600


@pytest.mark.parametrize(
    ("drift_deg", "words"),
    [
        (0, "held exactly"),
        (9.2e-12, "held, within 1e-11°"),
        (3.01e-5, "held, within 4e-05°"),
        (3e-4, ""),
    ],
)
def test_a_joint_is_held_within_a_bound_that_is_rounded_up(hold, drift_deg, words):
    drift = np.full(6, np.radians(drift_deg))
    run = replace(hold, figures=replace(hold.figures, drift=drift, error=drift))

    assert charts.joint_row([run], 1).held == words


def test_a_joint_is_not_held_if_its_torque_changes_or_its_run_broke_off(hold, fall):
    struggling = replace(hold, tau=hold.tau + hold.t[:, None])

    assert charts.joint_row([hold], 1).held
    for runs in ([struggling], [replace(hold, status="diverged")], [hold, fall]):
        assert not charts.joint_row(runs, 1).held


def test_equal_runs_share_a_rank_and_a_broken_one_has_none(hold, fall):
    broken = replace(hold, status="diverged", controller="broken")

    rows = comparison([broken, fall, hold, hold]).rows

    assert [row[:2] for row in rows] == [
        *[["1", hold.controller]] * 2,
        ["3", fall.controller],
        ["–", "broken"],
    ]


def test_the_picture_draws_each_runs_samples(fall, hold, drawn, tmp_path):
    fall.plot(tmp_path / "run.png", hold)

    position, _, torque = drawn["run.png"].axes[3:6]
    assert_allclose(position.lines[0].get_xydata()[-1], [0.4, np.degrees(fall.q[-1, 1])])
    assert_allclose(torque.lines[-1].get_xydata()[-1], [0.2, hold.tau[-1, 1]])


@pytest.mark.parametrize(("ratio", "scale"), [(25, "linear"), (35, "log")])
def test_errors_that_differ_widely_get_a_logarithmic_axis(fall, drawn, tmp_path, ratio, scale):
    better = replace(fall, figures=replace(fall.figures, error=fall.figures.error / ratio))

    fall.plot(tmp_path / "run.png", better)

    assert [ax.get_yscale() for ax in drawn["run.png"].axes[:3]] == ["linear", scale, "linear"]


def test_a_movies_clock_tells_the_time_of_its_pose_and_the_end_of_its_run(
    fall, hold, tmp_path, monkeypatch
):
    clocks = []

    def read_clocks(figure, draw, count, path, fps):
        clocks.extend(draw(frame)[-3].get_text() for frame in (3, count - 1))

    monkeypatch.setattr(movie, "save_animation", read_clocks)
    sparse = {key: getattr(hold, key)[::40] for key in ("t", "q", "qd", "tau")}

    replace(hold, **sparse, measured=None).animate(tmp_path / "run.gif", fall)

    assert clocks == ["t = 0.16 s", "t = 0.40 s (ended at 0.2 s)"]


def test_a_gif_and_an_mp4_play_in_real_time(fall, tmp_path):
    import imageio_ffmpeg

    fall.animate(tmp_path / "fall.gif")
    fall.animate(tmp_path / "fall.mp4")

    gif = Image.open(tmp_path / "fall.gif")
    first = np.asarray(gif.convert("L"))[:, :400]
    gif.seek(8)
    assert (gif.n_frames, gif.info["duration"]) == (9, 50)
    assert np.nonzero(np.asarray(gif.convert("L"))[:, :400] < 170)[0].mean() > (
        np.nonzero(first < 170)[0].mean() + 20
    )
    assert imageio_ffmpeg.count_frames_and_secs(tmp_path / "fall.mp4")[0] == 9
    with pytest.raises(taming.InputError, match=r"must end in \.gif or \.mp4"):
        fall.animate(tmp_path / "fall.avi")


def test_the_default_tool_is_the_flange_or_the_hand_and_no_finger(ur5, panda):
    assert (default_tool(ur5.robot), default_tool(panda.robot)) == ("tool0", "panda_hand_tcp")
