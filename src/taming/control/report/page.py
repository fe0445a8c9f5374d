"""The HTML report of some runs of a robot: their ranking and verdicts, a replay, and charts."""

import math
from collections.abc import Sequence
from html import escape
from pathlib import Path
from string import Template
from typing import Any

import numpy as np

from taming.control.loop.record import RunRecord
from taming.control.report import charts
from taming.control.report.charts import ChartRow, Panel
from taming.control.report.replay import ending, force_scale, replay
from taming.control.report.tables import comparison
from taming.control.report.verdict import Verdict
from taming.plotting import pages
from taming.support.outcome import TextTable

_MOST_FACES = 20_000
_MOST_BYTES = 9_000_000  # Of samples and poses, for all the runs together.
_BYTES_PER_BODY = 30 + 5 * 4  # Its pose, and its joint's five curves.
_BYTES_PER_CONTACT = 6 * 4 + 4  # Its arrow and its curve.


def write_report(
    path: Path,
    runs: Sequence[RunRecord],
    title: str,
    verdicts: Sequence[Verdict],
    tables: Sequence[TextTable] = (),
    description: str = "",
) -> None:
    """Write `report_page` to a file."""
    pages.write(path, report_page(runs, title, verdicts, tables, description))


def report_page(
    runs: Sequence[RunRecord],
    title: str,
    verdicts: Sequence[Verdict],
    tables: Sequence[TextTable] = (),
    description: str = "",
) -> str:
    """Return the page. There is a verdict for each run, and the tables go under the charts."""
    contacts = charts.contact_rows(runs)
    rows = [*contacts[:1], *charts.chart_rows(runs), *contacts[1:]]
    kept = [_kept_samples(runs, index, rows) for index in range(len(runs))]
    film = replay(runs, kept, _MOST_FACES)
    passed = all(verdict.passed for verdict in verdicts)
    unmet = f"Not met. The scene set out to show this: “{description}”" if description else ""
    notes = [*_world_notes(runs), _thinning(runs, kept), pages.missing_meshes(film.missing)]
    body = Template(pages.asset(__package__, "assets/report.html")).substitute(
        title=escape(title),
        description=escape(description if passed else ""),
        ranking=_table(comparison(runs, verdicts), "ranking") if len(runs) > 1 else "",
        verdicts="".join(_verdict(x, is_open=len(runs) == 1 or not x.passed) for x in verdicts),
        unmet=escape("" if passed else unmet),
        end=max(run.t[-1] for run in runs),
        notes=escape(" ".join(filter(None, notes))),
        tables="\n".join(map(_table, tables)),
    )
    takes = [
        {
            "label": label,
            "color": charts.color(k),
            "ending": ending(run),
            "t": pages.packed(run.t[kept[k]].round(9), "f8"),  # So that runs agree on 0.3 s.
            "motion": pages.motion_data(film.motions[k]),
        }
        for k, (run, label) in enumerate(zip(runs, charts.labels(runs), strict=True))
    ]
    data = {
        "stage": pages.stage_data(film.stage),
        "runs": takes,
        "rows": [row._asdict() | {"panels": [_panel(x, kept) for x in row.panels]} for row in rows],
        "hasGoal": charts.has_goal(runs),
        "logarithmic": charts.errors_differ_widely(runs),
    }
    style, *scripts = (
        pages.asset(__package__, f"assets/{name}")
        for name in ("report.css", "chart.js", "report.js")
    )
    return pages.page(title, style, body, data, [*pages.stage_scripts(), *scripts])


def _kept_samples(runs: Sequence[RunRecord], index: int, rows: Sequence[ChartRow]) -> Any:
    """Return the samples of a run that the page holds: all, or evenly spaced ones and the peaks."""
    count, bodies = len(runs[index].t), len(runs[0].robot.tree.bodies) + 2
    each = bodies * _BYTES_PER_BODY + len(charts.touched(runs[index])) * _BYTES_PER_CONTACT
    most = max(100, _MOST_BYTES // (len(runs) * each))
    if count <= most:
        return np.arange(count)
    curves = [x.y for row in rows for panel in row.panels for x in panel.curves if x.run == index]
    buckets = max(1, most // (8 * len(curves)))  # The peaks take a quarter of the room at most.
    peaks = [charts.extreme_rows(y, buckets) for y in curves]
    return np.unique(
        np.concatenate([np.arange(0, count, math.ceil(count / (0.75 * most))), *peaks])
    )


def _world_notes(runs: Sequence[RunRecord]) -> list[str]:
    notes = [str(scale)] if (scale := force_scale(runs)) else []
    if len({run.world.shapes if run.world else () for run in runs}) > 1:
        notes.append("The runs are in different worlds, and the view shows the first one's.")
    return notes


def _thinning(runs: Sequence[RunRecord], kept: Sequence[Any]) -> str:
    shown, count = sum(map(len, kept)), sum(len(run.t) for run in runs)
    if shown == count:
        return ""
    return (
        f"This page holds {shown:,} of the {count:,} samples, among them the peaks. "
        "“taming view FOLDER” replays every one."
    )


def _panel(panel: Panel, kept: Sequence[Any]) -> dict[str, Any]:
    curves = [x._asdict() | {"y": pages.packed(x.y[kept[x.run]])} for x in panel.curves]
    return panel._asdict() | {"curves": curves}


def _verdict(verdict: Verdict, is_open: bool) -> str:
    items = "".join(f"<li>{escape(detail)}</li>" for detail in verdict.details)
    return (
        f'<details class="verdict {"passed" if verdict.passed else "failed"}"{" open" * is_open}>'
        f"<summary>{escape(verdict.headline)}</summary><ul>{items}</ul></details>"
    )


def _table(table: TextTable, name: str = "figures") -> str:
    def row(cells: Sequence[str], tag: str) -> str:
        words = len(cells) if table.text_columns is None else table.text_columns
        kinds = ["word"] * words + ["number"] * (len(cells) - words)
        marked = (
            f'<{tag} class="{k}">{escape(x)}</{tag}>' for k, x in zip(kinds, cells, strict=True)
        )
        return f"<tr>{''.join(marked)}</tr>"

    rows = row(table.header, "th") + "".join(row(cells, "td") for cells in table.rows)
    return f'<h2>{escape(table.title)}</h2><div class="scroll {name}"><table>{rows}</table></div>'
