"""The robot that a command line names, with the edits that its flags ask for."""

from collections.abc import Sequence

from taming.app.robots import read_robot
from taming.errors import InputError
from taming.model.checks import Reading, doubts


def pairs(flag: str, texts: Sequence[str] | None, default: str | None = None) -> dict[str, str]:
    """Split each NAME=VALUE."""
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
    payloads: Sequence[str] | None,
    symbols: Sequence[str] | None,
    locks: Sequence[str] | None,
    bindings: Sequence[str] | None,
) -> Reading:
    robot, found = read_robot(source, address=address, xacro_args=pairs("--arg", arguments))
    for i, (link, text) in enumerate(pairs("--payload", payloads).items(), 1):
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
    known = {doubt.message for doubt in found}
    return Reading(robot, (*found, *(d for d in doubts(robot.tree) if d.message not in known)))
