"""A run's world and contact forces in its replay, its charts, its picture and its movie."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

import taming
from taming.control.report import charts, movie
from taming.control.report.replay import CONTACT_COLOR, force_scale, replay
from taming.plotting.meshes import robot_meshes
from taming.plotting.scenery import scenery
from taming.plotting.stage import ARROW_COLOR

FEET = ["FL_foot", "FR_foot", "RL_foot", "RR_foot"]


@pytest.fixture(scope="module")
def stand():
    workflow = taming.WorkflowFacade(taming.load("quadruped"))
    law = taming.PDGravityController(workflow.compile(), kp=80, kd=4)
    world = taming.World([taming.Plane()], touching=[*FEET, "trunk"])
    push = taming.Push("trunk", force=(0, 5, 0), start=0.0, stop=0.05)
    return workflow.run(law, "mujoco", world=world, duration=0.8, pushes=[push])


def test_an_arrow_starts_under_the_brick_and_leans_by_the_friction_angle(slide):
    impact, scale = slide.normal_force.argmax(), force_scale([slide])

    _, (motion,), _ = replay([slide], [[0, impact, 900]], max_faces=1000)

    flying, landing, (tail, head) = motion.arrows[:, 0]
    assert np.isnan(flying).all()
    assert_allclose((head - tail) * scale.per_metre, [-0.2 * 9.81, 0, 9.81], atol=0.05)
    # Friction acts 25 mm under the centre of mass, so the centre of pressure is 5 mm ahead of it.
    assert_allclose(tail, [slide.q[900, 0] + 0.005, 0, -0.03], atol=0.004)
    assert slide.normal_force[impact] > 2 * scale.most
    assert np.linalg.norm(landing[1] - landing[0]) * scale.per_metre == pytest.approx(scale.most)


def test_the_feet_have_arrows_and_charts_that_sum_to_the_weight_and_the_trunk_has_none(stand):
    _, (motion,), _ = replay([stand], [[-1]], max_faces=1000)
    total, *feet = charts.contact_rows([stand])

    assert motion.colors() == [ARROW_COLOR] + [CONTACT_COLOR] * 4
    tails, heads = motion.arrows[0, 1:].transpose(1, 0, 2)
    lift = (heads - tails)[:, 2] * force_scale([stand]).per_metre
    assert lift.sum() == pytest.approx(127.5, rel=0.03)
    assert np.sign(tails[:, :2]).tolist() == [[1, 1], [1, -1], [-1, 1], [-1, -1]]
    assert [row.name for row in feet] == FEET
    assert_allclose([row.panels[0].curves[0].y[-1] for row in feet], lift, rtol=1e-6)
    assert total.panels[0].curves[0].y[-1] == pytest.approx(lift.sum())


@pytest.mark.parametrize(("peak", "top"), [(39, 39), (41, 20)])
def test_only_a_peak_over_four_times_the_usual_force_is_cut_off(slide, peak, top):
    contacts = slide.contacts.copy()
    contacts[:, 0, 3] = np.where(slide.t < 0.5, 0, 10)
    contacts[500, 0, 3] = peak

    ((_, (panel,), _),) = charts.contact_rows([replace(slide, contacts=contacts)])

    assert panel.bounds()[1] == pytest.approx(1.06 * top)


def test_a_world_that_was_never_touched_has_a_flat_chart_and_no_arrows(slide):
    flight = replace(slide, contacts=np.zeros_like(slide.contacts))

    _, (motion,), _ = replay([flight], [[0, 900]], max_faces=1000)

    assert motion.arrows.size == 0 and force_scale([flight]) is None
    assert charts.contact_rows([flight])[0].panels[0].bounds() == (-0.01, 0.01)


def test_a_worlds_shapes_stand_where_it_puts_them(slide):
    wall, ball = taming.Plane(xyz=(2, 0, 0), normal=(-1, 0, 0)), taming.Sphere(0.5, (0, 0, 3))
    rail = taming.Capsule(0.1, 2.0, (0, 1, 0), rpy=(0, np.pi / 2, 0))
    table = taming.Box((2, 1, 0.2), (0, 0, 1), rpy=(0, 0, np.pi / 2))

    solids, (floor,) = scenery(slide.robot, taming.World([wall, ball, rail, table]))

    tops = [part.vertices.max(axis=0) for part in solids]
    assert_allclose(tops, [[0.5, 0.5, 3.5], [1.1, 1.1, 0.1], [0.5, 1, 1.1]], atol=0.005)
    assert_allclose(floor[:3, 2:].T, [[-1, 0, 0], [2, 0, 0]], atol=1e-12)
    assert scenery(slide.robot, taming.World([ball])).floors == []


def test_the_camera_follows_only_a_robot_that_goes_far_and_the_grid_stays_on_the_ground(slide):
    near = replay([slide], [range(100)], max_faces=1000).stage
    stage, (motion,), _ = replay([slide], [range(1000)], max_faces=1000)

    late = stage.at(motion.poses[900])

    assert near.following is None and stage.radius < 0.6
    assert_allclose(late.center - stage.center, slide.q[900, :3] - slide.q[0, :3], atol=1e-9)
    assert_allclose(late.floor[..., 2], -0.03)
    assert abs(late.floor[..., 0].mean() - late.center[0]) < 0.1
    cells = late.floor[..., :2] / np.linalg.norm(late.floor[1, 0] - late.floor[0, 0])
    assert_allclose(cells, cells.round(), atol=1e-9)


def test_the_picture_charts_the_normal_force_and_no_torque_of_a_passive_joint(
    slide, drawn, tmp_path
):
    slide.plot(tmp_path / "run.png")

    axes, peak = drawn["run.png"].axes, slide.normal_force.max()
    assert not axes[2].lines and axes[2].texts[0].get_text() == "passive"
    assert_allclose(axes[-1].lines[0].get_xydata()[-1], [1, 9.81], rtol=0.01)
    assert axes[-1].get_ylim()[1] < 25 and f"up to {peak:.5g} N" in axes[-1].get_title("right")


def test_the_movie_keeps_the_brick_and_its_arrow_in_view(slide, tmp_path, monkeypatch):
    seen = {}

    def look(figure, draw, count, path, fps):
        seen["charts"] = [ax.get_ylabel() for ax in figure.axes[1:]]
        for frame in (0, count - 1):
            _, image, path, arrow, *_ = draw(frame)
            seen[frame] = arrow.get_visible(), path.get_xydata(), image.get_array()[..., 3].mean()

    monkeypatch.setattr(movie, "save_animation", look)

    slide.animate(tmp_path / "run.gif")

    has_arrow, path, cover = seen[20]
    assert seen["charts"] == ["drift [mm]", "normal force [N]"]
    assert has_arrow and not seen[0][0] and cover > 0.03 * 255
    assert np.abs(path[-1]).max() < 0.6 and len(path) > 100


def test_the_delta_robot_has_no_hubs_on_the_links_that_only_join_its_axes():
    robot = taming.load("delta")

    drawn = {part.link for part in robot_meshes(robot).parts}

    assert drawn == {link.name for link in robot.links if link.visuals}
    assert len(drawn) < len(robot.tree.bodies)
