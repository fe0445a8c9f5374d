"""The log of a hybrid system's transitions."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from taming.support.arguments import Array
from taming.support.tables import Tabular
from taming.systems.system import Flow


@dataclass(frozen=True)
class Transitions(Tabular):
    """A row for each transition that was taken, in the order of run and time.

    Attributes:
        run: The number of its run.
        t: Its time [s].
        name: Which transition it was.
        before, after: The states on either side of the reset, (transitions, n).
    """

    system: Flow
    run: NDArray[np.int64]
    t: Array
    name: NDArray[np.str_]
    before: Array
    after: Array

    @classmethod
    def of(cls, system: Flow, records: Array) -> Self:
        """Read the integrator's records."""
        n, names = len(system.states), np.array([x.guard.name for x in system.switches], str)
        rows = records.reshape(len(records), 3 + 2 * n)
        run, t, number = rows[:, :3].T
        name = names[number.astype(int)]
        return cls(system, run.astype(np.int64), t, name, rows[:, 3 : 3 + n], rows[:, 3 + n :])

    def __len__(self) -> int:
        return len(self.t)

    def columns(self) -> dict[str, NDArray[Any]]:
        """Return the log as a table, with `before_x` and `after_x` for each state x."""
        table: dict[str, NDArray[Any]] = {"run": self.run, "t": self.t, "name": self.name}
        for side, states in (("before", self.before), ("after", self.after)):
            table |= {f"{side}_{x}": states[:, i] for i, x in enumerate(self.system.states)}
        return table
