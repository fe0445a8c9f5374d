"""The life cycle of a lane, for any system: take a run, step it, and record how it ended."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager

from taming.algebra.graph import Node, Term
from taming.compiler.lanes import MachineCode, Program, equal, larger, less
from taming.systems.engine.dop853 import Stepper
from taming.systems.engine.events import EventTracker
from taming.systems.engine.tableau import LAST, NODES
from taming.systems.ensemble import Termination
from taming.systems.formula import Formula
from taming.systems.system import Event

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

    def compile(
        self,
        begin: Callable[[], None],
        advance: Callable[[], None],
        result: Callable[[], Sequence[Term]],
    ) -> MachineCode:
        """Return the machine. `result` gives the end time, energy, energy error and state."""
        program, mode = self.program, self._mode

        def one_round() -> None:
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


class FlowSegment:
    """A stretch of one flow, which goes on until its end time or a terminal event.

    Attributes:
        reach: The fraction of the step that lies before the first terminal event.
        hit: 1 + the code of that event, or 0.
    """

    def __init__(
        self, job: Job, rate: Formula, angles: Sequence[int], terminal: Mapping[float, Event]
    ) -> None:
        self._job, self._program = job, job.program
        self.stepper = Stepper(job.program, rate, job.p, angles)
        self.reach, self.hit, self._limit = job.program.registers(3)
        self._watches: list[EventTracker] = []
        self._terminal = [(code, self.watch(event)) for code, event in terminal.items()]

    def watch(self, event: Event) -> EventTracker:
        self._watches.append(EventTracker(self._program, self.stepper, event, self._job.p))
        return self._watches[-1]

    def begin(self, t: Term, y: Sequence[Term], end: Term) -> None:
        job = self._job
        self.stepper.begin(t, y, end)
        limit = job.attempts + self._program.named("max_steps")
        self._program.set({job.evaluations: job.evaluations + 2, self._limit: limit, self.hit: 0.0})
        for watch in self._watches:
            watch.begin()

    @contextmanager
    def step(self, running: Node, needs_output: Term = 0.0) -> Iterator[None]:
        """Take a step. The body runs in lanes whose step contains an event, or `needs_output`.

        They may read the step through `stepper.state_at`, up to `reach`, and may `cut` it short.
        """
        program, stepper, job = self._program, self.stepper, self._job
        too_far: Term = 0.0
        stepper.attempt()
        for watch in self._watches:
            watch.look_ahead()
            too_far, needs_output = (
                larger(too_far, watch.too_far),
                larger(needs_output, watch.suspect),
            )
        stepper.judge(running, too_far)
        with program.when(stepper.accepted * needs_output):
            stepper.interpolate()
            extra = len(NODES) - LAST - 1
            program.set({self.reach: 1.0, job.evaluations: job.evaluations + extra})
            for code, watch in self._terminal:
                with watch.crossings() as s:
                    self.cut(s, code, where=larger(less(s, self.reach), less(self.hit, 0.5)))
            yield
            self._end_at_event()
        stepper.commit()
        for watch in self._watches:
            watch.commit()
        counts = {job.steps: job.steps + stepper.accepted, job.attempts: job.attempts + running}
        program.scratch(counts)

    def cut(self, s: Term, code: float, where: Term) -> None:
        """End the segment at the fraction `s` of this step."""
        self._program.set({self.reach: s, self.hit: code + 1}, where)

    @property
    def over(self) -> Term:
        """The condition that the segment has ended, by success or by failure."""
        stepper = self.stepper
        in_time = less(stepper.t, stepper.end) * less(self._job.attempts, self._limit)
        return 1 - in_time * less(self.hit, 0.5) * (1 - stepper.stalled)

    def fail(self) -> None:
        """End the run if its segment is over, but reached neither an event nor its end time."""
        stepper = self.stepper
        short = less(self.hit, 0.5) * less(stepper.t, stepper.end)
        self._job.stop(Termination.DIVERGED, short * stepper.stalled)
        self._job.stop(Termination.STEP_LIMIT, short)

    def _end_at_event(self) -> None:
        stepper = self.stepper
        state = zip(stepper.y_next, stepper.state_at(self.reach), strict=True)
        self._program.set([(stepper.t_next, stepper.time_at(self.reach)), *state], self.hit)
