"""A traced step, repeated along many sequences in one native call."""

from functools import cached_property

from taming.algebra.function import Function
from taming.compiler.arguments import Array
from taming.compiler.batch import scan_source
from taming.compiler.jit import host
from taming.compiler.kernel import Loop, OnFailure, cost_of


class Scan:
    """x[k + 1] = step(x[k], u[k], constants). Guards are checked in the first step only."""

    def __init__(self, step: Function, on_failure: OnFailure) -> None:
        self._step, self._on_failure, self._cost = step, on_failure, cost_of(step)

    def __call__(self, start: Array, inputs: Array, constants: Array, out: Array) -> None:
        """Fill `out` (N, T, x) from `start` (N, x), `inputs` (N, T, u) and `constants` (N, c).

        The caller answers for these shapes, and for rows that are aligned, contiguous float64.
        Rows may be any distance apart, as in a broadcast.
        """
        rows, steps, _ = inputs.shape
        slots = [(x, x.strides[0]) for x in (start, inputs, constants, out)]
        status = self._loop(rows, self._cost * (steps + 1), [*slots, (out, steps)])
        if status >= 0:
            self._on_failure(*divmod(status, len(self._step.guards)))

    @cached_property
    def _loop(self) -> Loop:
        return Loop(scan_source(self._step, host().width, host()), host().width)
