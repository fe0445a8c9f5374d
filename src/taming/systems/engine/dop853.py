"""Adaptive steps of DOP853 in every lane, each with a step size of its own.

Within a step, the cosines and sines that the rate needs are carried as extra states, which obey
their own differential equations. They are then computed once for each step, not for each stage.
"""

import math
from collections.abc import Callable, Sequence
from functools import partial

from taming.algebra.graph import APPLY, Node, Op, Term, cos, if_less, reachable, sin, sqrt
from taming.algebra.graph.derivatives import directional
from taming.compiler.lanes import Program, choose, larger, less, smaller
from taming.systems.engine.lookout import longest_step
from taming.systems.engine.tableau import DENSE, ERROR_3, ERROR_5, LAST, NODES, WEIGHTS
from taming.systems.formula import Formula, Parameters, StateFunction

_SAFETY, _MOST_GROWTH, _MOST_SHRINKING = 0.75, 6.0, 0.2
_TINY = 1e-300
_INLINE = 160  # A rate of more operations and states is compiled once, and called by the stages.

_SMOOTH = {Op.INPUT, Op.NEG, Op.ADD, Op.SUB, Op.MUL}


class Stepper:
    """Writes the statements that advance y' = rate(t, y).

    Inside a step the state is z: y, followed by the cosines and sines that the rate needs.

    Attributes:
        t, y, slope: The lane's time and state, and the rate there.
        end: The end time, which no step passes.
        step, t_next, y_next, slope_next: The trial step's size, and its end time, state and rate.
        size: The next trial step size [s].
        accepted: The condition that the step just tried is good.
    """

    def __init__(self, program: Program, rate: Formula, p: Parameters, angles: Sequence[int]):
        self._program, self._p, self._angles, n = program, p, angles, len(rate)
        self._plain_rate, self._events = rate, list[StateFunction]()
        self._clipped: Term = 0.0  # The condition that the lookout has shortened the trial step.
        self._rotations, self._rate = with_rotations(rate)
        self.t, self.end, self.step, self.t_next, self.accepted, self.size = program.registers(6)
        vectors = (program.registers(len(self._rate)) for _ in range(4 + len(NODES)))
        self._z, self._z_next, self._argument, self._returned, *self._k = vectors
        (self._time,) = program.registers(1)
        rates = self._rate(self._time, self._argument, p)
        self._call_rate = program.routine(zip(self._returned, rates, strict=True))
        operations = sum(x.op not in (Op.INPUT, Op.NEG) for x in reachable(rates))
        self._inline = operations + len(rates) <= _INLINE
        self._moving = max(1, sum(isinstance(x, Node) for x in rates[:n]))
        self._errors = [program.registers(n) for _ in range(2)]
        self._polynomial = [program.registers(n) for _ in range(3 + len(DENSE))]
        self.y, self.y_next = self._z[:n], self._z_next[:n]
        self.slope, self.slope_next = self._k[0][:n], self._k[LAST][:n]

    def look_out_for(self, event: StateFunction) -> None:
        """Let no step pass over a feature of this function, as none does over one of the rate."""
        self._events.append(event)

    def begin(self, t: Term, y: Sequence[Term], end: Term) -> None:
        """Start from (t, y), with the first step size of Hairer, Nørsett and Wanner (II.4)."""
        program = self._program
        program.set({self.t: t, self.end: end})
        self.move_to(y)
        weights = self._weights(self.y)
        size, speed = (_norm(x, weights) for x in (self.y, self.slope))
        probe = program.let(if_less(1e-5, smaller(size, speed), 0.01 * size / speed, 1e-6))
        self._evaluate(1, self.t + probe, lambda z, k: z + probe * k, self._z, self._k[0])
        bend = _norm([b - a for a, b in zip(self.slope, self._k[1], strict=False)], weights) / probe
        fit = sqrt(sqrt(sqrt(0.01 / (larger(bend, speed) + _TINY))))
        program.set({self.size: larger(smaller(fit, 100 * probe), 1e-12 * abs(self.t))})

    def move_to(self, y: Sequence[Term]) -> None:
        """Put the lane at another state, for one evaluation."""
        self._program.scratch(zip(self.y_next, y, strict=True))
        self._arrive(self.t)
        self._advance(1.0)

    def attempt(self) -> None:
        """Try a step in every lane."""
        size = smaller(self.size, self._program.named("max_step"))
        if isinstance(limit := self._longest_step(), Node):
            limit = self._program.let(limit)
            size, self._clipped = smaller(limit, size), less(limit, self.size)
        t_next = smaller(self.t + size, self.end)
        self._program.scratch({self.t_next: t_next, self.step: t_next - self.t})
        for i in range(1, LAST):
            self._stage(i, self._inline)
        self._program.scratch_each(self.y_next, partial(self._moved, LAST), self._z, *self._k)
        self._arrive(self.t_next, self._inline)

    def judge(self, running: Term, too_far: Term) -> None:
        """Accept the step where its error is within the tolerance, and choose the next size."""
        program = self._program
        for error, row in zip(self._errors, (ERROR_5, ERROR_3), strict=True):
            program.scratch_each(error, partial(_combined, row), *self._k)
        weights = self._weights([*map(larger, map(abs, self.y), map(abs, self.y_next))])
        fifth, third = (_squares(error, weights) for error in self._errors)
        squared = (self.step * fifth) ** 2 / ((fifth + 0.01 * third) * self._moving + _TINY)
        usable = less(sum(map(abs, self.y_next)), math.inf) * (1 - too_far)
        # A step over a break is as short as time allows, so no shorter one could be better.
        squared = choose(self._clipped * less(self.step, 1e-13 * abs(self.t)), 0.0, squared)
        squared = program.let(choose(usable, squared, math.inf))
        factor = _SAFETY / sqrt(sqrt(sqrt(sqrt(squared))))
        size = self.step * smaller(larger(factor, _MOST_SHRINKING), _MOST_GROWTH)
        size = choose(self._clipped * less(_MOST_GROWTH, factor), larger(size, self.size), size)
        accepted = running * less(squared, 1.0)
        program.scratch({self.accepted: accepted, self.size: choose(running, size, self.size)})

    @property
    def stalled(self) -> Term:
        """The condition that the step size has fallen to the resolution of time."""
        return 1 - less(1e-15 * abs(self.t) + _TINY, self.size)

    def commit(self) -> None:
        """Move to the end of the step, where it was accepted."""
        self._program.set({self.t: self.t_next}, self.accepted)
        self._advance(self.accepted)

    def interpolate(self) -> None:
        """Prepare `state_at`, for three more evaluations."""
        for i in range(LAST + 1, len(NODES)):
            self._stage(i)
        h, each = self.step, self._program.scratch_each
        change, first, second, *higher = self._polynomial
        each(change, lambda a, b: b - a, self.y, self.y_next)
        each(first, lambda d, a: h * a - d, change, self.slope)
        each(second, lambda d, a, b: 2 * d - h * (a + b), change, self.slope, self.slope_next)
        for registers, row in zip(higher, DENSE, strict=True):
            each(registers, lambda *k, row=row: h * _combined(row, *k), *self._k)

    def time_at(self, s: Term) -> Term:
        return self.t + s * self.step

    def state_at(self, s: Term) -> list[Term]:
        """Return the state at the fraction `s` of the step."""
        total: list[Term] = [0.0] * len(self.y)
        for i, row in enumerate(reversed(self._polynomial)):
            total = [(x + c) * (1 - s if i % 2 else s) for x, c in zip(total, row, strict=True)]
        return [y + change for y, change in zip(self.y, total, strict=True)]

    def _longest_step(self) -> Term:
        t, y, p = self.t, self.y, self._p
        events = [g for event in self._events for g in event(t, y, p)]
        return longest_step(t, y, self._plain_rate(t, y, p), self.slope, events, self.size)

    def _moved(self, stage: int, z: Term, *k: Term) -> Term:
        return z + self.step * _combined(WEIGHTS[stage], *k)

    def _stage(self, i: int, inline: bool = False) -> None:
        state = partial(self._moved, i)
        self._evaluate(i, self.time_at(NODES[i]), state, self._z, *self._k, inline=inline)

    def _arrive(self, t: Term, inline: bool = False) -> None:
        """Complete z_next from y_next, and evaluate the rate there."""
        rotations = self._rotations(t, self.y_next, self._p)
        self._program.scratch(zip(self._z_next[len(self.y) :], rotations, strict=True))
        self._evaluate(LAST, t, lambda z: z, self._z_next, inline=inline)

    def _advance(self, where: Term) -> None:
        mask = self._program.mask(where)
        for now, then in ((self._z, self._z_next), (self._k[0], self._k[LAST])):
            self._program.scratch_each(now, partial(choose, mask), then, now)

    def _evaluate(
        self,
        stage: int,
        t: Term,
        state: Callable[..., Term],
        *sources: Sequence[Node],
        inline: bool = False,
    ) -> None:
        """Put into k[stage] the rate at t and at the z whose entries `state` makes of `sources`."""
        program, k = self._program, self._k[stage]
        if inline:
            program.scratch(zip(k, self._rate(t, [*map(state, *sources)], self._p), strict=True))
            return
        program.scratch({self._time: t})
        program.scratch_each(self._argument, state, *sources)
        self._call_rate()
        program.scratch_each(k, lambda x: x, self._returned)

    def _weights(self, y: Sequence[Term]) -> list[Term]:
        """Return 1 over each state's tolerance. An angle's does not grow with its turns."""
        strictness = self._program.named("1/tol")
        return [
            strictness if i in self._angles else strictness / (1 + abs(x)) for i, x in enumerate(y)
        ]


def _combined(weights: Sequence[float], *k: Term) -> Term:
    return sum(w * x for w, x in zip(weights, k, strict=False))


def _squares(values: Sequence[Term], weights: Sequence[Term]) -> Term:
    return sum((x * w) ** 2 for x, w in zip(values, weights, strict=True))


def _norm(values: Sequence[Term], weights: Sequence[Term]) -> Term:
    return sqrt(_squares(values, weights) / len(weights))


def with_rotations(rate: Formula) -> tuple[Formula, Formula]:
    """Return the formula of a cosine and a sine for each angle, and the rate of y and those."""
    size = len(rate)

    def rotations(t: Term, y: Sequence[Node], p: Parameters) -> list[Term]:
        return [f(u) for u in _angles(rate(t, y, p), [t, *y]) for f in (cos, sin)]

    def extended(t: Term, z: Sequence[Node], p: Parameters) -> list[Term]:
        y, c, s = z[:size], z[size::2], z[size + 1 :: 2]
        slope = rate(t, y, p)
        angles = _angles(slope, [t, *y])
        values: dict[Term, Term] = {}
        for u, cos_u, sin_u in zip(angles, c, s, strict=True):
            values |= {cos(u): cos_u, sin(u): sin_u}
        for node in reachable(slope):
            if node not in values and node.op is not Op.INPUT:
                values[node] = APPLY[node.op](*(values.get(x, x) for x in node.args))
        slope = [values.get(x, x) for x in slope]
        speeds = directional(angles, [t, *y], [1.0, *slope])  # type: ignore[list-item]
        return slope + [x for w, a, b in zip(speeds, c, s, strict=True) for x in (-b * w, a * w)]

    exact = Formula(rotations, size, rate.names)
    return exact, Formula(extended, size + len(exact), rate.names)


def _angles(slope: Sequence[Term], moving: Sequence[Term]) -> list[Term]:
    """Return the arguments of sines and cosines that are polynomials in time and the state."""
    varying = set(moving)
    rough: set[Term] = set()
    angles: dict[Term, None] = {}
    for node in reachable(slope):
        if varying.isdisjoint(node.args):
            continue
        varying.add(node)
        if node.op in (Op.SIN, Op.COS) and node.args[0] not in rough:
            angles[node.args[0]] = None
        if node.op not in _SMOOTH or not rough.isdisjoint(node.args):
            rough.add(node)
    return list(angles)
