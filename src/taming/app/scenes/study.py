"""Runs any scene that is a study."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import structlog

from taming.app.robots import load
from taming.app.scenes.scene import RunOptions, beside_scene
from taming.app.studies import run_study
from taming.errors import InputError
from taming.model.robot import Robot
from taming.ports.store import RESUME
from taming.studies.kinds.registry import parse_study
from taming.support.outcome import Outcome
from taming.support.progress import progress_bar
from taming.support.validation import Context


def run_study_scene(
    data: dict[str, Any], source: str, options: RunOptions, folder: Path
) -> Outcome:
    """Run or resume the study in `data`, and draw it into `folder`."""
    _refuse_control_flags(options, source)
    has_robot = isinstance(system := data.get("system"), dict) and "robot" in system
    if not has_robot and (options.xacro_args or options.base):
        flag = "--arg" if options.xacro_args else "--base"
        raise InputError(f"{source} has no system.robot, so {flag} cannot act. Drop it.")
    context = Context(options.allow_code, partial(_robot, source, options))
    study, name = parse_study(data, source, context), Path(source).stem
    # The folder may be new each time, but the same command must find the same store.
    default = (options.out or folder.parent) / f"{name}.duckdb"
    store = default if options.store is None else options.store
    executor = "threads" if options.executor is None else options.executor
    with _progress(options.quiet) as report:
        summary = run_study(
            study, store, executor=executor, folder=folder, name=name, progress=report
        )
    if set(summary["statuses"]) == {"invalid start"}:
        advice = "FAIL: no run could start. The column `reason` of the table `runs` says why."
        return Outcome(summary, lines=[*describe(summary), advice], passed=False)
    return Outcome(summary, lines=describe(summary))


def _robot(source: str, options: RunOptions, name: str, xacro_args: Any) -> Robot:
    """Read a study's robot. A file in the working folder comes before one beside the scene."""
    file = name if Path(name).is_file() else beside_scene(name, source)
    return load(file, xacro_args={**(xacro_args or {}), **options.xacro_args}, base=options.base)


def describe(facts: dict[str, Any]) -> list[str]:
    """Return an aligned line for each fact, or for each of its items if they have parts."""
    width, lines = max(map(len, facts)), []
    for key, value in facts.items():
        nested = isinstance(value, list) and any(isinstance(item, dict | list) for item in value)
        for index, item in enumerate(value if nested else [value]):
            lines.append(f"{'' if index else key.replace('_', ' '):<{width}}  {_words(item)}")
    return lines


def _words(value: object) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{key} {_words(item)}" for key, item in value.items())
    if isinstance(value, list | tuple):
        return ", ".join(map(_words, value)) or "none"
    return f"{value:.8g}" if isinstance(value, float) else str(value)


def _refuse_control_flags(options: RunOptions, source: str) -> None:
    flags = {
        "--simulator": options.simulators,
        "--address": options.address,
        "--robot": options.robot,
        "--gui": options.gui,
    }
    if given := [flag for flag, value in flags.items() if value]:
        raise InputError(
            f"{source} is a study, and {given[0]} is for control scenes. "
            "Change a study's keys with --set KEY=VALUE."
        )


@contextmanager
def _progress(quiet: bool) -> Iterator[Callable[[int, int], None]]:
    """Yield a function that logs progress, and shows it as a bar if there is a terminal."""
    log = structlog.get_logger()

    def report(stored: int, runs: int) -> None:
        log.info("runs stored", stored=stored, runs=runs)
        if not quiet:
            bar(stored / runs, f"{stored:,} of {runs:,} runs")

    with progress_bar() as bar:
        try:
            yield report
        except KeyboardInterrupt:
            print(f"Stopped. {RESUME}", file=sys.stderr)
            raise
