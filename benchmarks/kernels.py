"""Batch sizes, run-time parameters, single precision, warm starts and a very long chain."""

import os
import tempfile
import time
from functools import partial

import numpy as np
import pinocchio as pin

from benchmarks import rigid_peers as peers
from benchmarks.harness import duration, publish, race, table, verdict
from benchmarks.startup import FIRST_TORQUE, TIMED, python
from taming.app.robots import locate_robot
from tests.robots import example_robot

RNG = np.random.default_rng(0)
FIRST_DERIVATIVES = {
    "taming": FIRST_TORQUE["taming"].replace(
        ".inverse(x, x, x)", ".forward_derivatives(x, x, x)[2].diagonal()"
    ),
    "Pinocchio": FIRST_TORQUE["Pinocchio"].replace(
        "rnea(model, model.createData(), x, x, x)",
        "computeABADerivatives(model, data := model.createData(), x, x, x)[2].diagonal()",
    ),
}


def row(work, ours, peer, theirs, target=None):
    return [work, duration(ours), peer, duration(theirs), *verdict(theirs / ours, target)]


def against_pinocchio(work, ours, model, states, target):
    calls = {"taming": ours, "Pinocchio": peers.in_parallel("inverse", model, states)}
    peers.require_equal(calls["taming"](), calls["Pinocchio"]())
    best, count = race(calls, rounds=30, seconds=3), len(states[0])
    return row(work, best["taming"] / count, "Pinocchio", best["Pinocchio"] / count, target)


def batches():
    robot, model = peers.example("UR5")
    for count in (500, 5_000, 1_000_000):
        states = list(RNG.normal(size=(3, count, 6)))
        ours = partial(robot.compile().inverse, *states, out=np.empty((count, 6)))
        yield against_pinocchio(f"UR5 `inverse`, {count:,} states", ours, model, states, 50)
    links, states = (
        [x.joint.child for x in robot.tree.bodies],
        list(RNG.normal(size=(3, 10_000, 6))),
    )
    dyn = robot.with_symbols({f"{link}.mass": f"m{i}" for i, link in enumerate(links)}).compile()
    masses = {f"m{i}": np.full(10_000, robot.link(x).inertial.mass) for i, x in enumerate(links)}
    ours = partial(dyn.inverse, *states, out=np.empty((10_000, 6)), parameters=masses)
    yield against_pinocchio(
        "UR5 `inverse`, 10,000 states with six masses each", ours, model, states, 40
    )


def single_precision(count=10_000):
    for robot_name in ("UR5", "Talos"):
        robot, model = peers.example(robot_name)
        low = RNG.normal(size=(3, count, model.nv)).astype(np.float32)
        for name in ("inverse", "forward"):
            calls = {
                x.dtype.name: partial(getattr(robot.compile(x.dtype), name), *x, out=x[0].copy())
                for x in (low, low.astype(float))
            }
            single, double = calls["float32"](), calls["float64"]()
            errors = abs(single - double).max(axis=1) / abs(double).max(axis=1)
            best = race(calls, rounds=30, seconds=3)
            work = f"{robot_name} `{name}`"
            cells = row(work, best["float32"] / count, "", best["float64"] / count, 1.7)
            yield [*cells[:2], *cells[3:], f"{np.median(errors):.0e}", f"{errors.max():.0e}"]


def warm_starts(folder):
    run = partial(python, folder, cache=folder)
    for work, codes, path in [
        ("UR5: from the import to the first torque", FIRST_TORQUE, locate_robot("ur5")),
        (
            "Talos: the same for `forward_derivatives`",
            FIRST_DERIVATIVES,
            example_robot(peers.FILES["Talos"]),
        ),
    ]:
        both = [TIMED.format(codes[name]) for name in ("taming", "Pinocchio")]
        results = [[run(code, path) for code in both] for _ in range(12)]
        peers.require_equal(results[-1][0][1:], results[-1][1][1:])
        ours, theirs = np.min([[result[0] for result in each] for each in results], axis=0)
        yield row(f"{work}, with a warm cache", ours, "Pinocchio", theirs, 0.5)


def long_chain(joints=100):
    robot, state = peers.chain(joints), RNG.normal(size=(3, joints))
    model, start = peers.pinocchio_model(robot), time.perf_counter()
    calls = {"taming": partial(robot.compile().forward_derivatives, *state)}
    by_q, cold = calls["taming"]().by_q, time.perf_counter() - start
    calls["Pinocchio"] = partial(pin.computeABADerivatives, model, model.createData(), *state)
    peers.require_equal(by_q, calls["Pinocchio"]()[0], 1e-7)
    best = race(calls, seconds=2)
    work = f"A chain of {joints} joints: `forward_derivatives`, one call"
    return row(work, best["taming"], "Pinocchio", best["Pinocchio"]), cold


def main():
    os.environ["TAMING_THREADS"] = "1"
    with tempfile.TemporaryDirectory() as folder:
        rows = [*batches(), *warm_starts(folder)]
    chain, cold = long_chain()
    header = ["Work", "float32", "float64", "Ratio", "Target", "Median error", "Largest error"]
    publish(
        "kernels",
        "Parameters, single precision and the cache",
        "Times are for one state or call, on one core. Pinocchio is given one robot, and so does "
        "not pay for changing the masses.",
        table(["Work", "taming", "Peer", "Its time", "Ratio", "Target"], [*rows, chain]),
        f"The chain's first call, with an empty cache, takes {duration(cold)} (target: 30 s).",
        table(header, single_precision()),
        "Those are batches of 10,000 random states. An error is a state's largest difference from "
        "float64, over the largest entry of its result.",
        peers=["llvmlite", "pin"],
    )


if __name__ == "__main__":
    main()
