"""One fit's parts: the base parameters of its unknowns, their sizes, and the prior."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from taming.control.identification.consistent import Guess, Prior
from taming.control.identification.least_squares import Design
from taming.control.identification.result import HeldOut, Parameter, Payload, rms
from taming.control.identification.smoothing import Samples
from taming.control.identification.unknowns import Unknowns
from taming.dynamics.base_parameters import BaseParameters, generic_regressor
from taming.dynamics.compiled import Dynamics
from taming.model.pose import Array, Pose
from taming.model.robot import Robot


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
    def of(cls, dynamics: Dynamics, unknowns: Unknowns, samples: Samples) -> Problem:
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
                Guess.near(i, 0.1 * reach) if i.mass else Guess.ball(light, 0.1 * reach)
                for i in inertials
            ]
        else:
            bodies = [Guess.ball(max(payload_mass, 0.01 * light), reach)]
        rigid = 10 * len(bodies)
        stated = self.unknowns.values(robot.with_stated_friction())
        felt = np.abs(self.reduction[:, rigid:]) / self.scale[:, None]
        spread = 0.25 / np.maximum(felt.max(axis=0), 0.01 / self.scale.max())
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

    def judged(self, values: Array, held: NDArray[np.bool_]) -> HeldOut:
        design = replace(self.design, samples=(samples := self.design.samples.only(held)))
        predicted, nominal = (design.torque(x - self.nominal) for x in (values, self.nominal))
        return HeldOut(np.flatnonzero(held), samples.t, samples.tau, predicted, nominal)


def _longest_link(robot: Robot) -> float:
    offsets = [body.home()[:3, 3] for body in robot.tree.bodies[1:]]
    centres = [np.array(link.inertial.com) for body in robot.tree.bodies for link in body.links]
    return float(max(map(np.linalg.norm, [*offsets, *centres]))) or 1.0
