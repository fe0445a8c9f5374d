"""The report in Chromium, the picture, the animation and the viewer."""

import base64
import io
from contextlib import closing

import numpy as np
import pytest
import trimesh
from numpy.testing import assert_allclose
from PIL import Image

import taming
from taming.adapters.viewer import Viewer
from taming.control.report.charts import chart_line
from taming.control.report.movie import rasterize
from taming.control.report.replay import replay
from taming.model.robot import default_tool
from taming.plotting.meshes import robot_meshes
from tests.robots import pinocchio_oracle

NAME = "</script><script>window.ran = 1</script>$x_{"


@pytest.fixture(scope="module")
def fall(ur5):
    return ur5.run(taming.ZeroTorqueController(), "pybullet", duration=0.4)


@pytest.fixture
def open_report(browser):
    """Open a file with no network. Any error, and any request for something else, fails."""
    page, troubles = browser.new_page(offline=True), []
    page.on("pageerror", troubles.append)
    page.on("console", lambda message: troubles.append(message.text))
    page.on("request", lambda x: x.is_navigation_request() or troubles.append(x.url))

    def go(path):
        page.goto(path.as_uri())
        return page

    yield go
    page.close()
    assert troubles == []


def view(page):
    url = page.evaluate("draw(1), canvas.toDataURL()")
    return np.asarray(Image.open(io.BytesIO(base64.b64decode(url.partition(",")[2]))).convert("L"))


def test_the_slider_moves_the_robot_the_readings_and_the_cursors(open_report, fall, tmp_path):
    fall.report(tmp_path / "fall.html")
    page = open_report(tmp_path / "fall.html")
    before = view(page)

    page.locator("#time").fill("15")

    assert page.inner_text("#clock") == "0.30 s"
    assert f"{np.degrees(fall.q[300, 1]):.2f}°" in page.locator("#readings tr").nth(2).inner_text()
    rows_before, rows_after = (np.nonzero(image < 170)[0] for image in (before, view(page)))
    assert len(rows_before) > 2000 and rows_after.mean() > rows_before.mean() + 20  # It fell.
    area, cursor = (page.locator(x).last.bounding_box() for x in (".area", ".cursor"))
    assert (cursor["x"] - area["x"]) / area["width"] == pytest.approx(0.75, abs=0.02)
    assert page.locator(".row svg").count() == 18 == 3 * page.locator(".row .measured").count()


def test_the_replay_plays_turns_and_follows_a_click_in_a_plot(open_report, fall, ur5, tmp_path):
    other = ur5.run(taming.GravityCompensationController(ur5.compile()), "builtin", duration=0.2)
    fall.report(tmp_path / "both.html", other)
    page = open_report(tmp_path / "both.html")

    page.click("#play")
    page.locator("#clock", has_text="0.40 s").wait_for()
    page.locator(".area").first.click()
    assert page.inner_text("#clock") == "0.20 s"
    page.select_option("#take", index=1)
    assert "-53.80 N m" in page.inner_text("#readings")
    before = view(page)
    page.locator("#view").drag_to(page.locator("#readings"))
    assert (view(page) != before).mean() > 0.02


def test_a_robots_names_stay_text(open_report, play, arm, tmp_path):
    escaped = NAME.replace("<", "&lt;").replace("{", "&#123;")
    settings = ["duration=0.05", "pictures=png", f"description={NAME}", "tool=fore"]
    play("ur5-gravity-hold", *settings, robot=arm(name=escaped, joint=escaped))

    page = open_report(tmp_path / "out/report.html")

    assert page.evaluate("window.ran") is None and page.locator("script").count() == 2
    for place in (".verdict", "#readings", ".quiet >> nth=0", "h3 >> nth=1", "table >> nth=1"):
        assert NAME in page.inner_text(place)
    assert Image.open(tmp_path / "out/run.png").width > 1000


def test_the_replay_has_pinocchios_poses_with_gravity_pointing_down(ur5):
    robot = ur5.robot.with_gravity((0, -9.81, 0))
    run = taming.WorkflowFacade(robot).run(taming.ZeroTorqueController(), "builtin", duration=0.3)

    film = replay([run], fps=10, max_frames=9, max_faces=10**6)

    assert_allclose(film.t, [0, 0.1, 0.2, 0.3])
    for link, staged in zip(film.links, film.takes[0].poses[2], strict=True):
        X = pinocchio_oracle(None, robot).pose(run.q[200], link)
        assert_allclose(staged[2], X[1], atol=1e-12)
        assert_allclose(staged.T @ staged, X[:3].T @ X[:3], atol=1e-12)


def test_a_plot_keeps_a_spike_of_one_sample():
    y = np.zeros(100_003)
    y[[77_777, 77_778]] = 5, -3

    kept = chart_line(np.arange(len(y)), y, "")

    assert (kept.y.min(), kept.y.max(), kept.t[-1]) == (-3, 5, 100_002) and len(kept.y) < 600


def test_the_nearer_of_two_crossing_triangles_shows():
    flat = [(-1, -1, 0), (1, -1, 0), (0, 1, 0)]
    tilted = [(-1, -1, -1), (1, -1, 1), (0, 1, 0)]

    image = rasterize(np.array([flat, tilted], float), np.eye(3)[:2], 200)

    assert (image[150, 80].tolist(), image[150, 120].tolist()) == (
        [0, 255, 0, 255],
        [255, 0, 0, 255],
    )
    assert (image[..., 3] > 0).mean() == pytest.approx(0.5, abs=0.01)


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


@pytest.mark.parametrize(
    ("geometry", "volume"),
    [
        ('<box size="0.1 0.2 0.3"/>', 0.006),
        ('<cylinder radius="0.1" length="0.5"/>', np.pi * 0.005),
        ('<sphere radius="0.1"/>', 4 / 3 * np.pi * 1e-3),
        ('<mesh filename="package://arm/cube.stl" scale="0.1 0.2 0.3"/>', 0.006),
        ('<mesh filename="cube.dae" scale="0.1 0.2 0.3"/>', 0.006),
    ],
)
def test_shapes_have_their_size_and_place(arm, tmp_path, geometry, volume):
    for suffix in ("stl", "dae"):
        trimesh.creation.box().export(tmp_path / f"cube.{suffix}")
    visual = f'<visual><origin xyz="1 2 3"/><geometry>{geometry}</geometry></visual>'

    (part,) = (x for x in robot_meshes(taming.load(arm(visual=visual))).parts if x.link == "upper")

    mesh = trimesh.Trimesh(part.vertices, part.faces)
    assert mesh.volume == pytest.approx(volume, rel=0.04)
    assert_allclose(mesh.center_mass, [1, 2, 3], atol=1e-6)


def test_a_fine_mesh_is_coarsened_and_a_broken_one_is_replaced(arm, tmp_path):
    robot = arm(visual='<visual><geometry><mesh filename="ball.stl"/></geometry></visual>')
    trimesh.creation.icosphere(5, radius=0.2).export(tmp_path / "ball.stl")

    coarse = robot_meshes(taming.load(robot), max_faces=3000)
    (tmp_path / "ball.stl").write_text("not a mesh")
    rods = robot_meshes(taming.load(robot))

    assert 1000 < sum(len(part.faces) for part in coarse.parts) <= 3000 and not coarse.missing
    ball = next(part for part in coarse.parts if part.link == "upper")
    assert_allclose(np.linalg.norm(ball.vertices, axis=1), 0.2, rtol=0.02)
    assert rods.missing == ["ball.stl"] and "upper" in {part.link for part in rods.parts}


def test_the_default_tool_is_the_flange_or_the_hand_and_no_finger(ur5, panda):
    assert (default_tool(ur5.robot), default_tool(panda.robot)) == ("tool0", "panda_hand_tcp")


def test_the_viewers_slider_changes_the_gravity_torque(browser, arm):
    robot = taming.load(arm(joint="&lt;b&gt;shoulder"))
    with closing(Viewer(taming.WorkflowFacade(robot).compile(), port=0)) as viewer:
        page = browser.new_page(viewport={"width": 800, "height": 600})
        page.route(lambda url: not url.startswith(viewer.url), lambda route: route.abort())
        page.goto(viewer.url)

        page.locator("input[type=text]").first.fill("30", timeout=100_000)

        # 2 kg at 0.25 m and at 0.75 m, half a lever out.
        page.locator("#gravity", has_text="-9.810 N m").wait_for(state="attached", timeout=100_000)
        assert "<b>shoulder" in page.locator("#gravity").text_content()
        assert viewer.url.startswith("http://127.0.0.1:")
        page.close()
