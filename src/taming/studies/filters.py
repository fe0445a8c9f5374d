"""Reading what a user asks of a column, whether in Python or as text from the command line."""

import math
from typing import Any

import numpy as np

from taming.errors import InputError
from taming.ports.store import Between, Condition

_ROUNDING = 1e-12  # So that 0.3 finds the 0.30000000000000004 of a grid.
_NEAR_ZERO = 1e-15
_MOST_FLOATS = 1000


def condition(name: str, kind: type, wanted: Any, *, degrees: bool = False) -> Condition:
    """Read a filter: a tuple is a closed range, a list is a choice, and a value is itself."""
    if degrees and kind is not float:
        raise InputError(f"{name}: this column holds no angles. Leave out _deg.")
    unit = math.pi / 180 if degrees else 1
    if isinstance(wanted, tuple) and kind in (float, int):
        return (_range(name, kind, wanted, unit),)
    many = isinstance(wanted, list | tuple | set | range) or np.ndim(wanted) > 0
    values = list(wanted) if many else [wanted]
    if kind is float and len(values) > _MOST_FLOATS:
        raise InputError(f"{name} may match at most {_MOST_FLOATS} values. Use a range, or run.")
    return tuple(_choice(name, kind, value, unit) for value in values)


def _range(name: str, kind: type, ends: tuple[Any, ...], unit: float) -> Between:
    if len(ends) != 2:
        raise InputError(f"{name}={ends}: a range has two ends, and a choice of values is a list.")
    low, high = (None if end is None else _number(name, end) * unit for end in ends)
    if low is not None and high is not None and low > high:
        raise InputError(f"The range of {name} starts at {ends[0]}, after its end at {ends[1]}.")
    return Between(_widened(low, -1), _widened(high, 1)) if kind is float else Between(low, high)


def _choice(name: str, kind: type, value: Any, unit: float) -> Between | int | bool | str | None:
    if value is None or value != value or (kind is float and value == "null"):
        return None
    if kind is float:
        number = _number(name, value) * unit
        if number == 0:
            return Between(-_NEAR_ZERO, _NEAR_ZERO)
        return Between(_widened(number, -1), _widened(number, 1))
    if kind is int:
        number = _number(name, value)
        return number if isinstance(number, int) else Between(number, number)
    if kind is bool and str(value).lower() in ("true", "false"):
        return str(value).lower() == "true"
    if kind is str and isinstance(value, str):
        return str(value)
    held = "text" if kind is str else "true or false"
    raise InputError(f"{name} holds {held}, so it cannot match {value!r}.")


def _number(name: str, value: Any) -> float:
    try:
        number = float(value)
    except (TypeError, ValueError, OverflowError):
        number = math.nan
    if math.isnan(number):
        raise InputError(f"{name} holds numbers, so it cannot be compared with {value!r}.")
    if number.is_integer() and abs(number) < 2**63:
        return int(value if isinstance(value, int | np.integer) else number)
    return number


def _widened(end: float | None, direction: int) -> float | None:
    return end and end * (1 + direction * math.copysign(_ROUNDING, end))
