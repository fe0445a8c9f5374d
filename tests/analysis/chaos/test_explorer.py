import shutil

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from playwright.sync_api import sync_playwright

from taming.systems.catalog.pendulums import double_pendulum
from taming.systems.integration import integrate

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")

pytestmark = pytest.mark.skipif(not CHROMIUM, reason="Chromium is not installed")


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM)


@pytest.fixture
def open_explorer(browser, tmp_path):
    """Open the page with the network off. It must ask for nothing else, and raise no error."""
    context, errors, requests = browser.new_context(offline=True), [], []
    address = (tmp_path / "explorer.html").as_uri()

    def open_explorer():
        page = context.new_page()
        page.on("pageerror", lambda error: errors.append(error))
        page.on("request", lambda request: requests.append(request.url))
        page.goto(address)
        return page

    yield open_explorer
    context.close()
    assert (errors, requests) == ([], [address])


def pixel(page, i):
    box = page.locator("#marks").bounding_box()
    return np.add(page.evaluate(f"between(view, frame())(points[{i}])"), [box["x"], box["y"]])


def test_zoom_click_and_watch_that_pendulum_swing(run, open_explorer, tmp_path):
    run("double-pendulum-poincare", "starts.runs=6")
    crossings = pd.read_csv(tmp_path / "crossings.csv")
    chosen = crossings[crossings.run == 4].iloc[2]
    page = open_explorer()
    whole, place = page.evaluate("view"), pixel(page, chosen.name)

    page.mouse.move(*place)
    page.mouse.wheel(0, -1000)
    page.wait_for_function(f"() => view[0][0] > {whole[0][0]}")
    assert np.diff(page.evaluate("view[0]")) < np.diff(whole[0]) / 2
    assert_allclose(pixel(page, chosen.name), place, atol=8)

    page.mouse.click(*pixel(page, chosen.name))
    page.select_option("#speed", "4")
    first = page.locator("#motion").screenshot()
    page.wait_for_function("() => orbit.crossings.length >= 1")
    page.click("#pause")

    state = page.evaluate("({t: orbit.state.t, y: orbit.state.y})")
    expected = integrate(double_pendulum(), chosen.iloc[3:], [state["t"]], t0=chosen.t)
    assert_allclose(state["y"], expected.final, atol=1e-8)
    assert_allclose(
        page.evaluate("orbit.crossings[0]"), page.evaluate(f"points[{chosen.name + 1}]"), atol=1e-8
    )
    assert page.locator("#motion").screenshot() != first
    assert page.locator("#readout td").first.inner_text() == "4"

    page.click("#reset")
    assert page.evaluate("view") == whole


def test_a_users_names_stay_text(run, open_explorer):
    name = "</script><img src=x onerror=alert(1)>"
    scene = f"""
    kind = "poincare"
    duration = 20
    system.equations = {{ x = "v", v = "-k*x", "{name}" = "1" }}
    system.parameters.k = 1
    starts = {{ state.v = 1, grid.k = [1, 3, 2] }}
    """
    run(scene)
    page = open_explorer()

    page.mouse.click(*pixel(page, 4))

    page.locator("#readout th").get_by_text(name, exact=True).wait_for()
    assert page.locator("img").count() == 0
    assert page.evaluate("[...orbit.state.p]") == [2.5]
