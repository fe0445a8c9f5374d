"""`taming run` and `taming list`."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from taming.cli.options import AddressOption, AllowCodeOption, BaseOption, JsonOption, XacroOption
from taming.cli.output import print_outcome

# A scene is listed under the last heading whose pattern is found in its name.
_GROUPS = {
    "Holding, moving and identifying an arm": "",
    "Contact": "-fall|-press|-stand",
    "Optimal and predictive control": "-swing-up|-mpc-|-pick-and-place|-trot",
    "CoppeliaSim": "^coppeliasim-",
    "Pendulums and chaos": "pendulum|tumbling",
    "Walking and running": "^slip-|^spring-mass-|^compass-|walker",
}


def run(
    scene: Annotated[str, typer.Argument(help="A bundled name, or a .toml file.")],
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Write here, not to a new folder in logs/.")
    ] = None,
    json: JsonOption = False,
    settings: Annotated[
        list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Change a scene's key.")
    ] = None,
    simulator: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME", help="pybullet, mujoco, coppeliasim or builtin. May be repeated."
        ),
    ] = None,
    address: AddressOption = None,
    robot: Annotated[
        str | None, typer.Option(metavar="FILE", help="Use this robot in place of the scene's.")
    ] = None,
    gui: Annotated[bool, typer.Option("--gui", help="Open the simulator's window.")] = False,
    store: Annotated[
        str | None,
        typer.Option(
            metavar="FILE_OR_URL", help="Store the results in this DuckDB file or PostgreSQL URL."
        ),
    ] = None,
    executor: Annotated[
        str | None,
        typer.Option(
            metavar="NAME_OR_ADDRESS", help="Where a study runs: threads, dask or tcp://HOST:PORT."
        ),
    ] = None,
    allow_code: AllowCodeOption = False,
    arg: XacroOption = None,
    base: BaseOption = None,
    brief: Annotated[
        bool, typer.Option("--brief", help="Print the verdict, and no table.")
    ] = False,
) -> None:
    """Run a control scene or a study."""
    from taming.app.robots import pairs
    from taming.app.scenes.runner import run_scene
    from taming.app.scenes.scene import RunOptions

    options = RunOptions(
        out, json, simulator or (), address, robot, gui, store, executor, allow_code
    )
    options = replace(options, xacro_args=pairs("--arg", arg), base=base)
    outcome, folder = run_scene(scene, settings or (), options)
    summary = outcome.summary | {"passed": outcome.passed, "folder": str(folder)}
    lines = [*outcome.lines, f"Results are in {folder}"]
    tables = () if brief else outcome.tables
    print_outcome(replace(outcome, summary=summary, tables=tables, lines=lines), json)
    raise typer.Exit(0 if outcome.passed else 1)


def list_bundled() -> None:
    """List the bundled scenes and robots."""
    from taming.app.robots import bundled_robots, bundled_scenes
    from taming.support.files import read_toml
    from taming.support.outcome import TextTable

    groups: dict[str, list[tuple[str, str]]] = {title: [] for title in _GROUPS}
    for name, path in bundled_scenes().items():
        title = next(x for x in reversed(_GROUPS) if re.search(_GROUPS[x], name))
        groups[title].append((name, read_toml(path).get("description", "")))
    for title, rows in groups.items():
        print(TextTable(title, ("scene", "what it shows"), rows).render(), end="\n\n")
    print("Robots:", ", ".join(bundled_robots()))
