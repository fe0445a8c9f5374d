"""A fit, as it is printed and kept."""

import math
import textwrap
from collections.abc import Iterator, Mapping
from pathlib import Path

from taming.adapters.formats.csv_writer import write_csv
from taming.app.identification.identify import Identification
from taming.app.scenes import Outcome, Table, new_folder
from taming.control.identification.result import Parameter, Payload

URDF = "identified.urdf"
_UNITS = {"m": "kg", "mx": "kg m", "my": "kg m", "mz": "kg m", "fv": "N m s", "fc": "N m"}
_SLIDING_UNITS = {"ia": "kg", "fv": "N s/m", "fc": "N"}


def urdf_path(out: Path | None) -> Path:
    """Return `out` if it names a URDF, or else a file in that folder or in a new one."""
    if out and out.suffix.lower() == ".urdf":
        return out
    return (out or new_folder(None, "identify")) / URDF


def conclude(fit: Identification, urdf: Path, xacro_args: Mapping[str, str]) -> Outcome:
    """Write the corrected robot to `urdf`, with the picture and the parameters beside it."""
    picture, table = (
        urdf.with_name(f"{urdf.stem}-{x}") for x in ("held-out.png", "parameters.csv")
    )
    fit.write_urdf(urdf, xacro_args)
    write_csv(table, dict(zip(Parameter._fields, zip(*fit.parameters, strict=True), strict=True)))
    fit.plot(picture)
    files = {"urdf": str(urdf), "picture": str(picture), "table": str(table)}
    lines = [*_findings(fit), *fit.notes, *_meshes(fit, urdf), f"The corrected robot is {urdf}"]
    wrapped = [
        textwrap.fill(
            x, 100, subsequent_indent="  ", break_long_words=False, break_on_hyphens=False
        )
        for x in lines
    ]
    return Outcome(fit.summary() | files, [_parameters(fit), _errors(fit)], wrapped)


def _parameters(fit: Identification) -> Table:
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
    return Table(title, ("name", "unit", "file", "fitted", "includes"), [*map(row, fit.parameters)])


def _errors(fit: Identification) -> Table:
    held, bodies = fit.held_out, [body.joint for body in fit.robot.tree.bodies]
    rows = [
        (str(bodies.index(joint) + 1), joint.name, *(f"{x:.3g}" for x in figures))
        for joint, *figures in zip(
            fit.robot.tree.independent, held.nominal_error, held.error, held.noise, strict=True
        )
    ]
    title = f"RMS torque error on {len(held.rows):,} held-out samples [N m or N]"
    return Table(title, ("body", "joint", "file", "fitted", "noise"), rows)


def _findings(fit: Identification) -> Iterator[str]:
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


def _meshes(fit: Identification, urdf: Path) -> Iterator[str]:
    shapes = (shape for link in fit.robot.links for shape in (*link.visuals, *link.collisions))
    moved = urdf.parent.resolve() != Path(fit.robot.source).parent.resolve()
    if moved and any(shape.uri and not Path(shape.uri).is_absolute() for shape in shapes):
        yield "Meshes are named as in the original file: move the corrected one beside it."


def measured(value: float, deviation: float) -> str:
    """Return `value ± deviation`, both rounded where the deviation has two digits."""
    if not 0 < deviation < math.inf:
        return f"{value:.4g} ± {deviation:g}"
    places = min(max(1 - math.floor(math.log10(deviation)), 0), 9)
    return f"{round(value, places) + 0:.{places}f} ± {deviation:.{places}f}"
