"""The kernels of one formulation, each compiled or loaded from the cache on first use."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NoReturn, TypeAlias, TypeVar

import numpy as np

from taming.algebra.graph.function import Function
from taming.compiler.kernel import Request, Scan, compile_function
from taming.dynamics.contact import DEEPEST, touching_links
from taming.dynamics.formulation import Formulation
from taming.dynamics.parameters import argument_name
from taming.dynamics.quantities import Quantity, with_wrenches
from taming.dynamics.rollouts import for_scan
from taming.errors import InputError, SingularMassError
from taming.model.space import Space
from taming.support.arguments import Array

_T = TypeVar("_T")

KernelKey: TypeAlias = Quantity | tuple[Any, ...]
"""A quantity, or a tuple of a quantity and its settings."""


class OnFirstUse(dict[KernelKey, _T]):
    """A table whose entries are made by `make(key)` when they are first asked for."""

    def __init__(self, make: Callable[[KernelKey], _T]) -> None:
        self._make = make

    def __missing__(self, key: KernelKey) -> _T:
        return self.setdefault(key, self._make(key))


KernelTable: TypeAlias = OnFirstUse[Callable[..., Array]]


def kernels_of(formulation: Formulation) -> KernelTable:
    """Return the table of kernels. Each of the robot's symbols is one more argument of a kernel."""
    on_failure = partial(_guard_failed, formulation)
    return OnFirstUse(
        lambda key: compile_function(_request(formulation, key), on_failure=on_failure)
    )


def scans_of(formulation: Formulation) -> OnFirstUse[Scan]:
    """Return the table of steps that are repeated along sequences of torques."""
    on_failure = partial(_guard_failed, formulation)
    return OnFirstUse(lambda key: Scan(_request(formulation, key, scan=True), on_failure))


def with_values(kernels: KernelTable, values: Callable[[], Sequence[Array]]) -> KernelTable:
    """Return the same kernels, with `values()` given as the last arguments of each."""

    def bind(key: KernelKey) -> Callable[..., Array]:
        columns = values()  # A missing parameter is reported before anything is compiled.
        kernel = kernels[key]
        return lambda *arguments, out=None: kernel(*arguments, *columns, out=out)

    return OnFirstUse(bind)


def pushed(key: KernelKey, links: Iterable[str]) -> KernelKey:
    """Return the key of the same kernel with an external wrench on each of `links`."""
    quantity, *settings = key if isinstance(key, tuple) else (key,)
    return with_wrenches(quantity, tuple(links)), *settings


def _request(formulation: Formulation, key: KernelKey, scan: bool = False) -> Request:
    quantity, *settings = key if isinstance(key, tuple) else (key,)

    def trace() -> Function:
        function = formulation.trace(quantity, *settings)
        if scan:
            return for_scan(function)
        # As separate arguments, the symbols' values are read in place and broadcast one by one.
        inputs = dict(function.inputs)
        symbols = zip(formulation.robot.parameters, inputs.pop("parameters", ()), strict=True)
        return replace(function, inputs=inputs | {argument_name(k): [x] for k, x in symbols})

    known = formulation.fingerprint
    request = f"{known} {quantity.name} {quantity.pushed} {settings} {scan}" if known else None
    return Request(trace, request, np.dtype(formulation.dtype))


def _guard_failed(formulation: Formulation, row: int | None, guard: int) -> NoReturn:
    if guard < len(turns := formulation.robot.space.quaternion_joints):
        raise Space.bad_quaternion(turns[guard], row)
    if (k := guard - len(formulation.guarded_joints)) >= 0:
        raise InputError(
            f"Link {touching_links(formulation.robot)[k]!r} is more than {100 * DEEPEST:g} cm "
            f"inside the world{'' if row is None else f', in row {row} of the batch'}. Start the "
            "robot clear of its shapes, or leave the link out of World(..., touching=[...])."
        )
    joint, is_single = formulation.guarded_joints[guard], formulation.dtype == "float32"
    raise SingularMassError(
        f"The mass matrix of {formulation.robot.name!r} is singular at joint {joint!r}"
        f"{'' if row is None else f', in row {row} of the batch'}: it moves no mass or inertia of "
        f"its own{', or too little for float32' if is_single else ''}. Give its links an "
        "<inertial>, add rotor inertia, or lock the joint.",
        ("joint", joint),
    )
