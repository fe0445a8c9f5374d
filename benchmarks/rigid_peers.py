"""The robots of the dynamics benchmarks, and the same robots in the peers."""

import ctypes
import operator
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pinocchio as pin

import taming
from taming.adapters.formats.urdf.writer import urdf_text
from taming.algebra.graph import Op, reachable
from tests.robots import example_robot, load_quietly

FILES = {
    "UR5": "ur_description/urdf/ur5_robot.urdf",
    "Panda": "panda_description/urdf/panda.urdf",
    "Talos": "talos_data/robots/talos_reduced.urdf",
}


def example(name):
    """Return a robot and Pinocchio's model of its file, with the same coordinates."""
    path = example_robot(FILES[name])
    robot, model = load_quietly(path), pin.buildModelFromUrdf(str(path))
    free = robot.replace(joints=[joint.replace(mimic=None) for joint in robot.joints])
    return free.with_joint_order(list(model.names)[1:]), model


def chain(joints, seed=0):
    """Return a chain with axes at right angles or parallel, and no zero in any link's inertia."""
    rng = np.random.default_rng(seed)
    rows = [(rng.choice([0, np.pi / 2, -np.pi / 2]), 0.1, 0.05, "q") for _ in range(joints)]
    robot = taming.Robot.from_dh(rows)
    ranges = {"m_": (1, 2), "Ixx": (0.1, 0.15), "Iyy": (0.1, 0.15), "Izz": (0.1, 0.15)}

    def value(name):
        return rng.uniform(*next((x for k, x in ranges.items() if name.startswith(k)), (0, 0.01)))

    return robot.bind({name: value(name) for name in robot.parameters})


def pinocchio_model(robot):
    return pin.buildModelFromXML(urdf_text(robot))


def in_parallel(name, model, states):
    """Return Pinocchio's batched call on one thread. Its columns are our rows, uncopied."""
    call = {"inverse": pin.rneaInParallel, "forward": pin.abaInParallel}[name]
    pool, columns, out = pin.ModelPool(model, 1), [x.T for x in states], np.empty_like(states[1]).T

    def run():
        call(1, pool, *columns, out)
        return out.T

    return run


def mujoco_model(robot, dt=0.002):
    """Return the model with all but the dynamics turned off, and where MuJoCo has each joint."""
    import mujoco

    from taming.adapters.simulators.mujoco import _compile
    from taming.kinematics.mechanism import body_order

    model, off = _compile(robot, dt), mujoco.mjtDisableBit
    for flag in (off.mjDSBL_SENSOR, off.mjDSBL_CONSTRAINT, off.mjDSBL_CONTACT):
        model.opt.disableflags |= int(flag)
    return model, np.array(body_order(robot))


def in_heyoka(function, states):
    """Return a call of our graph as heyoka compiles it, on data in heyoka's own layout."""
    import heyoka

    heyoka.set_nthreads(1)
    heyoka.llvm_state.set_diskcache_enabled(False)
    variables = heyoka.make_vars(*(f"x{i}" for i in range(states[0].shape[1] * len(states))))
    compiled = heyoka.cfunc(_replayed(function, variables, heyoka, heyoka.expression), variables)
    columns, out = np.hstack(states).T.copy(), np.empty(states[0].shape[::-1])
    return lambda: compiled(columns, outputs=out).T


def in_casadi(function, states):
    """Return a call of our graph as CasADi's C, with the loop over the batch in C too."""
    import casadi

    variables = [casadi.SX.sym(name, len(group)) for name, group in function.inputs.items()]
    flat = [x for vector in variables for x in casadi.vertsplit(vector)]
    result = casadi.densify(casadi.vertcat(*_replayed(function, flat, casadi, casadi.SX)))
    batch = casadi.Function("one", variables, [result]).map(
        "batch", "serial", len(states[0]), [], []
    )
    with tempfile.TemporaryDirectory() as folder:
        generator = casadi.CodeGenerator("batch")
        generator.add(batch)
        source, library = generator.generate(f"{folder}/"), str(Path(folder, "batch.so"))
        flags = ["-O3", "-march=native", "-shared", "-fPIC"]
        subprocess.run(["cc", *flags, source, "-o", library, "-lm"], check=True)
        compiled = ctypes.CDLL(library).batch
    out, work = np.empty_like(states[0]), [np.empty(1 + n) for n in (batch.sz_iw(), batch.sz_w())]
    inputs = (ctypes.c_void_p * batch.sz_arg())(*(x.ctypes.data for x in states))
    outputs = (ctypes.c_void_p * batch.sz_res())(out.ctypes.data)

    def run():
        compiled(inputs, outputs, work[0].ctypes, work[1].ctypes, 0)
        return out

    return run


def _replayed(function, variables, library, constant):
    operations = {Op.SIN: library.sin, Op.COS: library.cos, Op.DIV: operator.truediv}
    operations |= {
        op: getattr(operator, op.name.lower()) for op in (Op.NEG, Op.ADD, Op.SUB, Op.MUL)
    }
    inputs = [x for group in function.inputs.values() for x in group]
    values = dict(zip(inputs, variables, strict=True))
    for node in reachable(function.outputs):
        if node.op is not Op.INPUT:
            values[node] = operations[node.op](*(values.get(x, x) for x in node.args))
    return [values[x] if x in values else constant(x) for x in function.outputs]


def require_equal(ours, theirs, tolerance=1e-9):
    np.testing.assert_allclose(ours, theirs, rtol=0, atol=tolerance * np.abs(theirs).max())
