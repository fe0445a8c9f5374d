"""What a poor fit says about its cause."""

from collections.abc import Iterator

import numpy as np

from taming.control.identification.result import HeldOut, rms
from taming.control.identification.smoothing import Samples
from taming.model.pose import Array
from taming.model.robot import Robot

_STRAINED = 10.0  # χ² for each parameter that real bodies leave, beyond what any numbers would.


def notes(
    robot: Robot,
    held: HeldOut,
    samples: Samples,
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
