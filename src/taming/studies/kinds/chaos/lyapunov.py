"""Lyapunov spectra, and how they converge."""

from pathlib import Path
from typing import Any, Literal

import numpy as np
from pydantic import NonNegativeFloat, PositiveFloat

from taming.analysis.chaos.lyapunov import exponent_count, lyapunov
from taming.studies.keys.starts import Count
from taming.studies.kinds.chaos.runs import (
    EnsembleStudy,
    Picture,
    export,
    long_table,
    named,
    read_rows,
)
from taming.studies.stored import StoredStudy
from taming.support.arguments import Array
from taming.support.tables import Tables, json_values
from taming.systems.ensemble import Options

_RUNS_SHOWN = 6


class LyapunovStudy(EnsembleStudy):
    """The keys are the arguments of `lyapunov`."""

    kind: Literal["lyapunov"] = "lyapunov"
    duration: PositiveFloat
    transient: NonNegativeFloat = 0.0
    count: Count | None = None
    samples: Count = 200
    picture: Picture = Picture()

    def check(self) -> None:
        exponent_count(len(self.built.states), self.count)

    def names(self, stem: str) -> list[str]:
        return [f"{stem}_{i + 1}" for i in range(self.count or len(self.built.states))]

    def work(self) -> float:
        return 5 * (self.duration + self.transient) + self.samples / 10

    def compute(self, y0: Array, options: Options) -> Tables:
        keys = self.model_dump(include={"duration", "transient", "count", "samples"})
        spectrum, names = lyapunov(self.built, y0, **keys, **options), self.names("exponent")
        results = named(names, spectrum.exponents) | named(self.names("error"), spectrum.error)
        history = long_table(names, spectrum.t, spectrum.history)
        return {"runs": spectrum.report.columns() | results, "convergence": history}

    def illustrate(self, stored: StoredStudy, folder: Path) -> None:
        from taming.analysis.chaos.plots import draw_convergence

        export(stored, "runs", folder / "exponents.csv")
        run, t, history = read_rows(stored, "convergence", 10**6, run=(0, _RUNS_SHOWN - 1))
        shown = range(min(_RUNS_SHOWN, self.run_count()))
        values = self.layout.values(np.array(shown))
        series = [
            ({name: x[i] for name, x in values.items()}, t[run == i], history[run == i])
            for i in shown
        ]
        path = self.picture.path(folder, "lyapunov")
        draw_convergence(path, self.built, series, self.picture.title)

    def summarise(self, stored: StoredStudy) -> dict[str, Any]:
        """Add the spectra of the first runs."""
        columns = stored.select("runs", *self.names("exponent")).numpy(_RUNS_SHOWN).values()
        rows = json_values(np.column_stack([*columns]))
        return super().summarise(stored) | {"exponents": rows}
