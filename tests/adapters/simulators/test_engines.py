"""PyBullet, MuJoCo and the built-in simulator, on robots that their defaults would get wrong."""

import importlib.util
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose

import taming
from taming import JointState
from taming.app.runs import default_simulator, open_simulator
from tests.adapters.simulators.test_contract import LOCAL
from tests.robots import Oracle, example_robot, load_quietly, random_robot

DT = 0.001
UR5 = taming.load("ur5")


@pytest.fixture(params=LOCAL)
def name(request):
    return request.param


def simulate(name, robot, q, qd=None, control=None, steps=1):
    q = np.array(q, dtype=float)
    with open_simulator(name, robot, dt=DT) as simulator:
        simulator.reset(JointState(q, 0 * q if qd is None else np.array(qd, dtype=float)))
        for _ in range(steps):
            simulator.step(control(simulator.read()) if control else 0 * q)
        return simulator.read(), simulator.measured_torque()


def assert_moves_as_pinocchio_says(name, robot, speed=1.0):
    q, qd, qdd = np.random.default_rng(0).uniform(-1, 1, (3, len(robot.joint_names)))
    tau = Oracle(robot).inverse(q, speed * qd, qdd)
    state, felt = simulate(name, robot, q, speed * qd, lambda _: tau)
    assert_allclose((state.qd - speed * qd) / DT, qdd, atol=1e-6)
    assert_allclose(state.q, q + DT * state.qd, atol=1e-12)
    assert felt is None or np.allclose(felt, tau, rtol=1e-8, atol=1e-8)


def wheel(inertia=0.5, **drives):
    """One joint about the vertical, so that gravity plays no part."""
    row = {"theta": "q", "mass": 1, "inertia": (inertia, 0, 0, inertia, 0, inertia)}
    return taming.Robot.from_dh([row]).with_drives(**drives)


@pytest.mark.parametrize("seed", range(6))
def test_random_trees_with_any_gravity_and_joint_order(name, seed):
    robot = random_robot(seed, joints=6, mimic=seed % 2)
    assert_moves_as_pinocchio_says(name, robot.with_joint_order(robot.joint_names[::-1]))


@pytest.mark.parametrize(
    "file", ["panda_description/urdf/panda.urdf", "talos_data/robots/talos_reduced.urdf"]
)
def test_real_robots(name, file):
    assert_moves_as_pinocchio_says(name, load_quietly(example_robot(file)))


def test_a_tilted_base_with_a_mimic(name):
    assert_moves_as_pinocchio_says(name, random_robot(2, mimic=True).with_base(rpy=(1, 0.5, 0)))


def test_speed_is_neither_damped_nor_clamped(name):
    assert_moves_as_pinocchio_says(name, UR5, speed=300)


def test_an_inertia_that_breaks_the_triangle_inequality_is_used_as_written(name):
    for arm in (UR5, random_robot(1, mimic=True)):
        odd = arm.with_payload(arm.links[-1].name, 1, inertia=(1, 0, 0, 1, 0, 5))
        assert_moves_as_pinocchio_says(name, odd)


def test_a_massless_link_between_two_joints(name):
    rows = [{"alpha": 1.0, "theta": "q", "mass": 0}, {"a": 0.4, "theta": "q", "mass": 2}]
    assert_moves_as_pinocchio_says(name, taming.Robot.from_dh(rows))


@pytest.mark.parametrize("source", ["ur5", example_robot("ur_description/urdf/ur5_robot.urdf")])
def test_a_ur5_holds_for_four_seconds_and_falls_without_torque(name, source):
    robot, q = load_quietly(source), np.random.default_rng(3).uniform(-2, 2, 6)
    gravity = taming.WorkflowFacade(robot).compile().gravity
    held, _ = simulate(name, robot, q, control=lambda state: gravity(state.q), steps=4000)
    assert np.degrees(abs(held.q - q).max()) < 1e-4
    assert np.degrees(abs(simulate(name, robot, q, steps=600)[0].q - q).max()) > 30


def test_a_joint_that_moves_no_mass_stays_put(name):
    rows = [{"alpha": 1.0, "a": 0.4, "theta": "q", "mass": 2}, {"theta": "q", "mass": 0}]
    state, _ = simulate(name, taming.Robot.from_dh(rows), [0, 0.7], control=lambda _: np.ones(2))
    assert_allclose(state.qd, [DT / (2 * 0.4**2), 0])
    assert state.q[1] == 0.7


def test_a_mass_on_its_own_axis_is_refused_by_name(name):
    rows = [{"alpha": 1.0, "a": 0.4, "theta": "q", "mass": 2}, {"theta": "q", "mass": 1}]
    with pytest.raises(taming.SingularMassError, match="joint_2"):
        simulate(name, taming.Robot.from_dh(rows), [0, 0])


def test_a_rotor_adds_inertia_and_the_sensor_is_behind_it(name):
    state, felt = simulate(name, wheel(rotor_inertia=1.5), [0], control=lambda _: np.array([4.0]))
    assert state.qd / DT == pytest.approx([2])
    assert felt is None or felt == pytest.approx([1])


def test_viscous_friction_decays_exponentially(name):
    state, _ = simulate(name, wheel(viscous=1), [0], [3], steps=500)
    assert state.qd == pytest.approx([3 / np.e], rel=2e-3)


def test_heavy_friction_on_a_light_link_is_stable(name):
    state, _ = simulate(name, wheel(1e-5, viscous=1, coulomb=0.5), [0], [3], steps=20)
    assert abs(state.qd) < 1e-12


def test_dry_friction_stops_a_wheel_where_it_should_and_then_holds_it(name):
    state, _ = simulate(name, wheel(coulomb=3), [0], [1], lambda _: np.array([1.0]), steps=400)
    assert state.q == pytest.approx([0.5 * 0.5 * 1**2 / (3 - 1)], abs=DT)
    assert abs(state.qd) < 1e-12


def test_a_spring_swings_about_its_rest(name):
    state, _ = simulate(name, wheel(stiffness=50, rest=0.2), [0], steps=round(np.pi / 10 / DT))
    assert state.q == pytest.approx([0.4], abs=1e-4)


def test_dry_friction_obeys_its_law_in_every_joint_at_once():
    robot, oracle = UR5.with_drives(coulomb=[4, 4, 3, 1, 1, 0]), Oracle(UR5)
    grip, rng, stuck = np.array([4, 4, 3, 1, 1, 0]), np.random.default_rng(0), 0
    with open_simulator("builtin", robot, dt=DT) as simulator:
        for _ in range(200):
            q, qd = rng.normal(size=6), rng.normal(size=6) * 1e-3
            simulator.reset(JointState(q, qd))
            simulator.step(tau := oracle.gravity(q) + rng.normal(size=6) * 3)
            after = simulator.read().qd
            friction, slides = tau - oracle.inverse(q, qd, (after - qd) / DT), abs(after) > 1e-12
            assert_allclose(friction[slides], (grip * np.sign(after))[slides], atol=1e-8)
            assert all(abs(friction) <= grip + 1e-8)
            stuck += np.sum(~slides)
    assert 200 < stuck < 800


def test_a_mimic_brings_its_own_drive_to_its_leader(name):
    robot = random_robot(1, mimic=True)
    drive = taming.Drive(rotor_inertia=0.3, coulomb=0.4, stiffness=5, rest=0.1)
    robot = robot.replace(joints=[j.replace(drive=drive) if j.moves else j for j in robot.joints])
    q, qd, qdd = np.random.default_rng(0).uniform(0.5, 1, (3, len(robot.joint_names)))
    tau = taming.WorkflowFacade(robot).compile().inverse(q, qd, qdd)
    assert_allclose((simulate(name, robot, q, qd, lambda _: tau)[0].qd - qd) / DT, qdd, atol=1e-8)


def test_a_divergence_is_left_for_the_caller_to_see(name, tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    state, _ = simulate(name, wheel(), [0], control=lambda _: np.array([1e15]), steps=3)
    assert not abs(state.qd) < 1e9
    assert (capfd.readouterr(), list(tmp_path.iterdir())) == (("", ""), [])


def test_mujocos_warning_handler_is_left_to_the_program():
    import mujoco

    simulate("mujoco", wheel(), [0], control=lambda _: np.array([1e15]), steps=3)
    assert mujoco.get_mju_user_warning() is None


def with_tiny_tip(length):
    """A rod of 1 µg at the end of an ordinary link."""
    inertia = 1e-9 * length**2 / 12
    tip = {"a": length, "mass": 1e-9, "inertia": (inertia, 0, 0, inertia, 0, inertia)}
    return taming.Robot.from_dh([{"a": 1, "mass": 1}, tip])


@pytest.mark.parametrize("length", [5e-4, 1e-5])
def test_a_link_too_light_for_an_engine_is_named(name, length, tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    if name == "builtin":
        return assert_moves_as_pinocchio_says(name, with_tiny_tip(length))
    workflow = taming.WorkflowFacade(with_tiny_tip(length))
    with pytest.warns(taming.ModelWarning, match=f"'joint_2' moves only.*{name} gives it a wrong"):
        run = workflow.run(taming.ZeroTorqueController(), name, duration=DT)
    assert "Use the simulator builtin" in run.notes[0]
    assert (capfd.readouterr(), list(tmp_path.iterdir())) == (("", ""), [])


@pytest.mark.filterwarnings("error")
def test_a_link_just_heavy_enough_moves_rightly_and_gets_no_warning(name):
    assert_moves_as_pinocchio_says(name, with_tiny_tip(4e-3))


def test_nothing_is_printed_from_c():
    code = "import taming; [taming.open_simulator(n, taming.load('ur5'))"
    code += f".close() for n in {LOCAL}]; print('ours')"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert (done.stdout, done.stderr) == ("ours\n", "")


def test_the_builtin_one_is_the_default_without_pybullet(monkeypatch):
    assert default_simulator(UR5) == LOCAL[-1].replace("mujoco", "builtin")
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None)
    assert open_simulator(None, UR5).name == "builtin"


@pytest.mark.parametrize(
    ("simulator", "robot", "options", "words"),
    [
        ("mujocco", UR5, {}, "Did you mean 'mujoco'"),
        ("builtin", UR5, {"dt": 0}, "positive"),
        ("builtin", UR5, {"dt": float("nan")}, "positive"),
        ("builtin", UR5, {"gui": True}, "has no window"),
        ("mujoco", UR5.with_gravity((0, 0, "-g")), {}, "no value for g"),
        ("mujoco", taming.Robot.from_dh([{"theta": "q", "mass": 0}]), {}, "moves any mass"),
        ("pybullet", taming.Robot.from_dh([{"a": 1, "mass": 1}] * 121), {}, "at most 120"),
    ],
)
def test_bad_requests_are_refused(simulator, robot, options, words):
    with pytest.raises(taming.TamingError, match=words):
        open_simulator(simulator, robot, **options)
