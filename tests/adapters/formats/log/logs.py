"""One short log of an arm with two joints, which the tests write in many ways."""

import numpy as np
from numpy.testing import assert_allclose

import taming

SHOULDER, WRIST = "shoulder_joint", "wrist_1_joint"
ARM = taming.Robot(
    links=[{"name": name} for name in "abc"],
    joints=[
        {"name": SHOULDER, "type": "revolute", "parent": "a", "child": "b"},
        {"name": WRIST, "type": "revolute", "parent": "b", "child": "c"},
    ],
)
T = np.arange(6) / 100
Q = np.column_stack([1.125 + T, -0.5 - 2 * T])
TAU = np.column_stack([1234.5 + T, -2.5 + T]).round(3)
ROWS = np.column_stack([T, Q, TAU])
HEADER = "t,q1,q2,tau1,tau2"


def text(header=HEADER, rows=ROWS, separator=",", cell="{:.12g}".format):
    return header + "\n" + "".join(separator.join(map(cell, row)) + "\n" for row in rows)


def assert_same(log, rows=ROWS):
    assert_allclose(np.column_stack([log.t, log.q, log.tau]), rows, atol=1e-6)


def messages(orders):
    """Yield the time, names, positions and torques of each row, with its joints in these orders."""
    for t, q, tau, order in zip(T, Q, TAU, orders, strict=True):
        yield t, [(SHOULDER, WRIST)[j] for j in order], q[order].tolist(), tau[order].tolist()
