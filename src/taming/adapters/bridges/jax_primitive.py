"""A traced function as a JAX primitive, whose values and derivatives are native kernels."""

import functools
import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NoReturn

import jax
import jax.numpy as jnp
import numpy as np
from jax.experimental.buffer_callback import buffer_callback
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir

from taming.algebra.graph.function import Function
from taming.algebra.graph.transforms import nan_where_undefined, pullback, pushforward
from taming.compiler.kernel import Request, compile_function
from taming.errors import InputError
from taming.support.arguments import Array, batch_shape


class Native:
    """A function with a flat result, and the products with its Jacobian, each made when needed.

    Args:
        function: What to compute. Where one of its guards fails, the result is NaN.
        sweeps: If given, derivatives run the function's iteration exactly this often.

    Attributes:
        transposed: None, unless this is itself a product J v or Jᵀ v, with v as its last argument.
            Then it returns the other of the two.
    """

    def __init__(self, function: Function, dtype: np.dtype[Any], sweeps: int | None = None) -> None:
        self.function, self.dtype, self._sweeps = function, dtype, sweeps
        self.size = math.prod(function.shape)
        self.transposed: Callable[[], Native] | None = None
        self.jvp, self.vjp = functools.cache(self._jvp), functools.cache(self._vjp)

    def __repr__(self) -> str:
        return self.function.name

    def __call__(self, *arguments: jax.Array) -> jax.Array:
        """Return the result (..., size), for arguments whose leading axes broadcast."""
        named = zip(self.function.inputs, arguments, strict=True)
        batch = batch_shape({name: x.shape[:-1] for name, x in named})
        spread = [jnp.broadcast_to(x, (*batch, x.shape[-1])) for x in arguments]
        return _kernel_p.bind(*spread, native=self)  # type: ignore[no-any-return, no-untyped-call]

    @functools.cached_property
    def kernel(self) -> Callable[..., Array]:
        flat = replace(nan_where_undefined(self.function), shape=(self.size,))
        return compile_function(Request(lambda: flat, dtype=self.dtype))

    def _jvp(self, by: tuple[int, ...]) -> "Native":
        function = self.function
        if function.unknowns and self.transposed:
            raise InputError(
                "A step with contact, end stops or dry friction has first derivatives only. "
                "Build a Gauss-Newton matrix from jax.jacfwd, or leave those out of the plant."
            )
        if function.unknowns and self._sweeps:
            endless = [*function.updates[:-1], 0.0]
            function = replace(function, updates=endless, iterations=self._sweeps)
        product = Native(pushforward(function, by), self.dtype)
        product.transposed = functools.partial(self.vjp, by)
        return product

    def _vjp(self, by: tuple[int, ...]) -> "Native":
        product = (
            _ByColumns(self.jvp(by))
            if self.function.unknowns
            else Native(pullback(self.function, by), self.dtype)
        )
        product.transposed = functools.partial(self.jvp, by)
        return product


class _ByColumns(Native):
    """The transpose of a `jvp` that iterates. Reversing it would need every iterate stored."""

    def __init__(self, jvp: Native) -> None:
        super().__init__(jvp.function, jvp.dtype)
        self._forward, self.size = jvp, len([*jvp.function.inputs.values()][-1])

    @functools.cached_property
    def kernel(self) -> Callable[..., Array]:
        jvp, directions = self._forward.kernel, np.eye(self.size, dtype=self.dtype)

        def product(*arguments: Array, out: Array) -> Array:
            columns = jvp(*(x[..., None, :] for x in arguments[:-1]), directions)
            return np.einsum("...ij,...j->...i", columns, arguments[-1], out=out)

        return product


def _result(first: Any, *_: Any, native: Native) -> Any:
    return jax.core.ShapedArray((*first.shape[:-1], native.size), native.dtype)


def _eagerly(*arguments: jax.Array, native: Native) -> jax.Array:
    out = np.empty(_result(*arguments, native=native).shape, native.dtype)
    return jnp.asarray(native.kernel(*map(np.asarray, arguments), out=out))


def _on_host(*arguments: jax.Array, native: Native) -> Any:
    """Run the kernel on XLA's own buffers, with no copy."""
    kernel, result = native.kernel, _result(*arguments, native=native)

    def run(_: Any, out: Any, *buffers: Any) -> None:
        kernel(*map(np.asarray, buffers), out=np.asarray(out))

    if not result.size:
        return jnp.zeros(result.shape, result.dtype)
    shape = jax.ShapeDtypeStruct(result.shape, result.dtype)  # type: ignore[no-untyped-call]
    return buffer_callback(run, shape)(*arguments)


def _elsewhere(*_: Any, native: Native) -> NoReturn:
    raise InputError(
        f"The native {native} runs on the CPU only. Call it under jax.default_device("
        'jax.devices("cpu")[0]), or write pure JAX with export(format="jax").'
    )


def _differentiated(primals: Sequence[Any], tangents: Sequence[Any], *, native: Native) -> Any:
    value = native(*primals)
    moving = [i for i, x in enumerate(tangents) if type(x) is not ad.Zero and primals[i].shape[-1]]
    changes = []
    if native.transposed and moving[-1:] == [len(primals) - 1]:
        changes.append(native(*primals[:-1], tangents[moving.pop()]))
    if moving:
        direction = jnp.concatenate([tangents[i] for i in moving], axis=-1)
        changes.append(native.jvp(tuple(moving))(*primals, direction))
    return value, functools.reduce(jnp.add, changes) if changes else jnp.zeros_like(value)


def _transposed(cotangent: Any, *arguments: Any, native: Native) -> list[Any]:
    *fixed, _ = arguments
    if native.transposed is None or any(map(ad.is_undefined_primal, fixed)):
        raise InputError(f"{native} is not linear, so it has no transpose. Use jax.vjp.")
    weights = ad.instantiate_zeros(cotangent)  # type: ignore[no-untyped-call]
    return [*(None for _ in fixed), native.transposed()(*fixed, weights)]


def _batched(arguments: Sequence[Any], axes: Sequence[int | None], *, native: Native) -> Any:
    pairs = zip(arguments, axes, strict=True)
    return native(*(x[None] if axis is None else jnp.moveaxis(x, axis, 0) for x, axis in pairs)), 0


_kernel_p = Primitive("taming_kernel")
_kernel_p.def_abstract_eval(_result)  # type: ignore[no-untyped-call]
_kernel_p.def_impl(_eagerly)  # type: ignore[no-untyped-call]
mlir.register_lowering(_kernel_p, _elsewhere)
mlir.register_lowering(_kernel_p, mlir.lower_fun(_on_host, multiple_results=False), platform="cpu")
ad.primitive_jvps[_kernel_p] = _differentiated
ad.primitive_transposes[_kernel_p] = _transposed
batching.primitive_batchers[_kernel_p] = _batched
