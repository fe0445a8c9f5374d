"""`Robot.show` and `Run.show`: in a real notebook's kernel, and outside one."""

import webbrowser
from pathlib import Path
from urllib.parse import urlparse
from urllib.request import url2pathname

import nbclient
import nbformat
import numpy as np
import pytest
from numpy.testing import assert_allclose

import taming
from tests.robots import pinocchio_oracle

CELLS = [
    "import taming\nrobot = taming.load('ur5')\nrobot.show({'elbow_joint': 1.0})",
    "law = taming.ZeroTorqueController()\n"
    "taming.WorkflowFacade(robot).run(law, 'builtin', duration=0.1).show()",
]


def test_a_notebook_shows_a_robot_and_a_run_side_by_side(open_page, tmp_path):
    notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, CELLS)))
    nbclient.execute(notebook)
    outputs = [output.data["text/html"] for cell in notebook.cells for output in cell.outputs]
    (tmp_path / "cells.html").write_text(f"<meta charset=utf-8>{''.join(outputs)}", "utf-8")

    _, robot, run = open_page(tmp_path / "cells.html").frames

    for frame in (robot, run):
        frame.frame_element().scroll_into_view_if_needed()
        frame.locator("#view canvas").first.wait_for()
    assert robot.locator("output").all_inner_texts()[1:3] == ["0.0°", "57.3°"]
    assert "in builtin, 0.1 s" in run.inner_text(".verdict")


def test_outside_a_notebook_the_browser_opens_and_the_sliders_move_the_links(
    open_page, panda, monkeypatch, tmp_path
):
    opened = []
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    monkeypatch.setattr(webbrowser, "open", lambda url: opened.append(url) or True)
    q = np.array([0.3, -0.4, 0.5, -2.0, 0.6, 1.5, 0.7, 0.01])
    panda.robot.show(q)
    page = open_page(Path(url2pathname(urlparse(opened[0]).path)))

    page.locator("input").nth(1).fill("45")
    page.locator("input").last.fill("30")

    q[[1, 7]] = np.radians(45), 0.03
    finger = pinocchio_oracle(None, panda.robot).pose(q, "panda_rightfinger")[:3]
    assert_allclose(page.evaluate("view.frame.poses.slice(-12)"), finger.ravel(), atol=1e-9)
    assert (page.title(), page.locator("output").last.inner_text()) == ("panda", "30.0 mm")


def test_what_cannot_be_shown_is_refused(ur5):
    with pytest.raises(taming.InputError, match="q has 2 values"):
        ur5.robot.show([0, 1])
    with pytest.raises(taming.ModelError, match="show"):
        ur5.robot.with_symbols({"forearm_link.mass": "m"}).show()
