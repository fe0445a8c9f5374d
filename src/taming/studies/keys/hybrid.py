"""The keys that give a hybrid system in a scene's table `system`."""

from collections.abc import Mapping, Sequence
from typing import Any

from taming.support.validation import Frozen
from taming.systems.builders.hybrid import Hybrid, Transition


class TransitionKeys(Frozen):
    """An entry of `system.transitions`, with the arguments of `Transition`."""

    source: str | None = None
    target: str | None = None
    guard: str
    reset: dict[str, float | str] | None = None
    when: str | None = None
    requires: dict[str, str] = {}  # noqa: RUF012 (pydantic copies it)
    name: str = ""
    fixes: dict[str, float | str] = {}  # noqa: RUF012


def from_modes(
    modes: Mapping[str, Mapping[str, float | str]],
    *,
    transitions: Sequence[Mapping[str, Any]] = (),
    energy: str | None = None,
    positions: Any = None,
    **more: Any,
) -> Hybrid:
    """Return the hybrid system of a scene's keys."""
    given = {"energy": energy, "positions": positions}
    observables = {name: x for name, x in given.items() if x is not None}
    return Hybrid(modes, [Transition(**x) for x in transitions], observables=observables, **more)
