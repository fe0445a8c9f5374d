"""`taming view` in Chromium, against a server on this machine."""

import io
import shutil
from contextlib import ExitStack, closing

import numpy as np
import pytest
from numpy.testing import assert_allclose
from PIL import Image

import taming
from taming.adapters.viewer.timeline import RunViewer
from taming.app.viewing import run_folders, view_robot, view_runs
from taming.cli.robot import view
from tests.robots import pinocchio_oracle

NAME = '"><b>arm'
ESCAPED = "&quot;&gt;&lt;b&gt;arm"


@pytest.fixture
def visit(browser):
    with ExitStack() as stack:

        def go(viewer):
            stack.enter_context(closing(viewer))
            # A small canvas, since it is drawn in software again and again.
            size = {"viewport": {"width": 640, "height": 400}, "device_scale_factor": 0.5}
            page = stack.enter_context(browser.new_page(**size))
            page.set_default_timeout(120_000)
            page.route(lambda url: not url.startswith(viewer.url), lambda route: route.abort())
            assert viewer.url.startswith("http://127.0.0.1:")
            page.goto(viewer.url)
            return page

        yield go


def enter(page, text):
    page.locator("input[type=text]:not([readonly])").first.fill(text)


def wait_for(page, place, text):
    page.locator(place, has_text=text).wait_for(state="attached")


def store(workflow, folder, duration, **settings):
    law = taming.ZeroTorqueController()
    return workflow.run(law, "builtin", duration=duration, folder=folder, **settings)


def test_a_slider_reaches_its_joints_limits_and_says_when_it_stops(visit, ur5):
    page = visit(view_robot(ur5.robot, port=0))

    enter(page, "270")
    page.keyboard.press("Tab")
    wait_for(page, "#readings", "270.0°")
    assert page.text_content("#note") == ""

    enter(page, "400")
    wait_for(page, "#note", "Stopped at an end of the range: shoulder_pan_joint.")
    assert "360.0°" in page.text_content("#readings")


def test_a_robot_has_its_name_its_gravity_torque_and_its_collision_shapes(visit, arm):
    box = '<geometry><box size="{0} {0} {0}"/></geometry>'.format
    shapes = f"<visual>{box(0.05)}</visual><collision>{box(0.3)}</collision>"
    page = visit(view_robot(taming.load(arm(ESCAPED, ESCAPED, visual=shapes)), port=0))

    def green_pixels():
        png = page.screenshot(clip={"x": 0, "y": 0, "width": 230, "height": 400})
        red, green, blue = np.asarray(Image.open(io.BytesIO(png)).convert("RGB"), int).T
        return ((green > red + 25) & (blue > red + 15) & (green > blue)).sum()

    enter(page, "30")

    wait_for(page, "#readings", "-9.810 N m")  # 2 kg at 0.25 m and at 0.75 m, half a lever out.
    assert page.title() == NAME and NAME in page.text_content("#readings")
    assert green_pixels() < 50
    page.get_by_label("Collision shapes").check()
    assert any(green_pixels() > 500 for _ in range(30))


def test_a_folder_of_runs_is_replayed_on_a_timeline(visit, ur5, tmp_path):
    fall = store(ur5, tmp_path / "9-fall", 0.6, sample_dt=0.1)
    store(ur5, tmp_path / "10-brief", 0.007)
    viewer = view_runs(run_folders(str(tmp_path)), port=0)
    page = visit(viewer)

    enter(page, "0.22")
    wait_for(page, "#note", "The sample at 0.2 s.")
    shown = page.locator("#readings td:nth-child(2)").all_inner_texts()[1:]
    assert_allclose([float(x[:-1]) for x in shown], np.degrees(fall.q[2]), atol=0.0051)
    tool = pinocchio_oracle(None, ur5.robot).pose(fall.q[2], "tool0")[:3, 3]
    assert_allclose(viewer._nodes["tool0"].position, tool, atol=1e-9)

    page.get_by_role("button", name="Play").click()
    wait_for(page, "#note", "The sample at 0.6 s. This run ended at 0.6 s.")
    page.get_by_role("button", name="Play").wait_for()

    page.get_by_role("combobox").first.click()
    page.get_by_role("option", name="(run 2)").click()
    wait_for(page, "#note", "This run ended at 0.007 s. The view shows its last pose.")
    assert page.text_content("#readings") == ""


def test_a_run_is_replayed_in_its_world_with_its_contact_force(visit, slide):
    viewer = RunViewer([slide], port=0)
    page, scene = visit(viewer), viewer._server.scene
    assert len(scene.get_handle_by_name("/arrows").points) == 0

    enter(page, "0.9")

    wait_for(page, "#note", f"Normal force of all contacts: {slide.normal_force[900]:.2f} N.")
    assert page.locator("#readings td:nth-child(4)").all_inner_texts()[1:] == ["passive"] * 6
    ((tail, head),) = scene.get_handle_by_name("/arrows").points
    assert_allclose(tail, [slide.q[900, 0], 0, -0.03], atol=0.01)
    assert_allclose((head - tail) / (head - tail)[2], [-0.2, 0, 1], atol=0.01)
    assert_allclose(scene.get_handle_by_name("/solid0").vertices.max(0), [0.1, 0.4, 0.1], atol=1e-3)
    assert scene.get_handle_by_name("/floor0").position[2] == pytest.approx(-0.03)


def test_a_run_is_named_by_its_folder_or_its_files(ur5, tmp_path, monkeypatch):
    store(ur5, tmp_path / "out", 0.01)
    shutil.copytree(tmp_path / "out", tmp_path / "ur5")
    monkeypatch.chdir(tmp_path)

    for name in ("out", "out/", "out/run.json", "out/samples.csv", "out/report.html"):
        (tmp_path / "out/report.html").touch()
        assert [folder.name for folder in run_folders(name)] == ["out"]
    assert run_folders("ur5") == run_folders("arm.urdf") == [] != run_folders("./ur5")


def test_what_cannot_be_replayed_is_refused(ur5, arm, tmp_path):
    with pytest.raises(taming.InputError, match=r"holds no run: it has no run\.json"):
        view(str(tmp_path))
    store(ur5, tmp_path / "a", 0.01)
    with pytest.raises(taming.InputError, match="--payload is for robots"):
        view(str(tmp_path), payload=["tool0=2"])
    store(taming.WorkflowFacade(taming.load(arm())), tmp_path / "b", 0.01, q0=[0.3, 0.3])
    with pytest.raises(taming.InputError, match="runs of different robots"):
        view(str(tmp_path))
