"""Judges a fit against the file on held-out samples, and names the likely causes of a poor one."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import compress
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from taming.identification.result import HeldOut, Offset, Verdict, rms
from taming.identification.smoothing import SmoothedSamples
from taming.model.joint import Joint, units
from taming.support.arguments import Array

_NEGLIGIBLE = 1e-3  # Of the largest joint's RMS torque.
_NEEDED = 0.02  # Likewise: more than noise leaves at a joint that swings freely.
_BETTER, _WORSE, _WORSE_AT_A_JOINT = 0.98, 1.1, 1.5  # The fit's error over the file's.
_STRAINED = 4.0  # χ² for each parameter that real bodies leave, beyond what any numbers would.
_LEAST_SCALE, _MOST_SCALE = 0.4, 5.0  # A tool can double or triple a torque, but not halve it.
_SIGNIFICANT = 4.0  # Deviations.


def compared(held: HeldOut) -> Verdict:
    """Compare the errors of all joints together. A gain at the light joints alone counts too.

    However poor the file is, a fit is also worse if its error exceeds the torque itself.
    """
    fitted, file = _errors(held)
    ratio = np.linalg.norm(fitted) / np.linalg.norm(file)
    against_none = np.linalg.norm(fitted) / np.linalg.norm(np.hypot(rms(held.measured), 1e-12))
    if max(ratio, against_none) > _WORSE + 1 / math.sqrt(held.measured.size):
        return "worse"
    typical = math.exp(np.log(fitted / file).mean())
    return "better" if ratio < _BETTER or (typical < _BETTER and ratio < 1) else "no better"


def _errors(held: HeldOut) -> tuple[Array, Array]:
    least = max(_NEGLIGIBLE * rms(held.measured).max(), 1e-12)
    return np.hypot(held.error, least), np.hypot(held.nominal_error, least)


class OffsetTrial(NamedTuple):
    """What least squares gives with offsets, where they were not asked for.

    Attributes:
        error, plain_error: Each joint's held-out error with them, and without.
        mass, plain_mass: The payload's mass likewise, if there is one.
    """

    offsets: Sequence[Offset]
    error: Array
    plain_error: Array
    mass: float | None
    plain_mass: float

    def matters(self) -> bool:
        """Return whether offsets take a fifth off the error, or move the payload's mass by 5%."""
        moved = self.mass is not None and not math.isclose(self.mass, self.plain_mass, rel_tol=0.05)
        return moved or bool(np.linalg.norm(self.error) < 0.8 * np.linalg.norm(self.plain_error))


@dataclass(frozen=True)
class Diagnosis:
    """The evidence on one fit.

    Attributes:
        nominal: The file's torque at each of `samples`.
        refitted: Each joint's held-out error by least squares, if its torques take these signs.
        strain: The χ² for each parameter that physical consistency costs.
    """

    joints: Sequence[Joint]
    samples: SmoothedSamples
    nominal: Array
    refitted: Callable[[Array], Array]
    held: HeldOut
    drives: tuple[str, ...]
    payload: bool
    strain: float
    trial: OffsetTrial | None

    def notes(self) -> Iterator[str]:
        """Yield the faults of the log before those of the model, which they would explain."""
        if spikes := self.samples.spikes:
            first = f"{spikes[0]:g} s"
            yield f"Samples with a wild torque are left out: {len(spikes)}, from {first} on."
        yield from self._misreadings or [*self._omissions()]
        yield from self._flaws()

    def is_doubtful(self) -> bool:
        misled = self.trial is not None and self.trial.matters() and any(self._offsets())
        return misled or any(self._misreadings) or any(self._flaws())

    def _flaws(self) -> Iterator[str]:
        """Yield what speaks against a fit, even if it is better than the file as a whole."""
        held, poor = self.held, self._poor(self.held.error)
        if compared(held) == "better":
            fitted, file = _errors(held)
            chance = 2 / math.sqrt(len(held.rows))
            worse = poor & (fitted > (_WORSE_AT_A_JOINT + chance) * file)
            worse &= held.measured.any(axis=0)  # With no torque, any lighter robot is nearer.
            if worse.any():
                yield f"At {self._named(worse)}, the held-out error is larger than the file's."
            if np.linalg.norm(held.error) > 0.9 * np.linalg.norm(rms(held.measured)):
                yield "The torques hardly follow the motion. Check that they are the right columns."
        if self.strain > _STRAINED and poor.any():
            what = "a payload" if self.payload else "links"
            yield (
                f"The data ask for {what} that cannot exist, such as with a negative mass, so the "
                "fit may be far from the real robot. Add what the model lacks, or a richer motion."
            )

    @cached_property
    def _misreadings(self) -> list[str]:
        """Return the signs that the log does not hold the joints' torques in SI units."""
        scale, weight = _scales(self.samples, self.nominal)
        heavy = np.isfinite(scale) & (weight > 0.2 * weight.max())
        size, doubts = np.abs(scale), []
        if (dead := self._dead()).any():
            doubts.append(
                f"The logged torque of {self._named(dead)} never changes, although the fitted "
                "robot's does. A driver may give zero for what it does not measure: name another "
                "column (--column tau.JOINT=COLUMN). If the joint has no motor, try --friction."
            )
        if (opposed := self._reversed(scale < 0)).any():
            doubts.append(
                f"The torque of {self._named(opposed)} runs against the file's model. Check its "
                "sign: it must be what the drive exerts on the link, about the joint's axis. "
                "--gain JOINT=-1 reverses a torque, and --sign JOINT=-1 its position too."
            )
        off = heavy & ((size < _LEAST_SCALE) | (size > _MOST_SCALE))
        if off[weight.argmax()]:
            factors = ", ".join(f"{x:.3g}" for x in size[off])
            doubts.append(
                f"The torque of {self._named(off)} is {factors} times the file's. Unless the "
                "file's masses are that far off, it is on another scale, such as a current in "
                "amperes or a motor's own torque. Give its gain (--gain) or gear ratio (--gear)."
            )
        return doubts

    def _dead(self) -> NDArray[np.bool_]:
        """A joint without a motor has no torque either, but there the fit can agree."""
        constant = np.ptp(self.samples.tau, axis=0) == 0
        driven = np.array([joint.actuated is not False for joint in self.joints])
        needed = self.held.predicted.std(axis=0) > _NEEDED * rms(self.held.measured).max()
        return np.asarray(constant & driven & needed)

    def _reversed(self, opposed: NDArray[np.bool_]) -> NDArray[np.bool_]:
        """A tool may reverse a wrist's torque. So the fit must be bad, or gain by a reversal."""
        held = self.held
        suspect = opposed & self._poor(held.error)
        if suspect.any():
            same, other = (self.refitted(np.where(suspect, sign, 1.0)) for sign in (1, -1))
            if np.linalg.norm(other) < 0.8 * np.linalg.norm(same):
                return suspect
        return np.asarray(suspect & (held.error > 0.2 * rms(held.measured)))

    def _omissions(self) -> Iterator[str]:
        held, poor = self.held, self._poor(self.held.error)
        offsets = [*self._offsets()]
        if self.trial and offsets and not self._poor(self.trial.error).any():
            yield from offsets
            return
        direction = np.sign(self.samples.qd[held.rows])
        coulomb = np.mean((held.measured - held.predicted) * direction, axis=0)
        rubbing = poor & (coulomb > 0.5 * np.sqrt(np.maximum(held.error**2 - held.noise**2, 0)))
        if 2 * rubbing.sum() > poor.sum() and "coulomb" not in self.drives:
            yield (
                f"The error of {self._named(rubbing)} follows the direction of motion. "
                "Fit friction too (--friction)."
            )
        elif poor.any():
            causes = ["the links' masses (leave out --payload)"] if self.payload else []
            causes += [] if "coulomb" in self.drives else ["friction (--friction)"]
            causes += [] if "rotor_inertia" in self.drives else ["rotor inertia (--rotors)"]
            causes += ["contact", "a delay", "a wrong order, unit or zero of the joints"]
            yield (
                f"The held-out error of {self._named(poor)} is above the noise, so trust the "
                f"uncertainties less. What the model may lack: {', '.join(causes)}."
            )
        yield from offsets

    def _offsets(self) -> Iterator[str]:
        """Offsets must stand out of their own uncertainty, and help on the held-out samples."""
        if (trial := self.trial) is None:
            return
        least = _NEGLIGIBLE * rms(self.held.measured).max()
        shown = [
            f"{x.value:.2g} {units(joint).effort} at {x.joint}"
            for x, joint in zip(trial.offsets, self.joints, strict=True)
            if abs(x.value) > max(_SIGNIFICANT * x.uncertainty, least)
        ]
        if shown and np.prod(trial.error) < np.prod(trial.plain_error):
            effect = (
                "" if trial.mass is None else f" With them, the payload is {trial.mass:.3g} kg."
            )
            yield (
                f"The residual shows constant torque offsets, which the fit takes for weight: "
                f"{', '.join(shown)}.{effect} Fit them too (--offsets)."
            )

    def _poor(self, error: Array) -> NDArray[np.bool_]:
        least = 5 * _NEGLIGIBLE * rms(self.held.measured).max()
        return np.asarray(error > np.maximum(1.5 * self.held.noise, least))

    def _named(self, chosen: NDArray[np.bool_]) -> str:
        return ", ".join(joint.name for joint in compress(self.joints, chosen))


def _scales(samples: SmoothedSamples, nominal: Array) -> tuple[Array, Array]:
    """Return each joint's torque over the file's, and the size of the file's.

    Both are taken without what friction and a rotor could explain. The ratio is NaN where the two
    torques then have different shapes.
    """
    rows, scale, weight = slice(None, None, 1 + len(nominal) // 5000), [], []
    for qd, qdd, *torques in zip(
        *(x[rows].T for x in (samples.qd, samples.qdd, samples.tau, nominal)), strict=True
    ):
        drive, both = np.column_stack([qd, np.sign(qd), qdd]), np.column_stack(torques)
        logged, file = (both - drive @ np.linalg.lstsq(drive, both, rcond=None)[0]).T
        alike = (logged @ file) ** 2 > 0.6 * (logged @ logged) * (file @ file)
        scale.append(logged @ file / (file @ file) if alike else math.nan)
        weight.append(np.linalg.norm(file))
    return np.array(scale), np.array(weight)
