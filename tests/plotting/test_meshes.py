import numpy as np
import pytest
import trimesh
from numpy.testing import assert_allclose

import taming
from taming.plotting.meshes import collision_meshes, robot_meshes


@pytest.mark.parametrize(
    ("geometry", "volume"),
    [
        ('<box size="0.1 0.2 0.3"/>', 0.006),
        ('<cylinder radius="0.1" length="0.5"/>', np.pi * 0.005),
        ('<sphere radius="0.1"/>', 4 / 3 * np.pi * 1e-3),
        ('<mesh filename="package://arm/cube.stl" scale="0.1 0.2 0.3"/>', 0.006),
        ('<mesh filename="cube.dae" scale="0.1 0.2 0.3"/>', 0.006),
    ],
)
def test_shapes_have_their_size_and_place(arm, tmp_path, geometry, volume):
    for suffix in ("stl", "dae"):
        trimesh.creation.box().export(tmp_path / f"cube.{suffix}")
    visual = f'<visual><origin xyz="1 2 3"/><geometry>{geometry}</geometry></visual>'

    (part,) = (x for x in robot_meshes(taming.load(arm(visual=visual))).parts if x.link == "upper")

    mesh = trimesh.Trimesh(part.vertices, part.faces)
    assert mesh.volume == pytest.approx(volume, rel=0.04)
    assert_allclose(mesh.center_mass, [1, 2, 3], atol=1e-6)


def test_a_fine_mesh_is_coarsened_and_a_broken_one_is_replaced(arm, tmp_path):
    robot = arm(visual='<visual><geometry><mesh filename="ball.stl"/></geometry></visual>')
    trimesh.creation.icosphere(5, radius=0.2).export(tmp_path / "ball.stl")

    coarse = robot_meshes(taming.load(robot), max_faces=3000)
    (tmp_path / "ball.stl").write_text("not a mesh")
    rods = robot_meshes(taming.load(robot))

    assert 1000 < sum(len(part.faces) for part in coarse.parts) <= 3000 and not coarse.missing
    ball = next(part for part in coarse.parts if part.link == "upper")
    assert_allclose(np.linalg.norm(ball.vertices, axis=1), 0.2, rtol=0.02)
    assert rods.missing == ["ball.stl"] and "upper" in {part.link for part in rods.parts}


def test_collision_shapes_are_apart_from_the_looks(arm):
    shapes = """<visual><geometry><sphere radius="0.1"/></geometry></visual>
        <collision><origin xyz="1 2 3"/><geometry><box size="0.1 0.2 0.3"/></geometry></collision>
        <collision><geometry><mesh filename="gone.stl"/></geometry></collision>"""
    robot = taming.load(arm(visual=shapes))

    (part,), missing = collision_meshes(robot)

    assert (part.link, missing, robot_meshes(robot).missing) == ("upper", ["gone.stl"], [])
    assert_allclose(trimesh.Trimesh(*part[1:3]).bounds, [[0.95, 1.9, 2.85], [1.05, 2.1, 3.15]])
