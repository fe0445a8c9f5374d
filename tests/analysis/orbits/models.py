"""Systems whose orbits and bifurcations are known by hand or from the literature."""

from taming.math import cos, sin, where
from taming.systems.builders.symbolic import from_equations, from_hamiltonian, from_recurrence
from taming.systems.system import Event, Jump, Map, Phase

LORENZ_BOX = [(-30, 30), (-30, 30), (-5, 50)]


def radial(growth, turn="1", **parameters):
    """Return r' = r growth(s), θ' = turn, where s = r²."""
    growth, turn = (f"({text.replace('s', '(x^2 + y^2)')})" for text in (growth, turn))
    rates = {"x": f"x*{growth} - y*{turn}", "y": f"y*{growth} + x*{turn}"}
    return from_equations(rates, parameters=parameters)


def rossler(c):
    rates = {"x": "-y - z", "y": "x + 0.2*y", "z": "0.2 + z*(x - c)"}
    return from_equations(rates, parameters={"c": c})


def henon_heiles():
    return from_hamiltonian("(p_x^2 + p_y^2 + x^2 + y^2)/2 + x^2*y - y^3/3", ["x", "y"])


def standard_map(K):
    images = {"x": "x + p + K*sin(x)", "p": "p + K*sin(x)"}
    return from_recurrence(images, parameters={"K": K}, angles=["x"])


def simplest_walker(slope):
    """Return the map from heel strike to heel strike of Garcia and others (1998)."""

    def swing(t, y, p):
        lean = y[0] - p["slope"]
        return [y[2], y[3], sin(lean), sin(lean) + (y[2] ** 2 - cos(lean)) * sin(y[1])]

    strike = Event(lambda t, y, p: where(y[0] < -0.05, y[1] - 2 * y[0], -1.0), 1)
    return Map(
        ["theta", "omega"],
        Jump(lambda t, y, p: [y[0], 2 * y[0], y[1], (1 - cos(2 * y[0])) * y[1]]),
        Phase(swing, 10, until=strike, fails={"fell": Event(lambda t, y, p: cos(y[0]), -1)}),
        Jump(lambda t, y, p: [-y[0], cos(2 * y[0]) * y[2]]),
        parameters={"slope": slope},
    )
