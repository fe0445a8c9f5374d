"""From a name or a path to a robot."""

import os
from collections.abc import Mapping
from pathlib import Path

from taming.adapters.formats.text import read_text
from taming.adapters.formats.urdf_reader import read_urdf
from taming.app.bundled import bundled_robots
from taming.errors import ModelError, suggestion
from taming.model.checks import Reading
from taming.model.robot import Robot


def load(
    source: str | os.PathLike[str],
    *,
    address: str | None = None,
    xacro_args: Mapping[str, str] | None = None,
) -> Robot:
    """Read a robot, warning of what is doubtful in its description.

    Args:
        source: A bundled name, a .urdf, a .xacro, a DH table in .toml, or `coppeliasim:/PATH`.
            Xacro evaluates the expressions in a file, so give it only files that you trust.
        address: CoppeliaSim's HOST:PORT.
        xacro_args: Values for a xacro file's arguments.

    Raises:
        ModelError: With the file, the place, the cause and the cure.
    """
    return read_robot(source, address=address, xacro_args=xacro_args).warned()


def read_robot(
    source: str | os.PathLike[str],
    *,
    address: str | None = None,
    xacro_args: Mapping[str, str] | None = None,
) -> Reading:
    """Like `load`, but return the doubts with the robot."""
    if isinstance(source, str) and source.startswith("coppeliasim:"):
        from taming.adapters.simulators.coppeliasim.reader import read_from_scene

        return read_from_scene(source, address)
    path = locate_robot(source)
    if path.suffix.lower() == ".toml":
        from taming.adapters.formats.dh_file import read_dh

        return read_dh(path)
    if ".xacro" in (suffix.lower() for suffix in path.suffixes):
        from taming.adapters.formats.xacro import read_xacro

        return read_xacro(path, xacro_args or {})
    return read_urdf(read_text(path, ModelError), str(path))


def locate_robot(source: str | os.PathLike[str]) -> Path:
    """Return the file that a bundled name or a path stands for."""
    bundled, name = bundled_robots(), os.fspath(source)
    path = bundled.get(name) or Path(name).expanduser()
    if not path.suffix and not os.path.isfile(path):  # noqa: PTH113 (this one never raises)
        raise ModelError(
            f"{name!r} is neither a bundled robot nor a .urdf, .xacro or .toml file. "
            + suggestion(name, bundled)
        )
    return path
