"""Environment steps a second, beside Gymnasium's vector environment over MuJoCo."""

import itertools
import os

import gymnasium
import mujoco
import numpy as np
from gymnasium.spaces import Box
from gymnasium.vector import SyncVectorEnv

import taming
from benchmarks.harness import figure, publish, race, table, verdict
from tests.contact_models import go2, in_mujoco

DT, MAX_STEPS, FALLEN = 0.005, 1000, 0.15
COUNT, PEER_COUNT = 4096, 64


class MuJoCoEnv(gymnasium.Env):
    """The same task by hand, with less overhead than Gymnasium's own `MujocoEnv`."""

    def __init__(self, model, home, substeps):
        self.model, self.data, self.home, self.substeps = (
            model,
            mujoco.MjData(model),
            home,
            substeps,
        )
        self.observation_space = Box(-np.inf, np.inf, (model.nq + model.nv,), float)
        self.action_space = Box(*model.jnt_range[1:].T, dtype=float)

    def reset(self, *, seed=None, options=None):
        mujoco.mj_resetData(self.model, self.data)
        self.data.qpos, self.steps = self.home, 0
        return np.concatenate([self.data.qpos, self.data.qvel]), {}

    def step(self, action):
        self.data.ctrl, self.steps = action, self.steps + 1
        mujoco.mj_step(self.model, self.data, self.substeps)
        q, qd = self.data.qpos, self.data.qvel
        ends = fallen(0, q, qd), self.steps >= MAX_STEPS
        return np.concatenate([q, qd]), reward(0, q, qd, action), *ends, {}


def reward(t, q, qd, u):
    return q[0] - 1e-3 * (qd[6:] @ qd[6:])


def fallen(t, q, qd):
    return q[2] < FALLEN


def quadruped():
    robot = taming.load("quadruped")
    feet = [x.name for x in robot.links if x.name.endswith("foot")]
    links = [x if x.name in feet else x.replace(collisions=[]) for x in robot.links]
    world = taming.World([taming.Plane()], touching=feet)
    return robot.replace(links=links), world, taming.Servo(60, 2)


def stepper(env, actions):
    """Return a call that takes all the actions, from wherever the last call ended."""
    env.reset(seed=0)
    return lambda: [env.step(each) for each in actions][-1][0]


def row(label, case, substeps, dtype="float64", count=COUNT, target=None):
    robot, world, servo = case
    plant = taming.Plant(robot.compile(dtype), DT, world=world, servo=servo)
    model, peers = in_mujoco(*case, DT), min(count or 1, PEER_COUNT)
    ours = taming.to_gymnasium(plant, reward, terminated=fallen, substeps=substeps, num_envs=count)
    makers = itertools.repeat(lambda: MuJoCoEnv(model, robot.home, substeps), peers)
    theirs = SyncVectorEnv(makers, copy=False) if count else next(makers)()
    # An untrained policy: the standing pose plus noise, which is new every 20 ms.
    noise = np.random.default_rng(0).normal(size=(10, count or 1, 12)).repeat(4 // substeps, 0)
    actions = (robot.home[7:] + 0.15 * noise).astype(dtype)
    calls = {
        "taming": stepper(ours, actions if count else actions[:, 0]),
        "MuJoCo": stepper(theirs, actions[:, :peers] if count else actions[:, 0]),
    }
    here, there = (np.atleast_2d(call())[:peers, :3] for call in calls.values())
    gap, moved = (
        1e3 * np.median(np.linalg.norm(x - there, axis=1)) for x in (here, robot.home[:3])
    )
    assert gap < moved
    best = race(calls, seconds=6)
    own, peer = len(actions) * np.array([count or 1, peers]) / [*best.values()]
    apart = f"{figure(gap)} mm of {figure(moved)} mm"
    return [label, substeps, figure(own), figure(peer), *verdict(own / peer, target), apart]


def main():
    os.environ["TAMING_THREADS"] = "1"
    rows = [
        row("The bundled quadruped", quadruped(), 1, target=20),
        row("The bundled quadruped", quadruped(), 4, target=20),
        row("The same in float32", quadruped(), 4, "float32"),
        row("The same, as one `Env`", quadruped(), 4, count=None),
        row("Go2", go2(), 4, target=20),
    ]
    publish(
        "environments",
        "Gymnasium environments",
        f"Environment steps a second on one core, with servos, spherical feet on a plane, and "
        f"steps of {1000 * DT:g} ms. The actions are noise about the standing pose, new every "
        f"20 ms. Ours is a `VectorEnv` of {COUNT:,}. The peer is Gymnasium's `SyncVectorEnv` over "
        f"{PEER_COUNT} MuJoCo environments with the same model, reward, observation and "
        "termination. MuJoCo's contact is soft, so the results differ: the table has the median "
        "distance between the bases after 0.2 s, beside how far MuJoCo's has moved.",
        table(["Robot", "Substeps", "taming", "MuJoCo", "Ratio", "Target", "Bases apart"], rows),
        peers=["gymnasium", "mujoco"],
    )


if __name__ == "__main__":
    main()
