"""The same world in every local simulator."""

from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose

import taming
from taming import Box, Plane, World
from taming.app.doctor import check_contact
from tests.free_robots import solid

LOCAL, LIMP, G = ["builtin", "mujoco", "pybullet"], taming.ZeroTorqueController(), 9.81
pytestmark = pytest.mark.filterwarnings("ignore::taming.RunWarning")


def lever(mimic=False):
    """A rod that swings down from level. With `mimic`, a second one turns against it."""
    ball = taming.Shape(type="sphere", size=(0.02,), origin=(0.5, 0, 0))
    mass = taming.Inertial(mass=1, com=(0.25, 0, 0), inertia=(1e-3, 0, 0, 0.02, 0, 0.02))
    links = [taming.Link(name="base"), taming.Link(name="rod", inertial=mass, collisions=[ball])]
    hinge = taming.Joint(name="hinge", type="revolute", parent="base", child="rod", axis=(0, 1, 0))
    joints = [hinge]
    if mimic:
        links.append(taming.Link(name="other", inertial=mass.replace(mass=0.5)))
        joints.append(
            hinge.replace(name="gear", child="other", mimic={"joint": "hinge", "multiplier": -1})
        )
    return taming.Robot(links=links, joints=joints)


@pytest.mark.parametrize("name", LOCAL)
def test_the_contract_of_contact(name):
    findings = list(check_contact(name))
    assert len(findings) == 3 and all(finding.passed for finding in findings), findings


def test_the_contract_fails_a_simulator_whose_friction_is_wrong(monkeypatch):
    monkeypatch.setattr("taming.app.doctor.Plane", lambda friction: Plane(friction=1.2 * friction))
    assert [finding.passed for finding in check_contact("builtin")] == [True, False, True]


@pytest.mark.parametrize("name", LOCAL)
@pytest.mark.parametrize(("mimic", "coulomb"), [(False, 0.0), (True, 0.0), (False, 0.3)])
def test_drives_and_mimics_stay_right_under_contact(name, mimic, coulomb):
    robot = lever(mimic).with_drives(
        rotor_inertia={"hinge": 0.3}, viscous={"hinge": 0.05}, coulomb={"hinge": coulomb}
    )
    world = World([Plane(xyz=(0, 0, -0.12), friction=0)])
    run = taming.WorkflowFacade(robot).run(LIMP, name, duration=0.8, world=world)
    planned = taming.Plant(robot.compile(), 1e-3, world=world).rollout([0], [0], np.zeros((800, 1)))
    assert_allclose(run.q, planned.q, atol=4e-3)  # MuJoCo's contact yields by 2 mm in the impact.
    assert run.q[-1, 0] == pytest.approx(np.arcsin(0.2), abs=1e-3)
    # The contact takes the rod's whole momentum, rotor included, and at rest the net weight.
    arm = 0.5 * np.cos(run.q[:-1, 0])
    weight = G * 0.25 * np.cos(run.q[:-1, 0]) * (0.5 if mimic else 1)
    carried = 1e-3 * np.sum(run.contact_forces["rod"][:-1, 2] * arm - weight)
    assert abs(carried + 0.05 * run.q[-1, 0]) < 0.01 + 0.8 * coulomb
    assert abs(run.normal_force[-1] * arm[-1] - weight[-1]) < 0.01 + coulomb


@pytest.mark.parametrize("name", LOCAL)
def test_a_ball_bounces_rolls_and_is_recorded(name, tmp_path):
    workflow = taming.WorkflowFacade(solid("sphere", 0.1))
    world = World([Box((9, 9, 1), (0, 0, -0.5), restitution=0.6)])
    start = {"q0": {"floating_base_z": 0.6}, "qd0": {"floating_base_vx": 0.7}}
    run = workflow.run(LIMP, name, duration=2, world=world, folder=tmp_path, **start)
    assert run.q[run.t > 0.4, 2].max() - 0.1 == pytest.approx(0.36 * 0.5, rel=0.15)
    assert (run.q[-1, 0] - run.q[-101, 0]) / 0.1 == pytest.approx(0.5, rel=0.03)
    impulse = 1e-3 * run.contact_forces["body"][:-1].sum(axis=0)
    assert_allclose(impulse, [-0.2, 0, 2 * G], atol=0.05)
    last = np.flatnonzero(run.normal_force)[-1]
    assert_allclose(run.contacts[last, 0, 4:], [run.q[last, 0], 0, 0], atol=5e-3)
    stored = taming.load_run(tmp_path)
    assert stored.world == world and np.array_equal(stored.contacts, run.contacts)


def test_a_run_notes_the_collisions_that_it_did_not_simulate():
    robot, floor = lever(mimic=True), Plane(xyz=(0, 0, -0.12))
    ball = robot.link("rod").collisions[0].replace(origin=(0.5, 0.2, 0))
    links = [*robot.links[:2], robot.link("other").replace(collisions=[ball])]
    run = partial(
        taming.WorkflowFacade(robot.replace(links=links)).run, LIMP, "builtin", duration=1
    )
    through = run(world=World([floor], touching=["other"]))
    assert [(x.link, x.other) for x in through.collisions] == [("rod", "the world's plane")]
    assert "not simulated: rod with the world's plane from t = " in through.notes[0]
    assert not run(world=World([floor])).collisions


@pytest.mark.parametrize("name", LOCAL)
def test_a_start_deep_in_the_world_is_refused_before_any_engine_sees_it(name):
    with pytest.raises(taming.InputError, match="link 'body' is 10 cm inside the world"):
        taming.WorkflowFacade(solid("sphere", 0.1)).run(
            LIMP, name, duration=1, world=World([Plane()])
        )


def test_coppeliasim_refuses_a_world_and_an_open_simulator_keeps_its_own():
    robot = lever()
    with pytest.raises(taming.InputError, match="CoppeliaSim has a scene of its own"):
        taming.open_simulator("coppeliasim", robot, world=World())
    with (
        taming.open_simulator("builtin", robot) as free,
        pytest.warns(taming.RunWarning, match="world="),
    ):
        run = taming.WorkflowFacade(robot).run(LIMP, free, duration=0.3, world=World([Plane()]))
    assert run.world is None and run.contact_forces == {}


def test_the_engine_underneath_can_be_reached():
    import pybullet

    robot = taming.load("quadruped")
    with taming.open_simulator("mujoco", robot) as simulator:
        model, _ = simulator.engine
        model.opt.gravity[2] = 0
        simulator.step(np.zeros(12))
        assert not simulator.read().qd.any()
    with taming.open_simulator("pybullet", robot) as simulator:
        client, body = simulator.engine
        assert pybullet.getNumJoints(body, physicsClientId=client) == 16
