"""The runner's road to chaos: its orbit diagram, continued orbits and Lyapunov exponent."""

import math
from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, model_validator

from taming.analysis.bifurcation import bifurcation
from taming.analysis.branches import Branch
from taming.analysis.cascade import Cascade, doubling_cascade
from taming.analysis.continuation import find_branches
from taming.analysis.lyapunov import lyapunov
from taming.app.studies.kinds import _slip_tables as tables
from taming.app.studies.kinds._slip import (
    ANGLES,
    AngleRange,
    PositiveRange,
    SlipStudy,
    Span,
    rounded,
)
from taming.app.studies.stored import StoredStudy
from taming.compiler.arguments import Array
from taming.model.study import Tables
from taming.systems.iteration import iterate
from taming.systems.slip import Slip

_MOST_POINTS = 20_000_000
# Trial starts, as shares of the range of heights: halving towards touch-down, then evenly spaced.
_SHARES = np.append(np.ldexp(1.0, np.arange(-24, -3)), np.arange(1, 8) / 8)


class SlipCascade(SlipStudy):
    """A run for each value of `vary`. Without its range, the diagram frames the cascade."""

    kind: Literal["slip-cascade"] = "slip-cascade"
    vary: Literal["angle", "energy"] = "angle"
    angle_range_deg: AngleRange | None = None
    energy_range: PositiveRange | None = None
    doublings: int = Field(default=6, ge=1, le=10)
    values: int = Field(default=1000, ge=2, le=100_000)
    transient: int = Field(default=800, ge=0, le=10**6)
    keep: int = Field(default=200, ge=1, le=10_000)
    lyapunov_steps: int = Field(default=1000, ge=1, le=10**7)

    @model_validator(mode="after")
    def _check(self) -> Self:
        idle = ["energy_range", "angle_deg"] if self.vary == "angle" else ["angle_range_deg"]
        for key in (key for key in idle if getattr(self, key) is not None):
            raise ValueError(f"{key} has no use where vary = {self.vary!r}. Leave it out")
        if self.values * self.keep > _MOST_POINTS:
            raise ValueError(f"a diagram has at most {_MOST_POINTS:,} points: lower values or keep")
        return self

    def run_count(self) -> int:
        return self.values

    def chunk_size(self) -> int:
        return 64

    def prepare(self) -> Callable[[range], Tables]:
        slip, span, branches = self._gaits()
        cascades = [
            doubling_cascade(x, span, self.doublings) for b in branches for x in b.doublings
        ]
        cascade = max(cascades, key=lambda x: len(x.doublings), default=None)
        low, high = self._window(slip, span, cascade)
        none = (
            f"No gait doubles its period at any {self.vary}." if branches else "There is no gait."
        )
        details = tables.branch_tables(branches + (cascade.branches if cascade else []))
        details |= tables.note_table([cascade.note if cascade else none])
        doublings = cascade.values if cascade else np.empty(0)
        details["doublings"] = {"period": 2 ** np.arange(len(doublings)), self.vary: doublings}

        def compute(runs: range) -> Tables:
            values = np.minimum(low + (high - low) * np.array(runs) / (self.values - 1), high)
            return self._settle(slip, values, runs) | tables.owned_by(0, details, runs)

        return compute

    def _gaits(self) -> tuple[Slip, Span, list[Branch]]:
        survey = self.survey()
        if self.vary == "angle":
            return survey.slip, ANGLES, list(survey.branches)
        ends = [*self.energies(), *(self.energy_range or ())]
        span = min(ends), max(ends)
        return survey.slip, span, list(find_branches(survey.slip, "energy", span))

    def _window(self, slip: Slip, span: Span, cascade: Cascade | None) -> Span:
        """Return the range given; or else frame the cascade, or whatever keeps running."""
        if self.angle_range_deg:
            return math.radians(self.angle_range_deg[0]), math.radians(self.angle_range_deg[1])
        if self.energy_range:
            return self.energy_range
        if cascade is None:
            values = np.linspace(*span, 200)
            near = np.convolve(self._alive(slip, values), np.ones(7), "same") > 0
            ends = values[near] if near.any() else values
        elif len(cascade.doublings) == 1:
            first = cascade.values[0]
            reach = np.ptp(cascade.branches[0].values) if cascade.branches else 0.0
            ends = first + (reach or 1e-3 * first) * np.array([-2.0, 2.0])
        else:
            first, last = cascade.values[[0, -1]]
            beyond = self._allowed(last + (last - first) * np.linspace(0, 2, 100))
            end = next(iter(beyond[~self._alive(slip, beyond)]), beyond[-1])
            ends = first + (end - first) * np.array([-0.3, 1.02])
        low, high = self._allowed(np.array(rounded(ends.min(), ends.max())))
        return low, high

    def _alive(self, slip: Slip, values: Array) -> NDArray[np.bool_]:
        return iterate(slip, self._starts(slip, values), 300, **self._at(values)).report.ok

    def _allowed(self, values: Array) -> Array:
        lowest, highest = ANGLES if self.vary == "angle" else (self.energies()[0], math.inf)
        return np.clip(values, lowest, highest)

    def _at(self, values: Array) -> dict[str, Any]:
        return {"parameters": {self.vary: values}, "threads": 1}

    def _starts(self, slip: Slip, values: Array) -> Array:
        """Return for each value the lowest of the trial starts that last longest, (values, 1)."""
        low, high = slip.apex_range(**{self.vary: values}).T[..., None]
        trials = low + (high - low) * _SHARES
        run = iterate(slip, trials.reshape(-1, 1), 30, **self._at(values.repeat(len(_SHARES))))
        best = run.report.t.reshape(trials.shape).argmax(1)
        return np.take_along_axis(trials, best[:, None], 1)

    def _settle(self, slip: Slip, values: Array, runs: range) -> Tables:
        starts = self._starts(slip, values)
        diagram = bifurcation(
            slip, self.vary, values, starts, transient=self.transient, keep=self.keep, threads=1
        )
        heights, ok = diagram.states[..., 0], diagram.report.ok
        spectrum = lyapunov(slip, heights[:, -1:], self.lyapunov_steps, **self._at(values))
        columns = {name: np.full(len(runs), slip.parameters[name]) for name in ("energy", "angle")}
        columns |= {
            self.vary: values,
            "start_apex_height": starts[:, 0],
            "status": diagram.report.status,
            "reason": diagram.report.reason,
            "steps_survived": diagram.report.t.astype(int),
            "exponent_1": spectrum.exponents[:, 0],
        }
        apexes = {"run": np.array(runs)[ok].repeat(self.keep), "apex_height": heights[ok].ravel()}
        return {"runs": columns, "apexes": apexes}

    def draw(self, stored: StoredStudy, folder: Path) -> None:
        from taming.adapters.plots.slip_cascade import draw_cascade

        names = "runs", "apexes", "branches", "doublings"
        tables.export(stored, folder, *names, "bifurcations", "ends")
        data, fixed = tables.read(stored, *names), "energy" if self.vary == "angle" else "angle"
        title = self.title(**{fixed: data["runs"][fixed][0]})
        draw_cascade(folder / "cascade.png", data, self.vary, title)

    def summarise(self, stored: StoredStudy) -> dict[str, Any]:
        values = stored.select("doublings", self.vary).numpy()[self.vary]
        exponents = stored.select("runs", "exponent_1").numpy()["exponent_1"]
        intervals, by_angle = np.diff(values), self.vary == "angle"
        return self.rule() | {
            f"doublings{'_deg' * by_angle}": (np.degrees(values) if by_angle else values).tolist(),
            "interval_ratios": (intervals[:-1] / intervals[1:]).tolist(),
            "largest_exponent": tables.number(np.fmax.reduce(exponents)),
            **tables.note(stored),
        }
