"""The report in Chromium, tested on the values that it shows."""

import io
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from PIL import Image

import taming
from tests.robots import pinocchio_oracle

NAME = "</script><script>window.ran = 1</script>$x_{"


@pytest.fixture(scope="module")
def fall(ur5):
    return ur5.run(taming.ZeroTorqueController(), "pybullet", duration=0.4)


@pytest.fixture
def report_of(play, open_page, tmp_path):
    def go(scene, *settings, **options):
        play(scene, *settings, **{"simulators": ["builtin"]} | options)
        return open_page(tmp_path / "out/report.html")

    return go


def cells(page, table):
    return [row.split("\t") for row in page.locator(f"{table} tr").all_inner_texts()]


def numbers(texts):
    return [float(text.split()[0].removesuffix("°")) for text in texts]


def type_time(page, text):
    page.fill("#clock", text)
    page.press("#clock", "Enter")


def robot_rows(page):
    """Return the rows of the dark pixels in the 3D view, above its line of help."""
    page.evaluate("report.view.pending?.then(() => {})")
    image = Image.open(io.BytesIO(page.locator("#view").screenshot())).convert("L")
    return np.nonzero(np.asarray(image)[:-25] < 150)[0]


def point(chart, share):
    """Return the pixel at this share of a chart's time axis, as plotly has laid it out."""
    box = chart.locator(".nsewdrag").bounding_box()
    return box["x"] + share * box["width"], box["y"] + box["height"] / 2


def drag(page, chart, start, stop):
    page.mouse.move(*point(chart, start))
    page.mouse.down()
    page.mouse.move(*point(chart, stop), steps=3)
    page.mouse.up()


def plotted(chart, what):
    return chart.locator(".plot").evaluate(f"plot => plot.{what}")


def test_the_slider_moves_the_robot_the_readings_and_the_cursors(open_page, fall, tmp_path):
    fall.report(tmp_path / "fall.html")
    page = open_page(tmp_path / "fall.html")
    before = robot_rows(page)

    page.locator("#time").fill("0.3")

    position, drift, commanded, measured = np.transpose(
        [numbers(row[1:]) for row in cells(page, "#readings")[1:]]
    )
    assert page.input_value("#clock") == "0.3"
    assert_allclose(position, np.degrees(fall.q[300]), atol=0.0051)
    assert_allclose(drift, np.degrees(fall.q[300] - fall.q[0]), rtol=5e-3)
    assert_allclose([commanded, measured], [fall.tau[300], fall.measured[300]], atol=0.0051)
    assert len(before) > 1500 and robot_rows(page).mean() > before.mean() + 20  # It fell.
    tool = page.evaluate("[...'xyz'].map((i) => report.view.plot.data.at(-1)[i].at(-2))")
    expected = pinocchio_oracle(None, fall.robot).pose(fall.q[300], "tool0")[:3, 3]
    assert_allclose(tool, expected, atol=1e-6)
    chart = page.locator(".chart.torque").first
    assert_allclose(chart.locator(".cursor").bounding_box()["x"], point(chart, 0.75)[0], atol=1.5)

    page.click("#play")
    page.wait_for_function("() => element('clock').value === '0.4'")
    assert page.inner_text("#play") == "Play"


def test_the_clock_stands_on_a_sample_also_after_back(report_of, tmp_path):
    page = report_of("ur5-circle", "sample_dt=0.1")
    run = taming.load_run(tmp_path / "out")

    def check(row):
        assert page.input_value("#clock") == page.input_value("#time") == f"{row / 10:g}"
        positions = numbers(line[1] for line in cells(page, "#readings")[2:])
        assert_allclose(positions, np.degrees(run.q[row]), atol=0.0051)

    page.locator("#time").evaluate("x => { x.value = 2.22; x.dispatchEvent(new Event('input')) }")
    check(22)
    type_time(page, "2,26")
    check(23)
    type_time(page, "soon")
    check(23)
    page.press("#time", "ArrowRight")
    check(24)

    page.goto("about:blank")
    page.go_back()
    page.wait_for_function("() => !element('loading') && element('clock').value === '2.4'")
    check(24)


def test_a_run_that_has_ended_shows_no_readings(open_page, fall, ur5, tmp_path):
    torques = iter([np.zeros(6)] * 7 + [np.full(6, np.nan)])
    with pytest.raises(taming.TamingError) as caught:
        ur5.run(lambda state, goal: next(torques), "builtin", duration=0.4)
    fall.report(tmp_path / "both.html", caught.value.run)
    page = open_page(tmp_path / "both.html")
    page.select_option("#shown", index=1)

    type_time(page, "0.006")
    assert page.is_hidden("#ended") and len(cells(page, "#readings")) == 7
    type_time(page, "0.3")
    assert "ended at 0.007 s" in page.inner_text("#ended") and cells(page, "#readings") == []
    page.mouse.move(*point(page.locator(".chart.torque").first, 0.5))
    assert cells(page, "#tip")[-1][1].startswith("ended at 0.007 s")
    page.select_option("#shown", index=0)
    assert page.is_hidden("#ended") and page.input_value("#clock") == "0.3"


def test_a_comparison_is_ranked_and_its_charts_zoom_hide_and_read_out(report_of, tmp_path):
    page = report_of("ur5-compare-controllers")
    runs = [taming.load_run(path.parent) for path in sorted(tmp_path.glob("out/*/run.json"))]
    errors = {run.controller: np.degrees(run.q - run.goal) for run in runs}

    ranked = sorted(runs, key=lambda run: np.abs(errors[run.controller]).max())
    for rank, (row, run) in enumerate(zip(cells(page, ".ranking")[1:], ranked, strict=True), 1):
        assert row[:5] == [str(rank), run.controller, "builtin", "completed", "PASS"]
        rms = np.sqrt(np.mean(run.tau[:-1] ** 2, axis=0))
        figures = [np.abs(errors[run.controller]).max(), np.abs(run.tau).max(), rms.max()]
        assert_allclose(numbers(row[5:8]), figures, rtol=1e-3)

    chart, other = page.locator(".chart.error").first, page.locator(".chart.torque").first
    page.mouse.click(*point(chart, 0.2))
    assert plotted(chart, "layout.yaxis.type") == "log"  # Or three of the four would be one line.
    assert float(page.input_value("#clock")) == pytest.approx(0.5, abs=0.01)
    page.mouse.move(*point(chart, 0.6))
    (when, _), *values = cells(page, "#tip")
    row = round(1000 * numbers([when])[0])
    assert row == pytest.approx(1500, abs=10)
    assert_allclose(numbers(x[1] for x in values), [x[row, 0] for x in errors.values()], rtol=1e-3)

    page.uncheck("#logarithmic")
    tall = np.ptp(plotted(chart, "layout.yaxis.range"))
    page.get_by_label("pd-gravity in builtin").uncheck()
    assert plotted(chart, "data.length") == 3
    assert np.ptp(plotted(chart, "layout.yaxis.range")) < tall / 10
    page.locator("#runs button").nth(2).click()
    t, y = (np.array(plotted(chart, f"data[0].{axis}")) for axis in "xy")
    assert plotted(chart, "data.length") == 1
    assert_allclose(y, errors["joint-impedance"][np.round(1000 * t).astype(int), 0], rtol=1e-6)

    clock = page.input_value("#clock")
    drag(page, chart, 0.4, 0.5)
    page.locator("#whole:enabled").wait_for()
    assert_allclose(plotted(other, "layout.xaxis.range"), [1, 1.25], atol=0.02)
    assert_allclose(np.diff(plotted(other, "data[0].x")), 0.001)  # Every sample now shows.
    assert page.input_value("#clock") == clock
    page.keyboard.down("Shift")
    drag(page, chart, 0.8, 0.4)
    page.keyboard.up("Shift")
    page.wait_for_function("() => report.span[0] > 1.05")
    assert_allclose(plotted(other, "layout.xaxis.range"), [1.1, 1.35], atol=0.02)
    page.click("#whole")
    assert plotted(other, "layout.xaxis.range") == [0, 2.5]

    page.locator(".chart.torque").last.locator(".plot").scroll_into_view_if_needed()
    assert page.evaluate("scrollY") > 500 and 0 <= page.locator("#view").bounding_box()["y"] < 100


def test_a_hold_is_told_in_words(report_of):
    page = report_of("ur5-gravity-hold", "duration=0.2", simulators=["pybullet"])

    assert all(" held" in text for text in page.locator("#charts summary").all_inner_texts())
    assert page.locator(".chart:visible").count() == 0
    assert "stands still" in page.inner_text("#description") and not page.inner_text("#unmet")
    page.locator("#charts summary").nth(1).click()
    chart = page.locator(".chart.torque").nth(1)
    chart.locator(".nsewdrag").wait_for()
    assert_allclose(plotted(chart, "data.at(-1).y"), -53.8, atol=0.01)


def test_a_failed_scene_does_not_claim_what_it_set_out_to_show(report_of):
    target = 'target={type="waypoints", q_deg=[[90, 0, 0, 0, 0, 0]], duration=1.0}'
    controller = 'controller={type="computed-torque", frequency=20.0}'
    page = report_of("ur5-gravity-hold", "duration=1", target, controller)

    verdict = page.inner_text(".verdict")
    assert verdict.startswith("FAIL") and "drift" not in page.inner_text("body").lower()
    assert "Largest distance from the start: 89.9" in verdict
    assert page.inner_text("#description") == "" and page.inner_text("#unmet").startswith("Not met")


def test_an_hours_run_makes_a_small_page_that_keeps_its_peaks(open_page, fall, tmp_path):
    t = np.linspace(0, 3600, 180_001)
    q = np.sin(t[:, None] / np.arange(2, 8))
    tau = 10 * q
    tau[123_457, 0] = 99
    replace(fall, t=t, q=q, qd=q, tau=tau, measured=tau).report(tmp_path / "hour.html")

    page = open_page(tmp_path / "hour.html")
    type_time(page, "2469.14")

    assert (tmp_path / "hour.html").stat().st_size < 20e6
    assert "of the 180,001 samples" in page.inner_text("#notes")
    assert cells(page, "#readings")[1][3] == "99.00 N m"
    drawn = plotted(page.locator(".chart.torque").first, "data.at(-1).y")
    assert max(drawn) == 99 and len(drawn) < 1000


def test_a_run_in_a_world_shows_its_shapes_and_forces_and_is_followed(open_page, slide, tmp_path):
    slide.report(tmp_path / "slide.html")
    page = open_page(tmp_path / "slide.html")
    arrows, chart = page.locator("#view > svg path"), page.locator(".chart.contact")

    def mesh(color):
        found = f"report.view.plot.data.find((x) => x.color === '{color}')"
        return np.array(page.evaluate(f"[...'xyz'].map((i) => {found}[i])"))

    assert arrows.count() == 0 and page.inner_text("#pressing").endswith(" 0.000 N")
    assert_allclose(mesh("#decca8").max(axis=1), [0.1, 0.4, 0.1], atol=1e-3)

    type_time(page, "0.9")

    assert len(robot_rows(page)) > 1500  # The brick is still large, 3.7 m on.
    assert float(page.inner_text("#pressing").split()[-2]) == pytest.approx(9.81, rel=0.01)
    assert {row[3] for row in cells(page, "#readings")[1:]} == {"passive"}
    assert page.locator(".chart.torque").count() == 0
    view, arrow = page.locator("#view").bounding_box(), arrows.bounding_box()
    assert abs(arrow["x"] - view["x"] - view["width"] / 2) < 60 and 50 < arrow["height"] < 120
    grid = page.evaluate("report.view.plot.data.find((x) => x.mode).x.filter((x) => x !== null)")
    assert np.mean(grid) == pytest.approx(slide.q[900, 0], abs=0.15)

    peak = slide.normal_force.max()
    assert f"peaks of up to {peak:.2f} N" in chart.inner_text()
    assert plotted(chart, "layout.yaxis.range[1]") < 25
    drag(page, chart, 0.01, 0.3)
    page.locator("#whole:enabled").wait_for()
    assert plotted(chart, "layout.yaxis.range[1]") > peak and "peaks" not in chart.inner_text()


def test_the_readings_come_before_plotly_and_the_replay_before_the_charts(
    open_page, slide, tmp_path
):
    slide.report(tmp_path / "slide.html")
    watch = """<script>const order = new Set();
        new MutationObserver(() => {
          if (document.querySelector("#readings td")) order.add("readings");
          if (order.has("readings") && !window.Plotly) order.add("no library");
          if (document.querySelector("#view canvas")) order.add("replay");
          if (document.querySelector(".chart svg")) order.add("charts");
        }).observe(document, { childList: true, subtree: true })</script>"""
    html = (tmp_path / "slide.html").read_text("utf-8").replace("<body>", f"<body>{watch}", 1)
    (tmp_path / "slide.html").write_text(html, "utf-8")

    page = open_page(tmp_path / "slide.html")

    assert page.evaluate("[...order]") == ["readings", "no library", "replay", "charts"]


def test_a_robots_names_stay_text(report_of, arm, tmp_path):
    escaped = NAME.replace("<", "&lt;").replace("{", "&#123;")
    settings = ["duration=0.05", "pictures=png", f"description={NAME}", "tool=fore"]

    page = report_of("ur5-gravity-hold", *settings, robot=arm(name=escaped, joint=escaped))

    assert page.evaluate("window.ran") is None
    for place in (".verdict", "#readings", "#description", "#charts", "h2", ".figures"):
        assert NAME in page.inner_text(place)
    assert Image.open(tmp_path / "out/run.png").width > 1000
