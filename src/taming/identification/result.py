"""The result of a fit: the corrected robot, its parameters, and the validation."""

import math
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from taming.dynamics.base_parameters import BaseParameters
from taming.model.robot import Robot
from taming.support.arguments import Array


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


class HeldOut(NamedTuple):
    """The samples that the fit never saw: the torque measured, predicted, and by the old model.

    Attributes:
        rows: Their numbers among the usable samples.
        t: Their times from the recording's start, if it has times.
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
            "method": self.method,
            "samples": self.samples,
            "cutoff": self.cutoff,
            "payload": self.payload and self.payload._asdict(),
            "parameters": [parameter._asdict() for parameter in self.parameters],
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


def rms(values: Array) -> Array:
    return np.asarray(np.sqrt(np.mean(values**2, axis=0)))
