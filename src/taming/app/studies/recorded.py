"""Keeping a control run, which was recorded rather than computed, as a study of one run."""

import hashlib
from collections.abc import Mapping
from contextlib import closing
from typing import Any

import numpy as np

from taming.app.studies.backends import Location, connect_store
from taming.app.studies.chunks import storable
from taming.model.study import Chunk, Columns, StudyDefinition, Value, fingerprint

KIND = "control"


def store_run(
    store: Location,
    name: str,
    specification: dict[str, Any],
    samples: Columns,
    results: Mapping[str, Value],
    *,
    seconds: float = 0.0,
) -> int:
    """Store a run's `samples` and `results` (with a `status`), and return its study's number.

    A simulator need not repeat itself, so the rows are part of the study's identity: a run is
    added unless the very same one is there. `seconds` is the wall time that it took.
    """
    runs = {column: np.array([value]) for column, value in results.items()}
    rows = {"run": np.zeros(len(samples["t"]), int)} | samples
    tables = storable({"runs": runs, "samples": rows}, range(1))
    digests = {
        f"{table}.{column}": hashlib.sha256(array.tobytes()).hexdigest()
        for table, columns in tables.items()
        for column, array in columns.items()
    }
    key = fingerprint({"specification": specification, "rows": digests})
    study = StudyDefinition(key, name, KIND, specification, specification.get("seed", 0), runs=1)
    with closing(connect_store(store, write=True)) as opened:
        if not opened.claim(study):
            opened.append(study, Chunk(range(1), tables, seconds))
        return next(record.number for record in opened.studies() if record.key == key)
