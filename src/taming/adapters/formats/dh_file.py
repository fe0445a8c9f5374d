"""DH tables in TOML."""

import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from taming.adapters.formats.text import read_toml
from taming.algebra.expression import to_text
from taming.errors import ModelError
from taming.model.checks import Reading, doubts
from taming.model.dh_table import DHTable
from taming.model.robot import Robot
from taming.model.validation import validate


def read_dh(path: Path) -> Reading:
    table = validate(DHTable, read_toml(path, ModelError), str(path), ModelError)
    try:
        robot = Robot(**table.parts(), source=str(path))
    except ModelError as error:
        raise ModelError(f"{path}: {error}", error.part) from None
    return Reading(robot, tuple(doubts(robot.tree)))


def dh_text(table: DHTable) -> str:
    """Return the file that `read_dh` reads back as `table`."""
    data = table.model_dump(mode="json", exclude_defaults=True)
    data = {"format": table.format, "convention": table.convention.value} | data
    sections = [("", {k: v for k, v in data.items() if k not in ("row", "frame")})]
    sections += [
        (f"\n[[{key}]]\n", entry) for key in ("row", "frame") for entry in data.get(key, ())
    ]
    return "".join(head + "".join(f"{pair}\n" for pair in _pairs(keys)) for head, keys in sections)


def _pairs(table: Mapping[str, Any]) -> Iterator[str]:
    return (f"{key} = {_value(value)}" for key, value in table.items())


def _value(value: Any) -> str:
    if isinstance(value, dict):
        return f"{{ {', '.join(_pairs(value))} }}"
    if isinstance(value, list):
        return f"[{', '.join(map(_value, value))}]"
    if isinstance(value, float) and "pi" in to_text(value):
        value = to_text(value)
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")
