"""`taming run` and `taming list`."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from taming.cli.output import print_outcome, print_table


def run(
    scene: Annotated[str, typer.Argument(help="A bundled name, or a .toml file.")],
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Write here, not to a new folder in logs/.")
    ] = None,
    json: Annotated[bool, typer.Option("--json", help="Print one JSON object only.")] = False,
    settings: Annotated[
        list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Change a scene's key.")
    ] = None,
    simulator: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="pybullet, mujoco, coppeliasim or builtin; or several."),
    ] = None,
    address: Annotated[
        str | None, typer.Option(metavar="HOST:PORT", help="Where CoppeliaSim is.")
    ] = None,
    robot: Annotated[
        str | None, typer.Option(metavar="FILE", help="Use this robot instead.")
    ] = None,
    gui: Annotated[bool, typer.Option("--gui", help="Open the simulator's window.")] = False,
    store: Annotated[
        str | None, typer.Option(metavar="FILE_OR_URL", help="A DuckDB file or postgresql://...")
    ] = None,
    executor: Annotated[
        str | None,
        typer.Option(metavar="NAME_OR_ADDRESS", help="threads, dask or tcp://HOST:PORT."),
    ] = None,
) -> None:
    """Run a control scene or a study."""
    from taming.app.scenes import RunOptions, run_scene

    options = RunOptions(out, json, simulator or (), address, robot, gui, store, executor)
    outcome, folder = run_scene(scene, settings or (), options)
    summary = outcome.summary | {"passed": outcome.passed, "folder": str(folder)}
    lines = [*outcome.lines, f"Results are in {folder}"]
    print_outcome(replace(outcome, summary=summary, lines=lines), json)
    raise typer.Exit(0 if outcome.passed else 1)


def list_bundled() -> None:
    """List the bundled scenes and robots."""
    from taming.adapters.formats.text import read_toml
    from taming.app.bundled import bundled_robots, bundled_scenes

    scenes = bundled_scenes().items()
    rows = [(name, read_toml(path).get("description", "")) for name, path in scenes]
    print_table("Scenes", ("name", "what it shows"), rows)
    print("Robots:", ", ".join(bundled_robots()))
