import ctypes
import math
import re
import shutil
import subprocess
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

import taming
from taming.algebra.graph import Graph, sin
from taming.algebra.graph.function import Function, operation_count, trace
from taming.compiler.source.c import c_source
from taming.compiler.source.python import numpy_source
from tests.compiler.random_graphs import random_case

CASES = [random_case(seed) for seed in range(25)]
FUNCTIONS = [replace(case[0], name=f"f{i}") for i, case in enumerate(CASES)]
AWKWARD = [
    "*/ #error /*",
    "/*/",
    "a\\",
    "*??/",
    "/",
    "x\r1/0\n1/0",
    '"""',
    "coding: utf-7",
    "θ\0\ud800",
]


@pytest.fixture
def build(tmp_path):
    if not shutil.which("cc"):
        pytest.skip("needs a C compiler")

    def build(source):
        (tmp_path / "f.c").write_text(source, encoding="utf-8")
        flags = ["-std=c99", "-pedantic", "-Wall", "-Wextra", "-Werror", "-shared", "-fPIC"]
        subprocess.run(["cc", *flags, "f.c", "-o", "f.so", "-lm"], cwd=tmp_path, check=True)
        return ctypes.CDLL(str(tmp_path / "f.so"))

    return build


def load(source):
    namespace = {}
    exec(source.encode(), namespace)
    return namespace


def awkward_function():
    graph = Graph()
    inputs = {name: graph.inputs(1) for name in ["for", "sin", "x0", "out", "a b", "a-b", "2"]}
    a, b, c, d, e, f, _ = (x for (x,) in inputs.values())
    s = sin(a * b)
    outputs = [[s * s + c, d / e], [f * math.inf, math.nan]]
    return Function.of("my f", {**inputs, "none": ()}, outputs, guards=[c, e])


EXPECTED = [[math.sin(2) ** 2 + 3, 0.8], [math.inf, math.nan]]


def test_c_agrees_with_numpy_on_random_graphs(build):
    library = build(c_source(FUNCTIONS, prefix="arm"))
    for i, (_, (a, b), expected) in enumerate(CASES):
        out = np.empty_like(expected)
        for row in zip(a, b, out, strict=True):
            library[f"arm_f{i}"](*(x.ctypes for x in row))
        assert_allclose(out, expected, rtol=1e-12, atol=1e-12)


def test_the_module_agrees_with_numpy_for_states_and_batches():
    module = load(numpy_source(FUNCTIONS))
    for i, (_, (a, b), expected) in enumerate(CASES):
        f = module[f"f{i}"]
        assert_allclose(f(a, b), expected, rtol=1e-12, atol=1e-12, strict=True)
        assert_allclose(f(a[0], b[0].tolist()), expected[0], rtol=1e-12, atol=1e-12, strict=True)
        assert_allclose(f(a[0], b)[0], expected[0], rtol=1e-12, atol=1e-12)
    with pytest.raises(ValueError, match="b must have shape"):
        f(a, np.ones(9))


def test_users_text_stays_text_in_c(build):
    f = build(c_source([awkward_function()], prefix="3 é*/", comments=AWKWARD)).n3_e_my_f
    x, out = np.arange(1.0, 8.0)[:, None], np.empty((2, 2))
    assert f(*(row.ctypes for row in x), out.ctypes) == 0
    assert_allclose(out, EXPECTED)
    x[4] = 0
    assert f(*(row.ctypes for row in x), out.ctypes) == 2


def test_users_text_stays_text_in_python():
    f = load(numpy_source([awkward_function()], comments=AWKWARD))["my_f"]
    x = np.arange(1.0, 8.0)[:, None]
    assert_allclose(f(*x), EXPECTED, strict=True)
    x[4] = 0
    with pytest.raises(np.linalg.LinAlgError, match="Pivot 2"):
        f(*x)


def test_the_header_counts_the_operations_that_are_printed():
    f = trace("f", lambda x: [-(x[0] * x[1]), 2 * sin(x[0] * x[1]) - x[0] / x[1]], x=2)
    assert "f: 2 multiplications, 1 addition, 1 division, 1 function call\n" in c_source([f])
    for function in FUNCTIONS:
        count, body = operation_count(function), c_source([function]).partition("{")[2]
        assert count.multiplications == body.count(" * ")
        assert count.additions == len(re.findall(" [-+] ", body))


@pytest.mark.parametrize("name", ["quadruped", "four-bar"])
def test_a_floating_robot_and_a_loop_are_exported_as_c(build, name):
    robot = taming.load(name)
    source = taming.WorkflowFacade(robot).export(format="c", functions=["forward"])
    forward = getattr(build(source), f"{name.replace('-', '_')}_forward")
    q, qd, qdd = robot.home, np.zeros(robot.space.nv), np.empty(robot.space.nv)
    tau = np.cos(np.arange(len(qd)))
    assert forward(*(x.ctypes for x in (q, qd, tau, qdd))) == 0
    assert_allclose(qdd, robot.compile().forward(q, qd, tau), atol=1e-8)
    if name == "quadruped":
        assert "q[3]: floating_base_qw" in source and "qd[0]: floating_base_wx" in source
        assert forward(*(x.ctypes for x in (0 * q, qd, tau, qdd))) == 1
