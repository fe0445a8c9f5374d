"""Every robot that Pinocchio loads from two public collections."""

from pathlib import Path

import numpy as np
import pinocchio as pin
import pytest
from numpy.testing import assert_allclose

import taming
from taming.dynamics.formulation import Formulation
from taming.dynamics.quantities import INVERSE
from tests.robots import EXAMPLE_ROBOTS, Oracle, load_quietly


def _moves_in_pinocchio(path):
    if not any(
        kind in path.read_bytes()
        for kind in (b"revolute", b"continuous", b"prismatic", b"spherical", b"floating", b"planar")
    ):
        return False
    try:
        return pin.buildModelFromUrdf(str(path)).nv > 0
    except (ValueError, RuntimeError):
        return False


def test_real_robots_agree_with_pinocchio_or_are_refused_with_a_cause():
    pybullet_data = pytest.importorskip("pybullet_data")
    folders = EXAMPLE_ROBOTS, Path(pybullet_data.getDataPath())
    paths = [
        p for folder in folders for p in sorted(folder.rglob("*.urdf")) if _moves_in_pinocchio(p)
    ]
    rng, sizes, refusals = np.random.default_rng(0), [], {}
    for path in paths:
        try:
            robot = load_quietly(path)
        except taming.ModelError as error:
            refusals[path] = str(error)
            continue
        oracle, state = Oracle(robot, path), rng.uniform(-1, 1, (3, len(robot.joint_names)))
        native = taming.WorkflowFacade(robot).compile().inverse(*state)
        by_dh = Formulation(robot, taming.DHKinematics()).trace(INVERSE)(*state.tolist())
        for tau in (native, by_dh):
            assert_allclose(tau, oracle.inverse(*state), rtol=1e-9, atol=1e-7, err_msg=str(path))
        sizes.append(len(robot.tree.bodies))
    print(len(sizes), "of", len(paths), "agree", *refusals.values(), sep="\n")
    assert len(sizes) >= 98
    assert max(sizes) >= 101
    assert all(f"{path}, line" in message for path, message in refusals.items())
