"""Adaptive steps of DOP853 in every lane, each with a step size of its own."""

import math
from collections.abc import Sequence

from taming.algebra.graph import Node, Op, Term, if_less, reachable, sqrt
from taming.systems.formula import Formula, Parameters
from taming.systems.lanes import Program, choose, larger, less, smaller
from taming.systems.rotations import with_rotations
from taming.systems.tableau import DENSE, ERROR_3, ERROR_5, LAST, NODES, WEIGHTS

_SAFETY, _MOST_GROWTH, _MOST_SHRINKING = 0.75, 6.0, 0.2
_TINY = 1e-300
_INLINE = 150  # A rate of more operations is compiled once, and called by the stages.


class Stepper:
    """Writes the statements that advance y' = rate(t, y).

    Inside a step the state is z: y, followed by the cosines and sines that the rate needs.

    Attributes:
        t, y, slope: Where the lane stands, and the rate there.
        end: The time that no step passes.
        step, t_next, y_next, slope_next: The step being tried, and where it leads.
        size: That of the next step to try.
        accepted: The condition that the step just tried is good.
    """

    def __init__(self, program: Program, rate: Formula, p: Parameters, angles: Sequence[int]):
        self._program, self._p, self._angles, n = program, p, angles, len(rate)
        self._rotations, self._rate = with_rotations(rate)
        self.t, self.end, self.step, self.t_next, self.accepted, self.size = program.registers(6)
        self._z, self._z_next = (program.registers(len(self._rate)) for _ in range(2))
        self._arguments = program.registers(1 + len(self._rate))
        rates = self._rate(self._arguments[0], self._arguments[1:], p)
        self._needed = set(reachable(rates))
        # A rate that is a number needs no register, and adds nothing to the error.
        self._returned, *self._k = (
            [program.registers(1)[0] if isinstance(x, Node) else x for x in rates]
            for _ in range(1 + len(NODES))
        )
        self._call_rate = program.routine(_copy(self._returned, rates))
        self._polynomial = [program.registers(n) for _ in range(3 + len(DENSE))]
        self.y, self.y_next = self._z[:n], self._z_next[:n]
        self.slope, self.slope_next = self._k[0][:n], self._k[LAST][:n]

    def begin(self, t: Term, y: Sequence[Term], end: Term) -> None:
        """Start from (t, y), with the first step size of Hairer, Nørsett and Wanner (II.4)."""
        program = self._program
        program.set({self.t: t, self.end: end})
        self.move_to(y)
        weights = self._weights(self.y)
        size, speed = (_norm(x, weights) for x in (self.y, self.slope))
        probe = program.let(if_less(1e-5, smaller(size, speed), 0.01 * size / speed, 1e-6))
        self._evaluate(1, self.t + probe, _shifted(self._z, probe, self._k[0]))
        bend = _norm([b - a for a, b in zip(self.slope, self._k[1], strict=False)], weights) / probe
        fit = sqrt(sqrt(sqrt(0.01 / (larger(bend, speed) + _TINY))))
        first = larger(smaller(fit, 100 * probe), 1e-12 * abs(self.t))
        program.set({self.size: first})

    def move_to(self, y: Sequence[Term]) -> None:
        """Put the lane at another state, for one evaluation."""
        self._arrive(self.t, y)
        self._program.set(self._moves())

    def attempt(self) -> None:
        """Try a step in every lane."""
        t_next = smaller(self.t + self.size, self.end)
        self._program.scratch({self.t_next: t_next, self.step: t_next - self.t})
        inline = sum(x.op not in (Op.INPUT, Op.NEG) for x in self._needed) <= _INLINE
        for i in range(1, LAST):
            self._evaluate(i, self.time_at(NODES[i]), self._stage(i), inline)
        self._arrive(self.t_next, self._stage(LAST)[: len(self.y)], inline)

    def judge(self, running: Term, too_far: Term) -> None:
        """Accept the step where its error is within the tolerance, and choose the next size."""
        weights = self._weights([*map(larger, map(abs, self.y), map(abs, self.y_next))])
        fifth: Term = 0.0
        third: Term = 0.0
        for i, weight in enumerate(weights):  # State by state, so that few values are alive.
            high, low = (
                self._sum(e, total=0.0, states=[i])[0] * weight for e in (ERROR_5, ERROR_3)
            )
            fifth, third = fifth + high * high, third + low * low
        moving = max(1, sum(isinstance(x, Node) for x in self.slope))
        squared_error = (self.step * fifth) ** 2 / ((fifth + 0.01 * third) * moving + _TINY)
        usable = less(sum(map(abs, self.y_next)), math.inf) * (1 - too_far)
        squared_error = self._program.let(choose(usable, squared_error, math.inf))
        factor = _SAFETY / sqrt(sqrt(sqrt(sqrt(squared_error))))
        size = self.step * smaller(larger(factor, _MOST_SHRINKING), _MOST_GROWTH)
        accepted = running * less(squared_error, 1.0)
        self._program.scratch(
            {self.accepted: accepted, self.size: choose(running, size, self.size)}
        )

    @property
    def stalled(self) -> Term:
        """The condition that the step size has fallen to the resolution of time."""
        return 1 - less(1e-15 * abs(self.t) + _TINY, self.size)

    def commit(self) -> None:
        """Move to the end of the step, where it was accepted."""
        self._program.set([(self.t, self.t_next), *self._moves()], self.accepted)

    def interpolate(self) -> None:
        """Prepare `state_at`, for three more evaluations."""
        for i in range(LAST + 1, len(NODES)):
            self._evaluate(i, self.time_at(NODES[i]), self._stage(i))
        h, change = self.step, [b - a for a, b in zip(self.y, self.y_next, strict=True)]
        ends = list(zip(change, self.slope, self.slope_next, strict=True))
        rows = [
            change,
            [h * a - d for d, a, _ in ends],
            [2 * d - h * (a + b) for d, a, b in ends],
            *([h * x for x in self._sum(row, total=0.0)] for row in DENSE),
        ]
        for registers, row in zip(self._polynomial, rows, strict=True):
            self._program.scratch(zip(registers, row, strict=False))

    def time_at(self, s: Term) -> Term:
        return self.t + s * self.step

    def state_at(self, s: Term) -> list[Term]:
        """Return the state at the fraction `s` of the step."""
        total: list[Term] = [0.0] * len(self.y)
        for i, row in enumerate(reversed(self._polynomial)):
            total = [(x + c) * (1 - s if i % 2 else s) for x, c in zip(total, row, strict=True)]
        return _shifted(self.y, 1.0, total)

    def _stage(self, i: int) -> list[Term]:
        return _shifted(self._z, self.step, self._sum(WEIGHTS[i], total=NODES[i]))

    def _arrive(self, t: Term, y: Sequence[Term], inline: bool = False) -> None:
        z = [*y, *self._rotations(t, y, self._p)]
        self._program.scratch(zip(self._z_next, z, strict=True))
        self._evaluate(LAST, t, self._z_next, inline)

    def _moves(self) -> list[tuple[Node, Term]]:
        return _copy([*self._z, *self._k[0]], [*self._z_next, *self._k[LAST]])

    def _evaluate(self, stage: int, t: Term, z: Sequence[Term], inline: bool = False) -> None:
        if not inline:
            pairs = zip(self._arguments, [t, *z], strict=True)
            self._program.scratch(pair for pair in pairs if pair[0] in self._needed)
            self._call_rate()
        slope = self._rate(t, z, self._p) if inline else self._returned
        self._program.scratch(_copy(self._k[stage], slope))

    def _sum(
        self, weights: Sequence[float], total: float, states: Sequence[int] = ()
    ) -> list[Term]:
        """Return Σ weights[j] k[j]. `total` is the weights' exact sum, for constant rates."""
        return [
            sum(w * k[i] for w, k in zip(weights, self._k, strict=False))
            if isinstance(self._returned[i], Node)
            else total * self._returned[i]
            for i in states or range(len(self._returned))
        ]

    def _weights(self, y: Sequence[Term]) -> list[Term]:
        """Return 1 over each state's tolerance. An angle's does not grow with its turns."""
        strictness = self._program.named("1/tol")
        return [
            strictness if i in self._angles else strictness / (1 + abs(x)) for i, x in enumerate(y)
        ]


def _copy(target: Sequence[Term], source: Sequence[Term]) -> list[tuple[Node, Term]]:
    return [(a, b) for a, b in zip(target, source, strict=True) if isinstance(a, Node)]


def _shifted(y: Sequence[Term], h: Term, slope: Sequence[Term]) -> list[Term]:
    return [x + h * k for x, k in zip(y, slope, strict=True)]


def _squares(values: Sequence[Term], weights: Sequence[Term]) -> Term:
    return sum((x * w) ** 2 for x, w in zip(values, weights, strict=False))


def _norm(values: Sequence[Term], weights: Sequence[Term]) -> Term:
    return sqrt(_squares(values, weights) / len(weights))
