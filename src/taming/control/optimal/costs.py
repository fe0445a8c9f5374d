"""A user's cost, traced once: a plain function of the time, the state, the input and named values.

Inside one, `Dynamics.pose`, `center_of_mass`, `gravity` and `clearance` take traced values.
"""

import inspect
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NoReturn

import numpy as np
from numpy.typing import ArrayLike

from taming.algebra.graph import Graph, Node, Term, reachable
from taming.algebra.graph.function import Function, run_traced
from taming.errors import InputError, suggestion
from taming.model.robot import Robot
from taming.support.arguments import Array, real_array

RUNNING, FINAL = ("t", "q", "qd", "u"), ("q", "qd")


class NamedValues:
    """A cost's last argument `p`: values by name, which change with no compilation.

    The first values fix the names and the shapes. A kernel takes all of them as one flat vector.

    Attributes:
        first: Those values, as that vector.
    """

    def __init__(self, values: Mapping[str, ArrayLike] | None = None) -> None:
        given = _mapping({} if values is None else values)
        self._shapes = {name: real_array(x, f"p[{name!r}]").shape for name, x in given.items()}
        self.size = sum(math.prod(shape) for shape in self._shapes.values())
        self.first = self.flat(given)

    def flat(self, values: Mapping[str, ArrayLike]) -> Array:
        """Return the values as one vector. They must be finite, and keep their shapes."""
        if _mapping(values).keys() != self._shapes.keys():
            raise InputError(
                f"p had the names {list(self._shapes)} at first, and now has {list(values)}. "
                "Give the same names every time."
            )
        parts = [np.empty(0)]
        for name, shape in self._shapes.items():
            value = real_array(values[name], f"p[{name!r}]")
            if value.shape != shape or not np.isfinite(value).all():
                raise InputError(
                    f"p[{name!r}] must be finite and of shape {shape}, but is {values[name]!r:.60}."
                )
            parts.append(value.ravel())
        return np.concatenate(parts)

    def named(self, flat: Sequence[Term]) -> dict[str, Any]:
        """Return what the cost sees of a traced vector: a symbol, or an array of them, by name."""
        result, entries = _Names(), iter(flat)
        for name, shape in self._shapes.items():
            part = [next(entries) for _ in range(math.prod(shape))]
            result[name] = np.array(part, object).reshape(shape)[()]
        return result


class _Names(dict[str, Any]):
    def __missing__(self, name: str) -> NoReturn:
        raise InputError(f"p has no value {name!r}. {suggestion(str(name), self)}")


def trace_cost(
    cost: Callable[..., Any],
    robot: Robot,
    values: NamedValues | None = None,
    *,
    name: str = "cost",
    arguments: Sequence[str] = RUNNING,
    many: bool = False,
) -> Function:
    """Trace `cost(t, q, qd, u)`, or `cost(t, q, qd, u, p)`.

    The result takes a vector for each of `arguments` and then the flat p, which may be empty. Its
    t has one entry. Call it on terms to inline it into another graph.

    Args:
        values: The names and shapes of p.
        name: What messages call the function, such as "reward".
        arguments: Those of t, q, qd and u that the function takes. A final cost takes `FINAL`.
        many: Whether it may return a list of numbers, as limits do. The result is then a vector.
    """
    values, graph = values or NamedValues(), Graph(strict=True)
    sizes = {"t": 1, "q": robot.space.nq, "qd": robot.space.nv, "u": len(robot.actuated)}
    inputs = {key: graph.inputs(sizes[key]) for key in arguments}
    given: list[Any] = [x[0] if k == "t" else np.array(x, object) for k, x in inputs.items()]
    inputs["p"] = graph.inputs(values.size)
    if _takes_values(cost, name, arguments, values):
        given.append(values.named(inputs["p"]))
    try:
        result = run_traced(cost, *given)
    except IndexError as error:
        lengths = ", ".join(f"{key} has {sizes[key]}" for key in arguments if key != "t")
        raise InputError(
            f"{name} reads an entry that does not exist ({error}). For {robot.name!r}, {lengths}."
        ) from error
    return Function.of(name, inputs, _checked(result, name, many, graph))


def trace_costs(
    cost: Callable[..., Any], final_cost: Callable[..., Any] | None, robot: Robot, p: NamedValues
) -> tuple[Function, Function | None]:
    """Trace a running cost, and the final cost if there is one."""
    running = trace_cost(cost, robot, p)
    if final_cost is None:
        return running, None
    return running, trace_cost(final_cost, robot, p, name="final_cost", arguments=FINAL)


def require_read(values: NamedValues, *functions: Function | None) -> None:
    """Refuse named values that none of these traced functions depends on."""
    if values.size and not any({*f.inputs["p"]} & {*reachable(f.outputs)} for f in functions if f):
        raise InputError("p is given, but nothing reads it. Write cost(t, q, qd, u, p).")


def _takes_values(cost: Any, name: str, arguments: Sequence[str], values: NamedValues) -> bool:
    """Return whether `cost` is to be given p. A further argument with a default is left alone."""
    usage = f"{name}({', '.join(arguments)})"
    if not callable(cost):
        raise InputError(f"{name} must be a function {usage}, but is {cost!r:.60}.")
    signature = inspect.signature(cost)

    def accepts(count: int) -> bool:
        try:
            signature.bind(*range(count))
        except TypeError:
            return False
        return True

    if accepts(len(arguments)):
        return bool(values.size) and [*signature.parameters][len(arguments) :][:1] == ["p"]
    if not accepts(len(arguments) + 1):
        raise InputError(
            f"{name} must be a function {usage}, with p as an optional last argument, but it "
            f"takes {signature}."
        )
    if not values.size:
        raise InputError(
            f"{name} takes {signature}, but there are no values for its last argument. Write it "
            f"as {usage}, or give p={{name: value}}."
        )
    return True


def _checked(result: Any, name: str, many: bool, graph: Graph) -> Any:
    """Return the one term of `result`, or with `many` all of its terms."""
    parts = result if isinstance(result, list | tuple) else [result]
    terms = [x for part in parts for x in np.array(part, object).flat]
    if not all(isinstance(x, Node | int | float | np.integer | np.floating) for x in terms):
        hint = " Is its return statement missing?" if result is None else ""
        raise InputError(f"{name} must return numbers, but returns {result!r:.60}.{hint}")
    if len(terms) != 1 and not many:
        raise InputError(
            f"{name} must return one number, but returns {len(terms)}. Add them up with np.sum."
        )
    for term in terms:
        if isinstance(term, Node) and term.graph is not graph:
            raise InputError(f"{name} returns a symbol that it kept from an earlier call.")
        if not isinstance(term, Node) and not math.isfinite(term):
            raise InputError(f"{name} is not finite: it is {term} for every state.")
    return terms if many else terms[0]


def _mapping(values: Any) -> Mapping[str, ArrayLike]:
    if not isinstance(values, Mapping):
        raise InputError(f"p must map names to values, but is {values!r:.60}.")
    return values
