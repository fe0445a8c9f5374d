"""Adaptive steps of DOP853 in every lane, each with a step size of its own."""

import math
from collections.abc import Callable, Sequence

from taming.algebra.graph import Node, Term, if_less, sqrt
from taming.systems.formula import Formula, Parameters
from taming.systems.lanes import Program, choose, larger, less, smaller
from taming.systems.tableau import DENSE, ERROR_3, ERROR_5, LAST, NODES, WEIGHTS

_SAFETY, _MOST_GROWTH, _MOST_SHRINKING = 0.8, 6.0, 0.2
_TINY = 1e-300


class Stepper:
    """Writes the statements that advance y' = rate(t, y).

    Attributes:
        t, y, slope: Where the lane stands, and the rate there.
        end: The time that no step passes.
        step, t_next, y_next, slope_next: The step being tried, and where it leads.
        accepted: The condition that the step just tried is good.
    """

    def __init__(self, program: Program, rate: Formula, p: Parameters, angles: Sequence[int]):
        self._program, self._angles, size = program, angles, len(rate)
        self.t, self.end, self.step, self.t_next, self.accepted = program.registers(5)
        self._size, self._growth, self._stage_t = program.registers(3)
        self.y, self.y_next, self._stage_y = (program.registers(size) for _ in range(3))
        rates = rate(self._stage_t, self._stage_y, p)
        # A rate that is a number needs no register, and adds nothing to the error.
        self._moving = [i for i, x in enumerate(rates) if isinstance(x, Node)]
        self._k = [self._vector(rates) for _ in NODES]
        self._rate = self._vector(rates)
        self._call_rate: Callable[[], None] = program.routine(self._copy(self._rate, rates))
        self._polynomial = [program.registers(size) for _ in range(3 + len(DENSE))]
        self.slope, self.slope_next = self._k[0], self._k[LAST]

    def begin(self, t: Term, y: Sequence[Term], end: Term) -> None:
        """Start from (t, y), with the first step size of Hairer, Nørsett and Wanner (II.4)."""
        program = self._program
        program.set([(self.t, t), (self.end, end), *zip(self.y, y, strict=True)])
        self.update_slope()
        weights = self._weights(self.y)
        size, speed = (_norm(x, weights) for x in (self.y, self.slope))
        probe = program.let(if_less(1e-5, smaller(size, speed), 0.01 * size / speed, 1e-6))
        self._evaluate(self.t + probe, _shifted(self.y, probe, self.slope))
        bend = _norm([b - a for a, b in zip(self.slope, self._rate, strict=True)], weights) / probe
        fit = sqrt(sqrt(sqrt(0.01 / (larger(bend, speed) + _TINY))))
        first = larger(smaller(fit, 100 * probe), 1e-12 * abs(self.t))
        program.set({self._size: first, self._growth: _MOST_GROWTH})

    def update_slope(self) -> None:
        """Evaluate the rate where the lane stands."""
        self._evaluate(self.t, self.y)
        self._program.set(self._copy(self.slope, self._rate))

    def attempt(self) -> None:
        """Try a step in every lane."""
        t_next = smaller(self.t + self._size, self.end)
        self._program.scratch({self.t_next: t_next, self.step: t_next - self.t})
        self._stages(range(1, LAST + 1))
        self._program.scratch(zip(self.y_next, self._stage_y, strict=True))

    def judge(self, running: Term, too_far: Term) -> None:
        """Accept the step where its error is within the tolerance, and choose the next size."""
        weights = self._weights([*map(larger, map(abs, self.y), map(abs, self.y_next))])
        fifth, third = (_squares(self._sum(e, exact=0.0), weights) for e in (ERROR_5, ERROR_3))
        spread = (fifth + 0.01 * third) * max(1, len(self._moving))
        squared_error = (self.step * fifth) ** 2 / (spread + _TINY)
        usable = less(sum(map(abs, self.y_next)), math.inf) * (1 - too_far)
        squared_error = choose(usable, squared_error, math.inf)
        factor = _SAFETY / sqrt(sqrt(sqrt(sqrt(squared_error))))
        factor = smaller(larger(factor, _MOST_SHRINKING), self._growth)
        good = less(squared_error, 1.0)
        self._program.scratch(
            {
                self.accepted: running * good,
                self._size: choose(running, self.step * factor, self._size),
                self._growth: choose(running, choose(good, _MOST_GROWTH, 1.0), self._growth),
            }
        )

    @property
    def stalled(self) -> Term:
        """The condition that the step size has fallen to the resolution of time."""
        return 1 - less(1e-15 * abs(self.t) + _TINY, self._size)

    def commit(self) -> None:
        """Move to the end of the step, where it was accepted."""
        moves = [(self.t, self.t_next), *zip(self.y, self.y_next, strict=True)]
        self._program.set([*moves, *self._copy(self.slope, self.slope_next)], self.accepted)

    def interpolate(self) -> None:
        """Prepare `state_at`, for three more evaluations."""
        self._stages(range(LAST + 1, len(NODES)))
        h, change = self.step, [b - a for a, b in zip(self.y, self.y_next, strict=True)]
        ends = list(zip(change, self.slope, self.slope_next, strict=True))
        rows = [
            change,
            [h * a - d for d, a, _ in ends],
            [2 * d - h * (a + b) for d, a, b in ends],
            *([h * x for x in self._sum(row, exact=0.0)] for row in DENSE),
        ]
        for registers, row in zip(self._polynomial, rows, strict=True):
            self._program.scratch(zip(registers, row, strict=True))

    def time_at(self, s: Term) -> Term:
        return self.t + s * self.step

    def state_at(self, s: Term) -> list[Term]:
        """Return the state at the fraction `s` of the step."""
        total: list[Term] = [0.0] * len(self.y)
        for i, row in enumerate(reversed(self._polynomial)):
            total = [(x + c) * (1 - s if i % 2 else s) for x, c in zip(total, row, strict=True)]
        return _shifted(self.y, 1.0, total)

    def _stages(self, stages: range) -> None:
        for i in stages:
            # The last evaluation is filed by the statement that prepares the next.
            filed = self._copy(self._k[i - 1], self._rate) if i > stages.start else []
            k = [*self._k[: i - 1], self._rate if filed else self._k[i - 1]]
            y = _shifted(self.y, self.step, self._sum(WEIGHTS[i], NODES[i], k))
            self._evaluate(self.time_at(NODES[i]), y, filed)
        self._program.scratch(self._copy(self._k[stages[-1]], self._rate))

    def _evaluate(self, t: Term, y: Sequence[Term], also: Sequence[tuple[Node, Term]] = ()) -> None:
        self._program.scratch([(self._stage_t, t), *zip(self._stage_y, y, strict=True), *also])
        self._call_rate()

    def _sum(
        self, weights: Sequence[float], exact: float, k: Sequence[Sequence[Term]] = ()
    ) -> list[Term]:
        """Return Σ weights[j] k[j]. `exact` is the weights' sum, for rates that are numbers."""
        return [
            sum(w * stage[i] for w, stage in zip(weights, k or self._k, strict=False))
            if isinstance(rate, Node)
            else exact * rate
            for i, rate in enumerate(self._rate)
        ]

    def _weights(self, y: Sequence[Term]) -> list[Term]:
        """Return 1 over each state's tolerance. An angle's does not grow with its turns."""
        strictness = self._program.named("1/tol")
        return [
            strictness if i in self._angles else strictness / (1 + abs(x)) for i, x in enumerate(y)
        ]

    def _vector(self, rates: Sequence[Term]) -> list[Term]:
        return [self._program.registers(1)[0] if isinstance(x, Node) else x for x in rates]

    @staticmethod
    def _copy(target: Sequence[Term], source: Sequence[Term]) -> list[tuple[Node, Term]]:
        return [(a, b) for a, b in zip(target, source, strict=True) if isinstance(a, Node)]


def _shifted(y: Sequence[Term], h: Term, slope: Sequence[Term]) -> list[Term]:
    return [x + h * k for x, k in zip(y, slope, strict=True)]


def _squares(values: Sequence[Term], weights: Sequence[Term]) -> Term:
    return sum((x * w) ** 2 for x, w in zip(values, weights, strict=True))


def _norm(values: Sequence[Term], weights: Sequence[Term]) -> Term:
    return sqrt(_squares(values, weights) / len(values))
