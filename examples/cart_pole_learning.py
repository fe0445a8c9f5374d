"""Learn to swing a pole up on taming's kernels, and then check the policy in MuJoCo.

CMA-ES searches the weights of a small network. All candidates of a generation run side by side in
one Gymnasium `VectorEnv`. This needs the extras gymnasium and mujoco, and `pip install cmaes`.
"""

import time

import numpy as np
from cmaes import CMA
from PIL import Image

import taming

GENERATIONS, CANDIDATES, EPISODES, STEPS = 400, 64, 16, 300
INPUTS, HIDDEN = 5, 8

robot = taming.load("cart-pole").with_symbols({"cart.mass": "cart", "pole.mass": "pole"})
plant = taming.Plant(robot.compile(), dt=0.01)


def reward(t, q, qd, u):
    height = (1 - np.cos(q[1])) / 2  # The pole hangs at 0, and stands at π.
    return height / (1 + 0.3 * q[0] ** 2 + 0.02 * qd[1] ** 2)


def anywhere(rng, count):
    """Half of the training starts at any angle, so that balancing is learnt before the swing is."""
    q, qd = hanging(rng, count)
    q[::2, 1] = rng.uniform(-np.pi, np.pi, count)[::2]
    return q, qd


def hanging(rng, count):
    return rng.uniform(-0.2, 0.2, (2, count, 2))


task = {
    "observation": lambda t, q, qd: [q[0], qd[0] / 2, np.sin(q[1]), np.cos(q[1]), qd[1] / 5],
    "terminated": lambda t, q, qd: abs(q[0]) > 2,
    "parameters": {"cart": (0.8, 1.2), "pole": (0.15, 0.25)},
    "substeps": 2,
    "max_steps": STEPS,
}


def policy(weights, observations):
    """Return the forces (candidates, episodes, 1) that each candidate's network asks for."""
    layers = weights.reshape(-1, INPUTS + 1, HIDDEN)
    return plant.torque_limits * np.tanh(np.tanh(observations @ layers[:, :-1]) @ layers[:, -1:].mT)


def mean_returns(envs, weights):
    observations, _ = envs.reset()
    returns, alive = np.zeros(envs.num_envs), np.ones(envs.num_envs, bool)
    for _ in range(STEPS):
        forces = policy(weights, observations.reshape(CANDIDATES, EPISODES, INPUTS))
        observations, rewards, terminated, _, _ = envs.step(forces.reshape(-1, 1))
        returns += alive * rewards
        alive &= ~terminated
    return returns.reshape(CANDIDATES, EPISODES).mean(axis=1)


def learn(seed):
    envs = taming.to_gymnasium(
        plant, reward, num_envs=CANDIDATES * EPISODES, start=anywhere, **task
    )
    envs.reset(seed=seed)
    search = CMA(np.zeros((INPUTS + 1) * HIDDEN), 0.5, seed=seed, population_size=CANDIDATES)
    for generation in range(GENERATIONS):
        weights = np.array([search.ask() for _ in range(CANDIDATES)])
        returns = mean_returns(envs, weights)
        search.tell(list(zip(weights, -returns, strict=True)))
        if generation % 50 == 0:
            print(f"Generation {generation}: a median return of {np.median(returns):.0f}.")
    return search.mean


def play(env, weights, seed):
    """Yield the pole's angle from upright after each action of one episode."""
    (observation, _), over = env.reset(seed=seed), False
    while not over:
        observation, _, terminated, truncated, _ = env.step(
            policy(weights, observation[None])[0, 0]
        )
        over = terminated or truncated
        yield abs(env.state[0][1] % (2 * np.pi) - np.pi)


def succeeds(env, weights, seed):
    """The cart stays on its rail, and the pole within 10° of upright for the last two seconds."""
    angles = list(play(env, weights, seed))
    return len(angles) == STEPS and max(angles[-100:]) < np.radians(10)


if __name__ == "__main__":
    start = time.process_time()
    weights = learn(seed=0)
    steps = GENERATIONS * CANDIDATES * EPISODES * STEPS
    print(f"{steps:,} steps took {time.process_time() - start:.0f} s of CPU time.")

    options = {"start": hanging, "simulator": "mujoco", "render_mode": "rgb_array"}
    with taming.to_gymnasium(plant, reward, **task, **options) as env:
        passed = sum(succeeds(env, weights, seed) for seed in range(20))
        frames = [
            Image.fromarray(env.render()) for k, _ in enumerate(play(env, weights, 0)) if k % 4 == 0
        ]
    frames[0].save("swing_up.gif", save_all=True, append_images=frames[1:], duration=80, loop=0)
    print(f"In MuJoCo, {passed} of 20 episodes end with the pole balanced. Wrote swing_up.gif")
    assert passed == 20
