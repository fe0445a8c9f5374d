"""The expression graph: a scalar that records arithmetic, its derivatives, and traced functions.

Users' programs import the names below from here, so they stay for good.
New code uses NumPy's functions, or `taming.math`.
"""

from taming.algebra.graph.nodes import (
    APPLY,
    Graph,
    Node,
    Op,
    Term,
    atan2,
    cos,
    exp,
    floor,
    if_less,
    is_constant,
    log,
    power,
    reachable,
    sign,
    sin,
    sqrt,
)

__all__ = [
    "APPLY",
    "Graph",
    "Node",
    "Op",
    "Term",
    "atan2",
    "cos",
    "exp",
    "floor",
    "if_less",
    "is_constant",
    "log",
    "power",
    "reachable",
    "sign",
    "sin",
    "sqrt",
]
