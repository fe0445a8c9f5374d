"""2,880 double pendulums for 30 s, beside SciPy and heyoka; and how that scales."""

import math
import multiprocessing
import tempfile
import time
import tracemalloc
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import heyoka
import numpy as np
from numpy.testing import assert_allclose
from scipy.integrate import solve_ivp

import taming
from benchmarks.harness import duration, figure, publish, race, ratio, table
from taming.support.tables import write_csv

SECONDS, RUNS, SAMPLE = 30.0, 2880, 24
STARTS = np.zeros((RUNS, 4))
STARTS[:, 1] = np.radians(np.arange(RUNS) / 8 - 180)
SAMPLED = STARTS[RUNS // SAMPLE // 2 :: RUNS // SAMPLE]
REGULAR = np.abs(STARTS[:, 1]) < 0.5
TOLERANCES = 10 ** np.arange(-10, -15.6, -0.25)


def equations(y, sin, cos):
    """The peers' double pendulum, reduced by hand to the fewest operations."""
    a, b, u, v = y
    c, s = cos(a - b), sin(a - b)
    f, g, det = -s * v * v - 19.62 * sin(a), s * u * u - 9.81 * sin(b), 2 - c * c
    return [u, v, (f - c * g) / det, (2 * g - c * f) / det]


def energy_error(starts, ends):
    def energy(a, b, u, v):
        return u * u + v * v / 2 + u * v * np.cos(a - b) - 19.62 * np.cos(a) - 9.81 * np.cos(b)

    return np.abs(energy(*ends.T) - energy(*starts.T)).max()


def section(starts=STARTS, tol=1e-12, threads=1):
    system = taming.double_pendulum()
    return taming.poincare(system, starts, SECONDS, "theta1", tol=tol, threads=threads)


def ours(tol):
    return taming.integrate(taming.double_pendulum(), STARTS, [SECONDS], tol=tol, threads=1).final


def with_scipy(method):
    def crossing(t, y):
        return math.sin(y[0])

    def rate(t, y):
        return equations(y.tolist(), math.sin, math.cos)

    crossing.direction = 1
    options = {"events": crossing, "rtol": 1e-6}
    return np.array([solve_ivp(rate, (0, SECONDS), y, method, **options).y[:, -1] for y in SAMPLED])


def with_heyoka(tol):
    y, lanes = heyoka.make_vars("a", "b", "u", "v"), heyoka.recommended_simd_size()
    system = list(zip(y, equations(y, heyoka.sin, heyoka.cos), strict=True))
    taylor = heyoka.taylor_adaptive_batch(system, np.zeros((4, lanes)), tol=tol)

    def run():
        ends = np.empty_like(STARTS)
        for i in range(0, RUNS, lanes):
            taylor.set_time(0.0)
            taylor.state[:] = STARTS[i : i + lanes].T
            taylor.propagate_until(SECONDS)
            ends[i : i + lanes] = taylor.state.T
        return ends

    return run


def beside_scipy():
    tol, rows, ends = 3e-11, [], {}
    error = energy_error(STARTS, section(tol=tol).final)
    assert error < 1e-8

    def peer(method):
        ends[method] = with_scipy(method)

    peers = {method: partial(peer, method) for method in ("RK45", "DOP853")}
    best = race({"taming": partial(section, tol=tol), **peers}, rounds=3)
    for method in peers:
        regular = np.abs(SAMPLED[:, 1]) < 0.5
        assert_allclose(ends[method][regular], section(SAMPLED[regular]).final, atol=5e-3)
        theirs, their_error = best[method] * RUNS / SAMPLE, energy_error(SAMPLED, ends[method])
        rows.append(row(f"`solve_ivp`, {method}, rtol 1e-6", theirs, their_error, best, error, tol))
    return rows


def beside_heyoka():
    rows, errors = [], {}
    for their_tol in (1e-9, 1e-10, 1e-11, 1e-13):
        theirs = with_heyoka(their_tol)
        ends = theirs()
        their_error = energy_error(STARTS, ends)
        for tol in TOLERANCES:
            if tol not in errors:
                errors[tol] = energy_error(STARTS, ours(tol))
            if errors[tol] <= their_error:
                break
        assert_allclose(ours(tol)[REGULAR], ends[REGULAR], atol=1e-6)
        best = race({"taming": partial(ours, tol), "heyoka": theirs}, rounds=5, seconds=7)
        name = f"heyoka batch, tol {their_tol:.0e}"
        rows.append(row(name, best["heyoka"], their_error, best, errors[tol], tol))
    return rows


def row(peer, theirs, their_error, best, error, tol):
    times = [duration(theirs), f"{their_error:.1e}", duration(best["taming"]), f"{error:.1e}"]
    return [peer, *times, f"{tol:.1e}", ratio(theirs / best["taming"])]


def half_of_the_runs(half):
    section(STARTS[half::2])


def two_cores():
    """Return the time of two processes with half of the runs each, over that of two threads."""
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn"), section, (STARTS,)) as pool:

        def processes():
            return list(pool.map(half_of_the_runs, (0, 1)))

        processes()
        best = race({"threads": partial(section, threads=2), "processes": processes}, rounds=12)
    return best["processes"] / best["threads"]


def peak_memory(starts):
    tracemalloc.start()
    result = section(starts, tol=1e-9)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak, result.states.nbytes + result.t.nbytes + result.run.nbytes


def scaling():
    tenth, report = STARTS[5::10], section().report
    with tempfile.TemporaryDirectory() as folder:
        csv = partial(write_csv, Path(folder, "report.csv"))
        jobs = {"all": section, "tenth": partial(section, tenth)}
        best = race(jobs | {"report": lambda: csv(report.columns())}, rounds=8)
    peak, output = peak_memory(np.tile(STARTS, (10, 1)))
    return [
        ["Ten times the runs, in time", ratio(best["all"] / best["tenth"])],
        ["Peak memory of 28,800 runs, over their crossings' size", ratio(peak / output)],
        ["Two threads' speed, over two independent processes'", f"{two_cores():.0%}"],
        ["Writing the report as CSV, over the runs' time", f"{best['report'] / best['all']:.1%}"],
    ]


def main():
    taming.double_pendulum()  # The imports.
    start = time.perf_counter()
    section(STARTS[0])
    compiling = time.perf_counter() - start
    header = ["Peer", "Its time", "Its error [J]", "taming", "Error [J]", "tol", "Ratio"]
    publish(
        "chaos",
        "Ensembles",
        "2,880 double pendulums from rest, 30 s each, on one core. The error is the largest change "
        "of energy in any run. The peers get equations reduced by hand, and taming derives its own "
        "with masses and lengths as run-time parameters. Beside SciPy, both find the Poincaré "
        f"section, and SciPy's time is scaled up from {SAMPLE} of the runs. Beside heyoka neither "
        "does, and taming takes the loosest tolerance that makes its error no larger. Compiling is "
        f"left out for all: it takes taming {figure(compiling)} s, once in a process.",
        table(header, [*beside_scipy(), *beside_heyoka()]),
        table(["The same section, at tol 1e-12", "Figure"], scaling()),
        peers=["scipy", "heyoka"],
    )


if __name__ == "__main__":
    main()
