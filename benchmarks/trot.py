"""The trot's plans beside the same planner on `mujoco.rollout`, and its scene on ten seeds."""

import itertools
import os
import tempfile
import time
import warnings
from pathlib import Path

import mujoco
import mujoco.rollout
import numpy as np
from scipy.spatial.transform import Rotation

import taming
from benchmarks.harness import PAGE, duration, figure, publish, table, verdict
from benchmarks.trot_picture import draw
from taming.app.scenes.runner import run_scene
from taming.app.scenes.scene import RunOptions
from taming.compiler.kernel import compile_function
from taming.control.optimal.costs import NamedValues, trace_cost
from taming.control.report.travel import base_speeds
from tests.contact_models import go2, in_mujoco
from tests.robots import example_robot

COMMAND, PLANS, SEEDS = (0.6, 0.0, 0.0), 100, 10
ROBOTS = {"Bundled": None, "Go2": str(example_robot("go2_description/urdf/go2.urdf"))}
SIMULATORS = {"mujoco": "MuJoCo", "pybullet": "PyBullet"}


class MuJoCoCosts:
    """Stands in for a planner's `SplineCosts`. The cost itself is still our native code."""

    def __init__(self, ours, model, cost):
        self.basis, self.bounds, self._cost = ours.basis, ours.bounds, compile_function(cost)
        model.opt.disableflags |= mujoco.mjtDisableBit.mjDSBL_LIMIT  # Our plans have no end stops.
        self._model, self._data = model, mujoco.MjData(model)

    def __call__(self, t, state, reference, knots, p):
        (q, qd), dt, u = state, self._model.opt.timestep, reference + self.basis @ knots
        start = np.concatenate([[t], q, _turn(q).apply(qd[3:6]), qd[:3], qd[6:]])
        after = mujoco.rollout.rollout(self._model, self._data, start, u)[0]
        x = np.concatenate([np.tile(start, (len(u), 1, 1)), after[:, :-1]], axis=1)
        times, q, v = np.hsplit(x.reshape(-1, len(start)), [1, 1 + len(q)])
        qd = np.hstack([v[:, 3:6], _turn(q).apply(v[:, :3], inverse=True), v[:, 6:]])
        costs = self._cost(times, q, qd, u.reshape(len(q), -1), p)
        return dt * costs.reshape(len(u), -1).sum(axis=1)


def _turn(q):
    return Rotation.from_quat(q[..., [4, 5, 6, 3]])


def trotting(planner, robot, world):
    """Trot in MuJoCo, and yield for each plan the processor's time for it, and the pose."""
    with taming.open_simulator("mujoco", robot, world=world) as simulator:
        simulator.reset(taming.JointState(robot.home, np.zeros(robot.space.nv)))
        for step in itertools.count():
            state, began = simulator.read(), time.process_time()
            tau = planner.torque(state, taming.Setpoint(step / 1000, *state, state.qd))
            if step % 20 == 0:
                yield time.process_time() - began, state.q
            simulator.step(tau)


def speeds():
    robot, world, _ = go2()
    gait = taming.Trot(robot.compile(), world.touching, COMMAND)
    ours, theirs = gait.controller(), gait.controller()
    model = in_mujoco(robot, world, ours.plant.servo, ours.plant.dt)
    cost = trace_cost(gait.cost, robot, NamedValues({"command": COMMAND}))
    theirs._costs = MuJoCoCosts(ours._costs, model, cost)
    in_turns = zip(*(trotting(x, robot, world) for x in (ours, theirs)), strict=True)
    rows, usual = [], []
    records = zip(*itertools.islice(in_turns, PLANS + 1), strict=True)
    for name, record in zip(("taming", "mujoco.rollout"), records, strict=True):
        seconds, q = map(np.array, zip(*record, strict=True))
        usual.append(np.median(seconds))
        reached = base_speeds(ours.period * np.arange(len(q)), q)[0, -1]
        share = f"{figure(100 * seconds.mean() / ours.period)}%"
        rows.append(
            [name, duration(usual[-1]), duration(seconds.max()), share, f"{reached:.2f} m/s"]
        )
    rows[0] += verdict(usual[1] / usual[0], 20)
    rows[1] += ["", ""]
    header = ["Rollouts by", "Median plan", "Longest", "Of real time", "Speed", "Ratio", "Target"]
    return table(header, rows)


def play(robot, *settings):
    """Return whether the scene passed, and its run, in each simulator."""
    with tempfile.TemporaryDirectory() as folder:
        options = RunOptions(out=Path(folder), simulators=list(SIMULATORS), robot=robot)
        results = run_scene("quadruped-trot", settings, options)[0].summary["results"]
        runs = [taming.load_run(x.parent) for x in sorted(Path(folder).glob("*/run.json"))]
    print(*settings, [(x["passed"], x["notes"]) for x in results], flush=True)
    return [(x["passed"], run) for x, run in zip(results, runs, strict=True)]


def _outcome(results):
    forward = [base_speeds(run.t, run.q)[0, 1:] for _, run in results]
    passed = f"{sum(passed for passed, _ in results)} of {len(results)}"
    return [passed, f"{np.min(forward):.2f} to {np.max(forward):.2f} m/s"]


def seeds():
    rows = []
    for name, robot in ROBOTS.items():
        off = play(robot, "controller.samples=1")
        on = [
            play(robot, f"seed={seed}", f"simulated.mass_scale={0.9 if seed % 2 else 1.1}")
            for seed in range(SEEDS)
        ]
        for k, simulator in enumerate(SIMULATORS.values()):
            results = [x[k] for x in on]
            overlaps = sum(bool(run.collisions) for _, run in results)
            rows.append([name, simulator, *_outcome(results), overlaps, *_outcome([off[k]])])
        if robot is None:
            draw(PAGE.parent / "img" / "trot.png", on[0][0][1], off[0][1])
    header = ["Robot", "Simulator", "Passed", "Speed", "Overlaps", "Passed, planning off", "Speed"]
    return table(header, rows)


def main():
    os.environ["TAMING_THREADS"] = "1"
    warnings.simplefilter("ignore", taming.ModelWarning)
    publish(
        "trot",
        "Trotting",
        "The Go2, on spherical feet, trots in MuJoCo for 2 s. A plan is 128 samples of 40 steps of "
        "10 ms, at 50 Hz, on one core (target: under 50% of real time). The two planners take "
        "turns, and times are the processor's, with all of the Python. They differ only in the "
        "rollouts: ours are in float32, and MuJoCo's are in float64, with its default solver and "
        "pyramidal cone. The speed is that of the last second, with 0.6 m/s commanded.",
        speeds(),
        f"The scene `quadruped-trot` on {SEEDS} seeds, with the simulated masses 10% too high for "
        "the even ones and 10% too low for the odd ones. Speeds are the least and the most in any "
        "second after the first. Only the feet touch, and an overlap is a run in which another "
        "link passed through the ground or through a link.",
        seeds(),
        peers=["mujoco", "pybullet"],
    )


if __name__ == "__main__":
    main()
