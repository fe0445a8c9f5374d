"""Continuation, cascades and basins of maps whose answers are known in closed form."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import taming

HENON = """
bounds = { x = [-3, 3], y = [-2, 2] }
system = { name = "henon", parameters = { a = 0.2 } }
"""
LOGISTIC = """
kind = "cascade"
vary = { r = [2.8, 3.9] }
start = { x = 0.3 }
bounds = { x = [0.01, 1] }
doublings = 4
values = 111
keep = 16
system = { name = "logistic", parameters = { r = 2.9 } }
"""
# x settles at 1 or -1 by its sign, and y dies out.
TWO_WELLS = """
kind = "basins"
x = { y = [-1, 1] }
y = { x = [-0.5, 1.5] }
resolution = 20
samples = 10000
zooms = 1
start = { x = 0 }
periods = [1]
bounds = { x = [-2, 2], y = [-1, 1] }
system = { recurrence = { x = "x + 0.3*(x - x^3)", y = "y/2" } }
"""


def table(summary, name, **filters):
    return taming.open_store(summary["store"]).study().select(name, **filters).numpy()


def test_henons_fixed_points_fold_and_double_where_the_textbook_says(run, drawn):
    summary = run('kind = "continuation"\nvary = { a = [-0.2, 1] }' + HENON)
    (doubling,) = [x for x in summary["bifurcations"] if x["kind"] == "doubling"]
    (fold,) = [x for x in summary["bifurcations"] if x["kind"] == "fold"]
    assert (fold["a"], doubling["a"]) == pytest.approx((-(0.7**2) / 4, 0.75 * 0.7**2), abs=1e-9)
    lines = drawn["continuation.png"].axes[0].lines
    assert drawn["continuation.png"].axes[0].get_ylim() == (-9, 9)  # One branch is unbounded.
    a, x = np.hstack([line.get_data() for line in lines])
    assert len(a) > 20
    assert_allclose(1 - a * x * x + 0.3 * x, x, atol=1e-6 * abs(x).max())
    solid = np.hstack([line.get_xdata() for line in lines if line.get_linestyle() == "-"])
    assert (solid.min(), solid.max()) == pytest.approx((fold["a"], doubling["a"]))


def test_two_parameters_give_the_curves_and_the_stable_region(run, drawn):
    summary = run('kind = "continuation"\nvary = { a = [0.05, 1], b = [0.1, 0.5] }' + HENON)
    curve, region = table(summary, "curves", kind="doubling"), table(summary, "region")
    assert np.ptp(curve["b"]) == pytest.approx(0.4)
    assert_allclose(curve["a"], 0.75 * (1 - curve["b"]) ** 2, atol=1e-8)
    assert_allclose(region["a_high"], 0.75 * (1 - region["b"]) ** 2, atol=1e-3)
    assert_allclose(drawn["continuation.png"].axes[5].lines[0].get_data(), [curve["b"], curve["a"]])


def test_the_logistic_map_doubles_at_its_known_values(run, drawn):
    summary = run(LOGISTIC)
    assert_allclose(summary["doublings"], [3, 1 + 6**0.5, 3.5440903596, 3.5644072661], atol=1e-8)
    r, x = drawn["cascade.png"].axes[0].lines[0].get_data()
    assert len(r) == 111 * 16
    assert_allclose(x[r < 2.95], 1 - 1 / r[r < 2.95], atol=1e-9)
    runs = table(summary, "runs")
    early = runs["r"] < 2.95
    assert_allclose(runs["exponent_1"][early], np.log(runs["r"][early] - 2), atol=1e-6)


def test_two_attractors_are_told_apart_across_a_smooth_boundary(run, drawn):
    summary = run(TWO_WELLS)
    assert_allclose(table(summary, "attractors")["x"], [-1, 1], atol=1e-9)
    for view in (-1, 0, 1):
        runs = table(summary, "runs", view=view)
        assert_array_equal(runs["fate"], runs["start_x"] > 0)
    assert summary["uncertainty_exponent"] == pytest.approx(1, abs=0.02) and not summary["fractal"]
    _, left, right, _ = (
        ~np.ma.getmaskarray(x.get_array()) for x in drawn["basins.png"].axes[0].images
    )
    assert left[:5].all() and right[5:].all() and not (left & right).any()


def test_a_parameter_can_be_an_axis_and_escape_is_a_failure(run):
    """x → s x² escapes exactly where s x > 1."""
    summary = run(
        """kind = "basins"
        x = { s = [1, 3] }
        y = { x = [0, 1] }
        resolution = 10
        samples = 1000
        system = { recurrence = { x = "s*x^2" }, parameters = { s = 1 } }"""
    )
    runs = table(summary, "runs")
    assert_array_equal(runs["status"] == "completed", runs["s"] * runs["start_x"] < 1)
    assert (summary["s"], summary["surviving_fraction"]) == (2, 0.5)


@pytest.mark.parametrize(
    ("scene", "setting", "message"),
    [
        (LOGISTIC, "vary={ R = [1, 3] }", "no parameter 'R'"),
        (LOGISTIC, "vary={ r = [3, 2] }", r"a range is \[low, high\]"),
        (LOGISTIC, "vary={ r = [3, 4] }", "r is 2.9, outside its range.*system.parameters.r"),
        (LOGISTIC, "bounds={}", r"Add bounds.x = \[low, high\]"),
        (LOGISTIC, "start={ z = 1 }", "no state 'z'"),
        (LOGISTIC, "kind=cascades", "no kind of scene is called 'cascades'.*cascade"),
        (TWO_WELLS, "x={ x = [0, 1] }", "x and y are both x"),
        (TWO_WELLS, "periods=[]", "bounds is for telling attractors apart"),
        (TWO_WELLS, "section=x", "A map has no section"),
    ],
)
def test_keys_that_do_not_fit_are_refused_before_anything_is_stored(
    run, tmp_path, scene, setting, message
):
    with pytest.raises(taming.InputError, match=rf"own\.toml.*{message}"):
        run(scene, setting)
    assert not (tmp_path / "store.duckdb").exists()
