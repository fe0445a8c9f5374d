"""Fits a robot to recordings, and validates the fit on held-out samples."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Literal, TypeAlias, get_args

import numpy as np
from numpy.typing import NDArray

from taming.dynamics.compiled import Dynamics
from taming.dynamics.regressor import drive_terms
from taming.errors import InputError
from taming.identification.consistent import fit_consistently, posterior
from taming.identification.diagnosis import Diagnosis, OffsetTrial, compared
from taming.identification.least_squares import Estimate, LeastSquares
from taming.identification.problem import Problem, payload_only, whole_robot
from taming.identification.recording import Recording
from taming.identification.result import (
    Fit,
    Offset,
    Parameter,
    Payload,
    Verdict,
    is_absent,
    rms,
)
from taming.identification.smoothing import SmoothedSamples, joined, samples_of
from taming.model.robot import Robot
from taming.support.arguments import Array, one_of

FitMethod: TypeAlias = Literal["consistent", "least-squares"]

_STRETCHES, _HELD_EVERY = 15, 5
_FEWEST_SAMPLES = 10
_ONE_POSE = 0.02  # [rad or m] of travel.
_STICKING = 0.03  # Of a joint's top speed. Below it, Coulomb friction may have any value.


def fit(
    dynamics: Dynamics,
    recordings: Sequence[Recording],
    *,
    payload: bool | str = False,
    drives: Iterable[str] = (),
    offsets: bool = False,
    method: FitMethod = "consistent",
    cutoff: float | None = None,
) -> Fit:
    """Fit four fifths of the samples, and judge the result on the rest. See `identify`."""
    robot, drives = dynamics.robot, drive_terms(drives)
    joints, source = robot.tree.independent, ", ".join(dict.fromkeys(x.source for x in recordings))
    one_of(method, get_args(FitMethod), "method")
    for i, recording in enumerate(recordings):
        _check(robot, recording, recordings[:i])
    link = payload if isinstance(payload, str) else None
    unknowns = payload_only(robot, link, drives) if payload else whole_robot(robot, drives)
    samples = joined([samples_of(recording, joints, cutoff) for recording in recordings])
    held = _held_out(len(samples.q), source)
    problem = Problem.of(dynamics, unknowns, samples)
    used = _sliding(samples, robot, drives) & ~held[:, None]
    equations = LeastSquares(problem.design, used, problem.scale)
    if (found := equations.estimate(offsets)) is None:
        raise InputError(
            f"{source}: {len(samples.q)} usable samples are too few to fit these parameters and "
            "still tell the noise. Record more, or fit the payload alone."
        )

    prior = problem.prior(_rough_mass(problem, found) if payload else None)
    target = found.target + found.rows @ problem.nominal
    x, slope = fit_consistently(prior, found.rows @ problem.reduction, target)
    x = problem.without_guesses(x, found, bool(payload))
    linear, consistent = problem.nominal + found.change, problem.reduction @ x
    values, covariance = linear, found.covariance
    if method == "consistent":
        values, covariance = consistent, posterior(found.rows, problem.reduction @ slope)
    parameters = problem.parameters(values, covariance, found.covariance, slope)
    load = problem.payload(x, parameters, covariance) if payload else None

    of_robot = problem.judged(consistent, held, found)
    diagnosis = Diagnosis(
        joints=joints,
        samples=samples,
        nominal=dynamics.inverse(samples.q, samples.qd, samples.qdd),
        refitted=partial(_refitted, problem, used, held, offsets),
        held=of_robot,
        drives=drives,
        payload=bool(payload),
        strain=float(np.sum((found.rows @ (consistent - linear)) ** 2)) / len(linear),
        trial=None if offsets else _offset_trial(problem, equations, held, found),
    )
    verdict, reasons = _judged(diagnosis, parameters, load)
    if load and verdict == "undetermined" and load.mass_uncertainty == math.inf:
        load = load._replace(mass=math.nan, com=np.full(3, math.nan))
    return Fit(
        robot=robot if verdict == "undetermined" else unknowns.robot_at(x),
        method=method,
        samples=len(samples.q),
        cutoff=samples.cutoff,
        parameters=parameters,
        covariance=covariance,
        base=problem.base,
        held_out=of_robot if method == "consistent" else problem.judged(linear, held, found),
        payload=load,
        notes=(*_notes_of(recordings, cutoff), *diagnosis.notes(), *reasons),
        verdict=verdict,
        offsets=_offsets(problem, found, values - problem.nominal, covariance) if offsets else (),
        readings=tuple(x.reading for x in recordings if x.reading),
    )


def _check(robot: Robot, recording: Recording, earlier: Sequence[Recording]) -> None:
    if recording.q.shape[1] != len(robot.joint_names):
        raise InputError(
            f"{recording.source} has {recording.q.shape[1]} joints, but {robot.name!r} has "
            f"{len(robot.joint_names)}. Give a column for each of {', '.join(robot.joint_names)}."
        )
    if not recording.tau.any():
        raise InputError(
            f"{recording.source} holds no torque but zero, and so no sign of any mass. "
            "Record the robot while its motors drive it."
        )
    for other in earlier:
        if np.array_equal(other.tau, recording.tau) and np.array_equal(other.q, recording.q):
            raise InputError(
                f"{recording.source} repeats the samples of {other.source}, which would make the "
                "fit look surer than it is. Give each trial once."
            )


def _held_out(count: int, source: str) -> NDArray[np.bool_]:
    """Choose whole stretches to hold out, since neighbouring samples are correlated."""
    if count < _FEWEST_SAMPLES:
        raise InputError(
            f"{source} has {count} usable samples, but a fit needs {_FEWEST_SAMPLES}. Record more."
        )
    stretches = _STRETCHES if count >= _STRETCHES else _FEWEST_SAMPLES
    return np.asarray(np.arange(count) * stretches // count % _HELD_EVERY == _HELD_EVERY // 2)


def _sliding(samples: SmoothedSamples, robot: Robot, drives: tuple[str, ...]) -> NDArray[np.bool_]:
    """Mark the torques that can be predicted: not those of a joint that may be sticking."""
    dry = [bool("coulomb" in drives or joint.drive.coulomb) for joint in robot.tree.independent]
    speed = np.abs(samples.qd)
    return np.asarray(speed >= _STICKING * speed.max(axis=0) * dry)


def _rough_mass(problem: Problem, found: Estimate) -> float:
    """Return the payload's mass by least squares, but not less than its own deviation."""
    deviation = problem.deviations(found.covariance)[0]
    if problem.base.names[0] != "m" or deviation == math.inf:
        return 1.0
    return float(max(problem.nominal[0] + found.change[0], deviation))


def _offsets(
    problem: Problem, found: Estimate, change: Array, covariance: Array
) -> tuple[Offset, ...]:
    deviations = found.offset_deviations(covariance)
    deviations[deviations > 10 * rms(problem.design.samples.tau).max()] = math.inf
    names = problem.unknowns.robot.joint_names
    return tuple(map(Offset, names, found.offsets(change).tolist(), deviations.tolist()))


def _offset_trial(
    problem: Problem, equations: LeastSquares, held: NDArray[np.bool_], plain: Estimate
) -> OffsetTrial | None:
    if (found := equations.estimate(offsets=True)) is None:
        return None
    values = problem.nominal + found.change
    return OffsetTrial(
        _offsets(problem, found, found.change, found.covariance),
        problem.judged(values, held, found).error,
        problem.judged(problem.nominal + plain.change, held, plain).error,
        float(values[0]) if problem.base.names[0] == "m" else None,
        float(problem.nominal[0] + plain.change[0]),
    )


def _refitted(
    problem: Problem, used: NDArray[np.bool_], held: NDArray[np.bool_], offsets: bool, signs: Array
) -> Array:
    samples = problem.design.samples
    design = replace(problem.design, samples=samples._replace(tau=samples.tau * signs))
    if (found := LeastSquares(design, used, problem.scale).estimate(offsets)) is None:
        return np.full(len(signs), math.nan)
    return replace(problem, design=design).judged(problem.nominal + found.change, held, found).error


def _judged(
    diagnosis: Diagnosis, parameters: Sequence[Parameter], load: Payload | None
) -> tuple[Verdict, list[str]]:
    """Return the verdict on the fitted robot, and the notes that explain it."""
    if lack := _lack(parameters, load, diagnosis.samples.q):
        return "undetermined", [
            f"These data do not determine {lack}, so the robot is left as it was. Record poses "
            "or a motion in which every joint moves, and gravity pulls on the links from several "
            "sides."
        ]
    held, verdict = diagnosis.held, compared(diagnosis.held)
    fitted, file = (math.sqrt(np.mean(x**2)) for x in (held.error, held.nominal_error))
    errors = f"on the held-out samples: its RMS error is {fitted:.3g}, and the file's {file:.3g}."
    if verdict == "worse":
        size = math.sqrt(np.mean(held.measured**2))
        rival = "the file" if file <= size else f"no model at all, whose error is {size:.3g},"
        cause = "A tool, a contact or a sensor's zero may have changed during the log."
        return verdict, [f"The fit is worse than {rival} {errors}" + f" {cause}" * (file <= size)]
    notes = [f"The fit is no better than the file {errors}"] if verdict == "no better" else []
    if diagnosis.is_doubtful():
        return "doubtful", notes
    return verdict, [] if is_absent(load) else notes


def _lack(parameters: Sequence[Parameter], load: Payload | None, q: Array) -> str | None:
    """Name what a usable robot needs and the data lack. What no joint can feel is not needed."""
    unknown = {parameter.name for parameter in parameters if not parameter.determined}
    if load and "m" in unknown:
        return "the payload's mass"
    if len(unknown) == len(parameters):
        return "any parameter"
    if not load and np.ptp(q, axis=0).max() < _ONE_POSE:
        return "the links' masses from one pose"
    if load and not is_absent(load) and unknown & {"mx", "my", "mz"}:
        return "the payload's centre"
    return None


def _notes_of(recordings: Sequence[Recording], cutoff: float | None) -> Iterator[str]:
    for recording in recordings:
        name = f"{recording.source}: " if len(recordings) > 1 else ""
        yield from (name + note for note in recording.notes)
        if cutoff is not None and recording.t is None:
            yield f"{name}The cutoff is not applied, since the samples have no times."
