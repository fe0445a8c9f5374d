import inspect
from dataclasses import fields

import numpy as np
from numpy.testing import assert_allclose

import taming
from taming.control.loop.settings import RunSettings
from tests.robots import Oracle


def test_help_on_run_shows_and_describes_every_setting():
    run = taming.WorkflowFacade.run
    shown = [p for p in inspect.signature(run).parameters.values() if p.kind is p.KEYWORD_ONLY]
    assert {p.name: p.default for p in shown} == {f.name: f.default for f in fields(RunSettings)}
    assert all(f"    {p.name}: " in run.__doc__ for p in shown)


def test_a_robot_compiles_and_derives_by_itself():
    robot, q = taming.load("ur5"), np.linspace(0.1, 0.6, 6)
    eq, expected = robot.equations(), Oracle(robot).gravity(q)
    assert_allclose(robot.compile().gravity(q), expected, atol=1e-10)
    at_q = eq.G.subs(dict(zip(eq.q, q, strict=True)))
    assert_allclose(np.array(at_q, float).ravel(), expected, atol=1e-9)


def test_reprs_say_what_an_object_is(ur5, dyn):
    assert repr(ur5) == "<WorkflowFacade of 'ur5' with PoEKinematics, NewtonEuler>"
    assert repr(taming.PDGravityController(dyn, 100, [1, 1, 1, 1, 1, 0.5])) == (
        "PDGravityController(<Dynamics of 'ur5'>, kp=100, kd=[1, 1, 1, 1, 1, 0.5])"
    )
