"""Finds and reads a robot by its name or its path."""

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Literal, TypeAlias, get_args

from taming.adapters.formats.urdf.reader import read_urdf
from taming.errors import InputError, ModelError, suggestion
from taming.model.checks import Diagnostic, diagnose_model
from taming.model.edits import floating_base
from taming.model.robot import LoadedRobot, Robot
from taming.support.arguments import one_of
from taming.support.files import PathLike, read_text

_PACKAGE = Path(__file__).parents[1]
# A wheel holds them inside the package; a checkout, at its top.
_ROOT = _PACKAGE / "bundled" if (_PACKAGE / "bundled").is_dir() else _PACKAGE.parents[1]
_MJCF = re.compile(r"(?:\s|<\?.*?\?>|<!--.*?-->)*+<mujoco[\s>/]", re.DOTALL)

Base: TypeAlias = Literal["fixed", "floating"]


def load(
    source: PathLike,
    *,
    address: str | None = None,
    xacro_args: Mapping[str, str | float | bool] | None = None,
    base: Base | None = None,
) -> Robot:
    """Read a robot, warning of what is doubtful in its description.

    Args:
        source: A bundled name, a .urdf, a .xacro, MJCF in .xml, a DH table in .toml, .csv or .md,
            or `coppeliasim:/PATH`. Xacro evaluates the expressions in a file, so give it only files
            that you trust.
        address: CoppeliaSim's HOST:PORT.
        xacro_args: Values for a xacro file's arguments.
        base: "floating" sets the root link free, and "fixed" locks a floating base at home. By
            default a URDF's base is fixed, and an MJCF file's is as the file says.

    Raises:
        ModelError: With the file, the place, the cause and the cure.
    """
    return read_robot(source, address=address, xacro_args=xacro_args, base=base).warned()


def read_robot(
    source: PathLike,
    *,
    address: str | None = None,
    xacro_args: Mapping[str, str | float | bool] | None = None,
    base: Base | None = None,
) -> LoadedRobot:
    """Read a robot as `load` does, but return its diagnostics in place of warning of them."""
    floating = base is not None and one_of(base, get_args(Base), "base") == "floating"
    robot, diagnostics = _read(source, address, xacro_args, floating)
    if base is None:
        return LoadedRobot(robot, diagnostics)
    robot = robot.with_floating_base() if floating else _with_fixed_base(robot)
    return _diagnosed_again(robot, diagnostics)


def _diagnosed_again(edited: Robot, earlier: Sequence[Diagnostic]) -> LoadedRobot:
    """Return an edited robot with its file's diagnostics, and those that the edits have caused."""
    known = {diagnostic.message for diagnostic in earlier}
    new = (found for found in diagnose_model(edited.tree) if found.message not in known)
    return LoadedRobot(edited, (*earlier, *new))


def _with_fixed_base(robot: Robot) -> Robot:
    if (name := floating_base(robot.tree)) is None:
        return robot
    return robot.with_locked({name: robot.home[robot.space.positions(name)].tolist()})


def _read(
    source: PathLike,
    address: str | None,
    xacro_args: Mapping[str, str | float | bool] | None,
    floating: bool,
) -> LoadedRobot:
    if not is_in_scene(source) and is_xacro(path := locate_robot(source)):
        from taming.adapters.formats.urdf.xacro import read_xacro

        return read_xacro(path, xacro_args or {}, floating)
    robot, diagnostics = _read_plain(source, address, floating)
    if xacro_args:
        names = ", ".join(xacro_args)
        diagnostics += (Diagnostic(f"it is no .xacro file, so its arguments do nothing: {names}."),)
    return LoadedRobot(robot, diagnostics)


def _read_plain(source: PathLike, address: str | None, floating: bool) -> LoadedRobot:
    if is_in_scene(source):
        from taming.adapters.simulators.coppeliasim.reader import read_from_scene

        return read_from_scene(str(source), address)
    path = locate_robot(source)
    if is_dh_table(path):
        from taming.adapters.formats.dh_file import read_dh

        return read_dh(path)
    text = read_text(path, ModelError)
    if is_mjcf(text):
        from taming.adapters.formats.mjcf.reader import read_mjcf

        return read_mjcf(path, text)
    return read_urdf(text, str(path), floating)


def is_in_scene(source: PathLike) -> bool:
    """Return whether `source` names a robot in an open CoppeliaSim scene."""
    return isinstance(source, str) and source.startswith("coppeliasim:")


def is_xacro(path: Path) -> bool:
    return ".xacro" in (suffix.lower() for suffix in path.suffixes)


def is_mjcf(text: str) -> bool:
    return _MJCF.match(text) is not None


def is_dh_table(path: Path) -> bool:
    """Return whether a file holds a DH table. A .txt file may hold a URDF instead."""
    if path.suffix.lower() == ".txt":
        return "<robot" not in read_text(path, ModelError)
    return path.suffix.lower() in (".toml", ".csv", ".tsv", ".md", ".markdown")


def locate_robot(source: PathLike) -> Path:
    """Return the file that a bundled name or a path stands for."""
    bundled, name = bundled_robots(), os.fspath(source)
    path = bundled.get(name) or Path(name).expanduser()
    if not path.suffix and not os.path.isfile(path):  # noqa: PTH113 (this one never raises)
        raise ModelError(
            f"{name!r} is neither a bundled robot nor a .urdf, .xacro, .xml, .toml, .csv or .md "
            "file. " + suggestion(name, bundled)
        )
    return path


def bundled_robots() -> dict[str, Path]:
    return _by_stem(_ROOT / "urdf")


def bundled_scenes() -> dict[str, Path]:
    return _by_stem(_ROOT / "scenes")


def _by_stem(folder: Path) -> dict[str, Path]:
    return {p.stem: p for p in sorted(folder.iterdir()) if p.suffix in (".urdf", ".toml")}


def pairs(flag: str, texts: Sequence[str] | None, default: str | None = None) -> dict[str, str]:
    """Split each NAME=VALUE. With a `default` value, NAME alone will do."""
    found = {}
    for text in texts or ():
        name, equals, value = text.partition("=")
        if not equals and default is None:
            raise InputError(f"{flag} {text} has no value. Write it as {flag} NAME=VALUE.")
        found[name.strip()] = value if equals else str(default)
    return found


def read_edited(
    source: str,
    address: str | None,
    arguments: Sequence[str] | None,
    payloads: Sequence[str] | None = None,
    symbols: Sequence[str] | None = None,
    locks: Sequence[str] | None = None,
    bindings: Sequence[str] | None = None,
    base: Base | None = None,
) -> LoadedRobot:
    """Read a robot, and edit it as the texts of --payload, --symbol, --lock and --bind say."""
    robot, found = read_robot(
        source, address=address, xacro_args=pairs("--arg", arguments), base=base
    )
    for i, payload in enumerate(payloads or (), 1):  # A link may carry several.
        ((link, text),) = pairs("--payload", [payload]).items()
        mass, *com = text.split(",")
        if len(com) not in (0, 3):
            raise InputError(
                f"--payload {link}={text}: give MASS or MASS,X,Y,Z, with decimal points."
            )
        robot = robot.with_payload(link, mass, com or (0, 0, 0), name=f"payload_{i}")
    if symbols:
        robot = robot.with_symbols(pairs("--symbol", symbols))
    if locks:
        robot = robot.with_locked(pairs("--lock", locks, default="0"))
    if bindings:
        robot = robot.bind(pairs("--bind", bindings))
    return _diagnosed_again(robot, found)
