"""The test of whether equations repeat after the period that is claimed for them."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import ArrayLike

from taming.errors import InputError
from taming.systems.formula import Formula, observe

_TIMES, _MOST_RUNS = 128, 8
_SLACK = 1e-3  # Of the drive's own swing, so that 6.2832 will do for 2π, and 6.28 will not.


def require_period(
    formulas: Sequence[Formula], period: Formula, values: Mapping[str, ArrayLike]
) -> None:
    """Refuse a `period` after which one of `formulas` differs, at some time in the first few.

    `values` has every parameter, as a number or as one for each run. A few of the runs are tried.
    """
    if not formulas:
        return
    names, columns = list(values), np.broadcast_arrays(0.0, *values.values())
    table = np.stack(columns, -1).reshape(-1, len(columns))[:, 1:].astype(float)
    rows = table[np.linspace(0, len(table) - 1, min(len(table), _MOST_RUNS)).astype(int), None]
    spans = observe(period, names, 0.0, np.empty((len(rows), 1, 0)), rows).reshape(-1, 1)
    random = np.random.default_rng(0)
    t = 2 * spans * (np.arange(_TIMES) + random.random(_TIMES)) / _TIMES
    for formula in formulas:
        y = np.broadcast_to(random.uniform(0.3, 0.9, formula.size), (2, *t.shape, formula.size))
        both = observe(formula, names, np.array([t, t + spans]), y, rows)
        now, later = both.reshape(2, *t.shape, len(formula))
        with np.errstate(invalid="ignore"):
            allowed = _SLACK * np.ptp(now, axis=1, keepdims=True) + 1e-9 * abs(now)
            wrong = (abs(later - now) > allowed).any(axis=(1, 2))
        if wrong.any():
            run = int(wrong.argmax())
            used = [name for name in names if name in (*formula.names, *period.names)]
            where = ", ".join(f"{name} = {rows[run, 0, names.index(name)]:g}" for name in used)
            raise InputError(
                f"The equations do not repeat after the period {spans[run, 0]:g}"
                f"{f', with {where}' if where else ''}. Give the period of the drive, such as "
                '"2*pi/w" for cos(w*t). If it has none, leave the period out; Map(states, '
                "Phase(flow.rate, duration)) follows it from t = 0 for any time."
            )
