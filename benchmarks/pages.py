"""How soon the HTML pages can be used, beside the page that plotly writes for the same data."""

import shutil
import tempfile
from functools import partial
from pathlib import Path

import pandas as pd
import plotly.graph_objects as go
from playwright.sync_api import sync_playwright

import taming
from benchmarks.harness import duration, publish, race, table, verdict
from taming.app.scenes.runner import run_scene
from taming.app.scenes.scene import RunOptions

TARGET_SECONDS = 2.0
SCENES = {
    "One run, 4 s": ("ur5-impedance-push", "pictures="),
    "Four controllers": ("ur5-compare-controllers", "pictures="),
    "An hour's run": ("ur5-computed-torque", "pictures=", "duration=3600", "dt=0.02"),
    "Explorer, 61,000 crossings": ("double-pendulum-poincare",),
}
READY = "() => !document.getElementById('loading') && document.querySelector('.main-svg')"


def write_pages(folder, scene, *settings):
    """Return the scene's page, and plotly's page of its joint torques or its crossings."""
    options = RunOptions(out=folder, quiet=True, simulators=["builtin"] if settings else [])
    run_scene(scene, settings, options)
    runs = [taming.load_run(path.parent) for path in folder.rglob("run.json")]
    traces = [go.Scatter(x=run.t, y=tau) for run in runs for tau in run.tau.T]
    if not runs:
        crossings = pd.read_csv(folder / "crossings.csv")
        traces = [go.Scattergl(x=crossings.theta2, y=crossings.omega2, mode="markers")]
    go.Figure(traces).write_html(folder / "plotly.html")
    return folder / ("report.html" if runs else "explorer.html"), folder / "plotly.html"


def open_page(browser, path):
    with browser.new_page(viewport={"width": 1280, "height": 800}) as page:
        page.goto(path.as_uri(), timeout=120_000)
        page.wait_for_function(READY, timeout=120_000)


def first_readings(browser, path):
    """Return the time [s] at which a page shows all that it can without plotly.js."""
    with browser.new_page(viewport={"width": 1280, "height": 800}) as page:
        page.goto(path.as_uri(), timeout=120_000)
        page.wait_for_function(READY, timeout=120_000)
        return page.evaluate("performance.getEntriesByName('plotly')[0].startTime") / 1000


def main():
    rows = []
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for name, scene in SCENES.items():
            ours, theirs = write_pages(Path(folder, str(len(rows))), *scene)
            times = race({x: partial(open_page, browser, x) for x in (ours, theirs)}, seconds=20)
            ready = duration(times[ours]) + ", **missed**" * (times[ours] > TARGET_SECONDS)
            size = f"{ours.stat().st_size / 1e6:.0f} MB"
            text = duration(first_readings(browser, ours))
            speed = verdict(times[theirs] / times[ours])[0]
            rows.append([name, size, text, ready, duration(times[theirs]), speed])
    header = ["Page", "File", "Verdict and readings", "Ready", "plotly's page", "Speed-up"]
    publish(
        "pages",
        "Opening a page",
        f"From a new tab in headless Chromium, with no GPU. The target is {TARGET_SECONDS:g} s. "
        "plotly's page has one chart of the same torques or crossings, and no 3D view.",
        table(header, rows),
        peers=["plotly"],
    )


if __name__ == "__main__":
    main()
