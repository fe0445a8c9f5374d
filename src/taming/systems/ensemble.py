"""Many runs of one system: their starts and parameters, and the options that they share."""

import numbers
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, TypedDict

import numpy as np
from numpy.typing import ArrayLike

from taming.compiler.arguments import Array, batch_size, real_array, states
from taming.compiler.threads import thread_count
from taming.errors import InputError
from taming.systems.formula import by_name
from taming.systems.limits import require_memory
from taming.systems.progress import Progress
from taming.systems.system import System


class Options(TypedDict, total=False):
    """The keywords that every integration and analysis takes.

    Attributes:
        parameters: Values in place of the system's own: a number, or one for each run.
        tol: Bounds the local error of a step, both absolute and relative. By default 1e-12.
        max_steps: A run ends with "step limit" after trying this many steps; in a map, this many
            in one phase. By default ten million.
        threads: By default TAMING_THREADS, or else one for each core. It changes no bit.
        progress: Is called now and then with the fraction done, and may raise to end the work. By
            default a bar shows on a terminal, after the first second.
    """

    parameters: Mapping[str, ArrayLike] | None
    tol: float
    max_steps: int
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
    threads: int
    progress: Progress | None

    @classmethod
    def of(cls, system: System, y0: ArrayLike, options: Options) -> "Ensemble":
        for name in options.keys() - Options.__annotations__.keys():
            raise TypeError(f"Unexpected keyword {name!r}. Parameters go in parameters={{...}}.")
        starts = states(y0, "y0", len(system.states))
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
            whole(options.get("max_steps", 10_000_000), "max_steps", 1),
            thread_count() if threads is None else whole(threads, "threads", 1),
            progress,
        )

    def __len__(self) -> int:
        return len(self.starts)

    def shaped(self, result: Any) -> Any:
        """Return `result` without its axis of runs, if a single start was given."""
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


def whole(value: Any, name: str, least: int = 0) -> int:
    """Return a count, which may be written as 1e6."""
    if not (isinstance(value, numbers.Real) and least <= float(value) < 2**53 and value % 1 == 0):
        raise InputError(f"{name} must be a whole number, at least {least}, not {value!r}.")
    return int(float(value))


def span(value: Any, name: str) -> float:
    """Return a length of time."""
    if not (isinstance(value, numbers.Real) and 0 <= float(value) < np.inf):
        raise InputError(f"{name} must be a finite number, zero or more, not {value!r}.")
    return float(value)


def _tolerance(tol: Any) -> float:
    if not (isinstance(tol, numbers.Real) and 1e-16 <= float(tol) <= 1):
        raise InputError(f"tol must lie between 1e-16 and 1, not {tol!r}.")
    return float(tol)
