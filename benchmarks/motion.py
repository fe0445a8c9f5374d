"""Time-optimal motions beside toppra's, on the same paths and within the same limits."""

import os
import time
from functools import partial

import numpy as np

import taming
from benchmarks.harness import duration, publish, table, verdict
from tests.retiming_peer import toppra_duration
from tests.robots import example_robot, load_quietly, pinocchio_oracle

SEEDS, SHARE = 10, 0.7


def timed(call):
    start = time.process_time()
    return call(), time.process_time() - start


def row(label, robot, link, mass, count):
    dyn, limits = robot.compile(), robot.limits
    oracle = pinocchio_oracle(None, robot.with_payload(link, mass))
    plan = partial(taming.fastest_trajectory, dyn, torque_share=SHARE)
    results = []
    for seed in range(SEEDS + 1):
        reach = 0.08 * np.minimum(limits.upper - limits.lower, 2 * np.pi)
        steps = np.random.default_rng(seed).uniform(-1, 1, (count, len(reach)))
        q = (limits.lower + limits.upper) / 2 + reach * steps
        ours, our_time = timed(partial(plan, q, payload=taming.Payload(link, mass)))
        peer = partial(toppra_duration, oracle, q, limits.speed, SHARE * limits.effort)
        results.append(
            (ours.duration / peer(points=4001), our_time, timed(partial(peer, points=1001))[1])
        )
    longer, ours, theirs = np.transpose(results[1:])  # The first run compiles.
    ours, theirs = np.median(ours), np.median(theirs)
    spread = f"{longer.min() - 1:+.2%} to {longer.max() - 1:+.2%}"
    return [label, count, spread, duration(ours), duration(theirs), verdict(theirs / ours)[0]]


def main():
    os.environ["TAMING_THREADS"] = "1"
    panda = load_quietly(example_robot("panda_description/urdf/panda.urdf"))
    robots = [
        ("UR5, 3 kg", taming.load("ur5"), "tool0", 3),
        ("Panda, 1 kg", panda, "panda_hand", 1),
    ]
    header = ["Robot", "Waypoints", "Our duration over toppra's", "taming", "toppra", "Ratio"]
    publish(
        "motion",
        "Motion",
        f"`fastest_trajectory` on {SEEDS} random paths for each row, within the speed limits and "
        f"{SHARE:.0%} of the torque limits. toppra has Pinocchio's dynamics, and 4,000 cells for "
        "the durations (target: within 3%). The times to plan are medians of CPU time, for which "
        "toppra has 1,000 cells.",
        table(header, [row(*robot, count) for robot in robots for count in (2, 5, 20)]),
        peers=["toppra", "pin"],
    )


if __name__ == "__main__":
    main()
