"""One HTML file in which to zoom into a section, and to watch the orbit through any point."""

from html import escape
from pathlib import Path
from string import Template
from typing import Any

import numpy as np
from matplotlib.colors import to_hex

from taming.analysis.chaos.poincare.plot import SectionView
from taming.analysis.chaos.poincare.section import surface
from taming.compiler.source.javascript import javascript_source
from taming.plotting import pages
from taming.support.arguments import Array
from taming.systems.engine import tableau
from taming.systems.formula import Formula, observe
from taming.systems.plots.labels import unit_of
from taming.systems.plots.linkage import bars_of, widest_view
from taming.systems.tangent import lifted


def write_explorer(
    path: Path, view: SectionView, rows: Array, parameters: Array, name: str
) -> None:
    """Write the page. It carries the system's equations, and integrates them as it plays.

    Args:
        path: The file.
        view: The crossings.
        rows: For each crossing: its time, its run's mean step [s], and its state.
        parameters: For each crossing, or one row for all.
        name: What the system is called.
    """
    system, names, n = view.system, list(view.system.parameters), len(view.system.states)
    event = surface(system, *view.surface)
    formulas: dict[str, Any] = {"rate": system.rate, "surface": event.function}
    formulas["tangent"] = Formula(lifted(system.rate, n, [None]), 2 * n, names)
    formulas |= {axis: system.quantity(x) for axis, x in zip("xy", view.plane, strict=True)}
    formulas |= {k: f for k, f in system.observables.items() if k in ("positions", "energy")}
    shades, place = view.colors()
    swept = (parameters != parameters[:1]).any(axis=0)
    data = {
        "states": [(state, unit_of(system, state)) for state in system.states],
        "angles": system.angle_indices,
        "timeUnit": unit_of(system, "t"),
        "energyUnit": unit_of(system, "energy"),
        "surface": {"direction": event.direction, "period": event.period},
        "palette": [to_hex(shades(i)) for i in range(shades.N)],
        "scale": [view.energy.min(), view.energy.max()] if view.by_energy else None,
        "shade": pages.packed(np.minimum(place * shades.N, shades.N - 1), "u1"),
        "run": pages.packed(view.run, "u4"),
        "rows": pages.packed(rows, "f8"),
        "parameters": names,
        "values": pages.packed(parameters, "f8"),
        "swept": np.flatnonzero(swept).tolist(),
        "tableau": {
            "nodes": tableau.NODES[: tableau.LAST],
            "weights": tableau.WEIGHTS[: tableau.LAST + 1],
            "errors": (tableau.ERROR_5, tableau.ERROR_3),
        },
        "linkage": _linkage(view, rows, parameters),
    }
    held = [
        f"{names[i]} = {x:g}" for row in parameters[:1] for i, x in enumerate(row) if not swept[i]
    ]
    title = f"Poincaré section of {name}"
    body, style, *scripts = (
        pages.asset(__package__, f"assets/{file}")
        for file in ("explorer.html", "explorer.css", "orbit.js", "section.js", "explorer.js")
    )
    body = Template(body).substitute(
        {key: escape(text) for key, text in _texts(view, held).items()}, title=escape(title)
    )
    functions = ",\n".join(f"{key}: {_function(f, names)}" for key, f in formulas.items())
    scripts = [f"const SYSTEM = {{\n{functions}\n}};", *scripts]
    pages.write(path, pages.page(title, style, body, data, scripts))


def _texts(view: SectionView, settings: list[str]) -> dict[str, str]:
    """Return the words of the page. `settings` are the parameters that all the runs share."""
    system, (cut, value, direction) = view.system, view.surface

    def label(name: str) -> str:
        return f"{name} [{unit_of(system, name)}]".removesuffix(" []")

    def setting(name: str, value: float) -> str:
        return f"{name} = {value:.6g} {unit_of(system, name)}".rstrip()

    way = {"up": ", rising", "down": ", falling", "both": ""}[direction]
    where = "once in each period of the drive" if cut == "t" else f"of {setting(cut, value)}{way}"
    if system.conservative and not view.by_energy and np.isfinite(view.energy).any():
        settings = [setting("energy", view.energy[0]), *settings]
    shared = f" In every run, {', '.join(settings)}." if settings else ""
    return {
        "about": f"{len(view.run):,} crossings {where}.{shared}",
        "across": label(view.plane[0]),
        "up": label(view.plane[1]),
        "scale": label("energy") if view.by_energy else "",
        "colors": "Colour " + ("shows the energy." if view.by_energy else "tells the runs apart."),
    }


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
