"""Expands xacro without ROS. Xacro evaluates the expressions in a file: it is for trusted files."""

import os
import re
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType
from typing import Any
from xml.dom import minidom

from taming.adapters.formats.urdf.reader import read_urdf
from taming.adapters.formats.urdf.xml_tree import parse_xml, tidied
from taming.errors import ModelError, import_extra, suggestion
from taming.model.robot import LoadedRobot
from taming.support.files import read_text

_ONE_AT_A_TIME = threading.Lock()  # The library keeps its state in globals.


def expand_xacro(path: Path, arguments: Mapping[str, str]) -> str:
    """Return the URDF text that the xacro file expands to, with these values of its arguments."""
    xacro = import_extra("xacro", "xacro")
    packages = import_extra("xacrodoc.packages", "xacro")  # It answers $(find NAME) without ROS.
    texts: list[str] = []

    def parse(_: object, filename: str) -> Any:
        """Read the file and its includes as we read a URDF: any encoding, within our limits."""
        texts.append(read_text(Path(filename), ModelError))
        parse_xml(texts[-1], filename)
        return minidom.parseString(tidied(texts[-1]))

    finder = _replaced(packages, "get_path", lambda name: _package(name, path))
    try:
        with _ONE_AT_A_TIME, finder, _replaced(xacro, "parse", parse):
            document = xacro.process_file(str(path), mappings=dict(arguments))
    except Exception as error:  # An expression in the file can raise anything.
        cause = " ".join(str(error).split())
        raise ModelError(f"{path}: xacro cannot expand it: {cause}") from None
    known = re.findall(r"""(?:<xacro:arg[^<>]*?name=["']|\$\(arg )\s*([^"')\s]+)""", "".join(texts))
    if unknown := arguments.keys() - set(known):
        name = min(unknown)
        raise ModelError(
            f"{path}: has no argument {name!r}. {suggestion(name, sorted(set(known)))}"
        )
    return str(document.toprettyxml(indent="  "))


def read_xacro(path: Path, arguments: Mapping[str, str]) -> LoadedRobot:
    """Expand a xacro file, and read the URDF that results."""
    text = expand_xacro(path, arguments)
    try:
        robot, diagnostics = read_urdf(text, str(path))
    except ModelError as error:
        message = re.sub(r", line (\d+):", r", line \1 after expansion:", str(error), count=1)
        raise ModelError(message, error.part) from None
    return LoadedRobot(robot, tuple(diagnostic._replace(line=None) for diagnostic in diagnostics))


@contextmanager
def _replaced(module: ModuleType, name: str, function: Callable[..., Any]) -> Iterator[None]:
    """Replace a library's public function for a while, since it takes no such hook."""
    original = getattr(module, name)
    setattr(module, name, function)
    try:
        yield
    finally:
        setattr(module, name, original)


def _package(name: str, path: Path) -> str:
    """Stand in for $(find NAME)."""
    for folder in _candidates(name, path):
        if folder.is_dir():
            return str(folder)
    raise ModelError(
        f"the package {name!r} is not in any folder above the file. "
        "Put it beside this file's package, or add its parent folder to ROS_PACKAGE_PATH."
    )


def _candidates(name: str, path: Path) -> Iterator[Path]:
    for folder in path.absolute().parents:
        manifest = folder / "package.xml"
        if manifest.is_file() and re.search(
            rf"<name>\s*{re.escape(name)}\s*<", read_text(manifest)
        ):
            yield folder
        yield folder / name
    for variable, inside in (("ROS_PACKAGE_PATH", ""), ("AMENT_PREFIX_PATH", "share")):
        for root in filter(None, os.environ.get(variable, "").split(os.pathsep)):
            yield Path(root, inside, name)
