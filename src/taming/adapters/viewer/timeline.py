"""The viewer of stored runs: a timeline that reaches every sample, and the readings at its time."""

import math
import threading
import time
from collections.abc import Sequence
from typing import Any

import numpy as np
from PIL.ImageColor import getrgb

from taming.adapters.viewer.scene import Viewer, readings_html
from taming.control.loop.record import RunRecord
from taming.control.report import charts
from taming.control.report.replay import Filming, ending, force_scale, nearest_rows
from taming.plotting.stage import Motion, Track

_FPS, _MOST_PATH_POINTS = 30, 20_000
_SPEEDS = {"0.05×": 0.05, "0.25×": 0.25, "1×": 1.0, "10×": 10.0, "100×": 100.0}


class RunViewer(Viewer):
    """Replays one of some runs of a robot, in its world, with its tool's path and the forces."""

    def __init__(self, runs: Sequence[RunRecord], port: int) -> None:
        self._runs, self._labels = runs, charts.labels(runs)
        self._end = max(float(run.t[-1]) for run in runs)
        self._lock, self._closed, self._playing = threading.RLock(), threading.Event(), False
        super().__init__(runs[0].robot, port)
        self._filming = Filming(runs, self.links)
        self._fixtures: list[Any] = []  # The chosen run's paths and world.
        self._add_controls()
        if scale := force_scale(runs):
            self._server.gui.add_markdown(str(scale))
        # A contact's arrow lies inside its link.
        self._add_layers(insides=False, see_through=bool(scale))
        overview = self._filming.motion(0, _spread(runs[0], 100))
        self._aim(overview.poses[..., 3].reshape(-1, 3))
        self._choose()
        self._player = threading.Thread(target=self._play, daemon=True)
        self._player.start()

    def close(self) -> None:
        self._closed.set()
        self._player.join()
        super().close()

    def _add_controls(self) -> None:
        gui, step = self._server.gui, min(run.dt for run in self._runs)
        self._choice = gui.add_dropdown("Run", self._labels, disabled=len(self._runs) == 1)
        self._slider = gui.add_slider("Time [s]", 0.0, round(self._end, 9) or step, step, 0.0)
        self._speed = gui.add_dropdown("Speed", list(_SPEEDS), initial_value="1×")
        self._button = gui.add_button("Play")
        self._readings = gui.add_html("")
        self._choice.on_update(self._choose)
        self._slider.on_update(self._seek)
        self._button.on_click(lambda event: self._set_playing(not self._playing))

    def _choose(self, event: object = None) -> None:
        with self._lock:
            self._index = self._labels.index(self._choice.value)
            run = self._runs[self._index]
            self._rows, self._normal_force = charts.chart_rows([run]), run.normal_force
            for node in self._fixtures:
                node.remove()
            motion = self._filming.motion(self._index, _spread(run, _MOST_PATH_POINTS))
            self._fixtures = [
                *(self._add_path(i, x) for i, x in enumerate(motion.tracks) if len(x.points) > 1),
                *self._add_scenery(run.world, motion.poses[..., 3].reshape(-1, 3)),
            ]
            self._show()

    def _add_path(self, number: int, track: Track) -> Any:
        return self._server.scene.add_line_segments(
            f"/path{number}",
            np.stack([track.points[:-1], track.points[1:]], axis=1),
            getrgb(track.color),
            thickness=1 if track.planned else 3,
            thickness_units="screen",
        )

    def _seek(self, event: Any) -> None:
        if event.client is not None:  # Otherwise it was the player that moved the slider.
            self._set_playing(False)
            self._show()

    def _set_playing(self, playing: bool) -> None:
        with self._lock:
            self._playing, self._button.label = playing, "Pause" if playing else "Play"
            self._time = self._slider.value if self._slider.value < self._slider.max else 0.0

    def _play(self) -> None:
        before = time.monotonic()
        while not self._closed.wait(1 / _FPS):
            elapsed, before = (now := time.monotonic()) - before, now
            with self._lock:
                if self._playing:
                    self._time += elapsed * _SPEEDS[self._speed.value]
                    self._slider.value = min(round(self._time, 9), self._slider.max)
                    self._show()
                    if self._time >= self._slider.max:
                        self._set_playing(False)

    def _show(self) -> None:
        with self._lock, self._server.atomic():
            run, t = self._runs[self._index], min(self._slider.value, self._end)
            row = int(nearest_rows(run, t))
            frame = self._filming.motion(self._index, [row])
            self._place(frame.poses[0])
            self._show_arrows(frame)
            if t > run.t[-1] + run.dt / 2:
                note = f"This run {ending(run)}. The view shows its last pose."
                self._readings.content = readings_html([], note)
            else:
                last = f" This run {ending(run)}." if row == len(run.t) - 1 else ""
                note = f"The sample at {run.t[row]:.10g} s.{last}"
                if run.touching:
                    note += f" Normal force of all contacts: {self._normal_force[row]:.2f} N."
                self._readings.content = readings_html(self._table(run, row), note)

    def _show_arrows(self, frame: Motion) -> None:
        arrows, size = frame.arrows[0], self._size
        acting = np.isfinite(arrows).all(axis=(1, 2))
        colors = np.array([getrgb(x) for x in frame.colors()], np.uint8).reshape(-1, 3)
        look = {"shaft_radius": size / 200, "head_radius": size / 70, "head_length": size / 30}
        self._server.scene.add_arrows("/arrows", arrows[acting], colors[acting], **look)

    def _table(self, run: RunRecord, row: int) -> list[list[str]]:
        header = ["", "position", "error" if charts.has_goal([run]) else "drift", "commanded"]
        return [header, *([x.name, *_cells(x, row)] for x in self._rows)]


def _cells(charted: charts.ChartRow, row: int) -> list[str]:
    cells = dict.fromkeys(("position", "error", "torque"), "")
    if charted.panels[-1].kind != "torque" and charted.panels[0].kind == "position":
        cells["torque"] = "passive"
    for panel in charted.panels:
        value = next(curve.y[row] for curve in panel.curves if curve.style == "solid")
        style = "z.3g" if panel.kind == "error" or abs(value) >= 1e7 else "z.2f"
        cells[panel.kind] = f"{value:{style}}{' ' * (panel.unit != '°')}{panel.unit}"
    return list(cells.values())


def _spread(run: RunRecord, most: int) -> Any:
    """Return evenly spaced rows of the run's samples, and its last."""
    return np.unique([*range(0, len(run.t), math.ceil(len(run.t) / most)), len(run.t) - 1])
