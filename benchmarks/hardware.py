"""The times of the real-time loop's steps at 1 kHz, beside those of a loop written by hand."""

import os
import tempfile
import time
import warnings

import numpy as np
import pinocchio as pin

import taming
from benchmarks.harness import duration, publish, ratio, table

DT, SECONDS, ROUNDS, KP, KD = 1e-3, 4.0, 5, 25.0, 10.0
Q0 = np.radians([0, -90, 90, -90, -90, 0])
WRITING = "taming, writing a folder"
PATIENCE = 5.0  # [s] Stalls are to be measured, and not to end the run.


class Timed:
    """A driver that notes, for each command, when its step began and ended, and the CPU time."""

    def __init__(self, arm: taming.Hardware) -> None:
        self.name, self.compensates_gravity = arm.name, arm.compensates_gravity
        self.arm, self.enable, self.stop, self.rows = arm, arm.enable, arm.stop, []

    def read(self) -> taming.Measurement:
        self.began = time.monotonic()
        return self.arm.read()

    def command(self, tau: np.ndarray) -> None:
        self.arm.command(tau)
        self.rows.append((self.began, time.monotonic(), time.thread_time()))


def by_hand(model: pin.Model, arm: Timed, target: taming.Trajectory) -> None:
    """Computed torque, with no checks, no limits and no record."""
    data, (_, q, qd, qdd) = model.createData(), target.at(np.arange(0, SECONDS, DT))
    arm.enable()
    start = time.monotonic()
    while (k := int((time.monotonic() - start) / DT)) < len(q):
        now = arm.read()
        a = qdd[k] + KD * (qd[k] - now.qd) + KP * (q[k] - now.q)
        arm.command(pin.rnea(model, data, now.q, now.qd, a))
        time.sleep(max(0.0, start + (k + 1) * DT - time.monotonic()))
    arm.stop()


def measure() -> dict[str, list[np.ndarray]]:
    robot = taming.load("ur5")
    workflow = taming.WorkflowFacade(robot)
    controller = taming.ComputedTorqueController(workflow.compile(), KP, KD)
    rounds: dict[str, list[np.ndarray]] = {x: [] for x in ("By hand", "taming", WRITING)}
    with (
        tempfile.TemporaryDirectory() as folder,
        taming.rehearse(robot, q0=Q0, watchdog=PATIENCE) as arm,
        warnings.catch_warnings(action="ignore", category=taming.RunWarning),
    ):
        workflow.export(urdf := f"{folder}/ur5.urdf")
        settings = {"ramp": 0, "max_age": PATIENCE, "max_gap": PATIENCE}
        for turn in range(ROUNDS * len(rounds)):
            name, end = list(rounds)[turn % len(rounds)], Q0 + 0.3 * (1 - turn % 2)
            timed, target = Timed(arm), taming.joint_trajectory(robot, [arm.read().q, end], SECONDS)
            if name == "By hand":
                by_hand(pin.buildModelFromUrdf(urdf), timed, target)
            else:
                out = f"{folder}/run" if name == WRITING else None
                workflow.operate(controller, timed, target=target, folder=out, **settings)
            np.testing.assert_allclose(arm.read().q, end, atol=0.02)
            rounds[name].append(np.array(timed.rows))
    return rounds


def main() -> None:
    rows, cpu, skipped, rounds = [], {}, {}, measure()
    for name, parts in rounds.items():
        work = np.concatenate([x[:, 1] - x[:, 0] for x in parts])
        interval, used = np.concatenate([np.diff(x[:, 1:], axis=0) for x in parts]).T
        cpu[name], skipped[name] = used.mean(), 1 - len(work) * DT / (ROUNDS * SECONDS)
        for kind, seconds in (("From read to command", work), ("Between commands", interval)):
            rows.append([kind, name, *map(duration, np.quantile(seconds, [0.5, 0.99, 0.999, 1]))])
    publish(
        "hardware",
        "The real-time loop",
        f"Computed torque moves a rehearsal of the UR5 at 1 kHz, for {ROUNDS} turns of "
        f"{SECONDS:g} s each. `operate` checks every limit and records each step. The loop by hand "
        "has the same driver and Pinocchio's RNEA, and checks and keeps nothing. The tails "
        "depend on what else the machine does. The load average was "
        f"{os.getloadavg()[0]:.1f}, the rehearsal's own process included.",
        table(["Time", "Loop", "Median", "99%", "99.9%", "Longest"], sorted(rows)),
        table(
            ["Loop", "Periods without a command", "The control thread's CPU time a step", "Cost"],
            [
                [x, f"{skipped[x]:.2%}", duration(cpu[x]), ratio(cpu[x] / cpu["By hand"])]
                for x in rounds
            ],
        ),
        peers=["pin"],
    )


if __name__ == "__main__":
    main()
