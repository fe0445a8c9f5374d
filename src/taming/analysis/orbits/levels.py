"""Maps whose starts are first moved onto a surface: their own section, or a level of the energy."""

from collections.abc import Sequence

from taming.algebra.graph import Term, floor, if_less
from taming.algebra.graph.derivatives import gradient
from taming.errors import InputError
from taming.support.arguments import finite_number
from taming.systems.builders.conditions import function_of
from taming.systems.builders.symbolic import Expression
from taming.systems.formula import Formula, Parameters, StateFunction
from taming.systems.system import Jump, Map, Phase, inheriting, require_system

_ROUNDS = 6  # Of Newton's method. Each squares a small distance from the surface.


class Level(Map):
    """A map whose starts `jumps` move onto a surface. `free` is the map without them."""

    def __init__(self, free: Map, jumps: Sequence[Jump], parameters: dict[str, float]) -> None:
        super().__init__(
            free.states, *jumps, *free.stages, parameters=parameters, angles=free.angles
        )
        self._free = free
        inheriting(self, free)

    @property
    def free(self) -> Map:
        return self._free.with_parameters(**{x: self.parameters[x] for x in self._free.parameters})


def on_level(
    system: Map, conserved: StateFunction | Expression, value: float, name: str = "energy"
) -> Map:
    """Return the map on one level of a quantity that it conserves. The level is a new parameter.

    The orbits of such a map come in families, with a multiplier of one along the family. On a
    level they are isolated, that multiplier is zero, and `name` can be continued like any other.
    A start is first moved to the level, and one too far away stops with "off the level".

    Args:
        system: A map, such as the return map of a conservative flow.
        conserved: A function f(t, y, p), such as `flow.quantity("energy")`, or an expression.
        value: The level.
        name: What the new parameter is called.
    """
    require_system(system, Map, "on_level")
    if name in (*system.states, *system.parameters):
        raise InputError(f"The map already has a {name!r}. Give the level another `name`.")
    quantity = system.formula(function_of(conserved, system.states), "A conserved quantity", 1)
    parameters = system.parameters | {name: finite_number(value, name)}

    def excess(t: Term, y: Sequence[Term], p: Parameters) -> list[Term]:
        return [quantity(t, y, p)[0] - p[name]]

    def near(t: Term, y: Sequence[Term], p: Parameters) -> Term:
        return 1e-9 * (1 + abs(p[name])) - abs(excess(t, y, p)[0])

    surfaces = [*_section(system), excess]
    move = _projection(surfaces, len(system.states), list(parameters))
    arrive = Jump(lambda t, y, p: y, requires={"off the level": near})
    return Level(system, [move, arrive], parameters)


def from_its_section(system: Map) -> Map:
    """Return a return map with its starts moved onto the section, and any other map as it is.

    A start just before the section crosses it at once, so a return map jumps across its own
    section, which is where Newton's method works.
    """
    # A hybrid system's first stage only chooses the mode.
    phase = closing_phase(system)
    is_plain = len(system.stages) == 1 or (phase and phase.switches)
    if not is_plain or isinstance(system, Level) or not (surfaces := _section(system)):
        return system
    move = _projection(surfaces, len(system.states), list(system.parameters))
    return Level(system, [move], system.parameters)


def closing_phase(system: Map) -> Phase | None:
    """Return the phase with which a map ends on a section, if it does."""
    last = system.stages[-1]
    return last if isinstance(last, Phase) and last.until else None


def _section(system: Map) -> list[StateFunction]:
    phase = closing_phase(system)
    if phase is None or phase.until is None or getattr(phase.until.function, "timed", False):
        return []
    function, period = phase.until.function, phase.until.period

    def distance(t: Term, y: Sequence[Term], p: Parameters) -> list[Term]:
        (g,) = function(t, y, p)
        return [g - period * floor(g / period + 0.5) if period else g]

    return [distance]


def _projection(surfaces: Sequence[StateFunction], size: int, names: Sequence[str]) -> Jump:
    """Return Newton's steps onto all surfaces. That onto each runs along those before it."""
    normals = [
        Formula(lambda t, y, p, f=f: gradient(f(t, y, p)[0], y), size, names)  # type: ignore[misc]
        for f in surfaces
    ]

    def move(t: Term, y: Sequence[Term], p: Parameters) -> Sequence[Term]:
        for _ in range(_ROUNDS):
            earlier: list[list[Term]] = []
            for surface, normal in zip(surfaces, normals, strict=True):
                way = normal(t, y, p)
                for other in earlier:
                    way = _less(way, other, _dot(way, other))
                y = _less(y, way, surface(t, y, p)[0])
                earlier.append(way)
        return y

    return Jump(move)


def _less(x: Sequence[Term], way: Sequence[Term], amount: Term) -> list[Term]:
    """Return x - amount way / |way|², or x where `way` vanishes."""
    square = _dot(way, way)
    share = amount / if_less(0.0, square, square, 1.0)
    return [a - share * b for a, b in zip(x, way, strict=True)]


def _dot(a: Sequence[Term], b: Sequence[Term]) -> Term:
    return sum(x * y for x, y in zip(a, b, strict=True))
