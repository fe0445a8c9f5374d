"""The distributions in a scene's table `starts.random`."""

from collections.abc import Mapping
from typing import Annotated, Any, Self, TypeAlias

import numpy as np
from pydantic import BeforeValidator, Field, NonNegativeFloat, model_validator

from taming.errors import InputError, suggestion
from taming.support.arguments import Array
from taming.support.validation import Frozen


class Distribution(Frozen):
    """One of SciPy's distributions, by its `type` and `arguments`; or a choice among `values`.

    Attributes:
        weights: How likely each of the `values` is, in any unit. By default all are alike.
    """

    type: str | None = None
    arguments: dict[str, float] | None = None
    values: Annotated[list[float], Field(min_length=1)] | None = None
    weights: list[NonNegativeFloat] | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        if (self.type is None) == (self.values is None):
            raise InputError("give either the type of a distribution, or values")
        if self.values is None:
            self._of_scipy()
        elif self.arguments:
            raise InputError("arguments go with type, not with values")
        if self.weights is not None:
            if len(self.weights) != len(self.values or ()):
                raise InputError("weights needs values, with one weight for each")
            if not 0 < sum(self.weights) < np.inf:
                raise InputError("the weights must add up to a finite number above zero")
        return self

    def quantiles(self, chances: Array) -> Array:
        """Return the values below which these shares of the distribution lie."""
        if self.values is None:
            return np.asarray(self._of_scipy().ppf(chances), float)
        order = np.argsort(self.values, kind="stable")
        below = np.cumsum(np.take(self.weights or [1.0] * len(order), order))
        return np.take(self.values, order[np.searchsorted(below / below[-1], chances)])

    def _of_scipy(self) -> Any:
        from scipy import stats

        kinds = stats.rv_continuous | stats.rv_discrete
        known = {name: x for name, x in vars(stats).items() if isinstance(x, kinds)}
        if self.type not in known:
            cure = suggestion(str(self.type), known)
            raise InputError(f"scipy.stats has no distribution {self.type!r}. {cure}")
        family, given = known[self.type], self.arguments or {}
        names = _argument_names(family)
        if given.keys() - set(names) or set(names) - {"loc", "scale"} - given.keys():
            raise InputError(
                f"{self.type} takes {', '.join(names)}, not {', '.join(given) or 'none'}"
            )
        frozen = family(**given)
        if np.isnan(frozen.support()).any():
            raise InputError(f"{self.type} is not defined for {given}")
        return frozen


def _argument_names(family: Any) -> list[str]:
    shapes = (family.shapes or "").replace(",", " ").split()
    return [*shapes, "loc", "scale"] if hasattr(family, "pdf") else [*shapes, "loc"]


def _spelt_out(given: Any) -> Any:
    """Take [low, high], a SciPy distribution, or a table with the arguments beside the type."""
    if isinstance(given, list | tuple):
        if len(given) != 2 or not all(np.isreal(given)) or not given[0] < given[1]:
            raise InputError(f"a range is [low, high], not {given}. For a choice, give values")
        return {"type": "uniform", "arguments": {"loc": given[0], "scale": given[1] - given[0]}}
    if not isinstance(given, Mapping | Distribution):
        return _keys_of_frozen(given)
    if isinstance(given, Mapping) and given.get("type") and "arguments" not in given:
        own = {key: x for key, x in given.items() if key in Distribution.model_fields}
        return own | {"arguments": {key: given[key] for key in sorted(given.keys() - own.keys())}}
    return given


def _keys_of_frozen(frozen: Any) -> dict[str, Any]:
    from scipy import stats

    family: Any = getattr(frozen, "dist", None)
    if family is None or type(vars(stats).get(family.name)) is not type(family):
        raise InputError(
            "give [low, high], a table with a type or values, or a named distribution with its "
            "arguments, like scipy.stats.norm(0, 1). For one number, or for any other "
            "distribution, give the samples in starts.state"
        )
    given = dict(zip(_argument_names(family), frozen.args, strict=False)) | frozen.kwds
    return {"type": family.name, "arguments": dict(sorted(given.items()))}


DistributionKey: TypeAlias = Annotated[Distribution, BeforeValidator(_spelt_out)]
