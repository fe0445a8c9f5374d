"""One HTML file in which to zoom into a section, and to watch the orbit through any point."""

import base64
import json
from importlib import resources
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.colors import to_hex

from taming.analysis.chaos.poincare.plot import SectionView
from taming.analysis.chaos.poincare.section import surface
from taming.compiler.source.javascript import javascript_source
from taming.support.arguments import Array
from taming.systems.engine import tableau
from taming.systems.formula import Formula, observe
from taming.systems.plots.labels import unit_of
from taming.systems.plots.linkage import bars_of, widest_view


def write_explorer(path: Path, view: SectionView, rows: Array, parameters: Array) -> None:
    """Write the page. It carries the system's equations, and integrates them as it plays.

    Args:
        path: The file.
        view: The crossings.
        rows: For each crossing: its time, its run's mean step [s], and its state.
        parameters: For each crossing, or one row for all.
    """
    system, names = view.system, list(view.system.parameters)
    event = surface(system, *view.surface)
    formulas: dict[str, Any] = {"rate": system.rate, "surface": event.function}
    formulas |= {axis: system.quantity(name) for axis, name in zip("xy", view.plane, strict=True)}
    formulas |= {k: f for k, f in system.observables.items() if k in ("positions", "energy")}
    shades, place = view.colors()
    data = {
        "states": system.states,
        "angles": system.angle_indices,
        "labels": [f"{x} [{unit_of(system, x)}]".removesuffix(" []") for x in view.plane],
        "surface": dict(zip(("name", "value", "way"), view.surface, strict=True))
        | {"direction": event.direction, "period": event.period},
        "palette": [to_hex(shades(i)) for i in range(shades.N)],
        "shade": _packed(np.minimum(place * shades.N, shades.N - 1), "u1"),
        "run": _packed(view.run, "<u4"),
        "rows": _packed(rows, "<f8"),
        "parameters": _packed(parameters, "<f8"),
        "parameterCount": len(names),
        "tableau": {"nodes": tableau.NODES[:13], "weights": tableau.WEIGHTS[:13]},
        "linkage": _linkage(view, rows, parameters),
    }
    functions = ",\n".join(f"{key}: {_function(f, names)}" for key, f in formulas.items())
    # With every "<" escaped, no name of a user's can end the script.
    text = json.dumps(data).replace("<", "\\u003c")
    files = resources.files(__package__)
    script = f"const DATA = {text};\nconst SYSTEM = {{\n{functions}\n}};\n"
    script += files.joinpath("explorer.js").read_text("utf-8")
    page = files.joinpath("explorer.html").read_text("utf-8")
    path.write_text(page.replace("/* SCRIPT */", script), "utf-8")


def _linkage(view: SectionView, rows: Array, parameters: Array) -> dict[str, Any] | None:
    system = view.system
    if "positions" not in system.observables:
        return None
    formula = system.observables["positions"]
    positions = observe(formula, list(system.parameters), rows[:, 0], rows[:, 2:], parameters)
    reach = float(np.linalg.norm(positions, axis=-1).max(initial=0)) or 1.0
    drawing = {"bars": bars_of(system), "view": widest_view(positions), "reach": reach}
    return drawing | {"axes": formula.shape[1]}


def _function(formula: Formula, names: list[str]) -> str:
    """Return a JavaScript function of t, y and the values of all the parameters in `names`."""
    used = ", ".join(f"p[{names.index(name)}]" for name in formula.names)
    return f"(f => (t, y, p) => f([t], y, [{used}]))({javascript_source(formula.function)})"


def _packed(values: Any, kind: str) -> str:
    return base64.b64encode(np.asarray(values).astype(kind).tobytes()).decode()
