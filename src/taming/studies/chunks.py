"""Cuts a study into chunks, and converts their tables to the form that stores keep."""

import time
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from taming.errors import InputError
from taming.ports.store import Chunk
from taming.studies.costs import peak_memory
from taming.studies.study import Study
from taming.support.tables import Columns, Tables

_LONGEST_NAME = 63  # bytes; PostgreSQL would cut a longer name short without a word.
_WIDEST = {"f": np.float64, "i": np.int64, "u": np.int64, "b": np.bool_, "U": str, "O": str}


def missing(runs: int, stored: Iterable[range], size: int) -> Iterator[range]:
    """Yield the runs that are not in the sorted ranges `stored`, cut at multiples of `size`."""
    start = 0
    for done in [*stored, range(runs, runs)]:
        while start < done.start:
            stop = min(start - start % size + size, done.start)
            yield range(start, stop)
            start = stop
        start = done.stop


def prepare_chunks(study: Study) -> Callable[[range], Chunk]:
    """Return the function that a worker calls for each chunk of `study`."""
    compute = study.prepare()

    def chunk(runs: range) -> Chunk:
        start = time.perf_counter()
        tables = storable(compute(runs), runs)
        return Chunk(runs, tables, time.perf_counter() - start, peak_memory())

    return chunk


def storable(tables: Tables, runs: range) -> Tables:
    """Check the tables of some runs, widen their types, and add the columns that identify a row."""
    if "status" not in tables.get("runs", {}):
        raise InputError("A study must compute a table 'runs' that has a column 'status'.")
    return {
        name: _table(name, columns, runs)
        for name, columns in zip(_distinct(tables), tables.values(), strict=True)
    }


def _table(table: str, given: Mapping[str, Any], runs: range) -> Columns:
    arrays = {name: _column(f"{table}.{name}", values) for name, values in given.items()}
    run = arrays.pop("run", None)
    if table == "runs":
        keys = {"run": np.arange(runs.start, runs.stop)}
    elif run is None or ((run < runs.start) | (run >= runs.stop)).any():
        raise InputError(f"The table {table!r} needs a column 'run', with numbers in {runs}.")
    else:
        keys = {"run": run.astype(np.int64), "seq": _count_within(run)}
    for name, array in arrays.items():
        if array.shape != keys["run"].shape:
            raise InputError(f"{table}.{name} has shape {array.shape}, not {keys['run'].shape}.")
    names = _distinct([*keys, *arrays])
    return dict(zip(names, [*keys.values(), *arrays.values()], strict=True))


def _column(name: str, values: Any) -> NDArray[Any]:
    array = np.asarray(values)
    if array.dtype.kind not in _WIDEST:
        raise InputError(f"{name} holds {array.dtype}. Use floats, integers, booleans or text.")
    return array.astype(_WIDEST[array.dtype.kind], copy=False)


def _count_within(run: NDArray[Any]) -> NDArray[np.int64]:
    """Number the rows of each run from zero, in the order in which they come."""
    order = np.argsort(run, kind="stable")
    seq = np.empty(len(run), np.int64)
    seq[order] = np.arange(len(run)) - np.searchsorted(run[order], run[order])
    return seq


def _distinct(names: Iterable[str]) -> list[str]:
    """Return names that SQL, which ignores case, keeps whole and apart: m, M become m, M_."""
    taken: dict[str, str] = {}
    for name in names:
        while _fitted(name).lower() in taken:
            name += "_"
        taken[_fitted(name).lower()] = _fitted(name)
    return list(taken.values())


def _fitted(name: str) -> str:
    """Return `name`, or its beginning and a checksum if it is too long, empty or unprintable."""
    if 0 < len(name.encode()) <= _LONGEST_NAME and name.isprintable():
        return name
    beginning = "".join(filter(str.isprintable, name)).encode()[: _LONGEST_NAME - 9]
    return f"{beginning.decode(errors='ignore')}_{zlib.crc32(name.encode()):08x}"
