"""Builds the native program that integrates a flow, with samples, a section, or neither."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from taming.algebra.graph import Term
from taming.algebra.graph.derivatives import directional
from taming.compiler.lanes import (
    Machine,
    MachineCode,
    choose,
    equal,
    larger,
    less,
    load_machine,
    smaller,
)
from taming.errors import InputError
from taming.systems.engine.job import Job, finite
from taming.systems.engine.segment import FlowSegment, switch_reasons
from taming.systems.ensemble import Termination, reasons
from taming.systems.formula import Formula, Parameters, by_structure
from taming.systems.system import Event, Flow, Guard, Switch, traced_events

ENOUGH_CROSSINGS = "enough crossings"


@dataclass(frozen=True)
class FlowPlan:
    """Everything that is compiled into the program of a flow.

    Attributes:
        stop: Terminal events, by reason.
        section: The event whose crossings go to the table "records", as (run, t, state). For a
            switch's guard, the state is that after the reset.
        sample: The formula that is written to the table "samples", at each of the table "times".
        projection: A formula that replaces the state after each step.
        switches: The transitions of a hybrid system.
        log: Whether every switch goes to "records", as (run, t, its number, the states before and
            after). There is then no section.
    """

    rate: Formula
    names: tuple[str, ...]
    angles: tuple[int, ...]
    energy: Formula | None
    conservative: bool
    stop: Mapping[str, Event] = field(default_factory=dict)
    section: Event | None = None
    sample: Formula | None = None
    projection: Formula | None = None
    switches: tuple[Switch, ...] = ()
    log: bool = False

    @classmethod
    def of(cls, flow: Flow, stop: Mapping[str, Event] | None = None) -> "FlowPlan":
        names, energy = tuple(flow.parameters), flow.observables.get("energy")
        events = traced_events(stop or {}, len(flow.states), names)
        if taken := events.keys() & flow.stops.keys():
            raise InputError(f"This system already stops at {min(taken)!r}. Choose another reason.")
        plan = cls(flow.rate, names, flow.angle_indices, energy, flow.conservative)
        return replace(plan, stop={**flow.stops, **events}, switches=flow.switches)

    @property
    def reasons(self) -> tuple[str, ...]:
        enough = [] if self.section is None else [ENOUGH_CROSSINGS]
        return reasons([*self.stop, *enough, *switch_reasons(self.switches)])

    @property
    def record(self) -> int:
        """The columns of the table "records"."""
        size = len(self.rate)
        return 3 + 2 * size if self.log else 0 if self.section is None else 2 + size


@by_structure
def flow_machine(plan: FlowPlan, width: int) -> Machine:
    """Return the machine that integrates the flow of `plan`."""
    return load_machine(repr((plan, width)), lambda: _FlowProgram(plan, width).compile())


class _FlowProgram:
    def __init__(self, plan: FlowPlan, width: int) -> None:
        self._plan, self._size = plan, len(plan.rate)
        self._job = job = Job(width, self._size, plan.names, plan.reasons)
        self._program = job.program
        terminal = {job.code(reason): event for reason, event in plan.stop.items()}
        rate, switches = with_work(plan)
        self._leg = FlowSegment(job, rate, plan.angles, terminal, switches, self._switched)
        self._stepper = self._leg.stepper
        on_surface = plan.section and not isinstance(plan.section, Guard)
        self._section = self._leg.watch(plan.section) if plan.section and on_surface else None
        self._crossings, self._sampled, self._due = job.program.registers(3)

    def compile(self) -> MachineCode:
        return self._job.compile(self._begin, self._advance, self._result, self._plan.record > 0)

    def _begin(self) -> None:
        program, job, stepper = self._program, self._job, self._stepper
        work = [0.0] * (len(stepper.y) - self._size)
        self._leg.begin(program.named("t0"), [*job.start, *work], program.named("t1"))
        job.stop(Termination.INVALID_START, 1 - finite(stepper.slope))
        program.set({self._crossings: 0.0, self._sampled: 0.0})
        if self._plan.sample:
            program.read("times", 0.0, [self._due])

    def _advance(self) -> None:
        program, job, leg, stepper = self._program, self._job, self._leg, self._stepper
        running = program.let(job.running)
        with leg.step(running, 1 - less(stepper.t_next, self._due) if self._plan.sample else 0.0):
            self._record()
            self._sample()
        if self._plan.projection:
            with program.when(stepper.accepted):
                projected = self._plan.projection(stepper.t, stepper.y, job.p)
                stepper.move_to([*projected, *stepper.y[self._size :]])
                program.set({job.evaluations: job.evaluations + 1})
        program.set({job.left: stepper.end - stepper.t}, running)
        with program.when(running * leg.over):
            leg.fail()
            job.stop_with(leg.hit - 1, leg.hit)
            job.stop(Termination.COMPLETED)

    def _record(self) -> None:
        if self._section is None:
            return
        program, leg, stepper = self._program, self._leg, self._stepper
        with self._section.crossings() as s, program.when(self._counts(s)):
            enough = self._cross(stepper.time_at(s), stepper.state_at(s))
            leg.cut(s, self._job.code(ENOUGH_CROSSINGS), where=enough)

    def _switched(self, number: int, before: Sequence[Term], after: Sequence[Term]) -> None:
        program, plan, t = self._program, self._plan, self._stepper.t
        if plan.log:
            self._job.record([t, float(number), *before[: self._size], *after[: self._size]])
        if (
            isinstance(plan.section, Guard)
            and plan.section.name == plan.switches[number].guard.name
        ):
            with program.when(1 - less(t, program.named("transient"))):
                self._job.stop(ENOUGH_CROSSINGS, self._cross(t, after))

    def _cross(self, t: Term, state: Sequence[Term]) -> Term:
        """Record a crossing, and return the condition that it is the last one wanted."""
        self._job.record([t, *state[: self._size]])
        self._program.set({self._crossings: self._crossings + 1})
        return equal(self._crossings - self._program.named("crossings"), 0.0)

    def _counts(self, s: Term) -> Term:
        early = less(self._stepper.time_at(s), self._program.named("transient"))
        return (1 - early) * (1 - less(self._leg.reach, s))

    def _sample(self) -> None:
        if self._plan.sample is None:
            return
        program, leg, stepper, due = self._program, self._leg, self._stepper, self._due
        last = choose(leg.hit, stepper.time_at(leg.reach), stepper.t_next)
        # A sample at the very time of a switch is left to the step after it.
        reached = choose(
            leg.switching * less(last, stepper.end), less(due, last - 1e-99), 1 - less(last, due)
        )
        with program.loop(less(due, math.inf) * reached):
            state = stepper.state_at(smaller(larger(due - stepper.t, 0.0) / stepper.step, 1.0))
            row = self._job.run * program.named("samples") + self._sampled
            program.write("samples", row, self._plan.sample(due, state, self._job.p))
            program.set({self._sampled: self._sampled + 1})
            program.read("times", self._sampled, [due])  # The table ends in infinity.

    def _result(self) -> list[Term]:
        job, t, y, energy = self._job, self._stepper.t, self._stepper.y, self._plan.energy
        if energy is None:
            return [t, math.nan, math.nan, *y]
        (first,), (last,) = energy(self._program.named("t0"), job.start, job.p), energy(t, y, job.p)
        return [t, first, abs(last - first - sum(y[self._size :])), *y[: self._size]]


def with_work(plan: FlowPlan) -> tuple[Formula, Sequence[Switch]]:
    """Return the rate and the switches, with one more state for the work done, if there is any."""
    energy, size = plan.energy, len(plan.rate)
    if energy is None or plan.conservative:
        return plan.rate, plan.switches

    def rate(t: Term, y: Sequence[Term], p: Parameters) -> list[Term]:
        slope = plan.rate(t, y, p)
        return [*slope, *directional(energy(t, y, p), [t, *y[:size]], [1.0, *slope])]  # type: ignore[list-item]

    def counted(switch: Switch) -> Switch:
        def reset(t: Term, y: Sequence[Term], p: Parameters) -> list[Term]:
            after = [*switch.reset(t, y, p), *y[len(switch.reset) : size]]
            return [*after, y[size] + energy(t, after, p)[0] - energy(t, y, p)[0]]

        return replace(switch, reset=Formula(reset, size + 1, plan.names))

    return Formula(rate, size + 1, plan.names), [*map(counted, plan.switches)]
