import math

import pytest
import sympy as sp
from hypothesis import given, settings
from hypothesis import strategies as st

import taming
from taming.algebra.exact.sympy_form import to_sympy
from taming.algebra.expressions import substitute, to_text, tree_of
from taming.errors import InputError

TEXTS = st.recursive(
    st.sampled_from(["a", "b", "2", "0.5", "1", "0", "pi", "1e-3"]),
    lambda inner: (
        st.builds("{}{}{}".format, inner, st.sampled_from([" + ", "-", "*", "/", " - -"]), inner)
        | st.builds(str.format, st.sampled_from(["({})", "-{}", "sin({})", "({})**2"]), inner)
    ),
    max_leaves=8,
)


@settings(max_examples=300)
@given(TEXTS)
def test_parsing_and_printing_agree_with_python(text):
    values = {"a": 1.3, "b": -0.6}
    try:
        expected = eval(text, {"pi": math.pi, "sin": math.sin} | values)
    except ZeroDivisionError:
        return
    assert substitute(tree_of(to_text(tree_of(text))), values) == pytest.approx(expected)


X = sp.Symbol("x")
UNARY = [sp.tan, sp.cot, sp.sec, sp.csc, sp.asin, sp.acos, sp.atan, sp.sinh, sp.cosh, sp.tanh]
UNARY += [sp.Abs, sp.sign, sp.floor, sp.ceiling, sp.Heaviside]
PRINTED = [
    *(function(X) for function in UNARY),
    *(sp.atan2(X, -2), sp.Mod(X, 0.25), sp.Min(X, 0.2), sp.Max(X, X**2, 0.2)),
    sp.Piecewise((1, (X < -0.5) | (X >= 0.6)), (X, (X > 0) & (X <= 0.4)), (sp.pi, True)),
]


@pytest.mark.parametrize("expression", PRINTED, ids=str)
def test_what_sympy_prints_is_read_with_sympy_s_values(expression):
    text = to_text(tree_of(str(expression)))
    flow = taming.from_equations({"x": text})
    for x in (-0.7, -0.1, 0.3, 0.6):
        values = substitute(tree_of(text), {"x": x}), to_sympy(text).subs(X, x)
        for value in (*values, flow.rate(0.0, [x], {})[0]):
            assert float(value) == pytest.approx(float(expression.subs(X, x)), rel=1e-13)


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("0 < x <= 1", [0, 0, 1, 0]),
        ("x < 0 | x > 0 & x > 1", [1, 0, 0, 1]),
        ("where(~(x ≥ 1), 5, x)", [5, 5, 1, 2]),
        ("3*(x > 0) - 1", [-1, -1, 2, 2]),
        ("heaviside(x)", [0, 0.5, 1, 1]),
    ],
)
def test_a_condition_is_one_or_zero(text, values):
    assert [substitute(tree_of(text), {"x": x}) for x in (-1.0, 0.0, 1.0, 2.0)] == values
    assert [float(to_sympy(text).subs(X, x)) for x in (-1, 0, 1, 2)] == values


@pytest.mark.parametrize("name", ["I", "E", "S", "N", "gamma", "lambda", "θ_0", "sin"])
def test_any_name_is_a_plain_symbol(name):
    assert tree_of(name) == name


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("2 l", "products"),
        ("a.b", "out of place"),
        ("(a", "bracket"),
        ("a +", "missing"),
        ("", "missing"),
        ("coss(a)", "Did you mean 'cos'"),
        ("a/0", "zero"),
        ("atan2(a)", "takes 2"),
        ("abs(1,5)", "decimals with a point"),
        ("a == b", "Compare with <"),
        ("asin(2)", "finite"),
        ("Piecewise((a, a > 0))", "True"),
        ("~" * 30 + "a", "nested"),
        ("sqrt(-1)", "finite"),
        ("9^9^9", "finite"),
        ("((a + b)^9)^9", "degree"),
        ("(" * 30 + "a" + ")" * 30, "nested"),
        ("a+" * 300 + "a", "500 characters"),
    ],
    ids=lambda text: text[:12],
)
def test_bad_text_is_refused_with_its_cause(text, words):
    with pytest.raises(InputError, match=words):
        tree_of(text)


def test_the_longest_chain_is_within_python_s_depth():
    assert substitute(tree_of(to_text(tree_of("a+" * 80 + "a"))), {"a": 1.0}) == 81
