"""What the studies of a map share: the map itself, and how it is named in tables and pictures."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, Self

import numpy as np
from pydantic import AfterValidator, model_validator

from taming.analysis.chaos.bifurcation import as_map
from taming.analysis.chaos.poincare.section import Direction, free_states
from taming.errors import InputError
from taming.plotting.captions import Captions
from taming.studies.keys.system import SystemKeys
from taming.studies.kinds.chaos.runs import Picture
from taming.studies.kinds.maps.tables import OWN_COLUMNS, OrbitTables
from taming.studies.study import Study
from taming.support.arguments import Array, one_of
from taming.systems.builders.hybrid import MODE, Hybrid, is_transition
from taming.systems.system import Map

Span = tuple[float, float]


def rising(span: Span) -> Span:
    """Return `span`, which must be in rising order."""
    if not span[0] < span[1]:
        raise ValueError(f"a range is [low, high], not {list(span)}")
    return span


Range = Annotated[Span, AfterValidator(rising)]


@dataclass(frozen=True)
class Subject:
    """A map, the `bounds` of the search for its orbits, and `notes` for the study's summary."""

    system: Map
    bounds: Array | None = None
    notes: Sequence[str] = ()


class MapStudy(Study):
    """A study of one map. `SystemOfKeys` takes it from a scene, and a preset supplies its own."""

    orbit_table: ClassVar[str] = "orbits"

    @abstractmethod
    def subject(self) -> Subject:
        """Return the map. This may search, so it is called only when runs are computed."""

    @abstractmethod
    def layout(self) -> OrbitTables:
        """Return the columns that place an orbit in the stored tables."""

    @abstractmethod
    def captions(self) -> Captions:
        """Return the labels of the pictures."""

    @abstractmethod
    def title(self, **fixed: float) -> str:
        """Return the title of a picture in which the parameters `fixed` do not vary."""

    def picture_name(self, stem: str) -> str:
        """Return the name of a picture's file."""
        return f"{stem}.png"

    def shown_state(self) -> str:
        """Return the state that is drawn against a parameter."""
        return self.layout().states[0]

    def remarks(self) -> dict[str, Any]:
        """Return the entries with which the summary begins."""
        return {}


class MapPicture(Picture):
    """`y` is the state to draw against a parameter. The default is the first that can vary."""

    y: str | None = None


class SystemOfKeys(MapStudy):
    """The keys that give any system. A flow becomes a map by its `section`, or by its period.

    Attributes:
        bounds: [low, high] for each state, within which orbits are sought. An angle needs none.
    """

    system: SystemKeys
    section: str | None = None
    value: float = 0.0
    direction: Direction = "up"
    bounds: dict[str, Range] = {}  # noqa: RUF012 (pydantic copies it)
    picture: MapPicture = MapPicture()

    @abstractmethod
    def varied(self) -> Sequence[str]:
        """Return the parameters that the study varies."""

    @abstractmethod
    def check(self) -> None:
        """Refuse keys that do not fit the system, before anything is stored."""

    @model_validator(mode="after")
    def _check_names(self) -> Self:
        step = self.step
        for name in self.varied():
            one_of(name, step.parameters, "parameter")
        for name in [*self.bounds, self.shown_state()]:
            one_of(name, step.states, "state")
        if taken := OWN_COLUMNS & {*step.states, *self.varied()}:
            raise InputError(f"this study keeps the name {min(taken)!r} for itself. Choose another")
        self.check()
        return self

    @property
    def step(self) -> Map:
        """The map that is studied."""
        system = self.system.build()
        whole = as_map(system, self.section, self.value, self.direction)
        if is_transition(system, self.section or ""):
            return system.return_map(str(self.section))
        return whole

    def search_box(self) -> Array | None:
        """Return the bounds of every state, or None where the system has its own."""
        step = self.step
        if not self.bounds and step.bounds is not None:
            return None
        known = dict.fromkeys(step.angles, (-np.pi, np.pi))
        if self.section in step.states:  # Every orbit has the section's value there.
            known.setdefault(str(self.section), (self.value - 1, self.value + 1))
        if isinstance(system := self.system.build(), Hybrid) and len(system.modes) > 1:
            known[MODE] = (-0.4, len(system.modes) - 0.6)
        known |= self.bounds
        if missing := [name for name in step.states if name not in known]:
            raise InputError(
                f"the search for orbits needs a range for {', '.join(missing)}. "
                f"Add bounds.{missing[0]} = [low, high]"
            )
        return np.array([known[name] for name in step.states])

    def subject(self) -> Subject:
        return Subject(self.step, self.search_box())

    def layout(self) -> OrbitTables:
        return OrbitTables(self.varied(), self.step.states)

    def captions(self) -> Captions:
        from taming.systems.plots.labels import label

        system = self.system.build()
        labels = {name: label(system, name) for name in (*system.states, *system.parameters)}
        if len(system.states) > 1:
            labels["multiplier"] = "largest multiplier $|μ|$"
        return Captions(labels, ranges=self.bounds)

    def title(self, **fixed: float) -> str:
        from taming.plotting.style import literal

        return literal(self.picture.title)

    def picture_name(self, stem: str) -> str:
        return f"{stem}.{self.picture.format}"

    def shown_state(self) -> str:
        return self.picture.y or self._default_state()

    def _default_state(self) -> str:
        free, states = free_states(self.system.build(), self.section or ""), self.step.states
        return next((name for name in free if name in states), states[0])


def require_inside(system: Map, name: str, span: Span) -> None:
    """Refuse a range that does not hold the system's own value, from which continuation starts."""
    if not span[0] <= system.parameters[name] <= span[1]:
        raise InputError(
            f"{name} is {system.parameters[name]:g}, outside its range {list(span)}. "
            f"Set system.parameters.{name} to a value inside it"
        )
