"""How time, compile time and memory grow with the joints, and that memory stays flat with use."""

import gc
import multiprocessing
import os
import resource
import sys
import time
from functools import partial

import numpy as np
import psutil

import taming
from benchmarks import rigid_peers as peers
from benchmarks.harness import duration, publish, race, table, verdict
from taming.algebra.graph.function import operation_count
from taming.dynamics.formulation import Formulation
from taming.dynamics.quantities import EXPORTED

JOINTS = (6, 12, 25, 50, 100)
STATES = 2_000


def megabytes():
    gc.collect()
    return psutil.Process().memory_info().rss / 1e6


def peak_megabytes():
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e6


def compiled(robot):
    return taming.WorkflowFacade(robot).compile()


def growth(joints, name):
    robot, out = peers.chain(joints), np.empty((STATES, joints))
    states = list(np.random.default_rng(0).normal(size=(3, STATES, joints)))
    calls = {"Pinocchio": peers.in_parallel(name, peers.pinocchio_model(robot), states)}
    expected = calls["Pinocchio"]()
    compiled(peers.chain(1)).gravity([0.0])  # LLVM itself is then loaded.
    before, start = megabytes(), time.perf_counter()
    calls["taming"] = partial(getattr(compiled(robot), name), *states, out=out)
    calls["taming"]()
    seconds, memory = time.perf_counter() - start, peak_megabytes() - before
    peers.require_equal(out, expected, 1e-8)
    best = race(calls, seconds=1.5)
    operations = operation_count(Formulation(robot).trace(EXPORTED[name])).total
    times = [duration(best["taming"] / STATES), verdict(best["Pinocchio"] / best["taming"])[0]]
    return [name, joints, f"{operations:,}", *times, duration(seconds), f"{memory:.0f} MB"]


def after_calls(count=1_000_000):
    dyn, x = compiled(taming.load("ur5")), np.ones(6)
    arguments = [x, np.ones((3, 6)), x.tolist()]
    for k in range(count + 1000):
        if k == 1000:
            before = megabytes()
        dyn.forward(arguments[k % 3], x, x)
    return [f"{count:,} calls, on states, batches and lists", f"{megabytes() - before:+.1f} MB"]


def after_robots(count=1000):
    x = np.ones((3, 2))
    for seed in range(count + 50):
        if seed == 50:
            before = megabytes()
        compiled(peers.chain(2, seed)).inverse(x, x, x)
    return [f"{count:,} robots, each compiled and dropped", f"{megabytes() - before:+.1f} MB"]


def main():
    os.environ["TAMING_THREADS"] = "1"
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        rows = [pool.apply(growth, (n, name)) for name in ("inverse", "forward") for n in JOINTS]
        flat = [pool.apply(after_calls), pool.apply(after_robots)]
    header = [
        "Function",
        "Joints",
        "Operations",
        "One state",
        "Over Pinocchio",
        "Compiling",
        "Memory",
    ]
    publish(
        "scaling",
        "From 6 to 100 joints",
        f"Serial chains, which are the worst case, in batches of {STATES:,} on one core. Each row "
        "has its own process. Compiling includes tracing, and memory is the peak that it adds.",
        table(header, rows),
        table(["After", "Change in resident memory"], flat),
        peers=["llvmlite", "pin"],
    )


if __name__ == "__main__":
    main()
