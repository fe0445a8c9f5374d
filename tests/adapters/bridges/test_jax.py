import subprocess
import sys

import jax
import jax.numpy as jnp
import numpy as np
import pinocchio as pin
import pytest
from jax.test_util import check_grads
from numpy.testing import assert_allclose, assert_array_equal

import taming
from taming import InputError, to_jax
from taming.adapters.bridges.jax import JaxDynamics
from taming.dynamics.quantities import EXPORTED, input_size
from tests.free_robots import solid
from tests.robots import Oracle, random_robot

CART = taming.load("cart-pole").with_symbols({"pole.mass": "m"}).compile().with_parameters(m=0.2)
TRACED = to_jax(CART)
METHODS = [name for name in vars(JaxDynamics) if not name.startswith("_")]


@pytest.fixture(autouse=True)
def _double_precision():
    with jax.enable_x64(True):
        yield


def states(*shape, seed=0):
    return np.random.default_rng(seed).uniform(-1, 1, shape)


def exported(robot, *functions, **options):
    module = {}
    exec(taming.WorkflowFacade(robot).export(format="jax", functions=functions, **options), module)
    return module


@pytest.mark.parametrize("name", METHODS)
def test_each_method_is_that_of_dynamics(name):
    given = [states(3, input_size(CART.robot, x), seed=len(x)) for x in EXPORTED[name].inputs]
    given += ["tip"] * EXPORTED[name].of_link
    result, wanted = (getattr(x, name)(*given, parameters={"m": [1, 2, 3]}) for x in (TRACED, CART))
    assert isinstance(result, jax.Array) and result.shape == wanted.shape
    assert_allclose(result, wanted, atol=1e-13)


@pytest.mark.parametrize("jacobian", [jax.jacfwd, jax.jacrev])
@pytest.mark.parametrize("dtype, tolerance", [("float64", 1e-10), ("float32", 2e-4)])
def test_batched_derivatives_are_pinocchio_s(jacobian, dtype, tolerance):
    robot = taming.load("ur5")
    oracle, dyn, x = Oracle(robot), to_jax(robot.compile()), states(3, 5, robot.space.nv)
    with jax.enable_x64(dtype == "float64"):
        found = jax.jit(jax.vmap(jacobian(dyn.forward, (0, 1, 2))))(*x)
    for row, (q, qd, tau) in enumerate(x.swapaxes(0, 1)):
        A = oracle.A
        wanted = pin.computeABADerivatives(oracle.model, oracle.data, oracle._q(q), A @ qd, A @ tau)
        for ours, theirs in zip(found, wanted, strict=True):
            assert ours.dtype == dtype
            assert_allclose(ours[row], A.T @ theirs @ A, atol=tolerance * np.abs(theirs).max())


def test_parameters_and_wrenches_have_first_and_second_derivatives():
    def qdd(q, m, w):
        return TRACED.forward(q, q, q, parameters={"m": m}, wrenches={"tip": w})

    q, m, w = states(3, 2), np.array([[0.4], [0.9]]), states(6)
    wanted = CART.forward(q, q, q, parameters={"m": m}, wrenches={"tip": w})
    assert_allclose(qdd(q, m, w), wanted, atol=1e-13)
    check_grads(qdd, (q, m, w), order=2, eps=1e-6)


def test_the_hessian_of_the_kinetic_energy_is_the_mass_matrix():
    q, qd = states(2, 2)
    assert_allclose(jax.hessian(TRACED.kinetic_energy, 1)(q, qd), CART.mass_matrix(q), atol=1e-14)


def test_vmap_takes_any_axis_and_empty_batches():
    q, m = states(2, 4), np.array([0.1, 0.2, 0.3])
    inner = jax.vmap(lambda q, m: TRACED.gravity(q, parameters={"m": m}), (1, None))
    both = jax.jit(jax.vmap(inner, (None, 0)))
    assert_allclose(both(q, m), CART.gravity(q.T, parameters={"m": m[:, None]}))
    assert both(q, m[:0]).shape == (0, 4, 2)


def test_the_state_sets_the_precision_so_that_a_scan_keeps_its_type():
    q = np.ones(2, "float32")
    assert TRACED.inverse(q, q, np.ones(2), parameters={"m": np.float64(1)}).dtype == "float32"
    assert TRACED.gravity([0, 1]).dtype == "float64"


@pytest.mark.parametrize("coulomb", [0.0, 0.05])
def test_a_scan_is_a_rollout_and_its_gradient_is_the_chain_of_linearisations(coulomb):
    plant = taming.Plant(CART.robot.with_drives(coulomb=coulomb).compile(), 0.02)
    step, u, (q0, qd0) = to_jax(plant).step, 25 * states(12, 1), states(2, 2)

    def last(u):
        return jnp.hstack(jax.lax.scan(lambda x, u: (step(*x, u), None), (q0, qd0), u)[0])

    _, q, qd = plant.rollout(q0, qd0, u)
    assert_allclose(jax.jit(last)(u), [*q[-1], *qd[-1]], atol=1e-13)
    wanted, later = [], np.eye(4)
    for A, B in reversed(list(zip(*plant.linearize(q[:-1], qd[:-1], u), strict=True))):
        wanted, later = [later @ B, *wanted], later @ A
    for jacobian in (jax.jacfwd, jax.jacrev):
        assert_allclose(jax.jit(jacobian(last))(u), np.stack(wanted, 1), atol=1e-12)


def test_the_gradient_by_friction_passes_through_contact():
    """A sliding ball loses μ g of speed a second."""
    world = taming.World([taming.Plane(friction="mu")])
    plant = to_jax(taming.Plant(solid("sphere", 0.1).compile(), 0.01, world=world))
    start = np.array([0, 0, 0.1, 1, 0, 0, 0]), np.array([0, 0, 0, 5.0, 0, 0])

    def distance(mu):
        def step(x, _):
            return plant.step(*x, jnp.zeros(0), parameters={"mu": mu}), None

        return jax.lax.scan(step, start, length=10)[0][0][0]

    wanted = -9.81 * 0.01**2 * sum(range(11))
    for derivative in (jax.grad, jax.jacfwd):
        assert_allclose(jax.jit(derivative(distance))(0.3), wanted, rtol=1e-5)
    with pytest.raises(InputError, match="first derivatives only"):
        jax.hessian(distance)(0.3)


def test_a_step_with_a_closed_loop_has_derivatives():
    dyn = taming.load("four-bar").compile()
    plant, q = taming.Plant(dyn, 0.01), dyn.assemble(dyn.robot.home)
    qd, u = dyn.assemble_velocity(q, np.ones(len(q))), np.full(1, 0.1)
    by_u = jax.jacrev(lambda u: jnp.hstack(to_jax(plant).step(q, qd, u)))(u)
    assert_allclose(by_u, plant.linearize(q, qd, u)[1], atol=1e-10)


def test_a_singular_row_is_nan_and_leaves_the_others_alone():
    q, m = states(2), np.array([0.2, -1.0])
    pure = exported(CART.formulation.robot, "forward")["forward"]
    for qdd in (TRACED.forward(q, q, q, parameters={"m": m}), pure(q, q, q, m[:, None])):
        assert_allclose(qdd, [CART.forward(q, q, q), [np.nan] * 2])


@pytest.mark.parametrize(
    "call",
    [
        lambda x: CART.gravity(x),
        lambda x: CART.pose([x[0], 0.0], "tip"),
        lambda x: CART.gravity([0, 0], parameters={"m": x[0]}),
        lambda x: CART.inverse([0, 0], [0, 0], [0, 0], wrenches={"tip": jnp.tile(x, 3)}),
        lambda x: taming.Plant(CART, 0.01).step([0, 0], x, [0]),
        lambda x: taming.Plant(CART, 0.01).rollout([0, 0], [0, 0], x[:, None]),
        lambda x: taming.Plant(CART, 0.01).linearize(x, x, [0]),
    ],
)
@pytest.mark.parametrize("transform", [jax.jit, jax.jacrev])
def test_a_tracer_in_a_plain_kernel_is_sent_to_the_bridge(call, transform):
    with pytest.raises(InputError, match=r"taming\.to_jax"):
        transform(call)(jnp.ones(2))


def test_a_plain_kernel_takes_an_array_of_jax_that_is_not_traced():
    assert_array_equal(CART.gravity(jnp.ones(2)), CART.gravity([1, 1]))


@pytest.mark.parametrize(
    "call, message",
    [
        (lambda: to_jax(CART.robot), r"robot\.compile\(\)"),
        (lambda: TRACED.gravity(jnp.ones(3)), r"q must have shape .*2"),
        (lambda: TRACED.gravity(1.0), r"q must have shape .*2"),
        (lambda: TRACED.gravity(jnp.ones(2, complex)), "complex"),
        (lambda: TRACED.gravity(np.array(["a", "b"])), "q must"),
        (lambda: TRACED.passive(jnp.ones((3, 2)), jnp.ones((4, 2))), "qd"),
        (lambda: TRACED.gravity([0, 0], parameters={"n": 1}), "no symbol 'n'"),
        (lambda: TRACED.pose([0, 0], "top"), "tip"),
        (lambda: TRACED.jacobian([0, 0], "tip", "body"), "world"),
        (lambda: TRACED.inverse(*states(3, 2), wrenches={"tip": [1, 2, 3]}), r"wrenches\['tip'\]"),
    ],
)
def test_bad_input_says_what_is_wrong(call, message):
    with pytest.raises(taming.TamingError, match=message):
        call()


def test_only_the_export_can_be_lowered_for_an_accelerator():
    def lowered(function, *arguments):
        return jax.jit(function).trace(*arguments).lower(lowering_platforms=("cuda",)).as_text()

    with pytest.raises(InputError, match='format="jax"'):
        lowered(TRACED.gravity, jnp.ones(2))
    assert "custom_call" not in lowered(exported(CART.robot, "gravity")["gravity"], jnp.ones(2))


@pytest.mark.parametrize("dtype, tolerance", [("float64", 1e-12), ("float32", 1e-4)])
def test_the_export_agrees_with_pinocchio_and_broadcasts(dtype, tolerance):
    robot = random_robot(1, joints=3, branches=False)
    oracle, module = Oracle(robot), exported(robot, "inverse", "mass_matrix")
    q, (qd, qdd) = states(4, robot.space.nv), states(2, robot.space.nv, seed=1)
    tau = module["inverse"](*(x.astype(dtype) for x in (q, qd, qdd)))
    assert tau.dtype == dtype
    assert_allclose(tau, [oracle.inverse(x, qd, qdd) for x in q], atol=tolerance)
    M = module["mass_matrix"](q[0].astype(dtype))
    assert_allclose(M, oracle.mass_matrix(q[0]), atol=tolerance)
    with pytest.raises(ValueError, match="q must have shape"):
        module["mass_matrix"](q[0, 1:])


def test_the_export_s_gradient_of_the_potential_energy_is_gravity():
    energy, q = exported(CART.robot, "potential_energy")["potential_energy"], states(3, 2)
    assert_allclose(jax.vmap(jax.grad(energy))(q), CART.gravity(q), atol=1e-14)


def test_neither_library_is_loaded_before_its_bridge_is_called():
    script = """if True:
        import sys, taming
        taming.to_jax, taming.to_gymnasium
        taming.WorkflowFacade(taming.load("cart-pole")).export(format="jax")
        assert not {"jax", "gymnasium"} & sys.modules.keys()"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_without_jax_the_error_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "jax", None)
    with pytest.raises(ImportError, match=r"\[jax\]"):
        to_jax(CART)
