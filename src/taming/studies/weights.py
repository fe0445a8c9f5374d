"""Estimates from runs that count unequally, as in importance sampling."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import numpy as np

from taming.support.tables import Columns


def weighted_outcomes(batches: Iterable[Columns]) -> dict[str, Any]:
    """Return the share of the total `weight` with which each `reason` ended the runs.

    The share is p = Σ w x / Σ w, where x is 1 for a run that ended so and else 0. For independent
    starts its standard error is √(Σ w² (x - p)²) / Σ w. The effective number of runs is
    (Σ w)² / Σ w²: far fewer than the runs means that a few weights decide the result.
    """
    sums: dict[str, Any] = defaultdict(lambda: np.zeros(2))
    unit = 0.0  # The largest weight so far. In this unit no square overflows or vanishes.
    for batch in batches:
        if (largest := batch["weight"].max(initial=0)) > unit:
            for pair in sums.values():
                pair *= (unit / largest) ** np.array([1, 2])
            unit = largest
        for reason in np.unique(batch["reason"]):
            w = batch["weight"][batch["reason"] == reason] / (unit or 1)
            sums[reason] += [w.sum(), w @ w]
    if not unit:
        return {"effective_runs": 0.0}
    total, squares = np.sum([*sums.values()], axis=0)
    outcomes = []
    for reason, (own, own_squares) in sorted(sums.items()):
        p = own / total
        error = np.sqrt(own_squares * (1 - p) ** 2 + (squares - own_squares) * p**2) / total
        outcomes.append({"reason": reason, "share": float(p), "error": float(error)})
    return {"effective_runs": float(total**2 / squares), "weighted": outcomes}
