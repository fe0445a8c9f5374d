"""The words and units with which a picture of a map's orbits or basins is labelled."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from taming.support.tables import Columns


@dataclass(frozen=True)
class Captions:
    """How a picture names a system's quantities.

    Attributes:
        labels: The axis label of each state and parameter.
        degrees: The names that are stored in radians and drawn in degrees.
        units: What follows a parameter's value in a heading, such as " J". Without an entry, the
            heading reads "name = value".
        orbit: What a periodic orbit is called.
        no_start: What a start is called from which no step can be taken.
        ranges: A state's range of interest. An axis reaches at most one such width beyond it.
    """

    labels: Mapping[str, str]
    degrees: Collection[str] = ()
    units: Mapping[str, str] | None = None
    orbit: str = "periodic orbit"
    no_start: str = "no step from here"
    ranges: Mapping[str, tuple[float, float]] = field(default_factory=dict)

    def shown(self, name: str, values: Any) -> Any:
        """Return values of the quantity `name` in the unit of its axis."""
        return np.degrees(values) if name in self.degrees else values

    def column(self, table: Columns, name: str) -> Any:
        """Return a column in the unit of its axis."""
        return self.shown(name, table[name])

    def setting(self, name: str, value: float) -> str:
        """Return the value of a parameter that a panel holds fixed, for its heading."""
        number = f"{self.shown(name, value):g}"
        return f"{number}{self.units[name]}" if self.units else f"{self.labels[name]} = {number}"
