"""Variational equations: a system that carries tangent vectors along is again a system."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, TypeAlias

from taming.algebra.graph import Node, Term
from taming.algebra.graph.derivatives import directional
from taming.systems.formula import Formula, Parameters, StateFunction, by_structure
from taming.systems.system import Event, Jump, Map, Phase, Switch, System, inheriting, size_after

Seeds: TypeAlias = Sequence[str | None]
"""For each tangent vector, the parameter that moves along with it, if any."""

CRUSHED = math.log(1e-300)
"""Stands for the exponent, minus infinity, of a tangent vector that a map wipes out."""


def tangent(system: Map, wrt: Sequence[str] = (), vectors: int | None = None) -> Map:
    """Return the map of the state followed by tangent vectors.

    First come `vectors` of them (by default n), which follow δy' = J δy. Then comes one for each
    parameter in `wrt`, which follows δy' = J δy + ∂f/∂p. Where an event ends a phase, each is
    corrected for the shift in the event's time.
    """
    system.check_parameters(wrt)
    seeds = [*[None] * (len(system.states) if vectors is None else vectors), *wrt]
    stages = _stages(system.stages, tuple(system.parameters), seeds)
    names = _names(system, len(seeds))
    result = Map(names, *stages, parameters=system.parameters, angles=system.angles)
    return inheriting(result, system)


def _names(system: System, vectors: int) -> list[str]:
    n = len(system.states)
    return [*system.states, *(f"δ{i}/{n} {x}" for i in range(vectors) for x in system.states)]


def lifted(body: StateFunction, size: int, seeds: Seeds) -> StateFunction:
    """Return `body` of the first `size` states, followed by its change along each vector."""

    def carry(t: Term, y: Sequence[Node], p: Parameters) -> list[Term]:
        values = body(t, y[:size], p)
        changes = (
            _change(values, t, y[:size], p, 0.0, vector, seed)
            for vector, seed in zip(_vectors(y, size, seeds), seeds, strict=True)
        )
        return [*values, *(x for change in changes for x in change)]

    return carry


def lifted_switches(
    switches: Sequence[Switch], rate: StateFunction, names: Sequence[str], seeds: Seeds
) -> tuple[Switch, ...]:
    """Return switches that also reset the tangent vectors, by the saltation matrix.

    A neighbouring run switches δt later. Until then it follows the rate f⁻ from before the switch,
    while this one follows f⁺. So δy⁺ = δR(δy + f⁻ δt) - f⁺ δt, where R is the reset.
    """

    def lift(switch: Switch) -> Switch:
        size = len(switch.reset)

        def reset(t: Term, y: Sequence[Node], p: Parameters) -> list[Term]:
            state, values = y[:size], switch.reset(t, y, p)
            before, after, result = rate(t, state, p), rate(t, values, p), list(values)
            for vector, seed in zip(_vectors(y, size, seeds), seeds, strict=True):
                delay = _delay(switch.guard, t, state, p, before, vector, seed)
                moved = [dy + f * delay for dy, f in zip(vector, before, strict=True)]
                change = _change(values, t, state, p, delay, moved, seed)
                result += [dy - f * delay for dy, f in zip(change, after, strict=True)]
            return result

        return replace(switch, reset=Formula(reset, size * (1 + len(seeds)), names))

    return tuple(map(lift, switches))


@by_structure
def _stages(
    stages: Sequence[Jump | Phase], names: Sequence[str], seeds: Seeds
) -> list[Jump | Phase]:
    result: list[Jump | Phase] = []
    size, pending = size_after(stages[-1]), list(stages)
    while pending:
        stage, whole = pending.pop(0), size * (1 + len(seeds))
        if isinstance(stage, Jump):
            result.append(_jump(stage, size, seeds).traced(whole, names))
        else:
            # The correction is part of the next jump, since that may depend on the phase's length.
            follows = pending and isinstance(pending[0], Jump)
            jump = pending.pop(0) if follows else Jump(lambda t, y, p: y)
            assert isinstance(jump, Jump)
            result.append(_phase(stage, names, seeds).traced(whole, names))
            result.append(_exit(stage, jump, size, seeds).traced(whole, names))
        size = size_after(result[-1]) // (1 + len(seeds))
    return result


def _jump(jump: Jump, size: int, seeds: Seeds) -> Jump:
    return Jump(lifted(jump.function, size, seeds), jump.requires)


def _phase(phase: Phase, names: Sequence[str], seeds: Seeds) -> Phase:
    size = size_after(phase)
    switches = lifted_switches(phase.switches, phase.rate, names, seeds)
    return replace(phase, rate=lifted(phase.rate, size, seeds), switches=switches)


def _exit(phase: Phase, jump: Jump, size: int, seeds: Seeds) -> Jump:
    """Return the jump after a phase. It gets δy + f δt, where δt shifts the phase's end."""

    def leave(t: Term, y: Sequence[Node], p: Parameters) -> list[Term]:
        state = y[:size]
        slope, values = phase.rate(t, state, p), jump.function(t, state, p)
        result = list(values)
        for vector, seed in zip(_vectors(y, size, seeds), seeds, strict=True):
            delay = _delay(phase.until or phase.duration, t, state, p, slope, vector, seed)
            moved = [dy + f * delay for dy, f in zip(vector, slope, strict=True)]
            result += _change(values, t, state, p, delay, moved, seed)
        return result

    return Jump(leave, jump.requires)


def _delay(
    end: Any,
    t: Term,
    y: Sequence[Node],
    p: Parameters,
    slope: Sequence[Term],
    vector: Sequence[Term],
    seed: str | None,
) -> Term:
    """Return δt = -δg / (dg/dt) for an event g = 0, or the change of a duration."""
    if not isinstance(end, Event):
        return _change(end(0.0, (), p), t, y, p, 0.0, vector, seed)[0]
    g = end.function(t, y, p)
    (shift,), (speed,) = _change(g, t, y, p, 0.0, vector, seed), _change(g, t, y, p, 1.0, slope)
    return -shift / speed


def _change(
    values: Sequence[Term],
    t: Any,
    y: Sequence[Node],
    p: Any,
    dt: Term,
    dy: Sequence[Term],
    seed: str | None = None,
) -> list[Term]:
    """Return the change of `values` as t moves by dt, y by dy, and the parameter `seed` by one."""
    moved = [] if seed is None else [p[seed]]
    return directional(values, [t, *y, *moved], [dt, *dy, *[1.0] * len(moved)])


def _vectors(y: Sequence[Node], size: int, seeds: Seeds) -> list[Sequence[Node]]:
    return [y[size * i : size * (i + 1)] for i in range(1, 1 + len(seeds))]
