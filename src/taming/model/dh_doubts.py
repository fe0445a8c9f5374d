"""What in a DH table is usable, but looks like a slip in copying a published one."""

import math
from collections.abc import Iterator

from taming.algebra.expressions import ExpressionTree, Operation, tree_of
from taming.model.dh_table import DHTable, Row
from taming.model.joint import JointType

LONGEST = 10.0  # [m]


def doubts(table: DHTable, metric: bool = False) -> Iterator[tuple[int, str]]:
    """Yield the first row's index and a message, for each kind of doubt.

    With `metric`, the table has stated its unit of length.
    """
    for i, key, x in _beyond(table, ("alpha", "theta", "beta"), math.tau + 1e-3)[:1]:
        cure = f"If it is in degrees, write {key}_deg for {key}."
        yield i, f"DH row {i + 1} has {x:g} in {key}, which is taken as radians. {cure}"
    for i, key, x in [] if metric else _beyond(table, ("a", "d"), LONGEST)[:1]:
        cure = "If the table is in millimetres, convert it."
        yield i, f"DH row {i + 1} has {x:g} in {key}, which is taken as metres. {cure}"
    if any("type" in row.model_fields_set and row.type is JointType.REVOLUTE for row in table.row):
        for i, row in enumerate(table.row):
            if not _is_marked(row) and isinstance(row.theta, float) and isinstance(row.d, float):
                cure = 'For a flange or a base, give it the type "fixed". Otherwise write q in it.'
                yield i, f"DH row {i + 1} has no q, unlike others, and becomes a joint. {cure}"


def _is_marked(row: Row) -> bool:
    """Whether the row says that it is a joint, or that it is none. A q sets its type."""
    return bool(row.model_fields_set & {"type", "limits", "mimic", "drive"})


def _beyond(table: DHTable, keys: tuple[str, ...], limit: float) -> list[tuple[int, str, float]]:
    return [
        (i, key, x)
        for i, row in enumerate(table.row)
        for key in keys
        for x in _numbers(tree_of(getattr(row, key)))
        if abs(x) > limit
    ]


def _numbers(tree: ExpressionTree) -> list[float]:
    """Return the terms of a sum that are plain numbers."""
    if isinstance(tree, Operation) and tree.op in ("+", "-", "neg"):
        return [x for arg in tree.args for x in _numbers(arg)]
    return [tree] if isinstance(tree, float) else []
