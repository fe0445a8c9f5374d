"""A system that was built in Python, as plain data from which it can be built again.

The data are its traced arithmetic, and no code. So a store can identify the study, resume it, draw
it and give its observables, and a worker can compute it, without the program that made the system.
"""

import dataclasses
import inspect
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from taming.algebra.graph import APPLY, Node, Op, Term
from taming.dynamics.compiled import Dynamics
from taming.dynamics.formulation import Formulation
from taming.errors import InputError
from taming.model.robot import Robot
from taming.systems.builders.biped import Walker
from taming.systems.builders.hybrid import Hybrid
from taming.systems.builders.lagrangian_flow import LagrangianFlow
from taming.systems.builders.mechanics import MechanicalFlow, Names
from taming.systems.builders.robot_flow import RobotFlow
from taming.systems.formula import Formula, Parameters
from taming.systems.system import Event, Flow, Guard, Jump, Map, Phase, Switch, System

FORMAT = 1

_CLASSES = (LagrangianFlow, MechanicalFlow, RobotFlow, Hybrid, Flow, Map)
_HYBRIDS = {"hybrid": Hybrid, "walker": Walker}
_RECORDS = {kind.__name__: kind for kind in (Event, Guard, Switch, Jump, Phase, Names)}
_ARITY = {op: len(inspect.signature(function).parameters) for op, function in APPLY.items()}


def to_data(system: System) -> dict[str, Any]:
    """Return all of `system` but its parameters' values, in JSON's types."""
    _require_plain(system)
    system.check_values(system.parameters)
    parts: dict[str, Any] = {"states": system.states, "angles": system.angles}
    if isinstance(system, MechanicalFlow):
        names = Names(system.coordinates, *map(system.labels, ("qd", "momenta")), system.angles)  # type: ignore[call-arg]
        kind, parts = "mechanism", {"names": names, "form": system.form}
        parts |= {"embedding": system.embedding, "bars": system.bars}
    elif isinstance(system, RobotFlow):  # Its robot assembles the starts.
        kind, parts = "robot", {"robot": system.robot.model_dump_json(), "angles": system.angles}
        parts |= {"bars": system.bars, "closing": system.closing}
    elif isinstance(system, Hybrid):
        kind = "walker" if isinstance(system, Walker) else "hybrid"
        parts |= {name: getattr(system, name) for name in Hybrid.PARTS}
    elif isinstance(system, Flow):
        kind = "flow"
    else:
        assert isinstance(system, Map)
        kind, parts = "map", parts | {"stages": system.stages, "forcing": system.forcing}
    if isinstance(system, Flow):
        parts |= {"rate": system.rate, "observables": system.observables}
        parts |= {"conservative": system.conservative, "period": system.period}
    parts |= {"positive": system.positive, "units": system.units}
    return {"format": FORMAT, "type": kind} | {key: _encoded(x) for key, x in parts.items()}


def from_data(data: Mapping[str, Any], parameters: Mapping[str, float]) -> Flow | Map:
    """Build the system that `to_data` described. It computes the same bits as the original."""
    if data.get("format") != FORMAT:
        raise InputError(
            f"this traced system has format {data.get('format')}, and only format {FORMAT} is "
            "known. Upgrade taming"
        )
    try:
        return _built({key: _decoded(x) for key, x in data.items() if key != "format"}, parameters)
    except (LookupError, TypeError, ValueError, AttributeError) as error:
        raise InputError(
            f"this traced system is damaged ({error}). Give run_study the system itself"
        ) from error


def _require_plain(system: System) -> None:
    """Refuse a subclass that would compute something else without its own methods."""
    base = next((kind for kind in _CLASSES if isinstance(system, kind)), None)
    if base is None:
        raise InputError(f"a study takes a Flow or a Map, not a {type(system).__name__}")
    for name, method in inspect.getmembers(base, inspect.isfunction):
        # A check of values only refuses, and a private method serves those that are public.
        if name.startswith(("_", "check_")) or getattr(type(system), name) is method:
            continue
        raise InputError(
            f"{type(system).__name__} has its own {name}, and a store keeps no code. Name a "
            'function that returns it, as system.name = "module:name"'
        )


def _built(parts: dict[str, Any], parameters: Mapping[str, float]) -> Flow | Map:
    kind, positive, units = map(parts.pop, ("type", "positive", "units"))
    system: Flow | Map
    if kind == "map":
        forcing = parts.pop("forcing")
        system = Map(parts.pop("states"), *parts.pop("stages"), parameters=parameters, **parts)
        system.forcing = forcing
    elif kind == "mechanism":
        bars = parts.pop("bars")
        system = MechanicalFlow(parameters=parameters, **parts)
        system.bars = bars
    elif kind == "robot":
        dynamics = Dynamics(Formulation(Robot.model_validate_json(parts.pop("robot"))))
        system = RobotFlow(dynamics, parameters=parameters, **parts)
    elif kind in _HYBRIDS:
        own = {name: parts.pop(name) for name in Hybrid.PARTS}
        system = _HYBRIDS[kind].restored(Flow(parameters=parameters, **parts), own)
    else:
        system = {"flow": Flow}[kind](parameters=parameters, **parts)
    system.positive, system.units = positive, units
    system.check_values(system.parameters)
    return system


def _encoded(value: Any) -> Any:
    """Return a formula, a record or a mapping as a table whose one key says which it is."""
    if isinstance(value, Formula):
        return {"Formula": _formula_data(value)}
    if dataclasses.is_dataclass(value):
        # Fields at their defaults are left out, so that a later version may add one.
        fields = {f.name: getattr(value, f.name) for f in dataclasses.fields(value)}
        given = {name: x for name, x in fields.items() if x not in (None, {}, ())}
        kind = next(x.__name__ for x in type(value).__mro__ if x in _RECORDS.values())
        return {kind: {name: _encoded(x) for name, x in given.items()}}
    if isinstance(value, Mapping):
        return {"Mapping": {key: _encoded(x) for key, x in value.items()}}
    if isinstance(value, list | tuple):
        return [*map(_encoded, value)]
    return value.item() if isinstance(value, np.generic) else value


def _decoded(value: Any) -> Any:
    if isinstance(value, list):
        return tuple(map(_decoded, value))
    if not isinstance(value, dict):
        return value
    ((kind, content),) = value.items()
    if kind == "Formula":
        return _formula(**content)
    parts = {key: _decoded(x) for key, x in content.items()}
    return parts if kind == "Mapping" else _RECORDS[kind](**parts)


def _formula_data(formula: Formula) -> dict[str, Any]:
    """Write each step like "mul #1 0.5". #i counts through t, y, the parameters and the steps."""

    def words(operands: Sequence[int | float]) -> str:
        return " ".join(f"#{x}" if isinstance(x, int) else repr(x) for x in operands)

    tape = formula.function.tape
    return {
        "size": formula.size,
        "names": list(formula.names),
        "shape": list(formula.shape),
        "steps": [f"{op.name.lower()} {words(operands)}" for op, operands in tape.steps],
        "results": words(tape.results),
    }


def _formula(
    size: int, names: list[str], shape: list[int], steps: list[str], results: str
) -> Formula:
    def body(t: Term, y: Sequence[Term], p: Parameters) -> Any:
        assert isinstance(t, Node)
        values = [t, *y, *(p[name] for name in names)]

        def terms(words: Sequence[str]) -> list[Term]:
            return [values[int(x[1:])] if x.startswith("#") else float(x) for x in words]

        for step in steps:
            name, *operands = step.split()
            if len(operands) != _ARITY[op := Op[name.upper()]]:
                raise ValueError(f"the step {step!r} has the wrong number of operands")
            values.append(t.graph.node(op, *terms(operands)))  # Folding again could change a bit.
        return np.array(terms(results.split()), object).reshape(shape)

    return Formula(body, size, names)
