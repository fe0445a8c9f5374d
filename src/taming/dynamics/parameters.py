"""What kernels take besides the state: the values of a robot's symbols, and external wrenches."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from taming.errors import InputError, ModelError, suggestion
from taming.model.robot import Robot
from taming.support.arguments import Array, finite_number, real_array, stacked_states

ParameterValues: TypeAlias = Mapping[Any, ArrayLike] | None
"""Values by a symbol's name: one number, or an array that broadcasts against the batch's axes."""

Wrenches: TypeAlias = Mapping[str, ArrayLike] | None
"""By a link's name, the (moment, force) on it: at its origin, and along the world's axes."""


@dataclass(frozen=True)
class RobotParameters:
    """The symbols of `robot`, and the default values of some or all of them."""

    robot: Robot
    defaults: Mapping[str, float] = field(default_factory=dict)

    @classmethod
    def of(cls, robot: Robot, defaults: Mapping[str, float | None]) -> Self:
        """Take defaults as `Dynamics.parameters` gives them, with None where there is none."""
        return cls(robot, {name: x for name, x in defaults.items() if x is not None})

    def with_defaults(self, values: ParameterValues) -> Self:
        """Return the parameters with more defaults, each of which is one number."""
        given = {
            name: finite_number(x, f"The default of {name}")
            for name, x in self._named(values).items()
        }
        return replace(self, defaults={**self.defaults, **given})

    def columns(self, values: ParameterValues, dtype: np.dtype[Any]) -> list[Array]:
        """Return each value with shape (..., 1), in the order of `robot.parameters`."""
        known = self.values(values).items()
        return [real_array(x, argument_name(name), dtype)[..., None] for name, x in known]

    def values(self, values: ParameterValues) -> dict[str, Any]:
        """Return what is given for each symbol, or else its default, in the same order."""
        known, names = {**self.defaults, **self._named(values)}, self.robot.parameters
        if missing := [name for name in names if name not in known]:
            if missing[0] not in self.robot.replace(world=None).parameters:
                raise ModelError(
                    f"The world has no value for {missing[0]}. Give parameters="
                    f"{{{missing[0]!r}: ...}}, or build the world with a number in its place."
                )
            raise ModelError(
                f"{self.robot.name!r} has no value for {', '.join(missing)}. Give "
                f"parameters={{{missing[0]!r}: ...}}, set defaults with with_parameters(...), "
                "or bind the robot's symbols."
            )
        return {name: known[name] for name in names}

    def _named(self, values: ParameterValues) -> dict[str, Any]:
        if values is None:
            return {}
        if not isinstance(values, Mapping):
            raise InputError(f"parameters must map names to values, but is {values!r:.60}.")
        named, names = {str(name): value for name, value in values.items()}, self.robot.parameters
        if unknown := named.keys() - set(names):
            cure = suggestion(min(unknown), names) if names else "Add one with with_symbols(...)."
            raise InputError(f"{self.robot.name!r} has no symbol {min(unknown)!r}. {cure}")
        return named


def argument_name(symbol: str) -> str:
    """Return what messages call the value of a symbol."""
    return f"parameters[{symbol!r}]"


def wrench_name(link: str) -> str:
    """Return what messages call the external wrench on a link."""
    return f"wrenches[{link!r}]"


def checked_wrenches(wrenches: Wrenches, dtype: np.dtype[Any]) -> dict[str, Array]:
    """Return each link's wrench as an array (..., 6), with the links in alphabetical order."""
    if not isinstance(wrenches, Mapping | None):
        raise InputError(f"wrenches must map links to (moment, force), but is {wrenches!r:.60}.")
    given = sorted((wrenches or {}).items(), key=lambda item: str(item[0]))
    return {link: stacked_states(w, wrench_name(link), 6, dtype) for link, w in given}
