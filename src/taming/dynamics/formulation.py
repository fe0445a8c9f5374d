"""A robot with its strategies and force elements: all that its equations of motion follow from."""

import hashlib
import math
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from taming.algebra.graph import Node, reachable
from taming.algebra.graph.function import Function, run_traced, substitute_terms
from taming.algebra.graph.nodes import MAX_NODES
from taming.algebra.quaternions import validity
from taming.algebra.scalars import Algebra, GraphAlgebra
from taming.dynamics.forces import ForceElement
from taming.dynamics.motion import EquationsOfMotion, Guarded, elimination_order
from taming.dynamics.parameters import wrench_name
from taming.dynamics.products import coupled_pairs
from taming.dynamics.quantities import OF_LOOPS, Quantity, input_size
from taming.dynamics.strategies import DynamicsStrategy, Lagrangian, NewtonEuler
from taming.dynamics.wrenches import LinkWrenches
from taming.errors import InputError, ModelWarning, TooLargeError
from taming.kinematics.mechanism import Coupling, KinematicsStrategy, place
from taming.kinematics.poe import PoEKinematics
from taming.model.robot import Robot


@dataclass(frozen=True)
class Formulation:
    """What closed forms, kernels, exported code, flows and the built-in simulator are made from.

    Attributes:
        couplings: Each joint's position in terms of q, where q holds other coordinates than the
            positions of the independent joints.
        dtype: The precision of its kernels.
    """

    robot: Robot
    kinematics: KinematicsStrategy = field(default_factory=PoEKinematics)
    dynamics: DynamicsStrategy = field(default_factory=NewtonEuler)
    forces: Sequence[ForceElement] = ()
    couplings: Sequence[Coupling] | None = None
    dtype: str = "float64"

    def __post_init__(self) -> None:
        if not isinstance(self.kinematics, PoEKinematics):
            self.robot.require_one_axis_joints(type(self.kinematics).__name__)
        for element in self.forces:
            self._check(element)

    def assemble(self, algebra: Algebra, *more: ForceElement) -> EquationsOfMotion:
        """Return the equations of motion in the scalars of `algebra`, with any `more` forces."""
        mechanism = place(self.robot, self.kinematics, algebra, self.couplings)
        return EquationsOfMotion(mechanism, self.dynamics, [*self.forces, *more], self.dtype)

    def trace(self, quantity: Quantity, *settings: Any) -> Function:
        """Trace `quantity` on a new expression graph.

        A robot with symbols gives a function with one more input, `parameters`, in the order of
        `robot.parameters`. The guards are those of the quaternions, and then the quantity's own.
        """
        robot = self.robot
        self._refuse_if_too_large(quantity)
        if quantity in OF_LOOPS:
            robot.require_loops(quantity.name)
        algebra = self._new_algebra()
        state = {"q": algebra.q, "qd": algebra.qd, "qdd": algebra.qdd}
        inputs = {
            name: state[name] if name in state else algebra.graph.inputs(input_size(robot, name))
            for name in quantity.inputs
        }
        others = [variables for name, variables in inputs.items() if name not in ("q", "qd")]
        wrenches = {robot.link(link).name: algebra.graph.inputs(6) for link in quantity.pushed}
        motion = self.assemble(algebra, *([LinkWrenches(wrenches)] if wrenches else []))
        result = quantity.compute(motion, *others, *settings)
        inputs |= {wrench_name(link): variables for link, variables in wrenches.items()}
        if algebra.parameters:
            inputs["parameters"] = [*algebra.parameters.values()]
        parts = result if isinstance(result, Guarded) else Guarded(result, ())
        turns = [validity(algebra.q[part.quaternion]) for part in robot.space.quaternion_joints]
        return Function.of(quantity.name, inputs, *parts._replace(guards=[*turns, *parts.guards]))

    @cached_property
    def fingerprint(self) -> str | None:
        """A hash of all that the traces depend on. It is None if they run a user's own code."""
        calculator = getattr(self.kinematics, "calculator", self.kinematics)
        parts = [type(part) for part in (self.kinematics, calculator, self.dynamics)]
        if self.forces or not all(part.__module__.startswith("taming.") for part in parts):
            return None
        shapes = {"visuals"} if self.robot.world else {"visuals", "collisions"}
        unused: Any = {"name": True, "keyframes": True, "links": {"__all__": shapes}}
        text = f"{parts} {self.couplings} {self.dtype} {self.robot.model_dump_json(exclude=unused)}"
        return hashlib.sha256(text.encode()).hexdigest()

    @property
    def guarded_joints(self) -> list[str]:
        """The joint that each guard checks: its quaternion, or in what needs M⁻¹, its pivot."""
        whole = {body.joint.name: body.whole.name for body in self.robot.tree.bodies}
        space = self.robot.space
        pivots = [whole[space.velocity_names[k]] for k in elimination_order(self.robot)]
        return [*(part.joint.name for part in space.quaternion_joints), *pivots]

    def warn_if_inconsistent(self) -> None:
        """Warn if a user's strategy gives a torque at rest that is not its own gravity torque."""
        if type(self.dynamics) in (NewtonEuler, Lagrangian):
            return
        n, algebra = self.robot.space.nv, self._new_algebra()
        mechanism = place(self.robot, self.kinematics, algebra, self.couplings)
        torques = [*self.dynamics.gravity(mechanism), *self.dynamics.inverse(mechanism, [0] * n)]
        free = [*algebra.q, *algebra.parameters.values()]
        state = {x: math.sqrt(i + 0.5) for i, x in enumerate(free)} | dict.fromkeys(algebra.qd, 0.0)
        gravity, at_rest = np.array(substitute_terms(torques, state), float).reshape(2, n)
        if not np.allclose(gravity, at_rest, rtol=1e-6, atol=1e-9):
            warnings.warn(
                f"{type(self.dynamics).__name__}.gravity differs from its inverse at rest, so a "
                "hold will drift. Override both methods, or state the force as a ForceElement.",
                ModelWarning,
                stacklevel=2,
            )

    def _new_algebra(self, strict: bool = False) -> GraphAlgebra:
        return GraphAlgebra(self.robot.space.nq, self.robot.space.nv, self.robot.parameters, strict)

    def _refuse_if_too_large(self, quantity: Quantity) -> None:
        """Refuse at once what tracing would refuse only after a million operations."""
        least = quantity.operations_per_pair * coupled_pairs(self.robot)
        if least > MAX_NODES:
            raise TooLargeError(
                f"{quantity.name} of {self.robot.name!r} would take at least {least:,} operations, "
                f"and the limit is {MAX_NODES:,}. Lock the joints that you do not need, or "
                "use inverse, forward and their _jvp and _vjp products, which are linear in size."
            )

    def _check(self, element: ForceElement) -> None:
        """Run a user's element once on strict symbols, so that a branch on the state is refused."""
        if not isinstance(element, ForceElement):
            raise InputError(f"{element!r:.60} is not an instance of a subclass of ForceElement.")
        n, name = self.robot.space.nv, type(element).__name__
        cls = type(element)
        if cls.potential is ForceElement.potential and cls.generalized is ForceElement.generalized:
            raise InputError(f"{name} exerts no force. Give it a method potential or generalized.")
        algebra = self._new_algebra(strict=True)
        mechanism = place(self.robot, PoEKinematics(), algebra)
        energy = run_traced(element.potential, mechanism)
        if not isinstance(energy, Node | int | float) or {*reachable([energy])} & {*algebra.qd}:
            raise InputError(f"{name}.potential must return one value, which depends on q alone.")
        if np.shape(run_traced(element.generalized, mechanism)) != (n,):
            raise InputError(f"{name}.generalized must return one force for each of {n} joints.")
