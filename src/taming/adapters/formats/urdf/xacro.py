"""Expands xacro without ROS. Xacro evaluates the expressions in a file: it is for trusted files."""

import re
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType
from typing import Any
from xml.dom import minidom

from taming.adapters.formats.urdf.packages import Packages
from taming.adapters.formats.urdf.reader import read_urdf
from taming.adapters.formats.urdf.xml_tree import parse_xml, tidied
from taming.errors import ModelError, import_extra, suggestion
from taming.model.robot import LoadedRobot
from taming.support.files import read_text

_ARGUMENT = re.compile(r"""(?:<xacro:arg[^<>]*?name\s*=\s*["']|\$\(arg )\s*([^"')\s]+)""")
_ONE_AT_A_TIME = threading.Lock()  # The library keeps its state in globals.


def expand_xacro(path: Path, arguments: Mapping[str, object]) -> str:
    """Return the URDF text that the xacro file expands to, with these values of its arguments."""
    xacro = import_extra("xacro", "xacro")
    packages = import_extra("xacrodoc.packages", "xacro")  # It answers $(find NAME) without ROS.
    texts: list[str] = []

    def parse(_: object, filename: str) -> Any:
        """Read the file and its includes as we read a URDF: any encoding, within our limits."""
        texts.append(read_text(Path(filename), ModelError))
        parse_xml(texts[-1], filename)
        return minidom.parseString(tidied(texts[-1]))

    find = Packages(path).find
    finder = _replaced(packages, "get_path", lambda name: find(name).as_posix())
    mappings = {name: _as_text(value) for name, value in arguments.items()}
    try:
        with _ONE_AT_A_TIME, finder, _replaced(xacro, "parse", parse):
            document = xacro.process_file(str(path), mappings=mappings)
    except Exception as error:  # An expression in the file can raise anything.
        cause = " ".join(str(error).split())
        cure = _cure(cause, [name for name in _arguments(texts[:1]) if name not in arguments])
        raise ModelError(f"{path}: xacro cannot expand it: {cause}{cure}") from None
    known = _arguments(texts)
    if unknown := arguments.keys() - set(known):
        name = min(unknown)
        raise ModelError(f"{path}: has no argument {name!r}. {suggestion(name, known)}")
    return str(document.toprettyxml(indent="  "))


def _as_text(value: object) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)


def _arguments(texts: list[str]) -> list[str]:
    """Return the names of the arguments that the texts declare or use."""
    return list(dict.fromkeys(_ARGUMENT.findall(tidied("".join(texts)))))


def _cure(cause: str, unset: list[str]) -> str:
    """Say how to give arguments. A default that names no real file also calls for one."""
    if missing := re.search(r"Undefined substitution argument (\S+)", cause):
        return f". Give it with --arg {missing[1]}=VALUE, or as xacro_args in Python or a scene."
    if not unset or "ROS_PACKAGE_PATH" in cause:
        return ""
    names = ", ".join(unset[:8]) + (", ..." if unset[8:] else "")
    stop = "" if cause.endswith(".") else "."
    return f"{stop} It may need --arg NAME=VALUE for some of: {names}."


def read_xacro(path: Path, arguments: Mapping[str, object], floating: bool = False) -> LoadedRobot:
    """Expand a xacro file, and read the URDF that results."""
    text = expand_xacro(path, arguments)
    try:
        robot, diagnostics = read_urdf(text, str(path), floating)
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
