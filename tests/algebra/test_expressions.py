import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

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
        ("cosh(a)", "Did you mean 'cos'"),
        ("a/0", "zero"),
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
