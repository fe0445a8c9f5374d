"""Reference values for the spring-mass runner, and a second version of its map to check against."""

import json
from math import cos, nan, pi, radians, sin, sqrt
from pathlib import Path

from scipy.integrate import solve_ivp

from taming.systems.catalog.slip import Slip

SLIP = json.loads(Path(__file__).with_name("slip.json").read_text())
ANGLES, ENERGIES = (radians(5), radians(90)), (500.0, 5000.0)


def runner(energy=1784.8, angle_deg=68.0, k=20e3, mirror=False):
    angle = radians(angle_deg)
    return Slip(mass=80, leg_length=1, stiffness=k, angle=angle, energy=energy, mirror=mirror)


def scipy_step(slip, apex):
    """The next apex and the outcome, with the stance in polar coordinates and SI units."""
    m, l, k, angle, energy, g = slip.parameters.values()
    vx, vy = sqrt(2 * (energy / m - g * apex)), -sqrt(2 * g * (apex - l * sin(angle)))

    def rate(t, z):
        r, phi, dr, dphi = z
        radial = r * dphi**2 + k / m * (l - r) - g * sin(phi)
        return [dr, dphi, radial, -(2 * dr * dphi + g * cos(phi)) / r]

    def take_off(t, z):
        return z[0] - l

    def ground(t, z):
        return sin(z[1])

    take_off.terminal, take_off.direction, ground.terminal = True, 1, True
    c, s = cos(angle), sin(angle)
    start = [l, pi - angle, vy * s - vx * c, -(vx * s + vy * c) / l]
    run = solve_ivp(
        rate, (0, 20), start, "DOP853", rtol=1e-12, atol=1e-13, events=[take_off, ground]
    )
    r, phi, dr, dphi = run.y[:, -1]
    vx, vy = dr * cos(phi) - r * dphi * sin(phi), dr * sin(phi) + r * dphi * cos(phi)
    height = r * sin(phi) + vy**2 / (2 * g)
    failures = {
        "fall": len(run.t_events[1]),
        "backward take-off": vx <= 0 and not slip.mirror,
        "downward take-off": vy <= 0,
        "apex too low": height <= l * s,
    }
    return next(((nan, why) for why, failed in failures.items() if failed), (height, "completed"))
