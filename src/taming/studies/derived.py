"""Columns that a store does not hold, and that are computed from its rows as they are read."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from taming.ports.store import Between, Condition
from taming.support.tables import Columns


@dataclass(frozen=True)
class Derived:
    """The further `columns` of one table, which all hold floats.

    Attributes:
        inputs: The stored columns that they are computed from.
        compute: Takes the inputs, in order, and the names of the columns that are wanted.
        groups: The names that stand for several columns, such as "momenta".
        constant: The columns that keep, all along a run, the value that `runs` has for them.
    """

    columns: Sequence[str] = ()
    inputs: Sequence[str] = ()
    compute: Callable[[Sequence[NDArray[Any]], Sequence[str]], Columns] = lambda inputs, names: {}
    groups: Mapping[str, Sequence[str]] = field(default_factory=dict)
    constant: Sequence[str] = ()


@dataclass(frozen=True)
class Derivation:
    """Turns stored rows into a selection's: the columns `shown`, where the `conditions` hold.

    Attributes:
        computed: The derived columns among those shown and those tested.
    """

    derived: Derived
    computed: Sequence[str]
    shown: Sequence[str]
    conditions: Sequence[tuple[str, Condition]]

    def __call__(self, rows: Columns) -> Columns:
        inputs = [rows[name] for name in self.derived.inputs]
        values = self.derived.compute(inputs, self.computed)
        tests = [_matches(values[name], condition) for name, condition in self.conditions]
        kept = np.all(tests, axis=0) if tests else slice(None)
        # A name may be tested as derived, and shown as it is in `runs`.
        return {name: (values | rows)[name][kept] for name in self.shown}


def _matches(values: NDArray[Any], condition: Condition) -> NDArray[np.bool_]:
    """Test floats as a store would."""
    matched = np.zeros(len(values), bool)
    for choice in condition:
        if isinstance(choice, Between):
            low = -np.inf if choice.low is None else choice.low
            matched |= (low <= values) & (
                values <= (np.inf if choice.high is None else choice.high)
            )
        else:
            matched |= np.isnan(values)
    return matched
