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

FIRST_TORQUE = {
    "taming": """
import sys, taming, numpy
robot = taming.load(sys.argv[1])
x = numpy.ones(len(robot.joint_names))
tau = taming.WorkflowFacade(robot).compile().inverse(x, x, x)
assert "sympy" not in sys.modules
print(sorted(tau.tolist()))
""",
    "Pinocchio": """
import sys, pinocchio, numpy
model = pinocchio.buildModelFromUrdf(sys.argv[1])
x = numpy.ones(model.nv)
print(sorted(pinocchio.rnea(model, model.createData(), x, x, x).tolist()))
""",
}
CLOSED_FORM = """
import sys, time, sympy, taming, taming.dynamics.equations
workflow = taming.WorkflowFacade(taming.load("ur5"), *sys.argv[1:])
start = time.perf_counter()
eq = workflow.equations()
eq.M, eq.C, eq.G
print(time.perf_counter() - start)
"""
SCENE = "from taming.cli.main import main; main()"


def python(bytecode, code, *arguments):
    """Run `code` in a new process with an empty cache. Return its output and its peak memory."""
    with tempfile.TemporaryDirectory() as folder:
        # Python's own bytecode is kept, as it is after `pip install`.
        env = os.environ | {"TAMING_CACHE_DIR": folder, "PYTHONPYCACHEPREFIX": bytecode}
        env.pop("PYTHONDONTWRITEBYTECODE", None)
        command = [sys.executable, "-W", "ignore", "-c", code, *map(str, arguments)]
        with subprocess.Popen(command, env=env, cwd=folder, stdout=subprocess.PIPE) as process:
            output = process.stdout.read()
            _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise RuntimeError(f"{command} failed")
    return json.loads(output), usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6


def first_torque(run, name, path, target):
    calls = {who: partial(run, code, path) for who, code in FIRST_TORQUE.items()}
    peers.require_equal(*(call()[0] for call in calls.values()))
    ours, theirs = race(calls).values()
    work = f"{name}: from starting Python to the first torque"
    return [work, duration(ours), "Pinocchio", duration(theirs), *verdict(theirs / ours, target)]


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
        ours = min(run(CLOSED_FORM, *pair)[0] for _ in range(4))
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
    call = partial(run, SCENE, "run", "ur5-gravity-hold", "--json")
    summary, memory = call()
    seconds = race({"scene": call}, rounds=4)["scene"]
    return (
        f"`taming run ur5-gravity-hold` in `{summary['simulator']}`, with an empty cache, takes "
        f"{duration(seconds)} and {memory:.0f} MB. The targets are about 2 s and under 500 MB."
    )


def main():
    with tempfile.TemporaryDirectory() as folder:
        os.environ["TAMING_CACHE_DIR"] = folder
        run = partial(python, folder)
        rows = [
            first_torque(run, "UR5", locate_robot("ur5"), 0.5),
            first_torque(run, "Talos", example_robot(peers.FILES["Talos"]), None),
            *closed_forms(run),
        ]
        last = scene(run)
    publish(
        "startup",
        "Cold starts",
        "Each of our times is from a new process with an empty cache. The first torque includes "
        "the imports, reading the URDF and compiling, and SymPy is not imported on the way. The "
        "closed forms leave out the imports on both sides. Ours are fully reduced, and the peer's, "
        "from one run of `LagrangesMethod`, are not simplified at all.",
        table(["Work", "taming", "Peer", "Its time", "Ratio", "Target"], rows),
        last,
        peers=["pin", "sympy"],
    )


if __name__ == "__main__":
    main()
