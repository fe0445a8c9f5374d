"""Whatever text our parsers are given, they return a usable result or one of our own errors."""

import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import taming
from taming.algebra.expressions import FUNCTIONS, symbols, to_text, tree_of
from tests.adapters.formats.log.logs import ARM, ROWS, assert_same
from tests.adapters.formats.log.test_named import SAME
from tests.adapters.formats.test_dh_sheets import PANDA, SPELLINGS
from tests.damage import damaged

pytestmark = pytest.mark.filterwarnings("ignore::taming.ModelWarning", "error::RuntimeWarning")

EXPRESSIONS = damaged(
    [
        "-a*sin(x + pi/2)^2 + 0.5*b**3/(1 - cos(2*x))",
        "Piecewise((x, 0 < x <= 1), (tan(2), ~(x > 3) & (2 > 1) | (x < 0)), (0, True))",
        "max(1, atan2(2, 3), mod(7, 2), x) + where(1 < 2, exp(3), log(4)) - sqrt(floor(2.5))",
        "heaviside(1 - 2) * cosh(3) + asin(0.5) ^ 2 + cot(1) * sign(-2) * abs(ceil(1e-3))",
    ],
    [*FUNCTIONS, "Piecewise", "True", "x", "pi", "**", "<", ">=", "==", "&", "~", "x+" * 240],
)

DH_WORDS = ("q", "q1", "theta", "alpha", "a", "d", "pi", "mm", "deg", "fixed", "prismatic", "base")
DH_SHEETS = damaged(
    [
        *SPELLINGS.values(),
        PANDA,
        'name,a,d,alpha,theta,mass [g],com,inertia\nhip,1,0,0,q,900,"0,0,1","1 0 0 0 1 0 0 0 1"\n',
    ],
    [*DH_WORDS, "offset", "type", "beta", "com", "flange", "convention: modified\n", "\\frac", "$"],
)
DH_FILES = damaged(
    [
        """convention = "modified"
        base = {xyz = [0, 0, 0.1], rpy = [0, 0, "pi/2"]}
        gravity = [0, 0, "-g"]
        row = [
            {name = "hip", alpha_deg = 90, a = 0.3, theta = "q + 1", mass = 2, com = [0, "c", 0]},
            {name = "knee", d = "q", limits = {lower = 0, upper = 1}, drive = {viscous = 0.5}},
            {parent = "hip", type = "fixed", link = "tool", inertia = [1, 0, 0, 1, 0, 1], mass = 1},
            {a = "l", beta = 0.01, theta = "q", mimic = {joint = "hip", multiplier = 2}},
            ["pi/2", 0, 0.2, "q"],
        ]"""
    ],
    [*DH_WORDS, "hip", "knee", "row", "ball", "floating", "true", "[]", "{}", '""', "1979-05-27"],
)

LOGS = damaged(
    [text for text in SAME.values() if isinstance(text, str)],
    [
        *("t", "q1", "qd1", "qd2", "tau2", "current", "sec", "nsec", "[deg]", "[ms]", "joint"),
        *("23:59:59.5", "0001-01-01T00:00:00+05:00", "3 days, 0:00:01", "1700000000000000000"),
    ],
)
LOG_SETTINGS = st.just({}) | st.sampled_from(
    [
        {"rate": 100},
        {"static": True},
        {"lock_unlogged": True},
        {"angles": "deg", "time_unit": "ms"},
        {"columns": {"t": 1, "q": "2-3", "tau": "4-5"}},
        {"columns": {"q": "q{1}"}, "gains": 2.0},
    ]
)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("damaged")


@settings(max_examples=200)
@given(EXPRESSIONS)
def test_an_expression_is_refused_or_has_a_finite_value_or_a_symbol(text):
    try:
        tree = tree_of(text)
    except taming.InputError as error:
        assert str(error).startswith("cannot read the expression")
    else:
        assert math.isfinite(tree) if isinstance(tree, float) else symbols(tree)
        assert to_text(tree)


@settings(max_examples=200)
@given(st.tuples(st.just("arm.csv"), DH_SHEETS) | st.tuples(st.just("arm.toml"), DH_FILES))
def test_a_dh_table_is_a_robot_or_is_refused_by_its_file_s_name(folder, file):
    name, text = file
    (folder / name).write_bytes(text.encode())
    try:
        robot = taming.load(folder / name)
    except taming.TamingError as error:
        assert name in str(error)
    else:
        assert taming.Robot.model_validate(robot.model_dump()) == robot


@settings(max_examples=200)
@given(LOGS, LOG_SETTINGS)
def test_a_log_holds_finite_samples_or_is_refused_by_its_file_s_name(folder, text, stated):
    (folder / "log.csv").write_bytes(text.encode())
    try:
        log = taming.read_log(folder / "log.csv", ARM, **stated)
    except taming.InputError as error:
        assert "log.csv" in str(error)
    else:
        assert log.q.shape == log.tau.shape and len(log.q) > 0
        assert all(np.isfinite(x).all() for x in (log.t, log.q, log.tau) if x is not None)


def test_tangents_of_tangents_are_refused_before_they_fill_the_memory():
    assert symbols(tree_of("tan(tan(tan(x)))")) == ["x"] * 8
    with pytest.raises(taming.InputError, match="tan is too involved"):
        tree_of("tan(" * 19 + "x^0.00001" + ")" * 19)


@pytest.mark.parametrize(
    "cell",
    ["9" * 400 + ":00", "9" * 100_000 + "x", "1:00" + " " * 100_000 + "x"],
    ids=["minutes past any float", "many digits", "many spaces"],
)
def test_a_log_s_overlong_cell_is_refused_by_its_line(folder, cell):
    (folder / "log.csv").write_text(SAME["plain"].replace("1.145", cell))
    with pytest.raises(taming.InputError, match=r"line 4, column 'q1'.*is not a number"):
        taming.read_log(folder / "log.csv", ARM)


@pytest.mark.parametrize("largest", ["1.7976931348623157e308", "-3.4028235e38"])
def test_a_row_that_holds_the_largest_float_is_left_out_with_a_note(folder, largest):
    (folder / "log.csv").write_text(SAME["plain"].replace("1234.52", largest))
    log = taming.read_log(folder / "log.csv", ARM)

    assert_same(log, np.delete(ROWS, 2, axis=0))
    assert "left out: 1, from line 4" in log.notes[0]
