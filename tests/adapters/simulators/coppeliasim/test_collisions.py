"""Collisions of a robot that stands in the scene: they are named, and can be switched off."""

import numpy as np
import pytest

import taming
from taming.app.scenes.runner import run_scene
from taming.app.scenes.scene import RunOptions
from tests.adapters.simulators.coppeliasim.stand_in import StandIn, models
from tests.adapters.simulators.coppeliasim.stand_in.objects import (
    JOINT,
    RESPONDABLE,
    SHAPE,
    pose,
)
from tests.adapters.simulators.coppeliasim.test_connector import G0, started


def ball(shape, radius):
    shape.radius, shape.ints[RESPONDABLE] = radius, 1
    return shape


def test_the_floor_is_named_and_not_the_torque_limits(ur5_scene, tmp_path):
    models.add_floor(ur5_scene.scene)
    before = ur5_scene.scene.snapshot()
    options = RunOptions(out=tmp_path, robot="coppeliasim:/UR5", address=ur5_scene.address)
    settings = ["dt=0.005", "pictures="]

    outcome, _ = run_scene("ur5-computed-torque", settings, options)

    assert outcome.lines[0].startswith("FAIL") and outcome.lines[0].endswith("after a collision.")
    first = outcome.summary["collisions"][0]
    assert first["other"] == "/Floor" and 0.5 < first["t"] < 1.5
    assert f"{first['link']} with /Floor from t = {first['t']:g} s" in outcome.summary["notes"][0]
    assert taming.load_run(tmp_path).notes == outcome.summary["notes"]

    outcome, _ = run_scene("ur5-computed-torque", [*settings, "collisions=false"], options)

    assert outcome.passed and outcome.summary["collisions"] == []
    assert ur5_scene.scene.snapshot() == before


@pytest.mark.parametrize("version", [40600, 41000])
def test_a_bob_that_starts_on_the_floor_presses_with_its_weight(version):
    with StandIn(version) as server:
        scene = server.scene
        models.add_floor(scene)
        hinge = scene.add(JOINT, "hinge", scene.add(SHAPE, "base"), local=pose((0, 0, 0.1), 90))
        ball(models.add_box(scene, "bob", hinge, 2.0, (0, 0.5, 0)), 0.1001)
        ball(models.add_box(scene, "bystander", None, 1.0, (2, 0, 0.1)), 0.1001)
        workflow = taming.WorkflowFacade(taming.load("coppeliasim:/base", address=server.address))
        settings = {"duration": 0.2, "dt": 0.005, "address": server.address}

        with pytest.warns(taming.RunWarning, match="bob with /Floor from t = 0 s"):
            (collision,) = workflow.run(taming.ZeroTorqueController(), **settings).collisions

        assert collision.force == pytest.approx(2.0 * 9.81, rel=0.15)
        assert workflow.run(lambda *_: [20.0], q0=0.01, **settings).collisions == []


def test_two_links_give_one_collision_and_a_grippers_own_give_none(ur5_scene):
    scene = ur5_scene.scene
    palm = models.add_gripper(scene, scene.get(19))
    for finger in (each for each in scene.tree(palm) if each.alias.endswith("Finger")):
        ball(finger, 0.04)
    name = "coppeliasim:/UR5?payload=RG2"
    with started(ur5_scene.address, name) as simulator:
        simulator.step(G0)
        assert scene.world.contacts and simulator.collisions() == []

    ball(palm, 0.2)
    with started(ur5_scene.address, name) as simulator:
        simulator.step(G0)
        pairs = [frozenset(each[:2]) for each in simulator.collisions()]
        assert {"RG2", "link4"} in pairs and len(set(pairs)) == len(pairs)
        simulator.reset(taming.JointState(*np.zeros((2, 6))))
        assert simulator.collisions() == []
