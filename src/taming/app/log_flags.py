"""Turns the flags that describe a log into the arguments of `read_log`."""

from collections.abc import Sequence

from taming.adapters.formats.log.columns import ColumnSpec
from taming.app.robots import pairs
from taming.errors import InputError
from taming.model.joint_values import PerJoint
from taming.model.pose import to_value


def columns(texts: Sequence[str] | None) -> dict[str, ColumnSpec]:
    """Parse QUANTITY=COLUMNS and QUANTITY.JOINT=COLUMN."""
    whole: dict[str, ColumnSpec] = {}
    by_joint: dict[str, dict[str, str | int]] = {}
    for key, text in distinct("--column", texts).items():
        quantity, dot, joint = key.partition(".")
        if dot:
            by_joint.setdefault(quantity, {})[joint] = text
        else:
            whole[quantity] = text
    for quantity in whole.keys() & by_joint.keys():
        raise InputError(f"--column gives {quantity} both whole and joint by joint. Drop one.")
    return {**whole, **by_joint}


def per_joint(flag: str, texts: Sequence[str] | None) -> PerJoint | None:
    """Parse one number for all joints, a list with commas, or JOINT=NUMBER for some of them."""
    if not texts:
        return None
    items = [item for text in texts for item in text.split(",")]
    if any("=" in item for item in items):
        return {joint: _number(flag, text) for joint, text in distinct(flag, items).items()}
    values = [_number(flag, item) for item in items]
    return values[0] if len(values) == 1 else values


def couplings(texts: Sequence[str] | None) -> dict[str, dict[str, float]]:
    """Parse JOINT:OTHER=RATIO."""
    found: dict[str, dict[str, float]] = {}
    for key, text in distinct("--couple", texts).items():
        joint, colon, other = key.partition(":")
        if not colon:
            raise InputError(f"--couple {key}={text} names one joint. Write JOINT:OTHER=RATIO.")
        found.setdefault(joint, {})[other] = _number("--couple", text)
    return found


def distinct(flag: str, texts: Sequence[str] | None) -> dict[str, str]:
    """Split each NAME=VALUE, and refuse a name that comes twice."""
    found: dict[str, str] = {}
    for text in texts or ():
        for name, value in pairs(flag, [text]).items():
            if name in found:
                raise InputError(f"{flag} gives {name} twice. Give it once.")
            found[name] = value
    return found


def _number(flag: str, text: str) -> float:
    try:
        value = to_value(text)
    except InputError as error:
        raise InputError(f"{flag}: {error}") from None
    if isinstance(value, str):
        raise InputError(f"{flag}: {text!r} is not a number. Write it like 12.5 or -pi/2.")
    return value
