"""The unknowns of a fit, and how they enter the regressor."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import block_diag

from taming.algebra.scalars import FLOATS
from taming.algebra.spatial import Transform
from taming.dynamics.base_parameters import BaseParameters, generic_regressor
from taming.dynamics.compiled import Dynamics
from taming.dynamics.regressor import (
    INERTIAL,
    UNIT_INERTIAS,
    inertia_of,
    inertial_parameters,
    parameter_names,
)
from taming.errors import InputError
from taming.identification.consistent import BodyPrior, Prior
from taming.identification.least_squares import Design, Estimate
from taming.identification.result import HeldOut, Parameter, Payload, rms
from taming.identification.smoothing import SmoothedSamples
from taming.model.edits import unused
from taming.model.link import Inertial
from taming.model.pose import Pose
from taming.model.robot import Robot, default_tool
from taming.support.arguments import Array

PAYLOAD = "payload"
_TOOL_NAMES = ("tool0", "tool", "flange", "ee_link")


@dataclass(frozen=True)
class Unknowns:
    """x holds ten parameters for each of `links`, in its own frame, and then the drive terms.

    A report speaks of `names`, whose values are `lumping` x. The regressor's parameters change by
    `placing` times the change in those.
    """

    robot: Robot
    links: tuple[str, ...]
    drives: tuple[str, ...]
    names: tuple[str, ...]
    lumping: Array
    placing: Array

    def values(self, robot: Robot) -> Array:
        """Return the x of `robot`."""
        rigid = [
            inertial_parameters(robot.link(name).inertial.spatial(FLOATS)) for name in self.links
        ]
        joints = [body.joint for body in robot.tree.bodies]
        drives = [getattr(joint.drive, term) for term in self.drives for joint in joints]
        return np.concatenate([*rigid, drives], dtype=float)

    def robot_at(self, x: Array) -> Robot:
        tens, rest = np.split(x, [10 * len(self.links)])
        file = self.values(self.robot)[: len(tens)].reshape(-1, 10).tolist()
        rows = zip(self.links, tens.reshape(-1, 10).tolist(), file, strict=True)
        fitted = {name: new for name, new, old in rows if new != old}
        links = [
            link.replace(inertial=Inertial.from_spatial(inertia_of(fitted[link.name])))
            if link.name in fitted
            else link
            for link in self.robot.links
        ]
        joints = [body.joint.name for body in self.robot.tree.bodies]
        terms = zip(self.drives, rest.reshape(-1, len(joints)).tolist(), strict=True)
        drives = {term: dict(zip(joints, values, strict=True)) for term, values in terms}
        return self.robot.replace(links=links).with_drives(**drives)


def whole_robot(robot: Robot, drives: tuple[str, ...]) -> Unknowns:
    """Every link that has mass, and the first link of each moving body that has none."""
    links, blocks = [], []
    for body in robot.tree.bodies:
        heavy = [link.name for link in body.links if link.inertial != Inertial()]
        links += (own := heavy or [body.joint.child])
        blocks.append(np.hstack([_moving(body.frames()[name]) for name in own]))
    names = tuple(parameter_names(robot, drives))
    lumping = block_diag(*blocks, np.eye(len(drives) * len(blocks)))
    return Unknowns(robot, tuple(links), drives, names, lumping, np.eye(len(names)))


def payload_only(robot: Robot, link: str | None, drives: tuple[str, ...]) -> Unknowns:
    """A new link on `link`, or on the arm's end. A link named "payload" is fitted anew instead."""
    name = robot.link(link).name if link else tool_link(robot)
    if link and any((j.parent, j.child, j.moves) == (name, PAYLOAD, False) for j in robot.joints):
        name = PAYLOAD
    bodies = robot.tree.bodies
    i = carrier(robot, name)
    if name != PAYLOAD:
        taken = [*(x.name for x in robot.links), *(j.name[:-6] for j in robot.joints)]
        robot = robot.with_payload(name, 0.0, name=(name := unused(PAYLOAD, taken)))
    rigid = np.zeros((10 * len(bodies), 10))
    rigid[10 * i : 10 * i + 10] = _moving(robot.tree.bodies[i].frames()[name])
    names = (*INERTIAL, *parameter_names(robot, drives)[len(rigid) :])
    placing = block_diag(rigid, np.eye(len(names) - 10))
    return Unknowns(robot, (name,), drives, names, np.eye(len(names)), placing)


def carrier(robot: Robot, link: str) -> int:
    """Return the moving body that `link` is part of."""
    for i, body in enumerate(robot.tree.bodies):
        if robot.link(link) in body.links:
            return i
    raise InputError(f"Link {link!r} never moves, so no joint feels its payload. Choose another.")


def tool_link(robot: Robot) -> str:
    """Return the link at the end of the arm: one that is named as a tool, or else the outermost."""
    bodies = robot.tree.bodies
    if any(link.name == PAYLOAD for body in bodies for link in body.links):
        return PAYLOAD
    parents = {body.parent for body in bodies}
    ends = [[link.name for link in x.links] for i, x in enumerate(bodies) if i not in parents]
    if len(ends) > 1:
        raise InputError(
            f"{robot.name!r} has {len(ends)} ends: {', '.join(end[-1] for end in ends)}. "
            "Name the link that carries the payload (--link NAME)."
        )
    return next((name for name in _TOOL_NAMES if name in ends[0]), default_tool(robot))


def _moving(X_BL: Transform) -> Array:
    """Return the 10 × 10 matrix from a link's parameters in its frame L to the same in B."""
    return np.array(
        [inertial_parameters(X_BL.inertia_in_parent(I)) for I in UNIT_INERTIAS], dtype=float
    ).T


@dataclass(frozen=True)
class Problem:
    """The base parameters are `reduction` x, and in the file they are `nominal`.

    Attributes:
        scale: For each base parameter, the value at which it alone would explain all the torque.
    """

    unknowns: Unknowns
    base: BaseParameters
    design: Design
    reduction: Array
    nominal: Array
    scale: Array

    @classmethod
    def of(cls, dynamics: Dynamics, unknowns: Unknowns, samples: SmoothedSamples) -> Problem:
        Y = generic_regressor(dynamics, unknowns.drives) @ unknowns.placing
        base = BaseParameters.of(Y, unknowns.names)
        design = Design(dynamics, unknowns.drives, unknowns.placing[:, base.columns], samples)
        reduction = base.matrix @ unknowns.lumping
        nominal = reduction @ unknowns.values(unknowns.robot)
        scale = rms(samples.tau).max() / rms(Y[:, :, base.columns]).max(axis=0)
        return cls(unknowns, base, design, reduction, nominal, scale)

    def deviations(self, covariance: Array) -> Array:
        deviation = np.sqrt(np.diag(covariance))
        return np.where(deviation > 10 * self.scale, math.inf, deviation)

    def prior(self, payload_mass: float | None) -> Prior:
        """Stay near the file. A payload is a ball, and a link without mass a light one."""
        robot, x = self.unknowns.robot, self.unknowns.values(self.unknowns.robot)
        masses = [body.inertia().mass for body in robot.tree.bodies]
        light, reach = 0.01 * float(np.mean(masses)) or 1.0, _longest_link(robot)
        if payload_mass is None:
            inertials = [robot.link(name).inertial for name in self.unknowns.links]
            bodies = [
                BodyPrior.near(i, 0.1 * reach) if i.mass else BodyPrior.ball(light, 0.1 * reach)
                for i in inertials
            ]
        else:
            bodies = [BodyPrior.ball(max(payload_mass, 0.01 * light), reach)]
        rigid = 10 * len(bodies)
        stated = self.unknowns.values(robot.with_stated_friction())
        influence = np.abs(self.reduction[:, rigid:]) / self.scale[:, None]
        spread = 0.25 / np.maximum(influence.max(axis=0), 0.01 / self.scale.max())
        return Prior(bodies, np.where(x > 0, x, np.maximum(stated, 0))[rigid:], spread)

    def parameters(
        self, values: Array, covariance: Array, unaided: Array, slope: Array
    ) -> tuple[Parameter, ...]:
        """`unaided` is the covariance from the data alone, and `slope` is the prior's ∂x/∂z."""
        rough = np.linalg.norm(self.reduction @ slope, axis=1)
        if self.base.names[0] == "m":  # A payload's prior is as light as the data make it.
            rough[0] = max(rough[0], 0.01 * self.scale[0])
        determined = self.deviations(unaided) < np.maximum(rough, np.abs(values) / 3)
        deviation = np.where(determined, self.deviations(covariance), self.deviations(unaided))
        columns = (x.tolist() for x in (self.nominal, values, deviation, determined))
        texts = map(self.base.text, range(len(self.base)))
        return tuple(map(Parameter, self.base.names, texts, *columns))

    def payload(self, x: Array, parameters: Sequence[Parameter], covariance: Array) -> Payload:
        """Return c = h / m. The deviation is infinite for what the data do not give by itself."""
        alone = {k: i for i, k in enumerate(self.base.columns) if len(self.base.terms(i)) == 1}
        known = {k: i for k, i in alone.items() if parameters[i].determined}
        mass, *moment = (parameters[known[k]].value if k in known else x[k] for k in range(4))
        com, spread = np.array(moment) / mass, np.full(3, math.inf)
        for k in (k for k in (1, 2, 3) if {0, k} <= known.keys()):
            slope, pair = np.array([-com[k - 1], 1]) / mass, [known[0], known[k]]
            spread[k - 1] = math.sqrt(slope @ covariance[np.ix_(pair, pair)] @ slope)
        joint = next(j for j in self.unknowns.robot.joints if j.child == self.unknowns.links[0])
        link = joint.child if joint.moves or joint.origin != Pose() else joint.parent
        mass_deviation = parameters[known[0]].uncertainty if 0 in known else math.inf
        return Payload(link, float(mass), mass_deviation, com, spread)

    def judged(self, values: Array, held: NDArray[np.bool_], found: Estimate) -> HeldOut:
        design = replace(self.design, samples=(samples := self.design.samples.only(held)))
        changes = values - self.nominal, np.zeros_like(values)
        predicted, nominal = design.torques(*changes) + [[found.offsets(x)] for x in changes]
        return HeldOut(np.flatnonzero(held), samples.t, samples.tau, predicted, nominal)

    def without_guesses(self, x: Array, found: Estimate, payload: bool) -> Array:
        """Give links and drive terms their file's values again, while that costs under 1 in χ²."""

        def cost(x: Array) -> float:
            change = self.reduction @ x - self.nominal
            return float(np.sum((found.rows @ change - found.target) ** 2))

        file, rigid = self.unknowns.values(self.unknowns.robot), 10 * len(self.unknowns.links)
        parts = [slice(k, k + 1) for k in range(rigid, len(x))]
        parts += [] if payload else [slice(k, k + 10) for k in range(0, rigid, 10)]
        most = cost(x) + 1
        for part in parts:
            restored = x.copy()
            restored[part] = file[part]
            x = restored if cost(restored) < most else x
        return x


def _longest_link(robot: Robot) -> float:
    offsets = [body.home()[:3, 3] for body in robot.tree.bodies[1:]]
    centres = [np.array(link.inertial.com) for body in robot.tree.bodies for link in body.links]
    return float(max(map(np.linalg.norm, [*offsets, *centres]))) or 1.0
