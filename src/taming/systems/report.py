"""How each run ended, and what it cost."""

import enum
from collections.abc import Iterable
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray


class Status(enum.IntEnum):
    """How a run ended. Each code from STOPPED on stands for one of the system's own reasons."""

    COMPLETED = 0
    INVALID_START = 1
    DIVERGED = 2
    STEP_LIMIT = 3
    STOPPED = 4

    @property
    def text(self) -> str:
        return self.name.lower().replace("_", " ")


def reasons(named: Iterable[str]) -> tuple[str, ...]:
    """Return the text of each code, for a system that has the `named` reasons to stop."""
    common = [status.text for status in Status if status is not Status.STOPPED]
    return tuple(dict.fromkeys([*common, *named]))


@dataclass(frozen=True)
class Report:
    """One entry for each run; or scalars, if a single start was given.

    Attributes:
        reasons: The text of each code.
        code: Why the run ended, as an index into `reasons`.
        t: The time at which it ended; for a map, the steps that it survived.
        steps: The integrator's accepted steps.
        rejected: Its rejected ones.
        evaluations: How often it evaluated the rate for this run.
        energy: The energy at the start. NaN for a system that has none.
        energy_error: |E(end) - E(start) - the work of damping and forcing|.
    """

    reasons: tuple[str, ...]
    code: NDArray[np.int64]
    t: NDArray[np.float64]
    steps: NDArray[np.int64]
    rejected: NDArray[np.int64]
    evaluations: NDArray[np.int64]
    energy: NDArray[np.float64]
    energy_error: NDArray[np.float64]

    @property
    def ok(self) -> NDArray[np.bool_]:
        """Whether the run went the whole way."""
        return np.equal(self.code, Status.COMPLETED)

    @property
    def status(self) -> NDArray[np.str_]:
        """One of "completed", "invalid start", "diverged", "step limit" and "stopped"."""
        return np.array([status.text for status in Status])[np.minimum(self.code, Status.STOPPED)]

    @property
    def reason(self) -> NDArray[np.str_]:
        """The status, with the name of what stopped the run in place of "stopped"."""
        return np.array(self.reasons)[self.code]

    def columns(self) -> dict[str, NDArray[Any]]:
        """Return the cost and termination report as a table."""
        costs = ("steps", "rejected", "evaluations", "energy", "energy_error")
        table = {"status": self.status, "reason": self.reason, "stop_time": self.t}
        table |= {name: getattr(self, name) for name in costs}
        return {name: np.atleast_1d(column) for name, column in table.items()}

    def __getitem__(self, runs: Any) -> "Report":
        arrays = (field.name for field in fields(self) if field.name != "reasons")
        return replace(self, **{name: getattr(self, name)[runs] for name in arrays})
