import gc
import pickle
import weakref

import numpy as np
from numpy.testing import assert_array_equal

import taming
from tests.robots import random_robot

X = np.random.default_rng(4).normal(size=(3, 2))


def compiled():
    return taming.WorkflowFacade(random_robot(6, joints=2)).compile()


def test_the_energy_of_one_state_is_a_float():
    dyn = compiled()
    assert isinstance(dyn.kinetic_energy(X[0], X[1]), float)
    assert dyn.potential_energy(X[0]) == dyn.potential_energy(X)[0]


def test_a_pickled_copy_compiles_to_the_same_bits():
    dyn = compiled()
    expected = dyn.forward(*X)
    assert_array_equal(pickle.loads(pickle.dumps(dyn)).forward(*X), expected)


def test_nothing_keeps_a_dropped_robot():
    dyn = compiled()
    dyn.forward(*X)
    dyn.rollout(X[0], X[1], X, 0.01)
    dropped = weakref.ref(dyn.robot)
    del dyn
    gc.collect()
    assert dropped() is None
