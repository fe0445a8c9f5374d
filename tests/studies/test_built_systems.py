"""run_study with a system that was built in Python."""

import json

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import taming
from taming.errors import InputError
from taming.studies.keys.traced import from_data, to_data
from taming.systems.builders.hybrid import Hybrid, Transition
from taming.systems.catalog import classics, walkers


def van_der_pol(gain=1.0):
    def rate(t, y, p):
        return [y[1], gain * p["mu"] * (1 - y[0] ** 2) * y[1] - y[0]]

    radius = {"radius": lambda t, y, p: np.hypot(*y)}
    return taming.Flow(["x", "v"], rate, parameters={"mu": 1.0}, observables=radius)


def odd_numbers():
    def rate(t, y, p):
        return [taming.math.where(y[0] < np.inf, np.tanh(t), np.nan), 5e-324, -0.0]

    return taming.Flow(["a b", "#1", "Formula"], rate, observables={"Mapping": rate})


SYSTEMS = {
    "lambdas": van_der_pol,
    "odd numbers": odd_numbers,
    "driven": taming.driven_pendulum,
    "hamiltonian": lambda: taming.double_pendulum(form="hamiltonian"),
    "not quadratic": lambda: taming.from_hamiltonian("sqrt(1 + p_x^2) + x^2", ["x"]),
    "recurrence": classics.henon,
    "stroboscopic": lambda: taming.driven_pendulum().stroboscopic(),
    "return map": lambda: (x := taming.double_pendulum()).return_map(x.crossing("theta1")),
    "robot": lambda: taming.from_robot(taming.load("ur5"), damping=0.1),
    "walker": walkers.compass_gait,
    "modes": walkers.spring_mass_walker,
    "stride": lambda: (x := walkers.simplest_walker()).return_map(x.switches[0].guard.name),
    "hybrid": lambda: taming.Slip.dimensionless(stiffness=25, angle=1.19, energy=2.27),
}
SWING = {"kind": "trajectory", "duration": 1, "dt": 0.5, "starts": {"state": {"x": 1}}}


def outline(value):
    """Lists and tuples are alike here. A formula's repr is the hash of its arithmetic."""
    return repr(value).translate(str.maketrans("[]", "()")).replace(",)", ")")


@pytest.mark.parametrize("name", SYSTEMS)
def test_a_system_comes_back_from_json_with_every_attribute(name):
    system = SYSTEMS[name]()

    data = json.loads(json.dumps(to_data(system), allow_nan=False))
    again = from_data(data, system.parameters)

    assert to_data(again) == data
    assert isinstance(system, type(again))
    assert vars(system).keys() - vars(again).keys() <= {"mirror", "_range"}  # Those of a Slip.
    for key, value in vars(again).items():
        assert outline(value) == outline(getattr(system, key))


@pytest.mark.parametrize("executor", ["threads", "dask:1"])
def test_a_flow_of_lambdas_is_stored_with_the_library_s_own_bits(tmp_path, executor):
    y0, store = np.random.default_rng(0).normal(size=(20, 2)), tmp_path / "s.duckdb"
    system = van_der_pol().with_parameters(mu=2)

    taming.run_study(SWING | {"system": system, "starts": y0}, store, executor=executor)

    expected = taming.integrate(system, y0, [0, 0.5, 1]).columns()
    study = taming.open_store(store).study()
    assert_array_equal([*study.select("samples", *expected).numpy().values()], [*expected.values()])
    assert study.record.specification["system"]["parameters"] == {"mu": 2}


def test_the_same_arithmetic_resumes_and_any_other_is_a_new_study(location):
    systems = (
        van_der_pol(),
        van_der_pol(),
        van_der_pol(1 + 2**-52),
        van_der_pol().with_parameters(mu=3),
    )

    summaries = [taming.run_study(SWING | {"system": system}, location) for system in systems]

    assert [(x["study"], x["computed"]) for x in summaries] == [(1, 1), (1, 0), (2, 1), (3, 1)]
    stored = taming.open_store(location).study(2).record.specification
    assert taming.run_study(stored, location)["study"] == 2


def test_its_pictures_are_drawn_again_from_the_store_alone(tmp_path, drawn):
    keys = {"kind": "poincare", "duration": 10, "starts": {"energy": -15, "runs": 4}}
    system = taming.double_pendulum()
    taming.run_study(keys | {"system": system}, tmp_path / "s.duckdb")

    taming.open_store(tmp_path / "s.duckdb").study().draw(tmp_path)

    expected = taming.poincare(system, taming.energy_starts(system, -15, 4), 10)
    (ax,) = drawn["section.png"].axes
    assert sorted(ax.collections[0].get_offsets()[:, 1]) == sorted(expected["p2"])
    assert ax.get_ylabel() == "$p_{2}$ [kg m²/s]"


def test_a_map_of_lambdas_is_swept_over_its_parameter(tmp_path):
    step = taming.Jump(lambda t, y, p: p["r"] * y[0] * (1 - y[0]))
    keys = {
        "kind": "bifurcation",
        "keep": 2,
        "starts": {"state": {"x": 0.3}, "grid": {"r": [2, 3, 2]}},
    }

    taming.run_study(
        keys | {"system": taming.Map(["x"], step, parameters={"r": 2})}, tmp_path / "s"
    )

    x = taming.open_store(tmp_path / "s").study().select("crossings", "x", "r").numpy()
    assert_allclose(x["x"], 1 - 1 / x["r"])


def test_a_runner_swept_over_its_energy_keeps_that_parameter_in_its_runs(tmp_path):
    slip = SYSTEMS["hybrid"]()
    starts = {"state": {"apex_height": 1}, "grid": {"energy": [2, 2.25, 2]}}
    keys = {"kind": "bifurcation", "system": slip, "starts": starts, "transient": 0, "keep": 1}

    taming.run_study(keys, tmp_path / "s")

    rows = taming.open_store(tmp_path / "s").study().select("crossings", "apex_height", "energy")
    heights = slip.step(1, parameters={"energy": [2.0625, 2.1875]})
    assert_array_equal([*rows.numpy().values()], [heights, [2.0625, 2.1875]])


def test_a_hybrid_system_keeps_its_transitions(tmp_path):
    bounce = Transition(None, "flight", "x < 0", {"v": "-v/2"}, name="bounce")
    ball = Hybrid({"flight": {"x": "v", "v": "-2"}}, [bounce])
    keys = {"kind": "poincare", "system": ball, "section": "bounce", "duration": 2.6, "dt": 0.5}

    taming.run_study(keys | {"starts": [1, 0]}, tmp_path / "s", folder=tmp_path)

    study = taming.open_store(tmp_path / "s").study()
    assert_allclose(study.select("crossings", "t", "v").pandas(), [[1, 1], [2, 0.5], [2.5, 0.25]])
    t, x = study.select("samples", "t", "x", t=(1, 2)).numpy().values()
    assert_allclose(x, (t - 1) * (2 - t))


class Sheared(taming.Flow):
    def crossing(self, name, value=0.0, direction=1):
        return taming.Event(lambda t, y, p: y[0] - t)


def changed(**changes):
    return {"traced": to_data(van_der_pol()) | changes, "parameters": {"mu": 1}}


def with_step(step):
    return changed(rate={"Formula": to_data(van_der_pol())["rate"]["Formula"] | {"steps": [step]}})


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"system": changed(format=2)}, "has format 2"),
        ({"system": changed(type="os.system")}, "is damaged"),
        ({"system": with_step("eval #1")}, "is damaged"),
        ({"system": with_step("sin #1 #2")}, "wrong number of operands"),
        ({"system": with_step("sin #99")}, "is damaged"),
        ({"system": changed() | {"angles": ["x"]}}, "angles does not go with"),
        ({"system": van_der_pol}, "Give a table of keys, or a Flow or a Map"),
        ({"system": van_der_pol(), "starts": np.zeros((4, 3))}, r"starts: .*\(4, 3\)"),
        ({"system": van_der_pol(), "starts": [[0, np.nan]]}, "only finite numbers"),
        ({"system": Sheared(["x"], lambda t, y, p: [1])}, "Sheared has its own crossing"),
        ({"system": taming.pendulum(), "starts": {"state": {"l": 0}}}, "l must be above zero"),
    ],
)
def test_a_bad_system_is_refused_before_anything_is_stored(tmp_path, keys, message):
    with pytest.raises(InputError, match=message):
        taming.run_study(SWING | keys, tmp_path / "s.duckdb")

    assert not (tmp_path / "s.duckdb").exists()


@pytest.mark.parametrize(
    ("build", "state"),
    [
        (lambda: taming.from_lagrangian("x_dot^2/2 - k*x^4", ["x"], parameters={"k": 2}), "x"),
        (lambda: taming.from_robot(taming.load("four-bar"), damping=0.01), "crank_joint_dot"),
        (lambda: taming.from_robot(taming.load("brick")), "free_wy"),
    ],
)
def test_the_flow_of_a_lagrangian_or_of_any_robot_is_stored(tmp_path, build, state):
    system, store = build(), tmp_path / "s.duckdb"
    y0 = taming.grid_starts(system, **{state: [1.0, 2.0]})
    expected = taming.integrate(system, y0, [0, 0.5, 1]).columns()

    for number, starts in enumerate([y0, {"state": {state: [1.0, 2.0]}}], 1):
        taming.run_study(SWING | {"system": system, "starts": starts}, store)

        found = taming.open_store(store).study(number).select("samples", *expected).numpy()
        assert_allclose([*found.values()], [*expected.values()], atol=1e-10)


def test_a_stored_stroboscopic_map_still_refuses_a_sweep_that_breaks_its_period(tmp_path):
    flow = taming.from_equations({"x": "cos(w*t) - x"}, parameters={"w": 1}, period="2*pi")
    keys = {"kind": "bifurcation", "starts": {"grid": {"w": [1, 2, 4]}}}

    with pytest.raises(InputError, match="do not repeat"):
        taming.run_study(keys | {"system": flow.stroboscopic()}, tmp_path / "s.duckdb")


def test_an_ensemble_without_an_energy_draws_its_steps_against_its_times(tmp_path, drawn):
    keys = {"kind": "ensemble", "duration": 9, "stop": {"left": "x"}, "starts": [[1, 0], [2, 0]]}

    taming.run_study(keys | {"system": van_der_pol()}, tmp_path / "s.duckdb", folder=tmp_path)

    cost = drawn["ensemble.png"].axes[2]
    runs = taming.open_store(tmp_path / "s.duckdb").study().select("runs", "steps", "stop_time")
    assert_allclose(cost.collections[0].get_offsets().T, [*runs.numpy().values()])
    assert cost.get_ylabel() == "stop time"


@pytest.mark.parametrize("given", ["compass-gait", van_der_pol()])
def test_a_name_or_a_bare_system_is_no_study(tmp_path, given):
    with pytest.raises(InputError, match="takes a scene's keys"):
        taming.run_study(given, tmp_path / "s.duckdb")


def test_a_free_body_is_drawn_by_the_states_that_move(tmp_path, drawn):
    keys = {"system": {"robot": "brick"}, "picture": {"animation": "none"}, "duration": 3}
    starts = {"state": {"free_wy": 6.0, "free_wz": 0.01}}

    taming.run_study(SWING | keys | {"starts": starts}, tmp_path / "s.duckdb", folder=tmp_path)

    above, below, plane = drawn["trajectory.png"].axes
    assert (len(above.lines), len(below.lines), below.get_ylabel()) == (4, 3, "[rad/s]")
    assert np.ptp(plane.lines[0].get_xydata(), axis=0).min() > 1
