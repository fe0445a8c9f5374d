"""What every part of `Dynamics` shares: the formulation, its kernels, and its parameters."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from taming.algebra.graph import Node
from taming.dynamics import products
from taming.dynamics.formulation import Formulation
from taming.dynamics.kernels import (
    KernelKey,
    KernelTable,
    OnFirstUse,
    kernels_of,
    pushed,
    scans_of,
    with_values,
)
from taming.dynamics.parameters import (
    ParameterValues,
    RobotParameters,
    Wrenches,
    argument_name,
    checked_wrenches,
    wrench_name,
)
from taming.dynamics.quantities import input_size
from taming.dynamics.rollouts import Rollout, roll_out, sequences
from taming.errors import InputError
from taming.model.robot import Robot
from taming.support.arguments import Array, real_array


class CompiledModel:
    """A formulation with its table of kernels, and default values for its symbols."""

    def __init__(self, traces: Formulation) -> None:  # The argument's name is public, and stays.
        traces.robot.require_motion()
        self.formulation, self._dtype = traces, np.dtype(traces.dtype)
        self._compiled, self._scans = kernels_of(traces), scans_of(traces)
        self._use(RobotParameters(traces.robot))

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.formulation,), self._parameters

    def __setstate__(self, parameters: RobotParameters) -> None:
        self._use(parameters)

    def __repr__(self) -> str:
        return f"<Dynamics of {self.robot.name!r}>"

    @property
    def robot(self) -> Robot:
        """The robot whose dynamics these are, with the default `parameters` bound."""
        return self._robot

    @property
    def parameters(self) -> dict[str, float | None]:
        """Each of the robot's symbols, with its default value or None."""
        return {x: self._parameters.defaults.get(x) for x in self.formulation.robot.parameters}

    @property
    def dtype(self) -> np.dtype[Any]:
        """The precision in which the kernels compute, and of their results."""
        return self._dtype

    def with_parameters(self, values: ParameterValues = None, /, **named: float) -> Self:
        """Return these dynamics with a default number for some symbols. Nothing is compiled again.

        Once every symbol has a default, controllers and `Plant` can use the result as it is.
        """
        other = object.__new__(type(self))
        other.formulation, other._dtype = self.formulation, self._dtype
        other._compiled, other._scans = self._compiled, self._scans
        other._use(self._parameters.with_defaults(values).with_defaults(named))
        return other

    def kernels(self, parameters: ParameterValues = None, wrenches: Wrenches = None) -> KernelTable:
        """Return the kernels by quantity, at these parameters and under these wrenches."""
        table = self._kernels if parameters is None else self._at(self._values(parameters))
        if wrenches is None:
            return table
        given = checked_wrenches(wrenches, self._dtype)
        return with_values(
            OnFirstUse(lambda key: table[pushed(key, given)]), lambda: [*given.values()]
        )

    def reformulated(self, **changes: Any) -> Self:
        """Return the dynamics of a changed formulation, with the same defaults for its symbols."""
        other = type(self)(replace(self.formulation, **changes))
        defaults = self._parameters.defaults.items()
        return other.with_parameters({k: x for k, x in defaults if k in other.parameters})

    def repeat(
        self,
        step: KernelKey,
        start: tuple[ArrayLike, ArrayLike],
        inputs: tuple[str, ArrayLike],
        dt: float,
        parameters: ParameterValues,
        wrenches: Wrenches,
    ) -> Rollout:
        """Repeat a step along sequences of torques, as `roll_out` describes."""
        (name, torques), values = inputs, self._values(parameters)
        given = checked_wrenches(wrenches, self._dtype)
        varying = {name: sequences(torques, name, input_size(self.robot, name), self._dtype)}
        varying |= {wrench_name(link): w for link, w in given.items()}
        named = dict(zip(map(argument_name, self.parameters), values, strict=True))
        return roll_out(
            self._scans[pushed(step, given)], self.robot.space, start, varying, dt, named
        )

    def inlined(self, key: KernelKey, q: Any, parameters: ParameterValues = None) -> Array:
        """Return a quantity of a traced q, as an array of terms on the graph of q."""
        quantity, *settings = key if isinstance(key, tuple) else (key,)
        if np.shape(q) != ((nq := self.robot.space.nq),):
            raise InputError(f"A traced q must have shape ({nq},), but has shape {np.shape(q)}.")
        given = self._parameters.values(parameters).items()
        values = [
            np.array(x) if isinstance(x, Node) else real_array(x, argument_name(name))
            for name, x in given
        ]
        if any(value.size != 1 for value in values):
            raise InputError("With a traced q, each of the parameters must be one number.")
        function = self.formulation.trace(quantity, *settings)
        terms = function(list(q), [value.item() for value in values])
        return np.array(terms, object).reshape(function.shape)

    def _use(self, parameters: RobotParameters) -> None:
        robot = parameters.robot
        self._parameters, self._kernels = parameters, self._compiled
        self._robot = robot.bind(parameters.defaults) if parameters.defaults else robot
        self._fits_inverse, self._fits_forward = products.fits_one_kernel(robot)
        if robot.parameters:
            defaults = partial(parameters.columns, None, self._dtype)
            self._kernels = with_values(self._compiled, defaults)

    def _values(self, parameters: ParameterValues) -> list[Array]:
        return self._parameters.columns(parameters, self._dtype)

    def _at(self, values: Sequence[Array]) -> KernelTable:
        return with_values(self._compiled, lambda: values) if values else self._compiled


def is_traced(q: Any) -> bool:
    """Return whether q holds symbols, as it does inside a cost.

    The quickest methods ask only once their kernel has refused q, so that numbers pay nothing.
    """
    if isinstance(q, np.ndarray):
        return q.dtype == object and any(isinstance(x, Node) for x in q.flat)
    return isinstance(q, list | tuple) and any(isinstance(x, Node) for x in q)
