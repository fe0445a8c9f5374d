"""Files of DH tables."""

import re
from pathlib import Path
from typing import Any

import tomli_w

from taming.adapters.formats.dh_sheet.reader import read_published
from taming.algebra.expressions import to_text
from taming.errors import ModelError
from taming.model.checks import Diagnostic, diagnose_model
from taming.model.dh_doubts import doubts
from taming.model.dh_table import DHTable
from taming.model.robot import LoadedRobot, Robot
from taming.support.files import MAX_TOML_BYTES, read_text, read_toml
from taming.support.validation import validate


def read_dh(path: Path) -> LoadedRobot:
    """Read a .toml file, or else a table as it was published."""
    if path.suffix.lower() == ".toml":
        table = validate(DHTable, read_toml(path, ModelError), str(path), ModelError)
        return _loaded(table, path, [Diagnostic(message) for _, message in doubts(table)])
    text = read_text(path, ModelError, MAX_TOML_BYTES)
    keys, lines, is_metric, found = read_published(text, str(path))
    try:
        table = validate(DHTable, keys | {"name": path.stem}, str(path), ModelError)
    except ModelError as error:
        message = re.sub(
            r": row\[(\d+)]\.?", lambda x: f", line {lines[int(x[1]) - 1]}: ", str(error)
        )
        raise ModelError(message.replace(": : ", ": ")) from None
    found += [Diagnostic(message, line=lines[i]) for i, message in doubts(table, is_metric)]
    return _loaded(table, path, found)


def _loaded(table: DHTable, path: Path, found: list[Diagnostic]) -> LoadedRobot:
    try:
        robot = Robot(**table.parts(), source=str(path))
    except ModelError as error:
        raise ModelError(f"{path}: {error}", error.part) from None
    return LoadedRobot(robot, (*found, *diagnose_model(robot.tree)))


def dh_text(table: DHTable) -> str:
    """Return the TOML text that `read_dh` reads back as `table`."""
    data = table.model_dump(mode="json", exclude_defaults=True)
    data = {"format": table.format, "convention": table.convention.value} | data
    return tomli_w.dumps(_with_pi(data))


def _with_pi(value: Any) -> Any:
    """Write the floats that are simple multiples of π as text, such as "pi/2"."""
    if isinstance(value, dict):
        return {key: _with_pi(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_with_pi(item) for item in value]
    return to_text(value) if isinstance(value, float) and "pi" in to_text(value) else value
