"""A UR5, ways in which the real one differs, and its runs in the simulators."""

from functools import cache

import numpy as np
import pytest

import taming
from taming.app.runs import simulate
from taming.control.controllers.joint_space import ComputedTorqueController
from taming.control.loop.settings import RunSettings
from taming.identification.experiments import excitation
from taming.identification.recording import Recording
from tests.robots import Oracle

Q0 = np.radians([0, -70, 70, -60, -60, 0])
MASS, COM = 2.0, np.array([0.04, -0.03, 0.08])
NOISE = 0.5
DRIVES = {
    "rotor_inertia": [0.8, 0.8, 0.6, 0.1, 0.1, 0.1],
    "viscous": [4.0, 5.0, 3.0, 1.0, 0.8, 0.6],
    "coulomb": [6.0, 7.0, 5.0, 1.5, 1.2, 1.0],
}


@cache
def compiled(robot):
    return taming.WorkflowFacade(robot).compile()


@cache
def ur5():
    return taming.load("ur5")


def with_tool():
    return ur5().with_payload("tool0", MASS, tuple(COM), (0.005, 0, 0, 0.004, 0, 0.003))


def with_other_masses(robot=None):
    """Every link is up to 20% heavier or lighter, and two of them by all of that."""
    robot = robot or ur5()
    factors = [1, 0.8, 1.2, 1.1, 0.87, 1.15, 0.9, 1] * 3
    return robot.replace(
        links=[
            link.replace(inertial=link.inertial.replace(mass=link.inertial.mass * factor))
            for link, factor in zip(robot.links, factors, strict=False)
        ]
    )


@cache
def motion(seed=0):
    return excitation(compiled(ur5()), Q0, span=1.2, seed=seed)


@cache
def run_of(true, simulator="mujoco", seed=0):
    pytest.importorskip(simulator)
    dynamics = compiled(true)
    return simulate(
        dynamics, ComputedTorqueController(dynamics), simulator, RunSettings(target=motion(seed))
    )


def noisy(run, seed=0, torque=NOISE, position=0.0):
    random = np.random.default_rng(seed)
    q, tau = random.normal(size=(2, *run.q.shape))
    return Recording(run.t, run.q + position * q, run.measured + torque * tau)


def is_possible(inertial):
    """The textbook's conditions: a positive mass, and the triangle inequality on the moments."""
    a, b, c = inertial.principal()[0]
    return inertial.mass > 0 and a > 0 and a + b >= c


@cache
def _swing(robot, phase):
    t, n = np.arange(600) / 60, len(robot.joint_names)
    w = 0.9 + 0.4 * np.arange(n)
    angle = t[:, None] * w + np.arange(n) + phase
    states = Q0[:n] + 0.7 * np.sin(angle), 0.7 * w * np.cos(angle), -0.7 * w**2 * np.sin(angle)
    oracle = Oracle(robot)
    return t, states[0], np.array([oracle.inverse(*x) for x in zip(*states, strict=True)])


def swung(robot, seed=0, phase=0.0):
    """Ten seconds of a sine at each joint, with Pinocchio's torques and 0.1 N m of noise."""
    t, q, tau = _swing(robot, phase)
    return Recording(t, q, tau + 0.1 * np.random.default_rng(seed).normal(size=q.shape))
