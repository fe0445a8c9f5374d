"""Floating robots in batch, beside Pinocchio with a free-flyer joint."""

import os
from functools import partial

import numpy as np
import pinocchio as pin

from benchmarks import rigid_peers as peers
from benchmarks.harness import duration, publish, race, table, verdict
from tests.free_robots import FreeOracle
from tests.robots import example_robot, load_quietly

FILES = {"Go2": "go2_description/urdf/go2.urdf", "Talos": peers.FILES["Talos"]}
COUNT = 10_000


def rows(label):
    path, rng = example_robot(FILES[label]), np.random.default_rng(0)
    robot = load_quietly(path)
    robot = robot.replace(joints=[x.replace(mimic=None) for x in robot.joints]).with_floating_base()
    oracle = FreeOracle(robot, pin.buildModelFromUrdf(str(path), pin.JointModelFreeFlyer()))
    q, rates = robot.space.random(rng, COUNT), rng.normal(size=(2, COUNT, robot.space.nv))
    theirs = [np.array([*map(oracle.q, q)]), *(rates @ oracle.P.T)]
    for name in ("inverse", "forward"):
        calls = {
            "taming": partial(getattr(robot.compile(), name), q, *rates, out=rates[0].copy()),
            "Pinocchio": peers.in_parallel(name, oracle.model, theirs),
        }
        peers.require_equal(calls["taming"](), calls["Pinocchio"]() @ oracle.P)
        ours, peer = race(calls, rounds=30, seconds=4).values()
        times = duration(ours / COUNT), duration(peer / COUNT)
        yield [f"{label} `{name}`", robot.space.nv, *times, *verdict(peer / ours, 25)]


def main():
    os.environ["TAMING_THREADS"] = "1"
    header = ["Work", "Velocities", "taming", "Pinocchio", "Ratio", "Target"]
    publish(
        "floating",
        "Floating bases",
        f"Times are for one state in a batch of {COUNT:,}, on one core, with random orientations.",
        table(header, [row for label in FILES for row in rows(label)]),
        peers=["pin"],
    )


if __name__ == "__main__":
    main()
