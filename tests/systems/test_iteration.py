import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from taming.errors import InputError
from taming.systems.catalog.classics import henon, lorenz
from taming.systems.catalog.pendulums import driven_pendulum
from taming.systems.integration import integrate
from taming.systems.iteration import iterate, linearize
from taming.systems.system import Event, Jump, Map, Phase
from taming.systems.tangent import tangent


def flight(t, y, p):
    return [y[1], -p["g"] - p["drag"] * y[1]]


# From one apex to the next, over a floor that rises at the speed w. The second state adds up time.
BALL = Map(
    ["height", "clock"],
    Jump(lambda t, y, p: [y[0], 0.0, y[1]], requires={"underground": lambda t, y, p: y[0]}),
    Phase(
        lambda t, y, p: [*flight(t, y, p), 0.0],
        duration=5.0,
        until=Event(lambda t, y, p: y[0] - p["w"] * t, -1),
        fails={"too fast": Event(lambda t, y, p: y[1] + 20)},
    ),
    Jump(lambda t, y, p: [y[0], -p["e"] * y[1], y[2] + t]),
    Phase(lambda t, y, p: [*flight(t, y, p), 1.0], 5.0, until=Event(lambda t, y, p: y[1], -1)),
    Jump(lambda t, y, p: [y[0], y[2]]),
    parameters={"g": 10, "e": 0.8, "w": 0, "drag": 0},
)


def differences(system, y0, steps, wrt, h=1e-6):
    def final(y, **changes):
        return iterate(system.with_parameters(**changes), y, steps, tol=1e-14).final

    y0, p = np.array(y0, float), system.parameters
    columns = [final(y0 + h * e) - final(y0 - h * e) for e in np.eye(len(y0))]
    columns += [final(y0, **{x: p[x] + h}) - final(y0, **{x: p[x] - h}) for x in wrt]
    return np.transpose(columns) / (2 * h)


def test_the_henon_map_is_its_recurrence():
    orbit = [(0.1, 0.2)]
    for _ in range(12):
        x, y = orbit[-1]
        orbit.append((1 - 1.4 * x * x + y, 0.3 * x))

    assert_allclose(iterate(henon(), orbit[0], 12, keep=12).states, orbit[1:])
    assert_allclose(iterate(henon(), orbit[0], 12, keep=3, every=5).states, orbit[2::5])
    assert_array_equal(iterate(henon(), orbit[0], 0).final, orbit[0])


def test_a_ball_bounces_as_the_textbook_says():
    run = iterate(BALL, [5, 0], 4, keep=4)

    assert_allclose(run.states[:, 0], 5 * 0.64 ** np.arange(1, 5), rtol=1e-13)
    assert_allclose(run.states[:, 1], np.cumsum(1.8 * 0.8 ** np.arange(4)), rtol=1e-13)


def test_each_failure_has_its_reason_and_the_steps_survived():
    y0 = [[1, 0], [-1, 0], [30, 0], [1, 0], [np.nan, 0], [1, 0]]
    parameters = {"g": [10, 10, 10, 0.01, 10, 10], "e": [0.8] * 5 + [2]}

    run = iterate(BALL, y0, 5, keep=5, parameters=parameters)

    reasons = ["completed", "underground", "too fast", "no event", "invalid start", "too fast"]
    assert list(run.report.reason) == reasons
    assert list(run.report.t) == [5, 0, 0, 0, 0, 3]
    assert_allclose(run.states[5, :, 0], [4, 16, 64, np.nan, np.nan])
    assert np.isnan(run.final[1:]).all()
    assert iterate(henon(), [9, 9], 100).report.status == "diverged"


def test_many_steps_at_once_give_the_bits_of_single_steps():
    system = BALL.with_parameters(drag=0.3, w=0.1)
    y = y0 = np.column_stack([np.linspace(1, 9, 23), np.zeros(23)])
    for _ in range(3):
        y = iterate(system, y[::-1]).final[::-1]

    assert_array_equal(iterate(system, y0, 3).final, y)


@pytest.mark.parametrize(
    ("system", "y0", "wrt"),
    [
        (henon(), [0.1, 0.2], ["a", "b"]),
        (BALL.with_parameters(drag=0.3, w=0.2), [3, 0], ["g", "e", "w", "drag"]),
        (driven_pendulum(gamma=0.5).stroboscopic(), [0.3, 0.1], ["gamma", "Omega"]),
        (lorenz().return_map(lorenz().crossing("z", 27, -1)), [13, 9, 26], ["rho"]),
    ],
)
def test_derivatives_match_finite_differences(system, y0, wrt):
    result = linearize(system, y0, 2, wrt=wrt)

    expected = differences(system, y0, 2, wrt)
    assert_allclose(np.hstack([result.jacobian, result.sensitivity]), expected, 1e-6, 1e-6)
    assert_allclose(result.final, iterate(system, y0, 2).final, atol=1e-9)


def test_the_tangent_map_can_be_differentiated_again():
    second = linearize(tangent(henon(), vectors=1), [0.1, 0.2, 1, 0]).jacobian

    assert second[2, 0] == pytest.approx(-2.8)


def test_a_stroboscopic_map_samples_its_flow():
    flow = driven_pendulum(gamma=0.9, Omega=5.0)

    strobed = iterate(flow.stroboscopic(), [0.3, 0], 3, keep=3).states

    assert_allclose(strobed, integrate(flow, [0.3, 0], np.arange(1, 4) * 2 * np.pi / 5).states)


def test_a_return_map_never_returns_the_crossing_that_it_starts_on():
    flow = lorenz()

    states = iterate(flow.return_map(flow.crossing("z", 27.1)), [1, 1, 1], 300, keep=300).states

    assert_allclose(states[:, 2], 27.1, rtol=1e-14)
    assert np.abs(np.diff(states[:, 0])).min() > 1e-6


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: iterate(henon(), [0, 0], 2, keep=3), "Cannot keep 3"),
        (lambda: iterate(henon(), [0, 0], 1.5), "whole number"),
        (lambda: iterate(lorenz(), [0, 0, 0]), "stroboscopic"),
        (lambda: linearize(henon(), [0, 0], wrt=["c"]), "No parameter is called 'c'"),
        (lambda: Map(["x"], Jump(lambda t, y, p: [1, 2])), "last stage must give"),
        (lambda: Map(["x"], lambda t, y, p: y), "Jumps and Phases"),
        (lambda: Map(["x", "x"], Jump(lambda t, y, p: y)), "more than one"),
        (lambda: lorenz().stroboscopic(), "no period"),
        (lambda: lorenz().stroboscopic(-1), "must be a positive number"),
    ],
)
def test_bad_maps_and_arguments_are_named(call, message):
    with pytest.raises(InputError, match=message):
        call()
