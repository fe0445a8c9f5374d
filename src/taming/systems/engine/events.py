"""Event detection: finds the crossings of a surface within one step of the integrator."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from taming.algebra.graph import Node, Term, floor, if_less
from taming.algebra.graph.derivatives import directional
from taming.compiler.lanes import Program, choose, larger, less, smaller
from taming.systems.engine.dop853 import Stepper
from taming.systems.engine.lookout import magnitude
from taming.systems.formula import Parameters
from taming.systems.system import Event

MOST_PIECES = 128
"""How many pieces of one step are searched. Each holds at most two crossings."""

_MOST_ITERATIONS = 60
_NARROWEST = 2.0**-12  # of a step
_FLAT = 1e-10  # A function that changes by less than this may be mere rounding.


class EventTracker:
    """Writes the statements that follow one event's function g from step to step."""

    def __init__(self, program: Program, stepper: Stepper, event: Event, p: Parameters) -> None:
        self._program, self._stepper, self._event, self._p = program, stepper, event, p
        self._g, self._rate, self._g_next, self._rate_next, self._speed = program.registers(5)
        stepper.look_out_for(event.function)

    def begin(self) -> None:
        g, rate = self._measure()
        self._program.set(
            {self._g: choose(self._on_surface(), self._level(g), g), self._rate: rate}
        )

    def look_ahead(self) -> None:
        g, rate = self._measure(ahead=True)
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
        (first, last), h = self._ends, self._stepper.step
        piece = _Piece(first, last, h * self._rate, h * self._rate_next)
        return larger(self._crosses(first, last), piece.near * larger(piece.turns, piece.is_bent))

    @property
    def speed(self) -> Term:
        """How fast g moved at the last noted crossing, relative to the size of its terms."""
        return self._speed

    def note_speed(self, s: Node, where: Term) -> None:
        """Keep how fast g moves at the fraction `s` of the step."""
        stepper, (slope,) = self._stepper, directional([self._at(s)], [s], [1.0])
        scale = 1 + 10 * magnitude(self._value(stepper.t, stepper.y), [stepper.t, *stepper.y])
        self._program.set({self._speed: abs(slope) / (stepper.step * scale)}, where)

    @contextmanager
    def crossings(self) -> Iterator[Node]:
        """Repeat the statements inside for each crossing, given as a fraction of the step.

        The step is searched piece by piece. Near zero, a piece is halved until g is almost a
        parabola on it, and so turns at most once.
        """
        program, (first, last), h = self._program, self._ends, self._stepper.step
        with program.when(self.suspect):
            level = program.let(self._level(0.5 * (self._g + self._g_next)))
            a, g_a, rate_a = map(program.let, (0.0, first, h * self._rate))
            b, g_b, rate_b = map(program.let, (1.0, last, h * self._rate_next))
            left = program.let(float(MOST_PIECES))
            with program.loop(less(a, 1.0)):
                width = program.let(b - a)
                piece = _Piece(g_a, g_b, width * rate_a, width * rate_b)
                middle = self._at(a + 0.5 * width) - level
                split = program.let(
                    piece.is_wavy(middle) * less(_NARROWEST, width) * less(1.5, left)
                )
                with program.when(1 - split):
                    with self._crossings_in(piece, a, b, level) as s:
                        yield s
                    program.set({a: b, g_a: g_b, rate_a: rate_b})
                ahead = smaller(a + width * choose(split, 0.5, 2.0), 1.0)
                program.set({b: choose(less(2.5, left), ahead, 1.0), left: left - 1})
                with program.when(less(a, 1.0)):
                    g, inside = self._at(b), less(b, 1.0)
                    rate = choose(inside, directional([g], [b], [1.0])[0], h * self._rate_next)
                    program.set({g_b: choose(inside, g - level, last), rate_b: rate})

    @contextmanager
    def _crossings_in(self, piece: "_Piece", start: Term, end: Term, level: Term) -> Iterator[Node]:
        program, stepper, condition = self._program, self._stepper, self._event.when
        a, b, g_a, g_b = map(program.let, (start, end, piece.first, piece.last))
        # Where g turns, each side of the turn is searched: it may cross and come back.
        with program.when(piece.near * piece.turns):
            ends = (start, end, piece.first_slope, piece.last_slope)
            turn = _root(program, lambda s: directional([self._at(s)], [s], [1.0])[0], *ends)
            peak = self._at(turn) - level
            # A run that leaves the surface along its tangent may first dip in by mere rounding.
            still_on = less(larger(1e100 * abs(g_a), 1e20 * abs(peak)), 1.0)
            program.set({b: turn, g_b: choose(still_on, g_a, peak)})
        with program.loop(less(a, end)):
            with program.when(self._crosses(g_a, g_b)):
                s = _root(program, lambda s: self._at(s) - level, a, b, g_a, g_b)
                if condition is None:
                    yield s
                else:
                    (margin,) = condition(stepper.time_at(s), stepper.state_at(s), self._p)
                    with program.when(less(0.0, margin)):
                        yield s
            program.set({a: b, g_a: g_b, b: end, g_b: piece.last})

    @property
    def _ends(self) -> tuple[Term, Term]:
        level = self._level(0.5 * (self._g + self._g_next))
        return self._g - level, self._g_next - level

    def _on_surface(self, slack: Term = 0.0) -> Term:
        """A run that starts from an earlier crossing lies on either side of it, by rounding."""
        g, rate = self._measure()
        level = self._level(g)
        blur = 1e-10 * abs(rate) * self._stepper.size + 1e-15 * abs(level) + slack
        return less(abs(g - level), blur)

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

    def _measure(self, ahead: bool = False) -> tuple[Term, Term]:
        """Return g and its rate at the present state, or at the end of the trial step."""
        x = self._stepper
        t, y, slope = (x.t_next, x.y_next, x.slope_next) if ahead else (x.t, x.y, x.slope)
        g = self._value(t, y)
        return g, directional([g], [t, *y], [1.0, *slope])[0]


class GuardTracker(EventTracker):
    """Follows a transition's guard, which a run that lies on its surface may be about to cross.

    A ball that lies on the floor must not sink through it, although g never was positive. So such
    a guard is armed: g counts as just short of zero.
    """

    def __init__(self, program: Program, stepper: Stepper, event: Event, p: Parameters) -> None:
        super().__init__(program, stepper, event, p)
        self._g_before, self._passed = program.registers(2)

    @property
    def residual(self) -> Term:
        """How far from the surface the present state is."""
        g, _ = self._measure()
        return abs(g - self._level(g))

    def commit(self) -> None:
        self._program.scratch({self._g_before: self._g})
        super().commit()

    def arrive(self, fired: Term) -> None:
        """Note, before a transition's reset, whether the run has then gone through this surface.

        It has not if it was to cross it at the same moment, but another transition came first.
        """
        stepper, way, condition = self._stepper, self._event.direction, self._event.when
        g, rate = self._measure()
        margin = 1.0 if condition is None else condition(stepper.t, stepper.y, self._p)[0]
        waiting = (1 - fired) * less(0.0, margin) * less(way * (self._g_before - self._level(g)), 0)
        self._program.set({self._passed: less(0.0, way * rate) * (1 - waiting)})

    def arm(self, slack: Term = 0.0, after_transition: bool = False) -> None:
        """Arm the guard if the run is on its surface, unless it is just going on from there."""
        way, level = self._event.direction, self._level(self._g)
        going_on = self._passed * less(0.0, way * self._rate) if after_transition else 0.0
        short = level - way * (1e-15 * abs(level) + 1e-150)
        on_surface = self._on_surface(slack + 1e-150)
        self._program.set({self._g: choose(going_on, level, short)}, on_surface)


class _Piece:
    """A part of a step, by g at its ends, and by the slopes of g there over the whole part."""

    def __init__(self, first: Term, last: Term, first_slope: Term, last_slope: Term) -> None:
        self.first, self.last = first, last
        self.first_slope, self.last_slope = first_slope, last_slope
        self._reach = larger(abs(first_slope), abs(last_slope))

    @property
    def near(self) -> Term:
        return less(smaller(abs(self.first), abs(self.last)), self._reach)

    @property
    def turns(self) -> Term:
        return less(self.first_slope * self.last_slope, 0.0)

    @property
    def is_bent(self) -> Term:
        """The condition that no parabola fits the ends. A cubic that turns twice is off by 1/6."""
        misfit = self.last - self.first - 0.5 * (self.first_slope + self.last_slope)
        return less(0.1 * self._reach + _FLAT, abs(misfit))

    def is_wavy(self, middle: Term) -> Term:
        """The condition that g may turn twice near zero, given its value in the middle."""
        expected = 0.5 * (self.first + self.last) + 0.125 * (self.first_slope - self.last_slope)
        surprise = less(0.02 * self._reach + _FLAT, abs(middle - expected))
        return self.near * larger(self.is_bent, surprise)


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
