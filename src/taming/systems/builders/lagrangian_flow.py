"""The flow of a user's Lagrangian, which keeps its symbols and may lack their values."""

from __future__ import annotations

import copy
import math
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike

from taming.errors import InputError
from taming.support.arguments import finite_number
from taming.systems.builders.mechanics import MechanicalFlow, Names
from taming.systems.system import Jump, Map, Phase

if TYPE_CHECKING:
    from taming.systems.builders.lagrangian_equations import LagrangianEquations


class LagrangianFlow(MechanicalFlow):
    """A mechanical flow with `equations`. A parameter that has no value yet is NaN."""

    def __init__(
        self, names: Names, *more: Any, given: tuple[Any, Any], unset: Sequence[str], **flow: Any
    ) -> None:
        super().__init__(names, *more, **flow)
        self._names, self._given = names, given
        self.parameters |= dict.fromkeys(unset, math.nan)

    def equations(self) -> LagrangianEquations:
        """Return M, C and G in SymPy, with every parameter as a symbol."""
        from taming.systems.builders.lagrangian_equations import LagrangianEquations

        return LagrangianEquations(*self._given, self._names)

    def with_parameters(self, **values: float) -> Self:
        """Return the same system with values for some parameters. It shares this one's code."""
        self.check_parameters(values)
        other = copy.copy(self)
        other.parameters = self.parameters | {k: finite_number(x, k) for k, x in values.items()}
        return other

    def check_values(self, values: Mapping[str, ArrayLike]) -> None:
        unset = (name for name, x in self.parameters.items() if math.isnan(x))
        if missing := [name for name in unset if np.isnan(values[name]).all()]:
            raise InputError(
                f"There is no value for {', '.join(missing)}. Give `parameters` to "
                f"from_lagrangian, or call system.with_parameters({missing[0]}=...) first."
            )
        super().check_values(values)

    def _map(self, *stages: Jump | Phase) -> Map:
        self.check_values(self.parameters)
        return super()._map(*stages)
