"""A stage takes any link poses, static shapes, arrows and paths: here a box, with no robot."""

import io

import numpy as np
import pytest
import trimesh
from numpy.testing import assert_allclose
from PIL import Image

from taming.plotting import pages
from taming.plotting.meshes import MeshPart
from taming.plotting.stage import WORLD, Motion, Track, set_stage
from taming.plotting.stage_picture import StagePicture, rasterize
from taming.plotting.style import figure

GREEN, BLUE, RED, MAGENTA = (0, 1, 0), (0, 0, 1), (1, 0, 0), (1, 0, 1)


@pytest.fixture(scope="module")
def flight():
    """A green box flies along x over a blue block. An arrow pushes it in the second frame."""
    box = trimesh.creation.box([0.4, 0.4, 0.4])
    parts = [
        MeshPart("box", box.vertices, box.faces, GREEN),
        MeshPart(WORLD, box.vertices, box.faces, BLUE),
    ]
    places = np.array([[-1, 0, 0.8], [1, 0, 0.8]])
    poses = np.array([[np.column_stack([np.eye(3), place])] for place in places])
    arrows = np.array([np.full((1, 2, 3), np.nan), [[[1, 0, 0], [1, 0, 0.6]]]])
    motion = Motion(poses, arrows, [Track(places, "#ff00ff")])
    return set_stage(["box"], parts, [motion], np.eye(3), [np.eye(4)]), motion


@pytest.fixture
def page(flight, open_page, tmp_path):
    stage, motion = flight
    data = {"stage": pages.stage_data(stage), "motion": pages.motion_data(motion)}
    script = """const { stage, motion } = readData(), view = new StageView(element("view"), stage);
        const show = (i) =>
            view.show({ ...frameOf(motion, i), paths: [pathOf(motion.tracks[0], i)] });
        whenPainted(() => show(0));"""
    style = "body { height: 3000px } #view { width: 500px; height: 400px }"
    html = pages.page("", style, '<div id="view"></div>', data, [*pages.stage_scripts(), script])
    pages.write(tmp_path / "stage.html", html)
    return open_page(tmp_path / "stage.html")


def where(png, color):
    """Return the columns and rows of the pixels of this hue."""
    rgb, on = np.asarray(Image.open(io.BytesIO(png)).convert("RGB"), int), np.array(color, bool)
    return np.argwhere(rgb[..., on].min(-1) > rgb[..., ~on].max(-1) + 70)[:, ::-1]


def check_flight(before, after):
    assert where(after, GREEN).mean(0)[0] > where(before, GREEN).mean(0)[0] + 100
    assert_allclose(where(after, BLUE).mean(0), where(before, BLUE).mean(0), atol=1)
    assert where(after, BLUE).mean(0)[1] > where(after, GREEN).mean(0)[1] + 30
    for color in (RED, MAGENTA):
        assert len(where(before, color)) == 0 and len(where(after, color)) > 50


def test_the_page_draws_the_flight(page):
    before = page.locator("#view").screenshot()
    page.evaluate("show(1).then(() => {})")

    check_flight(before, page.locator("#view").screenshot())


def test_the_picture_draws_the_flight(flight):
    images = [io.BytesIO(), io.BytesIO()]
    with figure(None, size=(5, 5)) as (fig, ax):
        picture = StagePicture(ax, *flight, flight[1].tracks)
        for frame, image in enumerate(images):
            picture.draw(frame)
            fig.savefig(image, format="png", dpi=100)

    check_flight(*(image.getvalue() for image in images))


def test_the_view_zooms_to_the_pointer_pans_turns_and_lets_the_page_scroll(page):
    def box():
        return where(page.locator("#view").screenshot(), GREEN)

    def drag(dx):
        page.mouse.down()
        page.mouse.move(*(centre + np.array([dx, 0])))
        page.mouse.up()
        page.mouse.move(*centre)

    first = box()
    centre = first.mean(0).round()
    page.mouse.move(*centre)

    page.keyboard.down("Control")
    page.mouse.wheel(0, -100)
    page.keyboard.up("Control")
    page.wait_for_function("() => view.camera.target !== stage.center")
    zoomed = box()
    assert len(zoomed) > 1.5 * len(first)
    assert_allclose(zoomed.mean(0), centre, atol=12)

    page.keyboard.down("Shift")
    drag(100)
    page.keyboard.up("Shift")
    assert_allclose(box().mean(0) - zoomed.mean(0), [100, 0], atol=20)

    page.mouse.dblclick(*centre)
    assert np.array_equal(box(), first)
    drag(300)  # Nearly half a turn.
    assert box().mean(0)[0] > 250 > centre[0]

    page.mouse.wheel(0, 300)
    page.wait_for_function("() => scrollY > 200")


def test_the_nearer_of_two_crossing_triangles_shows():
    flat = [(-1, -1, 0), (1, -1, 0), (0, 1, 0)]
    tilted = [(-1, -1, -1), (1, -1, 1), (0, 1, 0)]

    image = rasterize(np.array([flat, tilted], float), np.eye(3)[:2], 200)

    assert (image[150, 80].tolist(), image[150, 120].tolist()) == (
        [0, 255, 0, 255],
        [255, 0, 0, 255],
    )
    assert (image[..., 3] > 0).mean() == pytest.approx(0.5, abs=0.01)
