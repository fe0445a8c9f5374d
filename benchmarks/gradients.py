"""Batched gradients in JAX on one core: the native kernels, the pure export, and MJX."""

import os
import time

if hasattr(os, "sched_setaffinity"):  # XLA sizes its pool of threads when it starts.
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})

import jax
import jax.numpy as jnp
import numpy as np
from mujoco import mjx

import taming
from benchmarks.harness import duration, publish, race, table, verdict
from benchmarks.rigid_peers import example, mujoco_model, require_equal

COUNT = 1024


def native(robot):
    return taming.to_jax(robot.compile()).forward


def exported(robot):
    module = {}
    exec(taming.WorkflowFacade(robot).export(format="jax", functions=["forward"]), module)
    return module["forward"]


def in_mjx(robot):
    model = mjx.put_model(mujoco_model(robot)[0], impl="jax")
    data = mjx.make_data(model, impl="jax")
    return lambda q, qd, tau: (
        mjx.forward(model, data.replace(qpos=q, qvel=qd, qfrc_applied=tau)).qacc
    )


def gradient_call(forward, states):
    gradient = jax.jit(jax.vmap(jax.grad(lambda *x: jnp.sum(forward(*x) ** 2), (0, 1, 2))))
    return lambda: jax.block_until_ready(gradient(*states))


def rows(dtype, ours):
    """Yield a row for each of `ours`, which maps a label to its function and its target."""
    robot, calls, cold, results = example("UR5")[0], {}, {}, {}
    states = list(jnp.asarray(np.random.default_rng(0).uniform(-1, 1, (3, COUNT, 6)), dtype))
    for name, (make, _) in (ours | {"MJX": (in_mjx, None)}).items():
        calls[name], start = gradient_call(make(robot), states), time.perf_counter()
        results[name], cold[name] = calls[name](), time.perf_counter() - start
    for name in ours:
        for own, theirs in zip(results[name], results["MJX"], strict=True):
            require_equal(own, theirs, 1e-8 if dtype == "float64" else 1e-3)
    best = {name: x / COUNT for name, x in race(calls, seconds=2).items()}
    for name, (_, target) in ours.items():
        times, first = ([duration(x[name]), duration(x["MJX"])] for x in (best, cold))
        yield [f"{name}, {dtype}", *times, *verdict(best["MJX"] / best[name], target), *first]


def main():
    os.environ["TAMING_THREADS"], ours = "1", {"`to_jax`": (native, 10)}
    with jax.enable_x64(True):
        found = list(rows("float64", ours))
    with jax.enable_x64(False):
        found += rows("float32", ours | {"The pure export": (exported, None)})
    header = ["Through", "taming", "MJX", "Ratio", "Target", "Our first call", "MJX's first call"]
    publish(
        "gradients",
        "Gradients in JAX",
        "`jit(vmap(grad(...)))` of the UR5's squared accelerations, by q, q̇ and τ, on one core of "
        f"the CPU. Times are for one of {COUNT:,} states. MJX runs `forward` with its contact, "
        "constraints and sensors turned off. It is made for accelerators, and not for CPUs. "
        "The first call includes tracing and compilation.",
        table(header, found),
        peers=["jax", "mujoco-mjx"],
    )


if __name__ == "__main__":
    main()
