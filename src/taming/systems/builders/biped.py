"""A planar robot as a walker: its swing, and the impact at which it changes legs.

The robot stands on its first joint, which is the stance foot. At heel strike the swing foot sticks
and the stance foot comes free, as in Hurmuzlu and Marghitu's rigid impact. The legs then change
roles, so one robot serves for every step.
"""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from taming.algebra.graph import Node, Term, atan2, cos, floor, sin, sqrt
from taming.algebra.graph.derivatives import directional, jacobian
from taming.algebra.spatial import Rows, add, apply, cross, scale, times_vector
from taming.dynamics.compiled import Dynamics
from taming.dynamics.formulation import Formulation
from taming.dynamics.motion import EquationsOfMotion
from taming.dynamics.quantities import Quantity
from taming.dynamics.recursive.ltdl import solve
from taming.errors import ModelError
from taming.kinematics.mechanism import body_order
from taming.model.joint_values import in_joint_order
from taming.model.robot import Robot
from taming.model.tree import BASE
from taming.support.arguments import finite_number, states
from taming.systems.builders.hybrid import Hybrid, Transition
from taming.systems.builders.mechanics import MechanicalFlow, mechanical_units
from taming.systems.builders.robots import ORIGIN, LinkPoint, call_traced, from_robot
from taming.systems.builders.symbolic import Expression, state_function
from taming.systems.formula import Formula, Parameters, StateFunction, by_name
from taming.systems.system import Event, Flow

HEEL_STRIKE, FALL, DISTANCE = "heel strike", "fall", "distance"

_MOTION = ("q", "qd", "momenta")
_SHORTEST_STEP = 0.05  # Of the distance from the stance foot to the centre of mass.
_ROUNDING = 1e-4  # A URDF's numbers may have only five digits.


class Walker(Hybrid):
    """A hybrid system whose `positions` are (forward, up), over ground that passes through (0, 0).

    The ground falls by the parameter `slope` [rad], if there is one.
    """


def from_biped(
    robot: Robot | Dynamics,
    foot: str | LinkPoint,
    *,
    slope: float = 0.05,
    swap: Mapping[str, Expression] | None = None,
    damping: float | str | Sequence[float | str] | Mapping[str, float | str] = 0.0,
    torque: Mapping[str, Expression] | None = None,
    parameters: Mapping[Any, float] | None = None,
) -> Walker:
    """Return a planar robot with point feet as a walker, which goes down a slope along +x.

    The state is that of `from_robot`, followed by `distance`: where the stance foot is along the
    slope [m]. The transition "heel strike" is a plastic impact with no slip, derived from the
    robot's masses. Straight legs scuff as they pass, so a touch counts only if its lead is more
    than 5% of the way from the stance foot to the centre of mass. A run stops at "fall", when that
    centre meets the ground, or at "no lift-off", when an impact does not lift the trailing foot.

    Args:
        robot: A robot whose first joint is a hinge at the stance foot, or its compiled `Dynamics`.
        foot: The swing foot: a link, or a link and a point in its frame.
        slope: The ground's fall [rad]. It becomes the parameter `slope`.
        swap: Each joint's position once the legs have changed roles, from those before. A joint
            that is left out stays. A single chain from foot to foot needs none.
        damping: The joints' viscous friction, as for `from_robot`.
        torque: The joints' torques, as for `from_robot`.
        parameters: A value for each symbol, by name.
    """
    values = {"slope": finite_number(slope, "slope")} | by_name(parameters)
    swing = from_robot(robot, damping=damping, torque=torque, parameters=values)
    formulation = robot.formulation if isinstance(robot, Dynamics) else Formulation(robot)
    biped = _Biped(formulation, swing, (foot, ORIGIN) if isinstance(foot, str) else foot, swap)
    strike = Transition(
        "swing",
        "swing",
        Event(biped.clearance, -1, when=biped.lead),
        biped.strike,
        requires={"no lift-off": biped.lift},
        name=HEEL_STRIKE,
        fixes={biped.ankle: biped.ankle_on_the_ground, DISTANCE: 0.0},
    )
    fall = Transition("swing", None, Event(biped.height, -1), name=FALL)
    walker = Walker({"swing": biped.flow()}, [strike, fall])
    walker.bars = biped.bars
    walker.units = {**swing.units, **mechanical_units(walker), DISTANCE: "m", "slope": "rad"}
    walker.column_names = {name: swing.labels(name) for name in _MOTION}
    return walker


class _Biped:
    """The geometry and the impact of a biped, in the plane (forward, up) about its stance foot."""

    def __init__(
        self,
        formulation: Formulation,
        swing: MechanicalFlow,
        foot: LinkPoint,
        swap: Mapping[str, Expression] | None,
    ) -> None:
        self._robot, self._swing, self._n = formulation.robot, swing, len(swing.coordinates)
        self._bodies = bodies = self._robot.tree.bodies
        link, point = self._robot.link(foot[0]), states(foot[1], "The foot's point", 3)
        self._holder = next((i for i, body in enumerate(bodies) if link in body.links), BASE)
        if [body.parent for body in bodies].count(BASE) > 1 or not bodies[0].joint.turns:
            raise self._unfit("must stand on one hinge, which is its stance foot")
        if self._holder < 1:
            raise self._unfit(f"cannot step on {link.name!r}, which does not swing")
        self.ankle = bodies[0].joint.name
        survey = Quantity("biped", ("q",), lambda x: _survey(x, link.name, point.tolist()))
        self._survey = formulation.trace(survey)
        self._plane, self._senses = self._find_plane()
        self._swap = self._reversal() if swap is None else self._given(swap)
        self._check_symmetry()

    @property
    def bars(self) -> list[tuple[int, int]]:
        """The pairs of `positions`: the joints, the ends of the other branches, and the foot."""
        owners = [*(body.parent for body in self._bodies), *self._leaves, self._holder]
        return [(owner, i) for i, owner in enumerate(owners) if owner != BASE]

    def flow(self) -> Flow:
        """Return the swing, with the stance foot at `distance` down the slope."""
        swing = self._swing
        return Flow(
            [*swing.states, DISTANCE],
            lambda t, y, p: [*swing.rate(t, y, p), 0.0],
            parameters=swing.parameters,
            angles=swing.angles,
            observables={name: swing.observables[name] for name in _MOTION}
            | {"positions": self._positions, "energy": self._energy},
        )

    # Functions of t, y and p

    def clearance(self, t: Term, y: Sequence[Term], p: Parameters) -> Term:
        return _along_slope(self._foot(y, p), p)[1]

    def height(self, t: Term, y: Sequence[Term], p: Parameters) -> Term:
        return _along_slope(self._moment(y, p), p)[1] / self._mass(p)

    def lead(self, t: Term, y: Sequence[Term], p: Parameters) -> Term:
        x, z = self._moment(y, p)
        leg = sqrt(x * x + z * z) / self._mass(p)
        return _along_slope(self._foot(y, p), p)[0] - _SHORTEST_STEP * leg

    def strike(self, t: Any, y: Sequence[Any], p: Parameters) -> list[Term]:
        q = y[: self._n]
        swapped, step = self._swap(t, q, p), _along_slope(self._foot(y, p), p)[0]
        return [*swapped, *directional(swapped, q, self._impact(t, y, p)), y[-1] + step]

    def lift(self, t: Any, y: Sequence[Any], p: Parameters) -> Term:
        """The trailing foot's speed away from the ground, just after the impact."""
        return -directional([self.clearance(t, y, p)], y[: self._n], self._impact(t, y, p))[0]

    def ankle_on_the_ground(self, t: Term, others: Sequence[Term], p: Parameters) -> Term:
        """The ankle's angle that puts the other foot on the ground behind it."""
        i = self._swing.index(self.ankle)
        x, z = self._foot([*others[:i], 0.0, *others[i:]], p)
        return self._senses[0] * _wrapped(math.pi - p["slope"] - atan2(z, x))

    def _positions(self, t: Term, y: Sequence[Term], p: Parameters) -> list[list[Term]]:
        count, points = len(self._bodies), self._points(y, p)
        ends = [points[2 * count + i] for i in self._leaves]
        x, z = y[-1] * cos(p["slope"]), -y[-1] * sin(p["slope"])
        return [[a + x, b + z] for a, b in (*points[:count], *ends, self._foot(y, p))]

    def _energy(self, t: Term, y: Sequence[Term], p: Parameters) -> Term:
        weight = -self._mass(p) * self._rows(y, p)[-1] @ self._plane[1]
        return self._swing.observables["energy"](t, y, p)[0] - weight * y[-1] * sin(p["slope"])  # type: ignore[no-any-return]

    # The impact

    def _impact(self, t: Term, y: Sequence[Node], p: Parameters) -> list[Term]:
        """Return q̇ after the impact, before the legs are renamed.

        The only impulse acts at the new foot. So the momentum along every motion that leaves that
        foot in place is the same before and after: M⁺ q̇⁺ = (M - Jᵀ B) q̇⁻.
        """
        pinned, carried = self._inertias(t, y, p)
        return solve(pinned.tolist(), list(carried @ np.array(y[self._n : 2 * self._n])))[0]

    def _inertias(self, t: Term, y: Sequence[Node], p: Parameters) -> tuple[Any, Any]:
        """Return M⁺, the mass matrix about the swing foot, and M - Jᵀ B.

        J q̇ is that foot's velocity, and B q̇ the robot's linear momentum.
        """
        q, qd = y[: self._n], y[self._n : 2 * self._n]
        M = np.array(jacobian(self._swing.observables["momenta"](t, y, p), qd), object)
        J, B = (np.array(jacobian(x, q), object) for x in (self._foot(y, p), self._moment(y, p)))
        return M - J.T @ B - B.T @ J + J.T @ J * self._mass(p), M - J.T @ B

    def _given(self, swap: Mapping[str, Expression]) -> StateFunction:
        joints = self._robot.joint_names
        ordered = in_joint_order(self._robot, {x: x for x in joints} | by_name(swap), "`swap`", 0.0)
        return Formula(state_function(ordered, joints), self._n, list(self._swing.parameters))

    def _reversal(self) -> StateFunction:
        """Return a single chain's swap: each link turns end for end, into its twin's place."""
        bodies, n = self._bodies, self._n
        chain = all(body.parent == (i - 1 if i else BASE) for i, body in enumerate(bodies))
        if not (chain and len(bodies) == n == self._holder + 1 and all(self._senses)):
            raise self._unfit("is no single chain of hinges from foot to foot, so give `swap`")
        home, values = [0.0] * n, self._swing.parameters
        links = np.diff([*self._points(home, values)[:n], self._foot(home, values)], axis=0)
        headings = np.arctan2(*links.astype(float).T[::-1])
        offsets, order = (headings[::-1] + math.pi - headings).tolist(), body_order(self._robot)

        def swap(t: Term, q: Sequence[Term], p: Parameters) -> list[Term]:
            turns = (np.array(q, object)[np.argsort(order)] * self._senses).cumsum()
            new = np.diff([0.0, *(turns[::-1] + offsets)]) * self._senses
            return [old + _wrapped(new[i] - old) for i, old in zip(order, q, strict=True)]

        return swap

    def _check_symmetry(self) -> None:
        """Refuse a robot that is not the same after the swap, as its feet and its energy show."""

        def pairs(t: Any, y: Sequence[Node], p: Parameters) -> list[list[Term]]:
            q, qd = y[: self._n], np.array(y[self._n :])
            swapped = self._swap(t, q, p)
            new = [*swapped, *directional(swapped, q, list(qd))]
            momenta = self._swing.observables["momenta"](t, new, p)
            energies = [qd @ self._inertias(t, y, p)[0] @ qd, np.array(momenta) @ new[self._n :]]
            return [[-x for x in self._foot(y, p)], self._foot(new, p), *([x, 0] for x in energies)]

        values = self._swing.parameters
        formula = Formula(pairs, 2 * self._n, list(values))
        trials = np.random.default_rng(0).uniform(-1, 1, (4, 2 * self._n)).tolist()
        found = np.array([formula(0.0, y, values) for y in trials], float).reshape(-1, 2, 2, 2)
        errors = abs(found[:, :, 0] - found[:, :, 1]).max((0, 2)) / abs(found).max((0, 2, 3))
        for error, cause in zip(errors, ("lengths", "masses or inertias"), strict=True):
            if not error < _ROUNDING:
                raise self._unfit(
                    f"is not the same once its legs have changed roles: their {cause} differ by "
                    f"about {100 * error:.2g}%. Make the legs alike, and check `foot` and `swap`"
                )

    # Geometry

    @property
    def _leaves(self) -> list[int]:
        parents = {self._holder, *(body.parent for body in self._bodies)}
        return [i for i in range(len(self._bodies)) if i not in parents]

    def _rows(self, y: Sequence[Term], p: Parameters) -> Any:
        flat = call_traced(self._survey, self._robot, p, y[: self._n])
        return np.array(flat, object).reshape(-1, 3)

    def _points(self, y: Sequence[Term], p: Parameters) -> list[list[Term]]:
        rows = self._rows(y, p)
        return ((rows - rows[0]) @ self._plane.T).tolist()  # type: ignore[no-any-return]

    def _foot(self, y: Sequence[Term], p: Parameters) -> list[Term]:
        return self._points(y, p)[-4]

    def _mass(self, p: Parameters) -> Term:
        return self._rows([0.0] * self._n, p)[-2, 0]  # type: ignore[no-any-return]

    def _moment(self, y: Sequence[Term], p: Parameters) -> list[Term]:
        """The whole mass times its centre."""
        rows = self._rows(y, p)
        return list(self._plane @ (rows[-3] - rows[0] * self._mass(p)))

    def _find_plane(self) -> tuple[Any, list[float]]:
        """Return forward and up, and for each hinge 1 or -1: whether it turns forward into up."""
        rows = self._rows([0.0] * self._n, self._swing.parameters).astype(float)
        count, forward = len(self._bodies), np.array([1.0, 0.0, 0.0])
        up = -rows[-1] / (np.linalg.norm(rows[-1]) or 1)
        if abs(up[0]) > _ROUNDING or not up.any():
            raise self._unfit(
                "walks along x, so its gravity must be across x. `slope` tilts the ground"
            )
        senses = rows[count : 2 * count] @ np.cross(forward, up)
        for body, sense in zip(self._bodies, senses, strict=True):
            if body.joint.turns and abs(sense) < 1 - _ROUNDING:
                raise self._unfit(
                    f"must move in the plane of x and gravity, but {body.joint.name!r} turns out "
                    "of it. Lock that joint, or turn the robot with with_base"
                )
        return np.array([forward, up]), senses.round().tolist()

    def _unfit(self, fault: str) -> ModelError:
        return ModelError(f"As a biped, {self._robot.name!r} {fault}.")


def _survey(motion: EquationsOfMotion, link: str, point: Sequence[float]) -> Rows:
    """Return vectors in the world.

    They are a point on each joint, each joint's axis of turning, each body's centre of mass, and
    then the foot, Σ m c, (Σ m, 0, 0) and gravity.
    """
    mechanism = motion.mechanism
    pivots, axes, centres, moment = [], [], [], (0, 0, 0)
    for i, body in enumerate(mechanism.bodies):
        X, inertia, screw = mechanism.X_WB(i), body.inertia, body.screw
        pivots.append(add(apply(X.rotation, cross(screw.angular, screw.linear)), X.translation))
        axes.append(apply(X.rotation, screw.angular))
        own = add(apply(X.rotation, inertia.first_moment), scale(inertia.mass, X.translation))
        centres.append(scale(1 / inertia.mass, own) if inertia.mass else pivots[-1])
        moment = add(moment, own)
    foot = times_vector(mechanism.pose(link)[:3], [*map(mechanism.algebra.scalar, point), 1])
    mass = sum(body.inertia.mass for body in mechanism.bodies)
    return [*map(list, (*pivots, *axes, *centres, foot, moment, (mass, 0, 0), mechanism.gravity))]


def _along_slope(point: Sequence[Term], p: Parameters) -> tuple[Term, Term]:
    """Return how far (forward, up) lies down the slope, and above it."""
    (x, z), c, s = point, cos(p["slope"]), sin(p["slope"])
    return c * x - s * z, s * x + c * z


def _wrapped(angle: Term) -> Term:
    return angle - math.tau * floor(angle / math.tau + 0.5)
