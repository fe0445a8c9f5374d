"""Many runs of one system: their starts and parameters, and the options that they share."""

import enum
import numbers
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields, replace
from typing import Any, TypedDict

import numpy as np
from numpy.typing import ArrayLike, NDArray

from taming.compiler.threads import thread_count
from taming.errors import InputError
from taming.support.arguments import Array, batch_size, real_array, states, whole_number
from taming.support.memory import require_memory
from taming.support.progress import Progress
from taming.support.tables import Tabular
from taming.systems.formula import by_name
from taming.systems.system import System


class Options(TypedDict, total=False):
    """The keywords that every integration and analysis takes.

    Attributes:
        parameters: Values in place of the system's own: a number, or one for each run.
        tol: Bounds the local error of a step, both absolute and relative. By default 1e-12.
        max_steps: A run ends with "step limit" after trying this many steps; in a map, this many
            in one phase. By default ten million.
        max_step: The longest step [s]. By default there is no such bound.
        threads: By default TAMING_THREADS, or else one for each core. Results do not depend on it.
        progress: Is called now and then with the fraction done, and may raise to end the work. By
            default a bar shows on a terminal, after the first second.
    """

    parameters: Mapping[str, ArrayLike] | None
    tol: float
    max_steps: int
    max_step: float | None
    threads: int | None
    progress: Progress | None


@dataclass(frozen=True)
class Ensemble:
    """Runs that are ready to start.

    Attributes:
        starts: (runs, states).
        parameters: (runs, parameters), or one row for all.
        single: Whether one start was given, so that results have no axis of runs.
    """

    starts: Array
    parameters: Array
    single: bool
    tol: float
    max_steps: int
    max_step: float
    threads: int
    progress: Progress | None

    @classmethod
    def of(cls, system: System, y0: ArrayLike, options: Options) -> "Ensemble":
        if unknown := options.keys() - Options.__annotations__.keys():
            name = min(unknown)
            raise TypeError(f"Unexpected keyword {name!r}. Parameters go in parameters={{...}}.")
        try:
            starts = states(y0, "y0", len(system.states))
        except InputError as error:
            raise InputError(f"{error} The states are {', '.join(system.states):.200}.") from error
        system.check_starts(starts)
        values = parameter_values(system, options.get("parameters"))
        lengths = {name: len(x) for name, x in values.items() if x.ndim}
        runs = batch_size(lengths | ({"y0": len(starts)} if starts.ndim == 2 else {}))
        count = 1 if runs is None else runs
        columns = 2 * starts.shape[-1] + len(values) * bool(lengths) + 14
        require_memory(count * columns, f"{count:,} runs", "Split them, or run them as a scene.")
        table = np.empty((count if lengths else 1, len(values)))
        for column, value in zip(table.T, values.values(), strict=True):
            column[:] = value
        threads, progress = options.get("threads"), options.get("progress")
        if not (progress is None or callable(progress)):
            raise InputError(
                f"progress is a function of the fraction done, not {progress!r}. Leave it out "
                "for a bar, or give `lambda fraction: None` for silence."
            )
        return cls(
            np.ascontiguousarray(np.broadcast_to(starts, (count, starts.shape[-1]))),
            table,
            runs is None,
            _tolerance(options.get("tol", 1e-12)),
            whole_number(options.get("max_steps", 10_000_000), "max_steps", 1),
            _longest_step(options.get("max_step")),
            thread_count() if threads is None else whole_number(threads, "threads", 1),
            progress,
        )

    def __len__(self) -> int:
        return len(self.starts)

    def shaped(self, result: Any) -> Any:
        """Return `result` without its first axis, if a single start was given."""
        return result[0] if self.single else result


def parameter_values(system: System, given: Mapping[str, ArrayLike] | None) -> dict[str, Array]:
    """Return every parameter's value, of shape () or (runs,)."""
    system.check_parameters(named := by_name(given))
    values = {key: real_array(x, key) for key, x in {**system.parameters, **named}.items()}
    for name, value in values.items():
        if value.ndim > 1:
            raise InputError(f"{name} must be a number or one for each run, not {value.shape}.")
    system.check_values(values)
    return values


def work(evaluations: ArrayLike, t: ArrayLike) -> Array:
    """Return a number in proportion to which runs of one system take computing time.

    That is the `evaluations` of the rate. A map without a phase of flow makes none, and its time
    goes with `t`, the steps that it survived. The 1 stands for starting a run.
    """
    return 1.0 + np.where(np.greater(evaluations, 0), evaluations, np.nan_to_num(np.abs(t)))


def _longest_step(max_step: Any) -> float:
    if max_step is None:
        return np.inf
    if not (isinstance(max_step, numbers.Real) and float(max_step) > 0):
        raise InputError(f"max_step is a time above zero, not {max_step!r}.")
    return float(max_step)


def _tolerance(tol: Any) -> float:
    if not (isinstance(tol, numbers.Real) and 1e-16 <= float(tol) <= 1):
        raise InputError(f"tol must lie between 1e-16 and 1, not {tol!r}.")
    return float(tol)


class Termination(enum.IntEnum):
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
    common = [status.text for status in Termination if status is not Termination.STOPPED]
    return tuple(dict.fromkeys([*common, *named]))


@dataclass(frozen=True)
class Report(Tabular):
    """One entry for each run; or scalars, if a single start was given.

    Attributes:
        reasons: The text of each code.
        code: Why the run ended, as an index into `reasons`.
        t: The time at which it ended; for a map, the steps that it survived.
        steps: The integrator's accepted steps.
        rejected: The integrator's rejected steps.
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
        """Whether the run completed."""
        return np.equal(self.code, Termination.COMPLETED)

    @property
    def status(self) -> NDArray[np.str_]:
        """One of "completed", "invalid start", "diverged", "step limit" and "stopped"."""
        return np.array([status.text for status in Termination])[
            np.minimum(self.code, Termination.STOPPED)
        ]

    @property
    def reason(self) -> NDArray[np.str_]:
        """The status, or for a stopped run the name of the event or condition that stopped it."""
        return np.array(self.reasons)[self.code]

    @property
    def time_share(self) -> Array:
        """Each run's share of the time that these runs took, estimated from its evaluations."""
        each = work(self.evaluations, self.t)
        return np.asarray(each / each.sum())

    def columns(self) -> dict[str, NDArray[Any]]:
        """Return the cost and termination report as a table."""
        costs = ("steps", "rejected", "evaluations", "energy", "energy_error")
        table = {"status": self.status, "reason": self.reason, "stop_time": self.t}
        table |= {name: getattr(self, name) for name in costs}
        return {name: np.atleast_1d(column) for name, column in table.items()}

    def __getitem__(self, runs: Any) -> "Report":
        arrays = (field.name for field in fields(self) if field.name != "reasons")
        return replace(self, **{name: getattr(self, name)[runs] for name in arrays})
