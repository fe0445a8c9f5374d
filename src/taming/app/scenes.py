"""Scenes: TOML files that say what to run. Each kind of scene has a runner of its own."""

import contextlib
import itertools
import pkgutil
import signal
import threading
import time
import tomllib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import structlog

from taming.adapters.formats.text import read_toml
from taming.app.bundled import bundled_scenes
from taming.errors import InputError, suggestion
from taming.model.study import redact


@dataclass(frozen=True)
class RunOptions:
    """The flags of `taming run`. A runner refuses those that its kind has no use for."""

    out: Path | None = None
    quiet: bool = False
    simulators: Sequence[str] = ()
    address: str | None = None
    robot: str | None = None
    gui: bool = False
    store: str | None = field(default=None, repr=False)
    executor: str | None = None


class Table(NamedTuple):
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]


@dataclass(frozen=True)
class Outcome:
    """What a runner returns: `summary` for --json, and the rest for people."""

    summary: dict[str, Any]
    tables: Sequence[Table] = ()
    lines: Sequence[str] = ()
    passed: bool = True


def run_scene(scene: str, settings: Sequence[str], options: RunOptions) -> tuple[Outcome, Path]:
    """Run a bundled scene or a file, with KEY=VALUE `settings`. Return the run's folder too."""
    path = _locate(scene)
    data = read_toml(path)
    for setting in settings:
        _apply(data, setting)
    kind = data.get("kind", "control")
    package = kind if kind in ("control", "identification") else "studies"
    runner = pkgutil.resolve_name(f"taming.app.{package}.scene:run")
    folder = new_folder(options.out, path.stem)
    with _logged(folder) as log, _terminable():
        log.info("scene started", scene=str(path), settings=[redact(s) for s in settings])
        outcome: Outcome = runner(data, str(path), options, folder)
        log.info("scene finished", passed=outcome.passed, summary=outcome.summary)
    return outcome, folder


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


def new_folder(out: Path | None, name: str) -> Path:
    """Return `out`, or else a folder under logs/ that no other run has."""
    stem = f"{time.strftime('%Y%m%d-%H%M%S')}-{name}"
    for i in itertools.count(1):
        folder = out or Path("logs", stem if i == 1 else f"{stem}-{i}")
        try:
            folder.mkdir(parents=True, exist_ok=out is not None)
            (folder / "log.jsonl").touch()
            break
        except OSError as error:
            if out or not folder.exists():
                cure = "Choose another folder with --out."
                raise InputError(f"Cannot write to {folder}: {error.strerror}. {cure}") from None
    return folder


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
