"""From a recording to a corrected robot."""

import math
from collections.abc import Iterable
from typing import Literal, TypeAlias, get_args

import numpy as np
from numpy.typing import NDArray

from taming.control.identification import diagnosis
from taming.control.identification.consistent import fit_consistently, posterior
from taming.control.identification.least_squares import Estimate, estimate
from taming.control.identification.problem import Problem
from taming.control.identification.recording import Recording
from taming.control.identification.result import Fit
from taming.control.identification.smoothing import Samples, samples_of
from taming.control.identification.unknowns import payload_only, whole_robot
from taming.dynamics.compiled import Dynamics
from taming.dynamics.regressor import drive_terms
from taming.errors import InputError, suggestion
from taming.model.robot import Robot

Method: TypeAlias = Literal["consistent", "least-squares"]

_STRETCHES, _HELD_EVERY = 15, 5
_FEWEST_SAMPLES = 10
_STICKING = 0.03  # Of a joint's top speed. Below it, Coulomb friction may have any value.


def fit(
    dynamics: Dynamics,
    recording: Recording,
    *,
    payload: bool | str = False,
    drives: Iterable[str] = (),
    method: Method = "consistent",
    cutoff: float | None = None,
) -> Fit:
    """Fit four fifths of `recording`, and judge the result on the rest. See `identify`."""
    robot, drives = dynamics.robot, drive_terms(drives)
    _check(robot, recording, method)
    link = payload if isinstance(payload, str) else None
    unknowns = payload_only(robot, link, drives) if payload else whole_robot(robot, drives)
    samples = samples_of(recording, robot.tree.independent, cutoff)
    held = _held_out(len(samples.q), recording.source)
    problem = Problem.of(dynamics, unknowns, samples)
    used = _sliding(samples, robot, drives) & ~held[:, None]
    found = estimate(problem.design, used, problem.scale, recording.source)

    prior = problem.prior(_rough_mass(problem, found) if payload else None)
    target = found.target + found.rows @ problem.nominal
    x, slope = fit_consistently(prior, found.rows @ problem.reduction, target)
    linear, consistent = problem.nominal + found.change, problem.reduction @ x
    values, covariance = linear, found.covariance
    if method == "consistent":
        values, covariance = consistent, posterior(found.rows, problem.reduction @ slope)
    parameters = problem.parameters(values, covariance, found.covariance, slope)

    held_out = problem.judged(values, held)
    strain = float(np.sum((found.rows @ (consistent - linear)) ** 2)) / len(linear)
    notes = diagnosis.notes(robot, held_out, samples, drives, bool(payload), strain)
    return Fit(
        robot=unknowns.robot_at(x),
        method=method,
        samples=len(samples.q),
        cutoff=samples.cutoff,
        parameters=parameters,
        covariance=covariance,
        base=problem.base,
        held_out=held_out,
        payload=problem.payload(x, parameters, covariance) if payload else None,
        notes=(*recording.notes, *notes),
    )


def _check(robot: Robot, recording: Recording, method: str) -> None:
    if method not in get_args(Method):
        raise InputError(f"There is no method {method!r}. {suggestion(method, get_args(Method))}")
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


def _held_out(count: int, source: str) -> NDArray[np.bool_]:
    """Hold out whole stretches, since a sample says little that its neighbour did not."""
    if count < _FEWEST_SAMPLES:
        raise InputError(
            f"{source} has {count} usable samples, but a fit needs {_FEWEST_SAMPLES}. Record more."
        )
    stretches = _STRETCHES if count >= _STRETCHES else _FEWEST_SAMPLES
    return np.asarray(np.arange(count) * stretches // count % _HELD_EVERY == _HELD_EVERY // 2)


def _sliding(samples: Samples, robot: Robot, drives: tuple[str, ...]) -> NDArray[np.bool_]:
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
