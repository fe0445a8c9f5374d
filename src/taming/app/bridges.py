"""The ways into Gymnasium and JAX. Neither library is imported before its bridge is called."""

from collections.abc import Mapping
from functools import partial
from typing import TYPE_CHECKING, Any, overload

from taming.adapters.bridges.episodes import Episodes
from taming.adapters.bridges.physics import ConnectorPhysics, NativePhysics, Physics
from taming.adapters.bridges.task import Distribution, Start, Task, Traced
from taming.app.runs import SIMULATORS, open_simulator
from taming.dynamics.compiled import Dynamics, require_compiled
from taming.dynamics.plant import Plant
from taming.errors import InputError, import_extra
from taming.ports.connector import Connector
from taming.support.arguments import one_of, whole_number

if TYPE_CHECKING:
    from taming.adapters.bridges.jax import JaxDynamics, JaxPlant


def to_gymnasium(
    plant: Plant,
    reward: Traced,
    *,
    num_envs: int | None = None,
    observation: Traced | None = None,
    terminated: Traced | None = None,
    start: Start | None = None,
    parameters: Mapping[Any, Distribution] | None = None,
    max_steps: int | None = 1000,
    substeps: int = 1,
    simulator: str | Connector | None = None,
    autoreset: Any = None,
    render_mode: str | None = None,
) -> Any:
    """Return a Gymnasium `Env` whose action is the plant's u, or with `num_envs` a `VectorEnv`.

    `reward`, `observation` and `terminated` are traced. Each sees the state after the action, and
    may take one more argument `p`, which has the episode's parameters by name.

    Args:
        plant: What is stepped. Its torque limits, or with a servo its joints' ranges, bound the
            action space, and actions are clipped to that.
        reward: `reward(t, q, qd, u)` returns a number.
        num_envs: How many environments are stepped together, in one native batch.
        observation: `observation(t, q, qd)` returns a list of numbers and vectors. By default the
            observation is q and then q̇.
        terminated: `terminated(t, q, qd)` returns the condition that ends an episode.
        start: `start(rng, count)` returns q and q̇ for `count` new episodes: a row for each, or
            one for all. By default they start at home and at rest.
        parameters: By a symbol's name, what it is in each episode: a number, a range (low, high)
            to draw from uniformly, or a function `(rng, count)`.
        max_steps: The number of actions after which an episode is truncated, or None.
        substeps: The number of the plant's steps for which each action is held.
        simulator: A name for `open_simulator`, or an open `Connector`, which then moves the robot
            of a single environment in the plant's place.
        autoreset: When a `VectorEnv` replaces an episode that is over: "next_step", which is the
            default, "same_step" or "disabled"; or Gymnasium's `AutoresetMode`.
        render_mode: "rgb_array", for `render` to return frames.
    """
    import_extra("gymnasium", "gymnasium")
    from taming.adapters.bridges.gymnasium import PlantEnv, PlantVectorEnv

    if not isinstance(plant, Plant):
        raise InputError(
            f"to_gymnasium needs a Plant, but was given a {type(plant).__name__}. "
            "Give it taming.Plant(robot.compile(), dt)."
        )
    if num_envs is not None and simulator is not None:
        raise InputError(
            "A simulator runs one environment. Leave out num_envs, or put several single "
            "environments in gymnasium.vector.SyncVectorEnv."
        )
    if num_envs is None and autoreset is not None:
        raise InputError("autoreset is for a VectorEnv. Give num_envs, or leave it out.")
    count = 1 if num_envs is None else whole_number(num_envs, "num_envs", 1)
    task = Task(
        plant,
        reward,
        observation,
        terminated,
        start,
        {} if parameters is None else parameters,
        None if max_steps is None else whole_number(max_steps, "max_steps", 1),
        whole_number(substeps, "substeps", 1),
    )
    episodes = Episodes(task, _physics(task, simulator), count)
    if num_envs is None:
        return PlantEnv(episodes, render_mode)
    return PlantVectorEnv(episodes, render_mode, "next_step" if autoreset is None else autoreset)


def _physics(task: Task, simulator: str | Connector | None) -> Physics:
    if simulator is None:
        return NativePhysics(task)
    if not isinstance(simulator, str) and hasattr(simulator, "measured_torque"):
        return ConnectorPhysics(task, simulator)
    name = one_of(simulator, SIMULATORS, "simulator")
    return ConnectorPhysics(task, partial(open_simulator, name))


@overload
def to_jax(model: Plant) -> "JaxPlant": ...
@overload
def to_jax(model: Dynamics) -> "JaxDynamics": ...
def to_jax(model: Dynamics | Plant) -> "JaxDynamics | JaxPlant":
    """Return the native kernels of `Dynamics`, or the step of a `Plant`, as functions for JAX.

    They work under `jit`, `vmap` and `scan` on the CPU, and have exact forward and reverse
    derivatives by states, torques, `wrenches` and `parameters`. They compute in the precision of
    the state, as JAX's own functions do, and give NaN where the plain kernel raises an error.

    Returns:
        For a plant, an object with `step`. For dynamics, one with `inverse`, `forward`, `gravity`,
        `passive`, `mass_matrix`, `inverse_mass_matrix`, `coriolis_matrix`, `kinetic_energy`,
        `potential_energy`, `pose`, `jacobian`, `jacobian_rate`, `center_of_mass` and
        `centroidal_momentum`.
    """
    import_extra("jax", "jax")
    from taming.adapters.bridges.jax import JaxDynamics, JaxPlant

    if isinstance(model, Plant):
        return JaxPlant(model)
    return JaxDynamics(require_compiled(model, "to_jax"))
