"""Hybrid systems, against closed forms, finite differences and SciPy."""

import pickle

import numpy as np
import pytest
import sympy as sp
from numpy.testing import assert_allclose, assert_array_equal
from scipy.integrate import solve_ivp

import taming
from taming import Event, Hybrid, InputError, Jump, Map, Phase, Transition, integrate, iterate

FLIGHT = {"flight": {"x": "v", "v": "-g"}}
VALUES = {"g": 9.81, "e": 0.8, "floor": 0.0}
DROP = np.sqrt(2 / 9.81)
BALL = Hybrid(
    FLIGHT,
    [
        Transition(
            "flight", "flight", "x < floor", {"v": "-e*v"}, name="bounce", fixes={"x": "floor"}
        )
    ],
    parameters=VALUES,
    observables={"energy": "v^2/2 + g*x"},
)
# A block on a spring, on a belt that moves at unit speed. u is its speed over the belt's.
STICK_SLIP = Hybrid(
    {"stick": {"x": 1}, "slip": {"x": "1 + u", "u": "kinetic - x"}},
    [
        Transition("stick", "slip", "x > static", name="release", fixes={"x": "static"}),
        Transition("slip", "stick", "u > 0", {"u": 0}, when="-static < x < static"),
    ],
    parameters={"static": 2.0, "kinetic": 1.0},
)
IMPACTS = Hybrid(
    {"free": {"x": "v", "v": "-x + cos(w*t)"}},
    [Transition("free", "free", "x < wall", {"v": "-e*v"}, name="impact")],
    parameters={"w": 2.8, "e": 0.8, "wall": 0.0},
    period="2*pi/w",
)


def test_a_ball_bounces_when_and_as_it_should():
    run = integrate(BALL, [1, 0], np.linspace(0, 2, 9))
    log = run.transitions
    assert_allclose(log.t, DROP * np.array([1, 2.6, 3.88]))
    assert_allclose(log.after[:, 1], 9.81 * DROP * 0.8 ** np.arange(1, 4))
    assert_allclose(log.before[:, 1], -log.after[:, 1] / 0.8)
    assert log.name.tolist() == ["bounce"] * 3 and "before_v" in log.columns()
    bounces = np.searchsorted(log.t, run.t)
    assert_allclose(run.energy, 9.81 * 0.64**bounces)
    assert run.report.energy_error < 1e-12


@pytest.mark.parametrize("floor", [0, 1, -1000])
def test_a_ball_stops_at_its_zeno_time(floor):
    e = np.array([0, 0.01, 0.5, 0.8, 0.99, 1])
    run = integrate(BALL, [floor + 1, 0], [200], parameters={"e": e, "floor": floor})
    assert run.report.reason.tolist() == ["Zeno"] * 5 + ["completed"]
    assert_allclose(run.report.t[:5], DROP * (1 + e[:5]) / (1 - e[:5]), rtol=1e-4)
    assert_allclose(run.final[:5, 0], floor, atol=1e-8)
    assert np.isnan(run.states[:5]).all()


def test_a_start_on_the_floor_does_not_sink_through_it():
    run = integrate(BALL, [[0, 0], [0, -1], [0, 1]], [0.1])
    assert run.report.reason.tolist() == ["Zeno", "completed", "completed"]
    assert_allclose(run.final[1:, 1], [0.8 - 0.981, 1 - 0.981])


def test_a_relay_that_would_slide_stops_there():
    relay = Hybrid(
        {"down": {"x": -1}, "up": {"x": 2}},
        [Transition("down", "up", "x < 0.3"), Transition("up", "down", "x > 0.3")],
    )
    report = integrate(relay, relay.state("down", x=1), [5]).report
    assert report.reason == "Zeno" and report.t == pytest.approx(0.7)


def test_simultaneous_transitions_are_each_taken_once():
    pair = Hybrid(
        {"only": {"a": "u", "u": -1, "b": "v", "v": -1, "n": 0, "m": 0}},
        [
            Transition("only", "only", "a < 0", {"u": "-u"}, name="of a"),
            Transition("only", "only", "b < 0", {"v": "-v"}, name="of b"),
            Transition("only", "only", "sin(t) < 0", {"n": "n + 1"}, name="of n"),
            Transition("only", "only", "sin(t) < 0", {"m": "m + 1"}, name="of m"),
        ],
    )
    run = integrate(pair, pair.state(a=0.5, b=0.5), [20])
    assert_allclose(run.final, [0.5, 0, 0.5, 0, 3, 3], atol=1e-9)


def test_stick_and_slip_have_their_closed_form():
    """The block slips on a circle about (kinetic, -1) in the plane (x, u), then rides the belt."""
    kinetic = np.random.default_rng(0).uniform(0.1, 1.9, 200)
    found = taming.poincare(
        STICK_SLIP, STICK_SLIP.state(), 99, "release", crossings=3, parameters={"kinetic": kinetic}
    )
    gap = 2 - kinetic
    period = 2 * np.pi - 2 * np.arctan(gap) + 2 * gap
    assert_allclose(found.t.reshape(-1, 3), 2 + period[:, None] * np.arange(3))
    assert (found["mode"] == STICK_SLIP.modes.index("slip")).all()


def test_leaving_along_the_tangent_is_no_crossing():
    """With one coefficient of friction, the block starts to slip with no acceleration at all."""
    dragged = Hybrid(
        {"stick": {"x": 0, "v": 0}, "slip": {"x": "v", "v": "0.3*t - mu"}},
        [Transition("stick", "slip", "0.3*t > mu"), Transition("slip", "stick", "v < 0")],
        parameters={"mu": 1},
    )
    mu = np.random.default_rng(0).uniform(0.1, 2, 300)
    run = integrate(dragged, dragged.state(), [10], parameters={"mu": mu})
    assert_allclose(run.final[:, 1], 0.15 * (10 - mu / 0.3) ** 2)


def test_text_sympy_and_functions_give_the_same_ball():
    x, v, e = sp.symbols("x v e")
    flow = taming.from_lagrangian("x_dot^2/2 - 9.81*x", ["x"])
    balls = [
        ({x: v, v: -9.81}, x <= 0, {v: -e * v}, sp.And(v < 0, x < 1)),
        (flow, "0 >= x", {"x_dot": "-e*x_dot"}, "x_dot < 0 and x < 1"),
        (flow, lambda t, y, p: y[0] < 0, lambda t, y, p: [0, -0.8 * y[1]], lambda t, y, p: -y[1]),
        (flow, flow.crossing("x", 0, -1), {"x_dot": lambda t, y, p: -p["e"] * y[1]}, None),
    ]
    for mode, guard, reset, when in balls:
        bounce = Transition("air", "air", guard, reset, when=when)
        ball = pickle.loads(pickle.dumps(Hybrid({"air": mode}, [bounce], parameters={e: 0.8})))
        assert_allclose(integrate(ball, [1, 0], [2]).final, integrate(BALL, [1, 0], [2]).final)


def test_side_conditions_requirements_and_endings():
    table = Hybrid(
        {"air": {"x": 1, "y": "v", "v": -9.81}},
        [
            Transition(
                "air", "air", "y < 0", {"v": "-v"}, when="x < 2", requires={"broke": "v > -6"}
            ),
            Transition(None, None, "y < -1", name="off the edge"),
        ],
    )
    run = integrate(table, table.state(y=[1, 2]), [10])
    assert run.report.reason.tolist() == ["off the edge", "broke"]
    assert run.transitions.run.tolist() == [0, 0]
    assert_allclose(run.final[1, 1:], [0, -np.sqrt(4 * 9.81)], atol=1e-12)


def test_an_impact_oscillator_agrees_with_scipy():
    def wall(t, y):
        return y[0]

    wall.terminal, wall.direction = True, -1
    t, y, end = 0, [0.5, 0], 5 * 2 * np.pi / 2.8
    while t < end:
        options = {"events": wall, "rtol": 1e-12, "atol": 1e-12}
        leg = solve_ivp(
            lambda t, y: [y[1], np.cos(2.8 * t) - y[0]], (t, end), y, "DOP853", **options
        )
        t, y = leg.t[-1], [1e-300, -0.8 * leg.y[1, -1]]
    assert_allclose(integrate(IMPACTS, [0.5, 0], [end]).final, leg.y[:, -1], atol=1e-8)
    assert_allclose(iterate(IMPACTS.stroboscopic(), [0.5, 0], 5).final, leg.y[:, -1], atol=1e-8)


def test_derivatives_through_impacts_match_finite_differences():
    step, y0, h = IMPACTS.stroboscopic(), np.array([0.5, 0.1]), 1e-6
    exact = taming.linearize(step, y0, 3, wrt=list(step.parameters))
    moved = iterate(step, y0 + h * np.vstack([np.eye(2), -np.eye(2)]), 3).final
    assert_allclose(exact.jacobian, (moved[:2] - moved[2:]).T / (2 * h), atol=1e-5)
    for column, (name, value) in zip(exact.sensitivity.T, step.parameters.items(), strict=True):
        ends = iterate(step, y0, 3, parameters={name: [value + h, value - h]}).final
        assert_allclose(column, (ends[0] - ends[1]) / (2 * h), atol=1e-5)


def test_the_exponents_sum_to_what_the_impacts_dissipate():
    """An impact shrinks areas by e², and nothing else does."""
    end = 200 * 2 * np.pi / 2.0
    calm = IMPACTS.with_parameters(w=2.0)
    impacts = len(integrate(calm, [0.5, 0], [end]).transitions)
    shrinking = 2 * np.log(0.8) * impacts
    assert taming.lyapunov(calm, [0.5, 0], end).exponents.sum() * end == pytest.approx(shrinking)
    per_step = taming.lyapunov(calm.stroboscopic(), [0.5, 0], 200).exponents
    assert per_step.sum() * 200 == pytest.approx(shrinking)


def test_return_maps_at_a_transition_and_at_a_surface():
    reduced = BALL.return_map("bounce")
    step = taming.linearize(reduced, [3.0], wrt=["e"])
    assert reduced.states == ("v",)
    assert_allclose([step.final[0], step.jacobian[0, 0], step.sensitivity[0, 0]], [2.4, 0.8, 3])
    assert_allclose(BALL.state_after("bounce", [[3], [4]]), [[0, 3], [0, 4]])
    assert iterate(reduced, [3.0], 1000).report.reason == "Zeno"

    apex = taming.linearize(BALL.return_map(BALL.crossing("v", 0, -1)), [1, 0])
    assert_allclose([apex.final[0], apex.jacobian[0, 0]], 0.64)
    diagram = taming.bifurcation(BALL, "e", [0.5, 1], [1, 0], transient=1, keep=1, section="bounce")
    assert_allclose(diagram.states[:, 0, 1], 9.81 * DROP * np.array([0.25, 1]))


def test_a_rimless_wheel_rolls_at_its_known_speed_or_rocks_to_rest():
    slope, half = 0.08, np.pi / 8
    behind, ahead, slowed = slope - half, slope + half, {"a_dot": f"a_dot*{np.cos(2 * half)}"}
    wheel = Hybrid(
        {"roll": taming.from_lagrangian("a_dot^2/2 - 9.81*cos(a)", ["a"])},
        [
            Transition("roll", "roll", f"a > {ahead}", slowed | {"a": behind}, name="on"),
            Transition("roll", "roll", f"a < {behind}", slowed | {"a": ahead}, name="back"),
        ],
    )
    found = taming.poincare(wheel, [[behind, 2], [behind, 0.5]], 60, "on")
    speed = np.sqrt(4 * 9.81 * np.sin(half) * np.sin(slope)) / np.tan(2 * half)
    assert found["a_dot"][found.run == 0][-1] == pytest.approx(speed)
    assert found.report.reason.tolist() == ["completed", "Zeno"]


def test_a_mode_for_resting_takes_a_ball_past_its_zeno_time():
    ball = Hybrid(
        {"air": {"x": "v", "v": -9.81}, "rest": {}},
        [
            Transition("air", "rest", "x < 0", {"v": 0}, when="v > -1e-3"),
            Transition("air", "air", "x < 0", {"v": "-0.8*v"}),
        ],
    )
    assert_allclose(integrate(ball, ball.state(x=1), [10]).states, [[0, 0, 1]], atol=1e-12)


def test_a_run_does_not_depend_on_the_modes_of_its_neighbours():
    starts = np.vstack(
        [STICK_SLIP.state(mode, x=[0, 0.5, 1.5], u=-0.1) for mode in ("stick", "slip")]
    )
    together = integrate(STICK_SLIP, starts, [30]).final
    assert_array_equal(together, [integrate(STICK_SLIP, y0, [30]).final for y0 in starts])


def test_a_map_with_phases_has_a_time_history():
    ground = Event(lambda t, y, p: y[0], -1)
    ball = Map(
        ["height"],
        Jump(lambda t, y, p: [y[0], 0], requires={"too low": lambda t, y, p: y[0] - 0.3}),
        Phase(lambda t, y, p: [y[1], -9.81], 1, until=ground),
        Jump(lambda t, y, p: [0, -0.8 * y[1]]),
        Phase(lambda t, y, p: [y[1], -9.81], 1, until=Event(lambda t, y, p: y[1], -1)),
        Jump(lambda t, y, p: [y[0]]),
    )
    t, starts = np.linspace(0, 1.9, 20), [[1], [0.2], [9]]
    run = integrate(ball, starts, t)
    assert_allclose(run["y1"][0], integrate(BALL, [1, 0], t)["x"], atol=1e-12)
    assert_allclose(np.unique(run["height"][0]), [0.64**2, 0.64, 1])
    assert_array_equal(
        integrate(ball, starts, [9]).report.reason, iterate(ball, starts, 9).report.reason
    )


def test_the_history_of_a_stroboscopic_map_is_that_of_its_flow():
    flow, t = taming.driven_pendulum(), np.linspace(0, 3.3, 12)
    run = integrate(flow.stroboscopic(), [0.1, 0], t)
    assert_allclose(run["y1"], integrate(flow, [0.1, 0], t)["theta"], atol=1e-8)


@pytest.mark.parametrize(
    ("transition", "message"),
    [
        (Transition("fligth", "flight", "x < 0"), "Did you mean 'flight'"),
        (Transition("flight", "flight", "x"), "'flight to flight'.*no inequality"),
        (Transition("flight", "flight", "x == 0"), "no inequality"),
        (Transition("flight", "flight", "x < 0 and v < 0"), "further conditions in `when`"),
        (Transition("flight", "flight", lambda t, y, p: y[0]), "one inequality"),
        (Transition("flight", "flight", lambda t, y, p: (y[0] < 0) | (y[1] < 0)), "one inequality"),
        (Transition("flight", "flight", "z < 0"), "'z' is neither"),
        (Transition("flight", "flight", "x < 0", {"w": 0}), "no state 'w'"),
        (Transition("flight", "flight", "x < 0", lambda t, y, p: [0]), "must give 2"),
        (Transition("flight", None, "x < 0", {"v": 0}), "ends the run"),
        (Transition("flight", "flight", "x < 0", name="x"), "name is taken"),
        (("flight", "flight", "x < 0"), "list of Transitions"),
    ],
)
def test_a_bad_transition_is_named(transition, message):
    with pytest.raises(InputError, match=message):
        Hybrid(FLIGHT, [transition], parameters=VALUES)


def test_what_a_hybrid_system_cannot_do_is_refused():
    soft, hard = (taming.from_equations({"x": "-k*x"}, parameters={"k": k}) for k in (1, 2))
    with pytest.raises(InputError, match="k is 1 in one mode and 2 in another"):
        Hybrid({"soft": soft, "hard": hard}, [])
    with pytest.raises(InputError, match="states are x, u, mode"):
        integrate(STICK_SLIP, [0, 0], [1])
    with pytest.raises(InputError, match="transitions are: bounce"):
        taming.poincare(BALL, [1, 0], 1, "bonce")
    with pytest.raises(InputError, match=r"return_map\('bounce'\)"):
        iterate(BALL, [1, 0])
    with pytest.raises(InputError, match="cannot run backward"):
        integrate(BALL, [1, 0], [-1])
    with pytest.raises(InputError, match="driven system has no return map"):
        IMPACTS.return_map("impact")
    with pytest.raises(InputError, match="do not repeat"):
        Hybrid(FLIGHT, [Transition(None, "flight", "x < sin(t)")], parameters=VALUES, period=1)
    with pytest.raises(InputError, match="no value and no direction"):
        taming.poincare(BALL, [1, 0], 1, "bounce", direction="down")


def test_the_analyses_of_smooth_flows_refuse_a_hybrid_system():
    with pytest.raises(InputError, match="takes a smooth flow"):
        taming.equilibria(BALL, [(-1, 1), (-1, 1)])


# A driven oscillator with a second spring beyond a gap. At this force it never gets there.
GAP = Hybrid(
    {
        "free": {"x": "v", "v": "-x - 0.2*v + 0.3*cos(2*t)"},
        "contact": {"x": "v", "v": "-x - 9*(x - 1) - 0.2*v + 0.3*cos(2*t)"},
    },
    [Transition("free", "contact", "x > 1"), Transition("contact", "free", "x < 1")],
    period="pi",
)


def test_the_number_of_the_mode_is_no_neutral_direction():
    step = GAP.stroboscopic()
    (orbit,) = taming.fixed_points(step, [(-0.5, 0.5), (-0.5, 0.5), (-0.4, 0.4)], seeds=16)
    assert orbit.stable and orbit.state[2] == 0
    assert_allclose(abs(orbit.multipliers), [np.exp(-0.1 * np.pi)] * 2 + [0], atol=1e-9)
    for system, span, unit in (GAP, 600, 1), (step, 200, np.pi):
        exponents = taming.lyapunov(system, GAP.state(), span).exponents / unit
        assert exponents.tolist() == pytest.approx([-0.1, -0.1], abs=2e-3)


def test_a_cycle_within_one_mode_is_found_once_on_a_section():
    hopf = {"x": "x - y - x*(x^2 + y^2)", "y": "x + y - y*(x^2 + y^2)"}
    system = Hybrid({"inside": hopf, "outside": {"x": 1}}, [Transition(None, "outside", "x > 5")])
    step = system.return_map(system.crossing("y"))
    (orbit,) = taming.fixed_points(step, [(0.5, 1.5), (-0.1, 0.1), (-0.4, 0.4)], seeds=16)
    assert_allclose(orbit.state, [1, 0, 0], atol=1e-9)
    assert_allclose(abs(orbit.multipliers), [np.exp(-4 * np.pi), 0, 0], atol=1e-9)


@pytest.mark.parametrize("mode", [-1, 0.5, 2])
def test_a_start_in_no_mode_is_refused(mode):
    with pytest.raises(InputError, match=f"mode {mode}. Give 0 for 'stick', 1 for 'slip'"):
        integrate(STICK_SLIP, [[0, 0, 1], [0, 0, mode]], [1])


def test_a_run_that_a_transition_ends_has_not_flipped():
    wall = Transition("swing", None, "theta < -0.5", name="wall")
    flips = taming.time_to_flip(Hybrid({"swing": taming.pendulum()}, [wall]), [[1, 0], [1, 9]], 9)
    assert flips.report.reason.tolist() == ["wall", "theta flipped"]
    assert_array_equal(flips.t, [np.nan, flips.report.t[1]])


def test_the_samples_of_a_section_do_not_claim_that_no_transition_was_taken():
    section = taming.poincare(BALL, [1, 0], 2, "bounce", dt=0.5)
    with pytest.raises(InputError, match="no log of transitions"):
        _ = section.trajectory.transitions


def test_a_lagrangian_without_values_is_told_to_get_them():
    flow = taming.from_lagrangian("x_dot^2/2 - k*x^2/2", ["x"])
    for use in (
        lambda: Hybrid({"a": flow}, []),
        lambda: taming.equilibria(flow, [(-1, 1)] * 2),
        lambda: taming.run_study({"kind": "ensemble", "duration": 1, "system": flow}, "s.duckdb"),
    ):
        with pytest.raises(InputError, match="no value for k"):
            use()
