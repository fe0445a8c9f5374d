import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.linalg import expm

import taming
from tests.robots import CASES, PAIRS, Oracle, example_robot, load_quietly, random_robot

REAL = ["ur_description/urdf/ur5_robot.urdf", "panda_description/urdf/panda.urdf"]


@pytest.mark.parametrize("pair", PAIRS, ids="-".join)
@pytest.mark.parametrize("source", [*range(8), "ur5", *REAL])
def test_every_pair_agrees_with_pinocchio(source, pair):
    path = example_robot(source) if source in REAL else None
    robot = (
        load_quietly(path or source)
        if isinstance(source, str)
        else random_robot(source, 5, mimic=source % 2)
    )
    dyn, oracle = taming.WorkflowFacade(robot, *pair).compile(), Oracle(robot, path)
    q, qd, qdd = np.random.default_rng(1).uniform(-3, 3, (3, len(robot.joint_names)))
    for name, state in [
        ("gravity", [q]),
        ("mass_matrix", [q]),
        ("coriolis_matrix", [q, qd]),
        ("inverse", [q, qd, qdd]),
    ]:
        ours, theirs = getattr(dyn, name)(*state), getattr(oracle, name)(*state)
        assert_allclose(ours, theirs, rtol=0, atol=1e-9, err_msg=name)
    assert_allclose(dyn.forward(q, qd, oracle.inverse(q, qd, qdd)), qdd, rtol=0, atol=1e-9)


@pytest.mark.parametrize("kinematics", ["poe", "dh"])
@pytest.mark.parametrize("seed", range(5))
def test_poses_and_jacobians_agree_with_pinocchio(seed, kinematics):
    robot = random_robot(seed, 5, mimic=seed % 2)
    dyn, oracle = taming.WorkflowFacade(robot, kinematics).compile(), Oracle(robot)
    q, qd = np.random.default_rng(1).uniform(-3, 3, (2, len(robot.joint_names)))
    for link in ("l0", "l3", "l6"):
        assert_allclose(dyn.pose(q, link), oracle.pose(q, link), atol=1e-12)
        for axes in ("world", "link"):
            J, Jd = oracle.jacobians(q, qd, link, axes)
            assert_allclose(dyn.jacobian(q, link, axes), J, atol=1e-12)
            assert_allclose(dyn.jacobian_rate(q, qd, link, axes), Jd, atol=1e-11)


def test_nearly_parallel_axes_get_hayati_s_angle_and_short_offsets():
    rows = taming.DHCalculator().table(taming.load(CASES / "near-parallel-axes.urdf")).row
    assert max(abs(row.d) for row in rows) < 1
    assert rows[1].beta == pytest.approx(2e-4, rel=1e-9)
    assert 0 < abs(rows[2].beta) < 4e-8


def test_dh_kinematics_uses_its_calculator_s_table():
    class Stretching:
        def table(self, robot):
            table = taming.DHCalculator().table(robot)
            return table.replace(row=[row.replace(a=2 * row.a) for row in table.row])

    dyn = taming.WorkflowFacade(taming.load("ur5"), taming.DHKinematics(Stretching())).compile()
    assert dyn.pose(np.zeros(6), "tool0")[0, 3] == pytest.approx(-2 * (0.425 + 0.39225))


@pytest.mark.parametrize("seed", range(4))
def test_dh_takes_any_geometry_in_symbols(seed):
    robot = random_robot(seed, 4)
    places = {"j2.y": "y", "j2.pitch": "p", "j4.x": "x", "j3.roll": "r"}
    values = {"y": 0.3, "p": 0.4, "x": -0.2, "r": 1.1}
    symbolic = robot.with_symbols(places)
    code = {}
    exec(taming.WorkflowFacade(symbolic, "dh").export(format="numpy", functions=["inverse"]), code)
    state = np.random.default_rng(1).uniform(-3, 3, (3, 4))
    tau = code["inverse"](*state, [values[name] for name in symbolic.parameters])
    assert_allclose(tau, Oracle(symbolic.bind(values)).inverse(*state), atol=1e-10)


def test_a_robot_from_screws_is_the_product_of_exponentials():
    screws = [(0, 0, 1, 0, 0, 0), (0, 0.6, 0.8, "-0.6*h", -0.4, 0.3), (0, 0, 0, 0.6, 0, 0.8)]
    homes = [taming.Pose(xyz=(0.1 * i, 0.2, 0.3), rpy=(0.3, 0.1 * i, 0)) for i in range(3)]
    robot = taming.Robot.from_screws(screws, homes, inertials=[{"mass": 1}] * 3).bind(h=2)
    q, X = [0.3, -1.2, 0.5], np.eye(4)
    for (*w, vx, vy, vz), angle in zip(screws, q, strict=True):
        S = np.zeros((4, 4))
        S[:3, :3], S[:3, 3] = np.cross(np.eye(3), w), (-1.2 if vx == "-0.6*h" else vx, vy, vz)
        X = X @ expm(S * angle)
    pose = taming.WorkflowFacade(robot).compile().pose(q, "link_3")
    assert_allclose(pose, X @ homes[2].matrix(), atol=1e-14)


def test_a_singular_mass_matrix_names_its_joint():
    rows = [{"a": 1, "mass": 1}, {"name": "idle", "mass": 1}]
    dyn = taming.WorkflowFacade(taming.Robot.from_dh(rows)).compile()
    with pytest.raises(taming.SingularMassError, match="joint 'idle'"):
        dyn.forward([0.3, 0.2], [0, 0], [0, 0])


@pytest.mark.parametrize("wrong", [{"kinematics": "pox"}, {"dynamics": taming.Lagrangian}])
def test_a_wrong_strategy_is_refused(wrong):
    with pytest.raises(taming.InputError, match=r"'poe'|instance"):
        taming.WorkflowFacade(taming.load("ur5"), **wrong)
