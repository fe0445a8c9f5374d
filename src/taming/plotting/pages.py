"""What the HTML pages share. A page is one file that fetches nothing, and keeps text as text."""

import base64
import json
import sys
import tempfile
import webbrowser
from collections.abc import Sequence
from html import escape
from importlib import resources
from pathlib import Path
from string import Template
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from taming.plotting.stage import ELEVATION, WORLD, Motion, Stage
from taming.support.files import replacing

_LARGEST = 1e30  # A diverged run's numbers must still fit single precision.


def asset(package: str, name: str) -> str:
    return (resources.files(package) / name).read_text(encoding="utf-8")


def packed(values: ArrayLike, kind: str = "f4") -> dict[str, str]:
    """Return an array of the type f4, f8, i2, u1 or u4, which `readData` in page.js unpacks."""
    array = np.clip(values, -_LARGEST, _LARGEST) if kind == "f4" else np.asarray(values)
    return {"packed": kind, "bytes": base64.b64encode(array.astype(f"<{kind}").tobytes()).decode()}


def page(title: str, style: str, body: str, data: Any, scripts: Sequence[str]) -> str:
    """Return a whole page. The body comes first, so that it shows while the rest is loading.

    The scripts may use `Plotly` once they have awaited `plotlyLoaded()` of page.js.
    """
    from plotly.offline import get_plotlyjs

    return Template(asset(__package__, "assets/page.html")).substitute(
        title=escape(title),
        style=asset(__package__, "assets/page.css") + style,
        body=body,
        plotly=get_plotlyjs(),
        # With every "<" escaped, no name of a user's can end the element.
        data=json.dumps(data, allow_nan=False).replace("<", "\\u003c"),
        scripts="".join(
            f"<script>{script}</script>\n"
            for script in (asset(__package__, "assets/page.js"), *scripts)
        ),
    )


def write(path: Path, html: str) -> None:
    with replacing(path) as draft:
        draft.write_text(html, encoding="utf-8", errors="replace")


def stage_scripts() -> list[str]:
    """Return the scripts of the 3D view."""
    return [asset(__package__, "assets/stage.js")]


def stage_data(stage: Stage) -> dict[str, Any]:
    """Return the argument of `StageView` in stage.js."""
    parts = [
        {
            "link": None if part.link == WORLD else stage.links.index(part.link),
            "vertices": packed(part.vertices),
            "faces": packed(part.faces, "u4"),
            "color": "#" + bytes(round(255 * x) for x in part.color).hex(),
        }
        for part in stage.parts
    ]
    camera: dict[str, Any] = {"center": stage.center.tolist(), "axes": stage.axes.tolist()}
    camera |= {"radius": stage.radius, "elevation": ELEVATION}
    if stage.following:
        link, start, cells = stage.following
        camera["following"] = {"link": link, "start": start.tolist(), "cells": cells.tolist()}
    return {"parts": parts, "floor": packed(stage.floor), **camera}


def motion_data(motion: Motion) -> dict[str, Any]:
    """Return the argument of `frameOf` in stage.js. Rotations are kept to 1 part in 32,767."""
    rotations = np.round(32767 * np.nan_to_num(motion.poses[..., :3]))
    return {
        "links": motion.poses.shape[1],
        "rotations": packed(rotations, "i2"),
        "origins": packed(motion.poses[..., 3]),
        "arrowColors": motion.colors(),
        "arrows": packed(motion.arrows),
        "tracks": [track._asdict() | {"points": packed(track.points)} for track in motion.tracks],
    }


def missing_meshes(files: Sequence[str]) -> str:
    """Return a sentence about the mesh files that could not be drawn, if there are any."""
    if not files:
        return ""
    return (
        f"Simpler shapes stand for {len(files)} meshes, such as {files[0]}. To draw them, keep "
        "them beside the robot's file, and install taming's extra “viewer”."
    )


def show(html: str, height: int) -> None:
    """Show a page in the output of a notebook's cell, or else in the browser."""
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    if hasattr(shell, "kernel"):
        style = f"width: 100%; height: {height}px; border: 0"
        frame = f'<iframe srcdoc="{escape(html)}" style="{style}"></iframe>'
        sys.modules["IPython.display"].display({"text/html": frame}, raw=True)
        return
    path = Path(tempfile.mkdtemp(prefix="taming-"), "page.html")
    write(path, html)
    if not webbrowser.open(path.as_uri()):
        print(f"No browser could be started. The page is {path}.", file=sys.stderr)
