"""The printed tables and the summary of a fit."""

import math
import textwrap
from collections.abc import Iterator

from taming.identification.result import Fit, Parameter, Payload
from taming.support.outcome import TextTable

_UNITS = {"m": "kg", "mx": "kg m", "my": "kg m", "mz": "kg m", "fv": "N m s", "fc": "N m"}
_SLIDING_UNITS = {"ia": "kg", "fv": "N s/m", "fc": "N"}


def parameter_table(fit: Fit) -> TextTable:
    def row(p: Parameter) -> tuple[str, ...]:
        kind, _, body = p.name.partition("_")
        slides = body and not fit.robot.tree.bodies[int(body) - 1].joint.turns
        unit = (_UNITS | _SLIDING_UNITS if slides else _UNITS).get(kind, "kg m²")
        value = (
            measured(p.value, p.uncertainty)
            if p.determined
            else f"not determined (± {p.uncertainty:.2g})"
        )
        others = textwrap.shorten(p.combination.removeprefix(p.name), 60, placeholder=" …")
        return p.name, unit, f"{round(p.nominal, 12) + 0:.5g}", value, others

    filtered = f" filtered at {fit.cutoff:.2g} Hz" if fit.cutoff else ""
    title = f"Base parameters ({fit.method}, ± 1 σ) from {fit.samples:,} samples{filtered}"
    return TextTable(
        title, ("name", "unit", "file", "fitted", "includes"), [*map(row, fit.parameters)]
    )


def error_table(fit: Fit) -> TextTable:
    held, bodies = fit.held_out, [body.joint for body in fit.robot.tree.bodies]
    rows = [
        (str(bodies.index(joint) + 1), joint.name, *(f"{x:.3g}" for x in figures))
        for joint, *figures in zip(
            fit.robot.tree.independent, held.nominal_error, held.error, held.noise, strict=True
        )
    ]
    title = f"RMS torque error on {len(held.rows):,} held-out samples [N m or N]"
    return TextTable(title, ("body", "joint", "file", "fitted", "noise"), rows)


def findings(fit: Fit) -> Iterator[str]:
    if fit.payload:
        yield _payload(fit.payload)
    if fit.undetermined:
        yield f"These data cannot determine: {', '.join(fit.undetermined)}."
    if fit.base.without_effect:
        yield f"No motion can, since no joint feels them: {', '.join(fit.base.without_effect)}."
    if not fit.payload:
        yield "Only the sums above are measured. Each link's share of them stays near the file's."


def _payload(load: Payload) -> str:
    pairs = zip(1000 * load.com, 1000 * load.com_uncertainty, strict=True)
    centre = ", ".join(measured(*pair) for pair in pairs)
    mass = measured(load.mass, load.mass_uncertainty)
    return f"Payload: {mass} kg at ({centre}) mm in {load.link}."


def measured(value: float, deviation: float) -> str:
    """Return `value ± deviation`, both rounded where the deviation has two digits."""
    if not 0 < deviation < math.inf:
        return f"{value:.4g} ± {deviation:g}"
    places = min(max(1 - math.floor(math.log10(deviation)), 0), 9)
    return f"{round(value, places) + 0:.{places}f} ± {deviation:.{places}f}"
