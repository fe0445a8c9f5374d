"""Three classic models of walking, as hybrid systems. Each goes along +x."""

import math
from collections.abc import Sequence
from functools import partial

from taming.algebra.graph import Term, cos, sin, sqrt
from taming.compiler.lanes import larger
from taming.model.robot import Robot
from taming.systems.builders.biped import DISTANCE, FALL, HEEL_STRIKE, Walker, from_biped
from taming.systems.builders.hybrid import Transition
from taming.systems.builders.mechanics import mechanical_units
from taming.systems.catalog.slip import SPRING_UNITS
from taming.systems.formula import Parameters, StateFunction
from taming.systems.system import Flow

_UNITS = dict.fromkeys(["x", "y", DISTANCE, "stride"], "m")
_UNITS |= {"vx": "m/s", "vy": "m/s", "force_1": "N", "force_2": "N", "total_energy": "J"}


def simplest_walker(slope: float = 0.009) -> Walker:
    """Return the walker of Garcia, Chatterjee, Ruina and Coleman (1998), whose feet weigh nothing.

    Lengths are in legs, and time in √(l/g). `theta` is the stance leg's angle behind the ground's
    normal, `phi` the angle by which the swing leg trails it, and `distance` where the stance foot
    is. The return map at "heel strike" has the states `theta` and `theta_dot`. Its stable gait
    doubles its period at a `slope` of 0.0151 rad.
    """
    fall = "sin(theta - slope)"
    swing = {
        "theta": "theta_dot",
        "phi": "phi_dot",
        "theta_dot": fall,
        "phi_dot": f"{fall} + (theta_dot^2 - cos(theta - slope))*sin(phi)",
        DISTANCE: 0,
    }
    reset = {
        "theta": "-theta",
        "phi": "-2*theta",
        "theta_dot": "cos(2*theta)*theta_dot",
        "phi_dot": "cos(2*theta)*(1 - cos(2*theta))*theta_dot",
        DISTANCE: "distance - 2*sin(theta)",
    }
    fixes = {"phi": "2*theta", "phi_dot": "(1 - cos(2*theta))*theta_dot", DISTANCE: 0}
    # The legs also meet the guard as they pass each other, but in the other direction.
    strike = Transition(
        "swing", "swing", "phi > 2*theta", reset, when="theta < 0", name=HEEL_STRIKE, fixes=fixes
    )
    return Walker(
        {"swing": swing},
        [strike, Transition("swing", None, "cos(theta) < 0", name=FALL)],
        parameters={"slope": slope},
        angles=["theta", "phi"],
        observables={"positions": _stick_figure},
    )


def _stick_figure(t: Term, y: Sequence[Term], p: Parameters) -> list[list[Term]]:
    stance, swing = y[0] - p["slope"], y[0] - y[1] - p["slope"]
    foot = [y[4] * cos(p["slope"]), -y[4] * sin(p["slope"])]
    hip = [foot[0] - sin(stance), foot[1] + cos(stance)]
    return [foot, hip, [hip[0] + sin(swing), hip[1] - cos(swing)]]


def compass_gait(
    slope: float = math.radians(3),
    *,
    hip_mass: float = 10.0,
    leg_mass: float = 5.0,
    a: float = 0.5,
    b: float = 0.5,
    g: float = 9.81,
) -> Walker:
    """Return the compass gait of Goswami, Thuilot and Espiau (1998): `from_biped` of a DH table.

    `ankle` is the stance leg's angle behind the vertical, and `hip` the angle by which the swing
    leg leads it. The return map at "heel strike" has the states `hip`, `ankle_dot` and `hip_dot`.
    With the defaults, its stable gait doubles its period at a slope of 4.39°.

    Args:
        slope: The ground's fall [rad].
        hip_mass: The point mass at the hip [kg].
        leg_mass: The point mass on each leg [kg].
        a: The distance from a leg's mass to its foot [m].
        b: The distance from a leg's mass to the hip [m].
        g: Gravity [m/s²].
    """
    leg = {"a": "a + b", "mass": "leg_mass"}
    rows = [
        leg | {"name": "ankle", "theta": "q + pi/2", "com": ("-b", 0, 0)},
        leg | {"name": "hip", "theta": "q + pi", "com": ("-a", 0, 0)},
    ]
    robot = Robot.from_dh(rows, gravity=(0, "-g", 0), name="compass")
    robot = robot.with_payload("link_1", "hip_mass")
    values = {"hip_mass": hip_mass, "leg_mass": leg_mass, "a": a, "b": b, "g": g}
    walker = from_biped(robot, "link_2", slope=slope, parameters=values)
    walker.positive = ("leg_mass", "b", "g")
    walker.check_values(walker.parameters)
    return walker


def spring_mass_walker(
    *,
    mass: float = 80.0,
    leg_length: float = 1.0,
    stiffness: float = 14e3,
    angle: float = math.radians(69),
    total_energy: float = 816.0,
    gravity: float = 9.81,
) -> Walker:
    """Return the mass on two springs of Geyer, Seyfarth and Blickhan (2006): it walks and runs.

    The modes are "single" and "double" support, and "flight". `x`, `y`, `vx` and `vy` are the
    mass's place and velocity, with x from the foot that has stood longest. `distance` is where
    that foot is, and `stride` how far ahead of it the other one has landed. The observable `force`
    is that of the ground. The return map at "mid-stance", where the mass passes over its only foot,
    has the states `y` and `vy`. A run stops at "fall" or at "backward".

    Args:
        mass: The body's mass [kg].
        leg_length: The rest length of a leg [m].
        stiffness: The stiffness of a leg [N/m].
        angle: A leg's angle to the ground as it lands [rad].
        total_energy: Gives vx at the start of the return map [J]. A run has that of its own start.
        gravity: The acceleration of free fall [m/s²].
    """
    values = {"mass": mass, "leg_length": leg_length, "stiffness": stiffness, "angle": angle}
    values |= {"total_energy": total_energy, "gravity": gravity}
    landing, reach = "y < leg_length*sin(angle)", "leg_length*cos(angle)"
    rear_off, front_off = "x^2 + y^2 > leg_length^2", "(x - stride)^2 + y^2 > leg_length^2"
    onto_front = {"x": "x - stride", DISTANCE: "distance + stride", "stride": 0}
    onto_new = {"x": f"-{reach}", DISTANCE: f"distance + x + {reach}"}
    speed = "sqrt((2*total_energy - stiffness*(leg_length - y)^2)/mass - 2*gravity*y - vy^2)"
    upright = {"x": 0, "vx": speed, DISTANCE: 0, "stride": 0}
    transitions = [
        Transition("single", "single", "x > 0", name="mid-stance", fixes=upright),
        Transition("single", "double", landing, {"stride": f"x + {reach}"}, name="heel strike"),
        Transition("double", "single", rear_off, onto_front, name="toe-off"),
        Transition("double", "single", front_off, {"stride": 0}, name="rebound"),
        Transition("single", "flight", rear_off, name="take-off"),
        Transition("flight", "single", landing, onto_new, name="touch-down"),
        Transition(None, None, "y < 0", name=FALL),
        Transition(None, None, "vx < 0", name="backward"),
    ]
    modes = {"single": 1, "double": 2, "flight": 0}
    walker = Walker({name: _support(feet, values) for name, feet in modes.items()}, transitions)
    walker.units = mechanical_units(walker) | SPRING_UNITS | _UNITS
    walker.positive = tuple(values)
    walker.check_values(walker.parameters)
    return walker


def _support(feet: int, values: dict[str, float]) -> Flow:
    """Return the motion of the mass with this many feet on the ground."""

    def rate(t: Term, y: Sequence[Term], p: Parameters) -> list[Term]:
        forward, up = _force(feet, t, y, p)
        return [y[2], y[3], forward / p["mass"], up / p["mass"] - p["gravity"], 0.0, 0.0]

    def energy(t: Term, y: Sequence[Term], p: Parameters) -> Term:
        squeeze = sum((p["leg_length"] - length) ** 2 for _, length in _legs(feet, y))
        motion = 0.5 * (y[2] * y[2] + y[3] * y[3])
        return p["mass"] * (motion + p["gravity"] * y[1]) + 0.5 * p["stiffness"] * squeeze

    def positions(t: Term, y: Sequence[Term], p: Parameters) -> list[list[Term]]:
        x, length = y[4] + y[0], p["leg_length"]
        ready = [x + length * cos(p["angle"]), larger(y[1] - length * sin(p["angle"]), 0.0)]
        first, second, *_ = *([x - offset, 0.0] for offset, _ in _legs(feet, y)), ready, ready
        return [first, [x, y[1]], second]

    observables: dict[str, StateFunction] = {"positions": positions, "force": partial(_force, feet)}
    names = ["x", "y", "vx", "vy", DISTANCE, "stride"]
    return Flow(names, rate, parameters=values, energy=energy, observables=observables)


def _legs(feet: int, y: Sequence[Term]) -> list[tuple[Term, Term]]:
    """Return how far the mass is ahead of each foot on the ground, and that leg's length."""
    return [(x, sqrt(x * x + y[1] * y[1])) for x in (y[0], y[0] - y[5])[:feet]]


def _force(feet: int, t: Term, y: Sequence[Term], p: Parameters) -> list[Term]:
    pushes = [(x, p["stiffness"] * (p["leg_length"] / r - 1)) for x, r in _legs(feet, y)]
    return [sum(x * push for x, push in pushes), sum(y[1] * push for _, push in pushes)]
