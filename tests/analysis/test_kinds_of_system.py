"""What pictures make of hybrid systems, maps and robots: their default axes, and their units."""

import numpy as np
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose

import taming
from taming import Hybrid, Transition
from taming.analysis.chaos.poincare.section import free_states
from taming.systems.plots.labels import unit_of

# A heater that switches at 1 and at 2, and a wall that follows it. The period is ln 4.
HEATER = Hybrid(
    {"on": {"x": "q - x", "w": "x - w"}, "off": {"x": "-x", "w": "x - w"}},
    [Transition("on", "off", "x > 2", name="hot"), Transition("off", "on", "x < 1", name="cold")],
    parameters={"q": 3},
)


@pytest.fixture
def ax():
    return Figure().subplots()


@pytest.mark.parametrize("cut", ["cold", HEATER.crossing("cold")])
def test_a_section_at_a_transition_shows_a_state_that_is_free_there(ax, cut):
    section = taming.poincare(HEATER, HEATER.state(), 9, cut)

    section.plot(ax)

    drawn = sorted(ax.collections[0].get_offsets().tolist())
    assert_allclose(drawn, np.column_stack([section.t, section["w"]]))
    assert ax.get_title("right") == "just after cold"


@pytest.mark.parametrize(
    ("guard", "more", "free"),
    [
        ("x < 0", {}, ["v"]),
        ("x < v", {}, ["x", "v"]),
        ("x < sin(t)", {}, ["x", "v"]),
        ("x < 0", {"reset": {"x": "v", "v": "2*x"}}, ["x"]),
        ("x < v", {"fixes": {"x": "v"}}, ["v"]),
    ],
)
def test_a_guard_a_reset_or_a_fix_holds_a_state(guard, more, free):
    system = Hybrid({"a": {"x": "v", "v": -1}}, [Transition("a", "a", guard, name="hit", **more)])
    assert free_states(system, "hit") == free


def test_an_exponent_of_minus_infinity_is_named_and_not_drawn(ax):
    spectrum = taming.lyapunov(
        HEATER.return_map(HEATER.crossing("cold")), [1, 1, 0], 20, transient=2
    )

    spectrum.plot(ax)

    assert_allclose(spectrum.exponents, [-np.log(4), np.log(1e-300)], rtol=1e-6)
    assert ax.get_ylim()[0] > -2
    assert ax.get_legend().get_texts()[1].get_text().endswith("= −∞")


@pytest.mark.parametrize(("spread", "width"), [(1e-12, 0.1), (1e-6, 1e-6)])
def test_an_axis_does_not_magnify_rounding(ax, spread, width):
    rest = taming.from_recurrence({"x": "c"}, parameters={"c": 1})
    taming.iterate(rest, [0], parameters={"c": [1, 1 + spread]}).plot(ax)
    assert np.ptp(ax.get_ylim()) == pytest.approx(width, rel=0.2)


def test_units_pass_from_a_mechanism_to_what_is_made_of_it():
    swing, walker = taming.pendulum(), taming.compass_gait()
    for system in swing.stroboscopic(1.0), Hybrid({"swing": swing}, []):
        assert unit_of(system, "omega") == "rad/s"
    step = walker.return_map("heel strike")
    assert [unit_of(step, x) for x in ("hip_dot", "slope")] == ["rad/s", "rad"]
    assert [unit_of(walker, x) for x in ("t", "distance", "position_1_y")] == ["s", "m", "m"]
    assert unit_of(taming.simplest_walker(), "t") == ""


def test_a_slide_is_in_metres_and_a_dimensionless_runner_is_not():
    robot = taming.Robot.from_dh([{"name": "lift", "d": "q", "mass": 1}])
    flow = taming.from_robot(robot)
    assert [unit_of(flow, x) for x in ("lift", "lift_dot", "p_lift")] == ["m", "m/s", "kg m/s"]
    keys = {"stiffness": 25, "angle": 1.19, "energy": 2.27}
    assert unit_of(taming.Slip(mass=1, leg_length=1, **keys), "apex_height") == "m"
    assert unit_of(taming.Slip.dimensionless(**keys), "apex_height") == ""
