"""The shortened Newton-Euler traces, evaluated on floats beside Pinocchio and Lagrange."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import taming
from taming.algebra.graph.function import operation_count
from taming.dynamics.formulation import Formulation
from taming.dynamics.motion import EquationsOfMotion
from taming.dynamics.quantities import EXPORTED, FORWARD, INVERSE
from tests.robots import Oracle, example_robot, load_quietly, random_robot

RNG = np.random.default_rng(2)
FUNCTIONS = [
    *("gravity", "mass_matrix", "coriolis_matrix", "inverse", "forward"),
    *("inverse_mass_matrix", "inverse_derivatives", "forward_derivatives"),
]


def evaluate(function, *arguments):
    arguments = np.array(arguments[: len(function.inputs)]).tolist()
    return np.reshape(function(*arguments), function.shape)


def assert_close(actual, expected, tolerance=1e-12):
    assert_allclose(actual, expected, rtol=0, atol=tolerance * np.abs(expected).max())


@pytest.fixture(params=["factored", "articulated"])
def either_solver(request, monkeypatch):
    monkeypatch.setattr(EquationsOfMotion, "_is_shallow", lambda *_: request.param == "factored")


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.usefixtures("either_solver")
def test_every_function_agrees_with_lagrange_and_its_graph_transforms(seed):
    robot = random_robot(seed, joints=5, mimic=seed % 4 == 3)
    if seed % 2:
        robot = robot.with_drives(rotor_inertia=0.1, viscous=0.2, coulomb=0.3, stiffness=4, rest=1)
        robot = robot.with_joint_order(RNG.permutation(robot.joint_names).tolist())
    kinematics = taming.DHKinematics() if seed % 3 == 0 else taming.PoEKinematics()
    ours, theirs = Formulation(robot, kinematics), Formulation(robot, dynamics=taming.Lagrangian())
    x = RNG.normal(size=(3, len(robot.joint_names)))
    for name in FUNCTIONS:
        actual, expected = (evaluate(f.trace(EXPORTED[name]), *x) for f in (ours, theirs))
        assert_close(actual, expected)


@pytest.mark.parametrize("seed", range(40))
def test_any_arrangement_of_axes_agrees_with_pinocchio_at_large_angles(seed):
    robot = random_robot(100 + seed, joints=7, branches=seed % 2)
    q, qd, qdd = RNG.normal(size=(3, 7))
    q *= [1e9 if joint.turns else 1 for joint in robot.tree.independent]
    assert_close(
        evaluate(Formulation(robot).trace(INVERSE), q, qd, qdd), Oracle(robot).inverse(q, qd, qdd)
    )


def test_forward_dynamics_of_a_chain_of_100_is_right_and_of_linear_size():
    short, long = (random_robot(3, joints=n, branches=False) for n in (25, 100))
    forward, (q, qd, qdd) = Formulation(long).trace(FORWARD), RNG.normal(size=(3, 100)) * 0.3
    assert (
        operation_count(forward).total
        < 5 * operation_count(Formulation(short).trace(FORWARD)).total
    )
    assert_close(evaluate(forward, q, qd, Oracle(long).inverse(q, qd, qdd)), qdd, 1e-8)


@pytest.mark.usefixtures("either_solver")
def test_symbols_anywhere_give_what_their_numbers_give():
    rows = [
        ("al", "a", 0.1, "q + th"),
        (1.2, 0, "q", 0.3),
        ("pi/2", 0.2, "d", "q"),
        (0, "a", 0, "q"),
    ]
    robot = taming.Robot.from_dh(rows, gravity=(0, "g", -3))
    values = RNG.uniform(0.1, 0.2, len(robot.parameters))
    values += [name[:3] in ("Ixx", "Iyy", "Izz") for name in robot.parameters]
    bound, x = robot.bind(dict(zip(robot.parameters, values, strict=True))), RNG.normal(size=(3, 4))
    for name in FUNCTIONS:
        symbolic = Formulation(robot).trace(EXPORTED[name])
        actual = symbolic(*x[: len(symbolic.inputs) - 1].tolist(), values.tolist())
        assert_close(actual, evaluate(Formulation(bound).trace(EXPORTED[name]), *x).ravel())


@pytest.mark.parametrize("kinematics", [taming.PoEKinematics(), taming.DHKinematics()])
def test_the_torque_of_the_puma_takes_fewer_operations_than_in_sympybotics(kinematics):
    torque = Formulation(taming.load("puma560"), kinematics).trace(INVERSE)
    count = operation_count(torque)
    assert len(torque.inputs["parameters"]) == 60
    assert count.multiplications < 365
    assert count.additions < 300
    assert count.divisions == 0


def test_the_torque_of_the_ur5_stays_short():
    robot = load_quietly(example_robot("ur_description/urdf/ur5_robot.urdf"))
    assert operation_count(Formulation(robot).trace(INVERSE)).total < 280


@pytest.mark.usefixtures("either_solver")
@pytest.mark.parametrize("order", [("a", "b", "c"), ("b", "c", "a")])
def test_a_mass_matrix_that_is_singular_only_to_rounding_names_its_joint(order):
    axis, solid = (0.3, -0.5, 0.7), {"mass": 2, "inertia": (0.1, 0, 0, 0.2, 0, 0.25)}
    on_axis = {"mass": 1.7, "com": tuple(0.37 * x for x in axis)}
    links = [
        taming.Link(name=n, inertial=x)
        for n, x in zip("0abc", [{}, solid, on_axis, solid], strict=True)
    ]
    origin = {"xyz": (0.1, 0.2, 0.3), "rpy": (0.4, 0.5, 0.6)}
    joints = [
        taming.Joint(
            name=child, type="revolute", parent=parent, child=child, axis=axis, origin=origin
        )
        for parent, child in ("0a", "ab", "ac")
    ]
    robot = taming.Robot(links=links, joints=joints, joint_order=order)
    with pytest.raises(taming.SingularMassError, match="joint 'b'"):
        taming.WorkflowFacade(robot).compile().forward(*np.ones((3, 3)))
