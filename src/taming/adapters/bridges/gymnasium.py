"""Episodes behind Gymnasium's two interfaces, `Env` and `VectorEnv`."""

from typing import Any

import gymnasium
import numpy as np
from gymnasium.error import ResetNeeded
from gymnasium.spaces import Box
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from taming.adapters.bridges.episodes import Episodes, Outcome
from taming.errors import InputError
from taming.support.arguments import Array, one_of

Info = dict[str, Any]
AUTORESET_MODES = {mode.name.lower(): mode for mode in AutoresetMode}


class _Shared:
    """What the two interfaces have in common."""

    def __init__(self, episodes: Episodes, render_mode: str | None) -> None:
        self._episodes, self._task, self._is_reset = episodes, episodes.task, False
        self.metadata: Info = {"render_modes": ["rgb_array"], "render_fps": 1 / self._task.dt}
        self.render_mode = render_mode and one_of(render_mode, ["rgb_array"], "render mode")
        self._camera: tuple[dict[str, float], Any] | None = None

    def __getstate__(self) -> Info:
        return vars(self) | {"_camera": None}

    @property
    def dt(self) -> float:
        """The time from one action to the next [s]."""
        return self._task.dt

    def _spaces(self) -> tuple[Any, Any]:
        low, high, size = self._episodes.low, self._episodes.high, self._task.observation_size
        dtype: Any = low.dtype
        return Box(-np.inf, np.inf, (size,), dtype), Box(low, high, dtype=dtype)

    def _state(self, rows: Any) -> tuple[Array, Array]:
        x, nq = self._episodes.x[rows].copy(), self._task.plant.dynamics.robot.space.nq
        return x[..., :nq], x[..., nq:]

    def _parameters(self, rows: Any) -> dict[str, Any]:
        return dict(zip(self._task.symbols, self._episodes.values[rows].T.copy(), strict=True))

    def _require_reset(self) -> None:
        if not self._is_reset:
            raise ResetNeeded("No episode has begun. Call reset first.")

    def _frame(self, row: int) -> Any:
        from taming.adapters.bridges.camera import Camera  # It loads matplotlib.

        self._require_reset()
        values, plant = {k: float(x) for k, x in self._parameters(row).items()}, self._task.plant
        if self._camera is None or self._camera[0] != values:
            robot = plant.dynamics.formulation.robot
            world = plant.formulation.robot.bind(values).world
            self._camera = (
                values,
                Camera(robot.bind({k: values[k] for k in robot.parameters}), world),
            )
        return self._camera[1].frame(self._state(row)[0].astype(float))


class PlantEnv(_Shared, gymnasium.Env[Array, Array]):
    """One environment, on the plant's kernel or on a connector."""

    def __init__(self, episodes: Episodes, render_mode: str | None) -> None:
        super().__init__(episodes, render_mode)
        self.observation_space, self.action_space = self._spaces()

    @property
    def state(self) -> tuple[Array, Array]:
        """A copy of q and q̇."""
        return self._state(0)

    @property
    def parameters(self) -> dict[str, Any]:
        """The value of each symbol in this episode."""
        return self._parameters(0)

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[Array, Info]:
        super().reset(seed=seed)
        for name in options or ():
            one_of(name, (), "option of reset")
        self._episodes.restart(self.np_random, np.ones(1, bool))
        self._is_reset = True
        return self._episodes.observe()[0], {}

    def step(self, action: Array) -> tuple[Array, float, bool, bool, Info]:
        self._require_reset()
        result = self._episodes.step(self._episodes.checked(action, ()), self.np_random)
        terminated, truncated, diverged = (bool(x[0]) for x in result[2:])
        info = {"diverged": True} if diverged else {}
        return result.observation[0], float(result.reward[0]), terminated, truncated, info

    def render(self) -> Any:
        return self._frame(0) if self.render_mode else None

    def close(self) -> None:
        self._episodes.physics.close()


class PlantVectorEnv(_Shared, VectorEnv[Array, Array, Any]):
    """Many environments, which one call of the plant's kernel steps. They share one generator."""

    def __init__(self, episodes: Episodes, render_mode: str | None, autoreset: Any) -> None:
        super().__init__(episodes, render_mode)
        if not isinstance(autoreset, AutoresetMode):
            autoreset = AUTORESET_MODES[one_of(autoreset, AUTORESET_MODES, "autoreset mode")]
        self.metadata["autoreset_mode"] = self._autoreset = autoreset
        self.num_envs = len(episodes.x)
        self.single_observation_space, self.single_action_space = self._spaces()
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)
        self.action_space = batch_space(self.single_action_space, self.num_envs)
        self._over = np.zeros(self.num_envs, bool)

    @property
    def state(self) -> tuple[Array, Array]:
        """A copy of q and q̇, with a row for each environment."""
        return self._state(slice(None))

    @property
    def parameters(self) -> dict[str, Any]:
        """The values of each symbol in the present episodes."""
        return self._parameters(slice(None))

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[Array, Info]:
        """Begin new episodes: all, or those where `options["reset_mask"]` is true."""
        if np.ndim(seed):  # type: ignore[arg-type]
            raise InputError("These environments share one generator, so give one seed for all.")
        super().reset(seed=seed)
        chosen = np.ones(self.num_envs, bool)
        for name, mask in (options or {}).items():
            one_of(name, ["reset_mask"], "option of reset")
            if (chosen := np.asarray(mask)).dtype != bool or chosen.shape != (self.num_envs,):
                raise InputError(f"reset_mask must be {self.num_envs} booleans, not {mask!r:.60}.")
        if not chosen.all():
            self._require_reset()
        self._episodes.restart(self.np_random, chosen)
        self._over[chosen], self._is_reset = False, True
        return self._episodes.observe(), {}

    def step(self, actions: Array) -> tuple[Array, Array, Any, Any, Info]:
        self._require_reset()
        if self._autoreset is AutoresetMode.DISABLED and self._over.any():
            raise ResetNeeded(
                f"The episode of environment {self._over.argmax()} is over, and autoreset is "
                'disabled. Call reset(options={"reset_mask": terminated | truncated}).'
            )
        u = self._episodes.checked(actions, (self.num_envs,))
        result = self._episodes.step(u, self.np_random, self._over)
        self._over, info = result.terminated | result.truncated, {}
        if result.diverged.any():
            info = {"diverged": result.diverged, "_diverged": result.diverged.copy()}
        if self._autoreset is AutoresetMode.SAME_STEP and self._over.any():
            info = self._restart_at_once(result, info)
        return *result[:4], info

    def render(self) -> Any:
        """Return a frame of each environment. Each takes tens of milliseconds."""
        return tuple(map(self._frame, range(self.num_envs))) if self.render_mode else None

    def _restart_at_once(self, result: Outcome, info: Info) -> Info:
        over, self._over = self._over, np.zeros(self.num_envs, bool)
        final = np.full(self.num_envs, None, object)
        for row in np.flatnonzero(over):
            final[row] = result.observation[row].copy()
        self._episodes.restart(self.np_random, over)
        result.observation[over] = self._episodes.observe(over)
        return {
            "final_obs": final,
            "_final_obs": over,
            "final_info": info,
            "_final_info": over.copy(),
        }
