"""The native entry point reads NumPy's structures, so it must notice when they differ."""

import inspect

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from taming.algebra.graph.function import trace
from taming.compiler.kernel import compile_function
from taming.compiler.llvm import entry


@pytest.mark.parametrize("field", [None, "_ABI_VERSION", "_DATA", "_NDIM", "_DTYPE", "_CHARACTER"])
def test_another_layout_takes_the_ctypes_path_to_the_same_result(field, monkeypatch):
    monkeypatch.setattr(entry, "_layout_is_as_expected", entry._layout_is_as_expected.__wrapped__)
    if field:
        monkeypatch.setattr(entry, field, getattr(entry, field) + 8)
    kernel = compile_function(trace("f", lambda x: [x[0] * x[1]], x=2))
    assert inspect.isbuiltin(kernel) == (field is None)
    for x in (np.array([2.0, 3.0]), np.arange(10.0).reshape(5, 2)) * 2:
        assert_array_equal(kernel(x), x.prod(axis=-1, keepdims=True))
