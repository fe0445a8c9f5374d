"""A robot's dynamics on the expression graph: the source of kernels, of C, and of flows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from taming.algebra.function import Function
from taming.algebra.graph import Node, Term, sign
from taming.algebra.scalars import GraphAlgebra
from taming.dynamics import drives, energy
from taming.dynamics.newton_euler import NewtonEuler
from taming.dynamics.solver import solve
from taming.dynamics.strategy import DynamicsStrategy
from taming.kinematics import links
from taming.kinematics.links import Axes
from taming.kinematics.mechanism import Coupling, Mechanism, place
from taming.kinematics.poe import PoEKinematics
from taming.kinematics.strategy import KinematicsStrategy
from taming.model.robot import Robot


@dataclass(frozen=True)
class Traces:
    """Each method traces one function on a graph of its own.

    A robot with symbols gives functions with a last input, `parameters`, in the order of
    `robot.parameters`. With `couplings`, q holds other coordinates than the joints' positions.
    """

    robot: Robot
    kinematics: KinematicsStrategy = field(default_factory=PoEKinematics)
    dynamics: DynamicsStrategy = field(default_factory=NewtonEuler)
    couplings: Sequence[Coupling] | None = None

    def gravity(self) -> Function:
        trace = self.begin()
        return trace.end("gravity", ["q"], self.dynamics.gravity(trace.mechanism))

    def mass_matrix(self) -> Function:
        trace = self.begin()
        M = drives.with_rotors(trace.mechanism, self.dynamics.mass_matrix(trace.mechanism))
        return trace.end("mass_matrix", ["q"], M)

    def coriolis_matrix(self) -> Function:
        trace = self.begin()
        C = self.dynamics.coriolis_matrix(trace.mechanism)
        return trace.end("coriolis_matrix", ["q", "qd"], C)

    def passive(self) -> Function:
        trace = self.begin()
        return trace.end("passive", ["q", "qd"], drives.passive_torque(trace.mechanism, sign))

    def inverse(self) -> Function:
        trace = self.begin()
        tau = self._torque(trace.mechanism, trace.inputs["qdd"])
        return trace.end("inverse", ["q", "qd", "qdd"], tau)

    def forward(self) -> Function:
        """Guard k fails where M is singular at joint `joint_names[-1 - k]`."""
        trace = self.begin()
        mechanism, tau = trace.mechanism, trace.inputs["tau"]
        M = drives.with_rotors(mechanism, self.dynamics.mass_matrix(mechanism))
        bias = self._torque(mechanism, [0.0] * len(tau))
        qdd, guards = solve(M, [a - b for a, b in zip(tau, bias, strict=True)])
        return trace.end("forward", ["q", "qd", "tau"], qdd, guards[::-1])

    def kinetic_energy(self) -> Function:
        trace = self.begin()
        T = energy.kinetic_energy(trace.mechanism) + drives.rotor_energy(trace.mechanism)
        return trace.end("kinetic_energy", ["q", "qd"], T)

    def potential_energy(self) -> Function:
        trace = self.begin()
        U = energy.potential_energy(trace.mechanism) + drives.spring_energy(trace.mechanism)
        return trace.end("potential_energy", ["q"], U)

    def pose(self, link: str) -> Function:
        trace = self.begin()
        return trace.end("pose", ["q"], links.pose(trace.mechanism, link))

    def jacobian(self, link: str, axes: Axes = "world") -> Function:
        trace = self.begin()
        return trace.end("jacobian", ["q"], links.jacobian(trace.mechanism, link, axes))

    def jacobian_rate(self, link: str, axes: Axes = "world") -> Function:
        trace = self.begin()
        rate = links.jacobian_rate(trace.mechanism, link, axes)
        return trace.end("jacobian_rate", ["q", "qd"], rate)

    def begin(self) -> "Trace":
        """Place the robot on a new graph."""
        n = len(self.robot.joint_names)
        algebra = GraphAlgebra(n, self.robot.parameters)
        inputs = {"q": algebra.q, "qd": algebra.qd, "qdd": algebra.qdd}
        inputs |= {"tau": algebra.graph.inputs(n), "parameters": [*algebra.parameters.values()]}
        return Trace(place(self.robot, self.kinematics, algebra, self.couplings), inputs)

    def _torque(self, mechanism: Mechanism, qdd: Sequence[Term]) -> list[Term]:
        rigid, rotors = self.dynamics.inverse(mechanism, qdd), drives.rotor_torque(mechanism, qdd)
        terms = zip(rigid, rotors, drives.passive_torque(mechanism, sign), strict=True)
        return [sum(parts) for parts in terms]


@dataclass(frozen=True)
class Trace:
    """A mechanism on a graph, and the variables that a function of it may take."""

    mechanism: Mechanism
    inputs: Mapping[str, Sequence[Node]]

    def end(
        self, name: str, arguments: Sequence[str], result: Any, guards: Sequence[Term] = ()
    ) -> Function:
        names = [*arguments, "parameters"] if self.inputs["parameters"] else arguments
        return Function.of(name, {key: self.inputs[key] for key in names}, result, guards)
