"""Hybrid systems: return maps beside SciPy's, and a basin of a million starts."""

import math
import time
from functools import partial

import numpy as np
from scipy.integrate import solve_ivp

import taming
from benchmarks.harness import duration, publish, race, ratio, table, verdict

MASS, LENGTH, STIFFNESS, GRAVITY, ENERGY, ANGLE = 80.0, 1.0, 20e3, 9.81, 1784.8, math.radians(68)
SLIP = taming.Slip(mass=MASS, leg_length=LENGTH, stiffness=STIFFNESS, angle=ANGLE, energy=ENERGY)
SLOPE = 0.009
FEW, MANY = np.linspace(0.93, 1.33, 20), np.linspace(0.93, 1.33, 20_000)


def scipy_step(apex: float, tol: float) -> float:
    """The same map as a careful user would write it: flight in closed form, and plain floats."""

    def rate(t, state):
        x, y, vx, vy = state.tolist()
        push = STIFFNESS / MASS * (LENGTH / math.hypot(x, y) - 1)
        return vx, vy, push * x, push * y - GRAVITY

    def take_off(t, state):
        return math.hypot(state[0], state[1]) - LENGTH

    def fall(t, state):
        return state[1]

    take_off.terminal, take_off.direction, fall.terminal = True, 1, True
    x, y = -LENGTH * math.cos(ANGLE), LENGTH * math.sin(ANGLE)
    vx, vy = math.sqrt(2 * (ENERGY / MASS - GRAVITY * apex)), -math.sqrt(2 * GRAVITY * (apex - y))
    events = take_off, fall
    run = solve_ivp(rate, (0, 10), (x, y, vx, vy), "DOP853", rtol=tol, atol=tol, events=events)
    return run.y[1, -1] + run.y[3, -1] ** 2 / (2 * GRAVITY)


def scipy_steps(tol: float) -> np.ndarray:
    return np.array([scipy_step(apex, tol) for apex in FEW])


def return_map(tol: float) -> list[list[str]]:
    """Race SciPy at `tol`, with the loosest tolerance of ours that is at least as accurate."""
    exact = SLIP.step(FEW, tol=1e-15)
    np.testing.assert_allclose(scipy_steps(3e-14), exact, rtol=0, atol=1e-12)
    theirs = abs(scipy_steps(tol) - exact).max()
    errors = ((x, abs(SLIP.step(FEW, tol=x) - exact).max()) for x in np.logspace(-6, -14, 33))
    own_tol, ours = next((x, error) for x, error in errors if error <= theirs)
    options = {"tol": own_tol, "threads": 1}
    best = race(
        {
            "scipy": partial(scipy_steps, tol),
            "batch": partial(SLIP.step, MANY, **options),
            "orbit": partial(taming.iterate, SLIP, [1.2], 1000, **options),
            "call": partial(SLIP.step, 1.2, **options),
        },
        seconds=5,
    )
    peer = best["scipy"] / len(FEW)
    works = {
        f"{len(MANY):,} heights at once": best["batch"] / len(MANY),
        "One orbit of 1,000 steps": best["orbit"] / 1000,
        "One height a call": best["call"],
    }
    accuracy = f"{ours:.0e}, {theirs:.0e}"
    return [[x, accuracy, duration(t), duration(peer), ratio(peer / t)] for x, t in works.items()]


def scipy_walk(theta: float, speed: float, tol: float) -> list[float]:
    """A step of the simplest walker, with one event for both the strike and its side condition."""

    def rate(t, state):
        theta, phi, theta_dot, phi_dot = state.tolist()
        fall = math.sin(theta - SLOPE)
        swing = fall + (theta_dot * theta_dot - math.cos(theta - SLOPE)) * math.sin(phi)
        return theta_dot, phi_dot, fall, swing

    def strike(t, state):
        return min(state[1] - 2 * state[0], -0.1 - state[0])

    strike.terminal, strike.direction = True, 1
    start = theta, 2 * theta, speed, (1 - math.cos(2 * theta)) * speed
    end = solve_ivp(rate, (0, 10), start, "DOP853", rtol=tol, atol=tol, events=strike).y[:, -1]
    return [-end[0], math.cos(2 * end[0]) * end[2]]


def walker(tol: float) -> list[str]:
    """Race SciPy on the return map of a `Hybrid`, at an accuracy no worse than its own."""
    step = taming.simplest_walker(SLOPE).return_map("heel strike")
    many = np.random.default_rng(0).normal([0.2003, -0.1998], 1e-4, (20_000, 2))

    def theirs(tol: float = tol) -> np.ndarray:
        return np.array([scipy_walk(*start, tol) for start in many[:20]])

    def ours(starts: np.ndarray, tol: float) -> np.ndarray:
        return taming.iterate(step, starts, tol=tol, threads=1).final

    exact = ours(many[:20], 1e-15)
    np.testing.assert_allclose(theirs(3e-14), exact, rtol=0, atol=1e-11)
    their_error = abs(theirs() - exact).max()
    errors = ((x, abs(ours(many[:20], x) - exact).max()) for x in np.logspace(-6, -14, 33))
    own_tol, error = next((x, error) for x, error in errors if error <= their_error)
    best = race({"scipy": theirs, "batch": partial(ours, many, own_tol)}, seconds=5)
    own, peer = best["batch"] / len(many), best["scipy"] / 20
    accuracy = f"{error:.0e}, {their_error:.0e}"
    return [accuracy, duration(own), duration(peer), *verdict(peer / own, 300)]


def basin(name: str, angles_deg: tuple[float, float], heights: tuple[float, float]) -> list[str]:
    grid = {
        "apex_height": np.linspace(*heights, 1000),
        "angle": np.radians(np.linspace(*angles_deg, 1000)),
    }
    start = time.perf_counter()
    found = taming.basins(SLIP, grid, 50, threads=2)
    seconds = time.perf_counter() - start
    return [name, f"{found.survives.mean():.0%}", f"{found.steps.sum():,}", duration(seconds)]


def main() -> None:
    steps = [row for tol in (1e-9, 1e-12) for row in return_map(tol)]
    basins = [
        basin("65° to 70°, every height", (65, 70), (0.9, 2.28)),
        basin("Inside the basin: the worst case", (67, 68), (0.93, 1.2)),
    ]
    publish(
        "running",
        "Running",
        "A step of the spring-mass runner's apex map, on one core, beside `solve_ivp` (DOP853 "
        "with events, at 1e-9 and at 1e-12). taming's tolerance is the loosest at which its "
        "largest error in the next apex is no greater. One orbit fills only one lane of a vector, "
        "and one height a call is nearly all Python.",
        table(["Work", "Errors [m]: taming, SciPy", "taming", "`solve_ivp`", "Ratio"], steps),
        "A step of the simplest walker, which is a `Hybrid` given as text, for 20,000 starts at "
        "once, in the same way.",
        table(
            ["Errors: taming, SciPy", "taming", "`solve_ivp`", "Ratio", "Target"],
            map(walker, (1e-9, 1e-12)),
        ),
        "A basin of 1,000 heights by 1,000 angles, for 50 steps, at the default tolerance of "
        "1e-12, on two cores.",
        table(["Grid", "Survive", "Steps taken", "Time"], basins),
        peers=["scipy"],
    )


if __name__ == "__main__":
    main()
