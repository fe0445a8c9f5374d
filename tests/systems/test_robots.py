import numpy as np
import pinocchio
import pytest
from numpy.testing import assert_allclose
from scipy.integrate import solve_ivp

import taming
from taming.errors import TamingError
from taming.systems.builders.robots import from_robot
from taming.systems.integration import integrate

SLIDER = taming.Robot.from_dh([{"d": "q", "mass": "m", "name": "x"}], gravity=(0, 0, 0))


def test_a_damped_and_driven_ur5_moves_as_pinocchio_says():
    robot, model = taming.load("ur5"), pinocchio.buildModelFromUrdf("urdf/ur5.urdf")
    data, damping = model.createData(), np.array([2, 2, 2, 0.02, 0.02, 0.002])

    def rate(t, y):
        tau = 20 * np.cos(3 * t) * np.eye(6)[1] - damping * y[6:]
        return [*y[6:], *pinocchio.aba(model, data, y[:6], y[6:], tau)]

    y0 = np.random.default_rng(0).uniform(-1, 1, 12)
    expected = solve_ivp(rate, (0, 0.5), y0, "DOP853", rtol=1e-12, atol=1e-12).y[:, -1]
    torque = {robot.joint_names[1]: "a*cos(3*t)"}

    run = integrate(
        from_robot(robot, damping=damping, torque=torque, parameters={"a": 20}), y0, 0.5
    )

    assert_allclose(run.final, expected, atol=1e-8)
    assert run.report.energy_error < 1e-8


@pytest.mark.parametrize("form", ["lagrangian", "hamiltonian"])
def test_springs_friction_and_symbols_of_the_robot_count(form):
    robot = SLIDER.with_drives(stiffness=10, viscous=1)
    system = from_robot(robot, damping="b", parameters={"m": 2, "b": 3}, form=form)
    t = np.linspace(0, 3, 7)

    run = integrate(system, system.state([1], [-1]), t)

    assert_allclose(run["x"], np.exp(-t) * np.cos(2 * t), atol=1e-11)
    assert_allclose(run.positions[:, -1, 2], run["x"])
    assert run.report.energy_error < 1e-10
    assert system.angles == ()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"parameters": {}}, "no value for m"),
        ({"parameters": {"m": 0}}, "Joint 'x' of 'robot' moves no mass"),
        ({"torque": {"y": 1}}, "there is no joint 'y'"),
        ({"damping": [1, 2]}, "has 2 values, but 'robot' has 1 joints"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    with pytest.raises(TamingError, match=message):
        from_robot(SLIDER, **{"parameters": {"m": 1}} | arguments)


def test_a_joint_that_feedback_winds_back_is_no_angle():
    robot = taming.Robot.from_dh([{"a": 1, "theta": "q", "mass": 1, "name": x} for x in "uv"])

    assert from_robot(robot, torque={"u": "sin(u) - 2*v"}).angles == ("u",)


@pytest.mark.parametrize(
    "analysis", ["integrate", "iterate", "linearize", "poincare", "lyapunov", "energy_starts"]
)
def test_a_robot_in_place_of_a_system_is_sent_to_from_robot(analysis):
    with pytest.raises(TamingError, match=f"{analysis} takes a .* through from_robot"):
        getattr(taming, analysis)(SLIDER, [0, 0], 1)
