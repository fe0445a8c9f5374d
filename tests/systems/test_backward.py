"""Integration backward in time."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import taming

DUFFING = taming.from_equations(
    {"x": "v", "v": "x - x^3 - 0.2*v + 0.3*sin(t + 1)"}, energy="v^2/2 + x*sin(t)", period="2*pi"
)


def test_going_back_retraces_a_driven_run():
    t = np.linspace(1, 6, 11)
    there = taming.integrate(DUFFING, [0.5, 0.1], t, t0=1)
    back = taming.integrate(DUFFING, there.final, t[::-1], t0=6)
    assert_allclose(back.states[::-1], there.states, atol=1e-9)
    assert_allclose(back.energy[::-1], there.energy, atol=1e-9)
    assert back.report.t == 1 and back.report.energy_error < 1e-9
    assert back.report.energy == pytest.approx(there.energy[-1])


@pytest.mark.parametrize(("direction", "when"), [(1, -np.pi / 2), (-1, -3 * np.pi / 2)])
def test_an_event_keeps_the_direction_that_it_has_in_forward_time(direction, when):
    circle = taming.from_equations({"x": "v", "v": "-x"})
    run = taming.integrate(circle, [1, 0], [-10], stop={"zero": circle.crossing("x", 0, direction)})
    assert run.report.t == pytest.approx(when, abs=1e-10)


def test_the_maps_of_the_reversed_flow_are_the_inverses():
    image = taming.iterate(DUFFING.stroboscopic(), [0.5, 0.1]).final
    assert_allclose(
        taming.iterate(DUFFING.reversed().stroboscopic(), image).final, [0.5, 0.1], 1e-8
    )

    spiral = taming.from_equations({"x": "v", "v": "-x - 0.1*v"})
    section = spiral.crossing("x")
    image = taming.iterate(spiral.return_map(section), [0, 1]).final
    inverse = spiral.reversed().return_map(section.reversed())
    assert_allclose(taming.iterate(inverse, image).final, [0, 1], atol=1e-10)
