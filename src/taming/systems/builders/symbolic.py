"""Systems from equations: SymPy expressions, or text. Text is parsed, and never evaluated."""

import functools
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeAlias, cast

import numpy as np

from taming.algebra import graph
from taming.algebra.expressions import evaluate, natural_order, symbols, tree_of
from taming.algebra.graph import Term
from taming.errors import InputError, suggestion
from taming.support.arguments import finite_number
from taming.systems.builders.lagrangian_flow import LagrangianFlow
from taming.systems.builders.mechanics import (
    Form,
    MechanicalFlow,
    Mechanics,
    Names,
    hamiltonian_flow,
)
from taming.systems.formula import Formula, Parameters, StateFunction, by_name, name_of, names_of
from taming.systems.system import Flow, Jump, Map

Expression: TypeAlias = Any
"""A SymPy expression, text or a number. Symbols are matched by name, and time is `t`."""

_ROUNDING = 1e-9


def from_equations(
    rates: Mapping[Any, Expression],
    *,
    parameters: Mapping[Any, float] | None = None,
    angles: Iterable[Any] = (),
    energy: Expression = None,
    period: Expression = None,
) -> Flow:
    """Return the flow in which each state changes at its rate: {x: v, v: -k * x}.

    Args:
        rates: The right-hand side, by state.
        parameters: The value of every other symbol.
        angles: The states that are angles.
        energy: A quantity whose error each run reports.
        period: The period of the forcing, if there is one [s].
    """
    names, values = names_of(rates), by_name(parameters)
    return Flow(
        names,
        state_function([*rates.values()], names),
        parameters=values,
        angles=names_of(angles),
        energy=_optional(energy, names),
        conservative=False,
        period=_optional(period, ()),
    )


def from_recurrence(
    images: Mapping[Any, Expression],
    *,
    parameters: Mapping[Any, float] | None = None,
    angles: Iterable[Any] = (),
) -> Map:
    """Return the map that replaces each state by its image: {x: r * x * (1 - x)}."""
    step = Jump(state_function([*images.values()], names_of(images)))
    return Map(names_of(images), step, parameters=by_name(parameters), angles=names_of(angles))


def from_lagrangian(
    lagrangian: Expression,
    coordinates: Sequence[Any],
    velocities: Sequence[Any] | None = None,
    *,
    parameters: Mapping[Any, float] | None = None,
    forces: Sequence[Expression] | None = None,
    positions: Sequence[Sequence[Expression]] | None = None,
    angles: Iterable[Any] | None = None,
    period: Expression = None,
    form: Form = "lagrangian",
) -> LagrangianFlow:
    """Return the flow of d/dt ∂L/∂q̇ - ∂L/∂q = F. Its `equations()` are those in symbols.

    Args:
        lagrangian: L(t, q, q̇).
        coordinates: Symbols, or functions of time such as `dynamicsymbols` makes.
        velocities: The velocities' symbols. By default x has `x_dot`, which is also x.diff(t).
        parameters: The value of every other symbol. Without this argument, they get their values
            later: from `with_parameters`, or from the `parameters` of a run.
        forces: F(t, q, q̇), for each coordinate: damping and drive.
        positions: Points, (x, y) or (x, y, z), for trajectories and animations.
        angles: By default, the coordinates in which L, and any force, has the period 2π.
        period: The period of the forcing, if there is one [s].
        form: With "hamiltonian", the state holds momenta in place of velocities.
    """
    names, values = Names.after(names_of(coordinates), ()), by_name(parameters)
    if velocities is not None:
        names = replace(names, velocities=_paired(velocities, names, "velocities"))
    x = [*names.coordinates, *names.velocities]
    used = _symbols_in([lagrangian, forces, positions, period]) if parameters is None else set()
    unset = sorted(used - {"t", *x}, key=natural_order)
    values |= {name: math.log(3 + i) for i, name in enumerate(unset)}  # To find the angles by.
    L, force = state_function(lagrangian, x), _forces(forces, names, x)
    angles = _angles(L, force, x, values) if angles is None else angles
    names = replace(names, angles=names_of(angles))
    mechanics = Mechanics(names, values, L, force, positions=_optional(positions, x))
    given = lagrangian, None if forces is None else list(forces)
    more = {"period": _optional(period, ()), "given": given, "unset": unset}
    return cast(LagrangianFlow, mechanics.flow(form, LagrangianFlow, **more))


def from_hamiltonian(
    hamiltonian: Expression,
    coordinates: Sequence[Any],
    momenta: Sequence[Any] | None = None,
    *,
    parameters: Mapping[Any, float] | None = None,
    forces: Sequence[Expression] | None = None,
    angles: Iterable[Any] | None = None,
    period: Expression = None,
) -> MechanicalFlow:
    """Return the flow of q̇ = ∂H/∂p, ṗ = -∂H/∂q + F. By default, x has the momentum `p_x`.

    The other arguments are those of `from_lagrangian`.
    """
    names, values = Names.after(names_of(coordinates), ()), by_name(parameters)
    if momenta is not None:
        names = replace(names, momenta=_paired(momenta, names, "momenta"))
    y = [*names.coordinates, *names.momenta]
    H, force = state_function(hamiltonian, y), _forces(forces, names, y)
    angles = _angles(H, force, y, values) if angles is None else angles
    names = replace(names, angles=names_of(angles))
    return hamiltonian_flow(names, values, H, force, period=_optional(period, ()))


def state_function(expressions: Any, states: Sequence[str]) -> StateFunction:
    """Return an expression, or nested lists of them, as a function of t, `states` and p."""

    def function(t: Term, y: Sequence[Term], p: Parameters) -> Any:
        known = {"t": t, **p, **dict(zip(states, y, strict=False))}
        return _converted(expressions, functools.partial(_look_up, known))

    return function


def _converted(x: Any, symbol: Callable[[str], Term]) -> Any:
    if isinstance(x, str):
        return evaluate(tree_of(x), lambda a: symbol(a) if isinstance(a, str) else a, graph)
    if isinstance(x, int | float):
        return float(x)
    if isinstance(x, Iterable) or getattr(x, "is_Matrix", False):
        return [_converted(item, symbol) for item in x]
    from taming.systems.builders.sympy_terms import to_term  # Text alone needs no SymPy.

    return to_term(x, lambda leaf: symbol(name_of(leaf)))


def _symbols_in(x: Any) -> set[str]:
    if isinstance(x, str):
        return set(symbols(tree_of(x)))
    if hasattr(x, "free_symbols"):
        return {symbol.name for symbol in x.free_symbols}
    return set().union(*map(_symbols_in, x)) if isinstance(x, Iterable) else set()


def _look_up(known: Mapping[str, Term], name: str) -> Term:
    if name not in known:
        raise InputError(
            f"The symbol {name!r} is neither a state nor a parameter. Give it a value in "
            f"`parameters`, or correct it. {suggestion(name, known)}"
        )
    return known[name]


def _optional(expressions: Any, states: Sequence[str]) -> StateFunction | None:
    return None if expressions is None else state_function(expressions, states)


def _forces(
    forces: Sequence[Expression] | None, names: Names, x: Sequence[str]
) -> StateFunction | None:
    if forces is not None and len(forces) != len(names.coordinates):
        raise InputError(f"Give one of `forces` for each of {', '.join(names.coordinates)}.")
    return _optional(forces, x)


def _paired(given: Sequence[Any], names: Names, what: str) -> list[str]:
    if len(paired := names_of(given)) != len(names.coordinates):
        raise InputError(f"Give one of `{what}` for each of {', '.join(names.coordinates)}.")
    return paired


def _angles(
    function: StateFunction,
    force: StateFunction | None,
    states: Sequence[str],
    values: Mapping[str, float],
) -> list[str]:
    """Return the coordinates in which `function` has the period 2π, and the force does too."""
    coordinates = states[: len(states) // 2]
    turn, radian = _changes(function, states, values)
    wound = wound_up(force, states, values) if force else []
    return [q for q in coordinates if turn[q] < _ROUNDING * radian[q] and q not in wound]


def wound_up(
    force: StateFunction, states: Sequence[str], values: Mapping[str, float], count: int = 0
) -> list[str]:
    """Return the coordinates whose whole turn changes `force`, as it does a torsion spring's.

    The coordinates are the first `count` states, and by default the first half.
    """
    turn, radian = _changes(force, states, values, count)
    return [q for q in turn if turn[q] > _ROUNDING * radian[q]]


def _changes(
    function: StateFunction, states: Sequence[str], values: Mapping[str, float], count: int = 0
) -> list[dict[str, float]]:
    """Return how far `function` moves with each coordinate: over a turn, and over a radian."""
    formula = Formula(function, len(states), list(values))
    points = np.random.default_rng(0).uniform(0.3, 0.9, (3, len(states)))
    # A parameter that is zero hides its term, until a run gives it another value.
    p = {name: finite_number(value, name) or 0.7 for name, value in values.items()}

    def change(i: int, shift: float) -> float:
        moved = points + shift * np.eye(len(states))[i]
        try:
            before, after = ([formula(0.3, x, p) for x in y.tolist()] for y in (points, moved))
        except (ArithmeticError, ValueError):
            return math.nan
        return float(np.abs(np.array(before, float) - np.array(after, float)).max())

    coordinates = [*enumerate(states[: count or len(states) // 2])]
    return [{q: change(i, shift) for i, q in coordinates} for shift in (math.tau, 1.0)]
