"""The runner's period-doubling cascade, in a window that is found automatically."""

import math
from typing import Any, ClassVar, Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import model_validator

from taming.analysis.orbits.cascade import Cascade
from taming.analysis.orbits.continuation import Branch, find_branches
from taming.studies.kinds.maps.cascade import DoublingCascade
from taming.studies.kinds.maps.subject import Span
from taming.studies.kinds.slip.runner import ANGLES, AngleRange, PositiveRange, SlipStudy, rounded
from taming.support.arguments import Array
from taming.systems.catalog.slip import Slip
from taming.systems.iteration import iterate
from taming.systems.system import Map

# Trial starts, as shares of the range of heights: halving towards touch-down, then evenly spaced.
_SHARES = np.append(np.ldexp(1.0, np.arange(-24, -3)), np.arange(1, 8) / 8)


class SlipCascade(SlipStudy, DoublingCascade):
    """A run for each value of `vary`. Without its range, the diagram frames the cascade."""

    point_table: ClassVar[str] = "apexes"

    kind: Literal["slip-cascade"] = "slip-cascade"
    vary: Literal["angle", "energy"] = "angle"
    angle_range_deg: AngleRange | None = None
    energy_range: PositiveRange | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        idle = ["energy_range", "angle_deg"] if self.vary == "angle" else ["angle_range_deg"]
        if given := [key for key in idle if getattr(self, key) is not None]:
            raise ValueError(f"{given[0]} has no use where vary = {self.vary!r}. Leave it out")
        return self

    def parameter(self) -> str:
        return self.vary

    def branches(self) -> tuple[Map, Span, list[Branch]]:
        survey = self.survey()
        if self.vary == "angle":
            return survey.slip, ANGLES, list(survey.branches)
        ends = [*self.energies(), *(self.energy_range or ())]
        span = min(ends), max(ends)
        return survey.slip, span, list(find_branches(survey.slip, "energy", span))

    def window(self, system: Map, span: Span, cascade: Cascade | None) -> Span:
        """Return the range given; or else frame the cascade, or whatever keeps running."""
        if self.angle_range_deg:
            return math.radians(self.angle_range_deg[0]), math.radians(self.angle_range_deg[1])
        if self.energy_range:
            return self.energy_range
        if cascade is None:
            values = np.linspace(*span, 200)
            near = np.convolve(self._alive(system, values), np.ones(7), "same") > 0
            ends = values[near] if near.any() else values
        elif len(cascade.doublings) == 1:
            first = cascade.values[0]
            reach = np.ptp(cascade.branches[0].values) if cascade.branches else 0.0
            ends = first + (reach or 1e-3 * first) * np.array([-2.0, 2.0])
        else:
            first, last = cascade.values[[0, -1]]
            beyond = self._allowed(last + (last - first) * np.linspace(0, 2, 100))
            end = next(iter(beyond[~self._alive(system, beyond)]), beyond[-1])
            ends = first + (end - first) * np.array([-0.3, 1.02])
        low, high = self._allowed(np.array(rounded(ends.min(), ends.max())))
        return low, high

    def starts(self, system: Map, values: Array) -> Array:
        """Return for each value the lowest of the trial starts that last longest, (values, 1)."""
        assert isinstance(system, Slip)
        low, high = system.apex_range(**{self.vary: values}).T[..., None]
        trials = low + (high - low) * _SHARES
        run = iterate(system, trials.reshape(-1, 1), 30, **self._at(values.repeat(len(_SHARES))))
        best = run.report.t.reshape(trials.shape).argmax(1)
        return np.take_along_axis(trials, best[:, None], 1)

    def _alive(self, system: Map, values: Array) -> NDArray[np.bool_]:
        return iterate(system, self.starts(system, values), 300, **self._at(values)).report.ok

    def _allowed(self, values: Array) -> Array:
        lowest, highest = ANGLES if self.vary == "angle" else (self.energies()[0], math.inf)
        return np.clip(values, lowest, highest)

    def _at(self, values: Array) -> dict[str, Any]:
        return {"parameters": {self.vary: values}, "threads": 1}
