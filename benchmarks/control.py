"""The control loop beside a bare PyBullet loop, inverse kinematics, and what whole runs take."""

import json
import os
import subprocess
import sys
import sysconfig
import tempfile
import time
import warnings
from contextlib import closing
from pathlib import Path

import numpy as np
import pinocchio as pin
import pybullet as bullet

import taming
from benchmarks.harness import duration, publish, race, ratio, table
from taming.app.runs import open_simulator
from taming.model.ranges import JointRanges

STEPS, DT = 4000, 1e-3
Q0, QD0 = np.array([0.3, -0.9, 0.7, 0.4, 0.5, -0.2]), np.full(6, 0.1)
EXAMPLES = Path(sysconfig.get_path("purelib"), "cmeel.prefix/share/example-robot-data/robots")


class HandLoop:
    """What one would write by hand, with no checks and no limits."""

    def __init__(self, urdf: str, sensors: bool) -> None:
        self.model, self.sensors = pin.buildModelFromUrdf(urdf), sensors
        self.client = client = bullet.connect(bullet.DIRECT)
        flags = bullet.URDF_USE_INERTIA_FROM_FILE
        self.body = bullet.loadURDF(urdf, useFixedBase=True, flags=flags, physicsClientId=client)
        bullet.setGravity(0, 0, -9.81, client)
        bullet.setTimeStep(DT, client)
        own = {"physicsClientId": client}
        bullet.changeDynamics(self.body, -1, linearDamping=0, angularDamping=0, **own)
        for joint in range(6):
            bullet.setJointMotorControl2(self.body, joint, bullet.VELOCITY_CONTROL, force=0, **own)
            bullet.enableJointForceTorqueSensor(self.body, joint, sensors, client)

    def __call__(self) -> list[float]:
        body, client, joints = self.body, self.client, list(range(6))
        model, data, sensors, kept = self.model, self.model.createData(), self.sensors, []
        for joint in joints:
            bullet.resetJointState(body, joint, Q0[joint], QD0[joint], client)
        for _ in range(STEPS):
            states = bullet.getJointStates(body, joints, client)
            q = np.array([state[0] for state in states])
            tau = pin.computeGeneralizedGravity(model, data, q).tolist()
            if sensors:
                kept.append((states, tau))
            bullet.setJointMotorControlArray(
                body, joints, bullet.TORQUE_CONTROL, forces=tau, physicsClientId=client
            )
            bullet.stepSimulation(client)
        return [state[0] for state in bullet.getJointStates(body, joints, client)]


def steps() -> str:
    robot = taming.load("ur5").without_payload("tool0")  # PyBullet would give that frame 1 kg.
    workflow = taming.WorkflowFacade(robot)
    hold = taming.GravityCompensationController(workflow.compile())
    with tempfile.TemporaryDirectory() as folder:
        workflow.export(urdf := f"{folder}/ur5.urdf")
        peers = {
            "Bare: it reads no sensor and keeps nothing": HandLoop(urdf, sensors=False),
            "It also keeps the torques and the sensors' raw readings": HandLoop(urdf, sensors=True),
        }
    with closing(open_simulator("pybullet", robot, dt=DT)) as connector:

        def ours() -> taming.Run:
            return workflow.run(hold, connector, duration=STEPS * DT, q0=Q0, qd0=QD0)

        for peer in peers.values():
            np.testing.assert_allclose(ours().q[-1], peer(), atol=1e-8)
        best = race({"taming": ours} | peers, rounds=40, seconds=20)
    rows = [
        [
            name,
            *(duration(best[x] / STEPS) for x in (name, "taming")),
            ratio(best["taming"] / best[name]),
        ]
        for name in peers
    ]
    return table(["A loop of PyBullet and Pinocchio", "Its step", "taming's step", "Cost"], rows)


def solved(source: str | Path, link: str) -> list[str]:
    with warnings.catch_warnings(action="ignore", category=taming.ModelWarning):
        dynamics = taming.WorkflowFacade(taming.load(source)).compile()
    ranges = JointRanges.of(dynamics.robot)
    q = np.random.default_rng(0).uniform(ranges.lower, ranges.upper, (1000, len(ranges.lower)))
    targets = dynamics.pose(q, link)
    found = taming.inverse_kinematics(dynamics, link, targets)
    count = (np.abs(dynamics.pose(found.q, link) - targets).max(axis=(1, 2)) < 1e-6).sum()
    best = race({"ik": lambda: taming.inverse_kinematics(dynamics, link, targets)}, rounds=3)
    return [dynamics.robot.name, f"{count:,} of 1,000", duration(best["ik"] / 1000)]


def command(seconds: float, simulator: str) -> tuple[float, int]:
    """Return the wall time and the peak memory [MB] of a hold, in a new process."""
    with tempfile.TemporaryDirectory() as folder:
        flags = ["--simulator", simulator, "--set", f"duration={seconds}", "--out", folder]
        began = time.perf_counter()
        done = subprocess.run(
            [
                sys.executable,
                "-c",
                _MEASURED,
                "-m",
                "taming",
                "run",
                "ur5-gravity-hold",
                "--json",
                *flags,
            ],
            env=os.environ | {"TAMING_CACHE_DIR": folder},
            capture_output=True,
            check=True,
        )
        took, (summary, peak) = time.perf_counter() - began, done.stdout.splitlines()
    assert json.loads(summary)["duration"] == seconds
    return took, int(peak) // (10**6 if sys.platform == "darwin" else 977)


# A child's peak memory starts at its parent's, so a small process in between starts it.
_MEASURED = """
import resource, subprocess, sys
subprocess.run([sys.executable, *sys.argv[1:]], check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def holds() -> str:
    rows = []
    for name, seconds, simulator, tries in [
        ("4 s", 4, "pybullet", 5),
        ("200 s", 200, "builtin", 1),
        ("1 hour", 3600, "builtin", 1),
    ]:
        took, peak = min(command(seconds, simulator) for _ in range(tries))
        rows.append([name, simulator, duration(took), f"{peak} MB"])
    return table(["Simulated time", "Simulator", "Wall time", "Peak memory"], rows)


def main() -> None:
    arms = [("ur5", "tool0"), (EXAMPLES / "panda_description/urdf/panda.urdf", "panda_hand")]
    publish(
        "control",
        "Control",
        f"Each loop takes {STEPS:,} steps of a UR5 that coasts under τ = G(q), and all end in "
        "the same pose. Ours checks the state, limits the torque, turns the sensors' readings into "
        "joint torques, and records it all.",
        steps(),
        "Inverse kinematics of random reachable poses, as one batch, within the joints' limits.",
        table(["Robot", "Solved to 1e-6", "Time for each"], [solved(*arm) for arm in arms]),
        "`taming run ur5-gravity-hold` in a new process with an empty cache, its report included.",
        holds(),
        peers=["pybullet", "pin"],
    )


if __name__ == "__main__":
    main()
