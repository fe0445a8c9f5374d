"""The basins of a map over a plane of starts, with zooms, and the dimension of their boundary."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, PositiveFloat, PositiveInt

from taming.analysis.basins.grid import FAILED, RADIUS, Labels, basin_entropy, label_fates
from taming.analysis.basins.uncertainty import Uncertainty, along_line
from taming.analysis.orbits.search import Orbit, fixed_points
from taming.errors import InputError
from taming.studies.kinds.chaos.runs import named
from taming.studies.kinds.maps import tables
from taming.studies.kinds.maps.subject import MapStudy, Range, Span, SystemOfKeys
from taming.studies.stored import StoredStudy
from taming.support.arguments import Array, one_of
from taming.support.tables import Columns, Tables
from taming.systems.iteration import iterate
from taming.systems.system import Map

ZOOM = 5.0
_LINE = -1


@dataclass(frozen=True)
class Sampling:
    """Where a basin is sampled. x and y are the two names of the plane.

    Attributes:
        boxes: Each view's range of x and then of y, with shape (views, 4).
        line: The value of x, and the range of y, of the line that the boundary is measured on.
        others: The start of each state that is neither x nor y.
        details: More tables to store.
        attractors: Those to tell apart, and `radius`, how near to one a run must end.
    """

    system: Map
    boxes: Array
    line: tuple[float, Span]
    others: dict[str, float]
    details: Tables
    attractors: Sequence[Orbit] | None = None
    radius: float = RADIUS


class BasinMap(MapStudy):
    """A run for each start.

    A run's `view` is 0 for the whole plane, 1 and on for the zooms, and −1 for the line of
    `samples` starts on which the boundary is measured.
    """

    resolution: int = Field(default=400, ge=10, le=2000)
    zooms: int = Field(default=3, ge=0, le=8)
    samples: int = Field(default=100_000, ge=1000, le=10**7)
    steps: int = Field(default=50, ge=1, le=10**5)
    tol: float = Field(default=1e-10, ge=1e-15, le=1e-4)

    @abstractmethod
    def axes(self) -> tuple[str, str]:
        """Return the states or parameters along x and along y."""

    @abstractmethod
    def sampling(self) -> Sampling:
        """Return the views and the line."""

    def rows_per_pixel(self) -> int:
        """Return by what factor a zoom has more rows, and fewer columns, than `resolution`."""
        return 1

    def box_columns(self) -> list[str]:
        """Return the names under which a view's box is stored."""
        return [f"{name}_{end}" for name in self.axes() for end in ("low", "high")]

    def run_count(self) -> int:
        return (1 + self.zooms) * self.resolution**2 + self.samples

    def chunk_size(self) -> int:
        return max(256, 1_000_000 // max(50, self.steps))

    def prepare(self) -> Callable[[range], Tables]:
        plan = self.sampling()
        system, parameters = plan.system, self.layout().parameters
        views = {"view": np.arange(len(plan.boxes))} | named(self.box_columns(), plan.boxes)
        details = {"views": views} | plan.details

        def compute(runs: range) -> Tables:
            view, *places = self._places(plan, np.arange(runs.start, runs.stop))
            given = {name: np.full(len(runs), x) for name, x in plan.others.items()}
            given |= dict(zip(self.axes(), places, strict=True))
            starts = np.column_stack([given.pop(name) for name in system.states])
            run = iterate(system, starts, self.steps, parameters=given, tol=self.tol, threads=1)
            held = {
                x: np.full(len(runs), system.parameters[x]) for x in parameters if x not in given
            }
            columns: Columns = {"view": view} | named([f"start_{x}" for x in system.states], starts)
            columns |= given | held
            columns |= {
                "status": run.report.status,
                "reason": run.report.reason,
                "steps_survived": run.report.t.astype(int),
                "steps": run.report.steps,
            }
            if plan.attractors is not None:
                columns["fate"] = label_fates(system, run, plan.attractors, plan.radius)
            return {"runs": columns} | tables.owned_by(0, details, runs)

        return compute

    def draw(self, stored: StoredStudy, folder: Path) -> None:
        from taming.analysis.basins.plots import BasinView, draw_basins, draw_uncertainty

        tables.export(stored, folder, *(x for x in stored.tables if x not in ("runs", "notes")))
        stored.select("runs").export(folder / "runs.parquet")
        boxes = np.column_stack(list(stored.select("views", *self.box_columns()).numpy().values()))
        attractors, words = self._attractor_names(stored), self.captions()
        views = [
            BasinView(
                box, self._survived(stored, i), self._fates(stored, i) if attractors else None
            )
            for i, box in enumerate(boxes)
        ]
        on_line = self._on_line(stored, *self.layout().parameters)
        title = self.title(**{name: x for name, x in on_line.items() if name not in self.axes()})
        path = folder / self.picture_name("basins")
        draw_basins(path, views, self.axes(), self.steps, attractors, words, title)
        fit = self._fit(self._fates(stored, _LINE))
        draw_uncertainty(folder / self.picture_name("uncertainty"), fit, self.title(**on_line))

    def summarise(self, stored: StoredStudy) -> dict[str, Any]:
        line, layout, x = self._fates(stored, _LINE), self.layout(), self.axes()[0]
        fit, entropy = self._fit(line), basin_entropy(self._fates(stored, 0))
        column = f"start_{x}" if x in layout.states else x
        place, value = layout.entry(x, self._on_line(stored, column)[column])
        figures = {
            place: value,
            "surviving_fraction": np.mean(line != FAILED),
            "uncertainty_exponent": fit.exponent,
            "uncertainty_error": fit.error,
            "r_squared": fit.r_squared,
            "boundary_dimension": fit.dimension if fit.fractal or np.isnan(fit.exponent) else 0.0,
            "basin_entropy": entropy.basin,
            "boundary_entropy": entropy.boundary,
        }
        plain = {name: tables.number(value) for name, value in figures.items()}
        verdict = {"fractal": fit.fractal, "fit": str(fit)}
        return self.remarks() | plain | verdict | tables.note(stored)

    def _places(self, plan: Sampling, runs: NDArray[Any]) -> tuple[Any, Array, Array]:
        """Return each run's view, x and y: the middle of its pixel, or of its part of the line."""
        side = self.resolution
        view, pixel = np.divmod(runs, side * side)
        left, right, bottom, top = plan.boxes[np.minimum(view, self.zooms)].T
        columns = np.where(view == 0, side, side // self.rows_per_pixel())
        x = left + (right - left) * (pixel % columns + 0.5) / columns
        y = bottom + (top - bottom) * (pixel // columns + 0.5) / (side * side // columns)
        place = runs - len(plan.boxes) * side * side
        on_line, (low, high) = place >= 0, plan.line[1]
        x[on_line] = plan.line[0]
        y[on_line] = low + (high - low) * (place[on_line] + 0.5) / self.samples
        return np.where(on_line, _LINE, view), x, y

    def _survived(self, stored: StoredStudy, view: int) -> Array:
        """Return the number of steps survived, or NaN where not even one step can begin."""
        found = stored.select("runs", "steps_survived", "steps", view=view).numpy()
        began = (found["steps"] > 0) | (found["steps_survived"] > 0)
        return self._shaped(np.where(began, found["steps_survived"], np.nan), view)

    def _fates(self, stored: StoredStudy, view: int) -> Labels:
        """Return the labels that `Basins` defines."""
        if "fate" in stored.tables["runs"]:
            return self._shaped(stored.select("runs", "fate", view=view).numpy()["fate"], view)
        return np.where(self._survived(stored, view) == self.steps, 0, FAILED)

    def _shaped(self, values: NDArray[Any], view: int) -> NDArray[Any]:
        rows = self.resolution * (self.rows_per_pixel() if view else 1)
        return values if view == _LINE else values.reshape(rows, -1)

    def _fit(self, line: Labels) -> Uncertainty:
        sizes = [10 ** (-k / 2) for k in range(4, 15) if 10 ** (k / 2) <= self.samples]
        return along_line(line, sizes)

    def _on_line(self, stored: StoredStudy, *columns: str) -> dict[str, Any]:
        found = stored.select("runs", "run", *columns, view=_LINE).numpy(limit=1)
        return {name: found[name][0] for name in columns}

    def _attractor_names(self, stored: StoredStudy) -> list[str]:
        if "attractors" not in stored.tables:
            return []
        found = stored.select("attractors", "period", *self.layout().states).numpy()
        return [
            f"period {period} through ({', '.join(f'{x:.3g}' for x in state)})"
            for period, *state in zip(*found.values(), strict=True)
        ]


class BasinsStudy(SystemOfKeys, BasinMap):
    """The basins of any map.

    Attributes:
        x, y: The range of one state or parameter each.
        start: The other states, which are otherwise zero. Values of x and y here are the centre
            of the zooms, and x also places the line. The default is the middle of the plane.
        periods: The stable orbits of these periods, within `bounds`, are told apart. Without any,
            the two fates are to fail and to survive.
        radius: How near to an orbit a run must end, to count as in its basin.
    """

    kind: Literal["basins"] = "basins"
    x: dict[str, Range] = Field(min_length=1, max_length=1)
    y: dict[str, Range] = Field(min_length=1, max_length=1)
    start: dict[str, float] = {}  # noqa: RUF012 (pydantic copies it)
    zooms: int = Field(default=0, ge=0, le=8)
    periods: tuple[PositiveInt, ...] = ()
    radius: PositiveFloat = RADIUS

    def axes(self) -> tuple[str, str]:
        return next(iter(self.x)), next(iter(self.y))

    def varied(self) -> Sequence[str]:
        return [name for name in self.axes() if name in self.step.parameters]

    def check(self) -> None:
        step, (x, y) = self.step, self.axes()
        for name in (x, y):
            one_of(name, [*step.states, *step.parameters], "state or parameter")
        for name in self.start:
            one_of(name, {*step.states, x, y}, "state")
        if x == y:
            raise InputError(f"x and y are both {x}. Choose two different names")
        if self.periods and (varied := self.varied()):
            raise InputError(
                f"orbits move as {varied[0]} varies, so they cannot be told apart. "
                "Leave periods out"
            )
        if self.periods:
            self.search_box()
        elif unused := [
            key
            for key in ("bounds", "radius")
            if getattr(self, key) != type(self).model_fields[key].default
        ]:
            raise InputError(f"{unused[0]} is for telling attractors apart. Add periods = [1]")
        if self.picture.y:
            raise InputError("picture.y has no use here, since the key y names that axis")

    def sampling(self) -> Sampling:
        system, plane = self.step, self.x | self.y
        whole = np.array(list(plane.values()))
        centre = np.array([self.start.get(name, sum(span) / 2) for name, span in plane.items()])
        halves = [np.diff(whole) / 2 / ZOOM**level for level in range(1, 1 + self.zooms)]
        boxes = np.reshape([whole, *(centre[:, None] + half * [-1, 1] for half in halves)], (-1, 4))
        others = {name: self.start.get(name, 0.0) for name in system.states}
        line = centre[0], plane[self.axes()[1]]
        if not self.periods:
            return Sampling(system, boxes, line, others, tables.note_table([]))
        box, periods = self.search_box(), dict.fromkeys(self.periods)
        found = [x for n in periods for x in fixed_points(system, box, period=n) if x.stable]
        names = {"fate": np.arange(len(found)), "period": np.array([x.period for x in found], int)}
        notes = [] if found else ["No orbit of these periods is stable within the bounds."]
        details = {"attractors": names | self.layout().orbits(found)} | tables.note_table(notes)
        return Sampling(system, boxes, line, others, details, found, self.radius)
