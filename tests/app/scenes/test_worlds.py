"""The bundled scenes that have a world, and a scene's table `[world]`."""

import pytest

import taming


@pytest.mark.parametrize("scene", ["quadruped-stand", "ur5-press", "ur5-fall"])
def test_a_scene_passes_in_every_local_simulator(play, scene):
    outcome = play(scene, "simulator=builtin,mujoco,pybullet")
    assert [result["passed"] for result in outcome.summary["results"]] == [True] * 3, outcome.lines


@pytest.mark.parametrize(
    ("force", "passes"), [(9.4, False), (9.6, True), (10.4, True), (10.6, False)]
)
def test_the_bound_on_the_normal_force_holds_from_both_sides(play, force, passes):
    settings = f"controller.force=[0, 0, -{force}]", "duration=1", "simulator=builtin"
    assert play("ur5-press", *settings).passed == passes


@pytest.mark.parametrize(
    ("setting", "words"),
    [
        ("world.plane.frction=1", r"ur5-fall\.toml.*frction.*friction"),
        ("world.plane.restitution=2", r"ur5-fall\.toml.*restitution.*0 to 1"),
        ("world.from_robot=true", "has no static shapes"),
        ("world.touching=tool0", "'tool0' has no collision shape"),
    ],
)
def test_a_bad_world_is_refused_with_its_key(play, setting, words):
    with pytest.raises(taming.TamingError, match=words):
        play("ur5-fall", setting)
