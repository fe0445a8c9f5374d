"""The bundled scenes that have a world, and a scene's table `[world]`."""

import pytest

import taming


@pytest.mark.parametrize("scene", ["quadruped-stand", "ur5-press", "ur5-fall"])
def test_a_scene_passes_in_every_local_simulator(play, scene):
    outcome = play(scene, "simulator=builtin,mujoco,pybullet")
    assert [result["passed"] for result in outcome.summary["results"]] == [True] * 3, outcome.lines


def test_a_free_body_s_drift_is_named_by_its_direction(play):
    settings = "robot=brick", "gravity=[0, 0, -9.81]", "q0={}", "duration=0.2", "expect={}"
    outcome = play("ur5-zero-torque", *settings)
    assert "Largest drift: 197.2 mm, at free along z." in outcome.lines[1]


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
        ("expect={normal_force_from_s=1}", "normal_force_from_s.*normal_force_n"),
        ("world.from_robot=true", "has no static shapes"),
        ("world.touching=tool0", "'tool0' has no collision shape"),
    ],
)
def test_a_bad_world_is_refused_with_its_key(play, setting, words):
    with pytest.raises(taming.TamingError, match=words):
        play("ur5-fall", setting)
