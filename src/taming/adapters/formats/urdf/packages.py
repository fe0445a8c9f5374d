"""Finds ROS packages without ROS, for xacro's `$(find NAME)` and for `package://NAME/...`."""

import os
import re
from collections import Counter, deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache, cached_property
from pathlib import Path

from taming.errors import ModelError
from taming.support.files import read_text

MAX_FOLDERS = 5000  # The search below any one folder ends after this many.
_NEIGHBOUR_DEPTH, _WORKSPACE_DEPTH = 2, 8
_IGNORE_MARKS = frozenset({"CATKIN_IGNORE", "COLCON_IGNORE", "AMENT_IGNORE"})
_SCHEMES = ("package", "model")


class Packages:
    """The packages that the description in `file` can refer to.

    A package is known by the name in its package.xml, or by its folder's name if it has none. Those
    near the file come before those of ROS_PACKAGE_PATH and AMENT_PREFIX_PATH.
    """

    def __init__(self, file: Path) -> None:
        # A symlink install has a link to the file, whose neighbours are beside the link.
        paths = Path(os.path.normpath(file.absolute())), Path(os.path.realpath(file))
        self._above = list(dict.fromkeys(folder for path in paths for folder in path.parents))
        self._listing, self._name = cache(_packages_below), cache(_name)

    def find(self, name: str) -> Path:
        """Return the folder of the package `name`."""
        for folder in self._folders(name):
            return folder
        raise ModelError(
            f"the package {name!r} is neither near the file nor in ROS_PACKAGE_PATH or "
            "AMENT_PREFIX_PATH. Put it beside this file's package, or add its folder to "
            "ROS_PACKAGE_PATH."
        )

    def locate(self, uris: Iterable[str]) -> dict[str, str]:
        """Return the path of each file that exists, given all that the description names."""
        found, missing, named_above = {}, {}, False
        for uri in dict.fromkeys(uris):
            scheme, _, rest = uri.replace("\\", "/").rpartition("://")
            folders: Iterable[Path] = self._above
            if scheme in _SCHEMES:
                package, _, rest = rest.lstrip("/").partition("/")
                folders = self._folders(package)
                named_above |= any(folder.name == package for folder in self._above)
            if path := _first_file(folders, rest):
                found[uri] = path
            elif scheme in _SCHEMES:
                missing[uri] = package, rest
        if self._own or named_above:
            return found
        return found | self._in_unnamed_package(missing, set(found.values()))

    def _in_unnamed_package(
        self, missing: dict[str, tuple[str, str]], taken: set[str]
    ) -> dict[str, str]:
        """Take the folders above a file that has lost its package.xml for one package at most.

        That is the package which has more of its files there than any other. The files
        that are `taken` by other names are not its own.
        """
        paths = {uri: _first_file(self._above, rest) for uri, (_, rest) in missing.items()}
        paths = {uri: path for uri, path in paths.items() if path not in taken}
        counts = Counter(missing[uri][0] for uri in paths if paths[uri])
        leaders = [name for name in counts if counts[name] == max(counts.values())]
        return {uri: path for uri, path in paths.items() if path and [missing[uri][0]] == leaders}

    def _folders(self, name: str) -> Iterator[Path]:
        """Yield the folders that hold the package, the nearest first."""
        near = [
            place
            for folder in self._above
            for place in (folder / name / "share" / name, folder / "share" / name, folder / name)
        ]
        beside = [self._own.parent if self._own else self._above[0]]
        workspace = [folder for folder in self._above if folder.name == "src"][:1]
        yield from (folder for folder in (*self._above, *near) if self._name(folder) == name)
        yield from self._below(beside, name, _NEIGHBOUR_DEPTH)
        yield from self._below(workspace, name, _WORKSPACE_DEPTH)
        yield from filter(_is_plain_folder, near)

        roots = _listed("ROS_PACKAGE_PATH")
        shares = [prefix / "share" for prefix in _listed("AMENT_PREFIX_PATH")]
        yield from self._below(roots, name, _WORKSPACE_DEPTH)
        yield from (share / name for share in shares if _name(share / name) == name)
        yield from filter(_is_plain_folder, (root / name for root in (*roots, *shares)))
        # Some descriptions use their folder's name, although package.xml spells it otherwise.
        yield from (folder for folder in self._above if folder.name == name)

    def _below(self, roots: list[Path], name: str, depth: int) -> Iterator[Path]:
        for root in roots:
            if folder := self._listing(root, depth).get(name):
                yield folder

    @cached_property
    def _own(self) -> Path | None:
        """The package that holds the file."""
        return next(filter(_name, self._above), None)


def _packages_below(root: Path, depth: int) -> dict[str, Path]:
    """Return the packages at or under `root`, by name. As in ROS, a package holds no other."""
    packages: dict[str, Path] = {}
    pending = deque([(root, 0)])
    for _ in range(MAX_FOLDERS):
        if not pending:
            break
        folder, level = pending.popleft()
        with suppress(OSError):  # A folder that cannot be read holds nothing of use.
            if any((folder / mark).exists() for mark in _IGNORE_MARKS):
                continue
            if name := _name(folder):
                packages.setdefault(name, folder)
            elif level < depth:
                with os.scandir(folder) as entries:
                    inside = [x.path for x in entries if x.is_dir() and x.name[0] != "."]
                pending += ((Path(path), level + 1) for path in sorted(inside))
    return packages


def _name(folder: Path) -> str | None:
    """Return the name in the folder's package.xml, if it has one."""
    manifest = folder / "package.xml"
    if not os.path.isfile(manifest):  # noqa: PTH113 (this one never raises)
        return None
    with suppress(ModelError):
        text = re.sub(r"(?s)<!--.*?(?:-->|\Z)", "", read_text(manifest, ModelError))
        if match := re.search(r"<name>\s*([^<\s]+)", text):
            return match[1]
    return None


def _is_plain_folder(folder: Path) -> bool:
    return os.path.isdir(folder) and not _name(folder)  # noqa: PTH112 (this one never raises)


def _first_file(folders: Iterable[Path], name: str) -> str | None:
    paths = (os.path.normpath(folder / name) for folder in folders)
    return next(filter(os.path.isfile, paths), None)


def _listed(variable: str) -> list[Path]:
    return [Path(x).absolute() for x in os.environ.get(variable, "").split(os.pathsep) if x]
