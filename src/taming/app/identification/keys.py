"""The keys of an identification scene."""

from typing import Literal

from pydantic import Field

from taming.app.control.keys import Keys, PerJoint, Positive, Setup, Words
from taming.control.identification.fit import Method


class Experiment(Keys):
    """The motion that is recorded: a periodic `excitation`, or a tour of static `poses`."""

    type: Literal["excitation", "poses"] = "excitation"
    span: PerJoint = None
    span_deg: PerJoint = None
    share: Positive = 0.8
    period: Positive = 10.0
    periods: int = Field(default=2, ge=1, le=100)
    count: int = Field(default=20, ge=15, le=200)


class Fitting(Keys):
    payload: bool = True
    drives: Words = ()
    method: Method = "consistent"
    cutoff: Positive | None = None


class Expected(Keys):
    """The payload's errors are against the one that is simulated."""

    min_sag_ratio: Positive | None = None
    max_mass_error_percent: Positive | None = None
    max_com_error_mm: Positive | None = None


class IdentificationScene(Setup):
    """Hold for `hold` seconds, move, fit, and hold again, all under one joint impedance."""

    kind: Literal["identification"] = "identification"
    stiffness: PerJoint
    damping_ratio: Positive = 1.0
    hold: Positive = 4.0
    experiment: Experiment = Experiment()
    fit: Fitting = Fitting()
    expect: Expected = Expected()
