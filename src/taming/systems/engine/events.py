"""Event detection: finds the crossings of a surface within one step of the integrator."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from taming.algebra.graph import Node, Term, floor, if_less
from taming.algebra.graph.derivatives import directional
from taming.compiler.lanes import Program, choose, larger, less, smaller
from taming.systems.engine.dop853 import Stepper
from taming.systems.formula import Parameters
from taming.systems.system import Event

_MOST_ITERATIONS = 60


class EventTracker:
    """Writes the statements that follow one event's function g from step to step."""

    def __init__(self, program: Program, stepper: Stepper, event: Event, p: Parameters) -> None:
        self._program, self._stepper, self._event, self._p = program, stepper, event, p
        self._g, self._rate, self._g_next, self._rate_next = program.registers(4)

    def begin(self) -> None:
        stepper = self._stepper
        g, rate = self._measure(stepper.t, stepper.y, stepper.slope)
        # A run that starts from an earlier crossing lies on either side of it, by rounding.
        level = self._level(g)
        on_surface = less(abs(g - level), 1e-10 * abs(rate) * stepper.size + 1e-15 * abs(level))
        self._program.set({self._g: choose(on_surface, level, g), self._rate: rate})

    def look_ahead(self) -> None:
        stepper = self._stepper
        g, rate = self._measure(stepper.t_next, stepper.y_next, stepper.slope_next)
        self._program.scratch({self._g_next: g, self._rate_next: rate})

    def commit(self) -> None:
        moves = {self._g: self._g_next, self._rate: self._rate_next}
        self._program.set(moves, self._stepper.accepted)

    @property
    def too_far(self) -> Term:
        """The condition that the step is long enough to pass two multiples of the period."""
        if self._event.period is None:
            return 0.0
        speed = larger(abs(self._rate), abs(self._rate_next))
        return less(0.4, speed * self._stepper.step)

    @property
    def suspect(self) -> Term:
        """The condition that the step may hold a crossing."""
        return larger(self._crosses(*self._ends), self._grazes)

    @contextmanager
    def crossings(self) -> Iterator[Node]:
        """Repeat the statements inside for each crossing, given as a fraction of the step."""
        program, (first, last) = self._program, self._ends
        with program.when(self.suspect):
            level = program.let(self._level(0.5 * (self._g + self._g_next)))
            a, b, g_a, g_b = map(program.let, (0.0, 1.0, first, last))
            # Where g turns, each side of the turn is searched: it may cross and come back.
            with program.when(self._grazes):
                ends = (0.0, 1.0, self._rate, self._rate_next)
                turn = _root(program, lambda s: directional([self._at(s)], [s], [1.0])[0], *ends)
                program.set({b: turn, g_b: self._at(turn) - level})
            with program.loop(less(a, 1.0)):
                with program.when(self._crosses(g_a, g_b)):
                    yield _root(program, lambda s: self._at(s) - level, a, b, g_a, g_b)
                program.set({a: b, g_a: g_b, b: 1.0, g_b: last})

    @property
    def _ends(self) -> tuple[Term, Term]:
        level = self._level(0.5 * (self._g + self._g_next))
        return self._g - level, self._g_next - level

    @property
    def _grazes(self) -> Term:
        reach = self._stepper.step * larger(abs(self._rate), abs(self._rate_next))
        near = less(smaller(*map(abs, self._ends)), reach)
        return if_less(self._rate * self._rate_next, 0.0, near, 0.0)

    def _crosses(self, before: Term, after: Term) -> Term:
        up = if_less(before, 0.0, if_less(after, 0.0, 0.0, 1.0), 0.0)
        down = if_less(0.0, before, if_less(0.0, after, 0.0, 1.0), 0.0)
        return {1: up, -1: down, 0: up + down}[self._event.direction]

    def _level(self, g: Term) -> Term:
        return 0.0 if self._event.period is None else floor(g + 0.5)

    def _value(self, t: Term, y: Sequence[Term]) -> Term:
        """Return g, in periods if it has one, so that its zeros are exactly the whole numbers."""
        (g,) = self._event.function(t, y, self._p)
        return g / (self._event.period or 1.0)  # type: ignore[no-any-return]

    def _at(self, s: Term) -> Term:
        return self._value(self._stepper.time_at(s), self._stepper.state_at(s))

    def _measure(self, t: Node, y: Sequence[Node], slope: Sequence[Term]) -> tuple[Term, Term]:
        g = self._value(t, y)
        return g, directional([g], [t, *y], [1.0, *slope])[0]


def _root(
    program: Program, function: Callable[[Node], Term], a: Term, b: Term, f_a: Term, f_b: Term
) -> Node:
    """Return where `function` is zero between a and b: by Newton's method, or else by halving."""
    secant = smaller(a + (b - a) * f_a / (f_a - f_b), b)  # Or b, where f has no value there.
    s, low, high, left = map(program.let, (secant, a, b, float(_MOST_ITERATIONS)))
    with program.loop(less(0.0, left)):
        f = function(s)
        newton = s - f / directional([f], [s], [1.0])[0]
        before = less(0.0, f * f_a)
        new_low, new_high = choose(before, s, low), choose(before, high, s)
        # Newton's method doubles the digits, so a move this small leaves only rounding.
        close = less(abs(newton - s), 1e-9)
        inside = less(new_low, newton) * less(newton, new_high)
        guess = choose(inside, newton, choose(close, s, 0.5 * (new_low + new_high)))
        program.set({s: guess, low: new_low, high: new_high, left: choose(close, 0.0, left - 1)})
    return s
