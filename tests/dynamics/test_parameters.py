"""A robot's symbols as run-time parameters, against Pinocchio on the bound robot."""

import ctypes
import pickle
import shutil
import subprocess

import numpy as np
import pytest
import sympy
from numpy.testing import assert_allclose, assert_array_equal

import taming
from taming.compiler import kernel
from taming.dynamics.quantities import EXPORTED
from tests.robots import Oracle, random_robot

RIGID = (
    random_robot(3, joints=4)
    .with_symbols({"l2.mass": "m", "l4.cx": "c", "l1.izz": "I", "j2.x": "l", "gravity.z": "-g"})
    .with_payload("l5", "load", (0, 0.1, 0))
)
DRIVEN = RIGID.with_drives(viscous="b", coulomb={"j1": "f"}, rotor_inertia="J", stiffness="k")
RNG = np.random.default_rng(0)
VALUES = {name: RNG.uniform(0.1, 0.2) for name in DRIVEN.parameters} | {"m": 2.0, "g": 9.0}
Q, QD, QDD = RNG.normal(size=(3, 7, 4))


@pytest.fixture(scope="module")
def dyn():
    return DRIVEN.compile()


def test_each_design_and_time_agrees_with_pinocchio(monkeypatch):
    monkeypatch.setattr(kernel, "_BROADCAST_VALUES", 300)  # So that the batch is cut in pieces.
    designs = {name: RNG.uniform(0.1, 2, (5, 1)) for name in RIGID.parameters} | {"g": 3.7}
    dyn = RIGID.compile()
    tau = dyn.inverse(Q, QD, QDD, parameters=designs)
    assert tau.shape == (5, 7, 4)
    for i in range(5):
        oracle = Oracle(RIGID.bind({k: np.resize(x, 5)[i] for k, x in designs.items()}))
        assert_allclose(
            tau[i], [oracle.inverse(*x) for x in zip(Q, QD, QDD, strict=True)], atol=1e-10
        )
    assert_allclose(dyn.forward(Q, QD, tau, parameters=designs), [QDD] * 5, atol=1e-9)


@pytest.mark.parametrize(
    "name", [x for x in EXPORTED if x != "parameter_derivatives" and "constraint" not in x]
)
def test_every_method_agrees_with_the_bound_robot(dyn, name):
    arguments = [*np.resize([Q, QD, QDD], (len(EXPORTED[name].inputs), 7, 4))]
    arguments += EXPORTED[name].link_settings("payload")
    expected = getattr(DRIVEN.bind(VALUES).compile(), name)(*arguments)
    each_row = VALUES | {"m": np.full(7, VALUES["m"])}
    assert_allclose(getattr(dyn, name)(*arguments, parameters=each_row), expected, atol=1e-9)
    assert_allclose(getattr(dyn.with_parameters(VALUES), name)(*arguments), expected, atol=1e-9)


def test_steps_and_rollouts_take_a_value_for_each_row(dyn):
    masses, u = np.array([[1.0], [3.0]]), RNG.normal(size=(7, 10, 4))
    plant, given = taming.Plant(dyn.with_parameters(VALUES), 0.01), {"m": masses}
    paths = plant.rollout(Q, QD, u, parameters=given)
    assert paths.q.shape == (2, 7, 11, 4)
    assert_array_equal(dyn.rollout(Q, QD, u, 0.01, parameters=VALUES | given).q, paths.q)
    assert_array_equal(plant.step(Q, QD, u[:, 0], parameters=given)[0], paths.q[:, :, 1])
    for i, (mass,) in enumerate(masses):
        bound = taming.Plant(DRIVEN.bind(VALUES | {"m": mass}).compile(), 0.01)
        assert_allclose(paths.qd[i], bound.rollout(Q, QD, u).qd, atol=1e-10)
        A = plant.linearize(Q, QD, u[:, 0], parameters=given)[0][i]
        assert_allclose(A, bound.linearize(Q, QD, u[:, 0])[0], atol=1e-10)


def test_the_derivative_by_each_parameter_is_the_slope_of_the_torque(dyn):
    for name, derivative in dyn.parameter_derivatives(Q, QD, QDD, parameters=VALUES).items():
        around = VALUES | {name: VALUES[name] + np.array([[1e-6], [-1e-6]])}
        ahead, behind = dyn.inverse(Q, QD, QDD, parameters=around)
        assert_allclose(derivative, (ahead - behind) / 2e-6, atol=1e-7)


def test_defaults_bind_the_robot_and_leave_the_original_alone(dyn):
    some = dyn.with_parameters({sympy.Symbol("m"): 2}, g=9)
    assert (some.parameters["m"], some.parameters["b"], dyn.parameters["m"]) == (2, None, None)
    whole = pickle.loads(pickle.dumps(some.with_parameters(VALUES)))
    assert whole.robot == DRIVEN.bind(VALUES) and dyn.robot is DRIVEN
    assert_array_equal(whole.gravity(Q), dyn.gravity(Q, parameters=VALUES))


@pytest.mark.parametrize("simulator", ["builtin", "pybullet"])
def test_a_run_takes_the_controllers_values_unless_it_is_given_others(simulator):
    workflow = taming.WorkflowFacade(taming.load("ur5").with_payload("tool0", "m"))
    hold = taming.GravityCompensationController(workflow.compile().with_parameters(m=2))
    held, heavier = (
        workflow.run(hold, simulator, q0=0.5, duration=0.1, parameters=x) for x in (None, {"m": 3})
    )
    assert held.figures.drift.max() < 1e-9 and heavier.figures.drift.max() > 1e-3
    with pytest.raises(taming.ModelError, match="no value for m"):
        workflow.run(taming.ZeroTorqueController(), simulator, duration=0.1)


def test_a_flow_starts_from_the_defaults():
    dyn = RIGID.compile().with_parameters({name: VALUES[name] for name in RIGID.parameters})
    flow = taming.from_robot(dyn, parameters={"m": 5.0})
    expected = dyn.forward(Q[0], QD[0], np.zeros(4), parameters={"m": 5})
    assert_allclose(flow.rate(0.0, [*Q[0], *QD[0]], flow.parameters)[4:], expected, atol=1e-10)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (
            lambda d: d.gravity(Q),
            r"no value for I, J, b, c, f, g, k, l, load, m\. Give parameters=",
        ),
        (lambda d: d.gravity(Q, parameters=VALUES | {"lod": 1}), "no symbol 'lod'.*load"),
        (lambda d: d.gravity(Q, parameters=[1, 2]), "must map names to values"),
        (
            lambda d: d.gravity(Q, parameters=VALUES | {"m": [1, 2]}),
            r"q has 7, parameters\['m'\] has 2",
        ),
        (
            lambda d: d.gravity(Q, parameters=VALUES | {"m": "2"}),
            r"parameters\['m'\] must hold real",
        ),
        (lambda d: d.with_parameters(m=[1, 2]), "default of m must be one finite number"),
        (
            lambda d: d.with_parameters(VALUES).robot.compile().gravity(Q, parameters={"m": 1}),
            "with_symbols",
        ),
    ],
)
def test_a_missing_unknown_or_misshapen_parameter_is_named(dyn, call, message):
    with pytest.raises(taming.TamingError, match=message):
        call(dyn)


@pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler")
def test_exported_c_has_a_header_and_several_poses_and_agrees_with_the_kernels(dyn, tmp_path):
    workflow = taming.WorkflowFacade(DRIVEN.replace(name="arm"))
    workflow.export(tmp_path / "arm.c", functions=["forward", "pose"], link=["l2", "payload"])
    (tmp_path / "user.c").write_text(
        """#include "arm.h"
        #include "arm.h"
        #include "arm.c"
        void all(const double *x, double *out) {
            arm_forward(x, x + 4, x + 8, x + 12, out);
            arm_pose_l2(x, x + 12, out + 4);
            arm_pose_payload(x, x + 12, out + 20);
        }"""
    )
    flags = ["-std=c99", "-Wall", "-Werror", "-shared", "-fPIC", "user.c", "-o", "user.so", "-lm"]
    subprocess.run(["cc", *flags], cwd=tmp_path, check=True)
    x, out = np.hstack([Q[0], QD[0], QDD[0], [VALUES[k] for k in DRIVEN.parameters]]), np.zeros(36)
    ctypes.CDLL(str(tmp_path / "user.so")).all(x.ctypes, out.ctypes)
    known = dyn.with_parameters(VALUES)
    poses = [known.pose(Q[0], link).ravel() for link in ("l2", "payload")]
    assert_allclose(out, np.hstack([known.forward(Q[0], QD[0], QDD[0]), *poses]), atol=1e-10)


def test_a_header_is_replaced_only_if_it_is_ours(tmp_path):
    workflow, header = taming.WorkflowFacade(RIGID), tmp_path / "arm.h"
    for name in ("gravity", "inverse"):
        workflow.export(tmp_path / "arm.c", functions=[name])
    assert "_inverse(" in header.read_text() and "_gravity(" not in header.read_text()
    header.write_text("/* Mine */")
    with pytest.warns(UserWarning, match="arm.h was not written by taming"):
        workflow.export(tmp_path / "arm.c", functions=["gravity"])
    assert header.read_text() == "/* Mine */"


def test_a_gear_ratio_gives_the_motors_side_and_changes_no_dynamics(tmp_path):
    ur5 = taming.load("ur5")
    taming.WorkflowFacade(ur5.with_drives(gear_ratio={"elbow_joint": 100})).export(
        tmp_path / "a.urdf"
    )
    motion = taming.joint_trajectory(ur5, [np.zeros(6), np.ones(6)], 2.0)
    plain, geared = (
        taming.torque_profile(x.compile(), motion) for x in (ur5, taming.load(tmp_path / "a.urdf"))
    )
    assert_allclose(geared.motor_torque, plain.tau / [1, 1, 100, 1, 1, 1], atol=1e-10)
    assert_allclose(geared.motor_speed, plain.qd * [1, 1, 100, 1, 1, 1])
    # A quintic's peak speed is 15/8 of its mean: 0.9375 rad/s, or 895 rpm at the motor.
    assert "895 rpm" in repr(geared) and "rpm" not in repr(plain)
    with pytest.raises(taming.TamingError, match="gear_ratio"):
        ur5.with_drives(gear_ratio=0)


def test_a_joint_whose_friction_is_a_parameter_of_zero_does_not_stick():
    free, rest = random_robot(3, joints=4), np.zeros(4)
    dyn = free.with_drives(coulomb="f").compile().with_parameters(f=0)
    actual, expected = (
        np.hstack(taming.Plant(x, 0.01).linearize(Q[0], rest, x.gravity(Q[0])))
        for x in (dyn, free.compile())
    )
    assert_allclose(actual, expected, atol=1e-10)
    weightless = taming.Plant(
        dyn.reformulated(robot=dyn.formulation.robot.with_gravity((0, 0, 0))), 0.01
    )
    assert_allclose(weightless.linearize(Q[0], rest, rest)[1], expected[:, 8:], atol=1e-10)


@pytest.mark.parametrize("simulator", ["builtin", "pybullet"])
def test_values_reach_another_simulated_robot_and_its_force_elements(simulator):
    class Lift(taming.ForceElement):
        is_weight = True

        def potential(self, mechanism):
            return -mechanism.algebra.scalar("m") * mechanism.q[1]

    robot = taming.load("ur5").with_payload("tool0", "m")
    workflow = taming.WorkflowFacade(robot, forces=[Lift()])
    hold = taming.GravityCompensationController(workflow.compile().with_parameters(m=2))
    run = workflow.run(hold, simulator, q0=0.5, duration=0.1, simulated=robot.replace(name="copy"))
    assert run.figures.drift.max() < 1e-9
    unset = taming.GravityCompensationController(workflow.compile())
    with pytest.raises(
        taming.ModelError, match=r"controller's model has no value for m.*with_param"
    ):
        workflow.run(unset, simulator, duration=0.1, parameters={"m": 2})


def test_a_misspelt_link_is_refused_even_where_no_function_needs_it(dyn):
    with pytest.raises(taming.ModelError, match="no link 'paylod'"):
        taming.WorkflowFacade(RIGID).export(functions=["gravity"], link="paylod")
    with pytest.raises(taming.ModelError, match="no link 'paylod'"):
        dyn.prepare("gravity", link="paylod")
