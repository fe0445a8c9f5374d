"""Builds the native program that iterates a map. Each lane may be at a different stage."""

import math
from collections.abc import Sequence

from taming.algebra.graph import Node, Term, floor
from taming.compiler.lanes import Machine, MachineCode, choose, equal, less, load_machine
from taming.systems.engine.job import Job, finite
from taming.systems.engine.segment import ZENO, FlowSegment, ZenoWatch, switch_reasons
from taming.systems.ensemble import Termination, reasons
from taming.systems.formula import Formula, by_structure
from taming.systems.system import Guard, Jump, Phase, size_after

NO_EVENT = "no event"


def map_reasons(stages: Sequence[Jump | Phase]) -> tuple[str, ...]:
    named: list[str] = []
    for stage in stages:
        if isinstance(stage, Jump):
            named += stage.requires
        else:
            named += stage.fails
            if stage.until is not None:
                named.append(NO_EVENT)
    for phase in (stage for stage in stages if isinstance(stage, Phase)):
        named += [*switch_reasons(phase.switches), *([ZENO] if phase.until else [])]
    return reasons(named)


@by_structure
def map_machine(
    stages: Sequence[Jump | Phase], names: Sequence[str], angles: Sequence[int], width: int
) -> Machine:
    """Return the machine that takes "steps" steps, and writes "keep" states to "kept"."""
    request = stages, names, angles, width
    return load_machine(repr(request), lambda: _MapProgram(*request).compile())


class _MapProgram:
    def __init__(
        self,
        stages: Sequence[Jump | Phase],
        names: Sequence[str],
        angles: Sequence[int],
        width: int,
    ) -> None:
        self._stages, self._angles = stages, angles
        self._job = Job(width, size_after(stages[-1]), names, map_reasons(stages))
        self._program = self._job.program
        self._state = self._program.registers(len(self._job.start))
        # Stage i begins at the place 2 i, and a phase goes on at the next.
        self._place, self._count = self._program.registers(2)

    def compile(self) -> MachineCode:
        return self._job.compile(self._begin, self._advance, self._result)

    def _begin(self) -> None:
        program, job = self._program, self._job
        start = zip(self._state, job.start, strict=True)
        program.set([*start, (self._place, 0.0), (self._count, 0.0)])
        program.set({job.left: program.named("steps")})
        job.stop(Termination.COMPLETED, less(job.left, 0.5))

    def _advance(self) -> None:
        y, t = self._state, 0.0
        for i, stage in enumerate(self._stages):
            if isinstance(stage, Jump):
                y, t = self._jump(stage, 2 * i, t, y), 0.0
            else:
                y, t = self._phase(stage, 2 * i, y)  # type: ignore[assignment]
        with self._program.when(self._at(2 * len(self._stages))):
            self._finish_step(y)

    def _at(self, place: int) -> Term:
        return self._job.running * equal(self._place, place)

    def _jump(self, jump: Jump, place: int, t: Term, y: Sequence[Node]) -> tuple[Node, ...]:
        program, job = self._program, self._job
        after = program.registers(size_after(jump))
        with program.when(self._at(place)):
            for reason, requirement in jump.requires.items():
                job.stop(reason, 1 - less(0.0, requirement(t, y, job.p)[0]))
            program.set(zip(after, jump.function(t, y, job.p), strict=True))
            job.stop(Termination.DIVERGED, 1 - finite(after))
            program.set({self._place: place + 2.0})
        return after

    def _phase(self, phase: Phase, place: int, y: Sequence[Node]) -> tuple[tuple[Node, ...], Node]:
        program, job = self._program, self._job
        assert isinstance(phase.rate, Formula) and callable(phase.duration)
        arrival = {float(Termination.COMPLETED): phase.until} if phase.until else {}
        failures = {job.code(reason): event for reason, event in phase.fails.items()}
        angles = () if place else self._angles  # After a jump, the states are others.
        leg = FlowSegment(job, phase.rate, angles, failures | arrival, phase.switches)
        zeno = ZenoWatch(job, patience=2) if phase.until else None
        with program.when(self._at(place)):
            (duration,) = phase.duration(0.0, (), job.p)
            job.stop(Termination.INVALID_START, 1 - less(0.0, duration) * finite([duration]))
            # The return map at a transition starts just after it, on guards that it has passed.
            leg.begin(0.0, y, duration, armed=not isinstance(phase.until, Guard))
            if zeno:
                zeno.forget(where=equal(self._count, 0))
            program.set({self._place: place + 1.0})
        running = program.let(self._at(place + 1))
        with program.when(running):
            with leg.step(running):
                pass
            with program.when(leg.over):
                leg.fail()
                job.stop_with(leg.hit - 1, less(1.5, leg.hit))
                if zeno:
                    job.stop(NO_EVENT, less(leg.hit, 0.5))
                    zeno.count(leg.speed_at(float(Termination.COMPLETED)), leg.stepper.t)
                program.set({self._place: place + 2.0})
        return leg.stepper.y, leg.stepper.t

    def _finish_step(self, y: Sequence[Node]) -> None:
        program, job, count = self._program, self._job, self._count
        steps, keep, every = map(program.named, ("steps", "keep", "every"))
        moves = {self._place: 0.0, count: count + 1, job.left: steps - count - 1}
        program.set([*zip(self._state, y, strict=True), *moves.items()])
        with program.when(less(job.left, keep * every)):
            later = floor(job.left / every + 0.5)  # How many are kept after this one.
            with program.when(equal(job.left - later * every, 0)):
                program.write("kept", (job.run + 1) * keep - later - 1, self._state)
        job.stop(Termination.COMPLETED, less(job.left, 0.5))

    def _result(self) -> list[Term]:
        final = [choose(self._job.completed, x, math.nan) for x in self._state]
        return [self._count, math.nan, math.nan, *final]
