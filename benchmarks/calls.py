"""Single calls, derivatives, rollouts and threads."""

import multiprocessing
import os
from functools import partial

import mujoco
import mujoco.rollout
import numpy as np
import pinocchio as pin

import taming
from benchmarks import rigid_peers as peers
from benchmarks.harness import duration, publish, race, table, verdict
from taming.compiler.threads import thread_count

RNG = np.random.default_rng(0)
# Our method, Pinocchio's function, and how many vectors they take.
SINGLE = [("inverse", pin.rnea, 3), ("forward", pin.aba, 3), ("mass_matrix", pin.crba, 1)]
DERIVATIVES = {
    "inverse_derivatives": pin.computeRNEADerivatives,
    "forward_derivatives": pin.computeABADerivatives,
}


def rows(work, calls, targets, count=1):
    """Race `calls`, and return a row for each peer with the time of one of `count` items."""
    best = race(calls, rounds=25, seconds=3)
    ours = best.pop("taming")
    return [
        [
            work,
            duration(ours / count),
            peer,
            duration(x / count),
            *verdict(x / ours, targets.get(peer)),
        ]
        for peer, x in best.items()
    ]


def in_mujoco(robot, name, states):
    model, place = peers.mujoco_model(robot)
    data, (q, qd, last) = mujoco.MjData(model), states[:, np.argsort(place)]
    call, given, result = {
        "inverse": (mujoco.mj_inverse, data.qacc, data.qfrc_inverse),
        "forward": (mujoco.mj_forward, data.qfrc_applied, data.qacc),
    }[name]
    qpos, qvel = data.qpos, data.qvel

    def run():
        qpos[:], qvel[:], given[:] = q, qd, last
        call(model, data)

    run()
    return run, result[place]


def single_calls(robot_name, robot, model, dyn):
    states, data = RNG.normal(size=(3, model.nv)), model.createData()
    for name, theirs, count in SINGLE:
        calls = {"taming": partial(getattr(dyn, name), *states[:count])}
        calls["Pinocchio"] = partial(theirs, model, data, *states[:count])
        peers.require_equal(calls["taming"](), calls["Pinocchio"]())
        if count == 3:
            calls["MuJoCo"], result = in_mujoco(robot, name, states)
            peers.require_equal(calls["taming"](), result)
        work = f"{robot_name} `{name}`, one call"
        yield from rows(work, calls, {"Pinocchio": 2} if count == 3 else {})
    if robot_name == "UR5":
        lists = states.tolist()
        calls = {"taming": partial(dyn.inverse, *lists)}
        calls["Pinocchio"] = lambda: pin.rnea(model, data, *map(np.array, lists))
        yield from rows("UR5 `inverse`, one call on lists", calls, {"Pinocchio": 1.5})


def derivatives(robot_name, model, dyn, count):
    states, data = RNG.normal(size=(3, count, model.nv)), model.createData()
    each, out = list(zip(*states, strict=True)), np.empty((count, 3, model.nv, model.nv))
    for name, theirs in DERIVATIVES.items():

        def loop(theirs=theirs):
            for state in each:
                result = theirs(model, data, *state)
            return result

        calls = {"taming": partial(getattr(dyn, name), *states, out=out), "Pinocchio": loop}
        (by_q, by_qd, last), ours = loop(), calls["taming"]()
        peers.require_equal([ours.by_q[-1], ours.by_qd[-1]], [by_q, by_qd])
        peers.require_equal(np.triu(ours[2][-1]), np.triu(last))
        targets = {"Pinocchio": 30} if robot_name == "UR5" else {}
        yield from rows(f"{robot_name} `{name}`, {count:,} states", calls, targets, count)


def rollouts(robot, dyn, count=256, steps=100, dt=0.002):
    (model, _), (q, qd) = peers.mujoco_model(robot, dt), RNG.normal(size=(2, count, 6))
    tau, start = 0.1 * RNG.normal(size=(count, steps, 6)), np.hstack([np.zeros((count, 1)), q, qd])
    options = {"control_spec": int(mujoco.mjtState.mjSTATE_QFRC_APPLIED)}
    options["state"] = np.empty((count, steps, 13))
    theirs = partial(mujoco.rollout.rollout, model, mujoco.MjData(model), start, tau, **options)
    for method, integrator in (("euler", "mjINT_EULER"), ("rk4", "mjINT_RK4")):
        model.opt.integrator = getattr(mujoco.mjtIntegrator, integrator)
        calls = {"taming": partial(dyn.rollout, q, qd, tau, dt, method=method), "MuJoCo": theirs}
        peers.require_equal(np.dstack(calls["taming"]()[1:])[:, 1:], theirs()[0][..., 1:])
        work = f"UR5 `rollout`, {method}, {count} × {steps} steps"
        yield from rows(work, calls, {"MuJoCo": 30}, count * steps)


def forward_batch(count, threads):
    dyn = taming.WorkflowFacade(peers.example("UR5")[0]).compile()
    states, out = np.random.default_rng(1).normal(size=(3, count, 6)), np.empty((count, 6))

    def run():
        os.environ["TAMING_THREADS"] = str(threads)
        return dyn.forward(*states, out=out)

    return run


def serve(pipe, count):
    run = forward_batch(count, threads=1)
    while pipe.recv():
        pipe.send(run().size)


def two_cores(count=1_000_000):
    context = multiprocessing.get_context("spawn")
    pipes = [context.Pipe() for _ in range(2)]
    for _, far in pipes:
        context.Process(target=serve, args=(far, count // 2), daemon=True).start()

    def processes():
        for near, _ in pipes:
            near.send(True)
        return [near.recv() for near, _ in pipes]

    calls = {"taming": forward_batch(count, 2), "one thread": forward_batch(count, 1)}
    np.testing.assert_array_equal(calls["taming"](), calls["one thread"]())
    processes()
    calls["two processes, half each"] = processes
    work = f"UR5 `forward`, {count:,} states, two threads"
    try:
        return rows(work, calls, {"two processes, half each": 0.9}, count)
    finally:
        for near, _ in pipes:
            near.send(False)


def main():
    cores, found = thread_count(), []
    os.environ["TAMING_THREADS"] = "1"
    for robot_name in peers.FILES:
        robot, model = peers.example(robot_name)
        dyn = taming.WorkflowFacade(robot).compile()
        found += single_calls(robot_name, robot, model, dyn)
        found += derivatives(robot_name, model, dyn, 1_000 if robot_name == "Talos" else 10_000)
        found += rollouts(robot, dyn) if robot_name == "UR5" else []
    found += two_cores() if cores > 1 else []
    publish(
        "calls",
        "Single calls, derivatives, rollouts and threads",
        "Times are for one call, state or step, on one core unless the row says otherwise. "
        "Pinocchio has no batched derivatives, so it runs in a Python loop that keeps no result. "
        "MuJoCo is `mj_inverse`, `mj_forward` or `mujoco.rollout`, with contacts, constraints and "
        "sensors turned off; it also computes poses and more that we do not.",
        table(["Work", "taming", "Peer", "Its time", "Ratio", "Target"], found),
        peers=["pin", "mujoco"],
    )


if __name__ == "__main__":
    main()
