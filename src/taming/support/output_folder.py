"""A folder of results. It has one writer at a time, and new results replace the old ones whole.

The hidden subfolder `.taming` holds a lock, and a list of the files that taming wrote, with their
checksums. A file that is not on the list, or was edited since, is the user's and is never touched.
"""

import contextlib
import errno
import hashlib
import json
import re
import shutil
from collections.abc import Iterable, Iterator, Sequence
from contextvars import ContextVar
from pathlib import Path
from typing import Literal, NamedTuple, TypeAlias

from taming.errors import InputError
from taming.support.files import PathLike, read_text, write_text
from taming.support.signals import uninterrupted

FORMAT = 1
ABOUT, SAMPLES, LOG = "run.json", "samples.csv", "log.jsonl"
FIT_URDF, _FIT_TABLE = "identified.urdf", "identified-parameters.csv"
_IDENTIFY_FILES = (FIT_URDF, _FIT_TABLE, "identified-held-out.png")  # Of `taming identify`.
FIT_FILES = (*_IDENTIFY_FILES, "before-and-after.png")  # Of a scene.
_DISK_FULL = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
DISK_ERRORS = (*_DISK_FULL, errno.EROFS)
_HIDDEN = ".taming"
# Release 0.1 kept no list. These are the names that its scenes of runs wrote.
_UNLISTED_FILES = ("report.html", "joints.csv", "run.png", "run.gif", "run.mp4", *FIT_FILES)
_UNLISTED_RUNS = re.compile(
    r"\d+-[\w-]+-(pybullet|mujoco|coppeliasim|builtin)|before|experiment|after"
)

Kind: TypeAlias = Literal["run", "pictures", "fit"]
"""Results replace those of their own kind. A run also replaces a study's pictures."""

_scene_folder: ContextVar["OutputFolder | None"] = ContextVar("scene_folder", default=None)


class _Entry(NamedTuple):
    kind: str
    checksum: str | None = None  # None while the file is being written, and after a crash.


class OutputFolder:
    """A folder that this process has locked. Name each file to `add` before writing it.

    The earlier results stay until the first file is added, so that a command which fails before
    it has anything to write loses nothing.

    Attributes:
        earlier: The files that the first `add` will remove.
        begun: Whether that has happened.
    """

    def __init__(self, path: Path, kind: Kind, inputs: Sequence[PathLike]) -> None:
        self.path, self.begun, self._kind = path, False, kind
        self._list = path / _HIDDEN / "files.json"
        self._entries = _read_list(self._list)
        self._replaced = (kind, "pictures") if kind == "run" else (kind,)
        self.earlier = {path / name for name in self._entries if self._is_earlier(name)}
        self._overwrites = False
        if kind == "run":
            self.earlier |= {*_run_files(path)}
        if kind == "fit" and self._has_unlisted_fit():
            self.earlier |= {path / name for name in _IDENTIFY_FILES if (path / name).is_file()}
        elif kind != "fit" and not self._list.exists():
            # Without a list, the pictures of an earlier study cannot be told from other files.
            self._overwrites = kind != "run" or _is_scene_log(path / LOG)
            if kind == "run" and self._overwrites:
                self.earlier |= {*_unlisted_results(path)}
        self._inputs = {Path(x).resolve() for x in inputs}
        self.earlier = {x for x in self.earlier if x.resolve() not in self._inputs}
        self._added: set[Path] = set()
        self._expected: list[Path] = []

    def check(self, *files: Path) -> None:
        """Refuse if one of the user's own files stands where one of these is to be written."""
        for file in files:
            if file.resolve() in self._inputs:
                raise InputError(
                    f"Cannot write {file}: this command reads it. Choose another folder."
                )
            ours = file in self._added or (file in self.earlier and not self.begun)
            if file.exists() and not (ours or self._overwrites):
                raise InputError(
                    f"Cannot write {file}: a file of that name is there, and it is not an earlier "
                    "result of this command, or was edited since. Move it, or choose another "
                    "folder."
                )

    def expect(self, *files: Path) -> None:
        """Check these files now, and add them along with the next one."""
        self.check(*files)
        self._expected += files

    def add(self, *files: Path) -> None:
        """Take these files on as results. The first call removes the earlier results."""
        self.check(*files)
        files, self._expected = (*files, *self._expected), []
        with uninterrupted():
            if not self.begun:
                self._remove_earlier()
            self._added.update(files)
            self._entries |= {self._name(file): _Entry(self._kind) for file in files}
            self._write_list()

    @contextlib.contextmanager
    def staging(self, kind: Kind | None = None) -> Iterator[Path]:
        """Yield an empty folder, whose files become results together, barring an error."""
        draft = self.path / _HIDDEN / "draft"
        shutil.rmtree(draft, ignore_errors=True)
        draft.mkdir()
        try:
            yield draft
            moves = {x: self.path / x.relative_to(draft) for x in draft.rglob("*") if x.is_file()}
            with uninterrupted():
                self.add(*moves.values())
                for file, place in moves.items():
                    place.parent.mkdir(parents=True, exist_ok=True)
                    file.replace(place)
                    self._entries[self._name(place)] = _Entry(kind or self._kind)
        finally:
            shutil.rmtree(draft, ignore_errors=True)

    @contextlib.contextmanager
    def shared(self) -> Iterator[None]:
        """Inside the block, what this thread writes to this folder or below joins its results."""
        token = _scene_folder.set(self)
        try:
            yield
        finally:
            _scene_folder.reset(token)

    def seal(self) -> None:
        """Record the checksums of the files that were written."""
        for file in self._added:
            entry = self._entries.pop(name := self._name(file))
            if file.is_file():
                self._entries[name] = entry._replace(checksum=_checksum(file))
        if self.begun:
            self._write_list()

    def _name(self, file: Path) -> str:
        return file.relative_to(self.path).as_posix()

    def _is_earlier(self, name: str) -> bool:
        (kind, checksum), file = self._entries[name], self.path / name
        if kind not in self._replaced or not file.is_file():
            return False
        inside = file.resolve().is_relative_to(self.path.resolve())
        return inside and (checksum is None or checksum == _checksum(file))

    def _has_unlisted_fit(self) -> bool:
        is_ours = _starts_like(self.path / _FIT_TABLE, rb"\W*name,combination,nominal,value,")
        return is_ours and _FIT_TABLE not in self._entries

    def _remove_earlier(self) -> None:
        for file in self.earlier:
            file.unlink(missing_ok=True)
        for folder in {file.parent for file in self.earlier} - {self.path}:
            with contextlib.suppress(OSError):  # The user's files in it keep it there.
                folder.rmdir()
        self._entries = {k: x for k, x in self._entries.items() if x.kind not in self._replaced}
        self.begun = True

    def _write_list(self) -> None:
        files = {name: entry._asdict() for name, entry in sorted(self._entries.items())}
        write_text(self._list, json.dumps({"format": FORMAT, "files": files}, indent=1))


@contextlib.contextmanager
def output_folder(
    place: PathLike, kind: Kind = "run", inputs: Sequence[PathLike] = ()
) -> Iterator[OutputFolder]:
    """Make and lock a folder, and turn any failure to write there into an `InputError`.

    Args:
        inputs: Files that the command reads. They are kept even if they are earlier results.
    """
    from filelock import FileLock, Timeout

    path, scene = Path(place).expanduser(), _scene_folder.get()
    if scene and path.is_relative_to(scene.path):
        yield scene
        return
    with contextlib.ExitStack() as held:
        try:
            (path / _HIDDEN).mkdir(parents=True, exist_ok=True)
            held.enter_context(FileLock(path / _HIDDEN / "lock", timeout=0))
            folder = OutputFolder(path, kind, inputs)
        except Timeout:
            raise InputError(
                f"Another run is writing to {path}. Wait for it to end, or choose another folder."
            ) from None
        except OSError as error:
            raise _unwritable(path, error) from None
        try:
            yield folder
        except BaseException as error:
            with contextlib.suppress(OSError, InputError):  # The first error says more.
                folder.seal()
            if isinstance(error, OSError) and _is_about(error, path):
                raise _unwritable(path, error) from None
            raise
        folder.seal()


@contextlib.contextmanager
def staged(place: PathLike, kind: Kind) -> Iterator[Path]:
    """Yield an empty folder. Barring an error, its files replace the earlier results in `place`."""
    with output_folder(place, kind) as folder, folder.staging(kind) as draft:
        yield draft


def _unwritable(path: Path, error: OSError) -> InputError:
    cure = "Free some space, or choose" if error.errno in _DISK_FULL else "Choose"
    return InputError(f"Cannot write to {path}: {error.strerror or error}. {cure} another folder.")


def _is_about(error: OSError, folder: Path) -> bool:
    """Tell a failure to write the results from any other, such as one in a user's controller."""
    in_folder = isinstance(error.filename, str) and Path(error.filename).is_relative_to(folder)
    return error.errno in DISK_ERRORS or (isinstance(error, PermissionError) and in_folder)


def _checksum(file: Path) -> str:
    with file.open("rb") as opened:
        return hashlib.file_digest(opened, "sha256").hexdigest()


def _read_list(file: Path) -> dict[str, _Entry]:
    if not file.exists():
        return {}
    try:
        listed = json.loads(read_text(file))
        if listed["format"] != FORMAT:
            raise ValueError(f"format {listed['format']!r} is unknown to this release")
        return {name: _Entry(**entry) for name, entry in listed["files"].items()}
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise InputError(
            f"{file}: not a list of results ({error}). Delete it, or choose another folder."
        ) from None


def _starts_like(file: Path, pattern: bytes) -> bool:
    if not file.is_file():
        return False
    with file.open("rb") as opened:
        return bool(re.match(pattern, opened.read(10_000)))


def _is_scene_log(file: Path) -> bool:
    return _starts_like(file, rb'\{"scene": .*"event": "scene started"')


def _run_files(folder: Path) -> list[Path]:
    """Return the two files of a run. They are known by their content, and need no list."""
    is_run = _starts_like(folder / ABOUT, rb'\{\s*"format": 1,\s*"status": ')
    return [folder / ABOUT, folder / SAMPLES] if is_run else []


def _unlisted_results(folder: Path) -> Iterable[Path]:
    yield folder / LOG
    for path in folder.iterdir():
        if path.name in _UNLISTED_FILES and path.is_file():
            yield path
        elif _UNLISTED_RUNS.fullmatch(path.name):
            yield from _run_files(path)
