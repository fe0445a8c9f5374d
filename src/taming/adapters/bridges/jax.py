"""`Dynamics` and `Plant` for JAX: the same methods, under jit, vmap, scan and differentiation."""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeAlias

import jax
import jax.numpy as jnp
import numpy as np

from taming.adapters.bridges.jax_primitive import Native
from taming.dynamics import quantities
from taming.dynamics.compiled import Dynamics
from taming.dynamics.formulation import Formulation
from taming.dynamics.parameters import RobotParameters, argument_name, wrench_name
from taming.dynamics.plant import Plant
from taming.dynamics.quantities import Quantity, with_wrenches
from taming.dynamics.stepping import PLANT_STEP, SWEEPS_FOR_DERIVATIVES
from taming.errors import InputError
from taming.kinematics.jacobians import Axes
from taming.support.arguments import batch_shape, real_array, stacked_states

Named: TypeAlias = Mapping[Any, Any] | None


class _Kernels:
    """Calls the quantities of a formulation on JAX's arrays, in the precision of the state."""

    def __init__(self, formulation: Formulation, dynamics: Dynamics) -> None:
        self._formulation = formulation
        self._symbols = RobotParameters.of(formulation.robot, dynamics.parameters)
        self._native = functools.cache(self._make)

    def __call__(
        self,
        quantity: Quantity,
        states: Sequence[Any],
        parameters: Named,
        wrenches: Named = None,
        settings: tuple[Any, ...] = (),
    ) -> jax.Array:
        if not isinstance(wrenches, Mapping | None):
            raise InputError(f"wrenches must map links to (moment, force), not {wrenches!r:.60}.")
        links, values = sorted(wrenches or {}, key=str), self._symbols.values(parameters)
        given = [_array(x, name) for x, name in zip(states, quantity.inputs, strict=True)]
        dtype = np.promote_types(jnp.result_type(float, *given[:2]), np.float32)
        given += [_array((wrenches or {})[link], wrench_name(link)) for link in links]
        if values:
            columns = {argument_name(k): _array(x, argument_name(k)) for k, x in values.items()}
            batch = batch_shape({name: x.shape for name, x in columns.items()})
            spread = [jnp.broadcast_to(x.astype(dtype), batch) for x in columns.values()]
            given.append(jnp.stack(spread, axis=-1))
        native = self._native(with_wrenches(quantity, tuple(links)), settings, dtype)
        for (name, variables), x in zip(native.function.inputs.items(), given, strict=True):
            if x.shape[-1:] != (len(variables),):
                stacked_states(np.empty(x.shape), name, len(variables))  # This raises the error.
        flat = native(*(x.astype(dtype) for x in given))
        return flat.reshape((*flat.shape[:-1], *native.function.shape))

    def _make(self, quantity: Quantity, settings: tuple[Any, ...], dtype: np.dtype[Any]) -> Native:
        formulation = replace(self._formulation, dtype=dtype.name)
        has_impulses = formulation.robot.world or formulation.robot.loops
        sweeps = SWEEPS_FOR_DERIVATIVES if has_impulses else None
        return Native(formulation.trace(quantity, *settings), dtype, sweeps)


def _array(value: Any, name: str) -> jax.Array:
    if not any(isinstance(x, jax.Array) for x in jax.tree.leaves(value)):
        is_single = getattr(value, "dtype", None) == np.float32
        return jnp.asarray(value if is_single else real_array(value, name))
    if jnp.iscomplexobj(array := jnp.asarray(value)):
        raise InputError(f"{name} must hold real numbers, but holds complex numbers.")
    return array


class JaxDynamics:
    """The methods of `Dynamics` of the same names, on JAX's arrays."""

    def __init__(self, dynamics: Dynamics) -> None:
        self.robot, self._call = dynamics.robot, _Kernels(dynamics.formulation, dynamics)

    def __repr__(self) -> str:
        return f"<Dynamics of {self.robot.name!r} for JAX>"

    def gravity(self, q: Any, *, parameters: Named = None) -> jax.Array:
        return self._call(quantities.GRAVITY, [q], parameters)

    def mass_matrix(self, q: Any, *, parameters: Named = None) -> jax.Array:
        return self._call(quantities.MASS_MATRIX, [q], parameters)

    def inverse_mass_matrix(self, q: Any, *, parameters: Named = None) -> jax.Array:
        return self._call(quantities.INVERSE_MASS_MATRIX, [q], parameters)

    def coriolis_matrix(self, q: Any, qd: Any, *, parameters: Named = None) -> jax.Array:
        return self._call(quantities.CORIOLIS_MATRIX, [q, qd], parameters)

    def passive(self, q: Any, qd: Any, *, parameters: Named = None) -> jax.Array:
        return self._call(quantities.PASSIVE, [q, qd], parameters)

    def inverse(
        self, q: Any, qd: Any, qdd: Any, *, wrenches: Named = None, parameters: Named = None
    ) -> jax.Array:
        return self._call(quantities.INVERSE, [q, qd, qdd], parameters, wrenches)

    def forward(
        self, q: Any, qd: Any, tau: Any, *, wrenches: Named = None, parameters: Named = None
    ) -> jax.Array:
        return self._call(quantities.FORWARD, [q, qd, tau], parameters, wrenches)

    def kinetic_energy(self, q: Any, qd: Any, *, parameters: Named = None) -> jax.Array:
        return self._call(quantities.KINETIC_ENERGY, [q, qd], parameters)

    def potential_energy(self, q: Any, *, parameters: Named = None) -> jax.Array:
        return self._call(quantities.POTENTIAL_ENERGY, [q], parameters)

    def pose(self, q: Any, link: str, *, parameters: Named = None) -> jax.Array:
        return self._call(quantities.POSE, [q], parameters, settings=(link,))

    def jacobian(
        self, q: Any, link: str, axes: Axes = "world", *, parameters: Named = None
    ) -> jax.Array:
        return self._call(quantities.JACOBIAN, [q], parameters, settings=(link, axes))

    def jacobian_rate(
        self, q: Any, qd: Any, link: str, axes: Axes = "world", *, parameters: Named = None
    ) -> jax.Array:
        return self._call(quantities.JACOBIAN_RATE, [q, qd], parameters, settings=(link, axes))

    def center_of_mass(self, q: Any, *, parameters: Named = None) -> jax.Array:
        return self._call(quantities.CENTER_OF_MASS, [q], parameters)

    def centroidal_momentum(self, q: Any, qd: Any, *, parameters: Named = None) -> jax.Array:
        return self._call(quantities.CENTROIDAL_MOMENTUM, [q, qd], parameters)


class JaxPlant:
    """`Plant.step` on JAX's arrays. A rollout is `jax.lax.scan` over it."""

    def __init__(self, plant: Plant) -> None:
        self.robot, self.dt, self._settings = plant.dynamics.robot, plant.dt, plant.step_settings
        self._call = _Kernels(plant.formulation, plant.dynamics)

    def __repr__(self) -> str:
        return f"<Plant of {self.robot.name!r} for JAX, dt = {self.dt:g} s>"

    def step(
        self, q: Any, qd: Any, u: Any, *, wrenches: Named = None, parameters: Named = None
    ) -> tuple[jax.Array, jax.Array]:
        """Return q and q̇ after holding `u` for one step."""
        x = self._call(PLANT_STEP, [q, qd, u, [self.dt]], parameters, wrenches, (self._settings,))
        return x[..., : self.robot.space.nq], x[..., self.robot.space.nq :]
