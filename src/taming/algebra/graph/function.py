"""A traced function: what the compiler, the code printers and the integrator take."""

import hashlib
import math
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from taming.algebra.graph.nodes import APPLY, Graph, Node, Op, Term, reachable
from taming.errors import InputError


class Tape(NamedTuple):
    """A function's arithmetic as plain data. An int is the index of a value; a float is itself.

    The values are the variables, in order, and then the result of each step.
    """

    steps: list[tuple[Op, list[int | float]]]
    results: list[int | float]


@dataclass(frozen=True, eq=False)
class Function:
    """A function from named vectors to one array, recorded on an expression graph.

    It can be compiled, printed as source code, evaluated on floats, inlined into another graph,
    and pickled.

    Attributes:
        name: The name in messages and in generated code.
        inputs: The variables of each argument, in the order of the call.
        outputs: The entries of the result, row by row.
        shape: The shape of the result.
        guards: Terms that must be positive for the result to be valid, such as pivots.
        unknowns: Further variables, which a compiled kernel finds by fixed-point iteration. They
            start at zero.
        updates: The next value of each unknown, and then a term that is positive if those will do.
        iterations: The most times that they are replaced.
    """

    name: str
    inputs: Mapping[str, Sequence[Node]]
    outputs: Sequence[Term]
    shape: tuple[int, ...]
    guards: Sequence[Term] = ()
    unknowns: Sequence[Node] = ()
    updates: Sequence[Term] = ()
    iterations: int = 0

    @classmethod
    def of(
        cls,
        name: str,
        inputs: Mapping[str, Sequence[Node]],
        result: Any,
        guards: Sequence[Term] = (),
        unknowns: Sequence[Node] = (),
        updates: Sequence[Term] = (),
        iterations: int = 0,
    ) -> "Function":
        """Return the function that gives `result`, which is a term or nested sequences of terms."""
        array = np.array(result, dtype=object)
        outputs = tuple(x if isinstance(x, Node) else float(x) for x in array.flat)
        return cls(name, inputs, outputs, array.shape, guards, unknowns, updates, iterations)

    @property
    def variables(self) -> list[Node]:
        """The variables of every argument, followed by the unknowns."""
        return [x for group in (*self.inputs.values(), self.unknowns) for x in group]

    @property
    def terms(self) -> list[Term]:
        """Everything that is computed: the outputs, the guards and the updates."""
        return [*self.outputs, *self.guards, *self.updates]

    @cached_property
    def tape(self) -> Tape:
        steps = [node for node in reachable(self.terms) if node.op is not Op.INPUT]
        index = {node: i for i, node in enumerate([*self.variables, *steps])}

        def operands(terms: Iterable[Term]) -> list[int | float]:
            return [index[x] if isinstance(x, Node) else float(x) for x in terms]

        return Tape([(node.op, operands(node.args)) for node in steps], operands(self.terms))

    @cached_property
    def digest(self) -> str:
        """A hash that is the same for the same arithmetic, in any process."""
        return hashlib.sha256(repr(self.__reduce__()[1]).encode()).hexdigest()

    def __call__(self, *arguments: Sequence[Term]) -> list[Term]:
        """Return the flat outputs for floats, or inline the function into the arguments' graph."""
        return self.evaluate(*arguments)[: len(self.outputs)]

    def evaluate(self, *arguments: Sequence[Term]) -> list[Term]:
        """Like a call, but return all of `terms`. Any unknowns are one more argument."""
        values = [x for argument in arguments for x in argument]
        assert len(values) == len(self.variables)
        return _play(self.tape, values, lambda op, *args: APPLY[op](*args))

    def __reduce__(self) -> tuple[Any, ...]:
        sizes = {name: len(variables) for name, variables in self.inputs.items()}
        plain = self.name, sizes, self.shape, len(self.unknowns), self.tape
        return _from_tape, (*plain, self.iterations) if self.iterations else plain


def _play(tape: Tape, values: list[Term], apply: Callable[..., Term]) -> list[Term]:
    for op, args in tape.steps:
        values.append(apply(op, *[values[x] if type(x) is int else x for x in args]))
    return [values[x] if type(x) is int else x for x in tape.results]


def _from_tape(
    name: str,
    sizes: Mapping[str, int],
    shape: tuple[int, ...],
    unknown_count: int,
    tape: Tape,
    iterations: int = 0,
) -> Function:
    graph = Graph()
    inputs = {argument: graph.inputs(size) for argument, size in sizes.items()}
    unknowns = graph.inputs(unknown_count)
    terms = _play(tape, [x for group in (*inputs.values(), unknowns) for x in group], graph.node)
    first, last = math.prod(shape), len(terms) - (unknown_count and unknown_count + 1)
    result = Function(
        name, inputs, terms[:first], shape, terms[first:last], unknowns, terms[last:], iterations
    )
    vars(result)["tape"] = tape
    return result


def hoisted(function: Function) -> tuple[dict[Node, Node], list[Term]]:
    """Split off the part of a function that does not depend on its unknowns.

    Returns:
        A new variable for each value of that part which the rest reads, and `function.terms` in
        terms of those and of the function's own variables.
    """
    varying, graph = set(function.unknowns), function.unknowns[0].graph
    stand_ins: dict[Node, Node] = {}
    values: dict[Term, Term] = {}

    def read(x: Term) -> Term:
        if not isinstance(x, Node) or x.op is Op.INPUT:
            return x
        if x not in varying and x not in stand_ins:
            (stand_ins[x],) = graph.inputs(1)
        return values[x] if x in varying else stand_ins[x]

    for node in reachable(function.terms):
        if varying.intersection(node.args):
            values[node] = APPLY[node.op](*map(read, node.args))
            varying.add(node)
    return stand_ins, [*map(read, function.terms)]


def run_traced(function: Callable[..., Any], *arguments: Any) -> Any:
    """Call a user's function on symbols, and explain the errors that come from tracing it."""
    try:
        return function(*arguments)
    except (TypeError, AttributeError, ValueError) as error:
        signs = ("Node", "ufunc", "'float' object has no attribute", "with a sequence")
        if isinstance(error, InputError) or not any(sign in str(error) for sign in signs):
            raise
        raise InputError(
            f"This function is traced, so it gets symbols and not floats ({error}). Use the "
            "functions of taming.math in place of those of math, and keep symbols in lists, or "
            "in arrays with dtype=object."
        ) from error


def trace(name: str, body: Callable[..., Any], /, **sizes: int) -> Function:
    """Record what `body` does with one vector of variables for each of `sizes`."""
    graph = Graph()
    inputs = {argument: graph.inputs(size) for argument, size in sizes.items()}
    return Function.of(name, inputs, body(*inputs.values()))


def substitute_terms(outputs: Sequence[Term], bound: Mapping[Node, Term]) -> list[Term]:
    """Return `outputs` with variables replaced. Those not in `bound` stay."""
    values: dict[Term, Term] = {}
    for node in reachable(outputs):
        if node.op is Op.INPUT:
            values[node] = bound.get(node, node)
        else:
            values[node] = APPLY[node.op](*(values.get(arg, arg) for arg in node.args))
    return [values.get(x, x) for x in outputs]


@dataclass(frozen=True)
class OperationCount:
    """The arithmetic of a function. Subtractions count as additions, and negations as nothing."""

    multiplications: int
    additions: int
    divisions: int
    function_calls: int

    @property
    def total(self) -> int:
        return sum(vars(self).values())

    def __str__(self) -> str:
        parts = []
        for field, count in vars(self).items():
            if count or field in ("multiplications", "additions"):
                noun = field.replace("_", " ")
                parts.append(f"{count} {noun.removesuffix('s') if count == 1 else noun}")
        return ", ".join(parts)


def operation_count(function: Function) -> OperationCount:
    """Count the operations of `function`, which are those of its printed source."""
    ops = Counter(node.op for node in reachable(function.terms))
    del ops[Op.INPUT], ops[Op.NEG]
    additions = ops.pop(Op.ADD, 0) + ops.pop(Op.SUB, 0)
    return OperationCount(ops.pop(Op.MUL, 0), additions, ops.pop(Op.DIV, 0), ops.total())
