"""The printed tables and the summary of a fit."""

import math
import textwrap
from collections.abc import Iterator

from taming.identification.recording import Reading
from taming.identification.result import Fit, Parameter, Payload, is_absent
from taming.support.outcome import TextTable

_UNITS = {"m": "kg", "mx": "kg m", "my": "kg m", "mz": "kg m", "fv": "N m s", "fc": "N m"}
_SLIDING_UNITS = {"ia": "kg", "fv": "N s/m", "fc": "N"}


def reading_tables(fit: Fit) -> Iterator[TextTable]:
    """Show what was read as what. Logs that were read alike share a table."""
    alike: dict[str, list[Reading]] = {}
    for reading in fit.readings:
        alike.setdefault(repr(reading[1:]), []).append(reading)
    for readings in alike.values():
        _, time, columns = readings[0]
        rows = [(j, *(own[j] for own in columns.values())) for j in fit.robot.joint_names]
        title = f"Read from {', '.join(reading.source for reading in readings)}"
        yield TextTable(title + (f" (time: {time})" if time else ""), ("joint", *columns), rows)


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
        yield from _payload(fit, fit.payload)
    if fit.offsets:
        each = ", ".join(f"{x.joint} {_if_known(x.value, x.uncertainty)}" for x in fit.offsets)
        yield f"Torque offsets [N m or N], which are the log's and not the robot's: {each}."
    if fit.undetermined:
        yield f"These data cannot determine: {', '.join(fit.undetermined)}."
    if fit.base.without_effect:
        yield f"No motion can, since no joint feels them: {', '.join(fit.base.without_effect)}."
    if not fit.payload:
        yield "Only the sums above are measured. Each link's share of them stays near the file's."


def _payload(fit: Fit, load: Payload) -> Iterator[str]:
    if load.mass_uncertainty == math.inf:
        if fit.usable:
            yield (
                f"No motion tells the mass of a payload in {load.link}. The fitted one has the "
                "torques of the real one, but its mass and centre are one choice of many."
            )
        return
    pairs = zip(1000 * load.com, 1000 * load.com_uncertainty, strict=True)
    centre = ", ".join(_if_known(*pair) for pair in pairs)
    mass = measured(load.mass, load.mass_uncertainty)
    yield f"Payload: {mass} kg at ({centre}) mm in {load.link}."
    if fit.usable and is_absent(load):
        yield "That cannot be told from no payload."
    elif fit.usable and {"xx", "yy", "zz"} & {*fit.undetermined}:
        yield "Where its inertia is not determined, it is that of a small ball of this mass."


def _if_known(value: float, deviation: float) -> str:
    return "not determined" if deviation == math.inf else measured(value, deviation)


def measured(value: float, deviation: float) -> str:
    """Return `value ± deviation`, both rounded where the deviation has two digits."""
    if not 0 < deviation < math.inf:
        return f"{value:.4g} ± {deviation:g}"
    places = min(max(1 - math.floor(math.log10(deviation)), 0), 9)
    return f"{round(value, places) + 0:.{places}f} ± {deviation:.{places}f}"
