"""Scenes: TOML files that say what to run. Each kind of scene has a runner of its own."""

import contextlib
import io
import tomllib
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias

import structlog

from taming.app.robots import bundled_scenes
from taming.app.scenes.scene import RunOptions, beside_scene
from taming.errors import InputError, suggestion
from taming.ports.store import redact
from taming.support.files import new_folder, read_toml
from taming.support.outcome import Outcome
from taming.support.output_folder import FIT_FILES, LOG, OutputFolder, output_folder
from taming.support.signals import raising_on_termination
from taming.support.user_code import importing_from

_Runner: TypeAlias = Callable[[dict[str, Any], str, RunOptions, Path], Outcome]


def run_scene(scene: str, settings: Sequence[str], options: RunOptions) -> tuple[Outcome, Path]:
    """Run a bundled scene or a file, with KEY=VALUE `settings`. Return the run's folder too."""
    path = _locate(scene)
    data = read_toml(path)
    for setting in settings:
        _apply(data, setting)
    runner = _runner(str(data.get("kind", "control")).lower(), path)
    code_folders = (path.parent, Path.cwd()) if options.allow_code else ()
    folder = new_folder(options.out and options.out.expanduser(), path.stem)
    with (
        raising_on_termination(lambda number: KeyboardInterrupt()),
        output_folder(folder, inputs=_robot_files(data, path, options)) as results,
        results.shared(),
        _logged(results) as log,
        importing_from(*code_folders),
    ):
        log.info("scene started", scene=str(path), settings=[redact(s) for s in settings])
        outcome = runner(data, str(path), options, folder)
        log.info("scene finished", passed=outcome.passed, summary=outcome.summary)
    return outcome, folder


def _runner(kind: object, path: Path) -> _Runner:
    """Return the runner of a kind of scene. Only that kind's modules are imported."""
    if kind == "control":
        from taming.app.scenes.control import run_control_scene

        return run_control_scene
    if kind == "identification":
        from taming.app.scenes.identification import run_identification_scene

        return partial(_expecting, FIT_FILES, run_identification_scene)
    from taming.app.scenes.study import run_study_scene
    from taming.studies.kinds.registry import study_kinds

    if str(kind) not in study_kinds():
        cure = suggestion(str(kind), ["control", "identification", *study_kinds()])
        raise InputError(f"{path}: no kind of scene is called {kind!r}. {cure}")
    return run_study_scene


def _expecting(
    names: Sequence[str],
    runner: _Runner,
    data: dict[str, Any],
    source: str,
    options: RunOptions,
    folder: Path,
) -> Outcome:
    """Run a scene that writes files of these names itself, after its first run has begun."""
    with output_folder(folder) as results:
        results.expect(*(folder / name for name in names))
        return runner(data, source, options, folder)


def _robot_files(data: dict[str, Any], scene: Path, options: RunOptions) -> list[str]:
    """Return the robots that a scene reads. One may be an earlier result, such as a fitted URDF."""
    tables = [data, *(table for table in data.values() if isinstance(table, dict))]
    names = [options.robot, *(table.get("robot") for table in tables)]
    return [beside_scene(x, str(scene)) for x in names if isinstance(x, str) and x.isprintable()]


def _locate(scene: str) -> Path:
    bundled = bundled_scenes()
    if scene not in bundled and not Path(scene).suffix:
        raise InputError(
            f"{scene!r} is neither a bundled scene nor a .toml file. {suggestion(scene, bundled)}"
        )
    return bundled.get(scene) or Path(scene).expanduser()


def _apply(data: dict[str, Any], setting: str) -> None:
    """Set a dotted key. The value is TOML, or else plain text."""
    key, equals, text = setting.partition("=")
    *parents, last = key.strip().split(".")
    for parent in parents:
        data = data.setdefault(parent, {}) if isinstance(data, dict) else data
    if not equals or not isinstance(data, dict):
        raise InputError(f"--set {setting} names no key. Write it like --set duration=2.")
    for twin in (f"{last}_deg", last.removesuffix("_deg")):
        data.pop(twin, None)
    try:
        data[last] = tomllib.loads(f"value = {text}")["value"]
    except (ValueError, RecursionError):
        data[last] = text.strip()


class _LogFile(io.StringIO):
    """The folder's log. Lines wait in memory for as long as the earlier results are still there."""

    def __init__(self, results: OutputFolder) -> None:
        super().__init__()
        self._results, self._path, self._started = results, results.path / LOG, False
        results.check(self._path)

    def flush(self) -> None:
        if not self._results.begun and self._results.earlier - {self._path}:
            return
        if not self._started:
            self._results.add(self._path)
        with self._path.open("a" if self._started else "w", encoding="utf-8") as file:
            file.write(self.getvalue())
        self._started = True
        self.truncate(self.seek(0))


@contextlib.contextmanager
def _logged(results: OutputFolder) -> Iterator[Any]:
    """Send structlog's events to the folder's log, line by line, with any failure as the last."""
    before = structlog.get_config() if structlog.is_configured() else None
    structlog.configure(
        processors=[
            structlog.processors.add_log_level,
            structlog.processors.TimeStamper(fmt="iso"),
            structlog.processors.JSONRenderer(),
        ],
        logger_factory=structlog.WriteLoggerFactory(_LogFile(results)),
    )
    log = structlog.get_logger()
    try:
        yield log
    except BaseException as error:
        with contextlib.suppress(OSError, InputError):  # A full disk may be the very failure.
            log.error("scene stopped", error=type(error).__name__, message=redact(str(error)))
        raise
    finally:
        structlog.configure(**before) if before else structlog.reset_defaults()
