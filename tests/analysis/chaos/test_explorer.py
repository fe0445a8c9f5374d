"""The explorer in Chromium, tested on the values that it shows."""

import re

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from taming.systems.catalog.pendulums import double_pendulum
from taming.systems.integration import integrate


@pytest.fixture
def explore(run, open_page, tmp_path):
    def go(scene, *settings):
        run(scene, *settings)
        return open_page(tmp_path / "explorer.html")

    return go


def ranges(page):
    """Return the ranges of the axes, as plotly has drawn them."""
    axes = "['xaxis', 'yaxis'].map((axis) => element('section').layout[axis].range)"
    return np.array(page.evaluate(axes))


def pixel(page, i):
    box, (low, high) = page.locator(".nsewdrag").bounding_box(), ranges(page).T
    x, y = (page.evaluate(f"explorer.points[{i}]") - low) / (high - low)
    return box["x"] + x * box["width"], box["y"] + (1 - y) * box["height"]


def is_painted(page, x, y):
    return page.locator("#crossings").evaluate(
        """(canvas, [x, y]) => {
            const { left, top } = canvas.getBoundingClientRect();
            return canvas.getContext("2d").getImageData(x - left, y - top, 1, 1).data[3] > 0;
        }""",
        [x, y],
    )


def verdict_on(page, i):
    page.mouse.click(*pixel(page, i))
    page.wait_for_function("() => explorer.test?.progress >= 1")
    return page.inner_text("#verdict"), page.inner_text("#evidence")


def test_zoom_click_and_watch_that_pendulum_swing(explore, tmp_path):
    page = explore("double-pendulum-poincare", "starts.runs=6")
    crossings = pd.read_csv(tmp_path / "crossings.csv")
    chosen = crossings[crossings.run == 4].iloc[2]
    whole, place = ranges(page), pixel(page, chosen.name)

    page.mouse.move(*place)
    for _ in range(8):
        page.mouse.wheel(0, -100)
    page.wait_for_function(
        f"() => (([a, b]) => b - a)(element('section').layout.xaxis.range) < {np.ptp(whole[0]) / 2}"
    )
    assert_allclose(pixel(page, chosen.name), place, atol=8)

    page.mouse.click(*pixel(page, chosen.name))
    page.select_option("#speed", "4")
    first = page.locator("#motion").screenshot()
    page.wait_for_function("() => explorer.orbit.crossings.length >= 1")
    page.click("#pause")

    assert is_painted(page, *pixel(page, chosen.name))
    state = page.evaluate("({t: explorer.orbit.state.t, y: explorer.orbit.state.y})")
    expected = integrate(double_pendulum(), chosen.iloc[3:], [state["t"]], t0=chosen.t)
    assert_allclose(state["y"], expected.final, atol=1e-8)
    again, stored = "explorer.orbit.crossings[0]", f"explorer.points[{chosen.name + 1}]"
    assert_allclose(page.evaluate(again), page.evaluate(stored), atol=1e-8)
    assert page.locator("#motion").screenshot() != first
    readout = dict(x.split("\t") for x in page.locator("#readout tr").all_inner_texts())
    assert (readout["run"], readout["omega2"]) == ("4", f"{state['y'][3]:.4f} rad/s")

    page.click("#reset")
    page.set_viewport_size({"width": 1000, "height": 700})
    page.wait_for_function("() => element('crossings').width < 700")
    assert_allclose(ranges(page), whole)
    assert is_painted(page, *pixel(page, chosen.name))


def test_the_page_names_its_system_and_only_a_left_click_on_a_crossing_chooses(explore, tmp_path):
    page = explore("double-pendulum-poincare", "starts.runs=6")
    states = pd.read_csv(tmp_path / "crossings.csv").to_numpy()[:, 3:]
    energy = [
        double_pendulum().observables["energy"](0, y, double_pendulum().parameters)
        for y in states[::5]
    ]

    assert page.title() == page.inner_text("h1") == "Poincaré section of double-pendulum"
    labels = [page.inner_text(x) for x in ("#across", "#up", "#scale")]
    assert labels == ["theta2 [rad]", "p2 [kg m²/s]", "energy [J]"]
    bar = page.evaluate("(({cmin, cmax}) => [cmin, cmax])(element('section').data[0].marker)")
    assert_allclose(bar, [np.min(energy), np.max(energy)], rtol=1e-8)
    assert page.locator(".colorbar").is_visible()

    leftmost = int(np.argmin(page.evaluate("explorer.points.map(([x]) => x)")))
    (x, y), box = pixel(page, leftmost), page.locator(".nsewdrag").bounding_box()
    assert x - box["x"] < 20
    page.mouse.click(box["x"] - 2, y)
    page.mouse.click(x, y, button="middle")
    page.mouse.click(x, y, button="right")
    page.mouse.move(x, y)
    page.mouse.down()
    page.mouse.move(x + 15, y)
    page.mouse.up()
    assert page.inner_text("#verdict") == "No orbit is chosen yet." and page.is_hidden("#missed")
    page.mouse.click(box["x"] + 3, box["y"] + 3)
    assert page.is_visible("#missed") and page.is_disabled("#pause")
    page.mouse.click(*pixel(page, leftmost))
    assert page.is_hidden("#missed") and page.is_enabled("#pause")


@pytest.mark.parametrize(("rho", "exponent"), [(28, 0.906), (350, None)])
def test_lorenz_is_chaotic_with_its_known_exponent_and_periodic_at_a_high_rho(
    explore, rho, exponent
):
    page = explore(f"""
    kind = "poincare"
    duration = 40
    transient = 35
    section = "z"
    value = {rho - 1}
    system = {{ name = "lorenz", parameters.rho = {rho} }}
    starts.grid.x = [1, 2, 2]
    """)

    verdict, evidence = verdict_on(page, 0)

    assert verdict == f"This orbit looks {'chaotic' if exponent else 'regular'}."
    assert f"rho = {rho}" in page.inner_text("#about")
    if exponent:
        assert float(re.search(r"about (\d\.\d+)", evidence)[1]) == pytest.approx(
            exponent, abs=0.06
        )


def test_an_eccentric_kepler_orbit_is_regular(explore):
    """Its steps differ a thousandfold, and its neighbours drift from it linearly."""
    page = explore("""
    kind = "poincare"
    duration = 20
    section = "y"
    system.equations = { x = "u", y = "v", u = "-x/(x^2 + y^2)^1.5", v = "-y/(x^2 + y^2)^1.5" }
    starts = { state.x = 1, grid.v = [0.1, 0.2, 2] }
    """)

    verdict, evidence = verdict_on(page, 0)

    assert verdict == "This orbit looks regular."
    assert float(re.search(r"is (\S+) after", evidence)[1]) == pytest.approx(2, abs=0.3)


@pytest.mark.parametrize(
    ("rate", "verdict", "evidence"),
    [("z^2", "cannot be tested", "at t = 10.00"), ("z/100", "runs away", "exponentially")],
)
def test_an_orbit_that_runs_away_is_not_called_chaotic(explore, rate, verdict, evidence):
    page = explore(f"""
    kind = "poincare"
    duration = 7
    system.equations = {{ x = "v", v = "-x", z = "{rate}" }}
    starts = {{ state = {{ x = 1, z = 0.1 }}, grid.v = [0, 1, 2] }}
    """)

    words, reason = verdict_on(page, 0)

    assert words == f"This orbit {verdict}." and evidence in reason


def test_a_section_that_no_run_crosses_says_so(explore):
    page = explore("double-pendulum-poincare", "starts.runs=2", "duration=0.01", "value=2")

    page.click("#section")

    assert page.inner_text("#about").startswith("0 crossings") and page.is_visible("#missed")


def test_the_page_shows_its_words_and_a_notice_before_any_script_has_run(run, browser, tmp_path):
    run("double-pendulum-poincare", "starts.runs=2", "duration=3")

    with browser.new_page(java_script_enabled=False) as page:
        page.goto((tmp_path / "explorer.html").as_uri())

        assert page.is_visible("#loading") and "Click a crossing" in page.inner_text("header")


def test_a_users_names_stay_text(explore):
    name = "</script><img src=x onerror=alert(1)>"
    page = explore(f"""
    kind = "poincare"
    duration = 20
    system.equations = {{ x = "v", v = "-k*x", "{name}" = "1" }}
    system.parameters.k = 1
    starts = {{ state.v = 1, grid.k = [1, 3, 2] }}
    """)

    page.mouse.click(*pixel(page, 4))

    page.locator("#readout td").get_by_text(name, exact=True).wait_for()
    assert page.locator("img").count() == 0
    assert name in page.inner_text("h1") and name == page.inner_text("#up")
    assert "k\t2.5" in page.inner_text("#readout")
