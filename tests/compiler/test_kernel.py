import gc
import sys
import weakref
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from taming.algebra.graph import Graph, sin
from taming.algebra.graph.function import Function, trace
from taming.compiler.kernel import compile_function
from taming.compiler.llvm import jit
from taming.errors import InputError

RNG = np.random.default_rng(1)
OUTER = trace("outer", lambda a, b: [[sin(x) * y for y in b] for x in a], a=3, b=5)


def outer(a, b):
    return np.sin(np.asarray(a, float))[..., :, None] * np.asarray(b, float)[..., None, :]


@pytest.fixture(scope="module")
def kernel():
    return compile_function(OUTER)


@pytest.mark.parametrize("rows", [0, 1, 2, 3, 4, 5, 7, 8, 9, 17, 1001])
def test_batches_of_any_length_and_single_states_among_them(kernel, rows):
    a, b = RNG.normal(size=(rows, 3)), RNG.normal(size=(rows, 5))
    for x, y in [(a, b), (np.ones(3), b), (a, np.ones(5)), (np.ones(3), np.ones(5))]:
        assert_allclose(kernel(x, y), outer(x, y), rtol=1e-15, strict=True)


@pytest.mark.parametrize(
    "a",
    [
        [1, 2, 3],
        (1.0, 2.0, 3.0),
        [Fraction(1, 3), 2, 3],
        np.arange(12).reshape(4, 3),
        np.arange(3, dtype=np.float32),
        np.arange(3, dtype=">f8"),
        np.arange(6.0)[::2],
        np.arange(3.0)[::-1],
        np.arange(12.0).reshape(3, 4).T,
        np.arange(60.0).reshape(10, 6)[::-2, 2:5],
        np.broadcast_to(np.arange(3.0), (5, 3)),
        np.broadcast_arrays(np.arange(3.0), np.ones((5, 3)))[0],
        np.frombuffer(b"\0" + np.arange(3.0).tobytes(), offset=1),
    ],
)
@pytest.mark.filterwarnings("error")
def test_any_layout_of_real_numbers(kernel, a):
    for _ in range(2):
        assert_allclose(kernel(a, np.ones(5)), outer(a, np.ones(5)), rtol=1e-15, strict=True)


@pytest.mark.parametrize(
    "b",
    [
        1.0,
        None,
        "12345",
        list("12345"),
        [1, 2, 3, 4, None],
        [1, 2, 3, 4, {}],
        [[1, 2, 3, 4, 5], [1]],
        np.array(1.0),
        np.ones(4),
        np.ones(6),
        np.ones((5, 2)),
        np.ones((2, 5, 2)),
        [1, 2, 3, 4],
        (1, 2, 3, 4, 10**400),
        np.ones(5, complex),
    ],
)
def test_a_bad_argument_is_named(kernel, b):
    kernel(np.ones(3), np.ones(5))
    with pytest.raises(InputError, match=r"^b "):
        kernel(np.ones(3), b)


def test_batches_of_unequal_length_are_refused(kernel):
    with pytest.raises(InputError, match="a has 4, b has 2"):
        kernel(np.ones((4, 3)), np.ones((2, 5)))


def test_out_is_filled_and_nothing_beside_it(kernel):
    a, b, room = RNG.normal(size=(7, 3)), RNG.normal(size=5), np.zeros((16, 3, 5))
    for out in (room[1:8], room[1:15:2], room[1]):
        room[:], x = 0, a if out.ndim == 3 else a[0]
        assert kernel(x, b, out=out) is out
        assert_array_equal(out, kernel(x, b))
        assert np.count_nonzero(room) == out.size


@pytest.mark.parametrize(
    "out", [[0.0], np.zeros((5, 3)), np.zeros((3, 5), np.float32), np.broadcast_to(0.0, (3, 5))]
)
def test_an_unfit_out_is_refused(kernel, out):
    with pytest.raises(InputError, match=r"^out "):
        kernel(np.ones(3), np.ones(5), out=out)


def test_out_may_overlap_an_argument():
    reverse, x = compile_function(trace("f", lambda x: x[::-1], x=9)), RNG.normal(size=(20, 9))
    for source, target in [(0, 0), (slice(0, 19), slice(1, 20)), (slice(None), slice(None))]:
        assert_array_equal(expected := reverse(x[source]), x[source][..., ::-1])
        assert_array_equal(reverse(x[source], out=x[target]), expected)


def test_constant_scalar_and_empty_results():
    assert compile_function(trace("f", lambda x: 2.5, x=0))([]) == 2.5
    assert compile_function(trace("f", lambda x: x[0], x=1))([[1], [2]]).tolist() == [1, 2]
    assert compile_function(trace("f", lambda x: [], x=1))([[1], [2]]).shape == (2, 0)


@pytest.mark.parametrize("width", [1, 2, 4, 8])
def test_the_first_failed_guard_is_reported_and_nan_is_none(width):
    def on_failure(row, guard):
        raise ZeroDivisionError(row, guard)

    x = Graph().inputs(2)
    function = Function.of("f", {"x": x}, [x[0] / x[1]], guards=[1.0, *x])
    kernel = compile_function(function, on_failure=on_failure, width=width)
    batch = np.ones((11, 2))
    batch[1] = np.nan
    assert np.isnan(kernel(batch)[:, 0]).tolist() == [row == 1 for row in range(11)]
    batch[9, 1], batch[10, 0] = 0, -1
    for states, place in [(batch, (9, 2)), (batch[10], (None, 1)), (batch[10:], (0, 1))]:
        with pytest.raises(ZeroDivisionError) as caught:
            kernel(states)
        assert caught.value.args == place
    with pytest.raises(InputError, match="row 9"):
        compile_function(function, width=width)(batch)


def test_threads_share_a_kernel_from_its_first_call():
    kernel = compile_function(OUTER)
    cases = [(RNG.normal(size=(3000, 3) if i % 2 else 3), RNG.normal(size=5)) for i in range(64)]
    with ThreadPoolExecutor(8) as pool:
        for case, result in zip(cases, pool.map(lambda c: kernel(*c), cases), strict=True):
            assert_allclose(result, outer(*case), rtol=1e-15)


def test_threads_change_no_bit_and_report_the_first_failed_row(monkeypatch):
    x = Graph().inputs(1)
    kernel = compile_function(Function.of("f", {"x": x}, sin(x[0]), guards=x))
    batch = RNG.uniform(1, 2, (2_000_003, 1))
    for count in ("1", "3"):
        monkeypatch.setenv("TAMING_THREADS", count)
        assert_array_equal(kernel(batch), np.concatenate([*map(kernel, np.array_split(batch, 99))]))
    batch[[1_200_001, 1_900_000]] = 0
    with pytest.raises(InputError, match="row 1200001"):
        kernel(batch)
    monkeypatch.setenv("TAMING_THREADS", "many")
    with pytest.raises(InputError, match="TAMING_THREADS"):
        kernel(batch)


def test_plain_calls_run_no_python_and_keep_no_reference(kernel):
    a, b, out = np.ones((4, 3)), np.ones(5), np.empty((4, 3, 5))
    calls = [(a, None), (a, out), (a[0], None), (a[0], out[0])]
    for x, target in calls:
        kernel(x, b, out=target)
    events, counts = [], [sys.getrefcount(x) for x in (a, b, out)]
    sys.setprofile(lambda frame, event, argument: events.append(event))
    for x, target in calls:
        kernel(x, b, out=target)
    sys.setprofile(None)
    assert "call" not in events
    assert [sys.getrefcount(x) for x in (a, b, out)] == counts
    dropped = weakref.ref(kernel(a, b))
    assert dropped() is None


def test_wrong_calls_are_type_errors(kernel):
    a, b = np.ones(3), np.ones(5)
    kernel(a, b)
    for arguments, keywords in [((a,), {}), ((a, b, b), {}), ((a, b), {"into": np.empty((3, 5))})]:
        with pytest.raises(TypeError):
            kernel(*arguments, **keywords)


def test_machine_code_goes_with_its_kernel(monkeypatch):
    made, build = [], jit.Library.__init__

    def record(self, *sources, **options):
        made.append(weakref.ref(self))
        build(self, *sources, **options)

    compile_function(OUTER)(np.ones(3), np.ones(5))
    monkeypatch.setattr(jit.Library, "__init__", record)
    kernel = compile_function(OUTER)
    kernel(np.ones((2, 3)), np.ones(5))
    assert all(library() for library in made)
    del kernel
    gc.collect()
    assert made and not any(library() for library in made)


def test_lists_and_tuples_of_any_numbers_equal_arrays(kernel):
    a, b = np.array([1.0, -1.0, 3.0]), np.array([0.5, -1.0, 2.0, 0.0, 1.0])
    expected = kernel(a, b)
    for given in (
        b.tolist(),
        tuple(b.tolist()),
        list(b),
        [0.5, -1, 2, 0, 1],
        [0.5, -1.0, 2, False, True],
    ):
        assert_array_equal(kernel(a, given), expected)
        assert_array_equal(kernel([a, a], given), [expected, expected])


@pytest.mark.parametrize("shapes", [((2, 4), (2, 4)), ((4, 1), (6,)), ((1,), (3,)), ((0, 1), (2,))])
def test_leading_axes_broadcast(kernel, shapes):
    a, b = RNG.normal(size=(*shapes[0], 3)), RNG.normal(size=(*shapes[1], 5))
    expected = (
        np.vectorize(kernel, signature="(i),(j)->(i,j)")(a, b) if a.size else np.empty((0, 2, 3, 5))
    )
    assert_array_equal(kernel(a, b), expected, strict=True)
