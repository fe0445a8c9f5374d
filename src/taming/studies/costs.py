"""What the runs of a study cost: their time, and the memory of the process that computed them."""

import functools
import re
import sys
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from taming.studies.derived import Derived
from taming.support.tables import Columns

COLUMNS = ("seconds", "time_share", "peak_memory")
INPUTS = ("run", "evaluations", "stop_time")


def peak_memory() -> int | None:
    """Return the most memory that this process has held so far [bytes]; on Windows, None."""
    if sys.platform == "linux":  # Here getrusage would also count the process that started us.
        found = re.search(rb"VmHWM:\s*(\d+) kB", Path("/proc/self/status").read_bytes())
        return 1024 * int(found[1]) if found else None
    if sys.platform == "darwin":
        import resource

        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return None


def run_costs(chunks: Callable[[], Columns], runs: Callable[[], Iterable[Columns]]) -> Derived:
    """Return the costs of the runs, from the costs of the `chunks` and the `INPUTS` of all `runs`.

    The runs of a chunk go through the lanes of one machine side by side, so no clock can tell them
    apart. The chunk's measured time is shared among them by their work.
    """
    from taming.systems.ensemble import work  # Other queries need nothing of the integrator.

    @functools.cache
    def totals() -> tuple[Columns, NDArray[np.float64]]:
        costs = chunks()
        summed = np.zeros(len(costs["seconds"]))
        for batch in runs():
            run, *effort = batch.values()
            np.add.at(summed, _chunk_of(costs, run), work(*effort))
        return costs, summed

    def compute(inputs: Sequence[NDArray[Any]], names: Sequence[str]) -> Columns:
        (costs, summed), (run, *effort) = totals(), inputs
        chunk = _chunk_of(costs, run)
        seconds = costs["seconds"][chunk] * work(*effort) / summed[chunk]
        share = seconds / (costs["seconds"].sum() or np.nan)
        return dict(zip(COLUMNS, (seconds, share, costs["peak_memory"][chunk]), strict=True))

    return Derived(COLUMNS, INPUTS, compute)


def _chunk_of(costs: Columns, run: NDArray[np.int64]) -> NDArray[np.int64]:
    return np.searchsorted(costs["first_run"], run, side="right") - 1
