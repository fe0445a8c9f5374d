"""DH tables in TOML."""

from pathlib import Path
from typing import Any

import tomli_w

from taming.algebra.expressions import to_text
from taming.errors import ModelError
from taming.model.checks import diagnose_model
from taming.model.dh_table import DHTable
from taming.model.robot import LoadedRobot, Robot
from taming.support.files import read_toml
from taming.support.validation import validate


def read_dh(path: Path) -> LoadedRobot:
    table = validate(DHTable, read_toml(path, ModelError), str(path), ModelError)
    try:
        robot = Robot(**table.parts(), source=str(path))
    except ModelError as error:
        raise ModelError(f"{path}: {error}", error.part) from None
    return LoadedRobot(robot, tuple(diagnose_model(robot.tree)))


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
