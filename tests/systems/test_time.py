"""Time that makes no sense: in a recurrence, as a false period, and past a Zeno point."""

import numpy as np
import pytest

import taming
from taming import Event, InputError, Jump, Map, Phase, from_equations, iterate

DRIVEN = {"x": "v", "v": "-x - v + cos(w*t)"}


def test_a_recurrence_has_no_t():
    with pytest.raises(InputError, match="add a state n"):
        taming.from_recurrence({"x": "x + t"})
    with pytest.raises(InputError, match="no time t"):
        Map(["x"], Jump(lambda t, y, p: y, requires={"late": lambda t, y, p: 5 - t}))
    counted = taming.from_recurrence({"x": "x + t", "t": "t + 1"})
    assert iterate(counted, [0, 0], 5).final.tolist() == [10, 5]


@pytest.mark.parametrize("period", ["2*pi/w", "4*pi/w", 3.1416])
def test_a_true_period_is_taken(period):
    flow = from_equations(DRIVEN, parameters={"w": 2}, period=period)
    assert iterate(flow.stroboscopic(), [0, 0]).report.ok


@pytest.mark.parametrize("period", ["pi/w", "w", 3.14, 1])
def test_a_false_period_is_refused(period):
    with pytest.raises(InputError, match=r"do not repeat after the period .*w = 2"):
        from_equations(DRIVEN, parameters={"w": 2}, period=period)


def test_a_period_is_checked_wherever_a_map_relies_on_it():
    with pytest.raises(InputError, match="do not repeat"):
        from_equations(DRIVEN, parameters={"w": 2}).stroboscopic(1)
    flow = from_equations(DRIVEN, parameters={"w": 2}, period=np.pi)
    for run in (iterate, taming.linearize):
        with pytest.raises(InputError, match=r"w = 2\.5"):
            run(flow.stroboscopic(), [0, 0], parameters={"w": [2, 2.5]})
    with pytest.raises(InputError, match="w = 3"):
        flow.with_parameters(w=3).stroboscopic()
    assert taming.integrate(flow.with_parameters(w=3), [0, 0], [1]).report.ok


def test_a_square_wave_has_its_period_and_no_other():
    def rate(t, y, p):
        return [taming.math.where(t % 2 < 0.3, 1.0, 0.0) - y[0]]

    assert taming.Flow(["x"], rate, period=2).period is not None
    with pytest.raises(InputError, match="do not repeat"):
        taming.Flow(["x"], rate, period=1)


@pytest.mark.parametrize("floor", [0, 1])
def test_a_map_of_bounces_stops_at_the_zeno_time(floor):
    ball = Map(
        ["x", "v", "clock"],
        Phase(lambda t, y, p: [y[1], -9.81, 1], 60, until=Event(lambda t, y, p: y[0] - floor, -1)),
        Jump(lambda t, y, p: [y[0], -p["e"] * y[1], y[2]]),
        parameters={"e": 0.8},
    )
    run = iterate(ball, [floor + 1, 0, 0], 500, keep=500, parameters={"e": [0.8, 1]})
    assert run.report.reason.tolist() == ["Zeno", "completed"]
    assert np.nanmax(run.states[0, :, 2]) == pytest.approx(9 * np.sqrt(2 / 9.81), abs=1e-4)
