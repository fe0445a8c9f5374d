"""Closed loops, against a four-bar worked by hand, dense linear algebra and Pinocchio."""

import numpy as np
import pinocchio as pin
import pytest
import sympy
from numpy.testing import assert_allclose

import taming
from taming.dynamics.constraints import SemidefiniteSolver
from tests.free_robots import FreeOracle, by_differences, mixed_robot, random_state

FOUR_BAR, DELTA = taming.load("four-bar"), taming.load("delta")


@pytest.fixture(scope="module")
def four_bar():
    return FOUR_BAR.compile()


def by_hand(crank):
    """Return the four-bar's pose at a crank angle, from the law of cosines."""
    reach = 0.3 - 0.1 * np.exp(1j * crank)
    d = abs(reach)
    coupler = np.angle(reach) + np.arccos((0.3**2 + d**2 - 0.2**2) / (2 * 0.3 * d))
    return np.array([crank, coupler - crank, np.angle(0.3 * np.exp(1j * coupler) - reach)])


def slope(f, x, h=1e-3):
    return np.dot([1, -8, 8, -1], [f(x + k * h) for k in (-2, -1, 1, 2)]) / (12 * h)


def crank_torque(crank, speed, rate):
    """Lagrange's equation in the crank angle alone, with Pinocchio's energies of the open tree."""
    oracle = FreeOracle(FOUR_BAR)

    def inertia(x):
        return slope(by_hand, x) @ oracle.mass_matrix(by_hand(x)) @ slope(by_hand, x)

    weight = slope(lambda x: oracle(pin.computePotentialEnergy, by_hand(x)), crank)
    return inertia(crank) * rate + slope(inertia, crank) * speed**2 / 2 + weight


def moving(dyn, crank=1.0, speed=3.0):
    q = dyn.assemble([crank, *by_hand(crank)[1:] + 0.3], hold=["crank_joint"])
    return q, dyn.assemble_velocity(q, [speed, 0, 0], hold=["crank_joint"])


@pytest.mark.parametrize("crank", [0.0, 1.0, 2.5, 4.5])
def test_a_four_bar_is_the_one_worked_by_hand(four_bar, crank):
    q, qd = moving(four_bar, crank)
    assert_allclose([q, qd], [by_hand(crank), 3 * slope(by_hand, crank)], atol=1e-9)
    (u,) = four_bar.actuated_torque(q, qd, [5.0])
    assert u == pytest.approx(crank_torque(crank, 3.0, 5.0), abs=1e-8)
    assert four_bar.forward(q, qd, [u, 0, 0])[0] == pytest.approx(5.0, abs=1e-9)


@pytest.mark.parametrize("kind", ["hinge", "point"])
def test_redundant_constraints_change_no_motion(four_bar, kind):
    frames = [{"xyz": (x, 0, 0), "rpy": (np.pi / 2, 0, 0)} for x in (0.3, 0.2)]
    twice = FOUR_BAR.with_loop("coupler", "rocker", frames, kind).with_base(rpy=(0, 0, 0.7))
    (q, qd), tau, dyn = moving(four_bar), [0.3, 0, 0], twice.compile()
    assert_allclose(dyn.forward(q, qd, tau), four_bar.forward(q, qd, tau), atol=1e-9)
    shares = [force[-1] for force in dyn.constraint_forces(q, qd, tau).values()]
    assert sum(shares) == pytest.approx(four_bar.constraint_forces(q, qd, tau)["pin"][2])


def test_the_ridge_is_refined_away_near_a_singular_pose_too():
    solver = SemidefiniteSolver([[1.0, 0.0], [0.0, 1e-6]], [slice(None)], "float64")
    assert_allclose(solver.solve([1.0, 1e-6]), [1, 1], rtol=1e-11)


def test_the_pins_force_is_the_wrench_that_the_open_tree_needs(four_bar):
    (q, qd), tau = moving(four_bar), np.array([0.3, 0, 0])
    qdd, force = four_bar.forward(q, qd, tau), four_bar.constraint_forces(q, qd, tau)["pin"]
    arms = {"rocker": (0.2, force), "coupler": (0.3, -force)}
    wrenches = {
        link: [*np.cross(four_bar.pose(q, link)[:3, 0] * x, f), *f] for link, (x, f) in arms.items()
    }
    tree = FOUR_BAR.replace(loops=None).compile()
    assert_allclose(tree.inverse(q, qd, qdd, wrenches=wrenches), tau, atol=1e-10)
    loads = four_bar.joint_wrenches(q, qd, qdd)
    assert_allclose(loads, tree.joint_wrenches(q, qd, qdd, wrenches=wrenches), atol=1e-9)
    assert_allclose(-loads[:, 1], tau, atol=1e-10)  # A passive hinge carries no moment.


@pytest.mark.parametrize("kind", ["point", "weld"])
def test_spatial_loops_agree_with_pinocchios_constrained_dynamics(kind):
    tree = mixed_robot(0, joints=4)
    oracle, (q, qd, tau), kinematics = FreeOracle(tree), random_state(tree), tree.compile()
    shift = taming.Pose(xyz=(0.1, 0.2, -0.1), rpy=(0.3, 0.2, 0.1)).matrix()
    at = [shift, np.linalg.solve(kinematics.pose(q, "l5"), kinematics.pose(q, "l0") @ shift)]
    dyn = tree.with_loop("l0", "l5", at, kind, name="grip").compile()
    qd, frame = dyn.assemble_velocity(q, qd), oracle.model.frames[oracle.frame("l5")]
    size = pin.ContactType.CONTACT_3D if kind == "point" else pin.ContactType.CONTACT_6D
    place = frame.parentJoint, frame.placement * pin.SE3(at[1]), pin.LOCAL_WORLD_ALIGNED
    models = [pin.RigidConstraintModel(size, oracle.model, *place)]
    datas = [models[0].createData()]
    pin.initConstraintDynamics(oracle.model, oracle.data, models, datas)
    qdd = oracle(lambda *x: pin.constraintDynamics(*x, models, datas), q, qd, tau)
    assert_allclose(dyn.forward(q, qd, tau), oracle.P.T @ qdd, atol=1e-8)
    ours = dyn.constraint_forces(q, qd, tau)["grip"]
    assert_allclose(ours, np.roll(oracle.data.lambda_c, 3), atol=1e-8)
    nudged = tree.space.integrate(q, 0.3 * tau)
    assert (
        np.abs(dyn.constraint(nudged)).max()
        > 0.01
        > 1e-12
        > np.abs(dyn.constraint(dyn.assemble(nudged))).max()
    )


@pytest.mark.parametrize("method", ["euler", "rk4"])
def test_a_loop_does_not_drift_in_a_long_run(four_bar, method):
    _, q, _ = four_bar.rollout(
        FOUR_BAR.home, np.zeros(3), np.zeros((200_000, 3)), 5e-4, method=method
    )
    assert np.ptp(q[:, 0]) > 3
    assert np.abs(four_bar.constraint(q)).max() < 1e-10


@pytest.mark.parametrize(("method", "order"), [("euler", 1), ("rk4", 4)])
def test_a_loops_energy_error_falls_at_the_order_of_the_method(four_bar, method, order):
    errors = []
    for steps in (1000, 2000):
        _, q, qd = four_bar.rollout(
            FOUR_BAR.home, np.zeros(3), np.zeros((steps, 3)), 2 / steps, method=method
        )
        errors.append(np.ptp(four_bar.kinetic_energy(q, qd) + four_bar.potential_energy(q)))
    assert order - 0.2 < np.log2(errors[0] / errors[1]) < order + 1.2


def test_a_start_that_is_slightly_open_closes_without_a_kick():
    plant = taming.Plant(FOUR_BAR.with_gravity((0, 0, 0)).compile(), 1e-3)
    _, q, qd = plant.rollout(FOUR_BAR.home + 0.003, np.zeros(3), np.zeros((5, 1)))
    assert np.abs(plant.dynamics.constraint(q[-1])).max() < 1e-12
    assert np.abs(qd).max() < 1e-6


@pytest.mark.parametrize(("share", "sticks"), [(1.05, True), (0.95, False)])
def test_dry_friction_holds_a_loop_up_to_its_limit(share, sticks):
    crank = 2.5
    grip = share * abs(crank_torque(crank, 0, 0)) / np.abs(slope(by_hand, crank)).sum()
    plant = taming.Plant(FOUR_BAR.with_drives(coulomb=grip).compile(), 1e-3)
    q = plant.rollout(by_hand(crank), np.zeros(3), np.zeros((1000, 1))).q
    assert (np.ptp(q[:, 0]) < 1e-6) == sticks


def test_derivatives_of_a_loop_are_those_of_its_own_forward_and_step(four_bar):
    (q, qd), tau, plant = moving(four_bar), np.array([0.3, 0, 0]), taming.Plant(four_bar, 0.01)
    by_q = by_differences(lambda x: four_bar.forward(x, qd, tau), FOUR_BAR, q)
    assert_allclose(four_bar.forward_derivatives(q, qd, tau).by_q, by_q, atol=1e-6)
    assert_allclose(four_bar.forward_vjp(q, qd, tau, qd).by_q, qd @ by_q, atol=1e-5)
    A = by_differences(lambda x: np.concatenate(plant.step(x, qd, [0.3])), FOUR_BAR, q)
    assert_allclose(plant.linearize(q, qd, [0.3])[0][:, :3], A, atol=1e-7)


def test_assembly_finds_the_nearest_pose_and_leaves_a_stretched_one(four_bar):
    start = np.add(by_hand(1.0), [0.3, -0.2, 0.1])
    best = min(map(by_hand, np.linspace(0, 2, 20001)), key=lambda q: np.linalg.norm(q - start))
    both = four_bar.assemble([start, np.zeros(3)])
    assert_allclose(both[0], best, atol=2e-4)
    assert np.abs(four_bar.constraint(both)).max() < 1e-12


def test_a_loop_that_cannot_close_says_by_how_much():
    tree = FOUR_BAR.replace(loops=None)
    reaching = tree.with_loop("coupler", "rocker", ((0.3, 0, 0), (0.699, 0, 0))).compile()
    assert np.abs(reaching.constraint(reaching.assemble(FOUR_BAR.home))).max() < 1e-12
    short = tree.with_loop("coupler", "rocker", ((0.3, 0, 0), (0.725, 0, 0))).compile()
    with pytest.raises(taming.InputError, match="'coupler-rocker' is open by 25 mm"):
        short.assemble(FOUR_BAR.home)
    tilted = [{"xyz": (0.3, 0, 0), "rpy": (0.2, 0, 0)}, (0.2, 0, 0)]
    with pytest.raises(taming.InputError, match=r"open by .*°"):
        tree.with_loop("coupler", "rocker", tilted, "weld").compile().assemble(FOUR_BAR.home)


def test_velocities_that_would_open_a_loop_are_refused(four_bar):
    with pytest.raises(taming.InputError, match="would open a loop"):
        four_bar.assemble_velocity(FOUR_BAR.home, [1, 0, 0], hold=["crank_joint", "rocker_joint"])


def test_with_two_motors_the_torque_is_the_smallest_that_will_do(four_bar):
    both = FOUR_BAR.replace(
        joints=[*FOUR_BAR.joints[:2], FOUR_BAR.joints[2].replace(actuated=None)]
    )
    q, ratios = by_hand(1.0), slope(by_hand, 1.0)[[0, 2]]
    wanted = crank_torque(1.0, 0, 0) * ratios / (ratios @ ratios)
    assert_allclose(both.compile().actuated_torque(q, np.zeros(3), [0, 0]), wanted, atol=1e-6)


def test_accelerations_that_the_loop_rules_out_give_the_torque_for_the_nearest(four_bar):
    driven = FOUR_BAR.replace(joints=[x.replace(actuated=None) for x in FOUR_BAR.joints]).compile()
    (q, qd), along = moving(four_bar), slope(by_hand, 1.0)
    possible, ruled_out = driven.forward(q, qd, [1, 0, 0]), np.cross(along, [10, 0, 0])
    torques = driven.actuated_torque(q, qd, [possible, possible + ruled_out])
    assert_allclose(torques, [along / (along @ along)] * 2, atol=1e-6)


def test_the_closed_form_has_the_constraint_and_its_jacobian(four_bar):
    eq, q = FOUR_BAR.equations(), np.array([0.3, 0.8, -0.4])
    assert (eq.constraint.jacobian(eq.q) - eq.J).expand().is_zero_matrix
    assert_allclose(sympy.lambdify([eq.q], eq.J)(q), four_bar.constraint_jacobian(q), atol=1e-14)
    assert_allclose(sympy.lambdify([eq.q], eq.constraint)(by_hand(2.0)), 0, atol=1e-14)
    assert "Loop constraints" in eq.text()


def test_inverse_kinematics_of_a_delta_keeps_its_rods_at_their_length():
    dyn, target = DELTA.compile(), np.array([0.08, -0.05, -0.45])
    found = taming.inverse_kinematics(dyn, "effector", target)
    assert found.reached
    for i, angle in enumerate(found.q[DELTA.actuated_entries]):
        out = np.array([np.cos(2 * np.pi * i / 3), np.sin(2 * np.pi * i / 3), 0])
        elbow = (0.15 + 0.2 * np.cos(angle)) * out - [0, 0, 0.2 * np.sin(angle)]
        assert np.linalg.norm(target + 0.05 * out - elbow) == pytest.approx(0.45, abs=1e-8)
    assert not taming.inverse_kinematics(dyn, "effector", [0, 0, -0.7]).reached


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: FOUR_BAR.with_loop("coupler", "roker"), "'roker', which does not exist.*rocker"),
        (lambda: FOUR_BAR.with_loop("crank", "crank"), "no joint moves"),
        (lambda: FOUR_BAR.with_loop("crank", "rocker", kind="slot"), "kind"),
        (lambda: FOUR_BAR.with_passive(["crank"]), "no independent joint 'crank'"),
        (lambda: taming.load("acrobot").compile().constraint([0, 0]), "has no loop"),
    ],
)
def test_bad_loops_are_refused(make, words):
    with pytest.raises(taming.ModelError, match=words):
        make()


def test_locking_joints_leaves_what_remains_of_a_loop():
    assert FOUR_BAR.with_locked(["crank_joint"]).loops == FOUR_BAR.loops
    assert DELTA.with_locked(DELTA.joint_names[:3] + DELTA.joint_names[9:]).loops == DELTA.loops[1:]
    gear = {"name": "gear", "joint": "elbow", "leader": "shoulder", "coefficients": (0.1, 2.0)}
    geared = taming.load("acrobot").replace(loops=[gear])
    assert_allclose(geared.with_locked({"shoulder": 0.2}).compile().assemble([0]), [0.5])
    assert_allclose(geared.with_locked({"elbow": 0.5}).compile().assemble([0]), [0.2])
    assert geared.without_payload("lower").loops is None
    assert geared.with_locked({"shoulder": 0.2, "elbow": 0.5}).loops is None
    with pytest.raises(taming.ModelError, match=r"holds 'elbow' at 0\.5"):
        geared.with_locked({"shoulder": 0.2, "elbow": 0.6})
