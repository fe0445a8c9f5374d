"""One stretch of a flow in a lane: its steps, the events that end it, and its switches."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from typing import TypeAlias

from taming.algebra.graph import Node, Term
from taming.compiler.lanes import choose, equal, larger, less, smaller
from taming.systems.engine.dop853 import Stepper
from taming.systems.engine.events import EventTracker, GuardTracker
from taming.systems.engine.job import Job, finite
from taming.systems.engine.tableau import LAST, NODES
from taming.systems.ensemble import Termination
from taming.systems.formula import Formula
from taming.systems.system import Event, Guard, Switch

ZENO = "Zeno"

Listener: TypeAlias = Callable[[int, Sequence[Term], Sequence[Term]], None]
"""Writes the statements for a switch of that number, given the states before and after it."""

_FIRST_SWITCH = 1e6  # The codes of switches follow those of every reason to stop.
_UNRESOLVED = 1e-12


def switch_reasons(switches: Sequence[Switch]) -> list[str]:
    """Return the reasons for which a run with these switches may stop at one."""
    return [*(reason for x in switches for reason in x.requires), ZENO] if switches else []


class ZenoWatch:
    """Ends a run whose events pile up, as a bouncing ball's do when it comes to rest.

    An event is unresolved if its function has hardly left zero since the event before. A few such
    in a row may just be simultaneous, but more than `patience` mean that time has stopped.
    """

    def __init__(self, job: Job, patience: int) -> None:
        self._job, self._patience = job, patience
        self._streak, self._longest = job.program.registers(2)

    def forget(self, where: Term = 1.0) -> None:
        self._job.program.set({self._streak: 0.0, self._longest: 0.0}, where)

    def count(self, speed: Term, interval: Term) -> None:
        """Take an event whose function moves at `speed`, `interval` after the one before."""
        brief = less(interval, 1e-3 * self._longest + 1e-9)  # A step function has no speed at all.
        streak = choose(brief * less(speed * interval, _UNRESOLVED), self._streak + 1, 0.0)
        self._job.program.set(
            {self._streak: streak, self._longest: larger(self._longest, interval)}
        )
        self._job.stop(ZENO, less(self._patience + 0.5, self._streak))


class FlowSegment:
    """A stretch of one flow, which goes on until its end time or a terminal event.

    Attributes:
        reach: The fraction of the step that lies before the first terminal event or switch.
        hit: 1 + the code of that, or 0. After the step, it is never a switch's.
    """

    def __init__(
        self,
        job: Job,
        rate: Formula,
        angles: Sequence[int],
        terminal: Mapping[float, Event],
        switches: Sequence[Switch] = (),
        listener: Listener | None = None,
    ) -> None:
        self._job, self._program = job, job.program
        self._switches, self._listener = switches, listener
        self.stepper = Stepper(job.program, rate, job.p, angles)
        self.reach, self.hit, self._limit, self._switched_at = job.program.registers(4)
        self._watches: list[EventTracker] = []
        guards = {_FIRST_SWITCH + i: switch.guard for i, switch in enumerate(switches)}
        self._ending = {code: self.watch(event) for code, event in {**terminal, **guards}.items()}
        self._guards = {code: x for code, x in self._ending.items() if isinstance(x, GuardTracker)}
        self._zeno = ZenoWatch(job, patience=len(switches) + 4)

    def watch(self, event: Event) -> EventTracker:
        kind = GuardTracker if isinstance(event, Guard) else EventTracker
        self._watches.append(kind(self._program, self.stepper, event, self._job.p))
        return self._watches[-1]

    def begin(self, t: Term, y: Sequence[Term], end: Term, armed: bool = True) -> None:
        """Start from (t, y). If `armed`, a start on a guard's surface may switch at once."""
        self._program.set({self._limit: self._job.attempts + self._program.named("max_steps")})
        self._start(t, y, end)
        if self._switches:
            self._zeno.forget()
        for guard in self._guards.values() if armed else ():
            guard.arm()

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
            for code, watch in self._ending.items():
                with watch.crossings() as s:
                    first = program.let(larger(less(s, self.reach), less(self.hit, 0.5)))
                    watch.note_speed(s, where=first)
                    self.cut(s, code, where=first)
            yield
            self._end_at_event()
        stepper.commit()
        for watch in self._watches:
            watch.commit()
        counts = {job.steps: job.steps + stepper.accepted, job.attempts: job.attempts + running}
        program.scratch(counts)
        if self._switches:
            with program.when(running * self.switching):
                self._switch()

    def cut(self, s: Term, code: float, where: Term) -> None:
        """End the step at the fraction `s`, for the event with this code."""
        self._program.set({self.reach: s, self.hit: code + 1}, where)

    def speed_at(self, code: float) -> Term:
        """Return how fast the function of a terminal event moved when it ended the segment."""
        return self._ending[code].speed

    @property
    def switching(self) -> Term:
        """The condition that this step ends at a switch."""
        return less(_FIRST_SWITCH, self.hit) if self._switches else 0.0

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

    def _start(self, t: Term, y: Sequence[Term], end: Term) -> None:
        job = self._job
        self.stepper.begin(t, y, end)
        self._program.set({job.evaluations: job.evaluations + 2, self.hit: 0.0})
        if self._switches:
            self._program.set({self._switched_at: self.stepper.t})
        for watch in self._watches:
            watch.begin()

    def _end_at_event(self) -> None:
        stepper = self.stepper
        state = zip(stepper.y_next, stepper.state_at(self.reach), strict=True)
        self._program.set([(stepper.t_next, stepper.time_at(self.reach)), *state], self.hit)

    def _switch(self) -> None:
        """Reset the state by the switch that ended the step, and start again from there."""
        program, stepper, job = self._program, self.stepper, self._job
        stepper.move_to(stepper.y)  # The slope was still that at the end of the whole step.
        program.set({job.evaluations: job.evaluations + 1})
        for code, guard in self._guards.items():
            guard.arrive(fired=equal(self.hit, code + 1))
        after, (speed, residual) = program.registers(len(stepper.y)), program.registers(2)
        for number, switch in enumerate(self._switches):
            guard = self._guards[code := _FIRST_SWITCH + number]
            with program.when(equal(self.hit, code + 1)):
                program.set({speed: guard.speed, residual: guard.residual})
                self._reset(number, switch, after)
        self._zeno.count(speed, stepper.t - self._switched_at)
        self._start(stepper.t, after, stepper.end)
        for guard in self._guards.values():
            guard.arm(smaller(4 * residual, 1e-9), after_transition=True)

    def _reset(self, number: int, switch: Switch, after: Sequence[Node]) -> None:
        program, job, t, y = self._program, self._job, self.stepper.t, self.stepper.y
        for reason, requirement in switch.requires.items():
            job.stop(reason, 1 - less(0.0, requirement(t, y, job.p)[0]))
        values = [*switch.reset(t, y, job.p), *y[len(switch.reset) :]]
        job.stop(Termination.DIVERGED, 1 - finite(values))
        program.set(zip(after, map(partial(choose, job.running), values, y), strict=True))
        if self._listener:
            with program.when(job.running):
                self._listener(number, y, after)
