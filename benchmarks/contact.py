"""Steps with contact, beside `mujoco.rollout` on the same robot, shapes and servos."""

import os
import tempfile
import time
from functools import partial

import mujoco
import mujoco.rollout
import numpy as np

import taming
from benchmarks.harness import duration, figure, publish, race, table, verdict
from tests.contact_models import go2, humanoid, in_mujoco

DT, STEPS, COUNT = 0.005, 100, 64


def targets(home, rng):
    """Return servo targets that wander about the standing pose, new every 0.1 s."""
    return home[7:] + 0.15 * rng.normal(size=(COUNT, STEPS // 20, len(home) - 7)).repeat(20, axis=1)


def rows(label, case, target):
    robot, world, servo = case
    q0, qd0, u = robot.home, np.zeros(robot.space.nv), targets(robot.home, np.random.default_rng(0))
    start = time.perf_counter()
    plant = taming.Plant(robot.compile(), DT, world=world, servo=servo)
    ours = plant.rollout(q0, qd0, u).q[:, -1, :3]
    cold, model = time.perf_counter() - start, in_mujoco(*case, DT)
    data, state = mujoco.MjData(model), np.concatenate([[0], q0, qd0])
    calls = {
        "taming": partial(plant.rollout, q0, qd0, u),
        "float32": partial(
            taming.Plant(robot.compile("float32"), DT, world=world, servo=servo).rollout, q0, qd0, u
        ),
        "MuJoCo": partial(mujoco.rollout.rollout, model, data, state, u),
    }
    theirs = calls["MuJoCo"]()[0][:, -1, 1:4]
    gap, moved = (1000 * np.median(np.linalg.norm(x - theirs, axis=1)) for x in (ours, q0[:3]))
    best = {name: x / (COUNT * STEPS) for name, x in race(calls, seconds=8).items()}
    apart, first = f"{figure(gap)} mm of {figure(moved)} mm", duration(cold)
    for name, kind, goal in (("taming", "", target), ("float32", ", in float32", None)):
        times = duration(best[name]), duration(best["MuJoCo"])
        yield [label + kind, *times, *verdict(best["MuJoCo"] / best[name], goal), apart, first]
        apart = first = ""
    yield single(label, plant, model, u[0])


def single(label, plant, model, u):
    home, data = plant.dynamics.robot.home, mujoco.MjData(model)

    def ours():
        state = home, np.zeros(model.nv)
        for each in u:
            state = plant.step(*state, each)

    def theirs():
        data.qpos, data.qvel = home, 0
        for each in u:
            data.ctrl = each
            mujoco.mj_step(model, data)

    own, peer = (x / STEPS for x in race({"taming": ours, "MuJoCo": theirs}, seconds=3).values())
    return [
        f"{label}, alone from Python",
        duration(own),
        duration(peer),
        *verdict(peer / own, 1),
        "",
        "",
    ]


def main():
    os.environ["TAMING_THREADS"] = "1"
    header = ["Robot", "taming", "MuJoCo", "Ratio", "Target", "Bases apart", "Cold start"]
    with tempfile.TemporaryDirectory() as os.environ["TAMING_CACHE_DIR"]:
        found = [
            *rows("Go2 on spherical feet", go2(), 25),
            *rows("Talos on box feet", humanoid(), 15),
        ]
    publish(
        "contact",
        "Contact",
        f"Times are for one step of {1000 * DT:g} ms, on one core, in {COUNT} rollouts of {STEPS} "
        "steps with random servo targets and with end stops. MuJoCo has the same shapes, and its "
        "default solver and pyramidal cone, which are its quickest. Its contact is soft, so the "
        "results differ: the table has the median distance between the bases at the end, beside "
        "how far MuJoCo's has moved. The cold start is the first rollout, with an empty cache "
        "(target: 5 s for the Go2).",
        table(header, found),
        peers=["mujoco"],
    )


if __name__ == "__main__":
    main()
