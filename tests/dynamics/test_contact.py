"""Contact, end stops and servos in `Plant`, by hand, at the step of the speed figures."""

import pickle

import mujoco
import mujoco.rollout
import numpy as np
import pytest
from numpy.testing import assert_allclose

import taming
from taming import Box, Capsule, Plane, Plant, Sphere, World
from tests.contact_models import go2, in_mujoco
from tests.free_robots import solid

DT, G = 0.005, 9.81
GROUND = World([Plane(friction="mu", restitution="e")])
QUADRUPED = taming.load("quadruped")
FEET = [f"{leg}_foot" for leg in ("FL", "FR", "RL", "RR")]
BLOCK, BALL = solid("box", 0.2, 0.2, 0.1), solid("sphere", 0.1)


def at(z, x=0.0, y=0.0, turn=(1, 0, 0, 0)):
    return np.array([x, y, z, *turn])


def coast(plant, q, qd, seconds, **parameters):
    u = np.zeros((round(seconds / plant.dt), len(plant.torque_limits)))
    return plant.rollout(q, qd, u, parameters=parameters or None)


@pytest.fixture(scope="module")
def block():
    return Plant(BLOCK.compile(), DT, world=GROUND)


@pytest.fixture(scope="module")
def ball():
    return Plant(BALL.compile(), DT, world=GROUND)


@pytest.fixture(scope="module")
def dog():
    world = World([Plane(friction=0.8)], touching=FEET)
    return Plant(QUADRUPED.compile(), DT, world=world, servo=taming.Servo(kp=60, kd=2))


def test_a_block_slides_as_far_as_friction_says_in_any_direction(block):
    angles, mu = np.radians([0, 17, 45, 120, 250]), np.array([[0.3], [0.7]])
    ways = np.column_stack([np.cos(angles), np.sin(angles)])
    _, q, qd = coast(block, at(0.05), np.pad(2 * ways, ((0, 0), (3, 1))), 1, mu=mu, e=0)
    distance = 4 / (2 * mu * G) - DT  # A step of semi-implicit Euler is short by v dt / 2.
    assert_allclose(q[..., -1, :2], distance[..., None] * ways, atol=2e-4)
    assert np.abs(qd[..., -1, :]).max() < 1e-4 and np.abs(q[..., 2] - 0.05).max() < 1e-5


def test_a_sliding_ball_ends_rolling_at_five_sevenths_of_its_speed(ball):
    _, q, qd = coast(ball, at(0.1), [0, 0, 0, 2, 0, 0], 3, mu=0.3, e=0)
    assert (q[-1, 0] - q[-2, 0]) / DT == pytest.approx(2 * 5 / 7, rel=1e-6)
    assert qd[-1, 1] == pytest.approx(20 * 5 / 7, rel=1e-6)


@pytest.mark.parametrize("dtype", ["float64", "float32"])
def test_a_block_slips_past_the_friction_angle_and_does_not_creep_below_it(dtype):
    tilted = BLOCK.with_gravity(("0.6*gx", "0.8*gx", "-gz")).compile(dtype)
    slopes = np.arctan(0.5) + np.radians([-10, -0.2, 0.2])
    values = {"gx": G * np.sin(slopes), "gz": G * np.cos(slopes), "mu": 0.5, "e": 0}
    q = coast(Plant(tilted, DT, world=GROUND), at(0.05), np.zeros(6), 60, **values).q
    assert np.linalg.norm(q[:2, -1, :2], axis=1).max() < 1e-3
    sliding = G * (np.sin(slopes[2]) - 0.5 * np.cos(slopes[2])) * 5**2 / 2
    assert np.linalg.norm(q[2, 1000, :2]) == pytest.approx(sliding, rel=0.01)


def test_a_ball_bounces_to_the_square_of_its_restitution(ball):
    e = np.array([0, 0.5, 0.8, 1.0])
    t, q, _ = coast(ball, at(1.1), np.zeros(6), 1.2, mu=0.5, e=e)
    fall = np.sqrt(2 / G)
    # A bounce may begin as much as one step's travel above the ground.
    assert_allclose(q[:, t > fall + 0.02, 2].max(axis=1) - 0.1, e**2, atol=DT * G * fall)
    assert q[0, -1, 2] == pytest.approx(0.1, abs=1e-6)


def tumbling(shape, dt):
    """Drop a body in 16 ways, check that it ends on the ground, and return its energy."""
    dyn, rng = solid(*shape).compile(), np.random.default_rng(0)
    q0 = dyn.robot.space.random(rng, 16) * [0, 0, 0, 1, 1, 1, 1] + at(0.5, turn=[0] * 4)
    plant = Plant(dyn, dt, world=World([Plane()]))
    _, q, qd = coast(plant, q0, rng.normal(size=(16, 6)), 3)
    assert np.abs(dyn.clearance(q[:, -1], plant.world)).max() < 1e-3
    return dyn.kinetic_energy(q, qd) + dyn.potential_energy(q)


@pytest.mark.parametrize("shape", [("box", 0.3, 0.2, 0.1), ("capsule", 0.05, 0.3)])
def test_tumbling_bodies_gain_no_energy_and_end_on_the_ground(shape):
    energy = tumbling(shape, DT)
    assert (energy - np.minimum.accumulate(energy, axis=1)).max() < 1e-3 * energy.max()


def test_a_cylinder_ends_on_the_ground_and_its_wobble_gains_energy_only_to_first_order():
    energy = tumbling(("cylinder", 0.1, 0.1), 5e-4)
    assert (energy[:, -1] < 0.5 * energy[:, 0]).all()

    # Nothing damps a wobble on the rim, so the step's error adds up. This one rolls without slip.
    dyn, tilt, spin = solid("cylinder", 0.1, 0.1).compile(), 0.4, np.array([0, 3, 3])
    q0 = at(
        0.1 * np.sin(tilt) + 0.05 * np.cos(tilt), turn=(np.cos(tilt / 2), np.sin(tilt / 2), 0, 0)
    )
    qd0, gains = [*spin, *np.cross(spin, [0, 0.1, 0.05])], []
    for dt in (4e-4, 2e-4):
        _, q, qd = coast(Plant(dyn, dt, world=World([Plane()])), q0, qd0, 1)
        gains.append(np.ptp(dyn.kinetic_energy(q, qd) + dyn.potential_energy(q)))
    assert gains[0] < 0.015 and gains[1] / gains[0] == pytest.approx(0.5, abs=0.05)


def test_an_edge_in_a_groove_rests_on_both_sides():
    groove = World([Plane(normal=(side, 0, 2.5), friction=0.1) for side in (-1, 1)])
    plant = Plant(solid("box", 0.2, 0.2, 0.2).compile(), DT, world=groove)
    on_edge = at(0.1 * np.sqrt(2), turn=(np.cos(np.pi / 8), 0, np.sin(np.pi / 8), 0))
    _, q, qd = coast(plant, on_edge, np.zeros(6), 0.1)
    assert np.abs(qd).max() < 1e-3
    assert_allclose(plant.contact_forces(q[-1], qd[-1], [])["body"], [0, 0, G], atol=0.01)


@pytest.mark.parametrize(
    ("shape", "under", "height"),
    [
        (("box", 0.2, 0.2, 0.1), [Box((1, 1, 0.2))], 0.15),
        (("box", 1.0, 0.1, 0.1), [Box((0.3, 1, 0.2))], 0.15),  # It overhangs at both ends.
        (("box", 0.4, 0.4, 0.1), [Box((0.2, 0.2, 0.2))], 0.15),
        (
            ("box", 0.4, 0.2, 0.1),
            [Capsule(0.1, 1, (x, 0, 0), rpy=(np.pi / 2, 0, 0)) for x in (-0.1, 0.1)],
            0.15,
        ),
        (("cylinder", 0.1, 0.1), [Box((1, 1, 0.2))], 0.15),
        (
            ("sphere", 0.1),
            [Sphere(0.1, (0.1 * np.cos(a), 0.1 * np.sin(a), 0)) for a in np.radians([0, 120, 240])],
            np.sqrt(0.03),
        ),
    ],
)
def test_a_body_comes_to_rest_on_other_shapes_and_they_carry_its_weight(shape, under, height):
    plant = Plant(solid(*shape).compile(), DT, world=World(under))
    _, q, qd = coast(plant, at(height + 0.05), np.zeros(6), 2)
    assert_allclose(q[-1, :3], [0, 0, height], atol=1e-3)
    assert np.abs(qd[-1]).max() < 1e-4
    assert_allclose(plant.contact_forces(q[-1], qd[-1], [])["body"], [0, 0, G], atol=0.01)


def test_a_link_may_state_a_smaller_friction():
    slippery = solid("box", 0.2, 0.2, 0.1, friction=0.4)
    q = coast(
        Plant(slippery.compile(), DT, world=GROUND),
        at(0.05),
        [0, 0, 0, 1, 0, 0],
        1,
        mu=[0.2, 0.8],
        e=0,
    ).q
    assert_allclose(q[:, -1, 0], 1 / (2 * G * np.array([0.2, 0.4])) - DT / 2, atol=2e-4)


def test_a_quadruped_stands_on_its_weight_without_sinking_or_creeping(dog):
    u = np.tile(QUADRUPED.home[7:], (12_000, 1))
    _, q, qd = dog.rollout(QUADRUPED.home + 0.05 * np.eye(19)[2], np.zeros(18), u)
    feet = np.array([dog.dynamics.pose(q[[400, -1]], foot)[:, :3, 3] for foot in FEET])
    assert np.abs(feet[..., 2] - 0.02).max() < 1e-3 and np.abs(np.diff(feet, axis=1)).max() < 1e-3
    forces = dog.contact_forces(q[-1], qd[-1], u[0])
    assert_allclose(sum(forces.values()), [0, 0, 13 * G], atol=0.01)


@pytest.mark.parametrize("stops", [True, False])
def test_a_joint_stops_at_its_limit_only_with_end_stops(stops):
    plant = Plant(taming.load("cart-pole").compile(), DT, world=World(end_stops=stops))
    q = plant.rollout([0, 0], [0, 0], np.array([[[20.0]], [[-20.0]]]).repeat(400, axis=1)).q
    assert np.allclose([q[0, :, 0].max(), q[1, :, 0].min()], [2, -2], atol=1e-6) == stops


def test_dry_friction_in_a_world_is_the_exact_one_without():
    dyn = taming.load("acrobot").with_drives(coulomb=[0.8, 0.2], viscous=0.1).compile()
    free, placed = (coast(Plant(dyn, DT, world=x), [1, 0], [0, 0], 8) for x in (None, World()))
    assert_allclose(placed.q, free.q, atol=1e-4)
    assert np.abs(placed.qd[-1]).max() < 1e-5 < np.abs(placed.q[-1]).max()


def test_a_loop_stays_closed_while_it_rests_on_an_obstacle():
    robot = taming.load("four-bar")
    world = World([Sphere(0.02, (-0.06, 0, 0))], touching=["crank"])
    plant = Plant(robot.compile(), 0.001, world=world)
    _, q, _ = plant.rollout(robot.home, np.zeros(3), np.full((1000, 1), 0.5))
    assert q[-1, 0] == pytest.approx(np.pi - np.arcsin(0.028 / 0.06), abs=1e-3)
    assert np.abs(plant.dynamics.constraint(q)).max() < 1e-8


@pytest.mark.parametrize("coulomb", [0.0, 0.1])
def test_a_servo_is_a_pd_loop_within_the_torque_limit_and_any_damping_is_stable(coulomb):
    dyn = taming.load("acrobot").with_drives(coulomb=coulomb).compile()
    servo, plain = Plant(dyn, 1e-6, servo=taming.Servo(30, 2)), Plant(dyn, 1e-6)
    for wanted in (0.3, 2.0):
        q, qd = [0.1, 0.2], np.array([0.5, -0.4])
        change = [
            x[1] - qd
            for x in (servo.step(q, qd, [wanted]), plain.step(q, qd, [30 * (wanted - 0.2) + 0.8]))
        ]
        assert_allclose(*change, rtol=1e-3)
    stiff = Plant(dyn, 0.01, torque_limits=np.inf, servo=taming.Servo(1e4, 1e4))
    assert stiff.rollout([0, 0], [0, 0], np.ones((1000, 1))).q[-1, 1] == pytest.approx(1, abs=1e-3)


@pytest.mark.parametrize("lift", [1e-5, -1e-5])
def test_the_derivatives_of_a_step_in_contact_are_those_of_differences(dog, lift):
    space, u = QUADRUPED.space, QUADRUPED.home[7:] + 0.1 * np.sin(np.arange(12))
    _, q, qd = (x[-1] for x in dog.rollout(QUADRUPED.home, np.zeros(18), np.tile(u, (20, 1))))
    q = q + lift * np.eye(19)[2]  # A gap of zero is a kink.
    after, h = dog.step(q, qd, u), 1e-7

    def change(x):
        moved = dog.step(space.integrate(q, x[:, :18]), qd + x[:, 18:36], u + x[:, 36:])
        return np.hstack([space.difference(after[0], moved[0]), moved[1]])

    A, B = dog.linearize(q, qd, u)
    columns = (change(h * np.eye(48)) - change(-h * np.eye(48))) / (2 * h)
    assert_allclose(np.hstack([A[:, 18:], B]), columns.T[:, 18:], atol=5e-3)
    assert_allclose(A[:, :18], columns.T[:, :18], atol=5e-3 / DT)  # A gap acts as gap / dt.
    assert np.abs(B - Plant(dog.dynamics, DT, servo=dog.servo).linearize(q, qd, u)[1]).max() > 0.5


def test_each_rollout_has_the_same_bits_alone_in_a_batch_and_beside_one_that_diverges(dog):
    u = QUADRUPED.home[7:] + np.random.default_rng(0).normal(size=(9, 40, 12)) * 0.3
    u[4, 5] = np.nan
    batch = dog.rollout(QUADRUPED.home, np.zeros(18), u)
    assert np.isnan(batch.q[4, -1]).any() and np.isfinite(np.delete(batch.q, 4, axis=0)).all()
    state, copy = (QUADRUPED.home, np.zeros(18)), pickle.loads(pickle.dumps(dog))
    for each in u[3]:
        state = copy.step(*state, each)
    assert np.array_equal(state[0], batch.q[3, -1])


def test_a_shallow_start_rises_gently_and_a_deep_one_is_refused(ball):
    _, q, qd = coast(ball, at(0.051), np.zeros(6), 1, mu=1, e=0)
    assert q[:, 2].max() == pytest.approx(0.1, abs=1e-3) and qd[:, 5].max() <= 0.1 + 1e-9
    with pytest.raises(
        taming.InputError, match="'body' is more than 5 cm inside the world, in row 1"
    ):
        coast(ball, [at(1), at(0.049)], np.zeros(6), 1, mu=1, e=0)


@pytest.mark.parametrize(
    ("q", "parameters", "words"),
    [
        ([at(1), at(0)], {"mu": 1, "e": 0}, "inside the world, in row 1 of"),
        (at(1), [1, 0], "parameters must map names to values"),
        (at(1), {"e": 0}, "The world has no value for mu.*a number in its place"),
    ],
)
def test_linearize_refuses_what_step_does_in_the_same_words(ball, q, parameters, words):
    with pytest.raises(taming.TamingError, match=words):
        ball.linearize(q, np.zeros(6), [], parameters=parameters)


def test_clearance_needs_values_for_a_worlds_places_but_not_for_its_friction():
    dyn, world = BALL.compile(), World([Plane(xyz=(0, 0, "z"), friction="mu")], touching="body")
    assert dyn.clearance(at(1), GROUND) == pytest.approx(0.9)
    assert_allclose(dyn.clearance_gradient(at(1), GROUND), [0, 0, 0, 0, 0, 1])
    assert dyn.clearance(at(1), world, parameters={"z": 0.5, "mu": 1}) == pytest.approx(0.4)
    with pytest.raises(taming.ModelError, match="no value for z"):
        dyn.clearance(at(1), world)


@pytest.mark.parametrize("shape", [("box", 0.1, 0.1), ("sphere", -0.1)])
def test_a_shape_of_an_impossible_size_is_refused(shape):
    links = [
        BALL.links[0],
        BALL.links[1].replace(collisions=[{"type": shape[0], "size": shape[1:]}]),
    ]
    with pytest.raises(taming.ModelError, match=f"A {shape[0]} of link 'body' has the size"):
        Plant(BALL.replace(links=links).compile(), DT, world=GROUND)


@pytest.mark.parametrize(
    ("world", "words"),
    [
        (
            World([Box((1, 1, 1), (x, 0, 0)) for x in range(20)]),
            "candidates for contact.*touching=",
        ),
        (World([Plane()], touching=["FL_toe"]), "no link 'FL_toe'"),
        (World([Plane()], touching=["world"]), "'world' has no collision shape"),
        (Plane(), r"is no World.*World\(\[Plane"),
    ],
)
def test_a_world_that_cannot_be_stepped_is_refused_at_once(world, words):
    with pytest.raises(taming.TamingError, match=words):
        Plant(QUADRUPED.compile(), DT, world=world)


@pytest.mark.parametrize(
    ("friction", "swing", "apart"), [(3, 0.2, 2e-4), (1e-3, 0.2, 2e-4), (0.8, 0.1, 3e-3)]
)
def test_a_go2_under_servos_moves_as_in_mujoco_with_a_stiff_round_cone(friction, swing, apart):
    """The feet stick, glide, or slip at times. MuJoCo's convex contact lifts a foot that slips."""
    (robot, world, servo), dt = go2(), 0.001
    model = in_mujoco(robot, world.replace(shapes=[Plane(friction=friction)]), servo, dt)
    model.opt.cone, model.opt.impratio = mujoco.mjtCone.mjCONE_ELLIPTIC, 100
    model.geom_solref[:, 0] = 2 * dt
    t = dt * np.arange(500)[:, None]
    u = robot.home[7:] + swing * np.sin(6 * t) * np.cos(np.arange(12))
    start = np.concatenate([[0], robot.home, np.zeros(18)])
    theirs = mujoco.rollout.rollout(model, mujoco.MjData(model), start, u)[0][0, :, 1:4]
    ground = world.replace(shapes=[Plane(friction="mu")])
    plant = Plant(robot.compile(), dt, world=ground, servo=servo)
    ours = plant.rollout(robot.home, np.zeros(18), u, parameters={"mu": friction}).q
    assert np.ptp(theirs, axis=0).max() > 0.02
    assert_allclose(ours[1:, :3], theirs, atol=apart)
