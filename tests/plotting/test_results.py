"""Results that plot themselves: each picture is checked on the data and the labels of its axes."""

import subprocess
import sys
from io import BytesIO

import numpy as np
import pytest
from matplotlib import pyplot
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

import taming
from taming.errors import InputError
from taming.systems.catalog.classics import henon, logistic

PENDULUM, DOUBLE = taming.pendulum(), taming.double_pendulum()
DECAY = taming.from_equations({"x": "-a*x", "y": "-5*y"}, parameters={"a": 1})
TIMES = np.linspace(0, 2, 21)


@pytest.fixture
def ax():
    return Figure().subplots()


def labels(ax):
    return ax.get_xlabel(), ax.get_ylabel()


def legend(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def dots(ax):
    return sorted(map(tuple, ax.collections[0].get_offsets()))


def test_a_mechanism_shows_its_coordinates_over_time(ax):
    run = taming.integrate(DOUBLE, [1, 2, 0, 0], TIMES)

    assert run.plot(ax) is ax

    assert_array_equal([line.get_xydata() for line in ax.lines], [np.c_[TIMES, q] for q in run.q.T])
    assert labels(ax) == ("$t$ [s]", r"$\theta_{1}$, $\theta_{2}$ [rad]")
    assert legend(ax) == [r"$\theta_{1}$", r"$\theta_{2}$"]


def test_any_observable_may_be_drawn_against_any_other(ax):
    run = taming.integrate(DOUBLE, [1, 2, 0, 0], TIMES)

    run.plot(ax, x="position_2_x", y=["momenta", "energy"])

    assert_array_equal(ax.lines[0].get_xdata(), run.positions[:, 2, 0])
    assert_array_equal([line.get_ydata() for line in ax.lines], [*run.momenta.T, run.energy])
    assert ax.get_xlabel() == "position_2_x [m]"
    assert legend(ax) == ["$p_{1}$ [kg m²/s]", "$p_{2}$ [kg m²/s]", "energy [J]"]


@pytest.mark.parametrize(("runs", "note"), [(100, ""), (101, "100 of 101 runs")])
def test_a_sweep_is_coloured_by_its_parameter_and_thinned_openly(ax, runs, note):
    taming.integrate(DECAY, [1, 1], TIMES, parameters={"a": np.linspace(1, 3, runs)}).plot(
        ax, y="x"
    )

    first, *_, last = ax.lines
    assert (len(ax.lines), ax.get_title("right")) == (100, note)
    assert_allclose([first.get_ydata(), last.get_ydata()], np.exp(np.outer([-1, -3], TIMES)))
    bar = ax.figure.axes[1]
    assert (bar.get_ylabel(), bar.get_ylim()) == ("$a$", (1, 3))
    assert first.get_color()[1] < last.get_color()[1]


def test_a_section_shows_the_free_coordinate_and_its_momentum(ax):
    section = taming.poincare(DOUBLE, [[0, 1, 0, 0], [0, 2, 0, 0]], 20, "theta2")

    section.plot(ax)

    assert dots(ax) == sorted(zip(section["theta1"], section["p1"], strict=True))
    assert labels(ax) == (r"$\theta_{1}$ [rad]", "$p_{1}$ [kg m²/s]")
    assert ax.get_title("right") == r"$\theta_{2}$ = 0, rising"
    assert ax.figure.axes[1].get_ylim() == tuple(section.report.energy)


def test_a_section_past_the_limit_of_dots_is_thinned_openly(ax, monkeypatch):
    section = taming.poincare(PENDULUM, [1, 0], 100, crossings=5)
    monkeypatch.setattr("taming.analysis.chaos.poincare.plot.MOST_DOTS", 4)

    section.plot(ax)

    assert len(dots(ax)) == 4 and ax.get_title("right").endswith("4 of 5 crossings")


def test_a_section_by_an_event_leaves_out_the_state_that_it_holds(ax):
    event = taming.Event(lambda t, y, p: y[0], 1)

    taming.poincare(DOUBLE, [0, 1, 0, 0], 20, event).plot(ax)

    assert ax.get_xlabel() == r"$\theta_{2}$ [rad]"


def test_one_spectrum_shows_how_it_converges(ax):
    spectrum = taming.lyapunov(DECAY, [1, 1], 20, transient=10)

    spectrum.plot(ax)

    assert_array_equal([line.get_ydata() for line in ax.lines[1:]], spectrum.history.T)
    assert_array_equal(ax.lines[1].get_xdata(), spectrum.t)
    assert legend(ax) == [r"$\lambda_{1}$ = −1.0000", r"$\lambda_{2}$ = −5.0000"]


def test_swept_spectra_are_drawn_against_the_parameter_in_its_order(ax):
    taming.lyapunov(DECAY, [1, 1], 20, transient=10, parameters={"a": [3, 1, 2]}).plot(ax)

    assert_allclose(ax.lines[1].get_xydata(), [[1, -1], [2, -2], [3, -3]], atol=1e-6)
    assert_allclose(ax.lines[2].get_ydata(), -5, atol=1e-6)
    assert labels(ax) == ("$a$", "Lyapunov exponent")


@pytest.mark.parametrize(
    ("starts", "x", "text", "values"),
    [
        ([[1, 0], [2, 0]], None, r"$\theta$ [rad] at the start", [1, 2]),
        ([[1, 0], [2, 1]], None, "run", [0, 1]),
        ([[1, 0], [2, 0]], "energy", "energy [J]", -9.81 * np.cos([1, 2])),
        ([[1, 0], [2, 0]], "t", "$t$ [s]", [0.5, 1]),
    ],
)
def test_the_spectra_of_several_starts_are_drawn_against_what_differs(ax, starts, x, text, values):
    taming.lyapunov(PENDULUM, starts, 1, samples=2).plot(ax, x=x)

    assert ax.get_xlabel() == text
    assert_allclose(ax.lines[1].get_xdata(), values)


def test_a_diagram_shows_the_logistic_map_s_fixed_point_and_two_cycle(ax):
    diagram = taming.bifurcation(logistic(), "r", [2.5, 3.2], [0.3], keep=2)

    diagram.plot(ax)

    low, high = (4.2 + np.array([-1, 1]) * np.sqrt(0.2 * 4.2)) / 6.4
    assert_allclose(dots(ax), [[2.5, 0.6], [2.5, 0.6], [3.2, low], [3.2, high]])
    assert_allclose(sorted(diagram.pandas().to_numpy().tolist()), dots(ax))
    assert labels(ax) == ("$r$", "$x$")


def test_iterates_are_drawn_in_their_plane_or_against_their_steps(ax):
    run = taming.iterate(henon(), [0, 0], 10, keep=3, every=2)

    plane, series = run.plot(ax), run.plot(Figure().subplots(), y="y")

    assert dots(plane) == sorted(map(tuple, run.states))
    assert dots(series) == list(zip([6, 8, 10], run.states[:, 1], strict=True))


def test_flips_on_a_grid_make_a_map_in_whatever_order_they_come(ax):
    starts = taming.grid_starts(PENDULUM, theta=[-1, 0, 1], omega=[4, 8])
    flips = taming.time_to_flip(PENDULUM, starts[::-1], 3)

    flips.plot(ax)

    (image,) = ax.images
    assert np.isnan(flips.t).sum() == 3
    assert_array_equal(image.get_array().filled(np.nan), flips.t[::-1].reshape(3, 2).T)
    assert_allclose(image.get_extent(), [-1.5, 1.5, 2, 10])
    assert_array_equal(flips.pandas()[["start_theta", "start_omega"]], starts[::-1])


def test_flips_along_a_line_mark_the_runs_that_never_flip(ax):
    flips = taming.time_to_flip(PENDULUM, [[0, 6], [0, 7]], 3)  # The threshold is 2 √g = 6.26.

    flipped, never = flips.plot(ax).lines

    assert_array_equal(flipped.get_xydata(), [[6, np.nan], [7, flips.t[1]]])
    assert_array_equal(never.get_ydata(), [3, np.nan])


def test_flips_of_scattered_starts_give_the_share_that_is_left(ax):
    flips = taming.time_to_flip(DOUBLE, taming.energy_starts(DOUBLE, 10, 20), 2)

    t, share = flips.plot(ax).lines[0].get_data()

    assert 0 < share[-1] < 1
    assert_allclose(share, [np.mean(~(flips.t <= x)) for x in t])


def test_a_runner_shows_its_path(ax):
    motion = taming.Slip.dimensionless(stiffness=25, angle=1.19, energy=2.27).run(1.0, 2)

    assert_array_equal(motion.plot(ax).lines[0].get_xydata(), np.c_[motion.x, motion.y])


RESULTS = {
    "integrate": lambda y0: taming.integrate(PENDULUM, y0, TIMES),
    "one time": lambda y0: taming.integrate(PENDULUM, y0, [1]),
    "poincare": lambda y0: taming.poincare(PENDULUM, y0, 5),
    "lyapunov": lambda y0: taming.lyapunov(PENDULUM, y0, 1),
    "flips": lambda y0: taming.time_to_flip(PENDULUM, y0, 1),
    "iterate": lambda y0: taming.iterate(henon(), y0),
    "diagram": lambda y0: taming.bifurcation(henon(), "a", [1] * len(np.atleast_2d(y0)), y0),
}


@pytest.mark.parametrize("y0", [[0.5, 0], [[np.nan, 0], [np.nan, 1]], np.empty((0, 2))])
@pytest.mark.parametrize("kind", RESULTS)
def test_a_notebook_gets_an_image_even_of_failed_runs_or_none(kind, y0):
    png = RESULTS[kind](y0)._repr_png_()

    assert Image.open(BytesIO(png)).size == (650, 420)
    assert not pyplot.get_fignums()


def test_without_axes_a_plot_opens_a_figure_of_pyplot_s():
    ax = taming.integrate(PENDULUM, [1, 0], TIMES).plot()

    assert ax.figure is pyplot.gcf()
    pyplot.close(ax.figure)


@pytest.mark.parametrize(
    ("kind", "keys", "message"),
    [
        ("integrate", {"y": "omga"}, "Did you mean 'omega'"),
        ("integrate", {"x": "positions"}, "several values"),
        ("integrate", {"y": []}, "y is empty"),
        ("poincare", {"x": "positions"}, "several values"),
        ("lyapunov", {"x": "l"}, "Choose from: run, energy, t"),
        ("flips", {"x": "thta"}, "Did you mean 'theta'"),
        ("diagram", {"y": "z"}, "No state is called 'z'"),
    ],
)
def test_a_wrong_name_is_explained(ax, kind, keys, message):
    with pytest.raises(InputError, match=message):
        RESULTS[kind]([0.5, 0]).plot(ax, **keys)


def test_a_user_s_names_stay_text():
    flow = taming.Flow([r"$\oops$", "b_c_d"], lambda t, y, p: [y[1], -y[0]])

    run = taming.integrate(flow, [1, 0], TIMES)

    assert run._repr_png_().startswith(b"\x89PNG")
    assert legend(run.plot(Figure().subplots())) == [r"\$\oops\$", "b_c_d"]


def test_computing_a_result_does_not_import_matplotlib():
    code = "import sys, taming; taming.lyapunov, taming.poincare, taming.bifurcation, taming.Slip"

    subprocess.run(
        [sys.executable, "-c", f"{code}; sys.exit('matplotlib' in sys.modules)"], check=True
    )
