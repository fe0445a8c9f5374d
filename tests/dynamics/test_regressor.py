import numpy as np
import pinocchio as pin
import pytest
import sympy
from numpy.testing import assert_allclose

import taming
from taming.dynamics.base_parameters import base_parameters
from taming.dynamics.regressor import parameter_names, standard_parameters
from tests.identification.arms import DRIVES, compiled, ur5
from tests.robots import Oracle, example_robot, load_quietly, random_robot

PINOCCHIO_ORDER = [0, 1, 2, 3, 4, 5, 7, 6, 8, 9]  # It has xx, xy, yy, xz, yz, zz.


def states(robot, count=5, seed=1):
    return np.random.default_rng(seed).uniform(-2, 2, (3, count, len(robot.joint_names)))


def theta(robot, drives=()):
    return np.array([*standard_parameters(robot, drives).values()])


def combinations(robot):
    return taming.WorkflowFacade(robot).equations().base_parameters()


@pytest.mark.parametrize("kinematics", ["poe", "dh"])
def test_every_column_is_pinocchios(kinematics):
    oracle, (q, qd, qdd) = Oracle(ur5()), states(ur5())
    Y = taming.WorkflowFacade(ur5(), kinematics).compile().regressor(q, qd, qdd)

    assert Y.shape == (5, 6, 60)
    for i in range(5):
        theirs = pin.computeJointTorqueRegressor(oracle.model, oracle.data, q[i], qd[i], qdd[i])
        assert_allclose(
            Y[i], theirs.reshape(6, 6, 10)[..., PINOCCHIO_ORDER].reshape(6, 60), atol=1e-12
        )


@pytest.mark.parametrize("seed", range(6))
def test_regressor_and_base_parameters_give_the_torque_of_any_tree(seed):
    robot = random_robot(seed, mimic=seed % 2)
    dyn = taming.WorkflowFacade(robot, "dh" if seed % 3 else "poe").compile()
    Y, base = dyn.regressor(*states(robot, 40)), base_parameters(dyn)
    tau = [Oracle(robot).inverse(*state) for state in zip(*states(robot, 40), strict=True)]

    assert_allclose(Y @ theta(robot), tau, atol=1e-9)
    assert_allclose(Y[..., base.columns] @ base.matrix @ theta(robot), tau, atol=1e-6)
    assert np.linalg.matrix_rank(np.vstack(Y[..., base.columns])) == len(base)


def test_drive_columns_follow_the_rigid_ones():
    robot, (q, qd, qdd) = ur5().with_drives(**DRIVES), states(ur5())
    Y = compiled(ur5()).regressor(q, qd, qdd, ["coulomb", "viscous", "rotor_inertia"])
    added = DRIVES["rotor_inertia"] * qdd + DRIVES["viscous"] * qd + DRIVES["coulomb"] * np.sign(qd)

    assert_allclose(Y @ theta(robot, DRIVES), compiled(ur5()).inverse(q, qd, qdd) + added)
    assert parameter_names(robot, ["coulomb"])[59:61] == ["zz_6", "fc_1"]
    with pytest.raises(taming.InputError, match="Did you mean 'coulomb'"):
        compiled(ur5()).regressor(q, qd, qdd, ["coloumb"])


def test_counts_of_base_parameters_are_the_published_ones():
    panda = load_quietly(example_robot("panda_description/urdf/panda.urdf"))

    assert len(base_parameters(compiled(ur5()))) == 36
    assert len(base_parameters(compiled(ur5()), DRIVES)) == 52
    assert len(base_parameters(compiled(panda.with_locked(panda.joint_names[7:])))) == 43


def test_a_rounded_right_angle_regroups_with_moderate_factors():
    joints = [
        j.replace(origin=j.origin.replace(rpy=np.round(j.origin.rpy, 4))) for j in ur5().joints
    ]
    base = base_parameters(compiled(ur5().replace(joints=joints)))

    assert len(base) == 36
    assert np.abs(base.matrix).max() < 10


def test_closed_form_is_the_kernel_and_regroups_alike():
    robot = ur5().with_locked(ur5().joint_names[3:])
    eq, (q, qd, qdd) = taming.WorkflowFacade(robot).equations(), states(robot)[:, 0]
    Y = sympy.lambdify([eq.q, eq.qd, eq.qdd], eq.regressor(DRIVES))(q, qd, qdd)

    assert_allclose(Y, compiled(robot).regressor(q, qd, qdd, DRIVES), atol=1e-12)
    assert combinations(robot) == base_parameters(compiled(robot)).combinations


def test_a_planar_arm_in_symbols_has_the_textbooks_six():
    rows = [(0, 0, 0, "q"), (0, "l", 0, "q")]
    arm = taming.Robot.from_dh(rows, convention="modified", gravity=(0, "-g", 0))
    expected = {"mx_1": "mx_1 + l*m_2", "my_1": "my_1", "zz_1": "zz_1 + l**2*m_2"}
    expected |= {name: name for name in ("mx_2", "my_2", "zz_2")}

    assert combinations(arm) == {name: sympy.sympify(text) for name, text in expected.items()}


def test_symbolic_factors_take_the_numeric_values():
    robot = ur5().with_locked(ur5().joint_names[4:])
    lengths = {"elbow_joint.x": "a", "wrist_1_joint.x": "b", "wrist_1_joint.z": "d"}
    values = {"a": -0.425, "b": -0.39225, "d": robot.joint("wrist_1_joint").origin.xyz[2]}
    base, symbolic = base_parameters(compiled(robot)), combinations(robot.with_symbols(lengths))

    jacobian = sympy.Matrix([*symbolic.values()]).jacobian(sympy.symbols(base.standard))
    assert_allclose(np.array(jacobian.subs(values), float), base.matrix, atol=1e-10)
