"""One HTML file for some runs of a robot. It fetches nothing, and users' text stays text."""

import base64
import html
import json
import math
from collections.abc import Iterator, Sequence
from html import escape
from importlib import resources
from pathlib import Path
from string import Template
from typing import Any

import numpy as np

from taming.control.loop.record import RunRecord
from taming.control.report import charts
from taming.control.report.charts import Panel
from taming.control.report.replay import ELEVATION, Replay, RunFrames, replay
from taming.control.report.verdict import Verdict
from taming.model.joint import units
from taming.plotting.palette import INK
from taming.support.arguments import Array
from taming.support.files import replacing
from taming.support.outcome import TextTable

_MOST_POSES, _MOST_FACES = 60_000, 40_000

_HEIGHT, _LEFT, _RIGHT, _TOP, _BOTTOM = 160, 58, 12, 20, 20


def write_report(
    path: Path,
    runs: Sequence[RunRecord],
    title: str,
    verdicts: Sequence[Verdict],
    tables: Sequence[TextTable] = (),
    description: str = "",
) -> None:
    """Write the verdicts, a replay, the runs' plots laid over each other, and the tables."""
    frames = min(3000, max(50, _MOST_POSES // (len(runs) * len(runs[0].robot.tree.bodies))))
    film = replay(runs, fps=50, max_frames=frames, max_faces=_MOST_FACES)
    own = resources.files(__package__) / "assets"
    page = Template(own.joinpath("report.html").read_text(encoding="utf-8")).substitute(
        title=escape(title),
        description=escape(description),
        verdicts="".join(map(_verdict, verdicts)),
        missing=escape(_missing(film.missing)),
        legend=_legend(runs),
        plots="\n".join(_plots(runs)),
        tables="\n".join(map(_table, tables)),
        data=json.dumps(_film(runs, film)).replace("<", "\\u003c"),
        style=own.joinpath("report.css").read_text(encoding="utf-8"),
        script="\n".join(own.joinpath(x).read_text("utf-8") for x in ("raster.js", "replay.js")),
    )
    with replacing(path) as draft:
        draft.write_text(page, encoding="utf-8", errors="replace")


def _verdict(verdict: Verdict) -> str:
    passed, headline, details = verdict
    items = "".join(f"<li>{escape(detail)}</li>" for detail in details)
    kind = "passed" if passed else "failed"
    return f'<div class="verdict {kind}"><b>{escape(headline)}</b><ul>{items}</ul></div>'


def _missing(files: Sequence[str]) -> str:
    if not files:
        return ""
    return (
        f"Simpler shapes stand for {len(files)} meshes, such as {files[0]}. To draw them, keep "
        "them beside the robot's file, and install taming's extra “viewer”."
    )


def _legend(runs: Sequence[RunRecord]) -> str:
    keys = [("solid", charts.color(k), label) for k, label in enumerate(charts.labels(runs))]
    keys += [("goal", INK, "goal")] if runs[0].goal is not None else []
    if any(run.measured is not None for run in runs):
        keys += [("solid", "#555", "commanded torque"), ("measured", "#555", "measured torque")]
    keys += [("limit", INK, "torque limit, where it is near")]
    line = '<svg viewBox="0 0 28 10"><polyline class="{}" stroke="{}" points="1,5 27,5"/></svg>'
    return "".join(f"<span>{line.format(*look)}{escape(text)}</span>" for *look, text in keys)


def _plots(runs: Sequence[RunRecord]) -> Iterator[str]:
    end = max(run.t[-1] for run in runs)
    if tool := charts.tool_panel(runs):
        yield f"<h3>{escape(str(runs[0].tool))}</h3>{chart(tool, end, 1140)}"
    for i, name in enumerate(runs[0].robot.joint_names):
        row = "".join(chart(panel, end) for panel in charts.joint_panels(runs, i))
        yield f"<h3>{escape(name)}</h3><div class='row'>{row}</div>"


def _table(table: TextTable) -> str:
    def row(cells: Sequence[str], tag: str) -> str:
        return f"<tr>{''.join(f'<{tag}>{escape(cell)}</{tag}>' for cell in cells)}</tr>"

    title, header, rows, _ = table
    body = row(header, "th") + "".join(row(cells, "td") for cells in rows)
    return f"<h3>{escape(title)}</h3><div class='scroll'><table>{body}</table></div>"


def _packed(array: Any, dtype: str = "<f4") -> str | None:
    if array is None:
        return None
    with np.errstate(over="ignore"):
        return base64.b64encode(np.asarray(array, dtype=dtype).tobytes()).decode()


def _film(runs: Sequence[RunRecord], film: Replay) -> dict[str, Any]:
    parts = [
        {
            "link": film.links.index(part.link),
            "vertices": _packed(part.vertices),
            "faces": _packed(part.faces, "<u4"),
            "color": part.color,
        }
        for part in film.parts
    ]
    joints = [{"name": j.name, **units(j)._asdict()} for j in runs[0].robot.tree.independent]
    takes = enumerate(zip(runs, film.takes, charts.labels(runs), strict=True))
    return {
        "t": film.t.tolist(),
        "links": len(film.links),
        "parts": parts,
        "joints": joints,
        "takes": [
            _take(run, take) | {"label": x, "color": charts.color(k)} for k, (run, take, x) in takes
        ],
        "camera": {"center": film.center.tolist(), "radius": film.radius, "elevation": ELEVATION},
        "floor": _packed(film.floor),
    }


def _take(run: RunRecord, take: RunFrames) -> dict[str, Any]:
    readings = {"q": run.q, "tau": run.tau, "measured": run.measured}
    arrays = {key: None if x is None else x[take.rows] for key, x in readings.items()}
    arrays |= {"poses": take.poses, "trace": take.trace, "goal": take.goal, "arrows": take.arrows}
    return {key: _packed(array) for key, array in arrays.items()}


def chart(panel: Panel, end: float, width: int = 380) -> str:
    """The report's script moves the line `cursor` across the rectangle `area`."""
    (low, high), end = panel.bounds(), end or 1.0
    right, bottom = width - _RIGHT, _HEIGHT - _BOTTOM

    def x(t: Array | float) -> Array:
        return np.asarray(_LEFT + t / end * (right - _LEFT))

    def y(value: Array | float) -> Array:
        return np.asarray(bottom - (value - low) / (high - low) * (bottom - _TOP))

    marks = [f'<text class="title" x="{_LEFT}" y="12">{html.escape(panel.title)}</text>']
    for value, text in ticks(low, high):
        marks.append(f'<path class="grid" d="M{_LEFT} {y(value):.1f}H{right}"/>')
        marks.append(f'<text class="y" x="{_LEFT - 5}" y="{y(value) + 3.5:.1f}">{text}</text>')
    for value, text in ticks(0, end):
        marks.append(f'<text class="x" x="{x(value):.1f}" y="{bottom + 14}">{text} s</text>')
    for curve in panel.curves:
        points = " ".join(map("{:.1f},{:.1f}".format, x(curve.t).tolist(), y(curve.y).tolist()))
        marks.append(f'<polyline class="{curve.style}" stroke="{curve.color}" points="{points}"/>')
    box = f'x="{_LEFT}" y="{_TOP}" width="{right - _LEFT}" height="{bottom - _TOP}"'
    marks.append(f'<path class="cursor" d="M{_LEFT} {_TOP}V{bottom}"/><rect class="area" {box}/>')
    return f'<svg viewBox="0 0 {width} {_HEIGHT}" role="img">{"".join(marks)}</svg>'


def ticks(low: float, high: float) -> Iterator[tuple[float, str]]:
    """Yield three to six round values, with labels that tell them apart."""
    power = 10.0 ** math.floor(math.log10((high - low) / 5))
    step = next(d * power for d in (1, 2, 5, 10) if (high - low) / (d * power) <= 5.5)
    digits = -math.floor(math.log10(step) + 1e-9)
    style = f".{max(digits, 0)}f" if digits > -6 else ".3g"
    for k in range(math.ceil(low / step - 1e-9), math.floor(high / step + 1e-9) + 1):
        yield k * step, f"{k * step:z{style}}".replace("-", "−")
