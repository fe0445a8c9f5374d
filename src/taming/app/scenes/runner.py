"""Scenes: TOML files that say what to run. Each kind of scene has a runner of its own."""

import contextlib
import signal
import threading
import tomllib
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import structlog

from taming.app.robots import bundled_scenes
from taming.app.scenes.scene import RunOptions
from taming.errors import InputError, suggestion
from taming.ports.store import redact
from taming.support.files import new_folder, read_toml
from taming.support.outcome import Outcome
from taming.support.user_code import importing_from


def run_scene(scene: str, settings: Sequence[str], options: RunOptions) -> tuple[Outcome, Path]:
    """Run a bundled scene or a file, with KEY=VALUE `settings`. Return the run's folder too."""
    path = _locate(scene)
    data = read_toml(path)
    for setting in settings:
        _apply(data, setting)
    runner = _runner(str(data.get("kind", "control")).lower(), path)
    code_folders = (path.parent, Path.cwd()) if options.allow_code else ()
    folder = new_folder(options.out, path.stem)
    with _logged(folder) as log, _terminable(), importing_from(*code_folders):
        log.info("scene started", scene=str(path), settings=[redact(s) for s in settings])
        outcome = runner(data, str(path), options, folder)
        log.info("scene finished", passed=outcome.passed, summary=outcome.summary)
    return outcome, folder


def _runner(kind: object, path: Path) -> Callable[[dict[str, Any], str, RunOptions, Path], Outcome]:
    """Return the runner of a kind of scene. Only that kind's modules are imported."""
    if kind == "control":
        from taming.app.scenes.control import run_control_scene

        return run_control_scene
    if kind == "identification":
        from taming.app.scenes.identification import run_identification_scene

        return run_identification_scene
    from taming.app.scenes.study import run_study_scene
    from taming.studies.kinds.registry import study_kinds

    if str(kind) not in study_kinds():
        cure = suggestion(str(kind), ["control", "identification", *study_kinds()])
        raise InputError(f"{path}: no kind of scene is called {kind!r}. {cure}")
    return run_study_scene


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


@contextlib.contextmanager
def _logged(folder: Path) -> Iterator[Any]:
    """Send structlog's events to the folder's log, line by line, with any failure as the last."""
    before = structlog.get_config() if structlog.is_configured() else None
    with (folder / "log.jsonl").open("a", encoding="utf-8") as file:
        structlog.configure(
            processors=[
                structlog.processors.add_log_level,
                structlog.processors.TimeStamper(fmt="iso"),
                structlog.processors.JSONRenderer(),
            ],
            logger_factory=structlog.WriteLoggerFactory(file),
        )
        log = structlog.get_logger()
        try:
            yield log
        except BaseException as error:
            log.error("scene stopped", error=type(error).__name__, message=redact(str(error)))
            raise
        finally:
            structlog.configure(**before) if before else structlog.reset_defaults()


@contextlib.contextmanager
def _terminable() -> Iterator[None]:
    """Let SIGTERM end a run as Ctrl-C does, so that its samples are kept."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    before = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, before)
