"""Lyapunov spectra, and how they converge."""

import math
from pathlib import Path
from typing import Any, Literal

import numpy as np
from pydantic import NonNegativeFloat, PositiveFloat

from taming.analysis.chaos.lyapunov import exponent_count, lyapunov
from taming.plotting.display import evenly
from taming.studies.keys.starts import Count
from taming.studies.kinds.chaos.rows import export, long_table, read_rows
from taming.studies.kinds.chaos.runs import EnsembleStudy, RangedPicture, named
from taming.studies.stored import StoredStudy
from taming.support.arguments import Array, one_of
from taming.support.tables import Tables, json_values
from taming.systems.ensemble import Options

_RUNS_SHOWN = 6


class ExponentPicture(RangedPicture):
    """`x` is what the exponents are drawn against: a name that `starts` varies, energy or run."""

    x: str | None = None


class LyapunovStudy(EnsembleStudy):
    """The keys are the arguments of `lyapunov`."""

    kind: Literal["lyapunov"] = "lyapunov"
    duration: PositiveFloat
    transient: NonNegativeFloat = 0.0
    count: Count | None = None
    samples: Count = 200
    picture: ExponentPicture = ExponentPicture()

    def check(self) -> None:
        exponent_count(self.built, self.count)
        if self.picture.x is not None:
            known = [*self.layout.varied, *["energy"] * self.has_energy, "run"]
            one_of(self.picture.x, known, "varied quantity, for picture.x, called")

    def axes(self) -> list[str]:
        return ["t", "exponent", *self.swept()]

    def swept(self) -> list[str]:
        """Return what the exponents are drawn against: no name for a few starts, two for a map."""
        layout = self.layout
        grid = [axis.name for axis in layout.axes if axis.count > 1]
        parameters = [name for name in layout.varied if name in self.built.parameters]
        if self.picture.x is not None:
            return [self.picture.x]
        if layout.count <= _RUNS_SHOWN and not (grid or parameters):
            return []
        if len(grid) == 2 and layout.count == math.prod(axis.count for axis in layout.axes):
            return grid
        return [*grid, *parameters, *layout.varied, "energy" if self.starts.under else "run"][:1]

    def names(self, stem: str) -> list[str]:
        return [f"{stem}_{i + 1}" for i in range(exponent_count(self.built, self.count))]

    def work(self) -> float:
        return 5 * (self.duration + self.transient) + self.samples / 10

    def compute(self, y0: Array, options: Options) -> Tables:
        keys = self.model_dump(include={"duration", "transient", "count", "samples"})
        spectrum, names = lyapunov(self.built, y0, **keys, **options), self.names("exponent")
        results = named(names, spectrum.exponents) | named(self.names("error"), spectrum.error)
        history = long_table(names, spectrum.t, spectrum.history)
        return {"runs": spectrum.report.columns() | results, "convergence": history}

    def illustrate(self, stored: StoredStudy, folder: Path) -> None:
        export(stored, "runs", folder / "exponents.csv")
        if swept := self.swept():
            self._draw_sweep(stored, swept, self.picture.path(folder, "lyapunov"))
        path = self.picture.path(folder, "convergence" if swept else "lyapunov")
        self._draw_convergence(stored, path)

    def _draw_sweep(self, stored: StoredStudy, swept: list[str], path: Path) -> None:
        from taming.analysis.chaos.exponent_plots import draw_exponent_map, draw_exponent_sweep

        layout, look = self.layout, (self.picture.title, self.picture.limits)
        if len(swept) == 2:
            across, up = (axis for axis in layout.axes if axis.name in swept)
            largest = stored.select("runs", "exponent_1").numpy()["exponent_1"]
            edges = {axis.name: axis.edges for axis in (across, up)}
            return draw_exponent_map(
                path, self.built, edges, largest.reshape(across.count, -1).T, *look
            )
        stems = ("exponent", "error")
        runs = stored.select(
            "runs", "run", "energy", *(x for s in stems for x in self.names(s))
        ).numpy()
        x = (runs | layout.values(runs["run"]))[swept[0]]
        exponents, errors = (np.column_stack([runs[k] for k in self.names(s)]) for s in stems)
        return draw_exponent_sweep(path, self.built, (swept[0], x), exponents, errors, *look)

    def _draw_convergence(self, stored: StoredStudy, path: Path) -> None:
        """Draw a few runs, spread over the whole study."""
        from taming.analysis.chaos.exponent_plots import draw_convergence

        layout, picture = self.layout, self.picture
        shown = evenly(layout.count, _RUNS_SHOWN)
        run, t, history = read_rows(stored, "convergence", 10**6, run=shown.tolist())
        values = layout.values(shown)
        series = {
            n: ({name: values[name][i] for name in layout.varied}, t[run == n], history[run == n])
            for i, n in enumerate(shown.tolist())
        }
        draw_convergence(path, self.built, series, picture.title, picture.limits)

    def summarise(self, stored: StoredStudy) -> dict[str, Any]:
        """Add the spectra of the first runs."""
        columns = stored.select("runs", *self.names("exponent")).numpy(_RUNS_SHOWN).values()
        rows = json_values(np.column_stack([*columns]))
        return super().summarise(stored) | {"exponents": rows}
