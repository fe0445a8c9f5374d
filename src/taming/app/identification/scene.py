"""The runner of identification scenes: sag, record, fit, and hold."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import structlog

from taming.adapters.plots.identification import plot_holds
from taming.app.control.run import Run
from taming.app.identification.identify import Identification
from taming.app.identification.keys import Expected, IdentificationScene
from taming.app.identification.report import URDF, conclude
from taming.app.identification.rig import Rig
from taming.app.scenes import Outcome, RunOptions
from taming.errors import InputError
from taming.model.pose import Array
from taming.model.robot import Robot
from taming.model.validation import validate


def run(data: dict[str, Any], source: str, options: RunOptions, folder: Path) -> Outcome:
    scene = validate(IdentificationScene, data, source)
    if options.store or options.executor:
        raise InputError(f"{source} is an identification, with no --store or --executor. Drop it.")
    rig, log = Rig(scene, source, options, folder), structlog.get_logger()
    before = rig.hold(rig.model, "before")
    fit = rig.identify()
    log.info("fitted", samples=fit.samples, undetermined=fit.undetermined, notes=fit.notes)
    holds = {"before": before, "after": rig.hold(fit.robot, "after")}

    rests = {name: _steady(hold) for name, hold in holds.items()}
    sags = {name: np.abs(q - rig.q0) for name, q in rests.items()}
    arms = {name: rig.skeleton(q) for name, q in ({"goal": rig.q0} | rests).items()}
    plot_holds(holds, sags, arms, folder / "before-and-after.png")
    figures = _sag_figures(sags, arms) | _payload_errors(fit, rig.model, rig.simulated)
    verdicts = list(_verdicts(scene.expect, figures))
    passed = not any(line.startswith("FAILED") for line in verdicts)
    fitted = conclude(fit, folder / URDF, {})
    lines = [*fitted.lines, *rig.notes, *_lines(figures, before.simulator), *verdicts]
    summary = {"simulator": before.simulator} | figures | fitted.summary
    return Outcome(summary | {"notes": [*fit.notes, *rig.notes]}, fitted.tables, lines, passed)


def _steady(hold: Run) -> Array:
    """Return the mean pose over the last quarter."""
    return np.asarray(hold.q[hold.t >= 0.75 * hold.t[-1]].mean(axis=0))


def _sag_figures(sags: dict[str, Array], arms: dict[str, Array]) -> dict[str, float]:
    figures = {"sag_ratio": float(sags["before"].max() / max(sags["after"].max(), 1e-12))}
    for name, sag in sags.items():
        figures[f"sag_{name}_deg"] = math.degrees(sag.max())
        figures[f"tool_sag_{name}_mm"] = 1000 * math.dist(arms[name][-1], arms["goal"][-1])
    return figures


def _payload_errors(fit: Identification, model: Robot, simulated: Robot) -> dict[str, float]:
    true = simulated.links[-1]
    if not fit.payload or true in model.links or not true.inertial.mass:
        return {}
    if simulated.joints[-1].parent != fit.payload.link:
        return {}
    return {
        "mass_error_percent": 100 * abs(fit.payload.mass / float(true.inertial.mass) - 1),
        "com_error_mm": 1000 * math.dist(fit.payload.com, map(float, true.inertial.com)),
    }


def _lines(figures: dict[str, float], simulator: str) -> Iterator[str]:
    if "com_error_mm" in figures:
        yield (
            f"Against the simulated one, its mass is off by {figures['mass_error_percent']:.2g}% "
            f"and its centre by {figures['com_error_mm']:.2g} mm."
        )
    before, after = (
        f"{figures[f'sag_{x}_deg']:.3g}° ({figures[f'tool_sag_{x}_mm']:.3g} mm at the tool)"
        for x in ("before", "after")
    )
    yield f"In {simulator}, the steady sag went from {before} to {after}:"
    yield f"  {figures['sag_ratio']:,.1f} times smaller."


def _verdicts(expected: Expected, figures: dict[str, float]) -> Iterator[str]:
    for key, bound in expected.model_dump(exclude_none=True).items():
        side, _, name = key.partition("_")
        if name not in figures:
            yield f"Not checked: {key} needs a simulated payload, and a fit of it alone."
        elif not (figures[name] >= bound if side == "min" else figures[name] <= bound):
            yield f"FAILED: {name} is {figures[name]:.3g}, but the scene expects {key} = {bound:g}."
