"""The verdict on a run: the bounds that a scene expects, and whether the run met them."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from taming.control.loop.record import Planning, RunRecord, axis_label, judged_axes
from taming.control.report.travel import Travel
from taming.model.joint import format_position
from taming.support.arguments import Array
from taming.support.keys import Keys, NotNegative
from taming.support.outcome import Check

_FORCE_SPAN = 0.05  # [s]


class Expect(Keys):
    """Bounds on a run's figures. One in degrees bounds a sliding joint too, with 1 rad as 1 m.

    `normal_force_n` bounds the sum of the contacts' normal forces, as a mean over each 50 ms from
    `normal_force_from_s` on. Each of `travel` bounds how a floating base moves for some time.
    """

    max_drift_deg: NotNegative | None = None
    min_drift_deg: NotNegative | None = None
    max_error_deg: NotNegative | None = None
    final_error_deg: NotNegative | None = None
    max_tool_error_mm: NotNegative | None = None
    deflection_mm: tuple[NotNegative, NotNegative] | None = None
    saturated_s: NotNegative | None = None
    normal_force_n: tuple[NotNegative, NotNegative] | None = None
    normal_force_from_s: NotNegative | None = None
    travel: tuple[Travel, ...] = ()

    def updated(self, other: "Expect | None") -> "Expect":
        return self if other is None else self.replace(**other.model_dump(exclude_unset=True))


class _Line(NamedTuple):
    """One line of a verdict. `met` is None where the scene expected nothing of that figure."""

    text: str
    met: bool | None


class Verdict(NamedTuple):
    passed: bool
    headline: str
    details: list[str]

    @property
    def word(self) -> str:
        """PASS or FAIL; or DONE, for a run that completed with no bound to meet."""
        return self.headline.partition(":")[0]


def judge(run: RunRecord, expect: Expect) -> Verdict:
    """Return the verdict. A run passes if it completed and met every bound."""
    lines = list(_lines(run, expect))
    passed = run.status == "completed" and all(line.met is not False for line in lines)
    success = "PASS" if any(line.met for line in lines) else "DONE"
    word = success if passed else "FAIL"
    headline = f"{word}: {run.robot.name} under {run.controller} in {run.simulator}"
    headline += f", {run.t[-1]:g} s" if run.status == "completed" else f", {run.status}"
    if not passed and run.collisions:
        headline += ", after a collision"
    elif not passed and run.figures.saturated.any():
        headline += ", against its torque limits"
    details = [run.message] if run.message and run.message not in run.notes else []
    return Verdict(passed, f"{headline}.", details + [x.text for x in lines] + run.notes)


def _lines(run: RunRecord, expect: Expect) -> Iterator[_Line]:
    figures = run.figures
    drift = "Largest drift" if run.goal is None else "Largest distance from the start"
    if expect.min_drift_deg is not None:
        yield _joints(run, drift, figures.drift, expect.min_drift_deg, least=True)
    stays = run.goal is None and expect.min_drift_deg is None and not expect.travel
    if expect.max_drift_deg is not None or stays:
        yield _joints(run, drift, figures.drift, expect.max_drift_deg)
    if run.goal is not None or expect.max_error_deg is not None:
        yield _joints(run, "Largest error", figures.error, expect.max_error_deg)
    if run.goal is not None or expect.final_error_deg is not None:
        yield _joints(run, "Final error", figures.final_error, expect.final_error_deg)
    if run.tool_error is not None:
        name = f"Largest error of {run.tool}"
        yield _at_most(name, 1000 * figures.tool_error, "mm", expect.max_tool_error_mm)
    if run.deflection is not None:
        moved = 1000 * run.deflection
        text = f"The last push held {run.tool} {moved:.5g} mm from its goal"
        if span := expect.deflection_mm:
            yield _bounded(text, f"{span[0]:g} to {span[1]:g} mm", Check(moved, *span))
        else:
            yield _Line(f"{text}.", None)
    elif expect.deflection_mm:
        yield _Line("A deflection was expected, but no push acted.", False)
    if expect.normal_force_n:
        yield _pressing(run, expect.normal_force_from_s or 0.0, *expect.normal_force_n)
    if expect.saturated_s is not None:
        yield _at_most("Time at a torque limit", figures.saturated.max(), "s", expect.saturated_s)
    for travel in expect.travel:
        yield from (_bounded(*finding) for finding in travel.findings(run))
    if run.planning:
        yield _planning(run.planning)


def _planning(planning: Planning) -> _Line:
    """The times depend on the machine and on its load, so no bound is set on them."""
    usual, most = 1000 * np.median(planning.seconds), 1000 * planning.seconds.max()
    return _Line(
        f"Planning took {usual:.3g} ms in the median and at most {most:.3g} ms, of a period of "
        f"{1000 * planning.period:g} ms: {planning.late} of {len(planning.t)} plans were late.",
        None,
    )


def _pressing(run: RunRecord, start: float, low: float, high: float) -> _Line:
    late = run.t >= start
    if not late.any():
        return _Line(
            f"A normal force was expected from {start:g} s, but the run ended first.", False
        )
    spans = np.array_split(
        run.normal_force[late], np.clip(int((run.t[-1] - start) / _FORCE_SPAN), 1, late.sum())
    )
    least, most = (f([span.mean() for span in spans]) for f in (min, max))
    text = f"Normal force of the contacts from {start:g} s on: {least:.4g} to {most:.4g} N"
    text += f", in means over {1000 * _FORCE_SPAN:g} ms"
    return _bounded(
        text, f"{low:g} to {high:g} N", Check(least if least < low else most, low, high)
    )


def _joints(
    run: RunRecord, name: str, distances: Array, bound_deg: float | None, least: bool = False
) -> _Line:
    distances = np.where(judged_axes(run.robot), distances, 0.0)
    worst = int(np.argmax(distances))
    joint, largest = run.robot.tree.axes[worst], distances[worst]
    label = axis_label(run.robot, worst)
    text = f"{name}: {format_position(joint, largest)}" + (f", at {label}" if largest else "")
    if bound_deg is None:
        return _Line(f"{text}.", None)
    bound = math.radians(bound_deg)
    wanted = f"{'at least' if least else 'at most'} {format_position(joint, bound)}"
    return _bounded(
        text, wanted, Check(largest, least=bound) if least else Check(largest, most=bound)
    )


def _at_most(name: str, value: float, unit: str, bound: float | None) -> _Line:
    text = f"{name}: {value:.4g} {unit}"
    if bound is None:
        return _Line(f"{text}.", None)
    return _bounded(text, f"at most {bound:g} {unit}", Check(value, most=bound))


def _bounded(text: str, wanted: str, check: Check) -> _Line:
    word = "expected" if check.passed else "NOT as expected"
    return _Line(f"{text} ({word}: {wanted}).", check.passed)
