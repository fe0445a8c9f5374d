import pickle
import sys
from functools import partial
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from gymnasium.error import ResetNeeded
from gymnasium.utils.env_checker import check_env
from gymnasium.vector import AutoresetMode, SyncVectorEnv
from gymnasium.wrappers.vector import RecordEpisodeStatistics
from numpy.testing import assert_allclose, assert_array_equal

import taming
from taming import InputError, to_gymnasium
from taming.compiler import kernel
from tests.free_robots import free_body, solid
from tests.robots import load_quietly

CART = taming.load("cart-pole").with_symbols({"pole.mass": "m"})
PLANT = taming.Plant(CART.compile().with_parameters(m=0.2), 0.01)


def reward(t, q, qd, u):
    return t - np.cos(q[1]) - 0.01 * u[0] ** 2


def anywhere(rng, count):
    return rng.uniform(-0.5, 0.5, (2, count, 2))


def off_the_rail(t, q, qd):
    return (q[0] > 0.01) | (q[0] < -0.02)


def cart(**options):
    return to_gymnasium(PLANT, **{"reward": reward, **options})


@pytest.mark.filterwarnings("ignore:.*(symmetric and normalized|infinity)")
@pytest.mark.parametrize("simulator", [None, "mujoco"])
def test_a_registered_environment_passes_gymnasium_s_checker(simulator, monkeypatch):
    make = partial(cart, start=anywhere, parameters={"m": (0.1, 0.3)}, simulator=simulator)
    monkeypatch.setitem(
        gymnasium.registry, "Cart-v0", gymnasium.envs.registration.EnvSpec("Cart-v0", make)
    )
    with gymnasium.make("Cart-v0", render_mode="rgb_array") as env:
        check_env(env.unwrapped)


@pytest.mark.parametrize("dtype, tolerance", [("float64", 1e-12), ("float32", 1e-4)])
def test_a_batch_follows_the_plant_with_each_episode_s_own_parameters(dtype, tolerance):
    envs = to_gymnasium(
        taming.Plant(CART.compile(dtype), 0.01),
        lambda t, q, qd, u, p: p["m"] * reward(t, q, qd, u),
        num_envs=11,
        observation=lambda t, q, qd, p: [np.sin(q), qd[1], t, p["m"]],
        start=anywhere,
        parameters={"m": (0.1, 0.5)},
        substeps=3,
    )
    envs.reset(seed=0)
    actions, values = np.random.default_rng(1).uniform(-40, 40, (11, 5, 1)), envs.parameters
    assert len(set(values["m"])) == 11
    t, q, qd = PLANT.rollout(*envs.state, actions.repeat(3, axis=1), parameters=values)
    for k, u in zip(range(3, 16, 3), actions.swapaxes(0, 1), strict=True):
        seen, rewards, *_ = envs.step(u)
        wanted = np.column_stack([np.sin(q[:, k]), qd[:, k, 1], [t[k]] * 11, values["m"]])
        assert seen in envs.observation_space
        assert_allclose(seen, wanted, atol=tolerance)
        paid = values["m"] * reward(t[k], q[:, k].T, None, u.clip(-20, 20).T)
        assert_allclose(rewards, paid, atol=tolerance)


@pytest.mark.parametrize("mode", [AutoresetMode.NEXT_STEP, AutoresetMode.SAME_STEP])
def test_autoreset_is_that_of_gymnasium_s_own_vector_environment(mode):
    make = partial(cart, terminated=off_the_rail, max_steps=7)
    ours, theirs = make(num_envs=5, autoreset=mode), SyncVectorEnv([make] * 5, autoreset_mode=mode)
    assert ours.metadata["autoreset_mode"] is mode
    assert (ours.observation_space, ours.action_space) == (
        theirs.observation_space,
        theirs.action_space,
    )
    assert_array_equal(ours.reset(seed=0)[0], theirs.reset(seed=0)[0])
    ends = np.zeros(2)
    for actions in np.random.default_rng(0).uniform(-20, 20, (40, 5, 1)):
        (*result, info), (*wanted, their_info) = ours.step(actions), theirs.step(actions)
        np.testing.assert_equal(result, wanted)
        assert [x.dtype for x in result] == [x.dtype for x in wanted]
        assert info.keys() == their_info.keys()
        for key in info.keys() - {"final_info"}:
            np.testing.assert_equal(list(info[key]), list(their_info[key]))
        ends += np.sum(result[2:], axis=1)
    assert ends.min() > 3


def test_without_autoreset_a_mask_restarts_only_the_episodes_that_are_over():
    envs, push = cart(num_envs=2, terminated=off_the_rail, autoreset="disabled"), [[20.0], [1.0]]
    envs.reset()
    while not (result := envs.step(push))[2].any():
        pass
    with pytest.raises(ResetNeeded, match="environment 0"):
        envs.step(push)
    seen, _ = envs.reset(options={"reset_mask": result[2]})
    assert_array_equal(seen, [[0, 0, 0, 0], result[0][1]])
    assert not envs.step(push)[2].any()


def test_make_vec_and_gymnasium_s_wrappers_take_the_batch():
    spec = gymnasium.envs.registration.EnvSpec("Cart-v0", cart, vector_entry_point=cart)
    envs = RecordEpisodeStatistics(gymnasium.make_vec(spec, 3, max_steps=4))
    envs.reset()
    steps = [envs.step(np.zeros((3, 1))) for _ in range(4)]
    assert_allclose(steps[-1][4]["episode"]["r"], [0.1 - 4] * 3)


def test_a_seed_fixes_every_later_episode_and_new_parameters_compile_nothing(monkeypatch):
    envs = cart(num_envs=3, start=anywhere, parameters={"m": (0.1, 0.3)}, max_steps=2)

    def history(seed):
        envs.reset(seed=seed)
        return np.array(
            [[*envs.step(np.ones((3, 1)))[0].T, envs.parameters["m"]] for _ in "123456"]
        )

    first = history(0)
    monkeypatch.setattr(kernel, "fetch_code", None)
    assert_array_equal(history(0), first)
    assert not np.isin(history(1), first).any()
    masses = first[:, -1]
    assert len(np.unique(masses)) == 9 and ((masses > 0.1) & (masses < 0.3)).all()


def test_a_pose_in_a_reward_can_use_the_episode_s_parameters():
    dyn = taming.load("cart-pole").with_symbols({"tip_joint.z": "-l"}).compile()
    envs = to_gymnasium(
        taming.Plant(dyn, 0.01),
        lambda t, q, qd, u, p: dyn.pose(q, "tip", parameters=p)[2, 3],
        num_envs=4,
        parameters={"l": lambda rng, count: np.arange(1, count + 1)},
    )
    envs.reset()
    assert_allclose(envs.step(np.zeros((4, 1)))[1], [-1, -2, -3, -4])


@pytest.mark.parametrize("simulator", ["builtin", "mujoco", "pybullet"])
def test_one_word_moves_the_same_episodes_to_a_simulator(simulator):
    make = partial(cart, start=anywhere, parameters={"m": (0.1, 0.9)}, substeps=2)
    with make() as ours, make(simulator=simulator) as theirs:
        for seed in range(2):
            assert_allclose(theirs.reset(seed=seed)[0], ours.reset(seed=seed)[0])
            for action in np.random.default_rng(seed).uniform(-40, 40, (20, 1)):
                seen, wanted = theirs.step(action), ours.step(action)
                assert_allclose([*seen[0], seen[1]], [*wanted[0], wanted[1]], atol=1e-8)


def test_servos_and_a_drawn_ground_go_to_mujoco_too():
    robot, feet = taming.load("quadruped"), ["FL_foot", "FR_foot", "RL_foot", "RR_foot"]
    world = taming.World([taming.Plane(xyz=(0, 0, "-drop"))], touching=feet)
    plant = taming.Plant(robot.compile(), 0.005, world=world, servo=taming.Servo(60, 2))
    make = partial(to_gymnasium, plant, reward, parameters={"drop": (0.03, 0.06)}, substeps=100)
    with make() as ours, make(simulator="mujoco") as theirs:
        assert_array_equal(ours.action_space.low[:3], [-0.8, -1.5, -2.7])
        ours.reset(seed=0), theirs.reset(seed=0)
        seen, wanted = (env.step(robot.home[7:] + 0.1)[0][:19] for env in (theirs, ours))
    assert_allclose(seen, wanted, atol=0.01)
    assert abs(wanted[2] - robot.home[2]) > 0.03


def test_an_open_connector_is_used_as_it_is_and_stays_open():
    heavier = CART.bind({"m": 2.0})
    with taming.open_simulator("mujoco", heavier, dt=0.005) as connector:
        with cart(simulator=connector) as env:
            env.reset()
            seen = env.step([5.0])[0]
        _, q, qd = taming.Plant(heavier.compile(), 0.005).rollout([0, 0], [0, 0], [[5], [5]])
        assert_allclose(seen, [*q[-1], *qd[-1]], atol=1e-12)
        assert_array_equal(connector.read().q, seen[:2])
        with pytest.raises(InputError, match="already open"):
            cart(simulator=connector, parameters={"m": 1.0})
    connector = taming.open_simulator("builtin", heavier, dt=0.003)
    with connector, pytest.raises(InputError, match=r"dt=0\.01"):
        cart(simulator=connector)


def test_a_connector_to_another_robot_is_refused():
    connector = taming.open_simulator("builtin", taming.load("ur5"), dt=0.01)
    with connector, pytest.raises(InputError, match="6 joints"):
        cart(simulator=connector).reset()


def test_an_episode_that_blows_up_is_truncated_and_leaves_the_others_alone():
    envs = to_gymnasium(
        taming.Plant(PLANT.dynamics, 0.01, torque_limits=np.inf), reward, num_envs=2
    )
    envs.reset()
    before = envs.step([[1.0], [1.0]])[0]
    seen, rewards, terminated, truncated, info = envs.step([[1e12], [1.0]])
    assert truncated.tolist() == info["diverged"].tolist() == [True, False]
    assert not terminated.any() and rewards[0] == 0 != rewards[1]
    assert_array_equal(seen[0], before[0])
    assert_array_equal(envs.step([[1.0], [1.0]])[0][0], 0)


def test_a_start_inside_the_world_is_an_error_and_no_endless_truncation():
    plant = taming.Plant(solid("sphere", 0.1).compile(), 0.01, world=taming.World([taming.Plane()]))
    env = to_gymnasium(plant, lambda t, q, qd, u: q[2])
    env.reset()
    with pytest.raises(InputError, match="inside the world"):
        env.step([])


def test_a_pickled_environment_goes_on_as_the_first_does():
    env = cart(start=anywhere, parameters={"m": (0.1, 0.3)})
    env.reset(seed=0)
    env.step([3.0])
    copy = pickle.loads(pickle.dumps(env))
    np.testing.assert_equal([copy.step([1.0]), copy.reset()], [env.step([1.0]), env.reset()])


def test_one_of_gymnasium_s_own_robots_can_be_used():
    robot = load_quietly(Path(gymnasium.__file__).parent / "envs/mujoco/assets/reacher.xml")
    make = partial(to_gymnasium, taming.Plant(robot.compile(), 0.01), reward, substeps=10)
    with make() as ours, make(simulator="mujoco") as theirs:
        ours.reset(), theirs.reset()
        seen, wanted = (env.step([1e3, -50.0])[0] for env in (theirs, ours))
    assert_array_equal(ours.action_space.high, [200, 200])
    assert_allclose(seen, wanted, atol=1e-6)


def where_it_is_orange(frame):
    """Return the mean row and column of the pole's pixels."""
    return np.argwhere(frame[..., 0].astype(int) - frame[..., 2] > 60).mean(axis=0)


def test_frames_show_each_environment_s_state():
    q = [[0, 0], [0, np.pi], [1, 0]]
    envs = cart(num_envs=3, start=lambda rng, count: (q[:count], 0), render_mode="rgb_array")
    envs.reset()
    frames = envs.render()
    assert {(x.shape, x.dtype.name) for x in frames} == {((352, 352, 3), "uint8")}
    hanging, standing, moved = map(where_it_is_orange, frames)
    assert hanging[0] - standing[0] > 30 and abs(hanging[1] - standing[1]) < 2
    assert abs(moved[1] - hanging[1]) > 50


@pytest.mark.parametrize("kind", ["floating", "planar", "prismatic"])
def test_the_camera_follows_a_robot_that_can_travel(kind):
    ball = solid("sphere", 0.1)
    ball = ball.replace(joints=[ball.joints[0].replace(type=kind)])
    places = [ball.home, ball.home + 50 * np.eye(ball.space.nq)[0]]
    envs = to_gymnasium(
        taming.Plant(ball.compile(), 0.01),
        lambda t, q, qd, u: 0.0,
        num_envs=2,
        start=lambda rng, count: (places, 0),
        render_mode="rgb_array",
    )
    envs.reset()
    here, there = (frame.min(axis=-1) < 180 for frame in envs.render())
    assert here.mean() > 0.1 and (here != there).mean() < 0.01


def test_the_camera_follows_a_slider_without_limits_and_leaves_fixed_links_behind():
    slider, *others = CART.joints
    ends = slider.limits.replace(lower=None, upper=None)
    robot = CART.replace(joints=[slider.replace(limits=ends), *others]).bind({"m": 0.2})
    options = {"start": lambda rng, count: ([[0, 0], [50, 0]], 0), "render_mode": "rgb_array"}
    envs = to_gymnasium(taming.Plant(robot.compile(), 0.01), reward, num_envs=2, **options)
    envs.reset()
    assert_allclose(*map(where_it_is_orange, envs.render()), atol=1)


@pytest.mark.parametrize(
    "options, message",
    [
        ({"reward": lambda t, q, qd, u: q}, "reward must return one number"),
        ({"observation": lambda q, qd: q}, r"observation\(t, q, qd\)"),
        ({"terminated": lambda t, q, qd: q[0] > 1 or q[0] < -1}, "cannot branch"),
        ({"start": [0, 0]}, "start must be a function"),
        ({"start": lambda rng, count: np.zeros((count, 2))}, "pair"),
        ({"start": lambda rng, count: ([0, 0, 0], 0)}, "The q of start must have shape"),
        ({"start": lambda rng, count: (0, np.nan)}, "The qd of start must be finite"),
        ({"parameters": {"mass": 1}}, "no symbol 'mass'"),
        ({"parameters": {"m": (2, 1)}}, r"parameters\['m'\]"),
        ({"num_envs": 0}, "num_envs"),
        ({"substeps": 1.5}, "substeps"),
        ({"max_steps": 0}, "max_steps"),
        ({"num_envs": 2, "simulator": "mujoco"}, "one environment"),
        ({"simulator": "mujocco"}, "mujoco"),
        ({"autoreset": "same_step"}, "VectorEnv"),
        ({"num_envs": 2, "autoreset": "next"}, "next_step"),
        ({"render_mode": "human"}, "rgb_array"),
    ],
)
def test_bad_options_are_refused_at_once(options, message):
    with pytest.raises(InputError, match=message):
        cart(**options)


def test_misuse_of_a_running_environment_says_what_is_wrong():
    with pytest.raises(InputError, match="needs a Plant"):
        to_gymnasium(free_body(), reward)
    envs = cart(num_envs=2, reward=lambda t, q, qd, u: np.sqrt(u[0]))
    with pytest.raises(ResetNeeded):
        envs.step([[0], [0]])
    with pytest.raises(InputError, match="one seed"):
        envs.reset(seed=[0, 1])
    with pytest.raises(InputError, match="2 booleans"):
        envs.reset(options={"reset_mask": [0, 1]})
    envs.reset()
    for actions, message in [
        ([0, 0], r"shape \(2, 1\)"),
        ([[0], [np.nan]], "action is not finite"),
        ([[1], [-1]], "reward is not finite at q"),
    ]:
        with pytest.raises(InputError, match=message):
            envs.step(actions)
    with pytest.raises(InputError, match="observation is not finite"):
        cart(observation=lambda t, q, qd: 1 / q).reset()


def test_without_gymnasium_the_error_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "gymnasium", None)
    with pytest.raises(ImportError, match=r"\[gymnasium\]"):
        cart()
