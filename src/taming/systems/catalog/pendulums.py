"""Pendulums. Each is a DH table, whose equations come from the framework's own dynamics.

Angles are absolute, from the downward vertical. The energy is zero at rest at the pivot's height.
Positions are (x, y), with y up: the pivot, then the end of each link.
"""

import math
from collections.abc import Mapping, Sequence
from typing import Any, Literal, TypeAlias

import numpy as np

from taming.algebra.graph import Term, cos
from taming.dynamics.formulation import Formulation
from taming.errors import InputError, TooLargeError
from taming.kinematics.mechanism import Coupling
from taming.model.robot import Robot
from taming.support.arguments import whole_number
from taming.systems.builders.mechanics import Form, MechanicalFlow, Names
from taming.systems.builders.robots import ORIGIN, points, robot_mechanics
from taming.systems.formula import Parameters, StateFunction

PendulumModel: TypeAlias = Literal["simple", "compound"]
PerLink: TypeAlias = float | Sequence[float]

MAX_LINKS = 20


def pendulum(
    *, m: float = 1.0, l: float = 1.0, g: float = 9.81, b: float = 0.0, form: Form = "lagrangian"
) -> MechanicalFlow:
    """Return the damped pendulum, θ̈ + (b/m) θ̇ + (g/l) sin θ = 0.

    The bob has the drag b [kg/s]. The state is theta [rad] and omega [rad/s].
    """
    values = {"m": m, "l": l, "g": g, "b": b}
    return _chain([""], "simple", form, values, lambda t, x, p: [_drag(x, p)])


def driven_pendulum(
    *,
    gamma: float = 1.06,
    Omega: float = math.tau,
    m: float = 1.0,
    l: float = 9.81 / (3 * math.pi) ** 2,
    g: float = 9.81,
    b: float = 1.5 * math.pi,
    form: Form = "lagrangian",
) -> MechanicalFlow:
    """Return the driven pendulum, θ̈ + (b/m) θ̇ + (g/l) sin θ = γ (g/l) cos Ω t.

    By default the drive has a period of 1 s, √(g/l) = 3π and b/m = 3π/2: from θ = -π/2 at rest, a
    cascade of period doublings then begins at γ = 1.0664.
    """

    def torque(t: Term, x: Sequence[Term], p: Parameters) -> list[Term]:
        return [_drag(x, p) + p["gamma"] * p["m"] * p["g"] * p["l"] * cos(p["Omega"] * t)]

    values = {"gamma": gamma, "Omega": Omega, "m": m, "l": l, "g": g, "b": b}
    return _chain(
        [""], "simple", form, values, torque, period=lambda t, y, p: math.tau / p["Omega"]
    )


def double_pendulum(
    model: PendulumModel = "simple",
    *,
    m: PerLink = 1.0,
    l: PerLink = 1.0,
    g: float = 9.81,
    form: Form = "lagrangian",
) -> MechanicalFlow:
    """Return `n_link_pendulum` with two links. The state is theta1, theta2, omega1, omega2."""
    return n_link_pendulum(2, model, m=m, l=l, g=g, form=form)


def n_link_pendulum(
    links: int,
    model: PendulumModel = "simple",
    *,
    m: PerLink = 1.0,
    l: PerLink = 1.0,
    g: float = 9.81,
    form: Form = "lagrangian",
) -> MechanicalFlow:
    """A chain without friction. The state is theta1 ..., then omega1 ..., or p1 ... for momenta.

    Args:
        links: The number of links, up to 20.
        model: "simple" has bobs on weightless links, and "compound" has uniform rods.
        m: The masses [kg]: one for all, or one each. They become the parameters m1, m2 ...
        l: The lengths [m], likewise.
        g: Gravity [m/s²].
        form: "lagrangian" or "hamiltonian".
    """
    if (n := whole_number(links, "links", 1)) > MAX_LINKS:
        raise TooLargeError(f"A pendulum has at most {MAX_LINKS} links. For more, use from_robot.")
    suffixes = [str(i + 1) for i in range(n)]
    values: dict[str, float] = {}
    for name, given in (("m", m), ("l", l)):
        each: Any = [given] * n if np.ndim(given) == 0 else given
        if len(each) != n:
            raise InputError(f"{name} is one number, or one for each of the {n} links.")
        values |= {name + i: value for i, value in zip(suffixes, each, strict=True)}
    return _chain(suffixes, model, form, values | {"g": g}, lambda t, x, p: [0.0] * n)


def _drag(x: Sequence[Term], p: Parameters) -> Term:
    return -p["b"] * p["l"] ** 2 * x[1]


def _chain(
    links: Sequence[str],
    model: PendulumModel,
    form: Form,
    values: Mapping[str, float],
    torque: StateFunction,
    **more: Any,
) -> MechanicalFlow:
    """Return the chain whose links' names end in `links`. Its DH frame has x pointing down."""
    robot = Robot.from_dh([_row(i, model) for i in links], gravity=("g", 0, 0), name="pendulum")
    # A joint turns by the difference of two absolute angles.
    forms = [((i - 1, -1.0), (i, 1.0)) if i else ((0, 1.0),) for i in range(len(links))]
    formulation = Formulation(robot, couplings=[Coupling(form, 0.0) for form in forms])
    ends = points(formulation, [(f"link_{i}", ORIGIN) for i in range(len(links) + 1)])
    angles, velocities, momenta = ([stem + i for i in links] for stem in ("theta", "omega", "p"))
    names = Names(angles, velocities, momenta, angles)

    def positions(t: Term, x: Sequence[Term], p: Parameters) -> list[list[Term]]:
        return [[right, -down] for down, right, _ in ends(t, x, p)]

    flow = robot_mechanics(formulation, names, values, torque, positions).flow(form, **more)
    flow.positive = tuple(stem + i for stem in "ml" for i in links)
    flow.check_values(flow.parameters)
    return flow


def _row(i: str, model: PendulumModel) -> dict[str, Any]:
    if model not in ("simple", "compound"):
        raise InputError(f"The model is 'simple' (bobs) or 'compound' (rods), not {model!r}.")
    across = f"m{i}*l{i}^2/12"
    rod = {"com": (f"-l{i}/2", 0, 0), "inertia": (0, 0, 0, across, 0, across)}
    return {"a": f"l{i}", "theta": "q", "mass": f"m{i}"} | (rod if model == "compound" else {})
