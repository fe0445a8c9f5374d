"""A UR5 fitted to 100,000 samples, beside the same least squares on Pinocchio and SciPy."""

import tempfile
from pathlib import Path

import numpy as np
import pinocchio as pin
from scipy.signal import butter, sosfiltfilt

import taming
from benchmarks.harness import duration, publish, race, ratio, table
from taming.adapters.formats.urdf.writer import urdf_text
from taming.support.tables import write_csv

SAMPLES, DT, NOISE = 100_000, 1e-3, 0.5
# Our ten parameters of a body are Pinocchio's, with xz and yy exchanged.
ORDER = np.add.outer(10 * np.arange(6), [0, 1, 2, 3, 4, 5, 7, 6, 8, 9]).ravel()


def record(robot: taming.Robot) -> taming.Recording:
    """Return a MuJoCo run of a robot whose masses are off by up to 20%, with noisy torques."""
    random = np.random.default_rng(0)
    masses = [link.inertial.mass * random.uniform(0.8, 1.2) for link in robot.links]
    pairs = zip(robot.links, masses, strict=True)
    links = [link.replace(inertial=link.inertial.replace(mass=mass)) for link, mass in pairs]
    workflow = taming.WorkflowFacade(robot.replace(links=links))
    motion = taming.excitation(workflow.compile(), periods=round(SAMPLES * DT / 10))
    run = workflow.run(taming.ComputedTorqueController(workflow.compile()), "mujoco", target=motion)
    tau = run.measured + NOISE * random.normal(size=run.q.shape)
    return taming.Recording(run.t[:SAMPLES], run.q[:SAMPLES], tau[:SAMPLES])


def their_regressor(model: pin.Model, *states: np.ndarray) -> np.ndarray:
    data, Y = model.createData(), np.empty((len(states[0]), 6, 60))
    for i, state in enumerate(zip(*states, strict=True)):
        Y[i] = pin.computeJointTorqueRegressor(model, data, *state)
    return Y


def their_fit(model: pin.Model, log: taming.Recording, columns: list[int]) -> np.ndarray:
    q = sosfiltfilt(butter(4, 10, fs=1 / DT, output="sos"), log.q, axis=0)
    qd = np.gradient(q, DT, axis=0)
    qdd, inner = np.gradient(qd, DT, axis=0), slice(300, -300)
    Y = their_regressor(model, q[inner], qd[inner], qdd[inner])[..., ORDER[columns]]
    return np.linalg.lstsq(Y.reshape(-1, len(columns)), log.tau[inner].ravel())[0]


def main() -> None:
    robot = taming.load("ur5")
    dyn, model = taming.WorkflowFacade(robot).compile(), pin.buildModelFromXML(urdf_text(robot))
    log, columns = record(robot), taming.base_parameters(dyn).columns
    states = np.random.default_rng(0).uniform(-2, 2, (3, 10_000, 6))

    assert np.allclose(dyn.regressor(*states), their_regressor(model, *states)[..., ORDER])
    ours = taming.identify(dyn, log, method="least-squares").parameters
    for parameter, theirs in zip(ours, their_fit(model, log, columns), strict=True):
        assert abs(parameter.value - theirs) < 2 * parameter.uncertainty
    assert np.allclose(taming.identify(dyn, log).held_out.error, NOISE, rtol=0.03)

    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "log.csv")
        names = [f"{quantity}{j}" for quantity in ("q", "tau") for j in range(1, 7)]
        write_csv(path, {"t": log.t} | dict(zip(names, [*log.q.T, *log.tau.T], strict=True)))
        work = {
            "Regressor of 10,000 states": lambda: dyn.regressor(*states),
            "Consistent fit of 100,000 samples": lambda: taming.identify(dyn, log),
            "The same, compiling too": lambda: taming.identify(robot, log),
            "The same, from a CSV file": lambda: taming.identify(robot, path),
        }
        peers = {
            "regressor": lambda: their_regressor(model, *states),
            "fit": lambda: their_fit(model, log, columns),
        }
        best = race(work | peers, rounds=5, seconds=40)
    beside = [best["regressor"], best["fit"], best["fit"], None]
    rows = [
        [name, duration(best[name]), *((duration(x), ratio(x / best[name])) if x else ("", ""))]
        for name, x in zip(work, beside, strict=True)
    ]
    publish(
        "identification",
        "Identification",
        "The samples are 100 s of a UR5 in MuJoCo, with its masses off by up to 20% and 0.5 N m of "
        "torque noise. Our fit includes the filter, the uncertainties, physical consistency and "
        "the held-out check. The peer is Pinocchio's regressor in a Python loop; for the fit, with "
        "SciPy's Butterworth filter and NumPy's plain least squares on every sample.",
        table(["Work", "taming", "Pinocchio", "Ratio"], rows),
        peers=["pin", "scipy"],
    )


if __name__ == "__main__":
    main()
