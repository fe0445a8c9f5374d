"""The life cycle of a lane, for any system: take a run, step it, and record how it ended."""

import math
from collections.abc import Callable, Sequence

from taming.algebra.graph import Term
from taming.compiler.lanes import MachineCode, Program, equal, less
from taming.systems.engine.tableau import LAST
from taming.systems.ensemble import Termination

# A lane's mode is one of these, or 1 + the code that its run has just ended with.
_RETIRED, _RUNNING, _IDLE = -2.0, -1.0, 0.0


def finite(values: Sequence[Term]) -> Term:
    return less(sum(map(abs, values)), math.inf)


class Job:
    """The run that a lane is busy with.

    Attributes:
        run: Its number.
        start, p: Its start and its parameters.
        left: How much of its span is still ahead, for progress bars.
    """

    def __init__(self, width: int, size: int, names: Sequence[str], reasons: Sequence[str]):
        self.program = program = Program(width)
        self.start, self._parameters = program.registers(size), program.constants(len(names))
        self.p = dict(zip(names, self._parameters, strict=True))
        self.run, self._mode, self.left = *program.registers(2), program.named("left")
        self.steps, self.attempts, self.evaluations = program.registers(3)
        self._reasons = reasons

    @property
    def running(self) -> Term:
        return equal(self._mode, _RUNNING)

    @property
    def completed(self) -> Term:
        return equal(self._mode, Termination.COMPLETED + 1)

    def stop(self, reason: Termination | str, where: Term = 1.0) -> None:
        """End the run, unless it has already ended."""
        self.stop_with(self.code(reason), where)

    def stop_with(self, code: Term, where: Term) -> None:
        self.program.set({self._mode: code + 1}, where * self.running)

    def code(self, reason: Termination | str) -> float:
        return float(self._reasons.index(reason) if isinstance(reason, str) else reason)

    def record(self, values: Sequence[Term]) -> None:
        """Append the run's number and `values` to the table "records"."""
        program, row = self.program, self.program.named("recorded")
        program.claim("recorded", row)
        program.write("records", row, [self.run, *values])

    def compile(
        self,
        begin: Callable[[], None],
        advance: Callable[[], None],
        result: Callable[[], Sequence[Term]],
        records: bool = False,
    ) -> MachineCode:
        """Return the machine. `result` gives the end time, energy, energy error and state.

        One that `records` leaves when their table is full, and goes on once that is emptied.
        """
        program, mode = self.program, self._mode

        def one_round() -> None:
            if records:
                with program.when(less(program.named("room") - 0.5, program.named("recorded"))):
                    program.leave_unless(0.0)
            with program.when(less(-0.5, mode)):
                with program.when(less(0.5, mode)):
                    tries = self.attempts
                    cost = [self.steps, tries - self.steps, self.evaluations + LAST * tries]
                    program.write("results", self.run, [mode - 1, *cost, *result()])
                self._take_next(begin)
                program.leave_unless(less(_RETIRED, mode))
            advance()

        return program.compile(one_round)

    def _take_next(self, begin: Callable[[], None]) -> None:
        program = self.program
        program.claim("taken", self.run)
        program.set({self._mode: _RETIRED, self.left: 0.0})
        with program.when(less(self.run, program.named("runs"))):
            program.read("starts", self.run, self.start)
            program.read("parameters", self.run * program.named("swept"), self._parameters)
            program.refresh()
            program.set(dict.fromkeys((self.steps, self.attempts, self.evaluations), 0.0))
            program.set({self._mode: _RUNNING})
            self.stop(Termination.INVALID_START, 1 - finite([*self.start, *self._parameters]))
            begin()
