"""A robot's dynamics on the expression graph: the source of kernels, of C, and of flows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from taming.algebra.function import Function
from taming.algebra.graph import Node, Term, sign
from taming.algebra.scalars import GraphAlgebra
from taming.dynamics import drives, energy
from taming.dynamics.newton_euler import NewtonEuler
from taming.dynamics.regressor import regressor
from taming.dynamics.strategy import DynamicsStrategy, Rows
from taming.dynamics.terms import RecursiveTerms, Solve, Terms, elimination_order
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
        trace, terms = self._begin_terms()
        return trace.end("gravity", ["q"], terms.gravity())

    def mass_matrix(self) -> Function:
        trace, terms = self._begin_terms()
        return trace.end("mass_matrix", ["q"], terms.mass_matrix())

    def coriolis_matrix(self) -> Function:
        trace, terms = self._begin_terms()
        return trace.end("coriolis_matrix", ["q", "qd"], terms.coriolis_matrix())

    def passive(self) -> Function:
        trace = self.begin()
        return trace.end("passive", ["q", "qd"], drives.passive_torque(trace.mechanism, sign))

    def inverse(self) -> Function:
        trace, terms = self._begin_terms()
        return trace.end("inverse", ["q", "qd", "qdd"], terms.torque(trace.inputs["qdd"]))

    def forward(self) -> Function:
        """Guard k fails where M is singular at joint `guarded_joints[k]`."""
        trace, terms = self._begin_terms()
        solve, guards = terms.solver(columns=1)
        qdd = terms.acceleration(trace.inputs["tau"], solve)
        return trace.end("forward", ["q", "qd", "tau"], qdd, guards)

    def inverse_mass_matrix(self) -> Function:
        trace, terms = self._begin_terms()
        n = len(trace.inputs["q"])
        solve, guards = terms.solver(columns=n // 2)
        return trace.end("inverse_mass_matrix", ["q"], self._inverted(solve), guards)

    def inverse_derivatives(self) -> Function:
        """∂τ/∂q, ∂τ/∂q̇ and ∂τ/∂q̈ = M."""
        trace, terms = self._begin_terms()
        result = [*terms.torque_derivatives(trace.inputs["qdd"]), terms.mass_matrix()]
        return trace.end("inverse_derivatives", ["q", "qd", "qdd"], result)

    def forward_derivatives(self) -> Function:
        """∂q̈/∂q, ∂q̈/∂q̇ and ∂q̈/∂τ = M⁻¹. The first two are −M⁻¹ times those of τ at that q̈."""
        trace, terms = self._begin_terms()
        solve, guards = terms.solver(columns=2 * len(trace.inputs["q"]))
        result: list[Any] = []
        for matrix in terms.torque_derivatives(terms.acceleration(trace.inputs["tau"], solve)):
            columns = [solve([-x for x in column]) for column in zip(*matrix, strict=True)]
            result.append([*zip(*columns, strict=True)])
        result.append(self._inverted(solve))
        return trace.end("forward_derivatives", ["q", "qd", "tau"], result, guards)

    def regressor(self, *drives: str) -> Function:
        trace = self.begin()
        return trace.end("regressor", ["q", "qd", "qdd"], regressor(trace.mechanism, drives, sign))

    @property
    def guarded_joints(self) -> list[str]:
        """The joint behind each guard of a function that needs M⁻¹, children before parents."""
        return [self.robot.joint_names[k] for k in elimination_order(self.robot)]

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

    def _begin_terms(self) -> tuple["Trace", Terms]:
        trace = self.begin()
        if type(self.dynamics) is NewtonEuler:  # A subclass may have changed what it computes.
            return trace, RecursiveTerms(trace.mechanism, self.dynamics)
        return trace, Terms(trace.mechanism, self.dynamics)

    def _inverted(self, solve: Solve) -> Rows:
        """Return M⁻¹, with each entry taken from the column in which it comes first."""
        order = elimination_order(self.robot)
        columns = {k: solve([float(i == k) for i in range(len(order))]) for k in order}
        rank, joints = {k: place for place, k in enumerate(order)}, range(len(order))
        return [
            [columns[i][j] if rank[i] < rank[j] else columns[j][i] for j in joints] for i in joints
        ]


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
