"""Robots for tests, and Pinocchio as an oracle for them."""

import json
import sysconfig
import warnings
from pathlib import Path

import numpy as np
import pinocchio as pin

import taming
from taming.adapters.formats.urdf.writer import urdf_text

CASES = Path(__file__).parent / "data" / "urdf-cases"
EXPECTED = json.loads((CASES / "expected.json").read_text())
EXAMPLE_ROBOTS = Path(sysconfig.get_path("purelib"), "cmeel.prefix/share/example-robot-data/robots")
PAIRS = [(k, d) for k in ("poe", "dh") for d in ("newton_euler", "lagrangian")]


def example_robot(name):
    """Return a file of example-robot-data, such as ur_description/urdf/ur5_robot.urdf."""
    return EXAMPLE_ROBOTS / name


def load_quietly(source):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", taming.ModelWarning)
        return taming.load(source)


def random_robot(seed, joints=4, branches=True, mimic=False):
    """A tree whose neighbouring axes are skew, parallel, opposed, collinear or nearly parallel."""
    rng = np.random.default_rng(seed)
    links, made = [taming.Link(name="l0")], []
    for i in range(1, joints + 2):
        spread = rng.normal(size=(3, 3)) * 0.1
        second = spread @ spread.T
        inertia = (np.trace(second) * np.eye(3) - second)[np.triu_indices(3)]
        mass = {"mass": rng.uniform(0.5, 3), "com": tuple(rng.normal(size=3) * 0.1)}
        links.append(taming.Link(name=f"l{i}", inertial=mass | {"inertia": tuple(inertia)}))
        turns = [(0, 0, 0), (np.pi, 0, 0), (np.pi / 2, 0, 0.4), (0, 10 ** -rng.uniform(1, 8), 0)]
        axes = [(0, 0, 1), (0, 0, 1), (0, -1, 0), (1, 0, 0), rng.normal(size=3)]
        kinds = ["revolute", "continuous", "revolute", "prismatic"]
        made.append(
            taming.Joint(
                name=f"j{i}",
                type="fixed" if i == 3 else kinds[rng.integers(4)],
                parent=f"l{rng.integers(max(0, i - 3), i) if branches else i - 1}",
                child=f"l{i}",
                origin={
                    "xyz": tuple(rng.normal(size=3) * 0.3 * rng.integers(2, size=3)),
                    "rpy": tuple([*turns, rng.normal(size=3)][rng.integers(5)]),
                },
                axis=tuple(axes[rng.integers(5)]),
            )
        )
    if mimic:
        made[-1] = made[-1].replace(mimic={"joint": "j1", "multiplier": -0.7, "offset": 0.2})
    return taming.Robot(links=links, joints=made, gravity=tuple(rng.normal(size=3) * 5))


class Oracle:
    """Pinocchio's answers in the robot's own coordinates: its joint order, with mimics folded."""

    def __init__(self, robot, path=None):
        xml = None if path else urdf_text(robot)
        self.model = pin.buildModelFromUrdf(str(path)) if path else pin.buildModelFromXML(xml)
        self.model.gravity.linear = np.array(robot.gravity)
        self.data = self.model.createData()
        self.A = np.zeros((self.model.nv, len(robot.joint_names)))
        self.b = np.zeros(self.model.nv)
        for name, moving in zip(self.model.names[1:], self.model.joints[1:], strict=True):
            joint, factor = robot.joint(name), 1.0
            while joint.mimic:
                self.b[moving.idx_v] += factor * joint.mimic.offset
                joint, factor = robot.joint(joint.mimic.joint), factor * joint.mimic.multiplier
            if joint.moves:
                self.A[moving.idx_v, robot.joint_names.index(joint.name)] = factor

    def _q(self, q):
        return pin.integrate(self.model, pin.neutral(self.model), self.A @ q + self.b)

    def inverse(self, q, qd, qdd):
        return self.A.T @ pin.rnea(self.model, self.data, self._q(q), self.A @ qd, self.A @ qdd)

    def gravity(self, q):
        return self.A.T @ pin.computeGeneralizedGravity(self.model, self.data, self._q(q))

    def mass_matrix(self, q):
        M = np.triu(np.atleast_2d(pin.crba(self.model, self.data, self._q(q))))
        return self.A.T @ (M + np.triu(M, 1).T) @ self.A

    def coriolis_matrix(self, q, qd):
        C = pin.computeCoriolisMatrix(self.model, self.data, self._q(q), self.A @ qd)
        return self.A.T @ np.atleast_2d(C) @ self.A

    def _frame(self, link):
        return self.model.getFrameId(link, pin.FrameType.BODY)

    def pose(self, q, link):
        pin.framesForwardKinematics(self.model, self.data, self._q(q))
        return self.data.oMf[self._frame(link)].homogeneous

    def jacobians(self, q, qd, link, axes):
        """Return the Jacobian and its rate, with the angular rows first."""
        model, data = self.model, self.data
        where = self._frame(link), pin.LOCAL if axes == "link" else pin.LOCAL_WORLD_ALIGNED
        pin.computeJointJacobiansTimeVariation(model, data, self._q(q), self.A @ qd)
        pin.updateFramePlacements(model, data)
        both = pin.getFrameJacobian, pin.getFrameJacobianTimeVariation
        return [np.roll(f(model, data, *where).reshape(6, -1), 3, axis=0) @ self.A for f in both]


def pinocchio_oracle(path, robot):
    return Oracle(robot, path)
