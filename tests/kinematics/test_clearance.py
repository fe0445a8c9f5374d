"""Distances against coal, and what keeps clear by them."""

import coal
import numpy as np
import pytest
import trimesh
from numpy.testing import assert_allclose

import taming
from taming import Box, Capsule, Plane, Sphere, World
from taming.model.collision_shapes import fitted
from tests.free_robots import by_differences, solid
from tests.robots import example_robot, load_quietly

TURN = (0.3, 0.5, 0.7)
OBSTACLES = {
    "sphere": (Sphere(0.2), coal.Sphere(0.2)),
    "capsule": (Capsule(0.1, 0.6, rpy=TURN), coal.Capsule(0.1, 0.6)),
    "box": (Box((0.5, 0.3, 0.2), rpy=TURN), coal.Box(0.5, 0.3, 0.2)),
    "plane": (Plane(xyz=(0, 0, -0.4)), coal.Halfspace(np.array([0, 0, 1.0]), 0.0)),
}
LINKS = {"sphere": (0.1,), "capsule": (0.05, 0.4), "box": (0.4, 0.2, 0.1), "cylinder": (0.1, 0.3)}
PAIRS = [(a, b) for a in LINKS for b in OBSTACLES if a != "cylinder" or b == "plane"]


@pytest.fixture(scope="module")
def panda():
    return load_quietly(example_robot("panda_description/urdf/panda.urdf")).compile()


@pytest.mark.parametrize(("kind", "other"), PAIRS)
def test_the_distance_between_two_shapes_is_coals(kind, other):
    dyn, (obstacle, theirs) = solid(kind, *LINKS[kind]).compile(), OBSTACLES[other]
    own, q = getattr(coal, kind.title())(*LINKS[kind]), dyn.robot.space.random(0, 100)

    def placed(X):
        return coal.Transform3s(X[:3, :3], X[:3, 3])

    fixed, request = placed(obstacle.pose.matrix()), coal.DistanceRequest()
    due = np.array(
        [
            coal.distance(own, placed(X), theirs, fixed, request, coal.DistanceResult())
            for X in dyn.pose(q, "body")
        ]
    )
    ours, apart = dyn.clearance(q, World([obstacle])), due > 0
    assert 0 < apart.sum() < 100 and (ours[due < -1e-3] < 0).all()
    # A box's corners are rounded by half a millimetre, which is 0.37 mm along a diagonal.
    assert_allclose(ours[apart], due[apart], atol=4e-4 if "box" in (kind, other) else 1e-6)


def test_the_gradient_is_that_of_differences():
    dyn, world = (
        taming.load("quadruped").compile(),
        World([Sphere(0.1, (0.3, 0, 0)), Plane(xyz=(0, 0, -0.5))]),
    )
    for q in dyn.robot.space.random(1, 4):
        slope = by_differences(lambda x: dyn.clearance(x, world), dyn.robot, q)
        assert_allclose(dyn.clearance_gradient(q, world), slope, atol=2e-3)


def test_neighbours_do_not_count_and_crossed_legs_do():
    robot = taming.load("quadruped")
    dyn, crossed = robot.compile(), robot.home
    crossed[[7, 10]] = -0.5, 0.5
    assert dyn.clearance(robot.home) > 0 > dyn.clearance(crossed)
    assert dyn.clearance(crossed, between_links=False) == np.inf


@pytest.mark.parametrize(
    ("mesh", "kind", "size"),
    [
        (trimesh.creation.box((0.3, 0.2, 0.1)), "box", (0.1, 0.2, 0.3)),
        (trimesh.creation.capsule(0.4, 0.05), "capsule", (0.05, 0.4)),
    ],
)
def test_a_mesh_gets_the_primitive_that_it_is(tmp_path, mesh, kind, size):
    mesh.copy().apply_transform(taming.Pose(xyz=(1, 2, 3), rpy=TURN).matrix()).export(
        tmp_path / "part.stl"
    )
    fit = fitted(taming.Shape(type="mesh", size=(1, 1, 1), path=str(tmp_path / "part.stl")))
    assert fit.shape.type == kind and fit.error < 3e-3
    assert_allclose([*sorted(fit.shape.size), *fit.shape.origin.xyz], [*size, 1, 2, 3], atol=3e-3)


def test_inverse_kinematics_keeps_a_panda_clear_of_itself_and_of_a_table(panda):
    world, poses = World([Plane(xyz=(0, 0, -0.05))]), panda.robot.space.random(0, 400)
    targets = panda.pose(poses[panda.clearance(poses, world) > 0.02][:100], "panda_hand")
    plain = taming.inverse_kinematics(panda, "panda_hand", targets)
    careful = taming.inverse_kinematics(panda, "panda_hand", targets, clearance=0.01, world=world)
    assert panda.clearance(plain.q, world).min() < 0 and careful.reached.mean() > 0.95
    assert panda.clearance(careful.q[careful.reached], world).min() >= 0.01


def test_an_excitation_keeps_clear_of_a_wall():
    robot, wall = taming.load("acrobot"), World([Plane(xyz=(0.3, 0, 0), normal=(-1, 0, 0))])
    dyn = robot.replace(joints=[x.replace(actuated=None) for x in robot.joints]).compile()
    t = np.linspace(0, 10, 5000)
    free, kept = (
        taming.excitation(dyn, harmonics=3, **x) for x in ({}, {"world": wall, "clearance": 0.05})
    )
    assert dyn.clearance(free.at(t).q, wall).min() < 0
    assert 0.05 <= dyn.clearance(kept.at(t).q, wall).min() < 0.1
    with pytest.raises(taming.InputError, match="At q0 the clearance is 280 mm"):
        taming.excitation(dyn, world=wall, clearance=0.3)
