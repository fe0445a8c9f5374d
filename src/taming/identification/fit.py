"""Fits a robot to a recording, and validates the fit on held-out samples."""

import math
from collections.abc import Iterable, Iterator
from typing import Literal, TypeAlias, get_args

import numpy as np
from numpy.typing import NDArray

from taming.dynamics.compiled import Dynamics
from taming.dynamics.regressor import drive_terms
from taming.errors import InputError
from taming.identification.consistent import fit_consistently, posterior
from taming.identification.least_squares import Estimate, estimate
from taming.identification.problem import Problem, payload_only, whole_robot
from taming.identification.recording import Recording
from taming.identification.result import Fit, HeldOut, rms
from taming.identification.smoothing import SmoothedSamples, samples_of
from taming.model.robot import Robot
from taming.support.arguments import Array, one_of

FitMethod: TypeAlias = Literal["consistent", "least-squares"]

_STRETCHES, _HELD_EVERY = 15, 5
_FEWEST_SAMPLES = 10
_STICKING = 0.03  # Of a joint's top speed. Below it, Coulomb friction may have any value.

_STRAINED = 10.0  # χ² for each parameter that real bodies leave, beyond what any numbers would.


def fit(
    dynamics: Dynamics,
    recording: Recording,
    *,
    payload: bool | str = False,
    drives: Iterable[str] = (),
    method: FitMethod = "consistent",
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
    notes = _diagnose(robot, held_out, samples, drives, bool(payload), strain)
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
    one_of(method, get_args(FitMethod), "method")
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


def _diagnose(
    robot: Robot,
    held: HeldOut,
    samples: SmoothedSamples,
    drives: tuple[str, ...],
    payload: bool,
    strain: float,
) -> Iterator[str]:
    names = np.array(robot.joint_names, dtype=object)
    size = rms(held.measured)
    poor = held.error > np.maximum(1.5 * held.noise, 0.005 * size.max())
    opposed = (_cosine(held.measured, held.nominal) < -0.8) & (size > 2 * held.noise)
    coulomb = np.mean((held.measured - held.predicted) * np.sign(samples.qd[held.rows]), axis=0)
    rubbing = poor & (coulomb > 0.5 * np.sqrt(np.maximum(held.error**2 - held.noise**2, 0)))
    if spikes := samples.spikes:
        yield f"Samples with a wild torque are left out: {len(spikes)}, from {spikes[0]:g} s on."
    if opposed.any():
        yield (
            f"The torque of {', '.join(names[opposed])} runs against the file's model. Check its "
            "sign: it must be what the drive exerts on the link, about the joint's axis."
        )
    elif 2 * rubbing.sum() > poor.sum() and "coulomb" not in drives:
        yield (
            f"The error of {', '.join(names[rubbing])} follows the direction of motion. "
            "Fit friction too (--friction)."
        )
    elif poor.any():
        causes = ["the links' masses (leave out --payload)"] if payload else []
        causes += [] if "coulomb" in drives else ["friction (--friction)"]
        causes += [] if "rotor_inertia" in drives else ["rotor inertia (--rotors)"]
        causes += ["contact", "a delay", "wrong units or zeros of the joints"]
        yield (
            f"The held-out error of {', '.join(names[poor])} is above the noise, so trust the "
            f"uncertainties less. What the model may lack: {', '.join(causes)}."
        )
    if strain > _STRAINED and poor.any():
        what = "a payload" if payload else "links"
        yield f"The data ask for {what} that cannot exist, such as with a negative mass."


def _cosine(a: Array, b: Array) -> Array:
    return np.asarray(np.mean(a * b, axis=0) / np.maximum(rms(a) * rms(b), 1e-300))
