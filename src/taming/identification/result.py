"""The result of a fit: the corrected robot, its parameters, and the validation."""

import math
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from taming.dynamics.base_parameters import BaseParameters
from taming.identification.recording import Reading
from taming.model.robot import Robot
from taming.support.arguments import Array

Verdict: TypeAlias = Literal["better", "no better", "doubtful", "worse", "undetermined"]


class Parameter(NamedTuple):
    """One base parameter, in SI units.

    Attributes:
        combination: The standard parameters that it stands for.
        uncertainty: One standard deviation. Where it is not determined, that from the data alone,
            which is infinite if they say nothing.
        determined: Whether the data determine it more closely than the prior from the file does.
    """

    name: str
    combination: str
    nominal: float
    value: float
    uncertainty: float
    determined: bool


class Payload(NamedTuple):
    """A fitted tool: the link that it is on, and its centre [m] in that link's frame."""

    link: str
    mass: float
    mass_uncertainty: float
    com: Array
    com_uncertainty: Array


class Offset(NamedTuple):
    """The torque [N m or N] that the log shows for a joint which exerts none, and its 1 σ."""

    joint: str
    value: float
    uncertainty: float


class HeldOut(NamedTuple):
    """The samples that the fit never saw: the torque measured, predicted, and by the old model.

    Attributes:
        rows: Their numbers among the usable samples.
        t: Their times from the recording's start, if it has times.
        nominal: Where offsets are fitted, this includes the offsets that suit the old model best.
    """

    rows: NDArray[np.intp]
    t: Array | None
    measured: Array
    predicted: Array
    nominal: Array

    @property
    def error(self) -> Array:
        """Each joint's RMS error."""
        return rms(self.measured - self.predicted)

    @property
    def nominal_error(self) -> Array:
        return rms(self.measured - self.nominal)

    @property
    def noise(self) -> Array:
        """The part of `error` that changes from one sample to the next, which no model removes."""
        return rms(np.diff(self.measured - self.predicted, axis=0)) / math.sqrt(2)


@dataclass(frozen=True)
class Fit:
    """A corrected robot, and how far to trust it.

    Attributes:
        robot: Physically consistent, whatever the method of `parameters`.
        cutoff: The low-pass cutoff frequency for the positions [Hz]. None if q̈ was given.
        covariance: The covariance matrix of `parameters`.
        payload: Set if only a payload was fitted.
        notes: Warnings about the fit, as sentences.
        verdict: `robot` is "better" than the file on the held-out samples, "no better", or clearly
            "worse". It is "doubtful" where `notes` give a reason to distrust it, such as torques
            on another scale, and "undetermined" if the data do not give what was asked for.
        offsets: Each joint's, if they were fitted. They belong to the log, and not to `robot`.
        readings: What the columns of each log were read as.
    """

    robot: Robot
    method: str
    samples: int
    cutoff: float | None
    parameters: tuple[Parameter, ...] = field(repr=False)
    covariance: Array = field(repr=False)
    base: BaseParameters = field(repr=False)
    held_out: HeldOut = field(repr=False)
    payload: Payload | None = None
    notes: tuple[str, ...] = ()
    verdict: Verdict = "better"
    offsets: tuple[Offset, ...] = ()
    readings: tuple[Reading, ...] = field(default=(), repr=False)

    @property
    def usable(self) -> bool:
        """Whether `robot` may replace the file: it is neither worse nor undetermined."""
        return self.verdict not in ("worse", "undetermined")

    @property
    def undetermined(self) -> tuple[str, ...]:
        """The base parameters that these data cannot determine, although another motion might."""
        return tuple(parameter.name for parameter in self.parameters if not parameter.determined)

    def summary(self) -> dict[str, Any]:
        held = self.held_out
        return {
            "format": 1,
            "robot": self.robot.name,
            "joints": self.robot.joint_names,
            "verdict": self.verdict,
            "readings": [reading._asdict() for reading in self.readings],
            "method": self.method,
            "samples": self.samples,
            "cutoff": self.cutoff,
            "payload": self.payload and self.payload._asdict(),
            "parameters": [parameter._asdict() for parameter in self.parameters],
            "offsets": [offset._asdict() for offset in self.offsets],
            "undetermined": self.undetermined,
            "without_effect": self.base.without_effect,
            "held_out": {
                "samples": len(held.rows),
                "error": held.error,
                "nominal_error": held.nominal_error,
                "noise": held.noise,
            },
            "notes": self.notes,
        }


def is_absent(load: Payload | None) -> bool:
    """Return whether a payload was weighed, and cannot be told from none."""
    return load is not None and load.mass < 3 * load.mass_uncertainty < math.inf


def rms(values: Array) -> Array:
    return np.asarray(np.sqrt(np.mean(values**2, axis=0)))
