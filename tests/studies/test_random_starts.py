"""Monte Carlo starts from a user's distributions, and runs that count unequally."""

import math

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import taming
from taming.errors import InputError
from taming.studies.keys.starts import StartKeys, Starts
from taming.studies.weights import weighted_outcomes
from taming.support.validation import validate

PENDULUM = taming.pendulum()
OVER_THE_TOP = 2 * math.sqrt(9.81)  # The speed at the bottom from which the pendulum flips.


def starts(seed=0, **keys):
    return Starts(validate(StartKeys, keys, "scene"), PENDULUM, seed)


def drawn_values(runs=4000, seed=0, **random):
    return starts(seed, runs=runs, random=random).values(np.arange(runs))


@pytest.mark.parametrize(
    ("given", "law"),
    [
        ([2, 5], stats.uniform(2, 3)),
        ({"type": "norm", "loc": 1, "scale": 2}, stats.norm(1, 2)),
        ({"type": "beta", "a": 2, "b": 5}, stats.beta(2, 5)),
        (stats.gamma(3, 1, scale=2), stats.gamma(3, 1, 2)),
    ],
)
def test_the_draws_follow_the_distribution_and_not_one_beside_it(given, law):
    x = drawn_values(omega=given)["omega"]

    assert stats.kstest(x, law.cdf).pvalue > 0.01
    assert stats.kstest(x + 0.2 * law.std(), law.cdf).pvalue < 1e-4


def test_a_choice_follows_its_weights_and_never_takes_one_of_zero():
    x = drawn_values(l={"values": [3, 1, 4, 2], "weights": [6, 0, 0, 2]})["l"]

    assert set(x) == {2, 3}
    assert stats.binomtest((x == 3).sum(), len(x), 0.75).pvalue > 0.01


def test_names_are_independent_and_a_run_depends_on_its_number_and_the_seed_alone():
    both = drawn_values(theta=[0, 1], omega=[0, 1])

    assert abs(stats.pearsonr(*both.values()).statistic) < 0.05
    assert_array_equal(drawn_values(10, omega=[0, 1])["omega"], both["omega"][:10])
    assert_allclose(drawn_values(theta_deg=[0, 1])["theta"], np.radians(both["theta"]))
    assert not set(drawn_values(10, seed=1, omega=[0, 1])["omega"]) & set(both["omega"])


def test_importance_sampling_finds_the_chance_of_a_rare_flip(run, drawn):
    """The speed is normal about 0 with a deviation of 1.5, and is drawn with one of 4 instead."""
    scene = """
    kind = "ensemble"
    duration = 10
    tol = 1e-8
    stop_at_flip = true
    system.name = "pendulum"
    [starts]
    runs = 2000
    random.omega = { type = "norm", loc = 0, scale = 4 }
    weight = "exp(omega^2/32 - omega^2/4.5)"
    """

    summary = run(scene)

    _, flipped = summary["weighted"]
    exact = 2 * stats.norm(0, 1.5).sf(OVER_THE_TOP)
    assert abs(flipped["share"] - exact) < 3 * flipped["error"] < 0.6 * exact
    speeds = drawn_values(2000, omega=stats.norm(0, 4))["omega"]
    assert summary["stopped_by"] == {"theta flipped": np.sum(abs(speeds) > OVER_THE_TOP)}
    assert summary["effective_runs"] == pytest.approx(2000 * 1.5 * math.sqrt(32 - 2.25) / 16, 0.05)
    survival = drawn["ensemble.png"].axes[0]
    assert 1 - survival.lines[0].get_ydata()[-1] == pytest.approx(flipped["share"])
    assert survival.get_ylabel() == "weighted share still running"


def test_a_user_s_own_samples_keep_their_weights_across_a_grid(tmp_path):
    own = {"state": {"omega": np.array([1.0, 9.0])}, "weight": np.array([3.0, 1.0])}
    keys = {"kind": "ensemble", "duration": 2, "stop_at_flip": True, "system": PENDULUM}

    summary = taming.run_study(keys | {"starts": own | {"grid": {"m": [1, 2, 9]}}}, tmp_path / "s")

    runs = taming.open_store(tmp_path / "s").study().select("runs").numpy()
    assert_array_equal(runs["weight"], np.where(runs["start_omega"] == 1, 3, 1))
    assert [x["share"] for x in summary["weighted"]] == pytest.approx([0.75, 0.25])


def test_a_weight_may_use_observables_and_drawn_parameters():
    layout = starts(runs=5, state={"omega": 2}, random={"l": [1, 2]}, weight="exp(-energy/l)")

    length = layout.values(np.arange(5))["l"]

    assert_allclose(layout.weights(range(5), layout.states(range(5))), np.exp(9.81 - 2 * length))


@pytest.mark.parametrize("unit", [1.0, 1e-200, 1e200])
def test_the_estimate_and_its_error_do_not_depend_on_batches_or_the_weights_unit(unit):
    w, x = np.array([1.0, 2, 0, 4, 3]), np.array([1, 0, 1, 1, 0])
    rows = {"reason": np.where(x, "b", "a"), "weight": unit * w}

    found = weighted_outcomes({k: v[part] for k, v in rows.items()} for part in np.s_[:2, 2:])

    error = np.sqrt(np.sum(w**2 * (x - 0.5) ** 2)) / 10
    assert found["effective_runs"] == pytest.approx(100 / 30)
    assert_allclose([[k["share"], k["error"]] for k in found["weighted"]], [[0.5, error]] * 2)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"random": {"omega": {"type": "normal"}}}, "Did you mean 'norm'"),
        ({"random": {"omega": {"type": "describe"}}}, "has no distribution"),
        ({"random": {"omega": {"type": "norm", "std": 1}}}, "takes loc, scale, not std"),
        ({"random": {"omega": {"type": "beta", "a": 1}}}, "takes a, b, loc, scale"),
        ({"random": {"omega": {"type": "norm", "scale": -1}}}, "not defined"),
        ({"random": {"omega": [2, 1]}}, r"\[low, high\]"),
        ({"random": {"omega": ["0", "1"]}}, r"\[low, high\]"),
        ({"random": {"omega": [1, 2, 3]}}, "For a choice, give values"),
        ({"random": {"omega": {"values": [1, 2], "weights": [1]}}}, "one weight for each"),
        ({"random": {"omega": {"values": [1], "weights": [0]}}}, "above zero"),
        ({"random": {"omega": stats.rv_histogram(([1], [0, 1]))}}, "give the samples"),
        ({"random": {"omega": 3}}, "For one number"),
        ({"random": {"l": [1, 2]}, "weight": lambda y: 1}, "an expression as text"),
        ({"runs": None, "state": {"l": [1, 2]}, "weight": [1, -1]}, "none below zero"),
        ({"random": {"omga": [0, 1]}}, "Did you mean 'omega'"),
        ({"random": {"l": stats.norm(1, 0.01)}, "runs": None}, "they need it"),
        ({"random": {"l": stats.norm(1, 1)}}, "l must be above zero"),
        ({"random": {"l": [1, 2]}, "state": {"l": 1}}, "both in state and in random"),
        ({"random": {"l": [1, 2]}, "state": {"m": [1, 2]}}, "no list in state"),
        ({"random": {"l": [1, 2]}, "energy": 0}, "no grid, energy or fixed"),
        ({"random": {"omega": [-1, 1]}, "weight": "omega"}, r"starts.weight is -0\.\d+ for run"),
        ({"random": {"omega": [-1, 1]}, "weight": "omga"}, "Did you mean 'omega'"),
        ({"random": {"omega": [-1, 1]}, "weight": [1, 2]}, "one for each entry"),
        ({"runs": None, "state": {"l": [1, 2]}, "weight": [0, 0]}, "zero for every run"),
    ],
)
def test_bad_keys_are_explained(keys, message):
    with pytest.raises(InputError, match=message):
        starts(**{"runs": 100} | keys)
