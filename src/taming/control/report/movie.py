"""Some runs as a GIF or an MP4: the first one's robot, beside the errors of all."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from taming.control.loop.record import RunRecord
from taming.control.report import charts
from taming.control.report.picture import draw_panel
from taming.control.report.replay import ending, force_scale, nearest_rows, replay
from taming.plotting.animation import save_animation
from taming.plotting.stage_picture import StagePicture
from taming.plotting.style import figure, literal

_FPS, _MOST_FRAMES, _MOST_FACES = 20, 200, 15_000
_FINER = 8  # Points of a path for each frame, so that a quick circle is not drawn as a polygon.


def write_movie(path: Path, runs: Sequence[RunRecord], title: str) -> None:
    """A run of up to 10 s plays in real time, and a longer one is sped up to that."""
    first, end = runs[0], max(run.t[-1] for run in runs)
    count = min(math.ceil(end * _FPS - 1e-9), _MOST_FRAMES)
    times = np.linspace(0, end, _FINER * count + 1)
    rows = [nearest_rows(run, times) for run in runs]
    stage, motions, _ = replay(runs, rows, _MOST_FACES)
    tracks = [*motions[0].tracks, *(x for m in motions[1:] for x in m.tracks if not x.planned)]
    shown = _charted(runs)
    with figure(None, size=(8.6, 4.6)) as (fig, unused):
        unused.remove()
        axes = fig.subplot_mosaic([["s", kind] for kind in shown], width_ratios=(1.35, 1))
        picture = StagePicture(axes["s"], stage, motions[0], tracks)
        cursors = _plots(axes, shown, runs)
        clock = axes["s"].text(0.02, 0.98, "", transform=axes["s"].transAxes, va="top")
        key = str(force_scale(runs) or "")
        axes["s"].text(0.5, 0, key, transform=axes["s"].transAxes, ha="center", va="top", size=8)
        fig.suptitle(literal(title))

        def draw(number: int) -> list[Any]:
            frame = _FINER * number
            has_ended = times[frame] > first.t[-1]
            t = times[frame] if has_ended else first.t[rows[0][frame]]
            clock.set_text(f"t = {t:.2f} s" + f" ({ending(first)})" * bool(has_ended))
            for cursor in cursors:
                cursor.set_xdata([t, t])
            return [*picture.draw(frame), clock, *cursors]

        save_animation(fig, draw, count + 1, path, _FPS)


def _charted(runs: Sequence[RunRecord]) -> dict[str, charts.ChartRow]:
    """Choose the tool's error or the worst joint's, and if there are any, a torque and a force."""
    worst = int(np.max([run.figures.error for run in runs], axis=0).argmax())
    erring = charts.tool_row(runs) or charts.joint_row(runs, worst)
    shown = {"error": erring}
    if (peaks := np.max([run.figures.peak_torque for run in runs], axis=0)).any():
        shown["torque"] = charts.joint_row(runs, int(peaks.argmax()))
    if contacts := charts.contact_rows(runs):
        shown["contact"] = contacts[0]
    return shown


def _plots(
    axes: dict[str, Any], shown: dict[str, charts.ChartRow], runs: Sequence[RunRecord]
) -> list[Any]:
    """Draw the charts, and return their cursors."""
    column = [axes[kind] for kind in shown]
    for ax, (kind, row) in zip(column, shown.items(), strict=True):
        draw_panel(ax, next(panel for panel in row.panels if panel.kind == kind), runs)
        ax.set_title(literal(row.name), loc="left", fontsize=10)
        ax.set_xlim(0, max(run.t[-1] for run in runs) or 1)
    column[-1].set_xlabel("t [s]")
    keys = [column[0].plot([], color=charts.color(k))[0] for k in range(len(runs))]
    labels = list(map(literal, charts.labels(runs)))
    column[0].figure.legend(keys, labels, loc="outside lower center", ncols=3)
    return [ax.axvline(0, color="0.5", linewidth=0.8) for ax in column]
