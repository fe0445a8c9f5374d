"""Expands xacro without ROS. Xacro evaluates the expressions in a file: it is for trusted files."""

import os
import re
import threading
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any
from unittest import mock
from xml.dom import minidom

from taming.adapters.formats.text import read_text
from taming.adapters.formats.urdf_reader import read_urdf
from taming.adapters.formats.xml_tree import parse_xml, tidied
from taming.errors import ModelError, import_extra, suggestion
from taming.model.checks import Reading

_ONE_AT_A_TIME = threading.Lock()  # The library keeps its state in globals.


def expand_xacro(path: Path, arguments: Mapping[str, str]) -> str:
    xacro = import_extra("xacro", "xacro")
    substitutions = import_extra("xacro.substitution_args", "xacro")
    texts: list[str] = []

    def parse(_: object, filename: str) -> Any:
        """Read the file and its includes as we read a URDF: any encoding, within our limits."""
        texts.append(read_text(Path(filename), ModelError))
        parse_xml(texts[-1], filename)
        return minidom.parseString(tidied(texts[-1]))

    finder = mock.patch.object(substitutions, "_eval_find", lambda name: _package(name, path))
    try:
        with _ONE_AT_A_TIME, finder, mock.patch.object(xacro, "parse", parse):
            document = xacro.process_file(str(path), mappings=dict(arguments))
    except Exception as error:  # An expression in the file can raise anything.
        cause = " ".join(str(error).split())
        raise ModelError(f"{path}: xacro cannot expand it: {cause}") from None
    known = re.findall(r"""(?:<xacro:arg[^<>]*?name=["']|\$\(arg )\s*([^"')\s]+)""", "".join(texts))
    for name in arguments.keys() - set(known):
        raise ModelError(
            f"{path}: has no argument {name!r}. {suggestion(name, sorted(set(known)))}"
        )
    return str(document.toprettyxml(indent="  "))


def read_xacro(path: Path, arguments: Mapping[str, str]) -> Reading:
    text = expand_xacro(path, arguments)
    try:
        robot, doubts = read_urdf(text, str(path))
    except ModelError as error:
        message = re.sub(r", line (\d+):", r", line \1 after expansion:", str(error), count=1)
        raise ModelError(message, error.part) from None
    return Reading(robot, tuple(doubt._replace(line=None) for doubt in doubts))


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
