import numpy as np
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose

from taming.analysis.basins.grid import basins
from taming.analysis.basins.uncertainty import along_line
from taming.analysis.orbits.cascade import doubling_cascade
from taming.analysis.orbits.continuation import continue_orbit, find_branches
from taming.analysis.orbits.curves import bifurcation_curve
from taming.analysis.orbits.flows.cycle_branches import continue_cycle
from taming.analysis.orbits.flows.cycles import find_cycle
from taming.analysis.orbits.flows.equilibria import continue_equilibrium, equilibria
from taming.analysis.orbits.manifolds import manifolds
from taming.analysis.orbits.search import fixed_points
from taming.errors import InputError
from taming.systems.builders.symbolic import from_equations, from_recurrence
from taming.systems.catalog.classics import henon, logistic
from taming.systems.system import Jump, Map
from tests.analysis.orbits.models import radial, standard_map

PNG = b"\x89PNG"


@pytest.fixture
def ax():
    return Figure().subplots()


def lines(ax, label):
    return [line.get_xydata() for line in ax.lines if line.get_label() == label]


def legend(ax):
    return sorted(text.get_text() for text in ax.get_legend().get_texts())


def test_a_result_draws_the_states_that_its_axes_already_show(ax):
    (point,) = fixed_points(henon(), [(0, 1), (0, 1)], seeds=16)
    point.plot(point.plot(ax, x="y", y="x"))
    assert_allclose(lines(ax, "unstable"), [[point.state[::-1]]] * 2)

    branch, ax = continue_orbit(point, "a", (1.3, 1.4)), Figure().subplots()
    branch.plot(branch.plot(ax, y="y"))
    assert_allclose([line[:, 1] for line in lines(ax, "unstable")], [branch.states[:, 1]] * 2)


def test_a_rotation_is_drawn_within_its_first_turn_and_by_its_speed(ax):
    rates = {"z": "-z", "a": "w", "w": "u - w - sin(a)"}
    rotor = from_equations(rates, parameters={"u": 2}, angles=["a"])
    cycle = find_cycle(rotor, [0, 0, 0], transient=100)
    assert abs(cycle.state[1]) < 4
    assert (cycle.plot(ax).get_xlabel(), ax.get_ylabel()) == ("$a$ [rad]", "$w$")
    assert continue_cycle(cycle, (2, 2.1)).plot(Figure().subplots()).get_ylabel() == "$w$"


def test_equilibria_and_their_cycles_share_one_diagram(ax):
    (rest,) = equilibria(radial("mu - s", mu=0.5), [(-1, 1)] * 2)
    branch = continue_equilibrium(rest, "mu", (-1, 1))
    cycles = continue_cycle(branch.hopf_points[0], (-1, 1))
    assert cycles.plot(branch.plot(ax), y="y") is ax
    (resting, swinging), (unstable,) = lines(ax, "stable"), lines(ax, "unstable")
    assert_allclose([resting[[0, -1], 0], unstable[[0, -1], 0]], [[-1, 0], [0, 1]], atol=1e-9)
    assert_allclose(swinging[:, 1], -np.sqrt(abs(swinging[:, 0])), atol=1e-4)
    assert_allclose(ax.lines[-1].get_ydata(), -swinging[:, 1], atol=1e-4)
    assert_allclose(lines(ax, "Hopf"), [[[0, 0]]], atol=1e-9)
    assert legend(ax) == ["Hopf", "stable", "unstable"]
    assert (ax.get_xlabel(), ax.get_ylabel()) == (r"$\mu$", "$y$")
    assert cycles._repr_png_().startswith(PNG)


def test_an_elliptic_branch_is_one_neutral_line(ax):
    (centre,) = fixed_points(standard_map(0.2), [(3, 3.3), (-1, 1)])
    continue_orbit(centre, "K", (0.2, 5)).plot(ax, y="x")
    (neutral,) = lines(ax, "neutral")
    assert_allclose(neutral[[0, -1]], [[0.2, np.pi], [4, np.pi]])
    assert ax.get_ylabel() == "$x$ [rad]"


def test_a_cascade_draws_every_point_of_each_orbit(ax):
    branches = find_branches(logistic(2.5), "r", (2, 3.6), (0.1, 1))
    cascade = doubling_cascade(branches[0].doublings[0], (2, 3.6), 2)
    cascade.plot(branches.plot(ax))
    r = 1 + 6**0.5
    halves = (r + 1 + np.array([-1, 1]) * np.sqrt((r + 1) * (r - 3))) / (2 * r)
    assert_allclose(np.sort(lines(ax, "doubling")[1], 0), np.column_stack([[r, r], halves]))
    assert cascade._repr_png_().startswith(PNG) and branches._repr_png_().startswith(PNG)


def test_a_curve_lies_in_the_plane_of_its_parameters(ax):
    orbit = fixed_points(henon(), [(0, 2), (-1, 1)])[0]
    (flip,) = continue_orbit(orbit, "a", (0.1, 1.4)).doublings
    bifurcation_curve(flip, {"b": (0, 0.5), "a": (0, 2)}).plot(ax)
    ((b, a),) = (line.T for line in lines(ax, "doubling"))
    assert_allclose(a, 0.75 * (1 - b) ** 2, atol=1e-9)
    assert ax.get_xlabel() == "$b$"


def test_a_cycle_is_closed_and_manifolds_come_with_their_saddle(ax):
    find_cycle(radial("4 - s"), [2, 0]).plot(ax)
    (loop,) = lines(ax, "stable cycle")
    assert_allclose(np.hypot(*loop.T), 2)
    assert_allclose(loop[0], loop[-1], atol=1e-12)
    (saddle,) = equilibria(from_equations({"x": "1 - x", "y": "y"}), [(-2, 2)] * 2)
    found = manifolds(saddle, 1)
    found.plot(ax, x="y")
    assert_allclose(lines(ax, "unstable manifold")[0], found.unstable[0][:, ::-1])
    assert_allclose(lines(ax, "unstable"), [[[0, 1]]], atol=1e-12)
    with pytest.raises(InputError, match="No state is called 'z'"):
        found.plot(ax, x="z")


def test_a_notebook_shows_orbits_as_a_table_of_plain_text():
    orbits = fixed_points(Map(["<b>"], Jump(lambda t, y, p: y[0] / 4 + 3)), (0, 9))
    for table in orbits._repr_html_(), orbits[0]._repr_html_():
        assert "<th>&lt;b&gt;</th>" in table
        assert "<td>4</td><td>stable</td><td>1</td><td>0.25</td>" in table
    nothing = fixed_points(logistic(), (2, 3))
    assert nothing._repr_html_() is nothing._repr_png_() is orbits._repr_png_() is None


def test_basins_are_drawn_with_their_first_axis_along_x(ax):
    step = from_recurrence({"x": "x + (x - x^3)/4", "y": "y/2"})
    grid = {"y": [0.0, 1.0], "x": [0.5, -0.5, 0.0, 99.0]}
    found = basins(step, grid, attractors=[[-1, 0], [1, 0]])
    (mesh,) = found.plot(ax).collections
    assert mesh.get_array().tolist() == [[0, 0], [2, 2], [1, 1], [-1, -1]]
    drawn = {tuple(color) for color in mesh.to_rgba(mesh.get_array()).reshape(-1, 4)}
    assert len(drawn) == 4 and (ax.get_xlabel(), ax.get_ylabel()) == ("$y$", "$x$")
    assert legend(ax) == ["attractor 0", "attractor 1", "fails", "settles on none"]
    assert basins(step, grid | {"y": 0})._repr_png_().startswith(PNG)
    with pytest.raises(InputError, match="one axis or two"):
        basins(step, {"x": 0, "y": 0}).plot(ax)


def test_an_uncertainty_draws_its_counts(ax):
    fit = along_line(np.arange(1000) // 500, [0.1, 0.01])
    assert_allclose(fit.plot(ax).lines[1].get_xydata(), [[0.1, 100 / 900], [0.01, 10 / 990]])
    assert fit._repr_png_().startswith(PNG)
