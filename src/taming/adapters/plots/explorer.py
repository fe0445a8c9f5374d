"""One HTML file in which to zoom into a section, and to watch the orbit through any point."""

import base64
import json
from importlib import resources
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.colors import to_hex

from taming.adapters.plots.labels import unit_of
from taming.adapters.plots.linkage import bars_of, widest_view
from taming.adapters.plots.section import SectionView
from taming.algebra.graph import Op
from taming.analysis.sections import surface
from taming.compiler.arguments import Array
from taming.systems import tableau
from taming.systems.formula import Formula
from taming.systems.observation import observe

_JAVASCRIPT = {
    Op.NEG: "-{0}",
    Op.ADD: "{0}+{1}",
    Op.SUB: "{0}-{1}",
    Op.MUL: "{0}*{1}",
    Op.DIV: "{0}/{1}",
    Op.ATAN2: "Math.atan2({0},{1})",
    Op.IF_LESS: "{0}<{1}?{2}:{3}",
} | {
    op: f"Math.{op.name.lower()}({{0}})"
    for op in (Op.SIN, Op.COS, Op.SQRT, Op.EXP, Op.LOG, Op.ABS, Op.FLOOR)
}


def write_explorer(path: Path, view: SectionView, rows: Array, parameters: Array) -> None:
    """Write the page. It carries the system's equations, and integrates them as it plays.

    Args:
        path: The file.
        view: The crossings.
        rows: For each crossing: its time, its run's mean step [s], and its state.
        parameters: For each crossing, or one row for all.
    """
    system, names = view.system, list(view.system.parameters)
    event = surface(system, *view.surface)  # type: ignore[arg-type]
    formulas = {"rate": system.rate, "surface": event.function}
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
    functions = ",\n".join(f"{key}: {_function(f, names)}" for key, f in formulas.items())  # type: ignore[arg-type]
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
    """Return JavaScript that holds only numbers and operators, and so none of a user's text."""
    steps, outputs = formula.text(_JAVASCRIPT)
    inputs = ["t", *(f"y[{i}]" for i in range(formula.size))]
    inputs += [f"p[{names.index(name)}]" for name in formula.names]
    lines = "".join(f"v.push({step});" for step in steps)
    return f"(t,y,p)=>{{const v=[{','.join(inputs)}];{lines}return [{','.join(outputs)}];}}"


def _packed(values: Any, kind: str) -> str:
    return base64.b64encode(np.asarray(values).astype(kind).tobytes()).decode()
