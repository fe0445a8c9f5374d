"""A flow's vector field and its derivatives, at arrays of states."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import ArrayLike

from taming.algebra.graph import Node, Term
from taming.algebra.graph.derivatives import jacobian
from taming.errors import InputError
from taming.support.arguments import Array
from taming.systems.formula import Formula, Parameters, observe
from taming.systems.system import Flow, require_system


def require_autonomous(flow: Flow, caller: str) -> None:
    require_system(flow, Flow, caller)
    if flow.switches or flow.stops:
        raise InputError(
            f"{caller} takes a smooth flow. The cycles of a hybrid system are the fixed_points of "
            "its return_map, and its equilibria are those of its modes."
        )
    if flow.rate.timed:
        raise InputError(
            f"{caller} takes a flow that does not depend on time. The periodic orbits of a driven "
            "flow are the fixed_points of its stroboscopic map."
        )
    flow.check_values(flow.parameters)


class Field:
    """Evaluates a formula of a flow, with its derivatives by the state and by parameters `wrt`."""

    def __init__(self, flow: Flow, formula: Formula, wrt: Sequence[str] = ()) -> None:
        def rows(t: Term, y: Sequence[Node], p: Parameters) -> list[list[Term]]:
            values = formula(t, y, p)
            slopes = jacobian(values, [*y, *(p[name] for name in wrt)])  # type: ignore[list-item]
            return [[value, *row] for value, row in zip(values, slopes, strict=True)]

        self._own, self._rows = flow.parameters, flow.formula(rows, "A Jacobian")

    def __call__(
        self, x: Array, parameters: Mapping[str, ArrayLike] | None = None
    ) -> tuple[Array, Array]:
        """Return the values (..., k) and their derivatives (..., k, n + len(wrt))."""
        values = {**self._own, **(parameters or {})}
        table = np.empty((*x.shape[:-1], len(values)))
        for i, value in enumerate(values.values()):
            table[..., i] = value
        rows = observe(self._rows, list(values), 0.0, np.ascontiguousarray(x), table)
        return rows[..., 0], rows[..., 1:]
