"""Cold starts: the first torque, the closed form, and a whole scene."""

import json
import os
import subprocess
import sys
import tempfile
import time
from functools import partial

import numpy as np
import sympy
from sympy.physics import mechanics

import taming
from benchmarks import rigid_peers as peers
from benchmarks.harness import duration, publish, race, table, verdict
from taming.app.robots import locate_robot
from taming.model.link import Inertial
from tests.robots import PAIRS, example_robot

TIMED = """
import sys, time
start, tau = time.perf_counter(), []
{}
print([time.perf_counter() - start, *sorted(map(float, tau))])
"""
FIRST_TORQUE = {
    "taming": """
import taming, numpy
robot = taming.load(sys.argv[1])
x = numpy.ones(len(robot.joint_names))
tau = taming.WorkflowFacade(robot).compile().inverse(x, x, x)
assert "sympy" not in sys.modules
""",
    "Pinocchio": """
import pinocchio, numpy
model = pinocchio.buildModelFromUrdf(sys.argv[1])
x = numpy.ones(model.nv)
tau = pinocchio.rnea(model, model.createData(), x, x, x)
""",
    "dependencies": """
import numpy, pydantic, llvmlite.binding
pydantic.create_model("Empty")
""",
}
CLOSED_FORM = """
import sys, time, sympy, taming, taming.dynamics.closed_form.equations
workflow = taming.WorkflowFacade(taming.load("ur5"), *sys.argv[1:])
start = time.perf_counter()
eq = workflow.equations()
eq.M, eq.C, eq.G
print(time.perf_counter() - start)
"""
TEN_LINKS = """
import time, taming
start = time.perf_counter()
rows = [{"a": f"l_{i}", "theta": "q", "mass": f"m_{i}"} for i in range(1, 11)]
eq = taming.WorkflowFacade(taming.Robot.from_dh(rows, gravity=("g", 0, 0))).equations()
for each in (eq, eq.in_coordinates({f"theta{i}": sum(eq.q[:i]) for i in range(1, 11)})):
    each.M, each.C, each.G
print(time.perf_counter() - start)
"""
# A child starts with its parent's peak memory, so the scene is given a small parent of its own.
SCENE = """
import json, resource, subprocess, sys, time
command = [sys.executable, "-c", "from taming.cli.main import main; main()"]
start = time.perf_counter()
summary = json.loads(subprocess.check_output([*command, "run", "ur5-gravity-hold", "--json"]))
seconds, peak = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
print(json.dumps([seconds, peak * (1 if sys.platform == "darwin" else 1024), summary["simulator"]]))
"""


def python(bytecode, code, *arguments, cache=None):
    """Run `code` in a new process, by default with an empty cache. Return the JSON it prints."""
    with tempfile.TemporaryDirectory() as folder:
        # Python's own bytecode is kept, as it is after `pip install`.
        env = os.environ | {"TAMING_CACHE_DIR": cache or folder, "PYTHONPYCACHEPREFIX": bytecode}
        env.pop("PYTHONDONTWRITEBYTECODE", None)
        command = [sys.executable, "-W", "ignore", "-c", code, *map(str, arguments)]
        return json.loads(subprocess.check_output(command, env=env, cwd=folder))


def first_torque(run, name, path, target, rounds):
    """Return a row of the table, and the time that our dependencies alone take to load."""
    codes = [TIMED.format(code) for code in FIRST_TORQUE.values()]
    results = [[run(code, path) for code in codes] for _ in range(rounds)]
    peers.require_equal(results[0][0][1:], results[0][1][1:])
    ours, theirs, floor = np.min([[result[0] for result in each] for each in results], axis=0)
    work = f"{name}: from the import to the first torque"
    row = [work, duration(ours), "Pinocchio", duration(theirs), *verdict(theirs / ours, target)]
    return row, floor


def by_mechanics(robot):
    """Return M, the forcing, q and q̇ from Lagrange's method, for a chain that turns about z."""
    q = mechanics.dynamicsymbols(f"q:{len(robot.joint_names)}")
    world, origin = mechanics.ReferenceFrame("W"), mechanics.Point("O")
    origin.set_vel(world, 0)
    frame, point, bodies = world, origin, []
    for i, body in enumerate(robot.tree.bodies):
        home, mass, parent, before = (
            body.home(),
            Inertial.from_spatial(body.inertia()),
            frame,
            point,
        )
        point = before.locatenew(f"O{i}", vector(home[:3, 3], parent))
        point.v2pt_theory(before, world, parent)
        frame = parent.orientnew(f"B{i}", "DCM", exact(home[:3, :3]) * sympy.rot_ccw_axis3(q[i]))
        frame.set_ang_vel(parent, q[i].diff() * frame.z)
        # Velocities along the body's own axes make the peer's Lagrangian a third of the size.
        frame.set_ang_vel(world, frame.ang_vel_in(world).express(frame))
        point.set_vel(world, point.vel(world).express(frame))
        centre = point.locatenew(f"C{i}", vector(mass.com, frame))
        centre.v2pt_theory(point, world, frame)
        xx, xy, xz, yy, yz, zz = exact(mass.inertia)
        inertia = mechanics.inertia(frame, xx, yy, zz, xy, yz, xz), centre
        bodies.append(mechanics.RigidBody(f"body{i}", centre, frame, mass.mass, inertia))
        height = centre.pos_from(origin).dot(-vector(robot.gravity, world))
        bodies[-1].potential_energy = mass.mass * height
    method = mechanics.LagrangesMethod(mechanics.Lagrangian(world, *bodies), q)
    method.form_lagranges_equations()
    return method.mass_matrix, method.forcing, q, [x.diff() for x in q]


def exact(values):
    """Keep zeros and ones as integers, so that they drop out of the peer's expressions."""
    rounded = np.round(values, 12)
    return sympy.Matrix(np.where(rounded % 1, rounded.astype(object), rounded.astype(int)))


def vector(values, frame):
    return mechanics.Vector([(exact(values), frame)])


def closed_forms(run):
    robot, (q, qd) = taming.load("ur5"), np.random.default_rng(0).normal(size=(2, 6))
    start = time.perf_counter()
    M, forcing, their_q, their_qd = by_mechanics(robot)
    theirs = time.perf_counter() - start
    expected = evaluated(M.row_join(-forcing), [*their_qd, *their_q], [*qd, *q])
    for pair in PAIRS:
        eq = taming.WorkflowFacade(robot, *pair).equations()
        matrix = eq.M.row_join(eq.C * sympy.Matrix(eq.qd) + eq.G)
        peers.require_equal(evaluated(matrix, [*eq.qd, *eq.q], [*qd, *q]), expected)
        ours = min(run(CLOSED_FORM, *pair) for _ in range(4))
        work, peer = f"UR5: M, C and G as SymPy, {' and '.join(pair)}", "`sympy.physics.mechanics`"
        yield [work, duration(ours), peer, duration(theirs), *verdict(theirs / ours, 150)]


def evaluated(matrix, variables, values):
    """Evaluate each shared subexpression once, which `subs` does not."""
    known = dict(zip(variables, map(sympy.Float, values), strict=True))

    def value(x):
        if x not in known:
            known[x] = x.func(*map(value, x.args)) if x.args else x
        return known[x]

    return np.array(matrix.applyfunc(value), dtype=float)


def scene(run):
    seconds, memory, simulator = min(run(SCENE) for _ in range(4))
    return (
        f"`taming run ur5-gravity-hold` in `{simulator}`, with an empty cache, takes "
        f"{duration(seconds)} and {memory / 1e6:.0f} MB. The targets are about 2 s and 500 MB."
    )


def ten_links_and_help(run):
    pendulum = min(run(TEN_LINKS) for _ in range(2))
    command = [sys.executable, "-m", "taming", "--help"]
    help_ = race({"help": lambda: subprocess.run(command, check=True, capture_output=True)})["help"]
    return (
        f"The equations of a ten-link pendulum, with every length and mass a symbol, take "
        f"{duration(pendulum)} in relative and absolute angles together (target: 10 s). "
        f"`taming --help` answers in {duration(help_)} (target: 0.3 s)."
    )


def main():
    with tempfile.TemporaryDirectory() as folder:
        os.environ["TAMING_CACHE_DIR"] = folder
        run = partial(python, folder)
        ur5, floor = first_torque(run, "UR5", locate_robot("ur5"), target=0.5, rounds=15)
        talos, _ = first_torque(run, "Talos", example_robot(peers.FILES["Talos"]), None, rounds=3)
        rows, last = [ur5, talos, *closed_forms(run)], f"{scene(run)} {ten_links_and_help(run)}"
    publish(
        "startup",
        "Cold starts",
        "Each of our times is from a new process with an empty cache. The first torque includes "
        "the imports, reading the URDF and compiling, and SymPy is not imported on the way. The "
        "closed forms leave out the imports on both sides. Ours are fully reduced, and the peer's, "
        "from one run of `LagrangesMethod`, are not simplified at all.",
        table(["Work", "taming", "Peer", "Its time", "Ratio", "Target"], rows),
        f"Of the time to our first torque, {duration(floor)} is loading NumPy, pydantic and LLVM.",
        last,
        peers=["pin", "sympy"],
    )


if __name__ == "__main__":
    main()
