"""One HTML file for some runs of a robot. It fetches nothing, and users' text stays text."""

import base64
import json
from collections.abc import Iterator, Sequence
from html import escape
from importlib import resources
from pathlib import Path
from string import Template
from typing import Any, TypeAlias

import numpy as np

from taming.adapters.formats.tabular import replacing
from taming.adapters.plots.control import curves
from taming.adapters.plots.control.replay import ELEVATION, Replay, Take, replay
from taming.adapters.plots.control.svg import chart
from taming.adapters.plots.palette import INK
from taming.control.record import Record, units

Verdict: TypeAlias = tuple[bool, str, Sequence[str]]  # Passed, the headline, and the details.
Table: TypeAlias = tuple[str, Sequence[str], Sequence[Sequence[str]]]  # Title, header and rows.

_MOST_POSES, _MOST_FACES = 60_000, 40_000


def write_report(
    path: Path,
    runs: Sequence[Record],
    title: str,
    verdicts: Sequence[Verdict],
    tables: Sequence[Table] = (),
    description: str = "",
) -> None:
    """Write the verdicts, a replay, the runs' plots laid over each other, and the tables."""
    frames = min(3000, max(50, _MOST_POSES // (len(runs) * len(runs[0].robot.tree.bodies))))
    film = replay(runs, fps=50, max_frames=frames, max_faces=_MOST_FACES)
    own = resources.files(__package__)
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


def _legend(runs: Sequence[Record]) -> str:
    keys = [("solid", curves.color(k), label) for k, label in enumerate(curves.labels(runs))]
    keys += [("goal", INK, "goal")] if runs[0].goal is not None else []
    if any(run.measured is not None for run in runs):
        keys += [("solid", "#555", "commanded torque"), ("measured", "#555", "measured torque")]
    keys += [("limit", INK, "torque limit, where it is near")]
    line = '<svg viewBox="0 0 28 10"><polyline class="{}" stroke="{}" points="1,5 27,5"/></svg>'
    return "".join(f"<span>{line.format(*look)}{escape(text)}</span>" for *look, text in keys)


def _plots(runs: Sequence[Record]) -> Iterator[str]:
    end = max(run.t[-1] for run in runs)
    if tool := curves.tool_panel(runs):
        yield f"<h3>{escape(str(runs[0].tool))}</h3>{chart(tool, end, 1140)}"
    for i, name in enumerate(runs[0].robot.joint_names):
        charts = "".join(chart(panel, end) for panel in curves.joint_panels(runs, i))
        yield f"<h3>{escape(name)}</h3><div class='row'>{charts}</div>"


def _table(table: Table) -> str:
    def row(cells: Sequence[str], tag: str) -> str:
        return f"<tr>{''.join(f'<{tag}>{escape(cell.strip())}</{tag}>' for cell in cells)}</tr>"

    title, header, rows = table
    body = row(header, "th") + "".join(row(cells, "td") for cells in rows)
    return f"<h3>{escape(title)}</h3><div class='scroll'><table>{body}</table></div>"


def _packed(array: Any, dtype: str = "<f4") -> str | None:
    if array is None:
        return None
    with np.errstate(over="ignore"):
        return base64.b64encode(np.asarray(array, dtype=dtype).tobytes()).decode()


def _film(runs: Sequence[Record], film: Replay) -> dict[str, Any]:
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
    takes = enumerate(zip(runs, film.takes, curves.labels(runs), strict=True))
    return {
        "t": film.t.tolist(),
        "links": len(film.links),
        "parts": parts,
        "joints": joints,
        "takes": [
            _take(run, take) | {"label": x, "color": curves.color(k)} for k, (run, take, x) in takes
        ],
        "camera": {"center": film.center.tolist(), "radius": film.radius, "elevation": ELEVATION},
        "floor": _packed(film.floor),
    }


def _take(run: Record, take: Take) -> dict[str, Any]:
    readings = {"q": run.q, "tau": run.tau, "measured": run.measured}
    arrays = {key: None if x is None else x[take.rows] for key, x in readings.items()}
    arrays |= {"poses": take.poses, "trace": take.trace, "goal": take.goal, "arrows": take.arrows}
    return {key: _packed(array) for key, array in arrays.items()}
