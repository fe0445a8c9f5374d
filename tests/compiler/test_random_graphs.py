import ctypes
import platform

import llvmlite.binding as llvm
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from taming.compiler.kernel import compile_function
from taming.compiler.llvm import registers
from taming.compiler.llvm.jit import Library, Processor, host, object_code
from taming.compiler.llvm.loops import batch_source
from tests.compiler.random_graphs import random_case


@pytest.mark.parametrize("seed", range(20))
def test_every_width_agrees_with_numpy_and_gives_the_same_bits(seed):
    function, arguments, expected = random_case(seed)
    first, *others = (compile_function(function, width=w)(*arguments) for w in (1, 2, 4, 8, 16))
    assert_allclose(first, expected, rtol=1e-12, atol=1e-12)
    for other in others:
        assert other.tobytes() == first.tobytes()


def test_a_long_trace_with_many_live_values_keeps_its_bits_across_parts(monkeypatch):
    function, arguments, expected = random_case(1, length=250)
    whole = compile_function(function)(*arguments)
    assert_allclose(whole, expected, rtol=1e-11, atol=1e-11)
    monkeypatch.setattr(registers, "_STEPS_IN_A_PART", 37)
    assert_array_equal(compile_function(function, width=8)(*arguments), whole)


@pytest.mark.skipif(platform.machine() not in ("x86_64", "AMD64"), reason="runs x86-64 code")
@pytest.mark.parametrize(("cpu", "features"), [("x86-64", ""), ("haswell", "+avx2,+avx,+fma")])
@pytest.mark.parametrize("seed", range(5))
def test_older_processors_give_the_same_bits(cpu, features, seed):
    if features and not set(features.split(",")) <= set(host().features.split(",")):
        pytest.skip("this processor is older still")
    function, arguments, expected = random_case(seed)
    target, out = Processor(host().triple, cpu, features), np.empty_like(expected)
    library = Library(object_code(batch_source(function, target.width, target), target))
    table = np.array([(x.ctypes.data, x.strides[0]) for x in (*arguments, out)])
    run = library.function("batch", *[ctypes.c_int64] * 3, ctypes.c_void_p)
    assert run(0, len(out), table.ctypes.data) == -1
    assert_array_equal(out, compile_function(function)(*arguments))


@pytest.mark.parametrize(
    ("target", "width"),
    [
        (Processor("aarch64-unknown-linux-gnu", "neoverse-n1", "+neon"), 2),
        (Processor("arm64-apple-darwin", "apple-m1"), 2),
        (Processor("x86_64-unknown-linux-gnu", "skylake-avx512", "+avx,+avx512f"), 8),
    ],
)
def test_code_is_made_for_other_processors(target, width):
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    try:
        llvm.Target.from_triple(target.triple)
    except RuntimeError:
        pytest.skip("this build of llvmlite lacks the target")
    assert target.width == width
    for lanes, quick in [(width, False), (1, False), (1, True)]:
        assert b"batch" in object_code(
            batch_source(random_case(0)[0], lanes, target), target, quick
        )
