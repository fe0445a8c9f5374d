"""The contract that every connector must meet, which the tests and `taming doctor` measure."""

import math
import os
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np

from taming.adapters.simulators.coppeliasim.client import ADDRESS_VARIABLE, Address
from taming.adapters.simulators.coppeliasim.session import Session
from taming.app.robots import load
from taming.app.runs import SIMULATORS, open_simulator
from taming.app.workflow import WorkflowFacade
from taming.control.controllers.joint_space import PDGravityController, ZeroTorqueController
from taming.dynamics.compiled import Dynamics
from taming.errors import MissingExtraError, ModelError, TamingError, UnreachableError
from taming.model.robot import EARTH, Robot
from taming.model.world import Plane, World
from taming.ports.connector import Connector, JointState
from taming.support.arguments import Array

DT = 0.005  # [s] The step at which the tolerances were measured.
_CONTACT_DT = 0.002
LOADED_POSE = (0.3, 0.9, -0.7, 0.4, 0.5, -0.2)

STOCK_ARM = "coppeliasim:/UR5"


class Tolerance(NamedTuple):
    drift: float  # [rad] in a hold of one second
    acceleration: float  # [rad/s²] out of 10
    torque: float  # [N m]
    path: float  # as a fraction of the distance moved


EXACT = Tolerance(drift=math.radians(1e-4), acceleration=1e-6, torque=1e-6, path=1e-6)
# By CoppeliaSim's engine: a few times what the stock UR5 shows on a real 4.10, as it comes.
INEXACT = {
    "bullet": Tolerance(drift=1e-4, acceleration=0.3, torque=1e-3, path=0.05),
    "ode": Tolerance(drift=5e-4, acceleration=2.5, torque=0.5, path=0.05),
    "newton": Tolerance(drift=2e-2, acceleration=0.3, torque=1e-2, path=0.15),
    "mujoco": Tolerance(drift=1e-4, acceleration=0.05, torque=1e-3, path=0.05),
}
UNMEASURED = Tolerance(*map(max, *INEXACT.values()))


class Finding(NamedTuple):
    check: str
    error: float
    limit: float
    unit: str

    @property
    def passed(self) -> bool:
        return self.error <= self.limit


def contract_robot() -> Robot:
    """Return the bundled UR5 with a tool off its last axis, so that gravity loads its wrist."""
    arm = load("ur5")
    flange = arm.tree.bodies[-1].joint.child
    return arm.with_payload(flange, 1.0, com=(0.03, 0, 0.05), inertia=(0.01, 0, 0, 0.01, 0, 0.01))


def check_connector(connector: Connector, robot: Robot) -> Iterator[Finding]:
    """Measure a connector to an arm of six turning joints against the arm's model."""
    physics = getattr(connector, "physics", None)
    allowed = INEXACT.get(physics, UNMEASURED) if physics else EXACT
    trial = _ContractTrials(connector, WorkflowFacade(robot).compile())
    yield Finding("holds under G(q)", trial.hold(), allowed.drift, "rad")
    # A motor that was left on passes a hold.
    yield Finding("falls at zero torque", trial.fall(), allowed.path, "of the path")
    # A wrong inertia passes a hold too.
    yield Finding("accelerates as M says", trial.push(), allowed.acceleration, "rad/s²")
    if (measured := connector.measured_torque()) is not None:
        yield Finding(
            "measures the torque", _largest(measured - trial.torque), allowed.torque, "N m"
        )
    yield Finding("turns past 180°", trial.turn(), allowed.path, "of the path")
    if physics != "mujoco":  # CoppeliaSim's MuJoCo engine cannot start in motion.
        yield Finding("starts in motion", trial.coast(), allowed.path, "of the path")


def check_contact(simulator: str) -> Iterator[Finding]:
    """Measure a local simulator's contact and end stops against what they must give by hand."""
    g, world = -EARTH[2], World([Plane(friction=0.5)])
    dog = load("quadruped")
    feet = world.replace(touching=[link.name for link in dog.links if link.name.endswith("foot")])
    stand = PDGravityController(dog.compile(), kp=80, kd=2)
    run = WorkflowFacade(dog).run(stand, simulator, duration=1.5, world=feet, dt=_CONTACT_DT)
    carried = sum(force[-100:, 2].mean() for force in run.contact_forces.values())
    yield Finding("stands on its weight", abs(carried / (float(dog.mass) * g) - 1), 0.01, "of it")

    block, limp = WorkflowFacade(load("brick").with_gravity(EARTH)), ZeroTorqueController()
    start: dict[str, Any] = {"q0": {"free_z": 0.025}, "qd0": {"free_vx": 1.2, "free_vy": 1.6}}
    run = block.run(limp, simulator, duration=0.6, world=world, dt=_CONTACT_DT, **start)
    share = math.hypot(*run.q[-1, :2]) / (2.0**2 / (2 * 0.5 * g))
    yield Finding("slides as μ says", abs(share - 1), 0.03, "of the way")

    cart = WorkflowFacade(load("cart-pole"))
    run = cart.run(
        lambda *_: [5.0], simulator, duration=1, q0=[1.8, 0], world=World(), dt=_CONTACT_DT
    )
    yield Finding("stops at its limit", abs(run.q[-1, 0] - 2.0), 1e-3, "m")


def _largest(values: Array) -> float:
    return float(abs(values).max())


class _ContractTrials:
    def __init__(self, connector: Connector, dynamics: Dynamics) -> None:
        self._connector, self._dynamics = connector, dynamics
        self._start = JointState(np.array(LOADED_POSE), np.zeros(6))
        self.torque = dynamics.inverse(*self._start, [10, -10, 10, -10, 10, -10])

    def hold(self) -> float:
        self._connector.reset(self._start)
        for _ in range(round(1 / self._connector.dt)):
            self._connector.step(self._dynamics.gravity(self._connector.read().q))
        return _largest(self._connector.read().q - self._start.q)

    def fall(self) -> float:
        return self._path_error(self._start, lambda state: np.zeros(6))

    def push(self) -> float:
        """Measure the third step: some engines' first is off, and Newton reports a step late."""
        self._connector.reset(self._start)
        for _ in range(3):
            before = self._connector.read()
            self._connector.step(self.torque)
        qdd = (self._connector.read().qd - before.qd) / self._connector.dt
        return _largest(qdd - self._dynamics.forward(*before, self.torque))

    def turn(self) -> float:
        start = self._start._replace(q=np.array([math.pi - 0.05, *LOADED_POSE[1:]]))
        return self._path_error(start, lambda s: self._dynamics.inverse(*s, [10, 0, 0, 0, 0, 0]))

    def coast(self) -> float:
        start = self._start._replace(qd=np.array(LOADED_POSE[::-1]))
        return self._path_error(start, lambda state: self._dynamics.gravity(state.q))

    def _path_error(self, start: JointState, control: Callable[[JointState], Array]) -> float:
        """Give the connector and the model the same torques for 0.2 s, and compare their ends."""
        (q, qd), dt = start, self._connector.dt
        self._connector.reset(start)
        for _ in range(round(0.2 / dt)):
            self._connector.step(tau := control(JointState(q, qd)))
            qd = qd + dt * self._dynamics.forward(q, qd, tau)
            q = q + dt * qd
        return _largest(self._connector.read().q - q) / _largest(q - start.q)


class Diagnosis(NamedTuple):
    """One simulator with one robot. `note` says which engine ran, or else why none did."""

    simulator: str
    robot: str
    status: Literal["passed", "failed", "skipped"]
    note: str = ""
    findings: Sequence[Finding] = ()
    exit_status: int = 0


def diagnose(simulators: Sequence[str], address: str | None) -> Iterator[Diagnosis]:
    """Check those named, or else all. One that is absent fails only if it was asked for."""
    Address.parse(address)
    addressed = bool(address or os.environ.get(ADDRESS_VARIABLE))
    for name in simulators or SIMULATORS:
        wanted = bool(simulators) or (addressed and name == "coppeliasim")
        yield (built := _examine(name, contract_robot(), address, wanted))
        if name == "coppeliasim" and built.findings:
            yield _examine_stock_arm(address)


def restore_scene(address: str | None) -> str:
    """Undo what a killed run changed in CoppeliaSim's scene, and return a sentence about it."""
    with Session(address) as session:
        if session.recover():
            return f"The scene at {session.address} is stopped, and as it was before the run."
        return f"The scene at {session.address} holds no changes of taming's."


def _examine(name: str, robot: Robot, address: str | None, wanted: bool) -> Diagnosis:
    label = STOCK_ARM if robot.source == STOCK_ARM else robot.name
    findings: list[Finding] = []
    try:
        with open_simulator(name, robot, dt=DT, address=address, collisions=False) as connector:
            wanted, note = True, getattr(connector, "details", "")
            for finding in check_connector(connector, robot):
                findings.append(finding)  # Those so far are kept if the next one raises.
        findings += check_contact(name) if name != "coppeliasim" else ()
    except (MissingExtraError, UnreachableError) as error:
        return _stopped(name, label, error, wanted)._replace(findings=findings)
    passed = all(finding.passed for finding in findings)
    return Diagnosis(name, label, "passed" if passed else "failed", note, findings, int(not passed))


def _examine_stock_arm(address: str | None) -> Diagnosis:
    try:
        robot = load(STOCK_ARM, address=address)
        if len(robot.joint_names) != 6:
            raise ModelError(f"The scene's UR5 has {len(robot.joint_names)} joints, not 6.")
    except (ModelError, UnreachableError) as error:
        return _stopped("coppeliasim", STOCK_ARM, error, isinstance(error, UnreachableError))
    return _examine("coppeliasim", robot, address, wanted=True)


def _stopped(name: str, robot: str, error: TamingError, wanted: bool) -> Diagnosis:
    if wanted:
        return Diagnosis(name, robot, "failed", str(error), exit_status=error.exit_status)
    return Diagnosis(name, robot, "skipped", str(error))
